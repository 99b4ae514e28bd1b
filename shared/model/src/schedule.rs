//! When a schedule fires.

#[derive(Debug, Clone, PartialEq)]
pub struct Schedule {}
