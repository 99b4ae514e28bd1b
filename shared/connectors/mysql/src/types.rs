//! Column types, and the kinds that they stand for.

use strandline_model::schema::{Column, Kind, Native, System};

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
        Self::parse(column.native_in(System::Mysql).unwrap_or_default())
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

    pub fn kind(self) -> Kind {
        let digits = self.size().unwrap_or(0) as u8;
        match (self.base, self.is_unsigned) {
            ("tinyint" | "year", _) | ("smallint", false) => Kind::Int16,
            ("smallint" | "mediumint", _) | ("int", false) => Kind::Int32,
            ("int", true) | ("bigint", false) => Kind::Int64,
            ("bigint", true) => Kind::UInt64,
            ("bit", _) if digits == 1 => Kind::Bool,
            ("bit", _) if digits == 64 => Kind::UInt64,
            ("bit", _) => Kind::Int64,
            ("float", _) => Kind::Float32,
            ("double", _) => Kind::Float64,
            ("decimal", _) => {
                let size = self.arguments.split_once(',');
                Kind::Decimal {
                    size: size.and_then(|(all, scale)| Some((all.parse().ok()?, scale.parse().ok()?))),
                }
            }
            // PostgreSQL has no `varchar(0)`.
            ("char" | "varchar", _) => Kind::Text { length: self.size().map(|length| length.max(1)) },
            ("json", _) => Kind::Json,
            ("uuid", _) => Kind::Uuid,
            ("date", _) => Kind::Date,
            ("time", _) => Kind::Duration { digits },
            ("datetime", _) => Kind::Timestamp { digits },
            ("timestamp", _) => Kind::TimestampTz { digits },
            ("binary" | "varbinary" | "vector", _) => Kind::Bytes,
            (base, _) if base.ends_with("blob") || SPATIAL.contains(&base) => Kind::Bytes,
            _ => Kind::TEXT,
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
        native: Some(Native { system: System::Mysql, name: type_name }),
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
        None if column.kind == Kind::DECIMAL && column.native_in(System::Salesforce).is_some() => {
            format!("decimal({PRECISION_MAX},{SCALE_MAX})")
        }
        None => nearest(&column.kind),
    };
    let stored = typed(&column.name, name, column.nullable);
    if in_key { indexable(stored) } else { stored }
}

fn nearest(kind: &Kind) -> String {
    match *kind {
        Kind::Decimal { size: Some((precision, scale)) } => {
            let whole = (i32::from(precision) - i32::from(scale)).max(0) as u16;
            let precision = whole + scale.max(0).unsigned_abs();
            if precision <= PRECISION_MAX && scale <= SCALE_MAX {
                return format!("decimal({precision},{})", scale.max(0));
            }
            "longtext"
        }
        Kind::Text { length } => return text_type(length),
        Kind::Time { digits } | Kind::Duration { digits } => return with_digits("time", digits),
        // A `timestamp` ends in 2038.
        Kind::Timestamp { digits } | Kind::TimestampTz { digits } => return with_digits("datetime", digits),
        Kind::Bool => "tinyint(1)",
        Kind::Int16 => "smallint",
        Kind::Int32 => "int",
        Kind::Int64 => "bigint",
        Kind::UInt64 => "bigint unsigned",
        Kind::Float32 => "float",
        Kind::Float64 => "double",
        // MySQL's `json` would reorder keys and round numbers.
        Kind::Decimal { size: None } | Kind::Json | Kind::Array(_) => "longtext",
        Kind::Bytes => "longblob",
        Kind::Uuid => "char(36)",
        Kind::Date => "date",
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
        Kind::Text { .. } | Kind::Json => format!("varchar({})", within(KEY_BYTES_MAX / CHAR_BYTES)),
        Kind::Bytes if own.base != "binary" => format!("varbinary({})", within(KEY_BYTES_MAX)),
        _ => return stored,
    };
    let mut key = [typed(&stored.name, name, stored.nullable)];
    crate::limits::mark_full_key(key.iter_mut().collect());
    let [stored] = key;
    stored
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_gets_a_type_that_loses_nothing() {
        let decimal = |size| Kind::Decimal { size: Some(size) };
        let cases = [
            (decimal((38, 10)), "decimal(38,10)"),
            (decimal((5, -2)), "decimal(7,0)"),
            (decimal((3, 5)), "decimal(5,5)"),
            (decimal((70, 0)), "longtext"),
            (Kind::DECIMAL, "longtext"),
            (Kind::TIMESTAMP_TZ, "datetime(6)"),
            (Kind::Text { length: Some(32_000) }, "longtext"),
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
