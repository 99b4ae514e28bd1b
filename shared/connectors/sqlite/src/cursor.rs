//! Cursors over columns whose values may be spelt in several ways.

use chrono::DateTime;
use strandline_data::calendar::MICROS_PER_DAY;
use strandline_data::{Column, Cursor, ValueType};

use crate::functions::{FLOOR, MOMENT};
use crate::quote::quote;
use crate::stamps::UNITS;
use crate::types;

/// `column operator cursor`. What cannot be ranked counts as late, so that it is read and not missed.
pub fn compare(column: &Column, operator: &str, cursor: Cursor) -> String {
    let (name, rank) = (quote(&column.name), cursor.rank());
    let function = match cursor {
        // All text sorts after all numbers.
        Cursor::Integer(_) if types::kind_of(types::declared(column)) == ValueType::Int64 => {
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

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use super::*;

    #[test]
    fn a_window_is_read_through_the_index() {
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
