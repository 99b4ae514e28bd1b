//! State in one SQLite file.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, Statement, TransactionBehavior, params};
use strandline_data::{Fault, Instant, Result};
use strandline_ports::{Item, Key, Scan, State};
use strandline_stored::format::FORMAT;

use crate::locked;

const SCHEMA: &str = "
    CREATE TABLE store (identity TEXT NOT NULL);
    CREATE TABLE items (
        part TEXT NOT NULL, sort TEXT NOT NULL, version INTEGER NOT NULL, body TEXT NOT NULL, expires_micros INTEGER,
        PRIMARY KEY (part, sort));
    CREATE INDEX items_by_expiry ON items (expires_micros) WHERE expires_micros IS NOT NULL;";

const GET: &str = "SELECT part, sort, version, body, expires_micros FROM items WHERE part = ?1 AND sort = ?2";
const CREATE: &str = "INSERT INTO items VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING";
const UPDATE: &str = "UPDATE items SET version = ?3, body = ?4, expires_micros = ?5
    WHERE part = ?1 AND sort = ?2 AND version = ?3 - 1";
const REPLACE: &str = "REPLACE INTO items VALUES (?1, ?2, ?3, ?4, ?5)";
const DELETE: &str = "DELETE FROM items WHERE part = ?1 AND sort = ?2";
const LIST: &str = "SELECT part, sort, version, body, expires_micros FROM items
    WHERE part = ?1 AND sort >= ?2 AND sort < CAST(?3 AS TEXT) AND sort IS NOT ?4 ORDER BY sort";

/// Calls run on the caller's thread: each is shorter than a hand-over to another, and a handler that is
/// dropped leaves no write in flight.
pub struct SqliteState {
    connection: Mutex<Connection>,
    path: PathBuf,
    identity: String,
}

impl SqliteState {
    /// `identity` names a new store. One that exists keeps the name that it was given.
    pub fn open(path: &Path, identity: &str) -> Result<Self> {
        let failed = |error| fault(path, &error);
        let mut connection = Connection::open(path).map_err(failed)?;
        let format = prepare(&mut connection, identity).map_err(failed)?;
        if format > FORMAT {
            let cause =
                format!("{} has format {format}, and this Strandline reads up to {FORMAT}", path.display());
            return Err(Fault::permanent(cause, "upgrade Strandline"));
        }
        let identity =
            connection.query_row("SELECT identity FROM store", [], |row| row.get(0)).map_err(failed)?;
        Ok(Self { connection: Mutex::new(connection), path: path.to_owned(), identity })
    }

    pub fn purge_expired(&self, now: Instant) -> Result<()> {
        let purge = "DELETE FROM items WHERE expires_micros < ?1";
        self.with(|connection| connection.execute(purge, [now.timestamp_micros()]).map(drop))
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&mut locked(&self.connection)).map_err(|error| fault(&self.path, &error))
    }

    /// Runs one statement for each value, in one transaction.
    fn for_each<T>(
        &self,
        sql: &str,
        values: &[T],
        run: fn(&mut Statement, &T) -> rusqlite::Result<usize>,
    ) -> Result<()> {
        self.with(|connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for value in values {
                run(&mut *transaction.prepare_cached(sql)?, value)?;
            }
            transaction.commit()
        })
    }
}

#[async_trait]
impl State for SqliteState {
    fn identity(&self) -> &str {
        &self.identity
    }

    async fn get(&self, key: &Key) -> Result<Option<Item>> {
        self.with(|connection| {
            connection.prepare_cached(GET)?.query_row([&key.partition, &key.sort], read).optional()
        })
    }

    async fn put(&self, item: Item) -> Result<bool> {
        let sql = if item.version == 1 { CREATE } else { UPDATE };
        self.with(|connection| Ok(write(&mut *connection.prepare_cached(sql)?, &item)? == 1))
    }

    async fn put_all(&self, items: Vec<Item>) -> Result<()> {
        self.for_each(REPLACE, &items, write)
    }

    async fn list(&self, scan: Scan<'_>) -> Result<Vec<Item>> {
        // No UTF-8 holds the byte 0xFF, so this is above every key that has the prefix.
        let end = [scan.prefix.as_bytes(), &[0xFF]].concat();
        let (from, below) = match scan.after {
            Some(after) if scan.descending => (scan.prefix, after.as_bytes().min(&end)),
            Some(after) => (after.max(scan.prefix), &end[..]),
            None => (scan.prefix, &end[..]),
        };
        let sql = format!("{LIST} {}", if scan.descending { "DESC" } else { "ASC" });
        self.with(|connection| {
            let mut statement = connection.prepare_cached(&sql)?;
            let items = statement.query_map(params![scan.partition, from, below, scan.after], read)?;
            items.take(scan.limit.unwrap_or(usize::MAX)).collect()
        })
    }

    async fn delete_all(&self, keys: Vec<Key>) -> Result<()> {
        self.for_each(DELETE, &keys, |statement, key| statement.execute([&key.partition, &key.sort]))
    }
}

/// Sets the connection up, creates the tables in a new file, and returns the file's format.
fn prepare(connection: &mut Connection, identity: &str) -> rusqlite::Result<u32> {
    connection.busy_timeout(Duration::from_secs(30))?;
    // A power cut may undo the last writes. The target's own record is the truth, so no row is lost by that.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL")?;
    let format = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format != 0 {
        return Ok(format);
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(SCHEMA)?;
    transaction.execute("INSERT INTO store VALUES (?1)", [identity])?;
    transaction.pragma_update(None, "user_version", FORMAT)?;
    transaction.commit().map(|()| FORMAT)
}

fn read(row: &Row) -> rusqlite::Result<Item> {
    Ok(Item {
        key: Key { partition: row.get(0)?, sort: row.get(1)? },
        version: row.get::<_, i64>(2)?.cast_unsigned(),
        body: row.get(3)?,
        expires: row.get::<_, Option<i64>>(4)?.and_then(Instant::from_timestamp_micros),
    })
}

fn write(statement: &mut Statement, item: &Item) -> rusqlite::Result<usize> {
    let expires = item.expires.map(|expires| expires.timestamp_micros());
    statement.execute(params![
        item.key.partition,
        item.key.sort,
        item.version.cast_signed(),
        item.body,
        expires
    ])
}

fn fault(path: &Path, error: &rusqlite::Error) -> Fault {
    let cause = format!("the state in {} cannot be used ({error})", path.display());
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => Fault::transient(cause, "close the program that is holding it"),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            Fault::permanent(cause, "remove its folder; the next run takes its watermarks from the target")
        }
        _ => Fault::permanent(cause, crate::CHECK_THE_DISK),
    }
}
