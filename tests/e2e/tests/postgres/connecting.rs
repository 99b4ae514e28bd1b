//! TLS, and log-ins that fail.

use std::net::TcpListener;

use strandline_testkit::{Outcome, ca_file};

use crate::pair::Pair;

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
