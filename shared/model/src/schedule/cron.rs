//! Cron expressions. Five-field cron is translated first, so only EventBridge's form is ever evaluated.

use chrono::{DateTime, NaiveDate, TimeZone};
use chrono_tz::Tz;
use croner::Cron;
use croner::errors::CronError;
use croner::parser::CronParser;
use strandline_data::{Fault, Instant, Result};

use super::{FORMS, Rule};

const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

/// EventBridge's fields: minute, hour, day of month, month, day of week (1 is Sunday), year.
pub(super) fn parse_six(text: &str) -> Result<(String, Rule)> {
    let [minute, hour, day, month, weekday, year] = text.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(Fault::invalid(
            "`cron(...)` takes six fields: minute, hour, day of month, month, day of week and year",
            "add the year, as in `cron(0 6 * * ? *)`, or write five-field cron without `cron(...)`",
        ));
    };
    let (day, weekday) = match (day, weekday) {
        ("*" | "?", "*" | "?") => ("*", "?"),
        (day, "*" | "?") => (day, "?"),
        ("*" | "?", "L") => ("?", "SAT"),
        ("*" | "?", weekday) => ("?", weekday),
        _ => {
            return Err(Fault::invalid(
                "it sets both the day of the month and the day of the week, which EventBridge cannot do",
                "keep one of them; `MON#1` is the first Monday of the month",
            ));
        }
    };
    if weekday.split([',', '-', '#', '/', 'L']).any(|number| number == "0") {
        return Err(Fault::invalid(
            "in `cron(...)` weekdays run from 1 (Sunday) to 7",
            "use names such as `SUN`",
        ));
    }
    let fields = format!("{minute} {hour} {day} {month} {weekday} {year}");
    let parser = CronParser::builder().alternative_weekdays(true).sloppy_ranges(true).build();
    let cron = parser.parse(&format!("0 {fields}")).map_err(unreadable)?;
    if next_after(&cron, DateTime::UNIX_EPOCH, Tz::UTC).is_none() {
        return Err(Fault::invalid("no date matches it", "check the day and the month"));
    }
    Ok((format!("cron({fields})"), Rule::Cron(Box::new(cron))))
}

/// Unix cron: no year, and 0 or 7 is Sunday.
pub(super) fn parse_five(text: &str) -> Result<(String, Rule)> {
    let text = match text {
        "@HOURLY" => "0 * * * *",
        "@DAILY" | "@MIDNIGHT" => "0 0 * * *",
        "@WEEKLY" => "0 0 * * 0",
        "@MONTHLY" => "0 0 1 * *",
        "@YEARLY" | "@ANNUALLY" => "0 0 1 1 *",
        text => text,
    };
    let [minute, hour, day, month, weekday] = text.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(Fault::invalid("it is neither a rate nor a cron expression", FORMS));
    };
    parse_six(&format!("{minute} {hour} {day} {month} {} *", translate_weekdays(weekday)?))
}

/// Spells a Unix weekday field out as names, which mean the same in both numberings.
fn translate_weekdays(field: &str) -> Result<String> {
    if matches!(field, "*" | "?") {
        return Ok(field.to_owned());
    }
    let (days, nth) = field.split_at(field.find(['#', 'L']).unwrap_or(field.len()));
    let parser = CronParser::builder().sloppy_ranges(true).build();
    let cron = parser.parse(&format!("0 0 * * {days}")).map_err(unreadable)?;
    let matches = |index: &usize| {
        // 1 January 2023 was a Sunday.
        let midnight =
            NaiveDate::from_ymd_opt(2023, 1, *index as u32 + 1).and_then(|day| day.and_hms_opt(0, 0, 0));
        midnight.is_some_and(|midnight| cron.is_time_matching(&midnight) == Ok(true))
    };
    match ((0..7).filter(matches).collect::<Vec<_>>().as_slice(), nth) {
        (days, "") => Ok(days.iter().map(|day| WEEKDAYS[*day]).collect::<Vec<_>>().join(",")),
        ([day], "L" | "#1" | "#2" | "#3" | "#4" | "#5") => Ok(format!("{}{nth}", day + 1)),
        _ => Err(Fault::invalid("`#` and `L` apply to a single weekday", "write it like `MON#1` or `5L`")),
    }
}

/// Searches by the wall clock. A time that daylight saving skips does not fire, and one that it repeats
/// fires the first time only.
pub(super) fn next_after(cron: &Cron, after: Instant, zone: Tz) -> Option<Instant> {
    let mut wall = after.with_timezone(&zone).naive_local();
    loop {
        wall = cron.find_next_occurrence(&wall, false).ok()?;
        if let Some(firing) = zone.from_local_datetime(&wall).earliest().filter(|firing| *firing > after) {
            return Some(firing.to_utc());
        }
    }
}

fn unreadable(error: CronError) -> Fault {
    let cause = match error {
        CronError::InvalidPattern(cause)
        | CronError::IllegalCharacters(cause)
        | CronError::ComponentError(cause) => cause,
        other => other.to_string(),
    };
    Fault::invalid(format!("a field cannot be read ({})", cause.trim_end_matches('.')), FORMS)
}
