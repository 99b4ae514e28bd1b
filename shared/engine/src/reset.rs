//! `reset` marks objects, so that their next run drops their tables and creates them again.

use strandline_model::config::{Config, Task};
use strandline_model::decide::objects::{may_have, named, not_in_task};
use strandline_model::request::{Request, Trigger, Work};
use strandline_model::schema::TableName;
use strandline_model::{Fault, Result};

use crate::Engine;
use crate::run::advance::choose;
use crate::state::keys;
use crate::state::run::StoredStatus;

impl Engine {
    /// Marks objects (none means all) to be re-created by their next run. Returns their names.
    pub async fn reset(&self, name: &str, objects: &[String]) -> Result<Vec<String>> {
        let config = self.ports.configs.current().await?.config;
        let names = self.known_objects(name, config.task(name)?, objects).await?;
        // Where the databases cannot be reached from here, the next run makes the same check.
        if let Ok(Some((table, dependents))) = self.first_with_dependents(&config, name, &names).await {
            return Err(cannot_drop(
                &table,
                &dependents,
                "drop them first, or reload in place with `strandline run --full`",
            ));
        }
        for object in &names {
            self.mark_for_reset(name, object, true).await?;
        }
        Ok(names)
    }

    /// Takes back the resets that no run has carried out yet. Returns their objects' names.
    pub async fn cancel_reset(&self, name: &str, objects: &[String]) -> Result<Vec<String>> {
        let config = self.ports.configs.current().await?.config;
        let mut cancelled = Vec::new();
        for object in self.known_objects(name, config.task(name)?, objects).await? {
            if self.is_reset_pending(name, &object).await? {
                self.mark_for_reset(name, &object, false).await?;
                cancelled.push(object);
            }
        }
        Ok(cancelled)
    }

    pub(crate) async fn is_reset_pending(&self, task: &str, object: &str) -> Result<bool> {
        let stored = self.store().get::<StoredStatus>(&keys::status(task, object)).await?;
        Ok(stored.is_some_and(|stored| stored.status.reset_pending))
    }

    async fn known_objects(&self, name: &str, task: &Task, objects: &[String]) -> Result<Vec<String>> {
        let known: Vec<String> =
            self.object_statuses(name, task).await?.into_iter().map(|status| status.object).collect();
        let mut names = if objects.is_empty() { known.clone() } else { Vec::new() };
        for wanted in objects {
            match named(wanted, &known, String::as_str).as_slice() {
                [] if may_have(task, wanted) => {
                    return Err(Fault::invalid(
                        format!("no run has met an object `{wanted}`"),
                        "run the task first",
                    ));
                }
                [] => return Err(not_in_task(task, wanted)),
                found => names.extend(found.iter().map(|name| (*name).clone())),
            }
        }
        Ok(names)
    }

    async fn first_with_dependents(
        &self,
        config: &Config,
        name: &str,
        objects: &[String],
    ) -> Result<Option<(TableName, Vec<String>)>> {
        let (task, connections) = (config.task(name)?, &self.ports.connections);
        let (source, target) = (
            connections.source(config, &task.source).await?,
            connections.target(config, &task.target).await?,
        );
        let all = choose(task, &*source, &*target, &Request::new(name, Work::Full, Trigger::Cli)).await?;
        for chosen in all.objects.into_iter().filter(|chosen| objects.contains(&chosen.name)) {
            let dependents = target.dependents(&chosen.table).await?;
            if !dependents.is_empty() {
                return Ok(Some((chosen.table, dependents)));
            }
        }
        Ok(None)
    }

    async fn mark_for_reset(&self, task: &str, object: &str, is_pending: bool) -> Result<()> {
        let mark = |stored: Option<&StoredStatus>| {
            let mut next = stored.cloned().unwrap_or_default();
            (next.status.object, next.status.reset_pending) = (object.to_owned(), is_pending);
            (Some(&next) != stored).then_some(next)
        };
        self.store().lasting().update(&keys::status(task, object), mark).await.map(drop)
    }
}

pub(crate) fn cannot_drop(table: &TableName, dependents: &[String], remedy: &str) -> Fault {
    let cause =
        format!("{table} cannot be dropped for a reset, as these depend on it: {}", dependents.join(", "));
    Fault::permanent(cause, remedy)
}
