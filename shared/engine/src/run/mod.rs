//! A run's life: admitted, opened, driven round by round, recovered, and ended.

pub(crate) mod advance;
mod end;
mod links;
mod recover;
pub(crate) mod start;
mod sweep;
