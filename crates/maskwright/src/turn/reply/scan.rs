//! Matches a format's phrases at the start of the unread text, which may be about to grow.
//!
//! Every phrase is of bounded length, so a scan takes constant time however long the reply is.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::turn::format::phrase::{Phrase, Piece};

/// The longest name that is read when the tools are not known.
const MOST_NAME_BYTES: usize = 256;

/// One way in which the phrases so far match.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Match {
    pub end: usize,
    pub name: Option<Range<usize>>,
    pub id: Option<Range<usize>>,
}

pub(super) type Matches = SmallVec<[Match; 2]>;

/// What `$name` may stand for.
#[derive(Clone, Copy)]
pub(super) enum Names<'a> {
    Any,
    Only(&'a [String]),
}

pub(super) struct Scan<'a> {
    text: &'a [u8],
    names: Names<'a>,
    id_length: Option<u32>,
    /// Whether more text could have changed some result.
    pub is_cut_short: bool,
}

/// The match of nothing, to go on from.
pub(super) fn start() -> Matches {
    smallvec![Match::default()]
}

/// Of two that are as long, the first.
pub(super) fn longest<T>(matches: impl IntoIterator<Item = (Match, T)>) -> Option<(Match, T)> {
    matches.into_iter().min_by_key(|(found, _)| std::cmp::Reverse(found.end))
}

impl<'a> Scan<'a> {
    pub fn new(text: &'a [u8], names: Names<'a>, id_length: Option<u32>) -> Self {
        Self { text, names, id_length, is_cut_short: false }
    }

    /// Goes on from each of some matches by any of the phrases.
    pub fn any_of(&mut self, phrases: &[Phrase], from: &Matches) -> Matches {
        let mut matches = Matches::new();
        for phrase in phrases {
            self.phrase(phrase, from).into_iter().for_each(|found| add(&mut matches, found));
        }
        matches
    }

    pub fn phrase(&mut self, phrase: &Phrase, from: &Matches) -> Matches {
        let (pieces, mut matches) = (phrase.pieces(), from.clone());
        for (index, piece) in pieces.iter().enumerate() {
            for before in std::mem::take(&mut matches) {
                self.piece(piece, pieces.get(index + 1), before, &mut matches);
            }
        }
        matches
    }

    pub fn marker(&mut self, marker: &str, from: &Matches) -> Matches {
        let ends = from.iter().filter_map(|before| self.text_at(before.end, marker.as_bytes()));
        ends.map(|end| Match { end, ..Match::default() }).collect()
    }

    fn piece(&mut self, piece: &Piece, next: Option<&Piece>, before: Match, found: &mut Matches) {
        let (start, whole) = (before.end, self.text);
        if let Some(run) = piece.run(self.id_length) {
            let (least, most) = (*run.length.start() as usize, *run.length.end() as usize);
            for end in start + least..=self.run_end(start, most, |byte| run.bytes.contains(byte)) {
                // Of a call's id and its number, the id is the one to report.
                let is_id = *piece == Piece::Id || *piece == Piece::Index && before.id.is_none();
                let id = if is_id { Some(start..end) } else { before.id.clone() };
                add(found, Match { end, id, name: before.name.clone() });
            }
            return;
        }
        let text = match (piece, &before.name) {
            (Piece::Text(text), _) => text.as_bytes(),
            (_, Some(name)) => &whole[name.clone()],
            (_, None) => {
                let named = |end| Match { end, name: Some(start..end), id: before.id.clone() };
                return found.extend(self.name_ends(start, next).into_iter().map(named));
            }
        };
        found.extend(self.text_at(start, text).map(|end| Match { end, ..before }));
    }

    fn name_ends(&mut self, start: usize, next: Option<&Piece>) -> SmallVec<[usize; 2]> {
        // A name ends where the text after it starts. If no text follows, as in `$name$arguments`,
        // it ends at the first byte that names do not usually have.
        let delimiter = match next {
            Some(Piece::Text(text)) => text.bytes().next(),
            _ => None,
        };
        let continues = |byte: u8| match delimiter {
            Some(delimiter) => byte != delimiter && byte >= b' ' && !b"\"\\<>".contains(&byte),
            None => byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_-.:/".contains(&byte),
        };
        let Names::Only(names) = self.names else {
            let end = self.run_end(start, MOST_NAME_BYTES, continues);
            let is_name = start < end && end < start + MOST_NAME_BYTES;
            return SmallVec::from_iter(is_name.then_some(end));
        };
        let mut ends = SmallVec::from_iter(
            names.iter().filter_map(|name| self.text_at(start, name.as_bytes())),
        );
        // Or else a call of `get_all` would be taken for one of `get`.
        ends.retain(|end: &mut usize| next.is_some() || self.run_end(*end, 1, continues) == *end);
        ends
    }

    /// The end of `expected`, if that stands at `start`.
    fn text_at(&mut self, start: usize, expected: &[u8]) -> Option<usize> {
        let rest = &self.text[start..];
        self.is_cut_short |= rest.len() < expected.len() && expected.starts_with(rest);
        rest.starts_with(expected).then_some(start + expected.len())
    }

    /// The end of up to `most` bytes that each belong.
    pub fn run_end(&mut self, start: usize, most: usize, belongs: impl Fn(u8) -> bool) -> usize {
        let length =
            self.text[start..].iter().take(most).take_while(|&&byte| belongs(byte)).count();
        self.is_cut_short |= length < most && start + length == self.text.len();
        start + length
    }
}

/// Two ways to reach the same place with the same name go on alike, so the first stands for both.
fn add(matches: &mut Matches, found: Match) {
    if !matches.iter().any(|known| known.end == found.end && known.name == found.name) {
        matches.push(found);
    }
}
