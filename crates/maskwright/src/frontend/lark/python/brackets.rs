//! Joins the lines inside brackets, as lark's `Indenter` does by dropping their line breaks.
//!
//! Each rule that is used inside brackets gets a copy, in whose gaps the terminal that ends a line
//! is ignored text.

use rustc_hash::FxHashMap;

use super::indentation::Layout;
use super::terminals::{Role, Terminals};
use crate::base::error::{Result, Warning};
use crate::frontend::builder::Builder;
use crate::frontend::lark::product::Copies;
use crate::recognizer::network::{Branches, Node, SymbolId};

/// Returns the new root.
pub(super) fn join_lines(
    layout: &Layout,
    root: SymbolId,
    terminals: &mut Terminals,
    builder: &mut Builder,
) -> Result<SymbolId> {
    let ignored = terminals.ignored.iter().copied().chain([layout.newline]).collect();
    let inner_gap = terminals.gap(Role::Gap(ignored), builder)?;
    let (copies, pending) = (FxHashMap::default(), Vec::new());
    let mut joiner = LineJoiner { layout, terminals, builder, inner_gap, copies, pending };
    let new_root = joiner.copy(root, false)?;
    while let Some((copy, rule, is_inside)) = joiner.pending.pop() {
        if !joiner.define(copy, rule, is_inside)? {
            let message = "this rule does not close the brackets that it opens, or the reverse, \
                           so a line break counts inside brackets too";
            builder.warnings.push(Warning::new(&*layout.outline.graph.symbol(rule).name, message));
            return Ok(root);
        }
    }
    Ok(new_root)
}

struct LineJoiner<'a> {
    layout: &'a Layout,
    terminals: &'a Terminals,
    builder: &'a mut Builder,
    inner_gap: SymbolId,
    /// By rule, and whether it is inside brackets.
    copies: FxHashMap<(SymbolId, bool), SymbolId>,
    pending: Vec<(SymbolId, SymbolId, bool)>,
}

impl LineJoiner<'_> {
    fn copy(&mut self, rule: SymbolId, is_inside: bool) -> Result<SymbolId> {
        if let Some(&known) = self.copies.get(&(rule, is_inside)) {
            return Ok(known);
        }
        // It has no name to warn of, since a statement is rightly barren inside brackets.
        let copy = self.builder.rule("")?;
        self.copies.insert((rule, is_inside), copy);
        self.pending.push((copy, rule, is_inside));
        Ok(copy)
    }

    /// Returns whether the rule's brackets are balanced.
    fn define(&mut self, copy: SymbolId, rule: SymbolId, is_inside: bool) -> Result<bool> {
        let (graph, mut nodes) = (&self.layout.outline.graph, Copies::new(copy));
        let start = nodes.of((graph.symbol(rule).start, 0), self.builder)?;
        self.builder.set_start(copy, start);
        while let Some((id, (node, depth))) = nodes.pending.pop() {
            let node = match *graph.node(node) {
                Node::Accept if depth > 0 => return Ok(false),
                Node::Accept => Node::Accept,
                Node::Call { symbol, next } => {
                    let after: isize = depth + self.opens(symbol);
                    if after < 0 || after as usize > self.builder.limits.nesting {
                        return Ok(false);
                    }
                    match self.callee(symbol, is_inside || depth > 0)? {
                        Some(symbol) => {
                            Node::Call { symbol, next: nodes.of((next, after), self.builder)? }
                        }
                        None => Node::Fork(Branches::new()),
                    }
                }
                ref fork => {
                    let branches =
                        fork.successors().iter().map(|&b| nodes.of((b, depth), self.builder));
                    Node::Fork(branches.collect::<Result<_>>()?)
                }
            };
            self.builder.set_node(id, node);
        }
        Ok(true)
    }

    /// How many brackets a symbol opens by itself.
    fn opens(&self, symbol: SymbolId) -> isize {
        let Some(&Role::Terminal(id)) = self.terminals.roles.get(&symbol) else { return 0 };
        let literal = &self.terminals.all[id].literal;
        match literal.value.as_str() {
            "(" | "[" | "{" if !literal.is_regex => 1,
            ")" | "]" | "}" if !literal.is_regex => -1,
            _ => 0,
        }
    }

    fn callee(&mut self, symbol: SymbolId, is_inside: bool) -> Result<Option<SymbolId>> {
        Ok(match self.terminals.roles.get(&symbol) {
            None if self.layout.outline.graph.is_rule(symbol) => {
                Some(self.copy(symbol, is_inside)?)
            }
            Some(Role::Gap(_)) if is_inside => Some(self.inner_gap),
            Some(Role::Indent | Role::Dedent) if is_inside => None,
            Some(&Role::Terminal(id)) if is_inside && id == self.layout.newline => None,
            _ => Some(symbol),
        })
    }
}
