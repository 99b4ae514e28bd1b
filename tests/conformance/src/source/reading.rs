//! Slices, pages, filters and lookups.

use anyhow::{Context, Result};
use futures::StreamExt;
use strandline_data::{Cursor, arrow_schema};
use strandline_model::Predicate::{All, Any, AtLeast, Below, IsNull, Written};
use strandline_model::{Purpose, Query};
use strandline_ports::{ReadOptions, Tz};

use super::{STAMP, SourceFixture, Things, numbered, pages_of};
use crate::rows::{self, LARGE_PAGES, page_lines, read_all, sorted};

pub async fn empty_table_has_a_slice_and_no_rows(fixture: &impl SourceFixture) -> Result<()> {
    let things = Things::new(fixture, &numbered([])).await?;
    let slices = things.source.split(&things.query, 10, 10).await?.slices;
    assert_eq!((slices.len(), things.nums_in(&slices).await?.len()), (1, 0));
    things.upsert(&numbered([5])).await?;
    assert_eq!(things.nums_in(&slices).await?, ["5"]);
    Ok(())
}

pub async fn pages_have_the_asked_columns_and_exact_text(fixture: &impl SourceFixture) -> Result<()> {
    let texts = ["NULL", "null", "\\N", "a,\"b\"\r\nc", "ends\\", "it's; --", "Köln 🌊", "01234"];
    let lines: Vec<_> = texts.iter().enumerate().map(|(n, text)| format!("{n}|{text}|{STAMP}")).collect();
    let mut things = Things::new(fixture, &lines).await?;
    let label = things.column("label")?;
    things.query.columns = [vec![label.clone()], things.query.key.clone()].concat();
    let pages = read_all(&*things.source, &things.query, LARGE_PAGES).await?;
    assert!(pages.iter().all(|page| page.rows.schema() == arrow_schema(&things.query.columns)));
    assert_eq!(page_lines(&pages, &[label])?, sorted(texts));
    Ok(())
}

pub async fn slices_cover_present_and_future_keys_once(fixture: &impl SourceFixture) -> Result<()> {
    let things = Things::new(fixture, &numbered((0..100).map(|n| n * 2))).await?;
    let slices = things.source.split(&things.query, 10, 4).await?.slices;
    assert!((1..=4).contains(&slices.len()), "{slices:?}");
    things.upsert(&numbered([-7, 51, 99, 5000])).await?;
    assert_eq!(things.nums_in(&slices).await?, sorted((0..100).map(|n| n * 2).chain([-7, 51, 99, 5000])));
    Ok(())
}

pub async fn rest_of_every_page_is_exactly_what_follows(fixture: &impl SourceFixture) -> Result<()> {
    let things = Things::new(fixture, &numbered(0..40)).await?;
    let mut read = Vec::new();
    for slice in things.source.split(&things.query, 20, 2).await?.slices {
        read.extend(things.read_checking_rests(&slice, 6).await?);
    }
    assert_eq!(sorted(read), sorted((0..40).map(|n| format!("{n}|row {n}"))));
    Ok(())
}

pub async fn pages_are_bounded_in_rows_and_bytes(fixture: &impl SourceFixture) -> Result<()> {
    let lines: Vec<_> = (0..30).map(|n| format!("{n}|{}|{STAMP}", "x".repeat(200))).collect();
    let things = Things::new(fixture, &lines).await?;
    for resumable in [false, true] {
        for (rows_max, bytes_max, most) in [(7, 1 << 20, 7), (1000, 1000, 5), (1000, 1, 1)] {
            let options = ReadOptions { rows_max, bytes_max, resumable };
            let pages = read_all(&*things.source, &things.query, options).await?;
            let sizes: Vec<_> = pages.iter().map(|page| page.rows.num_rows()).collect();
            let is_bounded = sizes.iter().all(|size| *size <= most);
            assert!(is_bounded && sizes.iter().sum::<usize>() == 30, "{options:?} gave {sizes:?}");
        }
    }
    Ok(())
}

pub async fn dropped_read_leaves_the_source_usable(fixture: &impl SourceFixture) -> Result<()> {
    let things = Things::new(fixture, &numbered(0..300)).await?;
    let slices = things.source.split(&things.query, 1000, 1).await?.slices;
    for _ in 0..20 {
        things
            .source
            .read(&things.query, &slices[0], pages_of(2))
            .await?
            .next()
            .await
            .context("no page")??;
    }
    things.upsert(&numbered([300])).await?;
    assert_eq!(things.nums().await?, sorted(0..=300));
    Ok(())
}

pub async fn predicates_select_exactly_their_rows(fixture: &impl SourceFixture) -> Result<()> {
    let lines =
        ["1|a|2020-01-01T00:00:01Z", "2|b|2020-01-01T00:00:02Z", "3|c|2020-01-01T00:00:03Z", "4|d|NULL"];
    let mut things = Things::new(fixture, &lines).await?;
    let (stamp, num) = (things.column("stamp")?, things.column("num")?.name);
    let probe = things.source.probe(&things.described, Some(&stamp), Some(Tz::UTC)).await?;
    let at = |second: u32| {
        Cursor::at(format!("2020-01-01T00:00:0{second}Z").parse()?, probe.kind, probe.zone)
            .context("not a time")
    };
    let (from_two, null) = (AtLeast(stamp.clone(), at(2)?), IsNull(stamp.clone()));
    let cases: [(_, &[&str]); 6] = [
        (from_two.clone(), &["2", "3"]),
        (Below(stamp.clone(), at(2)?), &["1"]),
        (null.clone(), &["4"]),
        (All(vec![from_two.clone(), Below(stamp, at(3)?)]), &["2"]),
        (All(vec![Written(format!("{num} = 1 OR {num} = 3")), from_two.clone()]), &["3"]),
        (All(vec![Any(vec![from_two, null]), Written(format!("{num} != 2"))]), &["3", "4"]),
    ];
    things.query.purpose = Purpose::Increment;
    for (filter, expected) in cases {
        things.query.filter = Some(filter);
        assert_eq!(things.nums().await?, expected, "{:?}", things.query.filter);
    }
    Ok(())
}

pub async fn lookup_finds_many_keys_and_honours_the_filter(fixture: &impl SourceFixture) -> Result<()> {
    let things = Things::new(fixture, &numbered(0..1300)).await?;
    let (num, key) = ([things.column("num")?], &things.query.key);
    let pages = read_all(&*things.source, &things.query, LARGE_PAGES).await?;
    let numbered_keys = page_lines(&pages, &[&num, key.as_slice()].concat())?;
    let (nums, keys): (Vec<_>, Vec<_>) =
        numbered_keys.iter().filter_map(|line| line.split_once('|')).take(1200).unzip();
    let renamed: Vec<_> = key.iter().map(|column| column.renamed("by_position")).collect();
    let not_first = Written(format!("{} != {}", num[0].name, nums[0]));
    for (keys, filter, expected) in
        [(&keys[..0], None, &nums[..0]), (&keys, None, &nums), (&keys[..3], Some(not_first), &nums[1..3])]
    {
        let query = Query { purpose: Purpose::Lookup, filter, ..things.query.clone() };
        let keys = rows::parse(&renamed, keys)?;
        let found = rows::looked_up(things.source.lookup(&query, &keys, pages_of(500)).await?).await?;
        assert!(found.iter().all(|page| page.rows.num_rows() <= 500));
        assert_eq!(page_lines(&found, &num)?, sorted(expected));
    }
    Ok(())
}
