//! Which objects, rows and columns are taken, and what they are called.

use serde_json::json;

use crate::cli::pair::*;

fn columns(pair: &Pair, table: &str) -> String {
    pair.target.lines(&format!("SELECT name FROM pragma_table_info('{table}')")).join(" ")
}

fn user_tables(pair: &Pair) -> Vec<String> {
    pair.target.tables().into_iter().filter(|name| !name.starts_with("_strandline")).collect()
}

#[test]
fn pattern_takes_tables_but_not_views_and_an_exact_entry_beats_it() {
    let pair = Pair::sqlite("");
    pair.source
        .execute("CREATE TABLE ref_a (id); CREATE TABLE ref_b (id); CREATE VIEW ref_view AS SELECT 1 AS id");
    pair.set_task("defaults: {cursor: updated_at}\nobjects: {ref_*: {load: full}, ref_b: {load: full, target_table: b}}");
    pair.sync();
    assert_eq!(user_tables(&pair), ["b", "ref_a"]);
}

#[test]
fn object_flag_runs_only_the_named_ones() {
    let pair = Pair::sqlite("");
    pair.source.execute("CREATE TABLE u (id); CREATE TABLE w (id)");
    pair.set_task("objects: '*'");
    pair.json(&["run", "--object", "t", "--object", "w"]);
    assert_eq!(user_tables(&pair), ["t", "w"]);
}

#[test]
fn snake_case_renames_tables_and_columns() {
    let pair = Pair::sqlite("");
    pair.source.execute("CREATE TABLE OrderLine (LineID INTEGER PRIMARY KEY, unitPrice INTEGER); INSERT INTO OrderLine VALUES (1, 5)");
    pair.set_task("names: snake_case\nobjects: {OrderLine: {cursor: LineID}}");
    pair.sync();
    pair.source.execute("INSERT INTO OrderLine VALUES (2, 6)");
    assert_has(&pair.sync(), json!({"inserted": 1, "target_table": "order_line"}));
    assert_eq!(columns(&pair, "order_line"), "line_id unit_price");
    pair.json(&["verify"]);
}

#[test]
fn columns_and_exclude_choose_what_arrives() {
    for keys in ["columns: [id, v, updated_at]", "exclude: [created_at]"] {
        let pair = Pair::sqlite(&format!("{UPSERT}, {keys}"));
        pair.sync();
        assert_eq!(columns(&pair, "t"), "id v updated_at");
    }
}

#[test]
fn misspelt_column_is_named() {
    let pair = Pair::sqlite("exclude: [craeted_at]");
    pair.run(&["run"]).exits(1).says("craeted_at");
    pair.set_task("defaults: {exclude: [craeted_at]}\nobjects: {t: {}}");
    assert_mentions(&pair.sync()["warnings"], &["craeted_at"]);
    pair.set_object("columns: [id, craeted_at]");
    pair.run(&["run"]).exits(1).says("craeted_at");
}

#[test]
fn where_filters_the_first_load_and_increments() {
    let pair = Pair::sqlite(&format!("{UPSERT}, where: id = 1 OR id > 4"));
    pair.sync();
    pair.insert(4, "04-01");
    pair.insert(5, "04-01");
    assert_has(&pair.sync(), json!({"inserted": 1}));
    assert_eq!(pair.ids(), "1 5");
}

#[test]
fn since_takes_rows_created_or_changed_from_that_day_on() {
    let pair = Pair::sqlite(&format!("{UPSERT}, since: 2024-03-03"));
    pair.update(1, "03-05");
    assert_has(&pair.sync(), json!({"earliest": "2024-03-03T00:00:00Z"}));
    assert_eq!(pair.ids(), "1 3");
}

#[test]
fn lookback_catches_a_late_row_and_doubles_none() {
    for (keys, ids) in
        [("lookback: 2d", "1 2 3 4"), ("lookback: 0", "1 2 3"), ("lookback: 2d, load: append", "1 2 3 4")]
    {
        let pair = Pair::sqlite(&format!("{UPSERT}, {keys}"));
        pair.sync();
        pair.insert(4, "03-02");
        pair.sync();
        assert_eq!(pair.ids(), ids, "{keys}");
    }
}

#[test]
fn lookback_on_an_integer_cursor_is_a_count() {
    let pair = Pair::sqlite("load: append, cursor: id, lookback: 5");
    pair.insert(20, "04-01");
    pair.sync();
    pair.insert(10, "04-01");
    pair.insert(17, "04-01");
    pair.sync();
    assert_eq!(pair.ids(), "1 2 3 17 20");
}

#[test]
fn target_schema_is_created() {
    let pair = Pair::postgres("");
    pair.set_task("target_schema: raw\nobjects: public.t");
    pair.sync();
    assert_eq!(pair.target.count("raw.t"), 3);
}

#[test]
fn pattern_passes_over_the_tasks_own_copies_in_the_same_database() {
    let pair = Pair::postgres("");
    pair.configure_task(pair.source.url(), pair.source.url(), "target_schema: copy\nobjects: '*'");
    pair.sync();
    pair.insert(4, "04-01");
    assert_eq!(pair.json(&["run"])["objects"].as_array().unwrap().len(), 1);
    assert_eq!(pair.source.count("copy.t"), 4);
    pair.source.execute("CREATE SCHEMA other; CREATE TABLE other.t (id int)");
    pair.run(&["run"]).exits(1).says("would both fill");
}
