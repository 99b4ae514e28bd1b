//! A seeded fault simulation of the real engine. See `docs/simulation.md`.

mod dice;
pub mod history;
pub mod scale;
pub mod shared;
pub mod twins;
mod world;
