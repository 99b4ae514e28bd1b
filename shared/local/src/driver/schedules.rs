//! Fires the config's schedules, as EventBridge Scheduler does for a stack.

use std::time::Duration;

use futures::future::join_all;
use strandline_data::{Instant, Result};
use strandline_model::schedule::{Job, jobs};
use strandline_ports::{Item, Key};
use strandline_stored::format;
use tokio::time::sleep;

use super::Driver;
use super::pump::OnPause;

/// The wall clock is read again this often, because a timer stands still while the machine sleeps.
const TICK: Duration = Duration::from_secs(1);
const RECOVERY_TICKS: u64 = 10;

impl Driver {
    /// Never returns. It also takes over the runs that other processes left paused or died in.
    pub async fn fire_schedules(&self) {
        let config = &self.config.current.config;
        let jobs = jobs(&config.tasks);
        let of_task = |task| jobs.iter().filter(|job| &job.request.task == task).collect();
        join_all(config.tasks.keys().map(|task| self.fire_task(task, of_task(task)))).await;
        std::future::pending().await
    }

    /// One loop for each task, so that tidying behind a slow target delays no other task.
    async fn fire_task(&self, task: &str, jobs: Vec<&Job>) {
        let mut timetable = Vec::new();
        for job in jobs {
            timetable.push((job, self.first_due(job).await));
        }
        for tick in 0_u64.. {
            if tick.is_multiple_of(RECOVERY_TICKS)
                && let Err(fault) = self.clear_way(task, OnPause::Wait, false).await
            {
                tracing::error!(task, "an earlier run cannot be taken over: {fault}");
            }
            for (job, next) in &mut timetable {
                let now = self.engine.ports.clock.now();
                let Some(due) = next.filter(|due| *due <= now) else { continue };
                if let Err(fault) = self.fire(job, due, now).await {
                    tracing::error!(task, job = job.name, "a scheduled run cannot start: {fault}");
                }
                // Firings that were missed while the machine slept are not made up one by one.
                let after = |moment| job.schedule.next_after(moment, job.zone);
                *next = after(due).filter(|next| *next > now).or_else(|| after(now));
            }
            sleep(TICK).await;
        }
    }

    /// A rate keeps its rhythm across restarts, and fires at once when it is new or overdue.
    async fn first_due(&self, job: &Job) -> Option<Instant> {
        let now = self.engine.ports.clock.now();
        if job.schedule.period().is_none() {
            return job.schedule.next_after(now, job.zone);
        }
        let last = self.last_fired(job).await.unwrap_or_else(|fault| {
            tracing::warn!(job = job.name, "firing now: {fault}");
            None
        });
        last.map_or(Some(now), |last| Some(job.schedule.next_after(last, job.zone)?.max(now)))
    }

    async fn last_fired(&self, job: &Job) -> Result<Option<Instant>> {
        let item = self.engine.ports.state.get(&key(job)).await?;
        item.map(|item| format::decode("a schedule's last firing", &item.body)).transpose()
    }

    async fn fire(&self, job: &Job, due: Instant, now: Instant) -> Result<()> {
        self.start(&job.request_at(due)).await?;
        let fired = Item { key: key(job), version: 1, body: format::encode(&now)?, expires: None };
        self.engine.ports.state.put_all(vec![fired]).await
    }
}

fn key(job: &Job) -> Key {
    Key::new("fired", &job.name)
}
