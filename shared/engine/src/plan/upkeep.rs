//! Plans what a window of stamps cannot show: deletes, formulas, new columns and quarantined rows.

use strandline_model::claim::Method;
use strandline_model::config::{Every, Load};
use strandline_model::data::keys::KeyText;
use strandline_model::decide::upkeep::{Doubt, formulas_are_due, sweep_is_due};
use strandline_model::decide::window::deletes_from;
use strandline_model::query::{DeleteLog, DeleteTracking, Purpose};
use strandline_model::record::Progress;
use strandline_model::report::LoadKind;
use strandline_model::{Instant, Result};

use super::draft::{Draft, Planner, Survey};
use crate::state::chunk::Job;

/// A chunk's keys are in its state item, which must stay small.
const KEYS_PER_JOB: usize = 2000;

impl Planner<'_> {
    /// Adds the early jobs of a load. Returns whether the load must read every row.
    pub(super) async fn plan_upkeep(
        &self,
        survey: &Survey<'_>,
        draft: &mut Draft,
        progress: &mut Progress,
    ) -> Result<bool> {
        let Survey { options, object, spec, state, probe, decision, .. } = survey;
        let reads_all = decision.kind == LoadKind::Full || spec.cursor.is_none();
        // What a failed attempt or a period delivered may be gone by now. Where a first load may remove
        // nothing, the next run sweeps.
        let has_delivered = !decision.replaces && !decision.known.columns.is_empty();
        let may_sweep = has_delivered && !decision.known.foreign_rows;
        if decision.replaces || (decision.purpose == Purpose::FirstLoad && !may_sweep) {
            let clean_at = (!has_delivered).then_some(probe.now);
            progress.swept_at = clean_at;
            progress.deletes_until =
                if has_delivered { None } else { Some(self.delete_log_start(survey).await?) };
        } else if spec.replicates_deletes() {
            self.plan_deletes(survey, draft, progress).await?;
        }
        if !spec.replicates_deletes() {
            (progress.swept_at, progress.deletes_until) = (None, None);
        }
        let formulas_due = spec.load != Load::Append
            && formulas_are_due(options.refresh_formulas_every, progress.formulas_at, probe.now);
        if formulas_due || reads_all {
            progress.formulas_at = Some(probe.now);
        }
        let plan = &mut draft.plan;
        let is_stale = |at: &usize| {
            let (source, target) = (&plan.query.columns[*at].name, &plan.claim.columns[*at].name);
            let is_behind = plan.claim.during.unfilled.contains(target)
                || (formulas_due && object.formulas.contains(source));
            is_behind && !plan.claim.key.contains(target)
        };
        let stale: Vec<usize> = plan.delivered().into_iter().filter(is_stale).collect();
        // A log has no row to patch, but reading everything again logs exactly the rows that differ.
        let rereads = spec.load == Load::Changes && !stale.is_empty();
        if plan.claim.method == Method::Merge && !(reads_all && spec.load == Load::Upsert) {
            plan.reconcile.patched = stale;
        }
        if rereads || !plan.reconcile.patched.is_empty() {
            draft.reason.push_str("; formulas or new columns are brought up to date");
        }
        if draft.plan.reconcile.scans_target() || counts_dropped_keys(survey) {
            self.add_backward_jobs(draft).await?;
        }
        if state.has_rejects && !decision.replaces && !decision.recreates && !spec.key.is_empty() {
            let keys = self.target.rejected_keys(&draft.plan.claim.table).await?;
            draft.jobs.extend(key_jobs(&keys, Job::Retry));
            draft.plan.reconcile.retries_deletes =
                spec.replicates_deletes() && draft.plan.claim.method == Method::Merge;
        }
        Ok(reads_all || rereads)
    }

    async fn plan_deletes(
        &self,
        survey: &Survey<'_>,
        draft: &mut Draft,
        progress: &mut Progress,
    ) -> Result<()> {
        let Survey { options, object, probe, decision, .. } = survey;
        draft.plan.query.with_deleted = object.deletes != DeleteTracking::None;
        // A row can leave `where` with no stamp moving, through a formula or a relative date.
        let tracking = match (object.deletes, &options.filter) {
            (DeleteTracking::Logged, Some(_)) => DeleteTracking::Partial,
            (tracking, _) => tracking,
        };
        let mut sweeps = decision.kind == LoadKind::Full
            || sweep_is_due(options.sweep_every, tracking, progress.swept_at, probe.now);
        if object.deletes == DeleteTracking::Logged && !sweeps {
            match self.delete_log(survey, progress.deletes_until, probe.now).await? {
                DeleteLog::Covered { keys, until } => {
                    draft.jobs.extend(key_jobs(&keys, Job::Recheck));
                    progress.deletes_until = Some(until);
                }
                DeleteLog::Gap(why) if options.sweep_every == Some(Every::Never) => {
                    draft
                        .warnings
                        .push(format!("deletes may be missed, because {why} and `sweep_every` is `never`"));
                }
                DeleteLog::Gap(why) => {
                    draft.reason.push_str(&format!("; keys are swept because {why}"));
                    sweeps = true;
                }
            }
        }
        if sweeps {
            draft.plan.reconcile.deletes = true;
            progress.swept_at = Some(probe.now);
            progress.deletes_until = Some(self.delete_log_start(survey).await?);
        }
        Ok(())
    }

    /// Where the delete log is read from after this run has seen every key.
    async fn delete_log_start(&self, survey: &Survey<'_>) -> Result<Instant> {
        let Survey { options, object, probe, .. } = survey;
        let settled = match object.deletes {
            DeleteTracking::Logged => self.source.settled_until(probe.now).await?,
            _ => probe.now,
        };
        Ok(deletes_from(settled, options.lookback))
    }

    pub(super) async fn plan_period_deletes(
        &self,
        survey: &Survey<'_>,
        draft: &mut Draft,
        start: Instant,
        end: Instant,
    ) -> Result<()> {
        if !survey.spec.replicates_deletes() {
            return Ok(());
        }
        draft.plan.query.with_deleted = survey.object.deletes != DeleteTracking::None;
        match self.delete_log(survey, Some(start), end.min(survey.probe.now)).await? {
            DeleteLog::Covered { keys, .. } => draft.jobs.extend(key_jobs(&keys, Job::Recheck)),
            DeleteLog::Gap(why) => {
                draft.warnings.push(format!("rows deleted in this period may be missing, because {why}"))
            }
        }
        Ok(())
    }

    /// Looks for rows that an edit took out of `where`, at a source whose keys are not swept at every run.
    pub(super) async fn plan_departures(&self, survey: &Survey<'_>, draft: &mut Draft) -> Result<()> {
        let plan = &draft.plan;
        if plan.query.with_deleted && survey.options.filter.is_some() && !plan.reconcile.deletes {
            let limits = self.engine.limits;
            let split =
                self.source.split(&plan.changed_keys_query(), limits.chunk_rows, limits.chunks_max).await?;
            draft.jobs.extend(split.slices.into_iter().map(Job::Departed));
        }
        Ok(())
    }

    async fn delete_log(
        &self,
        survey: &Survey<'_>,
        from: Option<Instant>,
        until: Instant,
    ) -> Result<DeleteLog> {
        match (log_gap(survey), from) {
            (None, Some(from)) => self.source.delete_log(&survey.object.name, from, until).await,
            (gap, _) => Ok(DeleteLog::Gap(gap.unwrap_or("deletes were not followed until now").to_owned())),
        }
    }
}

/// Why the source's delete log is of no use to this object.
pub(super) fn log_gap(Survey { object, spec, .. }: &Survey<'_>) -> Option<&'static str> {
    if object.deletes != DeleteTracking::Logged {
        return Some("the source keeps no log of them");
    }
    (object.unique_keys.first() != Some(&spec.settings.key))
        .then_some("the source's delete log does not have this key")
}

/// Another source may have as many rows as the table, but other ones.
fn counts_dropped_keys(Survey { spec, state, decision, .. }: &Survey<'_>) -> bool {
    let has_same_key = !spec.key.is_empty() && decision.known.settings.key == spec.settings.key;
    let can_be_read = !state.columns.is_empty() && decision.known.had_rows;
    decision.replaces && decision.doubt == Some(Doubt::OtherSource) && has_same_key && can_be_read
}

fn key_jobs(keys: &[KeyText], job: fn(Vec<KeyText>) -> Job) -> impl Iterator<Item = Job> {
    keys.chunks(KEYS_PER_JOB).map(move |keys| job(keys.to_vec()))
}
