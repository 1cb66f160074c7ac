//! The grammar of an answer, from whichever of OpenAI's, vLLM's and llama.cpp's fields holds it.

use maskwright::{ExtraKeys, Grammar, JsonSchemaOptions, KeyOrder, Limits, Whitespace};
use serde_json::value::RawValue;

use super::request::{Extension, FormatKind, Request, ResponseFormat, StructuredOutputs};
use crate::error::{Error, Result};

const ANY_OBJECT: &str = r#"{"type": "object"}"#;

pub(super) struct Constraint {
    pub grammar: Grammar,
    /// The field that it came from.
    pub param: &'static str,
    instruction: String,
}

enum Source<'a> {
    Schema(&'a RawValue),
    AnyObject,
    Regex(&'a str),
    Choice(&'a [String]),
    Gbnf(&'a str),
    Lark(&'a str),
    StructuralTag(&'a RawValue),
}

/// The spelling of JSON, for the answer and for tool calls alike.
pub(super) fn schema_options(
    request: &Request,
    extension: &Extension,
    limits: Limits,
) -> JsonSchemaOptions {
    let mut options =
        JsonSchemaOptions::default().limits(limits).lenient(extension.lenient == Some(true));
    if extension.any_key_order == Some(true) {
        options = options.key_order(KeyOrder::Any);
    }
    if let Some(outputs) = &request.structured_outputs {
        if outputs.disable_any_whitespace == Some(true) {
            options = options.whitespace(Whitespace::Compact);
        }
        if outputs.disable_additional_properties == Some(true) {
            options = options.extra_keys(ExtraKeys::Forbid);
        }
    }
    options
}

impl Constraint {
    pub fn read(
        request: &Request,
        options: &JsonSchemaOptions,
        limits: &Limits,
    ) -> Result<Option<Self>> {
        let mut sources = sources(request)?.into_iter();
        let Some((param, source)) = sources.next() else { return Ok(None) };
        if let Some((other, _)) = sources.next() {
            return Err(Error::invalid(other, format!("`{param}` already constrains the answer")));
        }

        let named = request.response_format.as_ref().and_then(|format| format.json_schema.as_ref());
        let options = match named.and_then(|named| named.strict) {
            Some(true) => &options.clone().extra_keys(ExtraKeys::Forbid),
            _ => options,
        };
        let grammar = match source {
            Source::Schema(schema) => Grammar::json_schema(&json_text(schema), options),
            Source::AnyObject => Grammar::json_schema(ANY_OBJECT, options),
            Source::Regex(pattern) => Grammar::regex_with_limits(pattern, limits),
            Source::Choice(texts) => Grammar::choice(texts),
            Source::Gbnf(text) => Grammar::gbnf_with_limits(text, limits),
            Source::Lark(text) => Grammar::lark_with_options(text, options),
            Source::StructuralTag(tag) => Grammar::structural_tag(&json_text(tag), options),
        };
        let grammar = grammar.map_err(|cause| Error::from(cause).at(param))?;

        let purpose = named.and_then(|named| named.description.as_deref());
        let instruction =
            Vec::from_iter(purpose.into_iter().chain([&*source.instruction()])).join("\n");
        Ok(Some(Self { grammar, param, instruction }))
    }

    /// What tells the model of the grammar. OpenAI tells it by default; vLLM and llama.cpp do not.
    pub fn instruction(&self, is_shown: Option<bool>) -> Option<&str> {
        is_shown.unwrap_or(self.param.starts_with("response_format")).then_some(&self.instruction)
    }
}

impl Source<'_> {
    fn instruction(&self) -> String {
        match *self {
            Self::Schema(schema) => {
                format!("Answer in JSON that follows this schema:\n{}", json_text(schema))
            }
            Self::AnyObject => "Answer with a JSON object.".into(),
            Self::Regex(text) => format!("Answer only with text that matches this regex:\n{text}"),
            Self::Choice(texts) => {
                format!("Answer with exactly one of these: {}", texts.join(", "))
            }
            Self::Gbnf(text) | Self::Lark(text) => {
                format!("Answer only with text that follows this grammar:\n{text}")
            }
            Self::StructuralTag(tag) => format!("Answer in this format:\n{}", json_text(tag)),
        }
    }
}

fn sources(request: &Request) -> Result<Vec<(&'static str, Source<'_>)>> {
    let mut sources = Vec::new();
    if let Some(format) = &request.response_format {
        sources.extend(from_response_format(format)?);
    }
    if let Some(outputs) = &request.structured_outputs {
        let found = from_structured_outputs(outputs);
        let sets_spelling =
            outputs.disable_any_whitespace.or(outputs.disable_additional_properties);
        if found.is_empty() && sets_spelling.is_none() {
            let message = "give `json`, `json_object`, `regex`, `choice`, `grammar`, `gbnf`, \
                           `lark` or `structural_tag`";
            return Err(Error::invalid("structured_outputs", message));
        }
        sources.extend(found);
    }
    // llama.cpp's clients send an empty grammar for none.
    let gbnf = request.grammar.as_deref().filter(|text| !text.is_empty());
    sources.extend(gbnf.map(|text| ("grammar", Source::Gbnf(text))));
    sources
        .extend(request.json_schema.as_deref().map(|text| ("json_schema", Source::Schema(text))));
    Ok(sources)
}

fn from_response_format(format: &ResponseFormat) -> Result<Option<(&'static str, Source<'_>)>> {
    use FormatKind::{JsonObject, JsonSchema, Text};
    Ok(Some(match (format.kind, &format.json_schema, &format.schema) {
        (Text, None, None) => return Ok(None),
        (JsonObject, None, None) => ("response_format", Source::AnyObject),
        (JsonObject | JsonSchema, None, Some(schema)) => {
            ("response_format.schema", Source::Schema(schema))
        }
        (JsonSchema, Some(named), None) => {
            ("response_format.json_schema.schema", Source::Schema(&named.schema))
        }
        _ => {
            let message = r#"write {"type": "json_schema", "json_schema": {"schema": ...}}"#;
            return Err(Error::invalid("response_format", message));
        }
    }))
}

fn from_structured_outputs(outputs: &StructuredOutputs) -> Vec<(&'static str, Source<'_>)> {
    // vLLM takes both syntaxes in one field, and tells them apart like this.
    let either =
        |text| if str::contains(text, "::=") { Source::Gbnf(text) } else { Source::Lark(text) };
    let any_object = (outputs.json_object == Some(true)).then_some(Source::AnyObject);
    let tag = outputs.structural_tag.as_deref().map(Source::StructuralTag);
    let fields = [
        ("structured_outputs.json", outputs.json.as_deref().map(Source::Schema)),
        ("structured_outputs.json_object", any_object),
        ("structured_outputs.regex", outputs.regex.as_deref().map(Source::Regex)),
        ("structured_outputs.choice", outputs.choice.as_deref().map(Source::Choice)),
        ("structured_outputs.grammar", outputs.grammar.as_deref().map(either)),
        ("structured_outputs.gbnf", outputs.gbnf.as_deref().map(Source::Gbnf)),
        ("structured_outputs.lark", outputs.lark.as_deref().map(Source::Lark)),
        ("structured_outputs.structural_tag", tag),
    ];
    fields.into_iter().filter_map(|(param, source)| Some((param, source?))).collect()
}

/// The text of a value, which vLLM's clients may have written into a string.
fn json_text(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned())
}
