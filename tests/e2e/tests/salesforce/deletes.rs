use chrono::TimeDelta;
use serde_json::json;
use strandline_salesforce_sim::Object;
use strandline_testkit::Dbms;

use crate::salesforce::replica::{Replica, assert_holds};

const REFUSED: &str = r#"[{"errorCode":"INVALID_REPLICATION_DATE","message":"purged"}]"#;

#[test]
fn purged_row_is_deleted_with_or_without_the_log() {
    for kind in [Dbms::Sqlite, Dbms::Postgres] {
        let replica = Replica::to(kind, "Account: ");
        let ids = replica.accounts(["a", "b", "c", "d", "e"]);
        replica.run();
        replica.org().delete("Account", &ids[0]);
        replica.org().purge("Account", &ids[1]);
        assert_eq!(replica.run()["deleted"], 2);
        assert_eq!(replica.names("Account"), "c d e");

        replica.org().purge("Account", &ids[2]);
        replica.org().faults.answer("/deleted", 400, REFUSED);
        assert_eq!(replica.run()["deleted"], 1);
        assert_eq!(replica.names("Account"), "d e");

        replica.org().purge("Account", &ids[3]);
        replica.wait_hours(20 * 24);
        replica.run();
        assert_eq!(replica.names("Account"), "e");
    }
}

#[test]
fn purge_that_commits_after_every_key_was_read_is_not_missed() {
    let replica = Replica::new("Account: ");
    let ids = replica.accounts(["a", "b", "c"]);
    let purge_stamped_earlier = |id: &String| {
        let mut org = replica.org();
        org.advance(TimeDelta::minutes(-3));
        org.purge("Account", id);
        org.advance(TimeDelta::minutes(3));
    };
    replica.wait_hours(1);
    replica.run();
    purge_stamped_earlier(&ids[0]);
    replica.run();
    assert_eq!(replica.names("Account"), "b c", "after a first load");

    replica.wait_hours(20 * 24);
    replica.run();
    purge_stamped_earlier(&ids[1]);
    replica.run();
    assert_eq!(replica.names("Account"), "c", "after a sweep");
}

#[test]
fn undeleted_row_and_archived_task_stay() {
    let replica = Replica::new("Task: ");
    replica.org().add(Object::new("Task", "00T", "Name IsArchived:boolean"));
    let [undeleted, archived] = ["a", "b"].map(|name| replica.org().insert("Task", json!({"Name": name})));
    replica.wait_hours(1);
    replica.run();
    replica.org().delete("Task", &undeleted);
    replica.org().undelete("Task", &undeleted);
    replica.org().update_unstamped("Task", &archived, json!({"IsArchived": true}));
    assert_eq!(replica.run()["deleted"], 0);
    replica.org().faults.answer("/deleted", 400, REFUSED);
    assert_eq!(replica.run()["deleted"], 0);
    replica.command(&["run", "--full"], 0);
    assert_eq!(replica.names("Task"), "a b");
}

#[test]
fn soft_delete_marks_the_row_until_it_is_undeleted() {
    let replica = Replica::new("Account: {deletes: soft}");
    let ids = replica.accounts(["a", "b", "c"]);
    let marked = || replica.target.lines("SELECT Name FROM Account WHERE _deleted_at IS NOT NULL ORDER BY 1");
    replica.run();
    replica.org().delete("Account", &ids[0]);
    replica.org().purge("Account", &ids[1]);
    replica.run();
    assert_eq!(marked(), ["a", "b"]);
    replica.org().undelete("Account", &ids[0]);
    replica.run();
    assert_eq!((marked().concat(), replica.names("Account")), ("b".to_owned(), "a b c".to_owned()));
}

#[test]
fn object_that_the_log_never_covers_is_swept_daily() {
    let replica = Replica::new("OpportunityLineItem: ");
    replica.org().add(Object::new("OpportunityLineItem", "00k", "Name"));
    let ids = ["a", "b"].map(|name| replica.org().insert("OpportunityLineItem", json!({"Name": name})));
    replica.run();
    replica.org().vanish("OpportunityLineItem", &ids[0]);
    replica.wait_hours(25);
    replica.run();
    assert_eq!(replica.names("OpportunityLineItem"), "b");
}

#[test]
fn max_deletes_stops_a_sweep_after_access_is_lost() {
    let replica = Replica::new("Account: ");
    let ids = replica.accounts(0..200);
    replica.run();
    ids[..150].iter().for_each(|id| replica.org().vanish("Account", id));
    replica.wait_hours(20 * 24);
    assert_holds(&replica.command(&["run"], 1), "max_deletes");
    assert_eq!(replica.target.count("Account"), 200);
}

#[test]
fn change_log_has_each_insert_update_and_delete_once() {
    let replica = Replica::new("Account: {load: changes}");
    let ids = replica.accounts(["a", "b", "c"]);
    replica.run();
    replica.org().update("Account", &ids[0], json!({"Name": "A"}));
    replica.org().delete("Account", &ids[1]);
    replica.org().purge("Account", &ids[2]);
    replica.run();
    replica.run();
    let counts = replica.target.lines("SELECT _op, count(*) FROM Account GROUP BY 1 ORDER BY 1");
    assert_eq!(counts, ["delete|2", "insert|3", "update|1"]);
}

#[test]
fn period_takes_only_the_deletes_within_its_bounds() {
    let replica = Replica::new("Account: ");
    let ids = replica.accounts(["a", "b", "c"]);
    replica.run();
    let purge = |id: &String| {
        let mut org = replica.org();
        org.advance(TimeDelta::seconds(2));
        let at = org.now().to_rfc3339();
        org.purge("Account", id);
        at
    };
    let moments: Vec<_> = ids.iter().map(purge).collect();
    replica.wait_hours(1);
    replica.command(&["run", "--start", &moments[1], "--end", &moments[2]], 0);
    assert_eq!(replica.names("Account"), "a c");
}
