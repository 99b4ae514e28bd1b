//! Bad rows.

use anyhow::{Context, Result};
use strandline_model::Reject;

use super::*;

async fn quarantined(fixture: &impl TargetFixture, claim: &Claim) -> Result<Vec<String>> {
    let keys = fixture.target().rejected_keys(&claim.table).await?;
    assert_eq!(fixture.target().inspect(&claim.table).await?.has_rejects, !keys.is_empty());
    Ok(rows::sorted(keys.concat()))
}

fn unreadable(claim: &Claim, id: &str, keys: &[&str]) -> Result<Batch> {
    let reject = |key: &&str| Reject {
        key: vec![(*key).to_owned()],
        column: Some("name".to_owned()),
        reason: "it is not text".to_owned(),
        row: format!(r#"{{"id":{key}}}"#),
    };
    Ok(Batch { rejects: keys.iter().map(reject).collect(), ..whole(claim, id, &[])? })
}

pub async fn bad_row_is_named_and_undoes_only_its_batch(fixture: &impl TableFixture) -> Result<()> {
    fixture.create_checked_items().await?;
    let (target, claim) = (fixture.target(), claimed(fixture, items().merge()).await?);
    target.apply(&claim, whole(&claim, "b0", &["1|a|x"])?).await?;
    let outcome = target.apply(&claim, whole(&claim, "b1", &["2|b|x", "73|bad|x", "4|d|x"])?).await;
    let fault = outcome.err().context("the bad row was taken")?;
    assert!(fault.kind == FaultKind::Permanent && fault.cause.contains("id=73"), "{fault:?}");
    assert_eq!(visible(fixture, &claim).await?, ["1|a|x"]);
    assert_eq!(quarantined(fixture, &claim).await?, [""; 0]);
    Ok(())
}

pub async fn bad_row_is_quarantined_until_it_loads(fixture: &impl TableFixture) -> Result<()> {
    fixture.create_checked_items().await?;
    let (plan, lines) = (items().merge().quarantine(10), ["1|a|x", "2|bad|x", "3|c|x"]);
    let (claim, total) = run(fixture, plan.clone(), &lines).await?;
    assert_eq!(total, Counts { read: 3, rejected: 1, ..inserted(2) });
    assert_eq!(run(fixture, plan.clone(), &lines).await?.1.rejected, 1);
    assert_eq!(visible(fixture, &claim).await?, ["1|a|x", "3|c|x"]);
    assert_eq!(quarantined(fixture, &claim).await?, ["2"]);
    assert_eq!(run(fixture, plan, &["2|repaired|x"]).await?.1, inserted(1));
    assert_eq!(quarantined(fixture, &claim).await?, [""; 0]);
    Ok(())
}

pub async fn unreadable_rows_are_kept_until_deleted_or_forgotten(fixture: &impl TargetFixture) -> Result<()> {
    let (target, plan) = (fixture.target(), items().merge().quarantine(10));
    run(fixture, plan.clone(), &["1|a|x", "2|b|x"]).await?;
    let claim = next(fixture, plan.clone()).await?;
    let total = load(&*target, &claim, vec![unreadable(&claim, "b0", &["1", "2", "3"])?]).await?;
    assert_eq!(total, Counts { read: 3, rejected: 3, ..Counts::default() });
    let claim = next(fixture, plan.clone()).await?;
    load(
        &*target,
        &claim,
        vec![swept(&claim, "b0", Op::Delete, &["1"])?, swept(&claim, "b1", Op::Forget, &["2"])?],
    )
    .await?;
    assert_eq!(visible(fixture, &claim).await?, ["2|b|x"]);
    assert_eq!(quarantined(fixture, &claim).await?, ["3"]);
    let reset = Claim { recreate: true, ..next(fixture, plan).await? };
    load(&*target, &reset, Vec::new()).await?;
    assert_eq!((visible(fixture, &claim).await?.len(), quarantined(fixture, &claim).await?.len()), (0, 0));
    Ok(())
}

pub async fn quarantine_past_its_limit_fails_the_batch(fixture: &impl TargetFixture) -> Result<()> {
    let (target, claim) = (fixture.target(), claimed(fixture, items().merge().quarantine(2)).await?);
    target.apply(&claim, unreadable(&claim, "b0", &["1", "2"])?).await?;
    let fault =
        target.apply(&claim, unreadable(&claim, "b1", &["3"])?).await.err().context("it was taken")?;
    assert_eq!(fault.kind, FaultKind::Permanent);
    assert_eq!(quarantined(fixture, &claim).await?, ["1", "2"]);
    Ok(())
}
