//! The source against the simulator, through the engine's ports.

mod bulk;
mod catalog;
mod conformance;
mod harness;
mod login;
mod rest;
