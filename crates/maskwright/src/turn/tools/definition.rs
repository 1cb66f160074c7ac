//! Reads a list of tools, as chat APIs and MCP servers write them.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use crate::Limits;
use crate::base::document::{Document, Kind, Value};
use crate::base::error::{ErrorKind, Result, Warning};
use crate::frontend::request::quoted;
use crate::recognizer::notation::input::INPUT;

const SCHEMA_FIELDS: [&str; 3] = ["parameters", "input_schema", "inputSchema"];
const OTHER_FIELDS: [&str; 12] = [
    "type",
    "name",
    "description",
    "strict",
    "format",
    "title",
    "annotations",
    "outputSchema",
    "icons",
    "execution",
    "_meta",
    "cache_control",
];
const NO_ARGUMENTS: &str = r#"{"type": "object", "additionalProperties": false}"#;

pub(in crate::turn) struct Tool<'a> {
    pub name: Cow<'a, str>,
    pub definition: Value<'a>,
    is_custom: bool,
}

/// The grammar of a custom tool's input.
pub(super) struct InputGrammar<'a> {
    pub syntax: InputSyntax,
    pub source: Value<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum InputSyntax {
    Lark,
    Regex,
}

/// The tools of a list, of a request that holds one, or of an MCP server's `tools/list` response.
pub(in crate::turn) fn read(root: Value<'_>) -> Result<Vec<Tool<'_>>> {
    let holder = root.field("result").unwrap_or(root);
    let items = holder.field("tools").unwrap_or(root).items();
    let (mut tools, mut names) = (Vec::new(), FxHashSet::default());
    for item in items.map_err(|error| error.with_help("give a list of tools"))? {
        let tool = Tool::read(item)?;
        if !names.insert(tool.name.clone()) {
            let message = format!("tool `{}` is defined twice", tool.name);
            return Err(tool.definition.required("name")?.error(ErrorKind::Invalid, message));
        }
        tools.push(tool);
    }
    Ok(tools)
}

/// A list of tools, in any form that [`Grammar::tools`](crate::Grammar::tools) takes, as OpenAI's
/// function tools: the form that chat templates read. A custom tool becomes a function of one
/// string, `input`.
///
/// ```
/// let listed = r#"{"tools": [{"name": "now", "inputSchema": {"type": "object"}}]}"#;
/// assert_eq!(
///     maskwright::function_definitions(listed)?,
///     r#"[{"type":"function","function":{"name":"now","parameters":{"type":"object"}}}]"#,
/// );
/// # Ok::<(), maskwright::Error>(())
/// ```
pub fn function_definitions(json: &str) -> Result<String> {
    let document = Document::parse(0, "", json, &Limits::default())?;
    let functions =
        read(document.root())?.iter().map(Tool::as_function).collect::<Result<Vec<_>>>()?;
    Ok(format!("[{}]", functions.join(",")))
}

impl<'a> Tool<'a> {
    fn read(item: Value<'a>) -> Result<Self> {
        let definition = item.field("function").or(item.field("custom")).unwrap_or(item);
        let is_custom = match item.field("type") {
            // Anthropic calls its tools custom too, and gives each a schema.
            Some(kind) if kind.lossy_text() == "custom" => schema_field(definition).is_none(),
            Some(kind) if kind.lossy_text() != "function" => {
                let message = "only function and custom tools can be enforced";
                return Err(kind.error(ErrorKind::Unsupported, message));
            }
            _ => false,
        };
        let source = definition.required("name")?;
        let name = source.exact_text()?;
        if name.is_empty() || name.contains(|c: char| c.is_control() || "\"\\<>".contains(c)) {
            let message = format!("{name:?} cannot be written as a tool's name");
            let help = "a name has no quote, backslash, angle bracket or control character";
            return Err(source.error(ErrorKind::Invalid, message).with_help(help));
        }
        Ok(Self { name, definition, is_custom })
    }

    pub fn is_strict(&self) -> Result<bool> {
        Ok(self.definition.flag("strict")? == Some(true))
    }

    /// Where errors in its arguments are placed.
    pub fn schema_source(&self) -> Value<'a> {
        schema_field(self.definition).unwrap_or(self.definition)
    }

    /// The schema of its arguments, which are always an object.
    pub fn schema(&self) -> Result<Cow<'a, str>> {
        let Some(schema) = schema_field(self.definition) else {
            return Ok(if self.is_custom { input_schema("").into() } else { NO_ARGUMENTS.into() });
        };
        let text = schema.expect(Kind::Object)?.node().text;
        match schema.member("type") {
            Some(kind) if kind.lossy_text() == "object" => Ok(text.into()),
            Some(kind) => Err(kind.error(ErrorKind::Invalid, "the type must be \"object\"")),
            // Added at the end, so that spans still hold.
            None => {
                let comma = if schema.children().next().is_some() { "," } else { "" };
                Ok(format!(r#"{}{comma}"type":"object"}}"#, &text[..text.len() - 1]).into())
            }
        }
    }

    /// A tool with no schema may have one under a misspelt name.
    pub(super) fn warn_of_unknown_fields(&self, warnings: &mut Vec<Warning>) {
        if schema_field(self.definition).is_none() {
            self.definition.expect_only(&[&SCHEMA_FIELDS[..], &OTHER_FIELDS].concat(), warnings);
        }
    }

    pub(super) fn input_grammar(&self) -> Result<Option<InputGrammar<'a>>> {
        let Some(format) = self.definition.field("format") else { return Ok(None) };
        let kind = format.required("type")?;
        match &*kind.exact_text()? {
            "text" => return Ok(None),
            "grammar" if self.is_custom => {}
            "grammar" => {
                return Err(format.error(ErrorKind::Invalid, "only a custom tool has a grammar"));
            }
            _ => return Err(kind.unknown("type of format", ["text", "grammar"].into_iter())),
        }
        // The Chat Completions API nests these fields, and the Responses API does not.
        let grammar = format.field("grammar").unwrap_or(format);
        let name = grammar.required("syntax")?;
        let syntax = match &*name.exact_text()? {
            "lark" => InputSyntax::Lark,
            "regex" => InputSyntax::Regex,
            _ => return Err(name.unknown("syntax", ["lark", "regex"].into_iter())),
        };
        Ok(Some(InputGrammar { syntax, source: grammar.required("definition")? }))
    }

    fn as_function(&self) -> Result<String> {
        let mut fields = vec![format!(r#""name":{}"#, quoted(&self.name))];
        if let Some(description) = self.definition.field("description") {
            fields.push(format!(r#""description":{}"#, description.compact()?));
        }
        let parameters = match (schema_field(self.definition), self.input_grammar()?) {
            (Some(schema), _) => schema.compact()?,
            (None, Some(InputGrammar { syntax, source })) => {
                let syntax = if syntax == InputSyntax::Lark { "Lark grammar" } else { "regex" };
                let help = format!("Must match this {syntax}:\n{}", source.exact_text()?);
                input_schema(&format!(r#","description":{}"#, quoted(&help)))
            }
            (None, None) if self.is_custom => input_schema(""),
            // Many templates fail on a function that has no `properties`.
            (None, None) => r#"{"type":"object","properties":{}}"#.to_owned(),
        };
        fields.push(format!(r#""parameters":{parameters}"#));
        fields
            .extend(self.definition.flag("strict")?.map(|strict| format!(r#""strict":{strict}"#)));
        Ok(format!(r#"{{"type":"function","function":{{{}}}}}"#, fields.join(",")))
    }
}

fn schema_field(definition: Value<'_>) -> Option<Value<'_>> {
    SCHEMA_FIELDS.iter().find_map(|field| definition.field(field))
}

/// A custom tool's arguments, with more `keywords` for its one string.
fn input_schema(keywords: &str) -> String {
    let properties = format!(r#""properties":{{"{INPUT}":{{"type":"string"{keywords}}}}}"#);
    format!(
        r#"{{"type":"object",{properties},"required":["{INPUT}"],"additionalProperties":false}}"#
    )
}
