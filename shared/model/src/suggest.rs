//! What `discover` says of an object.

use strandline_data::{Column, CursorKind, ValueType};

use crate::query::Described;
use crate::report::Discovered;
use crate::shape::Load;

const CHANGE_WORDS: [&str; 4] = ["updat", "modif", "chang", "edit"];

pub fn suggest(object: &Described) -> Discovered {
    let primary_key = object.unique_keys.first().cloned().unwrap_or_default();
    let mut ranked: Vec<(u8, &Column)> = object
        .columns
        .iter()
        .filter_map(|column| Some((rank(object, &primary_key, column)?, column)))
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let (load, reason) = match (&object.no_cursor_because, ranked.first()) {
        (Some(reason), _) => (Load::Full, reason.clone()),
        (None, Some((..=1, column))) if !primary_key.is_empty() => {
            (Load::Upsert, format!("`{}` tells when a row changed", column.name))
        }
        (None, Some((..=1, _))) => (Load::Full, "it has no primary key".to_owned()),
        (None, _) => (Load::Full, "no column seems to tell when a row changed".to_owned()),
    };
    let cursors = ranked.iter().map(|(_, column)| column.name.clone()).collect();
    Discovered {
        object: object.name.clone(),
        primary_key,
        cursors,
        rows: object.estimated_rows,
        load: Some(load),
        reason,
    }
}

/// Lower is likelier.
fn rank(object: &Described, primary_key: &[String], column: &Column) -> Option<u8> {
    let name = column.name.to_lowercase();
    let tells_change = CHANGE_WORDS.iter().any(|word| name.contains(word) && !name.contains("credit"));
    // A loosely typed source keeps timestamps in text and integer columns, where only the name gives them away.
    let is_named_as_time = ["_at", "_on", "date", "time"].iter().any(|end| name.ends_with(end));
    match CursorKind::of(&column.kind) {
        _ if object.cursor.as_ref() == Some(&column.name) => Some(0),
        Some(CursorKind::Integer) if primary_key == [column.name.clone()] => Some(3),
        Some(CursorKind::Integer) => (tells_change && is_named_as_time).then_some(1),
        Some(_) => Some(if tells_change { 1 } else { 2 }),
        None => {
            (matches!(column.kind, ValueType::Text { .. }) && tells_change && is_named_as_time).then_some(1)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::spec::orders;

    #[test]
    fn a_change_stamp_comes_before_the_key() {
        let found = suggest(&orders());
        assert_eq!(
            (found.load, found.cursors),
            (Some(Load::Upsert), vec!["updated_at".to_owned(), "id".to_owned()])
        );
    }
}
