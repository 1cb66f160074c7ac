//! The mask of a configuration, put together from [summaries](super::summary) along its stack.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::allowed::Allowed;
use super::explore::{Found, explore_from, special_tokens};
use super::remainders::Remainder;
use super::summary::{Exit, OpenInFrame, Summary};
use crate::base::error::Result;
use crate::recognizer::earley::configuration::ConfigurationId;
use crate::recognizer::earley::frames::FrameId;
use crate::recognizer::earley::generation::Generation;
use crate::recognizer::earley::position::Position;
use crate::recognizer::network::analysis::add;

/// The whole mask of a configuration, but for the embedded languages that start in it.
pub(super) struct Plan {
    /// The tokens that are taken as their text.
    pub text: Option<Arc<Allowed>>,
    /// Those that are taken whole, or as a special token's name.
    pub whole: Option<Arc<Allowed>>,
    /// The longest ending after any of those tokens.
    pub bound: usize,
}

/// What the frames' summaries say between them.
#[derive(Default)]
struct Gathered<'a> {
    allowed: Vec<&'a Arc<Allowed>>,
    bound: u32,
    into_embedded: Vec<Remainder>,
    /// The exits that have yet to be handed to the items of their frames.
    pending: Vec<(FrameId, Exit)>,
}

impl<'a> Gathered<'a> {
    fn take_in(&mut self, tables: &Generation, frame: FrameId, summary: &'a Summary) {
        if let Some(allowed) = &summary.allowed {
            allowed.count_use(tables.binding.vocabulary.mask_words(), tables.merger());
            self.allowed.push(allowed);
            let below = tables.configurations.frames.get(frame).longest_exit;
            self.bound = self.bound.max(add(summary.distance, below));
        }
        self.into_embedded.extend_from_slice(&summary.into_embedded);
        self.pending.extend(summary.exits.iter().map(|&exit| (frame, exit)));
    }
}

impl Plan {
    pub fn new(tables: &Generation, id: ConfigurationId) -> Result<Self> {
        let (binding, usage) = (&*tables.binding, &tables.configurations.usage);
        let (vocabulary, summaries) = (&binding.vocabulary, tables.summaries());
        let frames = &tables.configurations.frames;
        let frontier = &tables.configurations.get(id).frontier;

        let (mut gathered, mut seen, mut work) =
            (Gathered::default(), FxHashSet::default(), usage.tab());
        for open in frontier.terminals.chunk_by(|a, b| a.frame == b.frame) {
            let frame = open[0].frame;
            let states = open.iter().map(|terminal| terminal.state).collect();
            let open = OpenInFrame { states, prediction: frames.get(frame).prediction };
            gathered.take_in(tables, frame, summaries.of_open_terminals(&open)?);
        }
        while let Some((frame, exit)) = gathered.pending.pop() {
            for item in frames.get(frame).waiting_for(exit.symbol) {
                work.add_ticks(2)?;
                if seen.insert((exit.remainders, item.next, item.origin)) {
                    let prediction = frames.get(item.origin).prediction;
                    let summary = summaries.of_rest(exit.remainders, item.next, prediction)?;
                    gathered.take_in(tables, item.origin, summary);
                }
            }
        }
        work.pay()?;

        // The other tokens are few, or all lead to one place, and are tried on the real stack.
        let mut bound = gathered.bound as usize;
        let mut note = |next: &Position| next.ending_length(tables).map(|n| bound = bound.max(n));
        let (mut text_tokens, mut special) = (Vec::new(), Vec::new());
        let found: &mut Found<'_> = &mut |tokens, next| {
            text_tokens.extend_from_slice(tokens);
            note(next)
        };
        gathered.into_embedded.sort_unstable_by_key(|remainder| remainder.node);
        gathered.into_embedded.dedup_by_key(|remainder| remainder.node);
        for remainder in &gathered.into_embedded {
            let mut position = Position::without_embedded(id);
            if position.read_bytes(tables, remainder.path(vocabulary))? {
                explore_from(tables, remainder.node, &position, found)?;
            }
        }
        special_tokens(tables, id, &mut |tokens, next| {
            special.extend_from_slice(tokens);
            note(next)
        })?;
        let mut references = Vec::new();
        for &call in &frontier.others {
            if let Some(reference) = binding.named_tokens.reference(call.symbol) {
                references.push(reference.as_set(vocabulary));
                note(&Position::after(tables, call)?)?;
            }
        }

        let mask_words = vocabulary.mask_words();
        usage.grow(2 * size_of::<Self>());
        Ok(Self {
            text: Allowed::union(gathered.allowed, text_tokens, mask_words, usage),
            whole: Allowed::union(references, special, mask_words, usage),
            bound,
        })
    }
}
