//! What becomes of a request in each mode: batch, streaming and none.

use serde_json::json;
use strandline_testkit::{Running, Session, wait_until};

use crate::cli::pair::*;

const WAITING_FOR_T: &str = "pg_locks WHERE NOT granted AND relation = 't'::regclass
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

/// Starts a run that stays active until the session commits.
fn held_run(pair: &Pair) -> (Session, Running) {
    let session = pair.source.session();
    session.execute("BEGIN; LOCK TABLE t IN ACCESS EXCLUSIVE MODE");
    let running = pair.spawn(&["run", "--json", "--force"]);
    wait_until("the run to wait for the lock", || pair.source.count(WAITING_FOR_T) > 0);
    (session, running)
}

/// Makes the task's mode batch, with a schedule that is not due for years.
fn scheduled(pair: &Pair, object_keys: &str) -> Running {
    pair.set_task(&format!("schedule: cron(0 0 1 1 ? 2099)\nobjects: {{t: {{{object_keys}}}}}"));
    let server = pair.spawn(&["serve", "--listen", "127.0.0.1:0"]);
    wait_until("the schedule to be live", || pair.status()["mode"] == "batch");
    server
}

#[test]
fn second_run_is_refused_while_status_and_history_still_answer() {
    let pair = Pair::postgres(UPSERT);
    let (session, first) = held_run(&pair);
    let second = pair.exits(4, &["run"]);
    assert_has(&second, json!({"status": "refused"}));
    assert_mentions(&second["reason"], &[pair.status()["active_run"]["run_id"].as_str().unwrap()]);
    assert_mentions(&pair.json(&["history"]), &["running", "refused"]);
    session.execute("COMMIT");
    first.wait().success();
    pair.assert_equal();
}

#[test]
fn full_request_cancels_the_active_run_and_starts() {
    for is_batch in [false, true] {
        let pair = Pair::postgres(UPSERT);
        pair.sync();
        let _server = is_batch.then(|| scheduled(&pair, UPSERT));
        pair.insert(4, "04-01");
        let (session, first) = held_run(&pair);
        let full = pair.spawn(&["run", "--full", "--json"]);
        assert_has(&first.wait().exits(4).json(), json!({"status": "cancelled"}));
        session.execute("COMMIT");
        assert_has(&full.wait().success().json()["objects"][0], json!({"kind": "full"}));
        pair.assert_equal();
    }
}

#[test]
fn cancelled_run_writes_nothing_more() {
    let pair = Pair::postgres(UPSERT);
    pair.sync();
    pair.insert(4, "04-01");
    let (session, running) = held_run(&pair);
    assert_has(&pair.json(&["cancel", "main"]), json!({"status": "cancelled"}));
    session.execute("COMMIT");
    running.wait().exits(4);
    assert_eq!(pair.ids(), "1 2 3");
    assert_has(&pair.json(&["cancel", "main"]), json!({"run_id": null}));
    assert_has(&pair.sync(), json!({"inserted": 1}));
}

#[test]
fn batch_mode_ignores_an_incremental_request_unless_it_is_forced() {
    let pair = Pair::sqlite(UPSERT);
    pair.sync();
    let server = scheduled(&pair, UPSERT);
    let ignored = pair.exits(4, &["run"]);
    assert_has(&ignored, json!({"status": "ignored"}));
    assert_mentions(&ignored["reason"], &["2099-01-01"]);
    assert_has(&pair.object(&["run", "--force"]), json!({"kind": "incremental"}));
    server.kill();
    assert_has(&pair.sync(), json!({"kind": "incremental"}));
}

#[test]
fn batch_mode_starts_an_overdue_refresh() {
    let pair = Pair::sqlite(UPSERT);
    pair.sync();
    let _server = scheduled(&pair, &format!("{UPSERT}, full_refresh_every: 1ms"));
    assert_has(&pair.sync(), json!({"kind": "full"}));
}

#[test]
fn streaming_mode_ignores_an_incremental_request() {
    let pair = Pair::sqlite(UPSERT);
    let _running = pair.stream("1h");
    assert_has(&pair.exits(4, &["run"]), json!({"status": "ignored"}));
}

#[test]
fn streaming_mode_runs_a_full_request_at_the_next_flush_and_goes_on() {
    let pair = Pair::sqlite(UPSERT);
    let mut running = pair.stream("200ms");
    pair.source.execute("UPDATE t SET v = 'unstamped' WHERE id = 1");
    assert_mentions(&pair.exits(4, &["run", "--full"])["reason"], &["next flush"]);
    wait_until("the refresh", || pair.target.count("t WHERE v = 'unstamped'") == 1);
    assert!(!running.has_ended());
}

#[test]
fn streaming_mode_ignores_a_full_request_while_a_refresh_is_under_way() {
    let pair = Pair::postgres("");
    pair.set_task(&format!("continuous: {{}}\nobjects: {{t: {{{UPSERT}}}}}"));
    let _first_load = held_run(&pair);
    assert_has(&pair.exits(4, &["run", "--full"]), json!({"status": "ignored"}));
}

#[test]
fn refresh_that_was_accepted_runs_although_the_time_limit_has_passed() {
    let pair = Pair::postgres(UPSERT);
    pair.sync();
    pair.source.execute("UPDATE t SET v = 'unstamped' WHERE id = 1");
    pair.set_task(&format!("continuous: {{time_limit: 0}}\nobjects: {{t: {{{UPSERT}}}}}"));
    let (session, running) = held_run(&pair);
    assert_mentions(&pair.exits(4, &["run", "--full"])["reason"], &["next flush"]);
    session.execute("COMMIT");
    running.wait().success();
    pair.assert_equal();
}

#[test]
fn streaming_mode_refuses_to_refresh_an_object_that_the_run_lacks() {
    let pair = Pair::sqlite("");
    pair.set_task(&format!("objects: {{'*': {{{UPSERT}}}}}"));
    let _running = pair.stream("1h");
    pair.source.execute("CREATE TABLE u (id INTEGER PRIMARY KEY)");
    let refused = pair.exits(4, &["run", "--full", "--object", "u"]);
    assert_has(&refused, json!({"status": "refused"}));
    assert_mentions(&refused["reason"], &["does not cover `u`"]);
}

#[test]
fn streaming_mode_makes_an_overdue_refresh_by_itself() {
    let pair = Pair::sqlite(&format!("{UPSERT}, full_refresh_every: 300ms"));
    let _running = pair.stream("100ms");
    pair.source.execute("UPDATE t SET v = 'unstamped' WHERE id = 1");
    wait_until("the refresh", || pair.target.count("t WHERE v = 'unstamped'") == 1);
}

#[test]
fn run_that_comes_too_soon_is_refused_with_the_time_but_a_full_one_is_not() {
    let pair = Pair::sqlite("");
    pair.set_task(&format!("min_interval: 1h\nobjects: {{t: {{{UPSERT}}}}}"));
    pair.sync();
    let refused = pair.exits(4, &["run"]);
    assert_has(&refused, json!({"status": "refused"}));
    assert_mentions(&refused["reason"], &["min_interval"]);
    pair.json(&["run", "--full"]);
}

#[test]
fn forced_request_starts_as_soon_as_the_continuous_run_has_ended() {
    let pair = Pair::sqlite(UPSERT);
    let streaming = pair.stream("1h");
    pair.insert(4, "04-01");
    let forced = pair.spawn(&["run", "--force", "--json"]);
    wait_until("the request to queue", || pair.json(&["history"]).as_array().unwrap().len() == 2);
    assert_eq!(pair.ids(), "1 2 3");
    streaming.signal("INT");
    assert_has(&forced.wait().success().json()["objects"][0], json!({"inserted": 1}));
}

#[test]
fn second_signal_leaves_at_once_and_the_next_run_tidies_up() {
    let pair = Pair::postgres(UPSERT);
    pair.sync();
    pair.insert(4, "04-01");
    let session = pair.target.session();
    session.execute("BEGIN; LOCK TABLE t IN SHARE MODE");
    let running = pair.spawn(&["run", "--json"]);
    wait_until("the merge to wait", || pair.target.count(WAITING_FOR_T) > 0);
    running.signal("INT");
    wait_until("the first signal to be seen", || running.stderr().contains("Stopping"));
    running.signal("INT");
    assert!(running.wait().exits(4).json().is_object());
    session.execute("COMMIT");
    pair.sync();
    pair.assert_equal();
}

#[test]
fn scheduled_run_that_meets_an_active_one_is_skipped_and_recorded() {
    let pair = Pair::postgres("");
    pair.set_task("schedule: rate(1 day)\nobjects: t");
    let _active = held_run(&pair);
    // A rate that has never fired does so at once.
    let _server = pair.spawn(&["serve", "--listen", "127.0.0.1:0"]);
    wait_until("the schedule to fire", || pair.json(&["history"])[0]["trigger"] == "schedule");
    let skipped = pair.json(&["history"])[0].take();
    assert_has(&skipped, json!({"status": "ignored"}));
    assert_mentions(&skipped["reason"], &["skipped"]);
}
