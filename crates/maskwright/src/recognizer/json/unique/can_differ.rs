//! Keeps an item of a unique array from starting down a path on which it can only be a repeat.
//!
//! A scalar with more completions than rivals can differ, and that is nearly always the answer.
//! Otherwise each rival's value is followed, since the container around it may yet differ. In
//! `[[true,true],[t`, the `true` is forced and is a rival's, but the second item can be `false`.
//! The search leaves the rivals' paths at the first chance, so it is only as large as they are.

use smallvec::SmallVec;

use super::{Record, Value};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::number::{Decimal, Numeral};
use crate::recognizer::json::read::{Bytes, Candidate, Literal, Mode, Reader, State, Text, Visit};
use crate::recognizer::json::spelling::WHITESPACE;

/// Whether the state can be finished without a forbidden repeat.
pub(crate) fn can_differ(reader: &Reader, state: &State) -> Result<bool> {
    let mut search = Search { reader, pending: Vec::new(), work: Work::for_step(&reader.limits) };
    let mut differs = search.visit(state)?;
    while let Some(state) = search.pending.pop().filter(|_| !differs) {
        differs = search.visit(&state)?;
    }
    Ok(differs)
}

struct Search<'a> {
    reader: &'a Reader,
    /// States that still follow some rival.
    pending: Vec<State>,
    work: Work,
}

impl Search<'_> {
    /// `true` if the state plainly can differ; otherwise adds the states that it can go on to.
    fn visit(&mut self, state: &State) -> Result<bool> {
        let Some(record) = state.frame.record.as_ref().filter(|_| state.may_repeat()) else {
            return Ok(true);
        };
        self.work.spend(4)?;
        match &state.mode {
            Mode::Number(numeral) => self.visit_number(state, record, numeral),
            Mode::Key(text) | Mode::String(text) => self.visit_text(state, record, text),
            _ => self.visit_punctuation(state),
        }
    }

    fn visit_punctuation(&mut self, state: &State) -> Result<bool> {
        for byte in (self.reader.next_bytes(state)? & !WHITESPACE).iter() {
            let mut next = state.clone();
            if !self.reader.step(&mut next, byte)? {
                continue;
            }
            // A scalar usually settles the matter, so it is looked at before any container.
            let is_scalar = matches!(next.mode, Mode::Number(_) | Mode::Key(_) | Mode::String(_));
            if !is_scalar && next.may_repeat() {
                self.pending.push(next);
            } else if self.visit(&next)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn visit_number(&mut self, state: &State, record: &Record, numeral: &Numeral) -> Result<bool> {
        let (rules, frame) = (&self.reader.rules, &state.frame);
        let number_rule =
            |id| rules.value_set(id).number.as_deref().filter(|it| it.is_live(numeral));
        let (slot, most) = (frame.slot(rules), record.rivals_at_most() as u64);
        let mut followed: SmallVec<[Decimal; 4]> = SmallVec::new();
        for rule in frame.wanted_sets().into_iter().filter_map(number_rule) {
            let completions = rule.completions(numeral, most + 1);
            if completions > most {
                return Ok(true);
            }
            // PERF: the integer `0` has no digits to look rivals up by, and would list them all.
            if completions == 1 && rule.accepts(numeral) {
                if !record.has_rival_value(slot, &Value::Number(numeral.value())) {
                    return Ok(true);
                }
                followed.push(numeral.value());
                continue;
            }
            let mut rivals: Vec<&Decimal> = record.numbers_from(slot, numeral).collect();
            self.work.spend(rivals.len())?;
            rivals.retain(|number| rule.may_become(numeral, number));
            if completions > rivals.len() as u64 || completions > deduplicate(&mut rivals) {
                return Ok(true);
            }
            followed.extend(rivals.into_iter().cloned());
        }
        for number in followed {
            let mut next = frame.clone();
            let is_in = |id| number_rule(id).is_some_and(|rule| rule.may_become(numeral, &number));
            self.work.spend(4)?;
            if self.reader.finish_value(&mut next, is_in, || Value::Number(number.clone())) {
                self.pending.push(State::new(next, Mode::AfterValue));
            }
        }
        Ok(false)
    }

    fn visit_text(&mut self, state: &State, record: &Record, text: &Text) -> Result<bool> {
        let (rules, frame) = (&self.reader.rules, &*state.frame);
        if self.has_more_completions_than_rivals(state, record, text)? {
            return Ok(true);
        }
        let is_new = |literal: Literal<'_>| match text.is_key {
            true => !record.has_rival_key(literal.text),
            false => {
                !record.has_rival_value(frame.slot(rules), &Value::String(literal.text.into()))
            }
        };
        if text.visit_literals(
            rules,
            frame,
            |it| if is_new(it) { Visit::Stop } else { Visit::Next },
        ) {
            return Ok(true);
        }
        let mut earlier: Vec<&Bytes> = frame.earlier_texts(rules, text).collect();
        self.work.spend(earlier.len())?;
        deduplicate(&mut earlier);
        for run in &text.runs {
            if text.can_avoid(rules, run, earlier.iter().copied())? {
                return Ok(true);
            }
        }
        // Every way to finish the text is some rival's, so each is followed past its quote.
        let postponed = self.postponed_keys(state, text);
        earlier.retain(|whole| !postponed.contains(&&whole[..]));
        for rest in earlier.into_iter().filter_map(|whole| text.rest(whole)) {
            let (mut next, mut is_live) = (state.clone(), true);
            for &byte in rest.iter().chain(b"\"") {
                is_live = is_live && self.reader.step(&mut next, byte)?;
            }
            self.pending.extend(is_live.then_some(next));
        }
        Ok(false)
    }

    /// A quick test, which reads no rival.
    fn has_more_completions_than_rivals(
        &self,
        state: &State,
        record: &Record,
        text: &Text,
    ) -> Result<bool> {
        let (rules, frame, most) = (&self.reader.rules, &*state.frame, record.rivals_at_most());
        if text.runs.iter().any(|run| rules.lexeme(run.lexeme).is_endless()) {
            return Ok(true);
        }
        // One rival can have any number of keys.
        if text.is_key {
            return Ok(false);
        }
        let has_more = |candidate: &Candidate| {
            rules.value_set(candidate.values).literals_starting_with(text.decoded()).len() > most
        };
        if text.may_be_literal && text.decoder.is_idle() && frame.candidates.iter().any(has_more) {
            return Ok(true);
        }
        for run in &text.runs {
            if rules.lexeme(run.lexeme).completions(&run.state, most as u64 + 1)? > most as u64 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The required keys that need not be tried next. A candidate's required keys must all be
    /// written, so one order of them stands for all, and n of them do not cost n! paths.
    fn postponed_keys<'s>(&'s self, state: &'s State, text: &Text) -> Vec<&'s [u8]> {
        let rules = &self.reader.rules;
        let (mut firsts, mut others) = (Vec::<Literal<'_>>::new(), Vec::new());
        text.visit_literals(rules, &state.frame, |literal| {
            if text.is_key
                && rules.object(literal.candidate.rule).member(literal.member).is_required
            {
                match firsts.last().is_some_and(|it| std::ptr::eq(it.candidate, literal.candidate))
                {
                    true => others.push(literal.text),
                    false => firsts.push(literal),
                }
            }
            Visit::Next
        });
        others.retain(|key| firsts.iter().all(|first| first.text != *key));
        others
    }
}

/// Returns how many are left.
fn deduplicate<T: Ord>(items: &mut Vec<T>) -> u64 {
    items.sort_unstable();
    items.dedup();
    items.len() as u64
}
