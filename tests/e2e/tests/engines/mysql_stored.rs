//! What a release stored in MySQL or MariaDB must open whole in every later one. The fixtures are never made anew.

use serde_json::json;
use strandline_data::digest::short_hash;
use strandline_testkit::{Database, Project, Server, repository};

const TABLES: [&str; 5] = ["Mirror", "Keyed", "Keyless", "Log", "plain"];

fn fixture(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/e2e/fixtures/format-1-mysql").join(name)).unwrap()
}

/// A record names its source and its folder, so the fixture has marks in their place.
fn restored(server: Server) -> (Database, Database, Project) {
    let (source, target) = (Database::on(server), Database::on(server));
    let project =
        Project::new(&fixture("strandline.yaml")).env("SOURCE", source.url()).env("TARGET", target.url());
    source.execute(&fixture("source.sql"));
    let mut dump = fixture(&format!("{server:?}.sql").to_lowercase())
        .replace("@FOLDER@", &project.dir().canonicalize().unwrap().display().to_string())
        .replace("@DATABASE@", source.name());
    let address = source.value("SELECT concat(@@hostname, ':', @@port)");
    for table in TABLES {
        let location = format!("mysql://{address}/{}/{table}", source.name());
        dump = dump.replace(&format!("@LOCATION {table}@"), &short_hash(&location));
    }
    target.execute(&dump);
    (source, target, project)
}

#[test]
fn a_target_of_format_1_is_gone_on_from() {
    for server in Server::MYSQL_FAMILY {
        let (source, target, project) = restored(server);
        for table in TABLES {
            source
                .execute(&format!("INSERT INTO {table} (id, updated_at) VALUES (4, '2024-01-06 10:00:00')"));
        }
        for object in project.json(&["run"])["objects"].as_array().unwrap() {
            let found = ["kind", "inserted", "updated", "deleted"].map(|key| &object[key]);
            assert_eq!(json!(found), json!(["incremental", 1, 0, 0]), "{server:?} {object}");
        }
        project.run(&["run", "--full"]).success();
        assert_eq!(TABLES.map(|table| target.count(table)), [3, 3, 5, 3, 3], "{server:?}");

        // The release had put this row in quarantine.
        assert_eq!(target.count("_strandline_rejects"), 1);
        source.execute("UPDATE Mirror SET day = '2024-01-10' WHERE id = 3");
        project.run(&["run"]).success();
        assert_eq!((target.count("Mirror"), target.count("_strandline_rejects")), (4, 0));
        project.run(&["verify"]).success();
    }
}
