//! One lossless spelling for every value. PostgreSQL reads each of them as it is.

use crate::calendar::MICROS_PER_DAY;
use crate::schema::ValueType;
use crate::{Value, calendar, decimal};

const EXCERPT_CHARS: usize = 80;

/// Appends the value as UTF-8. NULL appends nothing.
#[inline]
pub fn write(value: Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Null => {}
        Value::Bool(flag) => out.extend_from_slice(if flag { b"true" } else { b"false" }),
        Value::Int(n) => out.extend_from_slice(itoa::Buffer::new().format(n).as_bytes()),
        Value::UInt(n) => out.extend_from_slice(itoa::Buffer::new().format(n).as_bytes()),
        Value::Float32(n) => write_float(ryu::Buffer::new().format(n), out),
        Value::Float64(n) => write_float(ryu::Buffer::new().format(n), out),
        Value::Text(text) => out.extend_from_slice(text.as_bytes()),
        Value::Bytes(bytes) => {
            out.extend_from_slice(b"\\x");
            let start = out.len();
            out.resize(start + bytes.len() * 2, 0);
            // It fails only for room of the wrong size.
            let _ = hex::encode_to_slice(bytes, &mut out[start..]);
        }
        Value::Uuid(bytes) => {
            let mut buffer = [0; uuid::fmt::Hyphenated::LENGTH];
            out.extend_from_slice(
                uuid::Uuid::from_bytes(bytes).hyphenated().encode_lower(&mut buffer).as_bytes(),
            );
        }
        Value::Date(days) => calendar::write_date(days, out),
        Value::Time(micros) | Value::Duration(micros) => calendar::write_time(micros, out),
        Value::Timestamp(micros) => calendar::write_stamp(micros, b'T', b"", out),
        Value::TimestampTz(micros) => calendar::write_stamp(micros, b'T', b"Z", out),
    }
}

fn write_float(shortest: &str, out: &mut Vec<u8>) {
    out.extend_from_slice(match shortest {
        "inf" => b"Infinity",
        "-inf" => b"-Infinity",
        other => other.as_bytes(),
    });
}

/// `None` for NULL.
pub fn to_string(value: Value<'_>) -> Option<String> {
    let mut out = Vec::new();
    write(value, &mut out);
    (value != Value::Null).then(|| String::from_utf8_lossy(&out).into_owned())
}

/// The start of a value, quoted, for a message.
pub fn excerpt(value: Value<'_>) -> String {
    match to_string(value) {
        None => "NULL".to_owned(),
        Some(text) => match text.char_indices().nth(EXCERPT_CHARS) {
            Some((cut, _)) => format!("`{}...`", &text[..cut]),
            None => format!("`{text}`"),
        },
    }
}

/// Reads what [`write`] writes, and other spellings that lose nothing. The error is the reason.
///
/// A `TimestampTz` with no offset is in UTC. A `Timestamp` with an offset other than zero is refused.
pub fn parse<'a>(kind: &ValueType, text: &'a str, scratch: &'a mut Vec<u8>) -> Result<Value<'a>, String> {
    scratch.clear();
    let value = match kind {
        ValueType::Text { .. } | ValueType::Json | ValueType::Array(_) => Some(Value::Text(text)),
        ValueType::Bool => match text {
            "true" | "t" | "1" => Some(Value::Bool(true)),
            "false" | "f" | "0" => Some(Value::Bool(false)),
            _ => None,
        },
        ValueType::Int16 | ValueType::Int32 | ValueType::Int64 => integer(text, scratch).map(Value::Int),
        ValueType::UInt64 => integer(text, scratch).map(Value::UInt),
        ValueType::Float32 => text.parse().ok().map(Value::Float32),
        ValueType::Float64 => text.parse().ok().map(Value::Float64),
        ValueType::Decimal { .. } => plain(text, scratch).map(Value::Text),
        ValueType::Bytes => text.strip_prefix("\\x").and_then(|digits| {
            scratch.resize(digits.len() / 2, 0);
            hex::decode_to_slice(digits, scratch).ok().map(|()| Value::Bytes(scratch))
        }),
        ValueType::Uuid => uuid::Uuid::try_parse(text).ok().map(|id| Value::Uuid(id.into_bytes())),
        ValueType::Date => date(text).map(Value::Date),
        ValueType::Time { .. } => {
            calendar::parse_time(text).filter(|t| (0..=MICROS_PER_DAY).contains(t)).map(Value::Time)
        }
        ValueType::Duration { .. } => calendar::parse_time(text).map(Value::Duration),
        ValueType::Timestamp { .. } => stamp(text, false).map(Value::Timestamp),
        ValueType::TimestampTz { .. } => stamp(text, true).map(Value::TimestampTz),
    };
    value.ok_or_else(|| format!("{} is not a {kind}", excerpt(Value::Text(text))))
}

fn plain<'a>(text: &str, scratch: &'a mut Vec<u8>) -> Option<&'a str> {
    decimal::write_plain(text, scratch)?;
    std::str::from_utf8(scratch).ok()
}

/// Also takes `1.0` and `1E3`.
fn integer<N: std::str::FromStr>(text: &str, scratch: &mut Vec<u8>) -> Option<N> {
    text.parse().ok().or_else(|| decimal::trimmed(plain(text, scratch)?).parse().ok())
}

fn date(text: &str) -> Option<i32> {
    match text {
        "infinity" => Some(calendar::DATE_INFINITY),
        "-infinity" => Some(calendar::DATE_NEG_INFINITY),
        "0000-00-00" => Some(calendar::DATE_ZERO),
        _ => calendar::parse_stamp(text)
            .filter(|stamp| stamp.time_micros.unwrap_or(0) == 0 && stamp.offset_seconds.unwrap_or(0) == 0)
            .and_then(|stamp| stamp.days.try_into().ok()),
    }
}

fn stamp(text: &str, has_zone: bool) -> Option<i64> {
    match text {
        "infinity" => Some(calendar::STAMP_INFINITY),
        "-infinity" => Some(calendar::STAMP_NEG_INFINITY),
        "0000-00-00 00:00:00" => Some(calendar::STAMP_ZERO),
        _ => calendar::parse_stamp(text)
            .filter(|stamp| has_zone || stamp.offset_seconds.unwrap_or(0) == 0)?
            .micros(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_survive_a_round_trip() {
        let cases = [
            (ValueType::Int64, "9007199254740993"),
            (ValueType::UInt64, "18446744073709551615"),
            (ValueType::Float64, "0.30000000000000004"),
            (ValueType::Float64, "-Infinity"),
            (ValueType::Float32, "NaN"),
            (ValueType::DECIMAL, "-0.1000"),
            (ValueType::Bytes, "\\x00ff"),
            (ValueType::Uuid, "00112233-4455-6677-8899-aabbccddeeff"),
            (ValueType::Date, "0044-03-15 BC"),
            (ValueType::Date, "5874897-12-31"),
            (ValueType::Time { digits: 6 }, "24:00:00"),
            (ValueType::Duration { digits: 6 }, "-838:59:59.500"),
            (ValueType::TIMESTAMP, "0001-01-01T00:00:00"),
            (ValueType::TIMESTAMP_TZ, "9999-12-31T13:28:27.031153Z"),
            (ValueType::TIMESTAMP_TZ, "infinity"),
        ];
        for (kind, text) in cases {
            assert_eq!(to_string(parse(&kind, text, &mut Vec::new()).unwrap()).as_deref(), Some(text));
        }
    }

    #[test]
    fn a_spelling_that_would_lose_something_is_refused() {
        for (kind, text) in [
            (ValueType::Int64, "1.5"),
            (ValueType::Date, "2024-01-05 10:00"),
            (ValueType::TIMESTAMP, "2024-01-05T10:00+01"),
        ] {
            assert!(parse(&kind, text, &mut Vec::new()).is_err(), "{text}");
        }
    }
}
