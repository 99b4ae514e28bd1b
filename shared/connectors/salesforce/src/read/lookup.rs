//! Asking for rows by key, a full page of them in each call.

use futures::stream::{self, StreamExt, TryStreamExt};
use strandline_data::{Column, ColumnView, RecordBatch, Result, Value, views};
use strandline_model::Query;
use strandline_ports::{Page, Read, ReadOptions, Reads};

use super::rest::Scan;
use super::{Bookmark, Place};
use crate::client::Client;
use crate::describe::Shape;
use crate::id::SYSTEM;
use crate::{id, soql};

const KEYS_MAX: usize = 2_000;
/// SOQL may have 100,000 characters, and the fields and the filter need the rest.
const KEYS_BYTES_MAX: usize = 45_000;

pub fn rows<'a>(
    client: &'a Client,
    query: &'a Query,
    shape: Shape,
    keys: &RecordBatch,
    options: ReadOptions,
) -> Result<Reads<'a>> {
    let read = move |only| {
        let start = Bookmark { shape: shape.clone(), place: Place::Rest(Scan::default()) };
        super::rows(client, query, start, Some(only), options)
    };
    let live = |read| async {
        Ok(match read {
            Read::Page(page) if !page.deleted => Some(Read::Page(Page { rest: None, ..page })),
            _ => None,
        })
    };
    Ok(stream::iter(conditions(&query.key, keys)?).flat_map(read).try_filter_map(live).boxed())
}

/// One condition for each call.
fn conditions(key: &[Column], keys: &RecordBatch) -> Result<Vec<String>> {
    let views = views(keys)?;
    let mut terms: Vec<_> = (0..keys.num_rows()).filter_map(|row| term(key, &views, row)).collect();
    terms.sort_unstable();
    terms.dedup();
    let longest = terms.iter().map(String::len).max().unwrap_or_default();
    let condition = |terms: &[String]| match key {
        [column] => Some(format!("{} IN ({})", column.name, terms.join(","))),
        _ => soql::joined(terms.to_vec(), " OR "),
    };
    Ok(terms.chunks((KEYS_BYTES_MAX / (longest + 1)).clamp(1, KEYS_MAX)).filter_map(condition).collect())
}

/// `None` for a key that no row can have. Salesforce would refuse the whole query for one malformed Id.
fn term(key: &[Column], views: &[ColumnView<'_>], row: usize) -> Option<String> {
    let part = |(column, view): (&Column, &ColumnView<'_>)| {
        let holds_ids = matches!(column.native_in(SYSTEM), Some("id" | "reference"));
        match view.get(row) {
            Value::Text(text) if holds_ids && !id::is_valid(text) => None,
            value if key.len() == 1 => Some(soql::literal(column, value)),
            value => Some(format!("{} = {}", column.name, soql::literal(column, value))),
        }
    };
    soql::joined(key.iter().zip(views).map(part).collect::<Option<_>>()?, " AND ")
}
