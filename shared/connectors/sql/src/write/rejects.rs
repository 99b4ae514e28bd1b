//! The quarantine: bad rows with their reasons.

use std::collections::{BTreeMap, HashSet};

use strandline_data::digest::long_hash;
use strandline_data::{
    BatchBuilder, Column, Fault, KeyText, RecordBatch, Result, Value, key_text, text, views,
};
use strandline_model::{Claim, Method, Reject};

use super::ledger::{Ledger, REJECTS};
use super::transaction::Transaction;
use crate::pages::reject_of;
use crate::{Reply, Step};

fn entries(ledger: &Ledger<'_>, published: bool) -> String {
    format!("{} WHERE {} AND published = {}", ledger.quoted(&REJECTS), ledger.own(), u8::from(published))
}

pub fn remove_all(ledger: &Ledger<'_>) -> String {
    format!("DELETE FROM {}", entries(ledger, true))
}

pub fn remove_unpublished(ledger: &Ledger<'_>) -> String {
    format!("DELETE FROM {}", entries(ledger, false))
}

/// Leaves only the full load's own rejects.
pub fn publish(ledger: &Ledger<'_>) -> Vec<String> {
    vec![
        remove_all(ledger),
        format!("UPDATE {} SET published = 1 WHERE {}", ledger.quoted(&REJECTS), ledger.own()),
    ]
}

pub fn select_keys(ledger: &Ledger<'_>) -> String {
    format!("SELECT row_key FROM {}", entries(ledger, true))
}

/// Rows without a key are left out.
pub fn keys(reply: &Reply) -> Vec<KeyText> {
    let keys =
        reply.rows.iter().flatten().flatten().filter_map(|text| serde_json::from_str::<KeyText>(text).ok());
    keys.filter(|key| !key.is_empty()).collect()
}

pub fn reject_row(
    claim: &Claim,
    columns: &[Column],
    rows: &RecordBatch,
    row: usize,
    column: Option<String>,
    reason: String,
) -> Result<Reject> {
    let cells: Vec<_> = views(rows)?.iter().map(|view| text::to_string(view.get(row))).collect();
    Ok(reject_of(columns, &claim.key_columns(), &cells, column, reason))
}

fn key_json(key: &KeyText) -> String {
    serde_json::json!(key).to_string()
}

/// What one transaction adds to a table's quarantine and clears from it.
pub struct Quarantine<'a> {
    ledger: &'a Ledger<'a>,
    claim: &'a Claim,
    held: HashSet<String>,
    cleared: Vec<String>,
    added: BTreeMap<String, Reject>,
}

impl<'a> Quarantine<'a> {
    pub fn select(ledger: &Ledger<'_>, claim: &Claim) -> String {
        format!("SELECT reject_id FROM {}", entries(ledger, claim.method != Method::Replace))
    }

    /// `held` is the reply to [`select`](Self::select).
    pub fn new(ledger: &'a Ledger<'a>, claim: &'a Claim, held: &Reply) -> Self {
        let held = held.rows.iter().flatten().flatten().cloned().collect();
        Self { ledger, claim, held, cleared: Vec::new(), added: BTreeMap::new() }
    }

    /// Clears the entries of these rows. Those that are still bad are added again.
    pub fn clear(&mut self, columns: &[Column], rows: &RecordBatch) -> Result<()> {
        let key = self.claim.key_columns();
        for row in 0..rows.num_rows() {
            if self.held.is_empty() {
                break;
            }
            let identity = if key.is_empty() {
                reject_row(self.claim, columns, rows, row, None, String::new())?.row
            } else {
                key_json(&key_text(rows, &key, row)?)
            };
            let id = long_hash(&identity);
            self.cleared.extend(self.held.take(&id));
        }
        Ok(())
    }

    /// Fails where there is no quarantine, or no room in it.
    pub fn add(&mut self, reject: Reject) -> Result<()> {
        let fault = reject.to_fault(&self.claim.key_columns());
        if self.claim.quarantine_max.is_none() {
            return Err(fault);
        }
        let id =
            if reject.key.is_empty() { long_hash(&reject.row) } else { long_hash(&key_json(&reject.key)) };
        self.cleared.extend(self.held.take(&id));
        self.added.insert(id, reject);
        self.check_room()
            .map_err(|full| Fault { cause: format!("{}; the last is {}", full.cause, fault.cause), ..full })
    }

    pub fn check_room(&self) -> Result<()> {
        match self.claim.quarantine_max {
            Some(max) if (self.held.len() + self.added.len()) as u64 > max => Err(Fault::permanent(
                format!("{} has more than {max} bad rows", self.claim.table),
                "fix the rows or the table, or raise `max_bad_rows`",
            )),
            _ => Ok(()),
        }
    }

    pub fn store(self, transaction: &mut Transaction<'_>) -> Result<()> {
        let (ledger, published) = (self.ledger, self.claim.method != Method::Replace);
        if !self.cleared.is_empty() {
            let ids: Vec<String> = self.cleared.iter().map(|id| ledger.database.string(id)).collect();
            transaction.push(format!(
                "DELETE FROM {} AND reject_id IN ({})",
                entries(ledger, published),
                ids.join(", ")
            ));
        }
        if self.added.is_empty() {
            return Ok(());
        }
        let from = REJECTS.columns();
        let mut rows = BatchBuilder::new(&from);
        for (id, reject) in &self.added {
            let (key, reason) = (key_json(&reject.key), reject.reason.replace('\0', ""));
            let values = [
                Value::Text(&ledger.name),
                Value::Int(published.into()),
                Value::Text(id),
                Value::Text(&key),
                reject.column.as_deref().map_or(Value::Null, Value::Text),
                Value::Text(&reason),
                Value::Text(&reject.row),
                Value::Text(&self.claim.run),
                Value::TimestampTz(self.claim.now.timestamp_micros()),
            ];
            values
                .into_iter()
                .enumerate()
                .try_for_each(|(at, value)| rows.push(at, value))
                .map_err(Fault::bug)?;
            rows.end_row();
        }
        let into = ledger.database.stores_all(&from, &REJECTS.key());
        transaction.push_step(Step::Load {
            table: ledger.quoted(&REJECTS),
            into,
            from,
            rows: rows.finish()?,
        });
        Ok(())
    }
}
