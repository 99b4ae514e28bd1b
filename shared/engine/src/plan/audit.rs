//! Plans the slice of the rolling audit that is due, as the first chunks of a load.

use std::time::Duration;

use strandline_model::claim::Method;
use strandline_model::config::Load;
use strandline_model::decide::audit::{Due, period};
use strandline_model::decide::later;
use strandline_model::decide::pending::Horizon;
use strandline_model::query::{Predicate, Query, Slice};
use strandline_model::record::{Audit, Progress};
use strandline_model::{Instant, Result};

use super::chunks::formulas;
use super::draft::{Draft, Planner, Survey};
use crate::state::chunk::Job;
use crate::state::plan::{AuditPlan, Plan, Verify};

/// Fewer rows are compared faster than their checksums are set up.
const CHECKSUMMED_ROWS_MIN: u64 = 20_000;
/// Without a unique key each cut may sort the table, so a slice has as many rows as this many chunks.
const CHUNKS_PER_UNINDEXED_SLICE: u64 = 10;

impl Planner<'_> {
    /// `horizon` is where the last run left off, and `wanted` the rows that belong in the target.
    pub(super) async fn plan_audit(
        &self,
        survey: &Survey<'_>,
        draft: &mut Draft,
        progress: &mut Progress,
        horizon: Option<Horizon>,
        wanted: Option<Predicate>,
    ) -> Result<()> {
        let Survey { options, spec, state, probe, .. } = survey;
        let period = period(options.audit_every, self.source.api_calls().is_some());
        let Some(period) = period.filter(|_| spec.load != Load::Full) else {
            progress.audit = None;
            return Ok(());
        };
        let audit = progress.audit.get_or_insert_with(|| Audit::begin(probe.now));
        let plan = &mut draft.plan;
        let (Some(cursor), Some(low)) = (&spec.cursor, plan.low) else {
            audit.complete(probe.now);
            return Ok(());
        };
        audit.rows = self.estimate_rows(survey, plan, audit).await?;
        let due = audit.due(period, probe.now, self.engine.limits.chunk_rows);
        if due == Due::Nothing {
            return Ok(());
        }
        // A log would take a row twice if the run's own window offered it too.
        let is_log = matches!(plan.claim.method, Method::Log(_));
        let filter = Predicate::all([wanted, is_log.then(|| Predicate::Below(cursor.clone(), low))]);
        let formulas = [formulas(survey, plan), plan.claim.during.unfilled.clone()].concat();
        let rules = Verify { horizon, formulas, deletes_from: None, extra_is_damage: false };
        plan.audit = Some(AuditPlan { chunks: 0, filter, rules, has_rejects: state.has_rejects });
        let (pass_began, job) = (audit.pass_began, self.audit_job(plan, due, audit).await?);
        let slices = self.audit_slices(&plan.compared_query(), audit, due, period, probe.now).await?;
        let others = std::mem::replace(&mut draft.jobs, slices.into_iter().map(job).collect());
        // A pass is whole only if the target's keys were checked during it.
        let ends_pass = audit.completed_at == Some(probe.now);
        if ends_pass && spec.replicates_deletes() && progress.swept_at.is_none_or(|at| at <= pass_began) {
            let is_planned = draft.plan.reconcile.scans_target();
            (draft.plan.reconcile.deletes, progress.swept_at) = (true, Some(probe.now));
            if !is_planned {
                self.add_backward_jobs(draft).await?;
            }
        }
        if let Some(audit) = &mut draft.plan.audit {
            audit.chunks = draft.jobs.len() as u32;
        }
        draft.jobs.extend(others);
        Ok(())
    }

    /// The rows in the source's table, which the slices are cut from whatever the filter.
    async fn estimate_rows(&self, survey: &Survey<'_>, plan: &Plan, audit: &Audit) -> Result<u64> {
        let estimate = match survey.object.estimated_rows.max(survey.decision.known.rows) {
            None if audit.rows == 0 => {
                let whole = Query { filter: None, ..plan.query.clone() };
                self.source.split(&whole, u64::MAX, 1).await?.estimated_rows
            }
            known => known,
        };
        Ok(estimate.unwrap_or(audit.rows).max(audit.covered))
    }

    async fn audit_job(&self, plan: &Plan, due: Due, audit: &Audit) -> Result<fn(Slice) -> Job> {
        let rows = if let Due::Rows(rows) = due { rows } else { audit.rows };
        Ok(match plan.claim.method {
            Method::Log(_) if plan.claim.key.is_empty() && !self.target.traits().takes_whole_runs => {
                Job::TopUp
            }
            Method::Log(_) => Job::Reread,
            // The target has new columns only once it is claimed.
            _ if rows < CHECKSUMMED_ROWS_MIN || !plan.claim.changes.is_empty() => Job::Forward,
            _ if self.checksums_compare(plan).await? => Job::Checksum,
            _ => Job::Forward,
        })
    }

    /// Cuts what is due into chunks, and moves the audit past it.
    async fn audit_slices(
        &self,
        query: &Query,
        audit: &mut Audit,
        due: Due,
        period: Duration,
        now: Instant,
    ) -> Result<Vec<Slice>> {
        let limits = self.engine.limits;
        let chunk_rows = limits.chunk_rows * if query.key_is_unique { 1 } else { CHUNKS_PER_UNINDEXED_SLICE };
        let (rows, mut rest) = match due {
            Due::Rows(rows) => (rows, audit.rest.clone()),
            _ => (u64::MAX, None),
        };
        let (mut slices, mut covered) = (Vec::new(), 0);
        while covered < rows && (slices.is_empty() || rest.is_some()) {
            let is_last = slices.len() + 1 >= limits.chunks_max;
            let step = if is_last { rows - covered } else { chunk_rows.min(rows - covered) };
            let Some(next) = self.source.next_slice(query, rest.as_ref(), step).await? else {
                return self.whole_when_due(query, audit, period, now).await;
            };
            slices.push(next.slice);
            (rest, covered) = (next.rest, covered + step);
        }
        match due {
            Due::Rows(_) => audit.advance(covered, rest, period, now),
            _ => audit.complete(now),
        }
        Ok(slices)
    }

    /// A source that cannot be cut by position is compared in one go, once in each period.
    async fn whole_when_due(
        &self,
        query: &Query,
        audit: &mut Audit,
        period: Duration,
        now: Instant,
    ) -> Result<Vec<Slice>> {
        let limits = self.engine.limits;
        if now < later(audit.pass_began, period) {
            return Ok(Vec::new());
        }
        audit.complete(now);
        Ok(self.source.split(query, limits.chunk_rows, limits.chunks_max).await?.slices)
    }
}
