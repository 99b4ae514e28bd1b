//! The plan step: decides one object's load, cuts it into chunks, records them and claims the table.

mod audit;
mod chunks;
mod draft;
mod upkeep;

use strandline_model::Result;
use strandline_model::decide::objects::{Chosen, is_among};
use strandline_model::report::Status;
use strandline_model::request::Work;

pub(crate) use self::draft::{Draft, Outcome, Planner};
use crate::Engine;
use crate::dispatch::Call;
use crate::flow::Planned;
use crate::message::{Step, Turn};
use crate::state::chunk::{Chunk, Duty};
use crate::state::keys;
use crate::state::object::{Object, ObjectPhase};
use crate::state::run::Run;

impl Engine {
    pub(crate) async fn plan(&self, call: &Call<'_>, turn: Turn) -> Result<()> {
        let run = &call.run;
        if !run.is_going() || run.round != turn.round {
            return Ok(());
        }
        let object = match self.load_object(run, turn).await? {
            Some(object) => Some(object),
            None => self.plan_anew(call, turn).await?,
        };
        match object {
            Some(Object { phase: ObjectPhase::Working, plan: Some(plan), .. }) => {
                if plan.writes {
                    self.target_of(run).await?.claim(&plan.claim).await?;
                }
                self.complete(&Planned::new(run, turn, plan), Duty::Claim, 0).await
            }
            _ => self.send(&run.id, [Step::Finish(turn)]).await,
        }
    }

    /// Returns the object as it is stored afterwards, which may be another planner's work.
    async fn plan_anew(&self, call: &Call<'_>, turn: Turn) -> Result<Option<Object>> {
        let (run, store, began) = (&call.run, self.store(), self.now());
        let Some(chosen) = self.load_chosen(run, turn).await? else { return Ok(None) };
        tracing::Span::current().record("object", &chosen.name);
        let config = self.config_of(run).await?;
        let (source, target) = (self.source_of(run).await?, self.target_of(run).await?);
        let planner = Planner {
            engine: self,
            task_name: &run.request.task,
            task: config.task(&run.request.task)?,
            run_id: &run.id,
            work: work_for(run, &chosen),
            force: run.request.force && run.round == 0,
            reset: self.is_reset_pending(&run.request.task, &chosen.name).await?,
            is_linked: run.linked.contains(&turn.object),
            source: &*source,
            target: &*target,
        };
        let outcome = planner.draft(&chosen).await?;
        let mut attempt = None;
        if let Outcome::Planned(draft) = &outcome {
            if let (Some(deadline), Some(rows), true) = (call.deadline, draft.rows, draft.plan.writes) {
                target.admits(&draft.plan.claim, rows, (deadline - began).num_seconds().max(0) as u64)?;
            }
            tracing::info!(kind = ?draft.kind, reason = draft.reason, chunks = draft.plan.chunks, "planned");
            attempt = Some(draft.plan.attempt.clone());
            self.record_chunks(run, turn, draft).await?;
        }
        let begin = |before: Option<&Object>| {
            let mut object = before
                .is_none_or(|before| before.round < turn.round)
                .then(|| Object::begin(turn.object, turn.round, &chosen, before, began))?;
            (object.report.api_calls, object.updated_at) = (source.api_calls().unwrap_or(0), self.now());
            Some(outcome.applied_to(object))
        };
        let stored = store
            .update(&keys::object(&run.id, turn.object), begin)
            .await?
            .filter(|object| object.round == turn.round);
        let winner = stored.as_ref().and_then(|object| object.plan.as_ref()).map(|plan| &plan.attempt);
        if let Some(attempt) = attempt.filter(|attempt| Some(attempt) != winner) {
            store.delete_under(&keys::work(&run.id, turn, &attempt)).await?;
        }
        Ok(stored)
    }

    async fn record_chunks(&self, run: &Run, turn: Turn, draft: &Draft) -> Result<()> {
        let (store, work) = (self.store(), keys::work(&run.id, turn, &draft.plan.attempt));
        let chunks = (0..)
            .zip(&draft.jobs)
            .map(|(at, job)| store.item(keys::chunk(&work, at), 1, &Chunk::new(at, job.clone(), self.now())));
        let duties =
            Duty::ALL.into_iter().flat_map(|duty| draft.plan.chunks_of(duty).map(move |chunk| (duty, chunk)));
        let todos = duties
            .map(|(duty, chunk)| keys::todo(&work, duty, chunk))
            .map(|(key, todo)| store.item(key, 1, &todo));
        let items = chunks.chain(todos).collect::<Result<_>>()?;
        store.put_all(items).await
    }
}

fn work_for(run: &Run, chosen: &Chosen) -> Work {
    match &run.refresh {
        Some(refresh) if refresh.round == run.round && is_among(&refresh.objects, &chosen.name) => Work::Full,
        _ if run.round > 0 => Work::Incremental,
        _ => run.request.work,
    }
}

impl Outcome {
    fn applied_to(&self, mut object: Object) -> Object {
        let (status, reason) = match self {
            Self::Refused(reason) => (Status::Refused, reason),
            Self::Ignored(reason) => (Status::Ignored, reason),
            Self::Planned(draft) => {
                let report = &mut object.report;
                (report.kind, report.reason) = (Some(draft.kind), Some(draft.reason.clone()));
                (report.warnings, report.schema_changes) =
                    (draft.warnings.clone(), draft.schema_changes.clone());
                report.chunks.total = draft.plan.chunks;
                return Object { plan: Some(Box::new(draft.plan.clone())), ..object };
            }
        };
        object.report.reason = Some(reason.clone());
        let now = object.updated_at;
        object.given_up(status, None, now)
    }
}
