//! An excluded column's values appear nowhere. A target gets its rows from the stage alone.

use super::{Verdict, require};
use crate::history::setup::SECRET_VALUE;
use crate::world::Event;

pub fn check(event: &Event<'_>) -> Verdict {
    let leaks = match event {
        Event::Staged { parts, .. } => {
            parts.iter().any(|part| String::from_utf8_lossy(part).contains(SECRET_VALUE))
        }
        Event::StateWritten { body, .. } => body.contains(SECRET_VALUE),
        _ => false,
    };
    require!(!leaks, WithheldStaysWithheld, "an excluded value was staged or stored");
    Ok(())
}
