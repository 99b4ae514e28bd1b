//! A source, a target and a project that copies one to the other.

use serde_json::Value;
use strandline_testkit::{Database, Dbms, Outcome, Project, unique_name};

const BOOKS: [&str; 4] =
    ["_strandline_receipts", "_strandline_rejects", "_strandline_seen", "_strandline_tables"];

pub struct Pair {
    pub source: Database,
    pub target: Database,
    pub project: Project,
}

impl Pair {
    /// `settings` are those of the object `t`. In `setup`, `STAMP` is the type of a timestamp with no zone.
    pub fn new(kind: Dbms, setup: &str, settings: &str) -> Self {
        let pair =
            Self { source: Database::new(kind), target: Database::new(kind), project: Project::empty() };
        let stamp = match kind {
            Dbms::Postgres => "timestamp",
            Dbms::Mariadb => "datetime(6)",
            Dbms::Sqlite => "datetime",
        };
        pair.source.execute(&setup.replace("STAMP", stamp));
        pair.configure(settings);
        pair
    }

    pub fn postgres(setup: &str, settings: &str) -> Self {
        Self::new(Dbms::Postgres, setup, settings)
    }

    pub fn with_chunks_of(self, rows: u32) -> Self {
        Self { project: self.project.env("STRANDLINE_CHUNK_ROWS", &rows.to_string()), ..self }
    }

    pub fn configure(&self, settings: &str) {
        self.configure_task(&format!("objects: {{t: {{{settings}}}}}"));
    }

    pub fn configure_task(&self, keys: &str) {
        self.project.configure_task(self.source.url(), self.target.url(), keys);
    }

    /// The first object's part of a run that succeeded.
    #[track_caller]
    pub fn run(&self) -> Value {
        self.project.json(&["run"])["objects"][0].clone()
    }

    #[track_caller]
    pub fn run_fails(&self) -> Outcome {
        self.project.run(&["run"]).exits(1)
    }

    #[track_caller]
    pub fn assert_equal(&self) {
        self.assert_equal_in("SELECT * FROM t");
    }

    #[track_caller]
    pub fn assert_equal_in(&self, select: &str) {
        let [source, target] = [&self.source, &self.target].map(|database| {
            let mut rows = database.rows(select);
            rows.sort();
            rows
        });
        assert_eq!(source, target);
    }

    pub fn ids(&self) -> Vec<String> {
        self.target.lines("SELECT id FROM t ORDER BY id")
    }

    #[track_caller]
    pub fn assert_nothing_left_behind(&self) {
        let own: Vec<String> =
            self.target.tables().into_iter().filter(|name| name.starts_with("_strandline")).collect();
        assert_eq!(own, BOOKS);
        assert_eq!(self.target.count("_strandline_receipts"), 0);
    }
}

/// Inserted, updated, unchanged and rejected.
pub fn counts(object: &Value) -> [u64; 4] {
    ["inserted", "updated", "unchanged", "rejected"].map(|name| object[name].as_u64().unwrap())
}

/// A PostgreSQL user with no special right, and a URL that logs in to the database as that user.
pub fn plain_user(database: &Database) -> (String, String) {
    let name = unique_name("u");
    database.execute(&format!("CREATE ROLE {name} LOGIN PASSWORD 'plain'"));
    let url = format!("postgres://{name}:plain@{}", database.url().rsplit_once('@').unwrap().1);
    (name, url)
}
