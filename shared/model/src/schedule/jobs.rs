//! Everything in a config that runs on a schedule.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use strandline_data::Instant;
use xxhash_rust::xxh3::xxh3_64;

use super::Schedule;
use crate::request::{Reach, Request, Trigger, Work};
use crate::settings::{ObjectOptions, Task};

#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    /// Unique in the config, the same from one version of it to the next, and a valid EventBridge name.
    pub name: String,
    pub schedule: Schedule,
    pub zone: Tz,
    pub request: Request,
}

impl Job {
    /// The request for one firing. Sent twice, it starts one run.
    pub fn request_at(&self, due: Instant) -> Request {
        Request {
            idempotency_key: Some(format!("{}@{}", self.name, due.timestamp())),
            ..self.request.clone()
        }
    }
}

/// Each task's own job, then its backfills and verifications.
pub fn jobs(tasks: &BTreeMap<String, Task>) -> Vec<Job> {
    tasks.iter().flat_map(|(name, task)| task_jobs(name, task)).collect()
}

fn task_jobs(task_name: &str, task: &Task) -> Vec<Job> {
    let job = |name: String, schedule: &Schedule, work| Job {
        name,
        schedule: schedule.clone(),
        zone: task.timezone,
        request: Request::new(task_name, work, Trigger::Schedule),
    };
    let mut jobs = Vec::new();
    if let Some(schedule) = &task.schedule {
        let mut own = job(job_name(task_name, "run", ""), schedule, Work::Incremental);
        own.request.continuous = task.continuous;
        jobs.push(own);
    }
    // Objects with the same settings share a job: a task has one run at a time, so all but one would be skipped.
    for (object, options) in &task.objects {
        for (kind, setting, schedule, work) in upkeep(options) {
            let name = job_name(task_name, kind, &format!("{setting} {}", schedule.expression()));
            let position = jobs.iter().position(|job| job.name == name).unwrap_or_else(|| {
                jobs.push(job(name, schedule, work));
                jobs.len() - 1
            });
            jobs[position].request.objects.push(object.clone());
        }
    }
    for job in jobs.iter_mut().filter(|job| job.request.objects.len() == task.objects.len()) {
        job.request.objects.clear();
    }
    jobs
}

/// An object's scheduled work: its kind, the setting that tells it from others of that kind, when, and what.
fn upkeep(options: &ObjectOptions) -> impl Iterator<Item = (&'static str, u32, &Schedule, Work)> {
    let backfill = options.backfill.iter().map(|backfill| {
        let days = backfill.offset_days;
        ("backfill", days, &backfill.schedule, Work::Backfill(Reach::OffsetDays(days)))
    });
    let verify = options.verify.iter().map(|verify| {
        ("verify", u32::from(verify.repair), &verify.schedule, Work::Verify { repair: verify.repair })
    });
    backfill.chain(verify)
}

/// At most 64 of EventBridge's characters. The digest tells apart what cutting and replacing would merge.
fn job_name(task: &str, kind: &str, settings: &str) -> String {
    let readable: String =
        task.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let digest = xxh3_64(format!("{task}\0{settings}").as_bytes());
    format!("{readable}-{kind}-{:012x}", digest >> 16)
}
