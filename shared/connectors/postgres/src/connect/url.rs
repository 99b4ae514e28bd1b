//! Reads a connection URL. No message repeats any of it, because it may hold a password.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use strandline_model::endpoint::Server;
use strandline_model::{Fault, Result};
use tokio_postgres::Config;

use super::tls::TlsOptions;

/// Our sessions are known by this name, alone or before a colon.
pub const APPLICATION: &str = "strandline";
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const KEEPALIVE: Duration = Duration::from_secs(20);

pub fn parse(server: &Server) -> Result<(Config, TlsOptions)> {
    let url = server.url.expose();
    let host_at = url.find('@').map_or(0, |at| at + 1);
    let (place, options) = url[host_at..].split_once('?').unwrap_or((&url[host_at..], ""));
    if place.contains('@') {
        return Err(Fault::invalid(
            "the PostgreSQL URL has more than one `@`",
            "write `@` in a password as `%40`",
        ));
    }
    let mut tls = TlsOptions { ca_bundle: server.ca_bundle.clone(), ..TlsOptions::default() };
    // Later options win, so the user's come after these.
    let (seconds, mut kept) = (KEEPALIVE.as_secs(), Vec::new());
    kept.push(format!(
        "connect_timeout={}&keepalives_idle={seconds}&keepalives_interval={seconds}&keepalives_retries=3",
        CONNECT_TIMEOUT.as_secs()
    ));
    for option in options.split('&').filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
        match name {
            "sslmode" => tls.mode = Some(value),
            "sslrootcert" if value == "system" => tls.system_roots = true,
            "sslrootcert" => tls.root_file = Some(server.base_dir.join(value)),
            "sslcert" => tls.certificate_file = Some(server.base_dir.join(value)),
            "sslkey" => tls.key_file = Some(server.base_dir.join(value)),
            _ => kept.push(option.to_owned()),
        }
    }
    let mut config: Config = format!("{}{place}?{}", &url[..host_at], kept.join("&")).parse().map_err(|error| {
        Fault::invalid(
            format!("the PostgreSQL URL cannot be read ({})", crate::errors::chain(&error)),
            "write it as postgres://user:password@host:5432/database, with special characters percent-encoded",
        )
    })?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(Fault::invalid(
            "the PostgreSQL URL names no host",
            "add one, or `?host=/var/run/postgresql` for a socket",
        ));
    }
    if let Some(password) = &server.password {
        config.password(password.expose());
    }
    let name =
        config.get_application_name().map_or(APPLICATION.to_owned(), |name| format!("{APPLICATION}: {name}"));
    config.application_name(name);
    Ok((config, tls))
}

#[cfg(test)]
mod tests {
    use strandline_model::endpoint::Secret;

    use super::*;

    fn parsed(url: &str) -> Result<(Config, TlsOptions)> {
        parse(&Server { url: Secret::new(url), password: None, ca_bundle: None, base_dir: "/etc/app".into() })
    }

    #[test]
    fn tls_options_are_taken_out_and_paths_start_at_the_config() {
        let (config, tls) =
            parsed("postgres://u:a?b=c@h/db?sslmode=verify-ca&sslrootcert=my%20ca.pem&connect_timeout=9")
                .unwrap();
        assert_eq!(
            (tls.mode.as_deref(), tls.root_file),
            (Some("verify-ca"), Some("/etc/app/my ca.pem".into()))
        );
        assert_eq!(config.get_password(), Some(&b"a?b=c"[..]));
        assert_eq!(config.get_connect_timeout(), Some(&Duration::from_secs(9)));
    }

    #[test]
    fn a_bad_url_is_refused_without_its_password() {
        for url in [
            "postgres://u:hunter@2@h/db",
            "postgres://u:hunter2@h:port/db",
            "postgres://u:hunter2@h/db?nope=1",
            "postgres://u:hunter2@/db",
        ] {
            let fault = parsed(url).unwrap_err();
            assert!(!fault.to_string().contains("hunter"), "{fault}");
        }
    }
}
