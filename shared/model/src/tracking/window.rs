//! Where a run reads from, and what it leaves for the next. Tools lose rows here more than anywhere.

use std::time::Duration;

use chrono::{DateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;
use strandline_data::calendar::MICROS_PER_DAY;
use strandline_data::{Column, Cursor, CursorKind, Fault, Instant, Result, ValueType};

use super::marks::lower;
use crate::query::{Predicate, Probe};
use crate::record::{Progress, TransactionHold};
use crate::settings::Lookback;

const LOOKBACK: Duration = Duration::from_secs(300);
/// Any more reaches past every real timestamp, and is cut so that the bound stays a valid date.
const LOOKBACK_MAX: Duration = Duration::from_secs(500 * 365 * 86_400);
const LONG_HOLD: TimeDelta = TimeDelta::hours(1);

/// The least cursor value that a run after `progress` must read. `None` means every row.
pub fn low(progress: &Progress, lookback: Option<Lookback>, zone: Tz) -> Option<Cursor> {
    let floors =
        progress.holds.iter().map(|hold| hold.floor).chain(progress.marks.iter().map(|mark| mark.floor));
    Some(look_back(floors.fold(progress.watermark, lower)?, lookback, zone))
}

/// How long an integer cursor looks back, unless it does so by a count or not at all.
pub fn integer_lookback(lookback: Option<Lookback>) -> Option<Duration> {
    Some(span_of(lookback)).filter(|span| !span.is_zero() && !matches!(lookback, Some(Lookback::Bare(_))))
}

/// Where the delete log is read from after every key was seen at `now`. A delete can commit long after its timestamp.
pub fn deletes_from(now: Instant, lookback: Option<Lookback>) -> Instant {
    now - span_of(lookback)
}

fn span_of(lookback: Option<Lookback>) -> Duration {
    let span = match lookback {
        None => LOOKBACK,
        Some(Lookback::Bare(seconds)) => Duration::from_secs(seconds),
        Some(Lookback::Span(span)) => span,
    };
    span.min(LOOKBACK_MAX)
}

fn look_back(from: Cursor, lookback: Option<Lookback>, zone: Tz) -> Cursor {
    let micros = span_of(lookback).as_micros() as i64;
    match (from, lookback) {
        (Cursor::Integer(n), Some(Lookback::Bare(count))) => Cursor::Integer(n.saturating_sub(count.into())),
        (Cursor::Integer(_), _) => from,
        (Cursor::Date(days), _) => {
            Cursor::Date(days.saturating_sub(micros.unsigned_abs().div_ceil(MICROS_PER_DAY as u64) as i32))
        }
        (Cursor::Instant(stamp), _) => Cursor::Instant(stamp.saturating_sub(micros)),
        (Cursor::Local(wall), _) => {
            Cursor::Local(wall.saturating_sub(micros).saturating_sub(clock_change(from, micros, zone)))
        }
    }
}

/// How far the zone's clocks move near a wall-clock watermark. When they go back, later rows get earlier
/// timestamps; when they go forward, a lookback on the wall covers less time than it says.
fn clock_change(watermark: Cursor, lookback_micros: i64, zone: Tz) -> i64 {
    let offset = |micros: i64| {
        let instant = DateTime::from_timestamp_micros(micros)?;
        Some(
            i64::from(zone.offset_from_utc_datetime(&instant.naive_utc()).fix().local_minus_utc())
                * 1_000_000,
        )
    };
    let change = || {
        let at = watermark.instant(zone)?.timestamp_micros();
        Some((offset(at + MICROS_PER_DAY / 12)? - offset(at - lookback_micros - MICROS_PER_DAY / 24)?).abs())
    };
    change().unwrap_or(0)
}

/// Moves the watermark and the holds to where they stand once every row of this run is committed.
pub fn advance(before: &Progress, probe: &Probe, warnings: &mut Vec<String>) -> Progress {
    let watermark = match (before.watermark, probe.high) {
        // An integer watermark may go down, as ids can be reused. A time watermark never does.
        (Some(old @ (Cursor::Date(_) | Cursor::Local(_) | Cursor::Instant(_))), Some(high))
            if high.rank() < old.rank() =>
        {
            Some(old)
        }
        (old, high) => high.or(old),
    };
    if let (Some(old), Some(new)) = (before.watermark, watermark)
        && new.rank() < old.rank()
    {
        warnings.push(format!("the greatest cursor value fell from {old} to {new}; if the source was restored or renumbered, run with `--full`"));
    }
    let is_open = |id: &String| probe.open.iter().any(|open| open.id == *id);
    let mut holds = before.holds.clone();
    holds.retain_mut(|hold| {
        hold.transactions.retain(is_open);
        !hold.transactions.is_empty()
    });
    let new: Vec<_> = probe
        .open
        .iter()
        .filter(|open| holds.iter().all(|hold| !hold.transactions.contains(&open.id)))
        .collect();
    if !new.is_empty() {
        // They began after the last watermark was taken. If there is none, their start time is the bound.
        let began = new.iter().map(|open| open.began).min().flatten();
        let last = before.marks.last().map_or(before.watermark, |mark| lower(mark.floor, before.watermark));
        let floor = last.or_else(|| Cursor::at(began?, probe.kind, probe.zone));
        let transactions = new.iter().map(|open| open.id.clone()).collect();
        holds.push(TransactionHold { transactions, floor, first_seen: began.unwrap_or(probe.now) });
    }
    if let Some(hold) = holds.iter().find(|hold| probe.now - hold.first_seen > LONG_HOLD) {
        warnings.push(format!(
            "transaction {} has been open at the source since {}, and each run reads again from before it until it ends",
            hold.transactions.join(", "),
            crate::time::spell(hold.first_seen)
        ));
    }
    Progress { watermark, holds, ..before.clone() }
}

/// The rows that an increment reads: from `low` on, and those with no cursor value.
pub fn from(cursor: &Column, low: Cursor) -> Option<Predicate> {
    Predicate::any([Some(Predicate::AtLeast(cursor.clone(), low)), is_null(cursor)])
}

fn is_null(column: &Column) -> Option<Predicate> {
    column.nullable.then(|| Predicate::IsNull(column.clone()))
}

/// The columns that tell when a row was changed or created.
pub struct Stamps {
    columns: Vec<(Column, CursorKind)>,
    has_time_cursor: bool,
    zone: Tz,
}

impl Stamps {
    pub fn new(cursor: Option<&Column>, created: Option<&Column>, probe: &Probe) -> Self {
        let created = created
            .filter(|created| Some(*created) != cursor)
            .and_then(|column| Some((column.clone(), time_kind(column)?)));
        let cursor =
            cursor.filter(|_| probe.kind != CursorKind::Integer).map(|column| (column.clone(), probe.kind));
        Self {
            has_time_cursor: cursor.is_some(),
            columns: cursor.into_iter().chain(created).collect(),
            zone: probe.zone,
        }
    }

    pub fn has_time_cursor(&self) -> bool {
        self.has_time_cursor
    }

    fn each(&self, at: Instant) -> impl Iterator<Item = (Column, Cursor)> {
        self.columns
            .iter()
            .filter_map(move |(column, kind)| Some((column.clone(), Cursor::at(at, *kind, self.zone)?)))
    }

    /// Created or changed on or after `earliest`. A row whose age cannot be told is taken.
    pub fn since(&self, earliest: Instant) -> Result<Option<Predicate>> {
        let Some((first, _)) = self.columns.first() else {
            return Err(Fault::invalid(
                "`since` needs a column that tells time",
                "set `cursor` or `created` to a timestamp or a date",
            ));
        };
        Ok(Predicate::any(
            self.each(earliest)
                .map(|(column, value)| Some(Predicate::AtLeast(column, value)))
                .chain([is_null(first)]),
        ))
    }

    /// Exactly the rows that [`since`](Self::since) leaves out.
    pub fn before(&self, earliest: Instant) -> Option<Predicate> {
        Predicate::all(self.each(earliest).enumerate().map(|(at, (column, value))| {
            let unknown = is_null(&column).filter(|_| at > 0);
            Predicate::any([Some(Predicate::Below(column, value)), unknown])
        }))
    }

    /// Created or changed in `[start, end)`. A date column takes every day that the period touches.
    pub fn period(&self, start: Instant, end: Instant) -> Option<Predicate> {
        let ends =
            self.each(end).zip(self.each(end - TimeDelta::microseconds(1))).map(|((_, end), (_, last))| {
                match last {
                    Cursor::Date(day) => Cursor::Date(day + 1),
                    _ => end,
                }
            });
        Predicate::any(self.each(start).zip(ends).map(|((column, start), end)| {
            Predicate::all([
                Some(Predicate::AtLeast(column.clone(), start)),
                Some(Predicate::Below(column, end)),
            ])
        }))
    }
}

/// How a creation timestamp tells time. A loosely typed source may keep one as text.
pub fn time_kind(created: &Column) -> Option<CursorKind> {
    match created.kind {
        ValueType::Text { .. } => Some(CursorKind::Local),
        _ => CursorKind::of(&created.kind).filter(|kind| *kind != CursorKind::Integer),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::OpenTransaction;
    use crate::time::at;

    fn after(watermark: &str) -> Progress {
        Progress { watermark: watermark.parse().ok(), ..Progress::default() }
    }

    fn probe(high: &str, open: &[&str]) -> Probe {
        let high: Cursor = high.parse().unwrap();
        let open = open.iter().map(|id| OpenTransaction { id: id.to_string(), began: None }).collect();
        Probe { kind: high.kind(), zone: Tz::UTC, now: at("2026-01-01T00:00:00Z"), high: Some(high), open }
    }

    #[test]
    fn lookback_keeps_the_cursors_type_and_covers_clock_changes() {
        let table = [
            ("2024-01-05T13:28:27.031153Z", None, "2024-01-05T13:23:27.031153Z"),
            ("2024-01-05", None, "2024-01-04"),
            ("2024-01-05", Some(Lookback::Bare(0)), "2024-01-05"),
            ("100", None, "100"),
            ("100", Some(Lookback::Bare(30)), "70"),
            ("2024-06-01T12:00:00", None, "2024-06-01T11:55:00"),
            ("2024-11-03T01:50:00", None, "2024-11-03T00:45:00"),
            ("2024-03-10T03:02:00", None, "2024-03-10T01:57:00"),
            ("2024-03-10T02:30:00", None, "2024-03-10T01:25:00"),
        ];
        for (watermark, lookback, expected) in table {
            let found = low(&after(watermark), lookback, Tz::America__Los_Angeles);
            assert_eq!(found.unwrap().to_string(), expected, "{watermark}");
        }
    }

    #[test]
    fn an_open_transaction_holds_the_window_until_a_run_after_its_end() {
        let mut progress = after("10");
        let mut lows = Vec::new();
        for (high, open) in [("20", &["a"][..]), ("30", &["a", "b"]), ("40", &["b"]), ("50", &[])] {
            progress = advance(&progress, &probe(high, open), &mut Vec::new());
            lows.push(low(&progress, None, Tz::UTC).unwrap().rank());
        }
        assert_eq!(lows, [10, 10, 20, 50]);
        let first = advance(&Progress::default(), &probe("20", &["a"]), &mut Vec::new());
        assert_eq!(low(&first, None, Tz::UTC), None);
    }

    #[test]
    fn only_an_integer_watermark_goes_back() {
        let mut warnings = Vec::new();
        assert_eq!(
            advance(&after("2024-02-01"), &probe("2024-01-01", &[]), &mut warnings),
            after("2024-02-01")
        );
        assert_eq!((advance(&after("10"), &probe("8", &[]), &mut warnings), warnings.len()), (after("8"), 1));
    }
}
