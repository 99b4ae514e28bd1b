//! Logging in to MySQL, and servers that are set up otherwise.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use strandline_testkit::{Database, Outcome, Project, Session, ca_file, repository, unique_name};

const TWO_ROWS: &str = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')";

fn copy_from(url: &str) -> Outcome {
    Project::between(url, "sqlite:copy.db", "objects: {t: }").run(&["run"])
}

/// A user of the database with these rights, who is dropped with the server.
fn url_of_user(database: &Database, rights: &str, conditions: &str) -> String {
    let user = unique_name("u");
    database.execute(&format!(
        "CREATE USER {user} IDENTIFIED BY 'hunter2' {conditions}; GRANT {rights} ON {}.* TO {user}",
        database.name()
    ));
    format!("mysql://{user}:hunter2@{}", database.url().rsplit('@').next().unwrap())
}

#[test]
fn tls_is_used_and_verified_as_the_mode_says() {
    let database = Database::mariadb();
    database.execute(TWO_ROWS);
    let (url, ca) = (url_of_user(&database, "SELECT", "REQUIRE SSL"), ca_file());
    let (ca, by_name) = (ca.display(), url.replace("127.0.0.1", "localhost"));
    for accepted in [
        url.clone(),
        format!("{url}?ssl-mode=REQUIRED"),
        format!("{by_name}?ssl-mode=VERIFY_CA&ssl-ca={ca}"),
        format!("{url}?sslmode=verify-full&sslrootcert={ca}"),
        format!("{by_name}?ssl-mode=verify_identity&ssl-ca={ca}&ssl-server-name=127.0.0.1"),
    ] {
        copy_from(&accepted).success();
    }
    copy_from(&format!("{url}?ssl-mode=disabled")).exits(1).says("Access denied");
    for mode in ["verify-ca", "verify-identity"] {
        copy_from(&format!("{url}?ssl-mode={mode}")).exits(1).says("UnknownIssuer");
    }
    copy_from(&format!("{by_name}?ssl-mode=verify-identity&ssl-ca={ca}")).exits(1).says("not valid for name");
}

#[test]
fn a_socket_takes_the_place_of_the_host() {
    let database = Database::mariadb();
    database.execute(TWO_ROWS);
    let socket = PathBuf::from(database.value("SELECT @@datadir")).join(database.value("SELECT @@socket"));
    copy_from(&format!("{}?socket={}", database.url(), socket.display())).success();
    copy_from(&format!("{}?socket=absent.sock", database.url())).exits(1).says("absent.sock");
}

#[test]
fn a_failed_login_says_why_without_the_password() {
    let database = Database::mariadb();
    let url = url_of_user(&database, "SELECT", "");
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let cases = [
        (url.replace("hunter2", "hunter22"), "Access denied"),
        (format!("{url}x"), "database's name"),
        (format!("mysql://u:hunter2@{closed}/d"), "cannot reach"),
        (format!("mysql://u:hunter2@{}/d?connect-timeout=1", silent.local_addr().unwrap()), "did not answer"),
    ];
    for (url, message) in cases {
        let outcome =
            Project::between(&url, "sqlite:copy.db", "objects: {t: }").run(&["check"]).says(message);
        assert!(outcome.code != Some(0) && !(outcome.stdout + &outcome.stderr).contains("hunter2"));
    }
}

#[test]
fn check_finds_a_missing_right_and_the_documented_ones_suffice() {
    let (source, target) = (Database::sqlite(), Database::mariadb());
    source.execute(TWO_ROWS);
    let project = |rights, keys| Project::between(source.url(), &url_of_user(&target, rights, ""), keys);
    let refused = project("SELECT, INSERT", "objects: {t: }").run(&["check"]).says("CREATE");
    assert_eq!((refused.code == Some(0), target.tables().len()), (false, 0));

    let rights = "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, CREATE TEMPORARY TABLES";
    let project = project(rights, "objects: {t: }");
    project.run(&["check"]).success();
    project.run(&["run"]).success();
    // This user cannot see the trigger, and must not lose it.
    target.execute("CREATE TRIGGER noted BEFORE INSERT ON t FOR EACH ROW SET @seen = 1");
    project.run(&["run"]).success();
    assert_eq!((target.count("t"), target.rows("SHOW TRIGGERS").len()), (2, 1));
}

/// A server whose global settings no other test shares.
struct OwnServer {
    folder: Project,
    url: String,
}

impl OwnServer {
    fn start() -> Self {
        let folder = Project::empty();
        let exports = Outcome::of(servers("start", &folder).arg("mariadb")).success().stdout;
        let url = exports.lines().find_map(|line| line.strip_prefix("export STRANDLINE_TEST_MARIADB="));
        Self { url: url.unwrap().to_owned(), folder }
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        let _ = servers("stop", &self.folder).status();
    }
}

fn servers(action: &str, folder: &Project) -> Command {
    let mut command = Command::new(repository().join("scripts/servers"));
    command.arg(action).arg(folder.dir());
    command
}

#[test]
fn c9_a_lax_server_in_another_zone_with_no_infile_and_small_packets_changes_nothing() {
    let server = OwnServer::start();
    let session = Session::open(&server.url);
    session.execute(
        "SET GLOBAL local_infile = 0, GLOBAL max_allowed_packet = 65536, GLOBAL time_zone = '+05:30',
             GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES', GLOBAL autocommit = 0;
         CREATE DATABASE shop; USE shop; SET time_zone = '+05:30';
         CREATE TABLE t (id int PRIMARY KEY, v longtext, wall datetime, at timestamp NULL);
         INSERT INTO t SELECT seq, repeat('\\\\''', 500), '2024-03-10 02:30', '2024-03-10 02:30' FROM seq_1_to_200;
         UPDATE t SET wall = now() WHERE id = 1",
    );
    let url = format!("{}/shop", server.url.trim_end_matches("/mysql"));
    let project = Project::between(&url, &url, "target_schema: copy\nobjects: {t: {cursor: wall}}");
    project.run(&["check"]).success().says("local_infile");
    // Taken for UTC, the newest stamp would be in the future.
    let newest = session.value("SELECT date_format(max(wall), '%Y-%m-%dT%T') FROM t");
    assert_eq!(project.json(&["run"])["objects"][0]["watermark"], newest);
    assert_eq!(session.lines("SELECT * FROM copy.t"), session.lines("SELECT * FROM t"));

    session.execute("INSERT INTO t VALUES (0, repeat('x', 70000), now(), NULL)");
    project.run(&["run"]).exits(1).says("id=0").says("max_allowed_packet");
}
