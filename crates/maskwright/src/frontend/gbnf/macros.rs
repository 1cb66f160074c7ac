//! XGrammar's macros. It prints them in the EBNF of its schemas and structural tags, and vLLM
//! sends that text on.
//!
//! ```text
//! turn ::= TagDispatch(("<call>", call), loop_after_dispatch=true, excludes=("</turn>"))
//! slug ::= Regex("^[a-z]+$", json_string=true)
//! ```

use super::{Reader, characters, is_name, skip_space};
use crate::TokenId;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::suggest::suggest;
use crate::frontend::builder::AutomatonState;
use crate::frontend::builder::free_text::FreeText;
use crate::frontend::builder::part::Part;
use crate::frontend::regex;
use crate::language::{CharSet, Expr};
use crate::recognizer::network::SymbolId;
use crate::recognizer::network::tokens::TokenChoice;

pub(super) const NAMES: [&str; 6] =
    ["Token", "ExcludeToken", "Regex", "Substring", "TagDispatch", "TokenTagDispatch"];

enum Value {
    Text(String),
    Number(u32),
    Flag(bool),
    Rule(SymbolId),
    Tuple(Vec<Value>),
}

#[derive(Default)]
struct Arguments<'a> {
    positional: Vec<Value>,
    named: Vec<(&'a str, Value)>,
}

impl Value {
    fn text(&self) -> Result<&str> {
        let Self::Text(text) = self else { return Err(expected("a string")) };
        Ok(text)
    }

    fn token_id(&self) -> Result<TokenId> {
        let Self::Number(id) = self else { return Err(expected("a token's id")) };
        Ok(*id)
    }

    /// A trigger and its rule.
    fn dispatch(&self) -> Result<(&Value, Part)> {
        match self {
            Self::Tuple(pair) if let [trigger, Self::Rule(rule)] = &pair[..] => {
                Ok((trigger, Part::symbol(*rule)))
            }
            _ => Err(expected("a trigger and a rule, in brackets")),
        }
    }
}

impl Arguments<'_> {
    fn expect_only(&self, known: &[&str]) -> Result<()> {
        let Some((name, _)) = self.named.iter().find(|(name, _)| !known.contains(name)) else {
            return Ok(());
        };
        let error = Error::new(ErrorKind::Unsupported, format!("the macro has no `{name}`"));
        Err(suggest(error, name, known.iter().copied()))
    }

    fn get(&self, name: &str) -> Option<&Value> {
        self.named.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    fn flag(&self, name: &str) -> Result<Option<bool>> {
        match self.get(name) {
            Some(Value::Flag(flag)) => Ok(Some(*flag)),
            Some(_) => Err(expected("`true` or `false`")),
            None => Ok(None),
        }
    }

    fn list(&self, name: &str) -> &[Value] {
        match self.get(name) {
            Some(Value::Tuple(values)) => values,
            other => other.map_or(&[], std::slice::from_ref),
        }
    }
}

fn expected(what: &str) -> Error {
    Error::new(ErrorKind::Invalid, format!("the macro expects {what}"))
}

impl<'a> Reader<'a> {
    /// Reads the rest of a macro that began at `start`, after its opening bracket.
    pub(super) fn macro_call(&mut self, name: &str, start: usize) -> Result<Part> {
        let arguments = self.arguments(0)?;
        let part = match name {
            "Regex" => self.regex(&arguments),
            "Substring" => self.substring(&arguments),
            "TagDispatch" => self.text_dispatch(&arguments),
            "TokenTagDispatch" => self.token_dispatch(&arguments),
            _ => (arguments.expect_only(&[]))
                .and_then(|()| self.one_token(&arguments.positional, name == "ExcludeToken")),
        };
        part.map_err(|error| self.source.relocate(&error, start..self.source.offset))
    }

    /// Up to and including the closing bracket.
    fn arguments(&mut self, depth: usize) -> Result<Arguments<'a>> {
        self.source.check_depth(depth)?;
        let mut arguments = Arguments::default();
        loop {
            self.source.count_item()?;
            skip_space(&mut self.source);
            if self.source.eat(")") {
                return Ok(arguments);
            }
            let mut ahead = self.source;
            let name = ahead.take_while(is_name);
            skip_space(&mut ahead);
            if depth == 0 && !name.is_empty() && ahead.eat("=") {
                self.source = ahead;
                arguments.named.push((name, self.value(depth)?));
            } else {
                arguments.positional.push(self.value(depth)?);
            }
            skip_space(&mut self.source);
            if !self.source.rest().starts_with(')') {
                self.source.expect(",")?;
            }
        }
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        skip_space(&mut self.source);
        if self.source.eat("(") {
            return Ok(Value::Tuple(self.arguments(depth + 1)?.positional));
        } else if self.source.peek() == Some('"') {
            return self.string().map(Value::Text);
        } else if let Some(number) = self.source.number()? {
            return Ok(Value::Number(number));
        }
        let mut ahead = self.source;
        if let Ok(flag) = self.take_name(&mut ahead).parse() {
            self.source = ahead;
            return Ok(Value::Flag(flag));
        }
        Ok(Value::Rule(self.named_rule()?.1.symbol))
    }

    /// A literal that is an argument, and so has to be a text.
    pub(super) fn string(&mut self) -> Result<String> {
        let start = self.source.offset;
        characters::literal(&mut self.source)?.ok_or_else(|| {
            let message = "this has a code point that is not a character";
            self.source.error(ErrorKind::Invalid, start..self.source.offset, message)
        })
    }

    fn one_token<'v>(
        &mut self,
        ids: impl IntoIterator<Item = &'v Value>,
        negated: bool,
    ) -> Result<Part> {
        let ids = ids.into_iter().map(|id| id.token_id().map(|id| id..=id));
        let choice =
            TokenChoice { ids: ids.collect::<Result<_>>()?, negated, ..Default::default() };
        self.builder.tokens(choice).map(Part::symbol)
    }

    fn regex(&mut self, arguments: &Arguments<'_>) -> Result<Part> {
        arguments.expect_only(&["json_string"])?;
        let [pattern] = &arguments.positional[..] else { return Err(expected("one pattern")) };
        let (pattern, limits) = (pattern.text()?, &self.builder.limits);
        let expr = if arguments.flag("json_string")? == Some(true) {
            // A schema's `pattern`. XGrammar leaves out the characters that JSON has to escape.
            let escaped = CharSet::from_ranges([('\0', '\x1F'), ('"', '"'), ('\\', '\\')]);
            let unescaped = Expr::repeat(Expr::class(escaped.complement()), 0, None);
            let (expr, work) = regex::ecma_and_work(&format!("^(?:{pattern})$"), limits);
            self.builder.work.spend(work)?;
            Expr::and([expr?, unescaped])
        } else {
            // XGrammar's `.` takes a line break too.
            let expr = regex::whole(&format!("(?s){pattern}"), limits)?;
            self.builder.work.spend(4 * pattern.len())?;
            expr
        };
        self.builder.regex(self.current_rule, &expr)
    }

    /// Any number of neighbouring chunks, or none.
    fn substring(&mut self, arguments: &Arguments<'_>) -> Result<Part> {
        arguments.expect_only(&[])?;
        let boundary = || AutomatonState { accepting: true, ..AutomatonState::default() };
        // State 0 jumps to each chunk's start. From there the states are one chain.
        let mut states = vec![boundary(), boundary()];
        for chunk in &arguments.positional {
            let mut last = states.len() - 1;
            states[0].jumps.push(last as u32);
            self.builder.reserve(states.len() + chunk.text()?.len())?;
            for character in chunk.text()?.chars() {
                let class = self.builder.class(CharSet::single(character), false);
                states[last].edges.push((class, last as u32 + 1));
                states.push(AutomatonState::default());
                last += 1;
            }
            states[last].accepting = true;
        }
        self.builder.automaton(self.current_rule, states).map(Part::symbol)
    }

    fn text_dispatch(&mut self, arguments: &Arguments<'_>) -> Result<Part> {
        let dispatches = arguments.positional.iter().map(Value::dispatch);
        let dispatches = dispatches.collect::<Result<Vec<_>>>()?;
        let triggers = dispatches.iter().map(|(trigger, _)| *trigger);
        let excluded = triggers.chain(arguments.list("excludes")).map(Value::text);
        let text =
            FreeText { excluded: &excluded.collect::<Result<Vec<_>>>()?, ..Default::default() };

        // This is a structural tag's free text, in which XGrammar takes special tokens.
        let outside = std::mem::replace(&mut self.builder.special_tokens_in_text, true);
        let mut rounds = Vec::new();
        for (trigger, rule) in dispatches {
            let before = trigger.text()?;
            let text = self.builder.free_text(self.current_rule, FreeText { before, ..text })?;
            rounds.push(Part::sequence([text, Part::marker(before), rule]));
        }
        let last_text = self.builder.free_text(self.current_rule, text)?;
        self.builder.special_tokens_in_text = outside;
        interleave(rounds, last_text, arguments)
    }

    fn token_dispatch(&mut self, arguments: &Arguments<'_>) -> Result<Part> {
        let dispatches = arguments.positional.iter().map(Value::dispatch);
        let dispatches = dispatches.collect::<Result<Vec<_>>>()?;
        let triggers = dispatches.iter().map(|(trigger, _)| *trigger);
        let any = self.one_token(triggers.chain(arguments.list("excludes")), true)?.star();
        let mut rounds = Vec::new();
        for (trigger, rule) in dispatches {
            rounds.push(Part::sequence([any.clone(), self.one_token([trigger], false)?, rule]));
        }
        interleave(rounds, any, arguments)
    }
}

/// Each of the `rounds` is free output, a trigger and its rule.
fn interleave(rounds: Vec<Part>, free: Part, arguments: &Arguments<'_>) -> Result<Part> {
    arguments.expect_only(&["loop_after_dispatch", "excludes"])?;
    Ok(match arguments.flag("loop_after_dispatch")? {
        _ if rounds.is_empty() => free,
        Some(false) => Part::choice(rounds.into_iter().chain([free])),
        _ => Part::sequence([Part::choice(rounds).star(), free]),
    })
}
