//! Results as people read them.

mod catalog;
mod page;
mod runs;

pub use catalog::{checks, discovered, previews};
pub use page::{grouped, harmless};
pub use runs::{history, run, run_summary, statuses};
