//! One invocation. It pauses before and after every port call, where anything may happen to it.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use futures::channel::oneshot;
use futures::future::{pending, poll_fn, select};
use strandline_data::{Fault, Result};
use strandline_engine::{Engine, Ports};
use strandline_model::Message;

use super::{Call, Event, Fate, Mishap, World};
use crate::twins::{Micros, SECOND};

const FREEZE_MAX: Micros = 600 * SECOND;

pub struct Job {
    pub id: u64,
    /// `None` for a request or a sweep.
    pub message: Option<Message>,
    /// The message has no retries left, or is a dead letter.
    pub is_last_try: bool,
    pub began: Micros,
    pub deadline: Option<Micros>,
}

/// Frozen workers, by the number of the call that wakes them. Calls come thickest in the middle of a run,
/// which is where a stale worker can do most harm.
#[derive(Default)]
pub(super) struct Thaws {
    calls: u64,
    frozen: BTreeMap<u64, Vec<oneshot::Sender<()>>>,
}

#[derive(Clone)]
pub(super) struct Worker {
    pub world: Arc<World>,
    job: Arc<Job>,
    is_dead: Arc<AtomicBool>,
}

impl Worker {
    /// `None` if the worker was killed.
    pub async fn run<T>(world: Arc<World>, job: Job, work: impl AsyncFnOnce(&Engine) -> T) -> Option<T> {
        let worker = Arc::new(Self { world, job: Arc::new(job), is_dead: Arc::default() });
        let ports = Ports {
            state: worker.clone(),
            queue: worker.clone(),
            stage: worker.clone(),
            clock: worker.world.clock.clone(),
            configs: worker.clone(),
            connections: worker.clone(),
            observer: worker.clone(),
        };
        let engine = Engine { ports, limits: worker.world.deployment.limits };
        let mut work = pin!(work(&engine));
        let outcome = poll_fn(|context| match work.as_mut().poll(context) {
            _ if worker.is_dead.load(Relaxed) => Poll::Ready(None),
            poll => poll.map(Some),
        });
        let outcome = outcome.await;
        worker.show(Event::WorkerEnded);
        outcome
    }

    pub fn show(&self, event: Event<'_>) {
        self.world.conditions.see(&self.job, event);
    }

    pub async fn call<T>(&self, call: Call<'_>, effect: impl Future<Output = Result<T>>) -> Result<T> {
        self.call_knowing(call, |_| effect).await
    }

    /// For effects that depend on the mishap.
    pub async fn call_knowing<T, F>(
        &self,
        call: Call<'_>,
        effect: impl FnOnce(Option<Mishap>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let fate = self.world.conditions.fate(&call);
        self.approach(call, &fate).await?;
        let outcome = effect(fate.mishap.clone()).await;
        self.come_back(fate, outcome.as_ref().err()).await?;
        outcome
    }

    async fn approach(&self, call: Call<'_>, fate: &Fate) -> Result<()> {
        self.thaw_others();
        self.world.clock.sleep(fate.before).await;
        if let Some(Mishap::Freezes(calls)) = fate.mishap {
            self.freeze(calls).await;
        }
        self.world.trace.mix((self.job.id, call));
        let Call { port, name, subject, count } = call;
        let note =
            std::fmt::from_fn(|f| fate.mishap.iter().try_for_each(|mishap| write!(f, " !! {mishap:?}")));
        self.world.trace.say(format_args!("  w{} {port:?}.{name} {subject} x{count}{note}", self.job.id));
        match &fate.mishap {
            Some(Mishap::DiesBefore) => self.die().await,
            Some(Mishap::Refused(fault)) => Err(fault.clone()),
            _ => Ok(()),
        }
    }

    async fn come_back(&self, fate: Fate, fault: Option<&Fault>) -> Result<()> {
        if let Some(fault) = fault {
            self.world.trace.say(format_args!("  w{}   -> {}", self.job.id, fault.cause));
        }
        self.world.clock.sleep(fate.after).await;
        match fate.mishap {
            Some(Mishap::DiesAfter) => self.die().await,
            Some(Mishap::LosesReply) => Err(Fault::transient("injected: the reply was lost", "try again")),
            _ => Ok(()),
        }
    }

    async fn die(&self) -> Result<()> {
        self.is_dead.store(true, Relaxed);
        pending().await
    }

    async fn freeze(&self, calls: u64) {
        let (thaw, thawed) = oneshot::channel();
        let due = self.world.thaws.lock().calls + calls;
        self.world.thaws.lock().frozen.entry(due).or_default().push(thaw);
        self.world.trace.say(format_args!("  w{} freezes", self.job.id));
        select(thawed, pin!(self.world.clock.sleep(FREEZE_MAX))).await;
    }

    fn thaw_others(&self) {
        let mut thaws = self.world.thaws.lock();
        thaws.calls += 1;
        let calls = thaws.calls;
        // Dropping a sender wakes its receiver.
        thaws.frozen.remove(&calls);
    }
}
