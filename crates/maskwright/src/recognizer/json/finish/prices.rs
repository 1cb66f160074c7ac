//! The cheapest value of each set in one vocabulary, and its price in tokens.
//!
//! A price adds up pieces that are counted apart, so it is never below the true count. A tie
//! between scalars is settled by their neighbours: `""` and `0` are one token each, but between
//! `":` and `,"` many vocabularies have a single token for the first.

use super::draft::tokens_in;
use crate::base::error::Result;
use crate::base::work::{Task, Work};
use crate::language::formula::TypeSet;
use crate::language::number::Numeral;
use crate::recognizer::budget::Budget;
use crate::recognizer::json::plan::{NEVER, Prices};
use crate::recognizer::json::read::{Reader, WORDS};
use crate::recognizer::json::rules::{ObjectRule, Rules, ValueSet, ValueSetId};
use crate::recognizer::json::spelling::canonical;

/// The price of a text that is too long to find. No budget is this large.
pub(super) const OUT_OF_REACH: u64 = 1 << 22;
/// Of more literals than this, only the shortest are counted in tokens.
pub(super) const MOST_COUNTED: usize = 24;

pub(super) struct Cheapest {
    pub prices: Prices,
    /// For each set, its cheapest value if that has no members or items, or else its bracket.
    openings: Vec<Box<[u8]>>,
}

/// A value with no members or items.
#[derive(Clone)]
struct Simple {
    text: Vec<u8>,
    price: u64,
    /// The tokens that it takes between two keys.
    price_in_place: usize,
}

impl Cheapest {
    pub fn new(reader: &Reader, counter: &mut Budget<'_>) -> Result<Self> {
        let rules = &reader.rules;
        let mut strings = Vec::new();
        for lexeme in &rules.lexemes {
            let mut text = vec![b'"'];
            strings.push(match lexeme.ending_in(counter.vocabulary(), lexeme.start(), &mut text) {
                Ok(()) => Simple::new([&text[..], b"\""].concat(), counter),
                Err(_) => {
                    Simple { text: vec![b'"'], price: OUT_OF_REACH, price_in_place: usize::MAX }
                }
            });
        }
        let simple = |set| cheapest_simple(rules, set, &strings, counter);
        let simple: Vec<Option<Simple>> = rules.value_sets.iter().map(simple).collect();
        let prices = Prices {
            value_sets: simple.iter().map(|it| it.as_ref().map_or(NEVER, |it| it.price)).collect(),
            keys: rules.objects.iter().map(|rule| key_prices(rule, &strings, counter)).collect(),
            is_in_tokens: true,
            ..Prices::default()
        };
        let work = &mut Work::new(reader.limits.compile_work, Task::CompileSchema);
        let prices = prices.with_containers(rules, work)?;
        let sets = rules.value_sets.iter().zip(&prices.value_sets);
        let openings = simple.into_iter().zip(sets).map(|(simple, (set, &price))| match simple {
            Some(simple) if simple.price == price => simple.text.into(),
            _ if set.arrays.iter().any(|&rule| prices.arrays[rule as usize] == price) => {
                [b'['].into()
            }
            _ => [b'{'].into(),
        });
        Ok(Self { openings: openings.collect(), prices })
    }

    pub fn opening(&self, set: ValueSetId) -> &[u8] {
        &self.openings[set as usize]
    }
}

impl Simple {
    fn new(text: Vec<u8>, counter: &mut Budget<'_>) -> Self {
        let price = (tokens_in(&text, counter) as u64).min(OUT_OF_REACH);
        Self {
            price_in_place: tokens_in(&[b"\":", &text[..], b",\""].concat(), counter),
            text,
            price,
        }
    }
}

/// `strings` has the cheapest string of each lexeme.
fn cheapest_simple(
    rules: &Rules,
    set: &ValueSet,
    strings: &[Simple],
    counter: &mut Budget<'_>,
) -> Option<Simple> {
    let mut texts: Vec<Vec<u8>> = Vec::new();
    if let Some(rule) = &set.number {
        texts.push(Vec::new());
        rule.ending(&Numeral::default(), &mut texts[0]);
    }
    texts.extend(
        WORDS.iter().filter(|(_, of)| set.types.contains(*of)).map(|(word, _)| word.to_vec()),
    );
    if set.arrays.iter().map(|&id| rules.array(id)).any(|rule| rule.can_close(&rule.start(), 0)) {
        texts.push(b"[]".into());
    }
    if set.objects.iter().map(|&id| rules.object(id)).any(|rule| rule.can_close(&rule.start(), 0)) {
        texts.push(b"{}".into());
    }
    let mut literals: Vec<&[u8]> = set.literals().iter().map(|text| text.as_bytes()).collect();
    keep_least(&mut literals, |text| (text.len(), *text));
    texts.extend(literals.into_iter().map(|text| [b"\"", &*canonical(text), b"\""].concat()));
    let matched = set.lexemes.iter().filter(|_| set.types.contains(TypeSet::STRING));
    let all = texts.into_iter().map(|text| Simple::new(text, counter));
    all.chain(matched.map(|&lexeme| strings[lexeme as usize].clone()))
        .min_by_key(|simple| (simple.price, simple.price_in_place, simple.text.len()))
}

/// Keeps the [`MOST_COUNTED`] least, in no particular order.
pub(super) fn keep_least<T, K: Ord>(items: &mut Vec<T>, key: impl FnMut(&T) -> K) {
    if items.len() > MOST_COUNTED {
        items.select_nth_unstable_by_key(MOST_COUNTED, key);
        items.truncate(MOST_COUNTED);
    }
}

fn key_prices(rule: &ObjectRule, strings: &[Simple], counter: &mut Budget<'_>) -> Box<[u32]> {
    // A draft may be cut after the opening quote, so what comes before that is counted apart.
    let opening = tokens_in(b",\"", counter).max(tokens_in(b"\"", counter)) as u64;
    let mut text = Vec::new();
    let price = |member| {
        let rest = match rule.key_class(member) {
            // Its own quotes are in that price, which leaves the colon.
            Some(lexeme) => strings[lexeme as usize].price + 1,
            None => {
                text.clear();
                text.extend(canonical(rule.key(member).as_bytes()).iter().chain(b"\":"));
                tokens_in(&text, counter) as u64
            }
        };
        (opening + rest).min(OUT_OF_REACH) as u32
    };
    (0..rule.members.len() as u32).map(price).collect()
}
