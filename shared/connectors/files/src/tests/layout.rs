//! Which files appear, under which names, and what counts as being there.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use strandline_config::endpoint::Compression;

use super::*;

const ROW: [&str; 1] = ["1|a|x"];

#[tokio::test]
async fn flushes_of_one_run_sort_in_order_and_an_empty_one_adds_no_file() -> Result<()> {
    let folder = Folder::directory(false)?;
    for (run, id) in [("A", 1), ("A", 1), ("A", 2), ("B", 3), ("A", 4)] {
        folder.run(&items().append().run(run), &[format!("{id}|a|x")]).await?;
    }
    assert_eq!(
        folder.target.store.list("items").await?,
        ["A.csv", "A_0000000003.csv", "A_0000000005.csv", "B.csv"]
    );
    Ok(())
}

#[tokio::test]
async fn file_that_we_did_not_write_has_rows_and_a_removed_one_is_missing() -> Result<()> {
    let folder = Folder::directory(false)?;
    let state =
        async || folder.target.inspect(items().table()).await.map(|state| (state.exists, state.has_rows));
    folder.target.store.swap("items.csv", None, "theirs".to_owned()).await?;
    assert_eq!(state().await?, (true, true));
    folder.run(&items(), &[""; 0]).await?;
    assert_eq!(state().await?, (true, false));
    folder.target.store.remove("items.csv").await?;
    assert_eq!(state().await?, (false, false));
    Ok(())
}

#[tokio::test]
async fn replaced_file_keeps_its_permissions() -> Result<()> {
    let folder = Folder::directory(false)?;
    let path = folder.target.store.locate("items.csv");
    folder.run(&items(), &ROW).await?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640))?;
    folder.run(&items(), &ROW).await?;
    assert_eq!(fs::metadata(&path)?.permissions().mode() & 0o777, 0o640);
    Ok(())
}

#[tokio::test]
async fn full_load_under_a_new_name_removes_the_old_output() -> Result<()> {
    let mut folder = Folder::directory(true)?;
    for (split, compression, expected) in
        [(true, None, 2), (false, None, 1), (false, Some(Compression::Gzip), 1)]
    {
        folder.target = FilesTarget::new(&Files { split, compression, ..folder.files.clone() })?.into();
        folder.run(&items(), &ROW).await?;
        let all = folder.target.store.list("").await?;
        assert_eq!(all.iter().filter(|key| key.starts_with("items")).count(), expected, "{all:?}");
    }
    folder.target.store.swap("items.csv", None, "theirs".to_owned()).await?;
    folder.run(&items(), &ROW).await?;
    assert_eq!(folder.text("items.csv").await?.as_deref(), Some("theirs"));
    Ok(())
}

#[tokio::test]
async fn manifest_is_not_written_over_a_missing_part() -> Result<()> {
    let folder = Folder::directory(true)?;
    folder.run(&items(), &ROW).await?;
    let claim = folder.next(&items().run("B")).await?;
    folder.target.claim(&claim).await?;
    let applied = folder.target.apply(&claim, batch(&claim, "b0", &["2|b|x"])?).await?;
    fs::remove_file(folder.target.store.locate("items.csv.parts/2-B/b0-1.csv"))?;
    let fault = publish(&folder.target, &claim, applied).await.unwrap_err();
    assert!(fault.cause.ends_with("hold 0 rows, but 1 were written"), "{fault}");
    assert_eq!(folder.ids().await?, ["1"]);
    Ok(())
}

#[tokio::test]
async fn record_of_a_newer_format_is_refused() -> Result<()> {
    let folder = Folder::directory(false)?;
    let newer = r#"{"format": 99, "body": {}}"#.to_owned();
    folder.target.store.swap("_strandline/items-csv/record.json", None, newer).await?;
    assert_eq!(folder.target.inspect(items().table()).await.unwrap_err().remedy, "upgrade Strandline");
    Ok(())
}
