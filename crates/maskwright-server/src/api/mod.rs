//! OpenAI's API. A `request` is compiled into a `plan`, `generate` runs it, and `completion` or
//! `responses` writes its events.
//!
//! Streamed and whole replies are made from the same events, so they cannot disagree.

mod completion;
mod constraint;
mod custom_calls;
mod generate;
mod logprobs;
mod other_fields;
mod plan;
mod prompt;
mod request;
mod responses;
mod sampling;
mod tools;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};

use self::completion::Completion;
pub(crate) use self::plan::{Endpoint, Plan};
pub(crate) use self::request::Request;
pub(crate) use self::sampling::within;
use crate::App;
use crate::body::Body;
use crate::error::{Error, Result};
use crate::schedule::{admit, event_stream};

/// Mistral's chat templates refuse a call's id of any other length.
const CALL_ID_LENGTH: usize = 9;

pub(crate) fn routes() -> Router<Arc<App>> {
    let answer = |endpoint| post(move |State(app), Body(request)| complete(app, endpoint, request));
    Router::new()
        .route("/v1/chat/completions", answer(Endpoint::Chat))
        .route("/v1/completions", answer(Endpoint::Text))
        .route("/v1/responses", post(responses::respond))
        .route("/v1/models", get(list_models))
        .route("/v1/models/{*name}", get(find_model))
        .route("/apply-template", post(show_prompt))
}

async fn complete(app: Arc<App>, endpoint: Endpoint, request: Request) -> Result<Response> {
    let streams_usage = request.stream_options.as_ref().and_then(|options| options.include_usage);
    let admitted = admit(app.clone(), move |app| Plan::new(app, endpoint, request)).await?;
    let is_streamed = admitted.compiled.is_streamed;
    let mut completion = Completion::new(&app.options.model_name, endpoint, &admitted.compiled);
    let mut events = admitted.run(generate::run).await?;
    if is_streamed {
        let chunks = events.into_stream().flat_map(move |event| {
            let chunk = event.map(|event| completion.chunk(event, streams_usage == Some(true)));
            stream::iter(chunk.transpose())
        });
        return Ok(event_stream(chunks));
    }
    while let Some(event) = events.next().await? {
        completion.add(event);
    }
    Ok(Json(completion.whole()).into_response())
}

/// All that the model would read for a chat request. The route and `prompt` are llama.cpp's.
async fn show_prompt(
    State(app): State<Arc<App>>,
    Body(request): Body<Request>,
) -> Result<Json<Value>> {
    let shown = admit(app, |app| {
        let plan = Plan::new(app, Endpoint::Chat, request)?;
        let text = prompt::template(app)?.render(&plan.turn.chat)?;
        Ok(json!({"prompt": text, "tokens": plan.prompts[0]}))
    });
    Ok(Json(shown.await?.compiled))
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

fn random_id(length: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), length)
}

fn unix_time() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
