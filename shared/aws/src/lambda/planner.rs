//! The plan function's four kinds of event.

use aws_lambda_events::sqs::SqsEvent;
use chrono::{DurationRound, TimeDelta};
use serde_json::{Value, json};
use strandline_data::{Fault, Instant, Result};
use strandline_model::QueueName;
use strandline_model::schedule::jobs;
use strandline_stored::format;
use tracing::{info, warn};

use super::Function;
use crate::schedules::Firing;

const DEAD_LETTER_QUEUE_SUFFIX: &str = "-dead-letters";

impl Function {
    pub(super) async fn on_planner_event(&self, event: Value, deadline: Instant) -> Result<Value> {
        if event.get("Records").is_some() {
            let event = serde_json::from_value(event)
                .map_err(|error| Fault::invalid(error, "send an event like those in events/"))?;
            return Ok(json!(if is_dead_letters(&event) {
                self.on_dead_letters(event).await
            } else {
                self.on_messages(QueueName::Plan, event, deadline).await
            }));
        }
        match format::decode("a schedule's event", &event.to_string())? {
            Firing::Job { name, due } => self.on_job(&name, &due).await,
            Firing::Sweep => {
                // One run that cannot be swept must not silence the alarm on stale objects.
                let swept = self.engine.watchdog().check_runs().await;
                self.report_freshness().await?;
                swept.map(|()| Value::Null)
            }
        }
    }

    /// Answers with the run, or with null for a job that has left the config.
    async fn on_job(&self, name: &str, due: &str) -> Result<Value> {
        let config = self.engine.ports.configs.current().await?.config;
        let Some(job) = jobs(&config.tasks).into_iter().find(|job| job.name == name) else {
            warn!(schedule = name, "the config has no such schedule; `strandline apply` removes it");
            return Ok(Value::Null);
        };
        let request = job.request_at(due_time(due, self.now()));
        let run = self.engine.runs().start(&request, &self.engine.ports.clock.new_id()).await?;
        info!(schedule = name, run = run.run_id, status = ?run.status, reason = run.reason, "schedule fired");
        Ok(json!(run))
    }
}

fn is_dead_letters(event: &SqsEvent) -> bool {
    let mut queues = event.records.iter().filter_map(|record| record.event_source_arn.as_deref());
    queues.any(|arn| arn.ends_with(DEAD_LETTER_QUEUE_SUFFIX))
}

/// MiniStack leaves Scheduler's placeholder in `due`. No schedule fires twice in a minute, so the minute serves.
fn due_time(due: &str, now: Instant) -> Instant {
    due.parse().unwrap_or_else(|_| now.duration_trunc(TimeDelta::minutes(1)).unwrap_or(now))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deliveries_of_one_firing_share_its_time() {
        let at = |text: &str| text.parse::<Instant>().unwrap();
        let late = at("2026-01-05T10:07:42.5Z");
        assert_eq!(due_time("2026-01-05T10:00:00Z", late), at("2026-01-05T10:00:00Z"));
        assert_eq!(due_time("<aws.scheduler.scheduled-time>", late), at("2026-01-05T10:07:00Z"));
    }
}
