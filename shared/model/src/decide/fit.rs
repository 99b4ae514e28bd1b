//! Which types hold every value of which.

use crate::schema::Kind;

/// Whether `wide` holds every value of `narrow` with nothing lost.
pub fn holds(wide: &Kind, narrow: &Kind) -> bool {
    match (wide, narrow) {
        _ if wide == narrow => true,
        (Kind::Int32, Kind::Int16) | (Kind::Int64, Kind::Int16 | Kind::Int32) => true,
        (Kind::Float64, Kind::Float32 | Kind::Int16 | Kind::Int32) | (Kind::Timestamp { .. }, Kind::Date) => {
            true
        }
        (Kind::Decimal { size: None }, Kind::Decimal { .. }) => true,
        (Kind::Decimal { size }, _) => digits(narrow).is_some_and(|(whole, scale)| {
            size.is_none_or(|(precision, wide_scale)| {
                wide_scale >= scale && i32::from(precision) - i32::from(wide_scale) >= whole
            })
        }),
        (Kind::Text { length: None }, Kind::Text { .. } | Kind::Decimal { .. }) => true,
        (Kind::Text { length }, _) => {
            characters(narrow).is_some_and(|needed| length.is_none_or(|length| length >= needed))
        }
        (Kind::Time { digits: wide }, Kind::Time { digits: narrow })
        | (Kind::Timestamp { digits: wide }, Kind::Timestamp { digits: narrow })
        | (Kind::TimestampTz { digits: wide }, Kind::TimestampTz { digits: narrow })
        | (Kind::Duration { digits: wide }, Kind::Duration { digits: narrow }) => wide >= narrow,
        (Kind::Array(wide), Kind::Array(narrow)) => holds(wide, narrow),
        _ => false,
    }
}

/// Whether equal values of the two have equal fingerprints.
pub fn spelt_alike(one: &Kind, other: &Kind) -> bool {
    let is_number = |kind: &Kind| kind.is_integer() || matches!(kind, Kind::Decimal { .. });
    std::mem::discriminant(one) == std::mem::discriminant(other) || (is_number(one) && is_number(other))
}

/// Digits before and after the point.
fn digits(kind: &Kind) -> Option<(i32, i16)> {
    match kind {
        Kind::Int16 => Some((5, 0)),
        Kind::Int32 => Some((10, 0)),
        Kind::Int64 => Some((19, 0)),
        Kind::UInt64 => Some((20, 0)),
        Kind::Decimal { size } => {
            size.map(|(precision, scale)| (i32::from(precision) - i32::from(scale), scale))
        }
        _ => None,
    }
}

fn characters(kind: &Kind) -> Option<u32> {
    match kind {
        Kind::Text { length } => *length,
        Kind::Uuid => Some(36),
        // A sign, and a point with its leading zero.
        _ => digits(kind)
            .map(|(whole, scale)| whole.max(0) as u32 + scale.max(0) as u32 + if scale > 0 { 3 } else { 1 }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wider_types_hold_narrower_ones_and_never_the_reverse() {
        let (decimal, text) =
            (|p, s| Kind::Decimal { size: Some((p, s)) }, |n| Kind::Text { length: Some(n) });
        let widenings = [
            (Kind::Int32, Kind::Int64),
            (Kind::Int64, decimal(19, 0)),
            (decimal(10, 2), decimal(12, 4)),
            (decimal(10, 2), Kind::DECIMAL),
            (text(10), text(20)),
            (text(10), Kind::TEXT),
            (Kind::Int32, Kind::TEXT),
            (Kind::Timestamp { digits: 0 }, Kind::TIMESTAMP),
            (Kind::Array(Box::new(Kind::Int16)), Kind::Array(Box::new(Kind::Int32))),
        ];
        for (narrow, wide) in widenings {
            assert!(holds(&wide, &narrow) && !holds(&narrow, &wide), "{narrow} to {wide}");
        }
        for (one, other) in [
            (decimal(10, 2), decimal(10, 4)),
            (Kind::Int64, Kind::Float64),
            (Kind::TIMESTAMP, Kind::TIMESTAMP_TZ),
        ] {
            assert!(!holds(&one, &other) && !holds(&other, &one), "{one} and {other}");
        }
    }
}
