//! Logical types and columns, and their form in Arrow.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};

/// What a column holds, whatever the system. `digits` counts decimals of a second, 0 to 6.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ValueType {
    Bool,
    Int16,
    Int32,
    Int64,
    UInt64,
    Float32,
    Float64,
    /// Text in plain notation, or `NaN` or `[-]Infinity`. No `size` (precision, scale) means any.
    Decimal {
        size: Option<(u16, i16)>,
    },
    /// Also carries every type that has no kind of its own. `length` is in characters.
    Text {
        length: Option<u32>,
    },
    /// The document's text.
    Json,
    Bytes,
    Uuid,
    Date,
    Time {
        digits: u8,
    },
    /// A wall clock with no zone.
    Timestamp {
        digits: u8,
    },
    TimestampTz {
        digits: u8,
    },
    /// A signed span of microseconds, such as MySQL's `TIME`.
    Duration {
        digits: u8,
    },
    /// Text, as a PostgreSQL array literal, which keeps bounds and dimensions.
    Array(Box<ValueType>),
}

impl ValueType {
    pub const TEXT: Self = Self::Text { length: None };
    pub const DECIMAL: Self = Self::Decimal { size: None };
    pub const TIMESTAMP: Self = Self::Timestamp { digits: 6 };
    pub const TIMESTAMP_TZ: Self = Self::TimestampTz { digits: 6 };

    pub fn arrow_type(&self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int16 => DataType::Int16,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::UInt64 => DataType::UInt64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Decimal { .. } | Self::Text { .. } | Self::Json | Self::Array(_) => DataType::Utf8,
            Self::Bytes => DataType::Binary,
            Self::Uuid => DataType::FixedSizeBinary(16),
            Self::Date => DataType::Date32,
            Self::Time { .. } => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp { .. } => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::TimestampTz { .. } => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
            Self::Duration { .. } => DataType::Duration(TimeUnit::Microsecond),
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Int16 | Self::Int32 | Self::Int64 | Self::UInt64)
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("boolean"),
            Self::Int16 => f.write_str("smallint"),
            Self::Int32 => f.write_str("integer"),
            Self::Int64 => f.write_str("bigint"),
            Self::UInt64 => f.write_str("unsigned bigint"),
            Self::Float32 => f.write_str("real"),
            Self::Float64 => f.write_str("double"),
            Self::Decimal { size: None } => f.write_str("decimal"),
            Self::Decimal { size: Some((precision, scale)) } => write!(f, "decimal({precision},{scale})"),
            Self::Text { length: None } => f.write_str("text"),
            Self::Text { length: Some(length) } => write!(f, "text({length})"),
            Self::Json => f.write_str("json"),
            Self::Bytes => f.write_str("bytes"),
            Self::Uuid => f.write_str("uuid"),
            Self::Date => f.write_str("date"),
            Self::Time { digits } => write!(f, "time({digits})"),
            Self::Timestamp { digits } => write!(f, "timestamp({digits})"),
            Self::TimestampTz { digits } => write!(f, "timestamptz({digits})"),
            Self::Duration { digits } => write!(f, "duration({digits})"),
            Self::Array(element) => write!(f, "{element}[]"),
        }
    }
}

/// A type as its own system spells it, so that the same system gets it back.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Native {
    /// The connector's name for itself, such as `postgres`.
    pub system: String,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: ValueType,
    pub native: Option<Native>,
    pub nullable: bool,
}

impl Column {
    pub fn new(name: impl Into<String>, kind: ValueType) -> Self {
        Self { name: name.into(), kind, native: None, nullable: true }
    }

    #[must_use]
    pub fn renamed(&self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    /// The native type's name, if the column comes from `system`.
    pub fn native_in(&self, system: &str) -> Option<&str> {
        self.native.as_ref().filter(|native| native.system == system).map(|native| native.name.as_str())
    }

    /// The type as a person would know it.
    pub fn type_name(&self) -> String {
        self.native.as_ref().map_or_else(|| self.kind.to_string(), |native| native.name.clone())
    }
}

pub fn arrow_schema(columns: &[Column]) -> SchemaRef {
    let field = |column: &Column| {
        let kind = HashMap::from([("strandline:kind".to_owned(), column.kind.to_string())]);
        Field::new(&column.name, column.kind.arrow_type(), true).with_metadata(kind)
    };
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

/// A table in a target. No `schema` means the connection's own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "{schema}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
