//! Joins the definition of a terminal into one Python regex.
//!
//! Lark joins the pieces as text and tries the widest alternative first. Both affect where a
//! terminal ends, so both are done the same way here.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::literal::Literal;
use super::pattern::Pattern;
use crate::base::error::Result;
use crate::base::source::Span;
use crate::base::work::Work;
use crate::frontend::lark::rules::Input;
use crate::frontend::lark::syntax::{Expression, Form, Name, Quoted};

pub(super) struct Joiner<'a, 'd> {
    input: Input<'a, 'd>,
    /// `None` while it is being joined.
    joined: FxHashMap<Name<'a>, Option<Literal>>,
}

impl<'a, 'd> Joiner<'a, 'd> {
    pub fn new(input: Input<'a, 'd>) -> Self {
        Self { input, joined: FxHashMap::default() }
    }

    fn literal(&self, quoted: Quoted<'_>, span: &Span) -> Result<Literal> {
        Literal::new(quoted).map_err(|error| self.input.source.relocate(&error, span.clone()))
    }

    pub fn pattern(&self, literal: &Literal, span: &Span, work: &mut Work) -> Result<Pattern> {
        Pattern::new(literal, self.input.source.nesting, work)
            .map_err(|error| self.input.source.relocate(&error, span.clone()))
    }

    pub fn join(
        &mut self,
        expression: &Expression<'a>,
        depth: usize,
        work: &mut Work,
    ) -> Result<Literal> {
        let span = &expression.span;
        self.input.source.at(span.start).check_depth(depth)?;
        let literal = match &expression.form {
            Form::Quoted(quoted) => {
                let literal = self.literal(*quoted, span)?;
                if literal.is_regex {
                    // Joined to others, a stray `)` might close their bracket.
                    self.pattern(&literal, span, work)?;
                }
                literal
            }
            Form::Range(first, last) => {
                let range = self.literal(*first, span)?.up_to(&self.literal(*last, span)?);
                let range = range
                    .ok_or_else(|| self.input.invalid(span, "a range joins two characters"))?;
                self.pattern(&range, span, work).map(|_| range)?
            }
            Form::Name(name, arguments) if name.is_terminal() && arguments.is_empty() => {
                self.named(*name, span, depth, work)?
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
            _ => return Err(self.input.not_in_terminal(span)),
        };
        work.spend_ticks(literal.value.len())
            .map_err(|error| self.input.source.relocate(&error, span.clone()))?;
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
        name: Name<'a>,
        span: &Span,
        depth: usize,
        work: &mut Work,
    ) -> Result<Literal> {
        let (name, body) = self.input.terminal(name, span)?;
        if let Some(known) = self.joined.get(&name) {
            return known.clone().ok_or_else(|| self.input.contains_itself(name, span));
        }
        self.joined.insert(name, None);
        let literal = self.join(body, depth + 1, work)?;
        self.joined.insert(name, Some(literal.clone()));
        Ok(literal)
    }
}
