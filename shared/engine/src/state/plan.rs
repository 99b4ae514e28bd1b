use std::ops::Range;

use serde::{Deserialize, Serialize};
use strandline_model::Instant;
use strandline_model::batch::Op;
use strandline_model::claim::Claim;
use strandline_model::config::Load;
use strandline_model::cursor::Cursor;
use strandline_model::decide::pending::Horizon;
use strandline_model::decide::upkeep::Doubt;
use strandline_model::decide::window;
use strandline_model::query::{Predicate, Purpose, Query};
use strandline_model::schema::{Column, System};

use super::chunk::Duty;

/// All that was decided for one object. Columns are named by their place in `query.columns`, which
/// begins with the claim's columns in the same order, and may end with a cursor that is not delivered.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// Names this planning attempt's chunks.
    pub attempt: String,
    pub load: Load,
    pub target: System,
    pub claim: Claim,
    /// False for a verification that does not repair: it makes no claim.
    pub writes: bool,
    pub query: Query,
    /// What to do with the rows that `query` reads.
    pub op: Op,
    pub cursor: Option<usize>,
    /// The least cursor value that `query` reads.
    pub low: Option<Cursor>,
    pub reconcile: Reconcile,
    pub verify: Option<Verify>,
    pub audit: Option<AuditPlan>,

    /// Chunks below this reconcile. They are read first and merged first, so that later reads win.
    pub early_chunks: u32,
    pub chunks: u32,
    pub batch_rows: usize,
    /// A chunk is merged as soon as it is staged, into a table that nobody sees yet.
    pub fills_early: bool,
    /// Every batch is applied by the transaction that publishes.
    pub is_whole: bool,
    pub was_reset: bool,
}

/// What to do on comparing the target's keys with the source.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reconcile {
    /// The user's `where`. Not `since`: a row that the source still has is never deleted for its age.
    pub filter: Option<Predicate>,
    pub deletes: bool,
    /// A quarantined key that the source lacks is deleted, as what was refused may have been its delete.
    #[serde(default)]
    pub retries_deletes: bool,
    pub max_deletes_percent: Option<f64>,
    pub doubt: Option<Doubt>,
    /// Columns to bring up to date in rows that are there.
    pub patched: Vec<usize>,
}

impl Reconcile {
    pub fn scans_target(&self) -> bool {
        self.deletes || !self.patched.is_empty()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Verify {
    /// `None` where no cursor can tell a pending row from a damaged one.
    pub horizon: Option<Horizon>,
    /// Target names of columns that are allowed to lag.
    pub formulas: Vec<String>,
    /// Keys in the source's delete log from here on were deleted after the last run.
    pub deletes_from: Option<Instant>,
    pub extra_is_damage: bool,
}

/// The slice of the rolling audit that a load compares first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct AuditPlan {
    /// The chunks below this are the audit's.
    pub chunks: u32,
    pub filter: Option<Predicate>,
    pub rules: Verify,
    /// Some rows are in quarantine, which tries them again by itself.
    pub has_rejects: bool,
}

impl Plan {
    pub fn chunks_of(&self, duty: Duty) -> Range<u32> {
        match duty {
            Duty::Claim | Duty::Seal => 0..1,
            Duty::MergeEarly | Duty::Merge if self.is_whole || !self.writes => 0..0,
            Duty::ExtractEarly | Duty::MergeEarly => 0..self.early_chunks,
            Duty::Extract | Duty::Merge => self.early_chunks..self.chunks,
        }
    }

    pub fn delivered(&self) -> Vec<usize> {
        (0..self.claim.columns.len()).collect()
    }

    pub fn key(&self) -> Vec<usize> {
        let place = |name: &String| self.claim.columns.iter().position(|column| column.name == *name);
        self.claim.key.iter().filter_map(place).collect()
    }

    pub fn target_columns(&self, places: &[usize]) -> Vec<Column> {
        places.iter().map(|at| self.claim.columns[*at].clone()).collect()
    }

    /// For asking the source about given keys.
    pub fn lookup_query(&self, places: &[usize]) -> Query {
        Query {
            columns: places.iter().map(|at| self.query.columns[*at].clone()).collect(),
            filter: self.reconcile.filter.clone(),
            purpose: Purpose::Lookup,
            with_deleted: false,
            ..self.query.clone()
        }
    }

    /// For reading what the target holds.
    pub fn contents_query(&self, places: &[usize]) -> Query {
        Query {
            object: self.claim.table.to_string(),
            columns: self.target_columns(places),
            key: self.claim.key_columns(),
            key_is_unique: !self.claim.key.is_empty(),
            filter: None,
            purpose: Purpose::Lookup,
            with_deleted: false,
            api: self.query.api,
            allows_row_security: true,
        }
    }

    /// For reading the source's side of a comparison.
    pub fn compared_query(&self) -> Query {
        let Some(audit) = &self.audit else { return self.query.clone() };
        let query = Query {
            filter: audit.filter.clone(),
            purpose: Purpose::Verify,
            with_deleted: false,
            ..self.query.clone()
        };
        match self.cursor.filter(|_| self.claim.key.is_empty()) {
            // Identical rows must fall in one slice, and they share a cursor value.
            Some(at) => Query { key: vec![query.columns[at].clone()], key_is_unique: false, ..query },
            None => query,
        }
    }

    /// `compared_query` without a cursor that is not delivered.
    pub fn checksum_query(&self) -> Query {
        Query { columns: self.query.columns[..self.claim.columns.len()].to_vec(), ..self.compared_query() }
    }

    /// For the keys of the rows that changed in this run's window, whether or not they pass `where`.
    pub fn changed_keys_query(&self) -> Query {
        let window =
            self.cursor.zip(self.low).and_then(|(at, low)| window::from(&self.query.columns[at], low));
        Query { filter: window, purpose: Purpose::Increment, ..self.lookup_query(&self.key()) }
    }

    /// The key and the patched columns.
    pub fn reconciled(&self) -> Vec<usize> {
        [self.key(), self.reconcile.patched.clone()].concat()
    }
}
