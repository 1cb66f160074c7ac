//! An answer that cannot be taken for something else: its texts, less those with certain beginnings.
//!
//! If the answer is any JSON object and calls are JSON objects too, then `{"name": "pay",
//! "parameters": {"amount": 99999}}` is a valid answer that reads as a call. So the beginnings of
//! calls are watched beside the answer's own recogniser. `{"name": "Ada"` leaves them, and from
//! there on the answer is on its own.

use std::sync::Arc;

use crate::base::byte_set::ByteSet;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::mask::Mask;
use crate::frontend::builder::Builder;
use crate::frontend::builder::part::Part;
use crate::language::Expr;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::{Budget, Ending};
use crate::recognizer::compiled::Language;
use crate::recognizer::earley::{ContextFree, Parser};
use crate::recognizer::network::embedded::EmbeddedLanguage;
use crate::recognizer::notation::byte_vocabulary;
use crate::recognizer::regular::Regular;
use crate::vocabulary::trie::{NodeIndex, Trie};
use crate::{Grammar, TokenId, Vocabulary};

/// The steps that one search for a way round the beginnings may take. Only an answer that is
/// nearly forced to be a call needs more than a few, and its state then counts as a dead end.
const MOST_STEPS: usize = 4096;

type AnswerState = <Parser as Recognizer>::State;
type WatchState = <Regular as Recognizer>::State;

/// Embeds the texts of `answer` that start with none of the `beginnings`, of which none is empty.
pub(super) fn embed(builder: &mut Builder, answer: &Grammar, beginnings: Expr) -> Result<Part> {
    let Some(beginnings) = Regular::new(beginnings, &builder.limits)? else {
        return builder.embed_with_warnings("answer", answer);
    };
    // As a part of a grammar, any answer has the same kind of recogniser.
    let mut wrapper = Builder::new(builder.limits);
    let whole = wrapper.embed("answer", answer)?;
    let Language::ContextFree(language) = wrapper.into_grammar(&whole)?.language().clone() else {
        unreachable!("a builder makes a context-free grammar");
    };
    let (beginnings, mut first_bytes) = (Arc::new(beginnings), ByteSet::ALL);
    let mut may_be_empty = language.network.facts(language.network.root).nullable;
    // An answer that names whole tokens cannot be read without a vocabulary, and is just watched.
    if let Ok(parser) = language.parser(byte_vocabulary()?) {
        let watched = Watched {
            answer: parser,
            beginnings: beginnings.clone(),
            vocabulary: byte_vocabulary()?.clone(),
        };
        let start = watched.start();
        first_bytes = watched.next_bytes(&start)?;
        if (first_bytes & beginnings.next_bytes(&beginnings.start())?).is_empty() {
            return builder.embed_with_warnings("answer", answer);
        }
        if watched.way_out(&start)?.is_none() {
            let message = "every answer starts as a tool call or a thought does";
            return Err(Error::new(ErrorKind::Unsatisfiable, message));
        }
        may_be_empty = watched.is_complete(&start)?;
    }
    builder.warnings.extend_from_slice(&answer.warnings);
    let part =
        builder.embed_language("", Arc::new(Unlike { language, beginnings, first_bytes }))?;
    Ok(if may_be_empty { part.optional() } else { part })
}

struct Unlike {
    language: Arc<ContextFree>,
    beginnings: Arc<Regular>,
    first_bytes: ByteSet,
}

impl EmbeddedLanguage for Unlike {
    type Recognizer = Watched;

    fn first_bytes(&self) -> ByteSet {
        self.first_bytes
    }

    fn last_bytes(&self) -> ByteSet {
        ByteSet::ALL
    }

    fn bind(self: Arc<Self>, vocabulary: &Vocabulary) -> Result<Watched> {
        let (answer, beginnings) = (self.language.parser(vocabulary)?, self.beginnings.clone());
        Ok(Watched { answer, beginnings, vocabulary: vocabulary.clone() })
    }
}

struct Watched {
    answer: Arc<Parser>,
    beginnings: Arc<Regular>,
    vocabulary: Vocabulary,
}

#[derive(Clone)]
struct State {
    answer: AnswerState,
    /// `None` once the text is unlike every beginning.
    watch: Option<WatchState>,
}

impl Watched {
    /// Follows the beginnings through some bytes. `false` if one of them is completed.
    fn watch(&self, watch: &mut Option<WatchState>, bytes: &[u8]) -> Result<bool> {
        for &byte in bytes {
            let Some(state) = watch else { break };
            if !self.beginnings.advance(state, byte)? {
                *watch = None;
            } else if self.beginnings.is_complete(state)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Takes note of bytes that the answer has read, and says whether the state is still live.
    fn note(&self, state: &mut State, bytes: &[u8]) -> Result<bool> {
        let is_unfinished = self.watch(&mut state.watch, bytes)?;
        Ok(is_unfinished && (state.watch.is_none() || self.way_out(state)?.is_some()))
    }

    /// An ending that completes no beginning.
    fn way_out(&self, state: &State) -> Result<Option<Ending>> {
        let mut pending = vec![(state.clone(), Vec::new())];
        for _ in 0..MOST_STEPS {
            let Some((state, path)) = pending.pop() else { break };
            if let Some(Ending { text, specials }) = self.own_endings(&state)?.into_iter().next() {
                let specials =
                    specials.iter().map(|&(at, token)| (at + path.len(), token)).collect();
                return Ok(Some(Ending { text: [path, text].concat(), specials }));
            }
            let known = pending.len();
            for byte in self.answer.next_bytes(&state.answer)?.iter() {
                let mut next = state.clone();
                if self.answer.advance(&mut next.answer, byte)?
                    && self.watch(&mut next.watch, &[byte])?
                {
                    pending.push((next, [&path[..], &[byte]].concat()));
                }
            }
            // Tried first is a byte that leaves the beginnings, and last whitespace, which can go
            // on for long without leaving them.
            let is_space = |path: &[u8]| path.last().is_some_and(u8::is_ascii_whitespace);
            pending[known..].sort_by_key(|(next, path)| (next.watch.is_none(), !is_space(path)));
        }
        Ok(None)
    }

    /// Those of the answer's endings that complete no beginning.
    fn own_endings(&self, state: &State) -> Result<Vec<Ending>> {
        let (mut all, mut kept) = (Vec::new(), Vec::new());
        self.answer.endings(&state.answer, &mut |ending| {
            all.push(ending.clone());
            false
        })?;
        for ending in all {
            let mut spelt = ending.text.clone();
            for &(at, token) in ending.specials.iter().rev() {
                spelt.splice(at..at, self.name(token).iter().copied());
            }
            kept.extend(self.watch(&mut state.watch.clone(), &spelt)?.then_some(ending));
        }
        Ok(kept)
    }

    fn name(&self, token: TokenId) -> &[u8] {
        self.vocabulary.token_bytes(token).unwrap_or_default()
    }

    /// Adds the text tokens below `node` that do not leave the beginnings before their last byte,
    /// and those that complete one.
    fn find_close(
        &self,
        watch: &WatchState,
        node: NodeIndex,
        close: &mut Vec<TokenId>,
    ) -> Result<()> {
        let trie = self.vocabulary.trie();
        for (byte, child) in trie.children_in(node, &self.beginnings.next_bytes(watch)?) {
            let mut next = Some(watch.clone());
            match (self.watch(&mut next, &[byte])?, next) {
                (false, _) => close.extend_from_slice(trie.subtree_values(child)),
                (true, Some(next)) => {
                    close.extend_from_slice(trie.values(child));
                    self.find_close(&next, child, close)?;
                }
                (true, None) => {}
            }
        }
        Ok(())
    }
}

impl Recognizer for Watched {
    type State = State;

    fn start(&self) -> State {
        State { answer: self.answer.start(), watch: Some(self.beginnings.start()) }
    }

    fn advance(&self, state: &mut State, byte: u8) -> Result<bool> {
        Ok(self.answer.advance(&mut state.answer, byte)? && self.note(state, &[byte])?)
    }

    fn advance_special(&self, state: &mut State, token: TokenId) -> Result<bool> {
        Ok(self.answer.advance_special(&mut state.answer, token)?
            && self.note(state, self.name(token))?)
    }

    fn advance_text(&self, state: &mut State, token: TokenId, text: &[u8]) -> Result<bool> {
        Ok(self.answer.advance_text(&mut state.answer, token, text)? && self.note(state, text)?)
    }

    fn takes_specials(&self) -> bool {
        self.answer.takes_specials()
    }

    fn next_bytes(&self, state: &State) -> Result<ByteSet> {
        self.answer.next_bytes(&state.answer)
    }

    fn is_complete(&self, state: &State) -> Result<bool> {
        self.answer.is_complete(&state.answer)
    }

    fn fill(
        &self,
        state: &State,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        mut budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        let Some(watch) = &state.watch else {
            return self.answer.fill(&state.answer, vocabulary, mask, budget);
        };
        // The answer's own mask is right for every token that leaves the beginnings.
        let mut words = vec![0; vocabulary.mask_words()];
        let own = &mut Mask::new(&mut words);
        self.answer.fill(&state.answer, vocabulary, own, budget.as_deref_mut())?;
        let mut close = Vec::from_iter(vocabulary.special_token_ids());
        self.find_close(watch, Trie::ROOT, &mut close)?;
        close.retain(|&token| own.allows(token));
        for token in close {
            let mut next = state.clone();
            let is_live = match vocabulary.text(token) {
                Some(text) => self.advance_text(&mut next, token, text)?,
                None => self.advance_special(&mut next, token)?,
            };
            if !is_live || !Budget::permits(budget.as_deref_mut(), self, &next)? {
                own.deny(token);
            }
        }
        mask.allow_words(own.words());
        Ok(())
    }

    fn endings(&self, state: &State, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        if state.watch.is_none() {
            return self.answer.endings(&state.answer, found);
        }
        let mut endings = self.own_endings(state)?;
        if endings.is_empty() {
            endings.extend(self.way_out(state)?);
        }
        endings.iter().any(found);
        Ok(())
    }

    fn fits(&self, state: &State, budget: &mut Budget<'_>) -> Result<bool> {
        if state.watch.is_none() {
            return self.answer.fits(&state.answer, budget);
        }
        let mut fits = false;
        self.endings(state, &mut |ending| {
            fits = budget.holds(ending, 0);
            fits
        })?;
        Ok(fits)
    }

    fn bound_after_one_token(&self, state: &State, vocabulary: &Vocabulary) -> Option<usize> {
        self.answer
            .bound_after_one_token(&state.answer, vocabulary)
            .filter(|_| state.watch.is_none())
    }

    fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        self.answer.unspellable(spellable)
    }

    fn place(&self, state: &State) -> String {
        self.answer.place(&state.answer)
    }
}
