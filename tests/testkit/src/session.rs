//! One connection to any of the three databases, with values as text.

use std::error::Error;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, mpsc};
use std::time::Duration;

use mysql_async::prelude::Queryable;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::ValueRef;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::SimpleQueryMessage;

/// `None` is SQL's NULL. Bytes that are not UTF-8, and SQLite's blobs, read `\x00ff` as in PostgreSQL.
pub type Row = Vec<Option<String>>;

type Attempt<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// It keeps its settings and its open transaction from call to call.
pub struct Session(Connection);

enum Connection {
    Postgres(Arc<tokio_postgres::Client>),
    Mariadb(Arc<tokio::sync::Mutex<mysql_async::Conn>>),
    Sqlite(Mutex<rusqlite::Connection>),
}

impl Session {
    #[track_caller]
    pub fn open(url: &str) -> Self {
        match connect(url.to_owned()) {
            Ok(connection) => Self(connection),
            Err(error) => panic!("cannot reach {url}: {error:?}"),
        }
    }

    /// Runs one statement or several, and gives the rows of them all, or the database's complaint.
    pub fn try_rows(&self, sql: &str) -> Result<Vec<Row>, String> {
        let rows = match &self.0 {
            Connection::Postgres(client) => block_on(ask_postgres(client.clone(), sql.to_owned())),
            Connection::Mariadb(connection) => block_on(ask_mariadb(connection.clone(), sql.to_owned())),
            Connection::Sqlite(file) => ask_sqlite(&file.lock().unwrap_or_else(PoisonError::into_inner), sql),
        };
        rows.map_err(|error| error.source().map_or(error.to_string(), |cause| format!("{error}: {cause}")))
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Row> {
        match self.try_rows(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{error}\nin: {sql:.2000}"),
        }
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.rows(sql);
    }

    /// Each row as `1|text|NULL`. Use `rows` to tell NULL from the word.
    #[track_caller]
    pub fn lines(&self, sql: &str) -> Vec<String> {
        let line =
            |row: &Row| row.iter().map(|v| v.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join("|");
        self.rows(sql).iter().map(line).collect()
    }

    /// The only row, written as in `lines`.
    #[track_caller]
    pub fn value(&self, sql: &str) -> String {
        let mut lines = self.lines(sql);
        assert_eq!(lines.len(), 1, "expected one row from: {sql}");
        lines.remove(0)
    }

    /// The rows in `from`, which is SQL: `orders`, or `orders WHERE id > 3`.
    #[track_caller]
    pub fn count(&self, from: &str) -> usize {
        self.value(&format!("SELECT count(*) FROM {from}")).parse().expect("a count is a number")
    }
}

/// The work runs on a runtime of its own, so that the caller may be inside another.
fn block_on<T: Send + 'static>(work: impl Future<Output = Attempt<T>> + Send + 'static) -> Attempt<T> {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime")
    });
    let (sender, receiver) = mpsc::channel();
    RUNTIME.spawn(async move { sender.send(work.await) });
    receiver.recv()?
}

fn connect(url: String) -> Attempt<Connection> {
    if let Some(path) = url.strip_prefix("sqlite:") {
        let file = rusqlite::Connection::open(path)?;
        file.busy_timeout(Duration::from_secs(120))?;
        file.pragma_update(None, "synchronous", "off")?;
        return Ok(Connection::Sqlite(file.into()));
    }
    block_on(async move {
        if url.starts_with("postgres") {
            let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await?;
            tokio::spawn(connection);
            return Ok(Connection::Postgres(client.into()));
        }
        let options = mysql_async::OptsBuilder::from_opts(mysql_async::Opts::from_url(&url)?);
        let connection = mysql_async::Conn::new(options.prefer_socket(false)).await?;
        Ok(Connection::Mariadb(Arc::new(connection.into())))
    })
}

async fn ask_postgres(client: Arc<tokio_postgres::Client>, sql: String) -> Attempt<Vec<Row>> {
    let rows = client.simple_query(&sql).await?.into_iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|i| row.get(i).map(str::to_owned)).collect()),
        _ => None,
    });
    Ok(rows.collect())
}

async fn ask_mariadb(
    connection: Arc<tokio::sync::Mutex<mysql_async::Conn>>,
    sql: String,
) -> Attempt<Vec<Row>> {
    let text = |value| match value {
        mysql_async::Value::Bytes(bytes) => {
            Some(String::from_utf8(bytes).unwrap_or_else(|e| hex(e.as_bytes())))
        }
        _ => None,
    };
    let mut connection = connection.lock().await;
    let mut results = connection.query_iter(sql).await?;
    let mut rows = Vec::new();
    while !results.is_empty() {
        rows.extend(results.map(|row| row.unwrap().into_iter().map(text).collect::<Row>()).await?);
    }
    results.drop_result().await?;
    Ok(rows)
}

fn ask_sqlite(file: &rusqlite::Connection, sql: &str) -> Attempt<Vec<Row>> {
    let mut statements = rusqlite::Batch::new(file, sql);
    let mut rows = Vec::new();
    while let Some(mut statement) = statements.next()? {
        let width = statement.column_count();
        let mut found = statement.raw_query();
        while let Some(row) = found.next()? {
            rows.push((0..width).map(|i| sqlite_text(row.get_ref_unwrap(i))).collect());
        }
    }
    Ok(rows)
}

fn sqlite_text(value: ValueRef) -> Option<String> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(format!("{number:?}")),
        ValueRef::Text(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
        ValueRef::Blob(bytes) => Some(hex(bytes)),
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold("\\x".to_owned(), |text, byte| text + &format!("{byte:02x}"))
}
