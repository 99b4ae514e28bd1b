//! Runs the engine in this process. A run is driven by whichever process holds its file lock.

mod handlers;
mod pump;
mod recovery;
mod schedules;

use std::sync::Arc;
use std::time::Duration;

use strandline_engine::ports::{Clock, Connections, Unobserved};
use strandline_engine::{Engine, Limits, Ports};
use strandline_model::config::Config;
use strandline_model::report::RunReport;
use strandline_model::request::{Request, Work};
use strandline_model::{Fault, Result};
use tokio::sync::watch;
use tokio::time::sleep;

use self::pump::{OnPause, Pump};
use self::recovery::Way;
use crate::configs::OneConfig;
use crate::{Home, LocalQueue, SchedulesLock};

/// How often state is read for what other processes have done. A process's own work is noticed at once.
const POLL: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Driver {
    engine: Arc<Engine>,
    home: Arc<Home>,
    config: Arc<OneConfig>,
    queue: LocalQueue,
    /// Each run that is being driven holds a receiver.
    interrupted: watch::Sender<bool>,
}

impl Driver {
    pub fn new(
        home: Home,
        config: Config,
        connections: Arc<dyn Connections>,
        clock: Arc<dyn Clock>,
        limits: Limits,
    ) -> Self {
        let config = Arc::new(OneConfig::new(config, home.locks.clone()));
        let queue = LocalQueue::default();
        let ports = Ports {
            state: home.state(),
            queue: Arc::new(queue.clone()),
            stage: home.stage.clone(),
            clock,
            configs: config.clone(),
            connections,
            observer: Arc::new(Unobserved),
        };
        let engine = Arc::new(Engine { ports, limits });
        Self { engine, home: Arc::new(home), config, queue, interrupted: watch::Sender::new(false) }
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The runs that this process is driving, oldest first.
    pub fn driving(&self) -> Vec<String> {
        self.queue.open_runs()
    }

    /// Starts a run and drives it until it ends or pauses. A paused run of the task is finished first,
    /// and is the answer if it pauses again.
    pub async fn run(&self, request: &Request) -> Result<RunReport> {
        let mut request = request.clone();
        match self.clear_way(&request.task, OnPause::Return, request.continuous.is_some()).await? {
            Way::Blocked(earlier) => return Ok(*earlier),
            // It has only just ended, so `min_interval` would refuse. On a full run, `force` means more than that.
            Way::ClearAfterResuming => request.force |= request.work == Work::Incremental,
            Way::Clear => {}
        }
        match self.begin(&request, OnPause::Return).await? {
            (_, Some(pump)) => pump.spawn().await.map_err(Fault::bug)?,
            (answer, None) => Ok(answer),
        }
    }

    /// Starts a run and answers at once. The run goes on in the background, through any pause.
    pub async fn start(&self, request: &Request) -> Result<RunReport> {
        self.clear_way(&request.task, OnPause::Wait, false).await?;
        let (answer, pump) = self.begin(request, OnPause::Wait).await?;
        pump.map(Pump::spawn);
        Ok(answer)
    }

    /// Tells a run to stop and answers at once. If no process is driving it, this one tidies it in the background.
    pub async fn cancel(&self, run_id: &str) -> Result<RunReport> {
        self.cancel_once(run_id).await?.map(Pump::spawn);
        self.engine.report(run_id).await
    }

    /// Returns once the run has ended, whichever process ends it.
    pub async fn cancel_and_wait(&self, run_id: &str) -> Result<RunReport> {
        loop {
            if let Some(pump) = self.cancel_once(run_id).await? {
                return pump.spawn().await.map_err(Fault::bug)?;
            }
            if self.engine.peek(run_id).await?.status.has_ended() {
                return self.engine.report(run_id).await;
            }
            sleep(POLL).await;
        }
    }

    /// Cancels every run that this process drives, now or later. Paused runs are left for the next process.
    pub fn interrupt(&self) {
        self.interrupted.send_replace(true);
    }

    /// Waits until this process drives no run.
    pub async fn drained(&self) {
        self.interrupted.closed().await;
    }

    /// Makes this process the one that fires the folder's schedules.
    pub async fn hold_schedules(&self) -> Result<SchedulesLock> {
        // A process that only asks whether schedules are live holds the lock too, for an instant.
        for _ in 0..5 {
            match self.home.locks.try_schedules()? {
                Some(lock) => return Ok(lock),
                None => sleep(POLL).await,
            }
        }
        Err(Fault::permanent(
            "another `strandline serve` is running in this folder",
            "use that one, or stop it first",
        ))
    }

    /// The engine's answer, and a pump if that is a new run which has work to do.
    async fn begin(&self, request: &Request, on_pause: OnPause) -> Result<(RunReport, Option<Pump>)> {
        let run_id = self.engine.ports.clock.new_id();
        let lock = self.home.locks.new_run(&run_id, &self.config.current.id)?;
        let pump = Pump::new(self, &run_id, &request.task, lock, on_pause);
        match self.engine.start(request, &run_id).await {
            Ok(answer) if answer.run_id == run_id && !answer.status.has_ended() => Ok((answer, Some(pump))),
            answer => {
                pump.tidy().await?;
                Ok((answer?, None))
            }
        }
    }
}
