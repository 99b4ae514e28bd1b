//! Stopping, pausing and resuming runs.

use strandline_model::report::{RunReport, Status};
use strandline_model::{Fault, Result};

use crate::Engine;
use crate::message::{Message, Step, Turn};
use crate::ports::DELAY_MAX;
use crate::state::keys;
use crate::state::run::{Ending, Open, Phase, Run};

impl Engine {
    /// Tells the run to stop. Its handlers close its fences and end it as `cancelled`.
    pub async fn cancel(&self, run_id: &str) -> Result<RunReport> {
        self.stop(run_id, Ending::new(Status::Cancelled, "it was cancelled")).await?;
        self.report(run_id).await
    }

    /// Ends as `failed` a run whose process has died. One that was cancelled stays so.
    pub async fn abandon(&self, run_id: &str, reason: &str) -> Result<()> {
        self.stop(run_id, Ending::new(Status::Failed, reason)).await
    }

    pub(super) async fn stop(&self, run_id: &str, ending: Ending) -> Result<()> {
        let run = self
            .change_run(run_id, |run| {
                (run.paused, run.stop) = (None, run.stop.take().or(Some(ending.clone())))
            })
            .await?;
        self.send_again(&run).await
    }

    pub(crate) async fn pause(&self, run_id: &str, fault: &Fault) -> Result<()> {
        let mut is_first = false;
        let pause = |run: &mut Run| {
            if run.is_going() {
                (run.paused, is_first) = (Some(fault.to_string()), true);
            }
        };
        self.change_run(run_id, pause).await?;
        if is_first { self.send_later(Message::new(run_id, Step::Resume), DELAY_MAX).await } else { Ok(()) }
    }

    /// Makes a paused run go on now.
    pub async fn resume(&self, run_id: &str) -> Result<()> {
        let run = self.change_run(run_id, |run| (run.paused, run.revivals) = (None, 0)).await?;
        self.send_again(&run).await
    }

    /// Sends every message that the run's state implies.
    pub(super) async fn send_again(&self, run: &Run) -> Result<()> {
        let mut steps = vec![Step::Advance];
        for turn in self.turns_under_way(run).await? {
            steps.extend(self.implied_steps(run, turn).await?);
        }
        self.send(&run.id, steps).await
    }

    async fn turns_under_way(&self, run: &Run) -> Result<Vec<Turn>> {
        if run.phase != Phase::Working {
            return Ok(Vec::new());
        }
        let open: Vec<Open> =
            self.store().values(&keys::opens(&run.id, run.round), Some(run.concurrency as usize)).await?;
        Ok(open.iter().map(|open| Turn { round: run.round, object: open.object }).collect())
    }
}
