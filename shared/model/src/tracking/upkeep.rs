//! When keys are swept and formulas refreshed, and when a sweep is too large to trust.

use std::time::Duration;

use strandline_data::{Fault, Instant, Result};

use crate::query::DeleteTracking;
use crate::settings::Every;
use crate::time::later;

const DAILY: Every = Every::Span(Duration::from_secs(86_400));
const MAX_DELETES_PERCENT: f64 = 50.0;
/// A sweep may always remove this many, so that small tables need no setting.
const FREE_DELETES: u64 = 100;

fn is_due(every: Every, last: Option<Instant>, now: Instant) -> bool {
    match every {
        Every::Never => false,
        Every::Span(span) => span.is_zero() || last.is_none_or(|last| later(last, span) <= now),
    }
}

/// A gap in the delete log is a reason of its own, which the caller adds.
pub fn sweep_is_due(
    every: Option<Every>,
    tracking: DeleteTracking,
    last: Option<Instant>,
    now: Instant,
) -> bool {
    let default = match tracking {
        DeleteTracking::None => Every::Span(Duration::ZERO),
        DeleteTracking::Partial => DAILY,
        DeleteTracking::Logged => Every::Never,
    };
    is_due(every.unwrap_or(default), last, now)
}

pub fn formulas_are_due(every: Option<Every>, last: Option<Instant>, now: Instant) -> bool {
    is_due(every.unwrap_or(DAILY), last, now)
}

/// Why the rows that a source lacks may not be gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeleteRisk {
    OtherSource,
    HiddenRows,
}

/// Refuses to remove `deletes` of the table's `rows` if they are too many.
pub fn guard_deletes(
    deletes: u64,
    rows: u64,
    percent_max: Option<f64>,
    delete_risk: Option<DeleteRisk>,
) -> Result<()> {
    let percent_max = percent_max.unwrap_or(MAX_DELETES_PERCENT);
    let is_few =
        deletes <= FREE_DELETES && !(delete_risk == Some(DeleteRisk::OtherSource) && deletes >= rows);
    if is_few || deletes as f64 * 100.0 <= rows as f64 * percent_max {
        return Ok(());
    }
    let (why, check) = match delete_risk {
        None => ("", "the source and the user's rights"),
        Some(DeleteRisk::OtherSource) => ("the source is not the one of the last run: ", "the source's URL"),
        Some(DeleteRisk::HiddenRows) => ("the source may be hiding rows: ", "the user's rights"),
    };
    Err(Fault::permanent(
        format!(
            "{why}{deletes} of the target's {rows} rows are gone from the source, which is more than `max_deletes` ({percent_max}%), so nothing was changed"
        ),
        format!("check {check}; if the rows are really gone, raise `max_deletes` for one run"),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::at;

    #[test]
    fn sweeps_follow_what_the_source_can_tell() {
        let (now, hour_ago, days_ago) =
            (at("2026-01-03T00:00:00Z"), at("2026-01-02T23:00:00Z"), at("2026-01-01T00:00:00Z"));
        let table = [
            (None, DeleteTracking::None, now, true),
            (Some(DAILY), DeleteTracking::None, hour_ago, false),
            (Some(Every::Never), DeleteTracking::None, days_ago, false),
            (None, DeleteTracking::Partial, hour_ago, false),
            (None, DeleteTracking::Partial, days_ago, true),
            (None, DeleteTracking::Logged, days_ago, false),
            (Some(DAILY), DeleteTracking::Logged, days_ago, true),
        ];
        for (every, tracking, last, expected) in table {
            assert_eq!(
                sweep_is_due(every, tracking, Some(last), now),
                expected,
                "{every:?} {tracking:?} {last}"
            );
        }
    }

    #[test]
    fn the_guard_needs_both_a_share_and_a_count() {
        let table = [
            (100, 100, None, true),
            (101, 202, None, true),
            (101, 201, None, false),
            (500, 500, Some(100.0), true),
            (101, 9999, Some(1.0), false),
        ];
        for (deletes, rows, percent, allowed) in table {
            assert_eq!(guard_deletes(deletes, rows, percent, None).is_ok(), allowed, "{deletes} of {rows}");
        }
    }

    #[test]
    fn another_source_empties_not_even_a_small_table() {
        let allows = |deletes, rows, percent| {
            guard_deletes(deletes, rows, percent, Some(DeleteRisk::OtherSource)).is_ok()
        };
        assert_eq!(
            [allows(3, 3, None), allows(2, 3, None), allows(3, 3, Some(100.0)), allows(0, 0, None)],
            [false, true, true, true]
        );
    }
}
