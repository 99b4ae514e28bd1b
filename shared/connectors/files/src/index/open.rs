//! Layers that are open, and kept so for later calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use strandline_data::{Fault, Result};

use super::layer::LayerFile;
use crate::threads::locked;

pub const RESTORE: &str = "restore it from a backup, or run `strandline reset` to deliver every row again";

pub struct OpenLayer {
    pub(super) file: Mutex<LayerFile>,
    pub(super) entries: u64,
    pub(super) location: String,
}

impl OpenLayer {
    pub(super) fn with<T>(&self, work: impl FnOnce(&LayerFile) -> rusqlite::Result<T>) -> Result<T> {
        work(&locked(&self.file)).map_err(|error| unreadable(&self.location, &error))
    }
}

pub(super) fn unreadable(location: &str, error: &rusqlite::Error) -> Fault {
    match error.sqlite_error_code() {
        Some(rusqlite::ErrorCode::DiskFull) => scratch_fault(error),
        _ => Fault::permanent(format!("{location} cannot be read ({error})"), RESTORE),
    }
}

pub(super) fn scratch_fault(error: &impl std::fmt::Display) -> Fault {
    Fault::permanent(
        format!("could not build the index of delivered rows in {}: {error}", std::env::temp_dir().display()),
        "make room there, or set TMPDIR to a folder that has some",
    )
}

/// By name. It spares later batches and flushes the download.
#[derive(Default)]
pub struct OpenLayers(pub(super) Mutex<HashMap<String, Arc<OpenLayer>>>);
