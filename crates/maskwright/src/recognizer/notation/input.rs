//! The arguments of a custom tool: `{"input":"…"}`, with a text of some grammar in the string.

use std::sync::Arc;

use smallvec::SmallVec;

use super::machine::{TextJudge, Values};
use super::program::{ESCAPED, escape};
use crate::Vocabulary;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::recognizer::budget::{Budget, Ending};
use crate::recognizer::earley::{ContextFree, Parser};
use crate::recognizer::{Recognizer, walk};
use crate::vocabulary::trie::Trie;

/// The name of the one argument.
pub(crate) const INPUT: &str = "input";
const OPENING: &[u8] = br#"{"input":""#;
const CLOSING: &[u8] = br#""}"#;

type TextState = <Parser as Recognizer>::State;

/// The language of the text.
pub(crate) struct Input(pub Arc<ContextFree>);

pub(crate) struct InputJudge(Arc<Parser>);

#[derive(Clone)]
pub(crate) struct State {
    stage: Stage,
    text: TextState,
}

#[derive(Clone)]
enum Stage {
    /// With the bytes that are left.
    Opening(&'static [u8]),
    Text,
    /// With the bytes so far.
    Escape(SmallVec<[u8; 6]>),
    Closing(&'static [u8]),
}

impl Values for Input {
    type Judge = InputJudge;

    fn bind(&self, vocabulary: &Vocabulary) -> Result<InputJudge> {
        self.0.parser(vocabulary).map(InputJudge)
    }
}

impl InputJudge {
    /// The first byte that the text takes whose escape starts so, with the text's state after it.
    fn escaped(&self, text: &TextState, start: &[u8]) -> Result<Option<(u8, TextState)>> {
        for byte in (self.0.next_bytes(text)? & ESCAPED).iter() {
            let mut next = text.clone();
            if escape(byte, &mut [0; 6]).starts_with(start) && self.0.advance(&mut next, byte)? {
                return Ok(Some((byte, next)));
            }
        }
        Ok(None)
    }

    fn read_escape(&self, state: &mut State, start: SmallVec<[u8; 6]>) -> Result<bool> {
        let Some((byte, next)) = self.escaped(&state.text, &start)? else { return Ok(false) };
        match escape(byte, &mut [0; 6]) == &start[..] {
            true => *state = State { stage: Stage::Text, text: next },
            false => state.stage = Stage::Escape(start),
        }
        Ok(true)
    }
}

impl Recognizer for InputJudge {
    type State = State;

    fn start(&self) -> State {
        State { stage: Stage::Opening(OPENING), text: self.0.start() }
    }

    fn advance(&self, state: &mut State, byte: u8) -> Result<bool> {
        state.stage = match (&state.stage, byte) {
            (Stage::Opening([only]), _) if byte == *only => Stage::Text,
            (Stage::Opening([first, rest @ ..]), _) if byte == *first => Stage::Opening(rest),
            (Stage::Closing([first, rest @ ..]), _) if byte == *first => Stage::Closing(rest),
            (Stage::Text, b'"') if self.0.is_complete(&state.text)? => {
                Stage::Closing(&CLOSING[1..])
            }
            (Stage::Text, b'\\') => return self.read_escape(state, SmallVec::from_slice(&[byte])),
            (Stage::Text, _) if !ESCAPED.contains(byte) => {
                return self.0.advance(&mut state.text, byte);
            }
            (Stage::Escape(start), _) => {
                let longer = start.iter().copied().chain([byte]).collect();
                return self.read_escape(state, longer);
            }
            _ => return Ok(false),
        };
        Ok(true)
    }

    fn next_bytes(&self, state: &State) -> Result<ByteSet> {
        Ok(match &state.stage {
            Stage::Opening(rest) | Stage::Closing(rest) => rest.iter().copied().take(1).collect(),
            Stage::Text => self.0.next_bytes(&state.text)? | ByteSet::of(b"\"\\"),
            Stage::Escape(_) => ByteSet::of(b"\"\\nrtu0123456789abcdef"),
        })
    }

    fn is_complete(&self, state: &State) -> Result<bool> {
        Ok(matches!(state.stage, Stage::Closing([])))
    }

    fn fill(
        &self,
        state: &State,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        walk(self, state, (vocabulary.trie(), Trie::ROOT), mask, budget)
    }

    fn endings(&self, state: &State, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        let (start, text) = match &state.stage {
            Stage::Closing(rest) => {
                found(&Ending { text: rest.to_vec(), ..Ending::default() });
                return Ok(());
            }
            Stage::Opening(rest) => (rest.to_vec(), state.text.clone()),
            Stage::Text => (Vec::new(), state.text.clone()),
            Stage::Escape(start) => {
                let Some((byte, text)) = self.escaped(&state.text, start)? else { return Ok(()) };
                (escape(byte, &mut [0; 6])[start.len()..].to_vec(), text)
            }
        };
        self.0.endings(&text, &mut |ending| {
            let mut json = Ending { text: start.clone(), ..Ending::default() };
            ending
                .text
                .iter()
                .for_each(|&byte| json.text.extend_from_slice(escape(byte, &mut [0; 6])));
            json.text.extend_from_slice(CLOSING);
            ending.specials.is_empty() && found(&json)
        })
    }

    fn bound_after_one_token(&self, state: &State, vocabulary: &Vocabulary) -> Option<usize> {
        // Each byte of the text may need the longest escape, as may one that is under way.
        let bytes = self.0.bound_after_one_token(&state.text, vocabulary)?;
        Some(
            bytes.saturating_add(1).saturating_mul(6).saturating_add(OPENING.len() + CLOSING.len()),
        )
    }

    fn bound_here(&self, state: &State, vocabulary: &Vocabulary) -> Option<usize> {
        self.bound_after_one_token(state, vocabulary)
    }

    fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        self.0.unspellable(spellable)
    }

    fn place(&self, state: &State) -> String {
        self.0.place(&state.text)
    }
}

impl TextJudge for InputJudge {
    fn takes_any_text(&self, _state: &State, _bytes: usize) -> bool {
        false
    }

    fn is_text_settled(&self, _state: &State, _bytes: usize) -> bool {
        false
    }

    fn fill_unescaped(
        &self,
        state: &State,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        match (&state.stage, budget) {
            (Stage::Text, None) => self.0.fill(&state.text, vocabulary, mask, None),
            (Stage::Text, Some(budget)) => {
                let room = budget.room().saturating_sub(CLOSING.len());
                self.0.fill(&state.text, vocabulary, mask, Some(&mut Budget::new(vocabulary, room)))
            }
            (_, budget) => self.fill(state, vocabulary, mask, budget),
        }
    }
}
