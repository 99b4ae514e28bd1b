//! Cursor values, which keep their type and full precision.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use crate::calendar::{MICROS_PER_DAY, parse_stamp};
use crate::schema::{Column, ValueType};
use crate::{Fault, Instant, Value, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CursorKind {
    Integer,
    Date,
    /// A wall clock with no zone.
    Local,
    Instant,
}

impl CursorKind {
    pub fn of(kind: &ValueType) -> Option<Self> {
        match kind {
            ValueType::Date => Some(Self::Date),
            ValueType::Timestamp { .. } => Some(Self::Local),
            ValueType::TimestampTz { .. } => Some(Self::Instant),
            ValueType::Decimal { size: Some((..=38, 0)) } => Some(Self::Integer),
            other => other.is_integer().then_some(Self::Integer),
        }
    }

    pub fn of_column(column: &Column) -> Result<Self, Fault> {
        Self::of(&column.kind).ok_or_else(|| {
            Fault::invalid(
                format!("the column `{}` is {}, which cannot be a cursor", column.name, column.type_name()),
                "choose a timestamp, a date or a rising integer",
            )
        })
    }
}

/// Units are those of [`Value`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Cursor {
    Integer(i128),
    Date(i32),
    Local(i64),
    Instant(i64),
}

impl Cursor {
    /// Text is parsed, because a loosely typed source keeps timestamps as text.
    pub fn from_value(value: Value<'_>) -> Option<Self> {
        match value {
            Value::Int(n) => Some(Self::Integer(n.into())),
            Value::UInt(n) => Some(Self::Integer(n.into())),
            Value::Date(days) => Some(Self::Date(days)),
            Value::Timestamp(micros) => Some(Self::Local(micros)),
            Value::TimestampTz(micros) => Some(Self::Instant(micros)),
            Value::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    /// The value that a column of `kind` has at `instant`. Integers tell no time.
    pub fn at(instant: Instant, kind: CursorKind, zone: Tz) -> Option<Self> {
        let wall = instant.with_timezone(&zone).naive_local().and_utc().timestamp_micros();
        match kind {
            CursorKind::Integer => None,
            CursorKind::Date => Some(Self::Date(wall.div_euclid(MICROS_PER_DAY) as i32)),
            CursorKind::Local => Some(Self::Local(wall)),
            CursorKind::Instant => Some(Self::Instant(instant.timestamp_micros())),
        }
    }

    /// The earliest instant that this value can stand for.
    pub fn instant(self, zone: Tz) -> Option<Instant> {
        let wall = match self {
            Self::Integer(_) => return None,
            Self::Instant(micros) => return DateTime::from_timestamp_micros(micros),
            Self::Date(_) | Self::Local(_) => {
                DateTime::from_timestamp_micros(self.rank().try_into().ok()?)?.naive_utc()
            }
        };
        match zone.from_local_datetime(&wall).earliest() {
            Some(local) => Some(local.to_utc()),
            // A time that the clocks skipped: the offset of the day after gives the earlier reading.
            None => {
                let offset =
                    zone.offset_from_utc_datetime(&wall.checked_add_signed(TimeDelta::days(1))?).fix();
                Some(wall.checked_sub_offset(offset)?.and_utc())
            }
        }
    }

    pub fn kind(self) -> CursorKind {
        match self {
            Self::Integer(_) => CursorKind::Integer,
            Self::Date(_) => CursorKind::Date,
            Self::Local(_) => CursorKind::Local,
            Self::Instant(_) => CursorKind::Instant,
        }
    }

    /// Orders the values of one column: the integer itself, or microseconds.
    pub fn rank(self) -> i128 {
        match self {
            Self::Integer(n) => n,
            Self::Date(days) => i128::from(days) * i128::from(MICROS_PER_DAY),
            Self::Local(micros) | Self::Instant(micros) => micros.into(),
        }
    }

    /// The least value above this one.
    pub fn next(self) -> Self {
        match self {
            Self::Integer(n) => Self::Integer(n.saturating_add(1)),
            Self::Date(days) => Self::Date(days.saturating_add(1)),
            Self::Local(micros) => Self::Local(micros.saturating_add(1)),
            Self::Instant(micros) => Self::Instant(micros.saturating_add(1)),
        }
    }

    /// A number for an integer cursor, else a string.
    pub fn to_json(self) -> serde_json::Value {
        match self {
            Self::Integer(n) => {
                serde_json::Number::from_i128(n).map_or_else(|| n.to_string().into(), Into::into)
            }
            _ => self.to_string().into(),
        }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = match *self {
            Self::Integer(n) => return n.fmt(f),
            Self::Date(days) => Value::Date(days),
            Self::Local(micros) => Value::Timestamp(micros),
            Self::Instant(micros) => Value::TimestampTz(micros),
        };
        f.write_str(&text::to_string(value).unwrap_or_default())
    }
}

impl FromStr for Cursor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time = || {
            let stamp = parse_stamp(text)?;
            match (stamp.time_micros, stamp.offset_seconds) {
                (None, _) => stamp.days.try_into().ok().map(Self::Date),
                (_, None) => stamp.micros().map(Self::Local),
                _ => stamp.micros().map(Self::Instant),
            }
        };
        text.parse()
            .ok()
            .map(Self::Integer)
            .or_else(time)
            .ok_or_else(|| format!("`{text}` is not a cursor value"))
    }
}

impl TryFrom<String> for Cursor {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}
