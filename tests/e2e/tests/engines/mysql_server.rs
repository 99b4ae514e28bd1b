//! Logging in to MySQL, and servers that are set up otherwise.

use std::net::TcpListener;
use std::path::PathBuf;

use strandline_testkit::{Database, Outcome, OwnServer, Project, Server, ca_file, unique_name};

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

/// This address reaches the test's own server, but is not spelt as loopback.
fn as_another_host(url: &str) -> String {
    url.replace("127.0.0.1", "0.0.0.0")
}

#[test]
fn another_host_is_verified_unless_the_url_opts_out() {
    for server in Server::MYSQL_FAMILY {
        let database = Database::on(server);
        database.execute(TWO_ROWS);
        let url = as_another_host(database.url());
        copy_from(&url).exits(1).says("UnknownIssuer").says("ca_bundle").says("ssl-mode=required");
        let trusting = |url: &str| format!("{{url: '{url}', ca_bundle: '{}'}}", ca_file().display());
        copy_from(&trusting(&url)).exits(1).says("not valid for name");
        copy_from(&trusting(&format!("{url}?ssl-server-name=127.0.0.1"))).success();
        copy_from(&format!("{url}?ssl-mode=required")).success();
    }
}

#[test]
fn plain_text_to_another_host_must_be_asked_for() {
    let server = OwnServer::start(Server::Mariadb, &["--skip-ssl"]);
    let database = server.database();
    database.execute(TWO_ROWS);
    copy_from(database.url()).success();
    let url = as_another_host(database.url());
    copy_from(&url).exits(1).says("offers no TLS").says("ca_bundle").says("ssl-mode=disabled");
    copy_from(&format!("{url}?ssl-mode=disabled")).success();
}

#[test]
fn no_error_repeats_a_urls_options() {
    let database = Database::mariadb();
    for options in [
        "sslmode=disable;password=hunter2",
        "ssl-mode=disabled?password=hunter2",
        "hunter2",
        "ssl-ca=hunter2",
        "socket=hunter2",
    ] {
        let outcome = copy_from(&format!("{}?{options}", database.url()));
        assert!(outcome.code != Some(0), "{outcome:?}");
        assert!(!outcome.stdout.contains("hunter2") && !outcome.stderr.contains("hunter2"), "{outcome:?}");
    }
}

#[test]
fn a_socket_takes_the_place_of_the_host() {
    let database = Database::mariadb();
    database.execute(TWO_ROWS);
    let socket = PathBuf::from(database.value("SELECT @@datadir")).join(database.value("SELECT @@socket"));
    copy_from(&format!("{}?socket={}", database.url(), socket.display())).success();
    copy_from(&format!("{}?socket=absent.sock", database.url())).exits(1).says("the URL's socket");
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

#[test]
fn a_lax_server_in_another_zone_with_no_infile_and_small_packets_changes_nothing() {
    let server = OwnServer::start(Server::Mariadb, &[]);
    let session = server.database();
    session.execute(
        "SET GLOBAL local_infile = 0, GLOBAL max_allowed_packet = 65536, GLOBAL time_zone = '+05:30',
             GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES', GLOBAL autocommit = 0;
         SET time_zone = '+05:30';
         CREATE TABLE t (id int PRIMARY KEY, v longtext, wall datetime, at timestamp NULL);
         INSERT INTO t SELECT seq, repeat('\\\\''', 500), '2024-03-10 02:30', '2024-03-10 02:30' FROM seq_1_to_200;
         UPDATE t SET wall = now() WHERE id = 1",
    );
    let project =
        Project::between(session.url(), session.url(), "target_schema: copy\nobjects: {t: {cursor: wall}}");
    project.run(&["check"]).success().says("local_infile");
    // Taken for UTC, the newest timestamp would be in the future.
    let newest = session.value("SELECT date_format(max(wall), '%Y-%m-%dT%T') FROM t");
    assert_eq!(project.json(&["run"])["objects"][0]["watermark"], newest);
    assert_eq!(session.lines("SELECT * FROM copy.t"), session.lines("SELECT * FROM t"));

    session.execute("INSERT INTO t VALUES (0, repeat('x', 70000), now(), NULL)");
    project.run(&["run"]).exits(1).says("id=0").says("max_allowed_packet");
}
