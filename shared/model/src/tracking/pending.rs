//! Tells a row that the next run will bring from one that is damaged.

use strandline_data::Cursor;

use crate::record::Progress;

/// Where the last run left off. `None` is lower than any cursor value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Horizon {
    pub watermark: Option<Cursor>,
    /// Where the next run will read from.
    pub low: Option<Cursor>,
    /// A transaction was open then, so rows may have appeared anywhere from `low` on.
    pub is_held: bool,
    /// The rows from `low` on are as the last run found them, so the next run will not read them.
    pub is_settled: bool,
}

impl Horizon {
    pub fn after(progress: &Progress, low: Option<Cursor>, is_settled: bool) -> Self {
        Self { watermark: progress.watermark, low, is_held: !progress.holds.is_empty(), is_settled }
    }

    /// Whether a source row with this cursor value may have appeared after the last run.
    pub fn may_be_new(&self, cursor: Option<Cursor>) -> bool {
        let (Some(cursor), Some(watermark)) = (cursor, self.watermark) else { return !self.is_settled };
        // A date stays the same all day.
        let shares_the_day = matches!(cursor, Cursor::Date(_)) && cursor == watermark;
        let may_be_late = shares_the_day || (self.is_held && self.will_read(cursor));
        cursor.rank() > watermark.rank() || (may_be_late && !self.is_settled)
    }

    /// Whether a row that differs may have changed after the last run, going by its cursor on each side.
    pub fn may_have_changed(&self, source: Option<Cursor>, target: Option<Cursor>) -> bool {
        match source {
            _ if self.is_settled => source != target && self.may_be_new(source),
            None => true,
            Some(Cursor::Date(_)) if source == target => self.may_be_new(source),
            Some(_) if source != target && self.may_be_new(source) => true,
            Some(source) => {
                self.will_read(source) && target.is_none_or(|target| target.rank() < source.rank())
            }
        }
    }

    pub fn will_read(&self, cursor: Cursor) -> bool {
        self.low.is_none_or(|low| cursor.rank() >= low.rank())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rows_that_moved_on_are_pending() {
        let n = |n| Some(Cursor::Integer(n));
        let horizon = Horizon { watermark: n(100), low: n(90), is_held: false, is_settled: false };
        assert_eq!(
            [n(101), None, n(100), n(5)].map(|cursor| horizon.may_be_new(cursor)),
            [true, true, false, false]
        );
        assert!(Horizon { is_held: true, ..horizon }.may_be_new(n(95)));
        let pairs = [(101, 5), (95, 5), (200, 200), (50, 5), (95, 99), (101, 9999)];
        assert_eq!(
            pairs.map(|(source, target)| horizon.may_have_changed(n(source), n(target))),
            [true, true, false, false, false, true]
        );
    }
}
