//! Other tests trust the kit to report what the servers say.

use strandline_testkit::{Database, Dbms};

#[test]
fn every_database_gives_rows_as_text_and_hides_open_transactions() {
    for database in Dbms::ALL.map(Database::new) {
        database.execute("CREATE TABLE t (a int, b text); INSERT INTO t VALUES (1, 'é📦'), (2, NULL)");
        let other = database.session();
        other.execute("BEGIN; INSERT INTO t VALUES (3, '')");
        assert_eq!(database.lines("SELECT * FROM t ORDER BY a"), ["1|é📦", "2|NULL"]);
        other.execute("COMMIT");
        assert_eq!(database.count("t"), 3);
        assert_eq!(database.tables(), ["t"]);
    }
}

#[test]
fn a_failure_in_a_later_statement_is_reported() {
    for database in Dbms::ALL.map(Database::new) {
        for first in ["SELECT 1", "CREATE TABLE t (a int)"] {
            let error = database.try_rows(&format!("{first}; SELECT * FROM absent")).unwrap_err();
            assert!(error.contains("absent"), "{:?}: {error}", database.kind());
        }
    }
}
