//! Random values of each type, with the ways in which the databases take and show them.

use chrono::{DateTime, NaiveDate};
use rand::RngExt;
use rand::rngs::StdRng;
use strandline_testkit::Dbms;

#[derive(Debug, Clone, Copy)]
pub enum Shape {
    Bool,
    Integer(i128, i128),
    Bits(u32),
    Float32,
    Float64,
    /// Digits before and after the point.
    Decimal(usize, usize),
    Text(usize),
    Label,
    Json,
    Bytes,
    Uuid,
    Date,
    /// The range of hours.
    Time(i64, i64),
    /// The range of years.
    Stamp(i32, i32),
    Array,
}

const fn signed(bits: u32) -> Shape {
    Shape::Integer(-(1 << (bits - 1)), (1 << (bits - 1)) - 1)
}

const fn unsigned(bits: u32) -> Shape {
    Shape::Integer(0, (1 << bits) - 1)
}

pub fn types_of(system: Dbms) -> Vec<(&'static str, Shape)> {
    let everywhere = [
        ("bigint", signed(64)),
        ("double precision", Shape::Float64),
        ("numeric(15,4)", Shape::Decimal(11, 4)),
        ("varchar(12)", Shape::Text(12)),
        ("text", Shape::Text(200)),
        ("json", Shape::Json),
        ("date", Shape::Date),
    ];
    let on_servers =
        [("smallint", signed(16)), ("int", signed(32)), ("numeric(65,30)", Shape::Decimal(35, 30))];
    let own: &[_] = match system {
        Dbms::Postgres => &[
            ("boolean", Shape::Bool),
            ("real", Shape::Float32),
            ("numeric", Shape::Decimal(70, 40)),
            ("jsonb", Shape::Json),
            ("bytea", Shape::Bytes),
            ("uuid", Shape::Uuid),
            ("time", Shape::Time(0, 24)),
            ("timestamp", Shape::Stamp(1, 9999)),
            ("timestamptz", Shape::Stamp(1, 9999)),
            ("text[]", Shape::Array),
        ],
        Dbms::Mariadb => &[
            ("tinyint(1)", signed(8)),
            ("tinyint unsigned", unsigned(8)),
            ("smallint unsigned", unsigned(16)),
            ("mediumint", signed(24)),
            ("int unsigned", unsigned(32)),
            ("bigint unsigned", unsigned(64)),
            ("year", Shape::Integer(1901, 2155)),
            ("bit(13)", Shape::Bits(13)),
            ("bit(64)", Shape::Bits(64)),
            ("float", Shape::Float32),
            ("enum('b', 'a', 'a,b')", Shape::Label),
            ("set('a', 'b')", Shape::Label),
            ("varbinary(40)", Shape::Bytes),
            ("blob", Shape::Bytes),
            ("time(6)", Shape::Time(-838, 838)),
            ("datetime(6)", Shape::Stamp(1, 9999)),
            ("timestamp(6) NULL", Shape::Stamp(1971, 2037)),
        ],
        Dbms::Sqlite => &[
            ("boolean", Shape::Bool),
            ("blob", Shape::Bytes),
            ("uuid", Shape::Uuid),
            ("time", Shape::Time(0, 24)),
            ("datetime", Shape::Stamp(1, 9999)),
            ("timestamptz", Shape::Stamp(1, 9999)),
            ("", Shape::Text(9)),
        ],
    };
    [&everywhere[..], if system == Dbms::Sqlite { &[] } else { &on_servers }, own].concat()
}

fn text(random: &mut StdRng, length: usize) -> String {
    const WORDS: [&str; 6] = ["", "NULL", "\\N", "01234", "1e3", "x'00'"];
    const CHARACTERS: [char; 16] =
        ['a', 'A', '0', ' ', '\'', '"', '\\', '\t', '\n', '\r', ',', '?', ':', '{', 'é', '📦'];
    if random.random_ratio(1, 5) {
        return WORDS[random.random_range(0..WORDS.len())].to_owned();
    }
    (0..random.random_range(0..=length))
        .map(|_| CHARACTERS[random.random_range(0..CHARACTERS.len())])
        .collect()
}

fn digits(random: &mut StdRng, count: usize, radix: u32) -> String {
    (0..count).filter_map(|_| char::from_digit(random.random_range(0..radix), radix)).collect()
}

/// One time in five it is an end of the range.
fn between(random: &mut StdRng, low: i128, high: i128) -> i128 {
    [low, high].get(random.random_range(0..10)).copied().unwrap_or_else(|| random.random_range(low..=high))
}

impl Shape {
    /// A value, spelt as [`plain`](Self::plain) spells it.
    pub fn draw(self, random: &mut StdRng) -> String {
        let spelling = match self {
            Self::Bool => random.random_range(0..2).to_string(),
            Self::Integer(low, high) => between(random, low, high).to_string(),
            Self::Bits(bits) => between(random, 0, (1 << bits) - 1).to_string(),
            Self::Float32 => format!("{:e}", f32::from_bits(random.random_range(1..0x7f80_0000))),
            Self::Float64 => format!("{:e}", -f64::from_bits(random.random_range(1..0x7ff0 << 48))),
            Self::Decimal(whole, scale) => {
                let (sign, length) = (["", "-"][random.random_range(0..2)], random.random_range(0..whole));
                format!(
                    "{sign}{}{}.{}",
                    random.random_range(1..10),
                    digits(random, length, 10),
                    digits(random, scale, 10)
                )
            }
            Self::Text(length) => text(random, length),
            Self::Label => ["a", "b", "a,b"][random.random_range(0..3)].to_owned(),
            Self::Json => {
                serde_json::json!({"a": [random.random::<i64>(), null, text(random, 9)]}).to_string()
            }
            Self::Array => serde_json::json!([text(random, 9), null, text(random, 9)]).to_string(),
            Self::Bytes => {
                let length = random.random_range(0..40);
                digits(random, 2 * length, 16)
            }
            Self::Uuid => [8, 4, 4, 4, 12].map(|count| digits(random, count, 16)).join("-"),
            Self::Date => Self::Stamp(1, 9999).draw(random)[..10].to_owned(),
            Self::Time(low, high) => {
                let micros = between(random, (low * 3_600_000_000).into(), (high * 3_600_000_000 - 1).into());
                let (sign, seconds, fraction) =
                    (if micros < 0 { "-" } else { "" }, micros.abs() / 1_000_000, micros.abs() % 1_000_000);
                format!(
                    "{sign}{:02}:{:02}:{:02}.{fraction:06}",
                    seconds / 3600,
                    seconds / 60 % 60,
                    seconds % 60
                )
            }
            Self::Stamp(first, last) => {
                let start = |year| {
                    NaiveDate::from_yo_opt(year, 1)
                        .unwrap()
                        .and_hms_opt(0, 0, 0)
                        .unwrap()
                        .and_utc()
                        .timestamp_micros()
                };
                let micros = between(random, start(first).into(), (start(last + 1) - 1).into());
                DateTime::from_timestamp_micros(micros as i64).unwrap().format("%F %T%.6f").to_string()
            }
        };
        self.plain(&spelling)
    }

    pub fn literal(self, system: Dbms, value: &str) -> String {
        let escaped = if system == Dbms::Mariadb { value.replace('\\', "\\\\") } else { value.to_owned() };
        let string = format!("'{}'", escaped.replace('\'', "''"));
        match (self, system) {
            (Self::Bytes, Dbms::Postgres) => format!("'\\x{value}'"),
            (Self::Bytes, _) => format!("x'{value}'"),
            (Self::Array, _) => format!("ARRAY(SELECT json_array_elements_text({string}))"),
            (Self::Bits(_), _) => value.to_owned(),
            (Self::Float32, Dbms::Mariadb) => format!("{:e}", f64::from(value.parse::<f32>().unwrap())),
            _ => string,
        }
    }

    /// An expression that shows all of the column's value as text.
    pub fn shown(self, system: Dbms, column: &str) -> String {
        match (self, system) {
            (Self::Bytes, Dbms::Mariadb) => format!("concat('\\\\x', lower(hex({column})))"),
            (Self::Float32, Dbms::Mariadb) => format!("{column} * 1e0"),
            (Self::Bits(_), Dbms::Mariadb) => format!("{column} + 0"),
            (Self::Array, Dbms::Postgres) => format!("to_json({column})"),
            _ => column.to_owned(),
        }
    }

    /// One spelling for a value, whichever database showed it.
    pub fn plain(self, shown: &str) -> String {
        let trimmed = |number: &str| {
            if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
                .to_owned()
        };
        match self {
            Self::Bool => shown.replace('t', "1").replace('f', "0"),
            Self::Float32 => format!("{:e}", shown.parse::<f32>().unwrap()),
            Self::Float64 => format!("{:e}", shown.parse::<f64>().unwrap()),
            Self::Decimal(..) | Self::Time(..) | Self::Stamp(..) => trimmed(shown.split('+').next().unwrap()),
            Self::Json | Self::Array => shown.parse::<serde_json::Value>().unwrap().to_string(),
            Self::Bytes => shown.trim_start_matches("\\x").to_owned(),
            _ => shown.to_owned(),
        }
    }
}
