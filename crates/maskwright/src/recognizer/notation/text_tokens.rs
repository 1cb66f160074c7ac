//! Sorts a vocabulary's tokens by what they do inside a string or key, whatever the schema.
//!
//! There nearly every token is just more text, and stepping through them all would take
//! milliseconds. In `<p>Os`, the token `lo` stays in the string, and only the likes of `</p>` need
//! to be tried against a schema.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::program::{Action, Address, ESCAPED, Program};
use super::read::{Cursor, Judge, Reader, Thread, Threads};
use super::stops::{CLEAR, StopState};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::{Mask, TokenSet};
use crate::vocabulary::trie::{NodeIndex, Trie};
use crate::{TokenId, Vocabulary};

/// A place inside a string or key, and inside some tokens.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct TextPlace {
    /// Of an [`Action::Text`], which reads the next byte.
    pub address: Address,
    pub stop: StopState,
    /// What that byte may be.
    pub first_bytes: ByteSet,
    /// The tokens are those below this node, which is so deep.
    pub node: NodeIndex,
    pub depth: usize,
}

/// The tokens that go on from a [`TextPlace`]. The program refuses all others.
pub(super) struct TextTokens {
    /// Those that can be read as nothing but more text.
    pub staying: TokenSet,
    /// The same, in groups that leave the program in one state: `a<` may have begun a closing tag.
    /// The first group has the plain ones.
    pub groups: Vec<Group>,
    /// The rest of each token that must end the text, or starts a numbered escape.
    pub leaving: Trie,
    /// The same tokens without the plain text that they start with, so that `a',` and `.',` are
    /// both `',`. Only for the start of a token, with no stop under way.
    pub leaving_tails: Option<Trie>,
    /// The tokens that are not both plain text and their own JSON.
    irregular: Vec<TokenId>,
    split: OnceLock<Split>,
}

pub(super) struct Group {
    pub sample: TokenId,
    pub tokens: TokenSet,
    pub ends_inside_character: bool,
}

/// For a text that a schema restricts. The judge's own mask is right for the regular tokens.
pub(super) struct Split {
    pub regular: Box<[u32]>,
    pub irregular: Trie,
    /// The irregular tokens that stay in the text, the shortest first.
    pub staying: Vec<TokenId>,
}

/// A judge that takes anything, and notes whether a thread has left the text that it began in.
struct Watcher;

impl Judge for Watcher {
    type State = bool;

    const COMMITS: bool = false;

    fn accept(&self, has_left: &mut bool, json: &[u8]) -> Result<bool> {
        // A numbered escape counts too, as even a free string refuses half a surrogate pair.
        *has_left |= matches!(json, [b'"', ..] | b"\\u" | b"\\u00");
        Ok(true)
    }

    fn expects(&self, _: &mut bool, _: &ByteSet) -> Result<bool> {
        Ok(true)
    }

    fn ends_number(&self, _: &mut bool) -> Result<bool> {
        Ok(true)
    }

    fn is_whole(&self, _: &bool) -> Result<bool> {
        Ok(true)
    }
}

/// What a staying token leaves behind: its threads' places, and any unfinished character.
#[derive(PartialEq, Eq, Hash)]
struct Aftermath<'a> {
    places: Vec<(Address, StopState, bool)>,
    unfinished: &'a [u8],
}

enum Fate {
    Stays(Vec<(Address, StopState, bool)>),
    Leaves,
    Refused,
}

impl TextTokens {
    pub fn new(program: &Program, vocabulary: &Vocabulary, place: TextPlace) -> Result<Self> {
        let (trie, words) = (vocabulary.trie(), vocabulary.mask_words());
        let (notable, plain_starts) = notable_bytes(program, place);
        let plain = vec![(program.at(place.address).next, CLEAR, false)];
        let (mut ordinary, mut leaving, mut irregular) = (Vec::new(), Vec::new(), Vec::new());
        let mut groups = FxHashMap::<Aftermath<'_>, Vec<TokenId>>::default();
        for &token in trie.subtree_values(place.node) {
            let rest = &vocabulary.text(token).unwrap_or_default()[place.depth..];
            let Some(&first) = rest.first().filter(|&&first| place.first_bytes.contains(first))
            else {
                continue;
            };
            let unfinished = match str::from_utf8(rest) {
                Ok(_) => &[],
                Err(error) if error.error_len().is_none() => &rest[error.valid_up_to()..],
                Err(_) => continue,
            };
            let is_plain =
                plain_starts.contains(first) && !rest.iter().any(|&b| notable.contains(b));
            if is_plain && unfinished.is_empty() {
                ordinary.push(token);
            } else {
                match if is_plain {
                    Fate::Stays(plain.clone())
                } else {
                    fate(program, place, rest)?
                } {
                    Fate::Stays(places) => {
                        groups.entry(Aftermath { places, unfinished }).or_default().push(token);
                    }
                    Fate::Leaves => leaving.push((rest, token)),
                    Fate::Refused => continue,
                }
            }
            irregular
                .extend((!is_plain || rest.iter().any(|&b| ESCAPED.contains(b))).then_some(token));
        }
        let group = |tokens: Vec<TokenId>| {
            let sample = *tokens.first()?;
            let rest = &vocabulary.text(sample)?[place.depth..];
            let ends_inside_character = str::from_utf8(rest).is_err();
            Some(Group { sample, tokens: TokenSet::new(tokens, words), ends_inside_character })
        };
        let groups = Vec::from_iter([ordinary].into_iter().chain(groups.into_values()));
        let tails = leaving.iter().map(|&(rest, token)| {
            let plain = rest.iter().take_while(|&&byte| byte.is_ascii() && !notable.contains(byte));
            (&rest[plain.count()..], token)
        });
        let is_clear = place.stop == CLEAR && place.node == Trie::ROOT;
        Ok(Self {
            staying: TokenSet::new(groups.concat(), words),
            groups: groups.into_iter().filter_map(group).collect(),
            leaving_tails: is_clear.then(|| Trie::new(tails)),
            leaving: Trie::new(leaving),
            irregular,
            split: OnceLock::new(),
        })
    }

    /// For a place at the start of a token.
    pub fn split(&self, vocabulary: &Vocabulary) -> &Split {
        self.split.get_or_init(|| {
            let mut regular = vec![0; vocabulary.mask_words()];
            let mut mask = Mask::new(&mut regular);
            mask.allow_set(&self.staying);
            let mut staying = self.irregular.clone();
            staying.retain(|&token| mask.allows(token));
            staying.sort_by_key(|&token| vocabulary.text(token).map(<[u8]>::len));
            self.irregular.iter().for_each(|&token| mask.deny(token));
            let texts =
                self.irregular.iter().filter_map(|&token| Some((vocabulary.text(token)?, token)));
            Split { regular: regular.into(), irregular: Trie::new(texts), staying }
        })
    }

    /// Roughly, with the split.
    pub fn bytes(&self) -> usize {
        const BYTES_PER_TRIE_ENTRY: usize = 128;
        let (TokenSet::Sparse(numbers) | TokenSet::Dense(numbers)) = &self.staying;
        256 + 16 * numbers.len() + BYTES_PER_TRIE_ENTRY * self.irregular.len()
    }
}

/// The bytes that may mean more than text anywhere in a token, and those that cannot as its first.
fn notable_bytes(program: &Program, place: TextPlace) -> (ByteSet, ByteSet) {
    let text = program.at(place.address);
    let (Action::Text(rule), Action::Fork(branches)) =
        (&text.action, &program.at(text.next).action)
    else {
        unreachable!("a text's bytes are read in a loop");
    };
    let stops = &program.rules[*rule].stops;
    let clearing =
        |stop| ByteSet::from_iter((0..=u8::MAX).filter(|&b| stops.step(stop, b) == Some(CLEAR)));
    let exits = branches.iter().filter(|&&branch| branch != place.address);
    let notable = exits.fold(!clearing(CLEAR), |all, &exit| all | program.lookahead(exit).bytes);
    (notable, clearing(place.stop))
}

/// Reads the rest of a token with no schema, and with any container around it.
fn fate(program: &Program, place: TextPlace, rest: &[u8]) -> Result<Fate> {
    let reader = Reader { program, judge: &Watcher, most_spaces: u32::MAX };
    let cursor = Cursor { stop: place.stop, ..Cursor::at(place.address) };
    let (mut threads, mut may_have_left): (Threads<bool>, _) =
        (smallvec![Thread::new(cursor, false)], false);
    for &byte in rest {
        reader.advance(&mut threads, byte)?;
        may_have_left |= threads.iter().any(|thread| thread.json);
    }
    let place = |Thread { cursor, .. }: &Thread<bool>| {
        (cursor.address, cursor.stop, cursor.is_after_line_break)
    };
    Ok(if threads.iter().any(|thread| !thread.json) {
        Fate::Stays(threads.iter().map(place).collect())
    } else if !threads.is_empty() || may_have_left && program.repeats_keys {
        // The key that a closing tag repeats is not known here, so such a tag may be right.
        Fate::Leaves
    } else {
        Fate::Refused
    })
}
