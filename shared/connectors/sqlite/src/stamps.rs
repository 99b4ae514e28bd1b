//! The ways in which programs store a moment in SQLite, which has no type for it.

use std::ops::Range;

use rusqlite::types::ValueRef;
use strandline_model::data::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, parse_stamp};

/// A way to count time. Sizes tell them apart: the Unix ones each span the years 1973 to 5138.
pub struct Unit {
    pub name: &'static str,
    pub sizes: Range<f64>,
    micros: i64,
    at_epoch: f64,
}

pub static UNITS: [Unit; 4] = [
    Unit {
        name: "Julian days",
        sizes: 1_721_425.5..5_373_484.5,
        micros: MICROS_PER_DAY,
        at_epoch: 2_440_587.5,
    },
    Unit { name: "Unix seconds", sizes: 1e8..1e11, micros: MICROS_PER_SECOND, at_epoch: 0.0 },
    Unit { name: "Unix milliseconds", sizes: 1e11..1e14, micros: 1000, at_epoch: 0.0 },
    Unit { name: "Unix microseconds", sizes: 1e14..1e17, micros: 1, at_epoch: 0.0 },
];

impl Unit {
    pub fn count_at(&self, micros: i64) -> f64 {
        micros as f64 / self.micros as f64 + self.at_epoch
    }

    fn micros_at(&self, count: f64) -> i64 {
        // A double holds a Julian day no finer than SQLite reads it: to the millisecond.
        let step = if self.micros == MICROS_PER_DAY { 1000 } else { 1 };
        ((count - self.at_epoch) * (self.micros / step) as f64).round() as i64 * step
    }
}

/// Microseconds from 1970, if `value` is a number that one of [`UNITS`] takes.
pub fn from_number(value: ValueRef<'_>) -> Option<(i64, &'static Unit)> {
    let unit = |count: f64| UNITS.iter().find(|unit| unit.sizes.contains(&count));
    match value {
        ValueRef::Integer(0) => Some((0, &UNITS[1])),
        ValueRef::Integer(count) => unit(count as f64).map(|unit| {
            (if unit.at_epoch == 0.0 { count * unit.micros } else { unit.micros_at(count as f64) }, unit)
        }),
        ValueRef::Real(count) => unit(count).map(|unit| (unit.micros_at(count), unit)),
        _ => None,
    }
}

/// Where a value stands in time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    /// In UTC where there is a zone, else the wall clock. A finer fraction is left out.
    pub micros: i64,
    pub has_zone: bool,
}

pub fn moment(value: ValueRef<'_>) -> Option<Moment> {
    let ValueRef::Text(bytes) = value else {
        return from_number(value).map(|(micros, _)| Moment { micros, has_zone: true });
    };
    let text = str::from_utf8(bytes).ok()?;
    let stamp = parse_stamp(text).or_else(|| {
        let (whole, fraction) = text.split_once('.')?;
        let zone = fraction.trim_start_matches(|c: char| c.is_ascii_digit());
        parse_stamp(&format!("{whole}.{}{zone}", fraction.get(..6)?))
    })?;
    Some(Moment { micros: stamp.micros()?, has_zone: stamp.offset_seconds.is_some() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_moment_agree() {
        let texts = ["2024-01-05 10:00:00", "2024-01-05T10:00:00Z", "2024-01-05 11:00:00.000000123+01:00"];
        let numbers = [1_704_448_800, 1_704_448_800_000, 1_704_448_800_000_000].map(ValueRef::Integer);
        let reals = [1_704_448_800.0, 2_460_314.916_666_666_5].map(ValueRef::Real);
        for value in texts.map(ValueRef::from).into_iter().chain(numbers).chain(reals) {
            assert_eq!(moment(value).map(|moment| moment.micros), Some(1_704_448_800_000_000), "{value:?}");
        }
        for value in
            [ValueRef::Integer(20_240_105), ValueRef::from("05/01/2024"), ValueRef::Blob(b"2024-01-05")]
        {
            assert_eq!(moment(value), None, "{value:?}");
        }
    }
}
