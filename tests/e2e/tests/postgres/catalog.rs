//! Which tables and rows a PostgreSQL source offers.

use strandline_testkit::Database;

use crate::postgres::pair::{Pair, plain_user};

#[test]
fn patterns_double_no_row_of_a_partition_or_a_child() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE child () INHERITS (t);
        INSERT INTO t VALUES (1); INSERT INTO child VALUES (1), (2);
        CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (5); CREATE TABLE high PARTITION OF parted DEFAULT;
        INSERT INTO parted SELECT generate_series(1, 9); CREATE VIEW v AS TABLE t";
    let pair = Pair::postgres(setup, "").with_chunks_of(2);
    pair.configure_task("objects: {'*': {}}");
    pair.run();
    assert_eq!(pair.target.tables()[4..], ["parted", "t"]);
    pair.assert_equal();
    pair.assert_equal_in("TABLE parted");
}

#[test]
fn a_view_is_copied_by_its_name() {
    let setup =
        "CREATE TABLE base (id int PRIMARY KEY); INSERT INTO base VALUES (1); CREATE VIEW t AS TABLE base";
    let pair = Pair::postgres(setup, "cursor: id, primary_key: id");
    pair.run();
    pair.source.execute("INSERT INTO base VALUES (2)");
    pair.run();
    pair.assert_equal();
}

#[test]
fn a_unique_column_whose_not_null_is_not_valid_is_no_key() {
    let pair = Pair { source: Database::postgres18(), ..Pair::postgres("", "") }.with_chunks_of(2);
    pair.source.execute(
        "CREATE TABLE t (id int UNIQUE, n int); INSERT INTO t SELECT nullif(i % 2, 0) * i, i FROM generate_series(1, 20) i;
         ALTER TABLE t ADD NOT NULL id NOT VALID",
    );
    pair.configure("");
    pair.run();
    pair.assert_equal();
    pair.configure("load: upsert");
    assert_ne!(pair.project.run(&["run"]).says("primary_key").code, Some(0));
}

#[test]
fn a_log_in_that_may_not_read_the_system_identifier_copies() {
    let pair = Pair::postgres("CREATE TABLE t AS SELECT 1 AS id", "");
    let (user, url) = plain_user(&pair.source);
    pair.source.execute(&format!(
        "GRANT SELECT ON t TO {user}; REVOKE ALL ON FUNCTION pg_control_system FROM PUBLIC"
    ));
    pair.project.configure_task(&url, pair.target.url(), "objects: {t: {}}");
    pair.run();
    pair.assert_equal();
}

#[test]
fn two_tables_bound_for_one_are_refused() {
    let pair = Pair::postgres(
        "CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.users (id int); CREATE TABLE b.users (id int)",
        "",
    );
    pair.configure_task("objects: {'*.users': {}}");
    assert_ne!(pair.project.run(&["run"]).says("a.users").says("b.users").code, Some(0));
    assert_eq!(pair.target.tables(), [""; 0]);
}

#[test]
fn a_missing_table_or_column_or_a_bad_filter_is_named() {
    let pair = Pair::postgres("CREATE TABLE orders (id int PRIMARY KEY, updated_at date)", "");
    for (objects, named) in [
        ("ordrs: {}", "public.orders"),
        ("orders: {cursor: updated}", "updated_at"),
        ("orders: {where: nope = 1}", "nope"),
    ] {
        pair.configure_task(&format!("objects: {{{objects}}}"));
        assert_ne!(pair.project.run(&["run"]).says(named).code, Some(0));
    }
}

#[test]
fn verify_finds_the_one_row_that_differs_between_two_servers() {
    let setup = "CREATE TABLE t (id text PRIMARY KEY, n numeric); INSERT INTO t SELECT md5(i::text), i FROM generate_series(1, 200) i";
    let pair = Pair::postgres(setup, "").with_chunks_of(20);
    pair.run();
    pair.project.run(&["verify"]).success();
    pair.target.execute("UPDATE t SET n = 0 WHERE n = 77");
    assert_eq!(pair.project.run(&["--json", "verify"]).exits(3).json()["objects"][0]["different"], 1);
}
