use std::process::Command;

use serde_json::json;
use strandline_salesforce_sim::{CLIENT_ID, CLIENT_SECRET, Simulator, sample};
use strandline_testkit::{Outcome, Project, Session, binary, python};

#[test]
fn simple_salesforce_works_with_the_simulator() {
    let simulator = Simulator::start().unwrap();
    sample::fill(&mut simulator.org());
    sample::change(&mut simulator.org(), 0);
    let now = simulator.org().now().to_rfc3339();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/salesforce/other_client.py");
    let seen =
        Outcome::of(Command::new(python()).args([script, simulator.url(), CLIENT_ID, CLIENT_SECRET, &now]));
    let expected = json!({
        "objects": 5,
        "key_prefix": "001",
        "contacts": 1001,
        "contacts_with_bin": 1002,
        "deleted": 1,
        "rest": ["Köln", 10_000_000.0],
        "bulk": ["Köln", "1.0E7"],
        "bulk_pages": [200, 200, 101],
        "errors": ["MALFORMED_QUERY", "INVALID_FIELD", "INVALID_TYPE"],
    });
    assert_eq!(seen.success().json(), expected);
    assert_eq!(simulator.org().requests.iter().filter(|request| request.contains("/query/0r8")).count(), 10);
}

#[test]
fn one_command_replicates_the_sample_org() {
    let project = Project::empty();
    let mut command = Command::new(binary("salesforce-sim"));
    command.arg(project.path("crm")).args(["--port", "0", "--"]).arg(binary("strandline")).arg("run");
    Outcome::of(&mut command).success();
    let copy = Session::open(&format!("sqlite:{}", project.path("crm/crm.db").display()));
    assert_eq!(
        ["Account", "Contact", "Opportunity", "LoginHistory"].map(|table| copy.count(table)),
        [500, 1000, 500, 1]
    );
}
