//! CSV, Parquet and JSON Lines files as a target.
