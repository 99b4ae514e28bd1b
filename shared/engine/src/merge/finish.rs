//! Ends an object's turn: publishes it if it is ready, closes its fence, and leaves nothing behind.

use strandline_model::batch::Counts;
use strandline_model::report::{RunError, Stage, Status};
use strandline_model::{Fault, Result};

use super::summary::{summarise, updated_status};
use crate::Engine;
use crate::dispatch::Call;
use crate::message::{Step, Turn};
use crate::state::chunk::{Chunk, Job};
use crate::state::keys;
use crate::state::object::{Object, ObjectPhase};
use crate::state::run::{Run, StoredStatus};

impl Engine {
    pub(crate) async fn finish(&self, call: &Call<'_>, turn: Turn) -> Result<()> {
        let run = &call.run;
        match self.load_planned(run, turn).await? {
            Some(_) if run.is_published_jointly(turn.object) => {
                self.store().put(&keys::held(&run.id, turn), 0, &turn.object).await?;
                self.store().delete([keys::open(&run.id, turn)]).await?;
            }
            Some(object) => {
                match self.publish(run, &[object]).await {
                    Err(fault) if self.will_retry(call, &fault) => return Err(fault),
                    // Not a failure to finish, however many workers meet it: the fence can still be closed.
                    Err(fault) => {
                        tracing::error!(%fault, "failed");
                        let error = Some(RunError::new(Stage::Ingestion, &fault));
                        self.give_up(run, turn, Status::Failed, error, false).await?;
                    }
                    Ok(()) => {}
                }
                self.conclude(call, turn).await?;
            }
            None => self.conclude(call, turn).await?,
        }
        self.send(&run.id, [Step::Advance]).await
    }

    /// For an object that is published, given up, or part of a run that is stopping.
    pub(super) async fn conclude(&self, call: &Call<'_>, turn: Turn) -> Result<()> {
        let (run, store) = (&call.run, self.store());
        if let Some(stop) = &run.stop {
            let error = (stop.status == Status::Failed).then(|| {
                let message = stop.reason.clone().unwrap_or_default();
                run.error.clone().unwrap_or(RunError {
                    stage: Stage::Extraction,
                    message,
                    remedy: "run again".to_owned(),
                })
            });
            self.give_up(run, turn, stop.status, error, false).await?;
        }
        if let Some(object) =
            self.load_object(run, turn).await?.filter(|object| object.phase != ObjectPhase::Done)
        {
            self.close(call, turn, object).await?;
        }
        self.unstage(&keys::folder(&run.id, turn)).await?;
        store.delete_under(&keys::work(&run.id, turn, "")).await?;
        store.delete([keys::open(&run.id, turn), keys::held(&run.id, turn)]).await
    }

    async fn close(&self, call: &Call<'_>, turn: Turn, object: Object) -> Result<()> {
        let (run, store) = (&call.run, self.store());
        let mut warning = None;
        let published = match self.release(run, &object).await {
            Ok(published) => published,
            Err(fault) if object.phase == ObjectPhase::Working || self.will_retry(call, &fault) => {
                return Err(fault);
            }
            Err(fault) => {
                warning = Some(format!(
                    "the target could not be tidied, or asked whether the rows were published; the next run sees to both: {}",
                    fault.cause
                ));
                None
            }
        };
        let chunks = match &object.plan {
            Some(plan) => self.load_chunks(&keys::work(&run.id, turn, &plan.attempt)).await?,
            None => Vec::new(),
        };
        self.abandon_slices(run, &chunks).await;
        let mut report = summarise(&object, &chunks, published, self.now())?;
        report.warnings.extend(warning);
        // Chunks go only once the object is done, so while it is not, what was summed above was whole.
        let is_open = |current: &Object| current.round == turn.round && current.phase != ObjectPhase::Done;
        if self.load_object(run, turn).await?.is_none_or(|current| !is_open(&current)) {
            return Ok(());
        }
        let note = |stored: Option<&StoredStatus>| updated_status(stored, object.plan.as_deref(), &report);
        store.lasting().update(&keys::status(&run.request.task, &report.object), note).await?;
        tracing::info!(status = ?report.status, counts = ?report.counts, "object ended");
        let done = Object { phase: ObjectPhase::Done, plan: None, report, updated_at: self.now(), ..object };
        store
            .update(&keys::object(&run.id, turn.object), |current| {
                current.is_some_and(is_open).then(|| done.clone())
            })
            .await
            .map(drop)
    }

    /// Closes the fence. The target, not our own state, knows whether the object was published.
    async fn release(&self, run: &Run, object: &Object) -> Result<Option<Counts>> {
        let Some(plan) = object.plan.as_ref().filter(|plan| plan.writes) else { return Ok(None) };
        if object.phase == (ObjectPhase::Closing { skips_target: true }) {
            return Err(Fault::permanent("finishing failed twice", "run again"));
        }
        self.target_of(run).await?.release(&plan.claim).await
    }

    /// As well as it can: what is missed expires at the source by itself.
    async fn abandon_slices(&self, run: &Run, chunks: &[Chunk]) {
        for chunk in chunks.iter().filter(|chunk| chunk.hops > 0) {
            let Some(Job::Read(slice) | Job::Forward(slice)) = chunk.jobs.front() else { continue };
            if let Err(fault) = async { self.source_of(run).await?.abandon(slice).await }.await {
                tracing::warn!(%fault, "could not free a slice at the source");
            }
        }
    }
}
