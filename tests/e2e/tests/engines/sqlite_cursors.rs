//! C11: the many spellings of a SQLite cursor.

use strandline_testkit::Dbms::{Postgres, Sqlite};

use crate::engines::copy::Copy;

const CURSOR: &str = "cursor: at, lookback: 0";

fn table(declared: &str, first: &str) -> String {
    format!(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, at {declared}); CREATE INDEX by_at ON t (at); INSERT INTO t VALUES (0, {first})"
    )
}

/// Each value is later than the one before, and must be the only new row that its run brings.
fn follows(copy: &Copy, values: &[&str]) {
    copy.run();
    for (at, value) in values.iter().enumerate() {
        copy.source.execute(&format!("INSERT INTO t VALUES ({}, {value})", at + 1));
        let object = copy.run();
        assert_eq!((&object["kind"], &object["inserted"]), (&"incremental".into(), &1.into()), "{value}");
        assert_eq!(object["read"], 2, "{value}: only it and the row at the watermark");
    }
}

#[test]
fn mixed_spellings_in_a_datetime_miss_no_change() {
    for target in [Sqlite, Postgres] {
        let copy = Copy::new(Sqlite, target, &table("DATETIME", "'2024-01-05T01:00:00Z'"), CURSOR);
        let later = [
            "'2024-01-05 02:00:00'",
            "'2024-01-04T19:00:00-08:00'",
            "unixepoch('2024-01-05 04:00')",
            "julianday('2024-01-05 05:00')",
            "unixepoch('2024-01-05 06:00') * 1000",
        ];
        follows(&copy, &later);
        if target == Postgres {
            let hours: Vec<String> = (1..=6).map(|hour| format!("2024-01-05 0{hour}:00:00")).collect();
            assert_eq!(copy.rows("at"), hours);
        }
    }
}

#[test]
fn text_stamps_miss_no_change() {
    let copy = Copy::new(Sqlite, Sqlite, &table("TEXT", "'2024-01-05T10:00:00Z'"), CURSOR);
    follows(&copy, &["'2024-01-05 10:00:01'", "'2024-01-05 10:00:01.123456789+00:00'", "'2024-01-06'"]);
}

#[test]
fn epoch_numbers_miss_no_change() {
    for declared in ["INTEGER", "REAL", "TEXT", ""] {
        let copy = Copy::new(Sqlite, Sqlite, &table(declared, "999999999"), CURSOR);
        follows(&copy, &["1704448800", "1704448801"]);
    }
}

#[test]
fn a_mix_that_has_no_order_is_named() {
    let cases = [
        (
            "TEXT",
            "1704448900",
            "",
            "mixes numbers, such as `1704448900`, and stamps, such as `2024-01-05 10:00:00`",
        ),
        ("DATETIME", "'01/06/2024'", "", "holds `01/06/2024`"),
        (
            "DATETIME",
            "'2024-01-05T11:00:00Z'",
            ", cursor_timezone: Asia/Kolkata",
            "mixes stamps in Asia/Kolkata",
        ),
    ];
    for (declared, odd, zone, message) in cases {
        let copy =
            Copy::new(Sqlite, Sqlite, &table(declared, "'2024-01-05 10:00:00'"), &format!("{CURSOR}{zone}"));
        copy.run();
        copy.source.execute(&format!("INSERT INTO t VALUES (1, {odd})"));
        copy.fails().says(message);
    }
}

#[test]
fn a_stamp_among_epoch_integers_is_not_missed() {
    let copy = Copy::new(Sqlite, Sqlite, &table("INTEGER", "1704448800"), CURSOR);
    copy.run();
    copy.source.execute("INSERT INTO t VALUES (1, '2024-01-05 11:00:00')");
    assert_eq!(copy.run()["watermark"], 1_704_448_800);
    assert_eq!(copy.rows("id"), ["0", "1"]);
}
