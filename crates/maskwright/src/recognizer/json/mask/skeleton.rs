//! The tokens of a state between JSON tokens, or what is left of tokens that have got there.
//!
//! The walk follows the reader down a [`Skeleton`]. After a value in an array it reads `,`, which
//! allows `,` and `,\n` together, and then goes on to the tokens that start the next item.

use super::Masker;
use super::tables::Skeleton;
use crate::TokenId;
use crate::base::error::Result;
use crate::recognizer::Recognizer;
use crate::recognizer::json::read::{Container, Mode, State};
use crate::recognizer::json::spelling::{Line, Spacing, WHITESPACE};

impl Masker<'_, '_, '_> {
    pub(super) fn skeleton(&mut self, state: &State, skeleton: &Skeleton) -> Result<()> {
        if self.machine.forbids_whitespace(state) {
            return self.without_outer_whitespace(state, skeleton);
        }
        self.unless_covered(
            |machine| machine.bound_after_one_token(state, machine.vocabulary()),
            |masker| masker.with_whitespace(state, skeleton),
        )
    }

    #[inline]
    fn with_whitespace(&mut self, state: &State, skeleton: &Skeleton) -> Result<()> {
        // Whitespace changes nothing that an ending depends on.
        if !skeleton.ends.list.is_empty() && self.judge.fits(state)? {
            self.out.allow(&skeleton.ends);
        }
        self.past_whitespace(state, skeleton)
    }

    /// Before or after the whole value of a bare machine. The tables have skipped all whitespace,
    /// so the tokens that have some on the outside are taken out again.
    fn without_outer_whitespace(&mut self, state: &State, skeleton: &Skeleton) -> Result<()> {
        let mut tokens = self.collect(|masker| masker.with_whitespace(state, skeleton))?;
        tokens.retain(|&token| {
            let text = self.machine.vocabulary().text(token).unwrap_or_default();
            let outermost =
                if matches!(state.mode, Mode::AfterValue) { text.last() } else { text.first() };
            outermost.is_some_and(|&byte| !WHITESPACE.contains(byte))
        });
        self.out.allow_all(&tokens);
        Ok(())
    }

    fn past_whitespace(&mut self, state: &State, skeleton: &Skeleton) -> Result<()> {
        match (&state.mode, state.frame.container) {
            (Mode::BeforeValue, _) => self.value(state, skeleton),
            (Mode::AfterValue, Container::None) => Ok(()),
            (Mode::AfterValue, Container::Array) => {
                self.edges(state, skeleton, |it| b",]".contains(&it))
            }
            (Mode::AfterValue, _) => self.edges(state, skeleton, |symbol| b",}".contains(&symbol)),
            (Mode::BeforeColon, _) => self.edges(state, skeleton, |symbol| symbol == b':'),
            (Mode::Opened, Container::Array) => {
                let mut item = state.clone();
                if self.reader.start_item(&mut item)? {
                    self.value(&item, skeleton)?;
                }
                self.edges(state, skeleton, |symbol| symbol == b']')
            }
            (Mode::Opened, _) => {
                self.edges(state, skeleton, |symbol| symbol == b'}')?;
                self.opening_quote(state, skeleton)
            }
            _ => self.opening_quote(state, skeleton),
        }
    }

    /// `is_likely` only spares asking the reader about symbols that it is sure to refuse.
    #[inline]
    pub(super) fn edges(
        &mut self,
        state: &State,
        skeleton: &Skeleton,
        is_likely: impl Fn(u8) -> bool,
    ) -> Result<()> {
        for edge in skeleton.edges.iter().filter(|edge| is_likely(edge.symbol)) {
            if let Some(next) = self.judge.after(state, &[edge.symbol])? {
                self.skeleton(&next, &edge.rest)?;
            }
        }
        Ok(())
    }

    pub(super) fn opening_quote(&mut self, state: &State, skeleton: &Skeleton) -> Result<()> {
        let Some(table) = &skeleton.text else { return Ok(()) };
        let Some(opened) = self.judge.after(state, b"\"")? else { return Ok(()) };
        let Some(text) = opened.text() else { return Ok(()) };
        self.inside_text(&opened, text, Some(table))?;
        self.closing_text(&opened, text, table)
    }

    /// As [`Masker::skeleton`] for whole tokens, where a run of whitespace has begun and is capped.
    pub(super) fn skeleton_after_whitespace(&mut self, state: &State) -> Result<()> {
        let (tables, vocabulary, run) =
            (self.machine.tables(), self.machine.vocabulary(), state.whitespace);
        let spacing @ Spacing::Bounded(most) = self.reader.spacing else { return Ok(()) };
        let room = most - run.bytes;
        let extends_run = |&token: &TokenId| {
            vocabulary.text(token).and_then(|text| spacing.skip(run, text)).is_some()
        };
        // The tables have skipped each token's own whitespace, as if there were none before it.
        let fresh = State::new(state.frame.clone(), state.mode.clone());
        let lead = tables.longest_lead;
        if lead.bytes <= room && [lead.line, run.line].contains(&Line::Unbroken) {
            self.past_whitespace(&fresh, &tables.skeleton)?;
        } else {
            let mut tokens =
                self.collect(|masker| masker.past_whitespace(&fresh, &tables.skeleton))?;
            tokens.retain(extends_run);
            self.out.allow_all(&tokens);
        }
        if self.judge.fits(state)? {
            self.out.allow_all(tables.spaces.up_to(room));
            let line_breaks = tables.line_breaks.up_to(room);
            match run.line {
                Line::Unbroken => self.out.allow_all(line_breaks),
                // Only a line feed can follow, as the second half of the same break.
                Line::AfterReturn => {
                    self.out.allow_all(&Vec::from_iter(
                        line_breaks.iter().copied().filter(extends_run),
                    ));
                }
                Line::Broken => {}
            }
        }
        Ok(())
    }
}
