//! The tokens of some shapes as a trie of their own, so that a walk over them reads no others.
//!
//! A node holds all that a walk needs in twelve bytes, and its children are adjacent and sorted.

use super::shape::Shapes;
use crate::TokenId;
use crate::vocabulary::trie::{NodeIndex, Trie};

/// In place of a token: none ends at this node.
pub(super) const NO_TOKEN: TokenId = TokenId::MAX;

pub(super) struct ShapeTrie {
    /// The first 256 are the root's children, by byte.
    nodes: Box<[Node]>,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    /// Of several tokens with the same bytes, the first.
    pub token: TokenId,
    first_child: u32,
    child_count: u16,
    pub byte: u8,
    /// The most characters in a token at or below it, or 255 if that is more or unknown.
    pub longest: u8,
}

/// A vocabulary's trie, with each token's shape and length.
pub(super) struct Source<'a> {
    trie: &'a Trie,
    shapes: &'a [u8],
    lengths: &'a [u16],
    /// For each node, the shapes of the tokens at or below it.
    shapes_below: Vec<Shapes>,
}

impl<'a> Source<'a> {
    pub fn new(trie: &'a Trie, shapes: &'a [u8], lengths: &'a [u16]) -> Self {
        let mut shapes_below = vec![0; trie.node_count()];
        // Children come after their parent.
        for node in (0..trie.node_count() as NodeIndex).rev() {
            let own = trie.values(node).iter().map(|&token| 1 << shapes[token as usize]);
            let below = trie.children(node).map(|(_, child)| shapes_below[child as usize]);
            shapes_below[node as usize] = own.chain(below).fold(0, |all, shapes| all | shapes);
        }
        Self { trie, shapes, lengths, shapes_below }
    }

    pub fn select(&self, shapes: Shapes) -> ShapeTrie {
        let mut nodes = vec![Node::EMPTY; 256];
        for (byte, child) in self.trie.children(Trie::ROOT) {
            nodes[byte as usize] = self.copy(byte, child, shapes, &mut nodes);
        }
        ShapeTrie { nodes: nodes.into() }
    }

    /// Returns a copy of `original`, after adding those below it that lead to a token of `shapes`.
    fn copy(&self, byte: u8, original: NodeIndex, shapes: Shapes, nodes: &mut Vec<Node>) -> Node {
        let mut node = Node { byte, first_child: nodes.len() as u32, ..Node::EMPTY };
        if let Some(&token) = self.trie.values(original).first()
            && shapes >> self.shapes[token as usize] & 1 != 0
        {
            node.token = token;
            node.longest = match self.lengths[token as usize] {
                length @ 1..255 => length as u8,
                _ => u8::MAX,
            };
        }
        let is_wanted =
            |&(_, child): &(u8, NodeIndex)| self.shapes_below[child as usize] & shapes != 0;
        let children = || self.trie.children(original).filter(is_wanted);
        node.child_count = children().count() as u16;
        nodes.resize(nodes.len() + node.child_count as usize, Node::EMPTY);
        for (index, (byte, child)) in (node.first_child as usize..).zip(children()) {
            nodes[index] = self.copy(byte, child, shapes, nodes);
            node.longest = node.longest.max(nodes[index].longest);
        }
        node
    }
}

impl Node {
    const EMPTY: Self =
        Self { token: NO_TOKEN, first_child: 0, child_count: 0, byte: 0, longest: 0 };
}

impl ShapeTrie {
    /// How many nodes lie below the first bytes.
    pub fn node_count(&self) -> usize {
        self.nodes.len() - 256
    }

    #[inline]
    pub fn children(&self, node: &Node) -> &[Node] {
        &self.nodes[node.first_child as usize..][..node.child_count as usize]
    }

    #[inline]
    pub fn first(&self, byte: u8) -> &Node {
        &self.nodes[byte as usize]
    }
}
