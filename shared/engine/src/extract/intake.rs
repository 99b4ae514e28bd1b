//! What every page from the source goes through, and small tools for pages.

use arrow::array::BooleanArray;
use arrow::compute::filter_record_batch;
use futures::TryStreamExt;
use strandline_model::batch::Reject;
use strandline_model::cursor::Cursor;
use strandline_model::data::conform::{conform, is_affected, is_changed};
use strandline_model::data::digest::digests;
use strandline_model::data::keys::{KeyText, describe_key, key_batch, key_text};
use strandline_model::data::{ColumnView, RecordBatch, Value};
use strandline_model::query::Query;
use strandline_model::schema::{Column, arrow_schema};
use strandline_model::{Fault, Result};

use super::Extraction;
use crate::ports::{Page, Read, Reads};
use crate::state::object::add_notes;

impl Extraction<'_> {
    /// The page's rows as the target can hold them, under the target's names for `columns`.
    pub(super) fn take_in(&mut self, page: &Page, query: &Query, columns: &[Column]) -> Result<RecordBatch> {
        add_notes(&mut self.tally.warnings, &page.warnings);
        if !self.plan.claim.key.is_empty() {
            self.refuse_unsound_keys(&page.rows, &query.key)?;
        }
        let rows =
            RecordBatch::try_new(arrow_schema(columns), page.rows.columns()[..columns.len()].to_vec())?;
        conform(rows, columns, self.plan.target, &mut self.tally.conformed)
    }

    /// A key that is NULL, or that the target would have to change, could never be found again.
    fn refuse_unsound_keys(&self, rows: &RecordBatch, key: &[Column]) -> Result<()> {
        for column in key {
            let array = rows.column(rows.schema_ref().index_of(&column.name)?);
            let view = ColumnView::new(array)?;
            if array.null_count() == 0 && !is_affected(view, self.plan.target) {
                continue;
            }
            let is_unsound =
                |row: &usize| view.get(*row) == Value::Null || is_changed(view.get(*row), self.plan.target);
            if let Some(row) = (0..rows.num_rows()).find(is_unsound) {
                let what = if view.get(row) == Value::Null {
                    "NULL"
                } else {
                    "a value that the target cannot store"
                };
                let cause = format!(
                    "the key column `{}` holds {what} in row {}",
                    column.name,
                    describe_key(key, &key_text(rows, key, row)?).escape_debug()
                );
                return Err(Fault::permanent(
                    cause,
                    "mend the row, leave it out with `where`, or choose another `primary_key`",
                ));
            }
        }
        Ok(())
    }

    /// The page's unreadable rows, to quarantine. Without a quarantine, the first is a failure.
    pub(super) fn quarantined(&self, mut rejects: Vec<Reject>) -> Result<Vec<Reject>> {
        // A cursor is read even where the user keeps it out of the target.
        for undelivered in self.plan.query.columns.iter().skip(self.plan.claim.columns.len()) {
            rejects.iter_mut().for_each(|reject| reject.withhold(&undelivered.name));
        }
        if let (Some(first), None) = (rejects.first(), self.plan.claim.quarantine_max) {
            return Err(first.to_fault(&self.plan.query.key));
        }
        if self.plan.claim.key.is_empty() {
            rejects.iter_mut().for_each(|reject| reject.key.clear());
        }
        Ok(rejects)
    }

    /// Each row's cursor value, from rows with the columns of the plan's query, or the first of them.
    pub(super) fn cursors(&self, rows: &RecordBatch) -> Result<Option<Vec<Option<Cursor>>>> {
        let Some(array) = self.plan.cursor.and_then(|at| rows.columns().get(at)) else { return Ok(None) };
        let view = ColumnView::new(array)?;
        Ok(Some((0..rows.num_rows()).map(|row| Cursor::from_value(view.get(row))).collect()))
    }
}

/// The next page of a read that cannot be put off.
pub(super) async fn next_page(reads: &mut Reads<'_>) -> Result<Option<Page>> {
    match reads.try_next().await? {
        Some(Read::Page(page)) => Ok(Some(page)),
        Some(Read::Wait { .. }) => Err(Fault::bug("a lookup asked to be put off")),
        None => Ok(None),
    }
}

pub(super) fn keep(rows: &RecordBatch, wanted: impl IntoIterator<Item = bool>) -> Result<RecordBatch> {
    Ok(filter_record_batch(rows, &wanted.into_iter().map(Some).collect::<BooleanArray>())?)
}

/// Those of the keys that fit the key's types. One that does not is in no table.
pub(super) fn readable_keys<'a>(
    key: &[Column],
    keys: impl IntoIterator<Item = &'a KeyText>,
) -> Result<RecordBatch> {
    let fits =
        |parts: &&KeyText| parts.len() == key.len() && key_batch(key, std::slice::from_ref(parts)).is_ok();
    key_batch(key, &keys.into_iter().filter(fits).cloned().collect::<Vec<_>>())
}

pub(super) fn reject_digests(key: &[Column], rejects: &[Reject]) -> Result<Vec<u128>> {
    digests(&readable_keys(key, rejects.iter().map(|reject| &reject.key))?, key)
}
