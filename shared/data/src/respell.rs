//! PostgreSQL values whose text once depended on the session that read them.
//!
//! Stamps within ranges and composites are read in UTC, and `money` at its own scale. Logs that were begun
//! before that hold fingerprints of other text, which is worked out here so that no row is delivered twice.

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::Tz;

use crate::calendar;
use crate::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::schema::{Column, ValueType};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// Each timestamp within the text has this zone's offset.
    StampsIn(Tz),
    /// The smallest unit of a currency with this many decimals is written as if it were a cent.
    MoneyAsCents { decimals: u8 },
}

/// A column's name, and how its values are to be spelt.
pub type Spellings = Vec<(String, Spelling)>;

impl Spelling {
    pub(super) fn apply(self, kind: &ValueType, text: &str) -> String {
        match self {
            Self::StampsIn(zone) => stamps_in(zone, text),
            Self::MoneyAsCents { decimals } if matches!(kind, ValueType::Array(_)) => {
                map_parts(text, &['{', ',', '}'], |amount| {
                    Some(format!("\"{}\"", as_cents(amount, decimals)?))
                })
            }
            Self::MoneyAsCents { decimals } => as_cents(text, decimals).unwrap_or_else(|| text.to_owned()),
        }
    }
}

/// For those of the columns that are PostgreSQL's own ranges of timestamps.
pub fn ranges_in(zone: Tz, columns: &[Column]) -> Spellings {
    let is_range =
        |column: &&Column| column.native_in("postgres").is_some_and(|name| name.starts_with("tstz"));
    columns.iter().filter(is_range).map(|column| (column.name.clone(), Spelling::StampsIn(zone))).collect()
}

/// The same, but with timestamps in UTC.
pub fn in_utc(spellings: &[(String, Spelling)]) -> Spellings {
    let moved = |(name, spelling): &(String, Spelling)| match spelling {
        Spelling::StampsIn(_) => (name.clone(), Spelling::StampsIn(Tz::UTC)),
        Spelling::MoneyAsCents { .. } => (name.clone(), *spelling),
    };
    spellings.iter().map(moved).collect()
}

/// A timestamp holds a space, so a range, an array or a composite always puts it in quotes.
fn stamps_in(zone: Tz, text: &str) -> String {
    map_parts(text, &['"', '\\'], |part| {
        let stamp = calendar::parse_stamp(part).filter(|stamp| stamp.offset_seconds.is_some())?;
        spell_stamp(stamp.micros()?, zone)
    })
}

fn map_parts(text: &str, separators: &[char], change: impl Fn(&str) -> Option<String>) -> String {
    let mut out = String::with_capacity(text.len());
    for piece in text.split_inclusive(separators) {
        let part = piece.strip_suffix(separators).unwrap_or(piece);
        out.push_str(change(part).as_deref().unwrap_or(part));
        out.push_str(&piece[part.len()..]);
    }
    out
}

/// As PostgreSQL writes it, such as `2024-01-05 15:30:00.25+05:30`.
fn spell_stamp(micros: i64, zone: Tz) -> Option<String> {
    let offset = offset_seconds(micros, zone)?;
    let mut wall = Vec::new();
    calendar::write_stamp(micros.checked_add(offset * MICROS_PER_SECOND)?, b' ', b"", &mut wall);
    let wall = String::from_utf8(wall).ok()?;
    let (wall, era) = wall.strip_suffix(" BC").map_or((wall.as_str(), ""), |wall| (wall, " BC"));
    let (sign, size) = (if offset < 0 { '-' } else { '+' }, offset.abs());
    let past_the_hour = format!(":{:02}:{:02}", size / 60 % 60, size % 60);
    let (wall, past_the_hour) = (super::decimal::trimmed(wall), past_the_hour.trim_end_matches(":00"));
    Some(format!("{wall}{sign}{:02}{past_the_hour}{era}", size / 3600))
}

/// PostgreSQL applies today's summer time for ever, and our tables of zones end in 2099. A later day has the
/// offset of an earlier year in which it falls on the same weekday.
fn offset_seconds(mut micros: i64, zone: Tz) -> Option<i64> {
    let days = micros.div_euclid(MICROS_PER_DAY);
    if let (2099.., month, day) = calendar::civil_from_days(days) {
        let mut alike = (2070..2099).filter_map(|year| calendar::days_from_civil(year, month, day));
        micros -= (days - alike.find(|earlier| (days - earlier) % 7 == 0)?) * MICROS_PER_DAY;
    }
    let instant = DateTime::from_timestamp_micros(micros)?.naive_utc();
    Some(zone.offset_from_utc_datetime(&instant).fix().local_minus_utc().into())
}

fn as_cents(amount: &str, decimals: u8) -> Option<String> {
    let plain = amount.replace(['$', ','], "");
    let (sign, size) = plain.strip_prefix('-').map_or(("", plain.as_str()), |size| ("-", size));
    let (whole, fraction) = size.split_once('.').unwrap_or((size, ""));
    let (fraction, width) = (fraction.trim_end_matches('0'), usize::from(decimals));
    let units: u64 = format!("{}{fraction:0<width$}", whole.parse::<u64>().ok()?).parse().ok()?;
    let mut dollars = (units / 100).to_string();
    for at in (1..dollars.len()).rev().skip(2).step_by(3) {
        dollars.insert(at, ',');
    }
    Some(format!("{sign}${dollars}.{:02}", units % 100))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_move_between_zones_as_postgresql_writes_them() {
        for (zone, utc, local) in [
            (Tz::Asia__Kolkata, r#"["2024-01-05 10:00:00.25+00",)"#, r#"["2024-01-05 15:30:00.25+05:30",)"#),
            (
                Tz::Europe__Berlin,
                r#"{"[\"9999-07-01 10:00:00+00\",infinity)"}"#,
                r#"{"[\"9999-07-01 12:00:00+02\",infinity)"}"#,
            ),
            (
                Tz::America__New_York,
                r#"(1,"0044-03-15 12:00:00+00 BC")"#,
                r#"(1,"0044-03-15 07:03:58-04:56:02 BC")"#,
            ),
            (Tz::Europe__Berlin, r#"("2024-01-05 10:00:00",é)"#, r#"("2024-01-05 10:00:00",é)"#),
        ] {
            assert_eq!(stamps_in(zone, utc), local);
            assert_eq!(stamps_in(Tz::UTC, local), utc);
        }
    }

    #[test]
    fn smallest_units_are_written_as_cents() {
        let list = ValueType::Array(Box::new(ValueType::TEXT));
        for (decimals, kind, amount, cents) in [
            (0, &ValueType::TEXT, "$123,456,789.00", "$1,234,567.89"),
            (0, &ValueType::TEXT, "-$5.00", "-$0.05"),
            (3, &ValueType::TEXT, "$12.30", "$123.00"),
            (3, &list, "{1.234,NULL}", r#"{"$12.34",NULL}"#),
        ] {
            assert_eq!(Spelling::MoneyAsCents { decimals }.apply(kind, amount), cents);
        }
    }
}
