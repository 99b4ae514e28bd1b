use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::Duration;

use chrono::TimeDelta;
use futures::channel::oneshot;
use strandline_data::Instant;
use strandline_ports::Clock;

use crate::shared::Shared;

/// A span, or a moment counted from 1970.
pub type Micros = i64;

pub const SECOND: Micros = 1_000_000;
const START: Micros = 1_767_225_600 * SECOND;

/// Time stands still until the executor moves it to the next sleeper.
#[derive(Default)]
pub struct VirtualClock {
    elapsed: AtomicI64,
    serial: AtomicU64,
    sleepers: Shared<BTreeMap<(Micros, u64), oneshot::Sender<()>>>,
}

impl VirtualClock {
    pub fn micros(&self) -> Micros {
        START + self.elapsed()
    }

    pub fn elapsed(&self) -> Micros {
        self.elapsed.load(Relaxed)
    }

    pub fn instant(micros: Micros) -> Instant {
        Instant::UNIX_EPOCH + TimeDelta::microseconds(micros)
    }

    pub fn after(&self, delay: Duration) -> Micros {
        self.micros() + delay.as_micros() as Micros
    }

    pub async fn sleep(&self, span: Micros) {
        let (wake, woken) = oneshot::channel();
        self.sleepers.lock().insert((self.micros() + span, self.serial.fetch_add(1, Relaxed)), wake);
        // The sender is dropped only with the clock.
        let _ = woken.await;
    }

    pub fn next_wake(&self) -> Option<Micros> {
        self.sleepers.lock().first_key_value().map(|((at, _), _)| *at)
    }

    /// Wakes one sleeper at most. Time always moves, so that no two events share a moment.
    pub fn advance_to(&self, moment: Micros) {
        self.elapsed.store((moment - START).max(self.elapsed() + 1), Relaxed);
        if let Some(first) = self.sleepers.lock().first_entry().filter(|first| first.key().0 <= moment) {
            // A sleeper that was killed no longer listens.
            let _ = first.remove().send(());
        }
    }
}

impl Clock for VirtualClock {
    fn now(&self) -> Instant {
        Self::instant(self.micros())
    }

    fn new_id(&self) -> String {
        ulid::Ulid::from_parts((self.micros() / 1000) as u64, self.serial.fetch_add(1, Relaxed).into())
            .to_string()
    }
}
