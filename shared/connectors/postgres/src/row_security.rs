//! The policies that would filter a read.

use strandline_data::TableName;
use strandline_sql::Reply;

use crate::catalog::{Cells, names, rows};
use crate::names::{canonical, table_id};

pub fn statement(table: &TableName) -> String {
    format!("EXECUTE strandline_policies ({})", table_id(table))
}

/// See `Described::row_security`.
pub fn describe(reply: &Reply) -> Option<String> {
    let on_table = |cells: Cells<'_>| {
        let table = canonical(cells.text(0), cells.text(1));
        match names(cells.text(2)).as_slice() {
            [] => format!("no policy on {table} lets any row through"),
            [one] => format!("the policy `{one}` on {table}"),
            several => format!("the policies `{}` on {table}", several.join("`, `")),
        }
    };
    let tables: Vec<String> = rows(reply).map(on_table).collect();
    (!tables.is_empty()).then(|| tables.join("; "))
}
