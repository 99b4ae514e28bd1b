use std::path::Path;

use strandline_conformance::{DatabaseFixture, FilledByTarget, Result, source_suite, target_suite};
use strandline_sqlite::Sqlite;
use strandline_testkit::Database;

fn fresh() -> Result<(Sqlite, Database)> {
    let database = Database::sqlite();
    Ok((Sqlite::new(Path::new(&database.url()["sqlite:".len()..]))?, database))
}

target_suite!(
    as_target,
    fresh().map(|(sqlite, database)| DatabaseFixture { target: sqlite.target(), database })?
);

source_suite!(as_source, {
    let (sqlite, guard) = fresh()?;
    FilledByTarget { source: sqlite.source(), target: sqlite.target(), guard }
});
