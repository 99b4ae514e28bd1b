//! Slow commits at the source, and runs that meet each other.

use strandline_testkit::wait_until;

use crate::postgres::pair::{Pair, plain_user};

const EVENTS: &str =
    "CREATE TABLE t (id serial PRIMARY KEY, at timestamptz DEFAULT now()); INSERT INTO t DEFAULT VALUES";

/// A slow transaction does `before`, a later row commits, two runs pass, and it does `after`.
fn slow_row_arrives(cursor: &str, before: &str, after: &str) {
    let pair = Pair::postgres(EVENTS, "");
    let (user, url) = plain_user(&pair.source);
    pair.source.execute(&format!("GRANT SELECT ON t TO {user}"));
    let objects = format!("objects: {{t: {{load: append, cursor: {cursor}, lookback: 0}}}}");
    pair.project.configure_task(&url, pair.target.url(), &objects);
    pair.run();
    let slow = pair.source.session();
    slow.execute(&format!("BEGIN; {before}"));
    pair.source.execute("INSERT INTO t DEFAULT VALUES");
    pair.run();
    pair.run();
    slow.execute(after);
    assert_eq!(pair.run()["inserted"], 1);
    pair.assert_equal();
}

#[test]
fn a_commit_slower_than_the_lookback_is_not_missed() {
    for cursor in ["at", "id"] {
        slow_row_arrives(cursor, "INSERT INTO t DEFAULT VALUES", "COMMIT");
    }
}

#[test]
fn a_transaction_that_has_not_written_yet_is_waited_for() {
    slow_row_arrives("at", "SELECT 1", "INSERT INTO t DEFAULT VALUES; COMMIT");
    slow_row_arrives(
        "id",
        "SELECT nextval('t_id_seq')",
        "INSERT INTO t (id) VALUES (currval('t_id_seq')); COMMIT",
    );
}

#[test]
fn a_slow_commit_of_another_strandline_task_is_not_missed() {
    let (named, insert) = ("SET application_name = strandline", "INSERT INTO t DEFAULT VALUES");
    for cursor in ["at", "id"] {
        slow_row_arrives(cursor, &format!("{named}; {insert}"), "COMMIT");
    }
    slow_row_arrives("at", &format!("{named}; SELECT 1"), &format!("{insert}; COMMIT"));
}

#[test]
fn a_transaction_is_followed_when_it_is_prepared() {
    let pair = Pair::postgres(EVENTS, "cursor: at, lookback: 0");
    pair.run();
    let (slow, name) = (pair.source.session(), pair.source.name());
    slow.execute("BEGIN; SELECT 1");
    pair.source.execute("INSERT INTO t DEFAULT VALUES");
    pair.run();
    slow.execute(&format!("INSERT INTO t DEFAULT VALUES; PREPARE TRANSACTION '{name}'"));
    pair.run();
    pair.run();
    slow.execute(&format!("COMMIT PREPARED '{name}'"));
    assert_eq!(pair.run()["inserted"], 1);
}

fn wait_for_a_blocked_run(pair: &Pair) {
    let blocked = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    wait_until("the run waits for the lock", || pair.target.count(blocked) > 0);
}

#[test]
fn a_second_run_at_once_exits_4_and_harms_nothing() {
    let pair = Pair::postgres(EVENTS, "cursor: at");
    pair.run();
    pair.source.execute("INSERT INTO t DEFAULT VALUES");
    let holder = pair.target.session();
    holder.execute("BEGIN; LOCK TABLE t IN SHARE MODE");
    let first = pair.project.spawn(&["run"]);
    wait_for_a_blocked_run(&pair);
    pair.project.run(&["run"]).exits(4);
    holder.execute("COMMIT");
    first.wait().success();
    pair.assert_equal();
}

#[test]
fn a_run_whose_connections_are_cut_reconnects_and_finishes() {
    let pair = Pair::postgres(EVENTS, "load: append, cursor: at");
    pair.run();
    pair.source.execute("INSERT INTO t DEFAULT VALUES");
    let holder = pair.target.session();
    holder.execute("BEGIN; LOCK TABLE t IN SHARE MODE");
    let run = pair.project.spawn(&["run"]);
    wait_for_a_blocked_run(&pair);
    pair.target.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE datname = current_database() AND application_name = 'strandline'",
    );
    holder.execute("COMMIT");
    run.wait().success();
    pair.assert_equal();
}
