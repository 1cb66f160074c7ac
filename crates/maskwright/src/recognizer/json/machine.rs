//! A schema and a vocabulary together, as a [`Recognizer`]. Each method only hands its job on.

use std::sync::{Arc, OnceLock};

use super::Schema;
use super::finish::Finisher;
use super::mask::{self, Tables, TokenCache};
use super::read::{Container, Mode, Reader, State, Text, WORDS};
use super::spelling::{WHITESPACE, canonical};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::base::work::{StepMeter, announce_slow_work};
use crate::language::formula::TypeSet;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::{Budget, Ending};
use crate::{TokenId, Vocabulary};

pub(crate) struct Machine {
    schema: Arc<Schema>,
    shared: Arc<Shared>,
    vocabulary: Vocabulary,
    /// Whether whitespace may not stand around the whole value.
    is_bare: bool,
}

/// What all the machines of one schema and one vocabulary would each work out.
pub(super) struct Shared {
    tables: Arc<Tables>,
    token_cache: TokenCache,
    /// Made when an output first has a token budget.
    finisher: OnceLock<Result<Finisher>>,
}

impl Machine {
    pub fn new(schema: Arc<Schema>, vocabulary: &Vocabulary) -> Result<Self> {
        let build = || {
            let tables = Tables::of(vocabulary, schema.reader.spacing);
            let token_cache = TokenCache::new(&schema.reader.rules, &tables, vocabulary);
            Ok(Shared { tables, token_cache, finisher: OnceLock::new() })
        };
        let shared = schema.per_vocabulary.get(vocabulary, |_| false, build)?;
        Ok(Self { schema, shared, vocabulary: vocabulary.clone(), is_bare: false })
    }

    /// For a value inside another grammar, which has its own say on the whitespace around it.
    pub fn bare(schema: Arc<Schema>, vocabulary: &Vocabulary) -> Result<Self> {
        Ok(Self { is_bare: true, ..Self::new(schema, vocabulary)? })
    }

    /// Inside a string or key, whether every text of up to `bytes` more bytes is known to keep the
    /// state live.
    pub fn takes_any_text(&self, state: &State, bytes: usize) -> bool {
        let rules = &self.reader().rules;
        let Some(text) = state.text() else { return false };
        text.takes_any_key(rules, &state.frame)
            || text.runs.iter().any(|run| {
                let lexeme = rules.lexeme(run.lexeme);
                lexeme.takes_any_text(&run.state, bytes)
                    && (lexeme.is_endless() || !state.must_avoid_texts())
            })
    }

    /// Whether, besides that, no such text changes the state's endings: it is a string that may
    /// close now, and that nothing will be compared with.
    pub fn is_text_settled(&self, state: &State, bytes: usize) -> bool {
        let rules = &self.reader().rules;
        let Mode::String(text) = &state.mode else { return false };
        !text.may_be_literal
            && state.frame.record.is_none()
            && text
                .runs
                .iter()
                .all(|run| rules.lexeme(run.lexeme).accepts_any_text(&run.state, bytes))
    }

    #[inline]
    pub(super) fn reader(&self) -> &Reader {
        &self.schema.reader
    }

    #[inline]
    pub(super) fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    #[inline]
    pub(super) fn tables(&self) -> &Tables {
        &self.shared.tables
    }

    #[inline]
    pub(super) fn token_cache(&self) -> &TokenCache {
        &self.shared.token_cache
    }

    #[inline]
    pub(super) fn finisher(&self) -> Result<&Finisher> {
        let build = || {
            announce_slow_work();
            // The result is kept, so it must not depend on how much of some step is left.
            StepMeter::exempt(|| {
                Finisher::new(self.reader(), &self.vocabulary, self.tables().reach)
            })
        };
        self.shared.finisher.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    #[inline]
    pub(super) fn forbids_whitespace(&self, state: &State) -> bool {
        self.is_bare && state.frame.container == Container::None && state.text().is_none()
    }
}

impl Recognizer for Machine {
    type State = State;

    fn start(&self) -> State {
        State::before_value(self.reader().rules.root)
    }

    #[inline]
    fn advance(&self, state: &mut State, byte: u8) -> Result<bool> {
        let is_padding = self.forbids_whitespace(state) && WHITESPACE.contains(byte);
        Ok(!is_padding && self.reader().advance(state, byte)?)
    }

    #[inline]
    fn advance_text(&self, state: &mut State, _token: TokenId, text: &[u8]) -> Result<bool> {
        let is_live = self.advance_all(state, text)?;
        // The matcher keeps this state for rollbacks, and the next one will be a copy of it.
        if is_live && state.text().is_some_and(Text::is_long) {
            state.share_text(&self.reader().rules);
        }
        Ok(is_live)
    }

    #[inline]
    fn advance_all(&self, state: &mut State, mut bytes: &[u8]) -> Result<bool> {
        while self.reader().advance_within_text(state, &mut bytes)? {
            let Some(&byte) = bytes.split_off_first() else { return Ok(true) };
            if !self.advance(state, byte)? {
                break;
            }
        }
        Ok(false)
    }

    fn next_bytes(&self, state: &State) -> Result<ByteSet> {
        let bytes = self.reader().next_bytes(state)?;
        Ok(if self.forbids_whitespace(state) { bytes & !WHITESPACE } else { bytes })
    }

    #[inline]
    fn is_complete(&self, state: &State) -> Result<bool> {
        Ok(state.frame.container == Container::None
            && match state.mode {
                Mode::AfterValue => true,
                Mode::Number(_) => self.reader().finish_number(&mut state.clone()),
                _ => false,
            })
    }

    #[inline]
    fn fill(
        &self,
        state: &State,
        _vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        mask::fill(self, state, mask, budget)
    }

    fn endings(&self, state: &State, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        self.endings_within(state, usize::MAX, found)
    }

    fn endings_within(
        &self,
        state: &State,
        most_bytes: usize,
        found: &mut dyn FnMut(&Ending) -> bool,
    ) -> Result<()> {
        let counter = &mut Budget::new(&self.vocabulary, 0);
        self.finisher()?.endings(self.reader(), state, most_bytes, counter, found)
    }

    fn fits(&self, state: &State, budget: &mut Budget<'_>) -> Result<bool> {
        let finisher = self.finisher()?;
        Ok(budget.covers(finisher.bounds.here(&self.reader().rules, state))
            || finisher.fits(self.reader(), state, budget, None)?)
    }

    #[inline]
    fn bound_after_one_token(&self, state: &State, _vocabulary: &Vocabulary) -> Option<usize> {
        self.finisher().ok()?.bounds.after_one_token(&self.reader().rules, state)
    }

    #[inline]
    fn bound_here(&self, state: &State, _vocabulary: &Vocabulary) -> Option<usize> {
        self.finisher().ok()?.bounds.here(&self.reader().rules, state)
    }

    fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        if *spellable == ByteSet::ALL {
            return None;
        }
        let rules = &self.reader().rules;
        let types = rules.value_sets.iter().fold(TypeSet::NONE, |types, set| types | set.types);
        let punctuation: [(&[u8], _); 4] = [
            (b"{}:,\"", TypeSet::OBJECT),
            (b"[],", TypeSet::ARRAY),
            (b"\"", TypeSet::STRING),
            (b"0123456789-.", TypeSet::NUMBER),
        ];
        let syntax = punctuation.into_iter().chain(WORDS);
        let syntax = syntax.filter_map(|(bytes, of)| types.contains(of).then_some(bytes.into()));
        let constants = rules.value_sets.iter().flat_map(|set| set.literals());
        let literals = constants.chain(rules.objects.iter().flat_map(|rule| &rule.keys));
        syntax
            .chain(literals.map(|text| canonical(text.as_bytes())))
            .find_map(|bytes| bytes.iter().copied().find(|&byte| !spellable.contains(byte)))
            .or_else(|| rules.lexemes.iter().find_map(|lexeme| lexeme.unspellable(spellable)))
    }

    fn describe(&self, state: &State) -> String {
        state.describe(&self.reader().rules)
    }

    fn place(&self, state: &State) -> String {
        state.place(&self.reader().rules)
    }
}
