//! Runs the engine in this process. A run is driven by whichever process holds its file lock.

mod handlers;
mod pump;
mod recovery;
mod runs;
mod schedules;

use std::sync::Arc;
use std::time::Duration;

use strandline_config::Config;
use strandline_data::{Fault, Result};
use strandline_engine::{Engine, Limits, Ports};
use strandline_model::RunReport;
use strandline_ports::{Clock, Connections, Unobserved};
use tokio::sync::watch;
use tokio::time::sleep;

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

    /// Returns once the run has ended, whichever process ends it.
    pub async fn cancel_and_wait(&self, run_id: &str) -> Result<RunReport> {
        loop {
            if let Some(pump) = self.cancel_once(run_id).await? {
                return pump.spawn().await.map_err(Fault::bug)?;
            }
            if self.engine.reports().peek(run_id).await?.status.has_ended() {
                return self.engine.reports().report(run_id).await;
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
}
