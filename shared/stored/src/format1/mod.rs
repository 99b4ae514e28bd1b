//! Format 1. Users' data has these names, so none may change: where the code renames one, a `rename` keeps it.
//!
//! A field may be added with `#[serde(default)]`. Any other change needs a migration in [`crate::format`].

mod plan;
mod record;
mod run;
#[cfg(test)]
mod tests;
