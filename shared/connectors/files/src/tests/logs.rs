//! A log's index: its layers, its contents, and batches that race for it.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use strandline_ports::ReadOptions;

use super::*;

#[tokio::test]
async fn many_runs_keep_few_layers_and_the_right_live_keys() -> Result<()> {
    let (folder, plan, mut live) = (Folder::directory(false)?, items().changes(), BTreeSet::new());
    for run in 0..30_u32 {
        let claim = folder.next(&plan).await?;
        let added: Vec<u32> = if run == 0 { (0..300).collect() } else { vec![run * 7, 1000 + run] };
        let lines: Vec<String> = added.iter().map(|id| format!("{id}|{run}|x")).collect();
        let removed = run * 11 + 5;
        let deletes = rows::batch("b1", Op::Delete, &claim.key_columns(), &[removed.to_string()])?;
        load(&*folder.target, &claim, vec![batch(&claim, "b0", &lines)?, deletes]).await?;
        live.extend(added);
        live.remove(&removed);
    }
    let layers = folder.own_files().await?.iter().filter(|name| name.ends_with(".sqlite")).count();
    assert!((2..=4).contains(&layers), "{layers} layers");

    let claim = folder.next(&plan).await?;
    let (contents, key) = (FilesTarget::new(&folder.files)?.contents(&claim)?, claim.key_columns());
    let (query, small_pages) =
        (rows::query("items", &key, &key), ReadOptions { rows_max: 7, ..rows::LARGE_PAGES });
    let slices = contents.split(&query, 100, 3).await?.slices;
    assert_eq!(slices.len(), 3);
    let pages = rows::read_slices(&*contents, &query, &slices, small_pages).await?;
    assert_eq!(rows::page_lines(&pages, &key)?, rows::sorted(live));
    let asked = rows::parse(&key, &["5", "6", "1029", "99999"])?;
    let found = rows::looked_up(contents.lookup(&query, &asked, small_pages).await?).await?;
    assert_eq!(rows::page_lines(&found, &key)?, ["1029", "6"]);
    Ok(())
}

#[tokio::test]
async fn workers_racing_on_a_split_log_keep_every_identical_row_once() -> Result<()> {
    for folder in [Folder::directory(true)?, Folder::bucket(true).await?] {
        for copies in [2, 3] {
            let claim = folder.next(&items().keyless().append()).await?;
            folder.target.claim(&claim).await?;
            let apply = async |n: usize| -> Result<Counts> {
                let batch = batch(&claim, &format!("b{}", n % copies), &["1|a|x"])?;
                Ok(FilesTarget::new(&folder.files)?.apply(&claim, batch).await?)
            };
            let counts = try_join_all((0..=copies).map(apply)).await?;
            assert_eq!(counts[0], counts[copies], "a repeat has the first counts");
            publish(&folder.target, &claim, Counts::default()).await?;
            assert_eq!(folder.ids().await?, vec!["1"; copies]);
        }
    }
    Ok(())
}

#[tokio::test]
async fn files_that_were_moved_away_are_not_delivered_again() -> Result<()> {
    let (folder, plan) = (Folder::directory(false)?, items().append());
    folder.run(&plan, &["1|a|x"]).await?;
    std::fs::remove_dir_all(folder.target.store.locate("items"))?;
    folder.run(&plan, &["1|a|x", "2|b|x"]).await?;
    assert_eq!(folder.ids().await?, ["2"]);
    Ok(())
}

#[tokio::test]
async fn log_whose_record_is_gone_is_refused_and_not_doubled() -> Result<()> {
    let (folder, plan) = (Folder::directory(false)?, items().append());
    folder.run(&plan, &["1|a|x"]).await?;
    std::fs::remove_dir_all(folder.target.store.locate("_strandline"))?;
    let error = folder.run(&plan, &["1|a|x"]).await.unwrap_err().to_string();
    assert!(error.contains("move the earlier runs' files away"), "{error}");
    assert_eq!(folder.ids().await?, ["1"]);
    Ok(())
}

#[tokio::test]
async fn reset_removes_the_runs_files_and_no_others() -> Result<()> {
    let (folder, plan) = (Folder::directory(false)?, items().append());
    folder.run(&plan, &["1|a|x", "2|b|x"]).await?;
    let theirs = folder.target.store.locate("items/notes.csv");
    std::fs::write(theirs, "id\n77\n")?;
    let claim = Claim { recreate: true, ..folder.next(&plan).await? };
    load(&*folder.target, &claim, vec![batch(&claim, "b0", &["1|a|x"])?]).await?;
    assert_eq!(folder.ids().await?, ["1", "77"]);
    Ok(())
}

#[tokio::test]
async fn log_that_gave_way_to_a_full_load_starts_afresh() -> Result<()> {
    let (folder, plan) = (Folder::directory(false)?, items().append());
    folder.run(&plan, &["1|a|x"]).await?;
    folder.run(&items(), &["2|b|x"]).await?;
    assert!(folder.run(&plan, &["1|a|x"]).await.is_err(), "the old files would double the rows");
    std::fs::remove_dir_all(folder.target.store.locate("items"))?;
    assert_eq!(folder.run(&plan, &["1|a|x"]).await?.inserted, 1);
    Ok(())
}
