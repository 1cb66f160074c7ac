//! Sorts a vocabulary's tokens into [`Tables`], and drops those that no JSON text could hold.

use super::tables::{
    Edge, Prefix, Reach, Scalars, Skeleton, Tables, TextTable, TokenPart, Tokens, ValueSkeleton,
    WhitespaceTokens,
};
use crate::base::mask::TokenSet;
use crate::language::Expr;
use crate::language::lexeme::{Candidates, Decoded, Decoder, Encoding, Lexeme};
use crate::language::number::Numeral;
use crate::recognizer::json::read::{NUMBER_BYTES, WORDS};
use crate::recognizer::json::spelling::{
    LastBytes, Line, Spacing, WHITESPACE, WhitespaceRun, canonical,
};
use crate::vocabulary::trie::Trie;
use crate::{Limits, TokenId, Vocabulary};

/// Each [`ValueSkeleton`] takes a slot in every node that an output visits.
const MOST_VALUE_SKELETONS: usize = 12;
/// With fewer tokens, a skeleton is walked as quickly as it is looked up.
const FEWEST_IN_VALUE_SKELETON: usize = 3;
/// The same for a [`TextTable`] and every lexeme.
const MOST_INDEXED_TEXTS: usize = 12;
const FEWEST_IN_INDEXED_TEXT: usize = 12;
/// The same for the tokens in one that can close a key, and every object.
const MOST_KEY_TABLES: usize = 24;
const FEWEST_IN_KEY_TABLE: usize = 3;

/// A token, as far as it has not been sorted yet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry<'a> {
    left: &'a [u8],
    token: TokenId,
}

impl From<Entry<'_>> for TokenPart {
    fn from(entry: Entry<'_>) -> Self {
        Self { bytes: entry.left.into(), token: entry.token }
    }
}

fn trie_of(entries: &[Entry<'_>]) -> Trie {
    Trie::new(entries.iter().map(|entry| (entry.left, entry.token)))
}

struct Sorter {
    spacing: Spacing,
    mask_words: usize,
    value_skeletons: usize,
    text_tables: usize,
    key_tables: usize,
    /// Whether this is inside a [`ValueSkeleton`], where no other is made.
    is_split: bool,
}

pub(super) fn tables(vocabulary: &Vocabulary, spacing: Spacing) -> Tables {
    let mask_words = vocabulary.mask_words();
    let mut sorter = Sorter {
        spacing,
        mask_words,
        value_skeletons: 0,
        text_tables: 0,
        key_tables: 0,
        is_split: false,
    };
    let ids = 0..vocabulary.size() as TokenId;
    let all: Vec<Entry<'_>> =
        ids.filter_map(|id| Some(Entry { left: vocabulary.text(id)?, token: id })).collect();
    let having = |byte: u8| all.iter().copied().filter(move |entry| entry.left.contains(&byte));
    let quoted: Vec<_> = having(b'"').collect();
    // In order of how often they are walked, since the first skeletons get the slots.
    let value = sorter.value_skeleton(&all);
    let text = TextTable { inside: Trie::default(), ..sorter.text(&quoted) };
    let skeleton = Skeleton { value, ..sorter.plain_skeleton(&all, None) };

    let in_number = all.iter().copied().filter(|&Entry { left: text, .. }| {
        let length = text.iter().take_while(|&&byte| NUMBER_BYTES.contains(byte)).count();
        length > 0 && can_follow_value(&text[length..])
    });
    let in_number: Vec<_> = in_number.collect();
    let brackets = |entry: Entry<'_>| entry.left.iter().filter(|byte| b"[{".contains(byte)).count();
    let reach = Reach {
        brackets: having(b'[').chain(having(b'{')).map(brackets).max().unwrap_or(0),
        bytes: having(b',')
            .map(|entry| entry.left.trim_ascii_end().len() as u64)
            .max()
            .unwrap_or(0),
    };
    let any_text =
        Lexeme::new(&Expr::any_text(), 0..=u32::MAX, Encoding::JsonString, &Limits::default());
    Tables {
        skeleton,
        spacing,
        spaces: sorter.whitespace(&all, false),
        line_breaks: sorter.whitespace(&all, true),
        longest_lead: sorter.longest_lead(&all),
        after_sign: sorter.scalars(in_number.clone(), false),
        after_digit: sorter.scalars(in_number, true),
        text,
        any_text: any_text.ok().flatten(),
        quoted: trie_of(&quoted),
        value_skeletons: sorter.value_skeletons,
        text_tables: sorter.text_tables,
        key_tables: sorter.key_tables,
        reach,
    }
}

impl Sorter {
    fn tokens(&self, tokens: impl Iterator<Item = TokenId>) -> Tokens {
        let mut list: Vec<TokenId> = tokens.collect();
        list.sort_unstable();
        match TokenSet::new(list.clone(), self.mask_words) {
            TokenSet::Sparse(_) => Tokens { list: list.into(), row: None },
            TokenSet::Dense(row) => Tokens { list: list.into(), row: Some(row.into()) },
        }
    }

    /// The tokens of whitespace alone that have a line break, or those that do not.
    fn whitespace(&self, all: &[Entry<'_>], is_broken: bool) -> WhitespaceTokens {
        let mut found = Vec::new();
        for entry in all.iter().filter(|entry| WHITESPACE.contains(entry.left[0])) {
            if let Some((run, [])) = self.spacing.skip(WhitespaceRun::default(), entry.left)
                && is_broken == (run.line != Line::Unbroken)
            {
                found.push((run.bytes, entry.token));
            }
        }
        found.sort_unstable();
        let (lengths, tokens) = found.into_iter().unzip();
        WhitespaceTokens { tokens, lengths }
    }

    fn longest_lead(&self, all: &[Entry<'_>]) -> WhitespaceRun {
        let mut lead = WhitespaceRun::default();
        for entry in all.iter().filter(|entry| WHITESPACE.contains(entry.left[0])) {
            if let Some((run, [_, ..])) = self.spacing.skip(WhitespaceRun::default(), entry.left) {
                lead.bytes = lead.bytes.max(run.bytes);
                lead.line = if run.line == Line::Unbroken { lead.line } else { Line::Broken };
            }
        }
        lead
    }

    fn skeleton(&mut self, entries: &[Entry<'_>], previous: u8) -> Skeleton {
        let value = if b":,[".contains(&previous) { self.value_skeleton(entries) } else { None };
        Skeleton { value, ..self.plain_skeleton(entries, Some(previous)) }
    }

    fn value_skeleton(&mut self, entries: &[Entry<'_>]) -> Option<Box<ValueSkeleton>> {
        let starts_value = |entry: &&Entry<'_>| match entry.left.trim_ascii_start() {
            [] => false,
            rest => b"\"[{".contains(&rest[0]) || starts_with_scalar(rest),
        };
        let (leaving, within): (Vec<_>, Vec<_>) =
            entries.iter().filter(starts_value).partition(|it| after_value(it.left).is_some());
        if self.is_split
            || self.value_skeletons == MOST_VALUE_SKELETONS
            || within.len() < FEWEST_IN_VALUE_SKELETON
        {
            return None;
        }
        self.is_split = true;
        let [within, leaving] =
            [within, leaving].map(|entries| self.plain_skeleton(&entries, Some(b':')));
        self.is_split = false;
        self.value_skeletons += 1;
        Some(Box::new(ValueSkeleton { index: self.value_skeletons - 1, within, leaving }))
    }

    /// `previous` is the byte before the skeleton, if the tokens have one.
    fn plain_skeleton(&mut self, entries: &[Entry<'_>], previous: Option<u8>) -> Skeleton {
        // What JSON allows after `previous`. A token with anything else is dropped.
        let (symbols, starts_value): (&[u8], _) = match previous {
            None => (b"\"{}[],:", true),
            Some(b'"') => (b":,]}", false),
            Some(b']' | b'}') => (b",]}", false),
            Some(b'{') => (b"\"}", false),
            Some(b'[') => (b"\"{[]", true),
            Some(_) => (b"\"{[", true),
        };
        let (mut ends, mut scalars, mut groups) =
            (Vec::new(), Vec::new(), vec![Vec::new(); symbols.len()]);
        for &Entry { left, token } in entries {
            match self.spacing.skip(WhitespaceRun::default(), left).map(|(_, rest)| rest) {
                None => {}
                Some([]) => ends.push(token),
                Some(rest) => match symbols.iter().position(|&symbol| symbol == rest[0]) {
                    Some(index) => groups[index].push(Entry { left: &rest[1..], token }),
                    None if starts_value && starts_with_scalar(rest) => {
                        scalars.push(Entry { left: rest, token })
                    }
                    None => {}
                },
            }
        }
        let mut skeleton = Skeleton { ends: self.tokens(ends.into_iter()), ..Skeleton::default() };
        skeleton.scalars = (!scalars.is_empty()).then(|| Box::new(self.scalars(scalars, false)));
        for (&symbol, group) in symbols.iter().zip(&groups).filter(|(_, group)| !group.is_empty()) {
            if symbol == b'"' {
                skeleton.text = Some(Box::new(self.text(group))).filter(|table| !table.is_empty());
            } else {
                skeleton.edges.extend(
                    Some(Edge { symbol, rest: self.skeleton(group, symbol) })
                        .filter(|it| !it.rest.is_empty()),
                );
            }
        }
        skeleton
    }

    fn scalars(&self, entries: Vec<Entry<'_>>, takes_leading_zero: bool) -> Scalars {
        let is_digits = |entry: &Entry<'_>| {
            entry.left.iter().all(u8::is_ascii_digit)
                && (takes_leading_zero || entry.left[0] != b'0')
        };
        let (digits, mut others): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_digits);
        others.retain(|entry| takes_leading_zero || !matches!(entry.left, [b'0', b'0'..=b'9', ..]));
        let all_digits = self.tokens(digits.iter().map(|entry| entry.token));
        Scalars { all_digits, digits: trie_of(&digits), others: trie_of(&others) }
    }

    fn text(&mut self, entries: &[Entry<'_>]) -> TextTable {
        let (mut inside, mut at_once, mut closing) = (Vec::new(), Vec::new(), Vec::new());
        let (mut table, mut key_closers) = (TextTable::default(), 0);
        for &entry in entries {
            let Some(Body { body, rest, is_canonical }) = read_text(entry.left) else { continue };
            let Some(rest) = rest else {
                inside.push(entry);
                continue;
            };
            let after_quote = Entry { left: rest, ..entry };
            let closes_key = rest.trim_ascii_start().starts_with(b":");
            key_closers += usize::from(closes_key || rest.trim_ascii().is_empty());
            let closes_another = later_text(rest).any(|&byte| byte == b'"');
            let is_regular = body.is_empty() || is_canonical && !closes_another;
            if closes_key && is_regular && leaves_member(rest) {
                match body {
                    [] => table.at_once_past_member.push(after_quote.into()),
                    _ => table.together_past_member.push(after_quote.into()),
                }
            }
            if body.is_empty() {
                table.closes_another_key |= closes_another && closes_key;
                table.closes_another_item |= closes_another && !closes_key;
                at_once.push(after_quote);
            } else if is_regular {
                closing.push((body, after_quote));
            } else if closes_key || can_follow_value(rest) {
                table.irregular.push(entry.into());
            }
        }
        table.at_once = self.skeleton(&at_once, b'"');
        self.add_prefixes(&mut table, closing);
        if inside.len() >= FEWEST_IN_INDEXED_TEXT && self.text_tables < MOST_INDEXED_TEXTS {
            table.index = Some(self.text_tables);
            self.text_tables += 1;
        }
        if key_closers >= FEWEST_IN_KEY_TABLE && self.key_tables < MOST_KEY_TABLES {
            table.key_index = Some(self.key_tables);
            self.key_tables += 1;
        }
        let all_inside = self.tokens(inside.iter().map(|entry| entry.token));
        TextTable { all_inside, inside: trie_of(&inside), ..table }
    }

    /// Adds the tokens that have a text before their quote: that text, and what follows the quote.
    fn add_prefixes(&mut self, table: &mut TextTable, mut closing: Vec<(&[u8], Entry<'_>)>) {
        let all: Vec<Entry<'_>> = closing.iter().map(|&(_, entry)| entry).collect();
        table.together = self.skeleton(&all, b'"');
        closing.sort_unstable();
        let mut prefixes = Vec::new();
        for group in closing.chunk_by(|(a, _), (b, _)| a == b) {
            let (prefix, _) = group[0];
            let entries: Vec<Entry<'_>> = group.iter().map(|&(_, entry)| entry).collect();
            let (rest, index) =
                (self.plain_skeleton(&entries, Some(b'"')), table.alone.len() as u32);
            if !rest.is_empty() {
                if entries.iter().any(|entry| later_text(entry.left).next().is_some()) {
                    table.prefixes_before_another.push(index);
                }
                table.prefix_of.extend(entries.iter().map(|entry| (entry.token, index)));
                table.prefix_last_bytes = table.prefix_last_bytes | LastBytes::of_spelt(prefix);
                table.alone.push(Prefix { with_quote: [prefix, b"\""].concat().into(), rest });
                prefixes.push((prefix, index));
            }
        }
        table.prefixes = Candidates::new(Trie::new(prefixes));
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

/// A text that starts a value, from its first comma or bracket of the container around that value.
fn after_value(mut text: &[u8]) -> Option<&[u8]> {
    let mut depth = 0;
    loop {
        let from_here = text;
        match *text.split_off_first()? {
            b'"' => text = read_text(text)?.rest?,
            b'[' | b'{' => depth += 1,
            b',' | b']' | b'}' if depth == 0 => return Some(from_here),
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
}

/// Whether a text that follows a key closes the object, or goes past the next key's opening quote.
fn leaves_member(text: &[u8]) -> bool {
    after_value(text).is_some_and(|rest| match rest {
        [b',', next @ ..] => !matches!(next.trim_ascii_start(), b"" | b"\""),
        _ => true,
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
        return WORDS.iter().any(|(word, _)| is_word(word));
    }
    let mut numeral = Numeral::default();
    let length = text.iter().take_while(|&&byte| numeral.push(byte)).count();
    length > 0 && can_follow_value(&text[length..])
}

/// What a token has of a later key or item, after the quote that closes the current one.
fn later_text(after_quote: &[u8]) -> impl Iterator<Item = &u8> {
    let after_comma = after_quote.iter().skip_while(|&&byte| byte != b',');
    after_comma.skip_while(|&&byte| byte != b'"').skip(1)
}
