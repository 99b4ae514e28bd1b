//! Every environment variable that a function reads. The template sets them from its parameters;
//! under `cargo lambda watch`, the stack's name is enough.

use std::time::Duration;

use strandline_data::{Fault, Result};
use strandline_engine::Limits;

#[derive(Debug)]
pub(super) struct Settings {
    pub stack: String,
    pub limits: Limits,
    pub stale_after: Duration,
}

impl Settings {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let stack = variable("STRANDLINE_STACK").ok_or_else(|| {
            Fault::invalid("STRANDLINE_STACK is not set", "set it to the name of a deployed stack")
        })?;
        let number = |name| variable(name).map(|text| parse_number(name, &text)).transpose();
        let seconds = |name| Ok::<_, Fault>(number(name)?.map(|count| Duration::from_secs(count.into())));
        let usual = Limits::default();
        let limits = Limits {
            chunk_rows: number("STRANDLINE_CHUNK_ROWS")?.map_or(usual.chunk_rows, u64::from),
            batch_bytes_max: number("STRANDLINE_BATCH_BYTES")?
                .map_or(usual.batch_bytes_max, |bytes| bytes as usize),
            deadline_margin: seconds("STRANDLINE_DEADLINE_MARGIN_SECONDS")?.unwrap_or(usual.deadline_margin),
            retries_max: number("STRANDLINE_RETRIES")?.unwrap_or(usual.retries_max),
            backoff: number("STRANDLINE_BACKOFF_MILLISECONDS")?
                .map_or(usual.backoff, |ms| Duration::from_millis(ms.into())),
            // SQS gets to deliver a dead worker's message again before the sweep steps in.
            stall: seconds("STRANDLINE_VISIBILITY_SECONDS")?
                .map_or(usual.stall, |visibility| visibility * 5 / 4),
            ..usual
        };
        Ok(Self {
            stack,
            limits,
            stale_after: seconds("STRANDLINE_STALE_AFTER_SECONDS")?.unwrap_or_default(),
        })
    }
}

fn parse_number(name: &str, text: &str) -> Result<u32> {
    text.parse().map_err(|_| {
        Fault::invalid(
            format!("{name} is `{text}`"),
            "set the stack's parameter to a whole number below 4294967296",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_counts_as_stalled_only_after_its_message_could_have_come_back() {
        let settings = Settings::read(|_| Some("2000".into())).unwrap();
        assert_eq!(settings.limits.stall, Duration::from_secs(2500));
    }

    #[test]
    fn a_missing_stack_or_a_malformed_number_is_named() {
        assert_eq!(Settings::read(|_| None).unwrap_err().cause, "STRANDLINE_STACK is not set");
        assert_eq!(
            Settings::read(|_| Some("1.5".into())).unwrap_err().cause,
            "STRANDLINE_CHUNK_ROWS is `1.5`"
        );
    }
}
