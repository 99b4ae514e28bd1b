//! A full load swaps tables only when nobody could tell.

use crate::postgres::pair::{Pair, counts, plain_user};

const ROWS: &str =
    "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT i, i FROM generate_series(1, 100) i";

fn table_id(pair: &Pair) -> String {
    pair.target.value("SELECT 't'::regclass::oid")
}

#[test]
fn a_bare_table_is_swapped_and_its_key_keeps_its_name() {
    let pair = Pair::postgres(ROWS, "");
    pair.run();
    let before = table_id(&pair);
    pair.run();
    assert_ne!(table_id(&pair), before);
    assert_eq!(pair.target.value("SELECT indexname FROM pg_indexes WHERE tablename = 't'"), "t_pkey");
    pair.assert_nothing_left_behind();
}

#[test]
fn whatever_hangs_on_a_table_keeps_it_in_place() {
    let pair = Pair::postgres(ROWS, "");
    let (user, _) = plain_user(&pair.target);
    let attachments = [
        "GRANT SELECT ON TABLE_ TO USER_",
        "GRANT SELECT (n) ON TABLE_ TO USER_",
        "ALTER TABLE TABLE_ OWNER TO USER_",
        "COMMENT ON COLUMN TABLE_.n IS 'mine'",
        "CREATE POLICY mine ON TABLE_ USING (true)",
        "ALTER TABLE TABLE_ ENABLE ROW LEVEL SECURITY",
        "CREATE TRIGGER mine BEFORE UPDATE ON TABLE_ FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        "ALTER TABLE TABLE_ ALTER n SET DEFAULT 0",
        "ALTER TABLE TABLE_ ALTER n SET NOT NULL",
        "ALTER TABLE TABLE_ ADD UNIQUE (n)",
        "ALTER TABLE TABLE_ SET (fillfactor = 80)",
        "ALTER TABLE TABLE_ REPLICA IDENTITY FULL",
        "CREATE PUBLICATION mine FOR TABLE TABLE_",
        "CREATE FUNCTION mine(TABLE_) RETURNS int LANGUAGE sql AS 'SELECT 1'",
        "CREATE TABLE child (id int REFERENCES TABLE_ ON DELETE CASCADE); INSERT INTO child VALUES (1)",
    ];
    let tables: Vec<String> = (0..attachments.len()).map(|at| format!("t{at}")).collect();
    tables.iter().for_each(|table| {
        pair.source
            .execute(&format!("CREATE TABLE {table} (LIKE t INCLUDING ALL); INSERT INTO {table} TABLE t"))
    });
    pair.configure_task("objects: {'t*': {}}");
    pair.run();
    for (table, attachment) in tables.iter().zip(attachments) {
        pair.target.execute(&attachment.replace("TABLE_", table).replace("USER_", &user));
        pair.source.execute(&format!("UPDATE {table} SET n = 101 - n; DELETE FROM {table} WHERE id > 90"));
    }
    let ids =
        || pair.target.lines("SELECT relname, oid FROM pg_class WHERE relname ~ '^t[0-9]+$' ORDER BY 1");
    let before = ids();
    pair.run();
    assert_eq!(ids(), before);
    tables.iter().for_each(|table| pair.assert_equal_in(&format!("TABLE {table}")));
    assert_eq!(pair.target.count("child"), 1);
}

#[test]
fn a_snapshot_from_before_the_load_still_sees_the_old_rows() {
    let pair = Pair::postgres(ROWS, "");
    pair.run();
    let reader = pair.target.session();
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    pair.source.execute("DELETE FROM t WHERE id > 10");
    pair.run();
    assert_eq!((reader.count("t"), pair.target.count("t")), (100, 10));
}

#[test]
fn a_polling_reader_sees_the_old_rows_or_the_new() {
    let pair = Pair::postgres(ROWS, "").with_chunks_of(10);
    pair.run();
    for round in 1..=3 {
        pair.source.execute("UPDATE t SET n = n + 1");
        let states = [round - 1, round].map(|added| format!("100|{}", 5050 + 100 * added));
        let mut run = pair.project.spawn(&["run"]);
        while !run.has_ended() {
            let seen = pair
                .target
                .value("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*), sum(n) FROM t; COMMIT");
            assert!(states.contains(&seen), "{seen}");
        }
        run.wait().success();
    }
}

#[test]
fn a_refill_finds_bad_rows_in_a_large_table() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT i, i FROM generate_series(1, 25000) i";
    let pair = Pair::postgres(setup, "on_bad_row: quarantine");
    pair.target.execute("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n % 9000 <> 1))");
    assert_eq!(counts(&pair.run()), [24997, 0, 0, 3]);
    pair.assert_equal_in("SELECT count(*), sum(n) FROM t WHERE n % 9000 <> 1");
    assert_eq!(
        pair.target.lines("SELECT row_key::json ->> 0 FROM _strandline_rejects ORDER BY 1"),
        ["1", "18001", "9001"]
    );
}

#[test]
fn a_plain_user_loads_many_tables_into_a_new_schema_at_once() {
    let tables: String = (0..8).map(|at| format!("CREATE TABLE t{at} AS SELECT {at} AS id;")).collect();
    let pair = Pair::postgres(&tables, "");
    let (user, url) = plain_user(&pair.target);
    pair.project.configure_task(pair.source.url(), &url, "target_schema: My Copy\nobjects: {'*': {}}");
    assert_ne!(pair.project.run(&["check"]).says("may not create tables").code, Some(0));
    pair.target.execute(&format!("GRANT CREATE ON DATABASE {} TO {user}", pair.target.name()));
    pair.run();
    pair.run();
    assert_eq!(pair.target.value(r#"SELECT t0.id, t7.id FROM "My Copy".t0, "My Copy".t7"#), "0|7");
}
