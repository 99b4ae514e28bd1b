//! The status of a task and its objects.

use std::collections::BTreeMap;

use strandline_model::Result;
use strandline_model::config::{Load, Task};
use strandline_model::decide::later;
use strandline_model::decide::objects::{is_among, is_pattern, options_of};
use strandline_model::report::{Mode, ObjectStatus, TaskStatus};

use crate::Engine;
use crate::state::keys;
use crate::state::run::StoredStatus;

impl Engine {
    pub async fn status(&self, name: &str) -> Result<TaskStatus> {
        let config = self.ports.configs.current().await?.config;
        let (task, view) = (config.task(name)?, self.view_task(name).await?);
        let last = match &view.state.last_run {
            Some(id) => self.load_run(id).await?,
            None => None,
        };
        let mut reports = [None, None];
        for (report, run) in reports.iter_mut().zip([&view.active, &last]) {
            if let Some(run) = run {
                *report = Some(self.report_on(run).await?);
            }
        }
        let [active_run, last_run] = reports;
        Ok(TaskStatus {
            task: name.to_owned(),
            source: task.source.clone(),
            target: task.target.clone(),
            mode: match &view.active {
                Some(run) if run.request.continuous.is_some() => Mode::Streaming,
                _ if self.is_scheduled(task) => Mode::Batch,
                _ => Mode::None,
            },
            schedule: task.schedule.as_ref().map(ToString::to_string),
            next_run_at: self.next_run_at(task, &view.state),
            active_run,
            last_run,
            objects: self.object_statuses(name, task).await?,
        })
    }

    /// The objects that the config names, in its order, then those that its patterns have matched.
    pub(crate) async fn object_statuses(&self, name: &str, task: &Task) -> Result<Vec<ObjectStatus>> {
        let stored: Vec<StoredStatus> = self.store().values(&keys::statuses(name), None).await?;
        let mut known: BTreeMap<String, ObjectStatus> =
            stored.into_iter().map(|stored| (stored.status.object.clone(), stored.status)).collect();
        let (patterns, names): (Vec<String>, Vec<String>) =
            task.objects.iter().map(|(entry, _)| entry.clone()).partition(|entry| is_pattern(entry));
        let mut statuses: Vec<ObjectStatus> = names
            .into_iter()
            .map(|object| known.remove(&object).unwrap_or(ObjectStatus { object, ..ObjectStatus::default() }))
            .collect();
        statuses.extend(
            known.into_values().filter(|status| !patterns.is_empty() && is_among(&patterns, &status.object)),
        );
        for status in statuses.iter_mut().filter(|status| status.load != Some(Load::Full)) {
            let every = options_of(task, &status.object).and_then(|options| options.full_refresh_every);
            status.full_refresh_due_at =
                status.last_full_at.zip(every).map(|(last, every)| later(last, every));
        }
        Ok(statuses)
    }
}
