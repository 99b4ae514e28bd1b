use serde_json::{Value, json};
use strandline_testkit::wait_for;

use crate::web::server::{Server, Shop};

const HOURLY: &str = "schedule: rate(1 hour)\nobjects: {orders: {cursor: updated_at}}";
const RUNS: &str = "/tasks/main/runs";

/// The task's runs, oldest first, once there are `count` and all have succeeded.
fn succeeded(server: &Server, count: usize) -> Vec<Value> {
    let runs =
        wait_for("the schedule", || server.get(RUNS).as_array().filter(|runs| runs.len() >= count).cloned());
    runs.iter().rev().map(|run| server.ended(run, "succeeded")).collect()
}

#[test]
fn rate_fires_at_once_and_keeps_its_rhythm_across_a_restart() {
    let shop = Shop::new(HOURLY);
    let server = Server::start(&shop.project);
    assert_eq!(succeeded(&server, 1)[0]["trigger"], "schedule");
    assert_eq!(shop.target.count("orders"), 12);
    let due = server.get("/tasks/main")["next_run_at"].take();
    server.stop("TERM").success();

    let server = Server::start(&shop.project);
    server.complete("runs", json!({"force": true}));
    assert_eq!(succeeded(&server, 2).len(), 2);
    assert!(due.is_string() && server.get("/tasks/main")["next_run_at"] == due);
}

#[test]
fn cron_fires_on_the_minute() {
    let shop = Shop::new("schedule: '* * * * *'\ntimezone: Asia/Kolkata\nobjects: {orders: }");
    let server = Server::start(&shop.project);
    assert!(server.get("/tasks/main")["next_run_at"].as_str().unwrap().ends_with(":00Z"));
    assert_eq!(succeeded(&server, 1)[0]["trigger"], "schedule");
    assert_eq!(shop.target.count("orders"), 12);
}

#[test]
fn backfill_and_verification_that_fall_due_with_the_task_s_run_all_happen() {
    let shop = Shop::new(
        "schedule: rate(1 hour)
objects:
  orders:
    cursor: updated_at
    since: 2025-07-01
    backfill: {offset_days: 30, schedule: rate(1 day)}
    verify: {schedule: rate(1 day)}",
    );
    let runs = succeeded(&Server::start(&shop.project), 3);
    assert_eq!(
        runs.iter().map(|run| &run["objects"][0]["kind"]).collect::<Vec<_>>(),
        ["full", "backfill", "verify"]
    );
    assert_eq!(shop.target.count("orders"), 7);
}

#[test]
fn batch_mode_ignores_an_incremental_request_unless_forced_and_ends_with_the_server() {
    let shop = Shop::new(HOURLY);
    let server = Server::start(&shop.project);
    succeeded(&server, 1);
    let task = server.get("/tasks/main");
    assert_eq!(task["mode"], "batch");
    assert!(task["load_due_at"].as_str() >= task["next_run_at"].as_str(), "{task}");
    let ignored = server.post(RUNS, json!({}), 409);
    let due_day = &task["next_run_at"].as_str().unwrap()[..10];
    assert!(
        ignored["status"] == "ignored" && ignored["reason"].as_str().unwrap().contains(due_day),
        "{ignored}"
    );
    shop.project.run(&["run"]).exits(4).says("ignored");

    shop.source.execute("INSERT INTO orders VALUES (13, 'new')");
    assert_eq!(server.complete("runs", json!({"force": true}))["inserted"], 1);
    shop.project.run(&["run", "--force"]).success();
    server.stop("KILL");
    shop.project.run(&["run"]).success();
}

#[test]
fn batch_mode_lets_a_full_request_cancel_the_scheduled_run() {
    let shop = Shop::new(HOURLY);
    let blocked = shop.block_reads();
    let server = Server::start(&shop.project);
    let scheduled = wait_for("the schedule", || server.get(RUNS).get(0).cloned());
    let full = server.post(RUNS, json!({"refresh": "full"}), 202);
    server.ended(&scheduled, "cancelled");
    drop(blocked);
    assert_eq!(server.ended(&full, "succeeded")["objects"][0]["inserted"], 12);
}

#[test]
fn batch_mode_starts_a_full_refresh_that_is_overdue() {
    let shop =
        Shop::new("schedule: rate(1 hour)\nobjects: {orders: {cursor: updated_at, full_refresh_every: 1s}}");
    let server = Server::start(&shop.project);
    succeeded(&server, 1);
    let accepted = || Some(server.call("POST", RUNS, &[], &json!({}))).filter(|reply| reply.status == 202);
    let run = wait_for("the refresh to be overdue", accepted).json;
    assert_eq!(server.ended(&run, "succeeded")["objects"][0]["kind"], "full");
}
