//! Loads into tables that the user made, or has changed.

mod cascades;
mod durability;
mod keys;
mod tampering;
mod values;

use serde_json::Value;
use strandline_testkit::{Database, Project};

/// A source, a target, and a task between them.
struct Tables {
    source: Database,
    target: Database,
    project: Project,
}

impl Tables {
    /// Each database is given with the SQL that sets it up.
    fn new(source: (Database, &str), target: (Database, &str), task_keys: &str) -> Self {
        source.0.execute(source.1);
        target.0.execute(target.1);
        let project = Project::between(source.0.url(), target.0.url(), task_keys);
        Self { source: source.0, target: target.0, project }
    }

    /// Runs a command that must succeed, and gives its first object.
    #[track_caller]
    fn object(&self, arguments: &[&str]) -> Value {
        self.project.json(arguments)["objects"][0].take()
    }

    #[track_caller]
    fn assert_same(&self, select: &str) {
        assert_eq!(self.target.lines(select), self.source.lines(select), "{select}");
    }
}
