//! Declared types, and the kinds that they stand for.

use rusqlite::types::ValueRef;
use strandline_data::{Column, Native, ValueType};

use crate::loose;

/// Stored with each native type.
pub const SYSTEM: &str = "sqlite";

/// A double holds every decimal of this many digits.
pub const DOUBLE_DIGITS: u16 = 15;
/// `TEXT` in the name keeps SQLite from rounding the digits.
pub const EXACT_DECIMAL: &str = "DECIMAL_TEXT";
/// `BLOB` in the name lets integers stay integers, and those past 63 bits stay text.
const UNSIGNED: &str = "UNSIGNED_BLOB";
pub const UUID: &str = "UUID_TEXT";
/// The kind of a column that is bound for SQLite again, whose values travel as [`crate::loose`] spells them.
/// The length is SQLite's own limit, and no declared type is given it.
pub const LOOSE: ValueType = ValueType::Text { length: Some(1_000_000_000) };

/// The words that begin a column's constraint.
const CONSTRAINT_WORDS: &str =
    "AS CHECK COLLATE CONSTRAINT DEFAULT DEFERRABLE GENERATED NOT NULL PRIMARY REFERENCES UNIQUE";

/// What SQLite turns a value into when it is stored in a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Affinity {
    /// Also `INTEGER`, which stores values in the same way.
    Numeric,
    Real,
    Text,
    None,
}

impl Affinity {
    pub fn of(declared: &str) -> Self {
        let upper = declared.to_ascii_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| upper.contains(part));
        if has(&["INT"]) {
            Self::Numeric
        } else if has(&["CHAR", "CLOB", "TEXT"]) {
            Self::Text
        } else if upper.is_empty() || has(&["BLOB"]) {
            Self::None
        } else if has(&["REAL", "FLOA", "DOUB"]) {
            Self::Real
        } else {
            Self::Numeric
        }
    }

    /// The value as a column with this affinity stores it. A number's text has all its digits.
    pub fn apply<'a>(self, value: ValueRef<'a>, scratch: &'a mut Vec<u8>) -> ValueRef<'a> {
        let number = match (self, value) {
            (Self::Text, ValueRef::Integer(_) | ValueRef::Real(_)) => {
                return loose::spell(value, scratch).into();
            }
            (Self::Text | Self::None, _) => return value,
            (_, ValueRef::Text(_)) => value.as_str().ok().and_then(loose::number).unwrap_or(value),
            _ => value,
        };
        match (self, number) {
            (Self::Real, ValueRef::Integer(n)) => ValueRef::Real(n as f64),
            (Self::Numeric, ValueRef::Real(n)) if n.fract() == 0.0 && n.abs() < i64::MAX as f64 => {
                ValueRef::Integer(n as i64)
            }
            _ => number,
        }
    }
}

/// SQLite enforces no length or width, so every integer has 64 bits and every text any length.
pub fn kind_of(declared: &str) -> ValueType {
    let upper = declared.to_ascii_uppercase();
    let (name, arguments) = upper.split_once('(').unwrap_or((&upper, ""));
    match (name.trim(), Affinity::of(declared)) {
        ("BOOL" | "BOOLEAN", _) => ValueType::Bool,
        ("DATE", _) => ValueType::Date,
        ("TIME", _) => ValueType::Time { digits: 6 },
        ("DURATION", _) => ValueType::Duration { digits: 6 },
        ("DATETIME" | "TIMESTAMP" | "TIMESTAMP WITHOUT TIME ZONE", _) => ValueType::TIMESTAMP,
        ("TIMESTAMPTZ" | "TIMESTAMP WITH TIME ZONE", _) => ValueType::TIMESTAMP_TZ,
        ("NUMERIC" | "DECIMAL" | EXACT_DECIMAL, _) => ValueType::Decimal { size: decimal_size(arguments) },
        ("JSON" | "JSON_TEXT", _) => ValueType::Json,
        ("UUID" | UUID, _) => ValueType::Uuid,
        (UNSIGNED, _) => ValueType::UInt64,
        ("INTERVAL" | "POINT" | "", _) | (_, Affinity::Text) => ValueType::TEXT,
        ("BINARY" | "VARBINARY" | "BYTEA", _) | (_, Affinity::None) => ValueType::Bytes,
        (_, Affinity::Real) => ValueType::Float64,
        (name, Affinity::Numeric) if name.contains("INT") => ValueType::Int64,
        (_, Affinity::Numeric) => ValueType::TEXT,
    }
}

fn decimal_size(arguments: &str) -> Option<(u16, i16)> {
    let arguments = arguments.strip_suffix(')')?;
    let (precision, scale) = arguments.split_once(',').unwrap_or((arguments, "0"));
    Some((
        precision.trim().parse().ok().filter(|digits| (1..=1000).contains(digits))?,
        scale.trim().parse().ok()?,
    ))
}

/// A column whose values must all be of its declared type.
pub fn typed(name: &str, declared: &str, nullable: bool) -> Column {
    let native = Some(Native { system: SYSTEM.to_owned(), name: declared.to_owned() });
    Column { name: name.to_owned(), kind: kind_of(declared), native, nullable }
}

pub fn is_loose(column: &Column) -> bool {
    column.kind == LOOSE && column.native_in(SYSTEM).is_some()
}

pub fn declared(column: &Column) -> &str {
    column.native_in(SYSTEM).unwrap_or_default()
}

/// The type that a target declares for `column`. Its affinity changes none of the column's values.
pub fn declared_for(column: &Column) -> String {
    if is_loose(column) {
        return declared(column).to_owned();
    }
    match column.kind {
        ValueType::Decimal { size: Some((precision, scale)) } => {
            let fits_double = precision <= DOUBLE_DIGITS && (0..=precision as i16).contains(&scale);
            return format!("{}({precision},{scale})", if fits_double { "NUMERIC" } else { EXACT_DECIMAL });
        }
        ValueType::Decimal { size: None } => EXACT_DECIMAL,
        ValueType::Bool => "BOOLEAN",
        ValueType::Int16 | ValueType::Int32 | ValueType::Int64 => "INTEGER",
        ValueType::UInt64 => UNSIGNED,
        ValueType::Float32 | ValueType::Float64 => "REAL",
        ValueType::Text { .. } => "TEXT",
        ValueType::Json | ValueType::Array(_) => "JSON_TEXT",
        ValueType::Bytes => "BLOB",
        ValueType::Uuid => UUID,
        ValueType::Date => "DATE",
        ValueType::Time { .. } => "TIME",
        ValueType::Timestamp { .. } => "DATETIME",
        ValueType::TimestampTz { .. } => "TIMESTAMPTZ",
        ValueType::Duration { .. } => "DURATION",
    }
    .to_owned()
}

/// A declared type as DDL. One that the source had in quotes goes back into them, so it stays a name.
pub fn in_ddl(declared: &str) -> String {
    let (name, size) = declared.split_once('(').unwrap_or((declared, ")"));
    let is_constraint =
        |word: &str| CONSTRAINT_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    let is_plain = !name.split(' ').any(is_constraint)
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_ ".contains(&byte))
        && size
            .strip_suffix(')')
            .is_some_and(|size| size.bytes().all(|byte| b"0123456789,+- ".contains(&byte)));
    if is_plain { declared.to_owned() } else { format!("\"{}\"", declared.replace('"', "\"\"")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declared_types_map_to_kinds() {
        let cases = [
            ("NVARCHAR(160)", ValueType::TEXT),
            ("numeric(10, 2)", ValueType::Decimal { size: Some((10, 2)) }),
            ("DECIMAL", ValueType::DECIMAL),
            ("datetime(6)", ValueType::TIMESTAMP),
            ("unsigned big int", ValueType::Int64),
            ("DOUBLE PRECISION", ValueType::Float64),
            ("STRING", ValueType::TEXT),
            ("", ValueType::TEXT),
            ("longblob", ValueType::Bytes),
        ];
        for (declared, kind) in cases {
            assert_eq!(kind_of(declared), kind, "{declared}");
        }
    }

    #[test]
    fn a_target_column_is_read_back_as_its_kind() {
        let sizes =
            [None, Some((15, 2)), Some((38, 10)), Some((5, -2))].map(|size| ValueType::Decimal { size });
        for kind in
            [ValueType::Bool, ValueType::UInt64, ValueType::Json, ValueType::Uuid, ValueType::TIMESTAMP_TZ]
                .into_iter()
                .chain(sizes)
        {
            assert_eq!(kind_of(&declared_for(&Column::new("c", kind.clone()))), kind);
        }
    }

    #[test]
    fn an_odd_type_name_stays_a_name() {
        assert_eq!(in_ddl("NUMERIC(10, 2)"), "NUMERIC(10, 2)");
        assert_eq!(in_ddl("text unique"), r#""text unique""#);
        assert_eq!(in_ddl("x); drop table \"t"), r#""x); drop table ""t""#);
    }
}
