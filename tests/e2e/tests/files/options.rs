//! The connection's options.

use super::*;

#[test]
fn spreadsheet_csv_opens_formulas_as_text_and_leaves_numbers() {
    let source = Database::postgres();
    source.execute(
        r#"CREATE TABLE t (n int PRIMARY KEY, "=name" text, price numeric);
           INSERT INTO t VALUES (-3, '=1+1', -1.5), (-2, '@a', NULL), (-1, '-2;3', 0), (0, 'a=b', 1)"#,
    );
    let project =
        project(&source, "format: csv, spreadsheet: true, bom: true, delimiter: ';'", "objects: {t: }");
    project.run(&["run"]).success();
    assert_eq!(
        project.read("out/t.csv"),
        "\u{feff}n;\"'=name\";price\r\n-3;\"'=1+1\";-1.5\r\n-2;\"'@a\";\r\n-1;\"'-2;3\";0\r\n0;a=b;1\r\n"
    );
}

#[test]
fn csv_for_excel_has_no_formula_in_a_cell_or_the_header_unless_spreadsheet_is_off() {
    let source = Database::sqlite();
    source.execute(r#"CREATE TABLE t ("=a" TEXT, n INTEGER); INSERT INTO t VALUES ('=1+1', -1)"#);
    let cases = [
        ("bom: true", "\u{feff}\"'=a\",n\r\n\"'=1+1\",-1\r\n"),
        ("bom: true, spreadsheet: false", "\u{feff}=a,n\r\n=1+1,-1\r\n"),
        ("bom: false", "=a,n\r\n=1+1,-1\r\n"),
    ];
    for (options, expected) in cases {
        let project = project(&source, &format!("format: csv, {options}"), "objects: {t: }");
        project.run(&["run"]).success();
        assert_eq!(project.read("out/t.csv"), expected, "{options}");
    }
}

#[test]
fn compressed_files_of_many_batches_read_back() {
    let source = events(50);
    let cases = [
        ("csv", "gzip", "csv.gz"),
        ("csv", "zstd", "csv.zst"),
        ("jsonl", "gzip", "jsonl.gz"),
        ("parquet", "zstd", "parquet"),
    ];
    for (format, compression, extension) in cases {
        let options = format!("format: {format}, compression: {compression}");
        let project = project(&source, &options, "commit_interval: 20\nobjects: {events: }");
        project.run(&["run"]).success();
        assert_eq!(
            duckdb(&project, &format!("SELECT count(*), sum(id) FROM 'out/events.{extension}'")),
            ["50|1275"]
        );
    }
}

#[test]
fn empty_table_gives_a_file_with_its_columns() {
    let source = events(0);
    for format in ["csv", "parquet"] {
        let project = project(&source, &format!("format: {format}"), "objects: {events: }");
        project.run(&["run"]).success();
        assert_eq!(
            duckdb(&project, &format!("SELECT column_name FROM (DESCRIBE 'out/events.{format}')")),
            ["id", "at", "note"]
        );
    }
}

#[test]
fn split_output_is_exactly_the_parts_that_its_manifest_names() {
    let source = events(50);
    let project =
        project(&source, "format: parquet, split: true", "commit_interval: 20\nobjects: {events: }");
    for rows in [50, 49] {
        project.run(&["run"]).success();
        let manifest: serde_json::Value =
            serde_json::from_str(&project.read("out/events.parquet.manifest.json")).unwrap();
        let parts: Vec<String> = serde_json::from_value(manifest["parts"].clone()).unwrap();
        assert!(parts.len() >= 3 && manifest["rows"] == rows, "{manifest}");
        assert_eq!(outputs(&project)[1..], parts);
        let counts = duckdb(
            &project,
            "SELECT count(*), count(DISTINCT id) FROM 'out/events.parquet.parts/*/*.parquet'",
        );
        assert_eq!(counts, [format!("{rows}|{rows}")]);
        source.execute("DELETE FROM events WHERE id = 1");
    }
}

#[test]
fn upsert_is_refused_with_a_pointer_to_changes() {
    let source = events(1);
    let project = project(&source, "format: csv", "objects: {events: {load: upsert, cursor: at}}");
    project.run(&["run"]).exits(2).says("changes");
    assert!(!project.path("out").exists());
}

#[test]
fn options_that_cannot_be_written_are_refused() {
    let source = events(1);
    for (options, cause) in
        [("compression: gzip", "use `snappy`"), ("format: csv, null: 'a,b'", "needs no quotes")]
    {
        project(&source, options, "objects: {events: }").run(&["run"]).exits(2).says(cause);
    }
}
