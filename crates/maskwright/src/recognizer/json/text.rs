//! A string or key so far: the lexemes that it still matches, and its text where that matters.

use std::borrow::Cow;
use std::sync::Arc;

use rpds::ListSync;
use smallvec::SmallVec;

use super::Schema;
use super::rules::{LexemeId, Rules};
use super::spelling::canonical;
use super::state::{AMPLE_KEYS, Frame, Mode, State, Thread};
use crate::base::error::Result;
use crate::language::formula::Key;
use crate::language::lexeme::{Decoded, Decoder, Encoding, LexemeState};

/// No literal, used key or twin is expected to start like this.
const STRANGE: &str = "\u{10FFFF}\0\u{FDD0}\u{10FFFE}";
/// A matcher keeps a state for each token, so copying longer texts would take quadratic memory.
const LONGEST_COPIED: usize = 256;
/// PERF: so few keys are quicker to try one by one than to pick out of the sorted ones.
const FEW_KEYS: usize = 8;

pub(super) struct Text {
    pub runs: SmallVec<[Run; 1]>,
    pub decoder: Decoder,
    /// The finished characters, decoded, and then `pending` bytes of the next as they were written.
    bytes: SmallVec<[u8; 32]>,
    pending: u8,
    stowed: Option<Arc<Stowed>>,
    /// Whether it may still be a literal or a named key, which have only their canonical spelling.
    pub may_be_literal: bool,
    /// Whether `bytes` is kept up even after that.
    is_kept: bool,
    pub is_key: bool,
}

/// Where a long text is, if not in its own `bytes`.
enum Stowed {
    /// It is the first so many bytes of a literal, a used key or a twin.
    Along(Key, usize),
    /// It starts none of those. Its pieces are here, last first, and [`STRANGE`] stands for them.
    Apart(ListSync<Box<str>>),
}

#[derive(Clone)]
pub(super) struct Run {
    pub lexeme: LexemeId,
    pub state: LexemeState,
}

/// A literal or a named key that a text may become, and the thread that would take it.
#[derive(Clone, Copy)]
pub(super) struct Literal<'a> {
    pub text: &'a Key,
    pub thread: &'a Thread,
    pub member: u32,
}

// PERF: a derived clone would copy the vectors element by element.
impl Clone for Text {
    #[inline]
    fn clone(&self) -> Self {
        Self {
            runs: match &self.runs[..] {
                [] => SmallVec::new(),
                [run] => SmallVec::from_buf([run.clone()]),
                _ => self.runs.clone(),
            },
            bytes: SmallVec::from_slice(&self.bytes),
            stowed: self.stowed.clone(),
            ..*self
        }
    }
}

impl Text {
    #[inline]
    pub fn new(is_key: bool, is_kept: bool) -> Self {
        let (runs, bytes, decoder) = (SmallVec::new(), SmallVec::new(), Decoder::default());
        Self {
            runs,
            decoder,
            bytes,
            pending: 0,
            stowed: None,
            may_be_literal: is_key,
            is_kept,
            is_key,
        }
    }

    #[inline]
    pub fn add_run(&mut self, rules: &Rules, lexeme: LexemeId) {
        if self.runs.iter().all(|run| run.lexeme != lexeme) {
            self.runs.push(Run { lexeme, state: rules.lexeme(lexeme).start().clone() });
        }
    }

    /// The same text, held to one run, or with none to its literals.
    pub fn only(&self, run: Option<&Run>) -> Self {
        Self {
            runs: run.into_iter().cloned().collect(),
            may_be_literal: run.is_none(),
            ..self.clone()
        }
    }

    /// A text in the given run that is no literal, used key or twin, and never will be.
    pub fn stranger(&self, run: &Run) -> Self {
        let bytes = SmallVec::from_slice(STRANGE.as_bytes());
        Self {
            bytes,
            pending: 0,
            stowed: None,
            decoder: run.state.decoder(),
            ..self.only(Some(run))
        }
    }

    /// Reads one byte of the string's body. `false` if JSON does not allow it.
    #[inline]
    pub fn push(&mut self, rules: &Rules, byte: u8) -> Result<bool> {
        let decoded = self.decoder.push(Encoding::JsonString, byte);
        for index in (0..self.runs.len()).rev() {
            let run = &mut self.runs[index];
            match rules.lexeme(run.lexeme).step(&run.state, byte)? {
                Some(state) => run.state = state,
                None => _ = self.runs.remove(index),
            }
        }
        if self.is_kept || self.may_be_literal {
            if let Some(Stowed::Along(..)) = self.stowed.as_deref() {
                (self.bytes, self.stowed) = (SmallVec::from_slice(self.written()), None);
            }
            self.bytes.push(byte);
            match decoded {
                // A stranger may start inside a character, with nothing pending.
                Decoded::Char(character)
                    if self.pending > 0 || !byte.is_ascii() || character != byte as char =>
                {
                    self.decode(character)
                }
                Decoded::Pending => self.pending += 1,
                _ => {}
            }
        }
        Ok(decoded != Decoded::Invalid)
    }

    /// PERF: reads the plain ASCII that `bytes` starts with all at once, if no run can change on it.
    #[inline]
    pub fn push_verbatim(&mut self, rules: &Rules, bytes: &mut &[u8]) {
        let is_still = |run: &Run| rules.lexeme(run.lexeme).is_free(&run.state);
        if !self.decoder.is_idle() || self.stowed.is_some() || !self.runs.iter().all(is_still) {
            return;
        }
        let plain = bytes.iter().take_while(|&&byte| Encoding::JsonString.is_verbatim(byte));
        let (plain, rest) = bytes.split_at(plain.count());
        if self.is_kept || self.may_be_literal {
            plain.iter().for_each(|&byte| self.bytes.push(byte));
        }
        *bytes = rest;
    }

    fn decode(&mut self, character: char) {
        let start = self.bytes.len() - 1 - usize::from(std::mem::take(&mut self.pending));
        let mut buffer = [0; 4];
        let decoded = character.encode_utf8(&mut buffer).as_bytes();
        self.may_be_literal &= *canonical(decoded) == self.bytes[start..];
        self.bytes.truncate(start);
        self.bytes.extend_from_slice(decoded);
    }

    #[inline]
    fn written(&self) -> &[u8] {
        match self.stowed.as_deref() {
            Some(Stowed::Along(rival, length)) => &rival.as_bytes()[..*length],
            _ => &self.bytes,
        }
    }

    #[inline]
    pub fn is_long(&self) -> bool {
        self.bytes.len() > LONGEST_COPIED
    }

    /// `rival` is a literal, a used key or a twin that starts as the text does, if there is one.
    fn stow(&mut self, rival: Option<Key>) {
        let stowed = match rival.filter(|_| self.stowed.is_none()) {
            Some(rival) if rival.as_bytes().starts_with(&self.bytes) => {
                Stowed::Along(rival, std::mem::take(&mut self.bytes).len())
            }
            Some(_) => return,
            None => {
                let pieces = match self.stowed.as_deref() {
                    Some(Stowed::Apart(pieces)) => pieces.push_front(self.last_piece().into()),
                    _ => ListSync::new_sync().push_front(self.as_str().into()),
                };
                let pending = &self.bytes[self.finished().len()..];
                self.bytes = STRANGE.bytes().chain(pending.iter().copied()).collect();
                self.may_be_literal = false;
                Stowed::Apart(pieces)
            }
        };
        self.stowed = Some(Arc::new(stowed));
    }

    fn last_piece(&self) -> &str {
        self.as_str().strip_prefix(STRANGE).unwrap_or_default()
    }

    /// All the finished characters of a text that is kept.
    #[inline]
    pub fn whole(&self) -> Key {
        let Some(Stowed::Apart(pieces)) = self.stowed.as_deref() else {
            return self.as_str().into();
        };
        let mut all = vec![self.last_piece()];
        all.extend(pieces.iter().map(|piece| &**piece));
        all.reverse();
        all.concat().into()
    }

    /// The finished characters, as far as comparing goes, if the text is kept or may be a literal.
    #[inline]
    pub fn finished(&self) -> &[u8] {
        let written = self.written();
        &written[..written.len() - usize::from(self.pending)]
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        std::str::from_utf8(self.finished()).unwrap_or_default()
    }

    #[inline]
    pub fn is_accepted_by(&self, rules: &Rules, lexeme: LexemeId) -> bool {
        self.runs
            .iter()
            .any(|run| run.lexeme == lexeme && rules.lexeme(lexeme).is_accepting(&run.state))
    }

    /// The canonical bytes that would finish `whole`, which starts with the finished characters.
    #[inline]
    pub fn canonical_rest<'a>(&self, whole: &'a str) -> Option<Cow<'a, [u8]>> {
        let (finished, pending) = self.written().split_at(self.finished().len());
        match canonical(&whole.as_bytes()[finished.len()..]) {
            rest if pending.is_empty() => Some(rest),
            rest => Some(rest.strip_prefix(pending)?.to_vec().into()),
        }
    }

    /// Bytes, in any spelling, that would make this text `whole`.
    pub fn rest<'a>(&self, whole: &'a str) -> Option<Cow<'a, [u8]>> {
        let mut characters = whole.strip_prefix(self.as_str())?.chars();
        self.canonical_rest(whole).or_else(|| {
            let next = characters.next().filter(|&next| self.decoder.may_become(next))?;
            let spelt = self.decoder.spelling(Encoding::JsonString, next);
            Some([&spelt[..], &canonical(characters.as_str().as_bytes())].concat().into())
        })
    }

    /// Shows `found` the literals that the text may become, until it returns `true`.
    #[inline]
    pub fn find_literal<'a>(
        &self,
        rules: &'a Rules,
        frame: &'a Frame,
        mut found: impl FnMut(Literal<'a>) -> bool,
    ) -> bool {
        let is_escaping = self.written().get(self.finished().len()) == Some(&b'\\');
        let prefix = if is_escaping { self.finished() } else { self.written() };
        let mut check = |text: &'a Key, thread, member| {
            (!is_escaping || self.canonical_rest(text).is_some())
                && found(Literal { text, thread, member })
        };
        self.may_be_literal
            && frame.threads.iter().any(|thread| {
                if !self.is_key {
                    return rules
                        .node(thread.value)
                        .literals_from(prefix)
                        .iter()
                        .any(|text| check(text, thread, 0));
                }
                let rule = rules.object(thread.rule);
                let is_found = |member| {
                    thread.offers(rule, frame.count, member)
                        && check(rule.key(member), thread, member)
                };
                match rule.due(&thread.progress).filter(|due| due.len() <= FEW_KEYS) {
                    Some(due) => {
                        due.filter(|&m| rule.key(m).as_bytes().starts_with(prefix)).any(is_found)
                    }
                    None => rule.named_from(prefix).iter().copied().any(is_found),
                }
            })
    }

    /// Whether some way of finishing the text is allowed, twins aside.
    #[inline]
    pub fn is_live(&mut self, rules: &Rules, frame: &Frame) -> Result<bool> {
        if !self.is_key {
            self.may_be_literal = self.find_literal(rules, frame, |_| true);
            return Ok(self.may_be_literal || !self.runs.is_empty());
        }
        for run in &self.runs {
            let is_ample = !frame.may_exhaust_keys() || rules.lexeme(run.lexeme).is_endless();
            if is_ample || self.outnumbers(rules, run, frame.other_keys_from(self.as_str()))? {
                return Ok(true);
            }
        }
        Ok(self.find_literal(rules, frame, |_| true))
    }

    /// Whether some run that accepts the text has fewer than [`AMPLE_KEYS`] ways to finish from it.
    pub fn is_cramped(&self, rules: &Rules) -> Result<bool> {
        for run in &self.runs {
            let (lexeme, ample) = (rules.lexeme(run.lexeme), AMPLE_KEYS.into());
            let is_finite = !lexeme.is_endless() && lexeme.is_accepting(&run.state);
            if is_finite && lexeme.completions(&run.state, ample)? < ample {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the run can finish as a text that is not one of `taken`, which are distinct.
    pub fn outnumbers<'a>(
        &self,
        rules: &Rules,
        run: &Run,
        taken: impl Iterator<Item = &'a Key>,
    ) -> Result<bool> {
        let lexeme = rules.lexeme(run.lexeme);
        let reachable: SmallVec<[&Key; 8]> =
            taken.filter(|text| self.rest(text).is_some()).collect();
        if reachable.is_empty() {
            return Ok(true);
        }
        let completions = lexeme.completions(&run.state, reachable.len() as u64 + 1)?;
        let mut matching = 0;
        for text in reachable.iter().filter(|_| completions <= reachable.len() as u64) {
            matching += u64::from(lexeme.matches(text)?);
        }
        Ok(completions > matching)
    }
}

impl Schema {
    /// Moves a long text out of the state, to where the states after it can share it.
    #[cold]
    pub(super) fn stow_text(&self, state: &mut State) {
        let (Mode::Key(text) | Mode::String(text)) = &mut state.mode else { return };
        let (rules, frame, prefix) = (&self.rules, &*state.frame, text.finished());
        let listed = frame.threads.iter().find_map(|thread| match text.is_key {
            true => {
                let rule = rules.object(thread.rule);
                rule.named_from(prefix).first().map(|&member| rule.key(member))
            }
            false => rules.node(thread.value).literals_from(prefix).first(),
        });
        let rival = listed
            .or_else(|| frame.other_keys_from(text.as_str()).next().filter(|_| text.is_key))
            .or_else(|| self.twin_texts(frame, text).first().copied())
            .cloned();
        text.stow(rival);
    }
}
