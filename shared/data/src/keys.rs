//! Keys as text, for messages and for what is stored beside the rows.

use arrow::record_batch::RecordBatch;

use crate::schema::Column;
use crate::{BatchBuilder, ColumnView, Fault, Result, text};

/// A key's parts in the key's order, each in its [`text`] spelling.
pub type KeyText = Vec<String>;

/// A NULL part, which only a bad row has, is spelt `NULL`.
pub fn key_text(batch: &RecordBatch, key: &[Column], row: usize) -> Result<KeyText> {
    let part = |column: &Column| {
        Ok(text::to_string(ColumnView::named(batch, &column.name)?.get(row))
            .unwrap_or_else(|| "NULL".to_owned()))
    };
    key.iter().map(part).collect()
}

pub fn key_batch(key: &[Column], keys: &[KeyText]) -> Result<RecordBatch> {
    let mut builder = BatchBuilder::new(key);
    for parts in keys {
        for (at, part) in parts.iter().enumerate().take(key.len()) {
            builder.push_text(at, part).map_err(|reason| {
                Fault::permanent(
                    format!("a stored key no longer fits its column: {reason}"),
                    "run `strandline reset`",
                )
            })?;
        }
        builder.end_row();
    }
    builder.finish()
}

/// `id=7`, or `a=1, b=x`.
pub fn describe_key(key: &[Column], parts: &[String]) -> String {
    key.iter()
        .zip(parts)
        .map(|(column, part)| format!("{}={part}", column.name))
        .collect::<Vec<_>>()
        .join(", ")
}
