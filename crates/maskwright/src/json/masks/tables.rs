//! A vocabulary's tokens, sorted by the JSON syntax in them. Built once, for every schema.
//!
//! Tokens that differ only in whitespace, or in the text before a closing quote, share an entry,
//! so the machine is asked about a few dozen skeletons rather than about thousands of tokens.

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use crate::json::spelling::{Blank, Line, Spacing, WHITESPACE, canonical};
use crate::json::step::{NUMBER_BYTES, WORDS};
use crate::lexeme::{Decoded, Decoder, Encoding};
use crate::mask::TokenSet;
use crate::number::Numeral;
use crate::vocabulary::trie::Trie;
use crate::{TokenId, Vocabulary};

/// Each cap on whitespace has its own tables, and callers choose the cap.
const MOST_KEPT: usize = 8;

/// What is left of a token, and the token.
type Entry<'a> = (&'a [u8], TokenId);

#[derive(Default)]
pub(crate) struct TableCache(RwLock<Vec<(Spacing, Arc<Tables>)>>);

pub(in crate::json) struct Tables {
    /// For a state between JSON tokens.
    pub(super) gap: Gap,
    /// The tokens of whitespace alone, by length: those without a line break, and those with one.
    pub(super) blanks: [Blanks; 2],
    /// The longest whitespace that any other token starts with, and whether one has a line break.
    pub(super) longest_lead: Blank,
    /// For a state inside a number.
    pub(super) number: Scalars,
    /// For a state inside a string, between characters.
    pub(super) text: TextTable,
    /// The tokens that have a quote.
    pub(super) quoted: Trie,
    /// The tokens with an escape that is unfinished, or that JSON does not require.
    pub(super) oddly_escaped: Vec<TokenId>,
    pub reach: Reach,
}

/// How much one token can do.
#[derive(Clone, Copy)]
pub(in crate::json) struct Reach {
    /// The most containers that it can open.
    pub brackets: usize,
    /// The most bytes in one that can finish an item or a key and go on.
    pub bytes: u64,
}

#[derive(Default)]
pub(super) struct Blanks {
    pub tokens: Vec<TokenId>,
    pub lengths: Vec<u32>,
}

/// A list, and the same tokens as a row if that is quicker to allow.
#[derive(Default)]
pub(super) struct Tokens {
    pub list: Box<[TokenId]>,
    pub row: Option<Box<[u32]>>,
}

/// What is left of some tokens, from a place between JSON tokens on.
#[derive(Default)]
pub(super) struct Gap {
    /// Those with nothing left but whitespace.
    pub ends: Tokens,
    /// By the bracket, comma or colon that comes next.
    pub edges: Vec<(u8, Gap)>,
    pub text: Option<Box<TextTable>>,
    pub scalars: Option<Box<Scalars>>,
}

/// What is left of some tokens, from the start of a word or from anywhere in a number.
pub(super) struct Scalars {
    /// Those with only digits left, which JSON's syntax takes wherever it takes any digits.
    pub all_digits: Tokens,
    pub digits: Trie,
    pub others: Trie,
}

/// What is left of some tokens, from between two characters of a string on.
#[derive(Default)]
pub(super) struct TextTable {
    /// Those that end inside the string. The vocabulary's own trie serves at the top level.
    pub all_inside: Tokens,
    pub inside: Trie,
    /// After the quote, for those that close the string at once.
    pub at_once: Gap,
    /// The texts before the quote in the others. A value is an index into `alone`.
    pub prefixes: Trie,
    pub alone: Vec<(Box<[u8]>, Gap)>,
    /// All of `alone` in one, and each token's prefix.
    pub together: Gap,
    pub prefix_of: FxHashMap<TokenId, u32>,
    /// Those whose prefix is not canonical, or could equal a later key in the same token.
    pub irregular: Vec<(Box<[u8]>, TokenId)>,
}

impl TableCache {
    pub(in crate::json) fn get(&self, vocabulary: &Vocabulary, spacing: Spacing) -> Arc<Tables> {
        let find = |kept: &[(Spacing, Arc<Tables>)]| {
            Some(kept.iter().find(|entry| entry.0 == spacing)?.1.clone())
        };
        if let Some(tables) = find(&self.0.read().unwrap_or_else(PoisonError::into_inner)) {
            return tables;
        }
        let tables = Arc::new(Tables::new(vocabulary, spacing));
        let mut kept = self.0.write().unwrap_or_else(PoisonError::into_inner);
        kept.truncate(MOST_KEPT - 1);
        kept.insert(0, (spacing, tables.clone()));
        tables
    }
}

impl Tables {
    fn new(vocabulary: &Vocabulary, spacing: Spacing) -> Self {
        let builder = Builder { spacing, mask_words: vocabulary.mask_words() };
        let ids = 0..vocabulary.size() as TokenId;
        let all: Vec<Entry<'_>> = ids.filter_map(|id| Some((vocabulary.text(id)?, id))).collect();
        let having = |byte: u8| all.iter().copied().filter(move |entry| entry.0.contains(&byte));
        let gap = builder.gap(&all, None);

        let (mut blanks, mut longest_lead) = (Vec::new(), Blank::default());
        for &(text, token) in all.iter().filter(|entry| WHITESPACE.contains(entry.0[0])) {
            match spacing.skip(Blank::default(), text) {
                Some((blank, [])) => {
                    blanks.push((blank.bytes, blank.line != Line::Unbroken, token))
                }
                Some((blank, _)) => {
                    longest_lead.bytes = longest_lead.bytes.max(blank.bytes);
                    longest_lead.line =
                        if blank.line == Line::Unbroken { longest_lead.line } else { Line::Broken };
                }
                None => {}
            }
        }
        blanks.sort_unstable();
        let blanks = [false, true].map(|is_broken| {
            let (lengths, tokens) =
                blanks.iter().filter(|b| b.1 == is_broken).map(|b| (b.0, b.2)).unzip();
            Blanks { tokens, lengths }
        });
        let in_number = all.iter().copied().filter(|&(text, _)| {
            let length = text.iter().take_while(|&&byte| NUMBER_BYTES.contains(byte)).count();
            length > 0 && can_follow_value(&text[length..])
        });
        let quoted: Vec<_> = having(b'"').collect();
        let is_odd = |entry: &Entry<'_>| {
            matches!(read_text(entry.0), Some(Body { rest: None, is_canonical: false, .. }))
        };
        let brackets = |text: &[u8]| text.iter().filter(|byte| b"[{".contains(byte)).count();
        let reach = Reach {
            brackets: having(b'[')
                .chain(having(b'{'))
                .map(|entry| brackets(entry.0))
                .max()
                .unwrap_or(0),
            bytes: having(b',')
                .map(|entry| entry.0.trim_ascii_end().len() as u64)
                .max()
                .unwrap_or(0),
        };
        Self {
            gap,
            blanks,
            longest_lead,
            number: builder.scalars(in_number.collect(), |_| true),
            text: TextTable { inside: Trie::default(), ..builder.text(&quoted) },
            oddly_escaped: having(b'\\').filter(is_odd).map(|entry| entry.1).collect(),
            quoted: Trie::new(quoted),
            reach,
        }
    }
}

struct Builder {
    spacing: Spacing,
    mask_words: usize,
}

impl Builder {
    fn tokens(&self, entries: &[Entry<'_>]) -> Tokens {
        let mut list: Vec<TokenId> = entries.iter().map(|entry| entry.1).collect();
        list.sort_unstable();
        match TokenSet::new(list.clone(), self.mask_words) {
            TokenSet::Sparse(list) => Tokens { list, row: None },
            TokenSet::Dense(row) => Tokens { list: list.into(), row: Some(row) },
        }
    }

    /// `previous` is the byte before the gap, if the tokens have one.
    fn gap(&self, entries: &[Entry<'_>], previous: Option<u8>) -> Gap {
        let (symbols, starts_value): (&[u8], _) = match previous {
            None => (b"\"{}[],:", true),
            Some(b'"') => (b",:]}", false),
            Some(b']' | b'}') => (b",]}", false),
            Some(b'{') => (b"\"}", false),
            Some(b'[') => (b"\"{[]", true),
            Some(_) => (b"\"{[", true),
        };
        let (mut ends, mut scalars, mut groups) =
            (Vec::new(), Vec::new(), vec![Vec::new(); symbols.len()]);
        for &(text, token) in entries {
            match self.spacing.skip(Blank::default(), text).map(|skipped| skipped.1) {
                None => {}
                Some([]) => ends.push((text, token)),
                Some(rest) => match symbols.iter().position(|&symbol| symbol == rest[0]) {
                    Some(index) => groups[index].push((&rest[1..], token)),
                    None if starts_value && starts_with_scalar(rest) => scalars.push((rest, token)),
                    None => {}
                },
            }
        }
        let mut gap = Gap { ends: self.tokens(&ends), ..Gap::default() };
        gap.scalars =
            (!scalars.is_empty()).then(|| Box::new(self.scalars(scalars, |text| text[0] != b'0')));
        for (&symbol, group) in symbols.iter().zip(&groups).filter(|(_, group)| !group.is_empty()) {
            match symbol {
                b'"' => gap.text = Some(Box::new(self.text(group))),
                _ => gap.edges.extend(
                    Some((symbol, self.gap(group, Some(symbol)))).filter(|edge| !edge.1.is_empty()),
                ),
            }
        }
        gap
    }

    fn scalars(&self, entries: Vec<Entry<'_>>, is_plain: impl Fn(&[u8]) -> bool) -> Scalars {
        let is_digits =
            |entry: &Entry<'_>| entry.0.iter().all(u8::is_ascii_digit) && is_plain(entry.0);
        let (digits, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_digits);
        Scalars {
            all_digits: self.tokens(&digits),
            digits: Trie::new(digits),
            others: Trie::new(others),
        }
    }

    fn text(&self, entries: &[Entry<'_>]) -> TextTable {
        let (mut inside, mut at_once, mut closing) = (Vec::new(), Vec::new(), Vec::new());
        let mut table = TextTable::default();
        for &(text, token) in entries {
            let Some(Body { body, rest, is_canonical }) = read_text(text) else { continue };
            match rest {
                None => inside.push((text, token)),
                Some(rest)
                    if !can_follow_value(rest) && !rest.trim_ascii_start().starts_with(b":") => {}
                Some(rest) if body.is_empty() => at_once.push((rest, token)),
                Some(rest)
                    if is_canonical && rest.iter().filter(|&&byte| byte == b'"').count() < 2 =>
                {
                    closing.push((body, (rest, token)));
                }
                Some(_) => table.irregular.push((text.into(), token)),
            }
        }
        closing.sort_unstable();
        for group in closing.chunk_by(|a, b| a.0 == b.0) {
            let entries: Vec<_> = group.iter().map(|entry| entry.1).collect();
            table.prefix_of.extend(entries.iter().map(|entry| (entry.1, table.alone.len() as u32)));
            table.alone.push((group[0].0.into(), self.gap(&entries, Some(b'"'))));
        }
        table.prefixes = Trie::new(table.alone.iter().map(|entry| &*entry.0).zip(0..));
        table.together =
            self.gap(&closing.iter().map(|entry| entry.1).collect::<Vec<_>>(), Some(b'"'));
        table.at_once = self.gap(&at_once, Some(b'"'));
        TextTable { all_inside: self.tokens(&inside), inside: Trie::new(inside), ..table }
    }
}

impl Gap {
    fn is_empty(&self) -> bool {
        self.ends.list.is_empty()
            && self.edges.is_empty()
            && self.text.is_none()
            && self.scalars.is_none()
    }
}

/// The start of a text, read as the body of a string.
struct Body<'a> {
    body: &'a [u8],
    /// What follows the closing quote, if there is one.
    rest: Option<&'a [u8]>,
    is_canonical: bool,
}

fn read_text(text: &[u8]) -> Option<Body<'_>> {
    let (mut decoder, mut start, mut is_canonical) = (Decoder::default(), 0, true);
    for (index, &byte) in text.iter().enumerate() {
        if byte == b'"' && decoder.is_idle() {
            return Some(Body {
                body: &text[..index],
                rest: Some(&text[index + 1..]),
                is_canonical,
            });
        }
        match decoder.push(Encoding::JsonString, byte) {
            Decoded::Invalid => return None,
            Decoded::Pending => {}
            Decoded::Char(character) => {
                is_canonical &= *canonical(character.encode_utf8(&mut [0; 4]).as_bytes())
                    == text[start..=index];
                start = index + 1;
            }
        }
    }
    Some(Body {
        body: text,
        rest: None,
        is_canonical: is_canonical && text.get(start) != Some(&b'\\'),
    })
}

fn can_follow_value(text: &[u8]) -> bool {
    text.trim_ascii_start().first().is_none_or(|byte| b",]}".contains(byte))
}

fn starts_with_scalar(text: &[u8]) -> bool {
    let is_word = |word: &[u8]| {
        word.starts_with(text) || text.strip_prefix(word).is_some_and(can_follow_value)
    };
    if text[0].is_ascii_alphabetic() {
        return WORDS.iter().any(|word| is_word(word.0));
    }
    let mut numeral = Numeral::default();
    let length = text.iter().take_while(|&&byte| numeral.push(byte)).count();
    length > 0 && can_follow_value(&text[length..])
}
