//! What kind of load a run is for one object, and why.

use chrono::TimeDelta;

use super::spec::Spec;
use super::upkeep::Doubt;
use super::{later, spell};
use crate::claim::{DELETED_AT, TableState};
use crate::config::{Load, ObjectOptions};
use crate::query::{Described, Probe, Purpose};
use crate::record::{Memory, Owner, Progress, Settings};
use crate::report::LoadKind;
use crate::request::{Reach, Work};
use crate::schema::{Column, System, TableName};
use crate::{Fault, Instant, Result};

#[cfg(test)]
mod tests;

pub struct Facts<'a> {
    pub work: Work,
    pub force: bool,
    pub reset: bool,
    pub owner: &'a Owner,
    pub object: &'a Described,
    pub options: &'a ObjectOptions,
    pub spec: &'a Spec,
    pub probe: &'a Probe,
    pub has_time_cursor: bool,
    pub target: System,
    pub table: &'a TableName,
    pub state: &'a TableState,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Go(Box<Decision>),
    /// The request makes no sense for this object, and why.
    Refuse(String),
    /// There is nothing to do, and why.
    Ignore(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub kind: LoadKind,
    pub reason: String,
    pub purpose: Purpose,
    /// The rows read take the place of all others.
    pub replaces: bool,
    pub recreates: bool,
    /// Someone else has emptied or re-created the table since the last run.
    pub was_emptied: bool,
    /// Why even a load that replaces the rows is held to `max_deletes`.
    pub doubt: Option<Doubt>,
    /// What is known of the table, or nothing where it starts afresh.
    pub known: Memory,
    /// The progress to go on from.
    pub progress: Progress,
    /// The earliest date to read from.
    pub earliest: Option<Instant>,
}

pub fn decide(facts: &Facts<'_>) -> Result<Verdict> {
    let Facts { state, spec, object, table, .. } = facts;
    if state.location == object.location {
        let cause = format!("the target {table} is the source table itself");
        return Err(Fault::invalid(cause, "set another target, `target_schema` or `target_table`"));
    }
    if let Some(policy) = object.row_security.as_ref().filter(|_| !facts.options.allows_row_security) {
        return Err(Fault::permanent(
            format!("row-level security may hide rows from this log-in: {policy}"),
            "use a log-in that bypasses it, or set `row_security: allow` to copy only the rows that it lets through",
        ));
    }
    let stored = state.record.as_ref().and_then(|record| record.memory.as_ref());
    let is_load = matches!(facts.work, Work::Incremental | Work::Full);
    let recreates = !state.exists || (facts.reset && is_load);
    if let Some(memory) = stored.filter(|_| state.exists) {
        guard_owner(facts, memory)?;
    }
    let mut known = match stored.filter(|_| !recreates) {
        Some(memory) => inherit(facts, memory)?,
        None => Memory {
            foreign_rows: state.has_rows && !recreates,
            settings: spec.settings.clone(),
            ..Memory::default()
        },
    };
    (known.owner, known.table) = (facts.owner.clone(), Some(table.name.clone()));
    let was_emptied = known.had_rows && (!state.has_rows || state.was_tampered_with);
    known.had_rows = state.has_rows && !recreates;
    known.rows = rows_held(state, &known, was_emptied);
    known.table_mark.take_if(|_| state.was_tampered_with);
    let last_progress = known.progress.clone().filter(|_| matches!(facts.work, Work::Verify { .. }));
    // Stored with the claim, so that a refill that fails halfway does not pass for a whole table.
    if was_emptied
        && !spec.is_log
        && let Some(progress) = &mut known.progress
    {
        progress.rewind();
    }
    // A date that a backfill or a first run settled outlives the table, for as long as `since` stays.
    let settled =
        stored.filter(|memory| memory.settings.since == spec.settings.since).and_then(Memory::earliest);
    let earliest = settled.or(spec.settings.since).or(object.starts_at_first_run.then_some(facts.probe.now));
    let draft = Decision {
        kind: LoadKind::Full,
        reason: String::new(),
        purpose: Purpose::Refresh,
        replaces: false,
        recreates,
        was_emptied,
        doubt: doubt(facts, &known),
        progress: last_progress.or_else(|| known.progress.clone()).unwrap_or_default(),
        known,
        earliest,
    };
    if is_load {
        return load(facts, draft, stored.is_some_and(|memory| memory.progress.is_some())).map(go);
    }
    if let Some(change) = changed(facts, &draft.known) {
        return Ok(Verdict::Refuse(format!("{change} since the last run; run the task first")));
    }
    match facts.work {
        Work::Period { start, end } => period(facts, draft, start, end),
        Work::Backfill(reach) => Ok(backfill(facts, draft, reach)),
        _ => Ok(verify(facts, draft)),
    }
}

fn rows_held(state: &TableState, known: &Memory, was_emptied: bool) -> Option<u64> {
    let last_full_load =
        || Some(state.record.as_ref()?.published?.inserted).filter(|_| known.settings.load == Load::Full);
    if known.had_rows { known.rows.or_else(last_full_load).filter(|_| !was_emptied) } else { Some(0) }
}

/// The options for a table that upserts have filled, and that would now be replaced only because its cursor
/// or key went away. It goes on merging, as nobody has asked for its rows to be removed.
pub fn still_upserted(options: &ObjectOptions, spec: &Spec, state: &TableState) -> Option<ObjectOptions> {
    let stored = state.record.as_ref()?.memory.as_ref()?;
    let would_replace = options.load.is_none() && spec.load == Load::Full && !spec.replicates_deletes();
    (would_replace && state.has_rows && stored.settings.load == Load::Upsert).then(|| ObjectOptions {
        load: Some(Load::Upsert),
        cursor: None,
        ..options.clone()
    })
}

fn go(decision: Decision) -> Verdict {
    Verdict::Go(Box::new(decision))
}

fn guard_owner(facts: &Facts<'_>, memory: &Memory) -> Result<()> {
    let may_use = facts.work == Work::Verify { repair: false } || is_forced(facts);
    if !memory.owner.is_same_as(facts.owner) && !may_use {
        return Err(Fault::permanent(
            format!("the table {} is filled by another owner: {}", facts.table, memory.owner),
            "set another `target_table`, or stop the other task and hand the table over with `strandline run --full --force`",
        ));
    }
    Ok(())
}

/// Refuses a table that was filled in a way that this load cannot go on from.
fn inherit(facts: &Facts<'_>, memory: &Memory) -> Result<Memory> {
    let (old, new) = (&memory.settings, &facts.spec.settings);
    let is_compatible = old.load == new.load
        || matches!(
            (old.load, new.load),
            (Load::Full, Load::Upsert) | (Load::Upsert, Load::Full | Load::Append)
        );
    let cause = if !is_compatible {
        format!(
            "{} was filled by `load: {}`, which is now `{}`",
            facts.table,
            old.load.name(),
            new.load.name()
        )
    } else if old.key != new.key && new.load != Load::Full {
        format!(
            "the key of {} changed from ({}) to ({})",
            facts.table,
            old.key.join(", "),
            new.key.join(", ")
        )
    } else {
        return Ok(memory.clone());
    };
    Err(Fault::permanent(
        cause,
        "change it back, set another `target_table`, or run `strandline reset` to re-create the table",
    ))
}

/// The setting whose change makes the stored progress worthless.
fn changed(facts: &Facts<'_>, known: &Memory) -> Option<&'static str> {
    let (Settings { load, cursor, since, filter, .. }, new) = (&known.settings, &facts.spec.settings);
    let watermark = known.progress.as_ref()?.watermark;
    let changes = [
        (*load != new.load, "`load` changed"),
        (is_other_source(&known.settings, new), "the source changed"),
        (*cursor != new.cursor, "`cursor` changed"),
        (
            watermark.is_some_and(|watermark| watermark.kind() != facts.probe.kind),
            "the cursor's type changed",
        ),
        (*since != new.since, "`since` changed"),
        (*filter != new.filter, "`where` changed"),
    ];
    changes.into_iter().find_map(|(differs, what)| differs.then_some(what))
}

fn is_other_source(old: &Settings, new: &Settings) -> bool {
    old.source != new.source
        || old.instance.as_ref().zip(new.instance.as_ref()).is_some_and(|(old, new)| old != new)
}

fn doubt(facts: &Facts<'_>, known: &Memory) -> Option<Doubt> {
    let (old, new) = (&known.settings, &facts.spec.settings);
    if is_forced(facts) {
        None
    } else if is_other_source(old, new) {
        Some(Doubt::OtherSource)
    } else {
        let asks_for_the_same_rows = old.filter == new.filter && old.since == new.since;
        (facts.object.may_hide_rows && asks_for_the_same_rows).then_some(Doubt::HiddenRows)
    }
}

fn is_forced(facts: &Facts<'_>) -> bool {
    facts.work == Work::Full && facts.force
}

fn load(facts: &Facts<'_>, mut draft: Decision, was_loaded: bool) -> Result<Decision> {
    let Facts { spec, state, .. } = facts;
    let is_first = draft.known.progress.is_none();
    let change = changed(facts, &draft.known);
    let is_overdue = facts
        .options
        .full_refresh_every
        .is_some_and(|every| draft.progress.full_at.is_none_or(|last| later(last, every) <= facts.probe.now));
    let reasons = [
        (facts.reset, "the table was reset"),
        (!state.exists && was_loaded, "the target table is gone"),
        (spec.load == Load::Full, spec.full_because.as_deref().unwrap_or("its `load` is `full`")),
        (is_first, "this is its first load"),
        (change.is_some(), change.unwrap_or_default()),
        (draft.was_emptied && !spec.is_log, "the target table was emptied or re-created"),
        (facts.work == Work::Full, "a full refresh was asked for"),
        (is_overdue, "the last full load is older than `full_refresh_every`"),
    ];
    let Some((_, reason)) = reasons.into_iter().find(|(applies, _)| *applies) else {
        let reason = if spec.cursor.is_some() {
            "rows changed since the last run"
        } else {
            "it has no `cursor`, so every row is compared"
        };
        return Ok(Decision {
            kind: LoadKind::Incremental,
            purpose: Purpose::Increment,
            reason: reason.to_owned(),
            ..draft
        });
    };
    guard_foreign_rows(facts, &draft)?;
    // A refresh that nobody asked for must not remove the rows that the source has pruned.
    let may_remove = facts.work == Work::Full || !state.has_rows;
    draft.replaces = match spec.load {
        _ if spec.is_log => false,
        Load::Full => true,
        Load::Upsert => {
            draft.recreates || (may_remove && !(is_first || draft.known.foreign_rows || keeps_marks(facts)))
        }
        Load::Append | Load::Changes => draft.recreates,
    };
    if change.is_some() {
        draft.progress = Progress { audit: draft.progress.audit, ..Progress::default() };
    }
    let purpose = if is_first { Purpose::FirstLoad } else { Purpose::Refresh };
    Ok(Decision { reason: reason.to_owned(), purpose, ..draft })
}

/// Marked rows outlive `deletes: soft`, until `deletes: hard` asks for them to go.
fn keeps_marks(facts: &Facts<'_>) -> bool {
    let has_marks = |columns: &[Column]| columns.iter().any(|column| column.name == DELETED_AT);
    let was_soft = has_marks(&facts.state.columns) && !has_marks(&facts.object.columns);
    facts.spec.marks_deletes() || (was_soft && !facts.spec.replicates_deletes())
}

/// Rows that we did not write can be merged with by key. Anything else needs the user's word.
fn guard_foreign_rows(facts: &Facts<'_>, draft: &Decision) -> Result<()> {
    let (is_forced, is_untouched) = (is_forced(facts), draft.known.columns.is_empty());
    let remedy = match facts.spec.load {
        _ if !draft.known.foreign_rows || !facts.state.has_rows => return Ok(()),
        Load::Full if draft.earliest.is_some() && draft.known.progress.is_none() => {
            "use `load: upsert` to keep them, or `strandline reset` to re-create the table without them"
        }
        Load::Full if !is_forced => {
            "use `load: upsert` to keep them, or `strandline run --full --force` to replace them"
        }
        _ if facts.spec.is_log && is_untouched && !is_forced => {
            "use `strandline run --full --force` to add every source row beside them, or `strandline reset` to re-create the table without them"
        }
        _ => return Ok(()),
    };
    Err(Fault::permanent(format!("{} holds rows that Strandline did not write", facts.table), remedy))
}

fn period(facts: &Facts<'_>, draft: Decision, start: Instant, end: Instant) -> Result<Verdict> {
    if facts.spec.load == Load::Full || !facts.has_time_cursor {
        return Ok(Verdict::Refuse(
            "a period needs a timestamp or date `cursor`, and a `load` other than `full`".to_owned(),
        ));
    }
    guard_foreign_rows(facts, &draft)?;
    let reason = format!("changes from {} until {}", spell(start), spell(end));
    Ok(go(Decision { kind: LoadKind::Window, purpose: Purpose::Period, reason, ..draft }))
}

fn backfill(facts: &Facts<'_>, draft: Decision, reach: Reach) -> Verdict {
    let refuse = |reason: &str| Verdict::Refuse(reason.to_owned());
    let stored = match draft.earliest {
        _ if facts.spec.load == Load::Changes => {
            return refuse(
                "a `changes` log cannot be backfilled; use `run --start --end` for an earlier period",
            );
        }
        _ if !facts.has_time_cursor => {
            return refuse("a backfill needs `since`, and a timestamp or date `cursor`");
        }
        None => return refuse("it has no `since`, so every row is loaded already"),
        _ if draft.known.progress.is_none() => return refuse("it has had no first load; run the task first"),
        Some(stored) => stored,
    };
    let earliest = match reach {
        Reach::From(date) => Some(date),
        Reach::OffsetDays(days) => stored.checked_sub_signed(TimeDelta::days(days.into())),
    };
    match earliest {
        Some(earliest) if earliest >= stored => refuse(&format!(
            "{} is not earlier than the stored earliest date, {}",
            spell(earliest),
            spell(stored)
        )),
        Some(earliest) if chrono::Datelike::year(&earliest) > 0 => go(Decision {
            kind: LoadKind::Backfill,
            purpose: Purpose::Backfill,
            reason: format!("rows from {} until {}", spell(earliest), spell(stored)),
            replaces: facts.spec.load == Load::Full,
            earliest: Some(earliest),
            ..draft
        }),
        _ => refuse("the new earliest date would be before the year 1"),
    }
}

fn verify(facts: &Facts<'_>, draft: Decision) -> Verdict {
    if facts.target == System::Files || facts.spec.load == Load::Changes {
        return Verdict::Ignore(
            "only tables that mirror the source can be verified, not files or `changes` logs".to_owned(),
        );
    }
    if draft.known.progress.is_none() {
        return Verdict::Refuse(format!(
            "{} is missing or has had no first load; run the task first",
            facts.table
        ));
    }
    let repairs = facts.work == Work::Verify { repair: true };
    go(Decision {
        kind: if repairs { LoadKind::Repair } else { LoadKind::Verify },
        purpose: Purpose::Verify,
        reason: "source and target are compared".to_owned(),
        // Without a key no single row can be rewritten.
        replaces: repairs && facts.spec.key.is_empty() && facts.spec.load == Load::Full,
        ..draft
    })
}
