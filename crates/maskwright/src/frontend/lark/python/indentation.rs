//! `%declare _INDENT _DEDENT`, as lark's `Indenter` makes them.
//!
//! No context-free grammar can compare columns without bound, but up to some column one can: each
//! rule that spans lines gets a copy for each column. Masks, liveness and shortest endings then
//! need to know nothing of indentation.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::lines::{Entry, Exit, Line, Lines, Paths, Step};
use super::lookbehind::TEXT_START;
use super::neighbours::Neighbours;
use super::pattern::Pattern;
use super::scanner::Scanner;
use super::terminals::{Role, TerminalId, Terminals};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::frontend::builder::part::Part;
use crate::frontend::builder::{AutomatonState, Builder};
use crate::frontend::lark::product::{Copies, Variants, Ways};
use crate::language::CharSet;
use crate::recognizer::network::{Network, Node, SymbolId};

const LAST_COLUMN: u32 = 100;
/// As in lark's `PythonIndenter`, wherever in the line the tab is.
const TAB_WIDTH: u32 = 8;

/// How a grammar with indentation ends its lines.
pub(super) struct Layout {
    /// The outline, before any lines are joined.
    pub outline: Network,
    pub newline: TerminalId,
    /// What that terminal takes after a line break: spaces, tabs or both.
    pub blanks: Vec<char>,
    may_indent_after_dedent: bool,
}

impl Layout {
    /// `None` for a grammar without indentation. An `Indenter` is told which terminal ends a line;
    /// here it is the one that `_INDENT` comes after.
    pub fn find(
        terminals: &Terminals,
        builder: &Builder,
        root: SymbolId,
        work: &mut Work,
    ) -> Result<Option<Self>> {
        let with_role =
            |wanted| terminals.roles.iter().find(|(_, role)| **role == wanted).map(|(&s, _)| s);
        let Some((indent, dedent)) = with_role(Role::Indent).zip(with_role(Role::Dedent)) else {
            return Ok(None);
        };
        let outline = Network::new(builder.graph.clone(), root, builder.limits)?;
        if !outline.facts(indent).used && !outline.facts(dedent).used {
            return Ok(None);
        }
        let (mut neighbours, mut newlines) = (Neighbours::new(&outline, terminals), Vec::new());
        for (&symbol, role) in &terminals.roles {
            if let Role::Terminal(id) = *role
                && terminals.all[id].pattern.first().contains('\n')
                && neighbours.followers(symbol, work)?.contains(&indent)
            {
                newlines.push((id, blanks_taken(&terminals.all[id].pattern, work)?));
            }
        }
        let may_indent_after_dedent = neighbours.followers(dedent, work)?.contains(&indent);
        match newlines.pop() {
            Some((newline, blanks)) if newlines.is_empty() && !blanks.is_empty() => {
                Ok(Some(Self { outline, newline, blanks, may_indent_after_dedent }))
            }
            _ => {
                let message = "`_INDENT` must come after one terminal that takes a line break and \
                               any blanks after it";
                let help = r"write `_NL _INDENT`, with `_NL: /(\r?\n[\t ]*)+/`";
                Err(Error::new(ErrorKind::Invalid, message).with_help(help))
            }
        }
    }
}

fn blanks_taken(newline: &Pattern, work: &mut Work) -> Result<Vec<char>> {
    let mut scanner = Scanner::new(std::slice::from_ref(newline), *work)?;
    let mut blanks = Vec::new();
    for blank in [' ', '\t'] {
        let mut scan = scanner.start(0, TEXT_START)?;
        for character in ['\n', blank] {
            let letter = scanner.program.alphabet.letter_of(character);
            scan = scan.map(|scan| scanner.step(scan, letter)).transpose()?.flatten();
        }
        blanks.extend(scan.is_some_and(|scan| scanner.matches(scan)).then_some(blank));
    }
    *work = scanner.conditions.work;
    Ok(blanks)
}

/// Copies the rules that span lines for each column, and returns the new root.
pub(super) fn write_columns(
    layout: &Layout,
    terminals: &Terminals,
    variants: &mut Variants,
) -> Result<SymbolId> {
    let Variants { builder, root, originals, .. } = variants;
    let Ok(network) = Network::new(builder.graph.clone(), *root, builder.limits) else {
        // It can produce nothing, which finishing it will explain.
        return Ok(*root);
    };
    let roles =
        originals.iter().filter_map(|(&v, original)| Some((v, terminals.roles.get(original)?)));
    let mut lines =
        Lines::new(&network, roles.collect(), layout.newline, layout.may_indent_after_dedent);
    let entry =
        Entry { start: network.graph.symbol(*root).start, line: Line::Begun, is_block: false };
    let paths = lines.explore(entry, &mut builder.work)?;
    let mut columns = Columns {
        layout,
        paths: &paths,
        builder,
        leading: FxHashMap::default(),
        blanks: FxHashMap::default(),
        rules: FxHashMap::default(),
        pending: Vec::new(),
    };
    let ends = lines.exits_of(entry).into_iter();
    let ends = ends
        .map(|exit| columns.rule(Instance { entry, exit, column: 0, placement: Placement::At }));
    let whole = ends.collect::<Result<Vec<_>>>()?;
    while let Some((rule, copy)) = columns.pending.pop() {
        columns.define(rule, copy)?;
    }
    match whole.is_empty() {
        true => builder.rule(""),
        false => builder.shared(&Part::choice(whole.into_iter().map(Part::symbol))),
    }
}

/// A rule or a block between an entry and an exit, in relation to a column.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Instance {
    entry: Entry,
    exit: Exit,
    column: u32,
    placement: Placement,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Placement {
    At,
    /// A block at any greater column, with all the blanks of its first line.
    Beyond,
    /// A block at this column or a greater one, once this many blanks have been read. PERF: a
    /// block starts with a few of these, where it would else start with a copy for each column.
    From,
}

struct Columns<'a> {
    layout: &'a Layout,
    paths: &'a FxHashMap<Entry, Paths>,
    builder: &'a mut Builder,
    leading: FxHashMap<(Entry, Exit), Vec<bool>>,
    blanks: FxHashMap<u32, SymbolId>,
    rules: FxHashMap<Instance, SymbolId>,
    pending: Vec<(SymbolId, Instance)>,
}

fn width(blank: char) -> u32 {
    if blank == '\t' { TAB_WIDTH } else { 1 }
}

impl Columns<'_> {
    fn rule(&mut self, copy: Instance) -> Result<SymbolId> {
        if let Some(&known) = self.rules.get(&copy) {
            return Ok(known);
        }
        let rule = self.builder.rule("")?;
        self.rules.insert(copy, rule);
        self.pending.push((rule, copy));
        Ok(rule)
    }

    /// Blanks that come to exactly this many columns.
    fn blanks(&mut self, columns: u32) -> Result<SymbolId> {
        if let Some(&known) = self.blanks.get(&columns) {
            return Ok(known);
        }
        let mut states = vec![AutomatonState::default(); columns as usize + 1];
        for &blank in &self.layout.blanks {
            let class = self.builder.class(CharSet::single(blank), false);
            for next in width(blank)..=columns {
                states[(next - width(blank)) as usize].edges.push((class, next));
            }
        }
        states[columns as usize].accepting = true;
        let symbol = self.builder.automaton("indentation", states)?;
        self.blanks.insert(columns, symbol);
        Ok(symbol)
    }

    fn define(&mut self, rule: SymbolId, copy: Instance) -> Result<()> {
        let mut branches = Vec::new();
        match copy.placement {
            Placement::At => return self.define_at(rule, copy),
            Placement::From => branches
                .push(Part::symbol(self.rule(Instance { placement: Placement::At, ..copy })?)),
            Placement::Beyond => {}
        }
        // The next blank passes the column. A tab can do that from up to seven columns before it.
        for &blank in &self.layout.blanks {
            let earliest = (copy.column + 1).saturating_sub(width(blank));
            let earliest = if copy.placement == Placement::From { copy.column } else { earliest };
            for before in
                (earliest..=copy.column).filter(|before| before + width(blank) <= LAST_COLUMN)
            {
                let is_unread = copy.placement == Placement::Beyond && before > 0;
                let mut parts = Vec::from_iter(
                    is_unread.then(|| self.blanks(before)).transpose()?.map(Part::symbol),
                );
                let block = self.rule(Instance {
                    column: before + width(blank),
                    placement: Placement::From,
                    ..copy
                })?;
                parts.extend([Part::text(&blank.to_string()), Part::symbol(block)]);
                branches.push(Part::sequence(parts));
            }
        }
        if branches.is_empty() {
            Ok(())
        } else {
            self.builder.define(rule, &Part::choice(branches))
        }
    }

    fn define_at(&mut self, rule: SymbolId, copy: Instance) -> Result<()> {
        let (paths, key) = (&self.paths[&copy.entry], (copy.entry, copy.exit));
        let leads = self.leading.remove(&key).unwrap_or_else(|| paths.leading_to(copy.exit));
        let steps_from =
            |place: u32| paths.steps[place as usize].iter().filter(|s| leads[s.1 as usize]);
        // PERF: a place with one empty step needs no node, and most places are such.
        let skip = |mut place: u32| loop {
            let mut steps = steps_from(place);
            match (steps.next(), steps.next()) {
                (Some(&(Step::Nothing, next)), None) if paths.exits[place as usize].is_none() => {
                    place = next
                }
                _ => return place,
            }
        };
        let mut nodes = Copies::new(rule);
        let start = nodes.of(skip(0), self.builder)?;
        self.builder.set_start(rule, start);
        while let Some((node, place)) = nodes.pending.pop() {
            let (mut ways, mut branches) = (Ways::new(), smallvec![]);
            ways.extend((paths.exits[place as usize] == Some(copy.exit)).then_some(Node::Accept));
            for &(step, target) in steps_from(place) {
                let next = nodes.of(skip(target), self.builder)?;
                match self.symbol(step, copy.column)? {
                    Some(symbol) => ways.push(Node::Call { symbol, next }),
                    None => branches.push(next),
                }
            }
            ways.extend((!branches.is_empty()).then_some(Node::Fork(branches)));
            nodes.define(node, ways, self.builder)?;
        }
        self.leading.insert(key, leads);
        Ok(())
    }

    fn symbol(&mut self, step: Step, column: u32) -> Result<Option<SymbolId>> {
        match step {
            Step::Blanks if column > 0 => self.blanks(column).map(Some),
            Step::Blanks | Step::Nothing => Ok(None),
            Step::Symbol(symbol) => Ok(Some(symbol)),
            Step::Run(entry, exit) => {
                let placement = if entry.is_block { Placement::Beyond } else { Placement::At };
                self.rule(Instance { entry, exit, column, placement }).map(Some)
            }
        }
    }
}
