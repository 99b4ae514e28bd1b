//! A seeded fault simulation of the real engine.
