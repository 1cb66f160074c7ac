//! Runs a program forwards: written bytes come in, and JSON goes to a judge.
//!
//! There is a thread for each way to read the text so far, in order of preference. After
//! `<p=code>90`, one has sent `90` and another `"90`. A thread ends when the program or the judge
//! refuses it, and each value's closing tag leaves only the first that reaches it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::program::{Action, Address, Lookahead, NumberPart, Program, WHITESPACE, escape};
use super::stops::{CLEAR, StopState};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::recognizer::Recognizer;

/// Untyped nested tags read `<item>` as an item and as a key, which doubles the threads at each
/// level until a tag closes. Beyond this many, the least preferred go.
const MOST_THREADS: usize = 48;

/// Says whether JSON may go on. Whatever it is sent is well formed.
pub(super) trait Judge {
    type State: Clone;

    /// Whether it knows enough to say which reading of a value is the preferred one.
    const COMMITS: bool = true;

    /// After `false` the state is meaningless.
    fn accept(&self, state: &mut Self::State, json: &[u8]) -> Result<bool>;

    /// Whether one of these bytes could come next.
    fn expects(&self, state: &mut Self::State, bytes: &ByteSet) -> Result<bool>;

    /// Whether the number that was just sent may end here.
    fn ends_number(&self, state: &mut Self::State) -> Result<bool>;

    fn is_whole(&self, state: &Self::State) -> Result<bool>;

    /// May reorder or drop threads, before the first to end a value is chosen.
    fn rank(&self, _threads: &mut Threads<Self::State>) {}
}

impl<R: Recognizer> Judge for R {
    type State = R::State;

    #[inline]
    fn accept(&self, state: &mut R::State, json: &[u8]) -> Result<bool> {
        self.advance_all(state, json)
    }

    fn expects(&self, state: &mut R::State, bytes: &ByteSet) -> Result<bool> {
        for byte in (self.next_bytes(state)? & *bytes).iter() {
            if self.advance(&mut state.clone(), byte)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn ends_number(&self, state: &mut R::State) -> Result<bool> {
        Ok(self.is_complete(state)? || self.expects(state, &ByteSet::of(b",]}"))?)
    }

    fn is_whole(&self, state: &R::State) -> Result<bool> {
        self.is_complete(state)
    }
}

/// Where a thread stands in its program.
#[derive(Clone, Default)]
pub(super) struct Cursor {
    pub address: Address,
    /// The bytes read of a run of whitespace, or of a repeated key.
    pub count: u32,
    pub number: NumberPart,
    pub stop: StopState,
    pub is_after_line_break: bool,
    /// The current member's key, which its closing tag may repeat.
    pub key: SmallVec<[u8; 16]>,
    pub caller: Option<Arc<Caller>>,
}

/// What to go back to when a container ends.
pub(super) struct Caller {
    address: Address,
    pub key: SmallVec<[u8; 16]>,
    pub parent: Option<Arc<Caller>>,
}

impl Cursor {
    pub fn at(address: Address) -> Self {
        Self { address, ..Self::default() }
    }

    #[inline]
    pub fn go_to(&mut self, address: Address) {
        (self.address, self.count, self.number) = (address, 0, NumberPart::Start);
    }

    pub fn call(&mut self, target: Address, back: Address) {
        let (key, parent) = (std::mem::take(&mut self.key), self.caller.take());
        self.caller = Some(Arc::new(Caller { address: back, key, parent }));
        self.go_to(target);
    }

    /// `false` if the caller is not known.
    pub fn go_back(&mut self) -> bool {
        let Some(caller) = self.caller.take() else { return false };
        self.key.clone_from(&caller.key);
        self.caller.clone_from(&caller.parent);
        self.go_to(caller.address);
        true
    }

    pub fn return_address(&self) -> Option<Address> {
        self.caller.as_ref().map(|caller| caller.address)
    }

    /// Adds all that a written ending depends on, so that equal summaries end alike.
    pub fn summarise(&self, program: &Program, summary: &mut Vec<u8>) {
        summary.extend(self.address.to_le_bytes().into_iter().chain(self.stop.to_le_bytes()));
        summary.extend([self.number as u8, self.is_after_line_break.into()]);
        let callers = || std::iter::successors(self.caller.as_deref(), |own| own.parent.as_deref());
        summary.extend(callers().flat_map(|caller| caller.address.to_le_bytes()));
        if program.repeats_keys {
            summary.extend(self.count.to_le_bytes());
            let keys = callers().map(|caller| &caller.key).chain([&self.key]);
            // No key holds a control character.
            summary.extend(keys.flat_map(|key| key.iter().copied().chain([0])));
        }
    }

    /// Notes a byte of punctuation, after which no stop is under way.
    #[inline]
    pub fn leave_text(&mut self) {
        (self.stop, self.is_after_line_break) = (CLEAR, false);
    }

    /// Notes a byte of a string or key, unless it completes a stop.
    #[inline]
    pub fn add_text(&mut self, program: &Program, rule: usize, byte: u8) -> bool {
        let rule = &program.rules[rule];
        let Some(stop) = rule.stops.step(self.stop, byte) else { return false };
        (self.stop, self.is_after_line_break) = (stop, byte == b'\n');
        self.key.extend(rule.is_key.then_some(byte));
        true
    }
}

// A derived drop would recurse once for each open container.
impl Drop for Caller {
    fn drop(&mut self) {
        while let Some(mut parent) = self.parent.take().and_then(Arc::into_inner) {
            self.parent = parent.parent.take();
        }
    }
}

#[derive(Clone)]
pub(crate) struct Thread<S> {
    pub(super) cursor: Cursor,
    pub(super) json: S,
    /// While a mask is filled: whether this thread's tokens are in it already.
    pub(super) is_covered: bool,
}

pub(super) type Threads<S> = SmallVec<[Thread<S>; 2]>;

impl<S> Thread<S> {
    pub(super) fn new(cursor: Cursor, json: S) -> Self {
        Self { cursor, json, is_covered: false }
    }
}

/// Is shown a thread that is about to read one of these bytes, or to end if there are none.
type Found<'a, S> = dyn FnMut(Thread<S>, ByteSet) -> Result<()> + 'a;

pub(super) struct Reader<'a, J> {
    pub program: &'a Program,
    pub judge: &'a J,
    /// The longest run of whitespace.
    pub most_spaces: u32,
}

impl<J: Judge> Reader<'_, J> {
    /// Reads one byte, and says whether any thread is left.
    pub fn advance(&self, threads: &mut Threads<J::State>, byte: u8) -> Result<bool> {
        let wanted = Lookahead::from(ByteSet::of(&[byte]));
        for thread in std::mem::take(threads) {
            self.expand(thread, wanted, &mut |mut thread, _| {
                if self.step(&mut thread, byte)? {
                    threads.push(thread);
                }
                Ok(())
            })?;
        }
        self.settle(threads);
        Ok(!threads.is_empty())
    }

    /// The judge's state if the text ends here, for the first thread that lets it.
    pub fn finish(&self, threads: &[Thread<J::State>]) -> Result<Option<J::State>> {
        let (wanted, mut finished) = (Lookahead { bytes: ByteSet::EMPTY, end: true }, None);
        for thread in threads.iter().filter(|t| self.program.lookahead(t.cursor.address).end) {
            self.expand(thread.clone(), wanted, &mut |thread, _| {
                if finished.is_none() && self.judge.is_whole(&thread.json)? {
                    finished = Some(thread.json);
                }
                Ok(())
            })?;
        }
        Ok(finished)
    }

    /// Takes a thread through the instructions that read nothing, on each way to what is `wanted`.
    #[inline]
    pub fn expand(
        &self,
        thread: Thread<J::State>,
        wanted: Lookahead,
        found: &mut Found<'_, J::State>,
    ) -> Result<()> {
        self.follow(thread, wanted, false, found)
    }

    /// `is_past_space` is set once a run of whitespace has been passed. That one takes whitespace,
    /// and any later one does not, so that two in a row do not split a run in every way.
    fn follow(
        &self,
        mut thread: Thread<J::State>,
        mut wanted: Lookahead,
        mut is_past_space: bool,
        found: &mut Found<'_, J::State>,
    ) -> Result<()> {
        let (program, judge) = (self.program, self.judge);
        loop {
            let lookahead = program.lookahead(thread.cursor.address);
            if !lookahead.meets(&wanted) {
                return Ok(());
            }
            let instruction = program.at(thread.cursor.address);
            // Some instructions may read another byte, or be done.
            let (mut own_bytes, mut goes_on) = (ByteSet::EMPTY, true);
            match &instruction.action {
                Action::Byte(_) | Action::Text(_) | Action::HexDigit | Action::Accept => {
                    return found(thread, wanted.bytes & lookahead.bytes);
                }
                Action::Space { .. } => {
                    if !is_past_space && thread.cursor.count < self.most_spaces {
                        own_bytes = WHITESPACE;
                    }
                    is_past_space = true;
                }
                Action::Number => {
                    own_bytes = thread.cursor.number.next_bytes();
                    goes_on = thread.cursor.number.is_whole();
                }
                Action::Key => {
                    if let Some(&byte) = thread.cursor.key.get(thread.cursor.count as usize) {
                        (own_bytes, goes_on) = (ByteSet::of(&[byte]), false);
                    }
                }
                Action::StartKey => thread.cursor.key.clear(),
                Action::Send(json) => goes_on = judge.accept(&mut thread.json, json.as_bytes())?,
                Action::Expect(bytes) => goes_on = judge.expects(&mut thread.json, bytes)?,
                Action::NotBefore(bytes) => wanted.bytes = wanted.bytes & !*bytes,
                Action::NotAfterLineBreak => goes_on = !thread.cursor.is_after_line_break,
                Action::Commit => {}
                Action::Call(target) => {
                    thread.cursor.call(*target, instruction.next);
                    continue;
                }
                Action::Return if thread.cursor.go_back() => continue,
                // A thread that was started in the middle of the program may go back to any call.
                Action::Return => {
                    return self.fork(
                        thread,
                        &program.return_addresses,
                        wanted,
                        is_past_space,
                        found,
                    );
                }
                Action::Fork(branches) => {
                    return self.fork(thread, branches, wanted, is_past_space, found);
                }
            }
            goes_on &= program.lookahead(instruction.next).meets(&wanted);
            own_bytes = own_bytes & wanted.bytes;
            match (own_bytes.is_empty(), goes_on) {
                (true, false) => return Ok(()),
                (false, false) => return found(thread, own_bytes),
                (false, true) => found(thread.clone(), own_bytes)?,
                (true, true) => {}
            }
            if matches!(instruction.action, Action::Number)
                && !judge.ends_number(&mut thread.json)?
            {
                return Ok(());
            }
            thread.cursor.go_to(instruction.next);
        }
    }

    fn fork(
        &self,
        mut thread: Thread<J::State>,
        branches: &[Address],
        wanted: Lookahead,
        is_past_space: bool,
        found: &mut Found<'_, J::State>,
    ) -> Result<()> {
        let is_open = |branch: &&Address| self.program.lookahead(**branch).meets(&wanted);
        let mut open = branches.iter().filter(is_open).peekable();
        while let Some(&branch) = open.next() {
            thread.cursor.go_to(branch);
            // PERF: nearly always one branch is open, and the thread is not copied.
            if open.peek().is_none() {
                return self.follow(thread, wanted, is_past_space, found);
            }
            self.follow(thread.clone(), wanted, is_past_space, found)?;
        }
        Ok(())
    }

    /// Reads one of the bytes that [`Reader::expand`] showed with this thread.
    #[inline]
    pub fn step(&self, thread: &mut Thread<J::State>, byte: u8) -> Result<bool> {
        let (cursor, json) = (&mut thread.cursor, &mut thread.json);
        let instruction = self.program.at(cursor.address);
        if let Action::Text(rule) = instruction.action {
            cursor.go_to(instruction.next);
            let is_text = cursor.add_text(self.program, rule, byte);
            return Ok(is_text && self.judge.accept(json, escape(byte, &mut [0; 6]))?);
        }
        cursor.leave_text();
        match instruction.action {
            Action::Space { .. } | Action::Key => cursor.count = cursor.count.saturating_add(1),
            Action::Number => {
                cursor.number = cursor.number.after(byte);
                return self.judge.accept(json, &[byte]);
            }
            Action::HexDigit => {
                cursor.go_to(instruction.next);
                return self.judge.accept(json, &[byte]);
            }
            _ => cursor.go_to(instruction.next),
        }
        Ok(true)
    }

    /// Drops the threads that give way to others, once all have read the same byte.
    #[inline]
    pub fn settle(&self, threads: &mut Threads<J::State>) {
        if threads.len() <= 1 {
            return;
        }
        self.judge.rank(threads);
        let mut has_committed = false;
        threads.retain(|thread| {
            let commits = matches!(self.program.at(thread.cursor.address).action, Action::Commit);
            !(J::COMMITS && commits && std::mem::replace(&mut has_committed, true))
        });
        threads.truncate(MOST_THREADS);
    }
}
