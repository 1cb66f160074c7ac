//! One output in the making. Its sequence and its matcher have always read the same output.

use std::sync::Arc;

use maskwright::{Matcher, TokenId, Vocabulary};

use crate::{Finish, Sequence};

/// A clone is a fork: it shares the model's cache and the matcher's frames.
#[derive(Clone)]
pub(crate) struct Hypothesis {
    /// The context, then the output.
    pub sequence: Sequence,
    /// Where the output starts in the sequence.
    pub start: usize,
    /// `None` when decoding is unconstrained.
    pub matcher: Option<Matcher>,
    /// The matcher's next mask, once it has been filled.
    pub mask: Option<Arc<[u32]>>,
    /// The same without the token limit. It is filled only near the limit, where they can differ.
    pub mask_without_limit: Option<Arc<[u32]>>,
    /// Never `Closed`: that is `End` with `is_overruled`.
    pub finish: Option<Finish>,
    /// Whether the token limit has refused something that the model chose.
    pub is_overruled: bool,
    pub forced_tokens: usize,
    /// For each token up to the last that was chosen. A forced one has none.
    pub choices: Vec<Option<Choice>>,
    /// A token limit in place of the options' own.
    pub limit: Option<usize>,
}

/// What was known when a token was chosen.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub log_z: f64,
    /// The token's, among those allowed, before any temperature.
    pub log_probability: f64,
    /// What the token stands in place of. It is kept here so that it goes when the token does.
    pub left_out: Option<LeftOut>,
}

/// Something that the model would have written, and that its reader is told is missing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LeftOut {
    Loop,
    Quote,
    Call,
    Value,
}

impl Hypothesis {
    pub fn new(context: Sequence, matcher: Option<Matcher>) -> Self {
        Self {
            start: context.tokens().len(),
            sequence: context,
            matcher,
            mask: None,
            mask_without_limit: None,
            finish: None,
            is_overruled: false,
            forced_tokens: 0,
            choices: Vec::new(),
            limit: None,
        }
    }

    pub fn output(&self) -> &[TokenId] {
        &self.sequence.tokens()[self.start..]
    }

    pub fn is_finished(&self) -> bool {
        self.finish.is_some()
    }

    /// The log-probability under the mask of what was drawn from the output's token `start` on.
    pub fn log_probability_of_choices(&self, start: usize) -> f64 {
        self.choices.iter().skip(start).flatten().map(|choice| choice.log_probability).sum()
    }

    /// Notes why the output's token at `index` was chosen.
    pub fn note_left_out(&mut self, index: usize, what: LeftOut) {
        if let Some(Some(choice)) = self.choices.get_mut(index) {
            choice.left_out = Some(what);
        }
    }

    pub fn count_left_out(&self, what: LeftOut) -> usize {
        let choices = self.choices.iter().take(self.output().len()).flatten();
        choices.filter(|choice| choice.left_out == Some(what)).count()
    }

    /// The same output after another prompt. `read` lends its cache for the beginning that they share.
    pub fn under_prompt(&self, mut read: Sequence, prompt: &[TokenId]) -> Self {
        read.become_tokens(&[prompt, self.output()].concat());
        Self { sequence: read, start: prompt.len(), ..self.clone() }
    }

    /// Whether the token limit may refuse a next token that the grammar allows.
    pub fn is_near_limit(&self) -> bool {
        self.matcher.as_ref().is_some_and(Matcher::is_near_limit)
    }

    /// The context alone, with as much of the cache as covers it.
    pub fn context(&self) -> Sequence {
        let mut context = self.sequence.clone();
        context.truncate(self.start);
        context
    }
}

/// The text of `tokens`. End tokens have none, and other special tokens show their names.
pub(crate) fn spell(vocabulary: &Vocabulary, tokens: &[TokenId]) -> Vec<u8> {
    let text_tokens = tokens.iter().filter(|&&token| !vocabulary.is_eos(token));
    text_tokens.filter_map(|&token| vocabulary.token_bytes(token)).flatten().copied().collect()
}
