//! The playground: its files, and the routes that only it calls. They may change with any release.

mod files;
mod measure;
mod next;

use std::sync::Arc;

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use maskwright_decode::measure::study::Validity;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use self::files::page;
use crate::App;
use crate::api::{Endpoint, Plan, Request};
use crate::body::Body;
use crate::error::{Error, Result};
use crate::schedule::{Admitted, admit};

const MAX_TEXT_BYTES: usize = 4096;

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/playground/check", post(check))
        .route("/playground/next", post(next::describe))
        .route("/playground/tokens", post(tokens))
        .route("/playground/stern", get(Json(json!({"orders": Validity::STERN}))))
        .merge(measure::routes())
}

/// The workbench sends ordinary chat requests, so it measures exactly what the API would run.
async fn admit_chat(app: Arc<App>, request: Request) -> Result<Admitted<Plan>> {
    admit(app, |app| Plan::new(app, Endpoint::Chat, request)).await
}

async fn check(State(app): State<Arc<App>>, Body(request): Body<Request>) -> Result<Json<Value>> {
    Ok(Json(json!({"warnings": admit_chat(app, request).await?.compiled.warnings})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Text {
    text: String,
}

/// How the model's tokenizer splits a text.
async fn tokens(
    State(app): State<Arc<App>>,
    Body(Text { text }): Body<Text>,
) -> Result<Json<Value>> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(Error::invalid("text", format!("give at most {MAX_TEXT_BYTES} bytes")));
    }
    // A model server is asked over the network, which must not hold up the event loop.
    Ok(Json(admit(app, move |app| split(app, &text)).await?.compiled))
}

fn split(app: &App, text: &str) -> Result<Value> {
    // The tokens of an empty prompt are those that the tokenizer puts before any.
    let added = app.model.encode_prompt("")?;
    let all = app.model.encode_prompt(text)?;
    let describe = |&token| {
        let bytes = app.model.vocabulary().token_bytes(token).unwrap_or_default();
        json!({"text": String::from_utf8_lossy(bytes), "bytes": bytes})
    };
    Ok(all.strip_prefix(&added[..]).unwrap_or(&all).iter().map(describe).collect())
}
