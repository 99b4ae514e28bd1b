//! `numeric` in binary: a header, then groups of four decimal digits.

const NEGATIVE: u16 = 0x4000;
const SPECIALS: [(&str, u16); 3] = [("NaN", 0xC000), ("Infinity", 0xD000), ("-Infinity", 0xF000)];
const SCALE_MAX: usize = 0x3FFF;

/// Appends the number in plain notation, with its scale. `None` if the bytes are no `numeric`.
#[inline]
pub fn decode(bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (words, _) = bytes.as_chunks::<2>();
    let ([_, weight, sign, scale], groups) = words.split_first_chunk()?;
    let (weight, sign) = (i32::from(i16::from_be_bytes(*weight)), u16::from_be_bytes(*sign));
    if let Some((name, _)) = SPECIALS.iter().find(|(_, code)| *code == sign) {
        out.extend_from_slice(name.as_bytes());
        return Some(());
    }
    let digits = |at: i32| {
        let group = usize::try_from(at)
            .ok()
            .and_then(|at| groups.get(at))
            .map_or(0, |group| u16::from_be_bytes(*group));
        [1000, 100, 10, 1].map(|unit| b'0' + (group / unit % 10) as u8)
    };
    if sign == NEGATIVE {
        out.push(b'-');
    }
    let first = if weight < 0 { *b"0000" } else { digits(0) };
    out.extend_from_slice(&first[first[..3].iter().take_while(|digit| **digit == b'0').count()..]);
    (1..=weight).for_each(|at| out.extend_from_slice(&digits(at)));
    let scale = usize::from(u16::from_be_bytes(*scale));
    if scale > 0 {
        out.push(b'.');
        let end = out.len() + scale;
        (1..=scale.div_ceil(4) as i32).for_each(|at| out.extend_from_slice(&digits(weight + at)));
        out.truncate(end);
    }
    Some(())
}

/// Takes plain notation. `None` if it is not that, or is past what `numeric` holds.
#[inline]
pub fn encode(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let mut word = |word: u16| out.extend_from_slice(&word.to_be_bytes());
    if let Some((_, code)) = SPECIALS.iter().find(|(name, _)| *name == text) {
        [0, 0, *code, 0].into_iter().for_each(word);
        return Some(());
    }
    let (sign, unsigned) =
        text.as_bytes().strip_prefix(b"-").map_or((0, text.as_bytes()), |rest| (NEGATIVE, rest));
    let point = unsigned.iter().position(|byte| *byte == b'.').unwrap_or(unsigned.len());
    let (whole, fraction) = (&unsigned[..point], unsigned.get(point + 1..).unwrap_or_default());
    if whole.is_empty() || fraction.len() > SCALE_MAX || !whole.iter().chain(fraction).all(u8::is_ascii_digit)
    {
        return None;
    }
    let (before, after) = (whole.len().div_ceil(4), fraction.len().div_ceil(4));
    let weight = i16::try_from(before - 1).ok()?;
    [(before + after) as u16, weight as u16, sign, fraction.len() as u16].into_iter().for_each(&mut word);
    // The server drops the zero groups at either end.
    let group = |digits: &[u8]| digits.iter().fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0'));
    whole.rchunks(4).rev().for_each(|digits| word(group(digits)));
    fraction.chunks(4).for_each(|digits| word(group(digits) * 10_u16.pow(4 - digits.len() as u32)));
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn decoded(bytes: &[u8]) -> Option<String> {
        let mut out = Vec::new();
        decode(bytes, &mut out).map(|()| String::from_utf8(out).unwrap())
    }

    #[test]
    fn groups_that_the_server_leaves_out_are_zeros() {
        let cases: [(&[u16], &str); 4] = [
            (&[1, 2, 0, 0, 12], "1200000000"),
            (&[1, -2_i16 as u16, NEGATIVE, 7, 50], "-0.0000005"),
            (&[0, 0, 0, 2], "0.00"),
            (&[0, 0, 0xF000, 32], "-Infinity"),
        ];
        for (words, text) in cases {
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
            assert_eq!(decoded(&bytes).as_deref(), Some(text));
        }
    }

    #[test]
    fn what_is_no_plain_number_is_refused() {
        for text in ["", "-", "1e5", "1.2.3", " 1", &"1".repeat(131_073)] {
            assert_eq!(encode(text, &mut Vec::new()), None);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn numbers_survive_a_round_trip(text in r"-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,40})?|NaN") {
            let mut bytes = Vec::new();
            encode(&text, &mut bytes).unwrap();
            prop_assert_eq!(decoded(&bytes), Some(text));
        }

        #[test]
        fn any_bytes_decode_to_digits_or_nothing(bytes in prop::collection::vec(any::<u8>(), 0..24)) {
            prop_assert!(decoded(&bytes).is_none_or(|text| text.is_ascii()));
        }
    }
}
