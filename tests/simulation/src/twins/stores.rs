use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use strandline_data::{Fault, Result};
use strandline_model::Message;
use strandline_ports::{DELAY_MAX, Envelope, Item, Key, Queue, Scan, Stage, State};
use strandline_stored::Stored;

use super::{Micros, VirtualClock};
use crate::shared::Shared;

#[derive(Default)]
pub struct MemoryState {
    pub items: Shared<BTreeMap<Key, Item>>,
}

#[async_trait]
impl State for MemoryState {
    fn identity(&self) -> &str {
        "the simulation"
    }

    async fn get(&self, key: &Key) -> Result<Option<Item>> {
        Ok(self.items.lock().get(key).cloned())
    }

    async fn put(&self, item: Item) -> Result<bool> {
        let mut items = self.items.lock();
        let is_next = items.get(&item.key).map_or(0, |stored| stored.version) + 1 == item.version;
        if is_next {
            items.insert(item.key.clone(), item);
        }
        Ok(is_next)
    }

    async fn put_all(&self, items: Vec<Item>) -> Result<()> {
        self.items.lock().extend(items.into_iter().map(|item| (item.key.clone(), item)));
        Ok(())
    }

    async fn list(&self, scan: Scan<'_>) -> Result<Vec<Item>> {
        let is_past = |sort: &str| {
            scan.after.is_none_or(|after| if scan.descending { sort < after } else { sort > after })
        };
        let items = self.items.lock();
        let start = Key::new(
            scan.partition,
            scan.after.filter(|_| !scan.descending).unwrap_or_default().max(scan.prefix),
        );
        let found = items
            .range(start..)
            .take_while(|(key, _)| key.partition == scan.partition && key.sort.starts_with(scan.prefix))
            .filter_map(|(key, item)| is_past(&key.sort).then_some(item));
        let limit = scan.limit.unwrap_or(usize::MAX);
        Ok(if scan.descending {
            found.collect::<Vec<_>>().into_iter().rev().take(limit).cloned().collect()
        } else {
            found.take(limit).cloned().collect()
        })
    }

    async fn delete_all(&self, keys: Vec<Key>) -> Result<()> {
        let mut items = self.items.lock();
        for key in &keys {
            items.remove(key);
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct MemoryStage {
    pub objects: Shared<BTreeMap<String, Bytes>>,
}

#[async_trait]
impl Stage for MemoryStage {
    async fn put(&self, key: &str, parts: Vec<Bytes>) -> Result<()> {
        let is_plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-/".contains(&byte));
        if !is_plain || self.objects.lock().insert(key.to_owned(), parts.concat().into()).is_some() {
            return Err(Fault::bug(format!("the stage key {key} is malformed or was written twice")));
        }
        Ok(())
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        Ok(self.objects.lock().get(key).cloned())
    }

    async fn remove(&self, folder: &str) -> Result<()> {
        let prefix = format!("{folder}/");
        self.objects.lock().retain(|key, _| !key.starts_with(&prefix));
        Ok(())
    }

    async fn folders(&self) -> Result<Vec<String>> {
        let objects = self.objects.lock();
        let mut folders: Vec<_> = objects.keys().filter_map(|key| key.split('/').next()).collect();
        folders.dedup();
        Ok(folders.into_iter().map(str::to_owned).collect())
    }
}

/// Holds messages as their encoded text, by the moment at which they are due.
pub struct MemoryQueue {
    clock: Arc<VirtualClock>,
    waiting: Shared<BTreeMap<Micros, Vec<String>>>,
}

impl MemoryQueue {
    pub fn new(clock: Arc<VirtualClock>) -> Self {
        Self { clock, waiting: Shared::default() }
    }

    pub fn next_due(&self) -> Option<Micros> {
        self.waiting.lock().first_key_value().map(|(due, _)| *due)
    }

    pub fn take_due(&self) -> Result<Vec<Message>> {
        let due: Vec<_> = self.waiting.lock().extract_if(..=self.clock.micros(), |_, _| true).collect();
        due.iter().flat_map(|(_, texts)| texts).map(|text| Message::decode("a queue message", text)).collect()
    }
}

#[async_trait]
impl Queue for MemoryQueue {
    async fn send(&self, envelopes: Vec<Envelope>) -> Result<()> {
        for Envelope { message, delay } in envelopes {
            if delay > DELAY_MAX {
                return Err(Fault::bug(format!("a delay of {delay:?} is past the queue's limit")));
            }
            self.waiting.lock().entry(self.clock.after(delay)).or_default().push(message.encode()?);
        }
        Ok(())
    }
}
