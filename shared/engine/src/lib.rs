//! Plan, extract and merge, written against ports.
