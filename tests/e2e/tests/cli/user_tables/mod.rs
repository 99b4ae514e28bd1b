//! Loads into tables that the user made, or has changed.
