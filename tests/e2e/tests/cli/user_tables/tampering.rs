//! Tables that someone re-creates, and tables that do not keep what they are given.

use serde_json::json;
use strandline_testkit::{Database, Dbms};

use super::Tables;
use crate::cli::pair::*;

const SOURCE: &str =
    "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')";
const TARGET: &str = "CREATE TABLE t (id int PRIMARY KEY, v text)";

#[test]
fn table_that_was_created_again_or_mostly_emptied_is_loaded_again() {
    let recreate = "DROP TABLE t;
        CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(10), created_at TIMESTAMP NULL, updated_at TIMESTAMP NULL);
        INSERT INTO t (id) VALUES (3)";
    for kind in Dbms::ALL {
        for tampering in [recreate, "DELETE FROM t WHERE id < 3"] {
            let pair = Pair::new(kind, &format!("{UPSERT}, lookback: 0s"));
            pair.sync();
            pair.target.execute(tampering);
            assert_has(&pair.sync(), json!({"kind": "full", "inserted": 2}));
            pair.assert_equal();
            assert_has(&pair.sync(), json!({"kind": "incremental"}));
        }
    }
}

#[test]
fn own_deletes_and_the_users_upkeep_cause_no_reload() {
    for kind in Dbms::ALL {
        let pair = Pair::new(kind, &format!("{UPSERT}, deletes: hard, max_deletes: 100%"));
        pair.sync();
        pair.source.execute("DELETE FROM t WHERE id < 3");
        assert_has(&pair.sync(), json!({"deleted": 2}));
        pair.target.execute("CREATE INDEX by_v ON t (v)");
        pair.target.execute(match kind {
            Dbms::Postgres => "VACUUM FULL t",
            Dbms::Mariadb => "OPTIMIZE TABLE t",
            Dbms::Sqlite => "VACUUM",
        });
        assert_has(&pair.sync(), json!({"kind": "incremental"}));
    }
}

fn postgres_trigger(event: &str, body: &str) -> String {
    format!(
        "{TARGET}; CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body} END $$;
         CREATE TRIGGER meddle BEFORE {event} ON t FOR EACH ROW EXECUTE FUNCTION meddle()"
    )
}

#[test]
fn swallowed_insert_is_a_bad_row() {
    let targets = [
        (Dbms::Postgres, postgres_trigger("INSERT", "RETURN CASE WHEN new.id <> 2 THEN new END;")),
        (
            Dbms::Postgres,
            format!("{TARGET}; CREATE RULE r AS ON INSERT TO t WHERE new.id = 2 DO INSTEAD NOTHING"),
        ),
        (Dbms::Sqlite, "CREATE TABLE t (id int PRIMARY KEY, v text NOT NULL ON CONFLICT IGNORE)".to_owned()),
        (
            Dbms::Sqlite,
            format!(
                "{TARGET}; CREATE TRIGGER r BEFORE INSERT ON t WHEN new.id = 2 BEGIN SELECT RAISE(IGNORE); END"
            ),
        ),
    ];
    for (kind, target) in &targets {
        for load in ["upsert", "full", "full, primary_key: []"] {
            let keys = format!("objects: {{t: {{on_bad_row: quarantine, load: {load}}}}}");
            let source = SOURCE.replace("'b'", "NULL");
            let tables = Tables::new((Database::postgres(), &source), (Database::new(*kind), target), &keys);
            assert_has(&tables.object(&["run"]), json!({"inserted": 2, "rejected": 1, "unchanged": 0}));
            assert_eq!(tables.target.lines("SELECT id FROM t ORDER BY id"), ["1", "3"]);
        }
    }
}

#[test]
fn swallowed_record_of_a_log_is_a_bad_row() {
    let target = postgres_trigger("INSERT", "RETURN CASE WHEN new.id <> 2 THEN new END;");
    let keys = "objects: {t: {load: append, cursor: id, primary_key: []}}";
    let tables = Tables::new((Database::postgres(), SOURCE), (Database::postgres(), &target), keys);
    tables.project.run(&["run"]).exits(1).says("a trigger");
}

#[test]
fn swallowed_update_and_delete_are_bad_rows() {
    let target = postgres_trigger("UPDATE OR DELETE", "RETURN NULL;");
    let keys = "objects: {t: {load: upsert, deletes: hard, on_bad_row: quarantine}}";
    let tables = Tables::new((Database::postgres(), SOURCE), (Database::postgres(), &target), keys);
    tables.object(&["run"]);
    tables.source.execute("UPDATE t SET v = 'new' WHERE id = 1; DELETE FROM t WHERE id = 2");
    tables.object(&["run"]);
    let rejected = tables.target.lines("SELECT row_key FROM _strandline_rejects ORDER BY 1");
    assert_eq!(rejected, [r#"["1"]"#, r#"["2"]"#]);
}

#[test]
fn trigger_that_changes_the_key_makes_a_bad_row() {
    let target =
        format!("{TARGET}; CREATE TRIGGER r BEFORE INSERT ON t FOR EACH ROW SET new.id = new.id + 10");
    let keys = "objects: {t: {load: upsert}}";
    let tables = Tables::new((Database::postgres(), SOURCE), (Database::mariadb(), &target), keys);
    tables.project.run(&["run"]).exits(1).says("id=1").says("a trigger");
}

#[test]
fn row_that_would_push_another_out_is_a_bad_row() {
    let target = "CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE ON CONFLICT REPLACE)";
    let keys = "objects: {t: {cursor: id, lookback: 0}}";
    let tables = Tables::new((Database::postgres(), SOURCE), (Database::sqlite(), target), keys);
    tables.object(&["run"]);
    tables.source.execute("INSERT INTO t VALUES (4, 'a')");
    tables.project.run(&["run"]).exits(1).says("id=4").says("UNIQUE");
    assert_eq!(tables.target.lines("SELECT id FROM t ORDER BY id"), ["1", "2", "3"]);
}

#[test]
fn trigger_that_routes_rows_to_a_child_table_swallows_nothing() {
    let target = postgres_trigger("INSERT", "INSERT INTO part VALUES (new.*); RETURN NULL;");
    let target = format!("{target}; CREATE TABLE part () INHERITS (t)");
    for load in ["upsert", "append, cursor: id, primary_key: []"] {
        let keys = format!("objects: {{t: {{load: {load}}}}}");
        let tables = Tables::new((Database::postgres(), SOURCE), (Database::postgres(), &target), &keys);
        assert_has(&tables.object(&["run"]), json!({"inserted": 3}));
        tables.assert_same("SELECT * FROM t ORDER BY id");
    }
}

#[test]
fn row_that_comes_back_loses_its_mark_after_soft_deletes_were_turned_off() {
    for kind in Dbms::ALL {
        let pair = Pair::new(kind, &format!("{UPSERT}, deletes: soft"));
        pair.sync();
        pair.source.execute("DELETE FROM t WHERE id = 2");
        pair.sync();
        pair.set_object(&format!("{UPSERT}, deletes: ignore"));
        pair.insert(2, "04-01");
        pair.sync();
        assert_eq!(pair.target.count("t WHERE _deleted_at IS NULL"), 3);
    }
}
