//! Reads a request's JSON, within limits on its size and its time, and names the field at fault.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use crate::App;
use crate::error::{Error, Result};

/// A client that stalls must not hold its buffer, or a shutdown, for ever.
const UPLOAD_TIME: Duration = Duration::from_secs(30);

pub(crate) struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        let upload = tokio::time::timeout(UPLOAD_TIME, read(request, app.options.body_bytes));
        let late = |_| Error::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive");
        parse(&upload.await.map_err(late)??).map(Self)
    }
}

async fn read(request: Request, limit: usize) -> Result<Vec<u8>> {
    let (mut chunks, mut bytes) = (request.into_body().into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|cause| Error::new(StatusCode::BAD_REQUEST, cause))?;
        if bytes.len() + chunk.len() > limit {
            let message = format!("the body is longer than this server's limit of {limit} bytes");
            return Err(Error::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let malformed = |cause: &serde_json::Error| {
        Error::new(StatusCode::BAD_REQUEST, format!("the body is not valid JSON: {cause}"))
    };
    // `curl -d @file` sends a file's byte-order mark along.
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        match (error.inner(), error.path().iter().len()) {
            (cause, _) if !cause.is_data() => malformed(cause),
            (cause, 0) => Error::new(StatusCode::BAD_REQUEST, cause),
            (cause, _) => Error::invalid(error.path().to_string(), cause),
        }
    })?;
    reader.end().map_err(|cause| malformed(&cause))?;
    Ok(value)
}
