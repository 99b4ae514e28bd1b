//! Finds a cursor column's kind and its highest value.

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use strandline_data::calendar::MICROS_PER_DAY;
use strandline_data::{Column, Cursor, CursorKind, Fault, Instant, Result, ValueType};
use strandline_model::Probe;
use strandline_ports::Tz;

use crate::decode::excerpt;
use crate::file::File;
use crate::functions::{FLOOR, floor};
use crate::quote::quote;
use crate::stamps::moment;
use crate::types;

/// Reads the whole column, from its index if it has one: no range could find a spelling that is not known.
pub fn probe(
    file: &File,
    connection: &Connection,
    table: &str,
    column: &Column,
    zone: Tz,
    now: Instant,
) -> Result<Probe> {
    let failed = |error| Fault::from(file.error(&error));
    let (name, declared) = (quote(&column.name), types::kind_of(types::declared(column)));
    let probe = |kind, high| Probe { kind, zone, now, high, open: Vec::new() };
    if declared == ValueType::Int64 {
        let sql = format!("SELECT {FLOOR}(max({name})) FROM {table} WHERE {name} <= {}", i64::MAX);
        let high: Option<i64> = connection.query_one(&sql, [], |row| row.get(0)).map_err(failed)?;
        return Ok(probe(CursorKind::Integer, high.map(|high| Cursor::Integer(high.into()))));
    }
    let mut survey = Survey::new(column, &declared, zone, now)?;
    let mut statement = connection.prepare(&format!("SELECT {name} FROM {table}")).map_err(failed)?;
    let mut rows = statement.query([]).map_err(failed)?;
    while let Some(row) = rows.next().map_err(failed)? {
        survey.add(row.get_ref(0).map_err(failed)?)?;
    }
    let (kind, high) = survey.finish()?;
    Ok(probe(kind, high))
}

/// The values of one spelling.
#[derive(Default)]
struct Group {
    example: Option<String>,
    high: Option<i64>,
}

impl Group {
    fn add(&mut self, value: ValueRef<'_>, rank: i64, limit: i64) {
        self.example.get_or_insert_with(|| excerpt(value));
        self.high = self.high.max(Some(rank).filter(|rank| *rank <= limit));
    }
}

struct Survey<'a> {
    name: &'a str,
    /// `None` leaves it to the values.
    declared: Option<CursorKind>,
    zone: Tz,
    now: i64,
    wall_now: i64,
    numbers: Group,
    walls: Group,
    instants: Group,
}

impl<'a> Survey<'a> {
    fn new(column: &'a Column, declared: &ValueType, zone: Tz, now: Instant) -> Result<Self> {
        if matches!(
            declared,
            ValueType::Bool
                | ValueType::Json
                | ValueType::Bytes
                | ValueType::Uuid
                | ValueType::Time { .. }
                | ValueType::Duration { .. }
        ) {
            return Err(Fault::invalid(
                format!("the cursor `{}` is a {declared}", column.name),
                "choose a timestamp, a date or a rising integer",
            ));
        }
        Ok(Self {
            name: &column.name,
            declared: CursorKind::of(declared),
            zone,
            now: now.timestamp_micros(),
            wall_now: now.with_timezone(&zone).naive_local().and_utc().timestamp_micros(),
            numbers: Group::default(),
            walls: Group::default(),
            instants: Group::default(),
        })
    }

    fn add(&mut self, value: ValueRef<'_>) -> Result<()> {
        let takes_numbers = matches!(self.declared, None | Some(CursorKind::Integer));
        if takes_numbers && let Some(number) = floor(value) {
            self.numbers.add(value, number, i64::MAX);
        } else if let Some(moment) = moment(value) {
            let (group, now) = if moment.has_zone {
                (&mut self.instants, self.now)
            } else {
                (&mut self.walls, self.wall_now)
            };
            group.add(value, moment.micros, now);
        } else if value != ValueRef::Null {
            return Err(self.refusal(&format!("holds {}, which cannot be placed in time", excerpt(value))));
        }
        Ok(())
    }

    fn finish(self) -> Result<(CursorKind, Option<Cursor>)> {
        let is_utc = self.zone.name().contains("UTC");
        let kind = match (&self.numbers.example, &self.walls.example, &self.instants.example) {
            (Some(number), Some(stamp), _) | (Some(number), _, Some(stamp)) => {
                return Err(
                    self.refusal(&format!("mixes numbers, such as {number}, and stamps, such as {stamp}"))
                );
            }
            (None, Some(wall), Some(instant)) if !is_utc => {
                let mix =
                    format!("mixes stamps in {}, such as {wall}, and instants, such as {instant}", self.zone);
                return Err(self.refusal(&mix));
            }
            (Some(_), ..) => CursorKind::Integer,
            (_, None, Some(_)) if !is_utc => CursorKind::Instant,
            (_, Some(_), _) if self.declared == Some(CursorKind::Integer) => CursorKind::Local,
            _ => self.declared.unwrap_or(CursorKind::Local),
        };
        let high = self.numbers.high.max(self.walls.high).max(self.instants.high).map(|rank| match kind {
            CursorKind::Integer => Cursor::Integer(rank.into()),
            CursorKind::Date => Cursor::Date(rank.div_euclid(MICROS_PER_DAY) as i32),
            CursorKind::Local => Cursor::Local(rank),
            CursorKind::Instant => Cursor::Instant(rank),
        });
        Ok((kind, high))
    }

    fn refusal(&self, finding: &str) -> Fault {
        Fault::permanent(
            format!("the cursor `{}` {finding}", self.name),
            "give all its values one spelling, such as `2024-01-05 10:00:00`, or choose another cursor",
        )
    }
}
