//! Gathers the facts about one object, and turns the model's decisions into a plan. Writes nothing.

use strandline_model::batch::Op;
use strandline_model::claim::{Claim, DELETED_AT, LogRule, Method, TableState};
use strandline_model::config::{CommitInterval, Load, ObjectOptions, Task};
use strandline_model::cursor::Cursor;
use strandline_model::decide::drift::{Drift, Shapes, reconcile, withheld};
use strandline_model::decide::load::{Decision, Facts, Verdict, decide, still_upserted};
use strandline_model::decide::objects::{Chosen, options_for};
use strandline_model::decide::spec::{Spec, settle};
use strandline_model::decide::window::{Stamps, time_kind};
use strandline_model::query::{DescribeOptions, Described, Predicate, Probe, Purpose, Query};
use strandline_model::record::{MappedColumn, Memory, Owner};
use strandline_model::report::LoadKind;
use strandline_model::request::Work;
use strandline_model::schema::Column;
use strandline_model::{Fault, Result};

use crate::Engine;
use crate::ports::{Source, Target};
use crate::reset::cannot_drop;
use crate::state::chunk::Job;
use crate::state::plan::{Plan, Reconcile};

const MAX_BAD_ROWS: u64 = 1000;
const BATCH_ROWS_MAX: u64 = 100_000;

pub(crate) struct Planner<'a> {
    pub engine: &'a Engine,
    pub task_name: &'a str,
    pub task: &'a Task,
    pub run_id: &'a str,
    pub work: Work,
    pub force: bool,
    pub reset: bool,
    pub is_linked: bool,
    pub source: &'a dyn Source,
    pub target: &'a dyn Target,
}

pub(crate) enum Outcome {
    Planned(Box<Draft>),
    Refused(String),
    Ignored(String),
}

pub(crate) struct Draft {
    pub plan: Plan,
    /// One for each chunk, the early ones first.
    pub jobs: Vec<Job>,
    pub kind: LoadKind,
    pub reason: String,
    pub warnings: Vec<String>,
    pub schema_changes: Vec<String>,
    pub rows: Option<u64>,
    pub api_calls: Option<u64>,
}

/// What was found out about one object.
pub(super) struct Survey<'a> {
    pub options: &'a ObjectOptions,
    pub object: Described,
    pub spec: Spec,
    pub state: TableState,
    pub probe: Probe,
    pub stamps: Stamps,
    pub decision: Decision,
}

impl Planner<'_> {
    pub async fn draft(&self, chosen: &Chosen) -> Result<Outcome> {
        let mut options = options_for(self.task, chosen)?;
        let (system, table) = (self.target.traits().system, &chosen.table);
        let object = self
            .source
            .describe(&chosen.name, DescribeOptions { blobs: options.blobs, target: Some(system) })
            .await?;
        let mut spec = settle(&options, chosen.by_pattern, &object, system)?;
        let state = self.target.inspect(table).await?;
        if let Some(kept) =
            still_upserted(&options, &spec, &state).filter(|_| !self.reset && self.work != Work::Full)
        {
            (spec, options) = (settle(&kept, chosen.by_pattern, &object, system)?, kept);
        }
        let options = &options;
        let probe = self.source.probe(&object, spec.cursor.as_ref(), options.cursor_timezone).await?;
        let stamps = Stamps::new(&spec, &probe);
        let owner = Owner {
            store: self.engine.ports.state.identity().to_owned(),
            task: self.task_name.to_owned(),
            object: object.name.clone(),
        };
        let Self { work, force, reset, .. } = *self;
        let has_time_cursor = stamps.has_time_cursor();
        let facts = Facts {
            work,
            force,
            reset,
            owner: &owner,
            object: &object,
            options,
            spec: &spec,
            probe: &probe,
            has_time_cursor,
            target: system,
            table,
            state: &state,
        };
        let decision = match decide(&facts)? {
            Verdict::Go(decision) => *decision,
            Verdict::Refuse(reason) => return Ok(Outcome::Refused(reason)),
            Verdict::Ignore(reason) => return Ok(Outcome::Ignored(reason)),
        };
        if decision.recreates && state.exists {
            let dependents = self.target.dependents(table).await?;
            if !dependents.is_empty() {
                let remedy = "drop them, or take the reset back with `strandline reset --cancel`";
                return Err(cannot_drop(table, &dependents, remedy));
            }
        }
        let survey = Survey { options, object, spec, state, probe, stamps, decision };
        let mut draft = self.outline(&survey, chosen)?;
        self.cut(&survey, &mut draft).await?;
        Ok(Outcome::Planned(Box::new(draft)))
    }

    /// The plan before it has a window or chunks.
    fn outline(&self, survey: &Survey<'_>, chosen: &Chosen) -> Result<Draft> {
        let Survey { options, object, spec, decision, .. } = survey;
        let drift = self.drift(survey)?;
        let delivered: Vec<&MappedColumn> = drift.columns.iter().filter(|mapped| !mapped.has_left).collect();
        let claim = self.claim(survey, chosen, &drift, &delivered);
        let mut columns: Vec<Column> = delivered.iter().map(|mapped| mapped.source.clone()).collect();
        let cursor = spec.cursor.as_ref().filter(|_| spec.load != Load::Full).map(|cursor| {
            columns.iter().position(|column| column == cursor).unwrap_or_else(|| {
                columns.push(cursor.clone());
                columns.len() - 1
            })
        });
        let (key, key_is_unique) = spec.reading_key(object);
        let plan = Plan {
            attempt: self.engine.ports.clock.new_id(),
            load: spec.load,
            target: self.target.traits().system,
            writes: decision.kind != LoadKind::Verify,
            query: Query {
                object: object.name.clone(),
                columns,
                key,
                key_is_unique,
                filter: None,
                purpose: decision.purpose,
                with_deleted: false,
                api: options.api,
                allows_row_security: options.allows_row_security,
            },
            op: match (&claim.method, spec.load) {
                (Method::Merge, Load::Append) => Op::InsertAbsent,
                (Method::Merge, _) => Op::Upsert,
                _ => Op::Insert,
            },
            cursor,
            low: None,
            reconcile: Reconcile {
                filter: options.filter.clone().map(Predicate::Written),
                max_deletes_percent: options.max_deletes_percent,
                doubt: decision.doubt,
                ..Reconcile::default()
            },
            verify: None,
            audit: None,
            early_chunks: 0,
            chunks: 0,
            batch_rows: match self.task.commit_interval {
                CommitInterval::Rows(rows) => rows.clamp(1, BATCH_ROWS_MAX),
                CommitInterval::Run => BATCH_ROWS_MAX,
            } as usize,
            fills_early: false,
            is_whole: self.is_whole(&claim)?,
            was_reset: self.reset && decision.kind == LoadKind::Full,
            claim,
        };
        let mut warnings = [object.warnings.as_slice(), &spec.warnings, &drift.warnings].concat();
        if spec.is_log && decision.was_emptied {
            warnings.push(format!(
                "{} was emptied or re-created, and rows that it was given before are not delivered again; `strandline reset` starts it afresh",
                chosen.table
            ));
        }
        Ok(Draft {
            plan,
            jobs: Vec::new(),
            kind: decision.kind,
            reason: decision.reason.clone(),
            warnings,
            schema_changes: drift.notes,
            rows: None,
            api_calls: None,
        })
    }

    fn is_whole(&self, claim: &Claim) -> Result<bool> {
        let (traits, commits_together) =
            (self.target.traits(), self.task.commit_interval == CommitInterval::Run);
        if commits_together && !traits.publishes_together {
            return Err(Fault::invalid(
                "this target cannot make a whole run visible in one transaction",
                "set `commit_interval` to a number of rows",
            ));
        }
        Ok(traits.takes_whole_runs
            || ((commits_together || self.is_linked) && claim.method != Method::Replace))
    }

    fn drift(&self, survey: &Survey<'_>) -> Result<Drift> {
        let Survey { options, object, spec, state, decision, .. } = survey;
        if decision.purpose == Purpose::Verify {
            return Ok(Drift::none(spec, &decision.known));
        }
        let stored = state.record.as_ref().and_then(|record| record.memory.as_ref());
        let withheld = Some(withheld::review(spec, options, object, stored)?);
        let actual = if decision.recreates { &[] } else { state.columns.as_slice() };
        let stores = |column: &Column, in_key| self.target.stores(column, in_key);
        reconcile(&Shapes {
            spec,
            options,
            style: self.task.names,
            traits: self.target.traits(),
            known: &decision.known,
            actual,
            stores: &stores,
        })
        .map(|drift| Drift { withheld, ..drift })
    }

    fn claim(
        &self,
        survey: &Survey<'_>,
        chosen: &Chosen,
        drift: &Drift,
        delivered: &[&MappedColumn],
    ) -> Claim {
        let Survey { options, spec, state, probe, decision, .. } = survey;
        let name_of = |source: &Column| {
            delivered.iter().find(|mapped| mapped.source == *source).map(|mapped| mapped.target.clone())
        };
        let key: Vec<String> = spec.key.iter().filter_map(name_of).collect();
        let columns: Vec<Column> =
            delivered.iter().map(|mapped| mapped.source.renamed(&mapped.target)).collect();
        let mut during = decision.known.clone();
        let is_comparing = decision.purpose == Purpose::Verify;
        if !is_comparing {
            (during.columns, during.unfilled) = (drift.columns.clone(), drift.unfilled.clone());
            during.withheld = drift.withheld.clone();
        }
        if during.progress.is_none() {
            (during.settings, during.first_earliest) = (spec.settings.clone(), decision.earliest);
        }
        if spec.is_log && during.former_spellings.is_none() {
            let former = survey.object.former_spellings.iter().filter(|_| !during.identity.is_empty());
            let renamed = former.filter_map(|(name, spelling)| {
                Some((delivered.iter().find(|mapped| mapped.source.name == *name)?.target.clone(), *spelling))
            });
            during.former_spellings = Some(renamed.collect());
        }
        if spec.is_log && during.identity.is_empty() {
            during.identity = if key.is_empty() {
                columns.iter().map(|column| column.name.clone()).collect()
            } else {
                key.clone()
            };
        }
        // A row created before the dates that were ever read cannot be an insert, although its key is new.
        let inserts_from = match self.work {
            Work::Period { start, .. } => Some(start),
            _ => decision.earliest.filter(|_| decision.purpose != Purpose::FirstLoad),
        };
        let created_from = || {
            let created = spec.created.as_ref()?;
            Some((name_of(created)?, Cursor::at(inserts_from?, time_kind(created)?, probe.zone)?))
        };
        let method = match (decision.replaces, spec.is_log) {
            (true, _) => Method::Replace,
            (false, false) => Method::Merge,
            (false, true) => Method::Log(LogRule {
                flagged: spec.load == Load::Changes,
                cursor: spec.cursor.as_ref().and_then(name_of),
                zone: probe.zone,
                created_from: created_from(),
            }),
        };
        Claim {
            table: chosen.table.clone(),
            ledger_name: state.ledger_name.clone(),
            is_linked: self.is_linked,
            run: self.run_id.to_owned(),
            epoch: state.record.as_ref().map_or(0, |record| record.epoch) + 1,
            now: probe.now,
            columns,
            key,
            method,
            soft_deletes: spec.marks_deletes()
                && (!is_comparing || state.columns.iter().any(|column| column.name == DELETED_AT)),
            recreate: decision.recreates,
            changes: drift.changes.clone(),
            quarantine_max: options.quarantine.then(|| options.max_bad_rows.unwrap_or(MAX_BAD_ROWS)),
            after: Memory { foreign_rows: during.foreign_rows && !decision.replaces, ..during.clone() },
            during,
        }
    }
}
