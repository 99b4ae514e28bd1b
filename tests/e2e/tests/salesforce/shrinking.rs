//! Rows that drop out of the org's answers although nobody deleted them.

use serde_json::json;
use strandline_salesforce_sim::{Object, Simulator};

use crate::salesforce::replica::{Replica, assert_holds};

const KEPT: &str = r#"where: "Name != 'out'""#;

/// Loads `a`, `b` and `c` under a filter, beside a row that never passes it. Then `a` is edited out.
fn edit_out_of_the_filter(keys: &str) -> (Replica, String) {
    let replica = Replica::new(&format!("Account: {{{KEPT}, {keys}}}"));
    let mut ids = replica.accounts(["a", "b", "c", "out"]);
    replica.run();
    replica.org().update("Account", &ids[0], json!({"Name": "out"}));
    replica.org().update("Account", &ids[3], json!({"Name": "out"}));
    (replica, ids.swap_remove(0))
}

#[test]
fn row_that_leaves_the_filter_is_deleted_until_it_passes_again() {
    let (replica, id) = edit_out_of_the_filter("");
    let report = replica.run();
    assert_eq!((&report["kind"], &report["deleted"]), (&json!("incremental"), &json!(1)));
    assert_eq!(replica.names("Account"), "b c");
    assert_eq!(replica.run()["deleted"], 0);

    replica.org().update("Account", &id, json!({"Name": "back"}));
    replica.run();
    assert_eq!(replica.names("Account"), "b back c");
}

#[test]
fn row_that_leaves_the_filter_is_marked_logged_or_kept_as_deletes_says() {
    let cases = [
        ("deletes: soft", "_deleted_at IS NOT NULL"),
        ("load: changes", "_op = 'delete'"),
        ("deletes: ignore", "Name = 'a'"),
    ];
    for (keys, condition) in cases {
        let (replica, id) = edit_out_of_the_filter(keys);
        replica.run();
        replica.run();
        let found = replica.target.lines(&format!("SELECT Id FROM Account WHERE {condition}"));
        assert_eq!(found, [id], "{keys}");
        assert_eq!(replica.target.value("SELECT count(*) FROM Account WHERE Name = 'out'"), "0", "{keys}");
    }
}

#[test]
fn row_that_leaves_the_filter_for_a_null_is_deleted() {
    let replica = Replica::new(r#"Account: {where: "Name > 'a'"}"#);
    let ids = replica.accounts(["b", "c"]);
    replica.run();
    replica.org().update("Account", &ids[0], json!({"Name": null}));
    replica.run();
    assert_eq!(replica.names("Account"), "c");
}

#[test]
fn refreshed_sandbox_does_not_empty_the_target() {
    for keys in ["", "load: full"] {
        let replica = Replica::new(&format!("Account: {{{keys}}}"));
        replica.accounts(0..200);
        replica.run();
        replica.org().refresh_sandbox();
        replica.accounts(["new"]);
        for _ in 0..2 {
            assert_holds(&replica.command(&["run"], 1), "max_deletes");
            assert!(replica.target.count("Account") >= 200, "{keys}");
        }
        replica.connect(&replica.simulator.connection(), &format!("Account: {{max_deletes: 100%, {keys}}}"));
        replica.run();
        assert_eq!(replica.names("Account"), "new", "{keys}");
    }
}

#[test]
fn rows_of_a_refreshed_sandbox_arrive_although_their_stamps_are_old() {
    for (deletes, expected) in [("hard", "copied"), ("ignore", "copied old")] {
        let replica = Replica::new(&format!("Account: {{deletes: {deletes}, max_deletes: 100%}}"));
        replica.accounts(["old"]);
        replica.run();
        replica.org().refresh_sandbox();
        replica.wait_hours(-24);
        replica.accounts(["copied"]);
        replica.wait_hours(24);
        replica.run();
        assert_eq!(replica.names("Account"), expected);
        assert_eq!(replica.run()["kind"], "incremental");
    }
}

#[test]
fn address_of_another_org_does_not_empty_the_target() {
    let replica = Replica::new("Account: ");
    replica.accounts(0..200);
    replica.run();
    let other = Simulator::start().unwrap();
    other.org().add(Object::new("Account", "001", "Name =Score__c:double"));
    replica.connect(&other.connection(), "Account: ");
    assert_holds(&replica.command(&["run"], 1), "max_deletes");
    assert_eq!(replica.target.count("Account"), 200);

    replica.connect(&replica.simulator.connection(), "Account: ");
    replica.run();
    assert_eq!(replica.target.count("Account"), 200);
}

#[test]
fn full_load_that_lost_sight_of_most_rows_is_held_to_max_deletes() {
    for (replicateable, keys) in [(false, ""), (true, "load: full")] {
        let replica = Replica::new(&format!("Account: {{{keys}}}"));
        replica.org().object("Account").replicateable = replicateable;
        let ids = replica.accounts(0..1000);
        replica.run();
        ids[700..].iter().for_each(|id| replica.org().vanish("Account", id));
        replica.run();
        assert_eq!(replica.target.count("Account"), 700);

        ids[1..700].iter().for_each(|id| replica.org().vanish("Account", id));
        assert_holds(&replica.command(&["run"], 1), "max_deletes");
        assert_eq!(replica.target.count("Account"), 700);

        replica.connect(&replica.simulator.connection(), &format!("Account: {{max_deletes: 100%, {keys}}}"));
        replica.run();
        assert_eq!(replica.names("Account"), "0");
    }
}

#[test]
fn file_of_a_full_load_is_held_to_max_deletes_too() {
    let replica = Replica::new("");
    let task = "min_interval: 0s\nobjects: Account";
    replica.project.configure_task(&replica.simulator.connection(), "{url: out, format: csv}", task);
    let ids = replica.accounts(0..200);
    replica.run();
    ids[1..].iter().for_each(|id| replica.org().vanish("Account", id));
    assert_holds(&replica.command(&["run"], 1), "max_deletes");
    assert_eq!(replica.project.read("out/Account.csv").lines().count(), 201);
}
