//! Gets a document into MySQL's `json` with every digit of its numbers.
//!
//! The server reads a number in JSON text as a double, and not always as the nearest: 0.9999999999999999
//! becomes 1. It keeps a number that it is given as SQL, so such a document is spelt as calls that build it.

use serde_json::value::RawValue;
use strandline_data::{Value, decimal, text};

use crate::literal::{quoted_length, write_string};
use crate::types::{PRECISION_MAX, SCALE_MAX};

/// The server refuses a deeper document, however it is spelt.
const DEPTH_MAX: usize = 100;
/// A double holds so many digits and such a power of ten exactly, so that one division gives the nearest.
const EXACT_DIGITS: usize = 15;
const EXACT_PLACES: usize = 22;

/// Whether the server would change a number of this text. What is not JSON is left for it to refuse.
pub fn needs_building(document: &str) -> bool {
    let depths = tokens(document).scan(0_usize, |depth, token| {
        *depth = match token {
            "[" | "{" => *depth + 1,
            "]" | "}" => depth.saturating_sub(1),
            _ => *depth,
        };
        Some(*depth)
    });
    tokens(document).any(|token| is_number(token) && !survives_as_text(token))
        && depths.max() <= Some(DEPTH_MAX)
        && serde_json::from_str::<&RawValue>(document).is_ok()
}

/// Appends an expression for a valid document. The error is the reason why there is none.
pub fn write_built(document: &str, out: &mut Vec<u8>) -> Result<(), String> {
    let refusal = |token| format!("MySQL's json cannot hold {} exactly", text::excerpt(Value::Text(token)));
    out.extend_from_slice(b"cast(");
    for token in tokens(document) {
        match token {
            "{" => out.extend_from_slice(b"json_object("),
            "[" => out.extend_from_slice(b"json_array("),
            "}" | "]" => out.push(b')'),
            ":" => out.push(b','),
            _ if token.starts_with('"') => {
                let text: String = serde_json::from_str(token).map_err(|_| refusal(token))?;
                write_string(text.as_bytes(), out);
            }
            _ if is_number(token) => {
                out.extend_from_slice(number_literal(token).ok_or_else(|| refusal(token))?.as_bytes());
            }
            _ => out.extend_from_slice(token.as_bytes()),
        }
    }
    out.extend_from_slice(b" AS JSON)");
    Ok(())
}

/// Strings with their quotes, numbers, words and single marks.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |c: char| c.is_alphanumeric() || "+-.".contains(c);
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let length = match rest.chars().next()? {
            '"' => quoted_length(rest),
            first if is_in_word(first) => rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()),
            mark => mark.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        Some(token)
    })
}

fn is_number(token: &str) -> bool {
    token.starts_with(|c: char| c == '-' || c.is_ascii_digit())
}

/// A double would also lose the last zero of `1.10`.
fn survives_as_text(number: &str) -> bool {
    let Some((whole, places)) = number.split_once('.') else {
        return number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok();
    };
    let digits = whole.bytes().chain(places.bytes()).skip_while(|byte| matches!(byte, b'-' | b'0'));
    digits.count() <= EXACT_DIGITS
        && places.len() <= EXACT_PLACES
        && places.bytes().all(|byte| byte.is_ascii_digit())
        && (places == "0" || !places.ends_with('0'))
}

/// A decimal where that keeps the spelling, or else whichever of a double and a decimal has the same value.
fn number_literal(number: &str) -> Option<String> {
    let mut plain = Vec::new();
    decimal::write_plain(number, &mut plain)?;
    let plain = String::from_utf8(plain).ok()?;
    let double: f64 = number.parse().ok()?;
    let as_double = (double.to_string() == decimal::trimmed(&plain)).then(|| format!("{double:e}"));
    let as_decimal = [&plain, decimal::trimmed(&plain)].into_iter().find(|plain| fits_decimal(plain));
    let is_spelt_as_double =
        number.contains(['e', 'E']) || number.contains('.') && format!("{double:?}") == number;
    let as_decimal = as_decimal.map(str::to_owned);
    if is_spelt_as_double { as_double.or(as_decimal) } else { as_decimal.or(as_double) }
}

fn fits_decimal(plain: &str) -> bool {
    let places = plain.split_once('.').map_or(0, |(_, places)| places.len());
    plain.bytes().filter(u8::is_ascii_digit).count() <= PRECISION_MAX.into() && places <= SCALE_MAX as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_valid_documents_with_fragile_numbers_are_built() {
        for kept in [r#"{"a\" 1.10": [1, -0.25, 2.0, 18446744073709551615]}"#, "[1.10", "\"é\\", "1.10 ü"] {
            assert!(!needs_building(kept), "{kept}");
        }
        assert!(!needs_building(&format!("{}1.10{}", "[".repeat(101), "]".repeat(101))));
        for built in ["0.9999999999999999", "[1.10]", "[1e23]", r#"{"a": 18446744073709551616}"#] {
            assert!(needs_building(built), "{built}");
        }
    }
}
