//! What `apply` changes.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Changes {
    /// Whether the text differs at all from the stored one, if only in a comment.
    pub config_changed: bool,
    pub connections: Delta,
    pub tasks: Delta,
    pub schedules: Delta,
}

/// Names, in order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Delta {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

impl Delta {
    pub(crate) fn between<T: PartialEq>(old: &BTreeMap<String, T>, new: &BTreeMap<String, T>) -> Self {
        let mut delta = Self::default();
        for (name, value) in new {
            match old.get(name) {
                None => delta.added.push(name.clone()),
                Some(before) if before != value => delta.changed.push(name.clone()),
                Some(_) => {}
            }
        }
        delta.removed.extend(old.keys().filter(|name| !new.contains_key(*name)).cloned());
        delta
    }
}

/// One line for each change, such as `+ task orders`.
impl fmt::Display for Changes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for (kind, delta) in
            [("connection", &self.connections), ("task", &self.tasks), ("schedule", &self.schedules)]
        {
            for (sign, names) in [('+', &delta.added), ('~', &delta.changed), ('-', &delta.removed)] {
                lines.extend(names.iter().map(|name| format!("{sign} {kind} {name}")));
            }
        }
        if lines.is_empty() {
            return formatter.write_str("No connection, task or schedule changes.");
        }
        formatter.write_str(&lines.join("\n"))
    }
}
