//! Counted runs of one wide class, such as `[^\n]{1,120}`, whose tokens need no walk.
//!
//! Each count is a new state of the lexer, and none of them is a loop. But the vocabulary knows the
//! tokens of a class by their length, and remembers them from one grammar to the next. The walk is
//! left with the tokens that hold some other character.

use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::language::Expr;
use crate::language::lexeme::{Encoding, Lexeme};
use crate::recognizer::earley::binding::Binding;
use crate::recognizer::earley::lexer::{Lexer, LexerState, Nodes};
use crate::recognizer::earley::utf8::MOST_BYTES_LEFT;
use crate::recognizer::network::analysis::add;
use crate::recognizer::network::{ASCII, Class, Node, NodeId};

/// A narrower class has so few tokens that walking them is quicker.
const MIN_WIDTH: usize = 16;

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

/// A `Char` node.
#[derive(Clone, Copy)]
struct Reader {
    class: u32,
    next: NodeId,
}

impl Run {
    pub fn find(binding: &Binding, lexer: &Lexer, state: &LexerState) -> Result<Option<Self>> {
        let mut nodes = Nodes::from_slice(state.plain_nodes().unwrap_or_default());
        let width = |reader: &Reader| binding.class(reader.class).first_bytes.len();
        let Some(Reader { class, .. }) = readers(binding, &nodes).max_by_key(width) else {
            return Ok(None);
        };
        let (own, follow) = (binding.class(class), binding.network.facts(state.symbol).follow);
        let bytes = whole_bytes(own);
        if bytes.len() < MIN_WIDTH {
            return Ok(None);
        }
        let covers = |other: u32| {
            other == class || binding.class(other).set.intersection(&own.set) == own.set
        };
        let mut run = Self { class, length: 0, is_strict: true, bytes, distance: 0 };
        let mut passed = Vec::new();
        // Each round reads one more character of the class.
        loop {
            let overlapping = readers(binding, &nodes)
                .filter(|reader| !(binding.class(reader.class).first_bytes & bytes).is_empty());
            let next = overlapping.clone().find(|reader| covers(reader.class)).map(|r| r.next);
            let may_end = readers(binding, &nodes).count() < nodes.len();
            // Another reader, or what follows the terminal, could take a longer text.
            run.is_strict &= overlapping.count() == usize::from(next.is_some());
            run.is_strict &= !may_end || (follow & bytes).is_empty();
            let Some(next) = next else { return Ok(Some(run).filter(|run| run.length > 1)) };
            if passed.contains(&next) {
                // A loop, and near at hand: a walk takes whole subtrees at once there.
                return Ok((passed.len() > 2).then_some(Self { length: u32::MAX, ..run }));
            } else if passed.len() == binding.vocabulary.longest_token() {
                return Ok(Some(Self { length: u32::MAX, ..run }));
            }
            passed.push(next);
            run.length += 1;
            run.distance = run.distance.max(add(binding.distance(next), MOST_BYTES_LEFT));
            nodes = lexer.follow_forks(&[next])?;
        }
    }

    /// Whether [`Run::allow`] decides each token of its bytes that is at most this long.
    pub fn decides(&self, length: usize) -> bool {
        self.is_strict || length <= self.length as usize
    }

    pub fn allow(&self, binding: &Binding, mask: &mut Mask<'_>) -> Result<()> {
        let any = Expr::repeat(Expr::class(binding.class(self.class).set.clone()), 0, None);
        // The grammar's own limits would make its verdicts depend on the vocabulary's cache.
        match Lexeme::new(&any, 0..=self.length, Encoding::Utf8, &Default::default())? {
            Some(lexeme) => lexeme.allow_inside(&binding.vocabulary, lexeme.start(), mask),
            None => Ok(()),
        }
    }
}

fn readers(binding: &Binding, nodes: &[NodeId]) -> impl Iterator<Item = Reader> + Clone {
    nodes.iter().filter_map(|&node| match *binding.graph().node(node) {
        Node::Char { class, next } => Some(Reader { class, next }),
        _ => None,
    })
}

/// The bytes that occur in members of a class alone.
fn whole_bytes(class: &Class) -> ByteSet {
    let (low, high) = (0x80, char::MAX as u32);
    match class.within(low, high) == Some((low, high)) {
        true => class.first_bytes | !ASCII,
        false => class.first_bytes & ASCII,
    }
}
