//! Finds the tokens that stay inside a lexeme, without reading most of them.
//!
//! The answer is always exactly the tokens whose bytes all step. Free text comes from prebuilt
//! sets. Any other state has a recipe, which is made on first use and cached in the vocabulary.

mod accepted;
mod cache;
mod exceptions;
mod explorer;
mod filtered;
mod pairs;
mod plan;
mod postings;
mod recipe;
mod shape;
mod shape_trie;
mod tables;
mod walk;

use std::sync::Arc;

pub(crate) use self::accepted::Candidates;
use self::cache::RecipeKey;
use self::recipe::{Base, Recipe};
pub(crate) use self::tables::Tables;
use super::view::{Position, SETTLED, View};
use super::{Lexeme, LexemeState};
use crate::Vocabulary;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::base::work::Work;
use crate::language::automaton::{StateId, UNBOUNDED, Window};

impl Lexeme {
    /// Allows every token whose bytes all step from `state`.
    #[inline]
    pub fn allow_inside(
        &self,
        vocabulary: &Vocabulary,
        state: &LexemeState,
        mask: &mut Mask,
    ) -> Result<()> {
        // PERF: free text, the most common state of all, needs no automaton.
        if state.position.takes_any_text(self.window, 0) {
            let most = state.position.remaining(self.window).max;
            Tables::of(vocabulary).by_length(self.encoding).allow(most, None, mask);
            return Ok(());
        }
        match self.as_quote(state) {
            Some((quotes, at)) => quotes.allow_inside(vocabulary, at, mask),
            None => {
                self.query(state, |view, at, work| view.allow_inside(vocabulary, at, mask, work))
            }
        }
    }
}

impl View<'_> {
    fn allow_inside(
        self,
        vocabulary: &Vocabulary,
        at: Position,
        mask: &mut Mask,
        work: &mut Work,
    ) -> Result<()> {
        let (tables, window) = (Tables::of(vocabulary), at.remaining(self.window));
        if at.takes_any_text(self.window, 0) {
            tables.by_length(self.encoding).allow(window.max, None, mask);
            return Ok(());
        }
        if window.max == 0 {
            return Ok(());
        }
        // No token can rule out a pattern that is searched for, while there is room to find it.
        let length_after_any_text = self.automaton.state(at.id).length_after_any_text();
        if at.id != StateId::ANY_TEXT
            && length_after_any_text != UNBOUNDED
            && length_after_any_text.saturating_add(vocabulary.longest_token() as u32) <= window.max
        {
            let free = Position { id: StateId::ANY_TEXT, count: SETTLED, ..at };
            return self.allow_inside(vocabulary, free, mask, work);
        }

        // The recipe for no window mostly serves, whole or cut to a length of token.
        let key = self.recipe_key(at, window != Window::ALL);
        let mut allow = |recipe: &Recipe, most| {
            recipe.allow(most, tables.by_length(key.counting()), &tables.cache, mask);
        };
        let unserved = self.with_recipe(vocabulary, key, work, |recipe| {
            let window = recipe.length_bounds.binding(window);
            match recipe.length_bounds.as_token_length(window) {
                Some(most) if at.decoder.is_idle() || most == UNBOUNDED => allow(recipe, most),
                _ => return Some((window, recipe.clone())),
            }
            None
        })?;
        let Some((window, windowless)) = unserved else { return Ok(()) };

        // Otherwise the window gets a recipe of its own, for the tokens that it can rule out.
        let key = RecipeKey { window, measured: false, ..key };
        let recipe = self.kept_recipe(vocabulary, key, work, |_| {
            let length = windowless.length_bounds.unaffected_length(window);
            Ok((length > 0 && at.decoder.is_idle()).then_some(Base { recipe: windowless, length }))
        })?;
        allow(&recipe, UNBOUNDED);
        Ok(())
    }

    /// A bound on the whole characters in the ending of each state that one token leads to.
    pub(super) fn needed_after_token(
        self,
        vocabulary: &Vocabulary,
        at: Position,
        work: &mut Work,
    ) -> Result<u32> {
        let window = at.remaining(self.window);
        match self.automaton.state(at.id).length_after_any_text() {
            UNBOUNDED => self.with_recipe(vocabulary, self.recipe_key(at, true), work, |recipe| {
                recipe.length_bounds.needed(window)
            }),
            length_after_any_text => Ok(length_after_any_text.max(window.min)),
        }
    }

    /// The key of the state's recipe for no window. Every automaton shares those for any text.
    #[inline]
    fn recipe_key(self, at: Position, measured: bool) -> RecipeKey {
        let is_any_text = at.id == StateId::ANY_TEXT;
        RecipeKey {
            automaton: if is_any_text { 0 } else { self.automaton.id() },
            state: at.id,
            decoder: if is_any_text { at.decoder.representative() } else { at.decoder },
            encoding: self.encoding,
            window: Window::ALL,
            measured,
        }
    }

    #[inline]
    fn with_recipe<T>(
        self,
        vocabulary: &Vocabulary,
        key: RecipeKey,
        work: &mut Work,
        mut with: impl FnMut(&Arc<Recipe>) -> T,
    ) -> Result<T> {
        match Tables::of(vocabulary).cache.with_recipe(&key, &mut with) {
            Some(result) => Ok(result),
            None => Ok(with(&self.missed_recipe(vocabulary, key, work)?)),
        }
    }

    /// Makes and keeps a recipe for no window. States that differ only in large counts share the
    /// work: all of it if no token can tell them apart, and most if only long ones can.
    fn missed_recipe(
        self,
        vocabulary: &Vocabulary,
        key: RecipeKey,
        work: &mut Work,
    ) -> Result<Arc<Recipe>> {
        let tables = Tables::of(vocabulary);
        // Lifting a count would change the lengths that are being measured.
        if key.measured || !key.decoder.is_idle() {
            return self.kept_recipe(vocabulary, key, work, |_| Ok(None));
        }
        let lifted = |key: RecipeKey, horizon, work: &mut Work| -> Result<RecipeKey> {
            Ok(RecipeKey { state: self.automaton.within_horizon(key.state, horizon, work)?, ..key })
        };
        let alike = lifted(key, vocabulary.longest_token() as u32, work)?;
        let recipe = self.kept_recipe(vocabulary, alike, work, |work| {
            let near = lifted(alike, tables.short, work)?;
            if near == alike {
                return Ok(None);
            }
            let recipe = self.kept_recipe(vocabulary, near, work, |_| Ok(None))?;
            Ok(Some(Base { recipe, length: tables.short }))
        })?;
        if alike != key {
            tables.cache.keep(key, recipe.clone());
        }
        Ok(recipe)
    }

    fn kept_recipe(
        self,
        vocabulary: &Vocabulary,
        key: RecipeKey,
        work: &mut Work,
        base: impl FnOnce(&mut Work) -> Result<Option<Base>>,
    ) -> Result<Arc<Recipe>> {
        let cache = &Tables::of(vocabulary).cache;
        if let Some(recipe) = cache.with_recipe(&key, Arc::clone) {
            return Ok(recipe);
        }
        let base = base(work)?;
        let recipe = Arc::new(plan::recipe(self.automaton, vocabulary, &key, base, work)?);
        cache.keep(key, recipe.clone());
        Ok(recipe)
    }
}
