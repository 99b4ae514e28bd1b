//! An object's report and status, from its plan and its chunks.

use strandline_model::batch::Counts;
use strandline_model::claim::Method;
use strandline_model::cursor::Cursor;
use strandline_model::report::{ChunkProgress, Findings, ObjectReport, Status};
use strandline_model::{Fault, Instant, Result};

use crate::state::chunk::{Chunk, Tally};
use crate::state::object::{Object, ObjectPhase, add_notes};
use crate::state::plan::Plan;
use crate::state::run::StoredStatus;

/// A comparison that finds no damage has nothing to publish.
pub(super) fn needs_publishing(plan: &Plan, tally: &Tally) -> bool {
    plan.writes && (plan.verify.is_none() || damage(plan, &tally.findings) > 0)
}

fn damage(plan: &Plan, findings: &Findings) -> u64 {
    let counts_extra = plan.verify.as_ref().is_some_and(|rules| rules.extra_is_damage);
    findings.missing + findings.different + if counts_extra { findings.extra } else { 0 }
}

/// Adds what the chunks have done so far.
pub(crate) fn add_progress(report: &mut ObjectReport, chunks: &[Chunk]) {
    let tally = Tally::sum(chunks);
    let extracted = || chunks.iter().filter(|chunk| chunk.is_extracted());
    report.chunks = ChunkProgress {
        extracted: extracted().count() as u32,
        merged: extracted().filter(|chunk| chunk.unmerged().is_empty()).count() as u32,
        continuations: chunks.iter().map(|chunk| chunk.hops.saturating_sub(1)).sum(),
        ..report.chunks
    };
    for chunk in chunks {
        report.counts += Counts { read: chunk.tally.read, ..chunk.applied };
    }
    report.bytes += tally.bytes;
    report.api_calls += tally.api_calls;
    add_notes(&mut report.warnings, &tally.all_warnings());
}

pub(super) fn summarise(
    object: &Object,
    chunks: &[Chunk],
    published: Option<Counts>,
    now: Instant,
) -> Result<ObjectReport> {
    let mut report = ObjectReport { ended_at: Some(now), ..object.report.clone() };
    let Some(plan) = &object.plan else { return Ok(report) };
    add_progress(&mut report, chunks);
    let tally = Tally::sum(chunks);
    match published {
        Some(counts) => (report.counts, report.chunks.merged) = (counts, report.chunks.total),
        None if object.phase == ObjectPhase::Working && needs_publishing(plan, &tally) => {
            return Err(Fault::permanent(
                "the target no longer has the record of this run's rows",
                "make sure that one task fills the table, and run again",
            ));
        }
        // Rows in an unpublished table went with it.
        None if plan.claim.method == Method::Replace => {
            report.counts = Counts { read: report.counts.read, ..Counts::default() }
        }
        None => {}
    }
    if published.is_some() || object.phase == ObjectPhase::Working {
        (report.status, report.error) = (Status::Succeeded, None);
        report.findings = plan.verify.as_ref().map(|_| judged(plan, tally.findings, published));
    }
    if let rejected @ 1.. = report.counts.rejected {
        report
            .warnings
            .push(format!("rows that could not be loaded, and are in _strandline_rejects: {rejected}"));
    }
    let memory = if published.is_some() { &plan.claim.after } else { &plan.claim.during };
    let progress = memory.progress.as_ref();
    report.watermark = progress.and_then(|progress| progress.watermark).map(Cursor::to_json);
    report.earliest = progress.and_then(|progress| progress.earliest);
    Ok(report)
}

fn judged(plan: &Plan, findings: Findings, published: Option<Counts>) -> Findings {
    let damage = damage(plan, &findings);
    let repaired = published.map_or(0, |counts| match plan.claim.method {
        Method::Replace => damage.saturating_sub(counts.rejected),
        _ => damage.min(counts.inserted + counts.updated + counts.deleted),
    });
    Findings { repaired, equal: repaired == damage, ..findings }
}

/// `None` when there is nothing to store.
pub(super) fn updated_status(
    stored: Option<&StoredStatus>,
    plan: Option<&Plan>,
    report: &ObjectReport,
) -> Option<StoredStatus> {
    if stored.is_some_and(|stored| stored.as_of > report.started_at) {
        return None;
    }
    let mut status = stored.map(|stored| stored.status.clone()).unwrap_or_default();
    (status.object, status.target_table) = (report.object.clone(), Some(report.target_table.clone()));
    match (report.status, plan, &report.findings) {
        (Status::Failed, ..) => status.last_error = report.error.clone(),
        (Status::Succeeded, _, Some(findings)) => {
            status.last_verified_at = report.started_at;
            status.last_equal_at = if findings.equal { report.started_at } else { status.last_equal_at };
        }
        (Status::Succeeded, Some(plan), None) => {
            let progress = plan.claim.after.progress.clone().unwrap_or_default();
            (status.load, status.last_error) = (Some(plan.load), None);
            (status.watermark, status.earliest, status.reached_oldest) =
                (report.watermark.clone(), report.earliest, progress.reached_oldest);
            status.last_full_at = progress.full_at;
            status.reset_pending &= !plan.was_reset;
            if report.kind.is_some_and(|kind| kind.brings_up_to_date()) {
                status.fresh_as_of = report.started_at;
            }
        }
        _ => return None,
    }
    Some(StoredStatus { status, as_of: report.started_at }).filter(|next| Some(next) != stored)
}
