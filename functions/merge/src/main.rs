//! The merge function on Lambda.

fn main() {}
