//! The library's studies and instruments, run as jobs whose progress is streamed.
//!
//! They share the queue and the model's passes with every other request, and end when the page
//! stops listening.

use std::ops::ControlFlow;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::post;
use maskwright::{Constraint, Grammar, Options, Source};
use maskwright_decode::measure::study::{
    Problem, Reasoning, ReasoningOptions, Study, Tokenizer, TokenizerOptions, Validity,
    ValidityOptions, word_problems,
};
use maskwright_decode::measure::{self, DoctorOptions, PressureOptions, Progress, Subject, Task};
use serde::Deserialize;
use serde_json::{Value, json};

use super::admit_chat;
use crate::App;
use crate::api::{Request, within};
use crate::body::Body;
use crate::error::{Error, Result};
use crate::schedule::{Admitted, Job, admit, event_stream};

const MAX_TRIALS: usize = 500;
/// Trials that run in step. More would be faster, but the page would wait longer for each result.
const BATCH: usize = 6;

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/playground/validity", post(validity))
        .route("/playground/tokenizer", post(tokenizer))
        .route("/playground/reasoning", post(reasoning))
        .route("/playground/doctor", post(doctor))
        .route("/playground/pressure", post(pressure))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SchemaRequest {
    prompt: String,
    schema: String,
    /// For the stern prompt. Without any, the model writes its own.
    #[serde(default)]
    examples: Vec<Problem>,
    count: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LockRequest {
    lock: usize,
    count: usize,
}

async fn validity(
    State(app): State<Arc<App>>,
    Body(request): Body<SchemaRequest>,
) -> Result<Response> {
    let mut options = ValidityOptions::default();
    (options.requests, options.batch) = (trials(request.count)?, BATCH);
    stream(admit(app, |app| task(app, request)).await?, |job, task| {
        run_study(job, &Validity::new(subject(job), Some(task), options)?)
    })
    .await
}

async fn tokenizer(
    State(app): State<Arc<App>>,
    Body(request): Body<SchemaRequest>,
) -> Result<Response> {
    let mut options = TokenizerOptions::default();
    (options.samples, options.batch) = (trials(request.count)?, BATCH);
    stream(admit(app, |app| task(app, request)).await?, |job, task| {
        run_study(job, &Tokenizer::new(subject(job), Some(task), options)?)
    })
    .await
}

async fn reasoning(
    State(app): State<Arc<App>>,
    Body(request): Body<LockRequest>,
) -> Result<Response> {
    let mut options = ReasoningOptions::default();
    (options.locks, options.batch) = (vec![request.lock], BATCH);
    // One seed, so that every lock meets the same problems.
    let problems = word_problems(trials(request.count)?, 0);
    stream(admit(app, |_| Ok(problems)).await?, |job, problems| {
        run_study(job, &Reasoning::new(subject(job), None, problems, options)?)
    })
    .await
}

async fn doctor(State(app): State<Arc<App>>, Body(request): Body<Request>) -> Result<Response> {
    stream(admit_chat(app, request).await?, |job, plan| {
        let mut options = DoctorOptions::default();
        (options.samples, options.max_tokens) = (plan.samples, plan.max_tokens);
        options.seed = plan.seed.cast_unsigned();
        let grammar = required(plan.turn.grammar.as_ref())?;
        let report = measure::doctor(&job.model, grammar, &plan.prompts, &options, counter(job))?;
        job.send(json!({"done": plan.samples, "total": plan.samples, "report": report}));
        Ok(())
    })
    .await
}

async fn pressure(State(app): State<Arc<App>>, Body(request): Body<Request>) -> Result<Response> {
    stream(admit_chat(app, request).await?, |job, plan| {
        let mut options = PressureOptions::default();
        (options.samples, options.max_tokens) = (plan.samples, plan.max_tokens);
        options.seed = plan.seed.cast_unsigned();
        let (grammar, prompt) = (Some(required(plan.turn.grammar.as_ref())?), &plan.prompts[0]);
        let report = measure::pressure(&job.model, grammar, prompt, &options, counter(job))?;
        job.send(json!({"done": plan.samples, "total": plan.samples, "report": report}));
        Ok(())
    })
    .await
}

fn trials(count: usize) -> Result<usize> {
    within("count", count, 1..=MAX_TRIALS)
}

fn required(grammar: Option<&Grammar>) -> Result<&Grammar> {
    grammar.ok_or_else(|| Error::invalid("structured_outputs", "there is no grammar to measure"))
}

fn task(app: &App, request: SchemaRequest) -> Result<Task> {
    let SchemaRequest { prompt, schema, examples, .. } = request;
    let compile = |options: &Options| {
        let source = Source::JsonSchema(schema.clone());
        let constraint = Constraint { source, options: options.clone() };
        constraint.compile().map_err(|cause| Error::from(cause).at("schema"))
    };
    let mut options = Options::default();
    options.set_limits(app.options.limits);
    let mut task = Task::new(compile(&options)?, vec![prompt]);
    options.set("whitespace", "any")?;
    options.set("key_order", "any")?;
    task.judge = compile(&options)?;
    task.examples = examples;
    Ok(task)
}

fn subject(job: &Job<Value>) -> Subject<'_> {
    Subject::new(&job.app.options.model_name, &job.model, &job.app.model)
}

async fn stream<T: Send + 'static>(
    admitted: Admitted<T>,
    work: impl FnOnce(&Job<Value>, T) -> Result<()> + Send + 'static,
) -> Result<Response> {
    Ok(event_stream(admitted.run(work).await?.into_stream()))
}

/// Sends each trial with the report on all so far.
fn run_study<S: Study<Trial: Clone>>(job: &Job<Value>, study: &S) -> Result<()> {
    job.send(json!({"done": 0, "total": study.size()}));
    let mut seen = Vec::new();
    study.run(&mut Vec::new(), |Progress { done, total, item, .. }| {
        if let Some(item) = item {
            seen.push(item.clone());
            let report = study.report(&seen);
            job.send(json!({"done": done, "total": total, "item": item, "report": report}));
        }
        ControlFlow::Continue(())
    })?;
    Ok(())
}

/// A listener that sends the count whenever it changes.
fn counter<Item>(job: &Job<Value>) -> impl FnMut(Progress<'_, Item>) -> ControlFlow<()> {
    let mut sent = None;
    move |Progress { done, total, .. }| {
        if sent.replace(done) != Some(done) {
            job.send(json!({"done": done, "total": total}));
        }
        ControlFlow::Continue(())
    }
}
