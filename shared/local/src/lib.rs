//! State, queue and stage for one process.
