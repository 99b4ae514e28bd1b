//! What a source row becomes: which columns are delivered, under which names, with which values.

pub mod exclude;
pub mod fit;
pub mod names;

use strandline_data::conform::{Conformed, ValueLimits, conform, is_affected, is_changed};
use strandline_data::{
    Column, ColumnView, Fault, RecordBatch, Result, Value, arrow_schema, describe_key, key_text,
};

use crate::batch::Reject;

/// Applied once to every row that is read, before it is staged or compared.
#[derive(Debug, Clone)]
pub struct Mapping {
    /// The columns that are read: one for each of `target`, then perhaps a cursor that is not delivered.
    pub source: Vec<Column>,
    pub target: Vec<Column>,
    /// The key's positions in both.
    pub key: Vec<usize>,
    limits: ValueLimits,
}

impl Mapping {
    /// `key` has target names.
    pub fn new(source: Vec<Column>, target: Vec<Column>, key: &[String], limits: ValueLimits) -> Self {
        let key =
            key.iter().filter_map(|name| target.iter().position(|column| column.name == *name)).collect();
        Self { source, target, key, limits }
    }

    pub fn limits(&self) -> ValueLimits {
        self.limits
    }

    pub fn delivered(&self) -> Vec<usize> {
        (0..self.target.len()).collect()
    }

    pub fn target_columns(&self, places: &[usize]) -> Vec<Column> {
        places.iter().map(|at| self.target[*at].clone()).collect()
    }

    /// Turns source rows that begin with the columns at `places` into the target's rows of those columns.
    pub fn apply(&self, rows: &RecordBatch, places: &[usize], tally: &mut Conformed) -> Result<RecordBatch> {
        self.refuse_unsound_keys(rows)?;
        let columns = self.target_columns(places);
        let rows = RecordBatch::try_new(arrow_schema(&columns), rows.columns()[..columns.len()].to_vec())?;
        conform(rows, &columns, self.limits, tally)
    }

    /// Takes out of an unreadable row what the user keeps out of the target.
    pub fn withhold(&self, reject: &mut Reject) {
        self.source[self.target.len()..].iter().for_each(|undelivered| reject.withhold(&undelivered.name));
    }

    /// A key that is NULL, or that the target would have to change, could never be found again.
    fn refuse_unsound_keys(&self, rows: &RecordBatch) -> Result<()> {
        let key: Vec<Column> = self.key.iter().map(|at| self.source[*at].clone()).collect();
        for column in &key {
            let array = rows.column(rows.schema_ref().index_of(&column.name)?);
            let view = ColumnView::new(array)?;
            if array.null_count() == 0 && !is_affected(view, self.limits) {
                continue;
            }
            let is_unsound =
                |row: &usize| view.get(*row) == Value::Null || is_changed(view.get(*row), self.limits);
            if let Some(row) = (0..rows.num_rows()).find(is_unsound) {
                let what = if view.get(row) == Value::Null {
                    "NULL"
                } else {
                    "a value that the target cannot store"
                };
                let row = describe_key(&key, &key_text(rows, &key, row)?);
                return Err(Fault::permanent(
                    format!("the key column `{}` holds {what} in row {}", column.name, row.escape_debug()),
                    "fix the row, leave it out with `where`, or choose another `primary_key`",
                ));
            }
        }
        Ok(())
    }
}
