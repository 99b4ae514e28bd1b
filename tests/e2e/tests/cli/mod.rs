//! The command line, and the engine's rules as a user meets them through it.

mod audit;
mod backfill;
mod bad_rows;
mod changes;
mod choices;
mod commands;
mod continuous;
mod deletes;
mod drift;
mod integer_cursors;
mod mistakes;
mod pair;
mod refresh;
mod requests;
mod reset;
mod settings;
mod sources;
mod stored;
mod user_tables;
mod verify;
mod withheld;
