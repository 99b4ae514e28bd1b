//! The router, called in memory. Replies to real runs are checked in `tests/e2e`.

mod access;
mod requests;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::HeaderMap;
use serde_json::{Value, json};
use strandline_config::Config;
use strandline_data::Result;
use strandline_engine::{Engine, Limits};
use strandline_http::{Runner, router};
use strandline_local::{Driver, Home, SystemClock};
use strandline_model::{Request, RunReport};
use strandline_ports::{Connections, Source, Target};
use tempfile::TempDir;
use tower::ServiceExt;

const CONFIG: &str = "
connections: {a: sqlite:a.db, b: sqlite:b.db}
tasks:
  orders: {source: a, target: b, objects: {t: {cursor: id}}}
  live: {source: a, target: b, continuous: {flush_interval: 5s}, objects: {u: {cursor: id}}}
";

/// Keeps each request in place of starting it.
#[derive(Clone)]
struct Recorder {
    driver: Driver,
    requests: Arc<Mutex<Vec<Request>>>,
    _folder: Arc<TempDir>,
}

impl Recorder {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let (home, config) =
            (Home::open(folder.path()).unwrap(), Config::parse(CONFIG, folder.path()).unwrap());
        let driver = Driver::new(
            home,
            config,
            Arc::new(Unconnected),
            Arc::new(SystemClock::default()),
            Limits::default(),
        );
        Self { driver, requests: Arc::default(), _folder: Arc::new(folder) }
    }

    fn router(&self) -> Router {
        router(self.clone())
    }

    fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

#[async_trait]
impl Runner for Recorder {
    fn engine(&self) -> &Engine {
        self.driver.engine()
    }

    async fn start(&self, request: &Request) -> Result<RunReport> {
        self.requests.lock().unwrap().push(request.clone());
        let run = json!({"run_id": "1", "task": request.task, "status": "running", "trigger": "api",
            "started_at": "2026-01-01T00:00:00Z", "api_calls": 0, "warnings": [], "objects": []});
        Ok(serde_json::from_value(run).unwrap())
    }

    async fn cancel(&self, run_id: &str) -> Result<RunReport> {
        self.driver.cancel(run_id).await
    }
}

struct Unconnected;

#[async_trait]
impl Connections for Unconnected {
    async fn source(&self, _: &Config, _: &str) -> Result<Arc<dyn Source>> {
        panic!("the API must answer without the source")
    }

    async fn target(&self, _: &Config, _: &str) -> Result<Arc<dyn Target>> {
        panic!("the API must answer without the target")
    }
}

struct Reply {
    status: u16,
    headers: HeaderMap,
    /// Null when it is not JSON.
    json: Value,
}

/// `line` is the method and the path, such as `GET /tasks`.
async fn send(app: &Router, line: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let (method, path) = line.split_once(' ').unwrap();
    let request = axum::http::Request::builder().method(method).uri(path);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let (parts, body) =
        app.clone().oneshot(request.body(Body::from(body.to_owned())).unwrap()).await.unwrap().into_parts();
    let json = serde_json::from_slice(&to_bytes(body, usize::MAX).await.unwrap()).unwrap_or_default();
    Reply { status: parts.status.as_u16(), headers: parts.headers, json }
}
