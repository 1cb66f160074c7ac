//! Every public constructor and method of [`Grammar`]. Each hands its job to a lower layer.

use crate::base::error::{Result, Warning};
use crate::frontend::lark::LarkDialect;
use crate::frontend::{compose, gbnf, json_schema, lark, regex, structural_tag};
use crate::matcher::check::{self, Mismatch};
use crate::recognizer::byte_automaton::{self, ByteAutomaton};
use crate::recognizer::compiled::Language;
use crate::turn::{Thinking, ToolOptions, thinking, tools};
use crate::{Grammar, JsonSchemaOptions, Limits, Quote, TokenId};

impl Grammar {
    /// The JSON texts that a JSON Schema allows, in the spellings that `options` allow.
    ///
    /// ```
    /// let schema = r#"{"type": "integer", "maximum": 5}"#;
    /// let grammar = maskwright::Grammar::json_schema(schema, &Default::default())?;
    /// assert!(grammar.check(b"7")?.is_some());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn json_schema(schema: &str, options: &JsonSchemaOptions) -> Result<Self> {
        json_schema::compile(schema, options)
    }

    /// The texts that `pattern` matches from end to end. The syntax is the `regex` crate's, with
    /// lookahead and an ASCII `\d`.
    pub fn regex(pattern: &str) -> Result<Self> {
        Self::regex_with_limits(pattern, &Limits::default())
    }

    /// [`Grammar::regex`] under other limits than the default ones.
    pub fn regex_with_limits(pattern: &str, limits: &Limits) -> Result<Self> {
        regex::compile(pattern, limits)
    }

    /// Exactly these texts.
    ///
    /// ```
    /// let grammar = maskwright::Grammar::choice(["yes", "no"])?;
    /// assert_eq!(grammar.check(b"yep")?.map(|mismatch| mismatch.offset()), Some(2));
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn choice<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Result<Self> {
        regex::choice(&Vec::from_iter(texts), &Limits::default())
    }

    /// A grammar in GBNF, the format of llama.cpp. Its start rule is `root`.
    ///
    /// ```
    /// let grammar = maskwright::Grammar::gbnf(r#"root ::= "(" root* ")""#)?;
    /// assert!(grammar.check(b"(()())")?.is_none());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn gbnf(text: &str) -> Result<Self> {
        Self::gbnf_with_limits(text, &Limits::default())
    }

    /// [`Grammar::gbnf`] under other limits than the default ones.
    pub fn gbnf_with_limits(text: &str, limits: &Limits) -> Result<Self> {
        gbnf::compile(text, limits)
    }

    /// A grammar in Lark's format. Its start rule is `start`.
    ///
    /// It is read in the [dialect](LarkDialect) that its syntax shows, or else as Python's `lark`
    /// reads it. The [warnings](Grammar::warnings) name any terminal on which that choice bears.
    ///
    /// ```
    /// let grammar = maskwright::Grammar::lark("start: INT (\"+\" INT)*\n%import common.INT")?;
    /// assert!(grammar.check(b"1+20")?.is_none());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn lark(text: &str) -> Result<Self> {
        Self::lark_with_options(text, &JsonSchemaOptions::default())
    }

    /// [`Grammar::lark`] with options for each `%json`. Their limits hold for the whole grammar,
    /// and their resources are the grammars that it may import.
    ///
    /// ```
    /// let options = maskwright::JsonSchemaOptions::default().resource("units", "UNIT: /k?g/");
    /// let text = "start: /[0-9]+/ UNIT\n%import units.UNIT";
    /// assert!(maskwright::Grammar::lark_with_options(text, &options)?.check(b"12kg")?.is_none());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn lark_with_options(text: &str, options: &JsonSchemaOptions) -> Result<Self> {
        lark::compile(text, options)
    }

    /// [`Grammar::lark_with_options`] in a given dialect.
    ///
    /// A grammar that llguidance would refuse, because it has syntax of lark's alone, is read as
    /// lark reads it, with a warning.
    pub fn lark_in(text: &str, dialect: LarkDialect, options: &JsonSchemaOptions) -> Result<Self> {
        lark::compile_in(text, Some(dialect), options)
    }

    /// A structural tag, in either form: `structures` with `triggers`, or a tree under `format`.
    /// `options` are those of each schema in it.
    ///
    /// ```
    /// let tag = r#"{"triggers": ["<call"], "structures":
    ///     [{"begin": "<call=roll>", "schema": {"type": "integer"}, "end": "</call>"}]}"#;
    /// let turn = maskwright::Grammar::structural_tag(tag, &Default::default())?;
    /// assert!(turn.check(b"Rolling <call=roll>6</call> now")?.is_none());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn structural_tag(json: &str, options: &JsonSchemaOptions) -> Result<Self> {
        structural_tag::compile(json, options)
    }

    /// A turn that may call the tools in `json`: a list of OpenAI-style definitions, or a request
    /// with such a list under `tools`. An error names the tool and points at the field.
    ///
    /// ```
    /// use maskwright::{Grammar, ToolChoice, ToolFormat, ToolOptions};
    ///
    /// let tools = r#"[{"type": "function", "function": {"name": "weather", "parameters":
    ///     {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}}}]"#;
    /// let options = ToolOptions::new(ToolFormat::preset("llama3")?).choice(ToolChoice::Required);
    /// let turn = Grammar::tools(tools, &options)?;
    /// assert!(turn.check(br#"{"name": "weather", "parameters": {"city": "Oslo"}}"#)?.is_none());
    /// assert!(turn.check(br#"{"name": "weather", "parameters": {}}"#)?.is_some());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn tools(json: &str, options: &ToolOptions) -> Result<Self> {
        tools::compile(json, options)
    }

    /// A thought in free text, its closing marker, up to two line breaks, and then the `answer`.
    ///
    /// ```
    /// use maskwright::{Grammar, Thinking};
    ///
    /// let thinking = Thinking::default().max_tokens(512);
    /// let turn = Grammar::think(&thinking, &Grammar::choice(["yes", "no"])?)?;
    /// let output = "<think>7 has no factors.</think>\n\nyes";
    /// assert!(turn.check(output.as_bytes())?.is_none());
    /// assert_eq!(thinking.split(output), ("7 has no factors.", "yes"));
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn think(thinking: &Thinking, answer: &Self) -> Result<Self> {
        thinking::compile(thinking, answer)
    }

    /// Exactly this text.
    pub fn literal(text: &str) -> Result<Self> {
        Self::choice([text])
    }

    /// This text, in which a special token may stand for its name. One grammar then serves a
    /// model whose `</think>` is a special token and one that spells it out.
    pub fn marker(text: &str) -> Result<Self> {
        compose::marker(text)
    }

    /// The one token with this name or text. Making a matcher fails if the vocabulary has none.
    pub fn token(name: &str) -> Result<Self> {
        compose::token(name)
    }

    /// The token with this id.
    pub fn token_id(id: TokenId) -> Result<Self> {
        compose::token_id(id)
    }

    /// Any text that holds none of the `excluded` strings.
    pub fn free_text(excluded: &[&str]) -> Result<Self> {
        compose::free_text(excluded)
    }

    /// Any text, up to and including the first occurrence of a [`marker`](Grammar::marker).
    ///
    /// ```
    /// use maskwright::Grammar;
    ///
    /// let turn = Grammar::sequence([&Grammar::text_until("Answer: ")?, &Grammar::regex(r"\d+")?])?;
    /// assert!(turn.check(b"Six sevens. Answer: 42")?.is_none());
    /// assert!(turn.check(b"Answer: none. Answer: 42")?.is_some());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn text_until(marker: &str) -> Result<Self> {
        compose::text_until(marker)
    }

    /// A text of each grammar, one after another.
    pub fn sequence<'a>(members: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        compose::sequence(members)
    }

    /// A text of any one of the grammars.
    pub fn alternatives<'a>(members: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        compose::alternatives(members)
    }

    /// From `min` to `max` texts of this grammar; `None` sets no limit.
    ///
    /// ```
    /// let lines = maskwright::Grammar::regex("- [a-z]+\n")?.repeat(1, Some(3))?;
    /// assert!(lines.check(b"- tea\n- milk\n")?.is_none());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn repeat(&self, min: u32, max: Option<u32>) -> Result<Self> {
        compose::repeat(self, min, max)
    }

    /// What was ignored in the source or, in lenient mode, dropped from it.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// `None` if the text could be generated, spelling rules included.
    ///
    /// ```
    /// let mismatch = maskwright::Grammar::regex("a[0-9]+")?.check(b"a1x")?.unwrap();
    /// assert_eq!((mismatch.offset(), mismatch.expected()), (2, "`0`-`9` or the end"));
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn check(&self, text: &[u8]) -> Result<Option<Mismatch>> {
        check::check(self, text)
    }

    /// Whether this is a choice or a regex with fewer than 4,096 texts.
    pub fn is_choice(&self) -> bool {
        matches!(self.language(), Language::Regular(regular) if regular.has_fewer_texts_than(4096))
    }

    /// The strings of an output that are under `x-quote`, each with its place in the
    /// [source](JsonSchemaOptions::quote_source). Only a grammar that is one JSON Schema has any.
    pub fn quotes(&self, output: &[u8]) -> Result<Vec<Quote>> {
        match self.language() {
            Language::Json(schema) => schema.quotes(output),
            _ => Ok(Vec::new()),
        }
    }

    /// Whether the start of an output stops inside a string that can only be one of its
    /// [`quotes`](Self::quotes).
    pub fn ends_in_quote(&self, output: &[u8]) -> Result<bool> {
        match self.language() {
            Language::Json(schema) => schema.ends_in_quote(output),
            _ => Ok(false),
        }
    }

    /// The automaton of a regex or a choice, if it has at most `max_states` states.
    ///
    /// ```
    /// let automaton = maskwright::Grammar::regex("ab*")?.byte_automaton(100)?;
    /// assert!(automaton.read(0, b"abb").is_some_and(|state| automaton.is_accepting(state)));
    /// assert_eq!(automaton.read(0, b"b"), None);
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn byte_automaton(&self, max_states: usize) -> Result<ByteAutomaton> {
        byte_automaton::write_out(self, max_states)
    }
}
