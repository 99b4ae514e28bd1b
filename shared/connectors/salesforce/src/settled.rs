//! How far the org is settled: the time before which every transaction has ended.

use chrono::TimeDelta;
use serde::Deserialize;
use strandline_data::{Instant, Result};
use tokio::sync::Mutex;

use crate::client::{Client, encoded};
use crate::deletes::Stamp;

/// The answer is about the org's whole server, so it is asked of an object that every org has.
const RESOURCE: &str = "sobjects/User/updated/";
/// The span that is asked about, and that counts as unsettled where the org does not answer.
const SPAN: TimeDelta = TimeDelta::hours(1);
/// An older answer is just as safe, but makes a run read more rows again.
const ANSWER_LIFE: TimeDelta = TimeDelta::minutes(1);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Updated {
    latest_date_covered: Option<Stamp>,
}

#[derive(Clone, Copy)]
struct Answer {
    asked_at: Instant,
    until: Instant,
}

/// The last answer, which the objects on one connection share.
#[derive(Default)]
pub struct Settled(Mutex<Option<Answer>>);

impl Settled {
    pub async fn until(&self, client: &Client, now: Instant) -> Result<Instant> {
        let mut last = self.0.lock().await;
        let answer = match last.filter(|answer| (now - answer.asked_at).abs() < ANSWER_LIFE) {
            Some(answer) => answer,
            None => *last.insert(Answer { asked_at: now, until: ask(client, now).await? }),
        };
        Ok(answer.until.min(now))
    }
}

/// `latestDateCovered` stays at the start of a long transaction until it ends.
async fn ask(client: &Client, now: Instant) -> Result<Instant> {
    let [start, end] = [now - SPAN, now].map(|bound| encoded(&bound.to_rfc3339()));
    let covered = match client.get::<Updated>(&format!("{RESOURCE}?start={start}&end={end}")).await {
        Ok(updated) => updated.latest_date_covered,
        Err(failure) => failure.lasting().map(|_| None)?,
    };
    Ok(covered.map_or(now - SPAN, |Stamp(covered)| covered))
}
