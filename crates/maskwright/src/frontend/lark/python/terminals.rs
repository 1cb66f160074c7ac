//! Collects the terminals that the rules use, and puts a gap for ignored text after each.
//!
//! PERF: all gaps are one terminal. A comment is then one walk of the vocabulary, where as a part
//! of each terminal it would be one for each.

use rustc_hash::FxHashMap;

use super::joiner::Joiner;
use super::literal::Literal;
use super::pattern::Pattern;
use crate::base::error::{Result, Warning};
use crate::base::work::Work;
use crate::frontend::builder::Builder;
use crate::frontend::builder::part::Part;
use crate::frontend::lark::rules::{self, Input, Site, Terminals as _};
use crate::frontend::lark::syntax::{Expression, Form, Name, OUTERMOST};
use crate::language::CharSet;
use crate::recognizer::network::SymbolId;

/// An index into [`Terminals::all`].
pub(super) type TerminalId = usize;

pub(super) struct Terminal {
    pub name: String,
    pub literal: Literal,
    pub pattern: Pattern,
    pub priority: i32,
}

/// What a symbol of the outline stands in for.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Role {
    Terminal(TerminalId),
    /// Any of these terminals, once or more.
    Gap(Vec<TerminalId>),
    /// The same at the very end. PERF: only here may a comment lack its line break. If the other
    /// gaps allowed that too, every rule would need a variant that ends so.
    LastGap(Vec<TerminalId>),
    Indent,
    Dedent,
}

impl Role {
    pub fn terminals(&self) -> &[TerminalId] {
        match self {
            Self::Terminal(terminal) => std::slice::from_ref(terminal),
            Self::Gap(ignored) | Self::LastGap(ignored) => ignored,
            Self::Indent | Self::Dedent => &[],
        }
    }
}

#[derive(Default)]
pub(super) struct Terminals {
    pub all: Vec<Terminal>,
    pub ignored: Vec<TerminalId>,
    pub roles: FxHashMap<SymbolId, Role>,
}

impl Terminals {
    /// A new stand-in for a gap.
    pub fn gap(&mut self, role: Role, builder: &mut Builder) -> Result<SymbolId> {
        let firsts =
            Vec::from_iter(role.terminals().iter().map(|&id| self.all[id].pattern.first()));
        let first = CharSet::from_ranges(firsts.iter().flat_map(CharSet::ranges).copied());
        let symbol = rules::stand_in(builder, "", first, false, None)?;
        self.roles.insert(symbol, role);
        Ok(symbol)
    }
}

pub(super) struct Collector<'a, 'd> {
    input: Input<'a, 'd>,
    joiner: Joiner<'a, 'd>,
    terminals: Terminals,
    ids: FxHashMap<Literal, TerminalId>,
    symbols: FxHashMap<TerminalId, SymbolId>,
    gap: Option<SymbolId>,
    /// The names that are declared for an `Indenter` to make, with their symbols.
    declared: Vec<(Name<'a>, SymbolId)>,
}

impl<'a> rules::Terminals<'a> for Collector<'a, '_> {
    fn check(&mut self, body: &Expression<'a>, work: &mut Work) -> Result<()> {
        self.joiner.join(body, 0, work).map(drop)
    }

    fn symbol(
        &mut self,
        site: Site<'a, '_>,
        builder: &mut Builder,
        work: &mut Work,
    ) -> Result<SymbolId> {
        if let Form::Name(name, _) = site.expression.form
            && let Some((name, _)) = self.input.definitions.get(name)
            && let Some(&(_, symbol)) = self.declared.iter().find(|declared| declared.0 == name)
        {
            return Ok(symbol);
        }
        let id = self.terminal(site.name, site.expression, work)?;
        if let Some(&known) = self.symbols.get(&id) {
            return Ok(known);
        }
        let pattern = &self.terminals.all[id].pattern;
        let symbol =
            rules::stand_in(builder, site.name, pattern.first(), pattern.widths().0 == 0, None)?;
        self.terminals.roles.insert(symbol, Role::Terminal(id));
        self.symbols.insert(id, symbol);
        Ok(symbol)
    }

    fn part(&self, symbol: SymbolId, builder: &Builder) -> Part {
        let is_leaf = !builder.graph.is_rule(symbol) || self.terminals.roles.contains_key(&symbol);
        let gap = self.gap.filter(|_| is_leaf).map(|gap| Part::symbol(gap).optional());
        Part::sequence([Part::symbol(symbol)].into_iter().chain(gap))
    }
}

impl<'a, 'd> Collector<'a, 'd> {
    pub fn new(input: Input<'a, 'd>, builder: &mut Builder, work: &mut Work) -> Result<Self> {
        let mut collector = Self {
            input,
            joiner: Joiner::new(input),
            terminals: Terminals::default(),
            ids: FxHashMap::default(),
            symbols: FxHashMap::default(),
            gap: None,
            declared: Vec::new(),
        };
        for ignored in &input.definitions.scopes[OUTERMOST].ignored {
            let name = if let Form::Name(name, _) = ignored.form { name.text } else { "%ignore" };
            let id = collector.terminal(name, ignored, work)?;
            collector.terminals.ignored.push(id);
            advise("%ignore", ignored, builder);
        }
        for (name, _, body) in input.definitions.written() {
            advise(name.text, body, builder);
        }
        let declared =
            |names: [&str; 2]| names.map(|text| input.definitions.declared(text)).concat();
        let (indents, dedents) = (declared(["_INDENT", "INDENT"]), declared(["_DEDENT", "DEDENT"]));
        if !indents.is_empty() && !dedents.is_empty() {
            for (names, role) in [(indents, Role::Indent), (dedents, Role::Dedent)] {
                let symbol = rules::empty_rule(builder)?;
                collector.terminals.roles.insert(symbol, role);
                collector.declared.extend(names.into_iter().map(|name| (name, symbol)));
            }
        }
        // With indentation, line breaks are ignored inside brackets even if nothing else is.
        if !collector.terminals.ignored.is_empty() || !collector.declared.is_empty() {
            let role = Role::Gap(collector.terminals.ignored.clone());
            collector.gap = Some(collector.terminals.gap(role, builder)?);
        }
        Ok(collector)
    }

    /// The terminals, and a root that is `start` with ignored text around it.
    pub fn finish(
        mut self,
        start: SymbolId,
        builder: &mut Builder,
    ) -> Result<(Terminals, SymbolId)> {
        let mut whole = self.part(start, builder);
        if let Some(gap) = self.gap {
            let last =
                self.terminals.gap(Role::LastGap(self.terminals.ignored.clone()), builder)?;
            whole = Part::sequence([
                Part::symbol(gap).optional(),
                whole,
                Part::symbol(last).optional(),
            ]);
        }
        Ok((self.terminals, builder.shared(&whole)?))
    }

    fn terminal(
        &mut self,
        name: &str,
        body: &Expression<'a>,
        work: &mut Work,
    ) -> Result<TerminalId> {
        let literal = self.joiner.join(body, 0, work)?;
        let id = *self.ids.entry(literal.clone()).or_insert(self.terminals.all.len());
        if id == self.terminals.all.len() {
            let pattern = self.joiner.pattern(&literal, &body.span, work)?;
            self.terminals.all.push(Terminal {
                name: name.to_owned(),
                literal,
                pattern,
                priority: 0,
            });
        }
        // As in lark, a string in a rule is the named terminal that has the same text.
        if let Form::Name(name, _) = body.form
            && let Some((_, definition)) = self.input.definitions.get(name)
        {
            self.terminals.all[id].priority = definition.priority;
        }
        Ok(id)
    }
}

fn advise(name: &str, expression: &Expression<'_>, builder: &mut Builder) {
    if let Form::Quoted(quoted) = expression.form {
        builder.warnings.extend(Literal::advice(quoted).map(|advice| Warning::new(name, advice)));
    }
    expression.form.parts().iter().for_each(|part| advise(name, part, builder));
}
