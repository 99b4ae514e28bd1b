//! Finds the rows that the database refuses, by halving a write under savepoints.

use std::ops::Range;

use async_trait::async_trait;
use strandline_model::{Reject, Written};

use super::rejects::Quarantine;
use super::transaction::Transaction;
use crate::{SqlError, SqlResult};

#[async_trait]
pub trait Divisible: Sync {
    /// Must flush all that a bad row could fail.
    async fn write(&self, transaction: &mut Transaction<'_>, rows: Range<usize>) -> SqlResult<Written>;

    async fn reject(
        &self,
        transaction: &mut Transaction<'_>,
        row: usize,
        column: Option<String>,
        reason: String,
    ) -> SqlResult<Reject>;
}

/// Writes the rows, or none of them if one is bad.
pub async fn attempt(
    transaction: &mut Transaction<'_>,
    work: &impl Divisible,
    rows: Range<usize>,
) -> SqlResult<Written> {
    transaction.push("SAVEPOINT attempt");
    let written = work.write(transaction, rows).await;
    if written.is_err() {
        transaction.push("ROLLBACK TO SAVEPOINT attempt");
    }
    transaction.push("RELEASE SAVEPOINT attempt");
    written
}

/// Writes every good row, in order, and hands each bad one to the quarantine, which may refuse it.
pub async fn write_good_rows(
    transaction: &mut Transaction<'_>,
    work: &impl Divisible,
    rows: usize,
    quarantine: &mut Quarantine<'_>,
) -> SqlResult<Written> {
    let mut total = Written::default();
    let mut ranges: Vec<Range<usize>> = (rows > 0).then_some(0..rows).into_iter().collect();
    while let Some(range) = ranges.pop() {
        match attempt(transaction, work, range.clone()).await {
            Ok(written) => {
                total.inserted += written.inserted;
                total.updated += written.updated;
                total.deleted += written.deleted;
            }
            Err(SqlError::BadRow { .. }) if range.len() > 1 => {
                let middle = range.start + range.len() / 2;
                ranges.extend([middle..range.end, range.start..middle]);
            }
            Err(SqlError::BadRow { column, reason }) => {
                quarantine.add(work.reject(transaction, range.start, column, reason).await?)?;
                total.rejected += 1;
            }
            Err(other) => return Err(other),
        }
    }
    Ok(total)
}
