//! Reads the text of a Lark grammar into its definitions, with no name resolved.

use rustc_hash::FxHashMap;

use super::literal::Literal;
use crate::Limits;
use crate::base::error::{Error, ErrorKind, Result, Warning};
use crate::base::source::{Source, Span};
use crate::base::suggest::suggest;
use crate::recognizer::network::tokens::TokenChoice;

#[derive(Clone, Debug)]
pub(super) struct Expression<'a> {
    pub form: Form<'a>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(super) enum Form<'a> {
    /// A rule or a terminal, or a template with its arguments.
    Name(&'a str, Vec<Expression<'a>>),
    /// A terminal of [`Definitions::common`].
    Imported(&'a str),
    Literal(Literal),
    Token(TokenChoice),
    /// A schema, which is the expression's span.
    Json,
    Sequence(Vec<Expression<'a>>),
    Choice(Vec<Expression<'a>>),
    Repeat(Box<Expression<'a>>, u32, Option<u32>),
}

#[derive(Debug)]
pub(super) struct Definition<'a> {
    pub parameters: Vec<&'a str>,
    /// `None` for a name that is only declared.
    pub body: Option<Expression<'a>>,
}

#[derive(Default, Debug)]
pub(super) struct Definitions<'a> {
    pub named: FxHashMap<&'a str, Definition<'a>>,
    pub ignored: Vec<Expression<'a>>,
    pub warnings: Vec<Warning>,
}

impl Definitions<'_> {
    pub fn common() -> &'static Definitions<'static> {
        static COMMON: std::sync::LazyLock<Definitions<'static>> = std::sync::LazyLock::new(|| {
            let source = Source::new(include_str!("common.lark"), &Limits::default());
            source.and_then(read).expect("the common terminals are well-formed")
        });
        &COMMON
    }
}

pub(super) fn is_terminal(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(|first: char| first.is_ascii_uppercase())
}

pub(super) fn read(source: Source<'_>) -> Result<Definitions<'_>> {
    let mut reader = Reader { source, definitions: Definitions::default(), current: "" };
    loop {
        reader.skip_lines();
        match reader.source.peek() {
            None => return Ok(reader.definitions),
            Some('%') => reader.directive()?,
            Some(_) => reader.definition(Change::New)?,
        }
        reader.skip_space();
        if !matches!(reader.source.peek(), None | Some('\r' | '\n')) {
            return Err(reader.source.expected("the end of the line"));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    New,
    Override,
    Extend,
}

struct Reader<'a> {
    source: Source<'a>,
    definitions: Definitions<'a>,
    /// The name that is being defined.
    current: &'a str,
}

impl<'a> Reader<'a> {
    /// Skips blanks, comments and escaped line breaks, up to the end of the line.
    fn skip_space(&mut self) {
        loop {
            self.source.take_while(|character| matches!(character, ' ' | '\t'));
            let mut ahead = self.source;
            if ahead.eat("//") || ahead.eat("#") {
                ahead.take_while(|character| character != '\n');
            } else if !ahead.eat("\\") || {
                ahead.take_while(|character| matches!(character, ' ' | '\r'));
                !ahead.eat("\n")
            } {
                return;
            }
            self.source = ahead;
        }
    }

    fn skip_lines(&mut self) {
        self.skip_space();
        while !self.source.take_while(char::is_whitespace).is_empty() {
            self.skip_space();
        }
    }

    fn eat(&mut self, expected: &str) -> bool {
        self.skip_space();
        self.source.eat(expected)
    }

    fn expect(&mut self, expected: &str) -> Result<()> {
        self.skip_space();
        self.source.expect(expected)
    }

    fn name(&mut self) -> Result<(&'a str, Span)> {
        self.skip_space();
        let start = self.source.offset;
        if !self.source.peek().is_some_and(starts_name) {
            return Err(self.source.expected("a name"));
        }
        let name = self.source.take_while(|c| starts_name(c) || c.is_ascii_digit());
        Ok((name, start..self.source.offset))
    }

    fn list<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            self.source.count_item()?;
            items.push(item(self)?);
        }
        self.expect(close).map(|()| items)
    }

    fn unsupported(&self, start: usize, what: &str) -> Error {
        let message = format!("{what} cannot be enforced");
        self.source.error(ErrorKind::Unsupported, start..self.source.offset, &message)
    }

    fn directive(&mut self) -> Result<()> {
        let start = self.source.offset;
        self.source.take();
        self.current = "%ignore";
        match self.source.take_while(starts_name) {
            "ignore" => self.choice(0).map(|ignored| self.definitions.ignored.push(ignored)),
            "import" => self.import(),
            "override" => self.definition(Change::Override),
            "extend" => self.definition(Change::Extend),
            "declare" => {
                while let Ok((name, span)) = self.name() {
                    self.source.count_item()?;
                    let declared = Definition { parameters: Vec::new(), body: None };
                    self.define(name, span, declared, Change::New)?;
                }
                Ok(())
            }
            "llguidance" if self.eat("{") && self.eat("}") => Ok(()),
            "llguidance" => Err(self.unsupported(start, "the options of `%llguidance`")),
            other => {
                let (span, message) = (start..self.source.offset, "there is no such directive");
                let known = ["ignore", "import", "override", "extend", "declare"].into_iter();
                Err(suggest(self.source.error(ErrorKind::Syntax, span, message), other, known))
            }
        }
    }

    fn import(&mut self) -> Result<()> {
        self.skip_space();
        let start = self.source.offset;
        if self.source.take_while(starts_name) != "common" {
            let (span, message) = (start..self.source.offset, "only `common` can be imported");
            let error = self.source.error(ErrorKind::UnresolvedReference, span, message);
            return Err(error.with_help("copy the definitions into this grammar"));
        }
        let imports = if self.eat("(") {
            self.list(")", |reader| reader.name().map(|name| (name.0, name)))?
        } else {
            self.expect(".")?;
            let name = self.name()?;
            vec![(if self.eat("->") { self.name()?.0 } else { name.0 }, name)]
        };
        for (alias, (name, span)) in imports {
            let common = &Definitions::common().named;
            if !common.contains_key(name) {
                return Err(self.source.undefined(name, span, common.keys().copied()));
            }
            let known = self.definitions.named.get(alias).and_then(|known| known.body.as_ref());
            if !known.is_some_and(|body| matches!(body.form, Form::Imported(same) if same == name))
            {
                let body = Some(Expression { form: Form::Imported(name), span: span.clone() });
                self.define(alias, span, Definition { parameters: Vec::new(), body }, Change::New)?;
            }
        }
        Ok(())
    }

    fn definition(&mut self, change: Change) -> Result<()> {
        // Modifiers and priorities shape the parse tree, and not the language.
        while self.eat("!") || self.eat("?") {}
        let (name, span) = self.name()?;
        self.current = name;
        let mut parameters = Vec::new();
        if !is_terminal(name) && self.eat("{") {
            parameters = self.list("}", |reader| Ok(reader.name()?.0))?;
        }
        if self.eat(".") {
            let _ = self.eat("-") || self.eat("+");
            self.count()?;
        }
        if self.eat("[") {
            let error = self.unsupported(self.source.offset - 1, "a rule's options");
            return Err(error.with_help("for `lazy` or `stop`, write a lazy repeat: `/.*?END/s`"));
        }
        self.expect(":")?;
        let body = Some(self.choice(0)?);
        self.define(name, span, Definition { parameters, body }, change)
    }

    fn define(
        &mut self,
        name: &'a str,
        span: Span,
        mut definition: Definition<'a>,
        change: Change,
    ) -> Result<()> {
        match (self.definitions.named.remove(name), change) {
            (Some(_), Change::New) => {
                let message = format!("`{name}` is defined twice");
                let error = self.source.error(ErrorKind::Invalid, span, &message);
                return Err(error.with_help("use `%override` or `%extend`"));
            }
            (None, Change::Override | Change::Extend) => {
                let known = self.definitions.named.keys().copied();
                return Err(self.source.undefined(name, span, known));
            }
            (Some(Definition { body: Some(earlier), .. }), Change::Extend) => {
                let mut branches = match earlier.form {
                    Form::Choice(branches) => branches,
                    _ => vec![earlier],
                };
                branches.extend(definition.body);
                definition.body = Some(Expression { form: Form::Choice(branches), span });
            }
            _ => {}
        }
        self.definitions.named.insert(name, definition);
        Ok(())
    }

    fn choice(&mut self, depth: usize) -> Result<Expression<'a>> {
        self.source.check_depth(depth)?;
        let (start, mut branches) = (self.source.offset, Vec::new());
        loop {
            branches.push(self.sequence(depth)?);
            if self.eat("->") {
                self.name()?;
            }
            let end = self.source;
            self.skip_lines();
            if !self.source.eat("|") {
                // Inside brackets a line break cannot end the definition.
                self.source = if depth == 0 { end } else { self.source };
                return Ok(self.join(branches, Form::Choice, start));
            }
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<Expression<'a>> {
        let (start, mut items) = (self.source.offset, Vec::new());
        loop {
            self.source.count_item()?;
            self.skip_space();
            if matches!(self.source.peek(), None | Some('\r' | '\n' | '|' | ')' | ']' | '-')) {
                return Ok(self.join(items, Form::Sequence, start));
            }
            let atom = self.atom(depth)?;
            items.push(self.repeat(atom)?);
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
            _ => Expression { form: form(members), span: start..self.source.offset },
        }
    }

    fn count(&mut self) -> Result<u32> {
        self.skip_space();
        self.source.number()?.ok_or_else(|| self.source.expected("a count"))
    }

    fn repeat(&mut self, body: Expression<'a>) -> Result<Expression<'a>> {
        let start = body.span.start;
        let (min, max) = match () {
            () if self.eat("*") => (0, None),
            () if self.eat("+") => (1, None),
            () if self.eat("?") => (0, Some(1)),
            () if self.eat("{") => self.source.counts()?,
            () if self.eat("~") => {
                let min = self.count()?;
                let max = if self.eat("..") { self.count()? } else { min };
                self.source.ordered(min, Some(max), start)?
            }
            () => return Ok(body),
        };
        Ok(Expression {
            form: Form::Repeat(body.into(), min, max),
            span: start..self.source.offset,
        })
    }

    fn atom(&mut self, depth: usize) -> Result<Expression<'a>> {
        self.skip_space();
        let start = self.source.offset;
        let form = match self.source.peek() {
            _ if self.source.eat("(") => {
                let group = self.choice(depth + 1)?;
                return self.expect(")").map(|()| group);
            }
            _ if self.source.eat("[") => {
                let group = self.choice(depth + 1)?;
                self.expect("]").map(|()| Form::Repeat(group.into(), 0, Some(1)))?
            }
            _ if self.source.eat("%json") => return self.json(),
            Some(first) if starts_name(first) => self.reference(depth)?,
            _ => self.leaf()?,
        };
        Ok(Expression { form, span: start..self.source.offset })
    }

    fn reference(&mut self, depth: usize) -> Result<Form<'a>> {
        self.source.check_depth(depth)?;
        let (name, mut ahead) = (self.name()?.0, self.source);
        ahead.take_while(|character| character == ' ');
        let is_count =
            |rest: &str| rest.trim_start().starts_with(|c: char| c.is_numeric() || c == ',');
        if !ahead.eat("{") || is_count(ahead.rest()) {
            return Ok(Form::Name(name, Vec::new()));
        }
        self.source = ahead;
        Ok(Form::Name(name, self.list("}", |reader| reader.atom(depth + 1))?))
    }

    fn leaf(&mut self) -> Result<Form<'a>> {
        let start = self.source.offset;
        match self.source.peek() {
            Some('<') => TokenChoice::read(&mut self.source).map(Form::Token),
            Some('"' | '/') => {
                let literal = Literal::read(&mut self.source)?;
                let advice = Literal::advice(self.source.since(start));
                self.definitions
                    .warnings
                    .extend(advice.map(|text| Warning::new(self.current, text)));
                let end = self.source;
                if !self.eat("..") {
                    self.source = end;
                    return Ok(Form::Literal(literal));
                }
                self.skip_space();
                let range = literal.up_to(&Literal::read(&mut self.source)?);
                let (span, message) = (start..self.source.offset, "a range joins two characters");
                range
                    .map(Form::Literal)
                    .ok_or_else(|| self.source.error(ErrorKind::Invalid, span, message))
            }
            Some('%') => {
                self.source.take_while(|character| starts_name(character) || character == '%');
                Err(self.unsupported(start, &format!("`{}`", self.source.since(start))))
            }
            _ => Err(self.source.expected("a name, a string, a regex, a token or a bracket")),
        }
    }

    /// Finds where a schema ends. The schema's own reader reports whatever is wrong inside it.
    fn json(&mut self) -> Result<Expression<'a>> {
        self.source.take_while(char::is_whitespace);
        let start = self.source.offset;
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
        Ok(Expression { form: Form::Json, span: start..self.source.offset })
    }
}

fn starts_name(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_'
}
