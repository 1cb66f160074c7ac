//! Joins the definition of a terminal into one Python regex.
//!
//! Lark joins the pieces as text and tries the widest alternative first. Both affect where a
//! terminal ends, so both are done the same way here.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::literal::Literal;
use super::pattern::Pattern;
use super::syntax::{Definitions, Expression, Form, is_terminal};
use crate::base::error::{ErrorKind, Result};
use crate::base::source::{Source, Span};
use crate::base::work::Work;

pub(super) struct Joiner<'a> {
    source: Source<'a>,
    definitions: &'a Definitions<'a>,
    /// `None` while it is being joined.
    joined: FxHashMap<&'a str, Option<Literal>>,
}

impl<'a> Joiner<'a> {
    pub fn new(source: Source<'a>, definitions: &'a Definitions<'a>) -> Self {
        Self { source, definitions, joined: FxHashMap::default() }
    }

    pub fn pattern(&self, literal: &Literal, span: &Span, work: &mut Work) -> Result<Pattern> {
        Pattern::new(literal, self.source.nesting, work)
            .map_err(|error| self.source.relocate(&error, span.clone()))
    }

    pub fn join(
        &mut self,
        expression: &Expression<'a>,
        depth: usize,
        work: &mut Work,
    ) -> Result<Literal> {
        let span = &expression.span;
        self.source.at(span.start).check_depth(depth)?;
        let literal = match &expression.form {
            Form::Literal(literal) => self.pattern(literal, span, work).map(|_| literal.clone())?,
            Form::Name(name, arguments) if is_terminal(name) && arguments.is_empty() => {
                self.named(name, span, depth, work)?
            }
            Form::Imported(name) => {
                Joiner::new(self.source, Definitions::common()).named(name, span, 0, work)?
            }
            Form::Name(..) | Form::Token(_) | Form::Json => {
                let message = "a terminal may hold only strings, regexes and other terminals";
                let error = self.source.error(ErrorKind::Invalid, span.clone(), message);
                return Err(error.with_help("make it a rule, with a name in lower case"));
            }
            Form::Sequence(items) => {
                let items =
                    items.iter().map(|item| Ok(self.join(item, depth + 1, work)?.to_regex()));
                Literal::regex(items.collect::<Result<_>>()?)
            }
            Form::Choice(branches) => self.choice(branches, depth, work)?,
            Form::Repeat(body, min, max) => {
                let body = self.join(body, depth + 1, work)?.to_regex();
                Literal::regex(match (min, max) {
                    (0, None) => format!("(?:{body})*"),
                    (1, None) => format!("(?:{body})+"),
                    (0, Some(1)) => format!("(?:{body})?"),
                    (min, None) => format!("(?:{body}){{{min},}}"),
                    (min, Some(max)) => format!("(?:{body}){{{min},{max}}}"),
                })
            }
        };
        work.spend_ticks(literal.value.len())
            .map_err(|error| self.source.relocate(&error, span.clone()))?;
        Ok(literal)
    }

    fn choice(
        &mut self,
        branches: &[Expression<'a>],
        depth: usize,
        work: &mut Work,
    ) -> Result<Literal> {
        let mut ranked = Vec::new();
        for branch in branches {
            let literal = self.join(branch, depth + 1, work)?;
            let (least, most) = self.pattern(&literal, &branch.span, work)?.widths();
            ranked
                .push((Reverse((most, least, literal.value.chars().count())), literal.to_regex()));
        }
        ranked.sort_by_key(|branch| branch.0);
        let branches: Vec<String> = ranked.into_iter().map(|branch| branch.1).collect();
        Ok(Literal::regex(format!("(?:{})", branches.join("|"))))
    }

    fn named(
        &mut self,
        name: &'a str,
        span: &Span,
        depth: usize,
        work: &mut Work,
    ) -> Result<Literal> {
        let source = self.source;
        let invalid = |message: String| source.error(ErrorKind::Invalid, span.clone(), &message);
        if let Some(known) = self.joined.get(name) {
            let error = || invalid(format!("`{name}` is a terminal, and cannot contain itself"));
            return known.clone().ok_or_else(|| error().with_help("make it a rule"));
        }
        let named = &self.definitions.named;
        let undefined = || source.undefined(name, span.clone(), named.keys().copied());
        let body = named.get(name).ok_or_else(undefined)?.body.as_ref();
        let body =
            body.ok_or_else(|| invalid(format!("`{name}` is declared, but matches no text")))?;
        self.joined.insert(name, None);
        let literal = self.join(body, depth + 1, work)?;
        self.joined.insert(name, Some(literal.clone()));
        Ok(literal)
    }
}
