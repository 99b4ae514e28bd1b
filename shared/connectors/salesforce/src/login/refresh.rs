//! The refresh token flow. With rotation each token works once, and a second use revokes the whole grant.

use std::time::Duration;

use strandline_config::endpoint::RefreshToken;
use strandline_data::{Fault, Result, Secret};
use xxhash_rust::xxh3::xxh3_64;

use super::lock::Lock;
use super::{Login, TokenReply};

const STORE_RETRIES: u32 = 4;
const STORE_PAUSE: Duration = Duration::from_millis(500);

/// A rotated token that only this process has.
pub struct Unstored {
    /// What the config still gives.
    spent: Secret,
    live: Secret,
    warning: String,
}

impl Login {
    /// Says so if the grant will be lost when this process ends.
    pub async fn warning(&self) -> Option<String> {
        self.unstored.lock().await.as_ref().map(|unstored| unstored.warning.clone())
    }

    pub(super) async fn refresh(&self, token: &RefreshToken, secret: Option<&Secret>) -> Result<TokenReply> {
        // By client app, since two connections can reach one token through different URLs and references.
        let name = format!("{:016x}", xxh3_64(self.endpoint.client_id.expose().as_bytes()));
        let lock = Lock::acquire(&*self.state, &*self.clock, name).await?;
        let reply = self.spend(token, secret).await;
        lock.release().await;
        reply
    }

    async fn spend(&self, token: &RefreshToken, secret: Option<&Secret>) -> Result<TokenReply> {
        let mut unstored = self.unstored.lock().await;
        let stored = match token {
            RefreshToken::Stored(reference) => self.secrets.read(reference).await?,
            RefreshToken::Literal(token) => token.clone(),
        };
        let live = unstored.as_ref().filter(|held| held.spent == stored).map_or(&stored, |held| &held.live);
        let grant = [("grant_type", "refresh_token"), ("refresh_token", live.expose().trim())];
        let mut reply = self.request_as_client(&grant, secret).await?;
        let live = reply.refresh_token.take().map_or_else(|| live.clone(), Secret::new);
        *unstored = None;
        if live.expose().trim() != stored.expose().trim()
            && let Err(Fault { cause, .. }) = self.store(token, &live).await
        {
            let warning = format!(
                "the org rotated the refresh token and the new one could not be stored ({cause}), so the next \
                 log-in will be refused; authorize the client app again and keep `refresh_token` in a writable \
                 ${{file:...}} or ${{secret:...}}"
            );
            tracing::warn!("{warning}");
            *unstored = Some(Unstored { spent: stored, live, warning });
        }
        Ok(reply)
    }

    async fn store(&self, place: &RefreshToken, live: &Secret) -> Result<()> {
        let RefreshToken::Stored(reference) = place else {
            return Err(Fault::invalid("the old one is written in the config itself", "use a reference"));
        };
        for _ in 0..STORE_RETRIES {
            match self.secrets.write(reference, live).await {
                Err(fault) if fault.is_transient() => tokio::time::sleep(STORE_PAUSE).await,
                outcome => return outcome,
            }
        }
        self.secrets.write(reference, live).await
    }
}
