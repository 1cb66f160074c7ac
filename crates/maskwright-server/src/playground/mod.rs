//! The playground: its files, and the routes that only it calls. They may change with any release.

mod files;
mod measure;
mod next;

use std::sync::Arc;

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

pub(crate) use self::files::page;
use crate::App;
use crate::api::{Endpoint, Plan, Request};
use crate::body::Body;
use crate::error::Result;
use crate::schedule::{Admitted, admit};

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/playground/check", post(check))
        .route("/playground/next", post(next::describe))
        .merge(measure::routes())
}

/// The workbench sends ordinary chat requests, so it measures exactly what the API would run.
async fn admit_chat(app: Arc<App>, request: Request) -> Result<Admitted<Plan>> {
    admit(app, |app| Plan::new(app, Endpoint::Chat, request)).await
}

async fn check(State(app): State<Arc<App>>, Body(request): Body<Request>) -> Result<Json<Value>> {
    Ok(Json(json!({"warnings": admit_chat(app, request).await?.compiled.warnings})))
}
