//! PostgreSQL as a source.

use std::sync::Arc;

use async_trait::async_trait;
use strandline_engine::ports::{ReadOptions, Reads, Rows, Source, Tz};
use strandline_model::Result;
use strandline_model::data::RecordBatch;
use strandline_model::query::{Checksum, DescribeOptions, Described, Listed, Probe, Query, Slice, Split};
use strandline_model::schema::Column;
use strandline_sql::{SqlRows, no_such_object};

use crate::database::PostgresDatabase;
use crate::{checksum, names, objects, probe};

pub struct PostgresSource {
    database: Arc<PostgresDatabase>,
    rows: SqlRows,
}

impl PostgresSource {
    pub fn new(database: Arc<PostgresDatabase>) -> Self {
        Self { rows: SqlRows::source(database.clone()), database }
    }
}

#[async_trait]
impl Rows for PostgresSource {
    async fn split(&self, query: &Query, rows_per_slice: u64, slices_max: usize) -> Result<Split> {
        self.rows.split(query, rows_per_slice, slices_max).await
    }

    async fn read<'a>(
        &'a self,
        query: &'a Query,
        slice: &'a Slice,
        options: ReadOptions,
    ) -> Result<Reads<'a>> {
        self.rows.read(query, slice, options).await
    }

    async fn lookup<'a>(
        &'a self,
        query: &'a Query,
        keys: &'a RecordBatch,
        options: ReadOptions,
    ) -> Result<Reads<'a>> {
        self.rows.lookup(query, keys, options).await
    }

    async fn checksum_scheme(&self, query: &Query) -> Result<Option<String>> {
        self.rows.checksum_scheme(query).await
    }

    async fn checksum(&self, query: &Query, slice: &Slice) -> Result<Option<Checksum>> {
        self.rows.checksum(query, slice).await
    }
}

#[async_trait]
impl Source for PostgresSource {
    async fn check(&self) -> Result<Vec<String>> {
        objects::check(&self.database).await
    }

    async fn list(&self) -> Result<Vec<Listed>> {
        objects::list(&self.database).await
    }

    async fn describe(&self, object: &str, _options: DescribeOptions) -> Result<Described> {
        for table in names::readings(object) {
            if let Some(described) = objects::describe(&self.database, &table).await? {
                return Ok(described);
            }
        }
        Err(no_such_object(object, &self.list().await?))
    }

    async fn probe(&self, object: &Described, cursor: Option<&Column>, zone: Option<Tz>) -> Result<Probe> {
        probe::probe(&self.database, object, cursor, zone).await
    }

    async fn fingerprint(&self, query: &Query) -> Result<Option<Checksum>> {
        checksum::of_versions(&self.database, &self.rows.scan(query).await?).await
    }
}
