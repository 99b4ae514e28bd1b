//! Whatever goes wrong, the files that were there stay whole.

use strandline_testkit::{binary, wait_until};

use super::*;

fn unfinished(project: &Project) -> Vec<String> {
    files_in(project, "out").into_iter().filter(|name| name.ends_with(".pending")).collect()
}

#[test]
fn kill_while_a_file_is_written_loses_and_doubles_nothing() {
    for (object, files) in [("", "events.csv"), ("{load: append, cursor: at}", "events/*.csv")] {
        let source = events(1);
        let project =
            project(&source, "format: csv", &format!("commit_interval: 2000\nobjects: {{events: {object}}}"));
        let counts =
            || duckdb(&project, &format!("SELECT count(*), count(DISTINCT id) FROM 'out/{files}'")).concat();
        project.run(&["run"]).success();
        source.execute("INSERT INTO events SELECT generate_series(2, 40000)");
        let mut run = project.spawn(&["run"]);
        wait_until("the file to be begun", || !unfinished(&project).is_empty() || run.has_ended());
        run.kill();
        assert!(["1|1", "40000|40000"].contains(&&*counts()));
        project.run(&["run"]).success();
        assert_eq!((counts(), unfinished(&project)), ("40000|40000".to_owned(), Vec::new()));
    }
}

/// A limit on the size of files stands in for a full disk, which only root could make. The column's long
/// name, repeated on every line, makes the output the only file that reaches it.
#[test]
fn full_disk_fails_clearly_and_leaves_the_old_file_whole() {
    let source = Database::sqlite();
    source.execute(&format!("CREATE TABLE t ({} INTEGER); INSERT INTO t VALUES (0)", "n".repeat(1000)));
    let project = project(&source, "format: jsonl", "objects: {t: }");
    project.run(&["run"]).success();
    let old = project.read("out/t.jsonl");
    source.execute("WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 9999) INSERT INTO t SELECT i FROM n");
    let mut limited = Command::new("bash");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 6000; exec "$0" run"#]).arg(binary("strandline"));
    Outcome::of(limited.current_dir(project.dir())).exits(1).says("t.jsonl").says("make room");
    assert_eq!((project.read("out/t.jsonl"), unfinished(&project)), (old, Vec::new()));
    project.run(&["run"]).success();
    assert_eq!(project.read("out/t.jsonl").lines().count(), 10_000);
}

#[test]
fn file_that_we_did_not_write_is_replaced_only_by_force() {
    let source = events(1);
    let project = project(&source, "format: csv", "objects: {events: }");
    project.write("out/events.csv", "theirs");
    assert_ne!(project.run(&["run"]).says("--force").code, Some(0));
    assert_eq!(project.read("out/events.csv"), "theirs");
    project.run(&["run", "--full", "--force"]).success();
    assert_eq!(project.read("out/events.csv"), "id,at,note\r\n1,2024-01-05T10:00:00Z,a\r\n");
}

#[test]
fn removed_file_is_written_again() {
    let source = events(1);
    let project = project(&source, "format: csv", "objects: {events: }");
    project.run(&["run"]).success();
    std::fs::remove_file(project.path("out/events.csv")).unwrap();
    project.run(&["run"]).success();
    assert_eq!(outputs(&project), ["events.csv"]);
}

#[test]
fn folder_that_is_a_file_is_named() {
    let source = events(1);
    let project = project(&source, "format: csv", "objects: {events: }");
    project.write("out", "a file");
    for command in ["check", "run"] {
        assert_ne!(project.run(&[command]).says("Not a directory").code, Some(0));
    }
}
