//! A request as clients write it.
//!
//! An unknown field is refused, since a misspelt one would otherwise lose its constraint unnoticed.
//! Schemas stay raw text, so that their numbers are never rounded.

use std::collections::BTreeMap;

use maskwright::TokenId;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::prompt::TextPrompt;

pub(super) type Raw = Box<RawValue>;

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
pub(crate) struct Request {
    pub(super) messages: Option<Vec<Value>>,
    pub(super) prompt: Option<TextPrompt>,
    pub(super) chat_template_kwargs: Option<Map<String, Value>>,
    pub(super) reasoning_effort: Option<String>,

    pub(super) response_format: Option<ResponseFormat>,
    /// Where `/v1/responses` has its format.
    pub(super) text: Option<Text>,
    pub(super) structured_outputs: Option<StructuredOutputs>,
    pub(super) grammar: Option<String>,
    pub(super) json_schema: Option<Raw>,
    pub(super) tools: Option<Raw>,
    pub(super) tool_choice: Option<Value>,
    pub(super) parallel_tool_calls: Option<bool>,

    /// llama.cpp's clients turn it off with -1.
    #[serde(alias = "max_output_tokens", alias = "n_predict")]
    pub(super) max_tokens: Option<i64>,
    pub(super) max_completion_tokens: Option<i64>,
    pub(super) n: Option<usize>,
    pub(super) seed: Option<i64>,
    pub(super) stop: Option<Stop>,
    pub(super) temperature: Option<f64>,
    pub(super) top_p: Option<f64>,
    /// vLLM's clients turn it off with -1.
    pub(super) top_k: Option<i64>,
    pub(super) min_p: Option<f64>,
    pub(super) frequency_penalty: Option<f64>,
    pub(super) presence_penalty: Option<f64>,
    #[serde(alias = "repeat_penalty")]
    pub(super) repetition_penalty: Option<f64>,
    pub(super) logit_bias: Option<Value>,
    pub(super) logprobs: Option<Logprobs>,
    pub(super) top_logprobs: Option<usize>,
    pub(super) stream: Option<bool>,
    pub(super) stream_options: Option<StreamOptions>,
    pub(super) maskwright: Option<Extension>,

    /// The rest, which [`other_fields`](super::other_fields) judges.
    #[serde(flatten)]
    pub(super) others: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `type`")]
pub(super) struct ResponseFormat {
    #[serde(rename = "type")]
    pub kind: FormatKind,
    pub json_schema: Option<NamedSchema>,
    // llama.cpp's clients and `/v1/responses` put these here, and not in `json_schema`.
    pub schema: Option<Raw>,
    pub strict: Option<bool>,
    pub description: Option<String>,
    #[serde(rename = "name")]
    _name: Option<IgnoredAny>,
    // A structural tag has a `format` or, in vLLM's older form, the other two.
    pub format: Option<Raw>,
    pub structures: Option<Raw>,
    pub triggers: Option<Raw>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FormatKind {
    Text,
    JsonObject,
    JsonSchema,
    StructuralTag,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `format`")]
pub(super) struct Text {
    pub format: Option<ResponseFormat>,
    #[serde(rename = "verbosity")]
    _verbosity: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `schema`")]
pub(super) struct NamedSchema {
    pub schema: Raw,
    pub strict: Option<bool>,
    pub description: Option<String>,
    #[serde(rename = "name")]
    _name: Option<IgnoredAny>,
}

/// vLLM's field, with `gbnf` and `lark` added.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub(super) struct StructuredOutputs {
    pub json: Option<Raw>,
    pub json_object: Option<bool>,
    pub regex: Option<String>,
    pub choice: Option<Vec<String>>,
    pub grammar: Option<String>,
    pub gbnf: Option<String>,
    pub lark: Option<String>,
    pub structural_tag: Option<Raw>,
    pub disable_any_whitespace: Option<bool>,
    pub disable_additional_properties: Option<bool>,
}

/// What only this server has.
#[derive(Default, Deserialize)]
#[serde(expecting = "an object")]
pub(super) struct Extension {
    pub method: Option<String>,
    pub beams: Option<usize>,
    pub particles: Option<usize>,
    pub drafts: Option<usize>,
    pub max_attempts: Option<usize>,
    pub thinking_budget: Option<u32>,
    pub trace: Option<bool>,
    pub budget: Option<bool>,
    pub accept_closed: Option<bool>,
    pub fast_forward: Option<bool>,
    pub output_prefix: Option<Vec<TokenId>>,
    pub show_grammar: Option<bool>,
    pub any_key_order: Option<bool>,
    /// The documents that `$ref` may name, by their URIs.
    pub resources: Option<BTreeMap<String, Raw>>,
    /// The rest must be the engine's options, by their names in its table.
    #[serde(flatten)]
    pub options: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub(super) enum Stop {
    One(String),
    Several(Vec<String>),
}

/// A flag for chats, and a count for text completions.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "expected a Boolean or a count")]
pub(super) enum Logprobs {
    Flag(bool),
    Count(usize),
}

#[derive(Deserialize)]
pub(super) struct StreamOptions {
    pub include_usage: Option<bool>,
}
