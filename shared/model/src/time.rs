//! Arithmetic on instants that cannot overflow.

use std::time::Duration;

use chrono::{SecondsFormat, TimeDelta};
use strandline_data::Instant;

/// `from + span`, or the end of time.
pub fn later(from: Instant, span: Duration) -> Instant {
    TimeDelta::from_std(span).ok().and_then(|span| from.checked_add_signed(span)).unwrap_or(Instant::MAX_UTC)
}

/// `from - span`, or the start of time.
pub fn earlier(from: Instant, span: Duration) -> Instant {
    TimeDelta::from_std(span).ok().and_then(|span| from.checked_sub_signed(span)).unwrap_or(Instant::MIN_UTC)
}

/// An instant for a message.
pub fn spell(instant: Instant) -> String {
    instant.to_rfc3339_opts(SecondsFormat::Secs, true)
}

#[cfg(test)]
pub(crate) fn at(text: &str) -> Instant {
    text.parse().unwrap()
}
