//! A lease in the state store, so that one worker at a time spends a refresh token. It holds no secret.

use std::time::Duration;

use chrono::TimeDelta;
use strandline_data::{Fault, Result};
use strandline_model::Lease;
use strandline_ports::{Clock, Item, Key, State};
use strandline_stored::Stored;

const LEASE: TimeDelta = TimeDelta::seconds(60);
const POLL: Duration = Duration::from_millis(200);
/// Long enough for a dead holder's lease to run out.
const POLLS_MAX: u32 = 400;

pub struct Lock<'a> {
    state: &'a dyn State,
    key: Key,
    version: u64,
}

impl<'a> Lock<'a> {
    pub async fn acquire(state: &'a dyn State, clock: &dyn Clock, name: String) -> Result<Self> {
        let mut lock = Self { state, key: Key::new("salesforce-login", name), version: 0 };
        let holder = clock.new_id();
        for _ in 0..POLLS_MAX {
            let item = state.get(&lock.key).await?;
            lock.version = item.as_ref().map_or(0, |item| item.version);
            let lease: Option<Lease> =
                item.map_or(Ok(None), |item| Stored::decode("a log-in lock", &item.body))?;
            match lease.filter(|lease| lease.until > clock.now()) {
                Some(lease) if lease.holder == holder => return Ok(lock),
                Some(_) => tokio::time::sleep(POLL).await,
                // The next read tells who won, even if this write lost its reply.
                None => {
                    lock.write(Some(Lease { holder: holder.clone(), until: clock.now() + LEASE })).await?
                }
            }
        }
        Err(Fault::transient(
            "other workers have kept the refresh token busy for too long",
            "client credentials or a JWT need no turns, so prefer one of those",
        ))
    }

    /// A lock that cannot be released runs out by itself.
    pub async fn release(self) {
        if let Err(fault) = self.write(None).await {
            tracing::warn!(%fault, "the log-in lock was not released");
        }
    }

    async fn write(&self, lease: Option<Lease>) -> Result<()> {
        let body = lease.encode()?;
        self.state
            .put(Item { key: self.key.clone(), version: self.version + 1, body, expires: None })
            .await?;
        Ok(())
    }
}
