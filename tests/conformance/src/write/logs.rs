//! `append` and `changes`.

use anyhow::Result;
use strandline_model::{OP, RUN_ID};

use super::*;

pub async fn identical_keyless_rows_are_each_appended_once(fixture: &impl TargetFixture) -> Result<()> {
    let (same, mut delivered) = ("1|a|NULL", 0);
    for copies in [3, 3, 4] {
        let claim = next(fixture, items().keyless().append()).await?;
        let batches =
            vec![whole(&claim, "b0", &[same, same])?, whole(&claim, "b1", &vec![same; copies - 2])?];
        let total = load(&*fixture.target(), &claim, batches).await?;
        assert_eq!(
            total,
            Counts { read: copies as u64, unchanged: delivered, ..inserted(copies as u64 - delivered) }
        );
        assert_eq!(visible(fixture, &claim).await?, vec![same; copies]);
        delivered = copies as u64;
    }
    Ok(())
}

pub async fn keyed_append_changes_and_removes_nothing(fixture: &impl TargetFixture) -> Result<()> {
    run(fixture, items().append(), &["1|a|x", "2|b|x"]).await?;
    let (claim, total) = run(fixture, items().append(), &["2|changed|x", "3|c|x"]).await?;
    assert_eq!(total, Counts { read: 2, unchanged: 1, ..inserted(1) });
    assert_eq!(visible(fixture, &claim).await?, ["1|a|x", "2|b|x", "3|c|x"]);
    Ok(())
}

pub async fn changes_are_flagged_once(fixture: &impl TargetFixture) -> Result<()> {
    run(fixture, items().changes().run("A"), &["1|a|x", "2|b|x", "3|c|x"]).await?;
    let claim = next(fixture, items().changes().run("B")).await?;
    let changed = whole(&claim, "b0", &["1|a|x", "2|changed|x"])?;
    let batches = vec![
        changed,
        swept(&claim, "b1", Op::Delete, &["3", "9"])?,
        swept(&claim, "b2", Op::Delete, &["3"])?,
    ];
    let total = load(&*fixture.target(), &claim, batches).await?;
    assert_eq!(total, Counts { read: 2, updated: 1, unchanged: 1, deleted: 1, ..Counts::default() });
    run(fixture, items().changes().run("C"), &["3|c|x"]).await?;
    let expected = [
        "A|1|a|insert",
        "A|2|b|insert",
        "A|3|c|insert",
        "B|2|changed|update",
        "B|3|NULL|delete",
        "C|3|c|insert",
    ];
    assert_eq!(seen(fixture, &claim, &[RUN_ID, "id", "name", OP]).await?, expected);
    Ok(())
}

pub async fn log_contents_are_the_keys_not_deleted(fixture: &impl TargetFixture) -> Result<()> {
    run(fixture, items().changes(), &["1|a|x", "2|b|x", "3|c|x"]).await?;
    let claim = next(fixture, items().changes()).await?;
    let batches = vec![whole(&claim, "b0", &["1|changed|x"])?, swept(&claim, "b1", Op::Delete, &["2"])?];
    load(&*fixture.target(), &claim, batches).await?;
    assert_eq!(contents(fixture, &claim, &claim.key_columns()).await?, ["1", "3"]);
    Ok(())
}

pub async fn each_flush_of_one_run_adds_its_rows(fixture: &impl TargetFixture) -> Result<()> {
    let plan = items().append().run("A");
    run(fixture, plan.clone(), &["1|a|x"]).await?;
    run(fixture, plan.clone(), &[]).await?;
    let (claim, _) = run(fixture, plan, &["2|b|x"]).await?;
    assert_eq!(visible(fixture, &claim).await?, ["1|a|x", "2|b|x"]);
    Ok(())
}

pub async fn recreated_log_forgets_what_was_delivered(fixture: &impl TargetFixture) -> Result<()> {
    run(fixture, items().changes(), &["1|a|x", "2|b|x"]).await?;
    let claim = Claim { recreate: true, ..next(fixture, items().changes()).await? };
    assert_eq!(load(&*fixture.target(), &claim, vec![whole(&claim, "b0", &["1|a|x"])?]).await?, inserted(1));
    assert_eq!(contents(fixture, &claim, &claim.key_columns()).await?, ["1"]);
    Ok(())
}
