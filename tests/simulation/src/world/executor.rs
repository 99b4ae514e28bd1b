//! Stands in for Lambda, SQS and the sweep's schedule.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::executor::{LocalPool, LocalSpawner};
use futures::future::{Either, select};
use futures::task::LocalSpawnExt;
use strandline_data::{Fault, Result};
use strandline_engine::Engine;
use strandline_model::Message;

use super::worker::Worker;
use super::{Job, World};
use crate::twins::{Micros, VirtualClock};

/// More events than any simulation needs, so that a storm of messages ends as a failure.
const EVENTS_MAX: u64 = 20_000_000;

#[derive(Clone)]
pub struct Runner {
    pub world: Arc<World>,
    spawner: LocalSpawner,
    load: Rc<Load>,
}

#[derive(Default)]
struct Load {
    jobs_begun: Cell<u64>,
    jobs_running: Cell<usize>,
    handlers: Cell<usize>,
    waiting: RefCell<VecDeque<oneshot::Sender<()>>>,
}

/// Runs the world until `script` ends.
pub fn simulate<T>(world: Arc<World>, script: impl AsyncFnOnce(Runner) -> T) -> Result<T> {
    let mut pool = LocalPool::new();
    let runner = Runner { world: world.clone(), spawner: pool.spawner(), load: Rc::default() };
    runner.spawn(runner.clone().keep_sweeping());
    let mut script = pin!(script(runner.clone()));
    for _ in 0..EVENTS_MAX {
        if let Some(outcome) = script.as_mut().now_or_never() {
            return Ok(outcome);
        }
        pool.run_until_stalled();
        let next = [world.clock.next_wake(), world.queue.next_due()].into_iter().flatten().min();
        world.clock.advance_to(next.unwrap_or_default());
        for message in world.queue.take_due()? {
            let delays = world.conditions.deliveries(&message);
            world.trace.say(format_args!("{:?} of {} is due after {delays:?}", message.step, message.run));
            delays.into_iter().for_each(|delay| runner.spawn(runner.clone().deliver(message.clone(), delay)));
        }
    }
    Err(Fault::bug("the simulation does not come to rest"))
}

impl Runner {
    fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        // The pool outlives every runner that is polled.
        let _ = self.spawner.spawn_local(task);
    }

    pub fn is_idle(&self) -> bool {
        self.load.jobs_running.get() == 0
    }

    /// Calls the engine as the API or a schedule would. `None` if the caller was killed.
    pub async fn invoke<T>(&self, work: impl AsyncFnOnce(&Engine) -> T) -> Option<T> {
        self.run(self.job(None), work).await
    }

    fn job(&self, message: Option<&Message>) -> Job {
        let id = self.load.jobs_begun.replace(self.load.jobs_begun.get() + 1);
        let is_last_try =
            message.is_some_and(|message| message.retries >= self.world.deployment.limits.retries_max);
        Job { id, message: message.cloned(), is_last_try, began: self.world.clock.micros(), deadline: None }
    }

    async fn run<T>(&self, job: Job, work: impl AsyncFnOnce(&Engine) -> T) -> Option<T> {
        self.world.trace.say(format_args!("w{} begins {:?}", job.id, job.message));
        self.load.jobs_running.update(|count| count + 1);
        let outcome = Worker::run(self.world.clone(), job, work).await;
        self.load.jobs_running.update(|count| count - 1);
        outcome
    }

    async fn keep_sweeping(self) {
        loop {
            self.world.clock.sleep(self.world.deployment.sweep_every).await;
            let runner = self.clone();
            self.spawn(async move {
                drop(runner.invoke(async |engine| engine.watchdog().check_runs().await).await)
            });
        }
    }

    async fn deliver(self, message: Message, delay: Micros) {
        let (clock, deployment) = (&self.world.clock, &self.world.deployment);
        clock.sleep(delay).await;
        for _ in 0..deployment.receives_max {
            self.take_place().await;
            let (answer, answered) = oneshot::channel();
            self.spawn(self.clone().handle(message.clone(), answer));
            match select(answered, pin!(clock.sleep(deployment.visibility))).await {
                Either::Left((Ok(()), _)) => return,
                Either::Left((Err(_), hidden)) => hidden.await,
                Either::Right(_) => {}
            }
        }
        self.world.trace.say(format_args!("{message:?} is dead-lettered"));
        let job = Job { is_last_try: true, ..self.job(Some(&message)) };
        self.run(job, async |engine| engine.dead_letter(&message, "injected: too many receives").await).await;
    }

    async fn handle(self, message: Message, answer: oneshot::Sender<()>) {
        let deadline = self.world.conditions.time_limit().map(|limit| self.world.clock.micros() + limit);
        let work = async |engine: &Engine| engine.handle(&message, deadline.map(VirtualClock::instant)).await;
        if let Some(Ok(())) = self.run(Job { deadline, ..self.job(Some(&message)) }, work).await {
            // Nobody listens to an answer that comes after the message was given out again.
            let _ = answer.send(());
        }
        if self.load.waiting.borrow_mut().pop_front().is_none() {
            self.load.handlers.update(|count| count - 1);
        }
    }

    /// Waits until fewer than `workers_max` handlers run. One that ends hands its place on.
    async fn take_place(&self) {
        if self.load.handlers.get() < self.world.deployment.workers_max {
            return self.load.handlers.update(|count| count + 1);
        }
        let (place, freed) = oneshot::channel();
        self.load.waiting.borrow_mut().push_back(place);
        let _ = freed.await;
    }
}
