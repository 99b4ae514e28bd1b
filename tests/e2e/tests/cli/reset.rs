//! A reset that cannot be carried out, and one that is taken back.

use serde_json::json;
use strandline_testkit::Dbms;

use crate::cli::pair::*;

const VIEW: &str = "CREATE VIEW names AS SELECT v FROM t";

#[test]
fn a_table_that_a_view_depends_on_is_refused_at_once() {
    let pair = Pair::new(Dbms::Postgres, UPSERT);
    pair.sync();
    pair.target.execute(VIEW);
    pair.run(&["reset", "--yes"]).exits(1).says("names").says("run --full");
    assert_has(&pair.sync(), json!({"kind": "incremental"}));
}

#[test]
fn a_pending_reset_can_be_taken_back() {
    let pair = Pair::new(Dbms::Postgres, UPSERT);
    pair.sync();
    pair.json(&["reset", "--yes"]);
    pair.target.execute(VIEW);
    pair.run(&["run"]).exits(1).says("names").says("reset --cancel");
    assert_has(&pair.json(&["reset", "--cancel"]), json!({"objects": ["t"]}));
    assert_has(&pair.json(&["reset", "--cancel"]), json!({"objects": []}));
    assert_has(&pair.sync(), json!({"kind": "incremental"}));
    pair.assert_equal();
}
