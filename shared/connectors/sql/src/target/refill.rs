//! Publishes a full load into the live table itself, so that all that hangs on it stays.

use std::ops::Range;

use async_trait::async_trait;
use strandline_model::batch::{Reject, Written};
use strandline_model::claim::Claim;
use strandline_model::data::text;
use strandline_model::schema::Column;

use super::bisect::{Divisible, attempt, write_good_rows};
use super::books::Books;
use super::ddl::{names, stage};
use super::merge::Merge;
use super::rejects::Quarantine;
use super::transaction::Transaction;
use crate::pages::reject_of;
use crate::{SqlError, SqlResult, Table};

/// Bad rows are looked for in windows of at least this many rows, and in at most this many windows.
const WINDOW_ROWS_MIN: usize = 10_000;
const WINDOWS_MAX: usize = 200;

struct Refill<'a> {
    claim: &'a Claim,
    merge: &'a Merge<'a>,
    /// The table that holds the new rows.
    from: String,
    rows: usize,
    /// Changed rows are updated. Otherwise they are deleted first, which frees their unique values.
    keeps_rows: bool,
}

/// Returns how many rows the live table refused.
pub async fn refill(
    transaction: &mut Transaction<'_>,
    books: &Books<'_>,
    claim: &Claim,
    live: &Table,
) -> SqlResult<u64> {
    let database = books.database;
    let unpublished = database.qualified(&books.swap().unpublished);
    let stored = live.stored(&claim.table, &claim.table_columns(), database.traits().names_ignore_case)?;
    let keeps_rows = live.is_referenced || live.columns.len() > stored.len();
    let mut key = matching_key(transaction, claim, live, &stored, &unpublished).await?;
    if !keeps_rows && !live.is_indexed_by(&key) {
        key.clear();
    }
    let keeps_rows = keeps_rows && !key.is_empty();
    let merge = Merge::new(database, claim, live, &stored, key);

    transaction.push(merge.delete_stale(&unpublished, !keeps_rows));
    let rows = transaction.push(format!("SELECT count(*) FROM {unpublished}"));
    let held = transaction.push(Quarantine::select(books, claim));
    let replies = transaction.flush().await?;
    let rows = replies[rows].number() as usize;
    let refill = Refill { claim, merge: &merge, from: unpublished, rows, keeps_rows };
    match attempt(transaction, &refill, 0..rows).await {
        Err(SqlError::BadRow { .. }) => {}
        other => return other.map(|_| 0),
    }
    let mut quarantine = Quarantine::new(books, claim, &replies[held]);
    let rejected = refill.write_in_windows(transaction, &stored, &mut quarantine).await?;
    quarantine.store(transaction)?;
    Ok(rejected)
}

/// The claim's key, or else one of the live table's own if the new rows do not repeat it.
async fn matching_key(
    transaction: &mut Transaction<'_>,
    claim: &Claim,
    live: &Table,
    stored: &[Column],
    unpublished: &str,
) -> SqlResult<Vec<Column>> {
    let database = transaction.database;
    if !claim.primary_key().is_empty() {
        return Ok(live.stored(&claim.table, &claim.key_columns(), database.traits().names_ignore_case)?);
    }
    let filled = |key: &Vec<String>| -> Option<Vec<Column>> {
        key.iter().map(|name| stored.iter().find(|column| column.name == *name).cloned()).collect()
    };
    let Some(key) = live.unique_keys.iter().find_map(filled) else { return Ok(Vec::new()) };
    let list = names(database, key.iter().map(|column| &column.name));
    let repeats = transaction
        .ask(format!("SELECT 1 FROM {unpublished} GROUP BY {list} HAVING count(*) > 1 LIMIT 1"))
        .await?;
    Ok(if repeats.rows.is_empty() { key } else { Vec::new() })
}

impl Refill<'_> {
    /// Nothing writes to the table now, so it gives its rows in the same order each time.
    fn part(&self, rows: Range<usize>) -> String {
        if rows.len() == self.rows {
            return self.from.clone();
        }
        format!("(SELECT * FROM {} LIMIT {} OFFSET {})", self.from, rows.len(), rows.start)
    }

    /// Each window is copied to the stage, so that halving it does not scan the whole table again.
    async fn write_in_windows(
        &self,
        transaction: &mut Transaction<'_>,
        stored: &[Column],
        quarantine: &mut Quarantine<'_>,
    ) -> SqlResult<u64> {
        let (database, size) = (transaction.database, WINDOW_ROWS_MIN.max(self.rows.div_ceil(WINDOWS_MAX)));
        let (stage, list) = (stage(database), names(database, stored.iter().map(|column| &column.name)));
        let mut rejected = 0;
        for start in (0..self.rows).step_by(size) {
            let rows = size.min(self.rows - start);
            transaction.push_all(database.create_stage(&stage, &self.from, stored));
            transaction.push(format!(
                "INSERT INTO {stage} SELECT {list} FROM {} AS s",
                self.part(start..start + rows)
            ));
            let window = Refill { from: stage.clone(), rows, ..*self };
            rejected += write_good_rows(transaction, &window, rows, quarantine).await?.rejected;
            transaction.push(database.drop_stage(&stage));
        }
        Ok(rejected)
    }
}

#[async_trait]
impl Divisible for Refill<'_> {
    async fn write(&self, transaction: &mut Transaction<'_>, rows: Range<usize>) -> SqlResult<Written> {
        let from = self.part(rows);
        transaction.push_all(
            self.merge.update_changed(&from, false).filter(|_| self.keeps_rows).into_iter().collect(),
        );
        transaction.ask(self.merge.insert_absent(&from)).await?;
        Ok(Written::default())
    }

    async fn reject(
        &self,
        transaction: &mut Transaction<'_>,
        row: usize,
        column: Option<String>,
        reason: String,
    ) -> SqlResult<Reject> {
        let columns = &self.claim.columns;
        let list = names(transaction.database, columns.iter().map(|column| &column.name));
        let reply = transaction.ask(format!("SELECT {list} FROM {} AS s", self.part(row..row + 1))).await?;
        // A key must be spelt as in a batch, to be cleared when its row loads.
        let respelt = |(column, cell): (&Column, &Option<String>)| {
            let cell = cell.as_deref()?;
            text::parse(&column.kind, cell, &mut Vec::new())
                .map_or_else(|_| Some(cell.to_owned()), text::to_string)
        };
        let cells: Vec<_> = columns.iter().zip(reply.rows.iter().flatten()).map(respelt).collect();
        Ok(reject_of(columns, &self.claim.key_columns(), &cells, column, reason))
    }
}
