//! The watchdog that lets no run hang.

use chrono::TimeDelta;
use strandline_data::{Fault, Instant, Result};
use strandline_model::time::later;
use strandline_model::{Ending, FailedStep, Object, Phase, Run, RunError, Status, Step};
use strandline_ports::DELAY_MAX;
use strandline_stored::keys;

use crate::Engine;

/// How late a flush may be before its message counts as lost.
const FLUSH_GRACE: TimeDelta = TimeDelta::seconds(60);
/// Further revivals that a stalled run gets for tidying, after it has been told to fail.
const TIDYING_REVIVALS: u32 = 5;

/// Finds runs that have stalled or died.
pub struct Watchdog<'a> {
    engine: &'a Engine,
}

impl Engine {
    pub fn watchdog(&self) -> Watchdog<'_> {
        Watchdog { engine: self }
    }
}

impl Watchdog<'_> {
    /// Resumes or fails stalled runs, and removes what ended runs left on the stage.
    pub async fn check_runs(&self) -> Result<()> {
        // One run in trouble must not keep the watchdog from the others.
        let mut outcome = Ok(());
        for live in self.engine.store().list::<Run>(&keys::live(""), None).await? {
            let swept = match self.engine.load_run(&live.key.sort).await {
                Ok(Some(run)) => self.check_run(&run).await,
                Ok(None) if self.is_stale(live.value.started_at) => self.fail_unborn(live.value).await,
                other => other.map(drop),
            };
            outcome = outcome.and(swept);
        }
        for folder in self.engine.ports.stage.folders().await? {
            if self.engine.load_run(&folder).await?.is_none_or(|run| run.has_ended()) {
                self.engine.ports.stage.remove(&folder).await?;
            }
        }
        outcome
    }

    /// Its starter died, or is very slow. Whichever of the two creates the run decides.
    async fn fail_unborn(&self, run: Run) -> Result<()> {
        let ending = Ending::new(Status::Failed, "the request that started it was cut off; run again");
        let run = Run { phase: Phase::Ended { at: self.engine.now(), ending }, ..run };
        self.engine.store().put(&keys::run(&run.id), 0, &run).await?;
        self.engine.send(&run.id, [Step::Advance]).await
    }

    fn is_stale(&self, since: Instant) -> bool {
        later(since, self.engine.limits.stall) < self.engine.now()
    }

    async fn check_run(&self, run: &Run) -> Result<()> {
        match run.phase {
            _ if run.paused.is_some() => match self.is_stale(later(run.updated_at, DELAY_MAX / 2)) {
                true => self.engine.runs().resume(&run.id).await,
                false => Ok(()),
            },
            Phase::Waiting { until } if run.stop.is_none() && self.engine.now() - until < FLUSH_GRACE => {
                Ok(())
            }
            Phase::Queued
                if run.stop.is_none()
                    && self
                        .engine
                        .tasks()
                        .view_task(&run.request.task)
                        .await?
                        .active
                        .is_some_and(|active| active.id != run.id) =>
            {
                Ok(())
            }
            Phase::Ended { .. } | Phase::Waiting { .. } | Phase::Queued => {
                self.engine.send(&run.id, [Step::Advance]).await
            }
            Phase::Opening | Phase::Working => self.revive_if_stalled(run).await,
        }
    }

    async fn revive_if_stalled(&self, seen: &Run) -> Result<()> {
        if !self.is_stale(seen.updated_at) {
            return Ok(());
        }
        let progress = self.last_progress(seen).await?;
        if progress.is_some_and(|at| !self.is_stale(at)) {
            return Ok(());
        }
        let revivals = if progress > seen.revived_at { 1 } else { seen.revivals + 1 };
        tracing::warn!(run = seen.id, revivals, "run has stalled");
        let fault = Fault::permanent(
            format!(
                "the run made no progress, though it was resumed {} times",
                self.engine.limits.revivals_max
            ),
            "look in the functions' logs and the queues for why its messages are not handled, then run again",
        );
        let revive = |run: &mut Run| {
            (run.revivals, run.revived_at) = (revivals, Some(self.engine.now()));
            if revivals > self.engine.limits.revivals_max && run.stop.is_none() {
                run.stop = Some(Ending::new(Status::Failed, fault.to_string()));
                run.error = Some(RunError::new(FailedStep::Extraction, &fault));
            }
        };
        let run = self.engine.move_on(seen, revive).await?;
        match &run.stop {
            Some(stop) if revivals > self.engine.limits.revivals_max + TIDYING_REVIVALS => {
                self.wind_up_now(&run, stop.clone()).await
            }
            _ => self.engine.runs().send_again(&run).await,
        }
    }

    /// The last resort, which leaves the target to be tidied by the next claim.
    async fn wind_up_now(&self, run: &Run, ending: Ending) -> Result<()> {
        let run = self.engine.runs().end(run, ending).await?;
        if run.has_ended() { self.engine.runs().wind_up(&run).await } else { Ok(()) }
    }

    async fn last_progress(&self, run: &Run) -> Result<Option<Instant>> {
        let objects: Vec<Object> = self.engine.store().values(&keys::objects(&run.id), None).await?;
        let mut last = objects.iter().map(|object| object.updated_at).max();
        for work in objects.iter().filter_map(|object| keys::work_of(&run.id, object)) {
            last = last
                .max(self.engine.flow().load_chunks(&work).await?.iter().map(|chunk| chunk.updated_at).max());
        }
        Ok(last)
    }
}
