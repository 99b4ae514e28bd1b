//! Runs statements and loads on one connection.

use async_trait::async_trait;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, Row};
use strandline_sql::{Reply, Session, SqlResult, Step};

use crate::decode::to_text;
use crate::error::{ROW_TOO_LARGE, classify};
use crate::load::Load;

pub struct Connection {
    pub connection: Conn,
    pub allows_infile: bool,
}

#[async_trait]
impl Session for Connection {
    async fn run(&mut self, steps: Vec<Step>) -> SqlResult<Vec<Reply>> {
        let mut replies = Vec::with_capacity(steps.len());
        for step in steps {
            replies.push(match step {
                Step::Sql(sql) => statement(&mut self.connection, &sql).await.map_err(classify)?,
                Step::Load { table, into, from, rows } => {
                    Load::new(&table, &into, &from, &rows)?
                        .run(&mut self.connection, self.allows_infile)
                        .await?;
                    Reply { affected: rows.num_rows() as u64, rows: Vec::new() }
                }
            });
        }
        Ok(replies)
    }

    fn recycle(self: Box<Self>) {}
}

async fn statement(connection: &mut Conn, sql: &str) -> Result<Reply, Error> {
    let rows: Vec<Row> = match connection.query(sql).await {
        // InnoDB refuses a table whose fullest row would not fit a page. Told not to, it refuses only
        // such rows. MySQL wants a right for this setting, so it waits until it is needed.
        Err(Error::Server(error)) if error.code == ROW_TOO_LARGE && is_ddl(sql) => {
            connection.query_drop("SET innodb_strict_mode = OFF").await?;
            connection.query(sql).await?
        }
        rows => rows?,
    };
    let cells = |row: Row| row.unwrap_raw().iter().map(|cell| cell.as_ref().and_then(to_text)).collect();
    Ok(Reply { affected: connection.affected_rows(), rows: rows.into_iter().map(cells).collect() })
}

fn is_ddl(sql: &str) -> bool {
    sql.starts_with("CREATE") || sql.starts_with("ALTER")
}
