//! The rolling audit repairs what no cursor shows.

use serde_json::{Value, json};
use strandline_testkit::{Dbms, wait_until};

use crate::cli::pair::*;

const ALWAYS: &str = "cursor: updated_at, audit_every: 0s";

/// Row 1 changes with no timestamp, row 4 is backdated, and row 2 is deleted from the target by hand.
fn slip_past_the_cursor(pair: &Pair) {
    pair.source.execute("UPDATE t SET v = 'unstamped' WHERE id = 1");
    pair.insert(4, "01-01");
    pair.target.execute("DELETE FROM t WHERE id = 2");
}

fn audit_status(pair: &Pair) -> Value {
    pair.status()["objects"][0]["audit"].take()
}

#[test]
fn an_ordinary_run_mends_what_the_cursor_cannot_see() {
    for kind in Dbms::ALL {
        let pair = Pair::new(kind, ALWAYS);
        pair.sync();
        slip_past_the_cursor(&pair);
        let run = pair.sync();
        assert_has(
            &run,
            json!({"kind": "incremental", "audited": 4, "repaired": 3, "inserted": 2, "updated": 1}),
        );
        assert_mentions(&run["warnings"], &["audit repaired", "id"]);
        pair.assert_equal();
        assert_has(&pair.sync(), json!({"audited": 4, "repaired": 0, "warnings": []}));
        assert_has(&audit_status(&pair), json!({"repaired": 3}));
        pair.run(&["status"]).success().says("3 repaired");
    }
}

#[test]
fn ordinary_changes_are_not_counted_as_repairs() {
    let pair = Pair::postgres(&format!("{ALWAYS}, deletes: hard"));
    pair.sync();
    pair.update(1, "04-01");
    pair.insert(4, "04-01");
    pair.source.execute("DELETE FROM t WHERE id = 2; ALTER TABLE t ADD COLUMN tier text DEFAULT 'gold'");
    assert_has(&pair.sync(), json!({"audited": 3, "repaired": 0, "inserted": 1, "deleted": 1}));
    pair.assert_equal();
}

#[test]
fn it_is_on_by_default_and_can_be_turned_off() {
    let pair = Pair::sqlite(UPSERT);
    pair.sync();
    assert_has(&pair.sync(), json!({"audited": 0}));
    assert!(audit_status(&pair)["completed_at"].is_string());
    pair.set_object(&format!("{UPSERT}, audit_every: never"));
    slip_past_the_cursor(&pair);
    assert_has(&pair.sync(), json!({"audited": 0, "repaired": 0}));
    assert!(audit_status(&pair).is_null());
}

#[test]
fn it_removes_rows_only_under_deletes() {
    for (deletes, ids, repaired) in [("ignore", "1 2 3", 0), ("hard", "2 3", 1)] {
        let pair = Pair::sqlite(&format!("{ALWAYS}, deletes: {deletes}, sweep_every: 30d"));
        pair.sync();
        pair.source.execute("DELETE FROM t WHERE id = 1");
        assert_has(&pair.sync(), json!({"repaired": repaired}));
        assert_eq!(pair.ids(), ids);
    }
}

#[test]
fn an_archive_gets_its_missing_rows_and_keeps_its_first_versions() {
    for kind in Dbms::ALL {
        for (key, ids) in [("id", "1 2 3 4"), ("", "1 3 4")] {
            let pair = Pair::new(kind, &format!("{ALWAYS}, load: append, primary_key: [{key}]"));
            pair.sync();
            slip_past_the_cursor(&pair);
            pair.sync();
            assert_has(&pair.sync(), json!({"inserted": 0, "repaired": 0}));
            assert_eq!(pair.ids(), ids, "{kind:?}, key ({key})");
            assert_eq!(pair.target.value("SELECT v FROM t WHERE id = 1"), "new");
        }
    }
}

#[test]
fn a_log_of_changes_gets_the_changes_that_moved_no_stamp() {
    let pair = Pair::sqlite(&format!("{ALWAYS}, load: changes"));
    pair.sync();
    pair.source.execute("UPDATE t SET v = 'unstamped' WHERE id = 1");
    pair.insert(4, "01-01");
    assert_has(&pair.sync(), json!({"repaired": 2}));
    pair.sync();
    assert_eq!(pair.log(), "1 insert, 2 insert, 3 insert, 1 update, 4 insert");
}

#[test]
fn rows_outside_where_and_since_are_left_out() {
    let pair = Pair::sqlite(&format!("{ALWAYS}, since: 2024-03-02, where: id <> 3"));
    pair.sync();
    assert_has(&pair.sync(), json!({"audited": 1, "repaired": 0}));
    assert_eq!(pair.ids(), "2");
}

#[test]
fn a_quarantined_row_is_not_rejected_twice() {
    let pair = Pair::postgres(&format!("{ALWAYS}, on_bad_row: quarantine"));
    pair.target.execute("CREATE TABLE t (id int PRIMARY KEY CHECK (id <> 1))");
    pair.sync();
    assert_has(&pair.sync(), json!({"audited": 3, "rejected": 1, "repaired": 0}));
}

#[test]
fn an_overdue_audit_catches_up_in_bounded_slices() {
    for kind in Dbms::ALL {
        let pair = Pair::new(kind, UPSERT).with_chunks_of(50);
        pair.add_old_rows(397);
        pair.sync();
        pair.source.execute("UPDATE t SET v = 'unstamped' WHERE id >= 1000");
        pair.set_object(&format!("{UPSERT}, audit_every: 1ms"));
        assert_has(&pair.sync(), json!({"audited": 100, "repaired": 97}));
        assert_has(&audit_status(&pair), json!({"covered_rows": 100, "covered_percent": 25}));
        wait_until("the audit to cover every row", || {
            pair.sync();
            pair.target.count("t WHERE v = 'old'") == 0
        });
        pair.assert_equal();
    }
}

#[test]
fn a_large_slice_is_compared_by_checksums_where_the_databases_agree() {
    let pair = Pair::postgres(ALWAYS).with_chunks_of(10_000);
    pair.add_old_rows(30_000);
    pair.sync();
    pair.source.execute("UPDATE t SET v = 'unstamped' WHERE id = 20000");
    assert_has(&pair.sync(), json!({"audited": 30_003, "repaired": 1}));
    assert_eq!(pair.target.count("t WHERE v = 'unstamped'"), 1);
}

#[test]
fn a_continuous_run_audits_between_its_changes() {
    let pair = Pair::sqlite(&format!("{UPSERT}, audit_every: 500ms"));
    let _running = pair.stream("20ms");
    slip_past_the_cursor(&pair);
    wait_until("the repairs", || audit_status(&pair)["repaired"] == 3);
    pair.assert_equal();
}
