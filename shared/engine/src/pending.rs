//! TEMPORARY: the engine's public signatures, while their bodies are being written.
#![allow(unused_variables, clippy::todo)]
use strandline_model::report::*;
use strandline_model::request::Request;
use strandline_model::{Instant, Result};
use crate::Engine;
use crate::message::Message;

impl Engine {
    /// Handles one message. `deadline` is `None` in a process that has none. Passing faults of sources and targets
    /// are retried by a delayed message and failures are recorded in the run, so `Err` means only that state
    /// or queue could not be reached, and the message must be delivered again.
    pub async fn handle(&self, message: &Message, deadline: Option<Instant>) -> Result<()> { todo!() }
    /// Fails the run or object of a message that could not be handled.
    pub async fn dead_letter(&self, message: &Message, cause: &str) -> Result<()> { todo!() }
    /// Resumes or fails stalled runs, and removes what ended runs left on the stage.
    pub async fn sweep(&self) -> Result<()> { todo!() }
    /// Answers at once, touching only state and queue: a `running` run (perhaps queued behind one that it cancels), or an
    /// `ignored` or `refused` one. The run gets `run_id` unless the answer is an existing run (a repeated idempotency key, or a
    /// full refresh handed to a continuous run). `Err` is `NotFound` or `Invalid` for a bad request. The caller decides `request.continuous`.
    pub async fn start(&self, request: &Request, run_id: &str) -> Result<RunReport> { todo!() }
    /// The id of the task's active (running or paused) run.
    pub async fn active_run(&self, task: &str) -> Result<Option<String>> { todo!() }
    /// Ids of every run that has not ended, queued ones included.
    pub async fn live_runs(&self) -> Result<Vec<String>> { todo!() }
    /// The run without its objects: one read, for polling. `NotFound` if there is none.
    pub async fn peek(&self, run_id: &str) -> Result<RunReport> { todo!() }
    /// Whether the run has been told to stop (cancelled or abandoned) and has not yet ended.
    pub async fn is_stopping(&self, run_id: &str) -> Result<bool> { todo!() }
    /// The run with its objects and their live progress.
    pub async fn report(&self, run_id: &str) -> Result<RunReport> { todo!() }
    /// Newest first, starting past the run `before`.
    pub async fn history(&self, task: &str, before: Option<&str>, limit: usize) -> Result<Vec<RunReport>> { todo!() }
    pub async fn status(&self, task: &str) -> Result<TaskStatus> { todo!() }
    /// Marks the run and sends `Advance`, whose handlers close its fences and end it as `cancelled`. No effect on an ended run.
    pub async fn cancel(&self, run_id: &str) -> Result<RunReport> { todo!() }
    /// Like `cancel`, but ends it as `failed`: for a run whose process has died. Sends everything its tidying needs.
    pub async fn abandon(&self, run_id: &str, reason: &str) -> Result<()> { todo!() }
    /// Makes a paused run go on now.
    pub async fn resume(&self, run_id: &str) -> Result<()> { todo!() }
    /// Marks objects (none means all) to be re-created by their next run. Returns their names.
    pub async fn reset(&self, task: &str, objects: &[String]) -> Result<Vec<String>> { todo!() }
    /// What the request would do. Writes nothing.
    pub async fn preview(&self, request: &Request) -> Result<Vec<ObjectPreview>> { todo!() }
    /// Tests every connection in use and every object, of one task or of all.
    pub async fn check(&self, task: Option<&str>) -> Result<Vec<Check>> { todo!() }
    pub async fn discover(&self, connection: &str) -> Result<Vec<Discovered>> { todo!() }
}
