//! Transactions that commit long after their timestamps.

use chrono::TimeDelta;
use serde_json::json;

use crate::salesforce::replica::Replica;

/// Runs twice while a transaction is open, and long after it began.
fn run_during_a_transaction(replica: &Replica) {
    replica.org().begin();
    for _ in 0..2 {
        replica.org().advance(TimeDelta::minutes(10));
        replica.run();
    }
}

#[test]
fn transaction_that_commits_later_than_the_lookback_arrives() {
    for (replicateable, had_run) in [(true, true), (true, false), (false, true)] {
        let replica = Replica::new("Account: {cursor: SystemModstamp}");
        replica.org().object("Account").replicateable = replicateable;
        let ids = replica.accounts(["a", "b"]);
        if had_run {
            replica.run();
        }
        run_during_a_transaction(&replica);
        replica.org().commit(|org| {
            org.insert("Account", json!({"Name": "late"}));
            org.update("Account", &ids[0], json!({"Name": "edited"}));
            org.delete("Account", &ids[1]);
        });
        replica.run();
        assert_eq!(replica.names("Account"), "edited late");

        replica.wait_hours(1);
        replica.run();
        assert_eq!(replica.run()["read"], 0, "the window closes again");
    }
}

#[test]
fn late_commit_arrives_under_a_cursor_of_the_users_own() {
    let replica = Replica::new("Account: {cursor: Touched__c}");
    replica.org().object("Account").add_fields("Touched__c:datetime");
    let touched = |name, minutes| json!({"Name": name, "Touched__c": replica.org().now() + TimeDelta::minutes(minutes)});
    let rows = [touched("old", -60), touched("quick", 9)];
    let late = touched("late", 0);
    for row in rows {
        replica.org().insert("Account", row);
    }
    run_during_a_transaction(&replica);
    replica.org().commit(|org| drop(org.insert("Account", late)));
    replica.run();
    assert_eq!(replica.names("Account"), "late old quick");
}

#[test]
fn purge_that_was_still_open_during_a_first_load_arrives() {
    let replica = Replica::new("Account: ");
    let ids = replica.accounts(["a", "b"]);
    run_during_a_transaction(&replica);
    replica.org().commit(|org| org.purge("Account", &ids[0]));
    replica.run();
    assert_eq!(replica.names("Account"), "b");
}

#[test]
fn org_that_does_not_say_how_far_it_is_settled_is_read_again_for_an_hour() {
    for (status, body) in
        [(404, r#"[{"errorCode":"NOT_FOUND"}]"#), (200, r#"{"ids":[],"latestDateCovered":null}"#)]
    {
        let replica = Replica::new("Account: ");
        replica.org().begin();
        replica.org().advance(TimeDelta::minutes(50));
        replica.org().faults.answer("/updated", status, body);
        replica.run();
        replica.org().commit(|org| drop(org.insert("Account", json!({"Name": "late"}))));
        replica.run();
        assert_eq!(replica.names("Account"), "late");
    }
}
