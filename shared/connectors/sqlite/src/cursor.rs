//! Cursors over columns whose values may be spelt in several ways.

use chrono::DateTime;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use strandline_engine::ports::Tz;
use strandline_model::cursor::{Cursor, CursorKind};
use strandline_model::data::calendar::MICROS_PER_DAY;
use strandline_model::query::Probe;
use strandline_model::schema::{Column, Kind};
use strandline_model::{Fault, Instant, Result};

use crate::decode::excerpt;
use crate::dialect::quote;
use crate::file::File;
use crate::functions::{FLOOR, MOMENT, floor};
use crate::stamps::{UNITS, moment};
use crate::types;

/// `column operator cursor`. What cannot be ranked counts as late, so that it is read and not missed.
pub fn compare(column: &Column, operator: &str, cursor: Cursor) -> String {
    let (name, rank) = (quote(&column.name), cursor.rank());
    let function = match cursor {
        // All text sorts after all numbers.
        Cursor::Integer(_) if types::kind_of(types::declared(column)) == Kind::Int64 => {
            return format!("{name} {operator} {rank}");
        }
        Cursor::Integer(_) => FLOOR,
        _ => MOMENT,
    };
    let exact = format!("coalesce({function}({name}), {0}) {operator} {0}", rank.min(i64::MAX.into()));
    match candidates(&name, cursor).filter(|_| operator == ">=") {
        // The planner looks no deeper than one flat `OR`.
        Some(ranges) => {
            format!(
                "({})",
                ranges.iter().map(|range| format!("{range} AND {exact}")).collect::<Vec<_>>().join(" OR ")
            )
        }
        None => exact,
    }
}

/// Ranges of an index that hold every value from `cursor` on, whatever its spelling.
fn candidates(name: &str, cursor: Cursor) -> Option<Vec<String>> {
    // Blobs sort last. Without statistics, the planner takes an open range for a quarter of the table.
    let from = |low: String| format!("{name} BETWEEN {low} AND x''");
    if let Cursor::Integer(n) = cursor {
        return Some(vec![from(n.to_string()), from("''".to_owned())]);
    }
    // Text starts with its own date, which an offset keeps within a day of UTC's.
    let micros =
        i64::try_from(cursor.rank()).ok()?.checked_sub(MICROS_PER_DAY).filter(|micros| *micros > 0)?;
    let mut ranges = vec![from(format!("'{}'", DateTime::from_timestamp_micros(micros)?.date_naive()))];
    ranges.extend(
        UNITS.iter().map(|unit| format!("{name} BETWEEN {} AND {}", unit.count_at(micros), unit.sizes.end)),
    );
    Some(ranges)
}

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
    if declared == Kind::Int64 {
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
    fn new(column: &'a Column, declared: &Kind, zone: Tz, now: Instant) -> Result<Self> {
        if matches!(
            declared,
            Kind::Bool | Kind::Json | Kind::Bytes | Kind::Uuid | Kind::Time { .. } | Kind::Duration { .. }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn c11_a_window_is_read_through_the_index() {
        let (stamp, number) = ("2024-01-05T10:00:00", "1704448800");
        for (declared, low) in [("DATETIME", stamp), ("TEXT", stamp), ("INTEGER", number), ("REAL", number)] {
            let connection = Connection::open_in_memory().unwrap();
            crate::functions::register(&connection).unwrap();
            let create = format!(
                "CREATE TABLE t (id INTEGER PRIMARY KEY, at {declared}, v); CREATE INDEX by_at ON t (at)"
            );
            connection.execute_batch(&create).unwrap();
            let window = compare(&types::typed("at", declared, true), ">=", low.parse().unwrap());
            for rest in ["", "OR at IS NULL"] {
                let sql = format!("EXPLAIN QUERY PLAN SELECT * FROM t WHERE {window} {rest}");
                let mut explain = connection.prepare(&sql).unwrap();
                let steps: Vec<String> = explain.query_map([], |row| row.get(3)).unwrap().flatten().collect();
                assert!(!steps.iter().any(|step| step.starts_with("SCAN")), "{sql}: {steps:?}");
            }
        }
    }
}
