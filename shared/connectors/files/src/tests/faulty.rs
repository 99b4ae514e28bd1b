//! A store whose worker meets one mishap, at a chosen call.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use strandline_data::{Fault, Result};
use tokio::sync::Notify;

use crate::store::{LocalFile, Store, Upload, Versioned};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mishap {
    /// This call and all later ones are never made.
    Dies,
    /// The call is made, but the worker is told that it failed.
    LosesReply,
    /// The call waits until it is woken.
    Sleeps,
}

pub struct Script {
    mishap: Mishap,
    at_call: usize,
    calls: AtomicUsize,
    pub asleep: Notify,
    pub wake: Notify,
}

impl Script {
    pub fn new(mishap: Mishap, at_call: usize) -> Arc<Self> {
        Arc::new(Self { mishap, at_call, calls: 0.into(), asleep: Notify::new(), wake: Notify::new() })
    }

    pub fn has_struck(&self) -> bool {
        self.calls.load(Ordering::SeqCst) > self.at_call
    }

    async fn call<T>(&self, real: impl Future<Output = Result<T>>) -> Result<T> {
        let (call, broken) =
            (self.calls.fetch_add(1, Ordering::SeqCst), Fault::transient("a mishap", "try again"));
        match self.mishap {
            Mishap::Dies if call >= self.at_call => Err(broken),
            Mishap::LosesReply if call == self.at_call => real.await.and(Err(broken)),
            Mishap::Sleeps if call == self.at_call => {
                self.asleep.notify_one();
                self.wake.notified().await;
                real.await
            }
            _ => real.await,
        }
    }
}

pub struct Faulty<T>(pub T, pub Arc<Script>);

#[async_trait]
impl Store for Faulty<Arc<dyn Store>> {
    fn locate(&self, key: &str) -> String {
        self.0.locate(key)
    }

    async fn check(&self, folder: &str) -> Result<()> {
        self.1.call(self.0.check(folder)).await
    }

    async fn read(&self, key: &str) -> Result<Option<Versioned>> {
        self.1.call(self.0.read(key)).await
    }

    /// A lost reply is retried by the SDK, which then loses against its own first attempt.
    async fn swap(&self, key: &str, version: Option<&str>, text: String) -> Result<bool> {
        let outcome = self.1.call(self.0.swap(key, version, text)).await;
        if self.1.mishap == Mishap::LosesReply { outcome.or(Ok(false)) } else { outcome }
    }

    async fn exists(&self, key: &str) -> Result<bool> {
        self.1.call(self.0.exists(key)).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.1.call(self.0.list(folder)).await
    }

    async fn fetch(&self, key: &str) -> Result<LocalFile> {
        self.1.call(self.0.fetch(key)).await
    }

    async fn remove(&self, key: &str) -> Result<()> {
        self.1.call(self.0.remove(key)).await
    }

    async fn begin(&self, ticket: &str, key: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(Faulty(self.1.call(self.0.begin(ticket, key)).await?, self.1.clone())))
    }

    async fn reveal(&self, ticket: &str, key: &str) -> Result<()> {
        self.1.call(self.0.reveal(ticket, key)).await
    }

    async fn discard(&self, ticket: &str) -> Result<()> {
        self.1.call(self.0.discard(ticket)).await
    }
}

#[async_trait]
impl Upload for Faulty<Box<dyn Upload>> {
    async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.1.call(self.0.write(bytes)).await
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        self.1.call(self.0.finish()).await
    }
}
