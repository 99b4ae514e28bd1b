//! How one object's steps follow each other.
//!
//! Each step does its work, removes its marker, and then sends what the markers that are left imply.
//! A repeated step finds its work done and sends the same again, so a crash at any point loses nothing.

use strandline_model::Result;
use strandline_model::claim::Method;
use strandline_model::decide::objects::Chosen;
use strandline_model::report::{RunError, Status};

use crate::Engine;
use crate::message::{Step, Turn};
use crate::ports::Key;
use crate::state::chunk::{Chunk, Duty, Todo};
use crate::state::keys;
use crate::state::object::{Object, ObjectPhase};
use crate::state::plan::Plan;
use crate::state::run::{Open, Run};

/// An object that is planned and not yet given up.
pub(crate) struct Planned<'a> {
    pub run: &'a Run,
    pub turn: Turn,
    pub plan: Box<Plan>,
    pub work: Key,
}

impl<'a> Planned<'a> {
    pub fn new(run: &'a Run, turn: Turn, plan: Box<Plan>) -> Self {
        Self { run, turn, work: keys::work(&run.id, turn, &plan.attempt), plan }
    }

    pub fn folder(&self) -> String {
        keys::folder(&self.run.id, self.turn)
    }

    /// How many chunks go side by side. Each, when done, starts the one this far after it.
    fn lanes(&self, duty: Duty) -> u32 {
        let is_serial = duty > Duty::Seal && matches!(self.plan.claim.method, Method::Log(_));
        if is_serial { 1 } else { self.run.concurrency }
    }

    /// Whether extraction starts this duty's chunks one by one.
    fn is_fed(&self, duty: Duty) -> bool {
        duty == Duty::Merge && self.plan.fills_early
    }

    fn step(&self, duty: Duty, chunk: u32) -> Step {
        match duty {
            Duty::Claim => Step::Plan(self.turn),
            Duty::ExtractEarly | Duty::Extract => Step::Extract(self.turn, chunk),
            Duty::Seal => Step::Seal(self.turn),
            Duty::MergeEarly | Duty::Merge => Step::Merge(self.turn, chunk),
        }
    }
}

impl Engine {
    /// The object in this round, if the round has reached it.
    pub(crate) async fn load_object(&self, run: &Run, turn: Turn) -> Result<Option<Object>> {
        let object: Option<Object> = self.store().get(&keys::object(&run.id, turn.object)).await?;
        if let Some(object) = &object {
            tracing::Span::current().record("object", &object.report.object);
        }
        Ok(object.filter(|object| object.round == turn.round))
    }

    /// `None` means that the step has nothing to do: others see to an object that is given up or stopping.
    pub(crate) async fn load_planned<'a>(&self, run: &'a Run, turn: Turn) -> Result<Option<Planned<'a>>> {
        let object = self
            .load_object(run, turn)
            .await?
            .filter(|object| object.phase == ObjectPhase::Working && run.stop.is_none());
        Ok(object.and_then(|object| object.plan).map(|plan| Planned::new(run, turn, plan)))
    }

    pub(crate) async fn load_chunks(&self, work: &Key) -> Result<Vec<Chunk>> {
        self.store().values(&keys::chunks(work), None).await
    }

    pub(crate) async fn load_chosen(&self, run: &Run, turn: Turn) -> Result<Option<Chosen>> {
        Ok(self.store().get::<Open>(&keys::open(&run.id, turn)).await?.map(|open| open.chosen))
    }

    /// Marks one duty done, and starts whatever waited for it.
    pub(crate) async fn complete(&self, object: &Planned<'_>, duty: Duty, chunk: u32) -> Result<()> {
        self.store().delete([keys::todo(&object.work, duty, chunk).0]).await?;
        let mut steps = Vec::new();
        if duty == Duty::Extract && object.plan.fills_early {
            steps.push(Step::Merge(object.turn, chunk));
        }
        let next = chunk + object.lanes(duty);
        if object.plan.chunks_of(duty).contains(&next) && !object.is_fed(duty) {
            steps.push(object.step(duty, next));
        }
        match self.store().values::<Todo>(&keys::todos(&object.work), Some(1)).await?.first() {
            None => steps.push(Step::Finish(object.turn)),
            Some(todo) if todo.duty > duty && !object.is_fed(todo.duty) => {
                let first = object.plan.chunks_of(todo.duty).take(object.lanes(todo.duty) as usize);
                steps.extend(first.map(|chunk| object.step(todo.duty, chunk)));
            }
            Some(_) => {}
        }
        self.send(&object.run.id, steps).await
    }

    /// The steps that should be under way for an object, for when their messages may have been lost.
    pub(crate) async fn implied_steps(&self, run: &Run, turn: Turn) -> Result<Vec<Step>> {
        let object = match self.load_object(run, turn).await? {
            None if run.stop.is_none() => return Ok(vec![Step::Plan(turn)]),
            Some(Object { phase: ObjectPhase::Working, plan: Some(plan), .. }) if run.stop.is_none() => {
                Planned::new(run, turn, plan)
            }
            _ => return Ok(vec![Step::Finish(turn)]),
        };
        let todos: Vec<Todo> = self.store().values(&keys::todos(&object.work), None).await?;
        let Some(first) = todos.first() else { return Ok(vec![Step::Finish(turn)]) };
        let unread: std::collections::HashSet<u32> =
            todos.iter().filter(|todo| todo.duty == Duty::Extract).map(|todo| todo.chunk).collect();
        let mut started = std::collections::HashSet::new();
        let is_due = |todo: &&Todo| match object.is_fed(todo.duty) {
            true => !unread.contains(&todo.chunk),
            false => todo.duty == first.duty && started.insert(todo.chunk % object.lanes(todo.duty)),
        };
        Ok(todos.iter().filter(is_due).map(|todo| object.step(todo.duty, todo.chunk)).collect())
    }

    /// Stops an object's work. Returns whether it is left to be finished.
    ///
    /// When finishing is itself what failed, it is tried once more without the target.
    pub(crate) async fn give_up(
        &self,
        run: &Run,
        turn: Turn,
        status: Status,
        error: Option<RunError>,
        was_finishing: bool,
    ) -> Result<bool> {
        let chosen = self.load_chosen(run, turn).await?;
        let mut is_hopeless = false;
        let change = |current: Option<&Object>| match current {
            Some(object) if object.round > turn.round => None,
            Some(object) if object.round == turn.round => match object.phase {
                ObjectPhase::Working => Some(object.clone().given_up(status, error.clone(), self.now())),
                ObjectPhase::Closing { skips_target: false } if was_finishing => {
                    Some(Object { phase: ObjectPhase::Closing { skips_target: true }, ..object.clone() })
                }
                _ => {
                    is_hopeless = was_finishing;
                    None
                }
            },
            before => {
                Some(Object::begin(turn.object, turn.round, chosen.as_ref()?, before, self.now()).given_up(
                    status,
                    error.clone(),
                    self.now(),
                ))
            }
        };
        self.store().update(&keys::object(&run.id, turn.object), change).await?;
        Ok(!is_hopeless)
    }
}
