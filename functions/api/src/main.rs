//! The HTTP API on Lambda.

fn main() {}
