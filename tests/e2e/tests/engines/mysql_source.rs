//! MySQL and MariaDB as a source, whatever the server's own settings.

use serde_json::json;
use strandline_testkit::{Database, OwnServer, Server, wait_for};

use crate::engines::copy::Copy;

#[test]
fn a_sweep_keeps_composite_keys_in_any_character_set() {
    for server in Server::MYSQL_FAMILY {
        for part in ["latin1", "utf16", "utf8mb3"].map(|charset| format!("varchar(9) CHARSET {charset}")) {
            let sql = format!(
                r"CREATE TABLE t (k {part}, n int, PRIMARY KEY (k, n));
                INSERT INTO t VALUES ('é', 1), ('é', 2), ('a', 1), ('', 1), ('é\\''', 1), ('ü', 1)"
            );
            let copy =
                Copy::between(Database::on(server), Database::sqlite(), &sql, "cursor: n, deletes: hard");
            copy.run();
            copy.source.execute("DELETE FROM t WHERE k = 'a'");
            assert_eq!(copy.run()["deleted"], 1, "{server:?} {part}");
            assert_eq!(copy.rows("*"), ["|1", r"é\'|1", "é|1", "é|2", "ü|1"], "{server:?} {part}");
        }
    }
}

#[test]
fn a_sweep_keeps_keys_of_every_type() {
    let sql = "CREATE TABLE t (e enum('2','é') CHARSET latin1, f float, d decimal(30,2), b bit(3), y year, x binary(2),
            at timestamp(3) DEFAULT '2000-01-01', span time(1), n int, PRIMARY KEY (e, f, d, b, y, x, at, span, n));
        INSERT INTO t VALUES ('é', 0.1, 1234567890123456789012.01, 5, 0, x'ff', '2024-01-05 10:00:00.5', '-30:00:00.5', 1),
            ('2', 1e30, 0, 0, 2024, '', '2024-01-05', '00:00:00', 2)";
    for server in Server::MYSQL_FAMILY {
        let copy = Copy::between(Database::on(server), Database::on(server), sql, "cursor: n, deletes: hard");
        copy.run();
        assert_eq!((&copy.run()["deleted"], copy.target.count("t")), (&json!(0), 2), "{server:?}");
    }
}

#[test]
fn only_committed_rows_are_read_from_a_server_that_reads_uncommitted_ones() {
    for sort in Server::MYSQL_FAMILY {
        let server = OwnServer::start(sort, &["--transaction-isolation=READ-UNCOMMITTED"]);
        let sql = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)";
        let copy = Copy::between(server.database(), Database::sqlite(), sql, "cursor: id, deletes: hard");
        copy.run();
        copy.source.execute("BEGIN; INSERT INTO t VALUES (3); DELETE FROM t WHERE id = 1");
        assert_eq!(copy.run()["watermark"], 2, "{sort:?}");
        assert_eq!(copy.rows("*"), ["1", "2"], "{sort:?}");
    }
}

#[test]
fn a_filter_is_read_in_the_servers_own_sql_mode() {
    let sql = r#"CREATE TABLE t (k varchar(9) CHARSET latin1, n int, kind char(5), at datetime, PRIMARY KEY (k, n));
        INSERT INTO t VALUES ('', 1, 'a', '2024-01-05'), ('é\', 1, 'a', '2024-01-05'), ('it''s', 1, 'a', '2024-01-05'),
            ('m\n', 1, 'a', '2024-01-05'), ('z', 1, 'a', NULL), ('other', 1, 'b', '2024-01-05')"#;
    let keys = r#"cursor: at, deletes: hard, where: '"kind" || ''\'' = ''a\'''"#;
    for (sort, own_modes) in [(Server::Mariadb, ",EMPTY_STRING_IS_NULL"), (Server::Mysql, "")] {
        let server = OwnServer::start(sort, &["--sql-mode=NO_BACKSLASH_ESCAPES"]);
        let copy = Copy::between(server.database(), Database::sqlite(), sql, keys);
        let modes = "ANSI,TRADITIONAL,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH";
        copy.source.execute(&format!("SET GLOBAL sql_mode = '{modes}{own_modes}'"));
        for _ in 0..2 {
            copy.run();
            assert_eq!(copy.rows("k, kind"), ["it's|a", r"m\n|a", "z|a", "|a", r"é\|a"], "{sort:?}");
        }
        copy.verify();
    }
}

#[test]
fn rows_without_a_key_are_archived_once_when_the_servers_settings_change() {
    let sql = "CREATE TABLE t (n int, at timestamp NULL, c char(5), f float, v varchar(5) CHARSET latin1);
        INSERT INTO t VALUES (1, '2024-01-05 10:00:00', 'a', 0.1, 'é'), (1, '2024-01-05 10:00:00', 'a', 0.1, 'é')";
    for sort in Server::MYSQL_FAMILY {
        let server = OwnServer::start(sort, &[]);
        let copy = Copy::between(server.database(), Database::sqlite(), sql, "load: append, cursor: n");
        copy.run();
        copy.source.execute(
            "SET GLOBAL time_zone = '+09:00', GLOBAL sql_mode = 'ANSI,PAD_CHAR_TO_FULL_LENGTH',
                 GLOBAL character_set_results = latin1",
        );
        copy.set_object("load: append, cursor: n, where: n > 0");
        assert_eq!((&copy.run()["read"], copy.target.count("t")), (&json!(2), 2), "{sort:?}");
    }
}

#[test]
fn a_read_that_waits_for_a_table_to_be_rewritten_finds_its_rows() {
    let sql = "CREATE TABLE base (id int PRIMARY KEY); INSERT INTO base VALUES (1), (2), (3);
        CREATE VIEW t AS SELECT id FROM base";
    let rewrites =
        ["TRUNCATE base; INSERT INTO base VALUES (1), (2), (3)", "ALTER TABLE base MODIFY id int unsigned"];
    for server in Server::MYSQL_FAMILY {
        for keys in ["", "cursor: id, primary_key: id, deletes: hard"] {
            for rewrite in rewrites {
                let copy = Copy::between(Database::on(server), Database::sqlite(), sql, keys);
                copy.run();
                let writer = copy.source.session();
                writer.execute("LOCK TABLES base WRITE");
                let running = copy.project.spawn(&["run"]);
                let waiting = "SELECT id FROM information_schema.processlist
                    WHERE db = database() AND state = 'Waiting for table metadata lock'";
                wait_for("the read to wait", || copy.source.lines(waiting).pop());
                writer.execute(&format!("{rewrite}; UNLOCK TABLES"));
                running.wait().success();
                assert_eq!(copy.rows("*"), ["1", "2", "3"], "{server:?} {keys} {rewrite}");
            }
        }
    }
}
