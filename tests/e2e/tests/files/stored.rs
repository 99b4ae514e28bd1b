//! Logs that a release wrote must go on in every later one. The fixtures are never made anew.

use rusqlite::Connection;
use serde_json::Value;
use strandline_data::digest::short_hash;

use super::*;

const OBJECTS: [&str; 3] = ["keyed", "keyless", "log"];

fn execute(project: &Project, file: &str, sql: &str) {
    Connection::open(project.path(file)).unwrap().execute_batch(sql).unwrap();
}

/// Two runs of format 1 have filled `out` from the source as it stands.
fn format_1() -> Project {
    let project = Project::empty();
    let fixture = repository().join("tests/e2e/fixtures/format-1-files/.");
    Outcome::of(Command::new("cp").arg("-R").arg(fixture).arg(project.dir())).success();
    std::fs::create_dir(project.path(".strandline")).unwrap();
    execute(&project, "source.db", &project.read("source.sql"));
    execute(&project, ".strandline/state.db", &project.read("state.sql"));
    // A record knows its source by a hash of the path, which is another one for each test.
    let source = project.path("source.db").canonicalize().unwrap();
    for object in OBJECTS {
        let path = format!("out/_strandline/{object}-csv/record.json");
        let mut entry: Value = serde_json::from_str(&project.read(&path)).unwrap();
        *entry.pointer_mut("/body/record/memory/settings/source").unwrap() =
            short_hash(&format!("sqlite:{}#{object}", source.display())).into();
        project.write(&path, entry.to_string());
    }
    project
}

#[test]
fn logs_of_format_1_go_on_with_no_reload_and_no_doubled_row() {
    let project = format_1();
    let released = outputs(&project);
    for object in OBJECTS {
        let insert = format!("INSERT INTO {object} (id, updated_at) VALUES (5, '2024-01-06 10:00:00')");
        execute(&project, "source.db", &insert);
    }
    execute(
        &project,
        "source.db",
        "UPDATE log SET note = 'new', updated_at = '2024-01-06 10:00:00' WHERE id = 2; DELETE FROM log WHERE id = 1",
    );
    for object in project.json(&["run"])["objects"].as_array().unwrap() {
        assert_eq!(object["kind"], "incremental", "{object:#}");
    }
    // This reads every row again, so each fingerprint in the index must still match.
    project.json(&["run", "--full"]);

    let added = outputs(&project).into_iter().filter(|name| !released.contains(name));
    let rows = |name: String| {
        let columns = if name.starts_with("log/") { "id, _op" } else { "id" };
        duckdb(&project, &format!("SELECT {columns} FROM 'out/{name}' ORDER BY id")).join(" ")
    };
    assert_eq!(added.map(rows).collect::<Vec<_>>(), ["5", "5", "1|delete 2|update 5|insert"]);
    assert_eq!(outputs(&project).len(), released.len() + 3);
}
