//! Seeded damage to valid input. `STRANDLINE_FUZZ_CASES` makes it run longer.

use std::collections::HashMap;

use strandline_model::FaultKind;
use strandline_model::config::{parse_duration, parse_instant, without_password};
use strandline_model::endpoint::Secret;
use xxhash_rust::xxh3::xxh3_64;

use crate::{EVERY_KEY, parse};

const PIECES: &[&str] = &[
    "",
    "\n",
    "\r",
    "\t",
    " ",
    "  ",
    ":",
    ": ",
    "- ",
    "? ",
    ",",
    "[",
    "]",
    "{",
    "}",
    "'",
    "\"",
    "\\",
    "#",
    "&a ",
    "*a",
    "<<: ",
    "!!str ",
    "|",
    ">",
    "---\n",
    "%",
    "${",
    "$${",
    "${A}",
    "@",
    "://",
    "/",
    "?",
    "=",
    ".",
    "-",
    "T",
    "null",
    "~",
    "0",
    "99999999999999999999",
    "é",
    "\u{a0}",
    "\u{feff}",
    "😀",
    "\0",
];

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("STRANDLINE_FUZZ_CASES").map_or(2000, |cases| cases.parse().unwrap())
}

fn damaged(text: &str, seed: u64) -> String {
    let mut state = seed;
    let mut below = |bound: usize| {
        state = xxh3_64(&state.to_le_bytes());
        (state % bound as u64) as usize
    };
    let mut chars: Vec<char> = text.chars().collect();
    for _ in 0..=below(4) {
        let start = below(chars.len() + 1);
        let end = chars.len().min(start + below(3) * below(8));
        chars.splice(start..end, PIECES[below(PIECES.len())].chars());
    }
    chars.into_iter().collect()
}

#[test]
fn damaged_config_is_read_or_refused_and_never_panics() {
    let mut read = 0;
    for seed in seeds() {
        match parse(&damaged(EVERY_KEY, seed)) {
            Ok(config) => read += usize::from(config.check_deployable().is_err()),
            Err(fault) => assert_eq!(fault.kind, FaultKind::Invalid, "seed {seed}: {fault}"),
        }
    }
    assert!(read > 0, "the damage should leave some configs valid");
}

#[test]
fn damaged_values_are_read_or_refused_and_never_panic() {
    let config = parse("connections: {whole: '${A}', part: 'mysql://u:${A}@${A}/db?a=${A}'}").unwrap();
    for seed in seeds() {
        let url = damaged("postgres://u:p%40@h:1/db?sslmode=require", seed);
        assert!(without_password(&url).len() <= url.len());
        let resolved = config.connections.values().map(|connection| {
            let values: HashMap<_, _> =
                connection.references().map(|found| (found.clone(), Secret::new(&url))).collect();
            connection.resolve(&values).err()
        });
        let others = [
            parse_duration(&damaged("1h30.5m", seed)).err(),
            parse_instant(&damaged("2025-01-31T08:30:00.5+01:00", seed)).err(),
            parse_instant(&damaged("31 Jan 2025 8:30", seed)).err(),
        ];
        assert!(
            resolved.chain(others).flatten().all(|fault| fault.kind == FaultKind::Invalid),
            "seed {seed}"
        );
    }
}
