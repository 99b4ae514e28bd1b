//! Each command's ordinary use, and the shape of what it prints.

use std::process::Stdio;

use serde_json::json;
use strandline_testkit::Project;

use crate::cli::pair::*;

#[test]
fn run_prints_the_documented_json() {
    let pair = Pair::sqlite(UPSERT);
    pair.sync();
    pair.insert(4, "04-01");
    pair.update(1, "04-02");
    let run = pair.json(&["run", "main"]);
    assert_has(&run, json!({"task": "main", "status": "succeeded", "reason": null}));
    assert_eq!(run["run_id"].as_str().unwrap().len(), 26);
    let expected = json!({
        "object": "t", "kind": "incremental", "status": "succeeded", "read": 3, "inserted": 1, "updated": 1,
        "unchanged": 1, "deleted": 0, "rejected": 0, "earliest": null, "warnings": [], "error": null,
    });
    assert_has(&run["objects"][0], expected);
    assert_mentions(&run["objects"][0]["watermark"], &["2024-04-02T00:00:00"]);
}

#[test]
fn demo_is_safe_to_repeat_and_its_next_steps_work() {
    let project = Project::empty();
    project.run(&["demo"]).success().says("strandline verify");
    let edited = project.read("strandline-demo/strandline.yaml") + "# mine\n";
    project.write("strandline-demo/strandline.yaml", &edited);
    let again = project.json(&["demo"]);
    let orders =
        again["runs"][1]["objects"].as_array().unwrap().iter().find(|object| object["object"] == "orders");
    assert_has(orders.unwrap(), json!({"inserted": 3, "updated": 2, "deleted": 1}));
    assert_eq!(project.read("strandline-demo/strandline.yaml"), edited);
    for command in ["verify", "plan", "check"] {
        project.run(&[command, "-c", "strandline-demo/strandline.yaml"]).success();
    }
}

#[test]
fn demo_leaves_a_users_files_alone() {
    for name in ["strandline.yaml", "shop.db", "copy.db"] {
        let project = Project::empty();
        project.write(name, "mine");
        project.run(&["demo", "."]).exits(2).says("name another folder");
        assert_eq!(project.read(name), "mine");
        assert_eq!(project.dir().read_dir().unwrap().count(), 1);
    }
}

#[test]
fn run_without_a_config_remembers_its_watermark() {
    let (pair, project) = (Pair::sqlite(""), Project::empty());
    let (from, to) = (pair.source.url(), pair.target.url());
    let arguments =
        ["run", "--from", from, "--to", to, "--object", "t", "--cursor", "updated_at", "--primary-key", "id"];
    let first = project.json(&arguments);
    assert!(first["task"].as_str().unwrap().starts_with("adhoc-"));
    pair.update(2, "04-01");
    assert_has(&project.json(&arguments)["objects"][0], json!({"kind": "incremental", "updated": 1}));
    pair.assert_equal();
    assert!(project.path(".strandline").is_dir() && !project.path("strandline.yaml").exists());
}

#[test]
fn run_without_a_config_writes_files() {
    let pair = Pair::sqlite("");
    pair.json(&["run", "--from", pair.source.url(), "--to", "out", "--format", "csv", "--object", "t"]);
    assert_eq!(pair.read("out/t.csv").lines().count(), 4);
}

#[test]
fn paths_and_state_follow_the_config_not_the_working_folder() {
    let (pair, project) = (Pair::sqlite(""), Project::empty());
    let task = "tasks: {main: {source: a, target: b, objects: t}}";
    project.write(
        "étage/s.yaml",
        format!("connections:\n  a: {}\n  b: sqlite:copy.db\n{task}", pair.source.url()),
    );
    project.json(&["-c", "étage/s.yaml", "run"]);
    assert!(project.path("étage/copy.db").is_file() && project.path("étage/.strandline").is_dir());
    assert_eq!(project.dir().read_dir().unwrap().count(), 1);
}

#[test]
fn status_and_history_cover_every_task() {
    let pair = Pair::sqlite("");
    let (a, b) = (pair.source.url(), pair.target.url());
    pair.configure(&format!(
        "connections: {{a: '{a}', b: '{b}'}}\ntasks:\n  \
         one: {{source: a, target: b, objects: {{t: {{cursor: id}}}}}}\n  \
         two: {{source: a, target: b, objects: {{t: {{target_table: u}}}}}}"
    ));
    assert_eq!(pair.json(&["history"]), json!([]));
    pair.run(&["run"]).exits(2).says("name one of: one, two");
    let mut started = ["one", "two", "one"].map(|task| pair.json(&["run", task])["run_id"].take());
    started.reverse();
    let listed = |arguments: &[&str]| -> Vec<_> {
        pair.json(arguments).as_array().unwrap().iter().map(|run| run["run_id"].clone()).collect()
    };
    assert_eq!(listed(&["history"]), started);
    assert_eq!(listed(&["history", "--limit", "2"]), started[..2]);
    assert_eq!(listed(&["history", "two"]), started[1..2]);
    let status = pair.json(&["status"]);
    assert_has(&status[0]["objects"][0], json!({"object": "t", "load": "upsert", "watermark": 3}));
    assert_has(&status[1], json!({"task": "two", "mode": "none", "active_run": null}));
    pair.run(&["status"]).success().says("two: a to b");
    pair.run(&["history"]).success().says("succeeded");
}

#[test]
fn plan_says_what_and_why_and_writes_nothing() {
    let pair = Pair::sqlite(UPSERT);
    let first = pair.object(&["plan"]);
    assert_has(&first, json!({"kind": "full", "load": "upsert", "rows": 3, "chunks": 1}));
    assert_mentions(&first["ddl"], &["CREATE TABLE"]);
    assert_mentions(&first["reason"], &["first"]);
    assert_eq!((pair.target.tables(), pair.json(&["history"])), (vec![], json!([])));
    pair.sync();
    pair.insert(4, "04-01");
    let next = pair.object(&["plan"]);
    assert_has(&next, json!({"kind": "incremental", "ddl": []}));
    assert_mentions(&next["window_from"], &["2024-03-02T23:55:00"]);
    assert_has(&pair.object(&["plan", "--full"]), json!({"kind": "full"}));
    assert_eq!(pair.ids(), "1 2 3");
    assert_has(&pair.sync(), json!({"inserted": 1}));
}

#[test]
fn check_and_discover_only_look() {
    let pair = Pair::sqlite(UPSERT);
    assert!(pair.json(&["check"]).as_array().unwrap().iter().all(|check| check["ok"] == true));
    let found = &pair.json(&["discover", "src"])[0];
    assert_has(found, json!({"object": "t", "primary_key": ["id"], "load": "upsert"}));
    assert_eq!(found["cursors"][0], "updated_at");
    pair.set_object("cursor: updated");
    pair.run(&["check"]).exits(1).says("updated_at");
    assert!(pair.target.tables().is_empty());
}

#[test]
fn completions_and_schema_need_no_config() {
    let project = Project::empty();
    project.run(&["completions", "bash"]).success().says("--flush-interval");
    assert_eq!(project.run(&["schema"]).success().json()["title"], "strandline.yaml");
    project.run(&["--help"]).success().says("Exit status");
}

#[test]
fn closed_output_pipe_is_no_failure() {
    let pair = Pair::sqlite("");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = pair.command(&["run"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    pair.assert_equal();
}

#[test]
fn control_characters_in_names_do_not_reach_the_terminal() {
    let pair = Pair::sqlite("");
    pair.source.execute("CREATE TABLE \"a\u{1b}[2Jb\" (id INTEGER PRIMARY KEY)");
    pair.set_task("objects: '*'");
    for arguments in [&["discover", "src"][..], &["plan"], &["check"], &["run"], &["status"], &["verify"]] {
        let outcome = pair.run(arguments).success().says("a\\u{1b}[2Jb");
        assert!(!outcome.stdout.contains('\u{1b}') && !outcome.stderr.contains('\u{1b}'));
    }
}
