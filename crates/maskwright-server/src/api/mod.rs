//! OpenAI's API. A `request` is compiled into a `plan`, `generate` runs it, and `reply` writes it.
//!
//! Streamed and whole replies are made from the same events, so they cannot disagree.

mod constraint;
mod generate;
mod logprobs;
mod plan;
mod prompt;
mod reply;
mod request;
mod tools;
mod turn;

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use maskwright_decode::LanguageModel;
use serde_json::{Value, json};

pub(crate) use self::plan::{Endpoint, Plan, within};
use self::reply::Reply;
pub(crate) use self::request::Request;
use crate::App;
use crate::body::Body;
use crate::error::{Error, Result};
use crate::schedule::{admit, event_stream};

pub(crate) fn routes() -> Router<Arc<App>> {
    let answer = |endpoint| post(move |State(app), Body(request)| complete(app, endpoint, request));
    Router::new()
        .route("/v1/chat/completions", answer(Endpoint::Chat))
        .route("/v1/completions", answer(Endpoint::Text))
        .route("/v1/models", get(list_models))
        .route("/v1/models/{*name}", get(find_model))
}

async fn complete(app: Arc<App>, endpoint: Endpoint, request: Request) -> Result<Response> {
    let streams_usage = request.stream_options.as_ref().and_then(|options| options.include_usage);
    let admitted = admit(app.clone(), move |app| Plan::new(app, endpoint, request)).await?;
    let is_streamed = admitted.compiled.is_streamed;
    let mut reply = Reply::new(&app.options.model_name, endpoint, &admitted.compiled);
    let mut events = admitted.run(generate::run).await?;
    if is_streamed {
        let chunks = events.into_stream().flat_map(move |event| {
            let chunk = event.map(|event| reply.chunk(event, streams_usage == Some(true)));
            stream::iter(chunk.transpose())
        });
        return Ok(event_stream(chunks));
    }
    while let Some(event) = events.next().await? {
        reply.add(event);
    }
    Ok(Json(reply.whole()).into_response())
}

async fn list_models(State(app): State<Arc<App>>) -> Json<Value> {
    Json(json!({"object": "list", "data": [describe_model(&app)]}))
}

async fn find_model(State(app): State<Arc<App>>, Path(name): Path<String>) -> Result<Json<Value>> {
    if name != app.options.model_name {
        let message = format!("this server runs `{}`", app.options.model_name);
        return Err(Error::new(StatusCode::NOT_FOUND, message).code("model_not_found"));
    }
    Ok(Json(describe_model(&app)))
}

fn describe_model(app: &App) -> Value {
    json!({
        "id": app.options.model_name,
        "object": "model",
        "created": 0,
        "owned_by": "maskwright",
        "max_model_len": app.model.context_length(),
    })
}
