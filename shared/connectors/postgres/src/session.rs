//! Runs the shared target's steps, pipelined.

use std::pin::pin;

use async_trait::async_trait;
use futures::future::join;
use futures::{SinkExt, TryFutureExt};
use strandline_sql::{Reply, Session, SqlResult, Step};
use tokio_postgres::{Client, SimpleQueryMessage};

use crate::connect::Connection;
use crate::copy::Encoder;
use crate::errors::classify;
use crate::names::quote;

/// Sends the statements in one message. The server skips those after an error.
async fn execute(client: &Client, statements: &[Step]) -> SqlResult<Vec<Reply>> {
    let texts: Vec<&str> = statements
        .iter()
        .filter_map(|step| if let Step::Sql(sql) = step { Some(&**sql) } else { None })
        .collect();
    if texts.is_empty() {
        return Ok(Vec::new());
    }
    let (mut replies, mut rows) = (Vec::new(), Vec::new());
    for message in client.simple_query(&texts.join(";\n")).await.map_err(|error| classify(&error))? {
        match message {
            SimpleQueryMessage::Row(row) => {
                rows.push((0..row.len()).map(|at| row.get(at).map(str::to_owned)).collect())
            }
            SimpleQueryMessage::CommandComplete(affected) => {
                replies.push(Reply { affected, rows: std::mem::take(&mut rows) })
            }
            _ => {}
        }
    }
    Ok(replies)
}

impl Connection {
    /// A load is always in a transaction, so a failure makes the statements sent behind it fail too.
    async fn load(
        &mut self,
        before: &[Step],
        sql: String,
        mut encoder: Encoder<'_>,
        after: &[Step],
    ) -> SqlResult<Vec<Reply>> {
        let start = async {
            let statement = match self.prepared_copy(&sql) {
                Some(statement) => statement,
                None => self.prepare(&sql).await?,
            };
            Ok((self.copy_in(&statement).await?, statement))
        };
        let (replies, started) = join(execute(self, before), start.map_err(|error| classify(&error))).await;
        let (mut replies, (sink, statement)) = (replies?, started?);
        self.keep_copy(sql, statement);
        let mut sink = pin!(sink);
        while let Some(chunk) = encoder.next_chunk()? {
            sink.feed(chunk).await.map_err(|error| classify(&error))?;
        }
        let (copied, later) = join(sink.finish(), execute(self, after)).await;
        replies.push(Reply { affected: copied.map_err(|error| classify(&error))?, rows: Vec::new() });
        replies.extend(later?);
        Ok(replies)
    }
}

#[async_trait]
impl Session for Connection {
    async fn run(&mut self, steps: Vec<Step>) -> SqlResult<Vec<Reply>> {
        let is_load = |step: &Step| matches!(step, Step::Load { .. });
        let (mut replies, mut done) = (Vec::new(), 0);
        for (at, step) in steps.iter().enumerate() {
            let Step::Load { table, into, from, rows } = step else { continue };
            let end = steps[at + 1..].iter().position(is_load).map_or(steps.len(), |next| at + 1 + next);
            let encoder = Encoder::new(into, from, rows, self.currency())?;
            let columns: Vec<String> = into.iter().map(|column| quote(&column.name)).collect();
            let sql =
                format!("COPY {table} ({}) FROM STDIN (FORMAT {})", columns.join(", "), encoder.format());
            replies.extend(self.load(&steps[done..at], sql, encoder, &steps[at + 1..end]).await?);
            done = end;
        }
        replies.extend(execute(self, &steps[done..]).await?);
        Ok(replies)
    }

    fn recycle(self: Box<Self>) {
        Connection::recycle(*self);
    }
}
