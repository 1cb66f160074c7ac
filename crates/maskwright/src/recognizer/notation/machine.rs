//! The recogniser of values in a notation: its program, with a JSON recogniser as the judge.
//!
//! Every state is live. A thread has sent on all that its punctuation stands for, so the judge can
//! finish; and the schema was narrowed to what the notation can write.

use std::sync::Arc;

use smallvec::smallvec;

use super::program::{Action, Address, DIGITS, ESCAPED, HEX_DIGITS, Lookahead, WHITESPACE};
use super::read::{Cursor, Reader, Thread, Threads};
use super::tables::Tables;
use super::{Notation, byte_vocabulary, masks};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::language::formula::Key;
use crate::recognizer::budget::{Budget, Ending};
use crate::recognizer::network::embedded::EmbeddedLanguage;
use crate::recognizer::{Recognizer, json};
use crate::{TokenId, Vocabulary};

/// The values that may be written, as compact JSON.
pub(crate) trait Values: Send + Sync + 'static {
    type Judge: TextJudge;

    fn bind(&self, vocabulary: &Vocabulary) -> Result<Self::Judge>;
}

/// A recogniser of JSON that can answer for many tokens at once, inside a string or a key.
pub(crate) trait TextJudge: Recognizer<State: Send + Sync> + Send + Sync + 'static {
    /// Whether every text of up to so many more bytes is known to keep the state live.
    fn takes_any_text(&self, state: &Self::State, bytes: usize) -> bool;

    /// Whether it is also known to leave the state's endings as they are.
    fn is_text_settled(&self, state: &Self::State, bytes: usize) -> bool;

    /// [`Recognizer::fill`], but right only for the tokens that need no escape.
    fn fill_unescaped(
        &self,
        state: &Self::State,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        self.fill(state, vocabulary, mask, budget)
    }
}

impl Values for Arc<json::Schema> {
    type Judge = json::Machine;

    fn bind(&self, vocabulary: &Vocabulary) -> Result<json::Machine> {
        json::Machine::bare(self.clone(), vocabulary)
    }
}

impl TextJudge for json::Machine {
    fn takes_any_text(&self, state: &Self::State, bytes: usize) -> bool {
        json::Machine::takes_any_text(self, state, bytes)
    }

    fn is_text_settled(&self, state: &Self::State, bytes: usize) -> bool {
        json::Machine::is_text_settled(self, state, bytes)
    }
}

/// Some values in a notation, as a language that a grammar can embed.
pub(crate) struct Written<V> {
    pub notation: Arc<Notation>,
    pub values: V,
    /// Every key that the values' schema names, sorted.
    pub keys: Arc<[Key]>,
    /// The longest run of whitespace.
    pub most_spaces: u32,
}

impl<V: Values> Written<V> {
    /// Whether the empty text is one, as it is for tags when no parameter is required.
    pub fn may_be_empty(&self) -> Result<bool> {
        let program = &self.notation.program;
        if !program.lookahead(program.start).end {
            return Ok(false);
        }
        let judge = &self.values.bind(byte_vocabulary()?)?;
        let reader = Reader { program, judge, most_spaces: self.most_spaces };
        Ok(reader.finish(&[Thread::new(Cursor::at(program.start), judge.start())])?.is_some())
    }
}

impl<V: Values> EmbeddedLanguage for Written<V> {
    type Recognizer = Machine<V::Judge>;

    fn first_bytes(&self) -> ByteSet {
        self.notation.program.lookahead(self.notation.program.start).bytes
    }

    fn last_bytes(&self) -> ByteSet {
        self.notation.last_bytes
    }

    fn bind(self: Arc<Self>, vocabulary: &Vocabulary) -> Result<Self::Recognizer> {
        Ok(Machine {
            tables: self.notation.tables(vocabulary)?,
            notation: self.notation.clone(),
            judge: self.values.bind(vocabulary)?,
            keys: self.keys.clone(),
            most_spaces: self.most_spaces,
        })
    }
}

/// At least the bytes that a text of the program ends with.
pub(super) fn last_bytes(program: &super::Program) -> ByteSet {
    let last = program.instructions.iter().filter(|last| program.lookahead(last.next).end);
    last.fold(ByteSet::EMPTY, |all, last| {
        all | match last.action {
            Action::Byte(byte) => ByteSet::of(&[byte]),
            Action::Space { .. } => WHITESPACE,
            Action::Number => DIGITS,
            Action::Text(_) => ByteSet::ALL,
            _ => ByteSet::EMPTY,
        }
    })
}

pub(crate) struct Machine<J> {
    pub(super) notation: Arc<Notation>,
    pub(super) tables: Arc<Tables>,
    pub(super) judge: J,
    pub(super) keys: Arc<[Key]>,
    most_spaces: u32,
}

/// A thread that is about to read one of some bytes.
pub(super) struct Ready<S> {
    pub thread: Thread<S>,
    pub bytes: ByteSet,
}

impl<J: TextJudge> Machine<J> {
    #[inline]
    pub(super) fn reader(&self) -> Reader<'_, J> {
        Reader {
            program: &self.notation.program,
            judge: &self.judge,
            most_spaces: self.most_spaces,
        }
    }

    #[inline]
    pub(super) fn action(&self, address: Address) -> &Action {
        &self.notation.program.at(address).action
    }

    /// Each way for the threads to read one of the `wanted` bytes, in order of preference.
    pub(super) fn ready(
        &self,
        threads: &[Thread<J::State>],
        wanted: ByteSet,
    ) -> Result<Vec<Ready<J::State>>> {
        let (reader, wanted, mut ready) = (self.reader(), Lookahead::from(wanted), Vec::new());
        for thread in
            threads.iter().filter(|t| reader.program.lookahead(t.cursor.address).meets(&wanted))
        {
            reader.expand(thread.clone(), wanted, &mut |thread, bytes| {
                ready.push(Ready { thread, bytes });
                Ok(())
            })?;
        }
        Ok(ready)
    }

    /// At least the bytes that a ready thread and its judge both take.
    pub(super) fn judged_bytes(&self, ready: &Ready<J::State>) -> Result<ByteSet> {
        let judged = || self.judge.next_bytes(&ready.thread.json);
        Ok(match self.action(ready.thread.cursor.address) {
            Action::Number => ready.bytes & judged()?,
            Action::HexDigit => HEX_DIGITS & judged()?,
            Action::Text(_) => match judged()? {
                json if json.contains(b'\\') => ready.bytes & (json | ESCAPED),
                json => ready.bytes & json & !ESCAPED,
            },
            _ => ready.bytes,
        })
    }

    /// The threads after a special token, which may stand for its name in punctuation.
    pub(super) fn after_special(
        &self,
        ready: &[Ready<J::State>],
        token: TokenId,
    ) -> Threads<J::State> {
        let mut threads = Threads::new();
        for Ready { thread, .. } in ready {
            for special in
                self.tables.specials_at(thread.cursor.address).filter(|s| s.token == token)
            {
                let mut thread = thread.clone();
                thread.cursor.leave_text();
                thread.cursor.go_to(special.next);
                threads.push(thread);
            }
        }
        self.reader().settle(&mut threads);
        threads
    }

    /// The special tokens that some of these threads take.
    pub(super) fn specials(&self, ready: &[Ready<J::State>]) -> Vec<TokenId> {
        let specials =
            ready.iter().flat_map(|own| self.tables.specials_at(own.thread.cursor.address));
        let mut tokens = Vec::from_iter(specials.map(|special| special.token));
        tokens.sort_unstable();
        tokens.dedup();
        tokens
    }
}

impl<J: TextJudge> Recognizer for Machine<J> {
    type State = Threads<J::State>;

    fn start(&self) -> Self::State {
        smallvec![Thread::new(Cursor::at(self.notation.program.start), self.judge.start())]
    }

    fn advance(&self, state: &mut Self::State, byte: u8) -> Result<bool> {
        self.reader().advance(state, byte)
    }

    fn advance_special(&self, state: &mut Self::State, token: TokenId) -> Result<bool> {
        *state = self.after_special(&self.ready(state, self.tables.special_starts)?, token);
        Ok(!state.is_empty())
    }

    fn advance_text(&self, state: &mut Self::State, token: TokenId, text: &[u8]) -> Result<bool> {
        let is_live = self.advance_all(state, text)?;
        // At the end of a token a judge may put a long string away, and stay cheap to copy.
        for thread in state {
            self.judge.advance_text(&mut thread.json, token, b"")?;
        }
        Ok(is_live)
    }

    fn takes_specials(&self) -> bool {
        !self.tables.special_starts.is_empty()
    }

    fn whole_tokens(&self, state: &Self::State, _: &Vocabulary) -> Result<Vec<TokenId>> {
        let mut tokens = self.specials(&self.ready(state, self.tables.special_starts)?);
        tokens.truncate(2);
        Ok(tokens)
    }

    fn next_bytes(&self, state: &Self::State) -> Result<ByteSet> {
        let ready = self.ready(state, ByteSet::ALL)?;
        ready.iter().try_fold(ByteSet::EMPTY, |all, own| Ok(all | self.judged_bytes(own)?))
    }

    fn is_complete(&self, state: &Self::State) -> Result<bool> {
        Ok(self.reader().finish(state)?.is_some())
    }

    fn fill(
        &self,
        state: &Self::State,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        masks::fill(self, state, vocabulary, mask, budget)
    }

    fn endings(&self, state: &Self::State, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        self.written_endings(state, usize::MAX, found)
    }

    fn endings_within(
        &self,
        state: &Self::State,
        most_bytes: usize,
        found: &mut dyn FnMut(&Ending) -> bool,
    ) -> Result<()> {
        self.written_endings(state, most_bytes, found)
    }

    fn bound_after_one_token(&self, state: &Self::State, vocabulary: &Vocabulary) -> Option<usize> {
        // A token that starts with `<` may already have opened a member, so the judge is asked
        // from there.
        let ready = self.ready(state, ByteSet::ALL).ok()?;
        ready.iter().try_fold(0, |most, Ready { thread, .. }| {
            let json = self.judge.bound_after_one_token(&thread.json, vocabulary)?;
            Some(most.max(self.written_bound(thread, json) + vocabulary.longest_token()))
        })
    }

    fn bound_here(&self, state: &Self::State, vocabulary: &Vocabulary) -> Option<usize> {
        let thread = state.first()?;
        Some(self.written_bound(thread, self.judge.bound_here(&thread.json, vocabulary)?))
    }

    fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        let mut punctuation =
            self.notation.program.punctuation.iter().flat_map(|own| own.text.bytes());
        punctuation
            .find(|&byte| !spellable.contains(byte))
            .or_else(|| self.judge.unspellable(spellable))
    }

    fn place(&self, state: &Self::State) -> String {
        state.first().map(|thread| self.judge.place(&thread.json)).unwrap_or_default()
    }
}
