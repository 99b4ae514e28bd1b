//! A source with the table `t`, a target, and a project between them.

use serde_json::Value;
use strandline_testkit::{Database, Dbms, Outcome, Project};

pub struct Copy {
    pub source: Database,
    pub target: Database,
    pub project: Project,
}

impl Copy {
    pub fn new(from: Dbms, to: Dbms, source_sql: &str, object_keys: &str) -> Self {
        Self::between(Database::new(from), Database::new(to), source_sql, object_keys)
    }

    pub fn between(source: Database, target: Database, source_sql: &str, object_keys: &str) -> Self {
        source.execute(source_sql);
        // The smallest chunks put most keys at the edge of one.
        let copy = Self { source, target, project: Project::empty().env("STRANDLINE_CHUNK_ROWS", "2") };
        copy.set_object(object_keys);
        copy
    }

    pub fn set_object(&self, keys: &str) {
        self.project.configure_task(
            self.source.url(),
            self.target.url(),
            &format!("objects: {{t: {{{keys}}}}}"),
        );
    }

    /// A run that must succeed. Gives its object.
    #[track_caller]
    pub fn run(&self) -> Value {
        self.project.json(&["run"])["objects"][0].take()
    }

    #[track_caller]
    pub fn fails(&self) -> Outcome {
        self.project.run(&["run"]).exits(1)
    }

    #[track_caller]
    pub fn verify(&self) {
        self.project.run(&["verify"]).success();
    }

    #[track_caller]
    pub fn rows(&self, columns: &str) -> Vec<String> {
        let mut lines = self.target.lines(&format!("SELECT {columns} FROM t"));
        lines.sort();
        lines
    }
}

pub fn every_pair() -> impl Iterator<Item = (Dbms, Dbms)> {
    Dbms::ALL.into_iter().flat_map(|from| Dbms::ALL.map(|to| (from, to)))
}
