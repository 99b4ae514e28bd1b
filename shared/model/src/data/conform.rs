//! The two values that have no faithful form in some targets.

use arrow::record_batch::RecordBatch;
use serde::{Deserialize, Serialize};

use super::calendar::{DATE_ZERO, STAMP_ZERO};
use super::{BatchBuilder, ColumnView, Value};
use crate::schema::{Column, System};
use crate::{Fault, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conformed {
    pub texts_with_nul: u64,
    pub zero_dates: u64,
}

/// Removes NUL characters bound for PostgreSQL, and nulls zero dates bound for any system but MySQL.
pub fn conform(
    batch: RecordBatch,
    columns: &[Column],
    target: System,
    tally: &mut Conformed,
) -> Result<RecordBatch> {
    let mut arrays = batch.columns().to_vec();
    for (at, column) in columns.iter().enumerate() {
        let view = ColumnView::new(batch.column(at))?;
        if !is_affected(view, target) {
            continue;
        }
        let mut builder = BatchBuilder::new(std::slice::from_ref(column));
        for row in 0..batch.num_rows() {
            match view.get(row) {
                Value::Text(text) if text.contains('\0') => {
                    tally.texts_with_nul += 1;
                    builder.push(0, Value::Text(&text.replace('\0', "")))
                }
                Value::Date(DATE_ZERO) | Value::Timestamp(STAMP_ZERO) | Value::TimestampTz(STAMP_ZERO) => {
                    tally.zero_dates += 1;
                    builder.push(0, Value::Null)
                }
                value => builder.push(0, value),
            }
            .map_err(Fault::bug)?;
            builder.end_row();
        }
        arrays[at] = builder.finish()?.column(0).clone();
    }
    Ok(RecordBatch::try_new(batch.schema(), arrays)?)
}

/// Whether [`conform`] would change this value.
pub fn is_changed(value: Value<'_>, target: System) -> bool {
    match value {
        Value::Text(text) => target == System::Postgres && text.contains('\0'),
        Value::Date(DATE_ZERO) | Value::Timestamp(STAMP_ZERO) | Value::TimestampTz(STAMP_ZERO) => {
            target != System::Mysql
        }
        _ => false,
    }
}

pub fn is_affected(view: ColumnView<'_>, target: System) -> bool {
    match view {
        ColumnView::Text(array) => {
            target == System::Postgres && memchr::memchr(0, array.value_data()).is_some()
        }
        ColumnView::Date(array) => target != System::Mysql && array.values().contains(&DATE_ZERO),
        ColumnView::Timestamp(array) | ColumnView::TimestampTz(array) => {
            target != System::Mysql && array.values().contains(&STAMP_ZERO)
        }
        _ => false,
    }
}
