//! Options and log-ins that a typing slip has made part of a name or a path, where messages would repeat them.

use std::ops::Range;

use percent_encoding::percent_decode_str;
use strandline_data::{Fault, Result, has_log_in};

const PASSWORD_OPTIONS: [&str; 3] = ["password=", "passwd=", "pwd="];
/// What people put between options, from other tools' habits.
const SEPARATORS: &[char] = &['?', ';', '&', '#', ',', ' ', '\t', '\n'];
/// A path, and PostgreSQL's `options`, may well hold `a=1,b=2`.
const SURE_SEPARATORS: &[char] = &['?', ';'];

/// The value of each option that names a password, wherever it stands.
pub(super) fn password_options(text: &str) -> Vec<&str> {
    let lower = text.to_ascii_lowercase();
    let starts = PASSWORD_OPTIONS.iter().flat_map(|name| lower.match_indices(name));
    starts.filter_map(|(at, name)| text[at + name.len()..].split('&').next()).collect()
}

fn has_option(text: &str, separators: &[char]) -> bool {
    let is_option = |piece: &str| {
        piece.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_- ".contains(c)).starts_with('=')
    };
    text.split(separators).skip(1).any(is_option)
        || !password_options(&percent_decode_str(text).decode_utf8_lossy()).is_empty()
}

/// `log_in` is where `user:password` seems to be.
pub(super) fn refuse_in_server_url(url: &str, log_in: Range<usize>) -> Result<()> {
    let (log_in, rest) = (&url[log_in.clone()], &url[log_in.end..]);
    let (user, password) = log_in.split_once(':').unwrap_or((log_in, ""));
    let (place, options) = rest.split_once('?').unwrap_or((rest, ""));
    let runs_on = |option: &str| match option.split_once('=') {
        Some(("password", _)) | None => false,
        Some(("options", value)) => has_option(value, SURE_SEPARATORS),
        Some((_, value)) => has_option(value, SEPARATORS),
    };
    // An `@` in a stray option makes all before it look like a log-in. A password may hold any other text.
    let is_in_log_in = has_option(user, SEPARATORS) || !password_options(password).is_empty();
    if is_in_log_in || has_option(place, SEPARATORS) || options.split('&').any(runs_on) {
        return Err(Fault::invalid(
            "the URL has an option in the wrong place",
            "start the options with one `?` and join them with `&`; put a password that looks like an option in the `password` key",
        ));
    }
    Ok(())
}

pub(super) fn refuse_in_path(path: &str) -> Result<()> {
    let after_drive = path.get(1..).and_then(|rest| rest.strip_prefix(":\\")).unwrap_or(path);
    if has_option(path, SURE_SEPARATORS) || has_log_in(after_drive) {
        return Err(Fault::invalid(
            "the URL holds a log-in or options, which a file, a folder or a bucket does not take",
            "write the path alone",
        ));
    }
    Ok(())
}
