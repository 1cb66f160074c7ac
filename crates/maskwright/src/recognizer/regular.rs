//! Recognises a regex or a choice: one lexeme that spans the whole output.

use std::sync::{Arc, OnceLock};

use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::base::work::{Task, Work};
use crate::language::Expr;
use crate::language::automaton::SharedAutomaton;
use crate::language::expr::Node;
use crate::language::lexeme::{Encoding, Lexeme, LexemeState};
use crate::recognizer::Recognizer;
use crate::recognizer::budget::{Budget, Ending};
use crate::{Limits, Vocabulary};

/// A literal of up to this many bytes is far within the default limits.
const LONGEST_DEFERRED: usize = 4096;

pub(crate) struct Regular {
    pub expr: Expr,
    /// The work that compiling it took.
    pub work: usize,
    limits: Limits,
    /// A lone literal gets its lexeme on first use. Most only become parts of a larger grammar,
    /// perhaps by the hundred thousand, and an automaton takes 12 kB.
    lexeme: OnceLock<Lexeme>,
}

impl Regular {
    /// `None` if no text matches.
    pub fn new(expr: Expr, limits: &Limits) -> Result<Option<Self>> {
        if let Node::Literals(texts) = expr.node()
            && let [text] = &texts[..]
            && text.len() <= LONGEST_DEFERRED
        {
            let work = text.len();
            return Ok(Some(Self { expr, work, limits: *limits, lexeme: OnceLock::new() }));
        }
        let mut meter = Work::new(limits.compile_work, Task::AnalyseRegex);
        let lexeme = Lexeme::metered(&expr, 0..=u32::MAX, Encoding::Utf8, limits, &mut meter)?;
        let work = limits.compile_work - meter.left();
        Ok(lexeme.map(|lexeme| Self { expr, work, limits: *limits, lexeme: lexeme.into() }))
    }

    #[inline]
    fn lexeme(&self) -> &Lexeme {
        self.lexeme.get_or_init(|| {
            let lexeme = Lexeme::new(&self.expr, 0..=u32::MAX, Encoding::Utf8, &Limits::default());
            lexeme
                .ok()
                .flatten()
                .expect("a short literal matches itself, within the default limits")
        })
    }

    /// Also `false` if counting them takes too long.
    pub fn has_fewer_texts_than(&self, count: u64) -> bool {
        self.lexeme().completions(self.lexeme().start(), count).is_ok_and(|found| found < count)
    }

    /// The same language over an automaton that nobody else has used or will, so that which of its
    /// states are equal depends on nothing else.
    pub(super) fn unshared_lexeme(&self) -> Result<Lexeme> {
        let work = &mut Work::new(self.limits.compile_work, Task::AnalyseRegex);
        let automaton = Arc::new(SharedAutomaton::unbounded(&self.expr, &self.limits, work)?);
        let lexeme = Lexeme::over(automaton, 0..=u32::MAX, Encoding::Utf8, work)?;
        Ok(lexeme.expect("the same expression had a lexeme before"))
    }
}

impl Recognizer for Regular {
    type State = LexemeState;

    fn start(&self) -> LexemeState {
        self.lexeme().start().clone()
    }

    #[inline]
    fn advance(&self, state: &mut LexemeState, byte: u8) -> Result<bool> {
        Ok(self.lexeme().step(state, byte)?.map(|next| *state = next).is_some())
    }

    fn next_bytes(&self, state: &LexemeState) -> Result<ByteSet> {
        self.lexeme().next_bytes(state)
    }

    fn is_complete(&self, state: &LexemeState) -> Result<bool> {
        Ok(self.lexeme().is_accepting(state))
    }

    fn fill(
        &self,
        state: &LexemeState,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        let lexeme = self.lexeme();
        let ceiling = || lexeme.ending_ceiling_after(vocabulary, state).ok().flatten();
        match budget.filter(|budget| !budget.covers(ceiling())) {
            None => lexeme.allow_inside(vocabulary, state, mask),
            Some(budget) => {
                lexeme.allow_inside_where(vocabulary, state, mask, |next| self.fits(next, budget))
            }
        }
    }

    fn endings(&self, state: &LexemeState, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        let mut ending = Ending::default();
        self.lexeme().ending(state, &mut ending.text)?;
        found(&ending);
        Ok(())
    }

    fn bound_after_one_token(&self, state: &LexemeState, vocabulary: &Vocabulary) -> Option<usize> {
        // A limit that is reached here is reached again, and reported, by the mask.
        let here = || self.lexeme().ending_ceiling_after(vocabulary, state).ok().flatten();
        self.lexeme().ending_ceiling().or_else(here)
    }

    fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        self.lexeme().unspellable(spellable)
    }

    fn place(&self, _state: &LexemeState) -> String {
        String::new()
    }
}
