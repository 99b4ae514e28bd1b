//! The commands that steer a stack's runs.

use serde_json::json;
use strandline_testkit::wait_until;

use crate::aws::events::sample;
use crate::aws::workload::{Orders, UPSERT};

#[test]
fn a_continuous_run_outlasts_lambdas_sixteen_hops_and_stops_when_cancelled() {
    let orders = Orders::deploy(20, &["StaleAfterSeconds=0"]);
    let stack = &orders.stack;
    orders.apply(&format!("continuous: {{flush_interval: 1s, time_limit: -1}}\n{UPSERT}"));
    let run = stack.spawn(&["run", "--continuous"]);
    wait_until("the first load", || orders.is_copied());

    let holder = orders.change_and_hold();
    wait_until("the held object to count as stale", || {
        stack.invoke("Plan", &sample("plan-sweep"));
        stack.log().concat().contains(r#""StaleObjects":1"#)
    });
    drop(holder);

    // A running run keeps its config: under this one, no change would arrive.
    orders.apply("objects: {orders: {cursor: updated_at, where: 'id < 0'}}");
    orders.change("id = 3");
    let flushes = || stack.api("/tasks/main", &[]).json()["active_run"]["flushes"].as_u64().unwrap();
    for count in 1..=21 {
        wait_until("the next flush", || flushes() >= count);
    }
    orders.change("id = 4");
    wait_until("a late change", || orders.is_copied());

    stack.json(&["cancel", "main"]);
    assert_eq!(run.wait().json()["status"], "cancelled");
    assert_eq!(stack.json(&["history"]).as_array().unwrap().len(), 1);
    orders.assert_copied_and_tidy();
}

#[test]
fn backfill_verify_plan_and_reset_act_on_the_stack() {
    let orders = Orders::deploy(240, &["ChunkRows=100"]);
    let stack = &orders.stack;
    let object = |arguments: &[&str]| stack.json(arguments)["objects"][0].clone();
    orders.apply("objects: {orders: {cursor: updated_at, since: 2025-01-09}}");
    assert_eq!(object(&["run"])["inserted"], 49);

    let backfill = object(&["backfill", "main", "orders", "--from", "2024-12-01"]);
    assert_eq!(json!([backfill["kind"], backfill["inserted"]]), json!(["backfill", 191]));
    orders.assert_copied_and_tidy();

    orders.target.execute("DELETE FROM orders WHERE id = 7; UPDATE orders SET note = '' WHERE id = 150");
    let found = &stack.spawn(&["verify"]).wait().exits(3).json()["objects"][0];
    assert_eq!(json!([found["missing"], found["extra"], found["different"]]), json!([1, 0, 1]));
    stack.logged("the alarm's metric", |line| line["FailedRuns"] == 1 && line["Task"].is_null());
    assert_eq!(object(&["verify", "--repair"])["repaired"], 2);
    orders.assert_copied_and_tidy();

    assert!(stack.json(&["plan"]).to_string().contains(r#""kind":"incremental""#));
    stack.json(&["reset", "main", "--yes"]);
    assert!(stack.json(&["plan"]).to_string().contains(r#""kind":"full""#));
    assert_eq!(object(&["run"])["kind"], "full");
    assert!(orders.target.count("orders") >= 49);
    stack.json(&["verify"]);
}

#[test]
fn a_cancelled_run_ends_and_the_next_one_loses_nothing() {
    let orders = Orders::deploy(20, &[]);
    orders.apply(&format!("commit_interval: 10\n{UPSERT}"));
    orders.stack.json(&["run"]);

    orders.change("true");
    let holder = orders.change_and_hold();
    let run = orders.stack.spawn(&["run"]);
    orders.wait_for_held_merge();
    orders.stack.spawn(&["run"]).wait().exits(4);
    let active = orders.stack.api("/tasks/main", &[]).json()["active_run"]["run_id"].clone();
    orders.stack.api(&format!("/runs/{}/cancel", active.as_str().unwrap()), &["-X", "POST"]).ok();
    drop(holder);
    assert_eq!(run.wait().exits(4).json()["status"], "cancelled");

    orders.stack.json(&["run"]);
    orders.assert_copied_and_tidy();
}
