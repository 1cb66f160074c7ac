//! Reads GBNF, the grammar format of llama.cpp. The start rule is `root`.
//!
//! A rule ends where the next one starts, which accepts every layout that
//! llama.cpp does, and a `|` at the start of a line too.

use rustc_hash::FxHashMap;

use super::builder::Builder;
use super::builder::lift::lift;
use super::builder::part::Part;
use crate::Grammar;
use crate::base::error::{ErrorKind, Result, Warning};
use crate::base::limits::Limits;
use crate::base::source::{Source, Span};
use crate::language::CharSet;
use crate::recognizer::earley::ContextFree;
use crate::recognizer::network::tokens::TokenChoice;
use crate::recognizer::network::{Network, SymbolId};

pub(crate) fn compile(text: &str, limits: &Limits) -> Result<Grammar> {
    read(text, limits).map(ContextFree::grammar)
}

fn read(text: &str, limits: &Limits) -> Result<Network> {
    let mut reader = Reader {
        source: Source::new(text, limits)?,
        builder: Builder::new(*limits),
        rules: FxHashMap::default(),
        tokens: FxHashMap::default(),
    };
    reader.skip_space();
    while reader.source.peek().is_some() {
        reader.rule()?;
    }
    let Reader { source, mut builder, rules, .. } = reader;
    let defined = || rules.iter().filter(|rule| rule.1.body.is_some()).map(|rule| *rule.0);
    let undefined = rules.iter().filter(|rule| rule.1.body.is_none());
    if let Some((name, rule)) = undefined.min_by_key(|rule| rule.1.first_use.start) {
        return Err(source.undefined(name, rule.first_use.clone(), defined()));
    }
    let Some(root) = rules.get("root").map(|rule| rule.symbol) else {
        let error = source.error(ErrorKind::Invalid, 0..0, "there is no `root` rule");
        return Err(error.with_help("name the rule that matches the whole output `root`"));
    };
    let mut bodies: Vec<_> =
        rules.into_values().filter_map(|r| Some((r.symbol, r.body?))).collect();
    bodies.sort_by_key(|rule| rule.0);
    lift(&mut bodies);
    for (symbol, body) in &bodies {
        builder.define(*symbol, body)?;
    }
    builder.finish(root)
}

struct Rule {
    symbol: SymbolId,
    first_use: Span,
    body: Option<Part>,
}

struct Reader<'a> {
    source: Source<'a>,
    builder: Builder,
    rules: FxHashMap<&'a str, Rule>,
    tokens: FxHashMap<&'a str, SymbolId>,
}

fn is_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}

impl<'a> Reader<'a> {
    fn skip_space(&mut self) {
        self.source.take_while(char::is_whitespace);
        while self.source.eat("#") {
            self.source.take_while(|character| !matches!(character, '\r' | '\n'));
            self.source.take_while(char::is_whitespace);
        }
    }

    fn name(&mut self) -> Result<(&'a str, &mut Rule)> {
        let start = self.source.offset;
        let name = self.source.take_while(is_name);
        if name.is_empty() {
            return Err(self.source.expected("a rule's name"));
        }
        let rule = match self.rules.entry(name) {
            std::collections::hash_map::Entry::Occupied(entry) => entry.into_mut(),
            std::collections::hash_map::Entry::Vacant(entry) => {
                let (symbol, first_use) = (self.builder.rule(name)?, start..self.source.offset);
                entry.insert(Rule { symbol, first_use, body: None })
            }
        };
        Ok((name, rule))
    }

    fn rule(&mut self) -> Result<()> {
        let (name, _) = self.name()?;
        self.skip_space();
        self.source.expect("::=")?;
        let body = self.choice(0)?;
        if self.rules.get_mut(name).and_then(|rule| rule.body.replace(body)).is_some() {
            let message = "this rule is defined again; only the last definition counts";
            self.builder.warnings.push(Warning::new(name, message));
        }
        Ok(())
    }

    fn at_next_rule(&self) -> bool {
        let mut ahead = self.source;
        let is_named = !ahead.take_while(is_name).is_empty();
        is_named && ahead.rest().trim_start().starts_with("::=")
    }

    fn choice(&mut self, depth: usize) -> Result<Part> {
        self.source.check_depth(depth)?;
        let (mut branches, mut parts) = (Vec::new(), Vec::new());
        loop {
            self.source.count_item()?;
            self.skip_space();
            if matches!(self.source.peek(), None | Some('|' | ')')) || self.at_next_rule() {
                branches.push(Part::sequence(std::mem::take(&mut parts)));
                if !self.source.eat("|") {
                    return Ok(Part::choice(branches));
                }
            } else {
                let atom = if self.source.eat("(") { self.group(depth)? } else { self.atom()? };
                parts.push(self.repeats(atom)?);
            }
        }
    }

    fn group(&mut self, depth: usize) -> Result<Part> {
        let part = self.choice(depth + 1)?;
        self.source.expect(")")?;
        Ok(part)
    }

    fn repeats(&mut self, mut part: Part) -> Result<Part> {
        loop {
            self.source.check_depth(part.depth() / 2)?;
            self.skip_space();
            let (min, max) = match self.source.peek() {
                _ if self.source.eat("{") => self.source.counts()?,
                _ if self.source.eat("*") => (0, None),
                _ if self.source.eat("+") => (1, None),
                _ if self.source.eat("?") => (0, Some(1)),
                _ => return Ok(part),
            };
            part = part.repeat(min, max);
        }
    }

    fn atom(&mut self) -> Result<Part> {
        match self.source.peek() {
            _ if self.source.eat(".") => Ok(Part::class(CharSet::any())),
            Some('"') => self.literal(),
            Some('[') => self.class(),
            Some('<' | '!') => self.token(),
            Some(character) if is_name(character) => Ok(Part::symbol(self.name()?.1.symbol)),
            _ => Err(self.source.expected("a literal, a class, a token, a rule or `(`")),
        }
    }

    fn literal(&mut self) -> Result<Part> {
        let (start, mut text) = (self.source.offset, String::new());
        self.source.take();
        while !self.source.eat("\"") {
            text.push(self.character(start)?);
        }
        // As in llama.cpp and XGrammar, `"[TOOL_CALLS]"` takes the special token of that name. A
        // single character stays plain, so that a choice of them can become one class.
        Ok(if text.chars().nth(1).is_some() { Part::marker(&text) } else { Part::text(&text) })
    }

    fn class(&mut self) -> Result<Part> {
        let (start, mut ranges) = (self.source.offset, Vec::new());
        self.source.take();
        let negated = self.source.eat("^");
        while !self.source.eat("]") {
            let (range_start, low) = (self.source.offset, self.character(start)?);
            let is_range = !self.source.rest().starts_with("-]") && self.source.eat("-");
            let high = if is_range { self.character(start)? } else { low };
            if high < low {
                let span = range_start..self.source.offset;
                return Err(self.source.error(
                    ErrorKind::Invalid,
                    span,
                    "the range runs backwards",
                ));
            }
            ranges.push((low, high));
        }
        let set = CharSet::from_ranges(ranges);
        Ok(Part::class(if negated { set.complement() } else { set }))
    }

    /// One character of the literal or class that was opened at `opened`.
    fn character(&mut self, opened: usize) -> Result<char> {
        let start = self.source.offset;
        let mut take = || self.source.take().ok_or_else(|| self.source.unclosed(opened));
        match take()? {
            '\\' => match take()? {
                'x' => self.source.hexadecimal(2),
                'u' => self.source.hexadecimal(4),
                'U' => self.source.hexadecimal(8),
                't' => Ok('\t'),
                'r' => Ok('\r'),
                'n' => Ok('\n'),
                escaped if escaped.is_ascii_punctuation() => Ok(escaped),
                _ => {
                    let span = start..self.source.offset;
                    Err(self.source.error(ErrorKind::Syntax, span, "GBNF has no such escape"))
                }
            },
            character => Ok(character),
        }
    }

    fn token(&mut self) -> Result<Part> {
        let start = self.source.offset;
        let negated = self.source.eat("!");
        let mut choice = TokenChoice::read(&mut self.source)?;
        choice.negated ^= negated;
        choice.reserves_all = true;
        let spelling = self.source.since(start);
        if !self.tokens.contains_key(spelling) {
            self.tokens.insert(spelling, self.builder.tokens(choice)?);
        }
        Ok(Part::symbol(self.tokens[spelling]))
    }
}
