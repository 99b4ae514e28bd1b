//! Which types hold every value of which.

use strandline_data::ValueType;

/// Whether `wide` holds every value of `narrow` with nothing lost.
pub fn holds(wide: &ValueType, narrow: &ValueType) -> bool {
    match (wide, narrow) {
        _ if wide == narrow => true,
        (ValueType::Int32, ValueType::Int16) | (ValueType::Int64, ValueType::Int16 | ValueType::Int32) => {
            true
        }
        (ValueType::Float64, ValueType::Float32 | ValueType::Int16 | ValueType::Int32)
        | (ValueType::Timestamp { .. }, ValueType::Date) => true,
        (ValueType::Decimal { size: None }, ValueType::Decimal { .. }) => true,
        (ValueType::Decimal { size }, _) => digits(narrow).is_some_and(|(whole, scale)| {
            size.is_none_or(|(precision, wide_scale)| {
                wide_scale >= scale && i32::from(precision) - i32::from(wide_scale) >= whole
            })
        }),
        (ValueType::Text { length: None }, ValueType::Text { .. } | ValueType::Decimal { .. }) => true,
        (ValueType::Text { length }, _) => {
            characters(narrow).is_some_and(|needed| length.is_none_or(|length| length >= needed))
        }
        (ValueType::Time { digits: wide }, ValueType::Time { digits: narrow })
        | (ValueType::Timestamp { digits: wide }, ValueType::Timestamp { digits: narrow })
        | (ValueType::TimestampTz { digits: wide }, ValueType::TimestampTz { digits: narrow })
        | (ValueType::Duration { digits: wide }, ValueType::Duration { digits: narrow }) => wide >= narrow,
        (ValueType::Array(wide), ValueType::Array(narrow)) => holds(wide, narrow),
        _ => false,
    }
}

/// Whether equal values of the two have equal fingerprints.
pub fn spelt_alike(one: &ValueType, other: &ValueType) -> bool {
    let is_number = |kind: &ValueType| kind.is_integer() || matches!(kind, ValueType::Decimal { .. });
    std::mem::discriminant(one) == std::mem::discriminant(other) || (is_number(one) && is_number(other))
}

/// Digits before and after the point.
fn digits(kind: &ValueType) -> Option<(i32, i16)> {
    match kind {
        ValueType::Int16 => Some((5, 0)),
        ValueType::Int32 => Some((10, 0)),
        ValueType::Int64 => Some((19, 0)),
        ValueType::UInt64 => Some((20, 0)),
        ValueType::Decimal { size } => {
            size.map(|(precision, scale)| (i32::from(precision) - i32::from(scale), scale))
        }
        _ => None,
    }
}

fn characters(kind: &ValueType) -> Option<u32> {
    match kind {
        ValueType::Text { length } => *length,
        ValueType::Uuid => Some(36),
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
            (|p, s| ValueType::Decimal { size: Some((p, s)) }, |n| ValueType::Text { length: Some(n) });
        let widenings = [
            (ValueType::Int32, ValueType::Int64),
            (ValueType::Int64, decimal(19, 0)),
            (decimal(10, 2), decimal(12, 4)),
            (decimal(10, 2), ValueType::DECIMAL),
            (text(10), text(20)),
            (text(10), ValueType::TEXT),
            (ValueType::Int32, ValueType::TEXT),
            (ValueType::Timestamp { digits: 0 }, ValueType::TIMESTAMP),
            (ValueType::Array(Box::new(ValueType::Int16)), ValueType::Array(Box::new(ValueType::Int32))),
        ];
        for (narrow, wide) in widenings {
            assert!(holds(&wide, &narrow) && !holds(&narrow, &wide), "{narrow} to {wide}");
        }
        for (one, other) in [
            (decimal(10, 2), decimal(10, 4)),
            (ValueType::Int64, ValueType::Float64),
            (ValueType::TIMESTAMP, ValueType::TIMESTAMP_TZ),
        ] {
            assert!(!holds(&one, &other) && !holds(&other, &one), "{one} and {other}");
        }
    }
}
