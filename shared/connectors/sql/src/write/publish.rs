//! Makes runs visible, and closes their fences.
//!
//! Tables that foreign keys join are written parents first. A row that others still point at is deleted last,
//! once they point elsewhere, so that the delete does not cascade to rows that the source still has.

use futures::TryStreamExt;
use strandline_data::{Fault, views};
use strandline_model::{Batch, Claim, Counts, Method, Op, fence};
use strandline_ports::{Batches, Publication};

use super::apply::apply;
use super::foreign_keys::{ForeignKey, any_referenced, parents_first};
use super::ledger::Ledger;
use super::mark::TableMark;
use super::refill::Refill;
use super::rejects::Quarantine;
use super::swap::try_swap;
use super::transaction::Transaction;
use super::{rejects, seen};
use crate::rows::LOOKUP_KEYS_MAX;
use crate::table::gone;
use crate::{Database, Lock, SqlError, SqlResult};

/// The batches of a `Replace` must have been committed already.
pub async fn publish(database: &dyn Database, publications: Vec<Publication<'_>>) -> SqlResult<Vec<Counts>> {
    let claims: Vec<&Claim> = publications.iter().map(|each| each.claim).collect();
    let ledger: Vec<Ledger<'_>> = claims.iter().map(|claim| Ledger::of(database, claim)).collect();
    let names: Vec<&str> = ledger.iter().map(|ledger| ledger.table.name.as_str()).collect();
    let mut keys = Vec::new();
    if let Some(linked) = publications.iter().find(|each| each.claim.is_linked) {
        keys = ForeignKey::all(database, linked.claim.table.schema.as_deref()).await?;
        keys.retain(|key| names.contains(&key.child.as_str()));
    }
    let mut transaction = Transaction::begin(database).await?;
    let mut totals = take_fences(&mut transaction, &ledger, &publications).await?;
    let mut tables = Vec::new();
    for at in parents_first(&names, &keys).into_iter().filter(|at| totals[*at].is_none()) {
        let Publication { claim, applied, pending } = &publications[at];
        let referrers = keys.iter().filter(|key| key.parent == names[at]).cloned().collect();
        let mut table = Publishing {
            at,
            ledger: &ledger[at],
            claim,
            pending,
            referrers,
            total: *applied,
            refill: None,
            owes_deletes: true,
        };
        table.begin(&mut transaction, publications.len() == 1).await?;
        tables.push(table);
    }
    for table in tables.iter_mut().rev() {
        table.delete_unreferenced(&mut transaction).await?;
    }
    for table in &mut tables {
        table.write(&mut transaction).await?;
    }
    for table in tables.iter_mut().rev() {
        table.delete_rest(&mut transaction).await?;
    }
    for table in &tables {
        table.store_record(&mut transaction).await?;
        totals[table.at] = Some(table.total);
    }
    transaction.commit().await?;
    Ok(totals.into_iter().flatten().collect())
}

/// Takes them in one order, which keeps two publishers from a deadlock. Gives the totals of those that an
/// earlier attempt has published.
async fn take_fences(
    transaction: &mut Transaction<'_>,
    ledger: &[Ledger<'_>],
    publications: &[Publication<'_>],
) -> SqlResult<Vec<Option<Counts>>> {
    let mut order: Vec<usize> = (0..ledger.len()).collect();
    order.sort_by_key(|at| ledger[*at].table);
    let asked = transaction
        .push_all(order.iter().map(|at| ledger[*at].select_record(Some(Lock::Exclusive))).collect());
    let mut totals = vec![None; ledger.len()];
    for (at, reply) in order.into_iter().zip(&transaction.flush().await?[asked]) {
        let (record, claim) = (ledger[at].record(reply)?, publications[at].claim);
        totals[at] = fence::published(record.as_ref(), claim);
        if totals[at].is_none() {
            fence::admit(record.as_ref(), claim)?;
        }
    }
    Ok(totals)
}

struct Publishing<'a, 'p> {
    /// Its position among the publications.
    at: usize,
    ledger: &'a Ledger<'a>,
    claim: &'a Claim,
    pending: &'a Batches<'p>,
    /// The foreign keys through which this publication's tables point at it.
    referrers: Vec<ForeignKey>,
    total: Counts,
    refill: Option<Refill<'a>>,
    /// The refill has yet to delete the rows that left the source.
    owes_deletes: bool,
}

impl Publishing<'_, '_> {
    async fn begin(&mut self, transaction: &mut Transaction<'_>, is_alone: bool) -> SqlResult<()> {
        if self.claim.method == Method::Replace {
            self.check_receipts(transaction).await?;
            if let Some(live) = try_swap(transaction, self.ledger, self.claim, is_alone).await? {
                self.refill = Some(Refill::new(transaction, self.ledger, self.claim, live).await?);
            }
        }
        Ok(())
    }

    /// Whether the batch removes rows, and so has a turn of its own.
    fn is_ordered_delete(&self, batch: &Batch) -> bool {
        let claim = self.claim;
        claim.is_linked
            && batch.op == Op::Delete
            && claim.method == Method::Merge
            && claim.shape.end_column().is_none()
    }

    /// Deleting first frees unique values for the rows that take them over.
    async fn delete_unreferenced(&mut self, transaction: &mut Transaction<'_>) -> SqlResult<()> {
        if let Some(refill) = &mut self.refill {
            if !any_referenced(transaction, &self.claim.table, &self.referrers, &refill.is_stale()).await? {
                self.total.rejected += refill.delete_stale(transaction).await?;
                self.owes_deletes = false;
            }
        } else if self.claim.is_linked {
            let mut batches = (self.pending)();
            while let Some(batch) = batches.try_next().await? {
                if self.is_ordered_delete(&batch) && !self.is_referenced(transaction, &batch).await? {
                    // `delete_rest` takes the counts from its receipt.
                    apply(transaction, self.ledger, self.claim, batch).await?;
                }
            }
        }
        Ok(())
    }

    async fn is_referenced(&self, transaction: &mut Transaction<'_>, batch: &Batch) -> SqlResult<bool> {
        let (database, name, key) = (transaction.database, &self.claim.table, self.claim.key_columns());
        let table = transaction.describe(name).await?.ok_or_else(|| gone(name))?;
        let stored = table.stored(name, &key, database.capabilities().names_ignore_case)?;
        let columns: Vec<String> =
            stored.iter().map(|part| format!("t.{}", database.quote(&part.name))).collect();
        let (schema, views) = (batch.rows.schema(), views(&batch.rows)?);
        let places: Vec<usize> = key
            .iter()
            .map(|part| schema.index_of(&part.name))
            .collect::<Result<_, _>>()
            .map_err(Fault::from)?;
        let literals = |row| {
            let parts = stored.iter().zip(&key).zip(&places);
            parts
                .map(|((stored, wanted), at)| database.literal(stored, wanted, views[*at].get(row)))
                .collect()
        };
        let keys: Vec<Vec<String>> = (0..batch.rows.num_rows()).map(literals).collect();
        for some in keys.chunks(LOOKUP_KEYS_MAX) {
            if any_referenced(transaction, name, &self.referrers, &database.key_in(&columns, some)).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn write(&mut self, transaction: &mut Transaction<'_>) -> SqlResult<()> {
        if let Some(refill) = &self.refill {
            let rejected = refill.write(transaction).await?;
            self.total.inserted = self.total.inserted.saturating_sub(rejected);
            self.total.rejected += rejected;
        }
        self.apply_pending(transaction, false).await
    }

    async fn delete_rest(&mut self, transaction: &mut Transaction<'_>) -> SqlResult<()> {
        if let Some(refill) = self.refill.as_mut().filter(|_| self.owes_deletes) {
            self.total.rejected += refill.delete_stale(transaction).await?;
        }
        if self.claim.is_linked { self.apply_pending(transaction, true).await } else { Ok(()) }
    }

    async fn apply_pending(&mut self, transaction: &mut Transaction<'_>, deletes: bool) -> SqlResult<()> {
        let mut batches = (self.pending)();
        while let Some(batch) = batches.try_next().await? {
            if self.is_ordered_delete(&batch) == deletes {
                self.total += apply(transaction, self.ledger, self.claim, batch).await?;
            }
        }
        Ok(())
    }

    async fn check_receipts(&self, transaction: &mut Transaction<'_>) -> SqlResult<()> {
        let (ledger, claim) = (self.ledger, self.claim);
        if ledger.receipted(&transaction.ask(ledger.select_receipts()).await?)? != self.total {
            return Err(SqlError::Other(fence::lost_commits(claim)));
        }
        if self.total.rejected > 0 {
            // Batches that ran side by side did not see each other's rejects.
            Quarantine::new(ledger, claim, &transaction.ask(Quarantine::select(ledger, claim)).await?)
                .check_room()?;
        }
        Ok(())
    }

    async fn store_record(&self, transaction: &mut Transaction<'_>) -> SqlResult<()> {
        let (ledger, claim) = (self.ledger, self.claim);
        if claim.method == Method::Replace {
            transaction.push_all(rejects::publish(ledger));
            transaction.push(seen::forget_all(ledger));
        } else {
            self.check_receipts(transaction).await?;
        }
        let mark = TableMark::read(&transaction.ask(TableMark::select(ledger.database, &claim.table)).await?);
        let mut record = fence::publish(claim, self.total);
        if let Some(checkpoint) = &mut record.checkpoint {
            checkpoint.table_mark = Some(mark.published(claim, self.total)?);
        }
        transaction.push(ledger.write_record(&record)?);
        Ok(())
    }
}
