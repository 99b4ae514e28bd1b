//! Values in Arrow batches: reading, building, spelling and fingerprinting them.

pub mod array;
mod batches;
mod builder;
pub mod calendar;
pub mod conform;
pub mod decimal;
pub mod digest;
pub mod keys;
pub mod respell;
pub mod text;
mod value;

pub use arrow::record_batch::RecordBatch;
pub use batches::{arrays_of, bytes_in, with_columns};
pub use builder::BatchBuilder;
pub use value::{ColumnView, Value, views};
