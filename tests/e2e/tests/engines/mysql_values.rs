//! V4 and V9: MySQL's own types, and its loose comparisons.

use strandline_testkit::Dbms::{self, Mariadb, Postgres, Sqlite};

use crate::engines::copy::Copy;

#[test]
fn odd_types_arrive_exact() {
    let sql = "CREATE TABLE t (id int PRIMARY KEY, flag tinyint(1), span time(1), one bit(1), bits bit(64), tags set('a','b'),
            y year, f float, emoji varchar(2) CHARSET utf8mb4, old varchar(5) CHARSET latin1, z int(5) zerofill);
        INSERT INTO t VALUES (1, 5, '838:59:59', 1, 18446744073709551615, 'b,a', 2155, 16777215, '📦', 'Köln€', 42),
            (2, -1, '-00:00:01.5', 0, 5, '', 0, 0.1, '', '', 0)";
    let cases = [
        (
            Mariadb,
            "one + 0, bits + 0, f = CAST(0.1 AS FLOAT) OR f = 16777215, span",
            ["1|18446744073709551615|1|838:59:59.0", "0|5|1|-00:00:01.5"],
        ),
        (
            Postgres,
            "one, bits, f, span",
            ["t|18446744073709551615|1.6777215e+07|838:59:59", "f|5|0.1|-00:00:01.5"],
        ),
        (
            Sqlite,
            "one, bits, f, span",
            ["1|18446744073709551615|16777215.0|838:59:59", "0|5|0.1|-00:00:01.500"],
        ),
    ];
    for (target, columns, expected) in cases {
        let copy = Copy::new(Mariadb, target, sql, "load: upsert");
        copy.run();
        assert_eq!(copy.target.lines(&format!("SELECT {columns} FROM t ORDER BY id")), expected);
        assert_eq!(
            copy.rows("id, flag, tags, y + 0, emoji, old, z"),
            ["1|5|a,b|2155|📦|Köln€|42", "2|-1||0|||0"]
        );
        assert_eq!(copy.run()["unchanged"], 2);
        copy.verify();
    }
}

#[test]
fn unsigned_bigint_is_a_key_and_a_cursor() {
    let sql = "CREATE TABLE t (id bigint unsigned PRIMARY KEY);
        INSERT INTO t VALUES (0), (9223372036854775807), (9223372036854775808), (18446744073709551614)";
    for target in Dbms::ALL {
        let copy = Copy::new(Mariadb, target, sql, "cursor: id, deletes: hard");
        copy.run();
        copy.source.execute(
            "INSERT INTO t VALUES (18446744073709551615); DELETE FROM t WHERE id = 9223372036854775808",
        );
        let object = copy.run();
        assert_eq!((&object["inserted"], &object["watermark"]), (&1.into(), &u64::MAX.into()));
        assert_eq!(
            copy.rows("id"),
            ["0", "18446744073709551614", "18446744073709551615", "9223372036854775807"]
        );
    }
}

#[test]
fn zero_dates_stay_in_mysql_and_are_null_elsewhere_with_a_warning() {
    let sql =
        "SET sql_mode = ''; CREATE TABLE t (id int PRIMARY KEY, d date, at datetime, ts timestamp NULL);
        INSERT INTO t VALUES (1, '2024-01-05', '2024-01-05', NULL)";
    for target in Dbms::ALL {
        let copy = Copy::new(Mariadb, target, sql, "cursor: at");
        copy.run();
        copy.source.execute("INSERT INTO t VALUES (0, 0, 0, 0)");
        let warnings = copy.run()["warnings"].to_string();
        let zeros = if target == Mariadb {
            "0000-00-00|0000-00-00 00:00:00|0000-00-00 00:00:00"
        } else {
            "NULL|NULL|NULL"
        };
        assert_eq!(copy.target.value("SELECT d, at, ts FROM t WHERE id = 0"), zeros);
        assert_eq!(warnings.contains("zero date"), target != Mariadb, "{warnings}");
        copy.verify();
    }
}

#[test]
fn a_day_that_no_calendar_has_is_named() {
    let sql = "SET sql_mode = ''; CREATE TABLE t (id int PRIMARY KEY, d date); INSERT INTO t VALUES (7, '2024-00-10')";
    Copy::new(Mariadb, Postgres, sql, "").fails().says("id=7").says("2024-00-10");
}

#[test]
fn enum_and_loosely_sorted_keys_are_each_read_once() {
    let sql = "CREATE TABLE t (size enum('small','medium','large','2'), name varchar(9), PRIMARY KEY (size, name));
        INSERT INTO t SELECT size, name FROM (SELECT 1 AS size UNION SELECT 2 UNION SELECT 3 UNION SELECT 4) AS sizes,
            (SELECT 'a' AS name UNION SELECT 'B' UNION SELECT 'é' UNION SELECT 'z''\\\\') AS names";
    let copy = Copy::new(Mariadb, Mariadb, sql, "load: upsert, deletes: hard");
    assert_eq!(copy.run()["read"], 16);
    copy.source.execute("UPDATE t SET name = 'A' WHERE name = 'a' AND size = 'large'");
    let object = copy.run();
    assert_eq!(
        (&object["inserted"], &object["deleted"], &object["unchanged"]),
        (&1.into(), &1.into(), &15.into())
    );
    copy.verify();
}

const LOOK_ALIKES: &str = "CREATE TABLE t (k text PRIMARY KEY, v text); INSERT INTO t VALUES ('a', 'x'), ('A', 'x'), ('a ', 'x'), ('á', 'x')";

#[test]
fn keys_and_values_that_differ_by_case_or_space_stay_apart() {
    for load in ["load: full", "load: upsert"] {
        let copy = Copy::new(Postgres, Mariadb, LOOK_ALIKES, load);
        copy.run();
        copy.source.execute("UPDATE t SET v = 'X' WHERE k = 'A'; UPDATE t SET v = 'x ' WHERE k = 'a '");
        copy.run();
        assert_eq!(copy.rows("k, v"), ["A|X", "a |x ", "a|x", "á|x"]);
    }
}

#[test]
fn a_users_loose_key_names_the_row_that_it_cannot_take() {
    let copy = Copy::new(Postgres, Mariadb, LOOK_ALIKES, "load: upsert");
    copy.target.execute("CREATE TABLE t (k varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v text)");
    copy.fails().says("k=").says("Duplicate entry");
}

#[test]
fn what_mysql_lacks_is_kept_as_text_or_named() {
    let long = "1234567890".repeat(8);
    let sql = format!(
        "CREATE TABLE t (id int PRIMARY KEY, n numeric, j json, f float8, m numeric(5,2), at timestamptz, d date);
         INSERT INTO t (id, n, j) VALUES (1, {long}, '{{\"b\": 1.10,  \"a\": 1e999}}'), (2, 'NaN', 'null');
         INSERT INTO t (id, f, m, at, d) VALUES (3, 'NaN', 0, NULL, NULL), (4, 0, 'NaN', NULL, NULL),
             (5, 0, 0, 'infinity', NULL), (6, 0, 0, NULL, '10000-01-01')"
    );
    let copy = Copy::new(Postgres, Mariadb, &sql, "");
    copy.fails().says("cannot hold");
    copy.set_object("on_bad_row: quarantine");
    assert_eq!(copy.run()["rejected"], 4);
    assert_eq!(copy.rows("n, j"), [format!("{long}|{{\"b\": 1.10,  \"a\": 1e999}}"), "NaN|null".to_owned()]);
}

#[test]
fn json_and_geometry_come_back_and_json_stays_json() {
    let sql = "CREATE TABLE t (id int PRIMARY KEY, j json, p point); INSERT INTO t VALUES (1, '{\"a\": [1]}', point(1.5, 2))";
    let copy = Copy::new(Mariadb, Mariadb, sql, "");
    copy.run();
    assert_eq!(copy.rows("j, st_astext(p)"), ["{\"a\": [1]}|POINT(1.5 2)"]);
    let copy = Copy::new(Mariadb, Postgres, sql, "");
    copy.run();
    assert_eq!(copy.rows("j -> 'a'"), ["[1]"]);
}
