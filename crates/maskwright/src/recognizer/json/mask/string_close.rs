//! The tokens that close a string or a key.
//!
//! `.",` and `)",` have different *prefixes* before their quote, but the same future: what may
//! follow depends only on which runs accept the text. So prefixes are grouped by that, and the
//! reader is asked once for a group. The exception is a prefix that makes the text a known one: a
//! literal, a declared or used key, or an earlier unique item. Such a prefix is taken alone.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use super::Masker;
use super::cache::{Closers, ClosingTokens};
use super::string_inside::skip_alike;
use super::tables::{Prefix, Skeleton, TextTable, TokenPart};
use crate::TokenId;
use crate::base::error::Result;
use crate::language::formula::Count;
use crate::recognizer::budget::leading_nodes;
use crate::recognizer::json::read::{Run, State, Text, Visit};
use crate::recognizer::json::unique::Value;
use crate::vocabulary::trie::Trie;

/// A group of so few prefixes is quicker taken one at a time.
const FEW_PREFIXES: usize = 2;
/// With more earlier texts than this that start alike, each prefix is looked up among them instead.
const MANY_TEXTS: usize = 64;

/// Indices into a table's prefixes.
type Prefixes = SmallVec<[u32; 8]>;
/// For each prefix, a bit for each run that accepts it.
type Acceptors = SmallVec<[u16; 256]>;

/// A text that is between characters, and the tokens that might close it.
#[derive(Clone, Copy)]
struct Closing<'c> {
    state: &'c State,
    text: &'c Text,
    table: &'c TextTable,
    /// Where earlier steps in this text left what they found, if it holds for this one.
    /// PERF: most steps are inside a text, and all those in one text have the same closers.
    in_frame: Option<&'c Closers>,
    /// The same for all the keys of one rule, if what its object holds so far has no bearing.
    in_rule: Option<&'c Closers>,
}

impl<'a> Masker<'a, '_, '_> {
    pub(super) fn closing_text(
        &mut self,
        state: &State,
        text: &Text,
        table: &TextTable,
    ) -> Result<()> {
        for TokenPart { bytes, token } in &table.irregular {
            if self.judge.takes(state, bytes)? {
                self.out.allow_all(&[*token]);
            }
        }
        let rules = &self.reader.rules;
        let are_items_alike =
            state.frame.record.as_ref().is_none_or(|record| record.has_alike_items);
        // A key or a unique item cannot be written twice, so closing it changes what may follow,
        // unless plenty of other texts remain.
        let has_plenty = |is_plenty: &dyn Fn(&Run) -> bool| {
            !text.is_compared || are_items_alike && text.runs.iter().all(is_plenty)
        };
        let is_endless = |run: &Run| rules.lexeme(run.lexeme).is_endless();
        let can_cache =
            !text.runs.is_empty() && !self.judge.has_budget() && has_plenty(&is_endless);
        let in_frame = if can_cache { self.closers_in_frame(state, text, table) } else { None };
        let in_rule =
            if can_cache && text.is_key { self.closers_in_rule(state, table) } else { None };
        let closing = Closing { state, text, table, in_frame, in_rule };

        self.close_at_once(closing)?;
        if !table.together.can_follow(text) {
            return Ok(());
        }
        let mut known = self.known_prefixes(closing);
        // With at most two characters in an item, `ab","ab` leaves the second one only a repeat,
        // whereas `cd","ab` is fine. Where every text can go on, no such token needs care.
        if text.is_compared && !text.runs.is_empty() && !can_cache {
            known.extend_from_slice(&table.prefixes_before_another);
            known.sort_unstable();
            known.dedup();
        }
        known.iter().try_for_each(|&prefix| self.close_alone(closing, prefix))?;
        if text.runs.is_empty() {
            return Ok(());
        }
        let has_millions = |run: &Run| {
            let lexeme = rules.lexeme(run.lexeme);
            lexeme.is_endless() || lexeme.takes_any_text(lexeme.start(), 2)
        };
        self.close_with_prefixes(closing, &known, can_cache || has_plenty(&has_millions))
    }

    #[inline]
    fn closers_in_frame<'s>(
        &self,
        state: &'s State,
        text: &Text,
        table: &TextTable,
    ) -> Option<&'s Closers> {
        let ([run], true) = (&text.runs[..], std::ptr::eq(table, &self.machine.tables().text))
        else {
            return None;
        };
        let memo = &state.frame.memo;
        let slot = if text.is_key { &memo.closing_next_key } else { &memo.closing_string };
        let kept = slot.get_or_init(|| {
            Box::new(ClosingTokens { lexeme: run.lexeme, closers: Closers::default() })
        });
        (kept.lexeme == run.lexeme).then_some(&kept.closers)
    }

    /// The rule's slot, if any other key has one kind of value and can be followed by yet another.
    #[inline]
    fn closers_in_rule(&self, state: &State, table: &TextTable) -> Option<&'a Closers> {
        let ([only], None) = (&state.frame.candidates[..], &state.frame.record) else {
            return None;
        };
        let (rule, index) = (self.reader.rules.object(only.rule), table.key_index?);
        let slots = &self.machine.token_cache().other_keys;
        (!rule.needs_search() && rule.key_classes.len() == 1 && rule.count.max == Count::ANY.max)
            .then(|| &**slots.get(only.rule, index).get_or_init(Box::default))
    }

    /// The tokens that start with the quote.
    #[inline]
    fn close_at_once(&mut self, closing: Closing<'_>) -> Result<()> {
        let (rules, Closing { state, text, table, in_frame, in_rule }) =
            (&self.reader.rules, closing);
        let is_accepted =
            text.runs.iter().any(|run| rules.lexeme(run.lexeme).is_accepting(&run.state));
        if !table.at_once.can_follow(text) || !is_accepted && !text.may_be_literal {
            return Ok(());
        }
        if in_frame.is_none() && in_rule.is_none() || !is_accepted || self.is_known(state, text) {
            return self.follow(state, b"\"", &table.at_once);
        }
        let closes_another =
            if text.is_key { table.closes_another_key } else { table.closes_another_item };
        let Some(in_frame) = in_frame.filter(|_| !(text.is_compared && closes_another)) else {
            return self.close_ordinary(closing, None);
        };
        let close = |masker: &mut Self| masker.close_ordinary(closing, None);
        let tokens = self.cached(&in_frame.at_once, |masker| masker.collect(close))?;
        self.out.allow_all(tokens);
        Ok(())
    }

    /// The tokens with a prefix, apart from the `known` ones. `can_group` says whether all the texts
    /// that the same runs accept have the same future.
    #[inline]
    fn close_with_prefixes(
        &mut self,
        closing: Closing<'_>,
        known: &[u32],
        can_group: bool,
    ) -> Result<()> {
        let (rules, Closing { text, table, .. }) = (&self.reader.rules, closing);
        let longest = table.prefixes.trie.height(Trie::ROOT);
        let accepts_all =
            |run: &Run| rules.lexeme(run.lexeme).accepts_any_text(&run.state, longest);
        // PERF: this is the usual case, in which all prefixes are one group.
        if can_group
            && known.is_empty()
            && !self.needs_placeholder(text)
            && text.runs.iter().all(accepts_all)
        {
            if closing.in_frame.is_none() {
                return self.close_ordinary(closing, Some(0));
            }
            let tokens = self.as_if_all_had(closing, 0)?;
            self.out.allow_all(&tokens);
            return Ok(());
        }
        let mut acceptors: Acceptors = smallvec![0; table.alone.len()];
        for (index, run) in text.runs.iter().enumerate() {
            let accept = |prefix: u32| acceptors[prefix as usize] |= 1 << index.min(15);
            let vocabulary = self.machine.vocabulary();
            rules.lexeme(run.lexeme).accepted_among(
                vocabulary,
                &run.state,
                &table.prefixes,
                accept,
            )?;
        }
        known.iter().for_each(|&prefix| acceptors[prefix as usize] = 0);
        while let Some(first) = acceptors.iter().position(|&runs| runs != 0) {
            let runs = acceptors[first];
            let size = acceptors.iter().filter(|&&other| other == runs).count();
            if can_group && text.runs.len() <= 16 && size > FEW_PREFIXES {
                self.close_group(closing, &mut acceptors, first, size)?;
            } else {
                let mut group = (0..).zip(&acceptors).filter(|&(_, &other)| other == runs);
                group.try_for_each(|(prefix, _)| self.close_alone(closing, prefix))?;
            }
            acceptors.iter_mut().for_each(|other| *other *= u16::from(*other != runs));
        }
        Ok(())
    }

    /// The tokens of the `size` prefixes that have the same acceptors as `first`.
    fn close_group(
        &mut self,
        closing: Closing<'_>,
        acceptors: &mut [u16],
        first: usize,
        mut size: usize,
    ) -> Result<()> {
        let (Closing { text, table, .. }, runs) = (closing, acceptors[first]);
        let mut tokens = if self.needs_placeholder(text) {
            let close = |masker: &mut Self| masker.close_placeholder(closing, &table.alone[first]);
            let (tokens, made_up) = self.watching_endings(|masker| masker.collect(close))?;
            let clashing =
                made_up.starting_with(text.decoded()).flat_map(|it| prefix_to(it, text, table));
            for prefix in clashing {
                if acceptors[prefix as usize] == runs {
                    (acceptors[prefix as usize], size) = (0, size - 1);
                    self.close_alone(closing, prefix)?;
                }
            }
            Cow::Owned(tokens)
        } else {
            self.as_if_all_had(closing, first as u32)?
        };
        if size < acceptors.len() {
            tokens.to_mut().retain(|token| acceptors[table.prefix_of[token] as usize] == runs);
        }
        self.out.allow_all(&tokens);
        Ok(())
    }

    /// Under a budget, what the text turns out to be may change the keys or items that an ending adds.
    #[inline]
    fn needs_placeholder(&self, text: &Text) -> bool {
        text.is_compared && self.judge.has_budget()
    }

    fn close_placeholder(&mut self, closing: Closing<'_>, prefix: &Prefix) -> Result<()> {
        let mut text = self.judge.placeholder_for(closing.text);
        for &byte in &prefix.with_quote[..prefix.with_quote.len() - 1] {
            text.push(&self.reader.rules, byte)?;
        }
        self.follow(&closing.state.with_text(text), b"\"", &closing.table.together)
    }

    /// The tokens, whatever their own prefix, that would be allowed if they had this one.
    fn as_if_all_had<'c>(
        &mut self,
        closing: Closing<'c>,
        prefix: u32,
    ) -> Result<Cow<'c, [TokenId]>> {
        let find = |masker: &mut Self| {
            masker.collect(|masker| masker.close_ordinary(closing, Some(prefix)))
        };
        match closing.in_frame {
            Some(in_frame) => self.cached(&in_frame.together, find).map(Cow::Borrowed),
            None => find(self).map(Cow::Owned),
        }
    }

    /// The tokens that close at once or, given a prefix, all the others as if they had that one.
    /// The text that this closes must be accepted, and not be a known one.
    fn close_ordinary(&mut self, closing: Closing<'_>, prefix: Option<u32>) -> Result<()> {
        let Closing { state, table, in_rule, .. } = closing;
        let (quote, skeleton, past_member) = match prefix {
            None => (&b"\""[..], &table.at_once, &table.at_once_past_member),
            Some(it) => (
                &*table.alone[it as usize].with_quote,
                &table.together,
                &table.together_past_member,
            ),
        };
        let Some(in_rule) = in_rule else { return self.follow(state, quote, skeleton) };
        let slot = if prefix.is_some() { &in_rule.together } else { &in_rule.at_once };
        let within_member = self.cached(slot, |masker| {
            let mut tokens = masker.collect(|masker| masker.follow(state, quote, skeleton))?;
            tokens.retain(|&token| past_member.iter().all(|part| part.token != token));
            Ok(tokens)
        })?;
        self.out.allow_all(within_member);
        for TokenPart { bytes, token } in past_member {
            if self.judge.takes(state, &[quote, bytes].concat())? {
                self.out.allow_all(&[*token]);
            }
        }
        Ok(())
    }

    fn close_alone(&mut self, closing: Closing<'_>, prefix: u32) -> Result<()> {
        let Prefix { with_quote, rest } = &closing.table.alone[prefix as usize];
        if rest.can_follow(closing.text) {
            self.follow(closing.state, with_quote, rest)
        } else {
            Ok(())
        }
    }

    /// Closes the text with `bytes`, and goes on with what the tokens have after them.
    #[inline]
    fn follow(&mut self, state: &State, bytes: &[u8], rest: &Skeleton) -> Result<()> {
        self.judge.after(state, bytes)?.map_or(Ok(()), |closed| self.skeleton(&closed, rest))
    }

    /// Whether the text as it stands may be a known one.
    #[inline]
    fn is_known(&self, state: &State, text: &Text) -> bool {
        let (rules, whole) = (&self.reader.rules, text.decoded());
        let is_named =
            || state.frame.candidates.iter().any(|it| rules.object(it.rule).named(whole).is_some());
        (if text.is_key { is_named() } else { text.may_be_literal })
            || self.is_earlier(state, text, whole)
    }

    #[inline]
    fn is_earlier(&self, state: &State, text: &Text, whole: &[u8]) -> bool {
        let (frame, record) =
            (&state.frame, state.frame.record.as_ref().filter(|_| state.may_repeat()));
        if text.is_key {
            return frame.has_other_key(whole) || record.is_some_and(|it| it.has_rival_key(whole));
        }
        record.is_some_and(|it| {
            it.has_rival_value(frame.slot(&self.reader.rules), &Value::String(whole.into()))
        })
    }

    /// At least the prefixes that would make the text a known one.
    #[inline]
    fn known_prefixes(&self, Closing { state, text, table, .. }: Closing<'_>) -> Prefixes {
        let (rules, frame, mut prefixes) = (&self.reader.rules, &state.frame, Prefixes::new());
        if text.is_key {
            let rules = frame.candidates.iter().map(|candidate| rules.object(candidate.rule));
            for rule in rules.filter(|rule| rule.key_last_bytes.overlap(table.prefix_last_bytes)) {
                let named = rule.named_starting_with(text.decoded()).iter();
                prefixes
                    .extend(named.flat_map(|&it| prefix_to(rule.key(it).as_bytes(), text, table)));
            }
        } else {
            let trie = &table.prefixes.trie;
            text.visit_literals(rules, frame, |literal| {
                let Some(rest) = text.canonical_rest(literal.text) else { return Visit::Next };
                match (1..).zip(leading_nodes(trie, &rest)).last() {
                    Some((depth, node)) if depth == rest.len() => {
                        prefixes.extend_from_slice(trie.values(node))
                    }
                    last => return skip_alike(text, &rest, last.map_or(0, |(depth, _)| depth)),
                }
                Visit::Next
            });
        }
        if text.is_compared && !text.runs.is_empty() {
            self.add_prefixes_to_earlier(state, text, table, &mut prefixes);
        }
        if prefixes.len() > 1 {
            prefixes.sort_unstable();
            prefixes.dedup();
        }
        prefixes
    }

    #[inline]
    fn add_prefixes_to_earlier(
        &self,
        state: &State,
        text: &Text,
        table: &TextTable,
        out: &mut Prefixes,
    ) {
        let frame = &state.frame;
        let keys = if text.is_key { frame.other_key_last_bytes() } else { Default::default() };
        let in_items = frame.record.as_ref().map(|record| record.last_bytes()).unwrap_or_default();
        if !(keys | in_items).overlap(table.prefix_last_bytes) {
            return;
        }
        let earlier: Vec<_> =
            frame.earlier_texts(&self.reader.rules, text).take(MANY_TEXTS).collect();
        if earlier.len() < MANY_TEXTS {
            return out.extend(earlier.into_iter().flat_map(|whole| prefix_to(whole, text, table)));
        }
        for (index, Prefix { with_quote, .. }) in (0..).zip(&table.alone) {
            let spelt = &with_quote[..with_quote.len() - 1];
            // The few that have an escape are taken alone without being looked up.
            if spelt.contains(&b'\\')
                || self.is_earlier(state, text, &[text.decoded(), spelt].concat())
            {
                out.push(index);
            }
        }
    }
}

/// The prefix, if there is one, that makes the text `whole`, which starts as the text does.
fn prefix_to(whole: &[u8], text: &Text, table: &TextTable) -> Option<u32> {
    let trie = &table.prefixes.trie;
    let rest =
        table.prefix_last_bytes.overlap(whole.into()).then(|| text.canonical_rest(whole))??;
    trie.values(trie.descend(Trie::ROOT, &rest)?).first().copied()
}
