//! The structure of an ECMA-262 pattern: alternatives, groups and quantifiers.
//!
//! A pattern that is valid under the `u` flag has that meaning. Beyond it, the web-compatibility
//! forms of Annex B and a few spellings from other dialects are read where only one meaning is
//! plausible; `docs/regex.md` lists them.

mod characters;

use std::ops::Range;

use super::tree::{Lookaround, Tree};
use super::{classes, malformed, too_deep};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::language::CharSet;

pub(super) fn parse(pattern: &str, nesting: usize, work: &mut Work) -> Result<Tree> {
    let mut parser = Parser { pattern, at: 0, flags: Flags::default(), nesting, work };
    let tree = parser.alternatives(0)?;
    if parser.at < pattern.len() {
        return Err(malformed("this `)` closes no group", parser.at..parser.at + 1));
    }
    Ok(tree)
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    multiline: bool,
    dot_all: bool,
}

struct Parser<'a> {
    pattern: &'a str,
    at: usize,
    flags: Flags,
    nesting: usize,
    work: &'a mut Work,
}

/// What an opening parenthesis starts.
enum Opening {
    Group,
    Lookaround(Lookaround),
    /// `(?i)`, which is complete and changes the rest of the enclosing group.
    Flags,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.pattern[self.at..]
    }

    fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    fn next(&mut self) -> Option<char> {
        self.peek().inspect(|character| self.at += character.len_utf8())
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    fn eat_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|character| !wanted(character)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn since(&self, start: usize) -> Range<usize> {
        start..self.at
    }

    fn alternatives(&mut self, depth: usize) -> Result<Tree> {
        let (mut branches, mut items) = (Vec::new(), Vec::new());
        loop {
            if matches!(self.peek(), None | Some('|' | ')')) {
                let only = if items.len() == 1 { items.pop() } else { None };
                branches.push(only.unwrap_or_else(|| Tree::Sequence(std::mem::take(&mut items))));
                if !self.eat("|") {
                    return Ok(Tree::choice(branches));
                }
                continue;
            }
            let atom = if self.peek() == Some('(') { self.group(depth)? } else { self.atom()? };
            self.quantified(atom)?.append_to(&mut items);
        }
    }

    fn group(&mut self, depth: usize) -> Result<Tree> {
        let (start, outer_flags) = (self.at, self.flags);
        if depth >= self.nesting {
            return Err(too_deep(self.nesting, start..start + 1));
        }
        let opening = self.opening()?;
        if matches!(opening, Opening::Flags) {
            return Ok(Tree::EMPTY);
        }
        let body = self.alternatives(depth + 1)?;
        if !self.eat(")") {
            return Err(malformed("this group is never closed", start..start + 1));
        }
        self.flags = outer_flags;
        Ok(if let Opening::Lookaround(kind) = opening { kind.around(body) } else { body })
    }

    fn opening(&mut self) -> Result<Opening> {
        let start = self.at;
        if let Some((lookaround, length)) = Lookaround::opening(self.rest()) {
            self.at += length;
            return Ok(Opening::Lookaround(lookaround));
        }
        self.at += 1;
        if !self.eat("?") || self.eat(":") {
            Ok(Opening::Group)
        } else if self.eat("P=") {
            Err(super::backreference(self.since(start)))
        } else if self.eat("<") || self.eat("P<") {
            let name = self.eat_while(|c| c.is_alphanumeric() || "_$\\{}".contains(c) || c > '~');
            if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) || !self.eat(">") {
                return Err(malformed("a group's name must be an identifier", self.since(start)));
            }
            Ok(Opening::Group)
        } else {
            self.modifiers(start)
        }
    }

    fn modifiers(&mut self, start: usize) -> Result<Opening> {
        let (mut enable, mut any) = (true, false);
        loop {
            match self.next() {
                Some('i') => self.flags.ignore_case = enable,
                Some('m') => self.flags.multiline = enable,
                Some('s') => self.flags.dot_all = enable,
                Some('-') if enable => {
                    enable = false;
                    continue;
                }
                Some(':') if any => return Ok(Opening::Group),
                Some(')') if any => return Ok(Opening::Flags),
                _ => {
                    return Err(malformed("unknown kind of group", self.since(start))
                        .with_help("after `(?` comes `:`, a lookaround, `<name>` or flags"));
                }
            }
            any = true;
        }
    }

    fn atom(&mut self) -> Result<Tree> {
        let start = self.at;
        // With nothing before it, Python's `{,3}` can only be text.
        if !self.rest().starts_with("{,") && self.quantifier()?.is_some() {
            return Err(malformed("there is nothing here to repeat", self.since(start))
                .with_help("put a backslash before the character to match it literally"));
        }
        Ok(match self.next().expect("the caller saw a character") {
            '^' if self.flags.multiline => Tree::line_start(&line_breaks()),
            '$' if self.flags.multiline => Tree::line_end(&line_breaks()),
            '^' => Tree::Start,
            '$' => Tree::End,
            '.' if self.flags.dot_all => Tree::Class(CharSet::any()),
            '.' => Tree::Class(line_breaks().complement()),
            '[' => Tree::Class(self.class(start)?),
            '\\' if self.eat("A") => Tree::Start,
            '\\' if self.eat("z") || self.eat("Z") => Tree::End,
            '\\' if self.eat("b") => self.boundary(false)?,
            '\\' if self.eat("B") => self.boundary(true)?,
            '\\' => self.escaped_atom(start)?,
            character => self.literal(character)?,
        })
    }

    fn boundary(&mut self, negated: bool) -> Result<Tree> {
        if !self.flags.ignore_case {
            return Ok(Tree::AsciiBoundary { negated });
        }
        // Folding adds two word characters, U+017F and U+212A.
        Ok(Tree::boundary(&self.folded(classes::ascii_word())?, negated))
    }

    fn quantified(&mut self, atom: Tree) -> Result<Tree> {
        let Some((min, max)) = self.quantifier()? else { return Ok(atom) };
        self.eat("?");
        let start = self.at;
        if self.eat("+") {
            return Err(malformed("ECMA-262 has no possessive quantifiers", self.since(start))
                .with_help("remove the `+`, or put a group around what it should repeat"));
        }
        // A second quantifier has one plausible meaning, and validators built on Rust give it that.
        let Some((outer_min, outer_max)) = self.quantifier()? else {
            return Ok(atom.repeat(min, max));
        };
        self.eat("?");
        Ok(atom.repeat(min, max).repeat(outer_min, outer_max))
    }

    fn quantifier(&mut self) -> Result<Option<(u32, Option<u32>)>> {
        let bounds = match self.peek() {
            Some('*') => (0, None),
            Some('+') => (1, None),
            Some('?') => (0, Some(1)),
            Some('{') => return self.counted(),
            _ => return Ok(None),
        };
        self.at += 1;
        Ok(Some(bounds))
    }

    /// `{m}`, `{m,}`, `{m,n}` or Python's `{,n}`. Any other brace is a literal, and is left unread.
    fn counted(&mut self) -> Result<Option<(u32, Option<u32>)>> {
        let start = self.at;
        self.at += 1;
        let min = self.eat_while(|c| c.is_ascii_digit());
        let max = if self.eat(",") { self.eat_while(|c| c.is_ascii_digit()) } else { min };
        if (min.is_empty() && max.is_empty()) || !self.eat("}") {
            self.at = start;
            return Ok(None);
        }
        let count = |digits: &str| {
            digits.parse::<u32>().map_err(|_| {
                Error::new(ErrorKind::Limit, "this count is too large").with_span(self.since(start))
            })
        };
        let min = if min.is_empty() { 0 } else { count(min)? };
        let max = (!max.is_empty()).then(|| count(max)).transpose()?;
        if max.is_some_and(|max| max < min) {
            return Err(malformed("the minimum exceeds the maximum", self.since(start)));
        }
        Ok(Some((min, max)))
    }
}

fn line_breaks() -> CharSet {
    CharSet::from_ranges([('\n', '\n'), ('\r', '\r'), ('\u{2028}', '\u{2029}')])
}
