//! Deletes from databases, found by the key sweep.

use serde_json::json;
use strandline_testkit::Dbms;

use crate::cli::pair::*;

fn after_deleting_row_2(kind: Dbms, keys: &str) -> Pair {
    let pair = Pair::new(kind, &format!("{UPSERT}, {keys}"));
    pair.sync();
    pair.source.execute("DELETE FROM t WHERE id = 2");
    pair
}

#[test]
fn deletes_are_ignored_by_default() {
    let pair = after_deleting_row_2(Dbms::Sqlite, "");
    assert_has(&pair.sync(), json!({"deleted": 0}));
    assert_eq!(pair.ids(), "1 2 3");
}

#[test]
fn hard_delete_removes_the_row_at_the_next_run() {
    for kind in [Dbms::Sqlite, Dbms::Postgres] {
        let pair = after_deleting_row_2(kind, "deletes: hard");
        assert_has(&pair.sync(), json!({"deleted": 1}));
        pair.assert_equal();
    }
}

#[test]
fn soft_delete_marks_the_row_once_and_a_return_clears_the_mark() {
    for kind in [Dbms::Sqlite, Dbms::Postgres] {
        let pair = after_deleting_row_2(kind, "deletes: soft");
        assert_has(&pair.sync(), json!({"deleted": 1}));
        assert_has(&pair.sync(), json!({"deleted": 0}));
        assert_eq!(pair.target.lines("SELECT id FROM t WHERE _deleted_at IS NOT NULL"), ["2"]);
        pair.insert(2, "04-01");
        pair.sync();
        assert_eq!(pair.target.count("t WHERE _deleted_at IS NULL"), 3);
    }
}

#[test]
fn sweep_every_spaces_the_sweeps() {
    let pair = after_deleting_row_2(Dbms::Sqlite, "deletes: hard, sweep_every: 1h");
    assert_has(&pair.sync(), json!({"deleted": 0}));
    pair.set_object(&format!("{UPSERT}, deletes: hard, sweep_every: 1ms"));
    assert_has(&pair.sync(), json!({"kind": "incremental", "deleted": 1}));
}

#[test]
fn max_deletes_stops_a_sweep_of_over_its_share_and_over_100_rows() {
    for (gone, keys, code) in [(100, "", 0), (101, "", 1), (101, "max_deletes: 100%", 0)] {
        let pair = Pair::sqlite(&format!("{UPSERT}, deletes: hard, {keys}"));
        pair.add_old_rows(gone);
        pair.sync();
        pair.source.execute("DELETE FROM t WHERE id >= 1000");
        let run = pair.exits(code, &["run"]);
        if code == 0 {
            pair.assert_equal();
        } else {
            assert_mentions(&run["objects"][0]["error"], &["max_deletes", "101"]);
            assert_eq!(pair.target.count("t"), 104);
        }
    }
}

#[test]
fn row_that_leaves_the_filter_is_a_delete() {
    let pair = Pair::sqlite(&format!("{UPSERT}, deletes: hard, where: v = 'new'"));
    pair.sync();
    pair.update(2, "04-01");
    pair.sync();
    assert_eq!(pair.ids(), "1 3");
}
