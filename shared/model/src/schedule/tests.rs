use chrono_tz::America::Los_Angeles;
use strandline_data::FaultKind;

use super::*;
use crate::request::{Reach, Trigger, Work};
use crate::settings::{BackfillSchedule, Continuous, ObjectOptions, Task, VerifySchedule};

fn schedule(text: &str) -> Schedule {
    Schedule::parse(text).unwrap()
}

fn firings(text: &str, after: &str, zone: Tz, count: usize) -> Vec<String> {
    let schedule = schedule(text);
    std::iter::successors(Some(after.parse().unwrap()), |after| schedule.next_after(*after, zone))
        .skip(1)
        .take(count)
        .map(|firing| firing.format("%F %T%.f").to_string())
        .collect()
}

#[test]
fn every_form_becomes_an_eventbridge_expression_and_is_shown_as_written() {
    for (written, expression) in [
        ("rate(15 minutes)", "rate(15 minutes)"),
        ("Rate( 1  Hours )", "rate(1 hour)"),
        ("rate(2 day)", "rate(2 days)"),
        ("cron(0/15 8-17 ? * MON-FRI *)", "cron(0/15 8-17 ? * MON-FRI *)"),
        ("cron(0 6 * * * *)", "cron(0 6 * * ? *)"),
        ("cron(0 6 ? * L *)", "cron(0 6 ? * SAT *)"),
        ("*/5 * * * *", "cron(*/5 * * * ? *)"),
        ("0 6 1,15 jan *", "cron(0 6 1,15 JAN ? *)"),
        ("0 6 * * 1-5", "cron(0 6 ? * MON,TUE,WED,THU,FRI *)"),
        ("0 6 * * 0", "cron(0 6 ? * SUN *)"),
        ("0 6 * * 5-7", "cron(0 6 ? * SUN,FRI,SAT *)"),
        ("0 6 * * sat-sun", "cron(0 6 ? * SUN,SAT *)"),
        ("0 6 * * */3", "cron(0 6 ? * SUN,WED,SAT *)"),
        ("0 6 * * 1#2", "cron(0 6 ? * 2#2 *)"),
        ("0 6 * * 5L", "cron(0 6 ? * 6L *)"),
        ("@daily", "cron(0 0 * * ? *)"),
    ] {
        assert_eq!(
            (schedule(written).to_string().as_str(), schedule(written).expression()),
            (written, expression)
        );
    }
}

#[test]
fn bad_schedules_are_refused_with_the_cause() {
    for (written, cause) in [
        ("", "neither a rate nor"),
        ("15m", "neither a rate nor"),
        ("0 0 6 * * *", "neither a rate nor"),
        ("rate(30 seconds)", "whole number of minutes"),
        ("rate(0 minutes)", "whole number of minutes"),
        ("rate(1.5 hours)", "whole number of minutes"),
        ("cron(0 6 * * *)", "six fields"),
        ("cron(0 6 ? * 0 *)", "from 1 (Sunday) to 7"),
        ("0 6 1 * MON", "both the day"),
        ("0 6 * * 1-5#2", "single weekday"),
        ("61 * * * *", "cannot be read"),
        ("*/0 * * * *", "cannot be read"),
        ("0 6 * * 8", "cannot be read"),
        ("0 6 * * é", "cannot be read"),
        ("0 6 30 2 *", "no date matches"),
        (&"1,".repeat(200), "longer than 256"),
    ] {
        let fault = Schedule::parse(written).unwrap_err();
        assert!(fault.kind == FaultKind::Invalid && fault.cause.contains(cause), "{written}: {fault}");
    }
}

#[test]
fn next_firing_follows_each_form_s_own_weekday_numbers() {
    let thursday = "2026-01-01T06:00:00.5Z";
    for (written, next) in [
        ("0 6 * * 1", "2026-01-05 06:00:00"),
        ("cron(0 6 ? * 1 *)", "2026-01-04 06:00:00"),
        ("cron(0 6 ? * 6L *)", "2026-01-30 06:00:00"),
        ("cron(0 6 ? * 3#2 *)", "2026-01-13 06:00:00"),
        ("cron(0 6 L 2 ? 2028)", "2028-02-29 06:00:00"),
        ("cron(0 6 3W * ? *)", "2026-01-02 06:00:00"),
        ("0 6 * * *", "2026-01-02 06:00:00"),
        ("rate(90 minutes)", "2026-01-01 07:30:00.500"),
    ] {
        assert_eq!(firings(written, thursday, Tz::UTC, 1), [next], "{written}");
    }
    assert!(firings("cron(0 6 * * ? 2025)", thursday, Tz::UTC, 1).is_empty());
    assert_eq!(schedule("rate(2 hours)").period(), Some(Duration::from_secs(7200)));
    assert_eq!(schedule("@hourly").period(), None);
}

#[test]
fn time_that_daylight_saving_skips_does_not_fire() {
    let fired = firings("30 2 * * *", "2026-03-07T00:00:00Z", Los_Angeles, 2);
    assert_eq!(fired, ["2026-03-07 10:30:00", "2026-03-09 09:30:00"]);
}

#[test]
fn time_that_daylight_saving_repeats_fires_once() {
    let fired = firings("30 1 * * *", "2026-11-01T00:00:00Z", Los_Angeles, 2);
    assert_eq!(fired, ["2026-11-01 08:30:00", "2026-11-02 09:30:00"]);
    let inside_the_second_hour = firings("30 1 * * *", "2026-11-01T09:10:00Z", Los_Angeles, 1);
    assert_eq!(inside_the_second_hour, ["2026-11-02 09:30:00"]);
}

fn verified(text: &str) -> ObjectOptions {
    ObjectOptions {
        verify: Some(VerifySchedule { schedule: schedule(text), repair: true }),
        ..Default::default()
    }
}

#[test]
fn objects_with_the_same_settings_share_a_job() {
    let backfill = Some(BackfillSchedule { offset_days: 30, schedule: schedule("@daily") });
    let task = Task {
        schedule: Some(schedule("rate(1 hour)")),
        continuous: Some(Continuous::default()),
        objects: vec![
            ("a".into(), ObjectOptions { backfill, ..verified("@daily") }),
            ("b".into(), verified("0 0 * * *")),
            ("c".into(), verified("@weekly")),
        ],
        ..Task::new("from", "to")
    };
    let jobs = jobs(&[("orders".into(), task)].into());
    let listed: Vec<_> = jobs.iter().map(|job| (job.request.work, job.request.objects.join(" "))).collect();
    let verify = Work::Verify { repair: true };
    let backfill = Work::Backfill(Reach::OffsetDays(30));
    assert_eq!(
        listed,
        [
            (Work::Incremental, "".into()),
            (backfill, "a".into()),
            (verify, "a b".into()),
            (verify, "c".into())
        ]
    );
    assert!(jobs.iter().all(|job| job.request.trigger == Trigger::Schedule));
    assert_eq!(
        jobs.iter().map(|job| job.request.continuous.is_some()).collect::<Vec<_>>(),
        [true, false, false, false]
    );
}

#[test]
fn job_names_suit_eventbridge_and_outlive_a_change_of_schedule() {
    let names = |text: &str| {
        let task = Task { schedule: Some(schedule(text)), ..Task::new("from", "to") };
        let tasks = ["a b".into(), "a/b".into(), "é".repeat(90)].map(|name: String| (name, task.clone()));
        jobs(&std::collections::BTreeMap::from_iter(tasks))
            .into_iter()
            .map(|job| job.name)
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(names("@daily"), names("rate(1 hour)"));
    assert_eq!(names("@daily").len(), 3);
    for name in names("@daily") {
        assert!(
            name.len() <= 64
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        );
    }
}
