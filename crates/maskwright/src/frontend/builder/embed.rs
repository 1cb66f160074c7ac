//! Makes any compiled grammar a part of a larger one.
//!
//! A regex becomes a terminal, a schema is read by its own machine, and a network is copied in once,
//! however often it is used.

use std::sync::Arc;

use super::numbering::Numbering;
use super::part::Part;
use super::{AutomatonState, Builder};
use crate::Grammar;
use crate::base::error::{Error, ErrorKind, Result};
use crate::language::automaton::{Automaton, UNBOUNDED};
use crate::language::{CharSet, Expr, expr};
use crate::recognizer::compiled::Language;
use crate::recognizer::network::embedded::{Embedded, EmbeddedLanguage};
use crate::recognizer::network::{Kind, Network, Node, Symbol, SymbolId};

impl Builder {
    /// The texts of `grammar`. `name` is what a matcher calls the place, unless it has rules.
    pub fn embed(&mut self, name: &str, grammar: &Grammar) -> Result<Part> {
        let address = match grammar.language() {
            Language::Regular(regular) => std::ptr::from_ref(&**regular).addr(),
            Language::ContextFree(language) => std::ptr::from_ref(&**language).addr(),
            Language::Json(schema) => std::ptr::from_ref(&**schema).addr(),
        };
        if let Some((_, known)) = self.embedded.get(&address) {
            return Ok(known.clone());
        }
        let part = match grammar.language() {
            Language::Regular(regular) => self.regex(name, &regular.expr)?,
            Language::ContextFree(language) => Part::symbol(self.import(&language.network)?),
            Language::Json(schema) => {
                self.embedded_symbol(name, Embedded::Schema(schema.clone()))?
            }
        };
        self.embedded.insert(address, (grammar.clone(), part.clone()));
        Ok(part)
    }

    /// The texts of `language` that are not empty.
    pub fn embed_language(
        &mut self,
        name: &str,
        language: Arc<impl EmbeddedLanguage>,
    ) -> Result<Part> {
        self.embedded_symbol(name, Embedded::Other(language))
    }

    fn embedded_symbol(&mut self, name: &str, language: Embedded) -> Result<Part> {
        self.declare(name.into(), Kind::Embedded(language), Node::Accept).map(Part::symbol)
    }

    /// Charges for a grammar that was compiled on the way, from a `source` of this many bytes.
    /// What an ordinary one of that length takes is free, so any number of those fit.
    pub fn charge_for(&mut self, grammar: &Grammar, source: usize) -> Result<()> {
        const FREE_WORK_PER_BYTE: usize = 2;
        let work = match grammar.language() {
            Language::Regular(regular) => regular.work,
            Language::ContextFree(language) => language.network.work,
            Language::Json(schema) => schema.work,
        };
        self.work.spend(work.saturating_sub(FREE_WORK_PER_BYTE * source))
    }

    pub fn regex(&mut self, name: &str, expr: &Expr) -> Result<Part> {
        match plain(expr) {
            Some(part) => Ok(part),
            None => {
                let states = self.determinised(expr)?;
                self.automaton(name, states).map(Part::symbol)
            }
        }
    }

    /// A terminal that has to end by its shortest way once it has taken so many tokens.
    pub fn limited_regex(&mut self, name: &str, expr: &Expr, max_tokens: u32) -> Result<Part> {
        let states = self.determinised(expr)?;
        self.distinct_automaton(name, &states, Some(max_tokens)).map(Part::symbol)
    }

    /// Lookahead has no form as a part, so this writes out every state of the automaton.
    fn determinised(&mut self, expr: &Expr) -> Result<Vec<AutomatonState>> {
        let automaton = Automaton::new(expr, &self.limits, &mut self.work)?;
        let window = automaton.window();
        let (mut places, mut states) = (Numbering::default(), Vec::new());
        // A place is a state and the characters read, as far as the bounds on length count them.
        automaton.start().map(|start| places.id((start, 0)));
        while let Some(&(id, length)) = places.list.get(states.len()) {
            self.reserve(4 * states.len())?;
            let accepting = automaton.state(id).is_accepting() && length >= window.min;
            let longer =
                if window.max == UNBOUNDED { window.min.min(length + 1) } else { length + 1 };
            let mut moves = Vec::new();
            if longer <= window.max {
                for (edge, low, high) in
                    automaton.row(id, &mut self.work)?.spans((0, char::MAX as u32))
                {
                    self.work.spend_ticks(4)?;
                    // Only a bound can be a surrogate, and the range then ends beside the gap.
                    let low = char::from_u32(low).unwrap_or('\u{E000}');
                    let high = char::from_u32(high).unwrap_or('\u{D7FF}');
                    moves.push((places.id((edge.target, longer)), (low, high)));
                }
            }
            moves.sort_unstable();
            let edges = moves.chunk_by(|a, b| a.0 == b.0).map(|group| {
                (self.class(CharSet::from_ranges(group.iter().map(|m| m.1)), false), group[0].0)
            });
            let edges = edges.collect();
            states.push(AutomatonState { edges, accepting, ..AutomatonState::default() });
        }
        states.resize_with(states.len().max(1), AutomatonState::default);
        Ok(states)
    }

    /// Copies a whole network in, and returns its root.
    fn import(&mut self, network: &Network) -> Result<SymbolId> {
        self.depth = self.depth.max(network.depth + 1);
        if self.depth > self.limits.nesting {
            let message = format!("grammars are composed more than {} deep", self.limits.nesting);
            let help = "give all the members to one sequence, or to one set of alternatives";
            return Err(Error::new(ErrorKind::Limit, message).with_help(help));
        }
        let graph = &network.graph;
        let (nodes, symbols) = (self.graph.nodes.len() as u32, self.graph.symbols.len() as u32);
        let classes: Vec<u32> = graph
            .classes
            .iter()
            .map(|class| self.class_with(class.set.clone(), class.special_tokens))
            .collect();
        for (node, owner) in graph.nodes.iter().zip(&graph.owners) {
            let node = match *node {
                Node::Char { class, next } => {
                    Node::Char { class: classes[class as usize], next: next + nodes }
                }
                Node::Call { symbol, next } => {
                    Node::Call { symbol: symbol + symbols, next: next + nodes }
                }
                Node::Fork(ref branches) => {
                    Node::Fork(branches.iter().map(|b| b + nodes).collect())
                }
                Node::Accept => Node::Accept,
            };
            self.push(owner + symbols, node)?;
        }
        for (symbol, facts) in graph.symbols.iter().zip(&network.facts) {
            // A pruned rule would otherwise be reported as one that produces nothing.
            let name = if facts.used { symbol.name.clone() } else { "".into() };
            self.graph.symbols.push(Symbol { name, start: symbol.start + nodes, ..symbol.clone() });
        }
        self.graph.markers.extend(&graph.markers);
        let conditions = graph.conditions.iter().map(|(node, unless)| (node + nodes, *unless));
        self.graph.conditions.extend(conditions);
        Ok(network.root + symbols)
    }
}

/// The same language as a part, if it has no intersection, complement or assertion.
fn plain(expr: &Expr) -> Option<Part> {
    let all = |members: &[Expr]| members.iter().map(plain).collect::<Option<Vec<Part>>>();
    Some(match expr.node() {
        expr::Node::Class(set) => Part::class(set.clone()),
        expr::Node::Literals(texts) => Part::choice(texts.iter().map(|text| Part::text(text))),
        expr::Node::Concat(members) => Part::sequence(all(members)?),
        expr::Node::Or(members) => Part::choice(all(members)?),
        expr::Node::Repeat { body, min, max } => plain(body)?.repeat(*min, *max),
        _ => return None,
    })
}
