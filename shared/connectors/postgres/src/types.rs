//! PostgreSQL's type names, as `format_type` spells them, and their kinds.

use strandline_data::{Column, Native, ValueType};
use strandline_sql::is_salesforce_id;

/// Stored with each native type.
pub const SYSTEM: &str = "postgres";

const VARCHAR_LENGTH_MAX: u32 = 10_485_760;
const NUMERIC_PRECISION_MAX: u16 = 1000;
pub const BYTE_ORDER: &str = " COLLATE \"C\"";

/// A type's name without its collation and its modifiers, and those modifiers.
fn parts(name: &str) -> (String, Vec<i32>) {
    let name = name.split_once(" COLLATE ").map_or(name, |(name, _)| name);
    match name.split_once('(').and_then(|(head, rest)| Some((head, rest.split_once(')')?))) {
        Some((head, (numbers, tail))) => {
            (format!("{head}{tail}"), numbers.split(',').filter_map(|n| n.parse().ok()).collect())
        }
        None => (name.to_owned(), Vec::new()),
    }
}

pub fn kind_of(name: &str) -> ValueType {
    let (bare, modifiers) = parts(name);
    match bare.strip_suffix("[]") {
        // Its elements are set apart by semicolons, so it is no ordinary array literal.
        Some("box") => ValueType::TEXT,
        Some(element) => ValueType::Array(Box::new(scalar_kind(element, &modifiers))),
        None => scalar_kind(&bare, &modifiers),
    }
}

fn scalar_kind(bare: &str, modifiers: &[i32]) -> ValueType {
    let first = modifiers.first().copied();
    let digits = first.map_or(6, |digits| digits as u8);
    match bare {
        "boolean" => ValueType::Bool,
        "smallint" => ValueType::Int16,
        "integer" => ValueType::Int32,
        "bigint" => ValueType::Int64,
        "real" => ValueType::Float32,
        "double precision" => ValueType::Float64,
        "numeric" => ValueType::Decimal {
            size: first
                .map(|precision| (precision as u16, modifiers.get(1).map_or(0, |scale| *scale as i16))),
        },
        "character varying" | "character" => ValueType::Text { length: first.map(i32::unsigned_abs) },
        "name" => ValueType::Text { length: Some(63) },
        "json" | "jsonb" => ValueType::Json,
        "bytea" => ValueType::Bytes,
        "uuid" => ValueType::Uuid,
        "date" => ValueType::Date,
        "time without time zone" => ValueType::Time { digits },
        "timestamp without time zone" => ValueType::Timestamp { digits },
        "timestamp with time zone" => ValueType::TimestampTz { digits },
        _ => ValueType::TEXT,
    }
}

fn nearest(kind: &ValueType) -> String {
    let timed = |base: &str, digits: u8, zone: &str| match digits {
        6.. => format!("{base} {zone} time zone"),
        _ => format!("{base}({digits}) {zone} time zone"),
    };
    match kind {
        ValueType::Bool => "boolean".to_owned(),
        ValueType::Int16 => "smallint".to_owned(),
        ValueType::Int32 => "integer".to_owned(),
        ValueType::Int64 => "bigint".to_owned(),
        ValueType::UInt64 => "numeric(20,0)".to_owned(),
        ValueType::Float32 => "real".to_owned(),
        ValueType::Float64 => "double precision".to_owned(),
        ValueType::Decimal { size: Some((precision @ 1..=NUMERIC_PRECISION_MAX, scale @ 0..)) }
            if scale.unsigned_abs() <= *precision =>
        {
            format!("numeric({precision},{scale})")
        }
        ValueType::Decimal { .. } => "numeric".to_owned(),
        ValueType::Text { length: Some(length @ 1..=VARCHAR_LENGTH_MAX) } => {
            format!("character varying({length})")
        }
        ValueType::Text { .. } => "text".to_owned(),
        // `jsonb` would reorder keys and drop repeated ones.
        ValueType::Json => "json".to_owned(),
        ValueType::Bytes => "bytea".to_owned(),
        ValueType::Uuid => "uuid".to_owned(),
        ValueType::Date => "date".to_owned(),
        ValueType::Time { digits } => timed("time", *digits, "without"),
        ValueType::Timestamp { digits } => timed("timestamp", *digits, "without"),
        ValueType::TimestampTz { digits } => timed("timestamp", *digits, "with"),
        ValueType::Duration { .. } => "interval".to_owned(),
        ValueType::Array(element) => format!("{}[]", nearest(element)),
    }
}

pub fn column(name: String, type_name: String, kind: ValueType, nullable: bool) -> Column {
    Column { name, kind, native: Some(Native { system: SYSTEM.to_owned(), name: type_name }), nullable }
}

pub fn stores(wanted: &Column, in_key: bool) -> Column {
    let is_salesforce_id = is_salesforce_id(wanted);
    let name = match wanted.native_in(SYSTEM) {
        Some(name) => name.to_owned(),
        None if is_salesforce_id && matches!(wanted.kind, ValueType::Text { .. }) => {
            nearest(&wanted.kind) + BYTE_ORDER
        }
        None => nearest(&wanted.kind),
    };
    // `json` has no equality.
    let name = if in_key && name == "json" { "text".to_owned() } else { name };
    let kind = kind_of(&name);
    column(wanted.name.clone(), name, kind, wanted.nullable)
}

pub fn bare_type(stored: &Column) -> String {
    parts(stored.native_in(SYSTEM).unwrap_or_default()).0
}

/// How a column's values look in binary `COPY`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    /// In the form that belongs to its kind.
    Binary,
    /// As text after a version byte.
    Jsonb,
    /// In a form of its own, so the server must turn it into text and back.
    Spelt,
}

pub fn wire(stored: &Column) -> Wire {
    match (&stored.kind, bare_type(stored).as_str()) {
        (_, "jsonb") => Wire::Jsonb,
        (_, "text" | "character varying" | "character" | "bpchar" | "json") => Wire::Binary,
        (ValueType::Text { .. } | ValueType::Json | ValueType::Array(_), _) => Wire::Spelt,
        _ => Wire::Binary,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_that_we_create_is_read_back_as_its_kind() {
        let kinds = [
            ValueType::Decimal { size: Some((38, 10)) },
            ValueType::Text { length: Some(7) },
            ValueType::Time { digits: 0 },
            ValueType::TimestampTz { digits: 3 },
            ValueType::Array(Box::new(ValueType::Timestamp { digits: 3 })),
            ValueType::Json,
            ValueType::Float64,
        ];
        for kind in kinds {
            assert_eq!(stores(&Column::new("c", kind.clone()), false).kind, kind);
        }
    }

    #[test]
    fn salesforce_ids_sort_by_byte() {
        let native = Some(Native { system: "salesforce".to_owned(), name: "reference".into() });
        let stored =
            stores(&Column { native, ..Column::new("c", ValueType::Text { length: Some(18) }) }, false);
        assert_eq!(stored.type_name(), "character varying(18) COLLATE \"C\"");
        assert_eq!((wire(&stored), stored.kind), (Wire::Binary, ValueType::Text { length: Some(18) }));
    }
}
