//! Rows that the target refuses, or would change.

use strandline_testkit::Dbms;

use crate::postgres::pair::{Pair, counts};

on_each_database!(one_row_of_three_is_named_or_quarantined, too_many_bad_rows_fail_the_run);

fn one_too_long(kind: Dbms, settings: &str) -> Pair {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20)); INSERT INTO t VALUES (1, 'a'), (2, 'too long'), (3, 'c')";
    let pair = Pair::new(kind, setup, settings);
    pair.target.execute("CREATE TABLE t (id int PRIMARY KEY, name varchar(20) CHECK (length(name) < 5))");
    pair
}

fn one_row_of_three_is_named_or_quarantined(kind: Dbms) {
    for load in ["load: full", "load: upsert", "load: append, cursor: id"] {
        let pair = one_too_long(kind, load);
        pair.run_fails().says("id=2");
        assert_eq!(pair.target.count("t"), 0);

        pair.configure(&format!("{load}, on_bad_row: quarantine"));
        assert_eq!(counts(&pair.run()), [2, 0, 0, 1]);
        pair.run();
        assert_eq!(pair.ids(), ["1", "3"]);
        assert_eq!(
            pair.target.lines("SELECT row_data FROM _strandline_rejects"),
            [r#"{"id":"2","name":"too long"}"#]
        );

        pair.source.execute("UPDATE t SET name = 'b' WHERE id = 2");
        pair.run();
        pair.assert_equal();
        assert_eq!(pair.target.count("_strandline_rejects"), 0);
    }
}

fn too_many_bad_rows_fail_the_run(kind: Dbms) {
    let pair = one_too_long(kind, "load: full, on_bad_row: quarantine, max_bad_rows: 1");
    pair.source.execute("UPDATE t SET name = 'also long' WHERE id = 3");
    pair.run_fails().says("max_bad_rows");
    assert_eq!((pair.target.count("t"), pair.target.count("_strandline_rejects")), (0, 0));
}

#[test]
fn a_value_that_the_column_would_round_or_cut_is_a_bad_row() {
    let setup = r#"CREATE TABLE t (id int PRIMARY KEY, price numeric, code text, mood text, prices numeric[]);
        INSERT INTO t VALUES (1, 1.250, 'abc', 'sad', '{1.25}'), (2, 1.255, NULL, NULL, NULL),
            (3, NULL, 'abc ', NULL, NULL), (4, NULL, NULL, 'odd', NULL), (5, 1e9, NULL, NULL, NULL),
            (6, NULL, NULL, NULL, '{1.255}')"#;
    let pair = Pair::postgres(setup, "load: upsert, on_bad_row: quarantine");
    pair.target.execute(
        "CREATE TYPE mood AS ENUM ('sad');
         CREATE TABLE t (id int PRIMARY KEY, price numeric(5,2), code varchar(3), mood mood, prices numeric(5,2)[])",
    );
    assert_eq!(counts(&pair.run()), [1, 0, 0, 5]);
    let rejects =
        pair.target.lines("SELECT row_key::json ->> 0, column_name FROM _strandline_rejects ORDER BY 1");
    assert_eq!(rejects, ["2|price", "3|code", "4|mood", "5|price", "6|prices"]);
}
