//! The tokens that end inside a string or a key.
//!
//! They are the union of each run's tokens, which its lexeme knows, and of the tokens along the
//! literals that the text may become. In `"re` under `enum: ["red", "rest"]`, those are the tokens
//! among `d`, `s` and `st`, found by walking the vocabulary's trie.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Masker;
use super::tables::TextTable;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::language::lexeme::{Lexeme, LexemeState};
use crate::recognizer::Recognizer;
use crate::recognizer::json::read::{Run, State, Text, Visit};
use crate::vocabulary::trie::{NodeIndex, Trie};

impl Masker<'_, '_, '_> {
    /// All the tokens of a state that is inside a text.
    pub(super) fn in_text(&mut self, state: &State, text: &Text) -> Result<()> {
        self.inside_text(state, text, None)?;
        let tables = self.machine.tables();
        match text.decoder.is_idle() {
            true => self.closing_text(state, text, &tables.text),
            // The tables only know what a token does from between two characters.
            false => self.try_each(state, &tables.quoted, Trie::ROOT),
        }
    }

    /// Allows the tokens that end inside the text. With a table, it considers what is left of that
    /// table's tokens after their opening quote. Without one, it considers whole tokens.
    #[inline]
    pub(super) fn inside_text(
        &mut self,
        state: &State,
        text: &Text,
        table: Option<&TextTable>,
    ) -> Result<()> {
        if let Some(ends_at_quote) = table.map(|table| table.inside.values(Trie::ROOT))
            && !ends_at_quote.is_empty()
            && self.judge.fits(state)?
        {
            self.out.allow_all(ends_at_quote);
        }
        if table.is_some_and(|table| table.inside.height(Trie::ROOT) == 0) {
            return Ok(());
        }
        self.unless_covered(
            |machine| machine.bound_here(state, machine.vocabulary()),
            |masker| match masker.judge.has_budget() || masker.may_lead_to_repeat(state, text) {
                true => masker.checked_inside(state, text, table),
                false => masker.ordinary_inside(state, text, table),
            },
        )
    }

    /// Whether some token might leave the text with no way to finish but as a repeat.
    #[inline]
    fn may_lead_to_repeat(&self, state: &State, text: &Text) -> bool {
        let rules = &self.reader.rules;
        let is_free = |run: &Run| rules.lexeme(run.lexeme).is_free(&run.state);
        let is_finite = |run: &Run| !rules.lexeme(run.lexeme).is_endless();
        state.must_avoid_texts()
            && (text.may_be_literal || text.runs.iter().any(is_finite))
            && !text.runs.iter().any(is_free)
            && !text.takes_any_key(rules, &state.frame)
    }

    /// As if there were no budget, and no text could be a repeat.
    #[inline]
    pub(super) fn ordinary_inside(
        &mut self,
        state: &State,
        text: &Text,
        table: Option<&TextTable>,
    ) -> Result<()> {
        let (rules, tables) = (&self.reader.rules, self.machine.tables());
        if let Some(any_text) =
            tables.any_text.as_ref().filter(|_| text.takes_any_key(rules, &state.frame))
        {
            let Some(table) = table else {
                return any_text.allow_inside(
                    self.machine.vocabulary(),
                    any_text.start(),
                    self.out.mask(),
                );
            };
            self.out.allow(&table.all_inside);
            return Ok(());
        }
        for run in &text.runs {
            self.inside_run(run, table)?;
            if rules.lexeme(run.lexeme).is_free(&run.state) {
                return Ok(());
            }
        }
        if !text.may_be_literal
            || text.is_key && table.is_none() && self.along_alike_keys(state, text)
        {
            return Ok(());
        }
        let (vocabulary, is_empty) =
            (self.machine.vocabulary(), text.decoded().is_empty() && text.decoder.is_idle());
        if let (None, false, true, [only]) =
            (table, text.is_key, is_empty, &state.frame.candidates[..])
            && let Some(tokens) =
                self.machine.token_cache().literal_starts(rules, only.values, vocabulary)
        {
            self.out.mask().allow_set(tokens);
            return Ok(());
        }
        self.along_literals(state, text, table.map_or(vocabulary.trie(), |table| &table.inside))
    }

    #[inline]
    pub(super) fn inside_run(&mut self, run: &Run, table: Option<&TextTable>) -> Result<()> {
        let (machine, lexeme) = (self.machine, self.reader.rules.lexeme(run.lexeme));
        let Some(table) = table else {
            return lexeme.allow_inside(machine.vocabulary(), &run.state, self.out.mask());
        };
        let walk =
            |masker: &mut Self| masker.within_lexeme(lexeme, &run.state, &table.inside, Trie::ROOT);
        if lexeme.takes_any_text(&run.state, table.inside.height(Trie::ROOT)) {
            self.out.allow(&table.all_inside);
        } else if let Some(index) = table.index {
            // The text has only just opened, so the run is at its lexeme's start.
            let known = machine.token_cache().texts.get(run.lexeme, index);
            let tokens = self.cached(known, |masker| masker.collect(walk))?;
            self.out.allow_all(tokens);
        } else {
            walk(self)?;
        }
        Ok(())
    }

    fn within_lexeme(
        &mut self,
        lexeme: &Lexeme,
        state: &LexemeState,
        trie: &Trie,
        node: NodeIndex,
    ) -> Result<()> {
        let bytes = if node == Trie::ROOT { lexeme.next_bytes(state)? } else { ByteSet::ALL };
        for (byte, child) in trie.children_in(node, &bytes) {
            let Some(next) = lexeme.step(state, byte)? else { continue };
            if trie.height(child) == 0 || lexeme.takes_any_text(&next, trie.height(child)) {
                self.out.allow_all(trie.subtree_values(child));
            } else {
                self.out.allow_all(trie.values(child));
                self.within_lexeme(lexeme, &next, trie, child)?;
            }
        }
        Ok(())
    }

    /// The tokens that some literal goes on with. Under a budget, each is tried.
    pub(super) fn along_literals(&mut self, state: &State, text: &Text, trie: &Trie) -> Result<()> {
        // The nodes along the literal before, which mostly starts the same way.
        let mut path: SmallVec<[(u8, NodeIndex); 32]> = SmallVec::new();
        let mut outcome = Ok(());
        text.visit_literals(&self.reader.rules, &state.frame, |literal| {
            let Some(rest) = text.canonical_rest(literal.text) else { return Visit::Next };
            path.truncate(
                path.iter().zip(&*rest).take_while(|((own, _), byte)| own == *byte).count(),
            );
            while let Some(&byte) = rest.get(path.len()) {
                let last = path.last().map_or(Trie::ROOT, |&(_, node)| node);
                let Some(node) = trie.child(last, byte) else {
                    return skip_alike(text, &rest, path.len());
                };
                path.push((byte, node));
                let (tokens, bytes) = (trie.values(node), &rest[..path.len()]);
                let needs_check = self.judge.has_budget() && !tokens.is_empty();
                match if needs_check { self.judge.takes(state, bytes) } else { Ok(true) } {
                    Ok(is_allowed) => self.out.allow_all(if is_allowed { tokens } else { &[] }),
                    Err(error) => {
                        outcome = Err(error);
                        return Visit::Stop;
                    }
                }
            }
            Visit::Next
        });
        outcome
    }
}

/// A trie has the first `depth` bytes of a literal's `rest` and not the next. So the same holds for
/// every literal that starts with those.
#[expect(clippy::ptr_arg, reason = "a borrowed rest has no escape, so its bytes are the literal's")]
#[inline]
pub(super) fn skip_alike(text: &Text, rest: &Cow<'_, [u8]>, depth: usize) -> Visit {
    match rest {
        Cow::Borrowed(_) => Visit::Skip(text.decoded().len() + depth + 1),
        Cow::Owned(_) => Visit::Next,
    }
}
