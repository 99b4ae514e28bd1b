//! Gives a value the form in which a column will keep it unchanged.

use rusqlite::types::ValueRef;
use strandline_data::{Column, Value, ValueType, array, calendar, decimal, text};

use crate::types::{self, Affinity};
use crate::{decode, loose};

pub struct Encoder {
    kind: ValueType,
    is_loose: bool,
    affinity: Affinity,
    /// The source column keeps each value's storage class, so a changed class could not be changed back.
    is_untyped: bool,
    /// `NOT NULL` marks a key, in which `1.50` and `1.5` must be one.
    trims_decimals: bool,
    scratch: Vec<u8>,
}

impl Encoder {
    pub fn new(into: &Column, from: &Column) -> Self {
        Self {
            kind: from.kind.clone(),
            is_loose: types::is_loose(from),
            affinity: Affinity::of(types::declared(into)),
            is_untyped: types::is_loose(from) && Affinity::of(types::declared(from)) == Affinity::None,
            trims_decimals: !into.nullable,
            scratch: Vec::new(),
        }
    }

    /// The error is the reason why the column's affinity would change the value.
    #[inline]
    pub fn exact<'a>(&'a mut self, value: Value<'a>) -> Result<ValueRef<'a>, String> {
        let affinity = self.affinity;
        if let (true, Value::Text(spelling)) = (self.is_untyped, value)
            && let Some(number) = loose::number(spelling)
            && affinity.apply(number, &mut Vec::new()) != number
        {
            return Err(format!("the column's type would change the storage class of {spelling}"));
        }
        let stored = self.encode(value);
        let is_changed = match (stored, affinity) {
            (ValueRef::Text(text), Affinity::Numeric | Affinity::Real) => is_number(text),
            (ValueRef::Integer(n), Affinity::Real) => n as f64 as i128 != i128::from(n),
            _ => false,
        };
        if is_changed {
            return Err(format!(
                "a numeric column would change {}, which needs `TEXT`",
                decode::excerpt(stored)
            ));
        }
        Ok(stored)
    }

    #[inline]
    pub fn encode<'a>(&'a mut self, value: Value<'a>) -> ValueRef<'a> {
        let (out, takes_numbers) = (&mut self.scratch, self.affinity != Affinity::Text);
        out.clear();
        match (value, &self.kind) {
            (Value::Null, _) => return ValueRef::Null,
            // SQLite's own text for a double may have fewer digits.
            (Value::Text(spelling), _)
                if self.is_loose && !takes_numbers && loose::number(spelling).is_some() =>
            {
                return spelling.into();
            }
            (Value::Text(spelling), _) if self.is_loose => return loose::read(spelling, out),
            (Value::Text(plain), ValueType::Decimal { .. }) => {
                let trimmed = decimal::trimmed(plain);
                let text = ValueRef::from(if self.trims_decimals { trimmed } else { plain });
                return takes_numbers.then(|| as_number(trimmed, out)).flatten().unwrap_or(text);
            }
            (Value::Text(_), ValueType::Array(_)) => array::write_json(&self.kind, value, out),
            (Value::Text(text), _) => return text.into(),
            (Value::Bytes(bytes), _) => return ValueRef::Blob(bytes),
            (Value::Bool(flag), _) => return ValueRef::Integer(flag.into()),
            (Value::Int(n), _) => return ValueRef::Integer(n),
            (Value::UInt(n), _) if let Ok(n) = n.try_into() => return ValueRef::Integer(n),
            // SQLite would store NaN as NULL, so it stays text.
            (Value::Float64(n), _) if takes_numbers && !n.is_nan() => return ValueRef::Real(n),
            (Value::Float32(n), _) if takes_numbers && !n.is_nan() => {
                // By its shortest spelling, so that 1.1 does not show as 1.100000023841858.
                return ValueRef::Real(n.to_string().parse().unwrap_or(n.into()));
            }
            (Value::Timestamp(micros), _) => calendar::write_stamp(micros, b' ', b"", out),
            // Unlike `Z`, the offset sorts before a fraction.
            (Value::TimestampTz(micros), _) => calendar::write_stamp(micros, b' ', b"+00:00", out),
            _ => text::write(value, out),
        }
        ValueRef::Text(out)
    }
}

/// The integer or double that reads back as exactly this decimal, if there is one.
fn as_number(trimmed: &str, scratch: &mut Vec<u8>) -> Option<ValueRef<'static>> {
    if let Ok(n) = trimmed.parse() {
        return Some(ValueRef::Integer(n));
    }
    let real: f64 = trimmed.parse().ok().filter(|real: &f64| real.is_finite())?;
    if trimmed.len() <= usize::from(types::DOUBLE_DIGITS) {
        return Some(ValueRef::Real(real));
    }
    decimal::write_plain(&real.to_string(), scratch)?;
    (scratch == trimmed.as_bytes()).then_some(ValueRef::Real(real))
}

/// Whether SQLite takes the text for a number.
fn is_number(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    text.iter().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte))
        && str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_affinity_would_change_is_refused() {
        let cases = [
            ("INTEGER", ValueType::TEXT, Value::Text("01234")),
            ("NUMERIC(12,2)", ValueType::DECIMAL, Value::Text("0.12345678901234567890")),
            ("INTEGER", ValueType::UInt64, Value::UInt(u64::MAX)),
            ("REAL", ValueType::Int64, Value::Int(9_007_199_254_740_993)),
        ];
        for (declared, kind, value) in cases {
            let mut encoder = Encoder::new(&types::typed("c", declared, true), &Column::new("c", kind));
            assert!(encoder.exact(value).unwrap_err().contains("would change"), "{value:?}");
        }
    }
}
