//! Spells a value for one column, in a statement or in a `LOAD DATA` file.

use std::ops::RangeInclusive;

use strandline_data::calendar::{DATE_ZERO, MICROS_PER_DAY, STAMP_ZERO};
use strandline_data::{Column, Value, ValueType, array, calendar, decimal, text};

use crate::json;
use crate::literal::{string, string_in_any_mode, write_escaped, write_string};
use crate::types::Type;

/// From 0001-01-01 to 9999-12-31.
pub const DAYS: RangeInclusive<i64> = -719_162..=2_932_896;

enum Cell<'a> {
    Null,
    Number(&'a [u8]),
    Text(&'a [u8]),
    Bytes(&'a [u8]),
}

/// What a column changes with no warning.
enum Quirk {
    None,
    /// `char` drops the spaces that end a value.
    Trims,
    /// `binary` fills a value up to its length.
    Pads(usize),
    /// `enum` also takes a label in another case, or its number.
    Labels(String),
    /// `set` does that too, and puts its labels in order, each once.
    Members(String),
    /// `double(m,d)` and `float(m,d)` round to so many places.
    Rounds(usize),
    /// `year` takes the text `0` for 2000.
    Year,
    /// MySQL's `json` rounds numbers.
    Json,
}

pub struct Encoder {
    from: ValueType,
    into: Column,
    /// The column takes any spelling, also of what MySQL's own types lack.
    is_text: bool,
    quirk: Quirk,
    scratch: Vec<u8>,
}

impl Encoder {
    pub fn new(into: &Column, from: &Column) -> Self {
        let own = Type::of(into);
        let quirk = match own.base {
            "char" => Quirk::Trims,
            "binary" => Quirk::Pads(own.size().unwrap_or(1) as usize),
            "enum" => Quirk::Labels(own.arguments.to_owned()),
            "set" => Quirk::Members(own.arguments.to_owned()),
            "double" | "float" => {
                let places = own.arguments.split_once(',').and_then(|(_, places)| places.parse().ok());
                places.map_or(Quirk::None, Quirk::Rounds)
            }
            "year" => Quirk::Year,
            "json" => Quirk::Json,
            _ => Quirk::None,
        };
        let is_text = matches!(into.kind, ValueType::Text { .. } | ValueType::Json);
        Self { from: from.kind.clone(), into: into.clone(), is_text, quirk, scratch: Vec::new() }
    }

    /// The expression that makes the column's value of a field in `variable`, if the field is not the value.
    pub fn conversion(&self, variable: &str) -> Option<String> {
        match Type::of(&self.into).base {
            _ if self.from == ValueType::Bytes => Some(format!("unhex({variable})")),
            "bit" => Some(format!("cast({variable} AS UNSIGNED)")),
            _ => None,
        }
    }

    /// Whether one of the values can be spelt exactly only in a statement.
    pub fn needs_statement<'a>(&mut self, mut values: impl Iterator<Item = Value<'a>>) -> bool {
        matches!(self.quirk, Quirk::Json)
            && values.any(
                |value| matches!(self.exact(value), Ok(Cell::Text(text)) if fragile_json(text).is_some()),
            )
    }

    #[inline]
    pub fn write_field(&mut self, value: Value<'_>, out: &mut Vec<u8>) -> Result<(), String> {
        match self.exact(value)? {
            Cell::Null => out.extend_from_slice(b"\\N"),
            Cell::Number(digits) => out.extend_from_slice(digits),
            Cell::Text(text) => write_escaped(text, [b'\\', b'\t', b'\n'], out),
            Cell::Bytes(bytes) => write_hex(bytes, out),
        }
        Ok(())
    }

    pub fn write_literal(&mut self, value: Value<'_>, out: &mut Vec<u8>) -> Result<(), String> {
        let is_json = matches!(self.quirk, Quirk::Json);
        match self.exact(value)? {
            Cell::Null => out.extend_from_slice(b"NULL"),
            Cell::Number(digits) => out.extend_from_slice(digits),
            Cell::Text(text) => match is_json.then(|| fragile_json(text)).flatten() {
                Some(document) => json::write_built(document, out)?,
                None => write_string(text, out),
            },
            Cell::Bytes(bytes) => {
                out.extend_from_slice(b"x'");
                write_hex(bytes, out);
                out.push(b'\'');
            }
        }
        Ok(())
    }

    /// For comparing. A value that the column cannot hold equals none of its own.
    pub fn literal(&mut self, value: Value<'_>) -> String {
        let mut out = Vec::new();
        if !self.needs_statement([value].into_iter()) {
            self.quirk = Quirk::None;
            if let Ok(Cell::Text(text)) = self.exact(value) {
                return string_in_any_mode(&String::from_utf8_lossy(text));
            }
        }
        self.write_literal(value, &mut out)
            .map_or("NULL".to_owned(), |()| String::from_utf8_lossy(&out).into_owned())
    }

    #[inline]
    fn exact<'a>(&'a mut self, value: Value<'a>) -> Result<Cell<'a>, String> {
        let out = &mut self.scratch;
        out.clear();
        let cell = match (value, &self.from) {
            (Value::Null, _) if self.into.nullable => return Ok(Cell::Null),
            // A `timestamp` or an `AUTO_INCREMENT` column would make up a value instead.
            (Value::Null, _) => return Err("the column cannot be NULL".to_owned()),
            (Value::Bytes(bytes), _) => Cell::Bytes(bytes),
            (Value::Text(_), ValueType::Array(_)) => {
                array::write_json(&self.from, value, out);
                Cell::Text(out)
            }
            (Value::Text(plain), ValueType::Decimal { .. }) if self.is_text => {
                // `NOT NULL` marks a key, in which `1.50` and `1.5` must be one.
                Cell::Text(if self.into.nullable { plain } else { decimal::trimmed(plain) }.as_bytes())
            }
            (Value::Text(plain), ValueType::Decimal { .. })
                if plain.ends_with(|c: char| c.is_ascii_digit()) =>
            {
                Cell::Number(decimal::trimmed(plain).as_bytes())
            }
            (Value::Text(_), ValueType::Decimal { .. }) => return Err(refusal(value, &self.into)),
            (Value::Text(text), _) => Cell::Text(text.as_bytes()),
            _ if self.is_text => {
                text::write(value, out);
                Cell::Text(out)
            }
            (Value::Int(0), _) if matches!(self.quirk, Quirk::Year) => Cell::Number(b"0000"),
            _ => spell(value, out).ok_or_else(|| refusal(value, &self.into))?,
        };
        let is_changed = match (&self.quirk, &cell) {
            (Quirk::Trims, Cell::Text(text)) => text.ends_with(b" "),
            (Quirk::Pads(length), Cell::Bytes(bytes) | Cell::Text(bytes)) => bytes.len() != *length,
            (Quirk::Labels(labels), Cell::Text(text)) => !is_label(text, labels),
            (Quirk::Members(labels), Cell::Text(text)) => !are_members(text, labels),
            (Quirk::Rounds(places), Cell::Number(_) | Cell::Text(_)) => has_more_places(value, *places),
            (Quirk::Year, _) => matches!(value, Value::Int(1..100)),
            _ => false,
        };
        if is_changed { Err(refusal(value, &self.into)) } else { Ok(cell) }
    }
}

/// `None` for what MySQL's numbers and dates do not have.
#[inline]
fn spell<'a>(value: Value<'_>, out: &'a mut Vec<u8>) -> Option<Cell<'a>> {
    match value {
        Value::Bool(flag) => return Some(Cell::Number(if flag { b"1" } else { b"0" })),
        // The server reads a double first, and would round twice.
        Value::Float32(n) => return spell(Value::Float64(n.into()), out),
        Value::Float64(n) => {
            text::write(n.is_finite().then_some(value)?, out);
            if !out.contains(&b'e') {
                out.extend_from_slice(b"e0");
            }
            return Some(Cell::Number(out));
        }
        Value::Int(_) | Value::UInt(_) => {
            text::write(value, out);
            return Some(Cell::Number(out));
        }
        Value::Date(days) if days != DATE_ZERO && !DAYS.contains(&days.into()) => return None,
        Value::Timestamp(micros) | Value::TimestampTz(micros) => {
            (micros == STAMP_ZERO || DAYS.contains(&micros.div_euclid(MICROS_PER_DAY))).then_some(())?;
            calendar::write_stamp(micros, b' ', b"", out);
        }
        _ => text::write(value, out),
    }
    Some(Cell::Text(out))
}

fn fragile_json(text: &[u8]) -> Option<&str> {
    str::from_utf8(text).ok().filter(|document| json::needs_building(document))
}

fn is_label(text: &[u8], labels: &str) -> bool {
    label_place(text, labels).is_some() || is_unspellable(text)
}

/// The catalog spells a character past U+FFFF as `?`, so such text is left to the server.
fn is_unspellable(text: &[u8]) -> bool {
    String::from_utf8_lossy(text).chars().any(|c| c > '\u{ffff}')
}

fn label_place(text: &[u8], labels: &str) -> Option<usize> {
    labels.find(&string(&String::from_utf8_lossy(text)).replace("\\'", "''"))
}

fn are_members(text: &[u8], labels: &str) -> bool {
    let places: Option<Vec<usize>> =
        text.split(|byte| *byte == b',').map(|member| label_place(member, labels)).collect();
    text.is_empty() || is_unspellable(text) || places.is_some_and(|places| places.is_sorted_by(|a, b| a < b))
}

fn has_more_places(value: Value<'_>, places: usize) -> bool {
    let mut plain = Vec::new();
    text::to_string(value).and_then(|number| decimal::write_plain(&number, &mut plain));
    plain.iter().skip_while(|byte| **byte != b'.').skip(1 + places).any(|digit| *digit != b'0')
}

fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    out.extend(
        bytes.iter().flat_map(|byte| [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]),
    );
}

fn refusal(value: Value<'_>, into: &Column) -> String {
    format!("MySQL's {} cannot hold {}", into.type_name(), text::excerpt(value))
}
