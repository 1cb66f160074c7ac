//! Decoding through a model server, which shows only its likeliest tokens and charges a round trip
//! for each question.
//!
//! [`Feed`] answers the round trips: the server writes freely, and is interrupted only where the
//! output leaves its text. [`Inquiry`] answers the missing tokens: it asks for more while they could
//! matter, and what is still unseen is carried as a bound.

mod feed;

use maskwright::{TokenId, Vocabulary};

pub(crate) use self::feed::Feed;
use crate::distribution::allows;
use crate::logits::Logits;
use crate::{Error, ErrorKind, Result};

/// More is asked for while the unseen tokens could hold this share of the allowed mass.
pub(crate) const NEGLIGIBLE: f64 = 0.01;
/// Each request asks for this many times the tokens of the one before.
const GROWTH: usize = 16;
/// The logit of a guessed token, which adds nothing to a bound.
const GUESS: f32 = -80.0;

/// Tokens, each with the model's own log-probability for it. No token outside is likelier, but for
/// the one that was drawn.
pub type TopTokens = Vec<(TokenId, f32)>;

/// Called while a server keeps the caller waiting. An error cancels the request.
pub type Pulse<'a> = &'a mut dyn FnMut() -> Result<()>;

/// How a server is to draw tokens. It must apply nothing else, such as penalties of its own.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Sampling {
    /// Zero is greedy.
    pub temperature: f64,
    /// Zero keeps all.
    pub top_k: usize,
    /// One keeps all.
    pub top_p: f64,
    /// Zero keeps all.
    pub min_p: f64,
    /// The seed of its draws.
    pub seed: u32,
}

impl Sampling {
    /// Takes the likeliest token.
    pub const GREEDY: Self = Self { temperature: 0.0, top_k: 0, top_p: 1.0, min_p: 0.0, seed: 0 };
}

/// A token that a server drew.
#[derive(Clone, Debug)]
pub struct Drawn {
    /// The token.
    pub token: TokenId,
    /// The likeliest tokens at that step. Servers leave them out for some tokens.
    pub top: TopTokens,
}

/// The tokens that a server writes after a prompt. Dropping it cancels the request.
pub trait TokenStream: Send {
    /// The next token. There is always one, up to and including an end token.
    fn next(&mut self, pulse: Pulse<'_>) -> Result<Drawn>;
}

/// What a [`LanguageModel`](crate::LanguageModel) behind a server can be asked.
pub trait Upstream: Send + Sync {
    /// The most tokens that it shows for one step.
    fn most_top_tokens(&self) -> usize;

    /// The `count` likeliest tokens after `prompt`.
    fn top_tokens(&self, prompt: &[TokenId], count: usize, pulse: Pulse<'_>) -> Result<TopTokens>;

    /// Has it write freely after `prompt`. No more than `max_tokens` will be read.
    fn stream(
        &self,
        prompt: &[TokenId],
        sampling: Sampling,
        max_tokens: usize,
    ) -> Box<dyn TokenStream>;

    /// Has it draw the next token from among `allowed`, which ascend. `None` if it cannot.
    fn draw_among(
        &self,
        prompt: &[TokenId],
        allowed: &[TokenId],
        sampling: Sampling,
        pulse: Pulse<'_>,
    ) -> Result<Option<Drawn>>;
}

/// One step's question to a server.
#[derive(Clone, Copy)]
pub(crate) struct Inquiry<'a> {
    pub upstream: &'a dyn Upstream,
    pub vocabulary: &'a Vocabulary,
    pub prompt: &'a [TokenId],
    pub mask: Option<&'a [u32]>,
}

impl Inquiry<'_> {
    fn allowed(self) -> Vec<TokenId> {
        let tokens = 0..self.vocabulary.size() as TokenId;
        tokens.filter(|&token| self.mask.is_none_or(|mask| allows(mask, token))).collect()
    }

    /// Asks for more tokens until those unseen hold at most `tolerance` of the allowed mass, or the
    /// server will show no more.
    pub fn reveal(self, logits: &mut Logits, tolerance: f64, pulse: Pulse<'_>) -> Result<()> {
        let (size, most) = (self.vocabulary.size(), self.upstream.most_top_tokens());
        let mut count = logits.iter().filter(|logit| logit.is_finite()).count();
        while count < most
            && logits.log_unseen_allowed(self.mask)
                > logits.log_seen_allowed(self.mask) + tolerance.ln()
        {
            count = if tolerance == 0.0 { most } else { (count.max(4) * GROWTH).min(most) };
            *logits = Logits::from_top(&self.upstream.top_tokens(self.prompt, count, pulse)?, size);
        }
        Ok(())
    }

    /// Has the server draw an allowed token, and adds it to the row. Returns whether it could.
    pub fn draw(self, logits: &mut Logits, sampling: Sampling, pulse: Pulse<'_>) -> Result<bool> {
        let allowed = self.allowed();
        let drawn = self.upstream.draw_among(self.prompt, &allowed, sampling, pulse)?;
        let Some(drawn) = drawn.filter(|it| allowed.binary_search(&it.token).is_ok()) else {
            return Ok(false);
        };
        show(logits, &drawn);
        Ok(true)
    }

    /// Sees to it that the row has some allowed token. Returns whether that took a guess.
    ///
    /// Punctuation can be guessed, as in the `}` that a model forgets. A guess at a letter or a
    /// digit would be invented data.
    pub fn find_allowed(self, logits: &mut Logits, pulse: Pulse<'_>) -> Result<bool> {
        let has_one = |logits: &Logits| logits.log_seen_allowed(self.mask).is_finite();
        if has_one(logits) || self.draw(logits, Sampling::GREEDY, pulse)? {
            return Ok(false);
        }
        self.reveal(logits, f64::MAX, pulse)?;
        if has_one(logits) {
            return Ok(false);
        }
        let allowed = self.allowed();
        let is_punctuation = |&&token: &&TokenId| {
            let text = self.vocabulary.token_bytes(token).unwrap_or_default();
            self.vocabulary.is_eos(token)
                || matches!(text, [b'"' | b',' | b':' | b'[' | b']' | b'{' | b'}'])
        };
        let only = allowed.first().filter(|_| allowed.len() == 1);
        let guess = only.or(allowed.iter().rfind(is_punctuation)).ok_or_else(|| {
            Error::new(ErrorKind::Unseen, format!(
                "the grammar allows none of the {} likeliest tokens, and the server shows no more; \
                 describe the wanted form in the prompt",
                self.upstream.most_top_tokens()
            ))
        })?;
        logits[*guess as usize] = GUESS;
        Ok(only.is_none())
    }
}

/// Notes that the server drew a token, which the row may not have shown.
fn show(logits: &mut Logits, drawn: &Drawn) {
    let own = drawn.top.iter().find(|(token, _)| *token == drawn.token);
    if !logits[drawn.token as usize].is_finite() {
        logits[drawn.token as usize] = own.map_or(GUESS, |(_, log_probability)| *log_probability);
    }
    logits.drawn = Some(drawn.token);
}
