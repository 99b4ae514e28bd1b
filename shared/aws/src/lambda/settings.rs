//! Every environment variable that a function reads. The template sets them from its parameters.

use std::str::FromStr;
use std::time::Duration;

use strandline_engine::Limits;
use strandline_model::{Fault, Result};

#[derive(Debug)]
pub(super) struct Settings {
    pub plan_queue_url: String,
    pub stage_bucket: String,
    pub limits: Limits,
    pub stale_after: Duration,
}

impl Settings {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variables = Variables(variable);
        let visibility = Duration::from_secs(variables.get("STRANDLINE_VISIBILITY_SECONDS")?);
        let limits = Limits {
            chunk_rows: variables.get("STRANDLINE_CHUNK_ROWS")?,
            batch_bytes_max: variables.get("STRANDLINE_BATCH_BYTES")?,
            deadline_margin: Duration::from_secs(variables.get("STRANDLINE_DEADLINE_MARGIN_SECONDS")?),
            retries_max: variables.get("STRANDLINE_RETRIES")?,
            backoff: Duration::from_millis(variables.get("STRANDLINE_BACKOFF_MILLISECONDS")?),
            // SQS gets to deliver a dead worker's message again before the sweep steps in.
            stall: visibility + visibility / 4,
            ..Limits::default()
        };
        Ok(Self {
            plan_queue_url: variables.get("STRANDLINE_PLAN_QUEUE_URL")?,
            stage_bucket: variables.get("STRANDLINE_STAGE_BUCKET")?,
            stale_after: Duration::from_secs(variables.get("STRANDLINE_STALE_AFTER_SECONDS")?),
            limits,
        })
    }
}

struct Variables<F>(F);

impl<F: Fn(&str) -> Option<String>> Variables<F> {
    fn get<T: FromStr>(&self, name: &str) -> Result<T> {
        let refuse = |cause| Fault::invalid(cause, "set it as infra/template.yaml does");
        let text = self.0(name).ok_or_else(|| refuse(format!("{name} is not set")))?;
        text.parse().map_err(|_| refuse(format!("{name} is `{text}`, not a whole number")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_counts_as_stalled_only_after_its_message_could_have_come_back() {
        let settings = Settings::read(|_| Some("960".into())).unwrap();
        assert_eq!(settings.limits.stall, Duration::from_secs(1200));
    }

    #[test]
    fn a_missing_or_malformed_variable_is_named() {
        let with_rows = |rows: Option<&str>| {
            let variable =
                |name: &str| if name.ends_with("ROWS") { rows } else { Some("1") }.map(String::from);
            Settings::read(variable).unwrap_err().cause
        };
        assert_eq!(with_rows(None), "STRANDLINE_CHUNK_ROWS is not set");
        assert_eq!(with_rows(Some("1.5")), "STRANDLINE_CHUNK_ROWS is `1.5`, not a whole number");
    }
}
