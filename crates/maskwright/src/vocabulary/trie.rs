//! An immutable byte trie whose keys carry `u32` values, such as token ids.
//!
//! A node's children are adjacent and sorted, and the values of a whole subtree
//! are one slice, so a walk can take or drop a subtree without visiting it.

use crate::base::byte_set::ByteSet;

/// The index of a node in its trie.
pub(crate) type NodeIndex = u32;

#[derive(Debug, Default)]
pub(crate) struct Trie {
    nodes: Vec<Node>,
    /// The byte that leads to each node. PERF: kept apart, so finding a child reads one line.
    labels: Vec<u8>,
    bytes_below: Vec<ByteSet>,
    values: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    first_child: NodeIndex,
    child_count: u16,
    height: u16,
    values_start: u32,
    values_end: u32,
    subtree_end: u32,
}

impl Trie {
    pub const ROOT: NodeIndex = 0;

    /// Keys may repeat. Building recurses as deep as the longest key.
    pub fn new<'a>(entries: impl IntoIterator<Item = (&'a [u8], u32)>) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_unstable();
        let mut trie =
            Self { values: entries.iter().map(|entry| entry.1).collect(), ..Self::default() };
        trie.push_node(0);
        trie.build(Self::ROOT as usize, &entries, 0, 0);
        trie
    }

    fn push_node(&mut self, label: u8) {
        self.nodes.push(Node::default());
        self.labels.push(label);
        self.bytes_below.push(ByteSet::EMPTY);
    }

    fn build(&mut self, index: usize, entries: &[(&[u8], u32)], offset: usize, depth: usize) {
        let own = entries.iter().take_while(|entry| entry.0.len() == depth).count();
        let groups = || entries[own..].chunk_by(|a, b| a.0[depth] == b.0[depth]);
        let first_child = self.nodes.len();
        groups().for_each(|group| self.push_node(group[0].0[depth]));
        let child_count = (self.nodes.len() - first_child) as u16;

        let (mut height, mut below, mut start) = (0, ByteSet::EMPTY, offset + own);
        for (child, group) in (first_child..).zip(groups()) {
            self.build(child, group, start, depth + 1);
            start += group.len();
            height = height.max(self.nodes[child].height + 1);
            below |= self.bytes_below[child];
            below.insert(self.labels[child]);
        }
        self.bytes_below[index] = below;
        self.nodes[index] = Node {
            first_child: first_child as NodeIndex,
            child_count,
            height,
            values_start: offset as u32,
            values_end: (offset + own) as u32,
            subtree_end: (offset + entries.len()) as u32,
        };
    }

    /// Nodes are numbered from 0, each before its children.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    fn child_labels(&self, node: NodeIndex) -> (NodeIndex, &[u8]) {
        let Node { first_child, child_count, .. } = self.nodes[node as usize];
        (first_child, &self.labels[first_child as usize..][..child_count as usize])
    }

    #[inline]
    pub fn child(&self, node: NodeIndex, byte: u8) -> Option<NodeIndex> {
        let (first, labels) = self.child_labels(node);
        let position = match labels.len() {
            256 => byte as usize,
            0..=8 => labels.iter().position(|&label| label == byte)?,
            _ => labels.binary_search(&byte).ok()?,
        };
        Some(first + position as NodeIndex)
    }

    /// The first child whose byte is at least `least`.
    #[inline]
    pub fn child_from(&self, node: NodeIndex, least: u8) -> Option<(u8, NodeIndex)> {
        let (first, labels) = self.child_labels(node);
        let position = labels.partition_point(|&label| label < least);
        Some((*labels.get(position)?, first + position as NodeIndex))
    }

    /// The node that `bytes` leads to from `node`.
    pub fn descend(&self, node: NodeIndex, bytes: &[u8]) -> Option<NodeIndex> {
        bytes.iter().try_fold(node, |node, &byte| self.child(node, byte))
    }

    #[inline]
    pub fn children(&self, node: NodeIndex) -> impl ExactSizeIterator<Item = (u8, NodeIndex)> {
        let (first, labels) = self.child_labels(node);
        labels.iter().copied().zip(first..first + labels.len() as NodeIndex)
    }

    /// The children whose byte is in `bytes`.
    #[inline]
    pub fn children_in(
        &self,
        node: NodeIndex,
        bytes: &ByteSet,
    ) -> impl Iterator<Item = (u8, NodeIndex)> {
        self.children(node).filter(|&(byte, _)| bytes.contains(byte))
    }

    /// The values of the keys that end at `node`.
    #[inline]
    pub fn values(&self, node: NodeIndex) -> &[u32] {
        let node = &self.nodes[node as usize];
        &self.values[node.values_start as usize..node.values_end as usize]
    }

    /// The values of the keys that end at or below `node`.
    #[inline]
    pub fn subtree_values(&self, node: NodeIndex) -> &[u32] {
        let node = &self.nodes[node as usize];
        &self.values[node.values_start as usize..node.subtree_end as usize]
    }

    /// The most bytes that any key has left after `node`.
    #[inline]
    pub fn height(&self, node: NodeIndex) -> usize {
        self.nodes[node as usize].height as usize
    }

    /// Every byte that some key has after `node`.
    #[inline]
    pub fn bytes_below(&self, node: NodeIndex) -> &ByteSet {
        &self.bytes_below[node as usize]
    }
}
