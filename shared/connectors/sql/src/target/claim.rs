//! Taking a table's fence, and giving it up.

use strandline_model::batch::Counts;
use strandline_model::claim::{Claim, ColumnChange, Method};
use strandline_model::fence;

use super::books::Books;
use super::transaction::Transaction;
use super::{ddl, rejects, seen};
use crate::table::gone;
use crate::{Lock, SqlResult, Table, query};

/// The record is committed last, so a claim that holds the fence has nothing left to do.
pub async fn claim(books: &Books<'_>, claim: &Claim) -> SqlResult<()> {
    let database = books.database;
    let adds_columns = claim.changes.iter().any(|change| matches!(change, ColumnChange::Add(_)));
    if adds_columns && !database.has_transactional_ddl() {
        announce_columns(books, claim).await?;
    }
    let mut transaction = Transaction::begin(database).await?;
    transaction.push(books.reserve_record());
    let record = transaction.push(books.select_record(Some(Lock::Exclusive)));
    let catalog = transaction.push_all(database.describe(&claim.table));
    let replies = transaction.flush().await?;
    if let Some(record) = fence::claim(books.record(&replies[record])?.as_ref(), claim)? {
        transaction.push(books.write_record(&record)?);
        clear_up(&mut transaction, books).await?;
        let live = database.table(&replies[catalog])?.filter(|_| !claim.recreate);
        prepare(&mut transaction, books, claim, live).await?;
    }
    transaction.commit().await
}

async fn announce_columns(books: &Books<'_>, claim: &Claim) -> SqlResult<()> {
    let mut transaction = Transaction::begin(books.database).await?;
    let current = books.record(&transaction.ask(books.select_record(Some(Lock::Exclusive))).await?)?;
    if let Some(record) = fence::announce_columns(current.as_ref(), claim) {
        transaction.push(books.write_record(&record)?);
    }
    transaction.commit().await
}

async fn prepare(
    transaction: &mut Transaction<'_>,
    books: &Books<'_>,
    claim: &Claim,
    live: Option<Table>,
) -> SqlResult<()> {
    let database = books.database;
    let live = match live {
        Some(live) => Some(alter(transaction, claim, live).await?),
        None => None,
    };
    if claim.method == Method::Replace {
        let create = ddl::create_unpublished(database, claim, &books.swap().unpublished, live.as_ref())?;
        transaction.define(&claim.table, vec![create]).await?;
    } else if live.is_none() {
        transaction.push_all(vec![seen::forget_all(books), rejects::remove_all(books)]);
        transaction
            .define(
                &claim.table,
                vec![ddl::drop_table(database, &claim.table), ddl::create_live(database, claim)],
            )
            .await?;
    }
    Ok(())
}

async fn alter(transaction: &mut Transaction<'_>, claim: &Claim, mut live: Table) -> SqlResult<Table> {
    for change in &claim.changes {
        if let Some(show) = transaction.database.show_definition(&claim.table) {
            let cells =
                query(transaction.database, vec![show]).await?.into_iter().flat_map(|reply| reply.rows);
            live.definition = cells.flatten().flatten().last().unwrap_or_default();
        }
        let statements = ddl::change(transaction.database, claim, &live, change)?;
        if !statements.is_empty() {
            transaction.define(&claim.table, statements).await?;
            live = transaction.describe(&claim.table).await?.ok_or_else(|| gone(&claim.table))?;
        }
    }
    Ok(live)
}

pub async fn release(books: &Books<'_>, claim: &Claim) -> SqlResult<Option<Counts>> {
    let mut transaction = Transaction::begin(books.database).await?;
    transaction.push(books.reserve_record());
    let current = books.record(&transaction.ask(books.select_record(Some(Lock::Exclusive))).await?)?;
    let closed = fence::close(current.as_ref(), claim);
    if let Some(closed) = &closed {
        transaction.push(books.write_record(closed)?);
    }
    // After a takeover, what is there belongs to the newer claim.
    if closed
        .as_ref()
        .or(current.as_ref())
        .is_some_and(|last| last.epoch == claim.epoch && last.run == claim.run)
    {
        clear_up(&mut transaction, books).await?;
    }
    transaction.commit().await?;
    Ok(fence::published(current.as_ref(), claim))
}

/// Removes what only an open claim needs.
async fn clear_up(transaction: &mut Transaction<'_>, books: &Books<'_>) -> SqlResult<()> {
    let swap = books.swap();
    transaction.push_all(vec![books.remove_receipts(), rejects::remove_unpublished(books)]);
    transaction
        .define(
            books.table,
            [swap.unpublished, swap.retired].map(|table| ddl::drop_table(books.database, &table)).into(),
        )
        .await
}
