//! The two values that have no faithful form in some targets.

use arrow::record_batch::RecordBatch;

use crate::calendar::{DATE_ZERO, STAMP_ZERO};
use crate::schema::Column;
use crate::{BatchBuilder, ColumnView, Fault, Result, Value};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Conformed {
    pub texts_with_nul: u64,
    pub zero_dates: u64,
}

/// Whether a target can store each of the two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ValueLimits {
    pub keeps_nul: bool,
    pub keeps_zero_dates: bool,
}

/// Removes NUL characters and turns zero dates into NULL, where the target cannot store them.
pub fn conform(
    batch: RecordBatch,
    columns: &[Column],
    target: ValueLimits,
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
pub fn is_changed(value: Value<'_>, target: ValueLimits) -> bool {
    match value {
        Value::Text(text) => !target.keeps_nul && text.contains('\0'),
        Value::Date(DATE_ZERO) | Value::Timestamp(STAMP_ZERO) | Value::TimestampTz(STAMP_ZERO) => {
            !target.keeps_zero_dates
        }
        _ => false,
    }
}

pub fn is_affected(view: ColumnView<'_>, target: ValueLimits) -> bool {
    match view {
        ColumnView::Text(array) => !target.keeps_nul && memchr::memchr(0, array.value_data()).is_some(),
        ColumnView::Date(array) => !target.keeps_zero_dates && array.values().contains(&DATE_ZERO),
        ColumnView::Timestamp(array) | ColumnView::TimestampTz(array) => {
            !target.keeps_zero_dates && array.values().contains(&STAMP_ZERO)
        }
        _ => false,
    }
}
