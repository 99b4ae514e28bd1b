//! SQLite as a source and a target.
