//! Rows at the watermark and at the edges of chunks.

use strandline_testkit::Dbms;

use crate::postgres::pair::{Pair, counts};

const STAMPED: &str = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20), at STAMP)";
const LOADS: [&str; 2] = ["load: upsert, cursor: at", "load: append, cursor: at"];

on_each_database!(
    a_later_row_with_a_stamp_already_seen_arrives_once,
    identical_rows_without_a_key_arrive_once_each,
    more_rows_share_a_stamp_than_fit_a_chunk,
    a_row_with_a_null_cursor_arrives_once_with_a_warning,
    a_stamp_with_microseconds_is_appended_once,
    the_smallest_chunks_give_each_row_once,
    an_empty_table_is_created_and_idle_runs_change_nothing,
    a_row_from_the_future_hides_no_change,
    a_key_that_is_null_is_named,
    a_key_that_repeats_never_piles_up,
);

fn a_later_row_with_a_stamp_already_seen_arrives_once(kind: Dbms) {
    for (cursor, stamp) in [("STAMP", "2024-01-05 10:00:00"), ("date", "2024-01-05")] {
        for load in LOADS {
            let setup = format!(
                "CREATE TABLE t (id int PRIMARY KEY, at {cursor}); INSERT INTO t VALUES (1, '{stamp}')"
            );
            let pair = Pair::new(kind, &setup, &format!("{load}, lookback: 0s"));
            pair.run();
            pair.source.execute(&format!("INSERT INTO t VALUES (2, '{stamp}')"));
            assert_eq!(counts(&pair.run()), [1, 0, 1, 0]);
            pair.assert_equal();
        }
    }
}

fn identical_rows_without_a_key_arrive_once_each(kind: Dbms) {
    let pair = Pair::new(kind, "CREATE TABLE t (name varchar(9), at STAMP)", LOADS[1]);
    for copies in 1..=3 {
        pair.source.execute("INSERT INTO t VALUES ('same', '2024-01-05 10:00:00')");
        assert_eq!(pair.run()["inserted"], 1);
        assert_eq!(pair.target.count("t"), copies);
    }
    assert_eq!(pair.run()["inserted"], 0);
}

fn more_rows_share_a_stamp_than_fit_a_chunk(kind: Dbms) {
    let pair = Pair::new(kind, STAMPED, "").with_chunks_of(10);
    pair.configure_task("commit_interval: 7\nobjects: {t: {cursor: at}}");
    for first in [0, 40] {
        let rows: Vec<String> =
            (first..first + 40).map(|id| format!("({id}, 'x', '2024-01-05 10:00:00')")).collect();
        pair.source.execute(&format!("INSERT INTO t VALUES {}", rows.join(", ")));
        assert_eq!(pair.run()["inserted"], 40);
        pair.assert_equal();
    }
    pair.assert_nothing_left_behind();
}

fn a_row_with_a_null_cursor_arrives_once_with_a_warning(kind: Dbms) {
    for load in LOADS {
        let pair = Pair::new(
            kind,
            &format!("{STAMPED}; INSERT INTO t VALUES (1, 'a', '2024-01-05 10:00:00')"),
            load,
        );
        pair.run();
        pair.source.execute("INSERT INTO t VALUES (2, 'b', NULL)");
        let run = pair.run();
        assert!(run["warnings"].to_string().contains("NULL"), "{run}");
        pair.run();
        pair.assert_equal();
    }
}

fn a_stamp_with_microseconds_is_appended_once(kind: Dbms) {
    let setup = "CREATE TABLE t (name varchar(9), at STAMP); INSERT INTO t VALUES ('a', '2024-01-05 13:28:27.031153')";
    let pair = Pair::new(kind, setup, LOADS[1]);
    assert_eq!([(); 3].map(|()| counts(&pair.run())[0]), [1, 0, 0]);
    pair.assert_equal();
}

fn the_smallest_chunks_give_each_row_once(kind: Dbms) {
    let exact = if kind == Dbms::Mariadb { "CHARACTER SET utf8mb4 COLLATE utf8mb4_bin" } else { "" };
    let setup = format!(
        "CREATE TABLE t (a int, b int, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, 1), (1, 2), (1, 3), (2, 1);
         CREATE TABLE words (id varchar(9) {exact} PRIMARY KEY);
         INSERT INTO words VALUES ('a'), ('A'), ('á'), ('B'), (''), ('o''b');
         CREATE TABLE sparse (id bigint PRIMARY KEY); INSERT INTO sparse VALUES (1), (2), (9000000000000000000)"
    );
    let pair = Pair::new(kind, &setup, "").with_chunks_of(1);
    pair.configure_task("objects: {'*': {}}");
    pair.run();
    for table in ["t", "words", "sparse"] {
        pair.assert_equal_in(&format!("SELECT * FROM {table}"));
    }
}

fn an_empty_table_is_created_and_idle_runs_change_nothing(kind: Dbms) {
    let pair = Pair::new(kind, STAMPED, LOADS[0]);
    pair.run();
    assert_eq!(pair.target.count("t"), 0);
    pair.source.execute("INSERT INTO t VALUES (1, 'a', '2024-01-05 10:00:00')");
    let watermark = pair.run()["watermark"].clone();
    for idle in [pair.run(), pair.run()] {
        assert_eq!((&counts(&idle)[..2], &idle["watermark"]), (&[0, 0][..], &watermark));
    }
    pair.assert_equal();
}

fn a_row_from_the_future_hides_no_change(kind: Dbms) {
    let rows = "INSERT INTO t VALUES (1, 'a', '2099-01-01 00:00:00'), (2, 'b', '2024-01-05 10:00:00')";
    let pair = Pair::new(kind, &format!("{STAMPED}; {rows}"), LOADS[0]);
    pair.run();
    pair.source.execute("UPDATE t SET name = 'changed', at = '2024-06-01 00:00:00' WHERE id = 2");
    assert_eq!(pair.run()["updated"], 1);
    pair.assert_equal();
}

fn a_key_that_is_null_is_named(kind: Dbms) {
    let setup = "CREATE TABLE t (code int, at STAMP); INSERT INTO t VALUES (NULL, '2024-01-05 10:00:00')";
    Pair::new(kind, setup, "cursor: at, primary_key: code").run_fails().says("code");
}

fn a_key_that_repeats_never_piles_up(kind: Dbms) {
    let setup = "CREATE TABLE t (code int, name varchar(9), at STAMP);
        INSERT INTO t VALUES (1, 'new', '2024-01-05 10:00:01'), (1, 'old', '2024-01-05 10:00:00')";
    let pair = Pair::new(kind, setup, "cursor: at, primary_key: code");
    for _ in 0..2 {
        let outcome = pair.project.run(&["run"]);
        if outcome.code == Some(0) {
            assert_eq!(pair.target.lines("SELECT code, name FROM t"), ["1|new"]);
        } else {
            outcome.exits(1).says("code=1");
        }
    }
}

#[test]
fn wall_clocks_instants_and_filters_keep_their_meaning_across_zones() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, at timestamp, instant timestamptz);
        INSERT INTO t VALUES (1, '2024-03-10 02:30', '2024-03-10 02:30Z'), (2, '2024-03-10 01:00', '2024-03-10 08:00Z')";
    let pair = Pair::postgres(setup, "cursor: at, where: \"instant::date = '2024-03-09'\"");
    for (database, zone) in [(&pair.source, "America/Los_Angeles"), (&pair.target, "Asia/Kolkata")] {
        database.execute(&format!("ALTER DATABASE {} SET TimeZone = '{zone}'", database.name()));
    }
    pair.run();
    pair.source.execute("INSERT INTO t VALUES (3, '2024-03-10 02:45', '2024-03-10 03:00Z')");
    pair.run();
    assert_eq!(pair.ids(), ["1", "3"]);
    pair.assert_equal_in("SELECT id, at, extract(epoch FROM instant) FROM t WHERE id <> 2");
}
