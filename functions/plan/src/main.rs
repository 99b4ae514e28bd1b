//! The plan function on Lambda.

fn main() {}
