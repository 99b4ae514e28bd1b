//! Dates and times as text, over PostgreSQL's whole range, which is wider than chrono's.

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

pub const DATE_INFINITY: i32 = i32::MAX;
pub const DATE_NEG_INFINITY: i32 = i32::MIN;
/// MySQL's `0000-00-00`. Only a MySQL target is ever given one.
pub const DATE_ZERO: i32 = i32::MIN + 1;
pub const STAMP_INFINITY: i64 = i64::MAX;
pub const STAMP_NEG_INFINITY: i64 = i64::MIN;
pub const STAMP_ZERO: i64 = i64::MIN + 1;

const DAYS_PER_ERA: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01. Years that start in March put the leap day last.
const EPOCH_SHIFT: i64 = 719_468;

/// Year (0 is 1 BC), month and day.
pub fn civil_from_days(days: i64) -> (i64, u32, u32) {
    let (era, day_of_era) =
        ((days + EPOCH_SHIFT).div_euclid(DAYS_PER_ERA), (days + EPOCH_SHIFT).rem_euclid(DAYS_PER_ERA));
    let year = (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
    let day_of_year = day_of_era - (365 * year + year / 4 - year / 100);
    let from_march = (5 * day_of_year + 2) / 153;
    let (month, day) = ((from_march + 2) % 12 + 1, day_of_year - (153 * from_march + 2) / 5 + 1);
    (era * 400 + year + i64::from(month <= 2), month as u32, day as u32)
}

/// `None` for a day that the calendar does not have.
pub fn days_from_civil(year: i64, month: u32, day: u32) -> Option<i64> {
    let shifted = year - i64::from(month <= 2);
    let (era, in_era) = (shifted.div_euclid(400), shifted.rem_euclid(400));
    let day_of_year = (153 * ((i64::from(month) + 9) % 12) + 2) / 5 + i64::from(day) - 1;
    let days = era * DAYS_PER_ERA + in_era * 365 + in_era / 4 - in_era / 100 + day_of_year - EPOCH_SHIFT;
    (civil_from_days(days) == (year, month, day)).then_some(days)
}

pub fn write_date(days: i32, out: &mut Vec<u8>) {
    match days {
        DATE_INFINITY => out.extend_from_slice(b"infinity"),
        DATE_NEG_INFINITY => out.extend_from_slice(b"-infinity"),
        DATE_ZERO => out.extend_from_slice(b"0000-00-00"),
        _ => {
            let era = write_day(days.into(), out);
            out.extend_from_slice(era);
        }
    }
}

/// `2024-01-05T10:00:00.031153`, with `separator` for the `T` and then `zone`, such as `Z` or nothing.
pub fn write_stamp(micros: i64, separator: u8, zone: &[u8], out: &mut Vec<u8>) {
    match micros {
        STAMP_INFINITY => out.extend_from_slice(b"infinity"),
        STAMP_NEG_INFINITY => out.extend_from_slice(b"-infinity"),
        STAMP_ZERO => out.extend_from_slice(b"0000-00-00 00:00:00"),
        _ => {
            let era = write_day(micros.div_euclid(MICROS_PER_DAY), out);
            out.push(separator);
            write_time(micros.rem_euclid(MICROS_PER_DAY), out);
            out.extend_from_slice(zone);
            out.extend_from_slice(era);
        }
    }
}

/// A time of day, or a span such as `-838:59:59`. The fraction has 0, 3 or 6 digits.
pub fn write_time(micros: i64, out: &mut Vec<u8>) {
    if micros < 0 {
        out.push(b'-');
    }
    let (seconds, fraction) = (micros.unsigned_abs() / 1_000_000, micros.unsigned_abs() % 1_000_000);
    write_padded::<2>(seconds / 3600, out);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(b':');
        write_padded::<2>(part, out);
    }
    if fraction > 0 {
        out.push(b'.');
        if fraction % 1000 == 0 {
            write_padded::<3>(fraction / 1000, out)
        } else {
            write_padded::<6>(fraction, out)
        }
    }
}

/// Returns the era's suffix, which goes after the time.
fn write_day(days: i64, out: &mut Vec<u8>) -> &'static [u8] {
    let (year, month, day) = civil_from_days(days);
    write_padded::<4>(if year > 0 { year } else { 1 - year }.unsigned_abs(), out);
    for part in [month, day] {
        out.push(b'-');
        write_padded::<2>(part.into(), out);
    }
    if year > 0 { b"" } else { b" BC" }
}

#[inline]
fn write_padded<const WIDTH: usize>(mut number: u64, out: &mut Vec<u8>) {
    let mut digits = [b'0'; WIDTH];
    for digit in digits.iter_mut().rev() {
        *digit += (number % 10) as u8;
        number /= 10;
    }
    if number > 0 {
        out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }
    out.extend_from_slice(&digits);
}

/// A parsed date, or date and time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub days: i64,
    pub time_micros: Option<i64>,
    /// Seconds east of UTC.
    pub offset_seconds: Option<i64>,
}

impl Stamp {
    /// In UTC where there is an offset, else the wall clock.
    pub fn micros(&self) -> Option<i64> {
        let within_day = self.time_micros.unwrap_or(0) - self.offset_seconds.unwrap_or(0) * MICROS_PER_SECOND;
        self.days.checked_mul(MICROS_PER_DAY)?.checked_add(within_day)
    }
}

/// Takes `T` or a space, optional seconds, and `Z`, `+01`, `+0100` or `+01:00`.
/// Refuses a fraction finer than a microsecond.
pub fn parse_stamp(text: &str) -> Option<Stamp> {
    let (text, before_christ) = text.strip_suffix(" BC").map_or((text, false), |rest| (rest, true));
    let mut rest = text.as_bytes();
    let year = number(&mut rest, 4, 7)?;
    let month = literal(&mut rest, b"-").and_then(|_| number(&mut rest, 2, 2))?;
    let day = literal(&mut rest, b"-").and_then(|_| number(&mut rest, 2, 2))?;
    let days = days_from_civil(if before_christ { 1 - year } else { year }, month as u32, day as u32)?;
    if rest.is_empty() {
        return Some(Stamp { days, time_micros: None, offset_seconds: None });
    }
    literal(&mut rest, b"Tt ")?;
    let time = clock(&mut rest, 2).filter(|micros| *micros <= MICROS_PER_DAY)?;
    let offset_seconds = if rest.is_empty() { None } else { Some(offset(&mut rest)?) };
    rest.is_empty().then_some(Stamp { days, time_micros: Some(time), offset_seconds })
}

/// A time of day or a signed span. A final `Z`, which Salesforce adds, is passed over.
pub fn parse_time(text: &str) -> Option<i64> {
    let mut rest = text.strip_suffix('Z').unwrap_or(text).as_bytes();
    let sign = if literal(&mut rest, b"-").is_some() { -1 } else { 1 };
    let micros = clock(&mut rest, 9)?;
    rest.is_empty().then_some(sign * micros)
}

fn clock(rest: &mut &[u8], hour_digits_max: usize) -> Option<i64> {
    let sixtieths = |rest: &mut &[u8]| number(rest, 2, 2).filter(|part| *part < 60);
    let hours = number(rest, 2, hour_digits_max)?;
    let minutes = literal(rest, b":").and_then(|_| sixtieths(rest))?;
    let seconds = if literal(rest, b":").is_some() { sixtieths(rest)? } else { 0 };
    let mut fraction = 0;
    if literal(rest, b".").is_some() {
        let before = rest.len();
        fraction = number(rest, 1, 6)? * 10_i64.pow(6 - (before - rest.len()) as u32);
        while literal(rest, b"0").is_some() {}
    }
    Some(((hours * 60 + minutes) * 60 + seconds) * MICROS_PER_SECOND + fraction)
}

fn offset(rest: &mut &[u8]) -> Option<i64> {
    literal(rest, b" ");
    let sign = match literal(rest, b"Zz+-")? {
        b'+' => 1,
        b'-' => -1,
        _ => return Some(0),
    };
    let mut seconds = number(rest, 2, 2).filter(|hours| *hours < 24)? * 3600;
    for unit in [60, 1] {
        if !rest.is_empty() {
            literal(rest, b":");
            seconds += number(rest, 2, 2).filter(|part| *part < 60)? * unit;
        }
    }
    Some(sign * seconds)
}

fn literal(rest: &mut &[u8], any_of: &[u8]) -> Option<u8> {
    let (first, tail) = rest.split_first().filter(|(first, _)| any_of.contains(first))?;
    *rest = tail;
    Some(*first)
}

fn number(rest: &mut &[u8], digits_min: usize, digits_max: usize) -> Option<i64> {
    let count = rest.iter().take(digits_max).take_while(|byte| byte.is_ascii_digit()).count();
    let (digits, tail) = rest.split_at(count);
    *rest = tail;
    (count >= digits_min).then(|| digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')))
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate};

    use super::*;

    #[test]
    fn calendar_agrees_with_chrono() {
        for days in (-3_000_000..3_000_000).step_by(97) {
            let date = NaiveDate::from_epoch_days(days).unwrap();
            let civil = (i64::from(date.year()), date.month(), date.day());
            assert_eq!(civil_from_days(days.into()), civil);
            assert_eq!(days_from_civil(civil.0, civil.1, civil.2), Some(days.into()));
        }
    }

    #[test]
    fn spellings_of_one_instant_agree() {
        for text in [
            "2024-01-05 10:00:00",
            "2024-01-05T10:00Z",
            "2024-01-05T11:00:00.000+0100",
            "2024-01-05 04:30:00-05:30",
            "2024-01-05T10:00:00.000000000Z",
        ] {
            assert_eq!(
                parse_stamp(text).and_then(|stamp| stamp.micros()),
                Some(1_704_448_800_000_000),
                "{text}"
            );
        }
        for text in
            ["2023-02-29", "2024-13-01", "2024-01-05 25:00", "2024-01-05 10:00:00.0000001", "5/1/2024"]
        {
            assert_eq!(parse_stamp(text), None, "{text}");
        }
    }
}
