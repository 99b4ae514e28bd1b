//! Config, schemas, windows and every decision, as pure functions: no I/O and no clock.

pub mod batch;
pub mod claim;
pub mod config;
pub mod cursor;
pub mod data;
pub mod decide;
pub mod endpoint;
pub mod fault;
pub mod fence;
pub mod format;
pub mod query;
pub mod record;
pub mod report;
pub mod request;
pub mod schedule;
pub mod schema;
pub mod sift;

pub use fault::{Fault, FaultKind, Result};

/// A moment in time. Always passed in, never read from the machine.
pub type Instant = chrono::DateTime<chrono::Utc>;
