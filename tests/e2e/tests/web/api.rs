use serde_json::{Value, json};
use strandline_testkit::wait_until;

use crate::web::server::{Server, Shop};

const ORDERS: &str = "objects: {orders: {cursor: updated_at}}";
const RUNS: &str = "/tasks/main/runs";

#[test]
fn run_period_backfill_and_verification_reach_the_target() {
    let shop = Shop::new("objects: {orders: {cursor: updated_at, since: 2025-07-01}}");
    let server = Server::start(&shop.project);
    assert_eq!(server.get("/tasks")[0]["last_run"], Value::Null);
    assert_eq!(server.complete("runs", Value::Null)["inserted"], 6);
    assert_eq!(
        server.complete("backfills", json!({"object": "orders", "from": "2025-04-01"}))["inserted"],
        3
    );

    let object = &server.get("/tasks/main")["objects"][0];
    assert_eq!([&object["watermark"], &object["earliest"]], ["2025-12-15T00:00:00Z", "2025-04-01T00:00:00Z"]);

    shop.target.execute("DELETE FROM orders WHERE id = 5");
    assert_eq!(server.complete("verifications", json!({}))["missing"], 1);
    assert_eq!(server.complete("verifications", json!({"repair": true}))["repaired"], 1);
    assert_eq!(shop.target.count("orders"), 9);

    let period = server.complete("runs", json!({"start": "2025-08-01", "end": "2025-10-01"}));
    assert_eq!((&period["kind"], &period["read"]), (&json!("window"), &json!(2)));
    let backwards = server.post(RUNS, json!({"start": "2025-10-01", "end": "2025-08-01"}), 400);
    assert!(backwards["error"]["message"].as_str().unwrap().contains("before"), "{backwards}");
}

#[test]
fn failed_run_names_its_stage_and_remedy() {
    let shop = Shop::new("objects: {order: }");
    let server = Server::start(&shop.project);
    let run = server.ended(&server.post(RUNS, json!({}), 202), "failed");
    assert_eq!(run["objects"][0]["error"]["stage"], "planning");
    assert_eq!(server.get("/tasks/main")["objects"][0]["last_error"], run["objects"][0]["error"]);
}

#[test]
fn requests_that_share_an_idempotency_key_start_one_run() {
    let shop = Shop::new(ORDERS);
    let server = Server::start(&shop.project);
    let post = || server.call("POST", RUNS, &[("Idempotency-Key", "nightly")], &json!({}));
    let replies =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(post)).map(|post| post.join().unwrap()));
    let run = server.ended(&replies[0].json, "succeeded");
    for reply in replies.iter().chain([&post()]) {
        assert_eq!((reply.status, &reply.json["run_id"]), (202, &run["run_id"]));
    }
    assert_eq!(server.get(RUNS), json!([run]));
}

#[test]
fn history_pages_hold_each_run_once_newest_first() {
    let shop = Shop::new(ORDERS);
    let server = Server::start(&shop.project);
    for _ in 0..4 {
        server.complete("runs", json!({}));
    }
    let first = server.call("GET", &format!("{RUNS}?limit=2"), &[], &Value::Null);
    let next = first.headers["link"].to_str().unwrap().split(['<', '>']).nth(1).unwrap();
    let last = server.call("GET", &format!("/tasks/main/{next}"), &[], &Value::Null);
    assert!(!last.headers.contains_key("link"));
    let paged = [first.json.as_array().unwrap().clone(), last.json.as_array().unwrap().clone()].concat();
    assert_eq!(paged[3]["objects"][0]["kind"], "full");
    assert_eq!(json!(paged), shop.project.json(&["history"]));
}

#[test]
fn active_run_refuses_another_and_can_be_cancelled() {
    let shop = Shop::new(ORDERS);
    let server = Server::start(&shop.project);
    let blocked = shop.block_reads();
    let run = server.post(RUNS, json!({}), 202);
    let run_id = run["run_id"].as_str().unwrap();
    assert_eq!(server.get("/tasks/main")["active_run"]["run_id"], run_id);
    let refused = server.post(RUNS, json!({}), 409);
    assert!(
        refused["status"] == "refused" && refused["reason"].as_str().unwrap().contains(run_id),
        "{refused}"
    );
    shop.project.run(&["run"]).exits(4);

    let cancel = format!("/runs/{run_id}/cancel");
    assert!([200, 202].contains(&server.call("POST", &cancel, &[], &Value::Null).status));
    server.ended(&run, "cancelled");
    assert_eq!(server.post(&cancel, Value::Null, 200)["status"], "cancelled");
    drop(blocked);
    assert_eq!(server.complete("runs", json!({}))["inserted"], 12);
}

#[test]
fn continuous_task_streams_until_the_server_is_stopped() {
    let shop = Shop::new(&format!("continuous: {{flush_interval: 1s}}\n{ORDERS}"));
    let server = Server::start(&shop.project);
    server.post(RUNS, json!({}), 202);
    let holds = |rows: &str| {
        shop.target.try_rows("SELECT count(*) FROM orders") == Ok(vec![vec![Some(rows.to_owned())]])
    };
    wait_until("the first load", || holds("12"));
    shop.source.execute("INSERT INTO orders VALUES (13, 'new')");
    wait_until("a flush", || holds("13"));
    assert_eq!(server.get("/tasks/main")["mode"], "streaming");
    assert_eq!(server.post(RUNS, json!({}), 409)["status"], "ignored");

    server.stop("TERM").success();
    assert_eq!(shop.project.json(&["history"])[1]["status"], "cancelled");
    assert_eq!(shop.project.path(".strandline/stage").read_dir().unwrap().count(), 0);
}

#[test]
fn restarted_server_ends_the_run_that_it_died_in() {
    let shop = Shop::new(ORDERS);
    let server = Server::start(&shop.project);
    let _blocked = shop.block_reads();
    let run = server.post(RUNS, json!({}), 202);
    server.stop("KILL");
    let run = Server::start(&shop.project).ended(&run, "failed");
    assert!(run.to_string().contains("its process ended"), "{run}");
}

#[test]
fn server_refuses_other_sites_a_second_server_and_a_taken_port() {
    let shop = Shop::new(ORDERS);
    let server = Server::start(&shop.project);
    for header in [("Host", "other.example"), ("Origin", "https://other.example")] {
        assert_eq!(server.call("POST", RUNS, &[header], &json!({})).status, 403);
    }
    assert_eq!(server.get(RUNS), json!([]));
    shop.project.run(&["serve", "--listen", "127.0.0.1:0"]).exits(1).says("another `strandline serve`");
    let taken = server.url.trim_start_matches("http://");
    Shop::new(ORDERS).project.run(&["serve", "--listen", taken]).exits(1).says("cannot listen");
    server.stop("INT").success();
}
