//! Listing, describing and probing.

use anyhow::{Context, Result};
use strandline_data::{FaultKind, Instant};
use strandline_model::OWN_PREFIX;
use strandline_ports::Tz;

use super::{DESCRIBE, STAMP, SourceFixture, Things, numbered};

pub async fn table_is_listed_and_described(fixture: &impl SourceFixture) -> Result<()> {
    let things = Things::new(fixture, &numbered(1..3)).await?;
    things.source.check().await?;
    let listed = things.source.list().await?;
    let entry =
        listed.iter().find(|entry| entry.name == things.described.name).context("it is not listed")?;
    assert!(entry.name.ends_with(&entry.bare_name) && entry.not_matched.is_none(), "{entry:?}");
    assert!(listed.iter().all(|entry| !entry.bare_name.starts_with(OWN_PREFIX)), "{listed:?}");
    let again = things.source.describe(&entry.name, DESCRIBE).await?;
    assert_eq!((&again.columns, &again.location), (&things.described.columns, &things.described.location));
    assert!(!again.location.is_empty() && things.query.key.len() == 1, "{again:?}");
    Ok(())
}

pub async fn missing_object_names_a_near_match(fixture: &impl SourceFixture) -> Result<()> {
    let things = Things::new(fixture, &numbered(1..2)).await?;
    let name = things.described.name.rsplit('.').next().unwrap_or_default();
    let misspelt = format!("{}x{}", &name[..2], &name[2..]);
    let fault = things.source.describe(&misspelt, DESCRIBE).await.err().context("it was found")?;
    assert!(fault.kind == FaultKind::Permanent && fault.to_string().contains(name), "{fault:?}");
    Ok(())
}

pub async fn future_stamp_is_not_the_high_mark(fixture: &impl SourceFixture) -> Result<()> {
    let lines = [
        "1|old|2019-01-01T00:00:00Z",
        &format!("2|newest|{STAMP}"),
        "3|future|2099-01-01T00:00:00Z",
        "4|none|NULL",
    ];
    let things = Things::new(fixture, &lines).await?;
    let probe = things.source.probe(&things.described, Some(&things.column("stamp")?), Some(Tz::UTC)).await?;
    let high = probe.high.context("there is no high mark")?;
    assert_eq!((high.kind(), probe.zone), (probe.kind, Tz::UTC));
    let allowed = STAMP.parse::<Instant>()?..=probe.now;
    assert!(high.instant(probe.zone).is_some_and(|high| allowed.contains(&high)), "{probe:?}");
    assert!(things.source.probe(&things.described, None, None).await?.now >= probe.now);
    Ok(())
}

pub async fn probe_refuses_a_column_that_is_no_cursor(fixture: &impl SourceFixture) -> Result<()> {
    let things = Things::new(fixture, &numbered(1..3)).await?;
    let label = things.column("label")?;
    let fault =
        things.source.probe(&things.described, Some(&label), None).await.err().context("it was taken")?;
    assert!(!fault.is_transient() && fault.to_string().contains(&label.name), "{fault:?}");
    Ok(())
}

pub async fn fingerprint_if_any_follows_writes(fixture: &impl SourceFixture) -> Result<()> {
    let things = Things::new(fixture, &numbered(1..4)).await?;
    let mut last = things.source.fingerprint(&things.query).await?;
    assert_eq!(things.source.fingerprint(&things.query).await?, last);
    for line in [format!("2|rewritten|{STAMP}"), format!("9|added|{STAMP}")] {
        things.upsert(&[&line]).await?;
        let next = things.source.fingerprint(&things.query).await?;
        assert!(next.is_none() || next != last, "{line} left no mark");
        last = next;
    }
    Ok(())
}
