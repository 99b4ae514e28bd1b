//! `run --from URL --to URL`: a config that exists only in memory.

use std::path::Path;

use serde_json::{Map, Value, json};
use strandline_config::{Config, without_password};
use strandline_data::{Fault, Result};
use xxhash_rust::xxh3::xxh3_64;

use crate::args::AdhocArgs;

/// The flags are written as a config's text, so that one parser checks both.
pub fn config(from: &str, to: &str, objects: &[String], flags: &AdhocArgs, folder: &Path) -> Result<Config> {
    if flags.format.is_none() && !to.contains(':') {
        let remedy = "write sqlite:PATH for a database, or add --format for a folder";
        return Err(Fault::invalid("--to is not a URL", remedy));
    }
    let target = match &flags.format {
        Some(format) => json!({"url": to, "format": format}),
        None => json!(to),
    };
    let keys = json!({"load": flags.load, "cursor": flags.cursor, "primary_key": flags.primary_key});
    let objects: Map<String, Value> = objects.iter().map(|name| (name.clone(), keys.clone())).collect();
    let task = json!({"source": "--from", "target": "--to", "target_schema": flags.target_schema, "objects": objects});
    let text = json!({"connections": {"--from": from, "--to": target}, "tasks": {task_name(from, to): task}});
    Config::parse(&text.to_string(), folder)
        .map_err(|fault| Fault { cause: fault.cause.trim_start_matches("line 1, ").to_owned(), ..fault })
}

/// The same two ends share their state from run to run, whatever their passwords.
fn task_name(from: &str, to: &str) -> String {
    let ends = format!("{}\n{}", without_password(from), without_password(to));
    format!("adhoc-{:08x}", xxh3_64(ends.as_bytes()) as u32)
}
