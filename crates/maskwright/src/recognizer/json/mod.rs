//! The JSON machine: recognises the instances of a schema, with one stack and no grammar.
//!
//! [`compile`] turns formulas into [`rules`]. [`step`] reads bytes over a [`state`], asking
//! [`plan`] whether a container can be finished, and [`twins`] whether a unique item can.
//! [`masks`] finds the tokens that it would take. [`ending`] and [`ceiling`] serve token budgets.

mod ceiling;
mod compile;
mod costs;
mod ending;
mod masks;
mod plan;
mod record;
mod rules;
mod searches;
mod spelling;
mod state;
mod step;
mod text;
mod twins;
mod width;

use std::sync::{Arc, OnceLock};

use self::ceiling::Ceilings;
use self::costs::Costs;
use self::masks::{Openings, Tables};
use self::rules::Rules;
use self::searches::Searches;
use self::spelling::{Spacing, WHITESPACE, canonical};
use self::state::{Frame, Kind, Mode, State};
use super::cache::PerVocabulary;
use crate::base::byte_set::ByteSet;
use crate::base::error::{Error, ErrorKind, Result, Warning};
use crate::base::mask::Mask;
use crate::base::work::StepMeter;
use crate::base::work::{Task, Work};
use crate::language::formula::{Formula, Lowered, TypeSet};
use crate::recognizer::Recognizer;
use crate::recognizer::budget::{Budget, Ending};
use crate::{JsonSchemaOptions, Limits, TokenId, Vocabulary};

/// How many subschemas lenient mode may drop for being too hard. Each costs another compile.
const MOST_DROPPED: usize = 8;

/// A compiled JSON Schema.
pub(crate) struct Schema {
    rules: Rules,
    spacing: Spacing,
    limits: Limits,
    /// The work that compiling it took.
    pub work: usize,
    costs: OnceLock<Result<Costs>>,
    searches: Searches,
    shared: PerVocabulary<Shared>,
}

impl Schema {
    pub fn new(lowered: Lowered, options: &JsonSchemaOptions) -> Result<(Self, Vec<Warning>)> {
        let Lowered { mut formulas, root, mut warnings, mut work } = lowered;
        let (mut dropped, mut limits) = (0, options.limits);
        let rules = loop {
            let meter = &mut Work::new(limits.compile_work, Task::CompileSchema);
            let compiled = compile::compile(&formulas, root, options, meter);
            work = work.saturating_add(limits.compile_work - meter.left());
            let refusal = match compiled {
                Ok(rules) => break rules,
                Err(refusal) => refusal,
            };
            let (pointer, span) = formulas.place(refusal.suspect);
            let is_droppable = refusal.error.kind() != ErrorKind::Unsatisfiable
                && *formulas.get(refusal.suspect) != Formula::Unknown;
            if !options.lenient || !is_droppable || dropped == MOST_DROPPED {
                return Err(span
                    .into_iter()
                    .fold(refusal.error.with_pointer(pointer), Error::with_span));
            }
            warnings.push(Warning::new(pointer, format!("dropped: {}", refusal.error.message())));
            formulas.forget(refusal.suspect);
            dropped += 1;
            // So that all the attempts which run out take no longer than two.
            if refusal.error.kind() == ErrorKind::Limit {
                limits.compile_work /= 2;
            }
        };
        let (spacing, limits) = (Spacing::of(options), options.limits);
        let (costs, searches, shared) = Default::default();
        Ok((Self { rules, spacing, limits, work, costs, searches, shared }, warnings))
    }

    fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        if *spellable == ByteSet::ALL {
            return None;
        }
        let rules = &self.rules;
        let types = rules.nodes.iter().fold(TypeSet::NONE, |types, node| types | node.types);
        let syntax: [(&[u8], _); 4] = [
            (b"{}:,\"", TypeSet::OBJECT),
            (b"[],", TypeSet::ARRAY),
            (b"\"", TypeSet::STRING),
            (b"0123456789-.", TypeSet::NUMBER),
        ];
        let syntax = syntax.into_iter().chain(step::WORDS).filter(|entry| types.contains(entry.1));
        let literals = rules.nodes.iter().flat_map(|node| node.literals_from(b""));
        let texts = literals.chain(rules.objects.iter().flat_map(|rule| &rule.keys));
        let mut needed =
            syntax.map(|entry| entry.0.into()).chain(texts.map(|text| canonical(text.as_bytes())));
        needed
            .find_map(|bytes| bytes.iter().copied().find(|&byte| !spellable.contains(byte)))
            .or_else(|| rules.lexemes.iter().find_map(|lexeme| lexeme.unspellable(spellable)))
    }
}

/// A schema's recogniser for one vocabulary.
pub(crate) struct Machine {
    schema: Arc<Schema>,
    tables: Arc<Tables>,
    shared: Arc<Shared>,
    /// Whether whitespace may not stand around the whole value.
    is_bare: bool,
}

/// What all the machines of one schema and one vocabulary would each work out.
struct Shared {
    tables: Arc<Tables>,
    openings: Openings,
    ceilings: OnceLock<Option<Ceilings>>,
}

impl Machine {
    pub fn new(schema: Arc<Schema>, vocabulary: &Vocabulary) -> Result<Self> {
        let build = || {
            let tables = Tables::of(vocabulary, schema.spacing);
            let openings = Openings::new(&schema.rules, &tables);
            Ok(Shared { tables, openings, ceilings: OnceLock::new() })
        };
        let shared = schema.shared.get(vocabulary, |_| false, build)?;
        Ok(Self { schema, tables: shared.tables.clone(), shared, is_bare: false })
    }

    /// For a value inside another grammar, which has its own say on the whitespace around it.
    pub fn bare(schema: Arc<Schema>, vocabulary: &Vocabulary) -> Result<Self> {
        Ok(Self { is_bare: true, ..Self::new(schema, vocabulary)? })
    }

    /// Inside a string or key, whether every text of up to `bytes` more bytes is known to keep the
    /// state live.
    #[allow(dead_code)]
    pub fn takes_any_text(&self, state: &State, bytes: usize) -> bool {
        masks::takes_any_text(&self.schema, state, bytes)
    }

    /// Whether, besides that, no such text changes the state's endings: the text may close now,
    /// and can no longer become any that the schema or the output names.
    #[allow(dead_code)]
    pub fn is_text_settled(&self, state: &State, bytes: usize) -> bool {
        masks::is_text_settled(&self.schema, state, bytes)
    }

    #[inline]
    fn ceilings(&self, vocabulary: &Vocabulary) -> Option<&Ceilings> {
        let find = || Ceilings::new(&self.schema, self.tables.reach, vocabulary).ok();
        self.shared.ceilings.get_or_init(find).as_ref()
    }

    #[inline]
    fn forbids_whitespace(&self, state: &State) -> bool {
        self.is_bare && state.frame.kind == Kind::Root && state.text().is_none()
    }
}

impl Recognizer for Machine {
    type State = State;

    fn start(&self) -> State {
        State::new(Arc::new(Frame::root(self.schema.rules.root)), Mode::Value)
    }

    #[inline]
    fn advance(&self, state: &mut State, byte: u8) -> Result<bool> {
        let is_padding = self.forbids_whitespace(state) && WHITESPACE.contains(byte);
        Ok(!is_padding && self.schema.advance(state, byte)?)
    }

    #[inline]
    fn advance_text(&self, state: &mut State, _token: TokenId, text: &[u8]) -> Result<bool> {
        let is_live = self.advance_all(state, text)?;
        if is_live && state.text().is_some_and(text::Text::is_long) {
            self.schema.stow_text(state);
        }
        Ok(is_live)
    }

    #[inline]
    fn advance_all(&self, state: &mut State, mut bytes: &[u8]) -> Result<bool> {
        while self.schema.step_through_text(state, &mut bytes)? {
            let Some(&byte) = bytes.split_off_first() else { return Ok(true) };
            if !self.advance(state, byte)? {
                break;
            }
        }
        Ok(false)
    }

    fn next_bytes(&self, state: &State) -> Result<ByteSet> {
        let bytes = self.schema.next_bytes(state)?;
        Ok(if self.forbids_whitespace(state) { bytes & !WHITESPACE } else { bytes })
    }

    #[inline]
    fn is_complete(&self, state: &State) -> Result<bool> {
        Ok(state.frame.kind == Kind::Root
            && match state.mode {
                Mode::After => true,
                Mode::Number(_) => self.schema.finish_number(&mut state.clone()),
                _ => false,
            })
    }

    fn fill(
        &self,
        state: &State,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        let _meter = StepMeter::start();
        masks::fill(self, state, vocabulary, mask, budget)
    }

    fn endings(&self, state: &State, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        self.schema.endings(state, usize::MAX, found)
    }

    fn endings_within(
        &self,
        state: &State,
        most_bytes: usize,
        found: &mut dyn FnMut(&Ending) -> bool,
    ) -> Result<()> {
        self.schema.endings(state, most_bytes, found)
    }

    #[inline]
    fn bound_after_one_token(&self, state: &State, vocabulary: &Vocabulary) -> Option<usize> {
        self.ceilings(vocabulary)?.ceiling(&self.schema.rules, state)
    }

    #[inline]
    fn bound_here(&self, state: &State, vocabulary: &Vocabulary) -> Option<usize> {
        self.ceilings(vocabulary)?.bound(&self.schema.rules, state)
    }

    fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        self.schema.unspellable(spellable)
    }

    fn describe(&self, state: &State) -> String {
        state.describe(&self.schema.rules)
    }

    fn place(&self, state: &State) -> String {
        state.place(&self.schema.rules)
    }
}
