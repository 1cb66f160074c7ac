//! Translates whichever of OpenAI's, vLLM's and llama.cpp's fields holds it into a [`Constraint`].

use maskwright::{Constraint, LarkDialect, Limits, OptionInfo, Options, Source};
use maskwright_chat::Answer;
use serde_json::value::RawValue;

use super::request::{Extension, FormatKind, Request, ResponseFormat, StructuredOutputs};
use crate::error::{Error, Result};

const ANY_OBJECT: &str = r#"{"type": "object"}"#;

/// A constraint's source, and the field that it came from.
struct Field<'a> {
    param: String,
    source: Source,
    /// Set if it is in OpenAI's form.
    format: Option<&'a ResponseFormat>,
}

/// The options for the answer and for tool calls alike.
pub(super) fn options(request: &Request, extension: &Extension, limits: Limits) -> Result<Options> {
    let mut options = Options::default();
    options.set_limits(limits);
    // That is what vLLM, llama.cpp and OpenAI mean by Lark.
    options.default_lark_dialect(LarkDialect::Llguidance);
    let outputs = request.structured_outputs.as_ref();
    let switches = [
        (extension.any_key_order, "key_order", "any"),
        (outputs.and_then(|it| it.disable_any_whitespace), "whitespace", "compact"),
        (outputs.and_then(|it| it.disable_additional_properties), "extra_keys", "forbid"),
    ];
    for (_, name, value) in switches.into_iter().filter(|(is_on, ..)| *is_on == Some(true)) {
        options.set(name, value)?;
    }
    for (name, value) in extension.options.iter().filter(|(_, value)| !value.is_null()) {
        let param = format!("maskwright.{name}");
        if OptionInfo::named(name).map_err(|cause| Error::invalid(&param, cause))?.is_limit {
            return Err(Error::invalid(param, "only the server's operator can set a limit"));
        }
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        options.set(name, &text).map_err(|cause| Error::invalid(param, cause))?;
    }
    if let Some(text) = super::prompt::quote_source(request) {
        options.default_quote_source(&text);
    }
    for (uri, document) in extension.resources.iter().flatten() {
        options.add_resource(uri, json_text(document));
    }
    Ok(options)
}

/// The compiled answer, and the field that it came from.
pub(super) fn answer(
    request: &Request,
    extension: &Extension,
    options: &Options,
) -> Result<Option<(String, Answer)>> {
    let mut fields = fields(request)?.into_iter();
    let Some(Field { param, source, format }) = fields.next() else { return Ok(None) };
    if let Some(other) = fields.next() {
        return Err(Error::invalid(
            other.param,
            format!("`{param}` already constrains the answer"),
        ));
    }

    let (strict, description) = match format {
        Some(ResponseFormat { json_schema: Some(named), .. }) => (named.strict, &named.description),
        Some(format) => (format.strict, &format.description),
        None => (None, &None),
    };
    let mut options = options.clone();
    if strict == Some(true) && !extension.options.contains_key("extra_keys") {
        options.set("extra_keys", "forbid")?;
    }
    // OpenAI tells the model of a schema by default. vLLM and llama.cpp tell it of nothing.
    let is_openais = format.is_some() && matches!(source, Source::JsonSchema(_));
    let answer = Answer::new(&Constraint { source, options });
    let mut answer = answer.map_err(|cause| Error::from(cause).at(&param))?;
    if let Some(description) = description {
        answer = answer.purpose(description);
    }
    let is_shown = extension.show_grammar.unwrap_or(is_openais);
    Ok(Some((param, if is_shown { answer } else { answer.hidden() })))
}

fn fields(request: &Request) -> Result<Vec<Field<'_>>> {
    let mut fields = Vec::new();
    if let Some(format) = &request.response_format {
        fields.extend(from_format("response_format", format)?);
    }
    if let Some(format) = request.text.as_ref().and_then(|text| text.format.as_ref()) {
        fields.extend(from_format("text.format", format)?);
    }
    let outputs = request.structured_outputs.as_ref().map(from_structured_outputs).transpose()?;
    // llama.cpp's clients send an empty grammar for none.
    let gbnf = request.grammar.clone().filter(|text| !text.is_empty());
    let from_llama_cpp = [
        ("grammar", gbnf.map(Source::Gbnf)),
        ("json_schema", request.json_schema.as_deref().map(schema)),
    ];
    for (param, source) in outputs.into_iter().flatten().chain(from_llama_cpp) {
        fields.extend(source.map(|source| Field { param: param.into(), source, format: None }));
    }
    Ok(fields)
}

fn from_format<'a>(param: &str, format: &'a ResponseFormat) -> Result<Option<Field<'a>>> {
    use FormatKind::{JsonObject, JsonSchema, StructuralTag, Text};
    let tag_fields = [
        ("format", &format.format),
        ("structures", &format.structures),
        ("triggers", &format.triggers),
    ];
    let tag: String = (tag_fields.iter())
        .filter_map(|(name, value)| Some(format!(r#", "{name}": {}"#, value.as_ref()?)))
        .collect();
    let (within, source) = match (format.kind, &format.json_schema, &format.schema, &*tag) {
        (Text, None, None, "") => return Ok(None),
        (JsonObject, None, None, "") => ("", Source::JsonSchema(ANY_OBJECT.into())),
        (JsonObject | JsonSchema, None, Some(text), "") => (".schema", schema(text)),
        (JsonSchema, Some(named), None, "") => (".json_schema.schema", schema(&named.schema)),
        (StructuralTag, None, None, _) => {
            ("", Source::StructuralTag(format!(r#"{{"type": "structural_tag"{tag}}}"#)))
        }
        _ if param == "text.format" => {
            return Err(Error::invalid(param, r#"write {"type": "json_schema", "schema": ...}"#));
        }
        _ => {
            let message = r#"write {"type": "json_schema", "json_schema": {"schema": ...}}"#;
            return Err(Error::invalid(param, message));
        }
    };
    Ok(Some(Field { param: format!("{param}{within}"), source, format: Some(format) }))
}

fn from_structured_outputs(
    outputs: &StructuredOutputs,
) -> Result<[(&'static str, Option<Source>); 8]> {
    let any_object = outputs.json_object == Some(true);
    let tag = outputs.structural_tag.as_deref().map(json_text);
    let sources = [
        ("structured_outputs.json", outputs.json.as_deref().map(schema)),
        (
            "structured_outputs.json_object",
            any_object.then(|| Source::JsonSchema(ANY_OBJECT.into())),
        ),
        ("structured_outputs.regex", outputs.regex.clone().map(Source::Regex)),
        ("structured_outputs.choice", outputs.choice.clone().map(Source::Choice)),
        ("structured_outputs.grammar", outputs.grammar.clone().map(Source::grammar)),
        ("structured_outputs.gbnf", outputs.gbnf.clone().map(Source::Gbnf)),
        ("structured_outputs.lark", outputs.lark.clone().map(Source::Lark)),
        ("structured_outputs.structural_tag", tag.map(Source::StructuralTag)),
    ];
    let sets_spelling = outputs.disable_any_whitespace.or(outputs.disable_additional_properties);
    if sources.iter().all(|(_, source)| source.is_none()) && sets_spelling.is_none() {
        let message = "give `json`, `json_object`, `regex`, `choice`, `grammar`, `gbnf`, `lark` \
                       or `structural_tag`";
        return Err(Error::invalid("structured_outputs", message));
    }
    Ok(sources)
}

fn schema(value: &RawValue) -> Source {
    Source::JsonSchema(json_text(value))
}

/// The text of a value, which vLLM's clients may have written into a string.
fn json_text(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned())
}
