//! Reads the directives: those that take a line, and those that stand inside a definition.

use serde_json::{Map, Value};

use super::reader::{Change, DEPTH_OF_A_GRAMMAR, Reader, starts_name};
use super::{Expression, Form, Name};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::suggest::suggest;
use crate::frontend::lark::dialect::Clue;
use crate::frontend::lark::llguidance::substrings;

impl<'a> Reader<'a, '_> {
    pub fn directive(&mut self, depth: usize) -> Result<()> {
        let start = self.source.offset;
        self.source.take();
        let directive = self.source.take_while(starts_name);
        self.current = self.source.since(start);
        match directive {
            "ignore" => {
                let ignored = self.choice(depth, false)?;
                // As in lark, an import takes definitions and leaves the rest.
                if self.open_modules.is_empty() {
                    self.definitions.scopes[self.file.scope].ignored.push(ignored);
                }
                Ok(())
            }
            "import" => self.import(depth),
            "override" | "extend" => {
                self.note(Clue::NeedsLark, "`%override` or `%extend`", start);
                let change = if directive == "extend" { Change::Extend } else { Change::Override };
                self.definition(change, depth)
            }
            "declare" => {
                self.note(Clue::NeedsLark, "`%declare`", start);
                while let Ok((name, span)) = self.name() {
                    self.source.count_item()?;
                    self.define(name, span, self.blank_definition(), Change::New)?;
                }
                Ok(())
            }
            "llguidance" => {
                self.note(Clue::NeedsLlguidance, "`%llguidance`", start);
                self.grammar_options(start)
            }
            _ => {
                let known = ["ignore", "import", "override", "extend", "declare", "llguidance"];
                Err(self.unknown_directive(start, &known))
            }
        }
    }

    pub fn inline_directive(&mut self, depth: usize) -> Result<Expression<'a>> {
        let start = self.source.offset;
        self.source.take();
        let form = match self.source.take_while(starts_name) {
            "json" => {
                self.note(Clue::Extension, "`%json`", start);
                let schema = self.json_text()?;
                return Ok(self.expression(Form::Json(schema), self.source.offset - schema.len()));
            }
            "regex" => {
                self.note(Clue::NeedsLlguidance, "`%regex`", start);
                Form::Substrings(self.chunks(start)?)
            }
            "lark" => {
                self.note(Clue::NeedsLlguidance, "`%lark`", start);
                self.skip_lines();
                self.source.expect("{")?;
                let nested = self.nested_file();
                let name = Name { namespace: nested.namespace, ..Name::START };
                let outer = (std::mem::replace(&mut self.file, nested), self.current);
                self.lines(depth + DEPTH_OF_A_GRAMMAR)?;
                (self.file, self.current) = outer;
                self.source.expect("}").map(|()| Form::Name(name, Vec::new()))?
            }
            _ => return Err(self.unknown_directive(start, &["json", "regex", "lark", "if"])),
        };
        Ok(self.expression(form, start))
    }

    fn unknown_directive(&self, start: usize, known: &[&str]) -> Error {
        let (span, message) = (start..self.source.offset, "there is no such directive");
        let error = self.source.error(ErrorKind::Syntax, span, message);
        suggest(error, self.source.since(start + 1), known.iter().copied())
    }

    fn grammar_options(&mut self, start: usize) -> Result<()> {
        for (key, value) in self.json_object()? {
            let is_set = value.as_bool();
            let is_set = is_set
                .ok_or_else(|| self.invalid(start, &format!("`{key}` must be true or false")));
            match key.as_str() {
                // A mask never forces one tokenisation, whatever this says.
                "no_forcing" => drop(is_set?),
                "allow_initial_skip" => self.definitions.allows_initial_skip |= is_set?,
                "ignore_once" => self.definitions.scopes[self.file.scope].ignores_once = is_set?,
                "allow_invalid_utf8" if !is_set.clone()? => {}
                "allow_invalid_utf8" => {
                    let error = self.unsupported(start, "`allow_invalid_utf8`");
                    return Err(error.with_help("remove it: every output is valid UTF-8"));
                }
                _ => self.warn(format!("`{key}` is not an option, and is ignored")),
            }
        }
        Ok(())
    }

    /// The argument of `%regex`, as the chunks that a substring is made of.
    fn chunks(&mut self, start: usize) -> Result<Vec<String>> {
        let fields = Vec::from_iter(self.json_object()?);
        let chunks = match fields.as_slice() {
            [(key, Value::String(text))] if key == "substring_words" => {
                Some(substrings::words(text).map(str::to_owned).collect())
            }
            [(key, Value::String(text))] if key == "substring_chars" => {
                Some(text.chars().map(String::from).collect())
            }
            [(key, Value::Array(chunks))] if key == "substring_chunks" => {
                chunks.iter().map(|chunk| chunk.as_str().map(str::to_owned)).collect()
            }
            _ => None,
        };
        let message = "`%regex` takes one field: a string in `substring_words` or \
                       `substring_chars`, or a list of strings in `substring_chunks`";
        chunks.ok_or_else(|| self.invalid(start, message))
    }

    fn json_object(&mut self) -> Result<Map<String, Value>> {
        let text = self.json_text()?;
        let span = self.source.offset - text.len()..self.source.offset;
        self.work.spend(text.len()).map_err(|error| self.source.relocate(&error, span.clone()))?;
        serde_json::from_str(text).map_err(|error| {
            self.source.error(ErrorKind::Syntax, span, &format!("in this JSON, {error}"))
        })
    }

    /// Finds where a JSON object ends. Its own reader reports whatever is wrong inside it.
    fn json_text(&mut self) -> Result<&'a str> {
        self.source.take_while(char::is_whitespace);
        let start = self.source.offset;
        if self.source.eat("true") || self.source.eat("false") {
            return Ok(self.source.since(start));
        }
        self.source.expect("{")?;
        let (mut depth, mut in_string) = (1_usize, false);
        while depth > 0 {
            match self.source.take() {
                None => return Err(self.source.unclosed(start)),
                Some('\\') => drop(self.source.take()),
                Some('"') => in_string = !in_string,
                Some('{') if !in_string => depth += 1,
                Some('}') if !in_string => depth -= 1,
                Some(_) => {}
            }
        }
        Ok(self.source.since(start))
    }
}
