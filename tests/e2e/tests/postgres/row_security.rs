//! Policies that hide rows from the source's log-in.

use strandline_testkit::wait_until;

use crate::postgres::pair::{Pair, plain_user};

const BASE: &str = "CREATE TABLE base AS SELECT generate_series(1, 4) AS id";

fn protect(table: &str) -> String {
    format!("ALTER TABLE {table} ENABLE ROW LEVEL SECURITY; CREATE POLICY tenant ON {table} USING (id > 1)")
}

/// Reads as a user with no special right, who is `READER` in `setup`. Gives that user's URL.
fn loaded_as_plain_user(setup: &str, settings: &str) -> (Pair, String) {
    let pair = Pair::postgres(BASE, "");
    let (user, url) = plain_user(&pair.source);
    pair.source.execute(
        &format!("{setup}; GRANT SELECT ON ALL TABLES IN SCHEMA public TO READER").replace("READER", &user),
    );
    pair.project.configure_task(&url, pair.target.url(), &format!("objects: {{t: {{{settings}}}}}"));
    pair.run();
    (pair, url)
}

const PARTITIONED: &str =
    "CREATE TABLE t (id int) PARTITION BY RANGE (id); ALTER TABLE t ATTACH PARTITION base DEFAULT";

#[test]
fn a_policy_stops_the_run_until_the_config_allows_it() {
    for (setup, table) in [
        ("ALTER TABLE base RENAME TO t", "t"),
        (PARTITIONED, "t"),
        ("ALTER TABLE base RENAME TO t; ALTER TABLE t OWNER TO READER, FORCE ROW LEVEL SECURITY", "t"),
        ("CREATE VIEW v AS TABLE base; ALTER VIEW v OWNER TO READER; CREATE VIEW t AS TABLE v", "base"),
        ("CREATE VIEW v WITH (security_invoker) AS TABLE base; CREATE VIEW t AS TABLE v", "base"),
    ] {
        let (pair, url) = loaded_as_plain_user(setup, "");
        pair.source.execute(&protect(table));
        pair.run_fails().says(&format!("`tenant` on public.{table}")).says("row_security");
        assert_eq!(pair.target.count("t"), 4, "{setup}");
        pair.project.configure_task(&url, pair.target.url(), "objects: {t: {row_security: allow}}");
        pair.run();
        assert_eq!(pair.ids(), ["2", "3", "4"], "{setup}");
    }
}

#[test]
fn row_level_security_with_no_policy_stops_the_run() {
    let (pair, _) = loaded_as_plain_user("ALTER TABLE base RENAME TO t", "");
    pair.source.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY");
    pair.run_fails().says("no policy on public.t").says("row_security");
    assert_eq!(pair.target.count("t"), 4);
}

#[test]
fn a_policy_that_does_not_apply_stops_nothing() {
    for setup in [
        PARTITIONED,
        "CREATE VIEW t AS TABLE base",
        "CREATE VIEW t WITH (security_invoker) AS TABLE base; ALTER TABLE base OWNER TO READER",
        "CREATE VIEW t WITH (security_invoker) AS TABLE base; ALTER ROLE READER BYPASSRLS",
    ] {
        let (pair, _) = loaded_as_plain_user(&format!("{setup}; {}", protect("base")), "");
        assert_eq!(pair.target.count("t"), 4, "{setup}");
    }
}

#[test]
fn a_policy_that_planning_did_not_see_fails_the_read() {
    let (pair, _) = loaded_as_plain_user("CREATE VIEW t WITH (security_invoker) AS TABLE base", "");
    let owner = pair.source.session();
    owner.execute(&format!("BEGIN; {}", protect("base")));
    let run = pair.project.spawn(&["run"]);
    wait_until("the read waits", || {
        pair.source.count("pg_locks WHERE relation = 'base'::regclass AND NOT granted") > 0
    });
    owner.execute("COMMIT");
    run.wait().exits(1).says("base").says("row_security");
    assert_eq!(pair.target.count("t"), 4);
}
