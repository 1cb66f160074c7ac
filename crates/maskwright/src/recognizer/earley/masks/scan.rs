//! Runs tokens through one terminal, with no stack at all.
//!
//! For `NAME ::= [a-z]+`, which `(` or a space may follow:
//!
//! | Token | Outcome |
//! |---|---|
//! | `print` | allowed: it stays inside the terminal |
//! | `f(x` | undecided: it has the remainder `(x` |
//! | `f!`, `(` | refused |
//!
//! This is the only place where the vocabulary's trie is walked for an ordinary mask.

use std::ops::Range;
use std::sync::Arc;

use super::allowed::Allowed;
use super::remainders::Remainder;
use super::run::Run;
use super::vocabulary::VocabularyTables;
use crate::TokenId;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::recognizer::earley::binding::Binding;
use crate::recognizer::earley::lexer::{Lexer, LexerId, LexerState};
use crate::recognizer::earley::store::{Input, Memo, Tab, Usage};
use crate::recognizer::earley::utf8::MOST_BYTES_LEFT;
use crate::recognizer::network::ASCII;
use crate::recognizer::network::analysis::add;
use crate::vocabulary::trie::{NodeIndex, Trie};

pub(super) struct Scanned {
    pub allowed: Option<Arc<Allowed>>,
    /// The longest way to the terminal's end after an allowed token.
    pub distance: u32,
    pub remainders: Vec<Remainder>,
}

/// What was found at and below a node of the trie, in a state of the lexer.
///
/// A terminal can have a hundred states that all lead to one loop, as a name that is not a keyword
/// does. Their scans differ only in the first byte, so they share what lies below it.
pub(super) type Subtrees = Memo<(NodeIndex, LexerId), Findings>;

#[derive(Default)]
pub(super) struct Findings {
    /// Stretches of the trie's list of tokens, in which a subtree is one stretch.
    allowed: Vec<Range<u32>>,
    distance: u32,
    remainders: Vec<Remainder>,
}

pub(super) struct Scan<'a> {
    binding: &'a Binding,
    lexer: &'a Lexer,
    trie: &'a Trie,
    usage: &'a Usage,
    subtrees: &'a Subtrees,
    work: Tab<'a>,
    from: &'a LexerState,
    /// The bytes that may come after the terminal.
    follow: ByteSet,
    /// The offset in each token at which reading began. The terminal cannot end just there: the
    /// parser has stepped over a terminal that may be empty, or has ended this one already.
    start: usize,
    /// The places on the current path at which the terminal may have ended.
    ends: Vec<End>,
    found: Findings,
}

struct End {
    offset: u16,
    next_byte: u8,
}

impl<'a> Scan<'a> {
    pub fn new(
        binding: &'a Binding,
        lexer: &'a Lexer,
        usage: &'a Usage,
        subtrees: &'a Subtrees,
        from: &'a LexerState,
    ) -> Self {
        Self {
            binding,
            lexer,
            trie: binding.vocabulary.trie(),
            usage,
            subtrees,
            work: usage.tab(),
            from,
            follow: binding.network.facts(from.symbol).follow,
            start: 0,
            ends: Vec::new(),
            found: Findings::default(),
        }
    }

    /// Reads every text token from its first byte.
    pub fn whole_tokens(mut self) -> Result<Scanned> {
        let Some(run) = Run::find(self.binding, self.lexer, self.from)? else {
            self.children(Trie::ROOT, 0, self.from, None)?;
            return self.finish(None);
        };
        self.found.distance = run.distance;
        self.children(Trie::ROOT, 0, self.from, Some(&run))?;
        let mut words = vec![0; self.binding.vocabulary.mask_words()];
        run.allow(self.binding, &mut Mask::new(&mut words))?;
        self.finish(Some(words))
    }

    pub fn remainders<'r>(mut self, all: impl Iterator<Item = &'r Remainder>) -> Result<Scanned> {
        'remainders: for remainder in all {
            let (node, depth) = (remainder.node, remainder.depth.into());
            self.start = remainder.start.into();
            self.ends.clear();
            self.work.add_ticks(1)?;
            // PERF: most have only their first byte before the node, and need no token's bytes.
            let bytes = match depth - self.start {
                1 => std::slice::from_ref(&remainder.first_byte),
                _ => &remainder.path(&self.binding.vocabulary)[self.start..],
            };
            let (mut id, mut state) = (0, self.from);
            for (offset, &byte) in (self.start..).zip(bytes) {
                if self.bytes_after_end(state, offset).contains(byte) {
                    self.ends.push(End { offset: offset as u16, next_byte: byte });
                }
                let Some(next) = self.lexer.step(state, Input::Text, byte)? else {
                    self.leave_undecided(node, depth);
                    continue 'remainders;
                };
                (id, state) = (next, self.lexer.state(next));
            }
            self.visit_once(node, depth, id)?;
        }
        self.finish(None)
    }

    /// The bytes that may come next if the terminal ends in `state`.
    #[inline]
    fn bytes_after_end(&self, state: &LexerState, offset: usize) -> ByteSet {
        match state.ends_unless {
            Some(unless) if offset > self.start => self.follow & !unless,
            _ => ByteSet::EMPTY,
        }
    }

    /// [`Scan::visit`], remembered for other scans if the subtree is large.
    fn visit_once(&mut self, node: NodeIndex, depth: usize, id: LexerId) -> Result<()> {
        const LARGE: usize = 16;
        // If the terminal may have ended above the node, the remainders depend on where.
        if !self.ends.is_empty() || self.trie.subtree_values(node).len() < LARGE {
            return self.visit(node, depth, self.lexer.state(id));
        }
        let below = self.subtrees.get(&(node, id), || {
            let so_far = std::mem::take(&mut self.found);
            self.visit(node, depth, self.lexer.state(id))?;
            self.work.pay()?;
            let below = std::mem::replace(&mut self.found, so_far);
            self.usage.grow(128 + 12 * (below.allowed.capacity() + below.remainders.capacity()));
            Ok(below)
        })?;
        self.found.allowed.extend_from_slice(&below.allowed);
        self.found.remainders.extend_from_slice(&below.remainders);
        self.found.distance = self.found.distance.max(below.distance);
        Ok(())
    }

    /// The bytes up to `node` have led to `state`.
    fn visit(&mut self, node: NodeIndex, depth: usize, state: &'a LexerState) -> Result<()> {
        if self.trie.height(node) == 0 {
            self.allow(self.trie.values(node), state.distance);
            return Ok(());
        }
        if let Some(distance) = self.loop_takes_all_below(node, state)? {
            self.allow(self.trie.subtree_values(node), distance.max(state.distance));
            return Ok(());
        }
        self.allow(self.trie.values(node), state.distance);
        self.children(node, depth, state, None)
    }

    /// If so, gives the longest way to the terminal's end after any of those tokens.
    #[inline]
    fn loop_takes_all_below(&self, node: NodeIndex, state: &LexerState) -> Result<Option<u32>> {
        let Some(widest) = self.lexer.widest_loop(state)? else { return Ok(None) };
        if self.trie.height(node) > widest.most_rounds {
            return Ok(None);
        }
        let below = self.trie.bytes_below(node);
        if below.is_subset(&widest.ascii) {
            return Ok(Some(widest.distance));
        }
        let is_plain = (*below & ASCII).is_subset(&widest.ascii)
            && self.binding.plain_subtrees.get(&widest.class).is_some_and(|p| p.contains(node));
        Ok(is_plain.then(|| add(widest.distance, MOST_BYTES_LEFT)))
    }

    /// `run` is given while the bytes up to `node` are all in it.
    fn children(
        &mut self,
        node: NodeIndex,
        depth: usize,
        state: &'a LexerState,
        run: Option<&Run>,
    ) -> Result<()> {
        let (trie, after_end) = (self.trie, self.bytes_after_end(state, depth));
        // If the terminal may have ended earlier, any byte may be part of a remainder.
        let wanted = if self.ends.is_empty() { state.next_bytes | after_end } else { ByteSet::ALL };
        self.work.add_ticks(1 + trie.children(node).len() / 8)?;
        for (byte, child) in trie.children_in(node, &wanted) {
            let run = run.filter(|run| run.bytes.contains(byte) && run.decides(depth + 1));
            if let Some(run) = run
                && trie.bytes_below(child).is_subset(&run.bytes)
                && run.decides(depth + 1 + trie.height(child))
            {
                continue;
            }
            let ends_before = self.ends.len();
            if after_end.contains(byte) {
                self.ends.push(End { offset: depth as u16, next_byte: byte });
            }
            match self.lexer.step(state, Input::Text, byte)? {
                None => self.leave_undecided(child, depth + 1),
                Some(next) if run.is_some() => {
                    self.children(child, depth + 1, self.lexer.state(next), run)?;
                }
                Some(next) if depth == 0 => self.visit_once(child, 1, next)?,
                Some(next) => self.visit(child, depth + 1, self.lexer.state(next))?,
            }
            self.ends.truncate(ends_before);
        }
        Ok(())
    }

    /// The terminal refuses the tokens at and below `node`, but may have ended on the way.
    #[inline]
    fn leave_undecided(&mut self, node: NodeIndex, depth: usize) {
        self.found.remainders.extend(self.ends.iter().map(|end| Remainder {
            first_byte: end.next_byte,
            node,
            start: end.offset,
            depth: depth as u16,
        }));
    }

    #[inline]
    fn allow(&mut self, tokens: &[TokenId], distance: u32) {
        let all = self.trie.subtree_values(Trie::ROOT);
        let Some(start) = tokens.first().and_then(|first| all.element_offset(first)) else {
            return;
        };
        self.found.distance = self.found.distance.max(distance);
        let stretch = start as u32..(start + tokens.len()) as u32;
        match self.found.allowed.last_mut() {
            Some(last) if last.end == stretch.start => last.end = stretch.end,
            _ => self.found.allowed.push(stretch),
        }
    }

    fn finish(mut self, bitmask_so_far: Option<Vec<u32>>) -> Result<Scanned> {
        let (vocabulary, all) = (&self.binding.vocabulary, self.trie.subtree_values(Trie::ROOT));
        let count: usize = self.found.allowed.iter().map(Range::len).sum();
        self.work.add_ticks(8 + self.found.remainders.len() + count / 64)?;
        self.work.pay()?;
        let stretches = self
            .found
            .allowed
            .iter()
            .map(|stretch| &all[stretch.start as usize..stretch.end as usize]);
        let allowed = if count == 0 && bitmask_so_far.is_none() {
            None
        } else if bitmask_so_far.is_none() && count > all.len() / 2 {
            Some(Allowed::of_bitmask(self.all_but_the_gaps()))
        } else if bitmask_so_far.is_some() || Allowed::is_many(count, vocabulary.mask_words()) {
            let mut words = bitmask_so_far.unwrap_or_else(|| vec![0; vocabulary.mask_words()]);
            stretches.flatten().for_each(|token| words[(token >> 5) as usize] |= 1 << (token & 31));
            Some(Allowed::of_bitmask(words))
        } else {
            Some(Allowed::of(stretches.flatten().copied().collect(), vocabulary.mask_words()))
        };
        self.usage.grow(allowed.as_ref().map_or(0, |allowed| allowed.own_bytes()));
        Ok(Scanned { allowed, distance: self.found.distance, remainders: self.found.remainders })
    }

    /// PERF: inside a string nearly every token is allowed, and clearing the rest is quicker.
    fn all_but_the_gaps(&mut self) -> Vec<u32> {
        let all = self.trie.subtree_values(Trie::ROOT);
        let mut words = VocabularyTables::of(&self.binding.vocabulary).all_text.to_vec();
        self.found.allowed.sort_by_key(|stretch| stretch.start);
        self.found.allowed.push(all.len() as u32..all.len() as u32);
        let mut covered = 0;
        for stretch in &self.found.allowed {
            for token in all.get(covered..stretch.start as usize).unwrap_or_default() {
                words[(token >> 5) as usize] &= !(1 << (token & 31));
            }
            covered = covered.max(stretch.end as usize);
        }
        words
    }
}
