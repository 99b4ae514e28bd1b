//! Foreign keys between the target's tables.

use serde_json::json;
use strandline_testkit::{Database, Server};

use super::Tables;
use crate::cli::pair::assert_has;

const SERVERS: [Server; 3] = [Server::Postgres, Server::Mariadb, Server::Mysql];

fn table(name: &str, parent: &str) -> String {
    format!(
        "CREATE TABLE {name} (id int PRIMARY KEY, up int, version int,
            FOREIGN KEY (up) REFERENCES {parent} (id) ON DELETE CASCADE);"
    )
}

fn family() -> String {
    format!(
        "CREATE TABLE a (id int PRIMARY KEY, up int UNIQUE, version int); {} {}",
        table("b", "a"),
        table("c", "b")
    )
}

fn loaded(server: Server, schema: &str, rows: &str, keys: &str) -> Tables {
    let keys = format!("concurrency: 1\n{keys}");
    let tables = Tables::new(
        (Database::on(server), &format!("{schema} {rows}")),
        (Database::on(server), schema),
        &keys,
    );
    tables.object(&["run"]);
    tables
}

#[test]
fn rows_that_move_to_another_parent_keep_their_children() {
    let rows = "INSERT INTO a VALUES (1, 1, 1), (2, 2, 1); INSERT INTO b VALUES (1, 1, 1), (2, 2, 1);
        INSERT INTO c VALUES (1, 1, 1), (2, 2, 1), (3, NULL, 5)";
    for server in SERVERS {
        for load in ["load: full", "cursor: version, deletes: hard"] {
            let keys = format!(
                "defaults: {{{load}}}\nobjects: {{a: , b: , c: {{load: upsert, cursor: version, lookback: 0}}}}"
            );
            let tables = loaded(server, &family(), rows, &keys);
            tables.source.execute(
                "INSERT INTO a VALUES (3, 3, 2); UPDATE b SET up = 3, version = 2 WHERE id = 1; DELETE FROM a WHERE id = 1",
            );
            tables.object(&["run"]);
            ["a", "b", "c"]
                .iter()
                .for_each(|name| tables.assert_same(&format!("SELECT * FROM {name} ORDER BY id")));
        }
    }
}

#[test]
fn parent_that_goes_with_its_children_frees_its_unique_value() {
    let rows =
        "INSERT INTO a VALUES (1, 1, 1); INSERT INTO b VALUES (1, 1, 1); INSERT INTO c VALUES (1, 1, 1)";
    for load in ["load: full", "cursor: version, deletes: hard"] {
        let tables =
            loaded(Server::Postgres, &family(), rows, &format!("defaults: {{{load}}}\nobjects: [a, b, c]"));
        tables.source.execute("DELETE FROM a; INSERT INTO a VALUES (2, 1, 2)");
        tables.object(&["run"]);
        ["a", "b", "c"].iter().for_each(|name| tables.assert_same(&format!("SELECT * FROM {name}")));
    }
}

#[test]
fn table_that_points_at_itself_keeps_the_users_rows_that_point_at_it() {
    let schema = table("a", "a") + &table("own", "a");
    for server in SERVERS {
        for load in ["load: full", "cursor: version, deletes: hard"] {
            let rows = "INSERT INTO a VALUES (1, NULL, 1), (2, NULL, 1), (3, 1, 1)";
            let tables = loaded(server, &schema, rows, &format!("objects: {{a: {{{load}}}}}"));
            tables.target.execute("INSERT INTO own VALUES (1, 3, 1)");
            tables
                .source
                .execute("UPDATE a SET up = 2, version = 2 WHERE id = 3; DELETE FROM a WHERE id = 1");
            tables.object(&["run"]);
            tables.assert_same("SELECT * FROM a ORDER BY id");
            assert_eq!(tables.target.count("own"), 1, "{server:?}, {load}");
        }
    }
}

#[test]
fn rows_that_cannot_be_matched_are_not_replaced_under_their_children() {
    let target = format!("CREATE TABLE a (id serial PRIMARY KEY, v int); {}", table("own", "a"));
    let source = "CREATE TABLE a AS SELECT 1 AS v";
    let tables = Tables::new((Database::postgres(), source), (Database::postgres(), &target), "objects: [a]");
    tables.object(&["run"]);
    tables.target.execute("INSERT INTO own SELECT 1, id FROM a");
    tables.project.run(&["run"]).exits(1).says("`primary_key`");
    assert_eq!(tables.target.count("own"), 1);
}

#[test]
fn delete_that_the_target_refuses_is_quarantined() {
    let schema = "CREATE TABLE a (id int PRIMARY KEY, v int); CREATE TABLE own (up int, FOREIGN KEY (up) REFERENCES a (id));";
    for server in SERVERS {
        for load in ["load: full", "load: upsert, deletes: hard"] {
            let keys = format!("objects: {{a: {{on_bad_row: quarantine, {load}}}}}");
            let tables = loaded(server, schema, "INSERT INTO a VALUES (1, 1), (2, 2), (3, 3)", &keys);
            tables.target.execute("INSERT INTO own VALUES (2)");
            tables.source.execute("DELETE FROM a WHERE id > 1; UPDATE a SET v = 9");
            assert_has(&tables.object(&["run"]), json!({"rejected": 1}));
            assert_eq!(
                tables.target.lines("SELECT * FROM a ORDER BY id"),
                ["1|9", "2|2"],
                "{server:?}, {load}"
            );
            tables.target.execute("DELETE FROM own");
            tables.object(&["run"]);
            assert_eq!([tables.target.count("a"), tables.target.count("_strandline_rejects")], [1, 0]);
        }
    }
}
