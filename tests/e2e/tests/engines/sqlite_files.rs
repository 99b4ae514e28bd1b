//! SQLite files: missing, shared, locked, and with the user's own objects in them.

use strandline_testkit::Dbms::Sqlite;
use strandline_testkit::{Database, Project};

use crate::engines::copy::Copy;

const TWO_ROWS: &str =
    "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b')";

#[test]
fn a_missing_source_is_named_and_not_created() {
    let project = Project::between("sqlite:nowhere.db", "sqlite:copy.db", "objects: {t: }");
    project.run(&["run"]).exits(1).says("nowhere.db does not exist");
    assert!(!project.path("nowhere.db").exists() && !project.path("copy.db").exists());
}

#[test]
fn a_file_that_is_no_database_is_named_and_left_alone() {
    let source = Database::sqlite();
    source.execute(TWO_ROWS);
    let (project, text) =
        (Project::between(source.url(), "sqlite:notes.txt", "objects: {t: }"), "notes\n".repeat(200));
    project.write("notes.txt", &text);
    project.run(&["run"]).exits(1).says("not a database");
    assert_eq!(project.read("notes.txt"), text);
}

#[test]
fn only_a_run_creates_the_target_and_it_leaves_one_file() {
    let source = Database::sqlite();
    source.execute(TWO_ROWS);
    let project = Project::between(source.url(), "sqlite:out/copy.db", "objects: {t: }");
    for command in ["check", "plan", "status"] {
        project.run(&[command]).success();
    }
    assert!(!project.path("out").exists());
    project.run(&["run"]).success();
    let files: Vec<_> =
        project.path("out").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(files, ["copy.db"]);
}

#[test]
fn one_file_is_source_and_target_of_many_writers() {
    let file = Database::sqlite();
    let names = ["a", "b", "c", "d"];
    for name in names {
        file.execute(&format!(
            "CREATE TABLE {name} (id INTEGER PRIMARY KEY);
             WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) INSERT INTO {name} SELECT i FROM n"
        ));
    }
    let objects = names.map(|name| format!("{name}: {{target_table: {name}_copy}}")).join(", ");
    let keys = format!("commit_interval: 50\nobjects: {{{objects}}}");
    Project::between(file.url(), file.url(), &keys)
        .env("STRANDLINE_CHUNK_ROWS", "100")
        .run(&["run"])
        .success();
    assert_eq!(names.map(|name| file.count(&format!("{name}_copy"))), [500; 4]);
}

#[test]
fn a_full_load_keeps_views_indexes_triggers_and_child_rows() {
    let copy = Copy::new(Sqlite, Sqlite, TWO_ROWS, "");
    copy.run();
    let additions = [
        "CREATE VIEW shown AS SELECT v FROM t;
         CREATE TABLE child (parent REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (1)",
        "CREATE INDEX by_v ON t (v)",
        "CREATE TABLE audit (v); CREATE TRIGGER noted AFTER INSERT ON t BEGIN INSERT INTO audit VALUES (new.v); END",
    ];
    let theirs =
        "SELECT sql FROM sqlite_schema WHERE tbl_name NOT GLOB '_strandline*' AND name <> 't' ORDER BY name";
    for (round, addition) in additions.iter().enumerate() {
        copy.target.execute(addition);
        let before = copy.target.lines(theirs);
        copy.source.execute(&format!("UPDATE t SET v = 'v{round}' WHERE id = 1"));
        copy.run();
        assert_eq!(copy.target.lines(theirs), before);
        assert_eq!(
            copy.target.lines("SELECT v FROM shown ORDER BY v"),
            ["b".to_owned(), format!("v{round}")]
        );
    }
    assert_eq!((copy.target.count("child"), copy.target.count("audit WHERE v = 'v2'")), (1, 1));
}

#[test]
fn a_removed_column_that_was_required_stops_being_so() {
    let copy = Copy::new(Sqlite, Sqlite, TWO_ROWS, "load: upsert");
    copy.target.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT NOT NULL)");
    copy.run();
    copy.source.execute("ALTER TABLE t DROP COLUMN v; INSERT INTO t VALUES (3)");
    copy.run();
    assert_eq!(copy.rows("id, v"), ["1|a", "2|b", "3|NULL"]);
}
