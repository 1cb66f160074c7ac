//! Resolves names, templates and parametric rules into an outline: the rules, with a stand-in for
//! each terminal.
//!
//! A stand-in reads one character that its terminal may start with, which is enough to work out
//! what may follow what.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::schema_options;
use super::syntax::{Definition, Definitions, Expression, Form, Name, RuleOptions, ScopeId};
use crate::JsonSchemaOptions;
use crate::base::error::{Error, ErrorKind, Result, Warning};
use crate::base::source::{Source, Span};
use crate::base::work::Work;
use crate::frontend::builder::part::{Part, Shape};
use crate::frontend::builder::{AutomatonState, Builder};
use crate::frontend::json_schema;
use crate::language::CharSet;
use crate::recognizer::network::{Kind, Mark, Node, SymbolId};

/// What one more copy of a parametric rule costs in the later passes.
const TICKS_PER_VALUE: usize = 256;

/// A grammar that has been read.
#[derive(Clone, Copy)]
pub(super) struct Input<'a, 'd> {
    pub source: Source<'a>,
    pub definitions: &'d Definitions<'a>,
    pub options: &'a JsonSchemaOptions,
}

impl<'a, 'd> Input<'a, 'd> {
    /// The body of the terminal that a name stands for, and the name that it has now.
    pub fn terminal(&self, name: Name<'a>, span: &Span) -> Result<(Name<'a>, &'d Expression<'a>)> {
        let undefined = || self.definitions.undefined(self.source, name, span);
        let (name, definition) = self.definitions.get(name).ok_or_else(undefined)?;
        let declared = || {
            self.invalid(span, &format!("`{}` is declared, but matches no text", name.text))
                .with_help("only `_INDENT` and `_DEDENT` can be used so, together and in rules")
        };
        Ok((name, definition.body.as_ref().ok_or_else(declared)?))
    }

    pub fn contains_itself(&self, name: Name<'_>, span: &Span) -> Error {
        let message = format!("`{}` is a terminal, and cannot contain itself", name.text);
        self.invalid(span, &message).with_help("make it a rule")
    }

    pub fn invalid(&self, span: &Span, message: &str) -> Error {
        self.source.error(ErrorKind::Invalid, span.clone(), message)
    }

    pub fn not_in_terminal(&self, span: &Span) -> Error {
        self.invalid(span, "a terminal may hold only strings, regexes and other terminals")
            .with_help("make it a rule, with a name in lower case")
    }
}

/// A terminal where a rule uses it.
pub(super) struct Site<'a, 'd> {
    pub expression: &'d Expression<'a>,
    /// Its own name, or else that of the rule.
    pub name: &'a str,
    pub scope: ScopeId,
    /// Those of a rule that is all one terminal.
    pub options: Option<&'d RuleOptions<'a>>,
}

/// What a dialect makes of terminals.
pub(super) trait Terminals<'a> {
    /// Reports what is wrong with a terminal that may never be used.
    fn check(&mut self, body: &Expression<'a>, work: &mut Work) -> Result<()>;

    fn symbol(
        &mut self,
        site: Site<'a, '_>,
        builder: &mut Builder,
        work: &mut Work,
    ) -> Result<SymbolId>;

    /// What a rule has in the place of a symbol.
    fn part(&self, symbol: SymbolId, _builder: &Builder) -> Part {
        Part::symbol(symbol)
    }
}

pub(super) struct Outline {
    pub start: SymbolId,
    /// The scope that each rule, token and schema is written in.
    pub scopes: FxHashMap<SymbolId, ScopeId>,
}

pub(super) fn outline<'a>(
    input: Input<'a, '_>,
    terminals: &mut dyn Terminals<'a>,
    builder: &mut Builder,
    work: &mut Work,
) -> Result<Outline> {
    builder.warnings.extend_from_slice(&input.definitions.warnings);
    let mut resolver = Resolver {
        input,
        terminals,
        builder,
        work,
        scopes: FxHashMap::default(),
        instances: FxHashMap::default(),
        foreign: FxHashMap::default(),
        pending: Vec::new(),
    };
    let start = resolver.resolve_all()?;
    Ok(Outline { start, scopes: resolver.scopes })
}

/// A new stand-in for a terminal whose texts start with these characters.
pub(super) fn stand_in(
    builder: &mut Builder,
    name: &str,
    first: CharSet,
    may_be_empty: bool,
    token_limit: Option<u32>,
) -> Result<SymbolId> {
    let edges = smallvec![(builder.class(first, false), 1)];
    let start = AutomatonState { edges, accepting: may_be_empty, ..AutomatonState::default() };
    let end = AutomatonState { accepting: true, ..AutomatonState::default() };
    builder.distinct_automaton(name, &[start, end], token_limit)
}

/// A rule that matches the empty text. As a part, that would become a terminal with no stand-in.
pub(super) fn empty_rule(builder: &mut Builder) -> Result<SymbolId> {
    builder.declare("".into(), Kind::Rule, Node::Accept)
}

/// The part between the marks of a capture, if there is a name for one.
pub(super) fn captured(builder: &mut Builder, name: Option<&str>, part: Part) -> Result<Part> {
    let Some(name) = name else { return Ok(part) };
    let (open, close) = (builder.mark(Mark::Open)?, builder.mark(Mark::Close(name.into()))?);
    Ok(Part::sequence([Part::symbol(open), part, Part::symbol(close)]))
}

/// What a template's parameter stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Argument<'a> {
    Symbol(SymbolId),
    Template(Name<'a>),
}

/// A rule, with the arguments of a template or the value of a parametric rule.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Instance<'a> {
    name: Name<'a>,
    arguments: Vec<Argument<'a>>,
    value: Option<u64>,
}

impl<'a> Instance<'a> {
    fn plain(name: Name<'a>) -> Self {
        Self { name, arguments: Vec::new(), value: None }
    }
}

/// An instance whose body is still to be resolved.
struct Rule<'a, 'd> {
    symbol: SymbolId,
    instance: Instance<'a>,
    definition: &'d Definition<'a>,
    /// How many templates were expanded on the way to it.
    depth: usize,
}

struct Resolver<'a, 'd, 'r> {
    input: Input<'a, 'd>,
    terminals: &'r mut dyn Terminals<'a>,
    builder: &'r mut Builder,
    work: &'r mut Work,
    scopes: FxHashMap<SymbolId, ScopeId>,
    instances: FxHashMap<Instance<'a>, SymbolId>,
    /// Schemas and tokens, by their text.
    foreign: FxHashMap<(String, ScopeId), SymbolId>,
    pending: Vec<Rule<'a, 'd>>,
}

impl<'a, 'd> Resolver<'a, 'd, '_> {
    fn resolve_all(&mut self) -> Result<SymbolId> {
        if self.input.definitions.get(Name::START).is_none() {
            let error = self.input.invalid(&(0..0), "there is no `start` rule");
            return Err(error.with_help("name the rule that matches the whole output `start`"));
        }
        // Unused definitions are checked too, in the order of the source.
        for (name, definition, body) in self.input.definitions.written() {
            if name.is_terminal() {
                self.terminals.check(body, self.work)?;
            } else if definition.parameters.is_empty() && !definition.is_parametric {
                self.instance(Instance::plain(name), &body.span, 0)?;
            }
        }
        let start = self.instance(Instance::plain(Name::START), &(0..0), 0)?;
        while !self.pending.is_empty() {
            for rule in std::mem::take(&mut self.pending) {
                if let Some(body) = &rule.definition.body {
                    let body = self.body(body, &rule)?;
                    self.builder.define(rule.symbol, &body)?;
                }
            }
        }
        Ok(start)
    }

    fn body(&mut self, body: &Expression<'a>, rule: &Rule<'a, 'd>) -> Result<Part> {
        let Some(options) = rule.definition.options.as_deref() else {
            return self.part(body, rule);
        };
        let is_grammar = match body.form {
            Form::Name(name, _) => !name.is_terminal(),
            Form::Json(_) => true,
            _ => false,
        };
        let part = if options.max_tokens == Some(0) {
            Part::symbol(empty_rule(self.builder)?)
        } else if options.need_terminal() && is_grammar {
            let message = "`lazy`, `stop`, `suffix` and `max_tokens` hold only for a terminal";
            let error = self.input.source.error(ErrorKind::Unsupported, body.span.clone(), message);
            return Err(error.with_help("bound the text itself, as with `maxLength` or a count"));
        } else if options.need_terminal() || options.has_temperature && !is_grammar {
            let (name, scope) = (rule.instance.name.text, rule.definition.scope);
            let site = Site { expression: body, name, scope, options: Some(options) };
            return self.terminals.symbol(site, self.builder, self.work).map(Part::symbol);
        } else {
            self.part(body, rule)?
        };
        captured(self.builder, options.capture.as_deref(), part)
    }

    fn part(&mut self, expression: &Expression<'a>, rule: &Rule<'a, 'd>) -> Result<Part> {
        let mut parts = |members: &[Expression<'a>]| -> Result<Vec<Part>> {
            members.iter().map(|member| self.part(member, rule)).collect()
        };
        let symbol = match &expression.form {
            Form::Sequence(items) if !items.is_empty() => return Ok(Part::sequence(parts(items)?)),
            Form::Choice(branches) => return self.choice(branches, rule),
            Form::If(..) => return self.choice(std::slice::from_ref(expression), rule),
            Form::Repeat(body, min, max) => return Ok(self.part(body, rule)?.repeat(*min, *max)),
            _ => match self.argument(expression, rule)? {
                Argument::Symbol(symbol) => symbol,
                Argument::Template(name) => {
                    self.instance(Instance::plain(name), &expression.span, rule.depth)?
                }
            },
        };
        Ok(self.terminals.part(symbol, self.builder))
    }

    /// A choice among the branches whose `%if` holds. The others are never looked at, so only the
    /// values that a rule can really be given get an instance.
    fn choice(&mut self, branches: &[Expression<'a>], rule: &Rule<'a, 'd>) -> Result<Part> {
        let mut parts = Vec::new();
        for branch in branches {
            let Form::If(body, requirement) = &branch.form else {
                parts.push(self.part(branch, rule)?);
                continue;
            };
            self.spend(requirement.size(), &branch.span)?;
            if requirement.holds(self.value_of(rule, &branch.span)?) {
                parts.push(self.part(body, rule)?);
            }
        }
        Ok(if parts.is_empty() {
            Part::symbol(self.builder.rule("")?)
        } else {
            Part::choice(parts)
        })
    }

    fn value_of(&self, rule: &Rule<'a, 'd>, span: &Span) -> Result<u64> {
        let name = rule.instance.name.text;
        rule.instance.value.ok_or_else(|| {
            let error = self.input.invalid(span, &format!("`{name}` has no parameter"));
            error.with_help(format!("define it as `{name}::_`"))
        })
    }

    fn spend(&mut self, ticks: usize, span: &Span) -> Result<()> {
        self.work
            .spend_ticks(ticks)
            .map_err(|error| self.input.source.relocate(&error, span.clone()))
    }

    fn argument(
        &mut self,
        expression: &Expression<'a>,
        rule: &Rule<'a, 'd>,
    ) -> Result<Argument<'a>> {
        let span = &expression.span;
        self.spend(8, span)?;
        Ok(Argument::Symbol(match &expression.form {
            Form::Name(name, arguments) if !name.is_terminal() => {
                return self.reference(*name, arguments, span, rule);
            }
            Form::Parametric(name, value) => {
                let own = if value.is_constant() { 0 } else { self.value_of(rule, span)? };
                let instance = Instance { value: Some(value.given(own)), ..Instance::plain(*name) };
                self.instance(instance, span, rule.depth)?
            }
            Form::Token(choice) => self.foreign(choice.to_string(), rule, |resolver| {
                resolver.builder.tokens(choice.clone())
            })?,
            Form::Json(text) => self
                .foreign((*text).to_owned(), rule, |resolver| resolver.schema(text, span, rule))?,
            Form::Sequence(items) if items.is_empty() => empty_rule(self.builder)?,
            Form::Sequence(_) | Form::Choice(_) | Form::Repeat(..) | Form::If(..) => {
                let body = self.part(expression, rule)?;
                self.builder.shared(&body)?
            }
            form => {
                let name = if let Form::Name(name, _) = form { name } else { &rule.instance.name };
                let (name, scope) = (name.text, rule.definition.scope);
                let site = Site { expression, name, scope, options: None };
                self.terminals.symbol(site, self.builder, self.work)?
            }
        }))
    }

    fn reference(
        &mut self,
        name: Name<'a>,
        arguments: &[Expression<'a>],
        span: &Span,
        rule: &Rule<'a, 'd>,
    ) -> Result<Argument<'a>> {
        let parameter = rule.definition.parameters.iter().position(|known| *known == name.text);
        let name = match parameter.map(|index| rule.instance.arguments[index]) {
            Some(Argument::Template(template)) => template,
            Some(symbol) if arguments.is_empty() => return Ok(symbol),
            _ => name,
        };
        let definition = self.input.definitions.get(name);
        if arguments.is_empty() && definition.is_some_and(|(_, rule)| !rule.parameters.is_empty()) {
            return Ok(Argument::Template(name));
        }
        let arguments = arguments.iter().map(|argument| self.argument(argument, rule));
        let instance = Instance { name, arguments: arguments.collect::<Result<_>>()?, value: None };
        self.instance(instance, span, rule.depth).map(Argument::Symbol)
    }

    fn instance(&mut self, instance: Instance<'a>, span: &Span, depth: usize) -> Result<SymbolId> {
        let Input { source, definitions, .. } = self.input;
        let undefined = || definitions.undefined(source, instance.name, span);
        let (name, definition) = definitions.get(instance.name).ok_or_else(undefined)?;
        let (expected, given) = (definition.parameters.len(), instance.arguments.len());
        let text = name.text;
        let fault = match (definition.is_parametric, instance.value) {
            _ if given != expected => {
                Some(format!("`{text}` takes {expected} arguments, not {given}"))
            }
            (true, None) => Some(format!("`{text}` takes a value, as in `{text}::0`")),
            (false, Some(_)) => Some(format!("`{text}` takes no value")),
            _ => None,
        };
        if let Some(message) = fault {
            return Err(self.input.invalid(span, &message));
        }
        let instance = Instance { name, ..instance };
        if let Some(&known) = self.instances.get(&instance) {
            return Ok(known);
        }
        let depth = depth + expected.min(1);
        source.at(span.start).check_depth(depth)?;
        if definition.is_parametric {
            self.spend(TICKS_PER_VALUE, span).map_err(|error| {
                error.with_help(format!("`{text}` is used with too many different values"))
            })?;
        }
        // A parametric rule is meant to be barren for some values, so it gets no name to warn of.
        let symbol = self.builder.rule(if definition.is_parametric { "" } else { text })?;
        self.scopes.insert(symbol, definition.scope);
        self.instances.insert(instance.clone(), symbol);
        self.pending.push(Rule { symbol, instance, definition, depth });
        Ok(symbol)
    }

    fn foreign(
        &mut self,
        text: String,
        rule: &Rule<'a, 'd>,
        make: impl FnOnce(&mut Self) -> Result<SymbolId>,
    ) -> Result<SymbolId> {
        self.work.spend_ticks(text.len() / 16)?;
        let key = (text, rule.definition.scope);
        if let Some(&known) = self.foreign.get(&key) {
            return Ok(known);
        }
        let symbol = make(self)?;
        self.scopes.insert(symbol, rule.definition.scope);
        self.foreign.insert(key, symbol);
        Ok(symbol)
    }

    fn schema(&mut self, text: &str, span: &Span, rule: &Rule<'a, 'd>) -> Result<SymbolId> {
        let source = self.input.source;
        let (options, ignored) = schema_options::for_schema(text, self.input.options);
        let warn = |key| {
            Warning::new(rule.instance.name.text, format!("`{key}` in `x-guidance` is ignored"))
        };
        self.builder.warnings.extend(ignored.into_iter().map(warn));
        let grammar = json_schema::compile(text, &options).map_err(|error| {
            // A schema from another text has no places of its own in this one.
            let inside = error.span().filter(|_| source.at(span.end).since(span.start) == text);
            let inside = inside.unwrap_or(0..span.len());
            source.relocate(&error, span.start + inside.start..span.start + inside.end)
        })?;
        let charged = self.builder.charge_for(&grammar, text.len());
        charged.map_err(|error| source.relocate(&error, span.clone()))?;
        match self.builder.embed_with_warnings(rule.instance.name.text, &grammar)?.shape() {
            Shape::Symbol(symbol) => Ok(*symbol),
            _ => unreachable!("a schema is embedded as one symbol"),
        }
    }
}
