use strandline_model::config::Task;
use strandline_model::decide::admission::{Active, Admission, Situation, admit};
use strandline_model::decide::later;
use strandline_model::decide::objects::{Chosen, can_mean, covers, may_have, not_in_task};
use strandline_model::report::{ObjectStatus, RunReport, Status};
use strandline_model::request::{Reach, Request, Trigger, Work};
use strandline_model::{Fault, Instant, Result};

use crate::Engine;
use crate::message::Step;
use crate::ports::Item;
use crate::state::keys;
use crate::state::run::{Ending, Phase, Refresh, Run, TaskState};

/// A task's state, with a pointer to a run that has ended already taken as cleared.
pub(crate) struct TaskView {
    pub state: TaskState,
    pub version: u64,
    pub active: Option<Run>,
}

impl Engine {
    /// Answers at once, touching only state and queue: with a `running` run, perhaps queued behind one that
    /// it cancels, or with an `ignored` or `refused` one.
    ///
    /// The run gets `run_id`, unless the answer is a run that exists: for a repeated idempotency key, or for
    /// a full refresh that a continuous run will do.
    pub async fn start(&self, request: &Request, run_id: &str) -> Result<RunReport> {
        let current = self.ports.configs.current().await?;
        let task = current.config.task(&request.task)?;
        check_request(request, task)?;
        let id = self.settle_id(request, run_id).await?;
        if let Some(run) = self.load_run(&id).await? {
            self.send(&id, (!run.has_ended()).then_some(Step::Advance)).await?;
            return self.report(&id).await;
        }
        let mut run = Run::new(&id, request, &current.id, task, self.now());
        let objects = self.object_statuses(&request.task, task).await?;
        let objects: Vec<&ObjectStatus> =
            objects.iter().filter(|each| covers(request, task, &each.object)).collect();
        let is_repeated_backfill =
            request.trigger == Trigger::Schedule && matches!(request.work, Work::Backfill(_));
        if is_repeated_backfill && !objects.is_empty() && objects.iter().all(|object| object.reached_oldest) {
            // Not recorded: it would fill the history for as long as the schedule stays in the config.
            run.phase = Phase::Ended {
                at: self.now(),
                ending: Ending::new(Status::Ignored, "the source has nothing older"),
            };
            return Ok(run.outline());
        }
        self.seek_admission(&run, task, &objects).await
    }

    async fn settle_id(&self, request: &Request, run_id: &str) -> Result<String> {
        let Some(key) = &request.idempotency_key else { return Ok(run_id.to_owned()) };
        let first = self
            .store()
            .update(&keys::once(&request.task, key), |id: Option<&String>| {
                id.is_none().then(|| run_id.to_owned())
            })
            .await?;
        Ok(first.unwrap_or_else(|| run_id.to_owned()))
    }

    async fn seek_admission(&self, run: &Run, task: &Task, objects: &[&ObjectStatus]) -> Result<RunReport> {
        loop {
            let view = self.view_task(&run.request.task).await?;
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
                        (Admission::Start, _) if !self.take_task(run, &view).await? => continue,
                        _ => {}
                    }
                    break;
                }
            };
            return self.turn_away(run, ending).await;
        }
        self.send(&run.id, [Step::Advance]).await?;
        Ok(RunReport { reason: None, ..run.outline() })
    }

    fn situation<'a>(&self, task: &Task, view: &'a TaskView, objects: &[&ObjectStatus]) -> Situation<'a> {
        let full_refresh_is_overdue =
            objects.iter().any(|object| object.full_refresh_due_at.is_some_and(|due| due <= self.now()));
        let is_unloaded = objects.iter().all(|object| object.last_full_at.is_none());
        let active = view.active.as_ref().map(|run| Active {
            run: &run.id,
            is_continuous: run.request.continuous.is_some() && run.stop.is_none(),
            is_refreshing: run.is_refreshing() || (is_unloaded && run.flushing_since.is_none()),
        });
        Situation {
            is_scheduled: self.is_scheduled(task),
            next_run_at: self.next_run_at(task, &view.state),
            active,
            full_refresh_is_overdue,
            not_before: view
                .state
                .last_incremental_end
                .map(|end| later(end, task.min_interval))
                .filter(|time| !task.min_interval.is_zero() && *time > self.now()),
        }
    }

    pub(crate) fn is_scheduled(&self, task: &Task) -> bool {
        task.schedule.is_some() && self.ports.configs.schedules_are_live()
    }

    pub(crate) fn next_run_at(&self, task: &Task, state: &TaskState) -> Option<Instant> {
        let schedule = task.schedule.as_ref().filter(|_| self.is_scheduled(task))?;
        let after_last = state.last_scheduled_at.and_then(|last| schedule.next_after(last, task.timezone));
        after_last
            .filter(|next| *next > self.now())
            .or_else(|| schedule.next_after(self.now(), task.timezone))
    }

    pub(crate) async fn view_task(&self, task: &str) -> Result<TaskView> {
        let stored = self.store().stored::<TaskState>(&keys::task(task)).await?;
        let (state, version) = stored.map_or_else(Default::default, |stored| (stored.value, stored.version));
        let active = match &state.active {
            Some(id) => self.load_run(id).await?,
            None => None,
        };
        Ok(match active {
            Some(run) if run.has_ended() => TaskView { state: state.after(&run), version, active: None },
            active => TaskView { state, version, active },
        })
    }

    /// False means that the task changed meanwhile, perhaps by this very write.
    pub(crate) async fn take_task(&self, run: &Run, view: &TaskView) -> Result<bool> {
        self.store()
            .lasting()
            .put(&keys::task(&run.request.task), view.version, &view.state.held_by(run))
            .await
    }

    /// The sweep learns of a run before it exists, so that none can exist unknown to it.
    async fn enrol(&self, run: &Run) -> Result<()> {
        let store = self.store();
        store
            .put_all(vec![store.lasting().item(keys::live(&run.id), 1, run)?, self.history_entry(run)?])
            .await?;
        store.put(&keys::run(&run.id), 0, run).await.map(drop)
    }

    pub(super) fn history_entry(&self, run: &Run) -> Result<Item> {
        self.store().item(keys::history(&run.request.task, &run.id), 1, &run.started_at)
    }

    async fn turn_away(&self, run: &Run, ending: Ending) -> Result<RunReport> {
        let ended = Run { phase: Phase::Ended { at: self.now(), ending }, ..run.clone() };
        let end = |current: Option<&Run>| {
            current.is_none_or(|run| run.phase == Phase::Queued).then(|| ended.clone())
        };
        let stored = self.store().update(&keys::run(&run.id), end).await?.unwrap_or_else(|| ended.clone());
        // A run that began after all is wound up by its own handlers.
        if stored.phase == ended.phase {
            self.archive(&stored).await?;
        }
        Ok(stored.outline())
    }

    /// An object that the request names and the active run does not have.
    async fn uncovered(&self, active: &Run, request: &Request) -> Result<Option<String>> {
        let Some(roster) = self.store().get::<Vec<Chosen>>(&keys::roster(&active.id)).await? else {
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
        let run = self.change_run(&active.id, note).await?;
        if run.has_ended() || run.stop.is_some() {
            return Ok(None);
        }
        if let Some(key) = &asked.request.idempotency_key {
            let bind = |id: Option<&String>| (id != Some(&run.id)).then(|| run.id.clone());
            self.store().update(&keys::once(&asked.request.task, key), bind).await?;
        }
        let reason = Some("the full refresh runs at the next flush".to_owned());
        Ok(Some(RunReport { reason, ..run.outline() }))
    }
}

pub(crate) fn check_request(request: &Request, task: &Task) -> Result<()> {
    if let Some(unknown) = request.objects.iter().find(|object| !may_have(task, object)) {
        return Err(not_in_task(task, unknown));
    }
    match request.work {
        Work::Period { start, end } if start >= end => Err(Fault::invalid(
            "the period's start is not before its end",
            "give an earlier start or a later end",
        )),
        Work::Backfill(Reach::OffsetDays(0)) => {
            Err(Fault::invalid("an offset of 0 days reaches no further back", "give 1 or more"))
        }
        Work::Period { .. } | Work::Backfill(_) | Work::Verify { .. } if request.continuous.is_some() => {
            Err(Fault::invalid("only a load can be continuous", "leave out `--continuous`"))
        }
        _ => Ok(()),
    }
}
