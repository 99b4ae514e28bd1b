use std::sync::Arc;

use async_trait::async_trait;
use strandline_config::Config;
use strandline_data::digest::long_hash;
use strandline_data::{Fault, Result};
use strandline_ports::{Configs, Versioned};

use crate::locks::Locks;

/// The one config that this process was started with.
pub(crate) struct OneConfig {
    pub(crate) current: Versioned,
    locks: Locks,
}

impl OneConfig {
    pub(crate) fn new(config: Config, locks: Locks) -> Self {
        // The debug form leaves out comments and layout, and masks secrets, so none can be guessed from the id.
        let id = long_hash(&format!("{config:?}"));
        Self { current: Versioned { id, config: Arc::new(config) }, locks }
    }
}

#[async_trait]
impl Configs for OneConfig {
    async fn current(&self) -> Result<Versioned> {
        Ok(self.current.clone())
    }

    async fn get(&self, id: &str) -> Result<Arc<Config>> {
        if id != self.current.id {
            return Err(Fault::permanent("the config has changed since this run began", "start a new run"));
        }
        Ok(self.current.config.clone())
    }

    fn schedules_are_live(&self) -> bool {
        self.locks.schedules_are_held()
    }
}
