//! How a value comes back from a column of another type than the source's.

use strandline_data::{Column, ValueType};

use crate::types::{self, SYSTEM, bare_type};

fn type_without_collation(column: &Column) -> &str {
    let name = column.native_in(SYSTEM).unwrap_or_default();
    name.split_once(" COLLATE ").map_or(name, |(name, _)| name)
}

/// Whether it has the type that we would create for `wanted`.
fn is_as_wanted(stored: &Column, wanted: &Column) -> bool {
    type_without_collation(stored) == type_without_collation(&types::stores(wanted, false))
}

/// `value` without the spaces that a `character(n)` column added to it. `None` for any other column.
pub fn unpadded(stored: &Column, wanted: &Column, value: &str) -> Option<String> {
    let is_padded = |column: &Column| bare_type(column) == "character";
    (is_padded(stored) && !is_as_wanted(stored, wanted)).then(|| match wanted.kind {
        ValueType::Text { length: Some(length) } if is_padded(wanted) => {
            format!("rpad({value}::text, greatest({length}, length({value})))")
        }
        _ => format!("{value}::text"),
    })
}

/// As `interval(0)` and `interval day` do.
pub fn may_round(stored: &Column, wanted: &Column) -> bool {
    let name = type_without_collation(stored);
    (name.starts_with("interval(") || name.starts_with("interval ")) && !is_as_wanted(stored, wanted)
}

pub fn read_back(stored: &Column, wanted: &Column, literal: &str) -> Option<String> {
    let keeps_text =
        matches!(&*bare_type(stored), "text" | "character varying" | "bpchar" | "json" | "bytea");
    if keeps_text || is_as_wanted(stored, wanted) {
        return None;
    }
    let value = format!("CAST({literal} AS {})", type_without_collation(stored));
    Some(match stored.kind {
        ValueType::Bool => format!("{value}::text"),
        _ if may_round(stored, wanted) => {
            let exact = if matches!(stored.kind, ValueType::Array(_)) { "interval[]" } else { "interval" };
            format!("CASE WHEN {value} = CAST({literal} AS {exact}) THEN concat({value}) END")
        }
        _ => unpadded(stored, wanted, &value).unwrap_or_else(|| format!("concat({value})")),
    })
}
