//! Admits a request, and starts its run.

use strandline_data::Result;
use strandline_model::admission::{Active, Admission, Situation, admit, check_request};
use strandline_model::objects::{Chosen, can_mean, covers};
use strandline_model::time::later;
use strandline_model::{
    Ending, ObjectStatus, Phase, Refresh, Request, Run, RunReport, Status, Step, Task, Trigger, Work,
};
use strandline_stored::keys;

use super::recover::Runs;
use crate::tasks::TaskView;

impl Runs<'_> {
    /// Answers at once, touching only state and queue: with a `running` run, perhaps queued behind one that
    /// it cancels, or with an `ignored` or `refused` one.
    ///
    /// The run gets `run_id`, unless the answer is a run that exists: for a repeated idempotency key, or for
    /// a full refresh that a continuous run will do.
    pub async fn start(&self, request: &Request, run_id: &str) -> Result<RunReport> {
        let current = self.engine.ports.configs.current().await?;
        let task = current.config.task(&request.task)?;
        check_request(request, task)?;
        let id = self.settle_id(request, run_id).await?;
        if let Some(run) = self.engine.load_run(&id).await? {
            self.engine.send(&id, (!run.has_ended()).then_some(Step::Advance)).await?;
            return self.engine.reports().report(&id).await;
        }
        let mut run = Run::new(&id, request, &current.id, task, self.engine.now());
        let objects = self.engine.tasks().object_statuses(&request.task, task).await?;
        let objects: Vec<&ObjectStatus> =
            objects.iter().filter(|each| covers(request, task, &each.object)).collect();
        let is_repeated_backfill =
            request.trigger == Trigger::Schedule && matches!(request.work, Work::Backfill(_));
        if is_repeated_backfill && !objects.is_empty() && objects.iter().all(|object| object.reached_oldest) {
            // Not recorded: it would fill the history for as long as the schedule stays in the config.
            run.phase = Phase::Ended {
                at: self.engine.now(),
                ending: Ending::new(Status::Ignored, "the source has nothing older"),
            };
            return Ok(run.outline());
        }
        self.seek_admission(&run, task, &objects).await
    }

    async fn settle_id(&self, request: &Request, run_id: &str) -> Result<String> {
        let Some(key) = &request.idempotency_key else { return Ok(run_id.to_owned()) };
        let first = self
            .engine
            .store()
            .update(&keys::once(&request.task, key), |id: Option<&String>| {
                id.is_none().then(|| run_id.to_owned())
            })
            .await?;
        Ok(first.unwrap_or_else(|| run_id.to_owned()))
    }

    async fn seek_admission(&self, run: &Run, task: &Task, objects: &[&ObjectStatus]) -> Result<RunReport> {
        loop {
            let view = self.engine.tasks().view_task(&run.request.task).await?;
            let active = view.active.as_ref();
            if active.is_some_and(|active| active.id == run.id) {
                break;
            }
            let ending = match (admit(&run.request, self.situation(task, &view, objects)), active) {
                (Admission::Ignore(reason), _) => Ending::new(Status::Ignored, reason),
                (Admission::Refuse(reason), _) => Ending::new(Status::Refused, reason),
                (Admission::AtNextFlush, Some(active)) => match self.uncovered(active, &run.request).await? {
                    Some(object) => Ending::new(
                        Status::Refused,
                        format!(
                            "the continuous run {} does not cover `{object}`; cancel it first",
                            active.id
                        ),
                    ),
                    None => match self.refresh_at_next_flush(active, run).await? {
                        Some(answer) => return Ok(answer),
                        None => continue,
                    },
                },
                (admission, _) => {
                    self.enrol(run).await?;
                    match (admission, active) {
                        (Admission::CancelAndWait, Some(active)) => {
                            self.stop(
                                &active.id,
                                Ending::new(
                                    Status::Cancelled,
                                    format!("the full refresh {} took its place", run.id),
                                ),
                            )
                            .await?;
                        }
                        (Admission::Start, _) if !self.engine.tasks().take_task(run, &view).await? => {
                            continue;
                        }
                        _ => {}
                    }
                    break;
                }
            };
            return self.turn_away(run, ending).await;
        }
        self.engine.send(&run.id, [Step::Advance]).await?;
        Ok(RunReport { reason: None, ..run.outline() })
    }

    fn situation<'a>(&self, task: &Task, view: &'a TaskView, objects: &[&ObjectStatus]) -> Situation<'a> {
        let full_refresh_is_overdue = objects
            .iter()
            .any(|object| object.full_refresh_due_at.is_some_and(|due| due <= self.engine.now()));
        let is_unloaded = objects.iter().all(|object| object.last_full_at.is_none());
        let active = view.active.as_ref().map(|run| Active {
            run: &run.id,
            is_continuous: run.request.continuous.is_some() && run.stop.is_none(),
            is_refreshing: run.is_refreshing() || (is_unloaded && run.flushing_since.is_none()),
        });
        Situation {
            is_scheduled: self.engine.tasks().is_scheduled(task),
            next_run_at: self.engine.tasks().next_run_at(task, &view.state),
            active,
            full_refresh_is_overdue,
            not_before: view
                .state
                .last_incremental_end
                .map(|end| later(end, task.min_interval))
                .filter(|time| !task.min_interval.is_zero() && *time > self.engine.now()),
        }
    }

    /// The watchdog learns of a run before it exists, so that none can exist unknown to it.
    async fn enrol(&self, run: &Run) -> Result<()> {
        let store = self.engine.store();
        store
            .put_all(vec![
                store.lasting().item(keys::live(&run.id), 1, run)?,
                self.engine.history_entry(run)?,
            ])
            .await?;
        store.put(&keys::run(&run.id), 0, run).await.map(drop)
    }

    async fn turn_away(&self, run: &Run, ending: Ending) -> Result<RunReport> {
        let ended = Run { phase: Phase::Ended { at: self.engine.now(), ending }, ..run.clone() };
        let end = |current: Option<&Run>| {
            current.is_none_or(|run| run.phase == Phase::Queued).then(|| ended.clone())
        };
        let stored =
            self.engine.store().update(&keys::run(&run.id), end).await?.unwrap_or_else(|| ended.clone());
        // A run that began after all is wound up by its own handlers.
        if stored.phase == ended.phase {
            self.archive(&stored).await?;
        }
        Ok(stored.outline())
    }

    /// An object that the request names and the active run does not have.
    async fn uncovered(&self, active: &Run, request: &Request) -> Result<Option<String>> {
        let Some(roster) = self.engine.store().get::<Vec<Chosen>>(&keys::roster(&active.id)).await? else {
            return Ok(None);
        };
        let is_absent = |wanted: &&String| !roster.iter().any(|chosen| can_mean(wanted, &chosen.name));
        Ok(request.objects.iter().find(is_absent).cloned())
    }

    /// `None` if the active run has no next flush after all.
    async fn refresh_at_next_flush(&self, active: &Run, asked: &Run) -> Result<Option<RunReport>> {
        // An overdue refresh needs no note: the flush's planner sees that for itself.
        let note = |run: &mut Run| {
            if asked.request.work == Work::Full && !run.is_refreshing() {
                run.refresh = Some(Refresh { round: run.round + 1, objects: asked.request.objects.clone() });
            }
        };
        let run = self.engine.change_run(&active.id, note).await?;
        if run.has_ended() || run.stop.is_some() {
            return Ok(None);
        }
        if let Some(key) = &asked.request.idempotency_key {
            let bind = |id: Option<&String>| (id != Some(&run.id)).then(|| run.id.clone());
            self.engine.store().update(&keys::once(&asked.request.task, key), bind).await?;
        }
        let reason = Some("the full refresh runs at the next flush".to_owned());
        Ok(Some(RunReport { reason, ..run.outline() }))
    }
}
