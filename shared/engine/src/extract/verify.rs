//! Compares the source's rows with the target's by key, and stages the wrong ones for a repair.

use std::collections::{BTreeSet, HashMap, HashSet};

use strandline_model::batch::Op;
use strandline_model::config::Load;
use strandline_model::cursor::Cursor;
use strandline_model::data::digest::{digests, write_comparable};
use strandline_model::data::keys::{describe_key, key_text};
use strandline_model::data::{ColumnView, RecordBatch, Value, views};
use strandline_model::query::Slice;
use strandline_model::schema::Column;
use strandline_model::{Fault, Result};

use super::intake::{keep, next_page, readable_keys, reject_digests};
use super::{Extraction, Flow};
use crate::ports::Rows;
use crate::state::chunk::{EXAMPLES_MAX, Job};
use crate::state::plan::Verify;

/// What the target has for one source row.
#[derive(Clone)]
enum Held {
    Nothing,
    Equal,
    /// `cursor` is `None` where the target does not have the column.
    Other {
        columns: BTreeSet<String>,
        cursor: Option<Option<Cursor>>,
    },
}

impl<'a> Extraction<'a> {
    pub(super) fn rules(&self) -> Result<&'a Verify> {
        self.plan.verify.as_ref().ok_or_else(|| Fault::bug("a comparison has no rules"))
    }

    /// Returns the jobs that a slice needs if its checksums differ.
    pub(super) async fn checksum(&mut self, slice: &Slice) -> Flow<Vec<Job>> {
        let (plan, contents) = (self.plan, self.contents().await?);
        let (ours, theirs) = (plan.delivered_query(), plan.contents_query(&plan.delivered()));
        match futures::try_join!(self.source.checksum(&ours, slice), contents.checksum(&theirs, slice))? {
            (Some(source), Some(target)) if source == target => {
                self.is_at_rest = false;
                self.tally.findings.compared += source.rows;
                self.tally.scanned += source.rows;
                Ok(Vec::new())
            }
            _ => Ok(vec![Job::Backward(slice.clone()), Job::Forward(slice.clone())]),
        }
    }

    pub(super) async fn forward(&mut self, slice: &Slice) -> Flow {
        let (plan, contents) = (self.plan, self.contents().await?);
        let mut reads = self.source.read(&plan.query, slice, self.compare_options()).await?;
        while let Some(page) = self.next_or_wait(&mut reads, Job::Forward).await? {
            let rows = self.take_in(&page, &plan.query, &plan.claim.columns)?;
            let (held, cursors) = (self.ask_target(&*contents, &rows).await?, self.cursors(&page.rows)?);
            let mut wrong = Vec::with_capacity(held.len());
            for (row, held) in held.into_iter().enumerate() {
                wrong.push(self.judge(&rows, row, cursors.as_ref().and_then(|all| all[row]), held)?);
            }
            let findings = &mut self.tally.findings;
            findings.compared += (rows.num_rows() + page.rejects.len()) as u64;
            for reject in &page.rejects {
                findings.different += 1;
                findings.different_columns.extend(reject.column.clone());
                add_example(&mut findings.different_keys, || Ok(describe_key(&plan.query.key, &reject.key)))?;
            }
            if plan.writes {
                self.stager.push(Op::Upsert, true, keep(&rows, wrong)?, Vec::new()).await?;
            }
            self.reached(page.rest.map(Job::Forward)).await?;
        }
        Ok(())
    }

    async fn ask_target(&self, contents: &dyn Rows, rows: &RecordBatch) -> Result<Vec<Held>> {
        let (plan, mut held) = (self.plan, vec![Held::Nothing; rows.num_rows()]);
        if held.is_empty() {
            return Ok(held);
        }
        let (query, keys) = (plan.contents_query(&plan.delivered()), rows.project(&plan.key())?);
        let places: HashMap<u128, usize> = digests(rows, &query.key)?.into_iter().zip(0..).collect();
        let mut reads = contents.lookup(&query, &keys, self.compare_options()).await?;
        while let Some(page) = next_page(&mut reads).await? {
            let (ours, theirs, cursors) = (views(rows)?, views(&page.rows)?, self.cursors(&page.rows)?);
            for (their_row, key) in digests(&page.rows, &query.key)?.iter().enumerate() {
                let Some(row) = places.get(key).copied() else { continue };
                let columns = differing(&query.columns, (&ours, row), (&theirs, their_row));
                held[row] = if columns.is_empty() {
                    Held::Equal
                } else {
                    Held::Other { columns, cursor: cursors.as_ref().map(|all| all[their_row]) }
                };
            }
            for reject in &page.rejects {
                if let Some(row) = reject_digests(&query.key, std::slice::from_ref(reject))?
                    .first()
                    .and_then(|key| places.get(key))
                {
                    held[*row] =
                        Held::Other { columns: reject.column.iter().cloned().collect(), cursor: None };
                }
            }
        }
        Ok(held)
    }

    /// Counts one source row. Returns whether it is damage.
    fn judge(&mut self, rows: &RecordBatch, row: usize, cursor: Option<Cursor>, held: Held) -> Result<bool> {
        let (rules, plan, findings) = (self.rules()?, self.plan, &mut self.tally.findings);
        let is_pending = match &held {
            Held::Equal => return Ok(false),
            // An archive keeps the version that it was first given.
            Held::Other { cursor: Some(kept), .. } if plan.load == Load::Append && *kept != cursor => {
                return Ok(false);
            }
            Held::Other { columns, .. }
                if !columns.is_empty() && columns.iter().all(|name| rules.formulas.contains(name)) =>
            {
                true
            }
            Held::Other { cursor: Some(kept), .. } => {
                rules.horizon.is_some_and(|horizon| horizon.may_have_changed(cursor, *kept))
            }
            Held::Other { .. } | Held::Nothing => {
                rules.horizon.is_some_and(|horizon| horizon.may_be_new(cursor))
            }
        };
        let (count, examples) = match held {
            _ if is_pending => {
                findings.pending += 1;
                return Ok(false);
            }
            Held::Other { columns, .. } => {
                findings.different_columns.extend(columns);
                (&mut findings.different, &mut findings.different_keys)
            }
            _ => (&mut findings.missing, &mut findings.missing_keys),
        };
        *count += 1;
        add_example(examples, || name_row(rows, &plan.claim.key_columns(), row)).map(|()| true)
    }

    /// Counts keys that only the target has, and returns those that are not merely pending.
    pub(super) fn note_extra(&mut self, absent: &RecordBatch) -> Result<RecordBatch> {
        let key = self.plan.claim.key_columns();
        let pending: HashSet<u128> =
            digests(&readable_keys(&key, &self.rules()?.lately_deleted)?, &key)?.into_iter().collect();
        let extra = keep(absent, digests(absent, &key)?.iter().map(|key| !pending.contains(key)))?;
        let findings = &mut self.tally.findings;
        findings.pending += (absent.num_rows() - extra.num_rows()) as u64;
        findings.extra += extra.num_rows() as u64;
        (0..extra.num_rows())
            .try_for_each(|row| add_example(&mut findings.extra_keys, || name_row(&extra, &key, row)))?;
        Ok(extra)
    }
}

fn differing(
    columns: &[Column],
    (ours, our_row): (&[ColumnView<'_>], usize),
    (theirs, their_row): (&[ColumnView<'_>], usize),
) -> BTreeSet<String> {
    let comparable = |column: &Column, value| {
        let mut bytes = Vec::new();
        write_comparable(&column.kind, value, &mut bytes);
        (value != Value::Null).then_some(bytes)
    };
    let cells = columns
        .iter()
        .zip(ours.iter().zip(theirs))
        .map(|(column, (ours, theirs))| (column, ours.get(our_row), theirs.get(their_row)));
    cells
        .filter(|(column, ours, theirs)| {
            ours != theirs && comparable(column, *ours) != comparable(column, *theirs)
        })
        .map(|(column, ..)| column.name.clone())
        .collect()
}

fn name_row(rows: &RecordBatch, key: &[Column], row: usize) -> Result<String> {
    Ok(describe_key(key, &key_text(rows, key, row)?))
}

fn add_example(examples: &mut Vec<String>, example: impl FnOnce() -> Result<String>) -> Result<()> {
    if examples.len() < EXAMPLES_MAX {
        examples.push(example()?);
    }
    Ok(())
}
