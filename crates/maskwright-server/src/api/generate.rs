//! Runs a plan, and reports each choice as it grows.

use std::ops::ControlFlow;
use std::thread;

use maskwright::TokenId;
use maskwright_chat::{Reply, ReplyParser};
use maskwright_decode::measure::Push;
use maskwright_decode::{
    BatchedModel, DecodeOptions, Decoder, Field, Finish, LanguageModel, Method, Output, QuoteSpan,
    Statistics, Step,
};
use serde::Serialize;

use super::custom_calls::CustomCalls;
use super::logprobs::{Logprob, Scorer};
use super::plan::{Endpoint, Plan};
use crate::error::{Error, Result};
use crate::schedule::{Job, STACK_BYTES};

/// The most choices of one request that step together. Each holds a cache of its own.
const BATCH: usize = 16;

/// The events of several choices may alternate.
pub(super) enum Event {
    Begin {
        index: usize,
    },
    Grow {
        index: usize,
        piece: Reply,
        logprobs: Vec<Logprob>,
    },
    End {
        index: usize,
        ending: Box<Ending>,
    },
    /// The last event.
    Usage(Usage),
}

/// Counts of tokens.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub prompt: usize,
    /// The part of the prompt that needed no second reading.
    pub cached: usize,
    pub output: usize,
    /// The part of the output that is thought.
    pub thought: usize,
}

/// How a choice ended. What OpenAI has no field for is serialised as this server's extension.
#[derive(Serialize)]
pub(super) struct Ending {
    #[serde(skip)]
    pub finish_reason: FinishReason,
    budget_shaped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    exact: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    draft: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<Field>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    quotes: Vec<QuoteSpan>,
    statistics: Statistics,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<Vec<TracedToken>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FinishReason {
    Stop,
    ToolCalls,
    Length,
}

#[derive(Serialize)]
struct TracedToken {
    #[serde(flatten)]
    step: Step,
    /// The step's text cannot hold part of a character.
    bytes: Vec<u8>,
}

pub(super) fn run(job: &Job<Event>, plan: Plan) -> Result<()> {
    // The other methods draw one output after another, and each can be sent when it is whole.
    let is_batched =
        matches!(plan.method, Method::Mask | Method::Auto) && job.model.upstream().is_none();
    let width = if is_batched { BATCH } else { 1 };
    let (mut finished, mut usage) = (0, Usage::default());
    for prompt in &plan.prompts {
        let recalled = job.model.recalled_tokens();
        let mut decoder = decoder(job, &job.model, &plan, prompt, &plan.options)?;
        usage.prompt += prompt.len();
        let cached = job.model.recalled_tokens() - recalled;
        usage.cached += cached;
        job.app.metrics.cached_tokens.inc_by(cached as u64);
        job.app.metrics.prompt_tokens.inc_by(prompt.len() as u64);
        for start in (0..plan.samples).step_by(width) {
            let indices = finished..finished + width.min(plan.samples - start);
            let choices =
                Vec::from_iter(indices.map(|index| Choice::new(job, &plan, prompt, index)));
            let outputs = match plan.method {
                Method::Auto if choices.len() > 1 => generate_in_threads(choices, prompt)?,
                _ => generate(&mut decoder, choices)?,
            };
            for (choice, output) in outputs {
                finished += 1;
                usage.output += output.tokens.len();
                usage.thought += choice.thought_tokens;
                choice.end(output)?;
            }
        }
    }
    job.send(Event::Usage(usage));
    Ok(())
}

fn decoder<'a>(
    job: &'a Job<Event>,
    model: &'a BatchedModel,
    plan: &'a Plan,
    prompt: &[TokenId],
    options: &DecodeOptions,
) -> Result<Decoder<'a>> {
    let mut decoder = Decoder::new(model, plan.turn.grammar.as_ref(), prompt, options)?;
    if !plan.output_prefix.is_empty() {
        decoder = decoder.with_output_prefix(&plan.output_prefix)?;
    }
    if plan.endpoint == Endpoint::Chat {
        decoder = decoder.with_turn(&*job.app.model, &plan.turn);
    }
    Ok(decoder)
}

/// `Auto` takes its own course for each choice, so they share passes as separate requests do.
fn generate_in_threads<'a>(
    choices: Vec<Choice<'a>>,
    prompt: &[TokenId],
) -> Result<Vec<(Choice<'a>, Output)>> {
    let alone = |choice: Choice<'a>| {
        let Choice { job, plan, index, .. } = choice;
        // Far apart, so that no two seeds of clients share a choice.
        let seed = plan.seed.cast_unsigned().wrapping_add((index as u64) << 40);
        let (model, options) = (job.another_model(), plan.options.clone().seed(seed));
        generate(&mut decoder(job, &model, plan, prompt, &options)?, vec![choice])
    };
    thread::scope(|scope| {
        let spawn = |choice| {
            thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, move || alone(choice))
        };
        let mut outputs = Vec::new();
        for thread in Vec::from_iter(choices.into_iter().map(spawn)) {
            let finished = thread.map_err(Error::internal)?.join();
            outputs.extend(finished.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(outputs)
    })
}

/// Reports the choices as they grow. Fewer come back if beam search has no more.
fn generate<'a>(
    decoder: &mut Decoder<'_>,
    mut choices: Vec<Choice<'a>>,
) -> Result<Vec<(Choice<'a>, Output)>> {
    let mut failure = None;
    let outputs = decoder.sample_batch(choices.len(), |position, tokens, _| {
        if failure.is_none() {
            failure = choices[position].grow(tokens).err();
        }
        // A call with no tokens comes before a pass, which the other choices may still need.
        let is_stopped = !tokens.is_empty() && choices[position].parser.is_stopped();
        // Breaking there cancels, where breaking on a piece would end the output as if it were whole.
        let is_cancelled = tokens.is_empty() && choices[position].job.model.is_abandoned();
        if failure.is_some() || is_stopped || is_cancelled {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    let outputs = failure.map_or(outputs, Err)?;
    Ok(choices.into_iter().zip(outputs).collect())
}

/// One output on its way to the client.
struct Choice<'a> {
    job: &'a Job<Event>,
    plan: &'a Plan,
    index: usize,
    has_begun: bool,
    parser: ReplyParser,
    custom_calls: CustomCalls<'a>,
    scorer: Option<Scorer<'a>>,
    thought_tokens: usize,
    content: String,
}

impl<'a> Choice<'a> {
    fn new(job: &'a Job<Event>, plan: &'a Plan, prompt: &[TokenId], index: usize) -> Self {
        Self {
            job,
            plan,
            index,
            has_begun: false,
            parser: plan.turn.parser(),
            custom_calls: CustomCalls::new(&plan.custom_tools),
            scorer: plan.top_logprobs.map(|count| Scorer::new(&job.model, prompt, count)),
            thought_tokens: 0,
            content: String::new(),
        }
    }

    fn grow(&mut self, tokens: &[TokenId]) -> maskwright_decode::Result<()> {
        // Until a model server has answered, its failure can still be the response's status.
        if tokens.is_empty() && self.job.model.upstream().is_some() {
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_begun, true) {
            self.job.send(Event::Begin { index: self.index });
        }
        self.job.app.metrics.output_tokens.inc_by(tokens.len() as u64);
        let (vocabulary, mut piece) = (self.job.model.vocabulary(), Reply::default());
        for &token in tokens.iter().filter(|&&token| !vocabulary.is_eos(token)) {
            let gained = self.parser.push(vocabulary.token_bytes(token).unwrap_or_default());
            self.thought_tokens += usize::from(!gained.thought.is_empty());
            piece.append(gained);
        }
        self.custom_calls.rewrite(&mut piece, false);
        // A whole reply is scored at its end instead, in far fewer passes.
        self.send(piece, if self.plan.is_streamed { tokens } else { &[] })
    }

    fn send(&mut self, piece: Reply, to_score: &[TokenId]) -> maskwright_decode::Result<()> {
        let logprobs = self.scorer.as_mut().map(|scorer| scorer.score(to_score));
        let logprobs = logprobs.transpose()?.unwrap_or_default();
        self.content += &piece.content;
        if piece != Reply::default() || !logprobs.is_empty() {
            self.job.send(Event::Grow { index: self.index, piece, logprobs });
        }
        Ok(())
    }

    fn end(mut self, output: Output) -> Result<()> {
        let mut piece = self.parser.finish();
        self.custom_calls.rewrite(&mut piece, true);
        self.send(piece, if self.plan.is_streamed { &[] } else { &output.tokens })?;
        self.record_metrics(&output);
        let vocabulary = self.job.model.vocabulary();
        let with_bytes = |step: Step| TracedToken {
            bytes: vocabulary.token_bytes(step.token).unwrap_or_default().into(),
            step,
        };
        let answer = self.plan.turn.answer.as_ref().filter(|_| !self.parser.has_calls());
        let ending = Box::new(Ending {
            fields: answer.map(|_| output.fields(vocabulary, &self.content)).unwrap_or_default(),
            quotes: answer
                .map(|grammar| QuoteSpan::all_in(&self.content, grammar))
                .unwrap_or_default(),
            finish_reason: self.finish_reason(&output),
            budget_shaped: output.budget_shaped,
            exact: (self.plan.method == Method::Exact).then_some(output.exact),
            draft: output.draft,
            statistics: output.statistics,
            trace: self.plan.trace.then(|| output.trace.into_iter().map(with_bytes).collect()),
        });
        self.job.send(Event::End { index: self.index, ending });
        Ok(())
    }

    /// Whether the output is an answer under a grammar or a call, and not free text.
    fn has_form(&self) -> bool {
        self.plan.turn.answer.is_some() || self.parser.has_calls()
    }

    fn finish_reason(&self, output: &Output) -> FinishReason {
        let is_cut_off = output.finish == Finish::Length && !self.parser.is_stopped();
        // Free text has no form to be closed into, so there the limit has simply cut it off.
        let is_accepted = self.plan.accepts_closed && self.has_form();
        if is_cut_off || output.budget_shaped && !is_accepted {
            FinishReason::Length
        } else if self.parser.has_calls() {
            FinishReason::ToolCalls
        } else {
            FinishReason::Stop
        }
    }

    fn record_metrics(&self, output: &Output) {
        let metrics = &self.job.app.metrics;
        metrics.mask_seconds.inc_by(output.statistics.mask_seconds);
        metrics.budget_shaped.inc_by(output.budget_shaped.into());
        metrics.cut_off.inc_by((output.finish == Finish::Length).into());
        if self.has_form()
            && let Some(push) = Push::of(output, self.job.model.vocabulary())
        {
            metrics.content_push.observe(push.content);
            metrics.structure_push.observe(push.structure);
        }
    }
}
