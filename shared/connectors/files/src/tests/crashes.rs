//! T6: a mishap at every call that a run makes, then a retry or a takeover.

use strandline_model::Method;

use super::faulty::{Faulty, Mishap, Script};
use super::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Recovery {
    /// Another worker gets the same messages.
    Retry,
    /// The next run starts, and nobody has ended this one.
    Takeover,
}

/// Rows 1 to `last`, in two batches.
fn source(claim: &Claim, last: u32) -> Result<Vec<Batch>> {
    let lines: Vec<String> = (1..=last).map(|id| format!("{id}|a|x")).collect();
    Ok(vec![batch(claim, "b0", &lines[..2])?, batch(claim, "b1", &lines[2..])?])
}

fn ids(last: u32) -> Vec<String> {
    rows::sorted(1..=last)
}

/// Returns whether the run was long enough to meet its mishap.
async fn trial(
    folder: &Folder,
    plan: &ClaimBuilder,
    script: Arc<Script>,
    recovery: Recovery,
) -> Result<bool> {
    folder.run(plan, &["1|a|x"]).await?;
    let claim = folder.next(plan).await?;
    let mut worker = FilesTarget::new(&folder.files)?;
    worker.store = Arc::new(Faulty(worker.store, script.clone()));
    let (its_claim, batches) = (claim.clone(), source(&claim, 3)?);
    let mut attempt = tokio::spawn(async move { load(&worker, &its_claim, batches).await });
    let is_asleep = tokio::select! { _ = &mut attempt => false, () = script.asleep.notified() => true };
    let shown = folder.ids().await?;
    assert!(shown == ids(1) || shown == ids(3), "a reader saw {shown:?}");

    let state = folder.target.inspect(&claim.table).await?;
    let is_committed = strandline_model::fence::published(state.record.as_ref(), &claim).is_some();
    assert!(is_committed || shown == ids(1), "a reader saw an uncommitted attempt");
    let last = match recovery {
        Recovery::Retry if is_committed => folder.target.release(&claim).await.map(|_| 3)?,
        Recovery::Retry => load(&*folder.target, &claim, source(&claim, 3)?).await.map(|_| 3)?,
        Recovery::Takeover => {
            let next = folder.next(plan).await?;
            load(&*folder.target, &next, source(&next, 4)?).await.map(|_| 4)?
        }
    };
    if is_asleep {
        script.wake.notify_one();
        // Whether it is told "done" or "fenced", the engine then releases the claim.
        let _ = attempt.await?;
        folder.target.release(&claim).await?;
    }
    assert_eq!(folder.ids().await?, ids(last));
    assert_nothing_is_left(folder, &claim).await?;
    Ok(script.has_struck())
}

async fn assert_nothing_is_left(folder: &Folder, claim: &Claim) -> Result<()> {
    let record = folder.text("_strandline/items-csv/record.json").await?.unwrap_or_default();
    for name in folder.own_files().await? {
        assert!(
            name.starts_with("record.") || (name.ends_with(".sqlite") && record.contains(&name)),
            "{name} is left"
        );
    }
    if folder.files.split && claim.method == Method::Replace {
        assert_eq!(
            folder.target.store.list("items.csv.parts").await?.len(),
            folder.outputs("items").await?.len()
        );
    }
    Ok(())
}

async fn at_every_call(
    fresh: impl AsyncFn() -> Result<Folder>,
    plan: ClaimBuilder,
    mishap: Mishap,
    recovery: Recovery,
) -> Result<()> {
    for call in 0.. {
        println!("{mishap:?} at call {call}, then {recovery:?}");
        if !trial(&fresh().await?, &plan, Script::new(mishap, call), recovery).await? {
            assert!(call > 10, "a run made only {call} calls");
            break;
        }
    }
    Ok(())
}

async fn every_mishap(split: bool, plan: ClaimBuilder) -> Result<()> {
    for mishap in [Mishap::Dies, Mishap::LosesReply, Mishap::Sleeps] {
        for recovery in [Recovery::Retry, Recovery::Takeover] {
            at_every_call(async || Folder::directory(split), plan.clone(), mishap, recovery).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn full_file_is_old_or_new_after_any_mishap() -> Result<()> {
    every_mishap(false, items()).await
}

#[tokio::test]
async fn log_has_each_row_once_after_any_mishap() -> Result<()> {
    every_mishap(false, items().keyless().append()).await
}

#[tokio::test]
async fn split_full_load_is_old_or_new_after_any_mishap() -> Result<()> {
    every_mishap(true, items()).await
}

#[tokio::test]
async fn split_log_has_each_row_once_after_any_mishap() -> Result<()> {
    every_mishap(true, items().keyless().append()).await
}

#[tokio::test]
async fn log_on_s3_has_each_row_once_after_a_death() -> Result<()> {
    at_every_call(async || Folder::bucket(false).await, items().changes(), Mishap::Dies, Recovery::Takeover)
        .await
}

#[tokio::test]
async fn stale_worker_cannot_put_back_an_old_file_on_s3() -> Result<()> {
    at_every_call(async || Folder::bucket(false).await, items(), Mishap::Sleeps, Recovery::Takeover).await
}
