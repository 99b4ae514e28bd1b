//! The parts of a request. Unlike axum's own extractors, these refuse in JSON and name the remedy.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use strandline_data::Fault;

use crate::problem::Problem;

pub(crate) const BODY_BYTES_MAX: usize = 64 * 1024;
const NAME_BYTES_MAX: usize = 255;
const PAGE_RUNS_DEFAULT: usize = 20;
const PAGE_RUNS_MAX: usize = 100;
const SEE_THE_DOCUMENT: &str = "see GET /openapi.json for what this route takes";

/// The task or run that the path names.
pub(crate) struct Name(pub(crate) String);

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Path::<String>(name) = Path::from_request_parts(parts, state)
            .await
            .map_err(|rejection| Fault::invalid(rejection.body_text(), "percent-encode the name as UTF-8"))?;
        if name.len() > NAME_BYTES_MAX {
            let cause = format!("no task or run has a name of over {NAME_BYTES_MAX} bytes");
            return Err(Fault::not_found(cause, "see GET /tasks for the names").into());
        }
        Ok(Self(name))
    }
}

/// A request to start something: its JSON object, where none is as good as `{}`, and its `Idempotency-Key`.
pub(crate) struct Posted<T> {
    pub(crate) body: T,
    pub(crate) idempotency_key: Option<String>,
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Posted<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        if request.uri().query().is_some_and(|query| !query.is_empty()) {
            return Err(Fault::invalid("this route takes no query", "send its options as a JSON body").into());
        }
        let idempotency_key = idempotency_key(&request)?;
        let bytes =
            Bytes::from_request(request, state).await.map_err(|rejection| match rejection.status() {
                status @ StatusCode::PAYLOAD_TOO_LARGE => Problem::new(
                    status,
                    format!("the body is over {BODY_BYTES_MAX} bytes"),
                    "send a smaller one",
                ),
                status => Problem::new(status, rejection.body_text(), "send the request again"),
            })?;
        Ok(Self { body: parse_object(&bytes)?, idempotency_key })
    }
}

fn idempotency_key(request: &Request) -> Result<Option<String>, Fault> {
    let Some(key) = request.headers().get("idempotency-key") else { return Ok(None) };
    match key.to_str() {
        Ok(key) if (1..=NAME_BYTES_MAX).contains(&key.len()) => Ok(Some(key.to_owned())),
        _ => Err(Fault::invalid(
            format!("Idempotency-Key is not 1 to {NAME_BYTES_MAX} ASCII characters"),
            "use a value such as a UUID",
        )),
    }
}

fn parse_object<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Fault> {
    let text = match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii() {
        [] => b"{}",
        text @ [b'{', ..] => text,
        _ => return Err(Fault::invalid("the body is not a JSON object", SEE_THE_DOCUMENT)),
    };
    let unreadable = |error: &dyn std::fmt::Display| {
        Fault::invalid(format!("the JSON body cannot be read: {error}"), SEE_THE_DOCUMENT)
    };
    let mut reader = serde_json::Deserializer::from_slice(text);
    let body = serde_path_to_error::deserialize(&mut reader).map_err(|error| unreadable(&error))?;
    reader.end().map_err(|error| unreadable(&error))?;
    Ok(body)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Paging {
    pub(crate) before: Option<String>,
    pub(crate) limit: usize,
}

impl Default for Paging {
    fn default() -> Self {
        Self { before: None, limit: PAGE_RUNS_DEFAULT }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Paging {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let Query::<Self>(paging) = Query::try_from_uri(&parts.uri)
            .map_err(|rejection| Fault::invalid(rejection.body_text(), SEE_THE_DOCUMENT))?;
        if !(1..=PAGE_RUNS_MAX).contains(&paging.limit) {
            let cause = format!("`limit` is not between 1 and {PAGE_RUNS_MAX}");
            return Err(Fault::invalid(cause, "follow the Link header for more runs").into());
        }
        let is_run_id = |id: &str| id.len() == 26 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if !paging.before.as_deref().is_none_or(is_run_id) {
            return Err(Fault::invalid(
                "`before` is not a run id",
                "use the last `run_id` of the page before",
            )
            .into());
        }
        Ok(paging)
    }
}
