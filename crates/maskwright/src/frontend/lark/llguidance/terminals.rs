//! Turns each terminal that a rule uses into an automaton, with the options of its rule.

use rustc_hash::FxHashMap;

use super::dfa::{self, Dfa};
use super::{regex, substrings};
use crate::base::error::Result;
use crate::base::source::Span;
use crate::base::work::Work;
use crate::frontend::builder::Builder;
use crate::frontend::builder::part::Part;
use crate::frontend::lark::alphabet::{Alphabet, Classes};
use crate::frontend::lark::rules::{self, Input, Site};
use crate::frontend::lark::syntax::{Expression, Form, Name, Quoted, RuleOptions, ScopeId};
use crate::language::{CharSet, Expr};
use crate::recognizer::network::SymbolId;

/// An index into [`Terminals::patterns`].
pub(super) type PatternId = u32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Manner {
    Greedy,
    Lazy,
    /// Greedy, and it wins a tie.
    Ignored,
}

/// What the lexer runs. It never matches the empty text.
pub(super) struct Pattern {
    pub dfa: Dfa,
    pub manner: Manner,
    /// Whether its terminal matches the empty text.
    pub may_be_empty: bool,
}

/// The two halves of the pattern of a rule that has a `stop` or a `suffix`.
pub(super) struct Halves {
    pub body: Dfa,
    pub stop: Dfa,
    /// The text of a `stop` that is a string. The next terminal may take it over.
    pub stop_text: Option<String>,
    pub is_suffix: bool,
    pub stop_capture: Option<String>,
}

pub(super) struct Terminal {
    pub pattern: PatternId,
    pub scope: ScopeId,
    pub halves: Option<Box<Halves>>,
    pub capture: Option<String>,
    pub max_tokens: Option<u32>,
    /// Whether it may end where its pattern could go on.
    pub may_end_early: bool,
}

impl Terminal {
    /// Whether its pattern and its scope say all that there is to it.
    pub fn is_plain(&self) -> bool {
        self.halves.is_none() && self.capture.is_none() && !self.may_end_early
    }
}

#[derive(Default)]
pub(super) struct Terminals {
    pub patterns: Vec<Pattern>,
    /// By their stand-ins.
    pub by_symbol: FxHashMap<SymbolId, Terminal>,
    /// For each scope, all that it ignores, as one pattern.
    pub ignored: Vec<Option<PatternId>>,
}

/// The texts of a terminal, and about how large their expression is once it is unfolded.
#[derive(Clone)]
struct Joined {
    expr: Expr,
    size: usize,
}

pub(super) struct Collector<'a, 'd> {
    input: Input<'a, 'd>,
    terminals: Terminals,
    classes: Classes,
    /// `None` while it is being joined.
    named: FxHashMap<Name<'a>, Option<Joined>>,
    patterns: FxHashMap<(Expr, Manner), PatternId>,
    /// The chunks that each expression from `%regex` was made of.
    substrings: FxHashMap<Expr, Vec<String>>,
    /// The symbols of the terminals that have no options of their own.
    plain: FxHashMap<(PatternId, ScopeId), SymbolId>,
}

impl<'a> rules::Terminals<'a> for Collector<'a, '_> {
    fn check(&mut self, body: &Expression<'a>, work: &mut Work) -> Result<()> {
        self.join(body, 0, work).map(drop)
    }

    fn symbol(
        &mut self,
        site: Site<'a, '_>,
        builder: &mut Builder,
        work: &mut Work,
    ) -> Result<SymbolId> {
        let no_options = RuleOptions::default();
        let (options, span) = (site.options.unwrap_or(&no_options), &site.expression.span);
        let body = self.join(site.expression, 0, work)?.expr;
        let stop = options.stop.as_ref().map(|stop| self.join(stop, 0, work)).transpose()?;
        let stop = stop.map(|stop| stop.expr);
        let manner = if options.is_lazy || stop.is_some() { Manner::Lazy } else { Manner::Greedy };
        let whole = Expr::concat([body.clone()].into_iter().chain(stop.clone()));
        let pattern = self.pattern(whole, manner, span, work)?;

        let halves = stop.map(|stop| -> Result<_> {
            Ok(Box::new(Halves {
                body: self.dfa(&body, false, span, work)?,
                stop: self.dfa(&stop, false, span, work)?,
                stop_text: dfa::literal(&stop).filter(|_| !options.is_suffix).map(str::to_owned),
                is_suffix: options.is_suffix,
                stop_capture: options.stop_capture.clone(),
            }))
        });
        let terminal = Terminal {
            pattern,
            scope: site.scope,
            halves: halves.transpose()?,
            capture: options.capture.clone(),
            max_tokens: options.max_tokens,
            may_end_early: options.may_end_anywhere || options.max_tokens.is_some(),
        };
        let is_plain = terminal.is_plain();
        if is_plain && let Some(&known) = self.plain.get(&(pattern, site.scope)) {
            return Ok(known);
        }
        let symbol = self.declare(site.name, terminal, builder)?;
        self.plain.extend(is_plain.then_some(((pattern, site.scope), symbol)));
        Ok(symbol)
    }
}

impl<'a, 'd> Collector<'a, 'd> {
    pub fn new(input: Input<'a, 'd>) -> Self {
        Self {
            input,
            terminals: Terminals::default(),
            classes: Classes::default(),
            named: FxHashMap::default(),
            patterns: FxHashMap::default(),
            substrings: FxHashMap::default(),
            plain: FxHashMap::default(),
        }
    }

    pub fn finish(mut self, work: &mut Work) -> Result<(Terminals, Alphabet)> {
        for scope in &self.input.definitions.scopes {
            let all = Expr::or(self.join_all(&scope.ignored, 0, work)?.0);
            let first = scope.ignored.first();
            let pattern = first.map(|first| self.pattern(all, Manner::Ignored, &first.span, work));
            self.terminals.ignored.push(pattern.transpose()?);
        }
        Ok((self.terminals, Alphabet::new(&self.classes, work)?))
    }

    /// The lexer reads no empty text, so a terminal that may be empty is an optional one.
    fn declare(
        &mut self,
        name: &str,
        terminal: Terminal,
        builder: &mut Builder,
    ) -> Result<SymbolId> {
        let Pattern { ref dfa, may_be_empty, .. } =
            self.terminals.patterns[terminal.pattern as usize];
        let first = self.classes.union(dfa.state(dfa.start).edges.iter().map(|edge| edge.0));
        let mut symbol = rules::stand_in(builder, name, first, false, None)?;
        let capture = terminal.capture.clone();
        self.terminals.by_symbol.insert(symbol, terminal);
        if may_be_empty {
            let empty = Part::symbol(rules::empty_rule(builder)?);
            let empty = rules::captured(builder, capture.as_deref(), empty)?;
            symbol = builder.shared(&Part::choice([Part::symbol(symbol), empty]))?;
        }
        Ok(symbol)
    }

    fn pattern(
        &mut self,
        expr: Expr,
        manner: Manner,
        span: &Span,
        work: &mut Work,
    ) -> Result<PatternId> {
        let key = (expr, manner);
        if let Some(&known) = self.patterns.get(&key) {
            return Ok(known);
        }
        let mut dfa = self.dfa(&key.0, manner == Manner::Lazy, span, work)?;
        let (id, may_be_empty) =
            (self.terminals.patterns.len() as PatternId, dfa.remove_empty_text());
        self.terminals.patterns.push(Pattern { dfa, manner, may_be_empty });
        self.patterns.insert(key, id);
        Ok(id)
    }

    fn dfa(&mut self, expr: &Expr, is_lazy: bool, span: &Span, work: &mut Work) -> Result<Dfa> {
        let dfa = match self.substrings.get(expr).filter(|_| !is_lazy) {
            Some(chunks) => {
                substrings::states(chunks, &mut self.classes, work).map(Dfa::from_states)
            }
            None => Dfa::new(expr, is_lazy, &mut self.classes, &self.input.options.limits, work),
        };
        dfa.map_err(|error| self.input.source.relocate(&error, span.clone()))
    }

    fn join(
        &mut self,
        expression: &Expression<'a>,
        depth: usize,
        work: &mut Work,
    ) -> Result<Joined> {
        let (span, source) = (&expression.span, self.input.source);
        let relocate = |error| source.relocate(&error, span.clone());
        source.at(span.start).check_depth(depth)?;
        let mut combine = |members: &[Expression<'a>], operator: &dyn Fn(Vec<Expr>) -> Expr| {
            let (exprs, size) = self.join_all(members, depth + 1, work)?;
            Result::Ok(Joined { expr: operator(exprs), size })
        };
        let only = std::slice::from_ref;
        let joined = match &expression.form {
            Form::Sequence(items) => combine(items, &Expr::concat)?,
            Form::Choice(branches) => combine(branches, &Expr::or)?,
            Form::And(members) => combine(members, &Expr::and)?,
            Form::Not(body) => combine(only(body), &|body| Expr::not(Expr::concat(body)))?,
            Form::Repeat(body, min, max) => {
                combine(only(body), &|body| Expr::repeat(Expr::concat(body), *min, *max))?
            }
            Form::Name(name, arguments) if name.is_terminal() && arguments.is_empty() => {
                self.named(*name, span, depth, work)?
            }
            Form::Quoted(quoted) => {
                let expr = regex::translate(*quoted, source.nesting, work).map_err(relocate)?;
                Joined { expr, size: 1 + quoted.text.len() }
            }
            Form::Range(first, last) => {
                let range = character(*first).zip(character(*last)).filter(|(a, b)| a <= b);
                let message = "a range joins two characters, the lower one first";
                let range = range.ok_or_else(|| self.input.invalid(span, message))?;
                Joined { expr: Expr::class(CharSet::from_ranges([range])), size: 1 }
            }
            Form::Substrings(chunks) => {
                work.spend(16 * chunks.len() + self.substrings.len()).map_err(relocate)?;
                let known = self.substrings.iter().find(|(_, known)| *known == chunks);
                // Two equal expressions would be compared part by part, so there is only one.
                let expr = known.map_or_else(|| substrings::expr(chunks), |(expr, _)| expr.clone());
                self.substrings.insert(expr.clone(), chunks.clone());
                Joined { expr, size: chunks.len() }
            }
            _ => return Err(self.input.not_in_terminal(span)),
        };
        // A name shares its expression, so forty terminals that each double the last cost nothing
        // here. Comparing them would.
        work.spend_ticks(joined.size).map_err(relocate)?;
        Ok(joined)
    }

    /// The members' texts, and the sum of their sizes.
    fn join_all(
        &mut self,
        members: &[Expression<'a>],
        depth: usize,
        work: &mut Work,
    ) -> Result<(Vec<Expr>, usize)> {
        let (mut exprs, mut size) = (Vec::new(), 1);
        for member in members {
            let joined = self.join(member, depth, work)?;
            exprs.push(joined.expr);
            size += joined.size;
        }
        Ok((exprs, size))
    }

    fn named(
        &mut self,
        name: Name<'a>,
        span: &Span,
        depth: usize,
        work: &mut Work,
    ) -> Result<Joined> {
        let (name, body) = self.input.terminal(name, span)?;
        if let Some(known) = self.named.get(&name) {
            return known.clone().ok_or_else(|| self.input.contains_itself(name, span));
        }
        self.named.insert(name, None);
        let joined = self.join(body, depth + 1, work)?;
        self.named.insert(name, Some(joined.clone()));
        Ok(joined)
    }
}

fn character(quoted: Quoted<'_>) -> Option<char> {
    regex::string(quoted.text).filter(|_| !quoted.is_regex)?.parse().ok()
}
