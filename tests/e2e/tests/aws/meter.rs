//! A loopback proxy between a stack's functions and MiniStack that notes every request.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::request::Parts;
use axum::response::Response;
use serde_json::Value;
use strandline_testkit::ministack;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::aws::stack::Stack;

#[derive(Debug, Default)]
pub struct Usage {
    /// By service and operation, such as `dynamodb PutItem` or `s3 GET`.
    pub requests: BTreeMap<String, u64>,
    /// DynamoDB's units, reckoned from the JSON on the wire, which is larger than the items.
    pub read_units: u64,
    pub write_units: u64,
    pub writes_by_item: BTreeMap<String, u64>,
}

impl Usage {
    pub fn count(&self, prefix: &str) -> u64 {
        self.requests.iter().filter(|(name, _)| name.starts_with(prefix)).map(|(_, count)| count).sum()
    }

    fn note(&mut self, request: &Parts, sent: &[u8], received: &[u8]) {
        let header = |name| request.headers.get(name).map(|value| value.to_str().unwrap());
        let service = header("authorization").unwrap().split('/').nth(3).unwrap();
        let is_listing = request.uri.query().is_some_and(|query| query.contains("list-type"));
        let method = if is_listing { "LIST" } else { request.method.as_str() };
        let operation = header("x-amz-target").map_or(method, |target| target.rsplit('.').next().unwrap());
        *self.requests.entry(format!("{service} {operation}")).or_default() += 1;
        let input = || serde_json::from_slice::<Value>(sent).unwrap();
        match operation {
            "GetItem" | "Query" => self.read_units += received.len().div_ceil(4096) as u64,
            "PutItem" => self.note_write(&input()["Item"]),
            "BatchWriteItem" => {
                for writes in input()["RequestItems"].as_object().unwrap().values() {
                    for write in writes.as_array().unwrap() {
                        self.note_write(
                            write.pointer("/PutRequest/Item").unwrap_or(&write["DeleteRequest"]["Key"]),
                        );
                    }
                }
            }
            _ => {}
        }
    }

    fn note_write(&mut self, item: &Value) {
        self.write_units += item.to_string().len().div_ceil(1024) as u64;
        *self.writes_by_item.entry(format!("{} {}", item["pk"]["S"], item["sk"]["S"])).or_default() += 1;
    }
}

pub struct Meter {
    usage: Arc<Mutex<Usage>>,
    _runtime: Runtime,
}

impl Meter {
    /// Call this before any function of the stack has run.
    pub fn attach(stack: &Stack) -> Self {
        let (runtime, usage) = (Runtime::new().unwrap(), Arc::default());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        stack
            .project
            .write("env", format!("export AWS_ENDPOINT_URL=http://{}", listener.local_addr().unwrap()));
        let client =
            reqwest::Client::builder().no_proxy().no_gzip().pool_max_idle_per_host(0).build().unwrap();
        let router = Router::new().fallback(forward).layer(DefaultBodyLimit::disable());
        runtime.spawn(axum::serve(listener, router.with_state((client, Arc::clone(&usage)))).into_future());
        Self { usage, _runtime: runtime }
    }

    /// What was used since the last call.
    pub fn take(&self) -> Usage {
        std::mem::take(&mut self.usage.lock().unwrap())
    }
}

async fn forward(
    State((client, usage)): State<(reqwest::Client, Arc<Mutex<Usage>>)>,
    request: Parts,
    sent: Bytes,
) -> Response {
    let onward = client.request(request.method.clone(), format!("{}{}", ministack(), request.uri));
    let reply = onward.headers(request.headers.clone()).body(sent.clone()).send().await.unwrap();
    let mut response = Response::builder().status(reply.status());
    *response.headers_mut().unwrap() = reply.headers().clone();
    let received = reply.bytes().await.unwrap();
    usage.lock().unwrap().note(&request, &sent, &received);
    response.body(received.into()).unwrap()
}
