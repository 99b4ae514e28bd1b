use std::sync::MutexGuard;

use chrono::TimeDelta;
use serde_json::{Value, json};
use strandline_salesforce_sim::{Object, Org, Simulator};
use strandline_testkit::{Database, Dbms, Project};

/// An org with `Account`, a target, and a task between them.
pub struct Replica {
    pub simulator: Simulator,
    pub target: Database,
    pub project: Project,
}

impl Replica {
    /// `objects` is the inside of a one-line map.
    pub fn new(objects: &str) -> Self {
        Self::to(Dbms::Sqlite, objects)
    }

    pub fn to(kind: Dbms, objects: &str) -> Self {
        let replica = Self {
            simulator: Simulator::start().unwrap(),
            target: Database::new(kind),
            project: Project::empty(),
        };
        replica.org().add(Object::new("Account", "001", "Name =Score__c:double"));
        replica.connect(&replica.simulator.connection(), objects);
        replica
    }

    pub fn connect(&self, connection: &str, objects: &str) {
        self.project.configure_task(
            connection,
            self.target.url(),
            &format!("min_interval: 0s\nobjects: {{{objects}}}"),
        );
    }

    pub fn org(&self) -> MutexGuard<'_, Org> {
        self.simulator.org()
    }

    /// Adds accounts, and lets an hour pass so that no lookback reaches them.
    pub fn accounts(&self, names: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
        let ids = names
            .into_iter()
            .map(|name| self.org().insert("Account", json!({"Name": name.to_string()})))
            .collect();
        self.wait_hours(1);
        ids
    }

    pub fn wait_hours(&self, hours: i64) {
        self.org().advance(TimeDelta::hours(hours));
    }

    /// The first object's report from a run that must succeed.
    #[track_caller]
    pub fn run(&self) -> Value {
        self.command(&["run"], 0)["objects"][0].take()
    }

    #[track_caller]
    pub fn command(&self, arguments: &[&str], status: i32) -> Value {
        self.project.run(&[&["--json"], arguments].concat()).exits(status).json()
    }

    /// The `Name` of each row, in order, with spaces between them.
    #[track_caller]
    pub fn names(&self, object: &str) -> String {
        self.target.lines(&format!(r#"SELECT "Name" FROM "{object}" ORDER BY 1"#)).join(" ")
    }
}

#[track_caller]
pub fn assert_holds(value: &Value, text: &str) {
    assert!(value.to_string().contains(text), "expected {text:?} in {value:#}");
}
