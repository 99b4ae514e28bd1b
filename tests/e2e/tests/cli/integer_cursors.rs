//! Ids are given out in one order and committed in another.

use serde_json::json;
use strandline_testkit::Dbms;

use crate::cli::pair::*;

const BY_ID: &str = "cursor: id, audit_every: never";

#[test]
fn an_id_that_commits_after_a_greater_one_arrives() {
    for keys in ["", ", load: append", ", load: append, primary_key: []", ", lookback: 1h"] {
        let pair = Pair::new(Dbms::Mariadb, &format!("{BY_ID}{keys}"));
        pair.insert(4, "04-01");
        pair.sync();
        let slow = pair.source.session();
        slow.execute("BEGIN; INSERT INTO t (id) VALUES (5)");
        pair.insert(6, "04-01");
        pair.sync();
        assert_eq!(pair.ids(), "1 2 3 4 6");
        slow.execute("COMMIT");
        pair.sync();
        assert_eq!(pair.ids(), "1 2 3 4 5 6", "{keys}");
    }
}

#[test]
fn an_id_that_is_missing_at_the_first_load_arrives() {
    for kind in Dbms::ALL {
        let pair = Pair::new(kind, BY_ID);
        pair.insert(6, "04-01");
        pair.sync();
        pair.insert(5, "04-01");
        pair.sync();
        pair.assert_equal();
    }
}

#[test]
fn ids_from_a_sequences_cache_arrive_however_late() {
    let pair = Pair::postgres(&format!("{BY_ID}, lookback: 1ms"));
    pair.source.execute("CREATE SEQUENCE ids START 4 CACHE 20");
    let (early, late) = (pair.source.session(), pair.source.session());
    for session in [&early, &late, &late, &late, &early] {
        session.execute("INSERT INTO t (id) VALUES (nextval('ids'))");
        pair.sync();
    }
    assert_eq!(pair.ids(), "1 2 3 4 5 24 25 26");
}

#[test]
fn a_stray_id_hides_none_of_the_rows_after_it() {
    for kind in Dbms::ALL {
        let pair = Pair::new(kind, "");
        pair.source
            .execute("CREATE TABLE u (id BIGINT PRIMARY KEY); INSERT INTO u VALUES (1), (9000000000000000)");
        pair.set_task(&format!("objects: {{u: {{{BY_ID}, lookback: 1ms}}}}"));
        for id in 2..6 {
            pair.sync();
            pair.source.execute(&format!("INSERT INTO u VALUES ({id})"));
        }
        pair.sync();
        assert_eq!(pair.target.count("u"), 6);
    }
}

#[test]
fn ids_without_gaps_are_not_read_again_once_the_lookback_has_passed() {
    let pair = Pair::sqlite(&format!("{BY_ID}, lookback: 1ms"));
    pair.sync();
    (4..10).for_each(|id| pair.insert(id, "04-01"));
    pair.sync();
    pair.sync();
    assert_has(&pair.sync(), json!({"read": 1}));
}
