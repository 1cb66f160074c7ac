//! The tokens inside a text, where a budget or the text's rivals may rule some out.
//!
//! One stranger, a text like no other, answers for every token that ends in a lexeme's state. Only
//! a token on the way to a rival, or to a text that the stranger's ending writes, can fare
//! otherwise, and those are tried one by one.

use rustc_hash::FxHashMap;

use super::Filler;
use crate::TokenId;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::language::lexeme::{Lexeme, LexemeState};
use crate::recognizer::budget::{Ending, leading_nodes};
use crate::recognizer::json::state::State;
use crate::recognizer::json::text::{Run, Text};
use crate::vocabulary::trie::Trie;

/// What an ending has from the quote that closes a stranger on.
struct Sequel {
    ending: Ending,
    /// Its keys or its strings, whichever the text is, that the text might turn out to equal.
    rivals: Vec<String>,
}

impl Filler<'_, '_, '_> {
    /// Whether an ending may have to write more keys or items, and steer clear of this one.
    pub(super) fn may_add_more(&self, state: &State, text: &Text) -> bool {
        let frame = &state.frame;
        let mut objects = frame.threads.iter().map(|thread| self.schema.rules.object(thread.rule));
        frame.record.is_some()
            || text.is_key
                && objects.any(|rule| rule.condition.is_some() || rule.count.min > rule.required)
    }

    /// Whether the budget, if any, has room for every way of going on in the run.
    #[inline]
    pub(super) fn has_margin(&mut self, state: &State, text: &Text, run: &Run) -> Result<bool> {
        if self.budget.is_none() {
            return Ok(true);
        }
        let sequel = self.sequel(state, text, run)?;
        Ok(self.has_margin_before(sequel.as_ref(), state, text, run))
    }

    fn has_margin_before(
        &mut self,
        sequel: Option<&Sequel>,
        state: &State,
        text: &Text,
        run: &Run,
    ) -> bool {
        let detour = self.rivals(&state.frame, text).iter().map(|rival| rival.len() + 1).max();
        let ceiling = self.schema.rules.lexeme(run.lexeme).ending_ceiling();
        sequel.is_some_and(|sequel| sequel.rivals.is_empty())
            && self.has_room(sequel, ceiling.map(|bytes| bytes + detour.unwrap_or(0)))
    }

    /// Whether an ending of the text of `ceiling` bytes, and its sequel, fit.
    fn has_room(&mut self, sequel: Option<&Sequel>, ceiling: Option<usize>) -> bool {
        match (self.budget.as_deref_mut(), sequel, ceiling) {
            (Some(budget), Some(sequel), Some(ceiling)) => budget.holds(&sequel.ending, ceiling),
            _ => false,
        }
    }

    fn sequel(&self, state: &State, text: &Text, run: &Run) -> Result<Option<Sequel>> {
        let (mut own, mut found) = (Vec::new(), None);
        self.schema.rules.lexeme(run.lexeme).ending(&run.state, &mut own)?;
        let most_bytes =
            self.budget.as_ref().map_or(0, |budget| budget.most_bytes().saturating_add(own.len()));
        self.schema.endings(&state.with_text(text.stranger(run)), most_bytes, &mut |ending| {
            found = Some(Ending { text: ending.text[own.len()..].into(), specials: Vec::new() });
            true
        })?;
        Ok(found.map(|ending| {
            let mut rivals = Vec::new();
            if self.may_add_more(state, text) {
                rivals = texts_in(ending.text.get(1..).unwrap_or_default(), text.is_key);
                rivals.retain(|rival| text.rest(rival).is_some());
            }
            Sequel { ending, rivals }
        }))
    }

    pub(super) fn checked_run(&mut self, state: &State, text: &Text, run: &Run) -> Result<()> {
        let (vocabulary, lexeme) = (self.vocabulary, self.schema.rules.lexeme(run.lexeme));
        let sequel = if self.budget.is_some() { self.sequel(state, text, run)? } else { None };
        let sequel = sequel.as_ref();
        if !self.may_run_out(state, text, lexeme)
            && self.has_margin_before(sequel, state, text, run)
        {
            return lexeme.allow_inside(vocabulary, &run.state, self.mask);
        }
        let earlier = self.rivals(&state.frame, text);
        let later = sequel.iter().flat_map(|sequel| &sequel.rivals).map(String::as_str);
        let rivals = earlier.iter().map(|rival| &rival[..]).chain(later);
        let rests: Vec<_> = rivals.filter_map(|rival| text.rest(rival)).collect();
        if !rests.is_empty() && !text.decoder.is_idle() {
            // An unfinished character has several spellings, so no one path leads to a rival.
            return self.walk(state, vocabulary.trie(), Trie::ROOT);
        }

        let mut row = vec![0; vocabulary.mask_words()];
        let mut own = Mask::new(&mut row);
        if self.budget.is_none()
            || self.has_room(sequel, lexeme.ending_ceiling_after(vocabulary, &run.state)?)
        {
            lexeme.allow_inside(vocabulary, &run.state, &mut own)?;
        } else if let Some(sequel) = sequel {
            self.allow_before(&sequel.ending, lexeme, &run.state, &mut own)?;
        }
        let trie = vocabulary.trie();
        let along = rests.iter().flat_map(|rest| leading_nodes(trie, rest));
        let mut doubtful: Vec<TokenId> =
            along.flat_map(|node| trie.values(node)).copied().collect();
        doubtful.extend(self.tables.oddly_escaped.iter().filter(|_| !rests.is_empty()));
        doubtful.sort_unstable();
        doubtful.dedup();
        for token in doubtful {
            // Without a budget a rival can only take tokens away.
            if own.allows(token) || self.budget.is_some() {
                match self.takes(state, vocabulary.text(token).unwrap_or_default())? {
                    true => own.allow(token),
                    false => own.deny(token),
                }
            }
        }
        self.mask.allow_words(own.words());
        Ok(())
    }

    /// Allows the tokens after which the lexeme's own ending, and then `sequel`, fit.
    fn allow_before(
        &mut self,
        sequel: &Ending,
        lexeme: &Lexeme,
        state: &LexemeState,
        mask: &mut Mask<'_>,
    ) -> Result<()> {
        let Some(budget) = self.budget.as_deref_mut() else { return Ok(()) };
        let (mut answers, mut own) = (FxHashMap::<Vec<u8>, bool>::default(), Vec::new());
        let mut fits = |state: &LexemeState| {
            own.clear();
            lexeme.ending(state, &mut own)?;
            Ok(answers.get(&own).copied().unwrap_or_else(|| {
                let whole =
                    Ending { text: [&own[..], &sequel.text].concat(), specials: Vec::new() };
                *answers.entry(own.clone()).or_insert(budget.holds(&whole, 0))
            }))
        };
        if !lexeme.accepts_any_text(state, 0) {
            return lexeme.allow_inside_where(self.vocabulary, state, mask, fits);
        }
        // In free text, only a token that stops inside a character leaves anything to finish.
        if fits(state)? {
            lexeme.allow_inside(self.vocabulary, state, mask)?;
        }
        for &token in &self.tables.unfinished {
            let mut next = Some(state.clone());
            for &byte in self.vocabulary.text(token).unwrap_or_default() {
                next = next.map(|state| lexeme.step(&state, byte)).transpose()?.flatten();
            }
            if next.as_ref().map_or(Ok(false), &mut fits)? {
                mask.allow(token)
            } else {
                mask.deny(token)
            }
        }
        Ok(())
    }
}

/// The keys, or else the strings, in compact JSON that starts outside any.
fn texts_in(mut json: &[u8], are_keys: bool) -> Vec<String> {
    let mut texts = Vec::new();
    while let Some(start) = json.iter().position(|&byte| byte == b'"') {
        let mut values = serde_json::Deserializer::from_slice(&json[start..]).into_iter();
        let Some(Ok(text)) = values.next() else { break };
        json = &json[start + values.byte_offset()..];
        if json.starts_with(b":") == are_keys {
            texts.push(text);
        }
    }
    texts
}
