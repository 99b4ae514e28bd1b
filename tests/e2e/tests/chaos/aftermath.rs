//! What must hold after a strike and one more run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use strandline_testkit::{Database, Project};

const ROWS: &str = "SELECT id, seq, note FROM t ORDER BY id, seq, note IS NULL";

pub fn assert_equal(source: &Database, target: &Database) {
    assert_same(&source.lines(ROWS), &target.lines(ROWS));
}

/// Each key has one insert, each of its versions once, and a delete if it is gone. Keys are never used again.
pub fn assert_log_replays(source: &Database, target: &Database) {
    assert_eq!(target.lines("SELECT id FROM t GROUP BY id, seq HAVING count(*) > 1"), [""; 0]);
    assert_eq!(
        target.lines("SELECT id FROM t GROUP BY id HAVING count(CASE WHEN _op = 'insert' THEN 1 END) <> 1"),
        [""; 0]
    );
    let kept = "SELECT id, seq, note FROM t WHERE id NOT IN (SELECT id FROM t WHERE _op = 'delete') ORDER BY id, seq";
    let id = |line: &str| line.split('|').next().unwrap().parse::<u32>().unwrap();
    let latest: BTreeMap<_, _> = target.lines(kept).into_iter().map(|line| (id(&line), line)).collect();
    assert_same(&source.lines(ROWS), &latest.into_values().collect::<Vec<_>>());
}

fn assert_same(source: &[String], target: &[String]) {
    let difference = source.iter().zip(target).find(|(theirs, ours)| theirs != ours);
    assert_eq!((source.len(), None), (target.len(), difference));
}

pub fn assert_nothing_is_left(project: &Project, target: &Database) {
    assert_eq!(files_in(&project.path(".strandline/stage")), [] as [PathBuf; 0]);
    let lasting =
        ["t", "_strandline_tables", "_strandline_receipts", "_strandline_seen", "_strandline_rejects"];
    let tables = target.tables();
    assert!(tables.iter().all(|table| lasting.contains(&table.as_str())), "{tables:?}");
    assert_eq!(target.count("_strandline_receipts"), 0);
}

fn files_in(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    fs::read_dir(path).unwrap().flat_map(|entry| files_in(&entry.unwrap().path())).collect()
}
