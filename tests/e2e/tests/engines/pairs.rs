//! A small library's tables through every pair of databases.

use strandline_testkit::{Database, Dbms, Project};

use crate::engines::copy::every_pair;

const LIBRARY: &str = "
    CREATE TABLE books (id INTEGER PRIMARY KEY, title VARCHAR(80), price NUMERIC(6,2), published DATE, changed STAMP);
    CREATE TABLE shelves (room VARCHAR(9), place INTEGER, book INTEGER, PRIMARY KEY (room, place));
    CREATE TABLE visits (day DATE, note VARCHAR(20));
    CREATE VIEW titles AS SELECT title FROM books;
    INSERT INTO books VALUES (1, 'Größe, \"zwei\"', 12.25, '1851-10-18', '2024-01-05 10:00:00'),
        (2, '', 0.99, NULL, '2024-01-05 10:00:00'), (3, NULL, NULL, '9999-12-31', '2024-01-06 23:59:59'),
        (4, 'NULL', -1.01, '0001-01-01', '2024-01-01 00:00:00');
    INSERT INTO shelves VALUES ('east', 1, 1), ('east', 2, 2), ('east', 10, NULL), ('西', 1, 3);
    INSERT INTO visits VALUES ('2024-02-29', 'it''s'), ('2024-02-29', 'it''s'), (NULL, NULL)";

const CHANGES: &str = "
    UPDATE books SET title = '📦 ', changed = '2024-02-01 00:00:00' WHERE id = 2;
    INSERT INTO books VALUES (5, '007', 5.55, '2000-01-01', '2024-02-01 00:00:00');
    DELETE FROM books WHERE id = 4;
    DELETE FROM shelves WHERE place = 10";

fn contents(database: &Database) -> [Vec<String>; 3] {
    ["books", "shelves", "visits"].map(|table| {
        let mut rows: Vec<_> =
            database.rows(&format!("SELECT * FROM {table}")).iter().map(|row| format!("{row:?}")).collect();
        rows.sort();
        rows
    })
}

#[test]
fn a_library_and_its_changes_go_through_every_pair() {
    for (from, to) in every_pair() {
        let (source, target) = (Database::new(from), Database::new(to));
        source.execute(
            &LIBRARY.replace("STAMP", if from == Dbms::Postgres { "TIMESTAMP" } else { "DATETIME" }),
        );
        let keys = "objects: {'*': , books: {cursor: changed, deletes: hard}}";
        let project = Project::between(source.url(), target.url(), keys);
        let copied = || contents(&target).map(|rows| rows.join("\n").replace(".000000", ""));
        project.run(&["run"]).success();
        assert_eq!(copied(), contents(&source).map(|rows| rows.join("\n")), "{from:?} to {to:?}");

        source.execute(CHANGES);
        let run = project.json(&["run"]);
        let books =
            run["objects"].as_array().unwrap().iter().find(|object| object["kind"] == "incremental").unwrap();
        assert_eq!(["inserted", "updated", "deleted", "unchanged"].map(|count| books[count].clone()), [1; 4]);
        assert_eq!(copied(), contents(&source).map(|rows| rows.join("\n")), "{from:?} to {to:?}");
        assert!(!target.tables().contains(&"titles".to_owned()));
        project.run(&["verify"]).success();
    }
}
