//! The source's URL comes to lead to another database.

use serde_json::json;
use strandline_testkit::{Database, Dbms};

use crate::cli::pair::*;

/// Points the task at a new database with the same table and these ids.
fn move_source(pair: &Pair, keys: &str, ids: impl IntoIterator<Item = u32>) -> Database {
    let other = Database::new(pair.source.kind());
    other.execute(TABLE);
    let rows: Vec<String> =
        ids.into_iter().map(|id| format!("({id}, 'moved', NULL, '2024-01-01 00:00:00')")).collect();
    if !rows.is_empty() {
        other.execute(&format!("INSERT INTO t VALUES {}", rows.join(", ")));
    }
    pair.configure_task(other.url(), pair.target.url(), &format!("objects: {{t: {{{keys}}}}}"));
    other
}

fn loaded(kind: Dbms, keys: &str, old_rows: u32) -> Pair {
    let pair = Pair::new(kind, keys);
    if old_rows > 0 {
        pair.add_old_rows(old_rows);
    }
    pair.sync();
    pair
}

#[test]
fn an_empty_source_removes_nothing() {
    for (kind, old_rows) in [(Dbms::Postgres, 997), (Dbms::Mariadb, 997), (Dbms::Sqlite, 0)] {
        let table = [
            (UPSERT, 0),
            ("cursor: updated_at, deletes: hard", 1),
            ("cursor: updated_at, deletes: soft", 1),
            ("load: full", 1),
            ("load: full, primary_key: []", 1),
        ];
        for (keys, code) in table {
            let pair = loaded(kind, keys, old_rows);
            let _other = move_source(&pair, keys, []);
            for _ in 0..2 {
                let run = pair.exits(code, &["run"]);
                if code == 1 {
                    assert_mentions(
                        &run["objects"][0]["error"],
                        &["not the one of the last run", "max_deletes"],
                    );
                }
                assert_eq!(pair.target.count("t"), old_rows as usize + 3, "{kind:?}, {keys}");
            }
        }
    }
}

#[test]
fn a_source_with_the_same_rows_simply_goes_on() {
    for keys in ["cursor: updated_at, deletes: hard", "load: full"] {
        let pair = loaded(Dbms::Postgres, keys, 200);
        let _other = move_source(&pair, keys, (1..5).chain(1000..1200));
        assert_has(&pair.sync(), json!({"kind": "full", "read": 204}));
        assert_eq!(pair.target.count("t WHERE v = 'moved'"), 204);
    }
}

#[test]
fn as_many_rows_but_other_ones_replace_the_table_only_by_force() {
    let pair = loaded(Dbms::Postgres, "load: full", 200);
    let _other = move_source(&pair, "load: full", 5000..5203);
    pair.run(&["run", "--full"]).exits(1).says("203 of the target's 203 rows");
    assert_eq!(pair.target.count("t WHERE v = 'moved'"), 0);
    pair.json(&["run", "--full", "--force"]);
    assert_eq!([pair.target.count("t"), pair.target.count("t WHERE v = 'moved'")], [203, 203]);
}

#[test]
fn the_same_source_may_be_emptied() {
    let pair = loaded(Dbms::Sqlite, "load: full", 200);
    pair.source.execute("DELETE FROM t");
    pair.sync();
    assert_eq!(pair.target.count("t"), 0);
}
