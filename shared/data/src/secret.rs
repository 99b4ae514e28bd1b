//! Keeps passwords and tokens out of logs and messages.

use std::fmt;

/// Text that must not be printed or stored.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

/// A word from the command line as a message may repeat it. A misplaced URL may also be mistyped, so that no
/// part after its scheme can be trusted.
pub fn redacted(word: &str) -> String {
    match split_scheme(word) {
        Some((scheme, rest)) if rest.starts_with("//") && rest.contains([':', '@', '=', '?']) => {
            format!("{scheme}://***")
        }
        _ if word.contains('=') || has_log_in(word) => "***".to_owned(),
        _ => word.to_owned(),
    }
}

/// The scheme in lower case, and what follows its colon.
pub fn split_scheme(url: &str) -> Option<(String, &str)> {
    let (scheme, rest) = url.split_once(':')?;
    let is_scheme = scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    is_scheme.then(|| (scheme.to_ascii_lowercase(), rest))
}

/// Whether a `:` comes before an `@`.
pub fn has_log_in(text: &str) -> bool {
    text.split_once(':').is_some_and(|(_, rest)| rest.contains('@'))
}
