//! Makes objects visible and moves their watermarks: one at a time, or a whole round at once.

use futures::{StreamExt, stream};
use strandline_model::batch::Counts;
use strandline_model::report::{RunError, Stage, Status};
use strandline_model::{Fault, Result};

use super::summary::needs_publishing;
use crate::dispatch::Call;
use crate::flow::Planned;
use crate::message::{Step, Turn};
use crate::ports::Publication;
use crate::state::chunk::{Chunk, Tally};
use crate::state::keys;
use crate::state::object::{Object, ObjectPhase};
use crate::state::run::Run;
use crate::{Engine, staged};

/// Every chunk of a plan, each wholly staged. Only this can be published.
struct FullyStaged<'a> {
    object: &'a Planned<'a>,
    chunks: Vec<Chunk>,
}

impl<'a> FullyStaged<'a> {
    fn collect(object: &'a Planned<'a>, chunks: Vec<Chunk>) -> Result<Self> {
        let is_accounted_for =
            |chunk: &Chunk| !chunk.unmerged().is_empty() || chunk.applied.read == chunk.tally.read;
        if chunks.len() != object.plan.chunks as usize
            || !chunks.iter().all(|chunk| chunk.is_extracted() && is_accounted_for(chunk))
        {
            return Err(Fault::bug("an object was to be published with rows unaccounted for"));
        }
        Ok(Self { object, chunks })
    }

    fn publication(&'a self, engine: &'a Engine) -> Publication<'a> {
        let mut applied = Counts::default();
        self.chunks.iter().for_each(|chunk| applied += chunk.applied);
        let names: Vec<String> = self.chunks.iter().flat_map(Chunk::unmerged).collect();
        let fetch = move |name: String| async move {
            staged::fetch(&*engine.ports.stage, &self.object.folder(), &name).await
        };
        Publication {
            claim: &self.object.plan.claim,
            applied,
            pending: Box::new(move || stream::iter(names.clone()).then(fetch).boxed()),
        }
    }
}

impl Engine {
    pub(super) async fn publish(&self, run: &Run, objects: &[Planned<'_>]) -> Result<()> {
        let mut ready = Vec::new();
        for object in objects {
            let chunks = self.load_chunks(&object.work).await?;
            // A worker that wakes late finds the chunks tidied away. Its next try sees why.
            if chunks.len() < object.plan.chunks as usize
                && self.load_planned(run, object.turn).await?.is_none()
            {
                return Err(Fault::transient("another worker has ended the object", "run again"));
            }
            let staged = FullyStaged::collect(object, chunks)?;
            if needs_publishing(&object.plan, &Tally::sum(&staged.chunks)) {
                ready.push(staged);
            }
        }
        if !ready.is_empty() {
            let publications = ready.iter().map(|staged| staged.publication(self)).collect();
            self.target_of(run).await?.publish(publications).await?;
        }
        Ok(())
    }

    /// Publishes all the objects that wait for each other, or none of them.
    pub(crate) async fn commit(&self, call: &Call<'_>, round: u32) -> Result<()> {
        let run = &call.run;
        let held: Vec<u32> = self.store().values(&keys::helds(&run.id, round), None).await?;
        let all: Vec<Object> = self.store().values(&keys::objects(&run.id), None).await?;
        let all: Vec<Object> = all
            .into_iter()
            .filter(|object| object.round == round && run.is_published_jointly(object.index))
            .collect();
        let turn = |object| Turn { round, object };
        let spoiler =
            all.iter().find(|object| matches!(object.report.status, Status::Failed | Status::Cancelled));
        let fault = match (&run.stop, spoiler) {
            _ if held.is_empty() => None,
            (Some(_), _) => None,
            (None, Some(spoiler)) => Some(Fault::permanent(
                format!(
                    "nothing was committed, because {} failed and {}",
                    spoiler.report.object,
                    if run.commits_together {
                        "`commit_interval` is `run`"
                    } else {
                        "tables with ON DELETE CASCADE between them are committed together"
                    }
                ),
                "mend that object and run again",
            )),
            (None, None) => {
                let working = all.into_iter().filter(|object| object.phase == ObjectPhase::Working);
                let objects: Vec<Planned<'_>> = working
                    .filter_map(|object| Some(Planned::new(run, turn(object.index), object.plan?)))
                    .collect();
                match self.publish(run, &objects).await {
                    Err(fault) if self.will_retry(call, &fault) => return Err(fault),
                    outcome => outcome.err(),
                }
            }
        };
        for object in held {
            if let Some(fault) = &fault {
                self.give_up(
                    run,
                    turn(object),
                    Status::Failed,
                    Some(RunError::new(Stage::Ingestion, fault)),
                    false,
                )
                .await?;
            }
            self.conclude(call, turn(object)).await?;
        }
        self.send(&run.id, [Step::Advance]).await
    }
}
