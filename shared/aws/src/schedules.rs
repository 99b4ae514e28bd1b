//! The stack's group in EventBridge Scheduler: one schedule for each job of the config.

use std::collections::BTreeMap;

use aws_config::SdkConfig;
use aws_sdk_scheduler::Client;
use aws_sdk_scheduler::operation::delete_schedule::DeleteScheduleError;
use aws_sdk_scheduler::operation::get_schedule::GetScheduleOutput;
use aws_sdk_scheduler::types::{FlexibleTimeWindow, FlexibleTimeWindowMode, ScheduleState, Target};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use strandline_aws_client::sdk_fault;
use strandline_config::Config;
use strandline_data::{Fault, Result};
use strandline_model::schedule::jobs;
use strandline_stored::format;

use crate::changes::Delta;

/// The template's own schedule. Ours copy its target, which is the plan function.
const SWEEP: &str = "sweep";

const READS_AT_ONCE: usize = 8;

/// What a schedule sends to the plan function.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Firing {
    Sweep,
    /// Scheduler writes the scheduled time into `due`, the same at each delivery.
    Job {
        name: String,
        due: String,
    },
}

/// The part of a schedule that the config decides.
#[derive(PartialEq)]
pub(crate) struct Entry {
    expression: String,
    zone: String,
    state: ScheduleState,
    target: Target,
}

type Entries = BTreeMap<String, Entry>;

/// The schedules that the config asks for, and how they differ from those that exist.
pub(crate) struct Drift {
    wanted: Entries,
    pub delta: Delta,
}

pub(crate) struct Schedules {
    client: Client,
    group: String,
}

impl Schedules {
    pub fn new(sdk: &SdkConfig, group: &str) -> Self {
        Self { client: Client::new(sdk), group: group.to_owned() }
    }

    pub async fn drift(&self, config: &Config) -> Result<Drift> {
        let mut found = self.read_all().await?;
        let sweep = found.remove(SWEEP).ok_or_else(|| {
            Fault::permanent(
                format!("the schedule `{SWEEP}` is gone from the group `{}`", self.group),
                "deploy the stack anew",
            )
        })?;
        let mut wanted = Entries::new();
        for job in jobs(&config.tasks) {
            let firing = Firing::Job { name: job.name.clone(), due: "<aws.scheduler.scheduled-time>".into() };
            let mut target = sweep.target.clone();
            target.input = Some(format::encode(&firing)?);
            let (expression, zone) = (job.schedule.expression().to_owned(), job.zone.name().to_owned());
            wanted.insert(job.name, Entry { expression, zone, state: ScheduleState::Enabled, target });
        }
        Ok(Drift { delta: Delta::between(&found, &wanted), wanted })
    }

    pub async fn update(&self, Drift { wanted, delta }: &Drift) -> Result<()> {
        let window = FlexibleTimeWindow::builder().mode(FlexibleTimeWindowMode::Off).build();
        let window = window.map_err(Fault::bug)?;
        // The SDK's builders for creating and updating have the same methods and no common trait.
        macro_rules! write_schedule {
            ($builder:expr, $name:expr) => {
                $builder
                    .group_name(&self.group)
                    .name($name)
                    .schedule_expression(&wanted[$name].expression)
                    .schedule_expression_timezone(&wanted[$name].zone)
                    .state(wanted[$name].state.clone())
                    .target(wanted[$name].target.clone())
                    .flexible_time_window(window.clone())
                    .send()
                    .await
                    .map_err(|error| sdk_fault(format!("write the schedule `{}`", $name), &error))
            };
        }
        for name in &delta.added {
            write_schedule!(self.client.create_schedule(), name)?;
        }
        for name in &delta.changed {
            write_schedule!(self.client.update_schedule(), name)?;
        }
        for name in &delta.removed {
            self.delete(name).await?;
        }
        Ok(())
    }

    async fn delete(&self, name: &str) -> Result<()> {
        let reply = self.client.delete_schedule().group_name(&self.group).name(name).send().await;
        let Err(error) = reply else { return Ok(()) };
        match error.as_service_error() {
            Some(DeleteScheduleError::ResourceNotFoundException(_)) => Ok(()),
            _ => Err(sdk_fault(format!("remove the schedule `{name}`"), &error)),
        }
    }

    async fn read_all(&self) -> Result<Entries> {
        let list = self.client.list_schedules().group_name(&self.group).into_paginator().items();
        let summaries =
            list.send().try_collect().await.map_err(|error| sdk_fault("list schedules", &error))?;
        let names = summaries.into_iter().filter_map(|summary| summary.name);
        stream::iter(names).map(|name| self.read(name)).buffered(READS_AT_ONCE).try_collect().await
    }

    async fn read(&self, name: String) -> Result<(String, Entry)> {
        let reply = self.client.get_schedule().group_name(&self.group).name(&name).send().await;
        let GetScheduleOutput { schedule_expression, schedule_expression_timezone, state, target, .. } =
            reply.map_err(|error| sdk_fault(format!("read the schedule `{name}`"), &error))?;
        let entry = Entry {
            expression: schedule_expression.unwrap_or_default(),
            zone: schedule_expression_timezone.unwrap_or_default(),
            state: state.unwrap_or(ScheduleState::Enabled),
            target: target.ok_or_else(|| Fault::bug(format!("the schedule `{name}` has no target")))?,
        };
        Ok((name, entry))
    }
}
