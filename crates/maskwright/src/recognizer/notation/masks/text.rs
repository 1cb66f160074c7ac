//! Allows the tokens of a string or key in bulk.
//!
//! Without a budget the result is exact. Under one, an undeclared key or a restricted string is
//! judged with [`SPARE`] tokens in hand, so it may be closed that much sooner than it had to be.

use super::{Filler, Place};
use crate::TokenId;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::Budget;
use crate::recognizer::notation::machine::{Ready, TextJudge};
use crate::recognizer::notation::program::Action;
use crate::recognizer::notation::read::{Thread, Threads};
use crate::recognizer::notation::text_tokens::{TextPlace, TextTokens};

/// Fewer tokens than this are quicker to walk than to look up.
const FEW_TOKENS: usize = 24;
/// A restricted text that takes fewer letters and digits than this is quick to walk.
const FEW_BYTES: usize = 12;
/// Up to this many tokens are quicker to try singly than with all the others in a trie.
const MOST_TRIED_SINGLY: usize = 500;
/// What one token of a text can add to an ending beyond its own bytes: a longer key to repeat or to
/// set apart from a used one, or a worse split into tokens.
const SPARE: usize = 2;
/// The same for a token that ends inside a character or an escape, which a tag may then repeat.
const SPARE_FOR_ANY: usize = SPARE + 8;

impl<J: TextJudge> Filler<'_, '_, '_, J> {
    /// Allows all of one thread's tokens at once, if it is inside a text and that pays.
    pub(super) fn cover(
        &mut self,
        threads: &[Thread<J::State>],
        ready: &Ready<J::State>,
        judged_bytes: ByteSet,
        at: Place<'_>,
    ) -> Result<bool> {
        let (machine, thread, Place { trie, node, depth }) = (self.machine, &ready.thread, at);
        let (Action::Text(rule), Some(depth)) = (machine.action(thread.cursor.address), depth)
        else {
            return Ok(false);
        };
        let alphanumeric =
            ByteSet::range(b'a', b'z') | ByteSet::range(b'A', b'Z') | ByteSet::range(b'0', b'9');
        if trie.subtree_values(node).len() < FEW_TOKENS
            || (judged_bytes & alphanumeric).len() < FEW_BYTES
        {
            return Ok(false);
        }
        let (program, vocabulary, longest) =
            (&machine.notation.program, self.vocabulary, trie.height(node));
        let is_key = program.rules[*rule].is_key;
        let is_settled = !is_key && machine.judge.is_text_settled(&thread.json, longest);
        let is_unhurried = self.has_room_for_any_text(thread, longest)?;
        let is_free = (is_unhurried || is_settled || is_key)
            && machine.judge.takes_any_text(&thread.json, longest);
        if !is_free && depth > 0 {
            return Ok(false);
        }

        let (address, stop) = (thread.cursor.address, thread.cursor.stop);
        let place = TextPlace { address, stop, first_bytes: ready.bytes, node, depth };
        let tokens = &machine.tables.text_tokens(program, vocabulary, place)?;
        if !is_free {
            return self.allow_restricted(threads, thread, tokens, is_unhurried).map(|()| true);
        }
        if is_unhurried {
            self.mask.allow_set(&tokens.staying);
        } else if is_key {
            self.allow_in_key(thread, tokens, at)?;
        } else {
            let mut words = vec![0; vocabulary.mask_words()];
            let fitting = &mut Mask::new(&mut words);
            self.find_fitting(thread, tokens, depth, 0, fitting)?;
            self.mask.allow_words(fitting.words());
        }
        // In a settled text, what a token adds before it leaves makes no difference, unless it
        // comes between a line break and the closing tag.
        let is_plain = |Thread { cursor, .. }: &Thread<J::State>| {
            cursor.address == program.at(address).next && !cursor.is_after_line_break
        };
        match (&tokens.leaving_tails, threads) {
            (Some(tails), [only]) if is_settled && is_plain(only) => {
                self.walk_all(threads, tails)?
            }
            _ => self.walk_all(threads, &tokens.leaving)?,
        }
        Ok(true)
    }

    /// Finds the staying tokens that fit in a text where one token answers for its whole group.
    fn find_fitting(
        &mut self,
        thread: &Thread<J::State>,
        tokens: &TextTokens,
        depth: usize,
        spare: usize,
        fitting: &mut Mask<'_>,
    ) -> Result<()> {
        // The first group, of plain tokens, says whether the others are in doubt at all.
        let mut plain_fits = true;
        for (index, group) in tokens.groups.iter().enumerate() {
            if group.ends_inside_character && !plain_fits {
                continue;
            }
            let rest = &self.vocabulary.text(group.sample).unwrap_or_default()[depth..];
            let mut next = Threads::from_iter([thread.clone()]);
            if !self.machine.advance_all(&mut next, rest)? {
                continue;
            }
            if index == 0 && self.fits(&next, SPARE_FOR_ANY)? {
                fitting.allow_set(&tokens.staying);
                break;
            }
            if self.fits(&next, spare)? {
                fitting.allow_set(&group.tokens);
            } else {
                plain_fits &= index > 0;
            }
        }
        Ok(())
    }

    /// In `<p=c`, most tokens leave the key unlike any that the schema names, and one placeholder
    /// answers for them all. Only those on the way to a named key, such as `it`, are tried singly.
    fn allow_in_key(
        &mut self,
        thread: &Thread<J::State>,
        tokens: &TextTokens,
        at: Place<'_>,
    ) -> Result<()> {
        let (machine, depth) = (self.machine, at.depth.unwrap_or(0));
        let mut words = vec![0; self.vocabulary.mask_words()];
        let (fitting, mut placeholder) = (&mut Mask::new(&mut words), thread.clone());
        if machine.judge.advance(&mut placeholder.json, 0x7F)? {
            self.find_fitting(&placeholder, tokens, depth, SPARE, fitting)?;
        }

        let key = &thread.cursor.key[..];
        let named = &machine.keys[machine.keys.partition_point(|named| named.as_bytes() < key)..];
        for rest in named.iter().map_while(|named| named.as_bytes().strip_prefix(key)) {
            let (mut node, mut next) = (at.node, Threads::from_iter([thread.clone()]));
            for &byte in rest {
                let Some(child) = at.trie.child(node, byte) else { break };
                if !machine.advance(&mut next, byte)? {
                    break;
                }
                node = child;
                match at.trie.values(node) {
                    [] => {}
                    along if self.fits(&next, 0)? => fitting.allow_all(along),
                    along => along.iter().for_each(|&token| fitting.deny(token)),
                }
            }
        }
        self.mask.allow_words(fitting.words());
        Ok(())
    }

    /// For a text with a pattern or a length, from the start of a token.
    fn allow_restricted(
        &mut self,
        threads: &[Thread<J::State>],
        thread: &Thread<J::State>,
        tokens: &TextTokens,
        is_unhurried: bool,
    ) -> Result<()> {
        let (machine, vocabulary) = (self.machine, self.vocabulary);
        let split = tokens.split(vocabulary);
        if is_unhurried {
            self.allow_judged(thread, &split.regular, None)?;
        } else if let Some(room) = self.json_room(thread, SPARE)? {
            self.allow_judged(thread, &split.regular, Some(&mut Budget::new(vocabulary, room)))?;
        }

        // PERF: under a `maxLength`, all but a few long tokens of whitespace are short enough.
        let text = |token: TokenId| vocabulary.text(token).unwrap_or_default();
        let is_short =
            |&token: &TokenId| machine.judge.takes_any_text(&thread.json, text(token).len());
        let (short, long) = split.staying.split_at(split.staying.partition_point(is_short));
        if !is_unhurried || long.len() > MOST_TRIED_SINGLY {
            return self.walk_all(threads, &split.irregular);
        }
        self.mask.allow_all(short);
        for &token in long {
            let mut next = Threads::from_iter(threads.iter().cloned());
            if machine.advance_all(&mut next, text(token))? {
                self.allow_if_fits(&next, &[token])?;
            }
        }
        self.walk_all(threads, &tokens.leaving)
    }
}
