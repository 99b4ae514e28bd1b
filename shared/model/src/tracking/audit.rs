//! Paces the rolling audit, so that runs compare the whole table once in each `audit_every`.

use std::time::Duration;

use strandline_data::Instant;

use crate::query::Slice;
use crate::record::Audit;
use crate::report::AuditStatus;
use crate::settings::Every;
use crate::time::{earlier, later};

const WEEK: Duration = Duration::from_secs(7 * 86_400);
/// A pass is cut into no more slices than this, however often the task runs.
const SLICES_MAX: f64 = 1000.0;
/// A slice of fewer rows costs mostly round trips, so a pass has only a few of them.
const SMALL_SLICE_ROWS: u64 = 1000;
const SMALL_SLICES_MAX: f64 = 50.0;
/// The share of the table that one run compares to catch up after a pause.
const CATCH_UP_SHARE: f64 = 0.25;

/// The time in which the table is compared once, or `None` for never. A source with a quota must opt in.
pub fn period(every: Option<Every>, has_quota: bool) -> Option<Duration> {
    match every {
        None => (!has_quota).then_some(WEEK),
        Some(Every::Never) => None,
        Some(Every::Span(span)) => Some(span),
    }
}

/// What one run is to compare.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Due {
    Nothing,
    /// Up to this many rows, from where the pass stands.
    Rows(u64),
    Everything,
}

impl Audit {
    /// A pass that starts now.
    pub fn begin(now: Instant) -> Self {
        Self { pass_began: now, sliced_at: now, ..Self::default() }
    }

    /// `rows_free` is a number of rows that is never too many for one run.
    pub fn due(&self, period: Duration, now: Instant, rows_free: u64) -> Due {
        if period.is_zero() {
            return Due::Everything;
        }
        let (period_seconds, rows) = (period.as_secs_f64(), self.rows as f64);
        let elapsed = (now - self.sliced_at).as_seconds_f64();
        // Two long gaps in a row are the task's schedule. One is a pause.
        let usual_gap = elapsed.min(self.gap_seconds as f64);
        let rows_max = rows_free.max((rows * CATCH_UP_SHARE.max(2.0 * usual_gap / period_seconds)) as u64);
        if elapsed >= period_seconds && self.rows <= rows_max {
            return Due::Everything;
        }
        let time_left = (later(self.pass_began, period) - now).as_seconds_f64();
        if time_left <= usual_gap.max(0.0) {
            return Due::Rows(rows_max);
        }
        let rows_left = self.rows.saturating_sub(self.covered) as f64;
        let share = (rows_left * elapsed / (elapsed + time_left)).ceil() as u64;
        let slices_max = if share < SMALL_SLICE_ROWS { SMALL_SLICES_MAX } else { SLICES_MAX };
        if elapsed < period_seconds / slices_max { Due::Nothing } else { Due::Rows(share.clamp(1, rows_max)) }
    }

    /// Notes a slice of `rows` that leaves `rest`, or ends the pass.
    pub fn advance(&mut self, rows: u64, rest: Option<Slice>, period: Duration, now: Instant) {
        if rest.is_none() {
            // A pass that ends late does not put the next one off.
            let began = later(self.pass_began, period).min(now).max(earlier(now, period));
            self.complete(now);
            self.pass_began = began;
            return;
        }
        self.note_slice(now);
        (self.rest, self.covered) = (rest, self.covered + rows);
        self.rows = self.rows.max(self.covered);
    }

    /// Notes that this run compares or reads every row that the pass had left.
    pub fn complete(&mut self, now: Instant) {
        self.note_slice(now);
        (self.pass_began, self.rest, self.covered, self.completed_at) = (now, None, 0, Some(now));
    }

    fn note_slice(&mut self, now: Instant) {
        self.gap_seconds = (now - self.sliced_at).num_seconds().try_into().unwrap_or(0);
        self.sliced_at = now;
    }

    pub fn note_repairs(&mut self, rows: u64, now: Instant) {
        if rows > 0 {
            (self.repaired, self.last_repaired_at) = (self.repaired + rows, Some(now));
        }
    }

    pub fn status(&self) -> AuditStatus {
        AuditStatus {
            pass_began_at: self.pass_began,
            covered_rows: self.covered,
            covered_percent: (self.covered * 100).checked_div(self.rows).unwrap_or(0).min(99),
            completed_at: self.completed_at,
            repaired: self.repaired,
            last_repaired_at: self.last_repaired_at,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::at;

    const ROWS: u64 = 1_000_000;
    const QUARTER_HOUR: u64 = 900;
    const DAY: u64 = 86_400;

    /// Runs a task after each of the gaps, in seconds. Gives the rows that each run compared.
    fn slices(rows: u64, gaps: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let mut now = at("2026-01-01T00:00:00Z");
        let mut audit = Audit { rows, ..Audit::begin(now) };
        let run = |gap| {
            now = later(now, Duration::from_secs(gap));
            let left = rows - audit.covered;
            match audit.due(WEEK, now, 100_000) {
                Due::Nothing => 0,
                Due::Everything => {
                    audit.complete(now);
                    rows
                }
                Due::Rows(due) => {
                    audit.advance(due, (due < left).then(|| Slice(0.into())), WEEK, now);
                    due.min(left)
                }
            }
        };
        gaps.into_iter().map(run).collect()
    }

    #[test]
    fn any_schedule_covers_the_table_once_a_week() {
        for rows in [3, 5000, ROWS] {
            for gap in [60, QUARTER_HOUR, 7 * 3600, DAY] {
                let compared: u64 = slices(rows, vec![gap; (28 * DAY / gap) as usize]).iter().sum();
                let passes_max = if rows < 100 { 80 } else { 5 };
                assert!(
                    (4 * rows..=passes_max * rows).contains(&compared),
                    "{compared} of {rows} every {gap}s"
                );
            }
        }
    }

    #[test]
    fn slices_are_even() {
        let slices = slices(ROWS, [QUARTER_HOUR; 600]);
        assert!(slices.iter().all(|rows| (1480..1500).contains(rows)), "{slices:?}");
    }

    #[test]
    fn a_pause_is_made_up_over_several_runs() {
        let slices = slices(ROWS, [QUARTER_HOUR, 30 * DAY].into_iter().chain([QUARTER_HOUR; 12]));
        assert!(slices.iter().all(|rows| *rows <= ROWS / 4), "{slices:?}");
        assert!(slices[..5].iter().sum::<u64>() >= ROWS, "{slices:?}");
        assert!(slices[13] < 2000, "{slices:?}");
    }

    #[test]
    fn a_rare_schedule_compares_everything_at_each_run() {
        assert_eq!(slices(ROWS, [30 * DAY; 3])[1..], [ROWS, ROWS]);
    }

    #[test]
    fn most_flushes_compare_nothing() {
        let audits = slices(ROWS, [1; 3600]).into_iter().filter(|rows| *rows > 0).count();
        assert_eq!(audits, 5);
    }
}
