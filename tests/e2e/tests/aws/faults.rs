//! Functions that die, and messages that are lost or can never be handled.

use serde_json::json;
use strandline_model::{Message, ObjectRef, Step};
use strandline_stored::Stored;
use strandline_testkit::{unique_name, wait_until};

use crate::aws::emulator::{self, call};
use crate::aws::events::sample;
use crate::aws::workload::{Orders, UPSERT};

fn loaded(parameters: &[&str]) -> Orders {
    let orders = Orders::deploy(400, parameters);
    orders.apply(UPSERT);
    orders.stack.json(&["run"]);
    orders
}

fn assert_verified(orders: &Orders) {
    assert_eq!(orders.stack.json(&["verify"])["objects"][0]["equal"], true);
    orders.assert_copied_and_tidy();
}

const SHORT_INVOCATIONS: [&str; 4] =
    ["TimeoutSeconds=20", "VisibilitySeconds=20", "DeadlineMarginSeconds=5", "ChunkRows=100"];

#[test]
fn a_run_survives_functions_killed_in_mid_work() {
    let orders = loaded(&SHORT_INVOCATIONS);
    orders.change("true");
    let holder = orders.change_and_hold();
    let run = orders.stack.spawn(&["run"]);
    wait_until("a staged batch", || !emulator::keys(orders.stack.output("StageBucket")).is_empty());
    assert!(orders.stack.kill("extract") > 0);
    orders.wait_for_held_merge();
    assert!(orders.stack.kill("merge") > 0);
    drop(holder);

    assert_eq!(run.wait().success().json()["objects"][0]["updated"], 400);
    assert_verified(&orders);
}

#[test]
fn the_sweep_resumes_a_run_whose_message_was_lost() {
    let orders = loaded(&SHORT_INVOCATIONS);
    let stack = &orders.stack;
    let holder = orders.change_and_hold();
    let mut run = stack.spawn(&["run"]);
    orders.wait_for_held_merge();
    call("sqs", "PurgeQueue", json!({ "QueueUrl": emulator::queue_url(&format!("{}-merge", stack.name)) }));
    assert!(stack.kill("merge") > 0);
    drop(holder);

    wait_until("the resumed run's end", || {
        stack.invoke("Plan", &sample("plan-sweep")).is_null() && run.has_ended()
    });
    assert_eq!(run.wait().success().json()["objects"][0]["updated"], 1);
    assert_verified(&orders);
}

#[test]
fn a_poisoned_message_is_dead_lettered_and_fails_only_its_own_run() {
    let orders = loaded(&["ChunkRows=200"]);
    let stack = &orders.stack;
    stack.send("extract", "not a message");

    // One batch alone would go in the transaction that publishes, which is too late to stop.
    orders.change("true");
    let holder = orders.change_and_hold();
    let run = stack.spawn(&["run"]);
    orders.wait_for_held_merge();
    let active = stack.api("/tasks/main", &[]).json()["active_run"]["run_id"].clone();
    let merge = Message::new(active.as_str().unwrap(), Step::Merge(ObjectRef { round: 0, object: 0 }, 0));
    stack.send("dead-letters", &merge.encode().unwrap());
    let is_dead_letter =
        |line: &serde_json::Value, body: &str| line["message"] == "dead letter" && line["body"] == body;
    stack.logged("the run's dead letter", |line| is_dead_letter(line, &merge.encode().unwrap()));
    drop(holder);
    run.wait().exits(1).says("dead-lettered: the merge function failed");

    // With a visibility timeout of 16 minutes, this comes only because each failure shortened it.
    stack.logged("the unreadable dead letter", |line| is_dead_letter(line, "not a message"));
    stack.logged("the alarm's metric", |line| line["DeadLetters"] == 1);
    stack.json(&["run"]);
    assert_verified(&orders);
}

#[test]
fn a_secret_is_usable_only_if_the_stack_allows_it() {
    let [listed, unlisted] = ["listed", "unlisted"].map(unique_name);
    let allowed = format!("SecretArns=arn:aws:secretsmanager:us-east-1:*:secret:{listed}*");
    let orders = Orders::deploy(5, &[&allowed]);
    let run_with = |id: &str| {
        call("secretsmanager", "CreateSecret", json!({ "Name": id, "SecretString": orders.source.url() }));
        orders.stack.apply(&format!("'${{secret:{id}}}'"), &orders.connections[1], UPSERT);
        orders.stack.spawn(&["run"]).wait()
    };
    run_with(&unlisted).exits(1).says(&unlisted).says("SecretArns");
    run_with(&listed).success();
    orders.assert_copied_and_tidy();
}
