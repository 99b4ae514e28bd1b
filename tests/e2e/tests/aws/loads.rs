//! Loads through plan, extract and merge.

use serde_json::json;
use strandline_testkit::unique_name;

use crate::aws::emulator::{self, signed};
use crate::aws::workload::{Orders, UPSERT};

#[test]
fn many_chunks_then_an_increment_arrive_with_chunks_continued_in_new_invocations() {
    // With a margin above the timeout, every invocation stages one batch and hands the rest on.
    let orders = Orders::deploy(1200, &["ChunkRows=200", "DeadlineMarginSeconds=1000"]);
    orders.apply(&format!("commit_interval: 120\n{UPSERT}"));

    let first = &orders.stack.json(&["run"])["objects"][0];
    assert_eq!(json!([first["kind"], first["inserted"]]), json!(["full", 1200]));
    assert!(first["chunks"]["total"].as_u64() >= Some(5), "{first}");
    assert!(first["chunks"]["continuations"].as_u64() >= Some(1), "{first}");
    orders.assert_copied_and_tidy();

    orders.change("id <= 150");
    orders.source.execute("INSERT INTO orders VALUES (5000, NULL, 1, now())");
    let run = orders.stack.json(&["run"]);
    let second = &run["objects"][0];
    assert_eq!(
        json!([second["kind"], second["inserted"], second["updated"]]),
        json!(["incremental", 1, 150])
    );
    orders.assert_copied_and_tidy();

    assert_eq!(orders.stack.json(&["history"])[0]["run_id"], run["run_id"]);
    assert!(orders.stack.json(&["status"]).to_string().contains(second["watermark"].as_str().unwrap()));
    let metrics = orders.stack.logged("the first run's metrics", |line| line["Rows"] == 1200);
    assert_eq!(json!([metrics["Stack"], metrics["Task"]]), json!([orders.stack.name, "main"]));
    orders.stack.logged("a line that names run, object and chunk", |line| {
        let spans = line["spans"].to_string();
        [run["run_id"].as_str().unwrap(), "\"object\"", "\"chunk\""].iter().all(|part| spans.contains(part))
    });
    let password = orders.source.url().split([':', '@']).nth(2).unwrap();
    assert!(!orders.stack.log().concat().contains(password));
}

#[test]
fn with_one_commit_for_the_run_a_bad_object_hides_its_sibling_too() {
    let orders = Orders::deploy(300, &["ChunkRows=100"]);
    orders.source.execute("CREATE TABLE lines (id int PRIMARY KEY); INSERT INTO lines VALUES (1)");
    orders.apply("commit_interval: run\nobjects: {orders: {cursor: updated_at}, lines: {cursor: id}}");
    orders.stack.json(&["run"]);

    orders.change("true");
    orders.source.execute("INSERT INTO lines VALUES (2)");
    orders.target.execute("ALTER TABLE lines ADD CONSTRAINT small CHECK (id < 2)");
    orders.stack.spawn(&["run"]).wait().exits(1).says("small");
    assert_eq!(orders.target.count("orders WHERE total <> id / 4.0"), 0);

    orders.target.execute("ALTER TABLE lines DROP CONSTRAINT small");
    orders.stack.json(&["run"]);
    assert_eq!(orders.target.count("lines"), 2);
    orders.assert_copied_and_tidy();
}

#[test]
fn files_reach_an_allowed_bucket_and_no_other() {
    let [lake, other] = ["lake", "other"].map(unique_name);
    [&lake, &other].into_iter().for_each(|bucket| emulator::create_bucket(bucket));
    let allowed = format!("OutputBucketArns=arn:aws:s3:::{lake}-2,arn:aws:s3:::{lake}");
    let Orders { stack, source, connections, .. } = &Orders::deploy(250, &["ChunkRows=100", &allowed]);
    let apply = |bucket: &str, load: &str| {
        let files = format!("{{type: files, url: 's3://{bucket}/raw', format: csv}}");
        stack.apply(
            &connections[0],
            &files,
            &format!("objects: {{orders: {{columns: [id, total], {load}}}}}"),
        );
    };
    let lines = |key: &str| {
        let mut lines: Vec<_> =
            signed("s3", &format!("/{lake}/{key}"), &[]).ok().lines().map(String::from).collect();
        lines.sort();
        lines
    };

    apply(&lake, "load: full");
    stack.json(&["run"]);
    let expected = "SELECT (id || ',' || total) COLLATE \"C\" FROM orders UNION SELECT 'id,total' ORDER BY 1";
    assert_eq!(lines("raw/orders.csv"), source.lines(expected));

    apply(&lake, "load: append, cursor: id, target_table: log");
    stack.json(&["run"]);
    source.execute("INSERT INTO orders VALUES (251, '', 9, now())");
    let run = stack.json(&["run"]);
    assert_eq!(lines(&format!("raw/log/{}.csv", run["run_id"].as_str().unwrap())), ["251,9.00", "id,total"]);

    apply(&other, "load: full");
    stack.spawn(&["run"]).wait().exits(1).says("OutputBucketArns");
    assert_eq!(emulator::keys(&other), [""; 0]);
    stack.assert_stage_is_emptied();
}
