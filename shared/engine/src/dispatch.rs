//! Takes a message to its step, and decides what a fault there means.

use std::time::Duration;

use strandline_model::decide::later;
use strandline_model::report::{RunError, Stage, Status};
use strandline_model::{Fault, FaultKind, Instant, Result};
use tracing::Instrument;

use crate::Engine;
use crate::message::{Message, Step};
use crate::state::run::{Ending, Phase, Run};

/// Someone is waiting at a terminal, so a server that never answers is given up on soon.
const FIRST_CONTACT: Duration = Duration::from_secs(7);

/// One delivery of a message.
pub(crate) struct Call<'a> {
    pub run: Run,
    pub deadline: Option<Instant>,
    pub message: &'a Message,
}

impl Engine {
    /// Handles one message. `deadline` is `None` in a process that has none.
    ///
    /// Passing faults are retried by a delayed message, and failures are recorded in the run. So an error
    /// means that neither could be done, and that the message must be delivered again.
    pub async fn handle(&self, message: &Message, deadline: Option<Instant>) -> Result<()> {
        let Some(run) = self.load_run(&message.run).await? else { return Ok(()) };
        let call = Call { run, deadline, message };
        let span = tracing::info_span!("step", run = %message.run, task = %call.run.request.task, step = message.step.name(), object = tracing::field::Empty, chunk = message.step.chunk());
        async {
            match self.take_step(&call).await {
                Ok(()) => Ok(()),
                Err(fault) => self.meet(&call, fault).await,
            }
        }
        .instrument(span)
        .await
    }

    async fn take_step(&self, call: &Call<'_>) -> Result<()> {
        match call.message.step {
            Step::Advance => self.advance(call).await,
            Step::Resume => self.resume(&call.run.id).await,
            _ if call.run.has_ended() => Ok(()),
            Step::Plan(turn) => self.plan(call, turn).await,
            Step::Extract(turn, chunk) => self.extract(call, turn, chunk).await,
            Step::Seal(turn) => self.seal(call, turn).await,
            Step::Merge(turn, chunk) => self.merge(call, turn, chunk).await,
            Step::Finish(turn) => self.finish(call, turn).await,
            Step::Commit { round } => self.commit(call, round).await,
        }
    }

    async fn meet(&self, call: &Call<'_>, fault: Fault) -> Result<()> {
        let Message { retries, step, .. } = *call.message;
        if fault.kind == FaultKind::Quota {
            tracing::warn!(%fault, "pausing");
            return self.pause(&call.run.id, &fault).await;
        }
        if self.will_retry(call, &fault) {
            tracing::warn!(%fault, retries, "will try again");
            let delay = self.limits.backoff.saturating_mul(1 << retries.min(16));
            return self.send_later(Message { retries: retries + 1, ..call.message.clone() }, delay).await;
        }
        tracing::error!(%fault, "failed");
        self.fail(&call.run, step, &fault).await
    }

    pub(crate) fn will_retry(&self, call: &Call<'_>, fault: &Fault) -> bool {
        let is_first_contact =
            call.deadline.is_none() && call.run.objects == 0 && call.run.phase != Phase::Queued;
        let is_too_slow = is_first_contact && later(call.run.updated_at, FIRST_CONTACT) < self.now();
        fault.is_transient() && call.message.retries < self.limits.retries_max && !is_too_slow
    }

    /// Fails the object or the run of a message that could not be handled.
    pub async fn dead_letter(&self, message: &Message, cause: &str) -> Result<()> {
        let Some(run) = self.load_run(&message.run).await?.filter(|run| !run.has_ended()) else {
            return Ok(());
        };
        let cause = format!("the {} step was dead-lettered: {cause}", message.step.name());
        let fault = Fault::permanent(
            cause,
            "look in the step's log for a timeout or a lack of memory, then run again",
        );
        self.fail(&run, message.step, &fault).await
    }

    async fn fail(&self, run: &Run, step: Step, fault: &Fault) -> Result<()> {
        let (turn, stage) = match step {
            Step::Plan(turn) => (turn, Stage::Planning),
            Step::Extract(turn, _) => (turn, Stage::Extraction),
            Step::Seal(turn) | Step::Merge(turn, _) | Step::Finish(turn) => (turn, Stage::Ingestion),
            Step::Commit { .. } => return self.fail_run(&run.id, Stage::Ingestion, fault).await,
            Step::Advance | Step::Resume => return self.fail_run(&run.id, Stage::Planning, fault).await,
        };
        let was_finishing = matches!(step, Step::Finish(_));
        if self.give_up(run, turn, Status::Failed, Some(RunError::new(stage, fault)), was_finishing).await? {
            self.send(&run.id, [Step::Finish(turn)]).await?;
        }
        Ok(())
    }

    async fn fail_run(&self, id: &str, stage: Stage, fault: &Fault) -> Result<()> {
        let mut is_first = false;
        self.change_run(id, |run| {
            if run.stop.is_none() {
                (run.stop, run.paused) = (Some(Ending::new(Status::Failed, fault.to_string())), None);
                run.error = Some(RunError::new(stage, fault));
                is_first = true;
            }
        })
        .await?;
        // A run that fails even at stopping is left to the sweep, or this would go round for ever.
        if is_first { self.send(id, [Step::Advance]).await } else { Ok(()) }
    }
}
