//! The engine's ports, for one handle on an org.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use strandline_data::{Column, Instant, RecordBatch, Result};
use strandline_model::{DeleteLog, DescribeOptions, Described, Listed, Probe, Query, Slice, Split};
use strandline_ports::{ReadOptions, Reads, Rows, Source, Tz};
use tokio::sync::Mutex;

use crate::client::Client;
use crate::describe::{Object, Shape};
use crate::read::{self, Bookmark, Place};
use crate::settled::Settled;
use crate::{catalog, deletes, probe, rights};

/// By object, from its last describe on this connection.
pub type Shapes = Arc<Mutex<HashMap<String, Shape>>>;

pub struct Handle {
    pub client: Client,
    pub shapes: Shapes,
    pub settled: Arc<Settled>,
}

impl Handle {
    async fn object(&self, name: &str) -> Result<Object> {
        let object = Object::fetch(&self.client, name).await?;
        self.shapes.lock().await.insert(object.name.clone(), object.shape());
        Ok(object)
    }

    async fn shape(&self, name: &str) -> Result<Shape> {
        let known = self.shapes.lock().await.get(name).cloned();
        match known {
            Some(shape) => Ok(shape),
            None => Ok(self.object(name).await?.shape()),
        }
    }
}

#[async_trait]
impl Rows for Handle {
    async fn split(&self, query: &Query, _rows_per_slice: u64, _slices_max: usize) -> Result<Split> {
        read::split::plan(&self.client, query, self.shape(&query.object).await?).await
    }

    async fn read<'a>(
        &'a self,
        query: &'a Query,
        slice: &'a Slice,
        options: ReadOptions,
    ) -> Result<Reads<'a>> {
        Ok(read::rows(&self.client, query, Bookmark::of(slice)?, None, options))
    }

    async fn lookup<'a>(
        &'a self,
        query: &'a Query,
        keys: &'a RecordBatch,
        options: ReadOptions,
    ) -> Result<Reads<'a>> {
        read::lookup::rows(&self.client, query, self.shape(&query.object).await?, keys, options)
    }
}

#[async_trait]
impl Source for Handle {
    async fn check(&self) -> Result<Vec<String>> {
        let mut warnings = rights::warnings(&self.client).await?;
        warnings.extend(self.client.login.warning().await);
        Ok(warnings)
    }

    async fn list(&self) -> Result<Vec<Listed>> {
        catalog::list(&self.client).await
    }

    async fn describe(&self, object: &str, options: DescribeOptions) -> Result<Described> {
        let login = &self.client.login;
        let mut described = self.object(object).await?.described(login.origin.as_str(), options.blobs);
        described.instance = login.session(None).await?.org_id.clone();
        described.warnings.extend(login.warning().await);
        Ok(described)
    }

    async fn probe(&self, object: &Described, cursor: Option<&Column>, zone: Option<Tz>) -> Result<Probe> {
        if self.client.date().is_none() {
            self.object(&object.name).await?;
        }
        // A small run might need no further call on this handle, and would then succeed past the limit.
        self.client.within_limit()?;
        probe::probe(&self.client, &self.settled, &object.name, cursor, zone.unwrap_or(Tz::UTC)).await
    }

    async fn settled_until(&self, now: Instant) -> Result<Instant> {
        self.settled.until(&self.client, now).await
    }

    async fn delete_log(&self, object: &str, from: Instant, until: Instant) -> Result<DeleteLog> {
        deletes::log(&self.client, object, from, until).await
    }

    async fn abandon(&self, slice: &Slice) -> Result<()> {
        match Bookmark::of(slice)?.place {
            Place::Job(job) => job.abort(&self.client).await,
            Place::NewJob | Place::Rest(_) => Ok(()),
        }
    }

    fn api_calls(&self) -> Option<u64> {
        Some(self.client.calls())
    }
}
