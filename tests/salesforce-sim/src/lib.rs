//! A Salesforce org on loopback: a real HTTP server, with data, a clock and faults that a test can change.
//!
//! It refuses what Salesforce refuses, and where Salesforce promises nothing it picks the awkward answer.
//!
//! ```ignore
//! let simulator = Simulator::start()?;
//! simulator.org().add(Object::new("Account", "001", "Name AnnualRevenue:currency"));
//! let id = simulator.org().insert("Account", json!({"Name": "Acme", "AnnualRevenue": "0.125"}));
//! simulator.org().faults.job_polls = 2;
//! let config = format!("connections:\n  crm: {}", simulator.connection());
//! ```

mod api;
mod faults;
mod http;
mod object;
mod org;
pub mod sample;
mod soql;
mod values;

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use axum::serve::ListenerExt;
use tokio::sync::oneshot;

pub use crate::api::{CLIENT_ID, CLIENT_SECRET, Login, USERNAME};
pub use crate::faults::{Cut, Faults, Timeouts};
pub use crate::object::{Field, Object};
pub use crate::org::Org;

/// Serves an org, empty at first, on a thread of its own until it is dropped.
pub struct Simulator {
    url: String,
    org: Arc<Mutex<Org>>,
    _running: oneshot::Sender<()>,
}

impl Simulator {
    /// On a free port.
    pub fn start() -> io::Result<Self> {
        Self::on_port(0)
    }

    pub fn on_port(port: u16) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        let org = Arc::new(Mutex::new(Org::new(url.clone())));
        let router = axum::Router::new().fallback(serve).with_state(org.clone());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (running, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            runtime.block_on(async {
                let listener =
                    tokio::net::TcpListener::from_std(listener)?.tap_io(|tcp| drop(tcp.set_nodelay(true)));
                tokio::select! {
                    served = axum::serve(listener, router) => served,
                    _ = stopped => Ok(()),
                }
            })
        });
        Ok(Self { url, org, _running: running })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The connection as one line of YAML, with client credentials.
    pub fn connection(&self) -> String {
        format!(
            "{{type: salesforce, url: \"{}\", client_id: {CLIENT_ID}, client_secret: {CLIENT_SECRET}}}",
            self.url
        )
    }

    /// No request is answered while the guard is held.
    pub fn org(&self) -> MutexGuard<'_, Org> {
        self.org.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn serve(
    State(org): State<Arc<Mutex<Org>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, axum::http::StatusCode> {
    let request = http::Request { method, target: uri.to_string(), headers, body };
    let mut org = org.lock().unwrap_or_else(PoisonError::into_inner);
    org.answer(&request)
        .send(&request, org.faults.trickle)
        .map_err(|_| axum::http::StatusCode::INTERNAL_SERVER_ERROR)
}
