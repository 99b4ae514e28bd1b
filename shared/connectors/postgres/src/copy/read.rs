//! Streams a statement's rows through `COPY ... TO STDOUT`.

use std::pin::Pin;

use futures::future::try_join;
use futures::{StreamExt, TryStreamExt, stream};
use strandline_engine::ports::{Page, ReadOptions};
use strandline_model::Result;
use strandline_sql::{Pages, Select};
use tokio_postgres::CopyOutStream;

use super::decode::Decoder;
use crate::connect::Connection;
use crate::errors::fault;
use crate::types::is_spelt_by_zone;

struct Reading {
    connection: Connection,
    messages: Pin<Box<CopyOutStream>>,
    decoder: Decoder,
    is_in_utc: bool,
}

pub async fn select(connection: Connection, select: Select, options: ReadOptions) -> Result<Pages> {
    // Two servers must spell a range of stamps alike, but a `where` keeps the zone that its author knows.
    let is_in_utc = !select.has_written_filter && select.stored.iter().any(is_spelt_by_zone);
    let set_zone =
        async { if is_in_utc { connection.batch_execute("SET TimeZone = 'UTC'").await } else { Ok(()) } };
    let sql = format!("COPY ({}) TO STDOUT (FORMAT binary)", select.sql);
    let ((), messages) =
        try_join(set_zone, connection.copy_out(&sql)).await.map_err(|error| fault(&error))?;
    let reading = Reading {
        connection,
        messages: Box::pin(messages),
        decoder: Decoder::new(&select, options),
        is_in_utc,
    };
    let next = |reading: Option<Reading>| async move {
        let Some(reading) = reading else { return Ok(None) };
        reading.next_page().await
    };
    Ok(stream::try_unfold(Some(reading), next).boxed())
}

impl Reading {
    /// The next page, and the reading if it goes on.
    async fn next_page(mut self) -> Result<Option<(Page, Option<Self>)>> {
        while let Some(message) = self.messages.try_next().await.map_err(|error| fault(&error))? {
            self.decoder.push(&message)?;
            if self.decoder.page.is_full() {
                return Ok(Some((self.decoder.page.take()?, Some(self))));
            }
        }
        drop(self.messages);
        if !self.is_in_utc || self.connection.batch_execute("RESET TimeZone").await.is_ok() {
            self.connection.recycle();
        }
        if self.decoder.page.is_empty() { Ok(None) } else { Ok(Some((self.decoder.page.take()?, None))) }
    }
}
