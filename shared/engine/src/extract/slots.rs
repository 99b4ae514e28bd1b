//! Holds a run of several objects to its `concurrency` across workers that share no memory.
//!
//! One object needs no slots, as its chunks go in that many sequences side by side. Nor does a process with no deadline,
//! which limits itself.

use strandline_data::{Instant, Result};
use strandline_model::Lease;
use strandline_ports::Key;
use strandline_stored::keys;

use super::ExtractStep;

pub(super) struct Slot(Option<(Key, Lease)>);

impl ExtractStep<'_> {
    /// `None` when all are taken.
    pub(super) async fn take_slot(&self) -> Result<Option<Slot>> {
        let Some(until) = self.call.deadline.filter(|_| self.call.run.objects > 1) else {
            return Ok(Some(Slot(None)));
        };
        let lease = Lease { holder: self.engine.ports.clock.new_id(), until };
        let taken = self.engine.store().list::<Lease>(&keys::slots(&self.call.run.id), None).await?;
        for key in (0..self.call.run.concurrency).map(|slot| keys::slot(&self.call.run.id, slot)) {
            if taken.iter().any(|slot| slot.key == key && slot.value.until > self.engine.now()) {
                continue;
            }
            let take = |current: Option<&Lease>| {
                current
                    .is_none_or(|current| current.until <= self.engine.now() && *current != lease)
                    .then(|| lease.clone())
            };
            if self.engine.store().update(&key, take).await?.as_ref() == Some(&lease) {
                return Ok(Some(Slot(Some((key, lease)))));
            }
        }
        Ok(None)
    }

    pub(super) async fn free_slot(&self, slot: Slot) -> Result<()> {
        let Some((key, lease)) = slot.0 else { return Ok(()) };
        let free = |current: Option<&Lease>| {
            (current == Some(&lease)).then(|| Lease { holder: String::new(), until: Instant::UNIX_EPOCH })
        };
        self.engine.store().update(&key, free).await.map(drop)
    }
}
