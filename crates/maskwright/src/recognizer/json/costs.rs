//! What values cost in bytes, worked out the first time that an output has a token budget.

use std::sync::OnceLock;

use super::Schema;
use super::plan::{NEVER, Prices};
use super::rules::{Node, NodeId};
use super::spelling::canonical;
use super::step::WORDS;
use crate::base::error::Result;
use crate::base::work::{Task, Work};
use crate::language::formula::TypeSet;
use crate::language::number::Numeral;

/// The price of a text that is too long to find. No budget is this large.
pub(super) const OUT_OF_REACH: u64 = 1 << 22;

pub(super) struct Costs {
    pub prices: Prices,
    /// For each node, its shortest value if that is a scalar, or else that value's first byte.
    openings: Vec<Box<[u8]>>,
    /// For each node, its whole shortest value once that has been written, if it could be.
    pub values: Vec<OnceLock<Option<Vec<u8>>>>,
}

impl Costs {
    pub fn opening(&self, node: NodeId) -> &[u8] {
        &self.openings[node as usize]
    }
}

impl Schema {
    pub(super) fn costs(&self) -> Result<&Costs> {
        self.costs.get_or_init(|| self.find_costs()).as_ref().map_err(Clone::clone)
    }

    fn find_costs(&self) -> Result<Costs> {
        let texts = self.rules.lexemes.iter().map(|lexeme| {
            let mut text = Vec::new();
            lexeme.ending(lexeme.start(), &mut text).ok().map(|()| text)
        });
        let texts: Vec<Option<Vec<u8>>> = texts.collect();
        let scalars: Vec<_> =
            self.rules.nodes.iter().map(|node| shortest_scalar(node, &texts)).collect();
        let prices = Prices {
            nodes: scalars
                .iter()
                .map(|scalar| scalar.as_ref().map_or(NEVER, |scalar| scalar.0))
                .collect(),
            lexemes: texts
                .iter()
                .map(|text| text.as_ref().map_or(OUT_OF_REACH, |t| t.len() as u64))
                .collect(),
            is_in_bytes: true,
            ..Prices::default()
        };
        let prices = prices
            .settle(&self.rules, &mut Work::new(self.limits.compile_work, Task::CompileSchema))?;
        let openings = scalars.into_iter().zip(&self.rules.nodes).zip(&prices.nodes).map(
            |((scalar, node), &price)| match scalar {
                Some(scalar) if scalar.0 == price => scalar.1.into(),
                _ if node.arrays.iter().any(|&rule| prices.arrays[rule as usize] == price) => {
                    [b'['].into()
                }
                _ => [b'{'].into(),
            },
        );
        let values = self.rules.nodes.iter().map(|_| OnceLock::new()).collect();
        Ok(Costs { openings: openings.collect(), values, prices })
    }
}

/// With its price.
fn shortest_scalar(node: &Node, lexeme_texts: &[Option<Vec<u8>>]) -> Option<(u64, Vec<u8>)> {
    let priced = |text: Vec<u8>| (text.len() as u64, text);
    let quoted = |body: &[u8]| priced([b"\"", body, b"\""].concat());
    let number = node.number.as_ref().map(|rule| {
        let mut text = Vec::new();
        rule.ending(&Numeral::default(), &mut text);
        priced(text)
    });
    let words =
        WORDS.iter().filter(|word| node.types.contains(word.1)).map(|word| priced(word.0.to_vec()));
    let literal = node
        .literals_from(b"")
        .iter()
        .map(|text| canonical(text.as_bytes()))
        .min_by_key(|t| t.len());
    let matched = node.lexemes.iter().filter(|_| node.types.contains(TypeSet::STRING));
    let matched = matched
        .map(|&id| lexeme_texts[id as usize].as_deref().map_or((OUT_OF_REACH, vec![b'"']), quoted));
    let all =
        number.into_iter().chain(words).chain(literal.map(|text| quoted(&text))).chain(matched);
    all.min_by_key(|scalar| scalar.0)
}
