//! What a release stored must open whole in every later one. The fixtures are never made anew.

use rusqlite::Connection;
use serde_json::json;
use strandline_testkit::Project;

use crate::cli::pair::assert_has;

macro_rules! format_1 {
    ($name:literal) => {
        include_str!(concat!("../../fixtures/format-1/", $name))
    };
}

#[test]
fn state_and_target_of_format_1_are_gone_on_from() {
    let project = Project::new(format_1!("strandline.yaml"));
    std::fs::create_dir(project.path(".strandline")).unwrap();
    let execute =
        |file: &str, sql: &str| Connection::open(project.path(file)).unwrap().execute_batch(sql).unwrap();
    execute("source.db", format_1!("source.sql"));
    execute("target.db", format_1!("target.sql"));
    execute(".strandline/state.db", format_1!("state.sql"));

    assert_has(&project.json(&["status"])[0]["objects"][0], json!({"watermark": "2024-01-05T10:00:00"}));
    for table in ["mirror", "log", "archive"] {
        execute(
            "source.db",
            &format!("INSERT INTO {table} (id, updated_at) VALUES (3, '2024-01-06 10:00:00')"),
        );
    }
    for object in project.json(&["run"])["objects"].as_array().unwrap() {
        assert_has(object, json!({"inserted": 1, "updated": 0, "deleted": 0}));
    }
    // The fixture's second run was killed with its chunks recorded.
    let history = project.json(&["history"]);
    let statuses: Vec<_> = history.as_array().unwrap().iter().map(|run| &run["status"]).collect();
    assert_eq!(statuses, ["succeeded", "failed", "succeeded"]);
}
