//! The SQL that PostgreSQL, MySQL and SQLite share.
//!
//! A connector implements [`Dialect`], [`Database`] and [`Session`], and gets a whole target and the row
//! half of a source from this crate.

mod catalog;
mod dialect;
mod driver;
mod pages;
mod rows;
mod scan;
mod split;
mod table;
mod target;

pub use catalog::{describe, no_such_object, query};
pub use dialect::{Dialect, Lock, Swap};
pub use driver::{Database, Pages, Reply, Select, Session, SqlError, SqlResult, Step};
pub use pages::PageBuilder;
pub use rows::SqlRows;
pub use scan::Scan;
pub use split::{Cuts, Sample, walk};
pub use table::{Fill, Table};
pub use target::SqlTarget;
