//! The command line, and the engine's rules as a user meets them through it.

mod backfill;
mod bad_rows;
mod changes;
mod choices;
mod commands;
mod continuous;
mod deletes;
mod drift;
mod mistakes;
mod pair;
mod refresh;
mod requests;
mod settings;
mod stored;
mod user_tables;
mod verify;
mod withheld;
