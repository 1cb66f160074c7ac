//! Reads GBNF, the grammar format of llama.cpp, and XGrammar's EBNF, which extends it. The start
//! rule is `root`.
//!
//! A rule ends where the next one starts. That accepts every layout that either engine does.

mod characters;
mod macros;
mod options;

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use self::options::RuleOptions;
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
    let source = Source::new(text, limits)?;
    let mut reader = Reader {
        source,
        builder: Builder::new(*limits),
        defined: defined_names(source),
        rules: FxHashMap::default(),
        tokens: FxHashMap::default(),
        current_rule: "",
    };
    skip_space(&mut reader.source);
    while reader.source.peek().is_some() {
        reader.rule()?;
    }
    reader.finish().map(ContextFree::grammar)
}

struct Rule {
    symbol: SymbolId,
    first_use: Span,
    body: Option<Part>,
    options: Option<RuleOptions>,
}

struct Reader<'a> {
    source: Source<'a>,
    builder: Builder,
    /// The names that lines start with and define.
    defined: FxHashSet<&'a str>,
    rules: FxHashMap<&'a str, Rule>,
    /// By their spelling.
    tokens: FxHashMap<&'a str, SymbolId>,
    current_rule: &'a str,
}

fn is_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}

fn is_dotted_name(character: char) -> bool {
    is_name(character) || character == '.'
}

fn skip_space(source: &mut Source<'_>) {
    source.take_while(char::is_whitespace);
    while source.eat("#") {
        source.take_while(|character| !matches!(character, '\r' | '\n'));
        source.take_while(char::is_whitespace);
    }
}

/// Whether `::=` comes next, perhaps after a rule's options.
fn is_definition(mut source: Source<'_>) -> bool {
    if source.eat("[") {
        source.take_while(|character| !matches!(character, ']' | '\r' | '\n'));
        source.eat("]");
    }
    source.rest().trim_start().starts_with("::=")
}

/// The two engines read some texts differently. `a.b` is one name to XGrammar, and to llama.cpp it
/// is `a`, any character and `b`. `Token(x)` is a macro, or else a rule and a group. What the
/// grammar defines settles which is meant.
fn defined_names(mut source: Source<'_>) -> FxHashSet<&str> {
    let mut names = FxHashSet::default();
    while source.peek().is_some() {
        source.take_while(char::is_whitespace);
        let name = source.take_while(is_dotted_name);
        if is_definition(source) {
            names.insert(name);
        }
        source.take_while(|character| !matches!(character, '\r' | '\n'));
    }
    names
}

impl<'a> Reader<'a> {
    /// Moves `source` past a name, which may be empty.
    fn take_name(&self, source: &mut Source<'a>) -> &'a str {
        let mut ahead = *source;
        // No name is this long, and a long run of dots must not be scanned again at each one.
        const LONGEST_DOTTED: usize = 1024;
        let rest = ahead.rest().bytes().take(LONGEST_DOTTED);
        let dotted = &ahead.rest()[..rest.take_while(|&byte| is_dotted_name(byte.into())).count()];
        let name = ahead.take_while(is_name);
        let name =
            if dotted.len() > name.len() && self.defined.contains(dotted) { dotted } else { name };
        source.offset += name.len();
        name
    }

    /// Reads a name, and gives its rule, which need not be defined yet.
    fn named_rule(&mut self) -> Result<(&'a str, &mut Rule)> {
        let (start, mut after) = (self.source.offset, self.source);
        let name = self.take_name(&mut after);
        if name.is_empty() {
            return Err(self.source.expected("a rule's name"));
        }
        self.source = after;
        let rule = match self.rules.entry(name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let (symbol, first_use) = (self.builder.rule(name)?, start..self.source.offset);
                entry.insert(Rule { symbol, first_use, body: None, options: None })
            }
        };
        Ok((name, rule))
    }

    fn rule(&mut self) -> Result<()> {
        let (name, _) = self.named_rule()?;
        self.current_rule = name;
        let options = self.source.rest().starts_with('[').then(|| self.options()).transpose()?;
        skip_space(&mut self.source);
        self.source.expect("::=")?;
        let body = self.choice(0)?;
        let rule = self.rules.get_mut(name).expect("reading its name added it");
        rule.options = options;
        if rule.body.replace(body).is_some() {
            self.warn("this rule is defined again; only the last definition counts");
        }
        Ok(())
    }

    fn warn(&mut self, message: &str) {
        self.builder.warnings.push(Warning::new(self.current_rule, message));
    }

    fn at_next_rule(&self) -> bool {
        let mut ahead = self.source;
        !self.take_name(&mut ahead).is_empty() && is_definition(ahead)
    }

    fn choice(&mut self, depth: usize) -> Result<Part> {
        self.source.check_depth(depth)?;
        let (mut branches, mut parts) = (Vec::new(), Vec::new());
        loop {
            self.source.count_item()?;
            skip_space(&mut self.source);
            if matches!(self.source.peek(), None | Some('|' | ')')) || self.at_next_rule() {
                branches.push(Part::sequence(std::mem::take(&mut parts)));
                if !self.source.eat("|") {
                    return Ok(Part::choice(branches));
                }
            } else if self.source.eat("(=") {
                // XGrammar's lookahead only tells its own masks what follows the rule anyway.
                self.group(depth)?;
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
            skip_space(&mut self.source);
            part = match self.source.peek() {
                _ if self.source.eat("{") => self.counted(part)?,
                _ if self.source.eat("*") => part.star(),
                _ if self.source.eat("+") => part.repeat(1, None),
                _ if self.source.eat("?") => part.optional(),
                _ => return Ok(part),
            };
        }
    }

    /// Reads the rest of `{2,5}`. XGrammar prints `{2,}` as `{2, -1}`.
    fn counted(&mut self, part: Part) -> Result<Part> {
        let mut ahead = self.source;
        if let Some(min) = ahead.number()?
            && (ahead.eat(", -1}") || ahead.eat(",-1}"))
        {
            self.source = ahead;
            return Ok(part.repeat(min, None));
        }
        let (min, max) = self.source.counts()?;
        Ok(part.repeat(min, max))
    }

    // Apart from `choice`, so that nesting takes little stack.
    #[inline(never)]
    fn atom(&mut self) -> Result<Part> {
        let mut ahead = self.source;
        let name = self.take_name(&mut ahead);
        if !name.is_empty() {
            if ahead.eat("(") && macros::NAMES.contains(&name) && !self.defined.contains(name) {
                let start = std::mem::replace(&mut self.source, ahead).offset;
                return self.macro_call(name, start);
            }
            return Ok(Part::symbol(self.named_rule()?.1.symbol));
        }
        match self.source.peek() {
            _ if self.source.eat(".") => Ok(Part::class(CharSet::any())),
            Some('"') => self.literal(),
            Some('[') => characters::class(&mut self.source).map(Part::class),
            Some('<' | '!') => self.token(),
            _ => Err(self.source.expected("a literal, a class, a token, a rule or `(`")),
        }
    }

    fn literal(&mut self) -> Result<Part> {
        let Some(text) = characters::literal(&mut self.source)? else {
            self.warn("a literal has a code point that no text can hold, so it matches nothing");
            return Ok(Part::class(CharSet::default()));
        };
        // As in llama.cpp and XGrammar, `"[TOOL_CALLS]"` takes the special token of that name. A
        // single character stays plain, so that a choice of them can become one class.
        Ok(if text.chars().nth(1).is_some() { Part::marker(&text) } else { Part::text(&text) })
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

    fn finish(self) -> Result<Network> {
        let Reader { source, mut builder, rules, .. } = self;
        let defined = rules.iter().filter(|(_, rule)| rule.body.is_some()).map(|(name, _)| *name);
        let undefined = rules.iter().filter(|(_, rule)| rule.body.is_none());
        if let Some((name, rule)) = undefined.min_by_key(|(_, rule)| rule.first_use.start) {
            return Err(source.undefined(name, rule.first_use.clone(), defined));
        }
        let Some(root) = rules.get("root").map(|rule| rule.symbol) else {
            let error = source.error(ErrorKind::Invalid, 0..0, "there is no `root` rule");
            return Err(error.with_help("name the rule that matches the whole output `root`"));
        };
        let mut rules = Vec::from_iter(rules);
        rules.sort_by_key(|(_, rule)| rule.symbol);
        let (mut bodies, mut with_options) = (Vec::new(), Vec::new());
        for (name, Rule { mut symbol, body, options, .. }) in rules {
            // The body of a rule with options goes under another symbol, which nothing calls.
            // Otherwise it would be lifted into the rule's users without them.
            if let Some(options) = options {
                with_options.push((name, symbol, options, bodies.len()));
                symbol = builder.rule("")?;
            }
            bodies.extend(body.map(|body| (symbol, body)));
        }
        lift(&mut bodies);
        for (name, symbol, options, index) in with_options {
            let body = options.apply(name, &bodies[index].1, &mut builder);
            bodies[index] = (symbol, body.map_err(|e| source.relocate(&e, options.span.clone()))?);
        }
        for (symbol, body) in &bodies {
            builder.define(*symbol, body)?;
        }
        builder.finish(root)
    }
}
