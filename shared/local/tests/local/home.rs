use std::fs;
use std::path::Path;

use chrono::TimeDelta;
use strandline_local::{FolderStage, Home, SqliteState, SystemClock};
use strandline_ports::{Clock, Item, Key, Stage, State};
use tempfile::tempdir;

fn identity(folder: &Path) -> String {
    Home::open(folder).unwrap().state().identity().to_owned()
}

#[test]
fn moved_folder_keeps_its_identity_and_a_deleted_one_gets_it_again() {
    let parent = tempdir().unwrap();
    let [first, moved, other] = ["first", "moved", "other"].map(|name| parent.path().join(name));
    let original = identity(&first);
    fs::rename(&first, &moved).unwrap();
    assert_eq!(identity(&moved), original);
    assert_eq!(identity(&moved.join("../first")), original);
    assert_ne!(identity(&other), original);
}

#[test]
fn many_may_open_a_new_folder_at_once() {
    for _ in 0..5 {
        let parent = tempdir().unwrap();
        let folder = parent.path().join(".strandline");
        let identities = std::thread::scope(|scope| {
            [(); 8].map(|()| scope.spawn(|| identity(&folder))).map(|thread| thread.join().unwrap())
        });
        assert!(identities.iter().all(|identity| *identity == identities[0]));
    }
}

#[cfg(unix)]
#[test]
fn folder_is_private_and_hidden_from_git() {
    use std::os::unix::fs::PermissionsExt;
    let parent = tempdir().unwrap();
    let folder = parent.path().join(".strandline");
    Home::open(&folder).unwrap();
    assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o077, 0);
    assert_eq!(fs::read_to_string(folder.join(".gitignore")).unwrap(), "*\n");
}

#[test]
fn newer_or_damaged_state_is_refused_with_its_remedy() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("state.db");
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert_eq!(Home::open(folder.path()).err().unwrap().remedy, "upgrade Strandline");
    fs::write(&file, "not a database, but long enough to be read as one").unwrap();
    assert!(Home::open(folder.path()).err().unwrap().remedy.starts_with("remove its folder"));
}

#[tokio::test]
async fn only_expired_items_are_purged() {
    let folder = tempdir().unwrap();
    let state = SqliteState::open(&folder.path().join("state.db"), "test").unwrap();
    let now = SystemClock::default().now();
    let expiries = [
        ("past", Some(now - TimeDelta::days(1))),
        ("future", Some(now + TimeDelta::days(1))),
        ("never", None),
    ];
    let item = |(sort, expires)| Item { key: Key::new("p", sort), version: 1, body: "{}".into(), expires };
    state.put_all(expiries.map(item).into()).await.unwrap();
    state.purge_expired(now).unwrap();
    for (sort, _) in expiries {
        assert_eq!(state.get(&Key::new("p", sort)).await.unwrap().is_some(), sort != "past", "{sort}");
    }
}

#[tokio::test]
async fn stage_key_cannot_name_a_place_outside_the_stage() {
    let folder = tempdir().unwrap();
    let stage = FolderStage::new(folder.path().join("a/stage"));
    for key in ["", "..", "run/../..", "run//batch"] {
        assert!(stage.remove(key).await.is_err() && stage.put(key, Vec::new()).await.is_err(), "{key}");
    }
}

#[test]
fn ids_rise_within_one_millisecond() {
    let clock = SystemClock::default();
    let ids: Vec<_> = (0..2000).map(|_| clock.new_id()).collect();
    assert!(ids.is_sorted_by(|earlier, later| earlier < later));
}
