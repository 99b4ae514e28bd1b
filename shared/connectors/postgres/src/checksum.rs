//! Sums that the server works out, so that rows need not travel.

use strandline_model::Result;
use strandline_model::query::{Checksum, Slice};
use strandline_model::schema::{Column, Kind};
use strandline_sql::{Dialect, Scan, query};

use crate::database::PostgresDatabase;
use crate::errors::fault;
use crate::names::quote;
use crate::types::{Wire, bare_type, wire};

/// Everything that decides how this database sorts text, on any version of the server.
const DEFAULT_COLLATION: &str = "SELECT concat_ws('/', encoding, datcollate, d ->> 'datlocprovider', \
    d ->> 'daticulocale', d ->> 'datlocale', d ->> 'datcollversion') \
    FROM pg_database, to_jsonb(pg_database) AS d WHERE datname = current_database()";

/// The type in which a column is hashed. It is built in, so that it has the same id on every server.
fn hashed_as(stored: &Column) -> &'static str {
    match stored.kind {
        Kind::Bool => "bool",
        Kind::Int16 | Kind::Int32 | Kind::Int64 => "int8",
        Kind::Float32 | Kind::Float64 => "float8",
        Kind::Decimal { .. } => "numeric",
        Kind::Bytes => "bytea",
        Kind::Uuid => "uuid",
        Kind::Date => "date",
        Kind::Time { .. } => "time",
        Kind::Timestamp { .. } => "timestamp",
        Kind::TimestampTz { .. } => "timestamptz",
        _ => "text",
    }
}

pub async fn scheme(database: &PostgresDatabase, scan: &Scan) -> Result<String> {
    let types: Vec<&str> = scan.stored.iter().map(hashed_as).collect();
    let mut scheme = format!("postgres 1: {}", types.join(","));
    for stored in &scan.stored_key {
        let position = scan.stored.iter().position(|column| column == stored);
        let is_textual = hashed_as(stored) == "text";
        let order = if is_textual { stored.type_name() } else { hashed_as(stored).to_owned() };
        scheme += &format!("; key {position:?} {order}");
        if is_textual && !order.ends_with(" \"C\"") {
            scheme += &format!(
                " {}",
                query(database, vec![DEFAULT_COLLATION.to_owned()]).await?[0].text().unwrap_or_default()
            );
        }
    }
    Ok(scheme)
}

/// Hashes each row's binary form, which costs the server much less than its text.
pub async fn of_values(database: &PostgresDatabase, scan: &Scan, slice: &Slice) -> Result<Checksum> {
    let hashed = |stored: &Column| match wire(stored) {
        Wire::Spelt => database.selected(stored, stored),
        // A cast to text would drop the padding.
        _ if bare_type(stored) == "character" => format!("textin(bpcharout({}))", quote(&stored.name)),
        _ => format!("{}::{}", quote(&stored.name), hashed_as(stored)),
    };
    let row: Vec<String> = scan.stored.iter().map(hashed).collect();
    let hash = format!("hash_array_extended(ARRAY[record_send(ROW({}))], 0)", row.join(", "));
    sum(database, scan, &hash, &scan.within(database, slice)?).await
}

/// Every write gives a row a new place or a new writer. A view's rows have neither.
pub async fn of_versions(database: &PostgresDatabase, scan: &Scan) -> Result<Option<Checksum>> {
    if scan.table.estimated_rows.is_none() {
        return Ok(None);
    }
    // The difference of two ages is the writer's id as a number, with no detour through text.
    let hash = "hashtidextended(ctid, (SELECT age('3'::xid))::int8 - age(xmin))";
    sum(database, scan, hash, &[]).await.map(Some)
}

/// A prepared statement keeps the user's filter from being more than one statement.
async fn sum(database: &PostgresDatabase, scan: &Scan, hash: &str, within: &[String]) -> Result<Checksum> {
    let (from, condition) = (&scan.from, scan.where_clause(within));
    let sql = format!("SELECT count(*), coalesce(sum({hash}), 0)::text FROM {from}{condition}");
    let connection = database.pool.get().await?;
    let row = connection.query_typed_one(&sql, &[]).await.map_err(|error| fault(&error))?;
    connection.recycle();
    Ok(Checksum { rows: row.get::<_, i64>(0).unsigned_abs(), digest: row.get(1) })
}
