//! The tokens inside a text, where a budget or an earlier text may rule some out.
//!
//! In `{"abc": 1, "ab`, most tokens leave the key unlike every declared or used key, so one
//! placeholder answers for them all. Only the tokens that go on towards a *known text*, such as
//! `c` here, are tried singly. Known texts are the declared keys, the earlier keys and unique
//! items, and under a budget those that the placeholder's own ending makes up.

use rustc_hash::FxHashMap;

use super::Masker;
use super::tables::TextTable;
use crate::TokenId;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::announce_slow_work;
use crate::language::lexeme::{Lexeme, LexemeState};
use crate::recognizer::budget::{Budget, leading_nodes};
use crate::recognizer::json::finish::Summary;
use crate::recognizer::json::read::{Run, State, Text};
use crate::recognizer::json::spelling::canonical;
use crate::recognizer::json::unique::ExhaustedPrefixes;
use crate::vocabulary::trie::{NodeIndex, Trie};

/// The bytes that stand for themselves in a string, and the quote, which no token inside one has.
const VERBATIM: ByteSet = {
    let (low, high) = (ByteSet::range(b' ', b'['), ByteSet::range(b']', 0x7F));
    ByteSet([low.0[0] | high.0[0], low.0[1] | high.0[1], 0, 0])
};

/// A walk of a trie along known texts.
struct KnownWalk<'a> {
    state: &'a State,
    trie: &'a Trie,
    /// The bytes on the way to the current node.
    path: Vec<u8>,
    /// Whether only a text that is a known one as it stands can differ from the placeholder.
    only_whole_texts: bool,
    allowed: Vec<TokenId>,
    refused: Vec<TokenId>,
    tried_escapes: Vec<NodeIndex>,
}

impl Masker<'_, '_, '_> {
    pub(super) fn checked_inside(
        &mut self,
        state: &State,
        text: &Text,
        table: Option<&TextTable>,
    ) -> Result<()> {
        let trie = table.map_or(self.machine.vocabulary().trie(), |table| &table.inside);
        let (path, allowed, refused, tried_escapes) = Default::default();
        let mut walk = KnownWalk {
            state,
            trie,
            path,
            only_whole_texts: false,
            allowed,
            refused,
            tried_escapes,
        };
        if self.judge.has_budget() {
            return self.inside_under_budget(walk, text, table);
        }
        if !self.refuse_exhausted(&mut walk, text)? {
            let known = state.frame.earlier_texts(&self.reader.rules, text).map(|text| &text[..]);
            self.try_known(&mut walk, text, known.collect())?;
        }
        // With no budget, a known text can only take tokens away.
        self.allow_except(walk.refused, |masker| masker.ordinary_inside(state, text, table))
    }

    /// PERF: in a plain unique array, finds the same tokens as [`Masker::try_known`] without
    /// reading the items that exhaust no prefix. `false` if the array is not that plain.
    fn refuse_exhausted(&mut self, walk: &mut KnownWalk<'_>, text: &Text) -> Result<bool> {
        let (frame, trie) = (&walk.state.frame, walk.trie);
        let Some(exhausted) = ExhaustedPrefixes::of(self.reader, frame)? else { return Ok(false) };
        // In a mix of the two, what is exhausted would depend on how the text has been spelt.
        let set = self.reader.rules.value_set(frame.candidates[0].values);
        if !text.decoder.is_idle() || set.literals.is_some() && !set.lexemes.is_empty() {
            return Ok(false);
        }
        let written = [b"\"", &*canonical(text.decoded())].concat();
        for (rest, shortest) in exhausted.after(&written) {
            let mut parent = Trie::ROOT;
            for (length, node) in (1..).zip(leading_nodes(trie, rest).map(Some).chain([None])) {
                // A needless escape could also lead to an exhausted prefix. Few tokens have one.
                if let Some(escape) = trie.child(parent, b'\\').filter(|_| !text.runs.is_empty()) {
                    walk.path = [&rest[..length - 1], b"\\"].concat();
                    self.refuse_dead_escapes(walk, escape)?;
                }
                let Some(node) = node else { break };
                walk.refused.extend(trie.values(node).iter().filter(|_| length >= shortest));
                parent = node;
            }
        }
        Ok(true)
    }

    /// Tries the tokens at and below `node`, unless that has been done.
    fn refuse_dead_escapes(&mut self, walk: &mut KnownWalk<'_>, node: NodeIndex) -> Result<()> {
        let below = walk.trie.subtree_values(node);
        if walk.tried_escapes.contains(&node) {
            return Ok(());
        }
        walk.tried_escapes.push(node);
        let live = match self.judge.after(walk.state, &walk.path)? {
            None => Vec::new(),
            Some(escaping) => self.collect(|masker| {
                masker.out.allow_all(walk.trie.values(node));
                masker.try_each(&escaping, walk.trie, node)
            })?,
        };
        walk.refused.extend(below.iter().filter(|token| !live.contains(token)));
        Ok(())
    }

    fn inside_under_budget(
        &mut self,
        mut walk: KnownWalk<'_>,
        text: &Text,
        table: Option<&TextTable>,
    ) -> Result<()> {
        let (rules, state) = (&self.reader.rules, walk.state);
        let summarise = |masker: &mut Self| {
            text.runs
                .iter()
                .map(|run| masker.ending_after_text(state, text, run))
                .collect::<Result<Vec<_>>>()
        };
        let (afters, made_up) = self.watching_endings(summarise)?;
        let is_free = |run: &Run| rules.lexeme(run.lexeme).is_free(&run.state);
        if text.is_compared && !text.runs.is_empty() {
            let (prefix, frame) = (text.decoded(), &state.frame);
            let earlier = frame.earlier_texts(rules, text).chain(made_up.starting_with(prefix));
            let mut known: Vec<&[u8]> = earlier.map(|text| &text[..]).collect();
            for rule in
                frame.candidates.iter().filter(|_| text.is_key).map(|it| rules.object(it.rule))
            {
                known.extend(
                    rule.named_starting_with(prefix).iter().map(|&it| rule.key(it).as_bytes()),
                );
            }
            // The ending of a free text closes it at once.
            walk.only_whole_texts = text.runs.iter().all(is_free);
            self.try_known(&mut walk, text, known)?;
        }
        let mut is_covered = false;
        self.allow_except(walk.refused, |masker| {
            for (run, after) in text.runs.iter().zip(&afters) {
                if let Some(after) = after {
                    is_covered |= masker.run_under_budget(run, after, table)? && is_free(run);
                }
            }
            Ok(())
        })?;
        self.out.allow_all(&walk.allowed);
        if is_covered { Ok(()) } else { self.along_literals(state, text, walk.trie) }
    }

    /// What a placeholder's ending has from its closing quote on.
    fn ending_after_text(
        &mut self,
        state: &State,
        text: &Text,
        run: &Run,
    ) -> Result<Option<Summary>> {
        let (mut own, lexeme) = (Vec::new(), self.reader.rules.lexeme(run.lexeme));
        lexeme.ending_in(self.machine.vocabulary(), &run.state, &mut own)?;
        let placeholder = self.judge.placeholder_for(&text.only_in(run));
        let summary = self.judge.summarise(state.with_text(placeholder))?;
        Ok(summary.map(|whole| Summary { head: whole.head[own.len()..].into(), ..whole }))
    }

    /// Allows a run's tokens after which its own ending, and then `after`, fit. Says whether that
    /// is known to be all of them.
    fn run_under_budget(
        &mut self,
        run: &Run,
        after: &Summary,
        table: Option<&TextTable>,
    ) -> Result<bool> {
        let (vocabulary, lexeme) =
            (self.machine.vocabulary(), self.reader.rules.lexeme(run.lexeme));
        let Some(budget) = self.judge.budget() else { return Ok(false) };
        let spare = budget.room().checked_sub(after.tokens(budget));
        let covers = |tokens: Option<usize>| tokens.is_some() && tokens <= spare;
        if covers(lexeme.ending_tokens_anywhere(vocabulary))
            || table.is_none()
                && spare.is_some()
                && covers(lexeme.ending_tokens_after_token(vocabulary, &run.state)?)
        {
            return self.inside_run(run, table).map(|()| true);
        }
        // Even an empty ending of the text leaves these.
        if after.later_tokens >= budget.room() {
            return Ok(false);
        }
        let mut check = EndingCheck { lexeme, after, budget, answers: FxHashMap::default() };
        let Some(table) = table else {
            lexeme
                .allow_inside_where(vocabulary, &run.state, self.out.mask(), |it| check.fits(it))?;
            return Ok(false);
        };
        let mut tokens = Vec::new();
        check.collect(&run.state, &table.inside, Trie::ROOT, &mut tokens)?;
        self.out.allow_all(&tokens);
        Ok(false)
    }

    fn try_known(
        &mut self,
        walk: &mut KnownWalk<'_>,
        text: &Text,
        mut known: Vec<&[u8]>,
    ) -> Result<()> {
        known.retain(|whole| text.rest(whole).is_some());
        if known.len() > 64 {
            announce_slow_work();
        }
        known.sort_unstable();
        known.dedup();
        if known.is_empty() { Ok(()) } else { self.try_known_below(walk, text, &known, Trie::ROOT) }
    }

    /// `text` is as the bytes on the way to `node` leave it, and may become each of `known`.
    fn try_known_below(
        &mut self,
        walk: &mut KnownWalk<'_>,
        text: &Text,
        known: &[&[u8]],
        node: NodeIndex,
    ) -> Result<()> {
        let (trie, length) = (walk.trie, text.decoded().len());
        if !text.decoder.is_idle() {
            // A character that has been begun can go on in several spellings.
            return trie
                .children(node)
                .try_for_each(|(byte, child)| self.try_known_at(walk, text, known, byte, child));
        }
        for alike in known.chunk_by(|a, b| a.get(length) == b.get(length)) {
            if let Some(&byte) = alike[0].get(length).filter(|&&byte| byte != b'\\')
                && let Some(child) = trie.child(node, byte)
            {
                self.try_known_at(walk, text, alike, byte, child)?;
            }
        }
        trie.child(node, b'\\')
            .map_or(Ok(()), |child| self.try_known_at(walk, text, known, b'\\', child))
    }

    fn try_known_at(
        &mut self,
        walk: &mut KnownWalk<'_>,
        before: &Text,
        known: &[&[u8]],
        byte: u8,
        node: NodeIndex,
    ) -> Result<()> {
        let mut text = before.clone();
        if byte == b'"' && text.decoder.is_idle() || !text.push(&self.reader.rules, byte)? {
            return Ok(());
        }
        let narrowed: Vec<&[u8]>;
        let known = if before.decoder.is_idle() && text.decoder.is_idle() {
            known
        } else {
            narrowed = known.iter().copied().filter(|whole| text.rest(whole).is_some()).collect();
            &narrowed
        };
        let Some(shortest) = known.first() else { return Ok(()) };
        walk.path.push(byte);
        let is_ordinary = walk.only_whole_texts
            && text.decoder.is_idle()
            && shortest.len() > text.decoded().len();
        let tokens = walk.trie.values(node);
        if !tokens.is_empty() && !is_ordinary {
            match self.judge.takes(walk.state, &walk.path)? {
                true => walk.allowed.extend_from_slice(tokens),
                false => walk.refused.extend_from_slice(tokens),
            }
        }
        if walk.trie.height(node) > 0 {
            self.try_known_below(walk, &text, known, node)?;
        }
        walk.path.pop();
        Ok(())
    }
}

/// Whether a lexeme's own ending fits, with what comes after the text.
struct EndingCheck<'a, 'b> {
    lexeme: &'a Lexeme,
    after: &'a Summary,
    budget: &'a mut Budget<'b>,
    /// By the lexeme's ending, which many states share.
    answers: FxHashMap<Vec<u8>, bool>,
}

impl EndingCheck<'_, '_> {
    fn fits(&mut self, state: &LexemeState) -> Result<bool> {
        let mut own = Vec::new();
        self.lexeme.ending_in(self.budget.vocabulary(), state, &mut own)?;
        Ok(*self.answers.entry(own).or_insert_with_key(|own| {
            self.budget.holds_text(&[own, &self.after.head[..]].concat(), self.after.later_tokens)
        }))
    }

    /// Adds the tokens below `node` that stay in the lexeme and fit.
    fn collect(
        &mut self,
        state: &LexemeState,
        trie: &Trie,
        node: NodeIndex,
        out: &mut Vec<TokenId>,
    ) -> Result<()> {
        for (byte, child) in trie.children_in(node, &self.lexeme.next_bytes(state)?) {
            let Some(next) = self.lexeme.step(state, byte)? else { continue };
            // If the text can close after each of the tokens from here on, they all end alike.
            let are_alike = self.lexeme.accepts_any_text(&next, trie.height(child))
                && trie.bytes_below(child).is_subset(&VERBATIM);
            let tokens = if are_alike { trie.subtree_values(child) } else { trie.values(child) };
            if !tokens.is_empty() && self.fits(&next)? {
                out.extend_from_slice(tokens);
            }
            if !are_alike && trie.height(child) > 0 {
                self.collect(&next, trie, child, out)?;
            }
        }
        Ok(())
    }
}
