//! A source with the table `t`, an empty target, and a project between them.

use std::ops::Deref;

use serde_json::Value;
use strandline_testkit::{Database, Dbms, Project, Running, wait_until};

pub const TABLE: &str =
    "CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(10), created_at TIMESTAMP, updated_at TIMESTAMP)";
pub const UPSERT: &str = "cursor: updated_at";
pub const CHANGES: &str = "load: changes, cursor: updated_at";

pub struct Pair {
    pub source: Database,
    pub target: Database,
    project: Project,
}

impl Pair {
    pub fn sqlite(object_keys: &str) -> Self {
        Self::new(Dbms::Sqlite, object_keys)
    }

    pub fn postgres(object_keys: &str) -> Self {
        Self::new(Dbms::Postgres, object_keys)
    }

    /// Rows 1 to 3 were created on 1 to 3 March 2024, and have not changed since.
    pub fn new(kind: Dbms, object_keys: &str) -> Self {
        let pair =
            Self { source: Database::new(kind), target: Database::new(kind), project: Project::empty() };
        pair.source.execute(TABLE);
        (1..=3).for_each(|id| pair.insert(id, &format!("03-0{id}")));
        pair.set_object(object_keys);
        pair
    }

    pub fn with_chunks_of(self, rows: u32) -> Self {
        Self { project: self.project.env("STRANDLINE_CHUNK_ROWS", &rows.to_string()), ..self }
    }

    pub fn set_object(&self, keys: &str) {
        self.set_task(&format!("objects: {{t: {{{keys}}}}}"));
    }

    pub fn set_task(&self, keys: &str) {
        self.configure_task(self.source.url(), self.target.url(), keys);
    }

    /// `day` is a month and a day of 2024.
    pub fn insert(&self, id: u32, day: &str) {
        let at = format!("'2024-{day} 00:00:00'");
        self.source.execute(&format!(
            "INSERT INTO t (id, v, created_at, updated_at) VALUES ({id}, 'new', {at}, {at})"
        ));
    }

    pub fn update(&self, id: u32, day: &str) {
        self.source.execute(&format!(
            "UPDATE t SET v = '{day}', updated_at = '2024-{day} 00:00:00' WHERE id = {id}"
        ));
    }

    /// Adds rows from 1000 on, all older than the first three.
    pub fn add_old_rows(&self, count: u32) {
        let rows: Vec<String> = (1000..1000 + count)
            .map(|id| format!("({id}, 'old', '2024-02-01 00:00:00', '2024-02-01 00:00:00')"))
            .collect();
        self.source.execute(&format!("INSERT INTO t VALUES {}", rows.join(", ")));
    }

    /// Runs a command that must succeed, and gives its first object.
    #[track_caller]
    pub fn object(&self, arguments: &[&str]) -> Value {
        self.json(arguments)["objects"][0].take()
    }

    #[track_caller]
    pub fn sync(&self) -> Value {
        self.object(&["run"])
    }

    /// Runs a command that must end with this exit status, and gives its document.
    #[track_caller]
    pub fn exits(&self, code: i32, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--json"]].concat()).exits(code).json()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.json(&["status"])[0].take()
    }

    /// Starts a continuous run, and waits until its first load is over.
    pub fn stream(&self, flush_interval: &str) -> Running {
        let running = self.spawn(&[
            "run",
            "--json",
            "--continuous",
            "--flush-interval",
            flush_interval,
            "--time-limit",
            "-1",
        ]);
        wait_until("the first load", || {
            let status = self.status();
            status["mode"] == "streaming" && status["objects"][0]["fresh_as_of"].is_string()
        });
        running
    }

    #[track_caller]
    pub fn ids(&self) -> String {
        self.target.lines("SELECT id FROM t ORDER BY id").join(" ")
    }

    /// A `changes` log, such as `1 insert, 1 update`.
    #[track_caller]
    pub fn log(&self) -> String {
        self.target.lines("SELECT id || ' ' || _op FROM t ORDER BY _run_id, id").join(", ")
    }

    #[track_caller]
    pub fn assert_equal(&self) {
        let rows = "SELECT id, v FROM t ORDER BY id";
        assert_eq!(self.target.rows(rows), self.source.rows(rows));
    }
}

impl Deref for Pair {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

/// Asserts these keys of a document, and no others.
#[track_caller]
pub fn assert_has(document: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(document.get(key), Some(value), "`{key}` in {document:#}");
    }
}

#[track_caller]
pub fn assert_mentions(value: &Value, words: &[&str]) {
    let text = value.to_string().to_lowercase();
    assert!(words.iter().all(|word| text.contains(&word.to_lowercase())), "expected {words:?} in {value:#}");
}
