//! Lets an integer cursor look back by time, since id 5 can commit after id 6 was delivered.

use std::time::Duration;

use strandline_data::{Cursor, Instant};

use crate::record::{Mark, Progress};
use crate::time::{earlier, later};

/// How many of the greatest cursor values are searched for gaps.
pub const GREATEST_VALUES: usize = 1000;
/// Marks closer together than this share of the lookback are folded into one.
const MARKS_PER_LOOKBACK: u32 = 10;

/// The value just before the first gap among the `greatest` values, which are in descending order.
///
/// A gap may be an id that is not committed yet, a part of a sequence's cache, or the unused ids below a very high one.
pub fn floor(greatest: &[Cursor]) -> Option<Cursor> {
    let least = greatest.last()?;
    if greatest.len() < GREATEST_VALUES && least.rank() > 1 {
        return Some(Cursor::Integer(0));
    }
    let gap = greatest.windows(2).rev().find(|pair| pair[0].rank() - pair[1].rank() > 1);
    Some(gap.map_or(greatest[0], |pair| pair[1]))
}

/// The marks once a run at `now` has found `floor`: the newest that is `lookback` old, and all after it.
pub fn advance(before: &Progress, floor: Option<Cursor>, lookback: Duration, now: Instant) -> Vec<Mark> {
    let (mut marks, horizon) = (before.marks.clone(), earlier(now, lookback));
    if marks.is_empty() && before.watermark.is_some() {
        marks.push(Mark { at: horizon, floor: before.watermark });
    }
    match marks.last_mut() {
        Some(last) if now < later(last.at, lookback / MARKS_PER_LOOKBACK) => {
            last.floor = lower(last.floor, floor)
        }
        _ => marks.push(Mark { at: now, floor }),
    }
    marks.split_off(marks.iter().rposition(|mark| mark.at <= horizon).unwrap_or(0))
}

/// `None` is lower than any value.
pub fn lower(one: Option<Cursor>, other: Option<Cursor>) -> Option<Cursor> {
    Some(std::cmp::min_by_key(one?, other?, |cursor| cursor.rank()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::at;

    #[test]
    fn the_floor_is_under_the_first_gap() {
        let dense: Vec<i128> = (5001..=6000).rev().collect();
        let table: [(&[i128], _); 6] = [
            (&[], None),
            (&[3, 2, 2, 1], Some(3)),
            (&[8, 6, 4, 3, 2, 1], Some(4)),
            (&[9_000_000_000_000_000, 2, 1], Some(2)),
            (&[7, 6], Some(0)),
            (&dense, Some(6000)),
        ];
        for (values, expected) in table {
            let values: Vec<Cursor> = values.iter().copied().map(Cursor::Integer).collect();
            assert_eq!(floor(&values), expected.map(Cursor::Integer));
        }
    }

    #[test]
    fn marks_reach_back_a_whole_lookback_and_stay_few() {
        let (start, lookback) = (at("2026-01-01T00:00:00Z"), Duration::from_secs(300));
        let mut progress = Progress::default();
        for second in 0..1000 {
            let now = later(start, Duration::from_secs(second));
            progress.marks = advance(&progress, Some(Cursor::Integer(second.into())), lookback, now);
            let behind = i128::from(second) - progress.marks[0].floor.unwrap().rank();
            assert!((i128::from(second.min(300))..=330).contains(&behind), "{behind} at {second}");
            assert!(progress.marks.len() <= 12);
        }
    }
}
