//! The ways in which a run asks its model for logits, whether that is at hand or behind a server.

use std::ops::Range;

use maskwright::TokenId;
use rand::Rng;

use super::{Listener, Run, cancelled};
use crate::distribution::{Distribution, allows};
use crate::hypothesis::Hypothesis;
use crate::logits::Logits;
use crate::upstream::{Inquiry, NEGLIGIBLE};
use crate::{Error, LanguageModel, Method, Query, Result, Sampling, Sequence, penalty};

/// Rows of logits held at once; each is as wide as the vocabulary.
const ROWS_PER_PASS: usize = 64;

/// Gives the caller a chance to cancel.
fn pulse(listener: &mut Listener<'_>) -> Result<()> {
    if listener(&[], &[]).is_break() { Err(cancelled()) } else { Ok(()) }
}

impl<'a> Run<'a> {
    /// One pass of the model, and a chance for the caller to cancel.
    pub fn forward(&mut self, batch: &mut [Query<'_>]) -> Result<Vec<Logits>> {
        pulse(&mut self.listener)?;
        self.feed.close();
        self.statistics.model_calls += 1;
        checked_forward(self.model, batch)
    }

    /// `None` unless the model is behind a server.
    fn inquiry<'i>(&self, prompt: &'i [TokenId], mask: Option<&'i [u32]>) -> Option<Inquiry<'i>>
    where
        'a: 'i,
    {
        let (upstream, vocabulary) = (self.model.upstream()?, self.model.vocabulary());
        Some(Inquiry { upstream, vocabulary, prompt, mask })
    }

    /// The penalised logits for a hypothesis's next token, for a caller that draws it under the
    /// mask. If a server has drawn it already, they show little else.
    pub fn next_logits(&mut self, hypothesis: &mut Hypothesis) -> Result<Logits> {
        if self.options.changes_logits() && self.options.temperature > 0.0 {
            return self.next_logits_in_full(hypothesis);
        }
        let mask = self.mask_without_limit(hypothesis)?;
        let Some(inquiry) = self.inquiry(hypothesis.sequence.tokens(), mask.as_deref()) else {
            return self.next_logits_in_full(hypothesis);
        };
        let mut logits = self.fed(inquiry, hypothesis)?;
        let (sampling, listener) = (self.sampling(), &mut self.listener);
        let pulse = &mut || pulse(listener);
        // A greedy choice is among the likeliest, if any of those is allowed.
        let is_settled = logits.drawn.is_some()
            || sampling.temperature > 0.0 && inquiry.draw(&mut logits, sampling, pulse)?;
        if !is_settled {
            self.statistics.guessed_tokens +=
                usize::from(inquiry.find_allowed(&mut logits, pulse)?);
        }
        if self.options.changes_logits() {
            logits.drawn = None;
            self.penalise(&mut logits, hypothesis);
        }
        Ok(logits)
    }

    fn sampling(&mut self) -> Sampling {
        let crate::DecodeOptions { temperature, top_k, top_p, min_p, .. } = *self.options;
        // llama.cpp takes the largest seed to mean a random one.
        Sampling { temperature, top_k, top_p, min_p, seed: self.rng.random::<u32>() >> 1 }
    }

    /// The next row of the server's own stream.
    fn fed(&mut self, inquiry: Inquiry<'_>, hypothesis: &Hypothesis) -> Result<Logits> {
        pulse(&mut self.listener)?;
        self.statistics.model_calls += 1;
        let limit = hypothesis.limit.unwrap_or(self.options.max_tokens);
        let left = (hypothesis.start + limit).saturating_sub(inquiry.prompt.len());
        let (sampling, listener) = (self.sampling(), &mut self.listener);
        self.feed.next(inquiry, sampling, left, &mut || pulse(listener))
    }

    /// The penalised logits for a hypothesis's next token, for a caller that weighs them all.
    pub fn next_logits_in_full(&mut self, hypothesis: &mut Hypothesis) -> Result<Logits> {
        Ok(self.next_logits_of_each([hypothesis])?.swap_remove(0))
    }

    /// The same for several hypotheses, in one pass.
    pub fn next_logits_of_each<'h>(
        &mut self,
        hypotheses: impl IntoIterator<Item = &'h mut Hypothesis>,
    ) -> Result<Vec<Logits>> {
        let mut hypotheses = Vec::from_iter(hypotheses);
        let mut batch = Vec::from_iter(hypotheses.iter_mut().map(|each| each.sequence.query(1)));
        let mut rows = self.forward(&mut batch)?;
        for (logits, hypothesis) in rows.iter_mut().zip(hypotheses) {
            if self.model.upstream().is_some() {
                let mask = self.mask(hypothesis)?;
                self.reveal(hypothesis.sequence.tokens(), mask.as_deref(), logits)?;
            }
            self.penalise(logits, hypothesis);
        }
        Ok(rows)
    }

    /// The allowed tokens that pass `test`, as a mask, if there are any.
    pub fn allowed_among(
        &mut self,
        hypothesis: &mut Hypothesis,
        test: impl Fn(TokenId) -> bool,
    ) -> Result<Option<Vec<u32>>> {
        let allowed = self.mask(hypothesis)?.unwrap_or_default();
        let mut narrowed = vec![0; allowed.len()];
        for token in 0..self.model.vocabulary().size() as TokenId {
            narrowed[token as usize / 32] |=
                u32::from(allows(&allowed, token) && test(token)) << (token % 32);
        }
        Ok(narrowed.iter().any(|&word| word != 0).then_some(narrowed))
    }

    /// Appends the token that the model draws from `mask`, which is a part of what is allowed.
    pub fn choose_within(&mut self, hypothesis: &mut Hypothesis, mask: &[u32]) -> Result<()> {
        let mut logits = self.forward(&mut [hypothesis.sequence.query(1)])?.swap_remove(0);
        self.reveal(hypothesis.sequence.tokens(), Some(mask), &mut logits)?;
        let token = Distribution::masked(&logits, Some(mask))?.shaped(self.options).draw(self.rng);
        self.choose(hypothesis, &logits, |_, _| token).map(drop)
    }

    /// Has a server show the tokens under `mask` that matter, and at least one.
    fn reveal(
        &mut self,
        prompt: &[TokenId],
        mask: Option<&[u32]>,
        logits: &mut Logits,
    ) -> Result<()> {
        let Some(inquiry) = self.inquiry(prompt, mask) else { return Ok(()) };
        let listener = &mut self.listener;
        let pulse = &mut || pulse(listener);
        if matches!(self.options.method, Method::Exact | Method::Asap) {
            // A temperature's normaliser takes in the refused tokens too.
            let mask = mask.filter(|_| self.options.temperature == 1.0);
            Inquiry { mask, ..inquiry }.reveal(logits, 0.0, pulse)?;
        } else {
            inquiry.reveal(logits, NEGLIGIBLE, pulse)?;
        }
        self.statistics.guessed_tokens += usize::from(inquiry.find_allowed(logits, pulse)?);
        logits.drawn = None;
        Ok(())
    }

    /// The same for a step of a trace, which must also show the `token` that was written.
    pub fn reveal_for_trace(
        &mut self,
        hypothesis: &mut Hypothesis,
        logits: &mut Logits,
        token: TokenId,
    ) -> Result<()> {
        let mask = self.mask(hypothesis)?;
        let Some(inquiry) = self.inquiry(hypothesis.sequence.tokens(), mask.as_deref()) else {
            return Ok(());
        };
        let listener = &mut self.listener;
        let pulse = &mut || pulse(listener);
        inquiry.reveal(logits, NEGLIGIBLE, pulse)?;
        let mut alone = vec![0; inquiry.vocabulary.mask_words()];
        alone[token as usize / 32] = 1 << (token % 32);
        Inquiry { mask: Some(&alone), ..inquiry }.find_allowed(logits, pulse).map(drop)
    }

    /// `logits`, with some token in them that the token limit allows. The output is closed early
    /// by now and is reported as that, so where a server shows none, any will do.
    pub(super) fn with_fitting_token(
        &mut self,
        hypothesis: &mut Hypothesis,
        logits: &Logits,
    ) -> Result<Logits> {
        let (mut logits, mask) = (logits.clone(), self.mask(hypothesis)?);
        if let Some(mask) = mask.filter(|_| !logits.is_whole())
            && !logits.log_seen_allowed(Some(&mask)).is_finite()
        {
            let fitting = (0..).zip(logits.iter_mut()).filter(|(token, _)| allows(&mask, *token));
            fitting.for_each(|(_, logit)| *logit = -80.0);
        }
        Ok(logits)
    }

    pub fn penalise(&self, logits: &mut [f32], hypothesis: &Hypothesis) {
        penalty::apply(logits, hypothesis, self.model.vocabulary(), self.options);
    }

    /// The model's own log-probability for each of `tokens` to come after a sequence.
    pub fn log_probabilities_after(
        &mut self,
        sequence: &mut Sequence,
        tokens: &[TokenId],
    ) -> Result<Vec<f64>> {
        let logits = self.forward(&mut [sequence.query(1)])?.swap_remove(0);
        Ok(tokens.iter().copied().map(logits.log_probabilities()).collect())
    }

    /// The model's own log-probability for a stretch of an output.
    pub fn log_probability_of(
        &mut self,
        hypothesis: &mut Hypothesis,
        stretch: Range<usize>,
    ) -> Result<f64> {
        let (tokens, mut total) = (hypothesis.sequence.tokens().to_vec(), 0.0);
        let positions = hypothesis.start + stretch.start..hypothesis.start + stretch.end;
        let mut sequence = hypothesis.sequence.clone();
        for start in positions.clone().step_by(ROWS_PER_PASS) {
            let chunk = start..positions.end.min(start + ROWS_PER_PASS);
            sequence.become_tokens(&tokens[..chunk.end - 1]);
            let rows = self.forward(&mut [sequence.query(chunk.len())])?;
            total += rows
                .iter()
                .zip(chunk)
                .map(|(row, at)| row.log_probabilities()(tokens[at]))
                .sum::<f64>();
        }
        // What the model has read for this need not be read again.
        sequence.become_tokens(&tokens);
        hypothesis.sequence = sequence;
        Ok(total)
    }

    /// For how many more tokens, up to `most`, the model's favourite would repeat the token that is
    /// `period` before it. A server cannot be asked that in one pass, so its answer is none.
    pub fn tokens_followed(
        &mut self,
        hypothesis: &Hypothesis,
        period: usize,
        most: usize,
    ) -> Result<usize> {
        let mut ahead = hypothesis.sequence.clone();
        let room =
            self.model.context_length().unwrap_or(usize::MAX).saturating_sub(ahead.tokens().len());
        if self.model.upstream().is_some() || room < most {
            return Ok(0);
        }
        let copy = ahead.tokens()[ahead.tokens().len() - period..].to_vec();
        let wanted = Vec::from_iter(copy.into_iter().cycle().take(most));
        let mut followed = 0;
        for chunk in wanted.chunks(ROWS_PER_PASS) {
            let (leading, last) = chunk.split_at(chunk.len() - 1);
            ahead.extend(leading);
            let rows = self.forward(&mut [ahead.query(chunk.len())])?;
            ahead.extend(last);
            for (&token, logits) in chunk.iter().zip(rows) {
                if logits.iter().any(|&logit| logit > logits[token as usize]) {
                    return Ok(followed);
                }
                followed += 1;
            }
        }
        Ok(followed)
    }
}

/// Runs a model, and makes sure that its logits have the shape that was asked for.
pub(crate) fn checked_forward(
    model: &dyn LanguageModel,
    batch: &mut [Query<'_>],
) -> Result<Vec<Logits>> {
    let logits = model.forward(batch)?;
    let rows: usize = batch.iter().map(Query::rows).sum();
    if logits.len() != rows {
        let found = logits.len();
        return Err(Error::model(format!("the model returned {found} rows of logits, not {rows}")));
    }
    let width = model.vocabulary().size();
    if let Some(found) = logits.iter().map(Vec::len).find(|&found| found != width) {
        return Err(Error::model(format!(
            "the model returned {found} logits in a row, but its vocabulary's size is {width}"
        )));
    }
    let row = if model.upstream().is_some() { Logits::partial } else { Logits::whole };
    Ok(logits.into_iter().map(row).collect())
}
