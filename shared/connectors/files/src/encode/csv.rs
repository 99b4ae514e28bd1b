//! CSV by RFC 4180. NULL is never quoted, and a value that looks like it always is.

use strandline_config::endpoint::Files;
use strandline_data::{Column, ColumnView, RecordBatch, Result, Value, ValueType, bytes_in, text, views};

const LINE_END: &[u8] = b"\r\n";
/// PostgreSQL's `COPY` stops at a line with only this.
const END_OF_COPY: &[u8] = b"\\.";
/// Spreadsheets in East Asian locales also take the full-width forms.
const FORMULA_STARTS: [char; 11] = ['=', '+', '-', '@', '\t', '\r', '\n', '＝', '＋', '－', '＠'];

pub struct Csv {
    delimiter: u8,
    null: Vec<u8>,
    bom: bool,
    spreadsheet: bool,
    /// Numbers, times and the like need no quotes with these options, so they are not searched.
    plain_values_are_safe: bool,
    is_numeric: Vec<bool>,
}

impl Csv {
    pub fn new(files: &Files, columns: &[Column]) -> Self {
        let is_numeric = |kind: &ValueType| {
            kind.is_integer()
                || matches!(kind, ValueType::Float32 | ValueType::Float64 | ValueType::Decimal { .. })
        };
        Self {
            delimiter: files.delimiter,
            null: files.null.clone().into_bytes(),
            bom: files.bom,
            spreadsheet: files.spreadsheet,
            plain_values_are_safe: b",;|\t".contains(&files.delimiter)
                && files.null.is_empty()
                && !files.spreadsheet,
            is_numeric: columns.iter().map(|column| is_numeric(&column.kind)).collect(),
        }
    }

    pub fn header(&self, columns: &[Column]) -> Vec<u8> {
        let mut out = if self.bom { "\u{feff}".into() } else { Vec::new() };
        for column in columns {
            self.cell(&column.name, false, &mut out);
            out.push(self.delimiter);
        }
        end_line(&mut out);
        out
    }

    pub fn lines(&self, rows: &RecordBatch) -> Result<Vec<u8>> {
        let (views, mut scratch) = (views(rows)?, Vec::new());
        let mut out = Vec::with_capacity(bytes_in(rows) * 3 / 2);
        let is_plain: Vec<bool> = views.iter().map(|view| self.is_plain_text(view)).collect();
        for row in 0..rows.num_rows() {
            for ((view, is_numeric), is_plain) in views.iter().zip(&self.is_numeric).zip(&is_plain) {
                match view.get(row) {
                    Value::Null => out.extend_from_slice(&self.null),
                    Value::Text(text) if *is_plain && !text.is_empty() => {
                        out.extend_from_slice(text.as_bytes())
                    }
                    Value::Text(text) => self.cell(text, *is_numeric, &mut out),
                    value if self.plain_values_are_safe => text::write(value, &mut out),
                    value => {
                        scratch.clear();
                        text::write(value, &mut scratch);
                        self.cell(&String::from_utf8_lossy(&scratch), *is_numeric, &mut out);
                    }
                }
                out.push(self.delimiter);
            }
            end_line(&mut out);
        }
        Ok(out)
    }

    /// Whether only an empty value needs quotes. One search of a whole column is faster than one of each value.
    fn is_plain_text(&self, view: &ColumnView<'_>) -> bool {
        let ColumnView::Text(array) = view else { return false };
        let offsets = array.value_offsets();
        let bytes = &array.value_data()[offsets[0] as usize..offsets[offsets.len() - 1] as usize];
        self.plain_values_are_safe && !has_special(bytes, self.delimiter) && !bytes.contains(&END_OF_COPY[0])
    }

    #[inline]
    fn cell(&self, text: &str, is_numeric: bool, out: &mut Vec<u8>) {
        let bytes = text.as_bytes();
        let is_number = || is_numeric && bytes.last().is_some_and(u8::is_ascii_digit);
        let is_formula = self.spreadsheet && text.starts_with(FORMULA_STARTS) && !is_number();
        let is_mistakable = bytes.is_empty() || bytes == self.null || bytes == END_OF_COPY;
        if !(is_formula || is_mistakable || has_special(bytes, self.delimiter)) {
            return out.extend_from_slice(bytes);
        }
        out.extend_from_slice(if is_formula { b"\"'" } else { b"\"" });
        for piece in bytes.split_inclusive(|byte| *byte == b'"') {
            out.extend_from_slice(piece);
            if piece.ends_with(b"\"") {
                out.push(b'"');
            }
        }
        out.push(b'"');
    }
}

/// It never stops early, which lets the compiler test many bytes at once.
#[inline]
pub fn has_special(bytes: &[u8], delimiter: u8) -> bool {
    let is_special = |byte| {
        u8::from(byte == delimiter)
            | u8::from(byte == b'"')
            | u8::from(byte == b'\r')
            | u8::from(byte == b'\n')
    };
    bytes.iter().fold(0, |found, byte| found | is_special(*byte)) != 0
}

/// Takes the place of the delimiter after the last cell.
fn end_line(out: &mut Vec<u8>) {
    out.pop();
    out.extend_from_slice(LINE_END);
}
