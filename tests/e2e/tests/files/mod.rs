//! Files as a target, through the command line. DuckDB and PostgreSQL's `COPY` are the readers.

mod failures;
mod logs;
mod names;
mod options;
mod s3;
mod stored;
mod values;

use std::path::Path;
use std::process::Command;

use strandline_testkit::{Database, Outcome, Project, python, repository};

/// A project that writes to its folder `out`. `options` go on the connection.
fn project(source: &Database, options: &str, task_keys: &str) -> Project {
    Project::between(source.url(), &format!("{{type: files, url: out, {options}}}"), task_keys)
}

fn script(interpreter: &Path, name: &str) -> Command {
    let mut command = Command::new(interpreter);
    command.arg(repository().join("tests/e2e/tests/files").join(name));
    command
}

/// What DuckDB answers in the project's folder, with each row as `1|text|NULL`.
#[track_caller]
fn duckdb(project: &Project, sql: &str) -> Vec<String> {
    let answer = Outcome::of(script(&python(), "duck.py").arg(sql).current_dir(project.dir())).success();
    serde_json::from_value(answer.json()).unwrap()
}

/// Every file under a folder of the project, sorted.
fn files_in(project: &Project, folder: &str) -> Vec<String> {
    let mut find = Command::new("find");
    let found = Outcome::of(find.args([folder, "-type", "f", "-printf", "%P\\n"]).current_dir(project.dir()));
    let mut names: Vec<String> = found.stdout.lines().map(str::to_owned).collect();
    names.sort();
    names
}

/// The files in `out` that readers look at.
fn outputs(project: &Project) -> Vec<String> {
    files_in(project, "out")
        .into_iter()
        .filter(|name| !name.split('/').any(|part| part == "_strandline"))
        .collect()
}

/// A PostgreSQL database with `events (id, at, note)`, whose ids go from 1 to `rows` and share one timestamp.
fn events(rows: u32) -> Database {
    let source = Database::postgres();
    source.execute(&format!(
        "CREATE TABLE events (id int PRIMARY KEY, at timestamptz DEFAULT '2024-01-05 10:00Z', note text DEFAULT 'a');
         INSERT INTO events SELECT generate_series(1, {rows})"
    ));
    source
}
