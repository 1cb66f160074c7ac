//! The client's end of a job. Dropping it is what tells the job to stop.

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::error::Result;

/// A job's events, in order. An error is the last.
pub(crate) struct Events<E> {
    first: Option<E>,
    rest: UnboundedReceiver<Result<E>>,
}

impl<E> Events<E> {
    pub(super) async fn open(mut rest: UnboundedReceiver<Result<E>>) -> Result<Self> {
        Ok(Self { first: rest.recv().await.transpose()?, rest })
    }

    pub async fn next(&mut self) -> Result<Option<E>> {
        match self.first.take() {
            Some(first) => Ok(Some(first)),
            None => self.rest.recv().await.transpose(),
        }
    }

    pub fn into_stream(mut self) -> impl Stream<Item = Result<E>> {
        stream::iter(self.first.map(Ok)).chain(stream::poll_fn(move |cx| self.rest.poll_recv(cx)))
    }
}

/// Server-sent events as OpenAI writes them: a JSON object in each, and then `[DONE]`.
pub(crate) fn event_stream(values: impl Stream<Item = Result<Value>> + Send + 'static) -> Response {
    let events = values
        .map(|value| value.unwrap_or_else(|error| error.to_json()).to_string())
        .chain(stream::iter(["[DONE]".to_owned()]))
        .map(|data| Ok::<_, std::convert::Infallible>(Event::default().data(data)));
    // Methods that weigh whole outputs are silent until they end, and proxies drop silent streams.
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}
