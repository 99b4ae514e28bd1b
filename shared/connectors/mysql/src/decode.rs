//! Reads a value of the binary protocol as the kind that is wanted.

use mysql_async::Value as Stored;
use strandline_data::calendar::{DATE_ZERO, MICROS_PER_DAY, MICROS_PER_SECOND, STAMP_ZERO, days_from_civil};
use strandline_data::{BatchBuilder, Value, ValueType, text};

/// The error is the reason why the value is not of the kind.
#[inline]
pub fn push(rows: &mut BatchBuilder, column: usize, kind: &ValueType, stored: &Stored) -> Result<(), String> {
    let value = match (stored, kind) {
        (Stored::NULL, _) => Value::Null,
        (Stored::Int(n), ValueType::Int16 | ValueType::Int32 | ValueType::Int64) => Value::Int(*n),
        (Stored::Float(n), ValueType::Float32) => Value::Float32(*n),
        (Stored::Float(n), ValueType::Float64) => Value::Float64((*n).into()),
        (Stored::Double(n), ValueType::Float64) => Value::Float64(*n),
        (Stored::Int(n @ (0 | 1)), ValueType::Bool) => Value::Bool(*n == 1),
        (Stored::Int(n @ 0..), ValueType::UInt64) => Value::UInt(n.unsigned_abs()),
        (Stored::Bytes(bytes), ValueType::Bytes) => Value::Bytes(bytes),
        (Stored::Bytes(bytes), _) => {
            return rows.push_text(column, str::from_utf8(bytes).map_err(|_| "the text is not valid UTF-8")?);
        }
        _ => match (stamp(stored)?, kind) {
            (Some(micros), ValueType::Timestamp { .. }) => Value::Timestamp(micros),
            (Some(micros), ValueType::TimestampTz { .. }) => Value::TimestampTz(micros),
            (Some(STAMP_ZERO), ValueType::Date) => Value::Date(DATE_ZERO),
            (Some(micros), ValueType::Date) if micros % MICROS_PER_DAY == 0 => {
                Value::Date((micros / MICROS_PER_DAY) as i32)
            }
            _ => return rows.push_text(column, &to_text(stored).unwrap_or_default()),
        },
    };
    rows.push(column, value)
}

/// `None` for what is no date. A server that is not strict keeps days such as `2024-00-10`.
#[inline]
fn stamp(stored: &Stored) -> Result<Option<i64>, String> {
    match *stored {
        Stored::Date(0, 0, 0, 0, 0, 0, 0) => Ok(Some(STAMP_ZERO)),
        Stored::Date(year, month, day, hours, minutes, seconds, micros) => {
            let days = days_from_civil(year.into(), month.into(), day.into())
                .ok_or_else(|| format!("`{year:04}-{month:02}-{day:02}` is not a day of the calendar"))?;
            Ok(Some(span(days, hours, minutes, seconds, micros)))
        }
        _ => Ok(None),
    }
}

fn span(days: i64, hours: u8, minutes: u8, seconds: u8, micros: u32) -> i64 {
    let seconds = (i64::from(hours) * 60 + i64::from(minutes)) * 60 + i64::from(seconds);
    days * MICROS_PER_DAY + seconds * MICROS_PER_SECOND + i64::from(micros)
}

/// As well as the value can be spelt.
pub fn to_text(stored: &Stored) -> Option<String> {
    text::to_string(match *stored {
        Stored::NULL => Value::Null,
        Stored::Bytes(ref bytes) => str::from_utf8(bytes).map_or(Value::Bytes(bytes), Value::Text),
        Stored::Int(n) => Value::Int(n),
        Stored::UInt(n) => Value::UInt(n),
        Stored::Float(n) => Value::Float32(n),
        Stored::Double(n) => Value::Float64(n),
        Stored::Date(..) => match stamp(stored) {
            Ok(Some(micros)) => Value::Timestamp(micros),
            _ => return Some(stored.as_sql(false).replace('\'', "")),
        },
        Stored::Time(is_negative, days, hours, minutes, seconds, micros) => Value::Duration(
            span(days.into(), hours, minutes, seconds, micros) * if is_negative { -1 } else { 1 },
        ),
    })
}
