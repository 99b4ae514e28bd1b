//! Tables whose keys and cursors are the user's choice.

use anyhow::Result;
use strandline_data::{Cursor, CursorKind};
use strandline_model::Predicate;

use super::{STAMP, SourceFixture, Things, numbered, pages_of};
use crate::rows::{self, LARGE_PAGES, page_lines, sorted};

fn stamped(lines: &[&str]) -> Vec<String> {
    lines.iter().map(|line| format!("{line}|{STAMP}")).collect()
}

async fn each_is_read_once(fixture: &impl SourceFixture, key: &[&str], lines: &[&str]) -> Result<()> {
    let things = Things::keyed(fixture, key, &stamped(lines)).await?;
    assert_eq!(things.described.unique_keys[0], key);
    for rows_per_slice in [1, 2, 1000] {
        let mut read = Vec::new();
        for slice in things.source.split(&things.query, rows_per_slice, 100).await?.slices {
            read.extend(things.read_checking_rests(&slice, 1).await?);
        }
        assert_eq!(sorted(read), sorted(lines), "{rows_per_slice} rows in a slice");
    }
    Ok(())
}

pub async fn composite_keys_are_each_read_once(fixture: &impl SourceFixture) -> Result<()> {
    each_is_read_once(fixture, &["label", "num"], &["1|a", "2|a", "3|a", "1|b", "-1|c", "2|c"]).await
}

pub async fn text_keys_are_each_read_once(fixture: &impl SourceFixture) -> Result<()> {
    let lines = ["1|a", "2|A", "3|á", "4|B", "5|b", "6|", "7|it's", "8|back\\", "9|🌊", "10|a b"];
    each_is_read_once(fixture, &["label"], &lines).await
}

pub async fn skewed_keys_give_few_even_slices(fixture: &impl SourceFixture) -> Result<()> {
    let keys: Vec<i64> = (1..199).chain([9_000_000_000_000_000_000, 9_000_000_000_000_000_001]).collect();
    let things = Things::new(fixture, &numbered(keys.clone())).await?;
    let slices = things.source.split(&things.query, 50, 1000).await?.slices;
    assert!((2..=8).contains(&slices.len()), "{slices:?}");
    for slice in slices.chunks(1) {
        assert!(things.nums_in(slice).await?.len() <= 125, "{slice:?} of {slices:?}");
    }
    assert_eq!(things.nums_in(&slices).await?, sorted(keys));
    Ok(())
}

pub async fn keyless_table_is_one_slice_with_every_copy(fixture: &impl SourceFixture) -> Result<()> {
    let things = Things::keyed(fixture, &[], &numbered([1, 1, 2, 1, 2])).await?;
    assert!(things.described.unique_keys.is_empty());
    let slices = things.source.split(&things.query, 1, 100).await?.slices;
    assert_eq!(slices.len(), 1);
    assert_eq!(things.nums_in(&slices).await?, ["1", "1", "1", "2", "2"]);
    Ok(())
}

pub async fn repeating_key_is_one_slice_in_key_order(fixture: &impl SourceFixture) -> Result<()> {
    let mut things = Things::keyed(fixture, &[], &stamped(&["2|a", "1|b", "NULL|c", "3|d", "1|e"])).await?;
    things.query.key = vec![things.column("num")?];
    let slices = things.source.split(&things.query, 1, 100).await?.slices;
    assert_eq!(slices.len(), 1);
    let mut keys = Vec::new();
    for page in rows::read(&*things.source, &things.query, &slices[0], pages_of(2)).await? {
        assert_eq!(page.rest, None);
        keys.extend(rows::lines(&page.rows, &things.query.key)?);
    }
    assert!(keys == ["NULL", "1", "1", "2", "3"] || keys == ["1", "1", "2", "3", "NULL"], "{keys:?}");
    Ok(())
}

pub async fn lookup_matches_the_whole_key(fixture: &impl SourceFixture) -> Result<()> {
    let things =
        Things::keyed(fixture, &["num", "label"], &stamped(&["1|a", "1|it's", "2|a", "2|it's"])).await?;
    let keys = rows::parse(&things.query.key, &["1|it's", "2|a", "3|a"])?;
    let found = rows::looked_up(things.source.lookup(&things.query, &keys, LARGE_PAGES).await?).await?;
    assert_eq!(page_lines(&found, &things.query.key)?, ["1|it's", "2|a"]);
    Ok(())
}

pub async fn integer_cursor_is_probed_and_filtered(fixture: &impl SourceFixture) -> Result<()> {
    const PAST_DOUBLES: i64 = 9_007_199_254_740_993;
    let mut things = Things::new(fixture, &numbered([])).await?;
    let num = things.column("num")?;
    assert_eq!(things.source.probe(&things.described, Some(&num), None).await?.high, None);
    things.upsert(&numbered([PAST_DOUBLES - 1, PAST_DOUBLES])).await?;
    let (probe, high) = (
        things.source.probe(&things.described, Some(&num), None).await?,
        Cursor::Integer(PAST_DOUBLES.into()),
    );
    assert_eq!((probe.kind, probe.high), (CursorKind::Integer, Some(high)));
    things.query.filter = Some(Predicate::AtLeast(num, high));
    assert_eq!(things.nums().await?, [PAST_DOUBLES.to_string()]);
    Ok(())
}
