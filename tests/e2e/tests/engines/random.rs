//! Random values of every type through every pair. `STRANDLINE_TEST_SEED` draws other values.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use strandline_testkit::{Database, Dbms, Project, Row};

use crate::engines::samples::{Shape, types_of};

const ROWS: usize = 60;

/// Replaces the source's rows, and gives them.
fn refill(source: &Database, types: &[(&str, Shape)], random: &mut StdRng) -> Vec<Row> {
    let mut draw = |(_, shape): &(_, Shape)| (!random.random_ratio(1, 10)).then(|| shape.draw(random));
    let rows: Vec<Row> = (0..ROWS).map(|_| types.iter().map(&mut draw).collect()).collect();
    let literal = |(value, (_, shape)): (&Option<String>, &(_, Shape))| {
        value.as_ref().map_or("NULL".to_owned(), |value| shape.literal(source.kind(), value))
    };
    let values = |(id, row): (usize, &Row)| {
        format!("({id}, {})", row.iter().zip(types).map(literal).collect::<Vec<_>>().join(", "))
    };
    let values: Vec<String> = rows.iter().enumerate().map(values).collect();
    source.execute(&format!("DELETE FROM t; INSERT INTO t VALUES {}", values.join(", ")));
    rows
}

fn assert_holds(database: &Database, types: &[(&str, Shape)], expected: &[Row], context: &str) {
    for (at, (name, shape)) in types.iter().enumerate() {
        let shown = database
            .rows(&format!("SELECT {} FROM t ORDER BY id", shape.shown(database.kind(), &format!("c{at}"))));
        assert_eq!(shown.len(), expected.len(), "{context}");
        for (shown, expected) in shown.iter().zip(expected) {
            assert_eq!(
                shown[0].as_deref().map(|shown| shape.plain(shown)),
                expected[at],
                "{name}, {context}"
            );
        }
    }
}

fn from(system: Dbms) {
    let seed = std::env::var("STRANDLINE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, types, source) = (StdRng::seed_from_u64(seed), types_of(system), Database::new(system));
    let columns: Vec<String> =
        types.iter().enumerate().map(|(at, (name, _))| format!("c{at} {name}")).collect();
    source.execute(&format!("CREATE TABLE t (id int PRIMARY KEY, {})", columns.join(", ")));
    let by_insert = (Dbms::Mariadb, "?local-infile=false");
    for (to, options) in Dbms::ALL.map(|to| (to, "")).into_iter().chain([by_insert]) {
        let (target, context) = (Database::new(to), format!("{system:?} to {to:?}{options}, seed {seed}"));
        let project = Project::between(
            source.url(),
            &format!("{}{options}", target.url()),
            "objects: {t: {load: upsert}}",
        );
        // The first run takes the path of a full load, and the second that of an upsert.
        for count in ["inserted", "updated"] {
            let rows = refill(&source, &types, &mut random);
            assert_eq!(project.json(&["run"])["objects"][0][count], ROWS, "{context}");
            assert_holds(&target, &types, &rows, &context);
        }
        assert_eq!(project.json(&["run"])["objects"][0]["unchanged"], ROWS, "{context}");
        project.run(&["verify"]).success();
    }
}

#[test]
fn random_values_from_postgres_arrive_exact() {
    from(Dbms::Postgres);
}

#[test]
fn random_values_from_mariadb_arrive_exact() {
    from(Dbms::Mariadb);
}

#[test]
fn random_values_from_sqlite_arrive_exact() {
    from(Dbms::Sqlite);
}
