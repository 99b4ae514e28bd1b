//! A stack's configs, kept in its state. A text is named by its content and never changes,
//! so a run that holds the name keeps its config whatever is applied later.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use strandline_config::Config;
use strandline_data::digest::long_hash;
use strandline_data::{Fault, Instant, Result};
use strandline_ports::{Configs, Item, Key, State, Versioned};
use strandline_stored::format;
use tokio::sync::Mutex;

const PARTITION: &str = "stack-config";
const CURRENT: &str = "current";

/// Which text new runs use.
#[derive(Serialize, Deserialize)]
pub(crate) struct Applied {
    pub id: String,
    pub at: Instant,
}

pub struct StoredConfigs {
    state: Arc<dyn State>,
    parsed: Mutex<HashMap<String, Arc<Config>>>,
}

impl StoredConfigs {
    pub fn new(state: Arc<dyn State>) -> Self {
        Self { state, parsed: Mutex::default() }
    }

    pub(crate) async fn applied(&self) -> Result<Option<Applied>> {
        self.read(CURRENT).await
    }

    /// The text goes first, so that the current name never points at nothing.
    pub(crate) async fn store(&self, text: &str, at: Instant) -> Result<()> {
        let id = long_hash(text);
        self.write(&id, &text).await?;
        self.write(CURRENT, &Applied { id, at }).await
    }

    async fn read<T: DeserializeOwned>(&self, sort: &str) -> Result<Option<T>> {
        let item = self.state.get(&Key::new(PARTITION, sort)).await?;
        item.map(|item| format::decode("the stack's config", &item.body)).transpose()
    }

    async fn write(&self, sort: &str, body: &impl Serialize) -> Result<()> {
        let item =
            Item { key: Key::new(PARTITION, sort), version: 1, body: format::encode(body)?, expires: None };
        self.state.put_all(vec![item]).await
    }
}

#[async_trait]
impl Configs for StoredConfigs {
    async fn current(&self) -> Result<Versioned> {
        let Applied { id, .. } = self.applied().await?.ok_or_else(|| {
            Fault::not_found("the stack has no config yet", "store one with `strandline apply --stack NAME`")
        })?;
        Ok(Versioned { config: self.get(&id).await?, id })
    }

    async fn get(&self, id: &str) -> Result<Arc<Config>> {
        let mut parsed = self.parsed.lock().await;
        if let Some(config) = parsed.get(id) {
            return Ok(config.clone());
        }
        let text: String = self.read(id).await?.ok_or_else(|| {
            Fault::permanent(
                format!("the config {id} is gone from the stack's state"),
                "store it again with `strandline apply --stack NAME`",
            )
        })?;
        let config = Arc::new(Config::from_stored(&text)?);
        parsed.insert(id.to_owned(), config.clone());
        Ok(config)
    }

    fn schedules_are_live(&self) -> bool {
        true
    }
}
