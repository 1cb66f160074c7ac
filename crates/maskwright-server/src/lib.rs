//! An OpenAI-compatible server that decodes under a grammar, and a playground that shows how.
//!
//! A request passes the `guard`, is read into a plan by `api`, and runs as a job on a thread of
//! its own. `schedule` bounds the jobs and merges their model passes into batches. Nothing here
//! reads a file or opens a connection. The model is any [`ChatModel`].
//!
//! ```no_run
//! use maskwright_model::{Model, ModelOptions};
//! use maskwright_server::{ServerOptions, serve};
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let model = Model::load("HuggingFaceTB/SmolLM2-135M-Instruct", &ModelOptions::default())?;
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:8000").await?;
//! serve(model, listener, ServerOptions::new("smol"), std::future::pending()).await?;
//! # Ok(())
//! # }
//! ```

mod api;
mod body;
mod connections;
mod error;
mod guard;
mod metrics;
mod options;
mod playground;
mod prediction;
mod schedule;

use std::io;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::routing::get;
use axum::{Json, Router, middleware};
use maskwright_decode::ChatModel;
use serde_json::json;
use tokio::net::TcpListener;

use crate::error::Error;
use crate::metrics::Metrics;
pub use crate::options::ServerOptions;
use crate::schedule::Scheduler;

/// What every request shares.
struct App {
    model: Arc<dyn ChatModel>,
    options: ServerOptions,
    scheduler: Scheduler,
    metrics: Arc<Metrics>,
}

/// Serves until `shutdown` completes, and then until every accepted request is answered.
pub async fn serve(
    model: impl ChatModel + 'static,
    listener: TcpListener,
    options: ServerOptions,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let model = Arc::new(model);
    let metrics = Arc::new(Metrics::new().map_err(io::Error::other)?);
    let scheduler = Scheduler::start(model.clone(), &options, metrics.clone())?;
    let app = Arc::new(App { model, options, scheduler, metrics });
    connections::serve(listener, router(app.clone()), shutdown, || app.scheduler.is_idle()).await;
    Ok(())
}

fn router(app: Arc<App>) -> Router {
    Router::new()
        .merge(api::routes())
        .merge(playground::routes())
        .route("/metrics", get(async |State(app): State<Arc<App>>| app.metrics.report()))
        .route_layer(middleware::from_fn_with_state(app.clone(), guard::require_key))
        .merge(playground::page())
        .route("/health", get(Json(json!({"status": "ok"}))))
        .fallback(async |uri: Uri| {
            Error::new(StatusCode::NOT_FOUND, format!("there is nothing at {}", uri.path()))
        })
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            let message = format!("{} does not take {method}", uri.path());
            Error::new(StatusCode::METHOD_NOT_ALLOWED, message)
        })
        .layer(middleware::from_fn_with_state(app.clone(), guard::require_own_origin))
        .layer(middleware::map_response_with_state(app.clone(), metrics::count_response))
        .with_state(app)
}
