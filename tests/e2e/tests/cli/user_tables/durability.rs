//! Targets that may lose what they have committed.

use crate::cli::pair::*;

const COLUMNS: &str = "id INTEGER PRIMARY KEY, v VARCHAR(10), created_at TIMESTAMP, updated_at TIMESTAMP";

#[test]
fn commits_wait_for_the_disk_although_the_database_says_otherwise() {
    let pair = Pair::postgres(UPSERT);
    pair.target.execute(&format!("ALTER DATABASE {} SET synchronous_commit = off", pair.target.name()));
    pair.target.execute(&format!(
        "CREATE TABLE t ({COLUMNS}, how text DEFAULT current_setting('synchronous_commit'))"
    ));
    pair.sync();
    assert_eq!(pair.target.lines("SELECT DISTINCT how FROM t"), ["local"]);
}

/// The trigger undoes the batch of row 2 when row 3 arrives, as a failover to a standby that lags would.
#[test]
fn run_whose_batch_the_target_has_lost_does_not_succeed() {
    let pair = Pair::sqlite("");
    pair.set_task(&format!("commit_interval: 1\nconcurrency: 1\nobjects: {{t: {{{UPSERT}}}}}"));
    pair.target.execute(&format!(
        "CREATE TABLE t ({COLUMNS});
         CREATE TRIGGER loses AFTER INSERT ON t WHEN new.id = 3 BEGIN
             DELETE FROM t WHERE id = 2;
             DELETE FROM _strandline_receipts
             WHERE rowid = (SELECT max(rowid) FROM _strandline_receipts WHERE counts IS NOT NULL);
         END"
    ));
    pair.run(&["run"]).exits(1).says("has lost rows");
    pair.sync();
    pair.assert_equal();
}
