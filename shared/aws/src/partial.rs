//! Batch calls that AWS answers with success after doing only a part.

use std::time::Duration;

use strandline_data::Fault;

/// Calls `attempt` on the work that is left until none is.
pub(crate) async fn until_done<T, F>(
    doing: &str,
    mut work: Vec<T>,
    attempt: impl Fn(Vec<T>) -> F,
) -> Result<(), Fault>
where
    F: Future<Output = Result<Vec<T>, Fault>>,
{
    for pause_ms in [0, 50, 100, 200, 400, 800, 1600] {
        if pause_ms > 0 {
            tokio::time::sleep(Duration::from_millis(pause_ms)).await;
        }
        work = attempt(work).await?;
        if work.is_empty() {
            return Ok(());
        }
    }
    Err(Fault::transient(
        format!("could not {doing}: AWS kept leaving {} undone", work.len()),
        "AWS is busy; if this lasts, check the account's quotas",
    ))
}
