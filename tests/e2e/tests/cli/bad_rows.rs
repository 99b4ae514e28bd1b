//! Rows that the target refuses.

use serde_json::json;
use strandline_testkit::Dbms;

use crate::cli::pair::*;

const QUARANTINE: &str = "cursor: updated_at, on_bad_row: quarantine";

/// The target's `v` takes five characters, and row 2 has more.
fn with_one_long_value(kind: Dbms, keys: &str) -> Pair {
    let pair = Pair::new(kind, keys);
    pair.target.execute(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(10) CONSTRAINT v_is_short CHECK (length(v) <= 5),
           created_at TIMESTAMP, updated_at TIMESTAMP)",
    );
    pair.source.execute("UPDATE t SET v = 'too long' WHERE id = 2");
    pair
}

#[test]
fn bad_row_fails_the_run_and_is_named() {
    for kind in [Dbms::Sqlite, Dbms::Postgres] {
        let pair = with_one_long_value(kind, UPSERT);
        let object = pair.exits(1, &["run"])["objects"][0].take();
        assert_has(&object, json!({"object": "t", "watermark": null}));
        assert_has(&object["error"], json!({"stage": "ingestion"}));
        assert_mentions(&object["error"]["message"], &["id", "2", "v_is_short", "quarantine"]);
    }
}

#[test]
fn failure_rolls_back_only_its_own_batch() {
    let pair = with_one_long_value(Dbms::Sqlite, "");
    pair.set_task(&format!("commit_interval: 10\nconcurrency: 1\nobjects: {{t: {{{UPSERT}}}}}"));
    pair.source.execute("UPDATE t SET v = 'new'");
    pair.sync();
    (10..40).for_each(|id| pair.insert(id, "04-01"));
    pair.source.execute("UPDATE t SET v = 'too long' WHERE id = 39");
    pair.exits(1, &["run"]);
    assert!((23..33).contains(&pair.target.count("t")), "{}", pair.ids());
    pair.update(39, "04-02");
    pair.sync();
    pair.assert_equal();
}

#[test]
fn quarantine_loads_the_others_and_a_newer_version_clears_it() {
    for kind in [Dbms::Sqlite, Dbms::Postgres] {
        let pair = with_one_long_value(kind, QUARANTINE);
        assert_has(&pair.sync(), json!({"read": 3, "inserted": 2, "rejected": 1}));
        pair.sync();
        let rejects = pair.target.lines("SELECT * FROM _strandline_rejects");
        assert_eq!((rejects.len(), &*pair.ids()), (1, "1 3"));
        assert_mentions(&json!(rejects), &["too long", "v_is_short"]);
        pair.update(2, "04-01");
        assert_has(&pair.sync(), json!({"inserted": 1, "rejected": 0}));
        assert_eq!(pair.target.count("_strandline_rejects"), 0);
        pair.assert_equal();
    }
}

#[test]
fn quarantined_row_is_tried_again_although_its_stamp_is_old() {
    let pair = with_one_long_value(Dbms::Postgres, QUARANTINE);
    pair.sync();
    pair.target.execute("ALTER TABLE t DROP CONSTRAINT v_is_short");
    assert_has(&pair.sync(), json!({"kind": "incremental", "inserted": 1}));
    assert_eq!(pair.target.count("_strandline_rejects"), 0);
    pair.assert_equal();
}

#[test]
fn run_fails_past_max_bad_rows() {
    for (limit, code) in [(3, 0), (2, 1)] {
        let pair = with_one_long_value(Dbms::Sqlite, &format!("{QUARANTINE}, max_bad_rows: {limit}"));
        pair.source.execute("UPDATE t SET v = 'too long'");
        let outcome = pair.run(&["run"]).exits(code);
        assert_eq!(outcome.stderr.contains("max_bad_rows"), code == 1);
    }
}

#[test]
fn quarantined_delete_is_tried_again_between_sweeps() {
    let pair = Pair::postgres(&format!("{QUARANTINE}, deletes: hard"));
    pair.sync();
    pair.target.execute("CREATE TABLE child (t int REFERENCES t); INSERT INTO child VALUES (1)");
    pair.source.execute("DELETE FROM t WHERE id = 1");
    assert_has(&pair.sync(), json!({"deleted": 0, "rejected": 1}));
    pair.set_object(&format!("{QUARANTINE}, deletes: hard, sweep_every: 1d"));
    pair.sync();
    assert_eq!(pair.target.count("_strandline_rejects"), 1);
    pair.target.execute("DELETE FROM child");
    assert_has(&pair.sync(), json!({"deleted": 1, "rejected": 0}));
    pair.assert_equal();
}
