//! `/v1/responses`, without stored state. `input` makes a chat request of one, and `output` writes
//! the job's events as the items and events of a response.

mod input;
mod item;
mod output;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};

use self::output::Writer;
use super::{Endpoint, Plan, Request, generate};
use crate::App;
use crate::body::Body;
use crate::error::{Error, Result};
use crate::schedule::admit;

pub(super) async fn respond(
    State(app): State<Arc<App>>,
    Body(mut request): Body<Request>,
) -> Result<Response> {
    let repeated = output::repeated_fields(&request);
    let admitted = admit(app.clone(), move |app| {
        input::make_chat(&mut request)?;
        Plan::new(app, Endpoint::Chat, request)
    });
    let admitted = admitted.await.map_err(with_own_names)?;
    let is_streamed = admitted.compiled.is_streamed;
    let mut writer = Writer::new(&app.options.model_name, repeated, &admitted.compiled);
    let mut events = admitted.run(generate::run).await.map_err(with_own_names)?;
    if !is_streamed {
        while let Some(event) = events.next().await? {
            writer.write(event);
        }
        return Ok(Json(writer.into_response()).into_response());
    }
    let events = events.into_stream().flat_map(move |event| {
        stream::iter(match event {
            Ok(event) => writer.write(event),
            Err(error) => writer.fail(&error),
        })
    });
    let events = events.map(|event| {
        let name = event["type"].as_str().unwrap_or_default();
        Ok::<_, Infallible>(Event::default().event(name).data(event.to_string()))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

fn with_own_names(error: Error) -> Error {
    error.renamed("messages", "input").renamed("max_tokens", "max_output_tokens")
}
