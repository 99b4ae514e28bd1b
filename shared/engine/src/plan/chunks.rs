//! Gives a plan its window and its chunks, for each kind of work.

use futures::TryStreamExt;
use strandline_model::claim::Method;
use strandline_model::config::Load;
use strandline_model::cursor::CursorKind;
use strandline_model::decide::pending::Horizon;
use strandline_model::decide::{marks, window};
use strandline_model::query::{Predicate, Purpose, Query, Slice};
use strandline_model::record::{Mark, Overlap, Progress};
use strandline_model::report::LoadKind;
use strandline_model::request::Work;
use strandline_model::{Instant, Result};

use super::draft::{Draft, Planner, Survey};
use super::upkeep::log_gap;
use crate::ports::{Read, ReadOptions, Rows};
use crate::state::chunk::Job;
use crate::state::plan::{Plan, Verify};

/// A smaller overlap is read again, which is cheap, and keeps its warnings coming.
const FINGERPRINTED_ROWS_MIN: u64 = 5000;
/// Fingerprints that one chunk of a keyless comparison holds in memory.
const ROWS_PER_SHARE: u64 = 1_000_000;

impl Planner<'_> {
    pub(super) async fn cut(&self, survey: &Survey<'_>, draft: &mut Draft) -> Result<()> {
        let main = match self.work {
            Work::Incremental | Work::Full => self.cut_load(survey, draft).await?,
            Work::Period { start, end } => self.cut_period(survey, draft, start, end).await?,
            Work::Backfill(_) => self.cut_backfill(survey, draft).await?,
            Work::Verify { .. } => self.cut_verify(survey, draft).await?,
        };
        let plan = &mut draft.plan;
        plan.early_chunks = draft.jobs.len() as u32;
        draft.jobs.extend(main);
        plan.chunks = draft.jobs.len() as u32;
        plan.fills_early = plan.claim.method == Method::Replace
            && plan.early_chunks == 0
            && plan.chunks > 1
            && !plan.is_whole;
        Ok(())
    }

    async fn cut_load(&self, survey: &Survey<'_>, draft: &mut Draft) -> Result<Vec<Job>> {
        let Survey { options, spec, probe, decision, .. } = survey;
        let cursor = spec.cursor.as_ref().filter(|_| spec.load != Load::Full);
        let mut progress =
            Progress { earliest: decision.earliest, overlap: None, ..decision.progress.clone() };
        if decision.kind == LoadKind::Full {
            progress.full_at = Some(probe.now);
        }
        let reads_all = self.plan_upkeep(survey, draft, &mut progress).await?;
        let wanted = self.wanted(survey, draft, decision.earliest)?;
        draft.plan.query.filter = wanted.clone();
        let mut horizon = None;
        if let Some(cursor) = cursor {
            let before = progress.clone();
            progress = window::advance(&before, probe, &mut draft.warnings);
            progress.marks = self.marks(survey, draft, &before).await?;
            let next_low = window::low(&progress, options.lookback, probe.zone);
            // A gap that this run is the first to see may hide rows that are there already.
            let gap = progress.marks.last().map_or(before.watermark, |mark| mark.floor);
            let low =
                marks::lower(window::low(&before, options.lookback, probe.zone), gap).filter(|_| !reads_all);
            let from = |low| Predicate::all([window::from(cursor, low), wanted.clone()]);
            if let Some(next_low) = next_low
                && survey.object.estimated_rows.is_none_or(|rows| rows >= FINGERPRINTED_ROWS_MIN)
            {
                let checksum = self
                    .source
                    .fingerprint(&Query { filter: from(next_low), ..draft.plan.query.clone() })
                    .await?;
                progress.overlap = checksum
                    .filter(|sum| sum.rows >= FINGERPRINTED_ROWS_MIN)
                    .map(|checksum| Overlap { low: next_low, checksum });
            }
            let is_unchanged = low == next_low
                && progress.overlap.is_some()
                && progress.overlap == decision.progress.overlap;
            horizon = Some(Horizon::after(&before, low, is_unchanged && !survey.state.has_rejects));
            draft.plan.low = low;
            draft.plan.query.filter = low.map_or_else(|| wanted.clone(), from);
        }
        self.plan_departures(survey, draft).await?;
        self.plan_audit(survey, draft, &mut progress, horizon, wanted).await?;
        let after = &mut draft.plan.claim.after;
        (after.settings, after.progress, after.first_earliest) =
            (spec.settings.clone(), Some(progress), None);
        after.unfilled.clear();
        if horizon.is_some_and(|horizon| horizon.is_settled) {
            draft.rows = Some(0);
            return Ok(Vec::new());
        }
        self.read_jobs(draft, Job::Read).await
    }

    /// The marks that an integer cursor is left with, where it looks back by time.
    async fn marks(&self, survey: &Survey<'_>, draft: &Draft, before: &Progress) -> Result<Vec<Mark>> {
        let Survey { options, spec, probe, .. } = survey;
        let Some(lookback) =
            window::integer_lookback(options.lookback).filter(|_| probe.kind == CursorKind::Integer)
        else {
            return Ok(Vec::new());
        };
        let columns = spec.cursor.iter().cloned().collect();
        let query = Query { columns, key: Vec::new(), filter: None, ..draft.plan.query.clone() };
        let gap = marks::floor(&self.source.greatest(&query, marks::GREATEST_VALUES).await?);
        Ok(marks::advance(before, marks::lower(probe.high, gap.or(probe.high)), lookback, probe.now))
    }

    async fn cut_period(
        &self,
        survey: &Survey<'_>,
        draft: &mut Draft,
        start: Instant,
        end: Instant,
    ) -> Result<Vec<Job>> {
        self.plan_period_deletes(survey, draft, start, end).await?;
        draft.plan.query.filter =
            Predicate::all([survey.stamps.period(start, end), draft.plan.reconcile.filter.clone()]);
        draft.plan.cursor = None;
        self.read_jobs(draft, Job::Read).await
    }

    async fn cut_backfill(&self, survey: &Survey<'_>, draft: &mut Draft) -> Result<Vec<Job>> {
        let Survey { stamps, decision, .. } = survey;
        let covered = decision.progress.earliest.filter(|_| !decision.replaces);
        draft.plan.query.filter = Predicate::all([
            self.wanted(survey, draft, decision.earliest)?,
            covered.and_then(|date| stamps.before(date)),
        ]);
        let older = Predicate::all([
            decision.earliest.and_then(|date| stamps.before(date)),
            draft.plan.reconcile.filter.clone(),
        ]);
        let columns = survey.spec.cursor.iter().cloned().collect();
        let older = Query {
            columns,
            key: Vec::new(),
            key_is_unique: false,
            filter: older,
            purpose: Purpose::Increment,
            ..draft.plan.query.clone()
        };
        let reached_oldest = !self.has_any_row(&older).await?;
        if reached_oldest {
            draft.reason.push_str("; the source has nothing older");
        }
        draft.plan.claim.after.progress = Some(Progress {
            earliest: decision.earliest,
            reached_oldest,
            overlap: None,
            ..decision.progress.clone()
        });
        self.read_jobs(draft, Job::Read).await
    }

    async fn cut_verify(&self, survey: &Survey<'_>, draft: &mut Draft) -> Result<Vec<Job>> {
        let Survey { options, object, spec, probe, decision, .. } = survey;
        draft.plan.query.filter = self.wanted(survey, draft, decision.earliest)?;
        let progress = &decision.progress;
        let low = window::low(progress, options.lookback, probe.zone);
        let is_settled = match (&spec.cursor, &progress.overlap) {
            (Some(cursor), Some(overlap)) if low == Some(overlap.low) => {
                let query = &draft.plan.query;
                let filter = Predicate::all([window::from(cursor, overlap.low), query.filter.clone()]);
                let checksum = self.source.fingerprint(&Query { filter, ..query.clone() }).await?;
                checksum.as_ref() == Some(&overlap.checksum)
            }
            _ => false,
        };
        let plan = &mut draft.plan;
        let extra_is_damage = spec.replicates_deletes() && spec.marks_deletes() == plan.claim.soft_deletes;
        plan.verify = Some(Verify {
            horizon: plan.cursor.map(|_| Horizon::after(progress, low, is_settled)),
            formulas: formulas(survey, plan),
            deletes_from: progress.deletes_until.filter(|_| log_gap(survey).is_none()),
            extra_is_damage,
        });
        plan.reconcile.deletes = plan.writes && extra_is_damage;
        if plan.claim.key.is_empty() {
            let shares = object
                .estimated_rows
                .unwrap_or(0)
                .div_ceil(ROWS_PER_SHARE)
                .clamp(1, self.engine.limits.chunks_max as u64) as u32;
            draft.jobs.extend((0..shares).map(|share| Job::Count { share, shares }));
            return if draft.plan.writes { self.read_jobs(draft, Job::Read).await } else { Ok(Vec::new()) };
        }
        if self.checksums_compare(plan).await? {
            return self.read_jobs(draft, Job::Checksum).await;
        }
        self.add_backward_jobs(draft).await?;
        self.read_jobs(draft, Job::Forward).await
    }

    pub(super) async fn checksums_compare(&self, plan: &Plan) -> Result<bool> {
        let (contents, held) = (self.target.contents(&plan.claim)?, plan.contents_query(&plan.delivered()));
        if plan.query.key_is_unique
            && let Some(scheme) = self.source.checksum_scheme(&plan.checksum_query()).await?
        {
            return Ok(contents.checksum_scheme(&held).await? == Some(scheme));
        }
        Ok(false)
    }

    /// The rows that belong in the target: those that pass `where`, from the earliest date on.
    fn wanted(
        &self,
        survey: &Survey<'_>,
        draft: &Draft,
        earliest: Option<Instant>,
    ) -> Result<Option<Predicate>> {
        let since = earliest.map(|date| survey.stamps.since(date)).transpose()?.flatten();
        Ok(Predicate::all([since, draft.plan.reconcile.filter.clone()]))
    }

    async fn read_jobs(&self, draft: &mut Draft, job: fn(Slice) -> Job) -> Result<Vec<Job>> {
        let limits = self.engine.limits;
        let split = self.source.split(&draft.plan.query, limits.chunk_rows, limits.chunks_max).await?;
        (draft.rows, draft.api_calls) = (split.estimated_rows, split.estimated_api_calls);
        Ok(split.slices.into_iter().map(job).collect())
    }

    pub(super) async fn add_backward_jobs(&self, draft: &mut Draft) -> Result<()> {
        let (plan, limits) = (&draft.plan, self.engine.limits);
        let split = self
            .target
            .contents(&plan.claim)?
            .split(&plan.contents_query(&plan.key()), limits.chunk_rows, limits.chunks_max)
            .await?;
        draft.jobs.extend(split.slices.into_iter().map(Job::Backward));
        Ok(())
    }

    async fn has_any_row(&self, query: &Query) -> Result<bool> {
        let rows: &dyn Rows = self.source;
        for slice in rows.split(query, u64::MAX, 1).await?.slices {
            let mut reads = rows
                .read(query, &slice, ReadOptions { rows_max: 1, bytes_max: 1 << 20, resumable: false })
                .await?;
            while let Some(read) = reads.try_next().await? {
                if !matches!(read, Read::Page(page) if page.rows.num_rows() == 0 && page.rejects.is_empty()) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// The target names of the columns that change with no stamp moving.
pub(super) fn formulas(survey: &Survey<'_>, plan: &Plan) -> Vec<String> {
    let columns = plan.query.columns.iter().zip(&plan.claim.columns);
    let formulas = columns.filter(|(source, _)| survey.object.formulas.contains(&source.name));
    formulas.map(|(_, target)| target.name.clone()).collect()
}
