//! The one interface to every method: a model, a grammar and a prompt, from which outputs are drawn.

use std::cell::RefCell;
use std::ops::{ControlFlow, Range};

use maskwright::{Grammar, Matcher, MatcherOptions, TokenId};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::hypothesis::{Hypothesis, LeftOut, spell};
use crate::method::auto;
use crate::method::beam::{self, Beam};
use crate::method::draft::{self, DraftContext};
use crate::method::runners_up::{self, RunnerUp};
use crate::method::speculative::{self, Drafter};
use crate::method::trie::Trie;
use crate::method::{exact, mask, smc};
use crate::run::{Run, cancelled, checked_forward};
use crate::{
    DecodeOptions, Error, ErrorKind, Finish, LanguageModel, Method, Output, Result, Sequence, Step,
    trace,
};

/// Draws outputs for one prompt.
///
/// The prompt is read once, and what `Exact` and `Asap` learn carries over from one sample to
/// the next, so keep a decoder for as long as its prompt is in use.
pub struct Decoder<'a> {
    model: Box<dyn LanguageModel + 'a>,
    options: DecodeOptions,
    rng: ChaCha8Rng,
    root: Hypothesis,
    healed_bytes: usize,
    output_prefix: Vec<TokenId>,
    drafter: Drafter<'a>,
    draft_context: Option<Box<DraftContext<'a>>>,
    auto_context: auto::Context<'a>,
    trie: Trie,
    /// The outputs of beam search that have not been returned yet.
    beams: Option<std::vec::IntoIter<Beam>>,
}

impl<'a> Decoder<'a> {
    /// Checks the options and the token budget, then has the model read the prompt.
    ///
    /// Without a grammar every token is allowed.
    pub fn new(
        model: impl LanguageModel + 'a,
        grammar: Option<&Grammar>,
        prompt: &[TokenId],
        options: &DecodeOptions,
    ) -> Result<Self> {
        options.validate()?;
        check_prompt(&model, prompt)?;
        check_tokens(&model, &Vec::from_iter(options.logit_bias.iter().map(|&(token, _)| token)))?;
        let vocabulary = model.vocabulary();
        let (prompt, healed) = match prompt {
            [kept @ .., last]
                if options.token_healing && !kept.is_empty() && !vocabulary.is_special(*last) =>
            {
                (kept, spell(vocabulary, &[*last]))
            }
            _ => (prompt, Vec::new()),
        };

        let mut options = options.clone();
        if let Some(context_length) = model.context_length() {
            // A draft stays in the context, ahead of the output.
            let passes = if options.method.drafts_freely() { 2 } else { 1 };
            let room = (context_length + 1 - prompt.len()) / passes;
            options.max_tokens = options.max_tokens.min(room.max(1));
        }
        let healed_bytes = healed.len();
        let mut matcher_options = MatcherOptions::default().prefix(healed);
        if options.budget && grammar.is_some() {
            matcher_options = matcher_options.max_tokens(options.max_tokens);
        }
        let matcher = match grammar {
            Some(grammar) => Some(Matcher::with_options(vocabulary, grammar, &matcher_options)?),
            None if healed_bytes > 0 => {
                let any_text = Grammar::regex("(?s:.*)")?;
                Some(Matcher::with_options(vocabulary, &any_text, &matcher_options)?)
            }
            None => None,
        };

        let mut context = Sequence::new(prompt);
        // A server reads the prompt with the first request, and keeps its own cache of it.
        if model.upstream().is_none() {
            checked_forward(&model, &mut [context.query(1)])?;
        } else if options.method == Method::Speculative {
            let message = "a model server checks no drafts of ours; turn on its own speculation";
            return Err(Error::new(ErrorKind::InvalidOption, message));
        }
        let is_choice = options.method == Method::Auto && grammar.is_some_and(Grammar::is_choice);
        Ok(Self {
            auto_context: auto::Context {
                is_choice,
                grammar: grammar.cloned(),
                ..Default::default()
            },
            model: Box::new(model),
            rng: ChaCha8Rng::seed_from_u64(options.seed),
            root: Hypothesis::new(context, matcher),
            healed_bytes,
            output_prefix: Vec::new(),
            drafter: Drafter::Lookup,
            draft_context: None,
            trie: Trie::new(options.trie_bytes),
            beams: None,
            options,
        })
    }

    /// Makes [`Method::Speculative`] draft with a smaller model instead of by prompt lookup.
    ///
    /// The two models must have the same tokens.
    pub fn with_draft_model(mut self, draft_model: impl LanguageModel + 'a) -> Result<Self> {
        let refuse = |message| Err(Error::new(ErrorKind::InvalidOption, message));
        if self.options.method != Method::Speculative {
            return refuse("only the speculative method uses a draft model");
        }
        let (ours, theirs) = (self.model.vocabulary(), draft_model.vocabulary());
        let differs = |token| ours.token_bytes(token) != theirs.token_bytes(token);
        if ours.size() != theirs.size() || (0..ours.size() as TokenId).any(differs) {
            return refuse("the draft model must have the same vocabulary as the model");
        }
        let mut sequence = Sequence::new(self.root.sequence.tokens());
        checked_forward(&draft_model, &mut [sequence.query(1)])?;
        self.drafter = Drafter::Model(Box::new(draft_model), sequence);
        Ok(self)
    }

    /// Tells [`Method::Draft`] how to turn a draft's text into the prompt of the constrained pass.
    ///
    /// A chat model wants the draft as a finished turn. Without this, the output follows the
    /// draft directly.
    #[must_use]
    pub fn with_draft_context(
        mut self,
        context: impl Fn(&str) -> Result<Vec<TokenId>> + Send + Sync + 'a,
    ) -> Self {
        self.draft_context = Some(Box::new(context));
        self
    }

    pub(crate) fn auto_context(&mut self) -> &mut auto::Context<'a> {
        &mut self.auto_context
    }

    /// Makes every output start with these tokens, to branch from an earlier one.
    ///
    /// The grammar must allow them, and the method must be [`Method::Mask`] or [`Method::Auto`].
    pub fn with_output_prefix(mut self, tokens: &[TokenId]) -> Result<Self> {
        self.set_output_prefix(tokens)?;
        Ok(self)
    }

    /// The same for a decoder that has been used, whose prompt stays read.
    pub fn set_output_prefix(&mut self, tokens: &[TokenId]) -> Result<()> {
        if !matches!(self.options.method, Method::Mask | Method::Auto) {
            let message = "only the mask and auto methods can continue an output";
            return Err(Error::new(ErrorKind::InvalidOption, message));
        }
        check_tokens(&*self.model, tokens)?;
        self.output_prefix = tokens.to_vec();
        Ok(())
    }

    /// Draws the next output. For [`Method::Beam`] that is the next best.
    pub fn sample(&mut self) -> Result<Output> {
        self.sample_streaming(|_| ControlFlow::Continue(()))
    }

    /// Draws the next output, handing `listener` its bytes as soon as they are final.
    ///
    /// A piece may end inside a character. The listener is also called, with no bytes, before
    /// each pass of the model, so that it can cancel any method by breaking.
    pub fn sample_streaming(
        &mut self,
        mut listener: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<Output> {
        self.sample_streaming_tokens(|_, bytes| listener(bytes))
    }

    /// [`sample_streaming`](Self::sample_streaming), with the tokens that spell each piece.
    pub fn sample_streaming_tokens(
        &mut self,
        mut listener: impl FnMut(&[TokenId], &[u8]) -> ControlFlow<()>,
    ) -> Result<Output> {
        let mut flow = ControlFlow::Continue(());
        let output = self.sample_until(|tokens, bytes| {
            if flow.is_continue() {
                flow = listener(tokens, bytes);
            }
            flow
        });
        if flow.is_break() { Err(cancelled()) } else { output }
    }

    /// [`sample_streaming_tokens`](Self::sample_streaming_tokens) for stop strings: breaking on a
    /// piece returns the output up to there. Breaking on a call with no tokens still cancels.
    pub fn sample_until(
        &mut self,
        mut listener: impl FnMut(&[TokenId], &[u8]) -> ControlFlow<()>,
    ) -> Result<Output> {
        let mut run =
            Run::new(&*self.model, &self.options, &mut self.rng, &mut listener, self.healed_bytes);
        let mut root = self.root.clone();
        self.output_prefix.iter().try_for_each(|&token| run.push(&mut root, token))?;
        let (mut exact, mut draft) = (false, None);
        let mut hypothesis = match self.options.method {
            Method::Mask => mask::sample(&mut run, root, true)?,
            Method::Auto => {
                let hypothesis;
                (hypothesis, draft) = auto::sample(&mut run, &self.root, root, &self.auto_context)?;
                hypothesis
            }
            Method::Speculative => speculative::sample(&mut run, root, &mut self.drafter)?,
            Method::Smc => smc::sample(&mut run, root)?,
            Method::Beam => {
                if self.beams.is_none() {
                    self.beams = Some(beam::search(&mut run, root)?.into_iter());
                }
                let beam = self.beams.as_mut().and_then(Iterator::next).ok_or_else(|| {
                    Error::new(ErrorKind::Exhausted, "beam search found no more outputs")
                })?;
                run.statistics.log_probability = Some(beam.log_probability);
                beam.hypothesis
            }
            Method::Exact | Method::Asap => {
                let (hypothesis, accepted) = exact::sample(&mut run, &root, &mut self.trie)?;
                exact = accepted;
                hypothesis
            }
            Method::Draft | Method::Repair => {
                let (hypothesis, text) =
                    draft::sample(&mut run, &root, self.draft_context.as_deref())?;
                draft = Some(text);
                hypothesis
            }
        };
        run.stream(&mut hypothesis);
        Ok(Output {
            exact,
            draft,
            ..conclude(&mut run, &self.root, hypothesis, self.healed_bytes)?
        })
    }

    /// Draws `count` outputs as [`sample_until`](Self::sample_until) does, and tells `listener`
    /// which of them each piece belongs to. Beam search may have fewer to give.
    ///
    /// Under [`Method::Mask`] they share each pass of the model, and so each holds a cache at once.
    pub fn sample_batch(
        &mut self,
        count: usize,
        mut listener: impl FnMut(usize, &[TokenId], &[u8]) -> ControlFlow<()>,
    ) -> Result<Vec<Output>> {
        if count > 1 && self.options.method == Method::Mask && self.model.upstream().is_none() {
            return self.sample_together(count, listener);
        }
        let mut outputs = Vec::new();
        for index in 0..count {
            match self.sample_until(|tokens, bytes| listener(index, tokens, bytes)) {
                Err(error) if error.kind() == ErrorKind::Exhausted => break,
                output => outputs.push(output?),
            }
        }
        Ok(outputs)
    }

    fn sample_together(
        &mut self,
        count: usize,
        listener: impl FnMut(usize, &[TokenId], &[u8]) -> ControlFlow<()>,
    ) -> Result<Vec<Output>> {
        // Each output has its own random numbers, so stopping one leaves the others as they were.
        let mut rngs = Vec::from_iter((0..count).map(|_| ChaCha8Rng::from_rng(&mut self.rng)));
        let listener = &RefCell::new(listener);
        let mut listeners = Vec::from_iter((0..count).map(|index| {
            move |tokens: &[TokenId], bytes: &[u8]| listener.borrow_mut()(index, tokens, bytes)
        }));
        let mut runs =
            Vec::from_iter(rngs.iter_mut().zip(&mut listeners).map(|(rng, listener)| {
                Run::new(&*self.model, &self.options, rng, listener, self.healed_bytes)
            }));
        let mut root = self.root.clone();
        self.output_prefix.iter().try_for_each(|&token| runs[0].push(&mut root, token))?;
        let mut hypotheses = vec![root; count];
        mask::sample_together(&mut runs, &mut hypotheses)?;
        let finished = runs.iter_mut().zip(hypotheses);
        finished
            .map(|(run, hypothesis)| conclude(run, &self.root, hypothesis, self.healed_bytes))
            .collect()
    }

    /// Scores given tokens as an output for this prompt. The grammar must allow them.
    pub fn score(&self, tokens: &[TokenId]) -> Result<Vec<Step>> {
        check_tokens(&*self.model, tokens)?;
        let mut rng = self.rng.clone();
        let mut listener = |_: &[TokenId], _: &[u8]| ControlFlow::Continue(());
        let mut run = Run::new(&*self.model, &self.options, &mut rng, &mut listener, 0);
        trace::record(&mut run, self.root.clone(), tokens)
    }

    /// The likeliest ways to start another value in place of a [field](crate::Field)'s `tokens` in
    /// an output. Each can be given to [`with_output_prefix`](Self::with_output_prefix).
    pub fn runners_up(&self, output: &[TokenId], tokens: Range<usize>) -> Result<Vec<RunnerUp>> {
        check_tokens(&*self.model, output)?;
        let mut rng = self.rng.clone();
        let mut listener = |_: &[TokenId], _: &[u8]| ControlFlow::Continue(());
        let mut run = Run::new(&*self.model, &self.options, &mut rng, &mut listener, 0);
        runners_up::find(&mut run, self.root.clone(), output, tokens)
    }
}

/// The output of a finished hypothesis, with its trace if that is on.
fn conclude(
    run: &mut Run<'_>,
    root: &Hypothesis,
    hypothesis: Hypothesis,
    healed_bytes: usize,
) -> Result<Output> {
    let mut statistics = run.statistics.clone();
    statistics.seconds = run.started.elapsed().as_secs_f64();
    statistics.forced_tokens = hypothesis.forced_tokens;
    statistics.loops_cut = hypothesis.count_left_out(LeftOut::Loop);
    statistics.quotes_left_empty = hypothesis.count_left_out(LeftOut::Quote);
    statistics.calls_left_out = hypothesis.count_left_out(LeftOut::Call);
    statistics.values_left_out = hypothesis.count_left_out(LeftOut::Value);

    let tokens = hypothesis.output().to_vec();
    let mut trace = Vec::new();
    if run.options.trace {
        let start = Hypothesis::new(hypothesis.context(), root.matcher.clone());
        trace = trace::record(run, start, &tokens)?;
    }
    let bytes = spell(run.model.vocabulary(), &tokens);
    let mut choices = hypothesis.choices;
    choices.resize(tokens.len(), None);
    Ok(Output {
        text: String::from_utf8_lossy(bytes.get(healed_bytes..).unwrap_or_default()).into(),
        tokens,
        finish: match hypothesis.finish {
            Some(Finish::End) if hypothesis.is_overruled => Finish::Closed,
            finish => finish.unwrap_or(Finish::Length),
        },
        budget_shaped: hypothesis.is_overruled,
        exact: false,
        draft: None,
        statistics,
        log_z: choices.iter().map(|choice| choice.map(|it| it.log_z)).collect(),
        log_choices: choices.iter().map(|choice| choice.map(|it| it.log_probability)).collect(),
        trace,
    })
}

pub(crate) fn check_prompt(model: &dyn LanguageModel, prompt: &[TokenId]) -> Result<()> {
    let message = match (prompt.len(), model.context_length()) {
        (0, _) => "the prompt must hold at least one token".into(),
        (length, Some(limit)) if length > limit => {
            format!("the prompt has {length} tokens, but the model reads at most {limit}")
        }
        _ => return check_tokens(model, prompt),
    };
    Err(Error::new(ErrorKind::InvalidInput, message))
}

fn check_tokens(model: &dyn LanguageModel, tokens: &[TokenId]) -> Result<()> {
    let size = model.vocabulary().size();
    match tokens.iter().find(|&&token| token as usize >= size) {
        Some(token) => Err(Error::new(
            ErrorKind::InvalidInput,
            format!("token {token} is outside the vocabulary, whose size is {size}"),
        )),
        None => Ok(()),
    }
}
