//! Keys whose column in the target has another type than in the source.

use serde_json::json;
use strandline_testkit::Database;

use super::Tables;
use crate::cli::pair::assert_has;

const SWEPT: &str = "objects: {t: {load: upsert, deletes: hard, max_deletes: 100%}}";
const UPPER_UUID: &str = "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'";

type Open = fn() -> Database;
const POSTGRES: Open = Database::postgres;
const MARIADB: Open = Database::mariadb;
const SQLITE: Open = Database::sqlite;

fn keyed(from: (Open, &str), into: (Open, &str), keys: &[&str], task_keys: &str) -> Tables {
    let create = |key_type| format!("CREATE TABLE t (k {key_type} NOT NULL PRIMARY KEY, n int)");
    let rows: Vec<String> = keys.iter().zip(1..).map(|(key, n)| format!("({key}, {n})")).collect();
    let source = format!("{}; INSERT INTO t VALUES {}", create(from.1), rows.join(", "));
    Tables::new((from.0(), &source), (into.0(), &create(into.1)), task_keys)
}

#[test]
fn sweep_and_repair_remove_only_the_key_that_left_the_source() {
    let cases = [
        ((POSTGRES, "varchar(8)"), (POSTGRES, "char(8)"), ["'a'", "'12345678'"]),
        ((POSTGRES, "char(4)"), (POSTGRES, "char(8)"), ["'a'", "'abcd'"]),
        ((POSTGRES, "int"), (POSTGRES, "char(8)"), ["1", "2"]),
        ((POSTGRES, "numeric"), (POSTGRES, "real"), ["0.1", "0.2"]),
        ((POSTGRES, "numeric(4,1)"), (MARIADB, "decimal(8,3)"), ["0.1", "0.2"]),
        ((POSTGRES, "text"), (POSTGRES, "bytea"), ["'a'", "'b'"]),
        ((SQLITE, "text"), (MARIADB, "date"), ["'2024-01-05'", "'2024-01-06'"]),
        ((MARIADB, "binary(16)"), (MARIADB, "uuid"), ["repeat('a', 16)", "repeat('b', 16)"]),
        ((SQLITE, "int"), (SQLITE, "text"), ["1", "2"]),
        ((SQLITE, "int"), (SQLITE, "real"), ["1", "2"]),
        ((SQLITE, "real"), (SQLITE, "numeric"), ["1", "0.1"]),
        ((SQLITE, "real"), (SQLITE, "text"), ["0.1 + 0.2", "2"]),
    ];
    for (from, into, keys) in cases {
        eprintln!("{} into {}", from.1, into.1);
        let tables = keyed(from, into, &keys, SWEPT);
        tables.object(&["run"]);
        assert_has(&tables.object(&["run"]), json!({"deleted": 0, "inserted": 0, "updated": 0}));
        assert_has(&tables.object(&["verify", "--repair"]), json!({"deleted": 0, "inserted": 0}));
        tables.object(&["verify"]);
        tables.source.execute("DELETE FROM t WHERE n = 2");
        tables.object(&["run"]);
        assert_eq!(tables.target.lines("SELECT n FROM t"), ["1"]);
    }
}

#[test]
fn key_that_the_target_would_respell_is_a_bad_row() {
    let cases = [
        ((POSTGRES, "text"), (POSTGRES, "uuid"), UPPER_UUID),
        ((POSTGRES, "text"), (MARIADB, "uuid"), UPPER_UUID),
        ((POSTGRES, "text"), (POSTGRES, "char(8)"), "'a '"),
        ((POSTGRES, "text"), (POSTGRES, "numeric(5,2)"), "'1.5'"),
        ((POSTGRES, "text"), (POSTGRES, "inet"), "'10.0.0.1/32'"),
        ((SQLITE, "text"), (MARIADB, "datetime"), "'2024-01-05'"),
        ((SQLITE, ""), (SQLITE, "text"), "7"),
    ];
    for (from, into, key) in cases {
        let tables = keyed(from, into, &[key], SWEPT);
        tables.project.run(&["run"]).exits(1).says("column `k`").says("would");
        assert_eq!(tables.target.count("t"), 0, "{key} into {}", into.1);
    }
}

#[test]
fn respelt_key_that_is_in_the_target_already_is_not_swept() {
    let keys = [UPPER_UUID, &UPPER_UUID.replace("11", "22")];
    let tables = keyed((POSTGRES, "text"), (POSTGRES, "uuid"), &keys, "objects: {t: {load: full}}");
    tables.object(&["run"]);
    tables.object(&["verify"]);
    let swept = SWEPT.replace("load:", "on_bad_row: quarantine, load:");
    tables.target.execute("DROP TABLE _strandline_tables");
    tables.project.configure_task(tables.source.url(), tables.target.url(), &swept);
    tables.object(&["run"]);
    tables.source.execute("DELETE FROM t WHERE n = 2");
    assert_has(&tables.object(&["run"]), json!({"deleted": 1}));
    tables.object(&["verify", "--repair"]);
    assert_eq!(tables.target.lines("SELECT n FROM t"), ["1"]);
}
