//! Picks the next piece of an ending: the one with the lowest price, what follows it included.
//!
//! In the key `"n`, with `name` required and `n` optional, `ame"` is the better piece although it
//! is the longer, since `name` has to be written anyway.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Catalogue;
use super::draft::tokens_in;
use super::prices::{OUT_OF_REACH, keep_least};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::number::Numeral;
use crate::recognizer::budget::Budget;
use crate::recognizer::json::plan::{ObjectSoFar, Plan};
use crate::recognizer::json::read::{
    Candidate, Container, Frame, Mode, Reader, State, Text, Visit,
};
use crate::recognizer::json::spelling::canonical;
use crate::recognizer::json::unique::{SpareValues, Value};

/// Roughly, for ranking literals before any is counted in tokens.
const BYTES_IN_A_TOKEN: usize = 3;
/// A choice looks out through so many containers, if none has more than so many candidates.
const LEVELS_WEIGHED: usize = 2;
const MOST_WEIGHED: usize = 32;

pub(super) struct Chooser<'a, 'c, 'v> {
    pub catalogue: &'a Catalogue,
    pub reader: &'a Reader,
    pub counter: &'c mut Budget<'v>,
    pub work: &'c mut Work,
}

pub(super) struct Choice<'a> {
    /// Empty for the two steps that take no byte: a number ends, or an array's first item starts.
    pub piece: SmallVec<[u8; 48]>,
    /// Only good for comparing choices. [`OUT_OF_REACH`] if there is none.
    pub price: u64,
    /// The index of the candidate that it was chosen for.
    pub candidate: Option<usize>,
    /// The list that it was taken from.
    pub spares: Option<&'a Arc<SpareValues>>,
}

impl Choice<'_> {
    fn none() -> Self {
        Self { price: OUT_OF_REACH, ..Self::of(b"") }
    }

    fn of(piece: &[u8]) -> Self {
        Self { piece: piece.into(), price: 0, candidate: None, spares: None }
    }

    fn offer(&mut self, piece: &[u8], price: u64, candidate: usize) {
        if price < self.price {
            *self = Self { price, candidate: Some(candidate), ..Self::of(piece) };
        }
    }
}

/// One way to finish a text.
struct TextOption<'a> {
    rest: Cow<'a, [u8]>,
    /// Of what follows the text.
    price_after: u64,
    candidate: usize,
}

impl<'a> Chooser<'a, '_, '_> {
    pub fn next_piece(&mut self, state: &State) -> Result<Choice<'a>> {
        let frame = &*state.frame;
        match &state.mode {
            Mode::BeforeColon => Ok(Choice::of(b":")),
            Mode::Word { rest, .. } => Ok(Choice::of(rest)),
            Mode::Number(numeral) => self.rest_of_number(frame, numeral),
            Mode::Key(text) | Mode::String(text) => self.rest_of_text(frame, text),
            Mode::BeforeValue => self.value(frame),
            Mode::Opened | Mode::BeforeKey | Mode::AfterValue => self.punctuation(state),
        }
    }

    fn punctuation(&mut self, state: &State) -> Result<Choice<'a>> {
        let (frame, mut best) = (&*state.frame, None::<(usize, Plan)>);
        for (index, candidate) in frame.candidates.iter().enumerate() {
            let around = self.price_around(frame, candidate, LEVELS_WEIGHED)?;
            let plan =
                self.plan(frame, candidate)?.map(|it| Plan { price: it.price + around, ..it });
            let better = plan.filter(|plan| best.is_none_or(|(_, best)| plan.price < best.price));
            best = better.map(|plan| (index, plan)).or(best);
        }
        let Some((index, plan)) = best else { return Ok(Choice::none()) };
        let choice = match (&state.mode, frame.container, plan.next) {
            (Mode::AfterValue, _, Some(_)) => Choice::of(b","),
            (_, Container::Array, None) => Choice::of(b"]"),
            (Mode::Opened | Mode::AfterValue, _, None) => Choice::of(b"}"),
            (_, Container::Array, Some(_)) => Choice::of(b""),
            // After a comma some member must come, and it may be one that only another candidate takes.
            (.., None) => return Ok(Choice::of(b"\"")),
            (.., Some(member)) => self.key(frame, &frame.candidates[index], member),
        };
        Ok(Choice { price: plan.price, candidate: Some(index), ..choice })
    }

    fn key(&self, frame: &Frame, candidate: &Candidate, member: u32) -> Choice<'a> {
        let rule = self.reader.rules.object(candidate.rule);
        let spares = self.catalogue.spares.for_keys(candidate.rule, member);
        let spare =
            spares.and_then(|it| Some(&it.list[frame.used_spare_keys(it).unused().next()?]));
        let key = match spare.map(|spare| &spare.value) {
            Some(Value::String(key)) => key,
            _ if rule.is_named(member) => rule.key(member).as_bytes(),
            _ => return Choice::of(b"\""),
        };
        Choice { spares, ..Choice::of(&[b"\"", &*canonical(key), b"\":"].concat()) }
    }

    fn value(&mut self, frame: &Frame) -> Result<Choice<'a>> {
        let (cheapest, mut best) = (&self.catalogue.cheapest, Choice::none());
        for (index, candidate) in frame.candidates.iter().enumerate() {
            let price = cheapest.prices.of(candidate.values) + self.handicap(frame, candidate)?;
            best.offer(cheapest.opening(candidate.values), price, index);
        }
        // In a unique array, the cheapest value may have been used.
        if let (Container::Array, Some(record), Some(index)) =
            (frame.container, &frame.record, best.candidate)
            && let Candidate { rule, values, .. } = frame.candidates[index]
            && let Some(spares) = self.catalogue.spares.for_items(rule, values)
        {
            best.spares = Some(spares);
            if let Some(unused) = record.used_spares(spares).unused().next() {
                best.piece = spares.list[unused].text[..].into();
            }
        }
        Ok(best)
    }

    fn rest_of_number(&mut self, frame: &Frame, numeral: &Numeral) -> Result<Choice<'a>> {
        let mut best = Choice::none();
        for (index, candidate) in frame.candidates.iter().enumerate() {
            let rule = self.reader.rules.value_set(candidate.values).number.as_ref();
            if let Some(rule) = rule.filter(|rule| rule.is_live(numeral)) {
                let mut digits = Vec::new();
                rule.ending(numeral, &mut digits);
                let price =
                    tokens_in(&digits, self.counter) as u64 + self.handicap(frame, candidate)?;
                best.offer(&digits, price, index);
            }
        }
        Ok(best)
    }

    fn rest_of_text(&mut self, frame: &Frame, text: &Text) -> Result<Choice<'a>> {
        let mut options = self.literal_options(frame, text)?;
        keep_least(&mut options, |it| {
            it.price_after + it.rest.len().div_ceil(BYTES_IN_A_TOKEN) as u64
        });
        self.add_run_options(frame, text, &mut options)?;
        let (mut best, has_choice) = (Choice::none(), options.len() > 1);
        for TextOption { rest, price_after, candidate } in options {
            // PERF: a text that is not empty takes a token, so most options need no count.
            if price_after + u64::from(!rest.is_empty()) < best.price {
                let tokens = if has_choice { tokens_in(&rest, self.counter) as u64 } else { 0 };
                best.offer(&rest, tokens + price_after, candidate);
            }
        }
        best.piece.push(b'"');
        Ok(best)
    }

    fn literal_options<'f>(&mut self, frame: &'f Frame, text: &Text) -> Result<Vec<TextOption<'f>>>
    where
        'a: 'f,
    {
        let (rules, mut literals) = (&self.reader.rules, Vec::new());
        if let Some(option) = self.first_required_key(frame, text)? {
            return Ok(vec![option]);
        }
        text.visit_literals(rules, frame, |literal| {
            literals.push(literal);
            Visit::Next
        });
        self.work.spend(literals.len() / 4)?;
        if let Some(record) = frame.record.as_ref().filter(|_| !text.is_key) {
            // Each repeat is a different literal, so this many are enough to hold the best new ones.
            let enough = super::prices::MOST_COUNTED + record.rivals_at_most();
            if literals.len() > enough {
                literals.sort_by_key(|literal| literal.text.len());
                literals.truncate(enough);
                literals.sort_by_key(|literal| std::ptr::from_ref(literal.candidate));
            }
            self.work.spend(literals.len())?;
            let is_new = |text: &[u8]| !record.has_item(&Value::String(text.into()));
            let new: Vec<_> = literals.iter().copied().filter(|it| is_new(it.text)).collect();
            literals = if new.is_empty() { literals } else { new };
        }
        let mut options = Vec::with_capacity(literals.len());
        for (index, candidate) in frame.candidates.iter().enumerate() {
            // They are in the order of their candidates.
            let start = options.len();
            let own =
                literals[start..].iter().take_while(|it| std::ptr::eq(it.candidate, candidate));
            let mut container_price = None;
            for literal in own {
                let rest = text.canonical_rest(literal.text).unwrap_or_default();
                let price_after = self.price_after_text(
                    frame,
                    text,
                    candidate,
                    literal.member,
                    &mut container_price,
                )?;
                options.push(TextOption { rest, price_after, candidate: index });
            }
        }
        Ok(options)
    }

    /// PERF: an empty key is the commonest state in a mask, and nothing beats a required key there.
    fn first_required_key<'f>(
        &mut self,
        frame: &Frame,
        text: &Text,
    ) -> Result<Option<TextOption<'f>>>
    where
        'a: 'f,
    {
        let is_empty_key = text.is_key && text.decoded().is_empty() && text.decoder.is_idle();
        let (true, true, [only]) = (is_empty_key, text.may_be_literal, &frame.candidates[..])
        else {
            return Ok(None);
        };
        let rule = self.reader.rules.object(only.rule);
        let next =
            self.plan(frame, only)?.and_then(|plan| plan.next).filter(|&it| rule.is_named(it));
        Ok(next.map(|member| TextOption {
            rest: canonical(rule.key(member).as_bytes()),
            price_after: 0,
            candidate: 0,
        }))
    }

    fn add_run_options(
        &mut self,
        frame: &Frame,
        text: &Text,
        options: &mut Vec<TextOption<'_>>,
    ) -> Result<()> {
        let rules = &self.reader.rules;
        for run in &text.runs {
            let mut rest = Vec::new();
            rules.lexeme(run.lexeme).ending_in(self.counter.vocabulary(), &run.state, &mut rest)?;
            for (index, candidate) in frame.candidates.iter().enumerate() {
                let member = if text.is_key {
                    let rule = rules.object(candidate.rule);
                    let own = rule.class_members().find(|&(_, lexeme)| lexeme == run.lexeme);
                    own.map(|(member, _)| member)
                        .filter(|&it| candidate.allows(rule, frame.count, it))
                } else {
                    rules.value_set(candidate.values).lexemes.contains(&run.lexeme).then_some(0)
                };
                let Some(member) = member else { continue };
                // PERF: with nothing to compare it with, the price need not be known.
                let is_alone =
                    options.is_empty() && text.runs.len() == 1 && frame.candidates.len() == 1;
                let price_after = match is_alone {
                    true => 0,
                    false => self.price_after_text(frame, text, candidate, member, &mut None)?,
                };
                options.push(TextOption {
                    rest: rest.clone().into(),
                    price_after,
                    candidate: index,
                });
            }
        }
        Ok(())
    }

    /// The price of the rest of a candidate's container, after a string or after a member's key.
    /// `known` keeps the part of that which is the same for all of the candidate's texts.
    fn price_after_text(
        &mut self,
        frame: &Frame,
        text: &Text,
        candidate: &Candidate,
        member: u32,
        known: &mut Option<u64>,
    ) -> Result<u64> {
        let container = match *known {
            Some(price) => price,
            None if text.is_key => *known.insert(self.price_of_rest(frame, candidate)?),
            None => *known.insert(self.handicap(frame, candidate)?),
        };
        if !text.is_key {
            return Ok(container);
        }
        let (rule, prices) =
            (self.reader.rules.object(candidate.rule), &self.catalogue.cheapest.prices);
        let cases = &rule.member(member).cases;
        if rule.needs_only_required() {
            let own = rule.member_price(member, prices.of_members(candidate.rule));
            let saved = own.filter(|_| rule.member(member).is_required).unwrap_or(0);
            return Ok(
                prices.cheapest(cases).unwrap_or(OUT_OF_REACH) + container.saturating_sub(saved)
            );
        }
        let mut least = OUT_OF_REACH;
        for case in cases {
            let progress = rule.after(&candidate.progress, member, case);
            let object = ObjectSoFar { rule: candidate.rule, progress, count: frame.count + 1 };
            if let Some(plan) = self.catalogue.object_plan(self.reader, object, self.work)? {
                least = least.min(prices.of(case.values) + plan.price);
            }
        }
        Ok(least + self.price_around(frame, candidate, LEVELS_WEIGHED)?)
    }

    /// The price of the rest of a candidate's container, if there are others to weigh it against.
    fn handicap(&mut self, frame: &Frame, candidate: &Candidate) -> Result<u64> {
        if frame.candidates.len() == 1 { Ok(0) } else { self.price_of_rest(frame, candidate) }
    }

    fn price_of_rest(&mut self, frame: &Frame, candidate: &Candidate) -> Result<u64> {
        let own = self.plan(frame, candidate)?.map_or(OUT_OF_REACH, |plan| plan.price);
        Ok(own + self.price_around(frame, candidate, LEVELS_WEIGHED)?)
    }

    /// What the containers around still cost if this one meets the candidate, where that depends on
    /// the candidate. Under `contains: {"minItems": 1}`, `[[` is better ended by `0]]` than by `]`
    /// and a second item.
    fn price_around(&mut self, frame: &Frame, candidate: &Candidate, levels: usize) -> Result<u64> {
        let has_choice = |frame: &Frame| (2..=MOST_WEIGHED).contains(&frame.candidates.len());
        let parent =
            frame.parent.as_deref().filter(|it| levels > 0 && has_choice(frame) && has_choice(it));
        let (Some(parent), rules) = (parent, &self.reader.rules) else { return Ok(0) };
        let owner = match frame.container {
            Container::Array => rules.array(candidate.rule).owner,
            _ => rules.object(candidate.rule).owner,
        };
        let mut least = OUT_OF_REACH;
        for outer in parent.candidates.iter().filter(|outer| outer.values == owner) {
            if let Some(plan) = self.plan(parent, outer)? {
                least = least.min(plan.price + self.price_around(parent, outer, levels - 1)?);
            }
        }
        Ok(least)
    }

    fn plan(&mut self, frame: &Frame, candidate: &Candidate) -> Result<Option<Plan>> {
        let (Candidate { rule, progress, .. }, count) = (candidate, frame.count);
        if frame.container == Container::Array {
            let prices = &self.catalogue.cheapest.prices;
            return self.reader.rules.array(*rule).plan(progress, count, prices, self.work);
        }
        let object = ObjectSoFar { rule: *rule, progress: progress.clone(), count };
        self.catalogue.object_plan(self.reader, object, self.work)
    }
}

impl Catalogue {
    /// The cheapest way to finish an object.
    pub(super) fn object_plan(
        &self,
        reader: &Reader,
        object: ObjectSoFar,
        work: &mut Work,
    ) -> Result<Option<Plan>> {
        let (rule, prices) = (reader.rules.object(object.rule), &self.cheapest.prices);
        let search = |it: &ObjectSoFar, work: &mut Work| {
            rule.plan(&it.progress, it.count, prices.of_members(it.rule), work)
        };
        match rule.needs_only_required() {
            true => search(&object, work),
            false => self.plans.get_or_search(&reader.rules, object, work, search),
        }
    }
}
