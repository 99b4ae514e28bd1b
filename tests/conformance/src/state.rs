//! What every [`State`] must do.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use strandline_data::Instant;
use strandline_ports::{Item, Key, Scan, State};

/// The expression gives `(state, guard)`. The guard, such as a temporary folder, lives as long as the case.
#[macro_export]
macro_rules! state_suite {
    ($name:ident, $fixture:expr) => {
        $crate::suite!($name, $crate::cases!($fixture; state:
            item_comes_back_as_written,
            put_needs_the_next_version,
            racing_writers_lose_no_increment,
            put_all_overwrites_without_conditions,
            list_is_in_byte_order_of_one_partition,
            list_takes_its_prefix_literally,
            list_pages_in_both_directions,
            list_of_large_items_is_complete,
            body_may_pass_400_kb,
            deleted_item_starts_again_at_version_one,
        ););
    };
}

fn item(sort: &str, version: u64, body: &str) -> Item {
    Item { key: Key::new("p", sort), version, body: body.to_owned(), expires: None }
}

fn items(sorts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Item> {
    sorts.into_iter().map(|sort| item(sort.as_ref(), 1, "{}")).collect()
}

fn scan(prefix: &str) -> Scan<'_> {
    Scan { partition: "p", prefix, ..Scan::default() }
}

async fn sorts(state: &impl State, scan: Scan<'_>) -> Result<Vec<String>> {
    Ok(state.list(scan).await?.into_iter().map(|item| item.key.sort).collect())
}

pub async fn item_comes_back_as_written<G>((state, _): &(impl State, G)) -> Result<()> {
    let expires = Some("2199-01-01T00:00:00Z".parse::<Instant>()?);
    let written =
        Item { key: Key::new("a 'b'#/ü", "c \"d\"%"), expires, ..item("", 1, r#"{"city":"Köln 🌊"}"#) };
    assert_eq!(state.get(&written.key).await?, None);
    assert!(state.put(written.clone()).await?);
    assert_eq!(state.get(&written.key).await?, Some(written.clone()));
    let lasting = Item { version: 2, expires: None, ..written };
    assert!(state.put(lasting.clone()).await?);
    assert_eq!(state.get(&lasting.key).await?, Some(lasting));
    assert!(!state.identity().is_empty());
    Ok(())
}

pub async fn put_needs_the_next_version<G>((state, _): &(impl State, G)) -> Result<()> {
    for (attempt, (version, wins)) in
        [(2, false), (1, true), (1, false), (3, false), (2, true), (2, false), (1, false)]
            .into_iter()
            .enumerate()
    {
        assert_eq!(state.put(item("a", version, &attempt.to_string())).await?, wins, "attempt {attempt}");
    }
    assert_eq!(state.get(&Key::new("p", "a")).await?, Some(item("a", 2, "4")));
    Ok(())
}

pub async fn racing_writers_lose_no_increment<G>((state, _): &(impl State, G)) -> Result<()> {
    let key = &Key::new("p", "count");
    let writer = |name: u32| async move {
        let mut won = 0;
        while won < 5 {
            let version = state.get(key).await?.map_or(0, |item| item.version) + 1;
            won += u32::from(state.put(item("count", version, &name.to_string())).await?);
        }
        anyhow::Ok(())
    };
    try_join_all((0..4).map(writer)).await?;
    assert_eq!(state.get(key).await?.context("the counter")?.version, 20);
    Ok(())
}

pub async fn put_all_overwrites_without_conditions<G>((state, _): &(impl State, G)) -> Result<()> {
    state.put_all(Vec::new()).await?;
    state.put_all(vec![item("007", 5, "[]")]).await?;
    let many = items((0..60).map(|n| format!("{n:03}")));
    state.put_all(many.clone()).await?;
    assert_eq!(state.list(scan("")).await?, many);
    assert!(state.put(item("007", 2, "[]")).await?);
    Ok(())
}

pub async fn list_is_in_byte_order_of_one_partition<G>((state, _): &(impl State, G)) -> Result<()> {
    state.put_all(items(["é", "a", "9", "B", "10", "a#", "🌊", "\u{ff5e}"])).await?;
    state
        .put_all(["P", "p2"].map(|other| Item { key: Key::new(other, "a"), ..item("", 1, "{}") }).to_vec())
        .await?;
    assert_eq!(sorts(state, scan("")).await?, ["10", "9", "B", "a", "a#", "é", "\u{ff5e}", "🌊"]);
    assert_eq!(state.list(Scan { partition: "none", ..Scan::default() }).await?, []);
    Ok(())
}

pub async fn list_takes_its_prefix_literally<G>((state, _): &(impl State, G)) -> Result<()> {
    state.put_all(items(["a", "a_", "a_1", "a_🌊", "ab1", "A_1", "a%", "a`"])).await?;
    assert_eq!(sorts(state, scan("a_")).await?, ["a_", "a_1", "a_🌊"]);
    assert_eq!(sorts(state, scan("a%")).await?, ["a%"]);
    Ok(())
}

pub async fn list_pages_in_both_directions<G>((state, _): &(impl State, G)) -> Result<()> {
    state.put_all(items(["a", "b1", "b2", "b4", "c"])).await?;
    let cases: [(_, _, &[&str]); 8] = [
        (false, None, &["b1", "b2"]),
        (false, Some("b1"), &["b2", "b4"]),
        (false, Some("b3"), &["b4"]),
        (false, Some("b4"), &[]),
        (true, None, &["b4", "b2"]),
        (true, Some("b3"), &["b2", "b1"]),
        (true, Some("b2"), &["b1"]),
        (true, Some("b1"), &[]),
    ];
    for (descending, after, expected) in cases {
        let page = Scan { after, descending, limit: Some(2), ..scan("b") };
        assert_eq!(sorts(state, page).await?, expected, "{page:?}");
    }
    Ok(())
}

/// Together the items pass DynamoDB's page of 1 MB, even compressed.
pub async fn list_of_large_items_is_complete<G>((state, _): &(impl State, G)) -> Result<()> {
    let noise = std::iter::successors(Some(1_u64), |n| {
        Some(n.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
    });
    let body = format!("{:?}", noise.take(8000).collect::<Vec<_>>());
    state.put_all((10..30).map(|n| item(&n.to_string(), 1, &body)).collect()).await?;
    assert_eq!(sorts(state, scan("")).await?.len(), 20);
    assert_eq!(sorts(state, Scan { limit: Some(19), ..scan("") }).await?.len(), 19);
    Ok(())
}

pub async fn body_may_pass_400_kb<G>((state, _): &(impl State, G)) -> Result<()> {
    let wide = item(
        "wide",
        1,
        &format!("{:?}", (0..40_000).map(|n| format!("column_{}", n % 800)).collect::<Vec<_>>()),
    );
    assert!(wide.body.len() > 500_000 && state.put(wide.clone()).await?);
    assert!(state.get(&wide.key).await? == Some(wide));
    Ok(())
}

pub async fn deleted_item_starts_again_at_version_one<G>((state, _): &(impl State, G)) -> Result<()> {
    state.put_all(items((0..40).map(|n| format!("{n:02}")))).await?;
    state.delete_all(Vec::new()).await?;
    state.delete_all((1..70).map(|n| Key::new("p", format!("{n:02}"))).collect()).await?;
    assert_eq!(sorts(state, scan("")).await?, ["00"]);
    assert!(!state.put(item("01", 2, "{}")).await?);
    assert!(state.put(item("01", 1, "{}")).await?);
    Ok(())
}
