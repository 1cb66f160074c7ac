//! Finds the tokens that a state takes. The result is always exactly the tokens whose bytes all
//! advance, and under a budget those after which an ending fits.
//!
//! | The state is | Its tokens come from |
//! |---|---|
//! | between JSON tokens | [`skeleton`], which walks the vocabulary's [`tables`] |
//! | before a value, or in a number | [`value`] and [`digits`] |
//! | in a string or key | [`string_inside`] for those that stay in it, and [`string_close`] for the rest |
//!
//! So in the key `{"na`, with `name` declared and other keys allowed, [`string_inside`] copies the
//! ready-made mask of all the tokens that a JSON string can hold. [`string_close`] then closes the
//! key `na`, and [`skeleton`] follows the reader through `":`, `":"`, `":[` and the like. If other
//! keys are not allowed, the first step walks the vocabulary's trie along `me`, and the second
//! finds nothing. [`string_checked`] is for where a budget or earlier texts rule out some tokens.

mod alike_keys;
mod cache;
mod digits;
mod judge;
mod output;
mod skeleton;
mod sort_tokens;
mod string_checked;
mod string_close;
mod string_inside;
mod tables;
mod value;

use std::sync::OnceLock;

pub(crate) use self::cache::{ClosingTokens, TokenCache};
use self::judge::Judge;
use self::output::Output;
pub(crate) use self::tables::{Reach, Tables};
use super::Machine;
use super::finish::MadeUpTexts;
use super::read::{Mode, Reader, State};
use super::spelling::WhitespaceRun;
use crate::TokenId;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::recognizer::budget::Budget;
use crate::vocabulary::trie::{NodeIndex, Trie};

pub(super) fn fill(
    machine: &Machine,
    state: &State,
    mask: &mut Mask<'_>,
    budget: Option<&mut Budget<'_>>,
) -> Result<()> {
    let (reader, tables) = (machine.reader(), machine.tables());
    let (judge, out) = (Judge::new(machine, budget), Output::new(mask));
    let mut masker = Masker { machine, reader, judge, out };
    match &state.mode {
        Mode::Key(text) | Mode::String(text) => masker.in_text(state, text),
        Mode::Word { .. } => masker.try_each(state, machine.vocabulary().trie(), Trie::ROOT),
        Mode::Number(numeral) => {
            let scalars =
                if numeral.has_digits() { &tables.after_digit } else { &tables.after_sign };
            masker.scalars(state, numeral, scalars)?;
            // The other tokens are those that end the number with their first byte.
            let mut finished = state.clone();
            match reader.finish_number(&mut finished) && reader.can_differ(&finished)? {
                true => masker.skeleton(&finished, &tables.skeleton),
                false => Ok(()),
            }
        }
        _ if state.whitespace == WhitespaceRun::default() => {
            masker.skeleton(state, &tables.skeleton)
        }
        _ => masker.skeleton_after_whitespace(state),
    }
}

/// One mask in the making. Its methods are spread over this folder by the kind of token, and call
/// each other as a token goes on from one part of JSON to the next. They share only these: the
/// judge says whether a state is allowed, and the output takes the tokens.
struct Masker<'a, 'm, 'b> {
    machine: &'a Machine,
    reader: &'a Reader,
    judge: Judge<'a, 'b>,
    out: Output<'a, 'm>,
}

impl Masker<'_, '_, '_> {
    /// Steps through every token below `node`. It is right for any state, and quick for a small trie.
    fn try_each(&mut self, state: &State, trie: &Trie, node: NodeIndex) -> Result<()> {
        for (byte, child) in trie.children_in(node, &self.reader.next_bytes(state)?) {
            let Some(next) = self.judge.after(state, &[byte])? else { continue };
            if !trie.values(child).is_empty() && self.judge.fits(&next)? {
                self.out.allow_all(trie.values(child));
            }
            if trie.height(child) > 0 {
                self.try_each(&next, trie, child)?;
            }
        }
        Ok(())
    }

    /// The tokens that `fill` would allow, as a list.
    fn collect(&mut self, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<TokenId>> {
        let outer = self.out.start_list();
        let result = fill(self);
        let list = self.out.end_list(outer);
        result.map(|()| list.tokens)
    }

    /// The tokens in `slot`, which `find` gives the first time.
    #[inline]
    fn cached<'s>(
        &mut self,
        slot: &'s OnceLock<Vec<TokenId>>,
        find: impl FnOnce(&mut Self) -> Result<Vec<TokenId>>,
    ) -> Result<&'s [TokenId]> {
        if let Some(tokens) = slot.get() {
            return Ok(tokens);
        }
        let tokens = find(self)?;
        Ok(slot.get_or_init(|| tokens))
    }

    /// Allows what `fill` does, but for the `excepted` tokens.
    fn allow_except(
        &mut self,
        excepted: Vec<TokenId>,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let exception = self.out.start_exception(excepted);
        let result = fill(self);
        self.out.end_exception(exception);
        result
    }

    /// Runs `fill`, and without the budget if that has room for the `bound` on all its endings.
    #[inline]
    fn unless_covered(
        &mut self,
        bound: impl FnOnce(&Machine) -> Option<usize>,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let idle = self.judge.take_budget_if_it_covers(bound);
        let result = fill(self);
        self.judge.put_back(idle);
        result
    }

    /// Runs `fill`, and also returns the texts that the endings which it asked about made up.
    fn watching_endings<T>(
        &mut self,
        fill: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, MadeUpTexts)> {
        let outer = self.judge.start_watching();
        let result = fill(self);
        let made_up = self.judge.end_watching(outer);
        Ok((result?, made_up))
    }
}
