//! Record Ids: fifteen base-62 digits, then three characters that record their case.

/// Stored with each native type.
pub const SYSTEM: &str = "salesforce";

const DIGITS: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const CASE_MARKS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ012345";
const LENGTH: usize = 15;
/// A range with fewer Ids than this is not slow for its size.
const SPAN_MIN: u128 = 100;

/// How Ids compare. Salesforce does not document it.
#[derive(Clone, Copy)]
pub enum Order {
    Bytes = 62,
    CaseBlind = 36,
}

pub fn is_valid(text: &str) -> bool {
    matches!(text.len(), 15 | 18) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// The least and the greatest Id that start with `prefix`.
pub fn extremes(prefix: &str) -> (String, String) {
    (format!("{prefix:0<LENGTH$}"), format!("{prefix:z<LENGTH$}"))
}

/// The Id halfway between two, unless they are too close to be worth parting.
pub fn halfway(low: &str, high: &str, order: Order) -> Option<String> {
    let base = order as u128;
    let (low, high) = (number(low, order)?, number(high, order)?);
    if high.checked_sub(low)? < SPAN_MIN {
        return None;
    }
    let digit = |place| DIGITS[(low.midpoint(high) / base.pow(place) % base) as usize];
    let digits: Vec<u8> = (0..LENGTH as u32).rev().map(digit).collect();
    let mark = |five: &[u8]| {
        CASE_MARKS
            [five.iter().rev().fold(0, |bits, digit| bits * 2 + usize::from(digit.is_ascii_uppercase()))]
    };
    Some(digits.iter().copied().chain(digits.chunks(5).map(mark)).map(char::from).collect())
}

fn number(id: &str, order: Order) -> Option<u128> {
    id.as_bytes().get(..LENGTH)?.iter().try_fold(0, |sum, byte| {
        let byte = if matches!(order, Order::CaseBlind) { byte.to_ascii_uppercase() } else { *byte };
        Some(sum * order as u128 + memchr::memchr(byte, DIGITS)? as u128)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halfway_is_a_whole_id_with_its_case_marks() {
        let middle = halfway("a01B0000009Zj9a", "a01B0000009ZjDa", Order::Bytes);
        assert_eq!(middle.as_deref(), Some("a01B0000009ZjBaIAK"));
    }

    #[test]
    fn neighbours_and_junk_are_not_parted() {
        assert_eq!(halfway("001000000000001", "001000000000009", Order::Bytes), None);
        assert_eq!(halfway("001zzzzzzzzzzzz", "001000000000000", Order::Bytes), None);
        assert_eq!(halfway("Köln", "001000000000009", Order::Bytes), None);
    }
}
