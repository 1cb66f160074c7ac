//! Recognises a regex or a choice: one lexeme that spans the whole output.

use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::base::work::{Task, Work};
use crate::language::Expr;
use crate::language::lexeme::{Encoding, Lexeme, LexemeState};
use crate::recognizer::Recognizer;
use crate::recognizer::budget::{Budget, Ending};
use crate::{Limits, Vocabulary};

pub(crate) struct Regular {
    pub expr: Expr,
    /// The work that compiling it took.
    pub work: usize,
    lexeme: Lexeme,
    ceiling: std::sync::OnceLock<Option<usize>>,
}

impl Regular {
    /// `None` if no text matches.
    pub fn new(expr: Expr, limits: &Limits) -> Result<Option<Self>> {
        let mut meter = Work::new(limits.compile_work, Task::AnalyseRegex);
        let lexeme = Lexeme::metered(&expr, 0..=u32::MAX, Encoding::Utf8, limits, &mut meter)?;
        let work = limits.compile_work - meter.left();
        Ok(lexeme.map(|lexeme| Self { expr, work, lexeme, ceiling: Default::default() }))
    }
}

impl Recognizer for Regular {
    type State = LexemeState;

    fn start(&self) -> LexemeState {
        self.lexeme.start().clone()
    }

    #[inline]
    fn advance(&self, state: &mut LexemeState, byte: u8) -> Result<bool> {
        Ok(self.lexeme.step(state, byte)?.map(|next| *state = next).is_some())
    }

    fn next_bytes(&self, state: &LexemeState) -> Result<ByteSet> {
        self.lexeme.next_bytes(state)
    }

    fn is_complete(&self, state: &LexemeState) -> Result<bool> {
        Ok(self.lexeme.is_accepting(state))
    }

    fn fill(
        &self,
        state: &LexemeState,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        let ceiling = || self.lexeme.ending_tokens_after_token(vocabulary, state).ok().flatten();
        match budget.filter(|budget| !budget.covers(ceiling())) {
            None => self.lexeme.allow_inside(vocabulary, state, mask),
            Some(budget) => self
                .lexeme
                .allow_inside_where(vocabulary, state, mask, |next| budget.fits(self, next)),
        }
    }

    fn endings(&self, state: &LexemeState, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        let mut ending = Ending::default();
        self.lexeme.ending(state, &mut ending.text)?;
        found(&ending);
        Ok(())
    }

    fn ending_ceiling(&self, state: &LexemeState, vocabulary: &Vocabulary) -> Option<usize> {
        let everywhere = *self.ceiling.get_or_init(|| self.lexeme.ending_ceiling());
        // A limit that is reached here is reached again, and reported, by the mask.
        everywhere.or_else(|| self.lexeme.ending_tokens_after_token(vocabulary, state).ok()?)
    }

    fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        self.lexeme.unspellable(spellable)
    }

    fn place(&self, _state: &LexemeState) -> String {
        String::new()
    }
}
