//! Endings: short texts that complete an output, for a matcher with a token budget.
//!
//! A budget asks three questions, and each costs more than the one before.
//!
//! 1. Is there plainly room? [`bounds`] answers by arithmetic, and far from the limit that is all.
//! 2. How many tokens does this state's ending take? A mask asks that of many states, so the
//!    [`writer`] only counts the long stretches of it ([`draft`], [`stretches`]).
//! 3. What is the ending? The matcher holds one, so that it always has a way to finish.
//!
//! Each answer is at least the true count of the ending in (3). [`prices`] and [`choose`] make
//! that ending short, so that a text which would fit is not refused.

mod bounds;
mod choose;
mod draft;
mod find_spares;
mod prices;
mod stretches;
mod writer;

use std::sync::Arc;

use self::bounds::Bounds;
pub(crate) use self::bounds::FrameBounds;
pub(crate) use self::draft::Summary;
use self::find_spares::Spares;
use self::prices::Cheapest;
use self::stretches::Stretches;
use self::writer::Writer;
use super::mask::Reach;
use super::plan::{Plan, SearchCache};
use super::read::{Bytes, Container, Frame, Reader, State};
use super::unique::SpareValues;
use crate::Vocabulary;
use crate::base::error::Result;
use crate::recognizer::budget::{Budget, Ending};

/// What one schema's endings cost in one vocabulary's tokens.
pub(crate) struct Finisher {
    catalogue: Catalogue,
    pub bounds: Bounds,
}

/// What a writer picks from.
struct Catalogue {
    cheapest: Cheapest,
    spares: Spares,
    stretches: Stretches,
    plans: SearchCache<Option<Plan>>,
}

/// The strings and keys that some endings made up, and that a real text might have clashed with.
#[derive(Default)]
pub(crate) struct MadeUpTexts {
    texts: Vec<Bytes>,
    spares: Vec<Arc<SpareValues>>,
}

impl MadeUpTexts {
    fn add_spares(&mut self, spares: &Arc<SpareValues>) {
        if !self.spares.iter().any(|known| Arc::ptr_eq(known, spares)) {
            self.spares.push(spares.clone());
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        self.texts.extend_from_slice(&other.texts);
        other.spares.iter().for_each(|spares| self.add_spares(spares));
    }

    pub fn starting_with<'a>(&'a self, prefix: &'a [u8]) -> impl Iterator<Item = &'a Bytes> {
        let spare = self.spares.iter().flat_map(move |spares| spares.texts_starting_with(prefix));
        self.texts.iter().filter(move |text| text.starts_with(prefix)).chain(spare)
    }
}

impl Finisher {
    pub fn new(reader: &Reader, vocabulary: &Vocabulary, reach: Reach) -> Result<Self> {
        let counter = &mut Budget::new(vocabulary, 0);
        let mut catalogue = Catalogue {
            cheapest: Cheapest::new(reader, counter)?,
            spares: Spares::default(),
            stretches: Stretches::new(&reader.rules),
            plans: SearchCache::new(&reader.limits),
        };
        find_spares::add_all(&mut catalogue, reader, counter)?;
        let bounds = Bounds::new(&catalogue, reader, reach, counter)?;
        Ok(Self { catalogue, bounds })
    }

    /// Shows `found` the state's endings, until it returns `true`.
    pub fn endings(
        &self,
        reader: &Reader,
        state: &State,
        most_bytes: usize,
        counter: &mut Budget<'_>,
        found: &mut dyn FnMut(&Ending) -> bool,
    ) -> Result<()> {
        for start in alternatives(reader, state) {
            let text = Writer::new(&self.catalogue, reader, counter, most_bytes).write(start)?;
            if text.is_some_and(|text| found(&Ending { text, ..Ending::default() })) {
                break;
            }
        }
        Ok(())
    }

    /// Whether one of the state's endings fits.
    pub fn fits(
        &self,
        reader: &Reader,
        state: &State,
        budget: &mut Budget<'_>,
        mut made_up: Option<&mut MadeUpTexts>,
    ) -> Result<bool> {
        for start in alternatives(reader, state) {
            let summary = self.summarise(reader, start, budget, made_up.as_deref_mut())?;
            if summary.is_some_and(|summary| summary.fits(budget)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// One ending, with all but its start only counted. `None` if it is far too long to fit.
    pub fn summarise(
        &self,
        reader: &Reader,
        state: State,
        budget: &mut Budget<'_>,
        made_up: Option<&mut MadeUpTexts>,
    ) -> Result<Option<Summary>> {
        // With one token more, since a mask also asks about states that lie a token back.
        let most_bytes = budget.most_bytes().saturating_add(budget.vocabulary().longest_token());
        Writer::new(&self.catalogue, reader, budget, most_bytes).summarise(state, made_up)
    }

    /// The values that an ending takes the rest of an array from, if it takes them from no others.
    pub fn only_spares(&self, reader: &Reader, frame: &Frame) -> Option<&SpareValues> {
        let (Container::Array, [only], Some(record)) =
            (frame.container, &frame.candidates[..], &frame.record)
        else {
            return None;
        };
        let spares = self.catalogue.spares.for_all_items(&reader.rules, only.rule)?;
        (record.depth == 0).then_some(spares)
    }
}

/// The state, or inside a text one state for its literals and one for each run. With an ending for
/// each, a mask can judge the runs one at a time.
fn alternatives(reader: &Reader, state: &State) -> impl Iterator<Item = State> {
    let in_text = state.text().into_iter().flat_map(move |text| {
        let has_literal = text.has_literal_ahead(&reader.rules, &state.frame);
        let as_literal = has_literal.then(|| text.only_as_literal());
        let in_runs = text.runs.iter().map(|run| text.only_in(run));
        as_literal.into_iter().chain(in_runs).map(|text| state.with_text(text))
    });
    state.text().is_none().then(|| state.clone()).into_iter().chain(in_text)
}

/// Whether an ending will have to add items to a unique array that `frame` is, or is inside.
pub(crate) fn adds_unique_items(reader: &Reader, frame: &Frame) -> bool {
    let mut remembered = frame.outwards().map_while(|frame| Some((frame, frame.record.as_ref()?)));
    remembered.any(|(frame, record)| {
        let mut candidates = frame.candidates.iter();
        record.compares_items()
            && candidates
                .any(|it| !reader.rules.array(it.rule).can_close(&it.progress, frame.count))
    })
}
