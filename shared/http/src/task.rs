//! A task as the API gives it.

use serde::Serialize;
use strandline_config::Config;
use strandline_data::{Instant, Result};
use strandline_engine::Engine;
use strandline_model::TaskStatus;

#[derive(Serialize)]
pub(crate) struct TaskReply {
    #[serde(flatten)]
    status: TaskStatus,
    /// The schedule's first firing after the stalest object's load. A time in the past means that the data is late.
    load_due_at: Option<Instant>,
}

impl TaskReply {
    pub(crate) async fn read(engine: &Engine, config: &Config, name: &str) -> Result<Self> {
        let (task, status) = (config.task(name)?, engine.tasks().status(name).await?);
        let stalest = status.objects.iter().filter_map(|object| object.fresh_as_of).min();
        let load_due_at =
            stalest.and_then(|loaded| task.schedule.as_ref()?.next_after(loaded, task.timezone));
        Ok(Self { status, load_due_at })
    }
}
