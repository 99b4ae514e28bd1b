//! The shared suites.

use std::sync::Arc;

use strandline_conformance::{
    FilledByTarget, Result, TableFixture, TargetFixture, async_trait, source_suite, target_suite,
};
use strandline_engine::ports::Target;
use strandline_model::schema::TableName;

use crate::{Fixture, fresh};

#[async_trait]
impl TargetFixture for Fixture {
    fn target(&self) -> Arc<dyn Target> {
        self.postgres.target()
    }

    async fn read(&self, table: &TableName, columns: &[&str]) -> Result<Vec<Vec<Option<String>>>> {
        if !self.database.tables().contains(&table.name) {
            return Ok(Vec::new());
        }
        let quote = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
        let columns: Vec<String> = columns.iter().map(|name| quote(name)).collect();
        Ok(self.database.rows(&format!("SELECT {} FROM {}", columns.join(", "), quote(&table.name))))
    }
}

#[async_trait]
impl TableFixture for Fixture {
    async fn create_checked_items(&self) -> Result<()> {
        self.database.execute(
            "CREATE TABLE items (id bigint PRIMARY KEY, name text CHECK (name <> 'bad'), note text)",
        );
        Ok(())
    }
}

target_suite!(target, fresh()?);
source_suite!(source, {
    let Fixture { postgres, database } = fresh()?;
    FilledByTarget { source: postgres.source(), target: postgres.target(), guard: database }
});
