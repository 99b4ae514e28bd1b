//! TLS, and log-ins that fail.

use std::net::TcpListener;

use strandline_testkit::{Outcome, OwnServer, Server, ca_file};

use crate::postgres::pair::Pair;

/// The table says whether the session that read it was encrypted.
fn telling_pair() -> Pair {
    Pair::postgres("CREATE VIEW t AS SELECT ssl AS id FROM pg_stat_ssl WHERE pid = pg_backend_pid()", "")
}

fn run_from(pair: &Pair, connection: &str) -> Outcome {
    pair.project.configure_task(connection, pair.target.url(), "objects: {t: {}}");
    pair.project.run(&["run"])
}

#[test]
fn each_sslmode_encrypts_and_verifies_as_libpq_does() {
    let pair = telling_pair();
    pair.project.write("ca.pem", std::fs::read(ca_file()).unwrap());
    let (named, unnamed) = (pair.source.url(), pair.source.url().replace("127.0.0.1", "localhost"));
    let accepted = [
        (format!("{named}?sslmode=disable"), "f"),
        (named.to_owned(), "t"),
        (format!("{unnamed}?sslmode=require"), "t"),
        (format!("{unnamed}?sslmode=verify-ca&sslrootcert=ca.pem"), "t"),
        (format!("{named}?sslmode=verify-full&sslrootcert=ca.pem"), "t"),
        (format!("{{url: '{named}?sslmode=verify-full', ca_bundle: ca.pem}}"), "t"),
    ];
    for (connection, encrypted) in accepted {
        run_from(&pair, &connection).success();
        assert_eq!(pair.ids(), [encrypted], "{connection}");
    }
    for connection in
        [format!("{named}?sslmode=verify-ca"), format!("{unnamed}?sslmode=verify-full&sslrootcert=ca.pem")]
    {
        run_from(&pair, &connection).exits(1).says("certificate");
    }
}

#[test]
fn a_wrong_password_is_one_message_without_the_password() {
    let pair = telling_pair();
    let url = format!("postgres://strandline:hunter2@{}", pair.source.url().rsplit_once('@').unwrap().1);
    let outcome = run_from(&pair, &url).exits(1).says("password authentication failed");
    assert!(!format!("{}{}", outcome.stdout, outcome.stderr).contains("hunter2"));
}

#[test]
fn a_server_that_never_answers_is_given_up() {
    let (pair, silent) = (telling_pair(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("postgres://u@{}/db?connect_timeout=1", silent.local_addr().unwrap());
    run_from(&pair, &url).exits(1).says("did not answer");
}

/// The address keeps the connection on this machine, while the name is another host's.
fn as_another_host(url: &str) -> String {
    format!("{}?hostaddr=127.0.0.1", url.replace("127.0.0.1", "db.example"))
}

#[test]
fn another_host_must_prove_who_it_is_unless_the_url_says_otherwise() {
    let pair = telling_pair();
    let remote = as_another_host(pair.source.url());
    run_from(&pair, &remote).exits(1).says("certificate").says("ca_bundle").says("sslmode=require");
    for (mode, encrypted) in [("require", "t"), ("disable", "f")] {
        run_from(&pair, &format!("{remote}&sslmode={mode}")).success();
        assert_eq!(pair.ids(), [encrypted]);
    }
}

#[test]
fn a_server_without_tls_is_accepted_only_on_this_machine() {
    let server = OwnServer::start(Server::Postgres, &["--ssl=off"]);
    let (pair, plain) = (telling_pair(), server.database());
    plain.execute("CREATE TABLE t (id int)");
    run_from(&pair, &as_another_host(plain.url())).exits(1).says("ca_bundle").says("sslmode=disable");
    run_from(&pair, plain.url()).success();
}

#[test]
fn no_error_repeats_a_mistyped_option() {
    let pair = telling_pair();
    for options in [
        "?sslmode=disable;password=hunter2",
        "?sslmode=disable?password=hunter2",
        "?sslmode=hunter2",
        "?hunter2=1",
        "?sslrootcert=hunter2",
        "?user=app;password=hunter2",
        "?options=-c%20work_mem=hunter2",
        "?options=hunter2",
        ";password=hunter2",
    ] {
        let outcome = run_from(&pair, &format!("'{}{options}'", pair.source.url()));
        let said = format!("{}{}", outcome.stdout, outcome.stderr);
        assert!(outcome.code != Some(0) && !said.contains("hunter2"), "{options}: {said}");
    }
}
