//! Finds the tokens that stay inside a lexeme, without reading most of them.
//!
//! The answer is always exactly the tokens whose bytes all step. Free text comes from prebuilt
//! sets. Any other state has a recipe, which is made on first use and cached in the vocabulary.

mod accepted;
mod cache;
mod explorer;
mod filtered;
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
use super::{Lexeme, LexemeState, SETTLED};
use crate::Vocabulary;
use crate::base::error::Result;
use crate::base::mask::Mask;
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
        let window = self.remaining(state);
        if state.id == StateId::ANY_TEXT && state.decoder.is_idle() {
            Tables::of(vocabulary).by_length(self.encoding).allow(window.max, None, mask);
            return Ok(());
        }
        if window.max == 0 {
            return Ok(());
        }
        self.allow_by_recipe(vocabulary, state, window, mask)
    }

    fn allow_by_recipe(
        &self,
        vocabulary: &Vocabulary,
        state: &LexemeState,
        window: Window,
        mask: &mut Mask,
    ) -> Result<()> {
        let (is_idle, is_any_text) = (state.decoder.is_idle(), state.id == StateId::ANY_TEXT);
        // No token can rule out a pattern that is searched for, while there is room to find it.
        let padded = self.automaton.state(state.id).padded();
        if !is_any_text
            && padded != UNBOUNDED
            && padded.saturating_add(vocabulary.longest_token() as u32) <= window.max
        {
            let free = LexemeState { id: StateId::ANY_TEXT, count: SETTLED, ..*state };
            return self.allow_inside(vocabulary, &free, mask);
        }
        let key = self.recipe_key(state, window != Window::ALL);
        let tables = Tables::of(vocabulary);
        let mut allow = |recipe: &Recipe, most| {
            recipe.allow(most, tables.by_length(key.counting()), &tables.cache, mask);
        };
        let unserved = self.with_recipe(vocabulary, key, |recipe| {
            let window = recipe.margins.binding(window);
            match recipe.margins.as_token_length(window) {
                Some(most) if is_idle || most == UNBOUNDED => allow(recipe, most),
                _ => return Some(window),
            }
            None
        })?;
        let Some(window) = unserved else { return Ok(()) };
        let key = RecipeKey { window, measured: false, ..key };
        self.with_recipe(vocabulary, key, |recipe| allow(recipe, UNBOUNDED))
    }

    /// A bound on the whole characters in the ending of each state that one token leads to.
    pub(super) fn needed_after_token(
        &self,
        vocabulary: &Vocabulary,
        state: &LexemeState,
    ) -> Result<u32> {
        let window = self.remaining(state);
        match self.automaton.state(state.id).padded() {
            UNBOUNDED => self.with_recipe(vocabulary, self.recipe_key(state, true), |recipe| {
                recipe.margins.needed(window)
            }),
            padded => Ok(padded.max(window.min)),
        }
    }

    /// The key of the state's recipe for no window. Every automaton shares those for any text.
    #[inline]
    fn recipe_key(&self, state: &LexemeState, measured: bool) -> RecipeKey {
        let is_any_text = state.id == StateId::ANY_TEXT;
        RecipeKey {
            automaton: if is_any_text { 0 } else { self.automaton.id() },
            state: state.id,
            decoder: if is_any_text { state.decoder.representative() } else { state.decoder },
            encoding: self.encoding,
            window: Window::ALL,
            measured,
        }
    }

    #[inline]
    fn with_recipe<T>(
        &self,
        vocabulary: &Vocabulary,
        key: RecipeKey,
        mut with: impl FnMut(&Recipe) -> T,
    ) -> Result<T> {
        match Tables::of(vocabulary).cache.with_recipe(&key, |recipe| with(recipe)) {
            Some(result) => Ok(result),
            None => Ok(with(&*self.missed_recipe(vocabulary, key)?)),
        }
    }

    /// Makes and keeps a recipe. States that differ only in large counts share the work: all of it
    /// if no token can tell them apart, and most if only long ones can.
    fn missed_recipe(&self, vocabulary: &Vocabulary, key: RecipeKey) -> Result<Arc<Recipe>> {
        let tables = Tables::of(vocabulary);
        if key.window != Window::ALL || key.measured || !key.decoder.is_idle() {
            return self.kept_recipe(vocabulary, key, || Ok(None));
        }
        let lifted = |key: RecipeKey, horizon| -> Result<RecipeKey> {
            let state =
                self.automaton.within_horizon(key.state, horizon, &mut self.automaton.work())?;
            Ok(RecipeKey { state, ..key })
        };
        let alike = lifted(key, vocabulary.longest_token() as u32)?;
        let recipe = self.kept_recipe(vocabulary, alike, || {
            let near = lifted(alike, tables.short)?;
            if near == alike {
                return Ok(None);
            }
            Ok(Some((self.kept_recipe(vocabulary, near, || Ok(None))?, tables.short)))
        })?;
        if alike != key {
            tables.cache.keep(key, recipe.clone());
        }
        Ok(recipe)
    }

    fn kept_recipe(
        &self,
        vocabulary: &Vocabulary,
        key: RecipeKey,
        base: impl FnOnce() -> Result<Option<Base>>,
    ) -> Result<Arc<Recipe>> {
        let cache = &Tables::of(vocabulary).cache;
        if let Some(recipe) = cache.with_recipe(&key, Arc::clone) {
            return Ok(recipe);
        }
        let recipe = Arc::new(self.recipe(vocabulary, &key, base()?)?);
        cache.keep(key, recipe.clone());
        Ok(recipe)
    }
}
