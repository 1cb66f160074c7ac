//! References to whole tokens, which a grammar names and a vocabulary resolves.

use std::fmt;
use std::ops::{Range, RangeInclusive};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::source::Source;
use crate::vocabulary::trie::Trie;
use crate::{TokenId, Vocabulary};

/// Any one of some tokens, or any one of the others. An end token is never among them.
#[derive(Clone, Debug, Default)]
pub(crate) struct TokenChoice {
    pub names: Vec<String>,
    pub ids: Vec<RangeInclusive<TokenId>>,
    pub negated: bool,
}

/// The tokens of a [`TokenChoice`] in one vocabulary.
pub(crate) struct ResolvedTokens {
    /// Disjoint and ascending. They may hold end and padding tokens, which never count.
    ranges: Vec<Range<TokenId>>,
    /// The lowest of the tokens.
    pub first: TokenId,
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
            names: Vec::new(),
            ids: ids.collect::<Option<_>>()?,
            negated: list.starts_with('^'),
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
        let mut ranges = Vec::from_iter(listed.chain(members.into_iter().map(|id| id..id + 1)));
        ranges.sort_unstable_by_key(|ids| ids.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        if self.negated {
            let starts = [0].into_iter().chain(ranges.iter().map(|ids| ids.end));
            let ends = ranges.iter().map(|ids| ids.start).chain([size as TokenId]);
            ranges = starts.zip(ends).map(|(start, end)| start..end).collect();
        }
        let first = ranges.iter().cloned().flatten().find(|&id| may_stand_inside(vocabulary, id));
        first.map(|first| ResolvedTokens { ranges, first }).ok_or_else(|| {
            refuse(format!("`{self}` matches no token that can stand inside an output"))
                .with_help("leave end tokens out: they are allowed when the grammar is complete")
        })
    }
}

impl ResolvedTokens {
    /// For a text token, or a special token other than an end token.
    pub fn contains(&self, token: TokenId) -> bool {
        let index = self.ranges.partition_point(|ids| ids.end <= token);
        self.ranges.get(index).is_some_and(|ids| ids.contains(&token))
    }

    pub fn members(&self, vocabulary: &Vocabulary) -> Vec<TokenId> {
        self.ranges
            .iter()
            .cloned()
            .flatten()
            .filter(|&id| may_stand_inside(vocabulary, id))
            .collect()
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
