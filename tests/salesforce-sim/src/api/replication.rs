//! getDeleted and getUpdated.

use chrono::{DateTime, TimeDelta, Timelike, Utc};
use serde_json::json;

use crate::Org;
use crate::http::{Outcome, Reply, Request};
use crate::values::rest_stamp;

fn whole_minute(instant: DateTime<Utc>) -> DateTime<Utc> {
    instant - TimeDelta::new(instant.second().into(), instant.nanosecond()).unwrap_or_default()
}

impl Org {
    pub(super) fn deleted(&self, name: &str, request: &Request) -> Outcome {
        let object = self.found(name)?;
        if !object.replicateable {
            return Err(Reply::error(400, "INVALID_TYPE", format!("sObject type {name} is not replicable")));
        }
        let (start, end) = self.bounds(request)?;
        // A start before the log's own succeeds, with entries missing.
        let earliest = (self.now() - TimeDelta::days(15)).max(self.log_starts.unwrap_or_default());
        let entries = object.delete_log.iter().filter(|(_, at)| (start.max(earliest)..end).contains(at));
        let records: Vec<_> =
            entries.map(|(id, at)| json!({"id": id, "deletedDate": rest_stamp(*at)})).collect();
        Ok(Reply::json(
            200,
            json!({
                "deletedRecords": records,
                "earliestDateAvailable": rest_stamp(earliest),
                "latestDateCovered": self.covered(end),
            }),
        ))
    }

    /// Every org has users. These never change.
    pub(super) fn updated_users(&self, request: &Request) -> Outcome {
        let (_, end) = self.bounds(request)?;
        Ok(Reply::json(200, json!({"ids": [], "latestDateCovered": self.covered(end)})))
    }

    fn bounds(&self, request: &Request) -> Outcome<(DateTime<Utc>, DateTime<Utc>)> {
        let refusal = |message| Reply::error(400, "INVALID_REPLICATION_DATE", message);
        let bound = |name| request.parameter(name)?.parse().ok().map(whole_minute);
        let (start, end) =
            bound("start").zip(bound("end")).ok_or_else(|| refusal("start and end must be dates"))?;
        if end - start <= TimeDelta::minutes(1) {
            return Err(refusal("startDate must be more than one minute before endDate"));
        } else if self.now() - start > TimeDelta::days(30) {
            return Err(refusal("startDate cannot be more than 30 days ago"));
        }
        Ok((start, end))
    }

    fn covered(&self, end: DateTime<Utc>) -> String {
        rest_stamp(end.min(whole_minute(self.transaction_began.unwrap_or_else(|| self.now()))))
    }
}
