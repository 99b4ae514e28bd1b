//! Column types, and the kinds that they stand for.

use strandline_data::{Column, Native, ValueType};

/// Stored with each native type.
pub const SYSTEM: &str = "mysql";
/// The most that any other column takes of a key or a page.
pub const FIXED_BYTES_MAX: u32 = 40;

/// A longer `varchar` would take too much of the row's 65,535 bytes.
const VARCHAR_CHARS_MAX: u32 = 4000;
pub const PRECISION_MAX: u16 = 65;
pub const SCALE_MAX: i16 = 30;
/// InnoDB's limit on a key.
pub const KEY_BYTES_MAX: u32 = 3072;
/// The most that a character takes in utf8mb4.
pub const CHAR_BYTES: u32 = 4;

const SPATIAL: [&str; 9] = [
    "geometry",
    "point",
    "linestring",
    "polygon",
    "multipoint",
    "multilinestring",
    "multipolygon",
    "geometrycollection",
    "geomcollection",
];

/// A type as the catalog spells it, such as `decimal(10,2) unsigned`.
#[derive(Clone, Copy)]
pub struct Type<'a> {
    pub base: &'a str,
    /// What is in the brackets.
    pub arguments: &'a str,
    is_unsigned: bool,
}

impl<'a> Type<'a> {
    pub fn parse(name: &'a str) -> Self {
        let base = name.split(['(', ' ']).next().unwrap_or(name);
        let (arguments, rest) = name[base.len()..].rsplit_once(')').unwrap_or(("", name));
        Self { base, arguments: arguments.trim_start_matches('('), is_unsigned: rest.contains(" unsigned") }
    }

    pub fn of(column: &'a Column) -> Self {
        Self::parse(column.native_in(SYSTEM).unwrap_or_default())
    }

    pub fn size(self) -> Option<u32> {
        self.arguments.split(',').next()?.parse().ok()
    }

    pub fn has_labels(self) -> bool {
        matches!(self.base, "enum" | "set")
    }

    pub fn has_collation(self) -> bool {
        self.has_labels() || self.base.ends_with("char") || self.base.ends_with("text")
    }

    pub fn kind(self) -> ValueType {
        let digits = self.size().unwrap_or(0) as u8;
        match (self.base, self.is_unsigned) {
            ("tinyint" | "year", _) | ("smallint", false) => ValueType::Int16,
            ("smallint" | "mediumint", _) | ("int", false) => ValueType::Int32,
            ("int", true) | ("bigint", false) => ValueType::Int64,
            ("bigint", true) => ValueType::UInt64,
            ("bit", _) if digits == 1 => ValueType::Bool,
            ("bit", _) if digits == 64 => ValueType::UInt64,
            ("bit", _) => ValueType::Int64,
            ("float", _) => ValueType::Float32,
            ("double", _) => ValueType::Float64,
            ("decimal", _) => {
                let size = self.arguments.split_once(',');
                ValueType::Decimal {
                    size: size.and_then(|(all, scale)| Some((all.parse().ok()?, scale.parse().ok()?))),
                }
            }
            // PostgreSQL has no `varchar(0)`.
            ("char" | "varchar", _) => ValueType::Text { length: self.size().map(|length| length.max(1)) },
            ("json", _) => ValueType::Json,
            ("uuid", _) => ValueType::Uuid,
            ("date", _) => ValueType::Date,
            ("time", _) => ValueType::Duration { digits },
            ("datetime", _) => ValueType::Timestamp { digits },
            ("timestamp", _) => ValueType::TimestampTz { digits },
            ("binary" | "varbinary" | "vector", _) => ValueType::Bytes,
            (base, _) if base.ends_with("blob") || SPATIAL.contains(&base) => ValueType::Bytes,
            _ => ValueType::TEXT,
        }
    }

    /// The name that both MySQL and MariaDB take, and give back.
    fn portable(self) -> Option<String> {
        let Self { base, arguments, .. } = self;
        let sign = if self.is_unsigned { " unsigned" } else { "" };
        match base {
            "tinyint" if arguments == "1" && !self.is_unsigned => Some("tinyint(1)".to_owned()),
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => Some(format!("{base}{sign}")),
            "decimal" => Some(format!("{base}({arguments}){sign}")),
            "year" | "json" | "float" | "double" => Some(base.to_owned()),
            "timestamp" => Some(with_digits(base, self.size().unwrap_or(0) as u8)),
            "bit" | "char" | "binary" => Some(format!("{base}({arguments})")),
            _ if SPATIAL.contains(&base) => Some(base.to_owned()),
            _ => None,
        }
    }
}

/// `name` without what only steers how a client shows the values.
pub fn without_display(name: &str) -> String {
    let parsed = Type::parse(name);
    let has_width = parsed.base.ends_with("int") || parsed.base == "year";
    parsed.portable().filter(|_| has_width).unwrap_or_else(|| name.to_owned())
}

pub fn typed(name: &str, type_name: String, nullable: bool) -> Column {
    let kind = Type::parse(&type_name).kind();
    Column {
        name: name.to_owned(),
        kind,
        native: Some(Native { system: SYSTEM.to_owned(), name: type_name }),
        nullable,
    }
}

/// The column that a target creates for `column`, were it the table's only one.
pub fn stores(column: &Column, in_key: bool) -> Column {
    let own = Type::of(column);
    let name = match own.portable() {
        Some(name) => name,
        None if own.base == "varbinary" && in_key => column.type_name(),
        // Labels change with no change of type, and the catalog spells some of them wrongly.
        None if own.has_labels() => text_type(Some(own.arguments.len().max(255) as u32)),
        // Salesforce states no true size, but has at most 18 digits before the point and 24 after it.
        None if column.kind == ValueType::DECIMAL && column.native_in("salesforce").is_some() => {
            format!("decimal({PRECISION_MAX},{SCALE_MAX})")
        }
        None => nearest(&column.kind),
    };
    let stored = typed(&column.name, name, column.nullable);
    if in_key { indexable(stored) } else { stored }
}

fn nearest(kind: &ValueType) -> String {
    match *kind {
        ValueType::Decimal { size: Some((precision, scale)) } => {
            let whole = (i32::from(precision) - i32::from(scale)).max(0) as u16;
            let precision = whole + scale.max(0).unsigned_abs();
            if precision <= PRECISION_MAX && scale <= SCALE_MAX {
                return format!("decimal({precision},{})", scale.max(0));
            }
            "longtext"
        }
        ValueType::Text { length } => return text_type(length),
        ValueType::Time { digits } | ValueType::Duration { digits } => return with_digits("time", digits),
        // A `timestamp` ends in 2038.
        ValueType::Timestamp { digits } | ValueType::TimestampTz { digits } => {
            return with_digits("datetime", digits);
        }
        ValueType::Bool => "tinyint(1)",
        ValueType::Int16 => "smallint",
        ValueType::Int32 => "int",
        ValueType::Int64 => "bigint",
        ValueType::UInt64 => "bigint unsigned",
        ValueType::Float32 => "float",
        ValueType::Float64 => "double",
        // MySQL's `json` would reorder keys and round numbers.
        ValueType::Decimal { size: None } | ValueType::Json | ValueType::Array(_) => "longtext",
        ValueType::Bytes => "longblob",
        ValueType::Uuid => "char(36)",
        ValueType::Date => "date",
    }
    .to_owned()
}

fn text_type(length: Option<u32>) -> String {
    length
        .filter(|length| *length <= VARCHAR_CHARS_MAX)
        .map_or("longtext".to_owned(), |n| format!("varchar({n})"))
}

fn with_digits(base: &str, digits: u8) -> String {
    if digits == 0 { base.to_owned() } else { format!("{base}({digits})") }
}

/// A key has a length, and `char` would drop the spaces that end it.
fn indexable(stored: Column) -> Column {
    let own = Type::of(&stored);
    let within = |limit: u32| own.size().unwrap_or(limit).min(limit);
    let name = match stored.kind {
        ValueType::Text { .. } | ValueType::Json => {
            format!("varchar({})", within(KEY_BYTES_MAX / CHAR_BYTES))
        }
        ValueType::Bytes if own.base != "binary" => format!("varbinary({})", within(KEY_BYTES_MAX)),
        _ => return stored,
    };
    let mut key = [typed(&stored.name, name, stored.nullable)];
    mark_full_key(key.iter_mut().collect());
    let [stored] = key;
    stored
}

/// Text in a key that fills the index cannot be widened, so it counts as of any length: a longer value is a
/// bad row, and no drift.
pub fn mark_full_key(key: Vec<&mut Column>) {
    let longest = key.iter().map(|column| bytes(column)).max().unwrap_or(0);
    if key.iter().map(|column| bytes(column)).sum::<u32>() + CHAR_BYTES > KEY_BYTES_MAX {
        let is_longest_text =
            |column: &&mut Column| unit(column) == Some(CHAR_BYTES) && bytes(column) + CHAR_BYTES >= longest;
        key.into_iter().filter(is_longest_text).for_each(|column| column.kind = ValueType::TEXT);
    }
}

pub fn bytes(column: &Column) -> u32 {
    unit(column).zip(Type::of(column).size()).map_or(FIXED_BYTES_MAX, |(unit, size)| unit * size)
}

/// The bytes in one unit of a column's length, if it has one.
pub fn unit(column: &Column) -> Option<u32> {
    match Type::of(column).base {
        "char" | "varchar" => Some(CHAR_BYTES),
        "binary" | "varbinary" => Some(1),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_gets_a_type_that_loses_nothing() {
        let decimal = |size| ValueType::Decimal { size: Some(size) };
        let cases = [
            (decimal((38, 10)), "decimal(38,10)"),
            (decimal((5, -2)), "decimal(7,0)"),
            (decimal((3, 5)), "decimal(5,5)"),
            (decimal((70, 0)), "longtext"),
            (ValueType::DECIMAL, "longtext"),
            (ValueType::TIMESTAMP_TZ, "datetime(6)"),
            (ValueType::Text { length: Some(32_000) }, "longtext"),
        ];
        for (kind, name) in cases {
            assert_eq!(stores(&Column::new("c", kind), false).type_name(), name);
        }
    }

    #[test]
    fn own_types_come_back() {
        let cases = [
            ("int(10) unsigned zerofill", false, "int unsigned"),
            ("tinyint(1)", false, "tinyint(1)"),
            ("year(4)", false, "year"),
            ("timestamp(3)", false, "timestamp(3)"),
            ("enum('a) unsigned','b')", true, "varchar(255)"),
            ("char(2)", true, "varchar(2)"),
            ("text", true, "varchar(768)"),
            ("binary(16)", true, "binary(16)"),
        ];
        for (source, in_key, target) in cases {
            assert_eq!(stores(&typed("c", source.to_owned(), true), in_key).type_name(), target);
        }
    }
}
