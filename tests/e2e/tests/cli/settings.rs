//! A setting that changes between runs leads to a full load or a clear refusal, never to a silent gap.

use serde_json::json;
use strandline_testkit::Database;

use crate::cli::pair::*;

#[test]
fn changed_cursor_since_or_where_leads_to_a_full_load() {
    let cases = [
        (UPSERT, "cursor: id", "cursor"),
        ("cursor: updated_at, since: 2024-03-03", "cursor: updated_at, since: 2024-01-01", "since"),
        ("cursor: updated_at, where: id = 3", "cursor: updated_at, where: id > 0", "where"),
    ];
    for (before, after, key) in cases {
        let pair = Pair::sqlite(before);
        pair.sync();
        pair.set_object(after);
        let run = pair.sync();
        assert_has(&run, json!({"kind": "full"}));
        assert_mentions(&run["reason"], &[key]);
        pair.assert_equal();
        assert_has(&pair.sync(), json!({"kind": "incremental"}));
    }
}

#[test]
fn changed_key_is_refused_until_a_reset() {
    let pair = Pair::sqlite(UPSERT);
    pair.sync();
    pair.set_object(&format!("{UPSERT}, primary_key: [id, created_at]"));
    pair.run(&["run"]).exits(1).says("key").says("reset");
    pair.json(&["reset", "--yes"]);
    pair.sync();
    assert_eq!(pair.target.count("pragma_table_info('t') WHERE pk > 0"), 2);
}

#[test]
fn changed_target_table_or_database_gets_every_row() {
    let (pair, other) = (Pair::sqlite(UPSERT), Database::sqlite());
    pair.sync();
    pair.set_object(&format!("{UPSERT}, target_table: renamed"));
    assert_has(&pair.sync(), json!({"kind": "full"}));
    assert_eq!(["t", "renamed"].map(|table| pair.target.count(table)), [3, 3]);
    pair.configure_task(pair.source.url(), other.url(), &format!("objects: {{t: {{{UPSERT}}}}}"));
    pair.sync();
    assert_eq!(other.count("t"), 3);
}

#[test]
fn column_that_is_no_longer_excluded_reaches_old_rows() {
    let pair = Pair::sqlite(&format!("{UPSERT}, exclude: v"));
    pair.sync();
    pair.set_object(UPSERT);
    pair.sync();
    pair.assert_equal();
}

#[test]
fn a_refresh_that_nobody_asked_for_keeps_the_rows_that_the_source_pruned() {
    let changes = [
        "cursor: created_at",
        "cursor: updated_at, since: 2024-03-02",
        "cursor: updated_at, where: id < 3",
        "cursor: updated_at, full_refresh_every: 1ms",
        "",
    ];
    for keys in changes {
        let pair = Pair::sqlite(UPSERT);
        pair.add_old_rows(900);
        pair.sync();
        pair.source.execute("DELETE FROM t WHERE id >= 1000; UPDATE t SET v = 'unstamped' WHERE id = 2");
        pair.set_object(keys);
        assert_has(&pair.sync(), json!({"kind": "full", "updated": 1, "deleted": 0}));
        pair.sync();
        assert_eq!(pair.target.count("t"), 903, "{keys}");
        pair.json(&["run", "--full"]);
        assert_eq!(pair.target.count("t WHERE id >= 1000"), 0, "{keys}");
    }
}
