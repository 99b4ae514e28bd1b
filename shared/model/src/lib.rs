//! Config, schemas, windows and every decision, as pure functions.
