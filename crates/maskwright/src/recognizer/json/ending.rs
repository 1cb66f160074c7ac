//! Writes a short ending for a state.
//!
//! Plans suggest the next piece, and the machine itself reads it, so an ending is always valid.
//! Where a piece would repeat a key or an item, any other byte that the machine takes stands in.

use std::sync::Arc;

use smallvec::smallvec;

use super::Schema;
use super::costs::{Costs, OUT_OF_REACH};
use super::plan::Plan;
use super::record::Value;
use super::rules::Cell;
use super::spelling::{WHITESPACE, canonical};
use super::state::{Frame, Kind, Mode, State, Thread};
use super::text::Text;
use crate::base::error::{ErrorKind, Result};
use crate::base::work::Work;
use crate::language::number::Numeral;
use crate::recognizer::budget::Ending;

/// A price may count a member that is partly written.
const PRICE_SLACK: u64 = 1024;
/// Longer values are not kept.
const LONGEST_COPIED: u64 = 4096;

impl Schema {
    pub(super) fn endings(
        &self,
        state: &State,
        most_bytes: usize,
        found: &mut dyn FnMut(&Ending) -> bool,
    ) -> Result<()> {
        let costs = self.costs()?;
        let mut try_from = |state: State| -> Result<bool> {
            let ending = Writer::new(self, costs, true).finish(state, most_bytes)?;
            Ok(ending.is_some_and(|ending| found(&ending)))
        };
        let Some(text) = state.text() else { return try_from(state.clone()).map(drop) };
        // One ending for each run alone lets a mask judge the runs one at a time.
        let as_literal = text.find_literal(&self.rules, &state.frame, |_| true).then_some(None);
        for run in as_literal.into_iter().chain(text.runs.iter().map(Some)) {
            if try_from(state.with_text(text.only(run)))? {
                break;
            }
        }
        Ok(())
    }
}

impl State {
    pub(super) fn with_text(&self, text: Text) -> Self {
        Self::new(
            self.frame.clone(),
            if text.is_key { Mode::Key(text) } else { Mode::String(text) },
        )
    }
}

struct Writer<'a> {
    schema: &'a Schema,
    costs: &'a Costs,
    work: Work,
    ending: Ending,
    piece: Vec<u8>,
    /// Where the piece opens a container or may be a repeat, the state held to the one thread that
    /// it was chosen for. Otherwise the value might suit only another thread, again and again.
    committed: Option<State>,
    /// Whether it may copy values that other writers wrote. Those may not, or they would recurse.
    copies_values: bool,
}

impl<'a> Writer<'a> {
    fn new(schema: &'a Schema, costs: &'a Costs, copies_values: bool) -> Self {
        let (work, (ending, piece, committed)) =
            (Work::for_step(&schema.limits), Default::default());
        Self { schema, costs, work, ending, piece, committed, copies_values }
    }

    fn finish(mut self, state: State, most_bytes: usize) -> Result<Option<Ending>> {
        match self.write(state, most_bytes) {
            Err(error) if error.kind() == ErrorKind::Limit => Ok(None),
            written => Ok(written?.then_some(self.ending)),
        }
    }

    /// `false` if no ending was found, or it would be too long.
    fn write(&mut self, mut state: State, most_bytes: usize) -> Result<bool> {
        // A frame whose own part of the ending is being written, and where that part starts.
        let mut watched: Option<(Arc<Frame>, usize)> = None;
        loop {
            if matches!(state.mode, Mode::After) {
                if let Some((frame, start)) =
                    watched.take_if(|watched| watched.0.depth > state.frame.depth)
                    && frame.parent.as_ref().is_some_and(|parent| Arc::ptr_eq(parent, &state.frame))
                {
                    _ = frame.memo.rest.set(self.ending.text[start..].into());
                }
                let Some(parent) = &state.frame.parent else { return Ok(true) };
                if let Some(rest) = state.frame.memo.rest.get() {
                    self.ending.text.extend_from_slice(rest);
                    state = State::new(parent.clone(), Mode::After);
                    continue;
                }
                watched.get_or_insert_with(|| (state.frame.clone(), self.ending.text.len()));
            }
            if self.copies_values && self.copy_required(&mut state)? {
                continue;
            }
            self.piece.clear();
            let price = self.suggest(&state)?;
            let least = self.ending.text.len() + price.saturating_sub(PRICE_SLACK) as usize;
            if price >= OUT_OF_REACH || least > most_bytes {
                return Ok(false);
            }
            self.work.spend(4 + self.piece.len())?;
            if !self.write_piece(&mut state)? {
                return Ok(false);
            }
        }
    }

    /// Closes an object that needs only its required members, and says whether it did.
    /// PERF: the same text as piece by piece, without a plan and a step for each.
    fn copy_required(&mut self, state: &mut State) -> Result<bool> {
        let frame = &*state.frame;
        let (Mode::Opened | Mode::After, Kind::Object, [thread], None, Some(outer)) =
            (&state.mode, frame.kind, &frame.threads[..], &frame.record, &frame.parent)
        else {
            return Ok(false);
        };
        let rule = self.schema.rules.object(thread.rule);
        if !rule.is_bare() || !rule.lacks_required(&thread.progress) {
            return Ok(false);
        }
        self.work.spend(1 + rule.keys.len() / 16)?;
        let (start, mut is_first) = (self.ending.text.len(), matches!(state.mode, Mode::Opened));
        for (index, member) in (0..).zip(&rule.members) {
            if !member.is_required || !rule.is_unwritten(&thread.progress, index) {
                continue;
            }
            let Some(value) = self.copied_value(&member.cells)? else {
                self.ending.text.truncate(start);
                return Ok(false);
            };
            let comma: &[u8] = if std::mem::take(&mut is_first) { b"" } else { b"," };
            for part in [comma, b"\"", &canonical(rule.key(index).as_bytes()), b"\":", value] {
                self.ending.text.extend_from_slice(part);
            }
        }
        self.ending.text.push(b'}');
        let mut outer = outer.clone();
        self.schema.finish_value(&mut outer, |node| node == rule.node, || Value::Null);
        *state = State::new(outer, Mode::After);
        Ok(true)
    }

    fn copied_value(&self, cells: &[Cell]) -> Result<Option<&'a [u8]>> {
        let [Cell { node, .. }] = *cells else { return Ok(None) };
        let known = &self.costs.values[node as usize];
        if known.get().is_none() && self.costs.prices.node(node) <= LONGEST_COPIED {
            let start = State::new(Frame::root(node).into(), Mode::Value);
            let written = Self::new(self.schema, self.costs, false).finish(start, usize::MAX)?;
            _ = known.set(written.map(|ending| ending.text));
        }
        Ok(known.get().and_then(|value| value.as_deref()))
    }

    fn write_piece(&mut self, state: &mut State) -> Result<bool> {
        if let Some(committed) = self.committed.take()
            && self.schema.can_differ(&committed)?
        {
            *state = committed;
        }
        let (schema, mut next) = (self.schema, state.clone());
        let mut taken = 0;
        while taken < self.piece.len() && schema.advance(&mut next, self.piece[taken])? {
            taken += 1;
        }
        // An empty piece ends a number.
        if taken == self.piece.len()
            && (taken > 0 || schema.finish_number(&mut next) && schema.can_differ(&next)?)
        {
            self.ending.text.extend_from_slice(&self.piece);
            *state = next;
            return Ok(true);
        }
        for &byte in &self.piece[..taken] {
            schema.advance(state, byte)?;
            self.ending.text.push(byte);
        }
        let allowed = schema.next_bytes(state)?;
        let is_useful = |&byte: &u8| {
            allowed.contains(byte) && (state.text().is_some() || !WHITESPACE.contains(byte))
        };
        let preferred = (b'1'..=b'9').chain(b'a'..=b'z').chain(*b"\"]},");
        let others = (b' '..=u8::MAX).filter(|&byte| byte != b'\\').chain([b'\\']);
        for byte in preferred.chain(others).filter(is_useful) {
            let mut next = state.clone();
            self.work.spend(2)?;
            if schema.advance(&mut next, byte)? {
                self.ending.text.push(byte);
                *state = next;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Sets the next piece, and returns a price that the ending is no shorter than.
    fn suggest(&mut self, state: &State) -> Result<u64> {
        let frame = &*state.frame;
        match &state.mode {
            Mode::Colon => self.piece.push(b':'),
            Mode::Word(rest, _) => self.piece.extend_from_slice(rest),
            Mode::Number(numeral) => return self.suggest_digits(frame, numeral),
            Mode::Key(text) | Mode::String(text) => return self.suggest_text(frame, text),
            Mode::Value => return self.suggest_value(frame),
            Mode::Opened | Mode::Comma | Mode::After => return self.suggest_structure(state),
        }
        Ok(0)
    }

    fn suggest_structure(&mut self, state: &State) -> Result<u64> {
        let frame = &*state.frame;
        let mut best: Option<(Plan, &Thread)> = None;
        for thread in &frame.threads {
            let plan = self
                .plan(frame, thread)?
                .filter(|plan| best.is_none_or(|best| plan.price < best.0.price));
            best = plan.map(|plan| (plan, thread)).or(best);
        }
        let Some((plan, thread)) = best else { return Ok(OUT_OF_REACH) };
        match (&state.mode, frame.kind, plan.next) {
            (Mode::After, _, Some(_)) => self.piece.push(b','),
            (_, Kind::Array, None) => self.piece.push(b']'),
            (Mode::Opened | Mode::After, _, None) => self.piece.push(b'}'),
            (_, Kind::Array, Some(_)) => {
                let mut item = state.clone();
                if self.schema.start_item(&mut item)? {
                    self.suggest_value(&item.frame)?;
                }
            }
            (.., member) => {
                let rule = self.schema.rules.object(thread.rule);
                self.piece.push(b'"');
                if let Some(member) = member.filter(|&member| rule.is_named(member)) {
                    self.piece.extend_from_slice(&canonical(rule.key(member).as_bytes()));
                    self.piece.extend_from_slice(b"\":");
                }
            }
        }
        Ok(plan.price)
    }

    fn suggest_value(&mut self, frame: &Frame) -> Result<u64> {
        let mut best: Option<(u64, &Thread)> = None;
        for thread in &frame.threads {
            let price = self.costs.prices.node(thread.value) + self.handicap(frame, thread)?;
            best = best.filter(|best| best.0 <= price).or(Some((price, thread)));
        }
        let Some((price, thread)) = best else { return Ok(OUT_OF_REACH) };
        self.piece.extend_from_slice(self.costs.opening(thread.value));
        let may_stray = frame.record.is_some() || matches!(self.piece[..], [b'[' | b'{']);
        if frame.threads.len() > 1 && may_stray {
            let alone = frame.with(smallvec![thread.clone()], frame.record.clone());
            self.committed = Some(State::new(alone.into(), Mode::Value));
        }
        Ok(price)
    }

    fn suggest_digits(&mut self, frame: &Frame, numeral: &Numeral) -> Result<u64> {
        let mut best = Best::default();
        for thread in &frame.threads {
            if let Some(rule) =
                self.schema.rules.node(thread.value).number.as_ref().filter(|r| r.is_live(numeral))
            {
                let mut digits = Vec::new();
                rule.ending(numeral, &mut digits);
                best.offer(
                    digits.len() as u64 + self.handicap(frame, thread)?,
                    &mut self.piece,
                    &digits,
                );
            }
        }
        Ok(best.price())
    }

    fn suggest_text(&mut self, frame: &Frame, text: &Text) -> Result<u64> {
        let (rules, mut best) = (&self.schema.rules, Best::default());
        let mut literals = Vec::new();
        text.find_literal(rules, frame, |literal| {
            literals.push(literal);
            false
        });
        self.work.spend(literals.len() / 4)?;
        for group in literals.chunk_by(|a, b| std::ptr::eq(a.thread, b.thread)) {
            let remaining = self.remaining(frame, group[0].thread, text)?;
            for literal in group {
                let Some(rest) = text.canonical_rest(literal.text) else { continue };
                let after =
                    self.price_after_text(frame, text, literal.thread, literal.member, remaining)?;
                best.offer(rest.len() as u64 + after, &mut self.piece, &rest);
            }
        }
        for run in &text.runs {
            let mut rest = Vec::new();
            rules.lexeme(run.lexeme).ending(&run.state, &mut rest)?;
            for thread in &frame.threads {
                let member = match text.is_key {
                    false => rules.node(thread.value).lexemes.contains(&run.lexeme).then_some(0),
                    true => {
                        let rule = rules.object(thread.rule);
                        let mut offered =
                            rule.region_members().filter(|r| thread.offers(rule, frame.count, r.0));
                        offered.find(|region| region.1 == run.lexeme).map(|region| region.0)
                    }
                };
                if let Some(member) = member {
                    let remaining = self.remaining(frame, thread, text)?;
                    let after = self.price_after_text(frame, text, thread, member, remaining)?;
                    best.offer(rest.len() as u64 + after, &mut self.piece, &rest);
                }
            }
        }
        self.piece.push(b'"');
        Ok(best.price())
    }

    /// The price of the rest of a thread's container, where it bears on the choice of a text.
    fn remaining(&mut self, frame: &Frame, thread: &Thread, text: &Text) -> Result<u64> {
        if text.is_key { self.price_of_rest(frame, thread) } else { self.handicap(frame, thread) }
    }

    fn price_after_text(
        &mut self,
        frame: &Frame,
        text: &Text,
        thread: &Thread,
        member: u32,
        remaining: u64,
    ) -> Result<u64> {
        if !text.is_key {
            return Ok(remaining);
        }
        let (rule, prices) = (self.schema.rules.object(thread.rule), &self.costs.prices);
        let cells = &rule.member(member).cells;
        if rule.is_plain() {
            let saved =
                rule.member_price(member, prices).filter(|_| rule.member(member).is_required);
            return Ok(prices.cheapest(cells).unwrap_or(OUT_OF_REACH)
                + remaining.saturating_sub(saved.unwrap_or(0)));
        }
        let mut least = OUT_OF_REACH;
        for cell in cells {
            let question =
                (thread.rule, rule.after(&thread.progress, member, cell), frame.count + 1);
            let plan = self.schema.object_plan(question, &mut self.work)?;
            least = plan.map_or(least, |plan| least.min(prices.node(cell.node) + plan.price));
        }
        Ok(least)
    }

    /// The price of the rest of a thread's container, if there are others to weigh it against.
    fn handicap(&mut self, frame: &Frame, thread: &Thread) -> Result<u64> {
        if frame.threads.len() == 1 { Ok(0) } else { self.price_of_rest(frame, thread) }
    }

    fn price_of_rest(&mut self, frame: &Frame, thread: &Thread) -> Result<u64> {
        Ok(self.plan(frame, thread)?.map_or(OUT_OF_REACH, |plan| plan.price))
    }

    fn plan(&mut self, frame: &Frame, thread: &Thread) -> Result<Option<Plan>> {
        let (rules, prices) = (&self.schema.rules, &self.costs.prices);
        match frame.kind {
            Kind::Array => {
                rules.array(thread.rule).plan(&thread.progress, frame.count, prices, &mut self.work)
            }
            _ => {
                let question = (thread.rule, thread.progress.clone(), frame.count);
                self.schema.object_plan(question, &mut self.work)
            }
        }
    }
}

/// The lowest price among the pieces offered so far.
#[derive(Default)]
struct Best(Option<u64>);

impl Best {
    fn offer(&mut self, price: u64, piece: &mut Vec<u8>, candidate: &[u8]) {
        if self.0.is_none_or(|least| price < least) {
            self.0 = Some(price);
            candidate.clone_into(piece);
        }
    }

    fn price(&self) -> u64 {
        self.0.unwrap_or(OUT_OF_REACH)
    }
}
