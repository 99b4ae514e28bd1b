//! What the user keeps out of the copy stays out.

use serde_json::json;
use strandline_testkit::{Database, Dbms, Project};

use crate::cli::mistakes::assert_no_file_holds;
use crate::cli::pair::*;

const SECRET: &str = "078-05-1120";

/// The source's `t` also has `ssn`, with the secret in every row.
fn with_secret(kind: Dbms, task_keys: &str) -> Pair {
    let pair = Pair::new(kind, "");
    pair.source.execute(&format!("ALTER TABLE t ADD ssn VARCHAR(20) DEFAULT '{SECRET}'"));
    pair.set_task(task_keys);
    pair
}

fn rename(pair: &Pair, old: &str, new: &str) {
    pair.source.execute(&format!("ALTER TABLE t RENAME COLUMN {old} TO {new}"));
}

fn columns(pair: &Pair) -> String {
    pair.target.lines("SELECT name FROM pragma_table_info('t')").join(" ")
}

#[track_caller]
fn assert_secret_is_nowhere(pair: &Pair) {
    for table in pair.target.tables() {
        let rows = pair.target.lines(&format!("SELECT * FROM {table}")).concat();
        assert!(!rows.contains(SECRET), "{table}: {rows}");
    }
    assert_no_file_holds(pair.dir(), SECRET);
}

#[test]
fn exclude_lists_of_defaults_patterns_and_the_object_add_up() {
    let tasks = [
        "defaults: {exclude: [ssn]}\nobjects: {t: {exclude: [v]}}",
        "defaults: {exclude: [ssn]}\nobjects: {'*': {exclude: [v]}}",
        "defaults: {exclude: [ssn, v]}\nobjects: {t: {exclude: []}}",
        "objects: {'*': {exclude: [ssn]}, t: {exclude: [v]}}",
        "objects: {'*': {exclude: [ssn]}, 't*': {exclude: [v]}}",
    ];
    for task in tasks {
        let pair = with_secret(Dbms::Sqlite, task);
        pair.sync();
        assert_eq!(columns(&pair), "id created_at updated_at", "{task}");
    }
}

#[test]
fn view_with_an_entry_of_its_own_is_covered_by_a_patterns_exclude() {
    let pair = with_secret(Dbms::Postgres, "objects: {'public.*': {exclude: [ssn]}, people: }");
    pair.source.execute("CREATE VIEW people AS SELECT * FROM t");
    pair.sync();
    assert_eq!(pair.target.count("people"), 3);
    assert_secret_is_nowhere(&pair);
}

#[test]
fn exclude_takes_patterns_in_any_case_which_also_cover_later_columns() {
    let pair = with_secret(Dbms::Sqlite, "objects: {'*': {exclude: ['*SSN*', '?reated_at', 'card_*']}}");
    assert_has(&pair.sync(), json!({"warnings": []}));
    pair.source.execute(&format!("ALTER TABLE t ADD spouse_ssn TEXT DEFAULT '{SECRET}'"));
    rename(&pair, "ssn", "own_ssn");
    pair.sync();
    pair.source.execute("ALTER TABLE t ADD note TEXT");
    pair.sync();
    assert_eq!(columns(&pair), "id v updated_at note");
}

#[test]
fn object_takes_back_an_inherited_exclusion_only_by_saying_so() {
    for (own, expected) in [("['!v']", "id v updated_at"), ("null", "id v created_at updated_at ssn")] {
        let task = format!("defaults: {{exclude: [ssn, v, created_at]}}\nobjects: {{t: {{exclude: {own}}}}}");
        let pair = with_secret(Dbms::Sqlite, &task);
        pair.sync();
        assert_eq!(columns(&pair), expected);
    }
}

#[test]
fn renamed_withheld_column_stops_the_run_until_the_config_says_which() {
    for kind in Dbms::ALL {
        let task =
            |own| format!("defaults: {{{UPSERT}, exclude: [ssn]}}\nobjects: {{t: {{exclude: [{own}]}}}}");
        let pair = with_secret(kind, &task(""));
        pair.sync();
        rename(&pair, "ssn", "tax_id");
        pair.insert(4, "04-01");
        for arguments in [&["run"][..], &["run", "--full"], &["check"]] {
            pair.run(arguments).exits(1).says("`ssn`").says("`tax_id`").says("exclude");
        }
        pair.set_task(&task("tax_id"));
        pair.sync();
        pair.assert_equal();
        pair.source.execute("ALTER TABLE t ADD note TEXT");
        pair.sync();
        assert_secret_is_nowhere(&pair);
    }
}

#[test]
fn column_that_appears_runs_after_a_withheld_one_left_is_copied_only_by_an_exception() {
    let pair = with_secret(Dbms::Sqlite, "objects: {t: {exclude: [ssn]}}");
    pair.sync();
    pair.source.execute("ALTER TABLE t DROP COLUMN ssn");
    assert_mentions(&pair.sync()["warnings"], &["ssn"]);
    pair.source.execute("ALTER TABLE t ADD note TEXT");
    pair.run(&["run"]).exits(1).says(r#"["!note"]"#);
    pair.set_object("exclude: [ssn, '!note']");
    pair.sync();
    assert_eq!(columns(&pair), "id v created_at updated_at note");
}

#[test]
fn withheld_column_that_is_set_aside_for_a_new_one_of_its_name_stops_the_run() {
    for kind in Dbms::ALL {
        let pair = with_secret(kind, "objects: {t: {exclude: [ssn]}}");
        pair.sync();
        rename(&pair, "ssn", "legacy");
        pair.source.execute("ALTER TABLE t ADD ssn TEXT");
        pair.run(&["run"]).exits(1).says("`legacy`").says("`ssn`");
        pair.set_object("exclude: [ssn, legacy]");
        pair.sync();
        assert_secret_is_nowhere(&pair);
    }
}

#[test]
fn other_columns_come_and_go_around_a_withheld_one() {
    let pair = with_secret(Dbms::Sqlite, "objects: {t: {exclude: [ssn], removed_columns: drop}}");
    pair.sync();
    rename(&pair, "updated_at", "changed_at");
    pair.sync();
    pair.source.execute("ALTER TABLE t DROP COLUMN v; ALTER TABLE t ADD note TEXT");
    pair.sync();
    assert_eq!(columns(&pair), "id created_at changed_at note");
}

#[test]
fn reset_or_dropped_table_does_not_release_a_renamed_column() {
    let pair = with_secret(Dbms::Sqlite, "objects: {'*': {exclude: ['ss?']}}");
    pair.sync();
    rename(&pair, "ssn", "tax_id");
    pair.target.execute("DROP TABLE t");
    pair.run(&["run"]).exits(1).says("`tax_id`");
    pair.json(&["reset", "--yes"]);
    pair.run(&["run"]).exits(1).says("`tax_id`");
    assert_secret_is_nowhere(&pair);
}

#[test]
fn renamed_withheld_column_reaches_no_file() {
    for keys in ["load: full", CHANGES] {
        let source = with_secret(Dbms::Sqlite, "").source;
        let task = format!("defaults: {{exclude: [ssn]}}\nobjects: {{t: {{{keys}}}}}");
        let project = Project::between(source.url(), "{url: out, format: csv}", &task);
        project.json(&["run"]);
        source.execute("ALTER TABLE t RENAME COLUMN ssn TO tax_id");
        project.run(&["run"]).exits(1).says("`tax_id`");
        assert_no_file_holds(project.dir(), SECRET);
    }
}

#[test]
fn pattern_that_covers_the_key_is_refused() {
    let pair = Pair::sqlite(&format!("{UPSERT}, exclude: ['*id']"));
    pair.run(&["run"]).exits(1).says("`id`").says("!id");
}

#[test]
fn bad_row_is_told_without_its_withheld_values_even_the_cursors() {
    const STAMP: &str = "2001-02-03";
    let (source, target) = (Database::sqlite(), Database::postgres());
    source.execute(&format!(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, ssn TEXT, at TIMESTAMP);
         INSERT INTO t VALUES (1, 'many', '{SECRET}', '{STAMP} 00:00:00'), (2, 2, '{SECRET}', '2024-01-01 00:00:00')"
    ));
    for (on_bad_row, status) in [("fail", 1), ("quarantine", 0)] {
        let task = format!(
            "objects: {{t: {{cursor: at, exclude: [ssn, at], on_bad_row: {on_bad_row}, target_table: t{status}}}}}"
        );
        let project = Project::between(source.url(), target.url(), &task).env("STRANDLINE_LOG", "debug");
        let outcome = project.run(&["run", "--json"]).exits(status);
        let said = outcome.stdout + &outcome.stderr;
        assert!(!said.contains(SECRET) && !said.contains(STAMP), "{said}");
        assert_no_file_holds(project.dir(), SECRET);
    }
    let reject = target.value("SELECT row_data FROM _strandline_rejects");
    assert!(reject.contains("many") && !reject.contains(SECRET) && !reject.contains(STAMP), "{reject}");
}
