//! The keys of a `changes` log whose last record is not a delete.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use strandline_data::digest::digests;
use strandline_data::{Column, Fault, KeyText, RecordBatch, Result, arrow_schema, key_batch};
use strandline_model::dedup::Seen;
use strandline_model::{Claim, Query, Slice, Split};
use strandline_ports::{Page, Read, ReadOptions, Reads, Rows};

use super::ledger::Ledger;
use super::seen;
use crate::{Database, query};

const PAGE_ROWS_MAX: usize = 10_000;

/// A slice is the halves of the last identity read, or null.
pub struct LoggedKeys {
    database: Arc<dyn Database>,
    claim: Claim,
    key: Vec<Column>,
}

impl LoggedKeys {
    pub fn new(database: Arc<dyn Database>, claim: &Claim) -> Self {
        Self { database, claim: claim.clone(), key: claim.key_columns() }
    }

    async fn live_entries(&self, condition: String) -> Result<Vec<(u128, Seen)>> {
        let select = seen::select(
            &Ledger::of(&*self.database, &self.claim),
            &format!("delivered > 0 AND {condition}"),
        );
        seen::parse(&query(&*self.database, vec![select]).await?[0])
    }

    fn page(&self, query: &Query, entries: &[(u128, Seen)]) -> Result<Page> {
        let texts = entries.iter().filter_map(|(_, seen)| seen.key.as_deref());
        let keys: Vec<KeyText> =
            texts.map(serde_json::from_str).collect::<Result<_, _>>().map_err(Fault::bug)?;
        let keys = key_batch(&self.key, &keys)?;
        let wanted: Vec<usize> = query
            .columns
            .iter()
            .map(|column| keys.schema().index_of(&column.name))
            .collect::<Result<_, _>>()?;
        Ok(Page::new(keys.project(&wanted)?))
    }
}

#[async_trait]
impl Rows for LoggedKeys {
    async fn split(&self, _query: &Query, _rows_per_slice: u64, _slices_max: usize) -> Result<Split> {
        Ok(Split {
            slices: vec![Slice(serde_json::Value::Null)],
            estimated_rows: None,
            estimated_api_calls: None,
        })
    }

    async fn read<'a>(
        &'a self,
        query: &'a Query,
        slice: &'a Slice,
        options: ReadOptions,
    ) -> Result<Reads<'a>> {
        let after: Option<[i64; 2]> = serde_json::from_value(slice.0.clone()).map_err(Fault::bug)?;
        let limit = options.rows_max.min(PAGE_ROWS_MAX);
        let next = move |after: Option<[i64; 2]>| async move {
            let past = after.map_or("1 = 1".to_owned(), |[high, low]| {
                format!("identity_high >= {high} AND (identity_high > {high} OR identity_low > {low})")
            });
            let entries = self
                .live_entries(format!("{past} ORDER BY identity_high, identity_low LIMIT {limit}"))
                .await?;
            let Some(last) = entries.last().map(|(identity, _)| seen::halves(*identity)) else {
                return Ok(None);
            };
            let page = Page { rest: Some(Slice(serde_json::json!(last))), ..self.page(query, &entries)? };
            Ok(Some((Read::Page(page), Some(last))))
        };
        Ok(stream::try_unfold(after, next).boxed())
    }

    async fn lookup<'a>(
        &'a self,
        query: &'a Query,
        keys: &'a RecordBatch,
        _options: ReadOptions,
    ) -> Result<Reads<'a>> {
        let named = RecordBatch::try_new(arrow_schema(&self.key), keys.columns().to_vec())?;
        let identities = digests(&named, &self.key)?;
        let conditions: Vec<String> = seen::among(&identities).collect();
        let wanted: HashSet<u128> = identities.into_iter().collect();
        let found = stream::iter(conditions).then(|condition| self.live_entries(condition));
        let pages = found.map(move |entries| {
            let mut entries = entries?;
            entries.retain(|(identity, _)| wanted.contains(identity));
            self.page(query, &entries)
        });
        Ok(pages.map_ok(Read::Page).boxed())
    }
}
