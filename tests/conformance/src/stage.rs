//! What every [`Stage`] must do.

use anyhow::Result;
use bytes::Bytes;
use futures::future::try_join_all;
use strandline_ports::Stage;

use crate::rows::sorted;

/// The expression gives `(stage, guard)`. The guard, such as a temporary folder, lives as long as the case.
#[macro_export]
macro_rules! stage_suite {
    ($name:ident, $fixture:expr) => {
        $crate::suite!($name, $crate::cases!($fixture; stage:
            parts_come_back_as_one_object,
            empty_stage_has_nothing_to_get_list_or_remove,
            remove_spares_folders_that_only_start_alike,
            folders_are_first_segments_each_once,
            racing_removals_both_succeed,
        ););
    };
}

async fn put_each(stage: &impl Stage, keys: &[&str]) -> Result<()> {
    try_join_all(keys.iter().map(|key| stage.put(key, vec![Bytes::from(key.to_string())]))).await?;
    Ok(())
}

pub async fn parts_come_back_as_one_object<G>((stage, _): &(impl Stage, G)) -> Result<()> {
    let parts = vec![Bytes::from_static(b"\0head"), Bytes::new(), vec![0xff; 300_000].into(), "tail".into()];
    stage.put("run/0-1/batch", parts.clone()).await?;
    assert!(stage.get("run/0-1/batch").await? == Some(parts.concat().into()));
    assert_eq!(stage.get("run/0-1/other").await?, None);
    Ok(())
}

pub async fn empty_stage_has_nothing_to_get_list_or_remove<G>((stage, _): &(impl Stage, G)) -> Result<()> {
    assert_eq!(stage.get("run/batch").await?, None);
    stage.remove("run").await?;
    assert_eq!(stage.folders().await?, [""; 0]);
    Ok(())
}

pub async fn remove_spares_folders_that_only_start_alike<G>((stage, _): &(impl Stage, G)) -> Result<()> {
    let keys = ["run/1/a", "run/1/deep/b", "run/10/a", "run-2/1/a"];
    put_each(stage, &keys).await?;
    for (folder, left) in [("run/1", [false, false, true, true]), ("run", [false, false, false, true])] {
        stage.remove(folder).await?;
        for (key, is_left) in keys.into_iter().zip(left) {
            assert_eq!(stage.get(key).await?.is_some(), is_left, "{key} after removing {folder}");
        }
    }
    put_each(stage, &["run/1/late"]).await?;
    assert_eq!(stage.get("run/1/late").await?, Some("run/1/late".into()));
    Ok(())
}

pub async fn folders_are_first_segments_each_once<G>((stage, _): &(impl Stage, G)) -> Result<()> {
    put_each(stage, &["A1/x/1", "A1/x/2", "A1/y/1", "B2/1", "C3/1"]).await?;
    stage.remove("B2").await?;
    assert_eq!(sorted(stage.folders().await?), ["A1", "C3"]);
    Ok(())
}

pub async fn racing_removals_both_succeed<G>((stage, _): &(impl Stage, G)) -> Result<()> {
    let keys: Vec<String> = (0..30).map(|n| format!("run/{}/{n}", n % 3)).collect();
    put_each(stage, &keys.iter().map(String::as_str).collect::<Vec<_>>()).await?;
    try_join_all(["run", "run/1", "run"].map(|folder| stage.remove(folder))).await?;
    assert_eq!(stage.folders().await?, [""; 0]);
    Ok(())
}
