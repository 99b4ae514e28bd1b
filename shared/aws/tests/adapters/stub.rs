//! A loopback server that gives scripted replies in turn and keeps the requests.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use aws_config::SdkConfig;
use axum::Router;
use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub type Reply = (u16, String);

pub fn ok(body: impl ToString) -> Reply {
    (200, body.to_string())
}

/// An error of the JSON protocols.
pub fn error(status: u16, code: &str) -> Reply {
    (status, json!({ "__type": code, "message": "scripted" }).to_string())
}

pub struct Stub {
    pub sdk: SdkConfig,
    requests: Arc<Mutex<Vec<(Uri, String)>>>,
}

impl Stub {
    /// The last reply is repeated for any further request.
    pub async fn start(replies: impl Into<VecDeque<Reply>>) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (replies, seen) = (replies.into(), requests.clone());
        let answer = move |uri: Uri, body: String| async move {
            let mut seen = seen.lock().unwrap();
            let (status, reply) = replies[seen.len().min(replies.len() - 1)].clone();
            seen.push((uri, body));
            (StatusCode::from_u16(status).unwrap(), reply)
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let sdk = crate::sdk_at(&format!("http://{}", listener.local_addr().unwrap())).await;
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Self { sdk, requests }
    }

    pub fn requests(&self) -> Vec<(Uri, String)> {
        self.requests.lock().unwrap().clone()
    }

    pub fn json_requests(&self) -> Vec<Value> {
        self.requests().iter().map(|(_, body)| serde_json::from_str(body).unwrap()).collect()
    }
}
