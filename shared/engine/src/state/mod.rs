//! What the engine keeps in the state store, and under which keys.

pub(crate) mod chunk;
pub(crate) mod keys;
pub(crate) mod object;
pub(crate) mod plan;
pub(crate) mod run;
mod store;

pub(crate) use store::Store;
