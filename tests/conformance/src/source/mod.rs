//! What every [`Source`] must do.

pub mod catalog;
pub mod keys;
pub mod reading;

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use strandline_data::{Column, RecordBatch, ValueType};
use strandline_model::{Batch, DescribeOptions, Described, Op, Query, Slice};
use strandline_ports::{ReadOptions, Source, Target};

use crate::write::load;
use crate::{ClaimBuilder, rows};

/// Columns are `bigint`, `text` or `timestamptz` in whole seconds.
pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    /// The primary key, or none.
    pub key: Vec<String>,
}

#[async_trait]
pub trait SourceFixture: Sync {
    fn source(&self) -> Arc<dyn Source>;

    /// Makes the table with these rows, and returns its name as a user would write it.
    async fn create(&self, table: &Table, rows: RecordBatch) -> Result<String>;

    /// Adds or rewrites rows by the table's key.
    async fn upsert(&self, table: &Table, rows: RecordBatch) -> Result<()>;

    /// What the source calls one of the table's columns.
    fn column_name(&self, name: &str) -> String {
        name.to_owned()
    }
}

/// The expression gives a [`SourceFixture`]. Add `own_keys` for a source that keys every row by an id of
/// its own, which leaves out the cases about other keys and integer cursors.
#[macro_export]
macro_rules! source_suite {
    ($name:ident, $fixture:expr) => {
        $crate::source_suite!(@with $name, $fixture, $crate::cases!($fixture; source::keys:
            composite_keys_are_each_read_once,
            text_keys_are_each_read_once,
            skewed_keys_give_few_even_slices,
            keyless_table_is_one_slice_with_every_copy,
            repeating_key_is_one_slice_in_key_order,
            lookup_matches_the_whole_key,
            integer_cursor_is_probed_and_filtered,
        ););
    };
    ($name:ident, $fixture:expr, own_keys) => {
        $crate::source_suite!(@with $name, $fixture,);
    };
    (@with $name:ident, $fixture:expr, $($more:tt)*) => {
        $crate::suite!($name,
            $crate::cases!($fixture; source::catalog:
                table_is_listed_and_described,
                missing_object_names_a_near_match,
                future_stamp_is_not_the_high_mark,
                probe_refuses_a_column_that_is_no_cursor,
                fingerprint_if_any_follows_writes,
            );
            $crate::cases!($fixture; source::reading:
                empty_table_has_a_slice_and_no_rows,
                pages_have_the_asked_columns_and_exact_text,
                slices_cover_present_and_future_keys_once,
                rest_of_every_page_is_exactly_what_follows,
                pages_are_bounded_in_rows_and_bytes,
                dropped_read_leaves_the_source_usable,
                predicates_select_exactly_their_rows,
                lookup_finds_many_keys_and_honours_the_filter,
            );
            $($more)*
        );
    };
}

/// A fixture for a connector that is also a target: both handles name one fresh database.
pub struct FilledByTarget<G> {
    pub source: Arc<dyn Source>,
    pub target: Arc<dyn Target>,
    /// Keeps the database alive.
    pub guard: G,
}

impl<G> FilledByTarget<G> {
    async fn write(&self, table: &Table, plan: ClaimBuilder, op: Op, rows: RecordBatch) -> Result<()> {
        let state = self.target.inspect(plan.table()).await?;
        let claim = plan.columns(&table.columns).key(&table.key).after(&state).build();
        let batch =
            Batch { id: "fill".to_owned(), op, is_read: true, is_repair: false, rows, rejects: Vec::new() };
        load(&*self.target, &claim, vec![batch]).await.map(drop)
    }
}

#[async_trait]
impl<G: Sync> SourceFixture for FilledByTarget<G> {
    fn source(&self) -> Arc<dyn Source> {
        self.source.clone()
    }

    async fn create(&self, table: &Table, rows: RecordBatch) -> Result<String> {
        self.write(table, ClaimBuilder::new(&table.name), Op::Insert, rows).await?;
        Ok(table.name.clone())
    }

    async fn upsert(&self, table: &Table, rows: RecordBatch) -> Result<()> {
        self.write(table, ClaimBuilder::new(&table.name).merge(), Op::Upsert, rows).await
    }
}

const DESCRIBE: DescribeOptions = DescribeOptions { blobs: false, for_loose_target: false };
const STAMP: &str = "2020-01-01T00:00:00Z";

fn pages_of(rows_max: usize) -> ReadOptions {
    ReadOptions { rows_max, resumable: true, ..rows::LARGE_PAGES }
}

/// Rows that all share one timestamp.
fn numbered(numbers: impl IntoIterator<Item = i64>) -> Vec<String> {
    numbers.into_iter().map(|n| format!("{n}|row {n}|{STAMP}")).collect()
}

/// The table `things (num, label, timestamp)` at the source, and a query for all of it.
struct Things<'a, F> {
    fixture: &'a F,
    source: Arc<dyn Source>,
    table: Table,
    described: Described,
    query: Query,
}

impl<'a, F: SourceFixture> Things<'a, F> {
    async fn new(fixture: &'a F, lines: &[impl AsRef<str>]) -> Result<Self> {
        Self::keyed(fixture, &["num"], lines).await
    }

    async fn keyed(fixture: &'a F, key: &[&str], lines: &[impl AsRef<str>]) -> Result<Self> {
        let columns =
            [("num", ValueType::Int64), ("label", ValueType::TEXT), ("stamp", ValueType::TIMESTAMP_TZ)];
        let table = Table {
            name: "things".to_owned(),
            columns: columns.map(|(name, kind)| Column::new(name, kind)).to_vec(),
            key: key.iter().map(|name| (*name).to_owned()).collect(),
        };
        let object = fixture.create(&table, rows::parse(&table.columns, lines)?).await?;
        let source = fixture.source();
        let described = source.describe(&object, DESCRIBE).await?;
        let names = described.unique_keys.first().into_iter().flatten();
        let key = names.map(|name| column(&described, name)).collect::<Result<Vec<_>>>()?;
        let query = rows::query(&described.name, &described.columns, &key);
        Ok(Self { fixture, source, table, described, query })
    }

    fn column(&self, name: &str) -> Result<Column> {
        column(&self.described, &self.fixture.column_name(name))
    }

    async fn upsert(&self, lines: &[impl AsRef<str>]) -> Result<()> {
        self.fixture.upsert(&self.table, rows::parse(&self.table.columns, lines)?).await
    }

    /// The sorted values of `num` in these slices.
    async fn nums_in(&self, slices: &[Slice]) -> Result<Vec<String>> {
        let pages = rows::read_slices(&*self.source, &self.query, slices, rows::LARGE_PAGES).await?;
        rows::page_lines(&pages, &[self.column("num")?])
    }

    async fn nums(&self) -> Result<Vec<String>> {
        self.nums_in(&self.source.split(&self.query, 2, 4).await?.slices).await
    }

    /// Reads a slice, and checks that each page's `rest` holds exactly the later pages' rows.
    async fn read_checking_rests(&self, slice: &Slice, rows_max: usize) -> Result<Vec<String>> {
        let shown = [self.column("num")?, self.column("label")?];
        let pages = rows::read(&*self.source, &self.query, slice, pages_of(rows_max)).await?;
        for (at, page) in pages.iter().enumerate() {
            let later = rows::page_lines(&pages[at + 1..], &shown)?;
            if let Some(rest) = &page.rest {
                let resumed = rows::read(&*self.source, &self.query, rest, pages_of(1000)).await?;
                assert_eq!(rows::page_lines(&resumed, &shown)?, later, "the rest of page {at}");
            }
        }
        assert!(pages.len() < 3 || pages.iter().any(|page| page.rest.is_some()), "no page has a rest");
        rows::page_lines(&pages, &shown)
    }
}

fn column(described: &Described, name: &str) -> Result<Column> {
    let found = described.columns.iter().find(|column| column.name == name);
    found.cloned().with_context(|| format!("{} has no column {name}", described.name))
}
