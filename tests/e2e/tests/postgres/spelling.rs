//! Values whose text depends on a session's time zone or currency.

use strandline_testkit::Database;

use crate::postgres::pair::{Pair, counts};

fn set(database: &Database, setting: &str) {
    database.execute(&format!("ALTER DATABASE {} SET {setting}; SET {setting}", database.name()));
}

#[test]
fn an_archive_doubles_no_row_when_the_filter_or_the_zone_changes() {
    let setup = r#"CREATE TYPE visit AS (who text, at timestamptz); CREATE DOMAIN stay AS tstzrange;
        CREATE TYPE shift AS RANGE (subtype = timestamptz);
        CREATE TABLE t (id int, a tstzrange, b tstzmultirange, c visit[], d stay, e shift_multirange);
        INSERT INTO t SELECT 1, a, multirange(a), ARRAY[('me', lower(a))::visit], a, shift_multirange(shift(lower(a), NULL))
        FROM CAST('[2024-01-05 10:00Z,)' AS tstzrange) AS a, generate_series(1, 2)"#;
    let pair = Pair::postgres(setup, "load: append, cursor: id");
    set(&pair.source, "TimeZone = 'Europe/Berlin'");
    assert_eq!(pair.run()["inserted"], 2);
    pair.configure("load: append, cursor: id, where: id > 0");
    assert_eq!(pair.run()["inserted"], 0);
    set(&pair.source, "TimeZone = 'Asia/Kolkata'");
    assert_eq!(pair.run()["inserted"], 0);
    pair.project.run(&["verify"]).success();
    set(&pair.source, "TimeZone = UTC");
    set(&pair.target, "TimeZone = UTC");
    pair.assert_equal();
}

#[test]
fn a_filter_and_a_view_keep_the_users_zone() {
    let setup = "CREATE TABLE base (id, at) AS SELECT generate_series(1, 3), timestamptz '2024-01-05 23:30Z';
        CREATE VIEW t AS SELECT id, tstzrange(at::date, NULL) AS since, at::date AS day FROM base";
    for settings in ["", "where: day = '2024-01-06'"] {
        let pair = Pair::postgres(setup, settings);
        set(&pair.source, "TimeZone = 'Europe/Berlin'");
        set(&pair.target, "TimeZone = 'Europe/Berlin'");
        pair.run();
        pair.assert_equal();
    }
}

/// A locale, and amounts that its currency holds exactly.
const CURRENCIES: [(&str, &str); 3] = [
    ("ja_JP.UTF-8", "(1234567), (-5), (0)"),
    ("de_DE.UTF-8", "(1234567.89), (-0.5), (0)"),
    ("ar_KW.UTF-8", "(1234567.891), (-0.005), (1.5)"),
];

fn amounts_in(locale: &str, amounts: &str, settings: &str) -> Pair {
    let pair = Pair::postgres("", settings).with_chunks_of(1);
    set(&pair.source, &format!("lc_monetary = '{locale}'"));
    pair.source.execute(&format!(
        "CREATE TABLE t (id money PRIMARY KEY, list money[]);
         INSERT INTO t SELECT n::money, ARRAY[n::money, NULL] FROM (VALUES {amounts}) AS v (n)"
    ));
    pair
}

#[test]
fn money_keeps_its_amount_in_any_currency() {
    const AMOUNTS: &str = "SELECT trim_scale(id::numeric), trim_scale(list[1]::numeric) FROM t";
    for (locale, amounts) in CURRENCIES {
        for target in [locale, "ar_KW.UTF-8"] {
            let pair = amounts_in(locale, amounts, "load: upsert, deletes: hard");
            set(&pair.target, &format!("lc_monetary = '{target}'"));
            pair.run();
            assert_eq!(counts(&pair.run()), [0, 0, 3, 0], "{locale} into {target}");
            pair.assert_equal_in(AMOUNTS);
        }
    }
}

#[test]
fn money_is_exact_as_text_and_in_a_filter() {
    let texts = [["$1,234,567.00", "-$5.00"], ["$1,234,567.89", "-$0.50"], ["$1,234,567.891", "-$0.005"]];
    for ((locale, amounts), texts) in CURRENCIES.into_iter().zip(texts) {
        let pair = Pair { target: Database::sqlite(), ..amounts_in(locale, amounts, "") };
        pair.configure("where: 'id::numeric < 0 OR round(id::numeric, -3) = 1235000'");
        pair.run();
        assert_eq!(pair.ids(), texts);
    }
}

#[test]
fn an_amount_that_the_targets_currency_would_round_is_a_bad_row() {
    let (locale, amounts) = CURRENCIES[2];
    let pair = amounts_in(locale, amounts, "on_bad_row: quarantine");
    set(&pair.target, "lc_monetary = 'C'");
    assert_eq!(counts(&pair.run()), [1, 0, 0, 2]);
    assert_eq!(pair.ids(), ["$1.50"]);
}
