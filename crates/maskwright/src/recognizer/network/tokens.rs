//! References to whole tokens, which a grammar names and a vocabulary resolves.

use std::fmt;
use std::ops::{Range, RangeInclusive};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::source::Source;
use crate::vocabulary::trie::Trie;
use crate::{TokenId, Vocabulary};

/// Any one of some tokens, or any one of the others. An end token counts only if it is listed by
/// its name or its own id.
#[derive(Clone, Debug, Default)]
pub(crate) struct TokenChoice {
    pub names: Vec<String>,
    pub ids: Vec<RangeInclusive<TokenId>>,
    pub negated: bool,
    /// Whether every token that it lists is never text, as in llama.cpp. Otherwise that holds only
    /// for those that it asks for one by one, and not for a range or a negation.
    pub reserves_all: bool,
}

/// The tokens of a [`TokenChoice`] in one vocabulary.
pub(crate) struct ResolvedTokens {
    /// Disjoint and ascending. They may hold end and padding tokens, which do not count here.
    ranges: Vec<Range<TokenId>>,
    /// The end tokens that it asks for.
    pub end_tokens: Vec<TokenId>,
    /// The text tokens that are never matched as text in a grammar that has this choice.
    pub reserved: Vec<TokenId>,
    /// The token to write in an ending. It is an end token only if they all are.
    pub example: TokenId,
}

impl TokenChoice {
    pub fn named(name: &str) -> Self {
        Self { names: vec![name.to_owned()], ..Self::default() }
    }

    /// Reads `<name>`, `<[7,10-12]>`, `<[^7]>` or `<[*]>`.
    pub fn read(source: &mut Source<'_>) -> Result<Self> {
        let start = source.offset;
        source.expect("<")?;
        source.take_while(|character| !matches!(character, '>' | '\r' | '\n'));
        source.expect(">")?;
        let message = "expected token ids, as in `<[7,10-12]>`";
        Self::parse(source.since(start))
            .ok_or_else(|| source.error(ErrorKind::Syntax, start..source.offset, message))
    }

    fn parse(text: &str) -> Option<Self> {
        let Some(list) = text.strip_prefix("<[").and_then(|rest| rest.strip_suffix("]>")) else {
            return Some(Self::named(text));
        };
        if list == "*" {
            return Some(Self { negated: true, ..Self::default() });
        }
        let ids = list.strip_prefix('^').unwrap_or(list).split(',').map(|range| {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            Some(low.trim().parse().ok()?..=high.trim().parse().ok()?).filter(|ids| !ids.is_empty())
        });
        Some(Self {
            ids: ids.collect::<Option<_>>()?,
            negated: list.starts_with('^'),
            ..Self::default()
        })
    }

    pub fn resolve(&self, vocabulary: &Vocabulary) -> Result<ResolvedTokens> {
        let refuse = |message: String| Error::new(ErrorKind::Vocabulary, message);
        let (trie, size) = (vocabulary.trie(), vocabulary.size());
        let mut members: Vec<TokenId> = Vec::new();
        for name in &self.names {
            let specials =
                vocabulary.special_token_ids().chain(vocabulary.eos_token_ids().iter().copied());
            let before = members.len();
            members
                .extend(specials.filter(|&id| vocabulary.token_bytes(id) == Some(name.as_bytes())));
            members.extend(
                trie.descend(Trie::ROOT, name.as_bytes()).map_or(&[][..], |at| trie.values(at)),
            );
            if members.len() == before {
                return Err(refuse(format!("the vocabulary has no token `{name}`"))
                    .with_help("use a marker or a literal, which may span tokens"));
            }
        }
        if let Some(ids) = self.ids.iter().find(|ids| *ids.end() as usize >= size) {
            return Err(refuse(format!("token {} is outside the {size} tokens", ids.end())));
        }
        let listed = self.ids.iter().map(|ids| *ids.start()..ids.end() + 1);
        let mut ranges = Vec::from_iter(listed.chain(members.iter().map(|&id| id..id + 1)));
        // The tokens that are asked for one by one.
        members
            .extend(self.ids.iter().filter(|ids| ids.start() == ids.end()).map(|ids| ids.start()));
        members.retain(|_| !self.negated);
        ranges.sort_unstable_by_key(|ids| ids.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        let mut reserved = match self.reserves_all {
            true => ranges.iter().cloned().flatten().collect(),
            false => members.clone(),
        };
        reserved.retain(|&id| vocabulary.text(id).is_some() && !vocabulary.is_eos(id));
        let end_tokens = Vec::from_iter(members.into_iter().filter(|&id| vocabulary.is_eos(id)));
        if self.negated {
            let starts = [0].into_iter().chain(ranges.iter().map(|ids| ids.end));
            let ends = ranges.iter().map(|ids| ids.start).chain([size as TokenId]);
            ranges = starts.zip(ends).map(|(start, end)| start..end).collect();
        }
        let inside = ranges.iter().cloned().flatten().find(|&id| may_stand_inside(vocabulary, id));
        let example = inside.or(end_tokens.first().copied());
        let example = example.ok_or_else(|| refuse(format!("`{self}` matches no token")))?;
        Ok(ResolvedTokens { ranges, end_tokens, reserved, example })
    }
}

impl ResolvedTokens {
    /// For a text token, or a special token other than an end token.
    pub fn contains(&self, token: TokenId) -> bool {
        let index = self.ranges.partition_point(|ids| ids.end <= token);
        self.ranges.get(index).is_some_and(|ids| ids.contains(&token))
    }

    /// Leaves out the end tokens.
    pub fn members(&self, vocabulary: &Vocabulary) -> impl Iterator<Item = TokenId> {
        self.ranges.iter().cloned().flatten().filter(|&id| may_stand_inside(vocabulary, id))
    }
}

fn may_stand_inside(vocabulary: &Vocabulary, id: TokenId) -> bool {
    (vocabulary.text(id).is_some() || vocabulary.is_special(id)) && !vocabulary.is_eos(id)
}

impl fmt::Display for TokenChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ids = self.ids.iter().map(|ids| match (ids.start(), ids.end()) {
            (low, high) if low == high => format!("<[{low}]>"),
            (low, high) => format!("<[{low}-{high}]>"),
        });
        let listed: Vec<String> = self.names.iter().cloned().chain(ids).collect();
        write!(formatter, "{}{}", if self.negated { "!" } else { "" }, listed.join(" "))
    }
}
