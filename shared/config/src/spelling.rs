//! Durations, instants and numbers as people type them. What could mean two things is refused.

use std::time::Duration;

use chrono::{DateTime, NaiveDate};
use chrono_tz::{TZ_VARIANTS, Tz};
use strandline_data::calendar::parse_stamp;
use strandline_data::{Fault, Instant, Result};

use crate::problem::{nearest, shown};

const DAY_SECONDS: f64 = 86_400.0;
/// Keeps every sum of an instant and a duration far from overflow.
const SECONDS_MAX: f64 = 36_500.0 * DAY_SECONDS;

fn not_a(what: &str, text: &str, remedy: &str) -> Fault {
    Fault::invalid(format!("{} is not {what}", shown(text)), remedy)
}

/// `90s`, `5m`, `12h`, `10d`, `1h30m` or `2 days`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let seconds = duration_seconds(text.trim()).ok_or_else(|| {
        not_a("a duration", text, "write a number with a lower-case unit: 90s, 5m, 12h or 10d")
    })?;
    if seconds > SECONDS_MAX {
        return Err(Fault::invalid(format!("{} is over 100 years", shown(text)), "write a shorter duration"));
    }
    Ok(Duration::from_millis((seconds * 1000.0).round() as u64))
}

fn duration_seconds(text: &str) -> Option<f64> {
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    if text.chars().all(in_number) {
        return text.parse().ok();
    }
    let (mut rest, mut seconds) = (text, 0.0);
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
        seconds += number.parse::<f64>().ok()? * unit_seconds(unit.trim())?;
        rest = tail;
    }
    Some(seconds)
}

fn unit_seconds(unit: &str) -> Option<f64> {
    match unit.to_ascii_lowercase().as_str() {
        // Other tools read a capital M as months.
        _ if unit == "M" => None,
        "ms" => Some(0.001),
        "s" | "sec" | "secs" | "second" | "seconds" => Some(1.0),
        "m" | "min" | "mins" | "minute" | "minutes" => Some(60.0),
        "h" | "hr" | "hrs" | "hour" | "hours" => Some(3600.0),
        "d" | "day" | "days" => Some(DAY_SECONDS),
        "w" | "week" | "weeks" => Some(7.0 * DAY_SECONDS),
        _ => None,
    }
}

/// A duration above zero.
pub fn parse_interval(text: &str) -> Result<Duration> {
    Some(parse_duration(text)?)
        .filter(|span| !span.is_zero())
        .ok_or_else(|| Fault::invalid("an interval cannot be zero", "write a duration such as 30s or 10d"))
}

/// A duration, or `-1` for no end.
pub fn parse_time_limit(text: &str) -> Result<Option<Duration>> {
    if text.trim() == "-1" { Ok(None) } else { parse_duration(text).map(Some) }
}

/// RFC 3339, or a date in any spelling that has one meaning. Without an offset it is in UTC.
pub fn parse_instant(text: &str) -> Result<Instant> {
    let trimmed = text.trim();
    let bare =
        ["UTC", "GMT"].iter().find_map(|zone| trimmed.strip_suffix(zone)).unwrap_or(trimmed).trim_end();
    let (date, time) = split_time(bare);
    let mut days = readings(date);
    days.dedup();
    if let [one, other] = days[..] {
        let cause = format!("{} is ambiguous, as day and month could be either way round", shown(text));
        return Err(Fault::invalid(cause, format!("write {one} or {other}")));
    }
    let padding = if time.find(':') == Some(1) { "0" } else { "" };
    let iso = days.first().map(|day| format!("{day} {padding}{time}"));
    iso.and_then(|iso| DateTime::from_timestamp_micros(parse_stamp(iso.trim_end())?.micros()?))
        .ok_or_else(|| not_a("a date or an instant", text, "write 2025-01-31 or 2025-01-31T08:00:00Z"))
}

fn split_time(text: &str) -> (&str, &str) {
    let Some(colon) = text.find(':') else { return (text, "") };
    let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    (date.trim_end_matches(['T', 't', ' ', ',']), &text[date.len()..])
}

/// Every day that the text could mean.
fn readings(date: &str) -> Vec<NaiveDate> {
    let mut parts: Vec<&str> = date.split(|c: char| "-/.,".contains(c) || c.is_whitespace()).collect();
    parts.retain(|part| !part.is_empty());
    let is_year = |part: &str| part.len() == 4 && part.bytes().all(|byte| byte.is_ascii_digit());
    let formats: &[&str] = match parts[..] {
        [digits] if digits.len() == 8 => &["%Y%m%d"],
        [year, _, _] if is_year(year) => &["%Y %m %d", "%Y %B %d"],
        [_, _, year] if is_year(year) => &["%d %m %Y", "%m %d %Y", "%d %B %Y", "%B %d %Y"],
        _ => &[],
    };
    formats.iter().filter_map(|format| NaiveDate::parse_from_str(&parts.join(" "), format).ok()).collect()
}

/// A whole number, perhaps in groups of three digits.
pub(super) fn parse_count(text: &str) -> Result<u64> {
    let groups: Vec<&str> = text.trim().split([',', '_', ' ', '\'', '\u{a0}', '\u{202f}']).collect();
    let count = groups.concat().parse().ok().filter(|_| groups.iter().skip(1).all(|group| group.len() == 3));
    count.ok_or_else(|| not_a("a whole number", text, "write digits alone, such as 1000"))
}

pub(super) fn parse_count_up_to(text: &str, max: u32) -> Result<u32> {
    let count = u32::try_from(parse_count(text)?).ok().filter(|count| (1..=max).contains(count));
    count.ok_or_else(|| not_a("in range", text, &format!("write a number from 1 to {max}")))
}

pub(super) fn parse_percent(text: &str) -> Result<f64> {
    let number = text.trim().strip_suffix('%');
    let percent = number.unwrap_or(text).trim().parse::<f64>().ok();
    // A bare 0.5 could be a half, or half of one percent.
    let is_clear = |percent: f64| number.is_some() || percent == 0.0 || percent > 1.0;
    percent
        .filter(|percent| (0.0..=100.0).contains(percent) && is_clear(*percent))
        .ok_or_else(|| not_a("a percentage", text, "write 0% to 100%, with the sign"))
}

pub(super) fn parse_switch(text: &str) -> Result<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "no" | "n" | "off" | "0" => Ok(false),
        _ => Err(not_a("true or false", text, "write `true` or `false`")),
    }
}

pub(super) fn parse_zone(text: &str) -> Result<Tz> {
    let name = text.trim().replace(' ', "_");
    TZ_VARIANTS.iter().copied().find(|zone| zone.name().eq_ignore_ascii_case(&name)).ok_or_else(|| {
        let near =
            nearest(&name, TZ_VARIANTS.iter().map(|zone| zone.name())).filter(|(_, is_close)| *is_close);
        let example = near.map_or("Europe/Paris", |(name, _)| name);
        not_a("a time zone", text, &format!("write an IANA name, such as {example}"))
    })
}
