//! `reset` marks objects, so that their next run drops their tables and creates them again.

use strandline_config::Config;
use strandline_data::{Fault, Result, TableName};
use strandline_model::objects::{may_have, named, not_in_task};
use strandline_model::planner::check_droppable;
use strandline_model::{Request, StoredStatus, Task, Trigger, Work};
use strandline_stored::keys;

use crate::Engine;
use crate::plan::choose::choose;

/// Marks objects to be created again.
pub struct Resets<'a> {
    engine: &'a Engine,
}

impl Engine {
    pub fn resets(&self) -> Resets<'_> {
        Resets { engine: self }
    }
}

impl Resets<'_> {
    /// Marks objects (none means all) to be re-created by their next run. Returns their names.
    pub async fn reset(&self, name: &str, objects: &[String]) -> Result<Vec<String>> {
        let config = self.engine.ports.configs.current().await?.config;
        let names = self.known_objects(name, config.task(name)?, objects).await?;
        // Where the databases cannot be reached from here, the next run makes the same check.
        if let Ok(Some((table, dependents))) = self.first_with_dependents(&config, name, &names).await {
            check_droppable(
                &table,
                &dependents,
                "drop them first, or reload in place with `strandline run --full`",
            )?;
        }
        for object in &names {
            self.mark_for_reset(name, object, true).await?;
        }
        Ok(names)
    }

    /// Takes back the resets that no run has carried out yet. Returns their objects' names.
    pub async fn cancel_reset(&self, name: &str, objects: &[String]) -> Result<Vec<String>> {
        let config = self.engine.ports.configs.current().await?.config;
        let mut cancelled = Vec::new();
        for object in self.known_objects(name, config.task(name)?, objects).await? {
            if self.engine.tasks().is_reset_pending(name, &object).await? {
                self.mark_for_reset(name, &object, false).await?;
                cancelled.push(object);
            }
        }
        Ok(cancelled)
    }

    async fn known_objects(&self, name: &str, task: &Task, objects: &[String]) -> Result<Vec<String>> {
        let known: Vec<String> = self
            .engine
            .tasks()
            .object_statuses(name, task)
            .await?
            .into_iter()
            .map(|status| status.object)
            .collect();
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
        let (task, connections) = (config.task(name)?, &self.engine.ports.connections);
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
        self.engine.store().lasting().update(&keys::status(task, object), mark).await.map(drop)
    }
}
