//! Where credentials and tokens may be sent.

use strandline_data::{Fault, Result};
use url::{Host, Url};

const VERSION_DEFAULT: u16 = 62;
const PRODUCTION: &str = "https://login.salesforce.com";
const SANDBOX: &str = "https://test.salesforce.com";

/// A scheme, host and port that is safe for secrets: https, or http on this machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    text: String,
    pub is_loopback: bool,
}

impl Origin {
    /// The error is the reason. It never repeats more of `text` than the host, since a URL can hold a password.
    pub fn parse(text: &str) -> Result<Self, String> {
        let url = Url::parse(text.trim()).map_err(|error| format!("is not a URL ({error})"))?;
        let is_loopback = match url.host().ok_or("has no host")? {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback) {
            let host = url.host_str().unwrap_or_default();
            return Err(format!("reaches {host} without https, and plain http is only for loopback"));
        }
        Ok(Self { text: url.origin().ascii_serialization(), is_loopback })
    }

    /// The host that grants tokens, from the connection's `url`.
    pub fn for_login(url: &str, sandbox: Option<bool>) -> Result<Self> {
        let refused = |reason: &str| {
            Fault::invalid(
                format!("the Salesforce `url` {reason}"),
                "use the org's My Domain address, such as https://acme.my.salesforce.com",
            )
        };
        let mut origin = Self::parse(url).map_err(|reason| refused(&reason))?;
        if origin.text.ends_with(".lightning.force.com") {
            return Err(refused("is the address of the Lightning pages, which serve no API"));
        }
        if sandbox == Some(true) && origin.text == PRODUCTION {
            SANDBOX.clone_into(&mut origin.text);
        }
        Ok(origin)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The `aud` claim of a JWT for this host.
    pub fn audience(&self, sandbox: Option<bool>) -> &'static str {
        let looks_like_one =
            self.text == SANDBOX || self.text.contains(".sandbox.") || self.text.contains("--");
        if sandbox.unwrap_or(looks_like_one) { SANDBOX } else { PRODUCTION }
    }

    /// Paths come from replies too, so one that could name another host is refused.
    pub fn join(&self, path: &str) -> Result<String> {
        if !path.starts_with("/services/") {
            return Err(Fault::permanent(
                "Salesforce's reply points to an address outside its API, which was not followed",
                "check that `url` names the org and that no proxy rewrites its replies",
            ));
        }
        Ok(format!("{}{path}", self.text))
    }
}

/// `/services/data/v62.0`, from `62.0`, `62` or `v62.0`.
pub fn api_root(version: Option<&str>) -> Result<String> {
    let number = version.map_or(Ok(VERSION_DEFAULT), |text| {
        let digits = text.strip_prefix('v').unwrap_or(text);
        digits.strip_suffix(".0").unwrap_or(digits).parse().map_err(|_| {
            Fault::invalid(format!("`{text}` is not an API version"), "write `api_version` like \"62.0\"")
        })
    })?;
    Ok(format!("/services/data/v{number}.0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_alone() {
        for url in
            ["https://acme.my.salesforce.com/home", "http://127.0.0.1:1", "http://[::1]", "http://localhost"]
        {
            assert!(Origin::parse(url).is_ok(), "{url}");
        }
        for url in
            ["http://org.invalid", "http://localhost.invalid", "http://127.0.0.1:secret@org.invalid", "org"]
        {
            assert!(!Origin::parse(url).unwrap_err().contains("secret"), "{url}");
        }
    }

    #[test]
    fn path_cannot_change_the_host() {
        let origin = Origin::parse("https://org.invalid/").unwrap();
        assert_eq!(origin.join("/services/data").unwrap(), "https://org.invalid/services/data");
        for path in
            ["@other.invalid/services/", ".other.invalid/services/", "https://other.invalid/services/"]
        {
            assert!(origin.join(path).is_err(), "{path}");
        }
    }

    #[test]
    fn sandbox_is_told_by_the_host_unless_stated() {
        let audience = |url, sandbox| Origin::for_login(url, sandbox).unwrap().audience(sandbox);
        assert_eq!(audience("https://acme.my.salesforce.com", None), PRODUCTION);
        assert_eq!(audience("https://acme--uat.sandbox.my.salesforce.com", None), SANDBOX);
        assert_eq!(audience("https://acme.my.salesforce.com", Some(true)), SANDBOX);
        assert_eq!(Origin::for_login(PRODUCTION, Some(true)).unwrap().as_str(), SANDBOX);
    }

    #[test]
    fn version_is_taken_as_people_write_it() {
        for version in ["59.0", "59", "v59.0"] {
            assert_eq!(api_root(Some(version)).unwrap(), "/services/data/v59.0");
        }
        assert!(api_root(Some("59.0/../x")).is_err());
    }
}
