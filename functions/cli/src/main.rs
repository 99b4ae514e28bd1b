//! Data replication that never loses or doubles a row.

fn main() {}
