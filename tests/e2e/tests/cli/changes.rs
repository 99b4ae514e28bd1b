//! `load: changes`, and runs for a period.

use serde_json::json;
use strandline_testkit::Dbms;

use crate::cli::pair::*;

const APRIL: [&str; 5] = ["run", "--start", "2024-04-01T00:00:00.000Z", "--end", "2024-05-01T00:00:00.000Z"];

#[test]
fn each_change_is_logged_once_with_its_flag() {
    for (kind, keys) in [(Dbms::Sqlite, ""), (Dbms::Sqlite, "created: created_at"), (Dbms::Postgres, "")] {
        let pair = Pair::new(kind, &format!("{CHANGES}, deletes: hard, {keys}"));
        pair.sync();
        pair.update(1, "04-01");
        pair.source.execute("DELETE FROM t WHERE id = 2");
        pair.insert(4, "04-01");
        let run_id = pair.json(&["run"])["run_id"].take();
        pair.sync();
        assert_eq!(pair.log(), "1 insert, 2 insert, 3 insert, 1 update, 2 delete, 4 insert");
        let of_run = format!("t WHERE _changed_at IS NOT NULL AND _run_id = '{}'", run_id.as_str().unwrap());
        assert_eq!(pair.target.count(&of_run), 3);
    }
}

#[test]
fn ten_new_rows_give_ten_records() {
    let pair = Pair::sqlite(&format!("{CHANGES}, created: created_at"));
    pair.sync();
    (10..20).for_each(|id| pair.insert(id, "04-01"));
    pair.update(10, "04-02");
    pair.sync();
    pair.sync();
    assert_eq!(
        (pair.target.count("t WHERE id >= 10"), pair.target.count("t WHERE _op <> 'insert'")),
        (10, 0)
    );
}

#[test]
fn key_that_returns_after_its_delete_is_an_insert() {
    let pair = Pair::sqlite(&format!("{CHANGES}, deletes: hard, where: id = 1"));
    pair.sync();
    pair.source.execute("DELETE FROM t WHERE id = 1");
    pair.sync();
    pair.insert(1, "04-01");
    pair.sync();
    assert_eq!(pair.log(), "1 insert, 1 delete, 1 insert");
}

#[test]
fn changes_go_to_files_too() {
    let pair = Pair::sqlite("");
    pair.configure_task(
        pair.source.url(),
        "{url: out, format: jsonl}",
        &format!("objects: {{t: {{{CHANGES}, deletes: hard}}}}"),
    );
    pair.sync();
    pair.update(1, "04-01");
    pair.source.execute("DELETE FROM t WHERE id = 2");
    pair.insert(4, "04-01");
    let run = pair.json(&["run"]);
    let file = pair.read(&format!("out/t/{}.jsonl", run["run_id"].as_str().unwrap()));
    let records = file.lines().map(|line| line.parse::<serde_json::Value>().unwrap());
    let mut flags: Vec<String> =
        records.map(|record| format!("{} {}", record["id"], record["_op"].as_str().unwrap())).collect();
    flags.sort();
    assert_eq!(flags, ["1 update", "2 delete", "4 insert"]);
}

#[test]
fn period_includes_its_start_and_not_its_end_and_leaves_the_watermark() {
    let pair = Pair::sqlite(UPSERT);
    let watermark = pair.sync()["watermark"].take();
    [(4, "03-31"), (5, "04-01"), (6, "04-30"), (7, "05-01")]
        .iter()
        .for_each(|(id, day)| pair.insert(*id, day));
    assert_has(&pair.object(&APRIL), json!({"kind": "window", "inserted": 2}));
    assert_eq!(pair.ids(), "1 2 3 5 6");
    assert_eq!(pair.status()["objects"][0]["watermark"], watermark);
    pair.sync();
    pair.assert_equal();
}

#[test]
fn row_created_in_the_period_is_an_insert_even_if_it_changed_later() {
    let pair = Pair::sqlite(&format!("{CHANGES}, created: created_at"));
    pair.update(1, "04-05");
    pair.update(2, "06-01");
    pair.insert(4, "04-10");
    pair.update(4, "06-01");
    pair.insert(5, "04-10");
    pair.update(5, "04-11");
    pair.json(&APRIL);
    assert_eq!(pair.log(), "1 update, 4 insert, 5 insert");
}

#[test]
fn period_as_the_first_run_does_not_stand_for_the_first_load() {
    let pair = Pair::sqlite(UPSERT);
    pair.insert(4, "04-10");
    assert_has(&pair.object(&APRIL), json!({"watermark": null}));
    assert_eq!(pair.ids(), "4");
    pair.sync();
    pair.assert_equal();
}

#[test]
fn period_warns_of_deletes_that_the_source_cannot_date() {
    let pair = Pair::sqlite(&format!("{CHANGES}, deletes: hard"));
    pair.sync();
    pair.source.execute("DELETE FROM t WHERE id = 2");
    assert_mentions(&pair.object(&APRIL)["warnings"], &["delete"]);
}
