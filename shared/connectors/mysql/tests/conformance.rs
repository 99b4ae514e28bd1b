use std::path::PathBuf;
use std::sync::Arc;

use strandline_conformance::{
    FilledByTarget, Result, TableFixture, TargetFixture, async_trait, source_suite, target_suite,
};
use strandline_engine::ports::Target;
use strandline_model::endpoint::{Secret, Server};
use strandline_model::schema::TableName;
use strandline_mysql::Mysql;
use strandline_testkit::{Database, Row};

struct Fresh {
    mysql: Mysql,
    database: Database,
}

impl Fresh {
    fn new(options: &str) -> Result<Self> {
        let database = Database::mariadb();
        let url = Secret::new(format!("{}{options}", database.url()));
        let server = Server { url, password: None, ca_bundle: None, base_dir: PathBuf::new() };
        Ok(Self { mysql: Mysql::new(&server)?, database })
    }
}

#[async_trait]
impl TargetFixture for Fresh {
    fn target(&self) -> Arc<dyn Target> {
        self.mysql.target()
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

target_suite!(by_load_data, Fresh::new("")?);

target_suite!(by_insert, Fresh::new("?local-infile=false&ssl-mode=disabled")?);

source_suite!(as_source, {
    let fresh = Fresh::new("")?;
    FilledByTarget { source: fresh.mysql.source(), target: fresh.mysql.target(), guard: fresh }
});
