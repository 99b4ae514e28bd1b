//! When a schedule fires. The rules are EventBridge Scheduler's, so `serve` and a stack agree.

mod cron;
mod jobs;

use std::fmt;
use std::time::Duration;

use chrono::TimeDelta;
use chrono_tz::Tz;
pub use jobs::{Job, jobs};
use strandline_data::{Fault, Instant, Result};

const FORMS: &str =
    "write `rate(15 minutes)`, `cron(0 6 ? * MON-FRI *)` or five-field cron such as `0 6 * * 1-5`";

/// EventBridge's limit on an expression.
const LENGTH_MAX: usize = 256;

#[derive(Debug, Clone, PartialEq)]
pub struct Schedule {
    written: String,
    expression: String,
    rule: Rule,
}

#[derive(Debug, Clone, PartialEq)]
enum Rule {
    Rate(Duration),
    Cron(Box<croner::Cron>),
}

impl Schedule {
    pub fn parse(text: &str) -> Result<Self> {
        let written = text.trim();
        if written.len() > LENGTH_MAX {
            return Err(Fault::invalid(
                format!("the schedule is longer than {LENGTH_MAX} characters"),
                FORMS,
            ));
        }
        let upper = written.to_ascii_uppercase();
        let parsed = match (argument(&upper, "RATE"), argument(&upper, "CRON")) {
            (Some(rate), _) => parse_rate(rate),
            (_, Some(fields)) => cron::parse_six(fields),
            _ => cron::parse_five(&upper),
        };
        let (expression, rule) = parsed.map_err(|fault| fault.within(format!("schedule `{written}`")))?;
        Ok(Self { written: written.to_owned(), expression, rule })
    }

    /// The first firing later than `after`, or `None` when there is no more. A rate is due one period
    /// after `after`, whatever the zone.
    pub fn next_after(&self, after: Instant, zone: Tz) -> Option<Instant> {
        match &self.rule {
            Rule::Rate(period) => after.checked_add_signed(TimeDelta::from_std(*period).ok()?),
            Rule::Cron(cron) => cron::next_after(cron, after, zone),
        }
    }

    /// The time between firings, for a rate.
    pub fn period(&self) -> Option<Duration> {
        match self.rule {
            Rule::Rate(period) => Some(period),
            Rule::Cron(_) => None,
        }
    }

    /// The same schedule as EventBridge Scheduler takes it.
    pub fn expression(&self) -> &str {
        &self.expression
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.written)
    }
}

/// What is between the brackets of `NAME(...)`.
fn argument<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.strip_prefix(name)?.trim_start().strip_prefix('(')?.strip_suffix(')')
}

fn parse_rate(text: &str) -> Result<(String, Rule)> {
    let refused = || {
        Fault::invalid(
            "a rate is a whole number of minutes, hours or days",
            "write it like `rate(15 minutes)`; for less than a minute, use `continuous`",
        )
    };
    let (count, unit) = text.trim().split_once(char::is_whitespace).ok_or_else(refused)?;
    let count = count.parse::<u32>().ok().filter(|count| *count > 0).ok_or_else(refused)?;
    let (unit, seconds) = match unit.trim_start() {
        "MINUTE" | "MINUTES" => ("minute", 60),
        "HOUR" | "HOURS" => ("hour", 3600),
        "DAY" | "DAYS" => ("day", 86_400),
        _ => return Err(refused()),
    };
    let plural = if count == 1 { "" } else { "s" };
    Ok((format!("rate({count} {unit}{plural})"), Rule::Rate(Duration::from_secs(u64::from(count) * seconds))))
}

#[cfg(test)]
mod tests;
