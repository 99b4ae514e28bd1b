//! One object within a run.

use strandline_data::Instant;

use crate::batch::Counts;
use crate::objects::Chosen;
use crate::plan::ObjectPlan;
use crate::report::{ObjectReport, RunError, Status, add_notes};

/// One object of a run. Each round of a continuous run uses it anew.
#[derive(Debug, Clone)]
pub struct Object {
    pub index: u32,
    pub round: u32,
    pub phase: ObjectPhase,
    /// From planning until it is done.
    pub plan: Option<Box<ObjectPlan>>,
    /// This round.
    pub report: ObjectReport,
    /// The sum of the rounds before.
    pub earlier: Option<ObjectReport>,
    pub updated_at: Instant,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ObjectPhase {
    Working,
    /// Given up, with its status in the report. It may still prove to have been published.
    Closing {
        skips_target: bool,
    },
    Done,
}

impl Object {
    /// The object at the start of `round`, given what `before` it was.
    pub fn begin(index: u32, round: u32, chosen: &Chosen, before: Option<&Self>, now: Instant) -> Self {
        let report = ObjectReport { started_at: Some(now), ..unplanned(chosen) };
        Self {
            index,
            round,
            phase: ObjectPhase::Working,
            plan: None,
            report,
            earlier: before.map(Self::carried_over),
            updated_at: now,
        }
    }

    pub fn given_up(mut self, status: Status, error: Option<RunError>, now: Instant) -> Self {
        (self.phase, self.updated_at) = (ObjectPhase::Closing { skips_target: false }, now);
        (self.report.status, self.report.error) = (status, error);
        self
    }

    /// The total without the rows that a failed flush read and did not load, which the next one reads again.
    fn carried_over(&self) -> ObjectReport {
        let mut total = self.total();
        let Counts { read, inserted, updated, unchanged, deleted, rejected, .. } = self.report.counts;
        total.counts.read -= read.saturating_sub(inserted + updated + unchanged + deleted + rejected);
        total
    }

    pub fn total(&self) -> ObjectReport {
        let mut total = self.report.clone();
        if self.phase != ObjectPhase::Done {
            total.status = Status::Running;
        }
        let Some(earlier) = &self.earlier else { return total };
        total.counts += earlier.counts;
        total.audited += earlier.audited;
        total.bytes += earlier.bytes;
        total.api_calls += earlier.api_calls;
        total.started_at = earlier.started_at;
        total.kind = total.kind.or(earlier.kind);
        total.watermark = total.watermark.or_else(|| earlier.watermark.clone());
        add_notes(&mut total.warnings, &earlier.warnings);
        if let Some(error) = earlier.error.as_ref().filter(|error| total.error.as_ref() != Some(*error)) {
            add_notes(&mut total.warnings, &[format!("an earlier flush failed: {}", error.message)]);
        }
        add_notes(&mut total.schema_changes, &earlier.schema_changes);
        total
    }
}

pub fn unplanned(chosen: &Chosen) -> ObjectReport {
    ObjectReport {
        object: chosen.name.clone(),
        target_table: chosen.table.to_string(),
        ..ObjectReport::default()
    }
}
