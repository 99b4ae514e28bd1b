use chrono::TimeDelta;
use serde_json::json;
use strandline_salesforce_sim::Object;

use crate::salesforce::replica::{Replica, assert_holds};

const ARTICLE: &str = "Knowledge__kav";

fn knowledge() -> Object {
    Object::new(ARTICLE, "ka0", "Name PublishStatus:picklist IsLatestVersion:boolean").not_replicateable()
}

#[test]
fn run_with_no_changes_costs_three_calls_for_each_object_and_one_more() {
    let replica = Replica::new(r#""*": "#);
    replica.org().add(knowledge());
    replica.org().add(Object::new("ContentVersion", "068", "").not_replicateable());
    replica.org().add(Object::new("AccountShare", "00r", "").not_replicateable());
    let ids = replica.accounts(["a", "b"]);
    replica.run();
    replica.connect(
        &replica.simulator.connection(),
        "Account: , AccountShare: , ContentVersion: , Knowledge__kav: ",
    );
    replica.org().purge("Account", &ids[0]);
    replica.run();
    let before = replica.org().requests.len();
    let run = replica.command(&["run"], 0);
    let requests = replica.org().requests.split_off(before);
    assert_eq!(run["api_calls"], requests.len(), "{requests:#?}");
    let past_three = |object: &serde_json::Value| object["api_calls"].as_u64().unwrap().saturating_sub(3);
    assert!(run["objects"].as_array().unwrap().iter().map(past_three).sum::<u64>() <= 1, "{requests:#?}");
    assert_eq!(requests.iter().filter(|request| request.contains("/updated")).count(), 1);
    assert!(requests.len() <= 12, "{requests:#?}");
    assert_eq!(replica.command(&["history"], 0)[0]["api_calls"], run["api_calls"]);
}

#[test]
fn old_row_and_late_row_are_both_copied_by_the_orgs_clock() {
    let replica = Replica::new("Account: ");
    replica.wait_hours(-48);
    let stamped = |name, at| json!({"Name": name, "CreatedDate": at, "SystemModstamp": at});
    replica.org().insert("Account", stamped("old", json!("2015-03-01T00:00:00Z")));
    assert_eq!(replica.run()["kind"], "full");
    let two_minutes_ago = replica.org().now() - TimeDelta::minutes(2);
    replica.org().insert("Account", stamped("late", json!(two_minutes_ago)));
    let report = replica.run();
    assert_eq!((&report["kind"], &report["inserted"]), (&json!("incremental"), &json!(1)));
    assert_eq!(replica.names("Account"), "late old");
}

#[test]
fn formula_refresh_reads_only_formulas_and_writes_only_differences() {
    for (every, updated) in [("1d", 1), ("never", 0)] {
        let replica = Replica::new(&format!("Account: {{refresh_formulas_every: {every}}}"));
        let ids = replica.accounts(["a", "b"]);
        replica.run();
        replica.org().update_unstamped("Account", &ids[0], json!({"Score__c": 7}));
        assert_eq!(replica.run()["updated"], 0);
        replica.wait_hours(25);
        assert_eq!(replica.run()["updated"], updated);
        assert_eq!(replica.target.count("Account WHERE Score__c = '7' AND Name = 'a'"), updated);
        let by_key: Vec<_> =
            replica.org().queries.iter().filter(|soql| soql.contains("Id IN")).cloned().collect();
        assert!(by_key.iter().take(1).all(|soql| !soql.contains("Name")), "{by_key:?}");
    }
}

#[test]
fn new_field_arrives_and_hidden_field_is_kept() {
    let replica = Replica::new("Account: ");
    let id = replica.accounts(["a"]).remove(0);
    replica.run();
    let changed = id.clone();
    replica.org().faults.before(1, "queryAll", move |org| {
        org.object("Account").add_fields("Tier__c");
        org.update("Account", &changed, json!({"Tier__c": "gold"}));
        org.advance(TimeDelta::hours(1));
    });
    replica.run();
    replica.run();
    replica.org().update("Account", &id, json!({"Score__c": 1}));
    replica.org().faults.before(1, "queryAll", |org| org.object("Account").hide("Name"));
    assert_holds(&replica.command(&["run"], 1), "No such column 'Name'");
    assert_holds(&replica.run()["warnings"], "Name");
    assert_eq!(replica.target.value("SELECT Name, Tier__c, Score__c FROM Account"), "a|gold|1");
}

#[test]
fn large_first_load_goes_by_bulk_and_keeps_a_change_made_while_the_job_waits() {
    let replica = Replica::new("Account: ");
    let ids = replica.accounts(0..20_000);
    replica.org().faults.before(1, "jobs/query/", move |org| {
        org.update("Account", &ids[0], json!({"Name": "changed"}));
        org.purge("Account", &ids[1]);
        org.advance(TimeDelta::hours(1));
    });
    assert_eq!(replica.run()["inserted"], 20_000);
    let report = replica.run();
    assert_eq!([&report["updated"], &report["deleted"]], [1, 1]);
    assert_eq!(replica.org().job_states(), ["JobComplete"]);
}

#[test]
fn since_starts_partial_and_backfill_reaches_further_back() {
    let replica = Replica::new("Account: {since: 2024-01-01, api: bulk}");
    for year in [2020, 2023, 2024] {
        let at = format!("{year}-01-01T00:00:00Z");
        replica.org().insert("Account", json!({"Name": year, "CreatedDate": at, "SystemModstamp": at}));
    }
    replica.run();
    assert_eq!(replica.names("Account"), "2024");
    replica.command(&["backfill", "main", "Account", "--from", "2022-01-01"], 0);
    assert_eq!(replica.run()["kind"], "incremental");
    assert_eq!((replica.names("Account").as_str(), replica.org().job_states().len()), ("2023 2024", 2));
}

#[test]
fn object_that_is_not_replicateable_is_loaded_in_full_unless_it_is_given_a_cursor() {
    for (options, kind) in [("", "full"), ("{cursor: SystemModstamp}", "incremental")] {
        let replica = Replica::new(&format!("Account: {options}"));
        replica.org().object("Account").replicateable = false;
        replica.run();
        replica.accounts(["a"]);
        let report = replica.run();
        assert_eq!((&report["kind"], replica.names("Account").as_str()), (&json!(kind), "a"));
        assert_eq!(report.to_string().contains("not replicateable"), kind == "full", "{report:#}");
    }
}

#[test]
fn incremental_run_within_a_minute_of_the_last_is_refused() {
    let replica = Replica::new("");
    replica.project.configure_task(
        &replica.simulator.connection(),
        replica.target.url(),
        "objects: {Account: }",
    );
    replica.run();
    replica.project.run(&["run"]);
    let calls = replica.org().requests.len();
    let run = replica.command(&["run"], 4);
    assert_eq!((&run["status"], replica.org().requests.len()), (&json!("refused"), calls));
    assert_holds(&run["reason"], "min_interval");
}

#[test]
fn content_versions_start_at_the_first_run_also_in_a_full_refresh() {
    let replica = Replica::new("ContentVersion: {blobs: true}");
    replica.org().add(Object::new("ContentVersion", "068", "Name VersionData:base64").not_replicateable());
    let upload =
        |name: &str| replica.org().insert("ContentVersion", json!({"Name": name, "VersionData": name}));
    upload("before");
    replica.wait_hours(48);
    replica.run();
    upload("after");
    assert_eq!(replica.run()["kind"], "incremental");
    replica.wait_hours(1);
    replica.command(&["run", "--full"], 0);
    assert_eq!(
        replica.target.value("SELECT Name, CAST(VersionData AS text) FROM ContentVersion"),
        "after|after"
    );
    replica.command(&["backfill", "main", "ContentVersion", "--offset-days", "3"], 0);
    assert_eq!(replica.names("ContentVersion"), "after before");
}

#[test]
fn knowledge_takes_latest_then_changed_then_published_versions() {
    let replica = Replica::new("Knowledge__kav: ");
    replica.org().add(knowledge());
    let version =
        |name, status, latest| json!({"Name": name, "PublishStatus": status, "IsLatestVersion": latest});
    let versions =
        [("a1", "Archived", false), ("a2", "Online", true), ("b1", "Draft", true), ("c1", "Archived", true)];
    let ids =
        versions.map(|(name, status, latest)| replica.org().insert(ARTICLE, version(name, status, latest)));
    replica.wait_hours(1);
    replica.run();
    assert_eq!(replica.names(ARTICLE), "a2 b1 c1");

    replica.org().update(ARTICLE, &ids[1], version("a2", "Archived", false));
    replica.org().insert(ARTICLE, version("a3", "Online", true));
    replica.wait_hours(25);
    assert_eq!(replica.run()["kind"], "incremental");
    let states = replica.target.lines("SELECT Name, PublishStatus FROM Knowledge__kav ORDER BY 1");
    assert_eq!(states, ["a2|Archived", "a3|Online", "b1|Draft", "c1|Archived"]);
    replica.command(&["verify"], 0);

    replica.command(&["run", "--full"], 0);
    assert_eq!(replica.names(ARTICLE), "a3");
}

#[test]
fn patterns_skip_and_discover_explains_what_cannot_be_queried_plainly() {
    let replica = Replica::new(r#""*": "#);
    replica.org().add(Object::new("AccountShare", "00r", "").not_replicateable());
    for name in ["AccountChangeEvent", "Vote"] {
        replica.org().add(Object::new(name, "0x0", "ParentId:reference"));
    }
    replica.org().object("AccountChangeEvent").queryable = false;
    replica.org().object("Vote").required_filter = Some("ParentId".to_owned());
    assert_eq!(replica.command(&["run"], 0)["objects"].as_array().unwrap().len(), 2);
    let discovered = replica.project.run(&["discover", "src"]).success();
    discovered.says("upsert").says("not replicateable").says("cannot be queried").says("with a filter");
    replica.project.run(&["check"]).success().says("View All Data");
    replica.connect(&replica.simulator.connection(), "Vote: ");
    assert_holds(&replica.command(&["run"], 1), "`where`");
}
