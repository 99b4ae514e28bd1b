//! The one place where connectors are chosen.
#![allow(dead_code)]

use std::sync::Arc;

use strandline_engine::ports::{Source, Target};
use strandline_model::Result;
use strandline_model::endpoint::Endpoint;

use crate::Registry;

/// Makes a new handle for each caller, because a source's handle counts its own API calls.
type Sources = Box<dyn Fn() -> Arc<dyn Source> + Send + Sync>;

pub(crate) struct Connector {
    sources: Option<Sources>,
    target: Option<Arc<dyn Target>>,
}

impl Connector {
    pub fn choose(_endpoint: &Endpoint, registry: &Registry) -> Result<Self> {
        let _ = &registry.state;
        Err(strandline_model::Fault::bug("this connector is not hooked in yet"))
    }

    pub fn source(&self) -> Option<Arc<dyn Source>> {
        self.sources.as_ref().map(|source| source())
    }

    pub fn target(&self) -> Option<Arc<dyn Target>> {
        self.target.clone()
    }
}
