//! The server's counters, for Prometheus. No label holds anything that a client wrote.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use prometheus::core::Collector;
use prometheus::{
    Counter, Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Opts, Registry,
    TEXT_FORMAT, TextEncoder, exponential_buckets,
};

use crate::App;
use crate::error::Error;

pub(crate) struct Metrics {
    registry: Registry,
    responses: IntCounterVec,
    pub waiting: IntGauge,
    pub running: IntGauge,
    pub abandoned: IntCounter,
    pub prompt_tokens: IntCounter,
    pub cached_tokens: IntCounter,
    pub output_tokens: IntCounter,
    pub budget_shaped: IntCounter,
    pub cut_off: IntCounter,
    pub content_push: Histogram,
    pub structure_push: Histogram,
    pub mask_seconds: Counter,
    pub model_seconds: Counter,
    pub compile_seconds: Histogram,
    pub batch_sequences: Histogram,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("maskwright".into()), None)?;
        let gauge = |name, help| register(&registry, IntGauge::new(name, help)?);
        let count = |name, help| register(&registry, IntCounter::new(name, help)?);
        let seconds = |name, help| register(&registry, Counter::new(name, help)?);
        let histogram = |name, help, first, factor| {
            let options = HistogramOpts::new(name, help);
            let options = options.buckets(exponential_buckets(first, factor, 8)?);
            register(&registry, Histogram::with_opts(options)?)
        };
        let responses = Opts::new("responses_total", "Responses, by HTTP status.");
        Ok(Self {
            responses: register(&registry, IntCounterVec::new(responses, &["status"])?)?,
            waiting: gauge("requests_waiting", "Requests admitted and not yet decoding.")?,
            running: gauge("requests_running", "Requests decoding.")?,
            abandoned: count("requests_abandoned_total", "Requests stopped as their client left.")?,
            prompt_tokens: count("prompt_tokens_total", "Tokens in prompts.")?,
            cached_tokens: count("cached_tokens_total", "Tokens that needed no second reading.")?,
            output_tokens: count("output_tokens_total", "Tokens generated.")?,
            budget_shaped: count("budget_shaped_total", "Outputs that max_tokens closed early.")?,
            cut_off: count("cut_off_total", "Outputs that max_tokens cut off.")?,
            content_push: histogram(
                "content_push_nats",
                "The sum of -log Z over a constrained output's values.",
                0.25,
                2.0,
            )?,
            structure_push: histogram(
                "structure_push_nats",
                "The sum of -log Z over a constrained output's keys and punctuation.",
                0.25,
                2.0,
            )?,
            mask_seconds: seconds("mask_seconds_total", "Time in matchers.")?,
            model_seconds: seconds("model_seconds_total", "Time in the model.")?,
            compile_seconds: histogram(
                "compile_seconds",
                "Time to compile a request's grammar and prompt.",
                0.00025,
                4.0,
            )?,
            batch_sequences: histogram("batch_sequences", "Sequences in a model pass.", 1.0, 2.0)?,
            registry,
        })
    }

    pub fn report(&self) -> Response {
        let text = TextEncoder::new().encode_to_string(&self.registry.gather());
        let report = text.map(|text| ([(header::CONTENT_TYPE, TEXT_FORMAT)], text));
        report.map_err(Error::internal).into_response()
    }
}

fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: M,
) -> prometheus::Result<M> {
    registry.register(Box::new(metric.clone())).map(|()| metric)
}

pub(crate) async fn count_response(State(app): State<Arc<App>>, response: Response) -> Response {
    app.metrics.responses.with_label_values(&[response.status().as_str()]).inc();
    response
}

/// Counts one thing in a gauge for as long as it lives, however it ends.
pub(crate) struct Counted(IntGauge);

impl Counted {
    pub fn new(gauge: &IntGauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
