//! A string or key so far: the lexemes that it still matches, and its text where that matters.
//!
//! Under `anyOf: [{"pattern": "^a"}, {"maxLength": 2}, {"const": "bcd"}]`, the string `"` has a
//! *run* in each of two lexemes, and may be a literal. After `"bcd` it has no run left, and lives
//! on as the literal alone.

use std::borrow::Cow;
use std::sync::Arc;

use rpds::ListSync;
use smallvec::{SmallVec, smallvec};

use super::frame::{Candidate, Frame};
use super::used_keys::AMPLE_KEYS;
use crate::base::error::Result;
use crate::language::lexeme::{Decoded, Decoder, Encoding, LexemeState};
use crate::recognizer::json::rules::{LexemeId, Rules};
use crate::recognizer::json::spelling::canonical;

/// A decoded string or key. It is UTF-8, unless it is a [placeholder](Text::placeholder).
pub(crate) type Bytes = Arc<[u8]>;

/// No UTF-8 has this byte, so a text that starts with it compares unequal to every real one.
const NOT_TEXT: u8 = 0xFF;
/// A matcher keeps a state for each token, so copying longer texts would take quadratic memory.
const LONGEST_COPIED: usize = 256;

pub(crate) struct Text {
    pub runs: SmallVec<[Run; 1]>,
    pub decoder: Decoder,
    /// The finished characters, decoded, and then `pending` bytes of the next as they were written.
    bytes: SmallVec<[u8; 32]>,
    pending: u8,
    shared: Option<Arc<SharedText>>,
    /// Whether it may still be a literal or a named key, which have only their canonical spelling.
    pub may_be_literal: bool,
    /// Whether `bytes` is kept up even after that, for comparing with other keys or items.
    pub is_compared: bool,
    pub is_key: bool,
}

/// The text so far, as one lexeme sees it.
#[derive(Clone)]
pub(crate) struct Run {
    pub lexeme: LexemeId,
    pub state: LexemeState,
}

/// Where a long text is, if not in its own `bytes`.
enum SharedText {
    /// It is the start of a literal, or of an earlier key or item.
    StartOf { known: Bytes, length: usize },
    /// It starts none of those, so comparisons need not read it, and `bytes` starts with
    /// [`NOT_TEXT`] in its place. The last piece comes first.
    Pieces(ListSync<Box<[u8]>>),
}

// PERF: a derived clone would copy the vectors element by element.
impl Clone for Text {
    #[inline]
    fn clone(&self) -> Self {
        Self {
            runs: match &self.runs[..] {
                [] => SmallVec::new(),
                [only] => SmallVec::from_buf([only.clone()]),
                _ => self.runs.clone(),
            },
            bytes: SmallVec::from_slice(&self.bytes),
            shared: self.shared.clone(),
            ..*self
        }
    }
}

impl Text {
    #[inline]
    pub fn key() -> Self {
        Self { may_be_literal: true, is_key: true, ..Self::string(true) }
    }

    #[inline]
    pub fn string(is_compared: bool) -> Self {
        Self {
            runs: SmallVec::new(),
            decoder: Decoder::default(),
            bytes: SmallVec::new(),
            pending: 0,
            shared: None,
            may_be_literal: false,
            is_compared,
            is_key: false,
        }
    }

    #[inline]
    pub fn add_run(&mut self, rules: &Rules, lexeme: LexemeId) {
        if self.runs.iter().all(|run| run.lexeme != lexeme) {
            self.runs.push(Run { lexeme, state: rules.lexeme(lexeme).start().clone() });
        }
    }

    pub fn only_in(&self, run: &Run) -> Self {
        Self { runs: smallvec![run.clone()], may_be_literal: false, ..self.clone() }
    }

    pub fn only_as_literal(&self) -> Self {
        Self { runs: SmallVec::new(), ..self.clone() }
    }

    /// A text with the same runs that is unlike every literal, key and item, and always will be.
    /// It can answer for all the real texts of which that is true. Placeholders with different
    /// numbers are unlike each other too.
    pub fn placeholder(&self, number: u32) -> Self {
        let (runs, mut bytes) = (self.runs.clone(), smallvec![NOT_TEXT]);
        SmallVec::extend_from_slice(&mut bytes, &number.to_le_bytes());
        Self { runs, bytes, pending: 0, shared: None, may_be_literal: false, ..*self }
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
        if self.is_compared || self.may_be_literal {
            if let Some(SharedText::StartOf { .. }) = self.shared.as_deref() {
                (self.bytes, self.shared) = (SmallVec::from_slice(self.written()), None);
            }
            self.bytes.push(byte);
            match decoded {
                // A placeholder may start inside a character, and so finish one with none pending.
                Decoded::Char(character)
                    if self.pending > 0 || !byte.is_ascii() || character != byte as char =>
                {
                    self.replace_pending(character)
                }
                Decoded::Pending => self.pending += 1,
                _ => {}
            }
        }
        Ok(decoded != Decoded::Invalid)
    }

    /// PERF: reads the plain ASCII that `bytes` starts with all at once, if no run can change on it.
    #[inline]
    pub fn push_plain_ascii(&mut self, rules: &Rules, bytes: &mut &[u8]) {
        let is_free = |run: &Run| rules.lexeme(run.lexeme).is_free(&run.state);
        if !self.decoder.is_idle() || self.shared.is_some() || !self.runs.iter().all(is_free) {
            return;
        }
        let plain = bytes.iter().take_while(|&&byte| Encoding::JsonString.is_verbatim(byte));
        let (plain, rest) = bytes.split_at(plain.count());
        if self.is_compared || self.may_be_literal {
            plain.iter().for_each(|&byte| self.bytes.push(byte));
        }
        *bytes = rest;
    }

    /// Puts a finished character in the place of its spelling: `é` for `\u00e9`.
    fn replace_pending(&mut self, character: char) {
        let start = self.bytes.len() - 1 - usize::from(std::mem::take(&mut self.pending));
        let mut buffer = [0; 4];
        let decoded = character.encode_utf8(&mut buffer).as_bytes();
        self.may_be_literal &= *canonical(decoded) == self.bytes[start..];
        self.bytes.truncate(start);
        self.bytes.extend_from_slice(decoded);
    }

    /// The finished characters, and then the bytes of a pending one.
    #[inline]
    pub(super) fn written(&self) -> &[u8] {
        match self.shared.as_deref() {
            Some(SharedText::StartOf { known, length }) => &known[..*length],
            _ => &self.bytes,
        }
    }

    /// The finished characters, as far as comparing goes, if it is compared or may be a literal.
    #[inline]
    pub fn decoded(&self) -> &[u8] {
        let written = self.written();
        &written[..written.len() - usize::from(self.pending)]
    }

    /// All the finished characters of a text that is compared, even if they are in pieces.
    #[inline]
    pub fn whole(&self) -> Bytes {
        let Some(SharedText::Pieces(pieces)) = self.shared.as_deref() else {
            return self.decoded().into();
        };
        let mut all = vec![&self.decoded()[1..]];
        all.extend(pieces.iter().map(|piece| &**piece));
        all.reverse();
        all.concat().into()
    }

    #[inline]
    pub fn is_long(&self) -> bool {
        self.bytes.len() > LONGEST_COPIED
    }

    /// Empties `bytes`. `known` is a literal, key or item that starts as the text does, if any is.
    pub(super) fn share(&mut self, known: Option<Bytes>) {
        let shared = match known {
            Some(known) if known.starts_with(&self.bytes) => {
                SharedText::StartOf { known, length: std::mem::take(&mut self.bytes).len() }
            }
            // It is inside an escape, and will be shared after the next token.
            Some(_) => return,
            None => {
                let pieces = match self.shared.as_deref() {
                    Some(SharedText::Pieces(pieces)) => {
                        pieces.push_front(self.decoded()[1..].into())
                    }
                    _ => ListSync::new_sync().push_front(self.decoded().into()),
                };
                let pending = &self.bytes[self.decoded().len()..];
                self.bytes = [NOT_TEXT].iter().chain(pending).copied().collect();
                self.may_be_literal = false;
                SharedText::Pieces(pieces)
            }
        };
        self.shared = Some(Arc::new(shared));
    }

    #[inline]
    pub fn is_accepted_by(&self, rules: &Rules, lexeme: LexemeId) -> bool {
        let is_own = |run: &&Run| run.lexeme == lexeme;
        self.runs
            .iter()
            .find(is_own)
            .is_some_and(|run| rules.lexeme(lexeme).is_accepting(&run.state))
    }

    /// The canonical bytes that would finish `whole`, which starts with the finished characters.
    /// `None` if the pending character has been begun in another way.
    #[inline]
    pub fn canonical_rest<'a>(&self, whole: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let (finished, pending) = self.written().split_at(self.decoded().len());
        match canonical(&whole[finished.len()..]) {
            rest if pending.is_empty() => Some(rest),
            rest => Some(rest.strip_prefix(pending)?.to_vec().into()),
        }
    }

    /// Bytes, in any spelling, that would make this text `whole`.
    pub fn rest<'a>(&self, whole: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let unwritten = whole.strip_prefix(self.decoded())?;
        self.canonical_rest(whole).or_else(|| {
            // The next character has been begun as an escape that it does not need.
            let mut characters = std::str::from_utf8(unwritten).ok()?.chars();
            let next = characters.next().filter(|&next| self.decoder.may_become(next))?;
            let spelt = self.decoder.spelling(Encoding::JsonString, next);
            Some([&spelt[..], &canonical(characters.as_str().as_bytes())].concat().into())
        })
    }

    /// Whether some way of finishing the text is allowed, `uniqueItems` aside.
    #[inline]
    pub fn is_live(&mut self, rules: &Rules, frame: &Frame) -> Result<bool> {
        if !self.is_key {
            self.may_be_literal = self.has_literal_ahead(rules, frame);
            return Ok(self.may_be_literal || !self.runs.is_empty());
        }
        for run in &self.runs {
            let is_ample = !frame.may_run_out_of_keys() || rules.lexeme(run.lexeme).is_endless();
            let used = || frame.other_keys_starting_with(self.decoded());
            if is_ample || self.can_avoid(rules, run, used())? {
                return Ok(true);
            }
        }
        Ok(self.has_literal_ahead(rules, frame))
    }

    /// Whether it is a key, between characters, and its object takes all but a few keys. Then any
    /// token that stays inside it is allowed.
    #[inline]
    pub fn takes_any_key(&self, rules: &Rules, frame: &Frame) -> bool {
        let is_open = |candidate: &Candidate| {
            let rule = rules.object(candidate.rule);
            let mut classes = rule.class_members();
            rule.is_open && classes.all(|(member, _)| candidate.allows(rule, frame.count, member))
        };
        self.is_key && self.decoder.is_idle() && frame.candidates.iter().any(is_open)
    }

    /// Whether some run that accepts the text has fewer than [`AMPLE_KEYS`] ways to finish from it.
    /// Until an object has such a key, its used keys cannot be all that any prefix can become.
    pub fn has_few_extensions(&self, rules: &Rules) -> Result<bool> {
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
    pub fn can_avoid<'a>(
        &self,
        rules: &Rules,
        run: &Run,
        taken: impl Iterator<Item = &'a Bytes>,
    ) -> Result<bool> {
        let lexeme = rules.lexeme(run.lexeme);
        let reachable: SmallVec<[_; 8]> = taken.filter(|text| self.rest(text).is_some()).collect();
        let most_taken = reachable.len() as u64;
        if most_taken == 0 {
            return Ok(true);
        }
        let completions = lexeme.completions(&run.state, most_taken + 1)?;
        if completions > most_taken {
            return Ok(true);
        }
        // Some of the taken texts may have come from other lexemes.
        let mut matching = 0;
        for text in reachable.iter().filter_map(|text| std::str::from_utf8(text).ok()) {
            matching += u64::from(lexeme.matches(text)?);
        }
        Ok(completions > matching)
    }
}
