//! Seeded damage to valid input. `STRANDLINE_FUZZ_CASES` makes it run longer.

use std::collections::HashMap;

use strandline_config::{parse_duration, parse_instant, without_password};
use strandline_data::{FaultKind, Secret, Value, ValueType, array, text};
use strandline_model::schedule::Schedule;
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

#[test]
fn damaged_cell_is_refused_or_means_what_its_own_spelling_means() {
    let cells = [
        (ValueType::DECIMAL, "-9.9999999E7"),
        (ValueType::Int64, "120.0"),
        (ValueType::Bytes, "\\x00ff"),
        (ValueType::Date, "0044-03-15 BC"),
        (ValueType::Duration { digits: 6 }, "-838:59:59.5"),
        (ValueType::TIMESTAMP_TZ, "2021-11-16T18:29:42.000+0100"),
    ];
    for seed in seeds() {
        for (kind, cell) in &cells {
            if let Ok(value) = text::parse(kind, &damaged(cell, seed), &mut Vec::new()) {
                let spelling = text::to_string(value).unwrap();
                assert_eq!(text::parse(kind, &spelling, &mut Vec::new()), Ok(value), "seed {seed}");
            }
        }
        let (literal, mut json) = (damaged(r#"[0:1]={{"a,\"b",NULL},{c,""}}"#, seed), Vec::new());
        if array::parse(&literal).is_some() {
            array::write_json(&ValueType::Array(Box::new(ValueType::TEXT)), Value::Text(&literal), &mut json);
            assert!(serde_json::from_slice::<serde_json::Value>(&json).unwrap().is_array(), "seed {seed}");
        }
    }
}

#[test]
fn damaged_schedule_is_read_or_refused_and_never_panics() {
    for seed in seeds() {
        for schedule in ["rate(15 minutes)", "cron(0/5 8-17 ? * MON#2 2030)", "*/5 8-17 1,15 * *"] {
            let fault = Schedule::parse(&damaged(schedule, seed)).err();
            assert!(fault.is_none_or(|fault| fault.kind == FaultKind::Invalid), "seed {seed}");
        }
    }
}
