//! State in one DynamoDB table. Every write is to one item, so there are no transactions to conflict.

mod item;

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::types::{AttributeValue, DeleteRequest, PutRequest, WriteRequest};
use futures::{TryStreamExt, stream};
use strandline_aws_client::sdk_fault;
use strandline_data::{Fault, Result};
use strandline_ports::{Item, Key, Scan, State};

use crate::partial::until_done;

const BATCH_ITEMS_MAX: usize = 25;
const BATCHES_AT_ONCE: usize = 4;

pub struct DynamoState {
    client: Client,
    table: String,
    identity: String,
}

impl DynamoState {
    pub fn new(sdk: &SdkConfig, table: impl Into<String>, identity: impl Into<String>) -> Self {
        Self { client: Client::new(sdk), table: table.into(), identity: identity.into() }
    }

    async fn write_all(&self, writes: Vec<WriteRequest>) -> Result<()> {
        let batches = writes.chunks(BATCH_ITEMS_MAX).map(|batch| Ok(batch.to_vec())).collect::<Vec<_>>();
        stream::iter(batches)
            .try_for_each_concurrent(BATCHES_AT_ONCE, |batch| {
                until_done("write state", batch, |left| self.write_batch(left))
            })
            .await
    }

    /// Returns the writes that were not made.
    async fn write_batch(&self, writes: Vec<WriteRequest>) -> Result<Vec<WriteRequest>> {
        let reply = self.client.batch_write_item().request_items(&self.table, writes).send().await;
        let reply = reply.map_err(|error| sdk_fault("write state", &error))?;
        Ok(reply.unprocessed_items.unwrap_or_default().into_values().flatten().collect())
    }
}

#[async_trait]
impl State for DynamoState {
    fn identity(&self) -> &str {
        &self.identity
    }

    async fn get(&self, key: &Key) -> Result<Option<Item>> {
        let key = item::encode_key(&key.partition, &key.sort);
        let get = self.client.get_item().table_name(&self.table).set_key(Some(key)).consistent_read(true);
        let reply = get.send().await.map_err(|error| sdk_fault("read state", &error))?;
        reply.item().map(item::decode).transpose()
    }

    async fn put(&self, item: Item) -> Result<bool> {
        let put = self.client.put_item().table_name(&self.table);
        let put = match item.version {
            0 | 1 => put.condition_expression("attribute_not_exists(pk)"),
            version => put
                .condition_expression("#version = :previous")
                .expression_attribute_names("#version", "version")
                .expression_attribute_values(":previous", AttributeValue::N((version - 1).to_string())),
        };
        let Err(error) = put.set_item(Some(item::encode(item)?)).send().await else { return Ok(true) };
        match error.as_service_error() {
            Some(PutItemError::ConditionalCheckFailedException(_)) => Ok(false),
            _ => Err(sdk_fault("write state", &error)),
        }
    }

    async fn put_all(&self, items: Vec<Item>) -> Result<()> {
        // DynamoDB refuses a batch that names a key twice.
        let latest: BTreeMap<Key, Item> = items.into_iter().map(|item| (item.key.clone(), item)).collect();
        let writes = latest.into_values().map(|item| {
            let put = PutRequest::builder().set_item(Some(item::encode(item)?)).build();
            Ok(WriteRequest::builder().put_request(put.map_err(Fault::bug)?).build())
        });
        self.write_all(writes.collect::<Result<_>>()?).await
    }

    async fn list(&self, scan: Scan<'_>) -> Result<Vec<Item>> {
        // DynamoDB refuses a start outside the prefix. Such a start lies before all of it, or past all of it.
        let mut start = match scan.after {
            Some(after) if after.starts_with(scan.prefix) => Some(item::encode_key(scan.partition, after)),
            Some(after) if (after > scan.prefix) != scan.descending => return Ok(Vec::new()),
            _ => None,
        };
        let query = self
            .client
            .query()
            .table_name(&self.table)
            .consistent_read(true)
            .scan_index_forward(!scan.descending)
            .key_condition_expression("pk = :partition AND begins_with(sk, :prefix)")
            .expression_attribute_values(":partition", AttributeValue::S(scan.partition.into()))
            .expression_attribute_values(":prefix", item::sort_value(scan.prefix));
        let mut items = Vec::new();
        while scan.limit.is_none_or(|limit| items.len() < limit) {
            let wanted = scan.limit.and_then(|limit| i32::try_from(limit - items.len()).ok());
            let page = query.clone().set_limit(wanted).set_exclusive_start_key(start).send().await;
            let page = page.map_err(|error| sdk_fault("list state", &error))?;
            for attributes in page.items() {
                items.push(item::decode(attributes)?);
            }
            start = page.last_evaluated_key.filter(|key| !key.is_empty());
            if start.is_none() {
                break;
            }
        }
        Ok(items)
    }

    async fn delete_all(&self, keys: Vec<Key>) -> Result<()> {
        let writes = BTreeSet::from_iter(keys).into_iter().map(|key| {
            let key = item::encode_key(&key.partition, &key.sort);
            let delete = DeleteRequest::builder().set_key(Some(key)).build();
            Ok(WriteRequest::builder().delete_request(delete.map_err(Fault::bug)?).build())
        });
        self.write_all(writes.collect::<Result<_>>()?).await
    }
}
