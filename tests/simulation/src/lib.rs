//! A seeded fault simulation of the real engine.

pub mod shared;
pub mod twins;
