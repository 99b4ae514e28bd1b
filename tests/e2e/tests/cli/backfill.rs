//! Moving the earliest date back.

use serde_json::json;
use strandline_testkit::Dbms;

use crate::cli::pair::*;

const RECENT: &str = "cursor: updated_at, created: created_at, since: 2024-03-03";
const TO_MARCH_2: [&str; 5] = ["backfill", "main", "t", "--from", "2024-03-02"];

#[test]
fn backfill_loads_only_what_the_earlier_date_left_out_and_keeps_the_watermark() {
    for (kind, load) in
        [(Dbms::Sqlite, "upsert"), (Dbms::Sqlite, "append, primary_key: []"), (Dbms::Postgres, "upsert")]
    {
        let pair = Pair::new(kind, &format!("{RECENT}, load: {load}"));
        pair.insert(4, "03-02");
        pair.update(4, "03-09");
        let watermark = pair.sync()["watermark"].take();
        pair.insert(5, "04-01");
        let expected = json!({"kind": "backfill", "read": 1, "earliest": "2024-03-02T00:00:00Z", "watermark": watermark});
        assert_has(&pair.object(&TO_MARCH_2), expected);
        assert_eq!(pair.ids(), "2 3 4");
        assert_has(
            &pair.sync(),
            json!({"kind": "incremental", "inserted": 1, "earliest": "2024-03-02T00:00:00Z"}),
        );
    }
}

#[test]
fn offset_days_counts_from_the_stored_date() {
    let pair = Pair::sqlite(RECENT);
    pair.sync();
    for (earliest, ids) in [("2024-03-02T00:00:00Z", "2 3"), ("2024-03-01T00:00:00Z", "1 2 3")] {
        assert_has(&pair.object(&["backfill", "t", "--offset-days", "1"]), json!({"earliest": earliest}));
        assert_eq!(pair.ids(), ids);
    }
}

#[test]
fn failed_backfill_keeps_the_old_date_and_its_repeat_doubles_nothing() {
    let pair = Pair::sqlite("");
    pair.set_task(&format!(
        "commit_interval: 10\nconcurrency: 1\nobjects: {{t: {{{RECENT}, load: append, primary_key: []}}}}"
    ));
    pair.add_old_rows(50);
    pair.sync();
    pair.target.execute(
        "CREATE TRIGGER picky BEFORE INSERT ON t WHEN new.id = 1035 BEGIN SELECT raise(ABORT, 'no'); END",
    );
    let backfill = ["backfill", "main", "t", "--from", "2024-01-01"];
    pair.exits(1, &backfill);
    assert_eq!(pair.status()["objects"][0]["earliest"], "2024-03-03T00:00:00Z");
    pair.target.execute("DROP TRIGGER picky");
    pair.json(&backfill);
    pair.assert_equal();
}

#[test]
fn later_refreshes_sweeps_and_verifications_use_the_stored_date() {
    let pair = Pair::sqlite(&format!("{RECENT}, deletes: hard"));
    pair.sync();
    pair.json(&TO_MARCH_2);
    assert_has(&pair.sync(), json!({"deleted": 0}));
    assert_has(&pair.object(&["run", "--full"]), json!({"read": 2}));
    assert_eq!(pair.ids(), "2 3");
    pair.target.execute("DELETE FROM t WHERE id = 2");
    assert_has(&pair.exits(3, &["verify"])["objects"][0], json!({"missing": 1}));
}

#[test]
fn backfill_is_refused_with_its_reason() {
    let cases = [
        (RECENT, false, "first load"),
        (UPSERT, true, "since"),
        ("cursor: id", true, "since"),
        ("load: changes, cursor: updated_at, since: 2024-03-03", true, "changes"),
        ("cursor: updated_at, since: 2024-03-02", true, "not earlier"),
    ];
    for (keys, is_loaded, reason) in cases {
        let pair = Pair::sqlite(keys);
        if is_loaded {
            pair.sync();
        }
        let run = pair.exits(4, &TO_MARCH_2);
        assert_has(&run, json!({"status": "refused"}));
        assert!(run["reason"].is_string(), "{run:#}");
        assert_mentions(&run["reason"], &[reason]);
    }
}

#[test]
fn backfill_notes_when_the_source_has_nothing_older() {
    let pair = Pair::sqlite(RECENT);
    pair.sync();
    for reached_oldest in [false, true] {
        pair.json(&["backfill", "t", "--offset-days", "1"]);
        assert_eq!(pair.status()["objects"][0]["reached_oldest"], reached_oldest);
    }
}
