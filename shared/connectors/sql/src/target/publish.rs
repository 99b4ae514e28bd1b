//! Makes runs visible, and closes their fences.

use futures::TryStreamExt;
use strandline_engine::ports::Publication;
use strandline_model::batch::Counts;
use strandline_model::claim::{Claim, Method};
use strandline_model::{Fault, fence};

use super::apply::apply;
use super::books::Books;
use super::mark::Mark;
use super::refill::refill;
use super::rejects::Quarantine;
use super::transaction::Transaction;
use super::{ddl, rejects, seen};
use crate::table::gone;
use crate::{Database, Lock, SqlError, SqlResult, Swap, Table};

/// The batches of a `Replace` must have been committed already.
pub async fn publish(database: &dyn Database, publications: Vec<Publication<'_>>) -> SqlResult<Vec<Counts>> {
    let mut transaction = Transaction::begin(database).await?;
    // Taking every fence first, in one order, keeps two publishers from a deadlock.
    let mut order: Vec<usize> = (0..publications.len()).collect();
    order.sort_by_key(|at| &publications[*at].claim.table);
    let mut records = vec![0; order.len()];
    for at in order {
        records[at] = transaction
            .push(Books::new(database, &publications[at].claim.table).select_record(Some(Lock::Exclusive)));
    }
    let replies = transaction.flush().await?;
    let mut published = Vec::new();
    for (Publication { claim, .. }, at) in publications.iter().zip(records) {
        let record = Books::new(database, &claim.table).record(&replies[at])?;
        let total = fence::published(record.as_ref(), claim);
        if total.is_none() {
            fence::admit(record.as_ref(), claim)?;
        }
        published.push(total);
    }
    let (is_alone, mut totals) = (publications.len() == 1, Vec::new());
    for (publication, published) in publications.into_iter().zip(published) {
        totals.push(match published {
            Some(total) => total,
            None => publish_one(&mut transaction, publication, is_alone).await?,
        });
    }
    transaction.commit().await?;
    Ok(totals)
}

async fn publish_one(
    transaction: &mut Transaction<'_>,
    publication: Publication<'_>,
    is_alone: bool,
) -> SqlResult<Counts> {
    let Publication { claim, applied: mut total, mut pending } = publication;
    let books = Books::new(transaction.database, &claim.table);
    while let Some(batch) = pending.try_next().await? {
        total += apply(transaction, &books, claim, batch).await?;
    }
    if books.receipted(&transaction.ask(books.select_receipts()).await?)? != total {
        return Err(SqlError::Other(Fault::permanent(
            format!("the target has lost rows of {} that it had committed during this run", claim.table),
            "run again; if the server crashed or failed over, see that it writes each commit to disk",
        )));
    }
    if total.rejected > 0 {
        // Batches that ran side by side did not see each other's rejects.
        Quarantine::new(&books, claim, &transaction.ask(Quarantine::select(&books, claim)).await?)
            .check_room()?;
    }
    if claim.method == Method::Replace {
        let rejected = replace(transaction, &books, claim, is_alone).await?;
        total.inserted = total.inserted.saturating_sub(rejected);
        total.rejected += rejected;
        transaction.push_all(rejects::publish(&books));
        transaction.push(seen::forget_all(&books));
    }
    let mark = Mark::read(&transaction.ask(Mark::select(books.database, &claim.table)).await?);
    let mut record = fence::publish(claim, total);
    if let Some(memory) = &mut record.memory {
        memory.table_mark = Some(mark.published(claim, total)?);
    }
    transaction.push(books.write_record(&record)?);
    Ok(total)
}

/// Returns how many more rows were rejected.
async fn replace(
    transaction: &mut Transaction<'_>,
    books: &Books<'_>,
    claim: &Claim,
    is_alone: bool,
) -> SqlResult<u64> {
    let (database, swap) = (books.database, books.swap());
    let asked = [&swap.live, &swap.unpublished].map(|table| transaction.push_all(database.describe(table)));
    let replies = transaction.flush().await?;
    let [live, unpublished] = asked.map(|at| database.table(&replies[at]));
    let (mut live, Some(unpublished)) = (live?, unpublished?) else {
        // An earlier attempt made the swap, and died before it stored the record.
        return transaction
            .describe(&swap.retired)
            .await?
            .map(|_| 0)
            .ok_or_else(|| gone(&swap.unpublished).into());
    };
    if let (Some(live), Some(references)) = (&mut live, database.references(&swap.live)) {
        live.is_referenced = !transaction.ask(references).await?.rows.is_empty();
        // The foreign key would follow the retired table, which could then never be dropped.
        if live.is_referenced && claim.recreate {
            let cause = format!("{} cannot be created again while a foreign key points at it", claim.table);
            return Err(Fault::permanent(cause, "drop the foreign key, and run again").into());
        }
    }
    if database.builds_key_last() && !claim.primary_key().is_empty() {
        build_key(transaction, claim, &swap).await?;
    }
    if let Some(live) = live.as_ref().filter(|_| !claim.recreate) {
        // A swap is outside every snapshot, so it could show one table of a run before the others.
        if !(is_alone && has_same_shape(claim, live, &unpublished) && is_free(transaction, &swap).await?) {
            return refill(transaction, books, claim, live).await;
        }
    }
    transaction.define(&claim.table, database.swap(&swap, live.is_some())).await?;
    Ok(0)
}

async fn build_key(transaction: &mut Transaction<'_>, claim: &Claim, swap: &Swap) -> SqlResult<()> {
    let (database, key) = (transaction.database, claim.primary_key());
    let add = format!(
        "ALTER TABLE {} ADD PRIMARY KEY ({})",
        database.qualified(&swap.unpublished),
        ddl::names(database, key)
    );
    match transaction.ask(add).await {
        Err(SqlError::BadRow { reason, .. }) => Err(SqlError::Other(Fault::permanent(
            format!("the key ({}) cannot be the primary key of {}: {reason}", key.join(", "), claim.table),
            "set `primary_key` to columns that are unique, or to `[]`",
        ))),
        other => other.map(drop),
    }
}

fn has_same_shape(claim: &Claim, live: &Table, unpublished: &Table) -> bool {
    let is_ours = live.unique_keys.is_empty() || live.unique_keys == [claim.primary_key()];
    is_ours && live.columns == unpublished.columns && live.fills.is_empty() && !live.is_referenced
}

/// Asks once without the lock, so that a refill never holds readers up, and again under it.
async fn is_free(transaction: &mut Transaction<'_>, swap: &Swap) -> SqlResult<bool> {
    let database = transaction.database;
    let lock = database.lock_table(&database.qualified(&swap.live));
    let is_free = transaction.ask(database.swap_obstacles(swap)).await?.rows.is_empty();
    if !is_free || lock.is_empty() {
        return Ok(is_free);
    }
    transaction.push_all(lock);
    Ok(transaction.ask(database.swap_obstacles(swap)).await?.rows.is_empty())
}
