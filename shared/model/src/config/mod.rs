//! `strandline.yaml`, parsed and checked.

mod task;

use std::collections::BTreeMap;

pub use task::*;

use crate::{Fault, Result};

#[derive(Debug, Clone, Default)]
pub struct Config {
    pub connections: BTreeMap<String, Connection>,
    pub tasks: BTreeMap<String, Task>,
}

/// A connection as written, with its references unresolved.
#[derive(Debug, Clone)]
pub struct Connection {}

impl Config {
    pub fn task(&self, name: &str) -> Result<&Task> {
        self.tasks.get(name).ok_or_else(|| {
            let known = self.tasks.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            Fault::not_found(format!("there is no task `{name}`"), format!("name one of: {known}"))
        })
    }
}
