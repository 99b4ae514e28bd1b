//! Bad usage, bad configs and failures: one message, the right exit status, and no secret.

use std::net::TcpListener;
use std::path::Path;

use serde_json::json;
use strandline_testkit::{Database, Project, unique_name};

use crate::cli::pair::*;

#[test]
fn bad_usage_exits_2_with_one_json_document() {
    let pair = Pair::sqlite(UPSERT);
    let cases = [
        ("frobnicate", "frobnicate"),
        ("run nope", "name one of: main"),
        ("run --object nope", "nope"),
        ("run --start 2024-01-01", "--end"),
        ("run --start 2024-01-01 --end 2024-01-01", "not before"),
        ("run --start 01/02/2024 --end 2025-01-01", "ambiguous"),
        ("run --full --start 2024-01-01 --end 2025-01-01", "--full"),
        ("run --flush-interval 5s", "--continuous"),
        ("run --no-wait", "--stack"),
        ("run --from sqlite:a --to b.db --object t", "--format"),
        ("run --from sqlite:a --to sqlite:b", "--object"),
        ("run --from sqlite:a --to sqlite:b --object t --load append", "needs a `cursor`"),
        ("backfill main t", "--offset-days"),
        ("backfill main t --from 2024-01-01 --offset-days 3", "cannot be used with"),
        ("reset main", "--yes"),
        ("discover nope", "name one of: dst, src"),
        ("history nope", "name one of: main"),
        ("apply", "--stack"),
        ("apply --stack prod", "SQLite"),
        ("run -c absent.yaml", "absent.yaml"),
    ];
    for (line, expected) in cases {
        let arguments: Vec<&str> = line.split(' ').collect();
        assert_mentions(&pair.exits(2, &arguments)["error"]["message"], &[expected]);
    }
    assert!(pair.target.tables().is_empty());
}

#[test]
fn bad_config_names_the_file_the_line_and_the_nearest_key() {
    let outcome = Pair::sqlite("cursr: updated_at").run(&["run"]).exits(2);
    assert_eq!(outcome.stdout, "");
    assert_eq!(
        outcome.stderr,
        "error: strandline.yaml: line 8: unknown key `cursr`; did you mean `cursor`?\n"
    );
}

#[test]
fn config_may_be_utf_16_but_a_legacy_encoding_is_named() {
    let pair = Pair::sqlite("target_table: café");
    let text = pair.read("strandline.yaml");
    pair.write("strandline.yaml", text.chars().map(|c| c as u8).collect::<Vec<_>>());
    pair.run(&["run"]).exits(2).says("line 8: the text is not UTF-8");
    pair.write(
        "strandline.yaml",
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    pair.sync();
    assert_eq!(pair.target.count("café"), 3);
}

#[test]
fn unset_variable_is_a_config_error_only_where_it_is_used() {
    let project = Project::between("${STRANDLINE_TEST_UNSET}", "sqlite:b.db", "objects: t");
    project.run(&["run"]).exits(2).says("the variable STRANDLINE_TEST_UNSET is not set");
    assert_eq!(project.json(&["history"]), json!([]));
}

#[test]
fn missing_table_fails_the_run_but_not_its_siblings() {
    let pair = Pair::sqlite("");
    pair.set_task("objects: [absent, t]");
    let run = pair.exits(1, &["run"]);
    assert_has(&run, json!({"status": "failed"}));
    assert_has(&run["objects"][0]["error"], json!({"stage": "planning"}));
    pair.assert_equal();
    let stderr = pair.run(&["run"]).exits(1).stderr;
    assert!(stderr.starts_with("error: absent") && stderr.lines().count() == 1, "{stderr}");
}

pub fn assert_no_file_holds(folder: &Path, secret: &str) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            assert_no_file_holds(&path, secret);
        } else {
            assert!(!String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains(secret), "{path:?}");
        }
    }
}

#[test]
fn passwords_with_any_characters_work_and_reach_no_output_or_state() {
    const PASSWORD: &str = "hunter2 @:/#?%&'é";
    let (source, role) = (Database::postgres(), unique_name("reader"));
    source.execute(&format!(
        "CREATE ROLE {role} LOGIN PASSWORD $${PASSWORD}$$; CREATE TABLE t (id int); GRANT SELECT ON t TO {role}"
    ));
    let place = source.url().rsplit_once('@').unwrap().1;
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let cases = [
        (format!("postgres://{role}:${{PASSWORD}}@{place}"), 0),
        (format!("{{url: 'postgres://{role}@{place}', password: '${{file:password}}'}}"), 0),
        (format!("\"postgres://{role}:{PASSWORD}@{place}\""), 0),
        (format!("postgres://{role}:hunter2-wrong@{place}"), 1),
        (format!("postgres://{role}:hunter2@{closed}/db"), 1),
    ];
    for (connection, code) in cases {
        let project = Project::between(&connection, "sqlite:copy.db", "objects: t");
        let project = project.env("PASSWORD", PASSWORD).env("STRANDLINE_LOG", "debug");
        project.write("password", format!("{PASSWORD}\r\n"));
        for (command, code) in [("run", code), ("check", code), ("status", 0), ("history", 0)] {
            let outcome = project.run(&[command, "--json"]).exits(code);
            assert!(!(outcome.stdout + &outcome.stderr).contains("hunter2"), "{command} with {connection}");
        }
        assert_no_file_holds(&project.path(".strandline"), "hunter2");
    }
}

#[test]
fn misplaced_url_is_quoted_without_its_password() {
    let pair = Pair::sqlite("");
    let urls = [
        "postgres://u:hunter2@127.0.0.1:9/db",
        "mysql://127.0.0.1:9/db;password=hunter2",
        "sqlite:a.db?key=hunter2",
    ];
    for url in urls {
        let mistakes = [
            &["run", url][..],
            &["run", "main", url],
            &[url],
            &["discover", url],
            &["run", "--object", url],
            &["history", url],
        ];
        for arguments in mistakes {
            let outcome = pair.run(&[arguments, &["--json"]].concat()).exits(2);
            assert!(!(outcome.stdout + &outcome.stderr).contains("hunter2"), "{arguments:?}");
        }
    }
}

#[test]
fn no_error_repeats_the_options_of_a_mistyped_url() {
    let source = Pair::sqlite("").source;
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let servers = [("postgres", "sslmode=disable"), ("mysql", "ssl-mode=disabled")];
    let slips = ["?OPTION;password=hunter2", "?OPTION?password=hunter2", "&password=hunter2", ";pwd=hunter2"];
    let mut cases = vec![
        ("${URL}", "sqlite:absent/a.db?key=hunter2".to_owned()),
        ("{url: '${URL}', format: csv}", "strandline.yaml/out?token=hunter2".to_owned()),
        ("{url: '${URL}', format: csv}", "s3://absent/raw?secret_access_key=hunter2".to_owned()),
    ];
    for (scheme, option) in servers {
        let url = |slip: &str| format!("{scheme}://u@{closed}/db{}", slip.replace("OPTION", option));
        cases.extend(slips.map(|slip| ("${URL}", url(slip))));
    }
    for (target, url) in cases {
        let project = Project::between(source.url(), target, "objects: t");
        let project = project.env("URL", &url).env("STRANDLINE_LOG", "debug");
        for command in ["run", "check"] {
            let outcome = project.run(&[command, "--json"]);
            let said = outcome.stdout + &outcome.stderr;
            assert!(said.contains("the URL") && !said.contains("hunter2"), "{command} with {url}: {said}");
        }
        assert_no_file_holds(&project.path(".strandline"), "hunter2");
    }
}
