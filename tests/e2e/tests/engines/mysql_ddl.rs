//! MySQL's DDL commits by itself, forgets what it is not told, and follows foreign keys that we cannot see.

use strandline_testkit::{Database, Project, Server, unique_name, wait_for, wait_until};

use crate::engines::copy::Copy;

const TWO_ROWS: &str =
    "CREATE TABLE t (id int PRIMARY KEY, v varchar(9)); INSERT INTO t VALUES (1, 'a'), (2, 'b')";

fn loaded(server: Server, keys: &str) -> Copy {
    let copy = Copy::between(Database::on(server), Database::on(server), TWO_ROWS, keys);
    copy.run();
    copy
}

#[test]
fn widened_column_keeps_its_default_and_comment() {
    for server in Server::MYSQL_FAMILY {
        let copy = loaded(server, "load: upsert, alter_columns: true");
        copy.target.execute("ALTER TABLE t MODIFY v varchar(9) DEFAULT 'it''s' COMMENT 'DEFAULT, ours'");
        for (wider, id) in [("varchar(20)", 8), ("text", 9)] {
            copy.source.execute(&format!("ALTER TABLE t MODIFY v {wider}"));
            copy.run();
            copy.target.execute(&format!("INSERT INTO t (id) VALUES ({id})"));
            assert_eq!(copy.target.value(&format!("SELECT v FROM t WHERE id = {id}")), "it's", "{server:?}");
            assert!(
                copy.target.value("SHOW CREATE TABLE t").contains("COMMENT 'DEFAULT, ours'"),
                "{server:?}"
            );
        }
    }
}

#[test]
fn run_that_is_killed_while_it_adds_a_column_is_gone_on_from() {
    let copy = loaded(Server::Mariadb, "load: upsert");
    copy.source.execute("ALTER TABLE t ADD w int DEFAULT 7");
    // An open reader holds the DDL up, and the record's lock outlasts it.
    let reader = copy.target.session();
    reader.execute("BEGIN; SELECT * FROM t");
    let running = copy.project.spawn(&["run"]);
    let altering =
        "SELECT id FROM information_schema.processlist WHERE db = database() AND info LIKE 'ALTER%'";
    wait_for("the DDL", || copy.target.lines(altering).pop());
    running.signal("STOP");
    reader.execute("COMMIT");
    wait_until("the column", || copy.target.try_rows("SELECT w FROM t").is_ok());
    running.kill();
    copy.run();
    assert_eq!(copy.rows("*"), ["1|a|7", "2|b|7"]);
}

#[test]
fn tables_that_differ_only_in_letter_case_have_a_record_each() {
    let tables = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
        CREATE TABLE T (id int PRIMARY KEY); INSERT INTO T VALUES (1), (2)";
    for server in Server::MYSQL_FAMILY {
        for first in ["T: ", "t: ", "T: , t: "] {
            let (source, target) = (Database::on(server), Database::on(server));
            source.execute(tables);
            let keys = |objects| format!("defaults: {{load: changes, cursor: id}}\nobjects: {{{objects}}}");
            let project = Project::between(source.url(), target.url(), &keys(first));
            project.json(&["run"]);
            project.configure_task(source.url(), target.url(), &keys("T: , t: "));
            project.json(&["run"]);
            project.json(&["run", "--full"]);
            assert_eq!(
                ["t", "T", "_strandline_tables"].map(|table| target.count(table)),
                [1, 2, 2],
                "{first}"
            );
        }
    }
}

#[test]
fn child_in_a_database_that_the_log_in_cannot_see_is_untouched() {
    for server in Server::MYSQL_FAMILY {
        for rights in ["ALL", "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, CREATE TEMPORARY TABLES"]
        {
            let (copy, other, user) = (loaded(server, ""), Database::on(server), unique_name("u"));
            let name = copy.target.name();
            other.execute(&format!(
                "CREATE USER {user} IDENTIFIED BY 'x'; GRANT {rights} ON {name}.* TO {user};
                 CREATE TABLE child (p int, FOREIGN KEY (p) REFERENCES {name}.t (id) ON DELETE CASCADE);
                 INSERT INTO child VALUES (1)"
            ));
            let (before, address) =
                (other.value("SHOW CREATE TABLE child"), copy.target.url().split('@').nth(1));
            let url = format!("mysql://{user}:x@{}", address.unwrap());
            copy.project.configure_task(copy.source.url(), &url, "objects: {t: }");
            copy.source.execute("UPDATE t SET v = 'new'");
            copy.run();
            assert_eq!(copy.rows("*"), ["1|new", "2|new"]);
            copy.project.run(&["reset", "--yes"]).success();
            copy.fails().says("foreign key");
            assert_eq!(
                (other.value("SHOW CREATE TABLE child"), other.count("child")),
                (before, 1),
                "{server:?}"
            );
            other.execute(&format!("DROP TABLE child; DROP USER {user}"));
        }
    }
}
