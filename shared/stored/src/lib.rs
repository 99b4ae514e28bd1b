//! Everything that Strandline stores or sends, as it is written, and the migrations between its versions.

pub mod batch;
pub mod format;
mod format1;
mod frozen;
pub mod keys;

pub use frozen::{Stored, as_frozen};
