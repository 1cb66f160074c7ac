//! Reads one byte. A state that comes out of here can be finished, twins aside.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Schema;
use super::record::{Record, Slot, Value};
use super::rules::{NodeId, Repeats};
use super::spelling::{Blank, WHITESPACE};
use super::state::{Frame, Kind, Mode, State, Thread, Threads};
use super::text::Text;
use super::width::{check_width, refusal};
use crate::base::byte_set::ByteSet;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::language::formula::{Key, TypeSet};
use crate::language::number::Numeral;

pub(super) const WORDS: [(&[u8], TypeSet); 3] =
    [(b"null", TypeSet::NULL), (b"true", TypeSet::TRUE), (b"false", TypeSet::FALSE)];
const FIRST_BYTES: [(TypeSet, ByteSet); 7] = [
    (TypeSet::NULL, ByteSet::of(b"n")),
    (TypeSet::TRUE, ByteSet::of(b"t")),
    (TypeSet::FALSE, ByteSet::of(b"f")),
    (TypeSet::NUMBER, ByteSet::of(b"-0123456789")),
    (TypeSet::STRING, ByteSet::of(b"\"")),
    (TypeSet::ARRAY, ByteSet::of(b"[")),
    (TypeSet::OBJECT, ByteSet::of(b"{")),
];
pub(super) const NUMBER_BYTES: ByteSet = ByteSet::of(b"0123456789+-.eE");
/// What an item costs for each earlier array or object that it might equal, memory included.
const TWIN_WORK: usize = 500;

impl Schema {
    #[inline]
    pub(super) fn step(&self, state: &mut State, byte: u8) -> Result<bool> {
        match &mut state.mode {
            Mode::Key(text) | Mode::String(text) if byte != b'"' || !text.decoder.is_idle() => {
                Ok(text.push(&self.rules, byte)? && text.is_live(&self.rules, &state.frame)?)
            }
            _ => self.step_outside_text(state, byte),
        }
    }

    /// Reads the bytes that `text` has before any closing quote, and leaves the others in it.
    /// PERF: if the last byte leaves a live state then so did the rest, so only that is checked.
    #[inline]
    pub(super) fn step_through_text(&self, state: &mut State, bytes: &mut &[u8]) -> Result<bool> {
        let (Mode::Key(text) | Mode::String(text)) = &mut state.mode else { return Ok(true) };
        let before = bytes.len();
        text.push_verbatim(&self.rules, bytes);
        while let Some((&byte, rest)) = bytes.split_first()
            && (byte != b'"' || !text.decoder.is_idle())
        {
            if !text.push(&self.rules, byte)? || text.runs.is_empty() && !text.may_be_literal {
                return Ok(false);
            }
            *bytes = rest;
        }
        // A closing quote makes its own, stricter check.
        let is_checked = before > 0 && bytes.is_empty();
        Ok(!is_checked
            || text.is_live(&self.rules, &state.frame)?
                && (state.frame.record.is_none() || self.can_differ(state)?))
    }

    fn step_outside_text(&self, state: &mut State, byte: u8) -> Result<bool> {
        let rules = &self.rules;
        match &mut state.mode {
            Mode::Key(text) => {
                let Some(frame) = self.start_member(&state.frame, text)? else { return Ok(false) };
                (state.frame, state.mode) = (Arc::new(frame), Mode::Colon);
                Ok(true)
            }
            Mode::String(text) => {
                let is_met = |id| {
                    let node = rules.node(id);
                    node.lexemes.iter().any(|&lexeme| text.is_accepted_by(rules, lexeme))
                        || text.may_be_literal
                            && node
                                .literals_from(text.finished())
                                .first()
                                .is_some_and(|l| l.len() == text.finished().len())
                };
                let is_live =
                    self.finish_value(&mut state.frame, is_met, || Value::String(text.whole()));
                state.mode = Mode::After;
                Ok(is_live)
            }
            Mode::Word(rest, word) => {
                if rest.split_off_first() != Some(&byte) {
                    return Ok(false);
                }
                if !rest.is_empty() {
                    return Ok(true);
                }
                let word = *word;
                state.mode = Mode::After;
                Ok(self.finish_value(
                    &mut state.frame,
                    |id| rules.node(id).types.contains(word),
                    || Value::word(word),
                ))
            }
            Mode::Number(numeral) if NUMBER_BYTES.contains(byte) => {
                Ok(numeral.push(byte) && self.is_live_number(&state.frame, numeral))
            }
            Mode::Number(_) => Ok(self.finish_number(state) && self.step_between(state, byte)?),
            _ => self.step_between(state, byte),
        }
    }

    fn step_between(&self, state: &mut State, byte: u8) -> Result<bool> {
        if WHITESPACE.contains(byte) {
            return Ok(self
                .spacing
                .after(state.blank, byte)
                .map(|blank| state.blank = blank)
                .is_some());
        }
        state.blank = Blank::default();
        state.mode = match (&state.mode, state.frame.kind, byte) {
            (Mode::Value, ..) => return self.start_value(state, byte),
            (Mode::Colon, _, b':') => Mode::Value,
            (Mode::Opened | Mode::After, Kind::Object, b'}')
            | (Mode::Opened | Mode::After, Kind::Array, b']') => {
                return Ok(self.close(state));
            }
            (Mode::Opened, Kind::Array, _) => {
                return Ok(self.start_item(state)? && self.start_value(state, byte)?);
            }
            (Mode::After, Kind::Array, b',') => return self.start_item(state),
            (Mode::After, Kind::Object, b',') if self.can_continue(&state.frame)? => Mode::Comma,
            (Mode::Opened | Mode::Comma, Kind::Object, b'"') => {
                match self.open_key(&state.frame)? {
                    Some(text) => Mode::Key(text),
                    None => return Ok(false),
                }
            }
            _ => return Ok(false),
        };
        Ok(true)
    }

    fn start_value(&self, state: &mut State, byte: u8) -> Result<bool> {
        let (rules, frame) = (&self.rules, &state.frame);
        let types = frame.asked_types(rules);
        state.mode = match byte {
            b'"' if types.contains(TypeSet::STRING) => {
                let mut text = Text::new(false, frame.record.is_some());
                for node in frame.threads.iter().map(|thread| rules.node(thread.value)) {
                    text.may_be_literal |= node.literals.is_some();
                    node.lexemes.iter().for_each(|&lexeme| text.add_run(rules, lexeme));
                }
                check_width(0, text.runs.len(), &self.limits)?;
                Mode::String(text)
            }
            b'[' if types.contains(TypeSet::ARRAY) => return self.open(state, Kind::Array),
            b'{' if types.contains(TypeSet::OBJECT) => return self.open(state, Kind::Object),
            b'-' | b'0'..=b'9' => {
                let mut numeral = Numeral::default();
                if !numeral.push(byte) || !self.is_live_number(frame, &numeral) {
                    return Ok(false);
                }
                Mode::Number(numeral)
            }
            _ => match WORDS.iter().find(|(text, word)| text[0] == byte && types.contains(*word)) {
                Some(&(text, word)) => Mode::Word(&text[1..], word),
                None => return Ok(false),
            },
        };
        Ok(true)
    }

    #[inline]
    pub(super) fn is_live_number(&self, frame: &Frame, numeral: &Numeral) -> bool {
        let mut rules =
            frame.threads.iter().filter_map(|thread| self.rules.node(thread.value).number.as_ref());
        rules.any(|rule| rule.is_live(numeral))
    }

    /// Ends the number that the state is in, as the byte after it would.
    pub(super) fn finish_number(&self, state: &mut State) -> bool {
        let Mode::Number(numeral) = std::mem::replace(&mut state.mode, Mode::After) else {
            return false;
        };
        let is_met =
            |id| self.rules.node(id).number.as_ref().is_some_and(|rule| rule.accepts(&numeral));
        self.finish_value(&mut state.frame, is_met, || Value::Number(numeral.value()))
    }

    /// Keeps the threads whose node the value met, and says whether there are any.
    #[inline]
    pub(super) fn finish_value(
        &self,
        frame: &mut Arc<Frame>,
        is_met: impl Fn(NodeId) -> bool,
        value: impl FnOnce() -> Value,
    ) -> bool {
        if let ([thread], None) = (&frame.threads[..], &frame.record) {
            return is_met(thread.value);
        }
        let mut threads: Threads =
            frame.threads.iter().filter(|thread| is_met(thread.value)).cloned().collect();
        if threads.is_empty() || threads.len() == frame.threads.len() && frame.record.is_none() {
            return !threads.is_empty();
        }
        let record = frame.record.as_ref().map(|record| {
            let value = value();
            if record.has_item(&value) {
                threads.retain(|thread| {
                    self.rules.array(thread.rule).take_repeat(&mut thread.progress)
                });
            }
            Box::new(record.finishing(self.slot(frame), value))
        });
        let is_live = !threads.is_empty();
        *frame = Arc::new(frame.with(threads, record));
        is_live
    }

    pub(super) fn slot<'a>(&'a self, frame: &'a Frame) -> Slot<'a> {
        match frame.kind {
            Kind::Object => Slot::Member(frame.key(&self.rules)),
            _ => Slot::Item(frame.count - 1),
        }
    }

    fn open(&self, state: &mut State, kind: Kind) -> Result<bool> {
        let (rules, outer) = (&self.rules, &state.frame);
        let (mut threads, mut minds_repeats) = (Threads::new(), false);
        for node in outer.asked().into_iter().map(|id| rules.node(id)) {
            if kind == Kind::Array {
                threads
                    .extend(node.arrays.iter().map(|&id| Thread::new(id, rules.array(id).start())));
                minds_repeats |=
                    node.arrays.iter().any(|&id| rules.array(id).repeats != Repeats::Free);
            } else {
                threads.extend(
                    node.objects.iter().map(|&id| Thread::new(id, rules.object(id).start())),
                );
            }
        }
        let record = (minds_repeats || outer.record.is_some()).then(|| {
            let around = outer.record.as_deref().map(|record| (record, self.slot(outer)));
            let is_alike = |thread: &Thread| {
                let rule = rules.array(thread.rule);
                rule.prefix_len() == 0 && rule.counters.is_empty()
            };
            let has_alike_items = !minds_repeats || threads.iter().all(is_alike);
            Box::new(Record::open(around, kind == Kind::Array, minds_repeats, has_alike_items))
        });
        if record.as_ref().is_some_and(|record| record.depth > self.limits.nesting) {
            // Values are compared by recursion.
            let message =
                format!("an item of a unique array nests more than {} deep", self.limits.nesting);
            return Err(
                Error::new(ErrorKind::Limit, message).with_help("raise the `nesting` limit")
            );
        }
        let twins = record.as_ref().map_or(0, |record| record.agreeing.len());
        if twins.saturating_mul(TWIN_WORK) > self.limits.step_work {
            return Err(refusal("a unique array has too many arrays or objects", "step_work"));
        }
        state.frame = Arc::new(Frame::new(Some(outer.clone()), kind, threads, record));
        state.mode = Mode::Opened;
        Ok(true)
    }

    fn close(&self, state: &mut State) -> bool {
        let (rules, frame) = (&self.rules, &*state.frame);
        let closing = frame.threads.iter().filter_map(|thread| match frame.kind {
            Kind::Array => {
                let rule = rules.array(thread.rule);
                rule.can_close(&thread.progress, frame.count).then_some(rule.node)
            }
            _ => {
                let rule = rules.object(thread.rule);
                rule.can_close(&thread.progress, frame.count).then_some(rule.node)
            }
        });
        let met: SmallVec<[NodeId; 4]> = closing.collect();
        let Some(mut outer) = frame.parent.as_ref().filter(|_| !met.is_empty()).cloned() else {
            return false;
        };
        let value = || {
            frame
                .record
                .as_ref()
                .map_or(Value::Null, |record| record.value(frame.kind == Kind::Array))
        };
        let is_live = self.finish_value(&mut outer, |node| met.contains(&node), value);
        (state.frame, state.mode) = (outer, Mode::After);
        is_live
    }

    /// Moves on to an array's next item.
    pub(super) fn start_item(&self, state: &mut State) -> Result<bool> {
        let (frame, work) = (&*state.frame, &mut Work::for_step(&self.limits));
        let mut threads = Threads::new();
        for thread in distinct(&frame.threads) {
            let rule = self.rules.array(thread.rule);
            for cell in rule.cells(frame.count) {
                if let Some(progress) = rule.after(&thread.progress, cell)
                    && rule.can_finish(&progress, frame.count + 1, work)?
                {
                    threads.push(Thread { value: cell.node, ..Thread::new(thread.rule, progress) });
                }
            }
        }
        let Some(frame) = self.next_frame(frame, threads, None, work)? else { return Ok(false) };
        (state.frame, state.mode) = (Arc::new(frame), Mode::Value);
        Ok(true)
    }

    #[inline]
    fn next_frame(
        &self,
        frame: &Frame,
        threads: Threads,
        key: Option<Key>,
        work: &mut Work,
    ) -> Result<Option<Frame>> {
        if threads.is_empty() {
            return Ok(None);
        }
        check_width(threads.len(), 0, &self.limits)?;
        work.spend(16 * threads.len())?;
        let mut next = frame.next(threads, key);
        next.record =
            frame.record.as_ref().map(|record| Box::new(record.starting(self.slot(&next))));
        Ok(Some(next))
    }

    #[inline]
    fn can_continue(&self, frame: &Frame) -> Result<bool> {
        let lacks_required =
            |thread: &Thread| self.rules.object(thread.rule).lacks_required(&thread.progress);
        let takes_any = |thread: &Thread| {
            let rule = self.rules.object(thread.rule);
            let is_open = |(member, lexeme)| {
                rule.is_next(&thread.progress, frame.count, member)
                    && self.rules.lexeme(lexeme).is_endless()
            };
            rule.is_plain() && rule.region_members().any(is_open)
        };
        Ok(frame.threads.iter().any(|thread| lacks_required(thread) || takes_any(thread))
            || self.open_key(frame)?.is_some())
    }

    /// An empty key, if the object can take another member.
    fn open_key(&self, frame: &Frame) -> Result<Option<Text>> {
        let (mut text, work) = (Text::new(true, true), &mut Work::for_step(&self.limits));
        for thread in &frame.threads {
            let rule = self.rules.object(thread.rule);
            if !rule.is_plain() && thread.offered.get().is_none() {
                _ = thread.offered.set(self.offers(thread, frame.count, work)?);
            }
            for (member, lexeme) in rule.region_members() {
                if thread.offers(rule, frame.count, member) {
                    text.add_run(&self.rules, lexeme);
                }
            }
        }
        check_width(0, text.runs.len(), &self.limits)?;
        Ok(text.is_live(&self.rules, frame)?.then_some(text))
    }

    /// The object at the member whose key is `text`.
    fn start_member(&self, frame: &Frame, text: &Text) -> Result<Option<Frame>> {
        let (mut threads, mut is_other) = (Threads::new(), false);
        let work = &mut Work::for_step(&self.limits);
        for thread in distinct(&frame.threads) {
            let rule = self.rules.object(thread.rule);
            let mut take = |member: u32| -> Result<()> {
                for cell in rule
                    .member(member)
                    .cells
                    .iter()
                    .filter(|_| thread.offers(rule, frame.count, member))
                {
                    let progress = rule.after(&thread.progress, member, cell);
                    let is_sure = rule.is_plain() || rule.member(member).cells.len() == 1;
                    if is_sure || rule.can_finish(&progress, frame.count + 1, work)? {
                        threads.push(Thread {
                            member,
                            value: cell.node,
                            ..Thread::new(thread.rule, progress)
                        });
                    }
                }
                Ok(())
            };
            match rule.named(text.finished()) {
                Some(member) if text.may_be_literal => take(member)?,
                None if !text.runs.is_empty() && !frame.has_other_key(text.as_str()) => {
                    for (member, _) in
                        rule.region_members().filter(|r| text.is_accepted_by(&self.rules, r.1))
                    {
                        is_other = true;
                        take(member)?;
                    }
                }
                _ => {}
            }
        }
        let mut next = self.next_frame(frame, threads, is_other.then(|| text.whole()), work)?;
        if let Some(next) = next.as_mut().filter(|next| is_other && !next.has_cramped_key) {
            next.has_cramped_key = text.is_cramped(&self.rules)?;
        }
        Ok(next)
    }

    /// At least the bytes that [`Schema::step`] takes.
    pub(super) fn next_bytes(&self, state: &State) -> Result<ByteSet> {
        let (rules, frame) = (&self.rules, &state.frame);
        let closers = ByteSet::of(if frame.kind == Kind::Array { b",]" } else { b",}" });
        let mut bytes = match &state.mode {
            Mode::Key(text) | Mode::String(text) => {
                let mut bytes = ByteSet::of(b"\"");
                for run in &text.runs {
                    bytes |= rules.lexeme(run.lexeme).next_bytes(&run.state)?;
                }
                text.find_literal(rules, frame, |literal| {
                    text.canonical_rest(literal.text)
                        .iter()
                        .filter_map(|rest| rest.first())
                        .for_each(|&b| bytes.insert(b));
                    false
                });
                return Ok(bytes);
            }
            Mode::Word(rest, _) => return Ok(ByteSet::of(&rest[..1])),
            Mode::Number(_) => NUMBER_BYTES | closers,
            Mode::After => closers,
            Mode::Colon => ByteSet::of(b":"),
            Mode::Opened if frame.kind == Kind::Array => {
                const { ByteSet::of(b"]\"[{-0123456789tfn") }
            }
            Mode::Opened | Mode::Comma => ByteSet::of(b"\"}"),
            Mode::Value => {
                let types = frame.asked_types(rules);
                let starts = FIRST_BYTES.iter().filter(|entry| types.contains(entry.0));
                starts.fold(ByteSet::EMPTY, |bytes, entry| bytes | entry.1)
            }
        };
        bytes |= WHITESPACE;
        Ok(bytes)
    }
}

/// Cells that overlap leave equal threads side by side, which must not multiply.
#[inline]
fn distinct(threads: &[Thread]) -> impl Iterator<Item = &Thread> {
    threads.chunk_by(|a, b| a.rule == b.rule && a.progress == b.progress).map(|equal| &equal[0])
}
