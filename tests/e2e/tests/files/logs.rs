//! `append` and `changes`.

use strandline_testkit::wait_until;

use super::*;

#[test]
fn rows_that_share_a_stamp_are_each_appended_once() {
    for (key, second_id) in [("id", 2), ("[]", 1)] {
        let source = events(1);
        source.execute("ALTER TABLE events DROP CONSTRAINT events_pkey");
        let project = project(
            &source,
            "format: csv",
            &format!("objects: {{events: {{load: append, cursor: at, primary_key: {key}}}}}"),
        );
        let first = project.json(&["run"]);
        source.execute(&format!("INSERT INTO events VALUES ({second_id})"));
        let second = project.json(&["run"]);
        project.run(&["run"]).success();
        project.run(&["run", "--full"]).success();
        let file = |run: serde_json::Value| format!("events/{}.csv", run["run_id"].as_str().unwrap());
        assert_eq!(outputs(&project), [file(first), file(second)]);
        assert_eq!(
            duckdb(&project, "SELECT id FROM 'out/events/*.csv' ORDER BY id"),
            ["1".to_owned(), second_id.to_string()]
        );
    }
}

#[test]
fn changes_are_flagged_and_the_sweep_finds_deletes() {
    for split in [false, true] {
        let source = events(3);
        let task = "objects: {events: {load: changes, cursor: at, deletes: hard}}";
        let project = project(&source, &format!("format: parquet, split: {split}"), task);
        project.run(&["run"]).success();
        source.execute(
            "UPDATE events SET note = 'b', at = now() WHERE id = 1; DELETE FROM events WHERE id = 2;
             INSERT INTO events VALUES (4, now())",
        );
        project.run(&["run"]).success();
        project.run(&["run"]).success();
        assert_eq!(
            duckdb(&project, "SELECT id, _op, note FROM 'out/events/**/*.parquet' ORDER BY _run_id, id"),
            ["1|insert|a", "2|insert|a", "3|insert|a", "1|update|b", "2|delete|NULL", "4|insert|a"]
        );
    }
}

#[test]
fn each_flush_of_a_continuous_run_is_a_file_and_they_sort_in_order() {
    let source = events(1);
    let project = project(&source, "format: jsonl", "objects: {events: {load: changes, cursor: at}}");
    let run = project.spawn(&["run", "--continuous", "--flush-interval", "1s", "--time-limit=-1"]);
    for id in 2..=3 {
        wait_until("the next file", || outputs(&project).len() == id - 1);
        source.execute(&format!("INSERT INTO events VALUES ({id}, now())"));
    }
    wait_until("the last file", || outputs(&project).len() == 3);
    run.kill();
    assert_eq!(
        duckdb(&project, "SELECT id FROM read_json('out/events/*', filename = true) ORDER BY filename"),
        ["1", "2", "3"]
    );
}

#[test]
fn new_column_appears_in_later_files_and_repeats_no_row() {
    let source = events(2);
    let project = project(&source, "format: csv", "objects: {events: {load: append, cursor: at}}");
    project.run(&["run"]).success();
    source.execute("ALTER TABLE events ADD extra text DEFAULT 'new'; INSERT INTO events VALUES (3)");
    project.run(&["run"]).success();
    let all = "SELECT id, extra FROM read_csv('out/events/*.csv', union_by_name = true) ORDER BY id";
    assert_eq!(duckdb(&project, all), ["1|NULL", "2|NULL", "3|new"]);
}

#[test]
fn lost_state_doubles_nothing() {
    let source = events(2);
    let project = project(&source, "format: csv", "objects: {events: {load: append, cursor: at}}");
    project.run(&["run"]).success();
    std::fs::remove_dir_all(project.path(".strandline")).unwrap();
    source.execute("INSERT INTO events VALUES (3)");
    project.run(&["run"]).success();
    assert_eq!(duckdb(&project, "SELECT id FROM 'out/events/*.csv' ORDER BY id"), ["1", "2", "3"]);
}

#[test]
fn reset_starts_the_log_again() {
    let source = events(2);
    let project = project(&source, "format: csv", "objects: {events: {load: append, cursor: at}}");
    project.run(&["run"]).success();
    project.run(&["reset", "main", "--yes"]).success();
    let run = project.json(&["run"]);
    assert_eq!(outputs(&project), [format!("events/{}.csv", run["run_id"].as_str().unwrap())]);
    assert_eq!(duckdb(&project, "SELECT id FROM 'out/events/*.csv' ORDER BY id"), ["1", "2"]);
}
