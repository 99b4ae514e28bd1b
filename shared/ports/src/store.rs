use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use strandline_data::{Instant, Result};
use strandline_model::Message;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub partition: String,
    pub sort: String,
}

impl Key {
    pub fn new(partition: impl Into<String>, sort: impl Into<String>) -> Self {
        Self { partition: partition.into(), sort: sort.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub key: Key,
    /// 1 when first written, and one more at each write.
    pub version: u64,
    /// JSON. It can pass 400 KB for a very wide table, but compresses well.
    pub body: String,
    /// The store may remove the item after this, at its leisure.
    pub expires: Option<Instant>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Scan<'a> {
    pub partition: &'a str,
    pub prefix: &'a str,
    /// Start past this sort key, in the scan's direction.
    pub after: Option<&'a str>,
    pub descending: bool,
    pub limit: Option<usize>,
}

/// Versioned items. Every read sees every write that finished before it.
#[async_trait]
pub trait State: Send + Sync {
    /// Names this store in targets' records and in messages, such as `stack prod`.
    fn identity(&self) -> &str;

    async fn get(&self, key: &Key) -> Result<Option<Item>>;

    /// Writes only if the stored version is `item.version - 1`, or there is none and it is 1.
    /// False means that it was not so, which a write whose first attempt lost its reply may also be told.
    async fn put(&self, item: Item) -> Result<bool>;

    /// Writes without conditions, and not atomically.
    async fn put_all(&self, items: Vec<Item>) -> Result<()>;

    /// In byte order of the sort key. Fewer than `limit` means that there are no more.
    async fn list(&self, scan: Scan<'_>) -> Result<Vec<Item>>;

    /// Missing keys are no error.
    async fn delete_all(&self, keys: Vec<Key>) -> Result<()>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct Envelope {
    pub message: Message,
    /// At most [`DELAY_MAX`]. A queue may round it up to a second.
    pub delay: Duration,
}

pub const DELAY_MAX: Duration = Duration::from_secs(900);

/// Delivers each message to its [`Message::queue`] at least once, in any order.
#[async_trait]
pub trait Queue: Send + Sync {
    /// An error means that any of them may have been sent.
    async fn send(&self, envelopes: Vec<Envelope>) -> Result<()>;
}

/// Staged batches. Keys are `/`-separated, of ASCII letters, digits and `-`, and are written once.
#[async_trait]
pub trait Stage: Send + Sync {
    /// `parts` are one object's bytes, in order.
    async fn put(&self, key: &str, parts: Vec<Bytes>) -> Result<()>;

    async fn get(&self, key: &str) -> Result<Option<Bytes>>;

    /// Removes everything under `folder`, which has no slash at its end.
    async fn remove(&self, folder: &str) -> Result<()>;

    /// The first segments of all keys, each once.
    async fn folders(&self) -> Result<Vec<String>>;
}
