//! SQLite's loose types, as a source and as a target.

use strandline_testkit::Dbms::{Mariadb, Postgres, Sqlite};

use crate::engines::copy::Copy;

const TEXT_IN_INTEGER: &str =
    "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO t VALUES (1, 7), (2, 'n/a'), (3, NULL)";

#[test]
fn text_in_an_integer_column_is_named_or_quarantined() {
    for target in [Postgres, Mariadb] {
        let copy = Copy::new(Sqlite, target, TEXT_IN_INTEGER, "");
        copy.fails().says("id=2").says("`n`").says("`n/a`");
        copy.set_object("on_bad_row: quarantine");
        assert_eq!(copy.run()["rejected"], 1);
        assert_eq!(copy.rows("id, n"), ["1|7", "3|NULL"]);
    }
}

#[test]
fn a_copy_to_sqlite_keeps_every_declared_type_and_storage_class() {
    let create =
        "CREATE TABLE t (id PRIMARY KEY, a INTEGER, b TEXT, c, d NUMERIC(4,2), e DATETIME, f BLOB, g REAL)";
    let values = [
        "7",
        "7.0",
        "'7'",
        "x'37'",
        "'01234'",
        "'n/a'",
        "''",
        "x''",
        "1.005",
        "-9e999",
        "'x''37'''",
        "'a' || char(0)",
        "CAST(x'ff' AS TEXT)",
        "'2024-01-05T10:00:00Z'",
    ];
    let rows = |shift: usize| {
        let row = |at: usize| {
            format!("({}{})", values[at], format!(", {}", values[(at + shift) % values.len()]).repeat(7))
        };
        format!("REPLACE INTO t VALUES {}", (1..values.len()).map(row).collect::<Vec<_>>().join(", "))
    };
    let copy = Copy::new(Sqlite, Sqlite, create, "load: upsert, deletes: hard");
    let shown = ["id", "a", "b", "c", "d", "e", "f", "g"]
        .map(|name| format!("typeof({name}), hex({name})"))
        .join(", ");
    for shift in [0, 1, 3] {
        copy.source.execute(&rows(shift));
        copy.run();
        for sql in [
            format!("SELECT {shown} FROM t ORDER BY id"),
            "SELECT name, type, pk FROM pragma_table_info('t')".to_owned(),
        ] {
            assert_eq!(copy.target.lines(&sql), copy.source.lines(&sql));
        }
    }
    assert_eq!(copy.run()["unchanged"], values.len() - 1);
    copy.verify();
}

#[test]
fn a_strict_tables_any_column_converts_nothing() {
    let copy = Copy::new(Sqlite, Sqlite, "CREATE TABLE t (a ANY) STRICT; INSERT INTO t VALUES ('007')", "");
    copy.run();
    assert_eq!(copy.rows("a"), ["007"]);
}

#[test]
fn declared_types_arrive_in_postgres_as_its_own() {
    let sql = "CREATE TABLE t (at DATETIME, total NUMERIC(10,2), paid BOOLEAN); INSERT INTO t VALUES ('2021-01-01 00:00:00', 1.9, 1)";
    let copy = Copy::new(Sqlite, Postgres, sql, "");
    copy.run();
    assert_eq!(
        copy.rows("pg_typeof(at), at, total, paid"),
        ["timestamp without time zone|2021-01-01 00:00:00|1.90|t"]
    );
}

#[test]
fn keys_in_several_spellings_are_each_read_once_and_not_swept() {
    let sql = "CREATE TABLE t (sensor INTEGER, at DATETIME, tag, PRIMARY KEY (sensor, at, tag));
        INSERT INTO t VALUES (1, '2024-01-05T09:00:00Z', 10), (1, '2024-01-05 10:00:00', 9), (1, 1704452400, 'a'),
            (1, '2024-01-05T08:00:00', 2), (1, '2024-01-05T08:00:00', 10), (2, '2024-01-05', 1.5)";
    let copy = Copy::new(Sqlite, Postgres, sql, "load: upsert, deletes: hard");
    assert_eq!(copy.run()["read"], 6);
    copy.source.execute("DELETE FROM t WHERE tag = 9");
    assert_eq!(copy.run()["deleted"], 1);
    assert_eq!(copy.target.count("t"), 5);
    copy.verify();
}

#[test]
fn a_primary_key_that_holds_null_is_not_trusted() {
    let sql =
        "CREATE TABLE t (code TEXT PRIMARY KEY, n); INSERT INTO t VALUES ('a', 1), (NULL, 2), (NULL, 3)";
    let copy = Copy::new(Sqlite, Sqlite, sql, "");
    assert!(copy.run()["warnings"].to_string().contains("(code) is NULL"));
    assert_eq!(copy.rows("code, n"), ["NULL|2", "NULL|3", "a|1"]);
}

#[test]
fn affinity_changes_no_value_and_date_functions_read_the_stamps() {
    let long = "1234567890".repeat(6);
    let sql = format!(
        "CREATE TABLE t (id bigint PRIMARY KEY, d numeric, m numeric(6,2), f float8, zip text, at timestamptz);
         INSERT INTO t VALUES (9007199254740993, {long}, 0.1, 'NaN', '01234', '2024-01-05 11:00:00.5+01'),
             (1, 'NaN', 'NaN', '-Infinity', '1e3', 'infinity')"
    );
    let copy = Copy::new(Postgres, Sqlite, &sql, "");
    copy.run();
    let expected = [
        "1|NaN|NaN|-inf|1e3|NULL".to_owned(),
        format!("9007199254740993|{long}|0.1|NaN|01234|2024-01-05 10:00:00.500"),
    ];
    assert_eq!(copy.rows("id, d, m, f, zip, datetime(at, 'subsec')"), expected);
    copy.verify();
}

#[test]
fn a_value_that_the_users_column_would_change_is_named() {
    let sql = "CREATE TABLE t (id int PRIMARY KEY, total numeric); INSERT INTO t VALUES (1, 0.12345678901234567890123)";
    let copy = Copy::new(Postgres, Sqlite, sql, "load: upsert");
    copy.target.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, total NUMERIC)");
    copy.fails().says("id=1").says("`total`").says("would change");
}

#[test]
fn a_widened_decimal_keeps_its_rows_and_view() {
    let sql = "CREATE TABLE t (id int PRIMARY KEY, total numeric(6,2)); INSERT INTO t VALUES (1, 0.1)";
    let copy = Copy::new(Postgres, Sqlite, sql, "cursor: id, alter_columns: true");
    copy.run();
    copy.target.execute("CREATE VIEW totals AS SELECT total FROM t ORDER BY id");
    copy.source.execute(
        "ALTER TABLE t ALTER total TYPE numeric(30,2); INSERT INTO t VALUES (2, 12345678901234567890.12)",
    );
    copy.run();
    let totals = copy.target.lines("SELECT rtrim(total, '0') FROM totals");
    assert_eq!(totals, ["0.1", "12345678901234567890.12"]);
}

#[test]
fn numbers_in_a_time_column_share_one_unit() {
    let columns = [
        (
            "(1704448800000), (1704448800001), (31536000000), (-1000)",
            ["1969-12-31 23:59:59", "1971-01-01 00:00:00"],
        ),
        ("(1704448800), (1704448801), (31536000), (-1)", ["1969-12-31 23:59:59", "1971-01-01 00:00:00"]),
    ];
    for (numbers, oldest) in columns {
        let sql =
            format!("CREATE TABLE t (at DATETIME NOT NULL PRIMARY KEY); INSERT INTO t VALUES {numbers}");
        let copy = Copy::new(Sqlite, Postgres, &sql, "load: upsert, deletes: hard");
        copy.run();
        assert_eq!(copy.run()["deleted"], 0);
        assert_eq!(copy.rows("at")[..2], oldest);
    }
    let sql =
        "CREATE TABLE t (at DATETIME); INSERT INTO t VALUES (1704448800000), (1704448800001), (1704448800)";
    Copy::new(Sqlite, Postgres, sql, "").fails().says("which unit `1704448800`");
}

#[test]
fn two_spellings_of_one_key_are_named_and_not_merged() {
    let sql = "CREATE TABLE t (at DATETIME NOT NULL PRIMARY KEY, n INTEGER);
        INSERT INTO t VALUES ('2024-01-05 10:00', 1), ('2024-01-05T10:00:00', 2)";
    let copy = Copy::new(Sqlite, Postgres, sql, "");
    copy.project.configure_task(
        copy.source.url(),
        copy.target.url(),
        "commit_interval: 1\nobjects: {t: {load: upsert}}",
    );
    copy.fails().says("the key is not unique");
}
