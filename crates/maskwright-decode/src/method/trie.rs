//! What `Exact` and `Asap` have learnt about the valid mass below each token prefix.
//!
//! A node keeps the tokens tried from it, and one number for all the others, so its size does
//! not depend on the vocabulary. Bounds are sums of positive terms, never differences, so they
//! stay right when the valid mass is tiny. All masses are logarithms.

use maskwright::TokenId;
use rand::Rng;

use crate::log_space::{draw, log_sum};

pub(crate) type NodeId = usize;

pub(crate) struct Trie {
    nodes: Vec<Node>,
    max_nodes: usize,
}

struct Node {
    edges: Vec<Edge>,
    /// The mass of the allowed tokens that have no edge.
    untried: f64,
    lower: f64,
    upper: f64,
    /// The mass of the next tokens that only the token limit refuses. The bounds leave it out.
    own_overflow: f64,
    /// That, and all such mass that has been found further down.
    overflow: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub token: TokenId,
    mass: f64,
    pub child: NodeId,
}

impl Trie {
    pub const ROOT: NodeId = 0;

    pub fn new(max_bytes: usize) -> Self {
        // Vectors grow by doubling, and start with room for four edges.
        let max_nodes = max_bytes / (2 * size_of::<Node>() + 6 * size_of::<Edge>());
        Self { nodes: vec![Node::unvisited()], max_nodes }
    }

    /// Bounds on the valid mass of all outputs.
    pub fn bounds(&self) -> (f64, f64) {
        (self.nodes[Self::ROOT].lower, self.nodes[Self::ROOT].upper)
    }

    /// All the mass that has been found to overflow the token limit.
    pub fn overflow(&self) -> f64 {
        self.nodes[Self::ROOT].overflow
    }

    /// Records the mass that overflows at a node, and says whether that is news.
    pub fn set_overflow(&mut self, node: NodeId, mass: f64) -> bool {
        std::mem::replace(&mut self.nodes[node].own_overflow, mass) == f64::NEG_INFINITY
    }

    /// Draws an edge in proportion to its upper bound, or `None` for the untried tokens.
    pub fn draw_edge(&self, node: NodeId, rng: &mut impl Rng) -> Option<Edge> {
        let node = &self.nodes[node];
        let tried = node.edges.iter().map(|edge| edge.mass + self.nodes[edge.child].upper);
        node.edges.get(draw(tried.chain([node.untried]), rng)?).copied()
    }

    pub fn tried_tokens(&self, node: NodeId) -> impl Iterator<Item = TokenId> {
        self.nodes[node].edges.iter().map(|edge| edge.token)
    }

    /// The bound that drawing among a node's untried tokens relied on; 0 before its first visit.
    pub fn untried(&self, node: NodeId) -> f64 {
        self.nodes[node].untried
    }

    pub fn set_untried(&mut self, node: NodeId, mass: f64) {
        self.nodes[node].untried = mass;
    }

    /// Gives a token an edge, unless the trie is full. `rest` is the mass then left untried.
    pub fn grow(&mut self, node: NodeId, token: TokenId, mass: f64, rest: f64) -> Option<NodeId> {
        let child = self.nodes.len();
        if child >= self.max_nodes {
            return None;
        }
        self.nodes.push(Node::unvisited());
        self.nodes[node].edges.push(Edge { token, mass, child });
        self.nodes[node].untried = rest;
        Some(child)
    }

    /// Records that a node is a finished output.
    pub fn set_finished(&mut self, node: NodeId) {
        self.nodes[node].lower = 0.0;
    }

    /// Recomputes the bounds along a path from the root.
    pub fn update(&mut self, path: &[NodeId]) {
        for &id in path.iter().rev() {
            let node = &self.nodes[id];
            let children = node.edges.iter().map(|edge| (edge.mass, &self.nodes[edge.child]));
            let upper = children.clone().map(|(mass, child)| mass + child.upper);
            let upper = log_sum(upper.chain([node.untried]));
            let overflow = children.clone().map(|(mass, child)| mass + child.overflow);
            let overflow = log_sum(overflow.chain([node.own_overflow]));
            if !node.edges.is_empty() {
                self.nodes[id].lower = log_sum(children.map(|(mass, child)| mass + child.lower));
            }
            self.nodes[id].upper = upper;
            self.nodes[id].overflow = overflow;
        }
    }
}

impl Node {
    fn unvisited() -> Self {
        Self {
            edges: Vec::new(),
            untried: 0.0,
            lower: f64::NEG_INFINITY,
            upper: 0.0,
            own_overflow: f64::NEG_INFINITY,
            overflow: f64::NEG_INFINITY,
        }
    }
}
