//! JSON Lines: one object for each row.

use strandline_data::array::write_json;
use strandline_data::{Column, RecordBatch, Result, Value, ValueType, bytes_in, views};

/// For each column, all that comes before its value, and its kind.
pub struct Jsonl(Vec<(Vec<u8>, ValueType)>);

impl Jsonl {
    pub fn new(columns: &[Column]) -> Self {
        let field = |(at, column): (usize, &Column)| {
            let mut opening = vec![if at == 0 { b'{' } else { b',' }];
            write_json(&ValueType::TEXT, Value::Text(&column.name), &mut opening);
            opening.push(b':');
            (opening, column.kind.clone())
        };
        Self(columns.iter().enumerate().map(field).collect())
    }

    pub fn lines(&self, rows: &RecordBatch) -> Result<Vec<u8>> {
        let (views, mut out) = (views(rows)?, Vec::with_capacity(bytes_in(rows) * 2));
        for row in 0..rows.num_rows() {
            for (view, (opening, kind)) in views.iter().zip(&self.0) {
                out.extend_from_slice(opening);
                let start = out.len();
                write_json(kind, view.get(row), &mut out);
                if matches!(kind, ValueType::Json | ValueType::Array(_)) {
                    // In a document, a line end can only be space between tokens.
                    out[start..]
                        .iter_mut()
                        .filter(|byte| b"\r\n".contains(byte))
                        .for_each(|byte| *byte = b' ');
                }
            }
            out.extend_from_slice(b"}\n");
        }
        Ok(out)
    }
}
