//! The extract function on Lambda.

fn main() {}
