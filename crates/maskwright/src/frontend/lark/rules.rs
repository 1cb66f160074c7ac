//! Resolves names and templates into an outline: the rules, with a stand-in for each terminal.
//!
//! A stand-in reads one character that its terminal may start with, which is enough to work out
//! what may follow what.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::joiner::Joiner;
use super::literal::Literal;
use super::pattern::Pattern;
use super::syntax::{Definitions, Expression, Form, is_terminal};
use crate::JsonSchemaOptions;
use crate::base::error::{ErrorKind, Result};
use crate::base::source::{Source, Span};
use crate::base::work::Work;
use crate::frontend::builder::part::Part;
use crate::frontend::builder::{AutomatonState, Builder};
use crate::frontend::json_schema;
use crate::language::CharSet;
use crate::recognizer::network::{Kind, Network, Node, SymbolId};

pub(super) struct Outline {
    pub network: Network,
    /// Those of `%ignore` come first. Any number of them may come before each of the others.
    pub patterns: Vec<Pattern>,
    pub ignored: usize,
    /// The pattern that each stand-in is for.
    pub stand_ins: FxHashMap<SymbolId, usize>,
}

pub(super) fn outline<'a>(
    source: Source<'a>,
    definitions: &'a Definitions<'a>,
    options: &'a JsonSchemaOptions,
    work: &'a mut Work,
) -> Result<Outline> {
    let mut resolver = Resolver {
        source,
        definitions,
        options,
        work,
        joiner: Joiner::new(source, definitions),
        builder: Builder::new(options.limits),
        patterns: Vec::new(),
        ignored_first: CharSet::default(),
        stand_ins: FxHashMap::default(),
        literals: FxHashMap::default(),
        instances: FxHashMap::default(),
        foreign: FxHashMap::default(),
        pending: Vec::new(),
    };
    resolver.builder.warnings.clone_from(&definitions.warnings);
    for ignored in &definitions.ignored {
        let literal = resolver.joiner.join(ignored, 0, resolver.work)?;
        let pattern = resolver.joiner.pattern(&literal, &ignored.span, resolver.work)?;
        resolver.ignored_first = resolver.ignored_first.union(&pattern.first());
        resolver.patterns.push(pattern);
    }
    let root = resolver.resolve_all()?;
    let Resolver { builder, patterns, stand_ins, .. } = resolver;
    let ignored = definitions.ignored.len();
    Ok(Outline { network: builder.finish(root)?, patterns, ignored, stand_ins })
}

/// What a template's parameter stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Argument<'a> {
    Symbol(SymbolId),
    Template(&'a str),
}

/// A rule, or a template with its arguments.
#[derive(Clone, Default)]
struct Instance<'a> {
    name: &'a str,
    arguments: Vec<Argument<'a>>,
    /// How many templates were expanded on the way to it.
    depth: usize,
}

struct Resolver<'a> {
    source: Source<'a>,
    definitions: &'a Definitions<'a>,
    options: &'a JsonSchemaOptions,
    work: &'a mut Work,
    joiner: Joiner<'a>,
    builder: Builder,
    patterns: Vec<Pattern>,
    ignored_first: CharSet,
    stand_ins: FxHashMap<SymbolId, usize>,
    literals: FxHashMap<Literal, SymbolId>,
    instances: FxHashMap<(&'a str, Vec<Argument<'a>>), SymbolId>,
    /// Schemas and tokens, by their source text.
    foreign: FxHashMap<&'a str, SymbolId>,
    pending: Vec<(SymbolId, Instance<'a>)>,
}

impl<'a> Resolver<'a> {
    fn resolve_all(&mut self) -> Result<SymbolId> {
        let (named, top) = (&self.definitions.named, Instance::default());
        if !named.contains_key("start") {
            let error = self.source.error(ErrorKind::Invalid, 0..0, "there is no `start` rule");
            return Err(error.with_help("name the rule that matches the whole output `start`"));
        }
        // Unused definitions are checked too, in the order of the source.
        let plain = named.iter().filter(|(_, definition)| definition.parameters.is_empty());
        let mut plain: Vec<_> =
            plain.filter_map(|(name, d)| Some((*name, d.body.as_ref()?))).collect();
        plain.sort_by_key(|(_, body)| body.span.start);
        for (name, body) in plain {
            if is_terminal(name) {
                self.joiner.join(body, 0, self.work)?;
            } else {
                self.instance(name, Vec::new(), &body.span, &top)?;
            }
        }
        let start = self.instance("start", Vec::new(), &(0..0), &top)?;
        while !self.pending.is_empty() {
            for (symbol, instance) in std::mem::take(&mut self.pending) {
                if let Some(body) = &named[instance.name].body {
                    let body = self.part(body, &instance)?;
                    self.builder.define(symbol, &body)?;
                }
            }
        }
        self.around_gap(|gap| [Part::symbol(start), gap])
    }

    /// A rule of two parts, one of which is any ignored text.
    fn around_gap(&mut self, parts: impl FnOnce(Part) -> [Part; 2]) -> Result<SymbolId> {
        let gap = Part::symbol(self.stand_in("", Literal::default(), &(0..0))?);
        self.builder.shared(&Part::sequence(parts(gap)))
    }

    fn part(&mut self, expression: &Expression<'a>, within: &Instance<'a>) -> Result<Part> {
        let mut parts = |members: &[Expression<'a>]| -> Result<Vec<Part>> {
            members.iter().map(|member| self.part(member, within)).collect()
        };
        Ok(match &expression.form {
            Form::Sequence(items) if !items.is_empty() => Part::sequence(parts(items)?),
            Form::Choice(branches) => Part::choice(parts(branches)?),
            Form::Repeat(body, min, max) => self.part(body, within)?.repeat(*min, *max),
            _ => match self.argument(expression, within)? {
                Argument::Symbol(symbol) => Part::symbol(symbol),
                Argument::Template(name) => {
                    Part::symbol(self.instance(name, Vec::new(), &expression.span, within)?)
                }
            },
        })
    }

    fn argument(
        &mut self,
        expression: &Expression<'a>,
        within: &Instance<'a>,
    ) -> Result<Argument<'a>> {
        let span = &expression.span;
        self.work.spend_ticks(8).map_err(|error| self.source.relocate(&error, span.clone()))?;
        Ok(Argument::Symbol(match &expression.form {
            Form::Name(name, arguments) if !is_terminal(name) => {
                return self.reference(name, arguments, span, within);
            }
            Form::Name(..) | Form::Literal(_) | Form::Imported(_) => {
                let name =
                    if let Form::Name(name, _) = expression.form { name } else { within.name };
                let literal = self.joiner.join(expression, 0, self.work)?;
                self.stand_in(name, literal, span)?
            }
            Form::Token(_) | Form::Json => self.foreign(expression, within)?,
            // As a part, this would become a terminal with no pattern.
            Form::Sequence(items) if items.is_empty() => {
                self.builder.declare("".into(), Kind::Rule, Node::Accept)?
            }
            _ => {
                let body = self.part(expression, within)?;
                self.builder.shared(&body)?
            }
        }))
    }

    fn reference(
        &mut self,
        name: &'a str,
        arguments: &[Expression<'a>],
        span: &Span,
        within: &Instance<'a>,
    ) -> Result<Argument<'a>> {
        let named = &self.definitions.named;
        let parameter =
            named[within.name].parameters.iter().position(|parameter| *parameter == name);
        let name = match parameter.map(|index| within.arguments[index]) {
            Some(Argument::Template(template)) => template,
            Some(symbol) if arguments.is_empty() => return Ok(symbol),
            _ => name,
        };
        if arguments.is_empty() && named.get(name).is_some_and(|rule| !rule.parameters.is_empty()) {
            return Ok(Argument::Template(name));
        }
        let arguments = arguments.iter().map(|argument| self.argument(argument, within));
        let arguments = arguments.collect::<Result<_>>()?;
        self.instance(name, arguments, span, within).map(Argument::Symbol)
    }

    fn instance(
        &mut self,
        name: &'a str,
        arguments: Vec<Argument<'a>>,
        span: &Span,
        within: &Instance<'a>,
    ) -> Result<SymbolId> {
        let named = &self.definitions.named;
        let undefined = || self.source.undefined(name, span.clone(), named.keys().copied());
        let expected = named.get(name).ok_or_else(undefined)?.parameters.len();
        if arguments.len() != expected {
            let message = format!("`{name}` takes {expected} arguments, not {}", arguments.len());
            return Err(self.source.error(ErrorKind::Invalid, span.clone(), &message));
        }
        let key = (name, arguments);
        if let Some(&known) = self.instances.get(&key) {
            return Ok(known);
        }
        let (symbol, depth) = (self.builder.rule(name)?, within.depth + expected.min(1));
        self.source.at(span.start).check_depth(depth)?;
        self.pending.push((symbol, Instance { name, arguments: key.1.clone(), depth }));
        self.instances.insert(key, symbol);
        Ok(symbol)
    }

    fn stand_in(&mut self, name: &str, literal: Literal, span: &Span) -> Result<SymbolId> {
        if let Some(&known) = self.literals.get(&literal) {
            return Ok(known);
        }
        let pattern = self.joiner.pattern(&literal, span, self.work)?;
        let class = self.builder.class(pattern.first().union(&self.ignored_first), false);
        let accepting = pattern.widths().0 == 0;
        let edges = smallvec![(class, 1)];
        let first = AutomatonState { edges, accepting, ..AutomatonState::default() };
        let states = [first, AutomatonState { accepting: true, ..AutomatonState::default() }];
        let symbol = self.builder.distinct_automaton(name, &states, None)?;
        self.stand_ins.insert(symbol, self.patterns.len());
        self.patterns.push(pattern);
        self.literals.insert(literal, symbol);
        Ok(symbol)
    }

    fn foreign(&mut self, expression: &Expression<'a>, within: &Instance<'a>) -> Result<SymbolId> {
        let span = &expression.span;
        let text = self.source.at(span.end).since(span.start);
        if let Some(&known) = self.foreign.get(text) {
            return Ok(known);
        }
        let inner = match &expression.form {
            Form::Token(choice) => Part::symbol(self.builder.tokens(choice.clone())?),
            _ => {
                let grammar = json_schema::compile(text, self.options).map_err(|error| {
                    let inside = error.span().unwrap_or(0..text.len());
                    self.source.relocate(&error, span.start + inside.start..span.start + inside.end)
                })?;
                let charged = self.builder.charge_for(&grammar, text.len());
                charged.map_err(|error| self.source.relocate(&error, span.clone()))?;
                self.builder.embed_with_warnings(within.name, &grammar)?
            }
        };
        let symbol = self.around_gap(|gap| [gap, inner])?;
        self.foreign.insert(text, symbol);
        Ok(symbol)
    }
}
