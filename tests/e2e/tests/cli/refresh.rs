//! Full refreshes, and `commit_interval`.

use serde_json::json;
use strandline_testkit::Dbms;

use crate::cli::pair::*;

#[test]
fn run_becomes_a_full_refresh_once_the_last_one_is_too_old() {
    let pair = Pair::sqlite(&format!("{UPSERT}, full_refresh_every: 10d"));
    pair.sync();
    pair.source.execute("UPDATE t SET v = 'unstamped' WHERE id = 1");
    assert_has(&pair.sync(), json!({"kind": "incremental", "updated": 0}));
    pair.set_object(&format!("{UPSERT}, full_refresh_every: 1ms"));
    let refreshed = pair.sync();
    assert_has(&refreshed, json!({"kind": "full"}));
    assert_mentions(&refreshed["reason"], &["refresh"]);
    pair.assert_equal();
}

#[test]
fn full_refresh_neither_erases_nor_doubles_an_archive() {
    for keys in
        ["load: append, cursor: updated_at", "load: append, cursor: updated_at, primary_key: []", CHANGES]
    {
        let pair = Pair::sqlite(keys);
        pair.sync();
        pair.source.execute("DELETE FROM t WHERE id = 1");
        pair.insert(4, "04-01");
        pair.json(&["run", "--full"]);
        pair.sync();
        assert_eq!(pair.ids(), "1 2 3 4", "{keys}");
    }
}

#[test]
fn full_refresh_keeps_the_marks_of_soft_deletes() {
    let pair = Pair::sqlite(&format!("{UPSERT}, deletes: soft"));
    pair.sync();
    pair.source.execute("DELETE FROM t WHERE id = 1");
    pair.sync();
    let mark = "SELECT _deleted_at FROM t WHERE id = 1";
    let marked_at = pair.target.value(mark);
    pair.source.execute("DELETE FROM t WHERE id = 2");
    pair.json(&["run", "--full"]);
    assert_eq!(pair.target.value(mark), marked_at);
    assert_eq!(pair.target.lines("SELECT id FROM t WHERE _deleted_at IS NOT NULL ORDER BY id"), ["1", "2"]);
}

#[test]
fn commit_interval_run_shows_all_objects_or_none() {
    for kind in [Dbms::Sqlite, Dbms::Postgres] {
        let pair = Pair::new(kind, "");
        pair.source.execute(
            "CREATE TABLE u (id INTEGER PRIMARY KEY); CREATE TABLE w (id INTEGER); INSERT INTO w VALUES (1)",
        );
        pair.target.execute("CREATE TABLE u (id INTEGER PRIMARY KEY CHECK (id < 10))");
        pair.set_task(&format!("commit_interval: run\nobjects: {{t: {{{UPSERT}}}, u: {{cursor: id}}, w: }}"));
        pair.sync();
        pair.insert(4, "04-01");
        pair.source.execute("INSERT INTO u VALUES (1), (10); INSERT INTO w VALUES (2)");
        pair.exits(1, &["run"]);
        assert_eq!(["t", "u", "w"].map(|table| pair.target.count(table)), [3, 0, 1]);
        pair.source.execute("DELETE FROM u WHERE id = 10");
        pair.sync();
        assert_eq!(["t", "u", "w"].map(|table| pair.target.count(table)), [4, 1, 2]);
    }
}

#[test]
fn commit_interval_run_shows_nothing_when_an_object_cannot_be_planned() {
    let pair = Pair::sqlite(UPSERT);
    pair.sync();
    pair.insert(4, "04-01");
    pair.set_task(&format!("commit_interval: run\nobjects: {{t: {{{UPSERT}}}, absent: }}"));
    pair.exits(1, &["run"]);
    assert_eq!(pair.ids(), "1 2 3");
}

#[test]
fn emptied_table_is_refilled_even_after_a_run_that_deleted() {
    for keys in ["cursor: updated_at, deletes: hard", "load: append, cursor: updated_at"] {
        let pair = Pair::sqlite(keys);
        pair.sync();
        pair.source.execute("DELETE FROM t WHERE id = 2");
        pair.sync();
        pair.target.execute("DELETE FROM t");
        assert_mentions(&pair.sync()["reason"], &["emptied"]);
        pair.assert_equal();
        assert_has(&pair.sync(), json!({"kind": "incremental"}));
    }
}

#[test]
fn emptied_table_is_refilled_after_a_period_or_a_refill_that_failed_halfway() {
    let pair = Pair::postgres("");
    pair.set_task("commit_interval: 1\nobjects: {t: {cursor: updated_at, deletes: soft}}");
    pair.sync();
    pair.target.execute("TRUNCATE t; ALTER TABLE t ADD CONSTRAINT picky CHECK (id <> 2)");
    pair.exits(1, &["run"]);
    pair.target.execute("ALTER TABLE t DROP CONSTRAINT picky");
    pair.sync();
    pair.assert_equal();
    pair.target.execute("TRUNCATE t");
    pair.json(&["run", "--start", "2024-03-02", "--end", "2024-03-03"]);
    pair.sync();
    pair.assert_equal();
}

#[test]
fn emptied_log_is_not_refilled_and_the_run_says_so() {
    for keys in ["load: append, cursor: updated_at, primary_key: []", CHANGES] {
        let pair = Pair::sqlite(keys);
        pair.sync();
        pair.target.execute("DELETE FROM t");
        pair.insert(4, "04-01");
        assert_mentions(&pair.sync()["warnings"], &["emptied", "reset"]);
        assert_has(&pair.sync(), json!({"warnings": []}));
        assert_eq!(pair.ids(), "4");
    }
}
