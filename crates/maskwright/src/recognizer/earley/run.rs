//! Runs of one wide class, such as the inside of a string, whose tokens need no walk.
//!
//! The vocabulary finds the tokens of a class far faster than a walk, and remembers them from one
//! grammar to the next. The walk is left with those that hold some other character.

use std::sync::Arc;

use super::binding::Binding;
use super::lexer::{Lexer, LexerId};
use crate::TokenId;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::language::Expr;
use crate::language::lexeme::{Encoding, Lexeme};
use crate::recognizer::network::analysis::add;
use crate::recognizer::network::{ASCII, Class, Node, NodeId};

/// A narrower class has so few tokens that walking them is quicker.
const MIN_WIDTH: usize = 16;
/// The most bytes that a character may still lack.
const UNFINISHED: u32 = 3;

/// From some state, any text of one class stays inside the terminal, up to a length.
pub(super) struct Run {
    class: u32,
    /// In characters; `u32::MAX` if no token is too long.
    length: u32,
    /// Whether every longer text of the class is refused, on any stack.
    is_strict: bool,
    /// Well-formed text of these bytes is in the class.
    pub bytes: ByteSet,
    /// The longest way to the terminal's end after any of the run's tokens.
    pub distance: u32,
}

impl Run {
    pub fn find(lexer: &mut Lexer, binding: &Binding, id: LexerId) -> Option<Self> {
        let state = lexer.state(id);
        let follow = binding.network.facts(state.symbol).follow;
        let mut nodes = Vec::from(state.nodes()?);
        let width = |class: u32| binding.class(class).first_bytes.len();
        let class = readers(binding, &nodes).map(|reader| reader.0).max_by_key(|&c| width(c))?;
        let (own, mut passed) = (binding.class(class), Vec::new());
        let bytes = whole_bytes(own);
        if bytes.len() < MIN_WIDTH {
            return None;
        }
        let mut run = Self { class, length: 0, is_strict: true, bytes, distance: 0 };
        loop {
            let covers = |other: u32| {
                other == class || binding.class(other).set.intersection(&own.set) == own.set
            };
            let rivals = readers(binding, &nodes)
                .filter(|r| !(binding.class(r.0).first_bytes & bytes).is_empty());
            let next = rivals.clone().find(|reader| covers(reader.0)).map(|reader| reader.1);
            let may_end = readers(binding, &nodes).count() < nodes.len();
            run.is_strict &= rivals.count() == usize::from(next.is_some());
            run.is_strict &= !may_end || (follow & bytes).is_empty();
            let Some(next) = next else { return Some(run).filter(|run| run.length > 1) };
            if passed.contains(&next) || passed.len() == binding.vocabulary.longest_token() {
                return Some(Self { length: u32::MAX, ..run });
            }
            passed.push(next);
            run.length += 1;
            run.distance = run.distance.max(add(binding.distance(next), UNFINISHED));
            nodes = lexer.close(binding, vec![next]);
        }
    }

    /// Whether [`Run::tokens`] decides each token of its bytes that is at most this long.
    pub fn decides(&self, length: usize) -> bool {
        self.is_strict || length <= self.length as usize
    }

    /// The run's tokens, with some `others`.
    pub fn tokens(&self, binding: &Binding, others: &[TokenId]) -> Result<Arc<[u32]>> {
        let any = Expr::repeat(Expr::class(binding.class(self.class).set.clone()), 0, None);
        let mut words: Arc<[u32]> =
            std::iter::repeat_n(0, binding.vocabulary.mask_words()).collect();
        let limits = &binding.network.limits;
        let mask = &mut Mask::new(Arc::make_mut(&mut words));
        if let Some(lexeme) = Lexeme::new(&any, 0..=self.length, Encoding::Utf8, limits)? {
            lexeme.allow_inside(&binding.vocabulary, lexeme.start(), mask)?;
        }
        mask.allow_all(others);
        Ok(words)
    }
}

/// The class and the next node of each node that reads a character.
fn readers(binding: &Binding, nodes: &[NodeId]) -> impl Iterator<Item = (u32, NodeId)> + Clone {
    nodes.iter().filter_map(|&node| match *binding.graph().node(node) {
        Node::Char { class, next } => Some((class, next)),
        _ => None,
    })
}

/// The bytes that occur in members of a class alone.
fn whole_bytes(class: &Class) -> ByteSet {
    let beyond_ascii = (0x80, char::MAX as u32);
    match class.within(beyond_ascii.0, beyond_ascii.1) == Some(beyond_ascii) {
        true => class.first_bytes | !ASCII,
        false => class.first_bytes & ASCII,
    }
}
