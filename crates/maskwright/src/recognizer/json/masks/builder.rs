//! Sorts a vocabulary's tokens into [`Tables`], and drops those that no JSON text could hold.

use super::tables::{Blanks, Gap, Reach, Scalars, Tables, TextTable, Tokens, ValueGap};
use crate::base::mask::TokenSet;
use crate::language::Expr;
use crate::language::lexeme::{Candidates, Decoded, Decoder, Encoding, Lexeme};
use crate::language::number::Numeral;
use crate::recognizer::json::spelling::{Blank, Ends, Line, Spacing, WHITESPACE, canonical};
use crate::recognizer::json::step::{NUMBER_BYTES, WORDS};
use crate::vocabulary::trie::Trie;
use crate::{Limits, TokenId, Vocabulary};

/// Each [`ValueGap`] takes a slot in every node that an output visits.
const MOST_VALUE_GAPS: usize = 12;
/// With fewer tokens, a gap is walked as quickly as it is looked up.
const FEWEST_IN_VALUE_GAP: usize = 3;
/// The same for a [`TextTable`] and every lexeme.
const MOST_INDEXED_TEXTS: usize = 12;
const FEWEST_IN_INDEXED_TEXT: usize = 12;
/// The same for the tokens in one that can close a key, and every object.
const MOST_KEY_TABLES: usize = 24;
const FEWEST_IN_KEY_TABLE: usize = 3;

/// What is left of a token, and the token.
type Entry<'a> = (&'a [u8], TokenId);

struct Builder {
    spacing: Spacing,
    mask_words: usize,
    value_gaps: usize,
    text_tables: usize,
    key_tables: usize,
    /// Whether this is inside a [`ValueGap`], where no other is made.
    is_split: bool,
}

pub(super) fn tables(vocabulary: &Vocabulary, spacing: Spacing) -> Tables {
    let mask_words = vocabulary.mask_words();
    let mut builder = Builder {
        spacing,
        mask_words,
        value_gaps: 0,
        text_tables: 0,
        key_tables: 0,
        is_split: false,
    };
    let ids = 0..vocabulary.size() as TokenId;
    let all: Vec<Entry<'_>> = ids.filter_map(|id| Some((vocabulary.text(id)?, id))).collect();
    let having = |byte: u8| all.iter().copied().filter(move |entry| entry.0.contains(&byte));
    let quoted: Vec<_> = having(b'"').collect();
    // In order of how often they are walked, since the first gaps get the slots.
    let value = builder.value_gap(&all);
    let text = TextTable { inside: Trie::default(), ..builder.text(&quoted) };
    let gap = Gap { value, ..builder.plain_gap(&all, None) };

    let in_number = all.iter().copied().filter(|&(text, _)| {
        let length = text.iter().take_while(|&&byte| NUMBER_BYTES.contains(byte)).count();
        length > 0 && can_follow_value(&text[length..])
    });
    let in_number: Vec<_> = in_number.collect();
    let is_odd = |entry: &Entry<'_>| {
        matches!(read_text(entry.0), Some(Body { rest: None, is_canonical: false, .. }))
    };
    let is_unfinished = |entry: &&Entry<'_>| {
        let is_plain = entry.0.iter().all(|&byte| byte.is_ascii() && byte != b'\\');
        !is_plain && read_text(entry.0).is_some_and(|body| body.is_unfinished)
    };
    let brackets = |entry: Entry<'_>| entry.0.iter().filter(|byte| b"[{".contains(byte)).count();
    let reach = Reach {
        brackets: having(b'[').chain(having(b'{')).map(brackets).max().unwrap_or(0),
        bytes: having(b',').map(|entry| entry.0.trim_ascii_end().len() as u64).max().unwrap_or(0),
    };
    let (blanks, longest_lead) = builder.whitespace(&all);
    let any_text =
        Lexeme::new(&Expr::any_text(), 0..=u32::MAX, Encoding::JsonString, &Limits::default());
    Tables {
        gap,
        blanks,
        longest_lead,
        after_sign: builder.scalars(in_number.clone(), false),
        after_digit: builder.scalars(in_number, true),
        text,
        any_text: any_text.ok().flatten(),
        oddly_escaped: having(b'\\').filter(is_odd).map(|entry| entry.1).collect(),
        unfinished: all.iter().filter(is_unfinished).map(|entry| entry.1).collect(),
        quoted: Trie::new(quoted),
        value_gaps: builder.value_gaps,
        text_tables: builder.text_tables,
        key_tables: builder.key_tables,
        reach,
    }
}

impl Builder {
    fn tokens(&self, tokens: impl Iterator<Item = TokenId>) -> Tokens {
        let mut list: Vec<TokenId> = tokens.collect();
        list.sort_unstable();
        match TokenSet::new(list.clone(), self.mask_words) {
            TokenSet::Sparse(_) => Tokens { list: list.into(), row: None },
            TokenSet::Dense(row) => Tokens { list: list.into(), row: Some(row.into()) },
        }
    }

    fn whitespace(&self, all: &[Entry<'_>]) -> ([Blanks; 2], Blank) {
        let (mut blanks, mut lead) = (Vec::new(), Blank::default());
        for &(text, token) in all.iter().filter(|entry| WHITESPACE.contains(entry.0[0])) {
            match self.spacing.skip(Blank::default(), text) {
                Some((blank, [])) => {
                    blanks.push((blank.bytes, blank.line != Line::Unbroken, token))
                }
                Some((blank, _)) => {
                    lead.bytes = lead.bytes.max(blank.bytes);
                    lead.line = if blank.line == Line::Unbroken { lead.line } else { Line::Broken };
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
        (blanks, lead)
    }

    fn gap(&mut self, entries: &[Entry<'_>], previous: u8) -> Gap {
        let value = if b":,[".contains(&previous) { self.value_gap(entries) } else { None };
        Gap { value, ..self.plain_gap(entries, Some(previous)) }
    }

    fn value_gap(&mut self, entries: &[Entry<'_>]) -> Option<Box<ValueGap>> {
        let starts_value = |entry: &&Entry<'_>| match entry.0.trim_ascii_start() {
            [] => false,
            rest => b"\"[{".contains(&rest[0]) || starts_with_scalar(rest),
        };
        let (leaving, within): (Vec<_>, Vec<_>) =
            entries.iter().filter(starts_value).partition(|e| after_value(e.0).is_some());
        if self.is_split || self.value_gaps == MOST_VALUE_GAPS || within.len() < FEWEST_IN_VALUE_GAP
        {
            return None;
        }
        self.is_split = true;
        let [within, leaving] =
            [within, leaving].map(|entries| self.plain_gap(&entries, Some(b':')));
        self.is_split = false;
        self.value_gaps += 1;
        Some(Box::new(ValueGap { index: self.value_gaps - 1, within, leaving }))
    }

    /// `previous` is the byte before the gap, if the tokens have one.
    fn plain_gap(&mut self, entries: &[Entry<'_>], previous: Option<u8>) -> Gap {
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
        for &(text, token) in entries {
            match self.spacing.skip(Blank::default(), text).map(|skipped| skipped.1) {
                None => {}
                Some([]) => ends.push(token),
                Some(rest) => match symbols.iter().position(|&symbol| symbol == rest[0]) {
                    Some(index) => groups[index].push((&rest[1..], token)),
                    None if starts_value && starts_with_scalar(rest) => scalars.push((rest, token)),
                    None => {}
                },
            }
        }
        let mut gap = Gap { ends: self.tokens(ends.into_iter()), ..Gap::default() };
        gap.scalars = (!scalars.is_empty()).then(|| Box::new(self.scalars(scalars, false)));
        for (&symbol, group) in symbols.iter().zip(&groups).filter(|(_, group)| !group.is_empty()) {
            if symbol == b'"' {
                gap.text = Some(Box::new(self.text(group))).filter(|table| !table.is_empty());
            } else {
                gap.edges.extend(
                    Some((symbol, self.gap(group, symbol))).filter(|edge| !edge.1.is_empty()),
                );
            }
        }
        gap
    }

    fn scalars(&self, entries: Vec<Entry<'_>>, takes_leading_zero: bool) -> Scalars {
        let is_digits = |&(text, _): &Entry<'_>| {
            text.iter().all(u8::is_ascii_digit) && (takes_leading_zero || text[0] != b'0')
        };
        let (digits, mut others): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_digits);
        others.retain(|entry| takes_leading_zero || !matches!(entry.0, [b'0', b'0'..=b'9', ..]));
        let all_digits = self.tokens(digits.iter().map(|entry| entry.1));
        Scalars { all_digits, digits: Trie::new(digits), others: Trie::new(others) }
    }

    fn text(&mut self, entries: &[Entry<'_>]) -> TextTable {
        let (mut inside, mut at_once, mut closing) = (Vec::new(), Vec::new(), Vec::new());
        let (mut table, mut key_closers) = (TextTable::default(), 0);
        for &(text, token) in entries {
            let Some(Body { body, rest, is_canonical, .. }) = read_text(text) else { continue };
            let Some(rest) = rest else {
                inside.push((text, token));
                continue;
            };
            let closes_key = rest.trim_ascii_start().starts_with(b":");
            let after_comma = rest.iter().skip_while(|&&byte| byte != b',');
            let may_repeat = after_comma.filter(|&&byte| byte == b'"').count() > 1;
            key_closers += usize::from(closes_key || rest.trim_ascii().is_empty());
            let is_regular = body.is_empty() || is_canonical && !may_repeat;
            if closes_key && is_regular && leaves_member(rest) {
                table.past_member[usize::from(!body.is_empty())].push((rest.into(), token));
            }
            if body.is_empty() {
                table.repeats_at_once[usize::from(closes_key)] |= may_repeat;
                at_once.push((rest, token));
            } else if is_regular {
                closing.push((body, (rest, token)));
            } else if closes_key || can_follow_value(rest) {
                table.irregular.push((text.into(), token));
            }
        }
        table.at_once = self.gap(&at_once, b'"');
        table.together = self.gap(&closing.iter().map(|entry| entry.1).collect::<Vec<_>>(), b'"');
        closing.sort_unstable();
        for group in closing.chunk_by(|a, b| a.0 == b.0) {
            let (prefix, entries): (_, Vec<_>) =
                (group[0].0, group.iter().map(|entry| entry.1).collect());
            let gap = self.plain_gap(&entries, Some(b'"'));
            if !gap.is_empty() {
                table
                    .prefix_of
                    .extend(entries.iter().map(|entry| (entry.1, table.alone.len() as u32)));
                table.prefix_ends = table.prefix_ends | Ends::of_spelt(prefix);
                table.alone.push(([prefix, b"\""].concat().into(), gap));
            }
        }
        let prefixes = table.alone.iter().map(|(spelt, _)| &spelt[..spelt.len() - 1]);
        table.prefixes = Candidates::new(Trie::new(prefixes.zip(0..)));
        if inside.len() >= FEWEST_IN_INDEXED_TEXT && self.text_tables < MOST_INDEXED_TEXTS {
            table.index = Some(self.text_tables);
            self.text_tables += 1;
        }
        if key_closers >= FEWEST_IN_KEY_TABLE && self.key_tables < MOST_KEY_TABLES {
            table.key_index = Some(self.key_tables);
            self.key_tables += 1;
        }
        TextTable {
            all_inside: self.tokens(inside.iter().map(|entry| entry.1)),
            inside: Trie::new(inside),
            ..table
        }
    }
}

/// The start of a text, read as the body of a string.
struct Body<'a> {
    body: &'a [u8],
    /// What follows the closing quote, if there is one.
    rest: Option<&'a [u8]>,
    is_canonical: bool,
    /// Whether it stops inside a character.
    is_unfinished: bool,
}

fn read_text(text: &[u8]) -> Option<Body<'_>> {
    let (mut decoder, mut start, mut is_canonical) = (Decoder::default(), 0, true);
    for (index, &byte) in text.iter().enumerate() {
        if byte == b'"' && decoder.is_idle() {
            return Some(Body {
                body: &text[..index],
                rest: Some(&text[index + 1..]),
                is_canonical,
                is_unfinished: false,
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
        is_unfinished: !decoder.is_idle(),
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
        return WORDS.iter().any(|word| is_word(word.0));
    }
    let mut numeral = Numeral::default();
    let length = text.iter().take_while(|&&byte| numeral.push(byte)).count();
    length > 0 && can_follow_value(&text[length..])
}
