//! Requests and replies as plain values, and their way over the wire.

use std::collections::HashMap;
use std::io::{self, Write};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::stream::{self, StreamExt};
use serde_json::json;

/// Salesforce does not compress every reply.
const GZIP_BYTES_MIN: usize = 512;

pub struct Request {
    pub method: Method,
    /// The path and query, as sent.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn parameters(&self) -> Vec<(String, String)> {
        form(self.target.split_once('?').unwrap_or_default().1.as_bytes())
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.parameters().into_iter().collect::<HashMap<_, _>>().remove(name)
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// The method and the decoded URL.
    pub fn line(&self) -> String {
        let parameters: Vec<_> =
            self.parameters().iter().map(|(name, value)| format!("{name}={value}")).collect();
        format!("{} {}?{}", self.method, self.path(), parameters.join("&")).trim_end_matches('?').to_owned()
    }
}

pub fn form(encoded: &[u8]) -> Vec<(String, String)> {
    url::form_urlencoded::parse(encoded).into_owned().collect()
}

/// Either side is sent. The error's side lets `?` end a handler.
pub type Outcome<T = Reply> = Result<T, Reply>;

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// The connection breaks after the body.
    pub breaks: bool,
}

impl Reply {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: vec![("content-type", content_type.to_owned())],
            body: body.into(),
            breaks: false,
        }
    }

    pub fn json(status: u16, body: impl ToString) -> Self {
        Self::new(status, "application/json;charset=UTF-8", body.to_string())
    }

    pub fn error(status: u16, code: &str, message: impl ToString) -> Self {
        Self::json(status, json!([{"message": message.to_string(), "errorCode": code}]))
    }

    pub fn not_found() -> Self {
        Self::error(404, "NOT_FOUND", "The requested resource does not exist")
    }

    #[must_use]
    pub fn with(mut self, header: &'static str, value: impl ToString) -> Self {
        self.headers.push((header, value.to_string()));
        self
    }

    pub fn send(mut self, request: &Request, trickle: bool) -> io::Result<Response> {
        if request.header("accept-encoding").contains("gzip") && self.body.len() >= GZIP_BYTES_MIN && !trickle
        {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
            gzip.write_all(&self.body)?;
            self = Self { body: gzip.finish()?, ..self }.with("content-encoding", "gzip");
        }
        let size = if trickle { 1 } else { 64 << 10 };
        let chunks: Vec<_> = self.body.chunks(size).map(|chunk| Ok(Bytes::copy_from_slice(chunk))).collect();
        let end = self.breaks.then(|| Err(io::Error::from(io::ErrorKind::ConnectionReset)));
        // Yielding lets each chunk leave before the next, or the break, follows it.
        let body = stream::iter(chunks.into_iter().chain(end)).then(|chunk| async {
            tokio::task::yield_now().await;
            chunk
        });
        let status = axum::http::StatusCode::from_u16(self.status).map_err(io::Error::other)?;
        Ok((status, axum::response::AppendHeaders(self.headers), Body::from_stream(body)).into_response())
    }
}
