//! The merge step: applies staged batches, one transaction each, then publishes and tidies.

mod finish;
mod publish;
pub(crate) mod summary;

use strandline_model::Result;
use strandline_model::claim::Method;
use strandline_model::decide::upkeep::guard_deletes;

use crate::dispatch::Call;
use crate::flow::Planned;
use crate::message::{Message, Step, Turn};
use crate::state::chunk::{Chunk, Duty, Tally};
use crate::state::keys;
use crate::state::plan::{Plan, Reconcile};
use crate::{Engine, staged};

impl Engine {
    /// Every chunk is staged. This is the last point at which nothing shows in the target.
    pub(crate) async fn seal(&self, call: &Call<'_>, turn: Turn) -> Result<()> {
        let Some(object) = self.load_planned(&call.run, turn).await? else { return Ok(()) };
        let chunks = self.load_chunks(&object.work).await?;
        let tally = Tally::sum(&chunks);
        guard_removals(&object.plan, &tally)?;
        // One batch or none goes in the transaction that publishes, which saves a small table a step.
        let is_small =
            !object.plan.fills_early && chunks.iter().map(|chunk| chunk.unmerged().len()).sum::<usize>() <= 1;
        let is_untouched = chunks.iter().all(|chunk| chunk.merged == 0);
        if (is_small && is_untouched) || !summary::needs_publishing(&object.plan, &tally) {
            return self.send(&call.run.id, [Step::Finish(turn)]).await;
        }
        self.complete(&object, Duty::Seal, 0).await
    }

    pub(crate) async fn merge(&self, call: &Call<'_>, turn: Turn, index: u32) -> Result<()> {
        let Some(object) = self.load_planned(&call.run, turn).await? else { return Ok(()) };
        let key = keys::chunk(&object.work, index);
        let Some(mut chunk) = self.store().get::<Chunk>(&key).await?.filter(Chunk::is_extracted) else {
            return Ok(());
        };
        let before = chunk.merged;
        let outcome = self.apply_batches(call, &object, &mut chunk).await;
        let has_moved = chunk.merged > before;
        if has_moved {
            chunk.updated_at = self.now();
            tracing::info!(batches = chunk.merged, rows = chunk.applied.read, "merged");
            // Receipts give every attempt the same counts, so whichever got furthest is right.
            self.store()
                .update(&key, |stored: Option<&Chunk>| {
                    stored.filter(|stored| stored.merged < chunk.merged).map(|_| chunk.clone())
                })
                .await?;
        }
        match outcome {
            Ok(()) if chunk.unmerged().is_empty() => {
                self.complete(
                    &object,
                    if index < object.plan.early_chunks { Duty::MergeEarly } else { Duty::Merge },
                    index,
                )
                .await
            }
            Ok(()) => self.send(&call.run.id, [call.message.step]).await,
            // Progress earns a fresh set of retries.
            Err(fault) if has_moved && fault.is_transient() => {
                self.send_later(Message::new(&call.run.id, call.message.step), self.limits.backoff).await
            }
            Err(fault) => Err(fault),
        }
    }

    /// Stops early when the deadline is near, but never before one batch.
    async fn apply_batches(&self, call: &Call<'_>, object: &Planned<'_>, chunk: &mut Chunk) -> Result<()> {
        let (target, folder) = (self.target_of(&call.run).await?, object.folder());
        for name in chunk.unmerged() {
            let batch = staged::fetch(&*self.ports.stage, &folder, &name).await?;
            chunk.applied += target.apply(&object.plan.claim, batch).await?;
            chunk.merged += 1;
            if self.is_out_of_time(call.deadline) {
                break;
            }
        }
        Ok(())
    }
}

fn guard_removals(plan: &Plan, tally: &Tally) -> Result<()> {
    let Reconcile { max_deletes_percent, doubt, .. } = plan.reconcile;
    guard_deletes(tally.swept, tally.scanned, max_deletes_percent, doubt)?;
    match (&plan.claim.method, doubt, plan.claim.during.rows) {
        (Method::Replace, Some(_), Some(rows)) => {
            guard_deletes(rows.saturating_sub(tally.read), rows, max_deletes_percent, doubt)
        }
        _ => Ok(()),
    }
}
