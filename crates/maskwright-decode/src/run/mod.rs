//! The operations that every method is built from, with their costs counted.
//!
//! Methods reach the model, the matcher and the caller only through a [`Run`].
//!
//! Near the token limit there are two masks: the grammar's, and a narrower one whose tokens leave
//! room for an ending. A token in the first but not the second *overflows*. The limit has overruled
//! the model when a method would have chosen such a token, and not merely because one exists.

mod rows;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use maskwright::TokenId;
use rand_chacha::ChaCha8Rng;

pub(crate) use self::rows::checked_forward;
use crate::distribution::{Distribution, allows};
use crate::hypothesis::{Choice, Hypothesis, spell};
use crate::log_space::log_sum;
use crate::logits::Logits;
use crate::upstream::Feed;
use crate::{DecodeOptions, Error, ErrorKind, Finish, LanguageModel, Result, Statistics};

pub(crate) type Listener<'a> = &'a mut dyn FnMut(&[TokenId], &[u8]) -> ControlFlow<()>;

/// One step's token, with what it was drawn from.
pub(crate) struct Draw {
    pub logits: Logits,
    /// After the mask and the sampling stages, and without the token limit.
    pub distribution: Distribution,
    pub token: TokenId,
}

/// The making of one output.
pub(crate) struct Run<'a> {
    pub model: &'a dyn LanguageModel,
    pub options: &'a DecodeOptions,
    pub rng: &'a mut ChaCha8Rng,
    pub statistics: Statistics,
    pub started: Instant,
    listener: Listener<'a>,
    feed: Feed,
    streamed_tokens: usize,
    /// Bytes of a healed prompt token that the output has yet to repeat.
    healed_bytes: usize,
}

impl<'a> Run<'a> {
    pub fn new(
        model: &'a dyn LanguageModel,
        options: &'a DecodeOptions,
        rng: &'a mut ChaCha8Rng,
        listener: Listener<'a>,
        healed_bytes: usize,
    ) -> Self {
        let (statistics, started) = (Statistics::default(), Instant::now());
        Self {
            model,
            options,
            rng,
            statistics,
            started,
            listener,
            feed: Feed::default(),
            streamed_tokens: 0,
            healed_bytes,
        }
    }

    pub fn mask(&mut self, hypothesis: &mut Hypothesis) -> Result<Option<Arc<[u32]>>> {
        if let (Some(matcher), None) = (&mut hypothesis.matcher, &hypothesis.mask) {
            let mut mask = vec![0; self.model.vocabulary().mask_words()];
            self.time_matcher(|| matcher.fill_bitmask(&mut mask))?;
            hypothesis.mask = Some(mask.into());
        }
        Ok(hypothesis.mask.clone())
    }

    /// The mask that there would be with no token limit.
    pub fn mask_without_limit(
        &mut self,
        hypothesis: &mut Hypothesis,
    ) -> Result<Option<Arc<[u32]>>> {
        if !hypothesis.is_near_limit() {
            return self.mask(hypothesis);
        }
        if let (Some(matcher), None) = (&hypothesis.matcher, &hypothesis.mask_without_limit) {
            let mut mask = vec![0; self.model.vocabulary().mask_words()];
            self.time_matcher(|| matcher.fill_bitmask_without_budget(&mut mask))?;
            hypothesis.mask_without_limit = Some(mask.into());
        }
        Ok(hypothesis.mask_without_limit.clone())
    }

    /// The distribution of the next token after the mask and the sampling stages.
    pub fn distribution(
        &mut self,
        hypothesis: &mut Hypothesis,
        logits: &Logits,
    ) -> Result<Distribution> {
        Ok(Distribution::masked(logits, self.mask(hypothesis)?.as_deref())?.shaped(self.options))
    }

    /// [`distribution`](Self::distribution) as it would be with no token limit.
    pub fn distribution_without_limit(
        &mut self,
        hypothesis: &mut Hypothesis,
        logits: &Logits,
    ) -> Result<Distribution> {
        let mask = self.mask_without_limit(hypothesis)?;
        Ok(Distribution::masked(logits, mask.as_deref())?.shaped(self.options))
    }

    /// The logarithm of the weight that this step would give its overflowing tokens.
    ///
    /// Later steps could only lower it, so it is an upper bound on the outputs that go that way.
    pub fn log_overflow(&mut self, hypothesis: &mut Hypothesis, logits: &Logits) -> Result<f64> {
        let (true, Some(fitting)) = (hypothesis.is_near_limit(), self.mask(hypothesis)?) else {
            return Ok(f64::NEG_INFINITY);
        };
        let mut next = self.distribution_without_limit(hypothesis, logits)?;
        let log_weight = next.log_weight(logits, self.options);
        next.candidates.retain(|candidate| !allows(&fitting, candidate.token));
        Ok(log_weight + log_sum(next.log_probabilities()))
    }

    /// Appends a token if the grammar and the limit allow it.
    pub fn try_push(&mut self, hypothesis: &mut Hypothesis, token: TokenId) -> Result<bool> {
        if hypothesis.is_finished() {
            return Ok(false);
        }
        if let Some(matcher) = &mut hypothesis.matcher
            && !self.time_matcher(|| matcher.accept_token(token))?
        {
            return Ok(false);
        }
        hypothesis.mask = None;
        hypothesis.mask_without_limit = None;
        hypothesis.sequence.extend(&[token]);
        if self.model.vocabulary().is_eos(token) {
            hypothesis.finish = Some(Finish::End);
        } else if hypothesis.output().len() >= hypothesis.limit.unwrap_or(self.options.max_tokens) {
            hypothesis.finish = Some(Finish::Length);
        }
        Ok(true)
    }

    /// Appends a token that must be allowed.
    pub fn push(&mut self, hypothesis: &mut Hypothesis, token: TokenId) -> Result<()> {
        if self.try_push(hypothesis, token)? {
            return Ok(());
        }
        let message =
            format!("token {token} is not allowed at position {}", hypothesis.output().len());
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    /// Appends tokens for as long as the grammar leaves the model no choice, if that is on.
    pub fn fast_forward(&mut self, hypothesis: &mut Hypothesis) -> Result<()> {
        while self.options.fast_forward && !hypothesis.is_finished() {
            let Some(matcher) = &mut hypothesis.matcher else { break };
            let mut forced = self.time_matcher(|| matcher.forced_tokens())?;
            if forced.is_empty() {
                // Where only the limit forces a token, the model is asked whether it agrees.
                let mask = self.mask_without_limit(hypothesis)?;
                forced.extend(mask.as_deref().and_then(only_token));
            }
            let before = hypothesis.forced_tokens;
            for token in forced {
                if !self.try_push(hypothesis, token)? {
                    break;
                }
                hypothesis.forced_tokens += 1;
            }
            if hypothesis.forced_tokens == before {
                break;
            }
        }
        Ok(())
    }

    /// Appends the token that `draw` takes from the distribution without the limit, and whatever it
    /// forces. If it overflows, one that fits is drawn in its place. Returns the token that stands.
    pub fn choose(
        &mut self,
        hypothesis: &mut Hypothesis,
        logits: &Logits,
        draw: impl FnOnce(&mut Self, &Distribution) -> TokenId,
    ) -> Result<TokenId> {
        let distribution = self.distribution_without_limit(hypothesis, logits)?;
        let token = draw(self, &distribution);
        self.append(hypothesis, logits, &distribution, token)
    }

    /// The next token as masking would have it, which is not yet taken.
    pub fn draw(&mut self, hypothesis: &mut Hypothesis) -> Result<Draw> {
        let logits = self.next_logits(hypothesis)?;
        let distribution = self.distribution_without_limit(hypothesis, &logits)?;
        let token = logits.drawn.unwrap_or_else(|| distribution.draw(self.rng));
        Ok(Draw { logits, distribution, token })
    }

    /// [`choose`](Self::choose) for the token of a draw, or for another in its place.
    pub fn take(
        &mut self,
        hypothesis: &mut Hypothesis,
        draw: &Draw,
        token: TokenId,
    ) -> Result<TokenId> {
        self.append(hypothesis, &draw.logits, &draw.distribution, token)
    }

    fn append(
        &mut self,
        hypothesis: &mut Hypothesis,
        logits: &Logits,
        distribution: &Distribution,
        mut token: TokenId,
    ) -> Result<TokenId> {
        hypothesis.choices.resize(hypothesis.output().len(), None);
        if !self.try_push(hypothesis, token)? {
            hypothesis.is_overruled = true;
            let fitting = self.with_fitting_token(hypothesis, logits)?;
            token = self.distribution(hypothesis, &fitting)?.draw(self.rng);
            self.push(hypothesis, token)?;
        }
        let log_z = distribution.normalisers.mask;
        let log_probability = f64::from(logits[token as usize]) - distribution.logit_offset - log_z;
        hypothesis.choices.push(Some(Choice { log_z, log_probability, left_out: None }));
        self.fast_forward(hypothesis)?;
        Ok(token)
    }

    /// Hands the caller the text that it has not seen, and finishes the hypothesis if the caller
    /// wants no more. The hypothesis must be the final one.
    pub fn stream(&mut self, hypothesis: &mut Hypothesis) {
        self.stream_until(hypothesis, hypothesis.output().len());
    }

    pub fn streamed_tokens(&self) -> usize {
        self.streamed_tokens
    }

    /// The same for a hypothesis of which only the first `end` tokens are final.
    pub fn stream_until(&mut self, hypothesis: &mut Hypothesis, end: usize) {
        if end <= self.streamed_tokens {
            return;
        }
        let tokens = &hypothesis.output()[self.streamed_tokens..end];
        let bytes = spell(self.model.vocabulary(), tokens);
        self.streamed_tokens = end;
        let repeated = self.healed_bytes.min(bytes.len());
        self.healed_bytes -= repeated;
        if (self.listener)(tokens, &bytes[repeated..]).is_break() {
            hypothesis.sequence.truncate(hypothesis.start + end);
            hypothesis.finish.get_or_insert(Finish::Stopped);
        }
    }

    pub fn time_matcher<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.statistics.mask_seconds += started.elapsed().as_secs_f64();
        result
    }
}

pub(crate) fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "decoding was cancelled")
}

fn only_token(mask: &[u32]) -> Option<TokenId> {
    let mut words = (0..).zip(mask).filter(|(_, word)| **word != 0);
    let (index, word) = words.next()?;
    (word.is_power_of_two() && words.next().is_none()).then(|| index * 32 + word.trailing_zeros())
}
