use std::sync::Mutex;

use strandline_data::Instant;
use strandline_ports::Clock;

use crate::locked;

/// The machine's time. Its ids rise even within one millisecond, or when the time is set back.
#[derive(Default)]
pub struct SystemClock {
    ids: Mutex<ulid::Generator>,
}

impl Clock for SystemClock {
    fn now(&self) -> Instant {
        chrono::Utc::now()
    }

    fn new_id(&self) -> String {
        locked(&self.ids)
            .generate()
            .unwrap_or_else(|overflow| overflow.commit_overflow_increment())
            .to_string()
    }
}
