//! Compiles formulas to rules.
//!
//! A node is a conjunction of terms. Expanding it splits it, type by type, into shapes; building
//! it turns the shapes into rules, whose members and items are nodes in their turn. All of it is
//! done at once and under one work limit, so that no step of an output can meet a surprise.

mod array;
mod census;
mod claim;
mod liveness;
mod members;
mod object;
mod shape;
mod term;
mod text;
mod variety;

use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};

use self::array::ArrayShape;
use self::claim::Fact;
use self::object::ObjectShape;
use self::shape::Shapes;
use self::term::{Outline, Term, Terms};
use self::text::{Language, TextShape};
use super::rules::{Cell, Cells, LexemeId, NOTHING, Node, NodeId, RuleId, Rules};
use super::width::check_width;
use crate::JsonSchemaOptions;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::language::formula::{FormulaId, Formulas, TypeSet};
use crate::language::number::{NumberRule, NumberSet};

/// A probe that would recurse deeper than this assumes that there is a value.
const DEEPEST_PROBE: usize = 96;

/// An error, and the formula that most likely caused it.
pub(super) struct Refusal {
    pub error: Error,
    pub suspect: FormulaId,
}

pub(super) fn compile(
    formulas: &Formulas,
    root: FormulaId,
    options: &JsonSchemaOptions,
    work: &mut Work,
) -> std::result::Result<Rules, Refusal> {
    let mut compiler = Compiler {
        formulas,
        options,
        work,
        rules: Rules::default(),
        entries: Vec::new(),
        node_ids: HashMap::new(),
        unbuilt: Vec::new(),
        needs: Vec::new(),
        outlines: vec![None; formulas.len()],
        lexemes: HashMap::new(),
        properties: HashMap::new(),
        facts: Vec::new(),
        fact_ids: HashMap::new(),
        depth: 0,
        is_narrowed: false,
        suspect: root,
    };
    match compiler.compile(root) {
        Ok(()) => Ok(compiler.rules),
        Err(error) => Err(Refusal { error, suspect: compiler.suspect }),
    }
}

struct Compiler<'a> {
    formulas: &'a Formulas,
    options: &'a JsonSchemaOptions,
    work: &'a mut Work,
    rules: Rules,
    /// One for each of `rules.nodes`.
    entries: Vec<Entry>,
    node_ids: HashMap<Terms, NodeId>,
    unbuilt: Vec<NodeId>,
    /// Pairs of an object's node and a required member's, to say where a contradiction lies.
    needs: Vec<(NodeId, NodeId)>,
    outlines: Vec<Option<Outline>>,
    lexemes: HashMap<Language, Option<LexemeId>>,
    /// Indexes of the long lists of properties.
    properties: HashMap<FormulaId, HashMap<&'a str, FormulaId>>,
    facts: Vec<Fact<'a>>,
    fact_ids: HashMap<Fact<'a>, u32>,
    depth: usize,
    /// Whether the expansion under way has used an approximation that leaves out valid values.
    is_narrowed: bool,
    suspect: FormulaId,
}

struct Entry {
    terms: Terms,
    /// Kept only if a probe made it.
    expansion: Option<Box<Expansion>>,
    /// `false` while the probe is under way, since a cycle proves nothing.
    is_empty: Option<bool>,
    is_wanted: bool,
}

struct Expansion {
    types: TypeSet,
    numbers: Shapes<NumberSet>,
    strings: Shapes<TextShape>,
    arrays: Shapes<ArrayShape>,
    objects: Shapes<ObjectShape>,
}

impl Compiler<'_> {
    fn compile(&mut self, root: FormulaId) -> Result<()> {
        self.add_node(smallvec![Term::loud(FormulaId::FALSE)]);
        self.rules.root = self.wanted_node([Term::loud(root)])?;
        self.build_wanted()?;
        self.note_needs();
        self.remove_dead_ends()?;
        if self.rules.node(self.rules.root).types.is_empty() {
            self.blame(self.first_dead_end());
            return Err(Error::new(ErrorKind::Unsatisfiable, "no value satisfies this schema"));
        }
        self.try_hard_conditions()
    }

    fn build_wanted(&mut self) -> Result<()> {
        let suspect = self.suspect;
        while !self.unbuilt.is_empty() {
            for id in std::mem::take(&mut self.unbuilt) {
                self.blame(id);
                self.rules.nodes[id as usize] = self.build(id)?;
            }
        }
        self.suspect = suspect;
        Ok(())
    }

    fn blame(&mut self, node: NodeId) {
        let terms = self.entries[node as usize].terms.iter();
        let placed = terms.rev().map(|term| term.formula).find(|&id| id != FormulaId::FALSE);
        self.suspect = placed.unwrap_or(self.suspect);
    }

    fn add_node(&mut self, terms: Terms) -> NodeId {
        self.entries.push(Entry { terms, expansion: None, is_empty: None, is_wanted: false });
        self.rules.nodes.push(Node::empty());
        self.entries.len() as NodeId - 1
    }

    fn node(&mut self, given: impl IntoIterator<Item = Term>) -> Result<NodeId> {
        let mut terms = Terms::new();
        for term in given {
            self.work.spend(1 + terms.len() / 8)?;
            let term = term.unwrapped(self.formulas);
            let outline = self.outline(term);
            match terms.iter_mut().find(|known| known.formula == term.formula) {
                _ if outline.may.is_empty() => return Ok(NOTHING),
                _ if outline.must == TypeSet::ALL && !outline.has_members => {}
                Some(known) if known.is_negated != term.is_negated => return Ok(NOTHING),
                Some(known) => known.is_quiet &= term.is_quiet,
                None => terms.push(term),
            }
        }
        // Only the loud terms' order matters, so the rest are sorted, for more nodes to be shared.
        terms.sort_by_key(|term| term.is_quiet.then_some(*term));
        if let Some(&id) = self.node_ids.get(&terms) {
            return Ok(id);
        }
        self.work.spend(8)?;
        let id = self.add_node(terms.clone());
        self.node_ids.insert(terms, id);
        Ok(id)
    }

    /// A node that will be built.
    fn wanted_node(&mut self, terms: impl IntoIterator<Item = Term>) -> Result<NodeId> {
        let id = self.node(terms)?;
        if id != NOTHING && !std::mem::replace(&mut self.entries[id as usize].is_wanted, true) {
            self.unbuilt.push(id);
        }
        Ok(id)
    }

    /// Whether a quick look proves that no value meets the terms.
    fn is_empty(&mut self, terms: impl IntoIterator<Item = Term>) -> Result<bool> {
        let id = self.node(terms)? as usize;
        if let Some(known) = self.entries[id].is_empty {
            return Ok(known);
        }
        if self.depth > DEEPEST_PROBE {
            return Ok(id as NodeId == NOTHING);
        }
        self.entries[id].is_empty = Some(false);
        let was_narrowed = std::mem::take(&mut self.is_narrowed);
        self.depth += 4;
        let expansion = self.expand(id as NodeId)?;
        self.depth -= 4;
        let is_narrowed = std::mem::replace(&mut self.is_narrowed, was_narrowed);
        let is_empty = expansion.types.is_empty() && !is_narrowed;
        self.entries[id].is_empty = Some(is_empty);
        self.entries[id].expansion = Some(Box::new(expansion));
        Ok(is_empty)
    }

    /// Whether a quick look proves that no value is in both nodes.
    fn share_no_value(&mut self, first: NodeId, second: NodeId) -> Result<bool> {
        let both = [first, second].map(|id| self.entries[id as usize].terms.clone());
        self.is_empty(both.into_iter().flatten())
    }

    fn expand(&mut self, id: NodeId) -> Result<Expansion> {
        let terms = self.entries[id as usize].terms.clone();
        let may = terms.iter().fold(TypeSet::ALL, |types, &term| types & self.outline(term).may);
        let (numbers, strings) = (self.shapes(&terms, may)?, self.shapes(&terms, may)?);
        let (arrays, objects) = (self.shapes(&terms, may)?, self.shapes(&terms, may)?);
        let lacking = [
            (numbers.is_empty(), TypeSet::NUMBER),
            (strings.is_empty(), TypeSet::STRING),
            (arrays.is_empty(), TypeSet::ARRAY),
            (objects.is_empty(), TypeSet::OBJECT),
        ];
        let types =
            lacking.iter().filter(|entry| entry.0).fold(may, |types, entry| types & !entry.1);
        Ok(Expansion { types, numbers, strings, arrays, objects })
    }

    fn build(&mut self, id: NodeId) -> Result<Node> {
        let expansion = match self.entries[id as usize].expansion.take() {
            Some(expansion) => *expansion,
            None => self.expand(id)?,
        };
        let mut node = Node { types: expansion.types, ..Node::empty() };
        self.work.spend(8 * expansion.numbers.len())?;
        node.number =
            NumberRule::new(expansion.numbers.into_vec(), self.options.max_digits).map(Box::new);
        self.add_strings(&mut node, &expansion.strings)?;
        let numbers = node.number.as_ref().map_or(0, |rule| rule.overlaps());
        let alternatives = numbers.max(expansion.arrays.len()).max(expansion.objects.len());
        check_width(alternatives, node.lexemes.len(), &self.options.limits)?;
        for shape in &expansion.arrays {
            let rule = self.array_rule(id, shape)?;
            node.arrays.push(self.rules.arrays.len() as RuleId);
            self.rules.arrays.push(rule);
        }
        for shape in &expansion.objects {
            let rule = self.object_rule(id, shape)?;
            node.objects.push(self.rules.objects.len() as RuleId);
            self.rules.objects.push(rule);
        }
        Ok(node)
    }

    /// Splits the values that meet `base` by which tests they meet. Each test has a mark.
    fn cells(&mut self, base: &Terms, tests: &[(Term, u32)]) -> Result<Cells> {
        let mut parts: SmallVec<[(Terms, SmallVec<[u32; 2]>); 1]> =
            smallvec![(base.clone(), smallvec![])];
        for &(test, mark) in tests {
            for (terms, marks) in std::mem::take(&mut parts) {
                self.work.spend(2 + marks.len() / 8)?;
                let with = |term: Term| terms.iter().copied().chain([term]);
                let marked = || marks.iter().copied().chain([mark]).collect();
                if self.is_empty(with(test))? {
                    parts.push((terms, marks));
                } else if self.is_empty(with(test.negation()))? {
                    parts.push((terms, marked()));
                } else {
                    parts.push((with(test).collect(), marked()));
                    parts.push((with(test.negation()).collect(), marks));
                }
            }
        }
        let mut cells = Cells::new();
        for (terms, marks) in parts {
            let node = self.wanted_node(terms)?;
            cells.extend((node != NOTHING).then_some(Cell { node, marks }));
        }
        Ok(cells)
    }
}
