//! The tokens that close a string or a key.
//!
//! What follows the quote depends only on which runs accepted the text, unless the text is a
//! literal or a rival. So prefixes are grouped by that, and the machine is asked once for a group.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use super::Filler;
use super::openings::KeyClosers;
use super::tables::{Gap, TextTable};
use crate::TokenId;
use crate::base::error::Result;
use crate::language::formula::{Count, Key};
use crate::recognizer::json::state::{Closers, State};
use crate::recognizer::json::text::Text;
use crate::vocabulary::trie::Trie;

/// A group of so few prefixes is quicker taken one at a time.
const FEW_PREFIXES: usize = 2;

/// Indices into a table's prefixes.
type Prefixes = SmallVec<[u32; 8]>;
/// For each prefix, a bit for each run that accepts it.
type Verdicts = SmallVec<[u16; 256]>;

/// A text that is between characters, and the tokens that might close it.
#[derive(Clone, Copy)]
struct Closing<'c> {
    state: &'c State,
    text: &'c Text,
    table: &'c TextTable,
    /// Where earlier steps in this text left what they found, if it holds for this one.
    /// PERF: most steps are inside a text, and all those in one text have the same closers.
    memo: Option<&'c Closers>,
    /// The same for all the keys of one rule, if what its object holds so far has no bearing.
    shared: Option<&'c KeyClosers>,
}

impl<'a> Filler<'a, '_, '_> {
    pub(super) fn closers(&mut self, state: &State, text: &Text, table: &TextTable) -> Result<()> {
        for (bytes, token) in &table.irregular {
            if self.takes(state, bytes)? {
                self.allow_all(&[*token]);
            }
        }
        let (rules, frame) = (&self.schema.rules, &state.frame);
        let is_uniform = !text.runs.is_empty() && self.is_uniform(state, text);
        let memo = match text.runs[..] {
            [ref run]
                if is_uniform
                    && self.budget.is_none()
                    && std::ptr::eq(table, &self.tables.text) =>
            {
                let slot = &frame.memo.closers[usize::from(text.is_key)];
                Some(&**slot.get_or_init(|| Closers::new(run.lexeme)))
                    .filter(|memo| memo.lexeme == run.lexeme)
            }
            _ => None,
        };
        let shared = (is_uniform && text.is_key).then(|| self.key_closers(state, table)).flatten();
        let closing = Closing { state, text, table, memo, shared };
        self.close_at_once(closing)?;
        if !table.together.can_follow(text) {
            return Ok(());
        }
        let special = self.special_prefixes(closing);
        special.iter().try_for_each(|&prefix| self.close_alone(closing, prefix))?;
        if text.runs.is_empty() {
            return Ok(());
        }
        let longest = table.prefixes.trie.height(Trie::ROOT);
        let is_free = text
            .runs
            .iter()
            .all(|run| rules.lexeme(run.lexeme).accepts_any_text(&run.state, longest));
        if is_free && is_uniform && special.is_empty() {
            if memo.is_none() {
                return self.close_ordinary(closing, Some(0));
            }
            let tokens = self.together(closing, 0)?;
            self.allow_all(&tokens);
            return Ok(());
        }
        let mut verdicts: Verdicts = smallvec![0; table.alone.len()];
        for (index, run) in text.runs.iter().enumerate() {
            let accept = |prefix: u32| verdicts[prefix as usize] |= 1 << index.min(15);
            let lexeme = rules.lexeme(run.lexeme);
            lexeme.accepted_among(self.vocabulary, &run.state, &table.prefixes, accept)?;
        }
        special.iter().for_each(|&prefix| verdicts[prefix as usize] = 0);
        self.close_in_groups(closing, &mut verdicts, is_uniform && text.runs.len() <= 16)
    }

    /// The rule's slot, if any other key has one kind of value and can be followed by yet another.
    #[inline]
    fn key_closers(&self, state: &State, table: &TextTable) -> Option<&'a KeyClosers> {
        let ([thread], None, None) = (&state.frame.threads[..], &state.frame.record, &self.budget)
        else {
            return None;
        };
        let (rule, index) = (self.schema.rules.object(thread.rule), table.key_index?);
        let slots = &self.machine.shared.openings.other_keys;
        (rule.is_plain() && rule.regions.len() == 1 && rule.count.max == Count::ANY.max)
            .then(|| &**slots.get(thread.rule, index).get_or_init(Box::default))
    }

    /// Whether all the texts that the same runs accept have the same future, rivals aside.
    #[inline]
    fn is_uniform(&self, state: &State, text: &Text) -> bool {
        let (rules, frame) = (&self.schema.rules, &state.frame);
        if !text.is_key && frame.record.is_none() {
            return true;
        }
        text.runs.iter().all(|run| rules.lexeme(run.lexeme).is_endless())
            && frame.record.as_ref().is_none_or(|record| record.has_alike_items)
            && (self.budget.is_none() || !self.may_add_more(state, text))
    }

    #[inline]
    fn close_at_once(&mut self, closing: Closing<'_>) -> Result<()> {
        let (rules, Closing { state, text, table, memo, shared }) = (&self.schema.rules, closing);
        let is_accepted =
            text.runs.iter().any(|run| rules.lexeme(run.lexeme).is_accepting(&run.state));
        if !table.at_once.can_follow(text) || !is_accepted && !text.may_be_literal {
            return Ok(());
        }
        if memo.is_none() && shared.is_none() || !is_accepted || self.is_special(state, text) {
            return self.follow(self.after(state, b"\"")?, &table.at_once);
        }
        let is_compared = text.is_key || state.frame.record.is_some();
        let may_repeat = is_compared && table.repeats_at_once[usize::from(text.is_key)];
        let Some(memo) = memo.filter(|_| !may_repeat) else {
            return self.close_ordinary(closing, None);
        };
        let close = |filler: &mut Self| filler.close_ordinary(closing, None);
        let tokens = self.kept(&memo.at_once, |filler| filler.stage(close))?;
        self.allow_all(tokens);
        Ok(())
    }

    /// The tokens that close at once or, given a prefix, all the others as if they had that one.
    /// The text that this closes must be accepted, and be no literal or rival.
    fn close_ordinary(&mut self, closing: Closing<'_>, prefix: Option<u32>) -> Result<()> {
        let Closing { state, table, shared, .. } = closing;
        let (quote, gap) = match prefix {
            None => (&b"\""[..], &table.at_once),
            Some(prefix) => (&*table.alone[prefix as usize].0, &table.together),
        };
        let Some(shared) = shared else { return self.follow(self.after(state, quote)?, gap) };
        let kind = usize::from(prefix.is_some());
        let past_member = &table.past_member[kind];
        let tokens = self.kept(&shared[kind], |filler| {
            let mut tokens =
                filler.stage(|filler| filler.follow(filler.after(state, quote)?, gap))?;
            tokens.retain(|&token| past_member.iter().all(|entry| entry.1 != token));
            Ok(tokens)
        })?;
        self.allow_all(tokens);
        for (rest, token) in past_member {
            if self.takes(state, &[quote, rest].concat())? {
                self.allow_all(&[*token]);
            }
        }
        Ok(())
    }

    /// Whether the text as it stands may be a literal or a rival.
    #[inline]
    fn is_special(&self, state: &State, text: &Text) -> bool {
        let (rules, frame) = (&self.schema.rules, &state.frame);
        let is_named = || {
            frame
                .threads
                .iter()
                .any(|thread| rules.object(thread.rule).named(text.finished()).is_some())
        };
        (if text.is_key {
            is_named() || frame.has_other_key(text.as_str())
        } else {
            text.may_be_literal
        }) || self.schema.has_twins(state)
            && self
                .schema
                .twin_texts(frame, text)
                .first()
                .is_some_and(|twin| twin.len() == text.finished().len())
    }

    /// The prefixes that would make the text a literal or a rival.
    #[inline]
    fn special_prefixes(&self, Closing { state, text, table, .. }: Closing<'_>) -> Prefixes {
        let (rules, frame) = (&self.schema.rules, &state.frame);
        let has_twins = self.schema.has_twins(state);
        let key_ends = || {
            frame
                .threads
                .iter()
                .fold(frame.other_key_ends, |ends, t| ends | rules.object(t.rule).key_ends)
        };
        let may_be_any =
            if text.is_key { key_ends().meets(table.prefix_ends) } else { text.may_be_literal };
        if !may_be_any && !has_twins {
            return Prefixes::new();
        }
        let mut wholes = self.literals(frame, text);
        if !text.runs.is_empty() {
            wholes.extend(self.rivals(frame, text));
        }
        prefixes_among(&wholes, text, table)
    }

    fn close_in_groups(
        &mut self,
        closing: Closing<'_>,
        verdicts: &mut [u16],
        is_uniform: bool,
    ) -> Result<()> {
        while let Some(first) = verdicts.iter().position(|&verdict| verdict != 0) {
            let verdict = verdicts[first];
            let size = verdicts.iter().filter(|&&other| other == verdict).count();
            if !is_uniform || size <= FEW_PREFIXES {
                let mut group = (0..).zip(&*verdicts).filter(|entry| *entry.1 == verdict);
                group.try_for_each(|(prefix, _)| self.close_alone(closing, prefix))?;
            } else {
                let mut tokens = self.together(closing, first as u32)?;
                if size < verdicts.len() {
                    tokens.to_mut().retain(|token| {
                        verdicts[closing.table.prefix_of[token] as usize] == verdict
                    });
                }
                self.allow_all(&tokens);
            }
            verdicts.iter_mut().for_each(|other| *other *= u16::from(*other != verdict));
        }
        Ok(())
    }

    /// The tokens, whatever their own prefix, that would be allowed if they had this one.
    fn together<'c>(&mut self, closing: Closing<'c>, prefix: u32) -> Result<Cow<'c, [TokenId]>> {
        let find =
            |filler: &mut Self| filler.stage(|filler| filler.close_ordinary(closing, Some(prefix)));
        match closing.memo {
            Some(memo) => self.kept(&memo.together, find).map(Cow::Borrowed),
            None => find(self).map(Cow::Owned),
        }
    }

    #[inline]
    fn follow(&mut self, closed: Option<State>, gap: &Gap) -> Result<()> {
        closed.map_or(Ok(()), |closed| self.gap(&closed, gap))
    }

    fn close_alone(&mut self, closing: Closing<'_>, prefix: u32) -> Result<()> {
        let (quote, gap) = &closing.table.alone[prefix as usize];
        if gap.can_follow(closing.text) {
            self.follow(self.after(closing.state, quote)?, gap)
        } else {
            Ok(())
        }
    }
}

/// The prefixes that make the text one of `wholes`.
fn prefixes_among(wholes: &[&Key], text: &Text, table: &TextTable) -> Prefixes {
    let near = wholes.iter().filter(|whole| table.prefix_ends.meets(whole.as_bytes().into()));
    let nodes = near
        .filter_map(|whole| table.prefixes.trie.descend(Trie::ROOT, &text.canonical_rest(whole)?));
    let mut prefixes: Prefixes =
        nodes.flat_map(|node| table.prefixes.trie.values(node)).copied().collect();
    prefixes.sort_unstable();
    prefixes.dedup();
    prefixes
}
