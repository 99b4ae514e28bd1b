use std::path::Path;
use std::sync::Arc;

use strandline_conformance::{
    FilledByTarget, Result, TableFixture, TargetFixture, async_trait, source_suite, target_suite,
};
use strandline_engine::ports::Target;
use strandline_model::schema::TableName;
use strandline_sqlite::Sqlite;
use strandline_testkit::{Database, Row};

struct Fresh {
    database: Database,
    sqlite: Sqlite,
}

impl Fresh {
    fn new() -> Result<Self> {
        let database = Database::sqlite();
        Ok(Self { sqlite: Sqlite::new(Path::new(&database.url()["sqlite:".len()..]))?, database })
    }
}

#[async_trait]
impl TargetFixture for Fresh {
    fn target(&self) -> Arc<dyn Target> {
        self.sqlite.target()
    }

    async fn read(&self, table: &TableName, columns: &[&str]) -> Result<Vec<Row>> {
        if !self.database.tables().contains(&table.name) {
            return Ok(Vec::new());
        }
        let quote = |name: &&str| format!("`{}`", name.replace('`', "``"));
        let list = columns.iter().map(quote).collect::<Vec<_>>().join(", ");
        Ok(self.database.rows(&format!("SELECT {list} FROM {}", quote(&table.name.as_str()))))
    }
}

#[async_trait]
impl TableFixture for Fresh {
    async fn create_checked_items(&self) -> Result<()> {
        self.database.execute(
            "CREATE TABLE items (id bigint PRIMARY KEY, name text CHECK (name <> 'bad'), note text)",
        );
        Ok(())
    }
}

target_suite!(as_target, Fresh::new()?);

source_suite!(as_source, {
    let fresh = Fresh::new()?;
    FilledByTarget { source: fresh.sqlite.source(), target: fresh.sqlite.target(), guard: fresh }
});
