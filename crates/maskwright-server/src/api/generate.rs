//! Runs a plan, one choice after another, and reports each as it grows.

use std::ops::ControlFlow;

use maskwright::TokenId;
use maskwright_decode::{
    Decoder, ErrorKind, Finish, LanguageModel, Method, Output, Statistics, Step,
};
use serde::Serialize;

use super::logprobs::{Logprob, Scorer};
use super::plan::Plan;
use super::turn::{Delta, Turn};
use crate::error::Result;
use crate::schedule::Job;

pub(super) enum Event {
    /// The events up to the next `End` belong to the choice with this index.
    Begin(usize),
    Grow(Delta, Vec<Logprob>),
    End(Box<Ending>),
    /// The last event.
    Usage {
        prompt_tokens: usize,
        output_tokens: usize,
    },
}

/// How a choice ended. What OpenAI has no field for is serialised as this server's extension.
#[derive(Serialize)]
pub(super) struct Ending {
    #[serde(skip)]
    pub finish_reason: &'static str,
    budget_shaped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    exact: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    draft: Option<String>,
    statistics: Statistics,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<Vec<TracedToken>>,
}

#[derive(Serialize)]
struct TracedToken {
    #[serde(flatten)]
    step: Step,
    /// The step's text cannot hold part of a character.
    bytes: Vec<u8>,
}

pub(super) fn run(job: &Job<Event>, plan: Plan) -> Result<()> {
    let (mut choices, mut output_tokens) = (0, 0);
    for prompt in &plan.prompts {
        let mut decoder = decoder(job, &plan, prompt)?;
        job.app.metrics.prompt_tokens.inc_by(prompt.len() as u64);
        for _ in 0..plan.samples {
            let Some(tokens) = generate(job, &plan, prompt, &mut decoder, choices)? else { break };
            (choices, output_tokens) = (choices + 1, output_tokens + tokens);
        }
    }
    job.send(Event::Usage {
        prompt_tokens: plan.prompts.iter().map(Vec::len).sum(),
        output_tokens,
    });
    Ok(())
}

fn decoder<'a>(job: &'a Job<Event>, plan: &'a Plan, prompt: &[TokenId]) -> Result<Decoder<'a>> {
    let mut decoder = Decoder::new(&job.model, plan.grammar.as_ref(), prompt, &plan.options)?;
    if !plan.output_prefix.is_empty() {
        decoder = decoder.with_output_prefix(&plan.output_prefix)?;
    }
    if let Some(chat) = &plan.chat {
        let model = &job.app.model;
        decoder = decoder.with_draft_context(move |draft| {
            model
                .encode_chat(&chat.clone().after_draft(draft))
                .map_err(maskwright_decode::Error::model)
        });
    }
    Ok(decoder)
}

/// Reports one choice and returns its length in tokens, or `None` if beam search has no more.
fn generate(
    job: &Job<Event>,
    plan: &Plan,
    prompt: &[TokenId],
    decoder: &mut Decoder<'_>,
    index: usize,
) -> Result<Option<usize>> {
    let mut begin = Some(Event::Begin(index));
    let (mut turn, mut tokens, mut failure) = (Turn::new(&plan.layout), Vec::new(), None);
    let mut scorer = plan.top_logprobs.map(|count| Scorer::new(&job.model, prompt, count));
    let mut score =
        |tokens: &[TokenId]| scorer.as_mut().map_or(Ok(Vec::new()), |s| s.score(tokens));
    let grow = |delta: Delta, logprobs: Vec<Logprob>| {
        if delta != Delta::default() || !logprobs.is_empty() {
            job.send(Event::Grow(delta, logprobs));
        }
    };

    let result = decoder.sample_until(|new_tokens, bytes| {
        begin.take().into_iter().for_each(|event| job.send(event));
        if new_tokens.is_empty() {
            return ControlFlow::Continue(());
        }
        tokens.extend_from_slice(new_tokens);
        job.app.metrics.output_tokens.inc_by(new_tokens.len() as u64);
        // A whole reply is scored at its end instead, in far fewer passes.
        match score(if plan.is_streamed { new_tokens } else { &[] }) {
            Ok(logprobs) => grow(turn.push(bytes), logprobs),
            Err(error) => failure = Some(error),
        }
        let ends = failure.is_some() || turn.is_stopped();
        if ends { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let output = match failure.map_or(result, Err) {
        Err(error) if error.kind() == ErrorKind::Exhausted => return Ok(None),
        output => output?,
    };
    grow(turn.finish(), score(if plan.is_streamed { &[] } else { &tokens })?);
    job.send(Event::End(ending(job, plan, &turn, output).into()));
    Ok(Some(tokens.len()))
}

fn ending(job: &Job<Event>, plan: &Plan, turn: &Turn<'_>, output: Output) -> Ending {
    job.app.metrics.mask_seconds.inc_by(output.statistics.mask_seconds);
    job.app.metrics.budget_shaped.inc_by(output.budget_shaped.into());
    let is_cut_off = output.finish == Finish::Length && !turn.is_stopped();
    // Free text has no form to be closed into, so there the limit has simply cut it off.
    let has_form = plan.layout.answer.is_some() || turn.has_calls();
    let is_accepted = plan.accepts_closed && has_form;
    let finish_reason = if is_cut_off || output.budget_shaped && !is_accepted {
        "length"
    } else if turn.has_calls() {
        "tool_calls"
    } else {
        "stop"
    };
    Ending {
        finish_reason,
        budget_shaped: output.budget_shaped,
        exact: (plan.method == Method::Exact).then_some(output.exact),
        draft: output.draft,
        statistics: output.statistics,
        trace: plan.trace.then(|| with_bytes(job, output.trace)),
    }
}

fn with_bytes(job: &Job<Event>, steps: Vec<Step>) -> Vec<TracedToken> {
    let bytes = |token| job.model.vocabulary().token_bytes(token).unwrap_or_default().to_vec();
    steps.into_iter().map(|step| TracedToken { bytes: bytes(step.token), step }).collect()
}
