//! Reads the right-hand side of a definition. From loosest to tightest, the operators are `|`,
//! `%if`, `&`, a sequence, a repeat and `~`.

use super::reader::{Reader, starts_name};
use super::{Expression, Form, Quoted};
use crate::base::error::{ErrorKind, Result};
use crate::frontend::lark::dialect::{self, Clue};
use crate::recognizer::network::tokens::TokenChoice;

impl<'a> Reader<'a, '_> {
    pub fn choice(&mut self, depth: usize, is_in_brackets: bool) -> Result<Expression<'a>> {
        self.source.check_depth(depth)?;
        let (start, mut branches) = (self.source.offset, Vec::new());
        loop {
            branches.push(self.branch(depth)?);
            let end = self.source;
            self.skip_lines();
            if !self.source.eat("|") {
                // Inside brackets a line break cannot end the definition.
                self.source = if is_in_brackets { self.source } else { end };
                return Ok(self.join(branches, Form::Choice, start));
            }
        }
    }

    fn branch(&mut self, depth: usize) -> Result<Expression<'a>> {
        let (start, mut members) = (self.source.offset, vec![self.sequence(depth)?]);
        while self.eat("&") {
            self.note(Clue::NeedsLlguidance, "`&`", self.source.offset - 1);
            members.push(self.sequence(depth)?);
        }
        let branch = self.join(members, Form::And, start);
        if self.eat("->") {
            self.name()?;
        }
        if !self.eat("%if") {
            return Ok(branch);
        }
        self.note(Clue::NeedsLlguidance, "`%if`", self.source.offset - "%if".len());
        let requirement = self.requirement(depth)?;
        Ok(self.expression(Form::If(branch.into(), requirement), start))
    }

    fn sequence(&mut self, depth: usize) -> Result<Expression<'a>> {
        let (start, mut items) = (self.source.offset, Vec::new());
        loop {
            self.source.count_item()?;
            self.skip_space();
            let next = self.source.peek();
            if next.is_none_or(|next| "\r\n|)]}-&".contains(next))
                || self.source.rest().starts_with("%if")
            {
                return Ok(self.join(items, Form::Sequence, start));
            }
            items.push(self.repeat(depth)?);
        }
    }

    fn join(
        &self,
        mut members: Vec<Expression<'a>>,
        form: fn(Vec<Expression<'a>>) -> Form<'a>,
        start: usize,
    ) -> Expression<'a> {
        match members.len() {
            1 => members.remove(0),
            _ => self.expression(form(members), start),
        }
    }

    fn repeat(&mut self, depth: usize) -> Result<Expression<'a>> {
        let (start, body) = (self.source.offset, self.atom(depth)?);
        self.skip_space();
        // `A ~3` repeats `A`, while `A ~B` goes on with the complement of `B`.
        let after_tilde = self.source.rest().strip_prefix('~').unwrap_or_default();
        let has_count = after_tilde.trim_start().starts_with(|c: char| c.is_ascii_digit());
        let (min, max) = match () {
            () if self.eat("*") => (0, None),
            () if self.eat("+") => (1, None),
            () if self.eat("?") => (0, Some(1)),
            () if self.eat("{") => {
                self.note(Clue::Extension, "a count in braces", start);
                self.source.counts()?
            }
            () if has_count && self.eat("~") => {
                let min = self.count()?;
                let max = if self.eat("..") { self.count()? } else { min };
                self.source.ordered(min, Some(max), start)?
            }
            () => return Ok(body),
        };
        Ok(self.expression(Form::Repeat(body.into(), min, max), start))
    }

    pub fn atom(&mut self, depth: usize) -> Result<Expression<'a>> {
        self.source.check_depth(depth)?;
        self.skip_space();
        let start = self.source.offset;
        let form = match self.source.peek() {
            _ if self.source.eat("(") => {
                let group = self.choice(depth + 1, true)?;
                return self.expect(")").map(|()| group);
            }
            _ if self.source.eat("[") => {
                let group = self.choice(depth + 1, true)?;
                self.expect("]").map(|()| Form::Repeat(group.into(), 0, Some(1)))?
            }
            _ if self.source.eat("~") => {
                self.note(Clue::NeedsLlguidance, "`~` before a terminal", start);
                Form::Not(self.atom(depth + 1)?.into())
            }
            Some('%') => return self.inline_directive(depth),
            Some('@') => self.supplied_grammar(depth)?,
            Some('<') => {
                self.note(Clue::Extension, "a token", start);
                Form::Token(TokenChoice::read(&mut self.source)?)
            }
            Some('"' | '/') => self.quoted_or_range()?,
            Some(first) if starts_name(first) => self.reference(depth)?,
            _ => {
                return Err(self
                    .source
                    .expected("a name, a string, a regex, a token or a bracket"));
            }
        };
        Ok(self.expression(form, start))
    }

    fn reference(&mut self, depth: usize) -> Result<Form<'a>> {
        let ((name, span), mut ahead) = (self.name()?, self.source);
        ahead.take_while(|character| character == ' ');
        if ahead.eat("::") {
            self.source = ahead;
            self.note(Clue::NeedsLlguidance, "a parametric rule", span.start);
            return Ok(Form::Parametric(name, self.value()?));
        }
        let is_count =
            |rest: &str| rest.trim_start().starts_with(|c: char| c.is_numeric() || c == ',');
        if !ahead.eat("{") || is_count(ahead.rest()) {
            return Ok(Form::Name(name, Vec::new()));
        }
        self.source = ahead;
        Ok(Form::Name(name, self.list("}", |reader| reader.atom(depth + 1))?))
    }

    fn quoted_or_range(&mut self) -> Result<Form<'a>> {
        let (first, end) = (self.quoted()?, self.source);
        if self.eat("..") {
            return Ok(Form::Range(first, self.quoted()?));
        }
        self.source = end;
        Ok(Form::Quoted(first))
    }

    pub fn quoted(&mut self) -> Result<Quoted<'a>> {
        self.skip_space();
        let start = self.source.offset;
        let is_regex = self.source.peek() == Some('/');
        let delimiter = if is_regex { "/" } else { "\"" };
        self.source.expect(delimiter)?;
        while !self.source.rest().starts_with(delimiter) {
            self.source.eat("\\");
            self.source.take().ok_or_else(|| self.source.unclosed(start))?;
        }
        let text = self.source.since(start + 1);
        self.source.take();
        let flags = match is_regex {
            true => self.source.take_while(|flag| "imsux".contains(flag)),
            false if self.source.eat("i") => "i",
            false => "",
        };
        if text.contains('\n') && !flags.contains('x') {
            return Err(self.source.unclosed(start));
        }
        if flags.len() > "imsux".len() {
            let span = start..self.source.offset;
            return Err(self.source.error(ErrorKind::Syntax, span, "a flag is repeated"));
        }
        let quoted = Quoted { text, is_regex, flags };
        if !self.file.is_library {
            self.work.spend_ticks(4 * text.len())?;
            for (clue, what) in dialect::clues_in(quoted, self.source.nesting) {
                self.note(clue, what, start);
            }
        }
        Ok(quoted)
    }
}
