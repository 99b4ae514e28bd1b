//! A text spelling that keeps a value's storage class, for copies from SQLite to SQLite.
//!
//! `7` is an integer, `7.0` a real and `x'07'` a blob. Text is itself, unless it could be taken for one of
//! those: then it is in quotes, as in `'7'`. Text that is not UTF-8 is `t'ff'`.
//! Fingerprints are stored of these spellings, so they must never change.

use rusqlite::types::ValueRef;
use strandline_data::{Value, text};

pub fn spell<'a>(value: ValueRef<'a>, scratch: &'a mut Vec<u8>) -> Option<&'a str> {
    scratch.clear();
    match value {
        ValueRef::Null => return None,
        ValueRef::Integer(n) => text::write(Value::Int(n), scratch),
        ValueRef::Real(n) => text::write(Value::Float64(n), scratch),
        ValueRef::Blob(bytes) => enclose_hex(b"x'", bytes, scratch)?,
        ValueRef::Text(bytes) => match str::from_utf8(bytes) {
            Ok(plain) if number(plain).is_none() && enclosed(plain).is_none() => return Some(plain),
            Ok(_) => [b"'", bytes, b"'"].iter().for_each(|part| scratch.extend_from_slice(part)),
            Err(_) => enclose_hex(b"t'", bytes, scratch)?,
        },
    }
    str::from_utf8(scratch).ok()
}

pub fn read<'a>(spelling: &'a str, scratch: &'a mut Vec<u8>) -> ValueRef<'a> {
    let plain = ValueRef::Text(spelling.as_bytes());
    match enclosed(spelling) {
        None => number(spelling).unwrap_or(plain),
        Some(("", inner)) => ValueRef::Text(inner.as_bytes()),
        Some((class, digits)) => {
            scratch.resize(digits.len() / 2, 0);
            match hex::decode_to_slice(digits, scratch) {
                Ok(()) if class == "x" => ValueRef::Blob(scratch),
                Ok(()) => ValueRef::Text(scratch),
                Err(_) => plain,
            }
        }
    }
}

fn enclose_hex(opening: &[u8], bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let end = opening.len() + 2 * bytes.len();
    out.extend_from_slice(opening);
    out.resize(end + 1, b'\'');
    hex::encode_to_slice(bytes, &mut out[opening.len()..end]).ok()
}

/// The letter before the quotes, and what is inside them.
fn enclosed(spelling: &str) -> Option<(&str, &str)> {
    spelling.strip_suffix('\'')?.split_once('\'').filter(|(class, _)| matches!(*class, "" | "x" | "t"))
}

pub fn number(spelling: &str) -> Option<ValueRef<'static>> {
    let real = || spelling.parse().ok().filter(|n: &f64| !n.is_nan()).map(ValueRef::Real);
    spelling.parse().ok().map(ValueRef::Integer).or_else(real)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_storage_class_comes_back() {
        let texts =
            ["", "'", "''", "7", "01234", "7.0", "inf", "NaN", "x'07'", "'a'", "it's", "x'zz'", "a\0b"];
        let others = [
            ValueRef::Integer(i64::MIN),
            ValueRef::Real(7.0),
            ValueRef::Real(1e300),
            ValueRef::Real(f64::NEG_INFINITY),
            ValueRef::Blob(b""),
            ValueRef::Blob(b"7"),
            ValueRef::Text(b"\xff"),
        ];
        for value in texts.map(ValueRef::from).into_iter().chain(others) {
            let spelling = spell(value, &mut Vec::new()).unwrap().to_owned();
            assert_eq!(read(&spelling, &mut Vec::new()), value, "{spelling}");
        }
    }
}
