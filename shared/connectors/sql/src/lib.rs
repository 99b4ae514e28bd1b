//! The SQL that PostgreSQL, MySQL and SQLite share.
//!
//! A connector implements [`Dialect`], [`Database`], [`Session`] and [`Objects`], and gets a whole source
//! and a whole target from this crate.

mod catalog;
mod dialect;
mod driver;
mod ordered;
mod pages;
mod respelling;
mod rows;
mod scan;
mod source;
mod split;
mod table;
mod target;

pub use catalog::{describe, no_such_object, query};
pub use dialect::{Dialect, Lock, Swap};
pub use driver::{Database, Pages, Reply, Select, Session, SqlError, SqlResult, Step};
pub use pages::PageBuilder;
pub use rows::SqlRows;
pub use scan::Scan;
pub use source::Objects;
pub use split::{Cuts, Sample, walk};
pub use table::{Fill, Hooks, Table};
pub use target::SqlTarget;
