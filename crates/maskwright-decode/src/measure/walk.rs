//! Many outputs generated in step, so that they share each pass of the model.
//!
//! Every walk has a random stream of its own, so its output does not depend on its company.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, PoisonError};

use maskwright::{Grammar, Matcher, MatcherOptions, TokenId, Vocabulary};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::progress::Pulse;
use crate::decoder::check_prompt;
use crate::distribution::Distribution;
use crate::hypothesis::spell;
use crate::logits::Logits;
use crate::run::checked_forward;
use crate::upstream::{Inquiry, NEGLIGIBLE};
use crate::{DecodeOptions, Error, ErrorKind, LanguageModel, Result, Sequence};

/// Prompts whose caches are kept.
const REMEMBERED_PROMPTS: usize = 8;

/// One output in the making, and what an instrument notes about it.
#[derive(Clone)]
pub(super) struct Walk<Notes> {
    pub sequence: Sequence,
    /// `None` for a free walk.
    pub matcher: Option<Matcher>,
    pub rng: ChaCha8Rng,
    pub notes: Notes,
    /// Whether it takes no more tokens.
    pub stopped: bool,
    /// Whether it stopped with an end token.
    pub ended: bool,
    vocabulary: Vocabulary,
    start: usize,
    max_tokens: usize,
}

/// The random stream of one item of a measurement.
pub(super) fn stream(seed: u64, item: usize) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(item as u64);
    rng
}

impl<Notes> Walk<Notes> {
    /// Holds the walk to a grammar, and to finishing within its token limit.
    pub fn on_time(mut self, grammar: &Grammar) -> Result<Self> {
        let options = MatcherOptions::default().max_tokens(self.max_tokens);
        self.matcher = Some(Matcher::with_options(&self.vocabulary, grammar, &options)?);
        Ok(self)
    }

    /// Holds the walk to a grammar alone, so that its token limit may cut it off.
    pub fn under(mut self, grammar: &Grammar) -> Result<Self> {
        self.matcher = Some(Matcher::new(&self.vocabulary, grammar)?);
        Ok(self)
    }

    pub fn output(&self) -> &[TokenId] {
        &self.sequence.tokens()[self.start..]
    }

    pub fn text(&self) -> String {
        text_of(&self.vocabulary, self.output())
    }

    pub fn mask(&mut self) -> Result<Option<Vec<u32>>> {
        let Some(matcher) = &mut self.matcher else { return Ok(None) };
        let mut mask = vec![0; self.vocabulary.mask_words()];
        matcher.fill_bitmask(&mut mask)?;
        Ok(Some(mask))
    }

    pub fn masked(&mut self, logits: &Logits) -> Result<Distribution> {
        Distribution::masked(logits, self.mask()?.as_deref())
    }

    /// Draws a token under the mask, and appends it.
    pub fn sample(&mut self, logits: &Logits, options: &DecodeOptions) -> Result<TokenId> {
        let token = self.masked(logits)?.shaped(options).draw(&mut self.rng);
        self.push(token)?;
        Ok(token)
    }

    pub fn push(&mut self, token: TokenId) -> Result<()> {
        if let Some(matcher) = &mut self.matcher
            && !matcher.accept_token(token)?
        {
            let message = format!("token {token} is not allowed at {}", self.output().len());
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.sequence.extend(&[token]);
        self.ended = self.vocabulary.is_eos(token);
        self.stopped = self.ended || self.output().len() >= self.max_tokens;
        Ok(())
    }

    /// Appends the tokens that the grammar forces.
    pub fn fast_forward(&mut self) -> Result<()> {
        let Some(matcher) = &self.matcher else { return Ok(()) };
        for token in matcher.forced_tokens()? {
            if !self.stopped {
                self.push(token)?;
            }
        }
        Ok(())
    }
}

pub(super) fn text_of(vocabulary: &Vocabulary, tokens: &[TokenId]) -> String {
    String::from_utf8_lossy(&spell(vocabulary, tokens)).into_owned()
}

/// A model, and the prompts that it read last.
pub(super) struct Walker<'a> {
    pub model: &'a dyn LanguageModel,
    remembered: Mutex<VecDeque<Sequence>>,
}

impl<'a> Walker<'a> {
    pub fn new(model: &'a dyn LanguageModel) -> Self {
        Self { model, remembered: Mutex::default() }
    }

    /// Has the model read a prompt, apart from what it shares with a recent one.
    pub fn read(&self, prompt: &[TokenId], pulse: Pulse<'_>) -> Result<Sequence> {
        check_prompt(self.model, prompt)?;
        let mut remembered = self.remembered.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = |known: &&Sequence| {
            known.tokens().iter().zip(prompt).take_while(|(old, new)| old == new).count()
        };
        if let Some(known) = remembered.iter().find(|known| known.tokens() == prompt) {
            return Ok(known.clone());
        }
        let mut sequence = remembered.iter().max_by_key(shared).cloned().unwrap_or_default();
        sequence.become_tokens(prompt);
        pulse()?;
        if self.model.upstream().is_none() {
            checked_forward(self.model, &mut [sequence.query(1)])?;
        }
        remembered.truncate(REMEMBERED_PROMPTS - 1);
        remembered.push_front(sequence.clone());
        Ok(sequence)
    }

    /// A free walk from the end of `context`, no longer than the model has room for.
    pub fn start<Notes>(
        &self,
        context: Sequence,
        max_tokens: usize,
        rng: ChaCha8Rng,
        notes: Notes,
    ) -> Walk<Notes> {
        let start = context.tokens().len();
        let room = self.model.context_length().map(|length| (length + 1).saturating_sub(start));
        let max_tokens = max_tokens.min(room.unwrap_or(usize::MAX));
        let vocabulary = self.model.vocabulary().clone();
        let (stopped, ended) = (max_tokens == 0, false);
        let sequence = context;
        Walk { sequence, matcher: None, rng, notes, stopped, ended, vocabulary, start, max_tokens }
    }

    /// Shows `step` the logits for each walk's next token, until it has stopped them all.
    pub fn finish<Notes>(
        &self,
        walks: &mut [Walk<Notes>],
        pulse: Pulse<'_>,
        mut step: impl FnMut(&mut Walk<Notes>, &Logits) -> Result<()>,
    ) -> Result<()> {
        while walks.iter().any(|walk| !walk.stopped) {
            pulse()?;
            self.pass(walks, &mut step)?;
        }
        Ok(())
    }

    /// One pass over the walks that have not stopped. Those with the same tokens share a row.
    pub fn pass<Notes>(
        &self,
        walks: &mut [Walk<Notes>],
        mut step: impl FnMut(&mut Walk<Notes>, &Logits) -> Result<()>,
    ) -> Result<()> {
        let (mut distinct, mut numbers) = (Vec::new(), HashMap::new());
        let mut rows = Vec::new();
        for walk in walks.iter().filter(|walk| !walk.stopped) {
            rows.push(*numbers.entry(walk.sequence.tokens()).or_insert_with(|| {
                distinct.push(walk.sequence.clone());
                distinct.len() - 1
            }));
        }
        let mut batch: Vec<_> = distinct.iter_mut().map(|sequence| sequence.query(1)).collect();
        let mut logits = checked_forward(self.model, &mut batch)?;
        for (walk, row) in walks.iter_mut().filter(|walk| !walk.stopped).zip(rows) {
            walk.sequence = distinct[row].clone();
            if let Some(upstream) = self.model.upstream()
                && let Some(mask) = walk.mask()?
            {
                let (vocabulary, prompt) = (self.model.vocabulary(), walk.sequence.tokens());
                let inquiry = Inquiry { upstream, vocabulary, prompt, mask: Some(&mask) };
                inquiry.reveal(&mut logits[row], NEGLIGIBLE, &mut || Ok(()))?;
                inquiry.find_allowed(&mut logits[row], &mut || Ok(()))?;
            }
            step(walk, &logits[row])?;
        }
        Ok(())
    }
}
