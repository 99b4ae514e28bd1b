//! `cargo run --release -p strandline-salesforce --example decode_benchmark`
//!
//! Times decoding against parsing into `serde_json::Value`, after reading 100,000 and then a million rows
//! over HTTP to show the peak of memory. It needs Linux, for `/proc`.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, iter};

use axum::Json;
use axum::extract::Path;
use axum::routing::{get, post};
use futures::TryStreamExt;
use serde_json::{Value, json};
use strandline_config::endpoint;
use strandline_config::endpoint::{Grant, Reference};
use strandline_conformance::{Result, async_trait, rows};
use strandline_data::{Fault, Secret};
use strandline_local::{SqliteState, SystemClock};
use strandline_model::{DescribeOptions, Purpose, Query};
use strandline_ports::{Read, ReadOptions, Secrets, Source};
use strandline_salesforce::Salesforce;
use strandline_salesforce::decode::{Fields, Pager, json};

const PAGE_ROWS: usize = 2_000;
const ROUNDS: usize = 5;
const OPTIONS: ReadOptions = ReadOptions { rows_max: 100_000, bytes_max: 4 << 20, resumable: true };
/// Five of each follow the Id.
const TYPES: [&str; 10] = [
    "string",
    "picklist",
    "textarea",
    "email",
    "reference",
    "boolean",
    "int",
    "currency",
    "date",
    "datetime",
];

fn fields() -> impl Iterator<Item = (String, &'static str)> {
    let custom = TYPES.into_iter().cycle().take(50).enumerate();
    iter::once(("Id".to_owned(), "id")).chain(custom.map(|(at, kind)| (format!("Field_{at}__c"), kind)))
}

/// One value in seven is null.
fn value(kind: &str, n: usize) -> String {
    match kind {
        "id" | "reference" => format!("\"a01B{n:011}IAK\""),
        _ if n.is_multiple_of(7) => "null".to_owned(),
        "textarea" => format!(r#""Called on day {n}.\nAsked for \"the usual\" in Köln""#),
        "boolean" => n.is_multiple_of(2).to_string(),
        "int" => (n % 5000).to_string(),
        "currency" => format!("{}.{}", n * 13, n % 100),
        "date" => format!("\"2024-{:02}-{:02}\"", n % 12 + 1, n % 28 + 1),
        "datetime" => format!("\"2024-03-{:02}T18:{:02}:42.000+0000\"", n % 28 + 1, n % 60),
        _ => format!("\"{kind} {n}\""),
    }
}

/// The page that has `left` more after it.
fn page(left: usize) -> String {
    let record = |row: usize| {
        let cells =
            fields().enumerate().map(|(at, (name, kind))| format!(",\"{name}\":{}", value(kind, row + at)));
        let url = format!("/services/data/v62.0/sobjects/Wide__c/a01B{row:011}IAK");
        format!(r#"{{"attributes":{{"type":"Wide__c","url":"{url}"}}{}}}"#, cells.collect::<String>())
    };
    let records: Vec<_> = (left * PAGE_ROWS..).take(PAGE_ROWS).map(record).collect();
    let next = format!("/services/data/v62.0/query/{}", left.saturating_sub(1));
    format!(r#"{{"done":{},"nextRecordsUrl":"{next}","records":[{}]}}"#, left == 0, records.join(","))
}

struct NoSecrets;

#[async_trait]
impl Secrets for NoSecrets {
    async fn read(&self, _: &Reference) -> Result<Secret, Fault> {
        Err(Fault::bug("client credentials read no secret"))
    }

    async fn write(&self, _: &Reference, _: &Secret) -> Result<(), Fault> {
        Err(Fault::bug("client credentials write no secret"))
    }
}

/// An org that makes each page when it is asked for, as the simulator's stored rows would hide our memory.
async fn org(pages: usize, folder: &std::path::Path) -> Result<Arc<dyn Source>> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let fields: Vec<_> = fields().map(|(name, kind)| json!({"name": name, "type": kind})).collect();
    let router = axum::Router::new()
        .route("/services/oauth2/token", post(Json(json!({"access_token": "t", "instance_url": url}))))
        .route(
            "/services/data/v62.0/sobjects/Wide__c/describe",
            get(Json(json!({"name": "Wide__c", "fields": fields}))),
        )
        .route("/services/data/v62.0/queryAll", get(async move || page(pages - 1)))
        .route("/services/data/v62.0/query/{left}", get(async |Path(left)| page(left)));
    tokio::spawn(axum::serve(listener, router).into_future());
    let (client_id, grant) =
        (Secret::new("id"), Grant::ClientCredentials { client_secret: Secret::new("secret") });
    let endpoint = endpoint::Salesforce {
        url,
        client_id,
        grant,
        api_version: None,
        sandbox: None,
        api_limit_percent: 90,
    };
    let state = Arc::new(SqliteState::open(&folder.join("state.db"), "benchmark")?);
    Ok(Salesforce::new(&endpoint, Arc::new(NoSecrets), state, Arc::new(SystemClock::default()))?.source())
}

async fn read(pages: usize) -> Result<Query> {
    let folder = tempfile::tempdir()?;
    let source = org(pages, folder.path()).await?;
    let columns = source.describe("Wide__c", DescribeOptions::default()).await?.columns;
    let query = Query { purpose: Purpose::Increment, ..rows::query("Wide__c", &columns, &columns[..1]) };
    let slice = source.split(&query, 1, 1).await?.slices.remove(0);
    let count =
        async |rows, read| Ok(if let Read::Page(page) = read { rows + page.rows.num_rows() } else { rows });
    let rows = source.read(&query, &slice, OPTIONS).await?.try_fold(0, count).await?;
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or_default();
    println!("peak memory after {rows} rows: {}", peak.trim());
    Ok(query)
}

/// This thread's least CPU time over the rounds.
fn cpu_time<T>(bodies: &[String], work: impl Fn(&[u8]) -> Result<T>) -> Result<Duration> {
    let spent = || -> Result<u64> {
        Ok(fs::read_to_string("/proc/thread-self/schedstat")?
            .split(' ')
            .next()
            .unwrap_or_default()
            .parse()?)
    };
    let mut least = u64::MAX;
    for _ in 0..ROUNDS {
        let before = spent()?;
        bodies.iter().try_for_each(|body| black_box(work(body.as_bytes())).map(drop))?;
        least = least.min(spent()? - before);
    }
    Ok(Duration::from_nanos(least))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let query = read(50).await?;
    read(500).await?;
    let bodies: Vec<_> = (0..50).map(page).collect();
    let fields = Fields::new(&query, Some("Id"), None);
    let ours = cpu_time(&bodies, |body| Ok(json::page(body, Pager::new(&query, &fields, OPTIONS))?))?;
    let value = cpu_time(&bodies, |body| Ok(serde_json::from_slice::<Value>(body)?))?;
    let megabytes = bodies.iter().map(String::len).sum::<usize>() / 1_000_000;
    println!(
        "CPU for 100000 rows ({megabytes} MB): {ours:.2?} into batches, {value:.2?} into serde_json::Value"
    );
    Ok(())
}
