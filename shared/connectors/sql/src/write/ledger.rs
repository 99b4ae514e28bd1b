//! The bookkeeping tables, which live in the schema of the tables that they speak of.

use strandline_data::{Column, Result, TableName, ValueType};
use strandline_model::{Claim, Counts, OWN_PREFIX, TableRecord};
use strandline_stored::{Stored, format};
use xxhash_rust::xxh3::xxh3_64;

use super::ddl;
use super::transaction::Transaction;
use crate::{Database, Lock, Reply, SqlResult, Swap};

/// A bookkeeping table's shape.
pub struct LedgerTable {
    pub name: &'static str,
    pub columns: &'static [(&'static str, ValueType)],
    /// How many of the first columns are the primary key.
    pub key_columns: usize,
}

impl LedgerTable {
    pub fn columns(&self) -> Vec<Column> {
        let column = |(at, (name, kind)): (usize, &(&str, ValueType))| Column {
            nullable: at >= self.key_columns,
            ..Column::new(*name, kind.clone())
        };
        self.columns.iter().enumerate().map(column).collect()
    }

    pub fn key(&self) -> Vec<String> {
        self.columns[..self.key_columns].iter().map(|(name, _)| (*name).to_owned()).collect()
    }
}

pub const NAME: ValueType = ValueType::Text { length: Some(255) };
pub const ID: ValueType = ValueType::Text { length: Some(64) };

pub const RECORDS: LedgerTable = LedgerTable {
    name: "tables",
    columns: &[("table_name", NAME), ("record", ValueType::TEXT)],
    key_columns: 1,
};
pub const RECEIPTS: LedgerTable = LedgerTable {
    name: "receipts",
    columns: &[("table_name", NAME), ("batch", ID), ("counts", ValueType::TEXT)],
    key_columns: 2,
};

/// `published` is 0 while the full load that found the row has not been published.
pub const REJECTS: LedgerTable = LedgerTable {
    name: "rejects",
    columns: &[
        ("table_name", NAME),
        ("published", ValueType::Int64),
        ("reject_id", ID),
        ("row_key", ValueType::TEXT),
        ("column_name", ValueType::TEXT),
        ("reason", ValueType::TEXT),
        ("row_data", ValueType::TEXT),
        ("run_id", ValueType::TEXT),
        ("rejected_at", ValueType::TIMESTAMP_TZ),
    ],
    key_columns: 3,
};

/// A 128-bit fingerprint is two signed halves, which every system stores small and compares alike.
pub const SEEN: LedgerTable = LedgerTable {
    name: "seen",
    columns: &[
        ("table_id", ValueType::Int64),
        ("identity_high", ValueType::Int64),
        ("identity_low", ValueType::Int64),
        ("version_high", ValueType::Int64),
        ("version_low", ValueType::Int64),
        ("delivered", ValueType::Int64),
        ("met", ValueType::Int64),
        ("epoch", ValueType::Int64),
        ("row_key", ValueType::TEXT),
    ],
    key_columns: 3,
};

/// The ledger's entries for one table.
pub struct Ledger<'a> {
    pub database: &'a dyn Database,
    pub table: &'a TableName,
    /// The table's name in the ledger.
    pub name: String,
}

impl<'a> Ledger<'a> {
    /// Without a `name`, the table goes by its own, in lower case where the system may ignore case.
    pub fn new(database: &'a dyn Database, table: &'a TableName, name: Option<String>) -> Self {
        let folds = database.capabilities().names_ignore_case;
        let name = name.unwrap_or_else(|| if folds { table.name.to_lowercase() } else { table.name.clone() });
        Self { database, table, name }
    }

    pub fn of(database: &'a dyn Database, claim: &'a Claim) -> Self {
        Self::new(database, &claim.table, claim.ledger_name.clone())
    }

    /// Stands for the table where its name would be too long.
    pub fn table_id(&self) -> u64 {
        xxh3_64(self.name.as_bytes())
    }

    fn beside(&self, name: &str) -> TableName {
        TableName { schema: self.table.schema.clone(), name: format!("{OWN_PREFIX}_{name}") }
    }

    pub fn quoted(&self, ledger_table: &LedgerTable) -> String {
        self.database.qualified(&self.beside(ledger_table.name))
    }

    /// The condition for this table's entries.
    pub fn own(&self) -> String {
        format!("table_name = {}", self.database.string(&self.name))
    }

    /// One set of names serves every claim, because only the holder of the fence may touch them.
    pub fn swap(&self) -> Swap {
        let named = |role: &str| self.beside(&format!("{role}_{:016x}", self.table_id()));
        Swap { live: self.table.clone(), unpublished: named("new"), retired: named("old") }
    }

    pub async fn create(&self) -> SqlResult<()> {
        let mut statements = self.database.prepare_schema(self.table.schema.as_deref());
        for ledger_table in [&RECORDS, &RECEIPTS, &REJECTS, &SEEN] {
            let stored = self.database.stores_all(&ledger_table.columns(), &ledger_table.key());
            let table = format!("IF NOT EXISTS {}", self.quoted(ledger_table));
            statements.push(ddl::create_table(self.database, &table, &stored, &ledger_table.key()));
        }
        let mut transaction = Transaction::begin(self.database).await?;
        transaction.define(self.table, statements).await?;
        transaction.commit().await
    }

    /// Gives a table that has no record a row to lock.
    pub fn reserve_record(&self) -> String {
        self.database.insert_if_absent(
            &self.quoted(&RECORDS),
            "table_name",
            &self.database.string(&self.name),
        )
    }

    pub fn select_record(&self, lock: Option<Lock>) -> String {
        let lock = lock.map_or("", |lock| self.database.lock_clause(lock));
        format!("SELECT record FROM {} WHERE {} {lock}", self.quoted(&RECORDS), self.own())
    }

    pub fn record(&self, reply: &Reply) -> Result<Option<TableRecord>> {
        reply
            .text()
            .map(|text| TableRecord::decode(&format!("the target's record of {}", self.table), text))
            .transpose()
    }

    pub fn write_record(&self, record: &TableRecord) -> Result<String> {
        let text = self.database.string(&record.encode()?);
        Ok(format!("UPDATE {} SET record = {text} WHERE {}", self.quoted(&RECORDS), self.own()))
    }

    /// A second worker with the same batch waits here until the first has ended.
    pub fn reserve_receipt(&self, batch: &str) -> String {
        let values = format!("{}, {}", self.database.string(&self.name), self.database.string(batch));
        self.database.insert_if_absent(&self.quoted(&RECEIPTS), "table_name, batch", &values)
    }

    fn of_batch(&self, batch: &str) -> String {
        format!("{} AND batch = {}", self.own(), self.database.string(batch))
    }

    pub fn select_receipt(&self, batch: &str) -> String {
        format!("SELECT counts FROM {} WHERE {}", self.quoted(&RECEIPTS), self.of_batch(batch))
    }

    pub fn receipt(&self, reply: &Reply) -> Result<Option<Counts>> {
        reply.text().map(|text| format::decode(&format!("a receipt of {}", self.table), text)).transpose()
    }

    pub fn write_receipt(&self, batch: &str, counts: Counts) -> Result<String> {
        let text = self.database.string(&format::encode(&counts)?);
        Ok(format!("UPDATE {} SET counts = {text} WHERE {}", self.quoted(&RECEIPTS), self.of_batch(batch)))
    }

    pub fn select_receipts(&self) -> String {
        format!("SELECT counts FROM {} WHERE {}", self.quoted(&RECEIPTS), self.own())
    }

    /// The sum of the reply to [`select_receipts`](Self::select_receipts).
    pub fn receipted(&self, reply: &Reply) -> Result<Counts> {
        let (what, mut sum) = (format!("a receipt of {}", self.table), Counts::default());
        for text in reply.rows.iter().flatten().flatten() {
            sum += format::decode(&what, text)?;
        }
        Ok(sum)
    }

    pub fn remove_receipts(&self) -> String {
        format!("DELETE FROM {} WHERE {}", self.quoted(&RECEIPTS), self.own())
    }
}
