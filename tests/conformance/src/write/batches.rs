//! Receipts, and the fence around each batch.

use anyhow::Result;
use futures::future::try_join_all;

use super::*;

/// A table for each method. A repeat would show in the keyless ones as rows, and in the other as counts.
fn each_method() -> [ClaimBuilder; 3] {
    [ClaimBuilder::new("whole").keyless(), items().merge(), ClaimBuilder::new("log").keyless().append()]
}

pub async fn repeated_batch_is_applied_once(fixture: &impl TargetFixture) -> Result<()> {
    let (target, longest_id) = (fixture.target(), "b".repeat(64));
    for plan in each_method() {
        let claim = claimed(fixture, plan).await?;
        for _ in 0..2 {
            assert_eq!(target.apply(&claim, whole(&claim, &longest_id, &["1|a|x"])?).await?, inserted(1));
        }
        publish(&*target, &claim, inserted(1), Vec::new()).await?;
        assert_eq!(visible(fixture, &claim).await?, ["1|a|x"]);
    }
    Ok(())
}

pub async fn racing_repeats_are_applied_once(fixture: &impl TargetFixture) -> Result<()> {
    let target = fixture.target();
    for plan in each_method() {
        let claim = claimed(fixture, plan).await?;
        let batch = whole(&claim, "b0", &["1|a|x", "2|b|x"])?;
        let racers = (0..3).map(|_| retried(async || target.apply(&claim, batch.clone()).await));
        assert_eq!(try_join_all(racers).await?, [inserted(2); 3]);
        publish(&*target, &claim, inserted(2), Vec::new()).await?;
        assert_eq!(visible(fixture, &claim).await?, ["1|a|x", "2|b|x"]);
    }
    Ok(())
}

pub async fn repeated_claim_undoes_no_batch(fixture: &impl TargetFixture) -> Result<()> {
    let target = fixture.target();
    for plan in each_method() {
        let claim = claimed(fixture, plan).await?;
        let applied = target.apply(&claim, whole(&claim, "b0", &["1|a|x"])?).await?;
        target.claim(&claim).await?;
        publish(&*target, &claim, applied, Vec::new()).await?;
        assert_eq!(visible(fixture, &claim).await?, ["1|a|x"]);
    }
    Ok(())
}

pub async fn batch_outside_its_claim_is_fenced(fixture: &impl TargetFixture) -> Result<()> {
    let target = fixture.target();
    for plan in each_method() {
        let (ended, _) = run(fixture, plan.clone(), &["1|a|x"]).await?;
        let late = whole(&ended, "b1", &["2|late|x"])?;
        assert_fenced(target.apply(&ended, late.clone()).await);
        let overtaken = next(fixture, plan.clone()).await?;
        assert_fenced(target.apply(&overtaken, late.clone()).await);
        target.claim(&overtaken).await?;
        let released = claimed(fixture, plan).await?;
        assert_fenced(target.apply(&overtaken, late.clone()).await);
        target.release(&released).await?;
        assert_fenced(target.apply(&released, late).await);
        assert_eq!(visible(fixture, &ended).await?, ["1|a|x"]);
    }
    Ok(())
}

pub async fn pending_batch_with_a_receipt_only_adds_its_counts(fixture: &impl TargetFixture) -> Result<()> {
    let target = fixture.target();
    for plan in each_method() {
        let claim = claimed(fixture, plan).await?;
        let applied = target.apply(&claim, whole(&claim, "b0", &["1|a|x"])?).await?;
        let unrecorded = whole(&claim, "b1", &["2|b|x"])?;
        target.apply(&claim, unrecorded.clone()).await?;
        let pending = vec![unrecorded, whole(&claim, "b2", &["3|c|x"])?];
        assert_eq!(publish(&*target, &claim, applied, pending).await?, inserted(3));
        assert_eq!(visible(fixture, &claim).await?, ["1|a|x", "2|b|x", "3|c|x"]);
    }
    Ok(())
}

pub async fn takeover_discards_the_unpublished_rows(fixture: &impl TargetFixture) -> Result<()> {
    let dead = claimed(fixture, items().run("A")).await?;
    fixture.target().apply(&dead, whole(&dead, "b0", &["1|dead|x"])?).await?;
    let (claim, _) = run(fixture, items().run("A"), &["2|new|x"]).await?;
    assert_eq!(visible(fixture, &claim).await?, ["2|new|x"]);
    Ok(())
}

pub async fn racing_batches_keep_every_identical_row(fixture: &impl TargetFixture) -> Result<()> {
    let target = fixture.target();
    for copies in [3, 4] {
        let claim = claimed(fixture, items().keyless().append()).await?;
        let batches =
            (0..copies).map(|n| whole(&claim, &format!("b{n}"), &["1|a|x"])).collect::<Result<Vec<_>>>()?;
        try_join_all(batches.iter().map(|batch| retried(async || target.apply(&claim, batch.clone()).await)))
            .await?;
        assert_eq!(visible(fixture, &claim).await?, vec!["1|a|x"; copies]);
    }
    Ok(())
}

pub async fn append_after_a_failed_run_doubles_nothing(fixture: &impl TargetFixture) -> Result<()> {
    let (target, plan) = (fixture.target(), items().keyless().append());
    let failed = claimed(fixture, plan.clone()).await?;
    target.apply(&failed, whole(&failed, "b0", &["1|a|x"])?).await?;
    target.release(&failed).await?;
    let (claim, total) = run(fixture, plan, &["1|a|x", "1|a|x", "2|b|x"]).await?;
    assert_eq!(total, Counts { read: 3, unchanged: 1, ..inserted(2) });
    assert_eq!(visible(fixture, &claim).await?, ["1|a|x", "1|a|x", "2|b|x"]);
    Ok(())
}

/// A target that cannot publish together says so, and is then given one table at a time.
pub async fn tables_are_published_together_or_not_at_all(fixture: &impl TargetFixture) -> Result<()> {
    let target = fixture.target();
    let mut claims = Vec::new();
    for plan in each_method() {
        claims.push(claimed(fixture, plan).await?);
    }
    let publish_all = async |claims: &[Claim]| {
        let one = |claim| Ok(publication(claim, Counts::default(), vec![whole(claim, "b0", &["1|a|x"])?]));
        anyhow::Ok(target.publish(claims.iter().map(one).collect::<Result<_>>()?).await)
    };
    let together = if target.capabilities().publishes_together { claims.len() } else { 1 };
    let unclaimed = ClaimBuilder::new("unclaimed").merge().build();
    assert_fenced(publish_all(&[&claims[..together - 1], &[unclaimed]].concat()).await?);
    for claim in &claims {
        assert_eq!(visible(fixture, claim).await?, [""; 0]);
    }
    for group in claims.chunks(together).chain(claims.chunks(together)) {
        assert_eq!(publish_all(group).await??, vec![inserted(1); together]);
    }
    for claim in &claims {
        assert_eq!(visible(fixture, claim).await?, ["1|a|x"]);
    }
    Ok(())
}
