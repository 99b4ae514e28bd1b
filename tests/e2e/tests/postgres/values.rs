//! Values and names arrive as they are.

use strandline_testkit::Dbms;

use crate::postgres::pair::{Pair, counts};

const TYPES: &str =
    "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass";

on_each_database!(names_stay_text, wide_rows_arrive_whole);

/// Each column is a type and its values. They go through a full load, an insert and an update.
fn assert_exact(columns: &[(&str, &[&str])]) {
    let definitions: Vec<String> =
        columns.iter().enumerate().map(|(at, (name, _))| format!("c{at} {name}")).collect();
    let pair = Pair::postgres(
        &format!("CREATE TABLE t (id bigint PRIMARY KEY, {})", definitions.join(", ")),
        "load: upsert",
    );
    let rows = columns.iter().map(|(_, values)| values.len() + 1).max().unwrap();
    let fill = |ids: std::ops::Range<usize>, turn: usize| {
        let row = |id: usize| {
            let cell = |(_, values): &(&str, &[&str])| {
                values.get((id + turn) % rows).map_or("NULL".to_owned(), |value| format!("$q${value}$q$"))
            };
            format!(
                "({}, {})",
                9_007_199_254_740_993 + id,
                columns.iter().map(cell).collect::<Vec<_>>().join(", ")
            )
        };
        pair.source.execute(&format!(
            "DELETE FROM t; INSERT INTO t VALUES {}",
            ids.map(row).collect::<Vec<_>>().join(", ")
        ));
    };
    for (database, setting) in [
        (&pair.source, "DateStyle = 'German'"),
        (&pair.source, "IntervalStyle = sql_standard"),
        (&pair.target, "TimeZone = 'Asia/Kolkata'"),
    ] {
        database.execute(&format!("ALTER DATABASE {} SET {setting}", database.name()));
    }
    fill(0..rows, 0);
    pair.run();
    pair.assert_equal();
    pair.assert_equal_in(TYPES);
    fill(0..rows * 2, 1);
    let each = rows as u64;
    assert_eq!(counts(&pair.run()), [each, each, 0, 0]);
    pair.assert_equal();
    assert_eq!(counts(&pair.run())[..2], [0, 0]);
    pair.project.run(&["verify"]).success();
}

#[test]
fn numbers_and_times_are_exact_at_their_limits() {
    let sixty = "123456789012345678901234567890.123456789012345678901234567890";
    assert_exact(&[
        ("numeric(38,10)", &["9999999999999999999999999999.9999999999", "-0.0000000001", "NaN", "0"]),
        ("numeric", &[sixty, "Infinity", "-Infinity", "1e-40", "1e40", "0.000"]),
        ("float8", &["0.30000000000000004", "NaN", "Infinity", "-0", "5e-324"]),
        ("real", &["0.1", "-Infinity", "3.4028235e38"]),
        ("smallint", &["-32768", "32767"]),
        ("date", &["0001-01-01", "9999-12-31", "infinity", "-infinity", "4713-01-01 BC", "5874897-12-31"]),
        ("timestamp", &["0001-01-01", "9999-12-31 23:59:59.999999", "infinity", "0044-03-15 12:00 BC"]),
        ("timestamptz(3)", &["0001-01-01 00:00Z", "-infinity", "2024-03-10 02:30:00.123-08"]),
        ("time", &["24:00:00", "00:00:00.000001"]),
        ("boolean", &["t", "f"]),
        ("jsonb", &["null", r#"{"a": [1.50, "é"]}"#]),
        ("bytea", &[r"\x00ff0a5c", ""]),
        ("char(5)", &["a", ""]),
    ]);
}

#[test]
fn types_with_no_kind_come_back_as_themselves() {
    assert_exact(&[
        ("uuid[]", &["{00112233-4455-6677-8899-aabbccddeeff,NULL}", "{}"]),
        ("text[]", &[r#"{"a,b",NULL,"NULL","q\"\\",""}"#, "[0:1][1:1]={{a},{b}}"]),
        ("timestamptz[]", &[r#"{"2024-01-05 10:00+01",infinity}"#]),
        ("json", &["null", r#"{"b": 1,  "b": 2}"#]),
        ("text", &["\\N", "a\tb\r\nc\\", "\\.", "", "📦"]),
        ("bytea", &[r"\x00ff0a5c", ""]),
        ("float8", &["0.30000000000000004", "NaN", "-0"]),
        ("timestamp", &["0044-03-15 12:00 BC", "infinity"]),
        ("interval", &["-1 year +2 days -00:00:00.000001", "24 hours", "1 day"]),
        ("tstzrange", &["[2024-01-05 10:00Z,)", "empty"]),
        ("timetz", &["10:00+05:30"]),
        ("inet", &["192.0.2.1", "2001:db8::/32"]),
        ("bit(3)", &["101"]),
        ("money", &["-12.34"]),
        ("point", &["(0.1,0.30000000000000004)"]),
        ("xml", &["<a> b </a>"]),
        ("tsvector", &["a:1 b:2"]),
    ]);
}

#[test]
fn upsert_sees_changes_that_sql_holds_equal() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, n numeric, span interval, f float8, doc json);
        INSERT INTO t SELECT i, 1.0, '1 day', 0, '{}' FROM generate_series(1, 5) i";
    let pair = Pair::postgres(setup, "load: upsert");
    pair.run();
    for (id, change) in ["n = 1.00", "span = '24 hours'", "f = '-0'", "doc = '{ }'"].iter().enumerate() {
        pair.source.execute(&format!("UPDATE t SET {change} WHERE id = {id} + 1"));
    }
    assert_eq!(counts(&pair.run()), [0, 4, 1, 0]);
    pair.assert_equal();
}

#[test]
fn a_databases_own_types_arrive_as_their_base_types() {
    let setup = "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE pair AS (a int, b text);
        CREATE DOMAIN price AS numeric(6,2); CREATE DOMAIN small_price AS price; CREATE DOMAIN tags AS varchar(9)[];
        CREATE TABLE t (id mood PRIMARY KEY, a small_price, b mood[], c price[], d tags, e pair);
        INSERT INTO t VALUES ('sad', 1.5, '{glad}', '{2}', '{x}', ROW(NULL, NULL)), ('glad', NULL, NULL, NULL, NULL, NULL)";
    let pair = Pair::postgres(setup, "").with_chunks_of(1);
    pair.run();
    pair.assert_equal();
    let types =
        ["id|text", "a|numeric(6,2)", "b|text[]", "c|numeric(6,2)[]", "d|character varying(9)[]", "e|text"];
    assert_eq!(pair.target.lines(&format!("{TYPES} AND attnum > 0 ORDER BY attnum")), types);
    pair.project.run(&["verify"]).success();
}

fn names_stay_text(kind: Dbms) {
    let quote = |name: &str| match kind {
        Dbms::Mariadb => format!("`{}`", name.replace('`', "``")),
        _ => format!("\"{}\"", name.replace('"', "\"\"")),
    };
    let table = quote("My \"T\". `x` 'y'; drop table t");
    let columns = ["select", "a.b", "../x", "o'c \"d\" `e` \\", "Foo__c", "Foo_c", "s"]
        .map(|name| format!("{} int", quote(name)));
    let setup = format!(
        "CREATE TABLE {table} ({}, PRIMARY KEY ({})); INSERT INTO {table} VALUES (1, 2, 3, 4, 5, 6, 7)",
        columns.join(", "),
        quote("select"),
    );
    let pair = Pair::new(kind, &setup, "");
    pair.configure_task("objects: {'*': {load: upsert}}");
    pair.run();
    pair.source.execute(&format!("UPDATE {table} SET s = 8"));
    assert_eq!(counts(&pair.run()), [0, 1, 0, 0]);
    pair.assert_equal_in(&format!("SELECT * FROM {table}"));
}

#[test]
fn long_names_that_differ_in_their_last_byte_stay_apart() {
    let long = "n".repeat(69);
    let setup = format!(
        "CREATE TABLE {long}t (id int PRIMARY KEY, {long}a text, {long}b text); INSERT INTO {long}t VALUES (1, 'a', 'b')"
    );
    let pair =
        Pair { target: strandline_testkit::Database::postgres(), ..Pair::new(Dbms::Sqlite, &setup, "") };
    pair.configure_task("objects: {'*': {}}");
    pair.run();
    pair.run();
    let table = pair.target.tables().pop().unwrap();
    assert_eq!(pair.target.value(&format!("TABLE {table}")), "1|a|b");
}

fn wide_rows_arrive_whole(kind: Dbms) {
    let (text, megabyte) = match kind {
        Dbms::Postgres => ("text", "repeat('x', 1000000)"),
        Dbms::Mariadb => ("longtext", "repeat('x', 1000000)"),
        Dbms::Sqlite => ("text", "hex(zeroblob(500000))"),
    };
    let rows: Vec<String> = (0..10).map(|id| format!("({id}, {megabyte})")).collect();
    let pair = Pair::new(
        kind,
        &format!(
            "CREATE TABLE t (id int PRIMARY KEY, body {text}); INSERT INTO t VALUES {}",
            rows.join(", ")
        ),
        "",
    );
    pair.run();
    assert_eq!(pair.target.value("SELECT count(*), sum(length(body)) FROM t"), "10|10000000");
}

#[test]
fn one_row_of_50_mb_arrives_whole() {
    let pair = Pair::postgres("CREATE TABLE t AS SELECT repeat('0123456789', 5000000) AS body", "");
    pair.run();
    pair.assert_equal_in("SELECT md5(body) FROM t");
}
