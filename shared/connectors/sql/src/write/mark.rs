//! What a publication notes of its table, to notice that someone else has re-created or emptied it.

use serde::{Deserialize, Serialize};
use strandline_data::{Fault, Result, TableName};
use strandline_model::{Checkpoint, Claim, Counts, Method};

use crate::{Database, Reply};

/// Counting stops here, so that it costs a large table no more than a small one.
const COUNTED_MAX: u64 = 10_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableMark {
    rows: u64,
    /// See [`crate::Dialect::table_identity`].
    id: Option<String>,
    definition: Option<String>,
}

impl TableMark {
    pub fn select(database: &dyn Database, table: &TableName) -> String {
        let [id, definition] = database.table_identity(table);
        let some = format!("SELECT 1 AS one FROM {} LIMIT {COUNTED_MAX}", database.qualified(table));
        format!("SELECT (SELECT count(*) FROM ({some}) AS counted), {id}, {definition}")
    }

    /// Reads the reply to [`select`](Self::select).
    pub fn read(reply: &Reply) -> Self {
        let cell = |at: usize| reply.rows.first()?.get(at)?.clone();
        Self { rows: reply.number(), id: cell(1), definition: cell(2) }
    }

    pub fn stored(checkpoint: &Checkpoint) -> Option<Self> {
        serde_json::from_str(checkpoint.table_mark.as_deref()?).ok()
    }

    pub fn has_rows(&self) -> bool {
        self.rows > 0
    }

    pub fn shows_tampering_since(&self, earlier: &Self) -> bool {
        let has_shrunk = self.rows < earlier.rows;
        self.id != earlier.id
            || has_shrunk && (self.rows * 2 < earlier.rows || self.definition != earlier.definition)
    }

    /// The mark to store. A table that was tampered with during the run keeps its old one, for the next
    /// run to notice.
    pub fn published(self, claim: &Claim, total: Counts) -> Result<String> {
        let goes_on = claim.method != Method::Replace && !claim.recreate;
        let expected = Self::stored(&claim.during)
            .filter(|_| goes_on)
            .map(|earlier| Self { rows: earlier.rows.saturating_sub(total.deleted), ..earlier });
        let mark = expected.filter(|expected| self.shows_tampering_since(expected)).unwrap_or(self);
        serde_json::to_string(&mark).map_err(Fault::bug)
    }
}
