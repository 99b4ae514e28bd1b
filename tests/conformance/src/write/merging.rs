//! Each operation of `Method::Merge`.

use anyhow::Result;
use strandline_model::DELETED_AT;

use super::*;

async fn seeded(fixture: &impl TargetFixture, plan: ClaimBuilder) -> Result<Claim> {
    run(fixture, plan.clone(), &["1|a|x", "2|b|NULL", "3|c|x"]).await?;
    claimed(fixture, plan).await
}

pub async fn upsert_rewrites_only_rows_that_differ(fixture: &impl TargetFixture) -> Result<()> {
    let claim = seeded(fixture, items().merge()).await?;
    let lines = ["1|A|x", "2|b|NULL", "3|c|NULL", "4||x"];
    let counts = fixture.target().apply(&claim, whole(&claim, "b0", &lines)?).await?;
    assert_eq!(counts, Counts { read: 4, updated: 2, unchanged: 1, ..inserted(1) });
    assert_eq!(fixture.target().apply(&claim, whole(&claim, "b1", &[])?).await?, Counts::default());
    assert_eq!(visible(fixture, &claim).await?, lines);
    Ok(())
}

pub async fn insert_absent_leaves_other_rows_alone(fixture: &impl TargetFixture) -> Result<()> {
    let claim = seeded(fixture, items().merge()).await?;
    let batch = rows::batch("b0", Op::InsertAbsent, &claim.columns, &["1|changed|x", "4|d|x"])?;
    assert_eq!(fixture.target().apply(&claim, batch).await?, Counts { read: 2, unchanged: 1, ..inserted(1) });
    assert_eq!(visible(fixture, &claim).await?, ["1|a|x", "2|b|NULL", "3|c|x", "4|d|x"]);
    Ok(())
}

pub async fn patch_rewrites_its_columns_and_adds_no_row(fixture: &impl TargetFixture) -> Result<()> {
    let claim = seeded(fixture, items().merge()).await?;
    let columns = [claim.columns[0].clone(), claim.columns[2].clone()];
    let batch = rows::batch("b0", Op::Patch, &columns, &["1|x", "2|filled", "9|absent"])?;
    let counts = fixture.target().apply(&claim, batch).await?;
    assert_eq!(counts, Counts { read: 3, updated: 1, unchanged: 2, ..Counts::default() });
    assert_eq!(visible(fixture, &claim).await?, ["1|a|x", "2|b|filled", "3|c|x"]);
    Ok(())
}

pub async fn delete_counts_only_rows_that_are_there(fixture: &impl TargetFixture) -> Result<()> {
    let (target, claim) = (fixture.target(), seeded(fixture, items().merge()).await?);
    let deleted = Counts { deleted: 1, ..Counts::default() };
    assert_eq!(target.apply(&claim, swept(&claim, "b0", Op::Delete, &["1", "9"])?).await?, deleted);
    let as_rows = rows::batch("b1", Op::Delete, &claim.columns, &["1|a|x", "2|other|x"])?;
    assert_eq!(target.apply(&claim, as_rows).await?, Counts { read: 2, unchanged: 1, ..deleted });
    assert_eq!(visible(fixture, &claim).await?, ["3|c|x"]);
    Ok(())
}

pub async fn soft_delete_marks_once_and_upsert_clears_it(fixture: &impl TargetFixture) -> Result<()> {
    let (target, claim) = (fixture.target(), seeded(fixture, items().merge().soft_deletes()).await?);
    let unmarked = async || {
        let marks = seen(fixture, &claim, &["id", DELETED_AT]).await?;
        anyhow::Ok(marks.iter().map(|line| line.ends_with("NULL")).collect::<Vec<_>>())
    };
    for (id, deleted) in [("b0", 2), ("b1", 0)] {
        assert_eq!(target.apply(&claim, swept(&claim, id, Op::Delete, &["1", "2"])?).await?.deleted, deleted);
    }
    assert_eq!(unmarked().await?, [false, false, true]);
    assert_eq!(contents(fixture, &claim, &claim.columns).await?, ["3|c|x"]);
    assert_eq!(target.apply(&claim, whole(&claim, "b2", &["1|a|x"])?).await?.unchanged, 0);
    assert_eq!(unmarked().await?, [true, false, true]);
    Ok(())
}

pub async fn keys_match_whole_and_exactly(fixture: &impl TargetFixture) -> Result<()> {
    let plan = items().merge().key(&["name", "id"]);
    run(fixture, plan.clone(), &["1|a|x", "1|A|x", "1|a |x", "2|a|x"]).await?;
    let claim = next(fixture, plan).await?;
    let batches = vec![whole(&claim, "b0", &["1|A|changed"])?, swept(&claim, "b1", Op::Delete, &["a|1"])?];
    load(&*fixture.target(), &claim, batches).await?;
    assert_eq!(visible(fixture, &claim).await?, ["1|A|changed", "1|a |x", "2|a|x"]);
    Ok(())
}

pub async fn table_of_only_a_key_is_merged(fixture: &impl TargetFixture) -> Result<()> {
    let plan = items().merge().columns(&items().build().key_columns());
    run(fixture, plan.clone(), &["1"]).await?;
    assert_eq!(run(fixture, plan, &["1", "2"]).await?.1, Counts { read: 2, unchanged: 1, ..inserted(1) });
    Ok(())
}

pub async fn contents_can_be_sliced_and_looked_up(fixture: &impl TargetFixture) -> Result<()> {
    let claim = seeded(fixture, items().merge()).await?;
    let (contents, key) = (fixture.target().contents(&claim)?, claim.key_columns());
    let query = rows::query(&claim.table.to_string(), &claim.columns, &key);
    let slices = contents.split(&query, 1, 10).await?.slices;
    let pages = rows::read_slices(&*contents, &query, &slices, rows::LARGE_PAGES).await?;
    assert_eq!(rows::page_lines(&pages, &claim.columns)?, ["1|a|x", "2|b|NULL", "3|c|x"]);
    let keys = rows::parse(&key, &["2", "9"])?;
    let found = rows::looked_up(contents.lookup(&query, &keys, rows::LARGE_PAGES).await?).await?;
    assert_eq!(rows::page_lines(&found, &claim.columns)?, ["2|b|NULL"]);
    Ok(())
}
