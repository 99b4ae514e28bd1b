//! Holds a run of several objects to its `concurrency` across workers that share no memory.
//!
//! One object needs no slots, as its chunks go in that many lanes. Nor does a process with no deadline,
//! which limits itself.

use serde::{Deserialize, Serialize};
use strandline_model::{Instant, Result};

use crate::Engine;
use crate::dispatch::Call;
use crate::ports::Key;
use crate::state::keys;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Lease {
    holder: String,
    /// The holder's deadline, so that a crash frees the slot.
    until: Instant,
}

pub(super) struct Slot(Option<(Key, Lease)>);

impl Engine {
    /// `None` when all are taken.
    pub(super) async fn take_slot(&self, call: &Call<'_>) -> Result<Option<Slot>> {
        let Some(until) = call.deadline.filter(|_| call.run.objects > 1) else { return Ok(Some(Slot(None))) };
        let lease = Lease { holder: self.ports.clock.new_id(), until };
        let taken = self.store().list::<Lease>(&keys::slots(&call.run.id), None).await?;
        for key in (0..call.run.concurrency).map(|slot| keys::slot(&call.run.id, slot)) {
            if taken.iter().any(|slot| slot.key == key && slot.value.until > self.now()) {
                continue;
            }
            let take = |current: Option<&Lease>| {
                current
                    .is_none_or(|current| current.until <= self.now() && *current != lease)
                    .then(|| lease.clone())
            };
            if self.store().update(&key, take).await?.as_ref() == Some(&lease) {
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
        self.store().update(&key, free).await.map(drop)
    }
}
