//! Staged batches in an S3 bucket of their own.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_s3::Client;
use aws_sdk_s3::operation::get_object::GetObjectError;
use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use bytes::Bytes;
use strandline_aws_client::sdk_fault;
use strandline_data::{Fault, Result};
use strandline_ports::Stage;

use crate::partial::until_done;

pub struct S3Stage {
    client: Client,
    bucket: String,
}

impl S3Stage {
    pub fn new(sdk: &SdkConfig, bucket: impl Into<String>) -> Self {
        Self { client: Client::new(sdk), bucket: bucket.into() }
    }

    /// Returns the keys that were not deleted.
    async fn delete(&self, keys: Vec<String>) -> Result<Vec<String>> {
        let objects = keys.into_iter().map(|key| ObjectIdentifier::builder().key(key).build());
        let objects = objects.collect::<Result<_, _>>().map_err(Fault::bug)?;
        let delete = Delete::builder().set_objects(Some(objects)).quiet(true).build().map_err(Fault::bug)?;
        let reply = self.client.delete_objects().bucket(&self.bucket).delete(delete).send().await;
        let reply = reply.map_err(|error| sdk_fault("remove staged batches", &error))?;
        if reply.errors().iter().any(|failure| failure.code() == Some("AccessDenied")) {
            return Err(Fault::permanent(
                format!("could not remove staged batches from `{}`: AccessDenied", self.bucket),
                "allow `s3:DeleteObject` on the bucket",
            ));
        }
        Ok(reply.errors.unwrap_or_default().into_iter().filter_map(|failure| failure.key).collect())
    }
}

#[async_trait]
impl Stage for S3Stage {
    async fn put(&self, key: &str, parts: Vec<Bytes>) -> Result<()> {
        let body = parts.concat();
        drop(parts);
        let reply = self.client.put_object().bucket(&self.bucket).key(key).body(body.into()).send().await;
        reply.map(drop).map_err(|error| sdk_fault("stage a batch", &error))
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let object = match self.client.get_object().bucket(&self.bucket).key(key).send().await {
            Ok(object) => object,
            Err(error) if error.as_service_error().is_some_and(GetObjectError::is_no_such_key) => {
                return Ok(None);
            }
            Err(error) => return Err(sdk_fault("read a staged batch", &error)),
        };
        let body = object.body.collect().await.map_err(|error| {
            Fault::transient(
                format!("a staged batch was cut short ({error})"),
                "check the network path to S3",
            )
        })?;
        Ok(Some(body.into_bytes()))
    }

    async fn remove(&self, folder: &str) -> Result<()> {
        let list = self.client.list_objects_v2().bucket(&self.bucket).prefix(format!("{folder}/"));
        // A page holds no more keys than one deletion takes.
        let mut pages = list.into_paginator().send();
        while let Some(page) = pages.next().await {
            let page = page.map_err(|error| sdk_fault("list staged batches", &error))?;
            let keys: Vec<_> = page.contents.into_iter().flatten().filter_map(|object| object.key).collect();
            if !keys.is_empty() {
                until_done("remove staged batches", keys, |left| self.delete(left)).await?;
            }
        }
        Ok(())
    }

    async fn folders(&self) -> Result<Vec<String>> {
        let mut pages =
            self.client.list_objects_v2().bucket(&self.bucket).delimiter("/").into_paginator().send();
        let mut folders = Vec::new();
        while let Some(page) = pages.next().await {
            let page = page.map_err(|error| sdk_fault("list the stage", &error))?;
            let prefixes = page.common_prefixes().iter().filter_map(|common| common.prefix());
            folders.extend(prefixes.map(|prefix| prefix.trim_end_matches('/').to_owned()));
        }
        Ok(folders)
    }
}
