//! Exact decimals as text.

/// PostgreSQL's `numeric` holds 131,072 digits before the point; past that, an exponent is damage.
const EXPONENT_MAX: u32 = 131_072;

/// Appends `text` in plain notation, keeping its scale. `None` if it is not a number.
pub fn write_plain(text: &str, out: &mut Vec<u8>) -> Option<()> {
    if matches!(text, "NaN" | "Infinity" | "-Infinity") {
        out.extend_from_slice(text.as_bytes());
        return Some(());
    }
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => {
            (mantissa, exponent.parse::<i32>().ok().filter(|e| e.unsigned_abs() <= EXPONENT_MAX)?)
        }
        None => (text, 0),
    };
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    if mantissa.starts_with('-') && digits().any(|digit| digit != b'0') {
        out.push(b'-');
    }
    let point = whole.len() as i64 + i64::from(exponent);
    let before_point = point.max(0) as usize;
    let start = out.len();
    out.extend(digits().chain(std::iter::repeat(b'0')).take(before_point).skip_while(|digit| *digit == b'0'));
    if out.len() == start {
        out.push(b'0');
    }
    if before_point < whole.len() + fraction.len() {
        out.push(b'.');
        out.extend(std::iter::repeat_n(b'0', (-point).max(0) as usize).chain(digits().skip(before_point)));
    }
    Some(())
}

/// A plain decimal without the zeros that end its fraction, so that equal numbers are equal text.
pub fn trimmed(plain: &str) -> &str {
    if plain.contains('.') { plain.trim_end_matches('0').trim_end_matches('.') } else { plain }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_becomes_plain() {
        let plain = |text| {
            let mut out = Vec::new();
            write_plain(text, &mut out).map(|()| String::from_utf8(out).unwrap())
        };
        let cases = [
            ("9.9999999E7", "99999999"),
            ("1.0E-4", "0.00010"),
            ("1e3", "1000"),
            ("-0.0", "0.0"),
            ("+007.50", "7.50"),
            (".5", "0.5"),
            ("-1.25e1", "-12.5"),
        ];
        for (text, expected) in cases {
            assert_eq!(plain(text).as_deref(), Some(expected));
        }
        for text in ["", "-", ".", "1e", "1,5", "1e999999", "--1"] {
            assert_eq!(plain(text), None, "{text}");
        }
        assert_eq!(["100", "1.500", "0.0"].map(trimmed), ["100", "1.5", "0"]);
    }
}
