//! What a release stored in PostgreSQL must open whole in every later one. The fixtures are never made anew.

use serde_json::json;
use strandline_data::digest::short_hash;
use strandline_testkit::{Database, Project, repository};

const TABLES: [&str; 4] = ["mirror", "keyed", "keyless", "log"];

fn fixture(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/e2e/fixtures/format-1-postgres").join(name)).unwrap()
}

/// The release read this source in Berlin's time, and took the ranges' fingerprints in it.
#[test]
fn a_target_of_format_1_is_gone_on_from() {
    let (source, target) = (Database::postgres(), Database::postgres());
    let project =
        Project::new(&fixture("strandline.yaml")).env("SOURCE", source.url()).env("TARGET", target.url());
    let move_to = |zone| source.execute(&format!("ALTER DATABASE {} SET TimeZone = '{zone}'", source.name()));
    move_to("Europe/Berlin");
    source.execute(&fixture("source.sql"));
    // A record names its source and its folder, so the fixture has marks in their place.
    let mut dump =
        fixture("target.sql").replace("@FOLDER@", project.dir().canonicalize().unwrap().to_str().unwrap());
    let server =
        source.value("SELECT system_identifier || ':' || current_setting('port') FROM pg_control_system()");
    for table in TABLES {
        let location = format!("postgres:{server}/{}.public.{table}", source.name());
        dump = dump.replace(&format!("@LOCATION {table}@"), &short_hash(&location));
        source.execute(&format!("INSERT INTO {table} (id, updated_at) VALUES (3, '2024-01-06 10:00Z')"));
    }
    target.execute(&dump);

    for object in project.json(&["run"])["objects"].as_array().unwrap() {
        let found = ["kind", "inserted", "updated", "deleted"].map(|key| &object[key]);
        assert_eq!(json!(found), json!(["incremental", 1, 0, 0]), "{object}");
    }
    move_to("Asia/Kolkata");
    project.run(&["run", "--full"]).success();
    assert_eq!(TABLES.map(|table| target.count(table)), [3, 3, 5, 3]);
    project.run(&["verify"]).success();
}
