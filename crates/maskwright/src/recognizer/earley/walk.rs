//! Runs the token trie through the tables, from a configuration that may be truncated.
//!
//! Each token is allowed, refused or left undecided. It is undecided only if the
//! configuration refuses it and something outside the tables might not.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::binding::Binding;
use super::run::Run;
use super::tables::{ConfigurationId, DEAD, Tables};
use crate::TokenId;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::vocabulary::trie::{NodeIndex, Trie};

/// The tokens at and below one node of the trie.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subtree {
    pub path: SmallVec<[u8; 16]>,
    pub node: NodeIndex,
}

#[derive(Default)]
pub(super) struct Findings {
    pub allowed: Vec<TokenId>,
    pub undecided: Vec<Subtree>,
    /// The longest ending after an allowed token, as far as the stacks are known.
    pub ceiling: u32,
    /// In a walk by destination, each stretch of `allowed` as its end and where it leads.
    pub destinations: Vec<(usize, ConfigurationId)>,
}

pub(super) struct Walk<'a> {
    tables: &'a mut Tables,
    binding: &'a Binding,
    trie: &'a Trie,
    path: SmallVec<[u8; 16]>,
    /// In a walk by destination, the bytes that lead from each configuration to itself.
    steady: Option<FxHashMap<ConfigurationId, ByteSet>>,
    findings: Findings,
}

impl<'a> Walk<'a> {
    pub fn new(tables: &'a mut Tables, binding: &'a Binding) -> Self {
        let (trie, findings) = (binding.vocabulary.trie(), Findings::default());
        Self { tables, binding, trie, path: SmallVec::new(), steady: None, findings }
    }

    /// Also finds where each token leads, and so leaves undecided all that meet a guest.
    pub fn by_destination(self) -> Self {
        Self { steady: Some(FxHashMap::default()), ..self }
    }

    pub fn everything(mut self, start: ConfigurationId) -> Result<Findings> {
        self.children(Trie::ROOT, start, false)?;
        Ok(self.findings)
    }

    /// Every token but those that a run from `start` decides.
    pub fn outside(mut self, start: ConfigurationId, run: &Run) -> Result<Findings> {
        self.findings.ceiling = run.distance;
        self.children_outside(run, Trie::ROOT, start, false)?;
        Ok(self.findings)
    }

    pub fn subtrees(mut self, start: ConfigurationId, subtrees: &[Subtree]) -> Result<Findings> {
        for subtree in subtrees {
            let (mut configuration, mut doubt) = (start, false);
            for &byte in &subtree.path {
                doubt |= self.tables.get(configuration).beyond.contains(byte);
                configuration = self.tables.step(self.binding, configuration, byte)?;
            }
            if configuration != DEAD {
                self.path.clone_from(&subtree.path);
                self.visit(subtree.node, configuration, doubt)?;
            } else if doubt {
                self.findings.undecided.push(subtree.clone());
            }
        }
        Ok(self.findings)
    }

    #[inline]
    fn visit(&mut self, node: NodeIndex, id: ConfigurationId, doubt: bool) -> Result<()> {
        let configuration = self.tables.get(id);
        let mut distance = configuration.distance;
        let (is_leaf, mut is_whole) = (self.trie.height(node) == 0, false);
        if !is_leaf && self.trie.bytes_below(node).is_subset(&configuration.looping) {
            distance = distance.max(configuration.loop_distance);
            is_whole =
                self.steady.is_none() || self.trie.bytes_below(node).is_subset(&self.steady(id)?);
        }
        let Findings { allowed, ceiling, destinations, .. } = &mut self.findings;
        match if is_whole { self.trie.subtree_values(node) } else { self.trie.values(node) } {
            [] => return self.children(node, id, doubt),
            [token] => allowed.push(*token),
            tokens => allowed.extend_from_slice(tokens),
        }
        *ceiling = distance.max(*ceiling);
        if self.steady.is_some() {
            destinations.pop_if(|last| last.1 == id);
            destinations.push((allowed.len(), id));
        }
        if is_leaf || is_whole { Ok(()) } else { self.children(node, id, doubt) }
    }

    /// `doubt` says that something outside the tables may have taken the path so far.
    fn children(&mut self, node: NodeIndex, id: ConfigurationId, doubt: bool) -> Result<()> {
        let configuration = self.tables.get(id);
        let beyond = if doubt { ByteSet::ALL } else { configuration.beyond };
        let trie = self.trie;
        for (byte, child) in trie.children_in(node, &(configuration.next_bytes | beyond)) {
            self.child((byte, child), id, beyond.contains(byte))?;
        }
        Ok(())
    }

    #[inline]
    fn child(
        &mut self,
        (byte, child): (u8, NodeIndex),
        id: ConfigurationId,
        doubt: bool,
    ) -> Result<()> {
        let next = self.tables.step(self.binding, id, byte)?;
        self.path.push(byte);
        if doubt && (next == DEAD || self.steady.is_some()) {
            self.findings.undecided.push(Subtree { path: self.path.clone(), node: child });
        } else if next != DEAD {
            self.visit(child, next, doubt)?;
        }
        self.path.pop();
        Ok(())
    }

    /// [`Walk::children`] of a node that the run leads to.
    fn children_outside(
        &mut self,
        run: &Run,
        node: NodeIndex,
        id: ConfigurationId,
        doubt: bool,
    ) -> Result<()> {
        let configuration = self.tables.get(id);
        let beyond = if doubt { ByteSet::ALL } else { configuration.beyond };
        let (trie, length) = (self.trie, self.path.len() + 1);
        for (byte, child) in trie.children_in(node, &(configuration.next_bytes | beyond)) {
            let is_inside = run.bytes.contains(byte) && run.decides(length);
            if is_inside
                && trie.bytes_below(child).is_subset(&run.bytes)
                && run.decides(length + trie.height(child))
            {
                continue;
            }
            match self.tables.step(self.binding, id, byte)? {
                next if is_inside && next != DEAD => {
                    self.path.push(byte);
                    self.children_outside(run, child, next, beyond.contains(byte))?;
                    self.path.pop();
                }
                _ => self.child((byte, child), id, beyond.contains(byte))?,
            }
        }
        Ok(())
    }

    fn steady(&mut self, id: ConfigurationId) -> Result<ByteSet> {
        let known = self.steady.get_or_insert_default();
        if let Some(&bytes) = known.get(&id) {
            return Ok(bytes);
        }
        let (configuration, mut bytes) = (self.tables.get(id), ByteSet::EMPTY);
        for byte in (configuration.looping & !configuration.beyond).iter() {
            if self.tables.step(self.binding, id, byte)? == id {
                bytes.insert(byte);
            }
        }
        known.insert(id, bytes);
        Ok(bytes)
    }
}
