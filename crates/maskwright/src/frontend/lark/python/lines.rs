//! Where lines start within the rules, whatever column those rules are at.
//!
//! lark's `Indenter` turns the blanks after a line break into `_INDENT` or some `_DEDENT`s. Read
//! backwards, that says: the first thing on a line comes after exactly as many blanks as its own
//! block has. So the blanks are owed from the line break on, and are written once the rules have
//! closed and opened their blocks and come to something that reads text.

use rustc_hash::{FxHashMap, FxHashSet};

use super::terminals::{Role, TerminalId};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::frontend::builder::numbering::Numbering;
use crate::recognizer::network::{Network, Node, NodeId, SymbolId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Line {
    /// Its blanks have been written.
    Begun,
    /// Just after a line break.
    Fresh,
    /// The same, once a block has closed. No block can open.
    Dedented,
    /// A block has closed in the middle of a line, as only the end of the text makes it do.
    Ended,
}

/// A rule or a block, from its first node on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Entry {
    pub start: NodeId,
    pub line: Line,
    pub is_block: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Exit {
    /// For a block, the node after its `_DEDENT`.
    next: Option<NodeId>,
    line: Line,
}

#[derive(Clone, Copy)]
pub(super) enum Step {
    Nothing,
    /// The blanks of the current column.
    Blanks,
    /// A symbol that is the same at every column.
    Symbol(SymbolId),
    /// A rule at the current column, or a block at any greater one.
    Run(Entry, Exit),
}

/// The places of an entry, numbered from its start.
#[derive(Default)]
pub(super) struct Paths {
    pub steps: Vec<Vec<(Step, u32)>>,
    pub exits: Vec<Option<Exit>>,
}

impl Paths {
    /// For each place, whether it leads to this exit.
    pub fn leading_to(&self, exit: Exit) -> Vec<bool> {
        let mut sources = vec![Vec::new(); self.steps.len()];
        for (place, steps) in self.steps.iter().enumerate() {
            steps.iter().for_each(|&(_, target)| sources[target as usize].push(place));
        }
        let mut leads = vec![false; self.steps.len()];
        let mut pending = Vec::from_iter((0..leads.len()).filter(|&p| self.exits[p] == Some(exit)));
        while let Some(place) = pending.pop() {
            if !std::mem::replace(&mut leads[place], true) {
                pending.extend_from_slice(&sources[place]);
            }
        }
        leads
    }
}

pub(super) struct Lines<'a> {
    network: &'a Network,
    roles: FxHashMap<SymbolId, &'a Role>,
    newline: TerminalId,
    /// PERF: unless `_INDENT` can follow `_DEDENT`, `Fresh` does for `Dedented` too, which saves a
    /// variant of each statement.
    after_dedent: Line,
    /// The rules that may hold a line break or a block, and those that may start with a block's
    /// edge.
    spans_lines: FxHashSet<SymbolId>,
    starts_at_edge: FxHashSet<SymbolId>,
    entries: Numbering<Entry>,
    exits: Vec<Vec<Exit>>,
}

impl<'a> Lines<'a> {
    pub fn new(
        network: &'a Network,
        roles: FxHashMap<SymbolId, &'a Role>,
        newline: TerminalId,
        may_indent_after_dedent: bool,
    ) -> Self {
        let with_role = |test: &dyn Fn(&Role) -> bool| {
            Vec::from_iter(roles.iter().filter(|(_, role)| test(role)).map(|(&symbol, _)| symbol))
        };
        let is_edge = |role: &Role| matches!(role, Role::Indent | Role::Dedent);
        let breaks = with_role(&|role| is_edge(role) || *role == Role::Terminal(newline));
        Self {
            spans_lines: callers(network, breaks, false),
            starts_at_edge: callers(network, with_role(&is_edge), true),
            after_dedent: if may_indent_after_dedent { Line::Dedented } else { Line::Fresh },
            network,
            roles,
            newline,
            entries: Numbering::default(),
            exits: Vec::new(),
        }
    }

    /// The paths of every entry that this one leads to.
    pub fn explore(&mut self, first: Entry, work: &mut Work) -> Result<FxHashMap<Entry, Paths>> {
        self.exits_of(first);
        // A path through a rule is known only once that rule has an exit, so this takes rounds.
        loop {
            let (mut all, mut has_grown) = (FxHashMap::default(), false);
            while let Some(&entry) = self.entries.list.get(all.len()) {
                let paths = self.paths(entry, work)?;
                for exit in paths.exits.iter().flatten() {
                    if !self.exits[all.len()].contains(exit) {
                        self.exits[all.len()].push(*exit);
                        has_grown = true;
                    }
                }
                all.insert(entry, paths);
            }
            if !has_grown {
                return Ok(all);
            }
        }
    }

    pub fn exits_of(&mut self, entry: Entry) -> Vec<Exit> {
        let id = self.entries.id(entry) as usize;
        self.exits.resize(self.entries.list.len(), Vec::new());
        self.exits[id].clone()
    }

    fn paths(&mut self, entry: Entry, work: &mut Work) -> Result<Paths> {
        let (mut places, mut paths) = (Numbering::default(), Paths::default());
        places.id((entry.start, entry.line));
        while let Some(&(node, line)) = places.list.get(paths.steps.len()) {
            let steps = self.steps(node, line);
            work.spend_ticks(4 + steps.len())?;
            let steps = steps.into_iter().map(|(step, node, line)| (step, places.id((node, line))));
            paths.steps.push(steps.collect());
            paths.exits.push(self.exit(entry, node, line)?);
        }
        Ok(paths)
    }

    fn exit(&self, entry: Entry, node: NodeId, line: Line) -> Result<Option<Exit>> {
        let exit = match *self.network.graph.node(node) {
            Node::Accept => Exit { next: None, line },
            Node::Call { symbol, next } if self.roles.get(&symbol) == Some(&&Role::Dedent) => {
                let is_owed = matches!(line, Line::Fresh | Line::Dedented);
                Exit {
                    next: Some(next),
                    line: if is_owed { self.after_dedent } else { Line::Ended },
                }
            }
            _ => return Ok(None),
        };
        if exit.next.is_some() != entry.is_block {
            let message = "an `_INDENT` and its `_DEDENT` must be in the same rule";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Some(exit))
    }

    fn steps(&mut self, node: NodeId, line: Line) -> Vec<(Step, NodeId, Line)> {
        let graph = &self.network.graph;
        let Node::Call { symbol, next } = *graph.node(node) else {
            return graph
                .node(node)
                .successors()
                .iter()
                .map(|&b| (Step::Nothing, b, line))
                .collect();
        };
        let (role, start) = (self.roles.get(&symbol).copied(), graph.symbol(symbol).start);
        let is_owed = matches!(line, Line::Fresh | Line::Dedented);
        let mut runs = |entry: Entry| {
            let exits = self.exits_of(entry).into_iter();
            Vec::from_iter(
                exits.map(|exit| (Step::Run(entry, exit), exit.next.unwrap_or(next), exit.line)),
            )
        };
        match role {
            Some(Role::Indent) if line == Line::Fresh => {
                return runs(Entry { start: next, line: Line::Begun, is_block: true });
            }
            Some(Role::Indent) => return Vec::new(),
            // The last line of the text may have its blanks and nothing else.
            Some(Role::Dedent) => {
                return Vec::from_iter(is_owed.then_some((Step::Blanks, node, Line::Begun)));
            }
            _ => {}
        }
        let mut steps = Vec::new();
        let passes_line_on = self.starts_at_edge.contains(&symbol);
        if passes_line_on
            || line == Line::Begun && role.is_none() && self.spans_lines.contains(&symbol)
        {
            let entry = Entry { start, line, is_block: false };
            let exits = self.exits_of(entry).into_iter();
            steps.extend(exits.map(|exit| (Step::Run(entry, exit), next, exit.line)));
        } else if line == Line::Begun {
            let ends_line = role == Some(&Role::Terminal(self.newline));
            steps.push((Step::Symbol(symbol), next, if ends_line { Line::Fresh } else { line }));
        } else {
            steps.extend(is_owed.then_some((Step::Blanks, node, Line::Begun)));
            steps.extend(self.network.facts(symbol).nullable.then_some((
                Step::Nothing,
                next,
                line,
            )));
            if line == Line::Ended && matches!(role, Some(Role::LastGap(_))) {
                steps.push((Step::Symbol(symbol), next, line));
            }
        }
        steps
    }
}

/// These symbols, and the rules that may hold one of them, or may start with one.
fn callers(
    network: &Network,
    mut pending: Vec<SymbolId>,
    only_at_start: bool,
) -> FxHashSet<SymbolId> {
    let graph = &network.graph;
    let (mut callers, mut seen) =
        (vec![Vec::new(); graph.symbols.len()], vec![false; graph.nodes.len()]);
    let rules = (0..).zip(&graph.symbols).filter(|&(id, _)| graph.is_rule(id));
    let mut nodes = Vec::from_iter(rules.map(|(_, rule)| rule.start));
    while let Some(node) = nodes.pop() {
        if std::mem::replace(&mut seen[node as usize], true) {
            continue;
        }
        if let Node::Call { symbol, .. } = *graph.node(node) {
            callers[symbol as usize].push(graph.owner(node));
            if only_at_start && !network.facts(symbol).nullable {
                continue;
            }
        }
        nodes.extend(graph.node(node).successors());
    }
    let mut found = FxHashSet::default();
    while let Some(symbol) = pending.pop() {
        if found.insert(symbol) {
            pending.extend_from_slice(&callers[symbol as usize]);
        }
    }
    found
}
