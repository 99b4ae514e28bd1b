//! Fingerprints of rows. They are stored, so the bytes that go into them must never change.

use arrow::record_batch::RecordBatch;
use chrono_tz::Tz;
use xxhash_rust::xxh3::xxh3_128;

use crate::respell::{Spelling, ranges_in};
use crate::schema::{Column, ValueType};
use crate::{ColumnView, Result, Value, array, decimal, text};

/// Appends a form that is equal for equal values, whichever system held them and however wide its type.
pub fn write_comparable(kind: &ValueType, value: Value<'_>, out: &mut Vec<u8>) {
    match (kind, value) {
        (ValueType::Decimal { .. }, Value::Text(plain)) => {
            out.extend_from_slice(decimal::trimmed(plain).as_bytes())
        }
        (ValueType::Array(_), _) => array::write_json(kind, value, out),
        (_, Value::Float32(n)) => write_comparable(kind, Value::Float64(n.into()), out),
        // Adding zero turns -0.0 into 0.0, which SQL holds equal.
        (_, Value::Float64(n)) => text::write(Value::Float64(n + 0.0), out),
        _ => text::write(value, out),
    }
}

/// One fingerprint for each row, over `columns`, which are found in the batch by name.
///
/// NULLs and the order of the columns leave no mark, so a new, empty column changes no fingerprint.
/// Nor does the zone in which a range of timestamps was spelt.
pub fn digests(batch: &RecordBatch, columns: &[Column]) -> Result<Vec<u128>> {
    digests_as(batch, columns, &ranges_in(Tz::UTC, columns))
}

/// The fingerprints that the rows have with these spellings.
pub fn digests_as(
    batch: &RecordBatch,
    columns: &[Column],
    spellings: &[(String, Spelling)],
) -> Result<Vec<u128>> {
    let mut sums = vec![0_u128; batch.num_rows()];
    let mut bytes = Vec::new();
    for column in columns {
        let view = ColumnView::named(batch, &column.name)?;
        bytes.clear();
        bytes.extend_from_slice(column.name.as_bytes());
        bytes.push(0);
        let prefix = bytes.len();
        let spelling = spellings.iter().find(|(name, _)| *name == column.name);
        for (row, sum) in sums.iter_mut().enumerate() {
            let value = view.get(row);
            if value != Value::Null {
                bytes.truncate(prefix);
                match (spelling, value) {
                    (Some((_, spelling)), Value::Text(text)) => write_comparable(
                        &column.kind,
                        Value::Text(&spelling.apply(&column.kind, text)),
                        &mut bytes,
                    ),
                    _ => write_comparable(&column.kind, value, &mut bytes),
                }
                *sum = sum.wrapping_add(xxh3_128(&bytes));
            }
        }
    }
    Ok(sums)
}

/// A fixed-length stand-in for `text` in a key.
pub fn long_hash(text: &str) -> String {
    format!("{:032x}", xxh3_128(text.as_bytes()))
}

/// Eight hex digits that stand for `text` in a name.
pub fn short_hash(text: &str) -> String {
    format!("{:08x}", xxh3_128(text.as_bytes()) as u32)
}
