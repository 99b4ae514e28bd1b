//! The fixture of a connector that is a SQL database.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use strandline_data::TableName;
use strandline_ports::Target;
use strandline_testkit::{Database, Dbms, Row};

use crate::{TableFixture, TargetFixture};

pub struct DatabaseFixture {
    pub target: Arc<dyn Target>,
    /// The fresh database that `target` writes to.
    pub database: Database,
}

#[async_trait]
impl TargetFixture for DatabaseFixture {
    fn target(&self) -> Arc<dyn Target> {
        self.target.clone()
    }

    async fn read(&self, table: &TableName, columns: &[&str]) -> Result<Vec<Row>> {
        if !self.database.tables().contains(&table.name) {
            return Ok(Vec::new());
        }
        let mark = if self.database.kind() == Dbms::Postgres { "\"" } else { "`" };
        let quote = |name: &str| format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)));
        let columns: Vec<String> = columns.iter().map(|name| quote(name)).collect();
        Ok(self.database.rows(&format!("SELECT {} FROM {}", columns.join(", "), quote(&table.name))))
    }
}

#[async_trait]
impl TableFixture for DatabaseFixture {
    async fn create_checked_items(&self) -> Result<()> {
        self.database.execute(
            "CREATE TABLE items (id bigint PRIMARY KEY, name text CHECK (name <> 'bad'), note text)",
        );
        Ok(())
    }
}
