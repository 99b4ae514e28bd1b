//! Continuous capture, and the ways to stop it.

use serde_json::json;
use strandline_testkit::{OwnServer, Project, Server, wait_until};

use crate::cli::pair::*;

fn wait_for_flushes(pair: &Pair, count: u64) {
    wait_until("flushes", || pair.status()["active_run"]["flushes"].as_u64() >= Some(count));
}

#[test]
fn all_rows_come_first_as_inserts_and_then_each_flush_brings_what_changed() {
    let pair = Pair::sqlite(&format!("{CHANGES}, deletes: hard"));
    let running = pair.stream("50ms");
    assert_eq!(pair.log(), "1 insert, 2 insert, 3 insert");
    pair.update(1, "04-01");
    wait_until("the update", || pair.target.count("t WHERE _op = 'update'") == 1);
    pair.source.execute("DELETE FROM t WHERE id = 2");
    wait_until("the delete", || pair.target.count("t WHERE _op = 'delete'") == 1);
    wait_for_flushes(&pair, 8);
    assert_has(&pair.json(&["cancel", "main"]), json!({"status": "cancelled"}));
    assert_has(&running.wait().exits(4).json(), json!({"status": "cancelled"}));
    assert_eq!(pair.target.count("t"), 5);
    assert_eq!(pair.json(&["history"]).as_array().unwrap().len(), 1, "flushes are not runs of their own");
}

#[test]
fn time_limit_begins_after_the_first_load() {
    let pair = Pair::sqlite(UPSERT);
    pair.add_old_rows(2000);
    let run = pair.json(&["run", "--continuous", "--flush-interval", "1h", "--time-limit", "1ms"]);
    assert_has(&run, json!({"status": "succeeded"}));
    pair.assert_equal();
}

#[test]
fn interval_passes_between_flushes() {
    let run = Pair::sqlite(UPSERT).json(&[
        "run",
        "--continuous",
        "--flush-interval",
        "400ms",
        "--time-limit",
        "1s",
    ]);
    assert!(run["flushes"].as_u64().unwrap() <= 3, "{run:#}");
}

#[test]
fn signal_stops_it_cleanly_and_the_next_run_goes_on_from_there() {
    for signal in ["INT", "TERM"] {
        let pair = Pair::sqlite(UPSERT);
        let running = pair.stream("1h");
        running.signal(signal);
        assert_has(&running.wait().exits(4).json(), json!({"status": "cancelled"}));
        assert_eq!(pair.path(".strandline/stage").read_dir().unwrap().count(), 0);
        pair.insert(4, "04-01");
        assert_has(&pair.sync(), json!({"kind": "incremental", "inserted": 1}));
    }
}

#[test]
fn tasks_key_makes_plain_runs_continuous_and_flags_override_it() {
    let pair = Pair::sqlite("");
    pair.set_task(&format!(
        "min_interval: 1h\ncontinuous: {{flush_interval: 50ms, time_limit: -1}}\nobjects: {{t: {{{UPSERT}}}}}"
    ));
    let running = pair.spawn(&["run"]);
    wait_for_flushes(&pair, 2);
    pair.json(&["cancel"]);
    running.wait().exits(4);
    pair.set_task(&format!("continuous: {{time_limit: -1}}\nobjects: {{t: {{{UPSERT}}}}}"));
    assert!(pair.json(&["run", "--time-limit", "0"])["flushes"].is_u64());
    assert!(pair.json(&["run", "--once"])["flushes"].is_null());
}

#[test]
fn new_column_arrives_at_a_flush() {
    let pair = Pair::sqlite(UPSERT);
    let _running = pair.stream("50ms");
    pair.source.execute("ALTER TABLE t ADD COLUMN tier TEXT DEFAULT 'gold'");
    wait_until("the column", || {
        pair.target.try_rows("SELECT id FROM t WHERE tier = 'gold'").is_ok_and(|rows| rows.len() == 3)
    });
}

#[test]
fn an_object_that_fails_stops_no_other_and_is_tried_at_each_flush() {
    let pair = Pair::postgres("");
    pair.source.execute("CREATE TABLE u (id int PRIMARY KEY)");
    pair.target.execute("CREATE TABLE u (id int PRIMARY KEY CONSTRAINT picky CHECK (id < 10))");
    pair.set_task(&format!("objects: {{t: {{{UPSERT}}}, u: {{cursor: id}}}}"));
    let running = pair.stream("50ms");
    pair.source.execute("INSERT INTO u VALUES (10)");
    wait_until("the failure", || pair.status()["objects"][1]["last_error"].is_object());
    pair.insert(4, "04-01");
    wait_until("the other object", || pair.target.count("t") == 4);
    pair.target.execute("ALTER TABLE u DROP CONSTRAINT picky");
    wait_until("the recovery", || pair.status()["objects"][1]["last_error"].is_null());
    assert_eq!(pair.target.count("u"), 1);
    pair.json(&["cancel"]);
    assert_mentions(&running.wait().exits(4).json()["objects"][1]["warnings"], &["earlier flush", "picky"]);
}

#[test]
fn it_outlasts_a_target_that_is_down_for_longer_than_its_retries() {
    let (pair, server) = (Pair::sqlite(""), OwnServer::start(Server::Postgres, &[]));
    let target = server.database();
    let project = Project::between(pair.source.url(), target.url(), &format!("objects: {{t: {{{UPSERT}}}}}"));
    let mut running =
        project.spawn(&["run", "--continuous", "--flush-interval", "50ms", "--time-limit", "-1"]);
    let object = || project.json(&["status"])[0]["objects"][0].take();
    wait_until("the first load", || object()["fresh_as_of"].is_string());
    server.crash();
    wait_until("a flush to fail", || object()["last_error"].is_object());
    pair.insert(4, "04-01");
    server.resume();
    wait_until("the row", || running.has_ended() || target.session().count("t") == 4);
    assert!(!running.has_ended(), "{}", running.stderr());
}
