//! Finds the tokens that a state takes, by asking the machine about the entries of [`Tables`].
//!
//! The result is always exactly the tokens whose bytes all advance.

mod builder;
mod closers;
mod delicate;
mod inside;
mod openings;
mod tables;
mod value;

use std::sync::OnceLock;

pub(super) use self::openings::Openings;
use self::tables::{Gap, Tokens};
pub(super) use self::tables::{Reach, Tables};
use super::spelling::{Blank, Line, Spacing, WHITESPACE};
use super::state::{Kind, Mode, State};
use super::{Machine, Schema};
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::Budget;
use crate::vocabulary::trie::{NodeIndex, Trie};
use crate::{TokenId, Vocabulary};

pub(super) fn fill(
    machine: &Machine,
    state: &State,
    vocabulary: &Vocabulary,
    mask: &mut Mask<'_>,
    budget: Option<&mut Budget<'_>>,
) -> Result<()> {
    let (schema, tables) = (&*machine.schema, &*machine.tables);
    let mut filler = Filler { machine, schema, tables, vocabulary, mask, budget, staged: None };
    match &state.mode {
        Mode::Key(text) | Mode::String(text) => filler.current_text(state, text),
        Mode::Word(..) => filler.walk(state, vocabulary.trie(), Trie::ROOT),
        Mode::Number(numeral) => {
            let scalars =
                if numeral.has_digits() { &tables.after_digit } else { &tables.after_sign };
            filler.scalars(state, numeral, scalars)?;
            let mut finished = state.clone();
            match schema.finish_number(&mut finished) && schema.can_differ(&finished)? {
                true => filler.gap(&finished, &tables.gap),
                false => Ok(()),
            }
        }
        _ if state.blank == Blank::default() => filler.gap(state, &tables.gap),
        _ => filler.gap_after_whitespace(state),
    }
}

pub(super) fn takes_any_text(schema: &Schema, state: &State, bytes: usize) -> bool {
    let (rules, frame) = (&schema.rules, &state.frame);
    let Some(text) = state.text().filter(|text| text.decoder.is_idle()) else { return false };
    let is_open = |thread: &super::state::Thread| {
        let rule = rules.object(thread.rule);
        rule.is_open && rule.region_members().all(|it| thread.offers(rule, frame.count, it.0))
    };
    let may_run_out = schema.has_twins(state) || text.is_key && frame.may_exhaust_keys();
    text.is_key && frame.threads.iter().any(is_open)
        || text.runs.iter().any(|run| {
            let lexeme = rules.lexeme(run.lexeme);
            lexeme.takes_any_text(&run.state, bytes) && (lexeme.is_endless() || !may_run_out)
        })
}

pub(super) fn is_text_settled(schema: &Schema, state: &State, bytes: usize) -> bool {
    let Some(text) = state.text() else { return false };
    let accepts = |run: &super::text::Run| {
        schema.rules.lexeme(run.lexeme).accepts_any_text(&run.state, bytes)
    };
    !text.is_key
        && !text.may_be_literal
        && state.frame.record.is_none()
        && text.runs.iter().all(accepts)
}

struct Filler<'a, 'm, 'b> {
    machine: &'a Machine,
    schema: &'a Schema,
    tables: &'a Tables,
    vocabulary: &'a Vocabulary,
    mask: &'a mut Mask<'m>,
    budget: Option<&'a mut Budget<'b>>,
    /// If present, tokens go here instead of into the mask.
    staged: Option<Staged>,
}

struct Staged {
    tokens: Vec<TokenId>,
    /// If present, the sets that have a row are kept whole here.
    wide: Option<Vec<Tokens>>,
}

impl Filler<'_, '_, '_> {
    #[inline]
    fn allow_all(&mut self, tokens: &[TokenId]) {
        match &mut self.staged {
            Some(staged) => staged.tokens.extend_from_slice(tokens),
            None if tokens.is_empty() => {}
            None => self.mask.allow_all(tokens),
        }
    }

    #[inline]
    fn allow(&mut self, tokens: &Tokens) {
        match (&tokens.row, &mut self.staged) {
            (Some(row), None) => self.mask.allow_words(row),
            (Some(_), Some(Staged { wide: Some(wide), .. })) => wide.push(tokens.clone()),
            _ => self.allow_all(&tokens.list),
        }
    }

    /// The tokens that `fill` would allow.
    fn stage(&mut self, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<TokenId>> {
        Ok(self.stage_in(Staged { tokens: Vec::with_capacity(240), wide: None }, fill)?.tokens)
    }

    /// The tokens in `slot`, which `find` gives the first time.
    #[inline]
    fn kept<'s>(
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

    fn stage_in(
        &mut self,
        staged: Staged,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Staged> {
        let outer = self.staged.replace(staged);
        let result = fill(self);
        let staged = std::mem::replace(&mut self.staged, outer);
        result.map(|()| staged.unwrap_or(Staged { tokens: Vec::new(), wide: None }))
    }

    #[inline]
    fn fits(&mut self, state: &State) -> Result<bool> {
        Budget::permits(self.budget.as_deref_mut(), self.machine, state)
    }

    /// Runs `fill`, without the budget if that has room for the `bound` on its endings.
    #[inline]
    fn unless_covered(
        &mut self,
        state: &State,
        bound: impl FnOnce(&Machine, &State, &Vocabulary) -> Option<usize>,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (machine, vocabulary) = (self.machine, self.vocabulary);
        let idle = self.budget.take_if(|budget| budget.covers(bound(machine, state, vocabulary)));
        let result = fill(self);
        if idle.is_some() {
            self.budget = idle;
        }
        result
    }

    #[inline]
    fn after(&self, state: &State, bytes: &[u8]) -> Result<Option<State>> {
        let mut next = state.clone();
        Ok(self.machine.advance_all(&mut next, bytes)?.then_some(next))
    }

    /// Whether a token that has `bytes` left is allowed.
    fn takes(&mut self, state: &State, bytes: &[u8]) -> Result<bool> {
        self.after(state, bytes)?.map_or(Ok(false), |next| self.fits(&next))
    }

    /// Steps through every token below `node`.
    fn walk(&mut self, state: &State, trie: &Trie, node: NodeIndex) -> Result<()> {
        for (byte, child) in trie.children_in(node, &self.schema.next_bytes(state)?) {
            let Some(next) = self.after(state, &[byte])? else { continue };
            if !trie.values(child).is_empty() && self.fits(&next)? {
                self.allow_all(trie.values(child));
            }
            if trie.height(child) > 0 {
                self.walk(&next, trie, child)?;
            }
        }
        Ok(())
    }

    fn gap(&mut self, state: &State, gap: &Gap) -> Result<()> {
        if self.machine.forbids_whitespace(state) {
            return self.gap_without_padding(state, gap);
        }
        self.unless_covered(state, Machine::bound_after_one_token, |filler| {
            filler.padded_gap(state, gap)
        })
    }

    fn gap_without_padding(&mut self, state: &State, gap: &Gap) -> Result<()> {
        let mut tokens = self.stage(|filler| filler.padded_gap(state, gap))?;
        tokens.retain(|&token| {
            let text = self.vocabulary.text(token).unwrap_or_default();
            let outermost =
                if matches!(state.mode, Mode::After) { text.last() } else { text.first() };
            outermost.is_some_and(|&byte| !WHITESPACE.contains(byte))
        });
        self.allow_all(&tokens);
        Ok(())
    }

    #[inline]
    fn padded_gap(&mut self, state: &State, gap: &Gap) -> Result<()> {
        if !gap.ends.list.is_empty() && self.fits(state)? {
            self.allow(&gap.ends);
        }
        self.beyond_gap(state, gap)
    }

    fn beyond_gap(&mut self, state: &State, gap: &Gap) -> Result<()> {
        let closer: &[u8] = if state.frame.kind == Kind::Array { b"]" } else { b"}" };
        let (symbols, takes_text): (&[u8], _) = match (&state.mode, state.frame.kind) {
            (Mode::Value, _) => return self.value(state, gap),
            (Mode::After, Kind::Root) => return Ok(()),
            (Mode::After, Kind::Array) => (b",]", false),
            (Mode::After, _) => (b",}", false),
            (Mode::Colon, _) => (b":", false),
            (Mode::Opened, Kind::Array) => {
                let mut item = state.clone();
                if self.schema.start_item(&mut item)? {
                    self.value(&item, gap)?;
                }
                (closer, false)
            }
            (Mode::Opened, _) => (closer, true),
            _ => (b"", true),
        };
        self.edges(state, gap, |symbol| symbols.contains(&symbol))?;
        if takes_text { self.opening_quote(state, gap) } else { Ok(()) }
    }

    #[inline]
    fn edges(&mut self, state: &State, gap: &Gap, is_likely: impl Fn(u8) -> bool) -> Result<()> {
        for (symbol, inner) in gap.edges.iter().filter(|edge| is_likely(edge.0)) {
            if let Some(next) = self.after(state, &[*symbol])? {
                self.gap(&next, inner)?;
            }
        }
        Ok(())
    }

    fn opening_quote(&mut self, state: &State, gap: &Gap) -> Result<()> {
        let Some(table) = &gap.text else { return Ok(()) };
        let Some(opened) = self.after(state, b"\"")? else { return Ok(()) };
        let Some(text) = opened.text() else { return Ok(()) };
        self.unless_covered(&opened, Machine::bound_here, |filler| {
            filler.inside_new_text(&opened, text, table)
        })?;
        self.closers(&opened, text, table)
    }

    /// As [`Filler::gap`] at the top level, where the run of whitespace has begun and is capped.
    fn gap_after_whitespace(&mut self, state: &State) -> Result<()> {
        let (tables, vocabulary, blank) = (self.tables, self.vocabulary, state.blank);
        let spacing @ Spacing::Bounded(most) = self.schema.spacing else { return Ok(()) };
        let room = most - blank.bytes;
        let is_spaced = |&token: &TokenId| {
            vocabulary.text(token).and_then(|t| spacing.skip(blank, t)).is_some()
        };
        // The tables have skipped each token's own whitespace.
        let fresh = State::new(state.frame.clone(), state.mode.clone());
        if tables.longest_lead.bytes <= room
            && [tables.longest_lead.line, blank.line].contains(&Line::Unbroken)
        {
            self.beyond_gap(&fresh, &tables.gap)?;
        } else {
            let mut tokens = self.stage(|filler| filler.beyond_gap(&fresh, &tables.gap))?;
            tokens.retain(is_spaced);
            self.allow_all(&tokens);
        }
        if self.fits(state)? {
            let [unbroken, broken] = tables.blanks.each_ref().map(|blanks| {
                &blanks.tokens[..blanks.lengths.partition_point(|&length| length <= room)]
            });
            self.allow_all(unbroken);
            match blank.line {
                Line::Unbroken => self.allow_all(broken),
                Line::AfterReturn => {
                    self.allow_all(&broken.iter().copied().filter(is_spaced).collect::<Vec<_>>())
                }
                Line::Broken => {}
            }
        }
        Ok(())
    }
}
