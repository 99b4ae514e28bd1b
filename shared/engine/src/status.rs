//! What people ask of the state store: runs, history, status, and marking a reset.

use strandline_model::config::{Load, Task};
use strandline_model::decide::later;
use strandline_model::decide::objects::{Chosen, is_pattern, may_have, named, not_in_task, options_of};
use strandline_model::report::{Mode, ObjectReport, ObjectStatus, RunReport, Status, TaskStatus};
use strandline_model::{Instant, Result};

use crate::Engine;
use crate::dispatch::no_such_run;
use crate::merge::summary::add_progress;
use crate::message::Turn;
use crate::ports::Scan;
use crate::run::start::is_among;
use crate::state::keys;
use crate::state::object::{Object, unplanned};
use crate::state::run::{Run, StoredStatus};

impl Engine {
    /// The run that holds the task, running or paused.
    pub async fn active_run(&self, task: &str) -> Result<Option<String>> {
        Ok(self.view_task(task).await?.active.map(|run| run.id))
    }

    /// Every run that has not been wound up, queued ones included.
    pub async fn live_runs(&self) -> Result<Vec<String>> {
        Ok(self
            .store()
            .list::<serde::de::IgnoredAny>(&keys::live(""), None)
            .await?
            .into_iter()
            .map(|live| live.key.sort)
            .collect())
    }

    /// The run without its objects: one read, for polling.
    pub async fn peek(&self, run_id: &str) -> Result<RunReport> {
        Ok(self.load_run(run_id).await?.ok_or_else(|| no_such_run(run_id))?.outline())
    }

    /// Whether the run has been told to stop, and has not yet ended.
    pub async fn is_stopping(&self, run_id: &str) -> Result<bool> {
        Ok(self.load_run(run_id).await?.is_some_and(|run| run.stop.is_some() && !run.has_ended()))
    }

    /// The run with its objects and their progress.
    pub async fn report(&self, run_id: &str) -> Result<RunReport> {
        self.report_on(&self.load_run(run_id).await?.ok_or_else(|| no_such_run(run_id))?).await
    }

    async fn report_on(&self, run: &Run) -> Result<RunReport> {
        let mut report = run.outline();
        report.objects = match self.store().get::<Vec<Chosen>>(&keys::roster(&run.id)).await? {
            Some(roster) => roster.iter().map(unplanned).collect(),
            None if run.error.is_some() => self.entries_of(run).await,
            None => return Ok(report),
        };
        for object in self.store().values::<Object>(&keys::objects(&run.id), None).await? {
            let mut total = object.total();
            if let Some(plan) = &object.plan {
                let work =
                    keys::work(&run.id, Turn { round: object.round, object: object.index }, &plan.attempt);
                add_progress(&mut total, &self.load_chunks(&work).await?);
            }
            report.api_calls += total.api_calls;
            if let Some(place) = report.objects.get_mut(object.index as usize) {
                *place = total;
            }
        }
        for object in report.objects.iter_mut().filter(|object| object.status == Status::Running) {
            (object.status, object.error) =
                (report.status, object.error.take().or_else(|| run.error.clone()));
        }
        Ok(report)
    }

    /// The objects of a run that failed before the source could be asked for them.
    async fn entries_of(&self, run: &Run) -> Vec<ObjectReport> {
        let Ok(config) = self.config_of(run).await else { return Vec::new() };
        let entries = config.task(&run.request.task).into_iter().flat_map(|task| &task.objects);
        let wanted = entries.filter(|(entry, _)| is_among(&run.request.objects, entry));
        wanted.map(|(entry, _)| ObjectReport { object: entry.clone(), ..ObjectReport::default() }).collect()
    }

    /// Newest first, starting past the run `before`.
    pub async fn history(&self, task: &str, before: Option<&str>, limit: usize) -> Result<Vec<RunReport>> {
        let partition = keys::history(task, "").partition;
        let (mut reports, mut after) = (Vec::new(), before.map(str::to_owned));
        while reports.len() < limit {
            let scan = Scan {
                partition: &partition,
                after: after.as_deref(),
                descending: true,
                limit: Some(limit - reports.len()),
                ..Scan::default()
            };
            let marks = self.store().scan::<Instant>(scan).await?;
            let Some(last) = marks.last() else { break };
            after = Some(last.key.sort.clone());
            for mark in &marks {
                if let Some(run) = self.load_run(&mark.key.sort).await? {
                    reports.push(self.report_on(&run).await?);
                }
            }
        }
        Ok(reports)
    }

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
        let mut known: std::collections::BTreeMap<String, ObjectStatus> =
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

    /// Marks objects (none means all) to be re-created by their next run. Returns their names.
    pub async fn reset(&self, name: &str, objects: &[String]) -> Result<Vec<String>> {
        let config = self.ports.configs.current().await?.config;
        let task = config.task(name)?;
        let known: Vec<String> =
            self.object_statuses(name, task).await?.into_iter().map(|status| status.object).collect();
        let mut names = if objects.is_empty() { known.clone() } else { Vec::new() };
        for wanted in objects {
            match named(wanted, &known, String::as_str).as_slice() {
                [] if may_have(task, wanted) => {
                    return Err(strandline_model::Fault::invalid(
                        format!("no run has met an object `{wanted}`"),
                        "run the task first",
                    ));
                }
                [] => return Err(not_in_task(task, wanted)),
                found => names.extend(found.iter().map(|name| (*name).clone())),
            }
        }
        for object in &names {
            let mark = |stored: Option<&StoredStatus>| {
                let mut next = stored.cloned().unwrap_or_default();
                (next.status.object, next.status.reset_pending) = (object.clone(), true);
                (Some(&next) != stored).then_some(next)
            };
            self.store().lasting().update(&keys::status(name, object), mark).await?;
        }
        Ok(names)
    }
}
