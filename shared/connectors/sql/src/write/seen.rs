//! The index of what each log has delivered. See [`strandline_model::dedup`].

use std::collections::{HashMap, HashSet};

use strandline_data::{BatchBuilder, Fault, Result, Value};
use strandline_model::dedup::Seen;

use super::ledger::{Ledger, SEEN};
use super::transaction::Transaction;
use crate::{Reply, SqlResult, Step};

const IDENTITIES_PER_STATEMENT: usize = 5000;

pub fn halves(fingerprint: u128) -> [i64; 2] {
    [(fingerprint >> 64) as i64, fingerprint as i64]
}

fn whole(high: i64, low: i64) -> u128 {
    u128::from(high as u64) << 64 | u128::from(low as u64)
}

fn entries(ledger: &Ledger<'_>) -> String {
    format!("{} WHERE table_id = {}", ledger.quoted(&SEEN), ledger.table_id() as i64)
}

/// Conditions that find these identities by their high halves, and so, very rarely, others too.
pub fn among(identities: &[u128]) -> impl Iterator<Item = String> {
    identities.chunks(IDENTITIES_PER_STATEMENT).map(|some| {
        let highs: Vec<String> = some.iter().map(|identity| halves(*identity)[0].to_string()).collect();
        format!("identity_high IN ({})", highs.join(","))
    })
}

pub fn forget_all(ledger: &Ledger<'_>) -> String {
    format!("DELETE FROM {}", entries(ledger))
}

pub fn select(ledger: &Ledger<'_>, condition: &str) -> String {
    let columns: Vec<&str> = SEEN.columns[1..].iter().map(|(name, _)| *name).collect();
    format!("SELECT {} FROM {} AND {condition}", columns.join(", "), entries(ledger))
}

/// Reads the reply to [`select`].
pub fn parse(reply: &Reply) -> Result<Vec<(u128, Seen)>> {
    let entry = |row: &Vec<Option<String>>| {
        let number = |at: usize| row.get(at)?.as_ref()?.parse::<i64>().ok();
        let (delivered, met, epoch) = (number(4)? as u64, number(5)? as u64, number(6)? as u64);
        let seen =
            Seen { version: whole(number(2)?, number(3)?), delivered, met, epoch, key: row.get(7)?.clone() };
        Some((whole(number(0)?, number(1)?), seen))
    };
    let damaged = || Fault::permanent("a row of _strandline_seen cannot be read", "run `strandline reset`");
    reply.rows.iter().map(|row| entry(row).ok_or_else(damaged)).collect()
}

pub async fn look_up(
    transaction: &mut Transaction<'_>,
    ledger: &Ledger<'_>,
    identities: &[u128],
) -> SqlResult<HashMap<u128, Seen>> {
    let at = transaction.push_all(among(identities).map(|condition| select(ledger, &condition)).collect());
    let mut found = HashMap::new();
    for reply in &transaction.flush().await?[at] {
        found.extend(parse(reply)?);
    }
    Ok(found)
}

/// `found` is what [`look_up`] gave for the same identities.
pub fn remember(
    transaction: &mut Transaction<'_>,
    ledger: &Ledger<'_>,
    mut found: HashMap<u128, Seen>,
    mut changed: Vec<(u128, Seen)>,
) -> Result<()> {
    let replaced: Vec<u128> = changed
        .iter()
        .map(|(identity, _)| *identity)
        .filter(|identity| found.remove(identity).is_some())
        .collect();
    transaction.push_all(
        among(&replaced)
            .map(|condition| format!("DELETE FROM {} AND {condition}", entries(ledger)))
            .collect(),
    );
    // The delete also takes any neighbour that shares a high half.
    let highs: HashSet<i64> = replaced.iter().map(|identity| halves(*identity)[0]).collect();
    changed.extend(found.into_iter().filter(|(identity, _)| highs.contains(&halves(*identity)[0])));
    if changed.is_empty() {
        return Ok(());
    }
    let from = SEEN.columns();
    let mut rows = BatchBuilder::new(&from);
    let table_id = ledger.table_id() as i64;
    for (identity, seen) in &changed {
        let counts = [seen.delivered, seen.met, seen.epoch].map(|count| count as i64);
        let numbers =
            [table_id].into_iter().chain(halves(*identity)).chain(halves(seen.version)).chain(counts);
        let values = numbers.map(Value::Int).chain([seen.key.as_deref().map_or(Value::Null, Value::Text)]);
        values.enumerate().try_for_each(|(at, value)| rows.push(at, value)).map_err(Fault::bug)?;
        rows.end_row();
    }
    let into = ledger.database.stores_all(&from, &SEEN.key());
    transaction.push_step(Step::Load { table: ledger.quoted(&SEEN), into, from, rows: rows.finish()? });
    Ok(())
}
