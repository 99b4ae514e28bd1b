//! Blob content. A query gives only each blob's path, and each takes a call of its own.

use std::mem::take;

use futures::stream::{self, StreamExt, TryStreamExt};
use strandline_data::{BatchBuilder, ColumnView, Fault, Result, Value, ValueType, text, views};
use strandline_model::{Query, Reject, Slice};
use strandline_ports::{Page, Read, ReadOptions, Reads};

use crate::client::{Client, body_within};
use crate::decode::reject;

const BLOB_MIB_MAX: usize = 256;
/// Keeps the time between two pages short, however small the files are.
const PAGE_ROWS_MAX: usize = 50;

/// The same query with its blobs as text, if it has any.
pub fn as_paths(query: &Query) -> Option<Query> {
    query.columns.iter().any(|column| column.kind == ValueType::Bytes).then(|| {
        let mut paths = query.clone();
        let blobs = paths.columns.iter_mut().filter(|column| column.kind == ValueType::Bytes);
        blobs.for_each(|column| column.kind = ValueType::TEXT);
        paths
    })
}

/// `paths` has at most one row in each page, so that every row has its own `rest`.
pub fn fetch<'a>(client: &'a Client, query: &'a Query, paths: Reads<'a>, options: ReadOptions) -> Reads<'a> {
    let (rejects, warnings, rest, deleted, has_news) = Default::default();
    let rows = BatchBuilder::new(&query.columns);
    let filler = Filler { client, query, options, rows, rejects, warnings, rest, deleted, has_news };
    let steps = stream::unfold(Some((filler, paths)), |state| async {
        let (mut filler, mut paths) = state?;
        let mut reads = Vec::new();
        let outcome = filler.step(&mut paths, &mut reads).await;
        let goes_on = outcome == Ok(true);
        if !goes_on {
            // Files that were paid for are handed over before the fault, such as a spent quota.
            reads.extend(filler.cut());
            reads.extend(outcome.err().map(Err));
        }
        Some((stream::iter(reads), goes_on.then_some((filler, paths))))
    });
    steps.flatten().boxed()
}

struct Filler<'a> {
    client: &'a Client,
    query: &'a Query,
    options: ReadOptions,
    rows: BatchBuilder,
    rejects: Vec<Reject>,
    warnings: Vec<String>,
    rest: Option<Slice>,
    deleted: bool,
    has_news: bool,
}

impl Filler<'_> {
    /// Takes one row. False at the end.
    async fn step(&mut self, paths: &mut Reads<'_>, reads: &mut Vec<Result<Read>>) -> Result<bool> {
        let Some(Read::Page(page)) = paths.try_next().await? else { return Ok(false) };
        if page.deleted != self.deleted {
            reads.extend(self.cut());
            self.deleted = page.deleted;
        }
        let is_empty = page.rows.num_rows() == 0;
        if !is_empty {
            self.fill(&views(&page.rows)?).await.inspect_err(|_| self.rows.discard_row())?;
        }
        self.rejects.extend(page.rejects);
        self.warnings.extend(page.warnings);
        (self.rest, self.has_news) = (page.rest, true);
        let is_full = self.rows.rows() >= self.options.rows_max.min(PAGE_ROWS_MAX);
        if is_empty || is_full || self.rows.bytes() >= self.options.bytes_max {
            reads.extend(self.cut());
        }
        Ok(true)
    }

    async fn fill(&mut self, row: &[ColumnView<'_>]) -> Result<()> {
        for (at, column) in self.query.columns.iter().enumerate() {
            let pushed = match (row[at].get(0), &column.kind) {
                (Value::Text(_), ValueType::Bytes) if self.deleted => self.rows.push(at, Value::Null),
                (Value::Text(path), ValueType::Bytes) => self.download(at, path).await?,
                (value, _) => self.rows.push(at, value),
            };
            if let Err(reason) = pushed {
                self.rows.discard_row();
                let texts = row.iter().map(|view| text::to_string(view.get(0))).collect();
                self.rejects.push(reject(self.query, texts, at, reason));
                return Ok(());
            }
        }
        self.rows.end_row();
        Ok(())
    }

    /// The inner error is why the content cannot be carried.
    async fn download(&mut self, at: usize, path: &str) -> Result<Result<(), String>> {
        let response = match self.client.open(path).await {
            // A link has no content, and a file can be deleted after the query.
            Err(failure) if failure.is_missing() => {
                self.warnings.push(format!("Salesforce has no content at {path}, so it is left empty"));
                return Ok(self.rows.push(at, Value::Null));
            }
            response => response.map_err(Fault::from)?,
        };
        Ok(match body_within(response, BLOB_MIB_MAX << 20).await? {
            Some(content) => self.rows.push(at, Value::Bytes(&content)),
            None => Err(format!("the file is past the limit of {BLOB_MIB_MAX} MiB")),
        })
    }

    fn cut(&mut self) -> Option<Result<Read>> {
        take(&mut self.has_news).then(|| {
            let (rejects, warnings, rest) =
                (take(&mut self.rejects), take(&mut self.warnings), self.rest.take());
            Ok(Read::Page(Page { rows: self.rows.finish()?, deleted: self.deleted, rejects, warnings, rest }))
        })
    }
}
