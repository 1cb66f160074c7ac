//! A request as clients write it.
//!
//! An unknown field is refused, since a misspelt one would otherwise lose its constraint unnoticed.
//! Schemas stay raw text, so that their numbers are never rounded.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::prompt::{Message, TextPrompt};
use crate::error::{Error, Result};

pub(super) type Raw = Box<RawValue>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a JSON object")]
pub(crate) struct Request {
    pub(super) messages: Option<Vec<Message>>,
    pub(super) prompt: Option<TextPrompt>,
    pub(super) chat_template_kwargs: Option<Map<String, Value>>,

    pub(super) response_format: Option<ResponseFormat>,
    pub(super) structured_outputs: Option<StructuredOutputs>,
    pub(super) grammar: Option<String>,
    pub(super) json_schema: Option<Raw>,
    pub(super) tools: Option<Raw>,
    pub(super) tool_choice: Option<Value>,
    pub(super) parallel_tool_calls: Option<bool>,

    pub(super) max_tokens: Option<usize>,
    pub(super) max_completion_tokens: Option<usize>,
    pub(super) n: Option<usize>,
    pub(super) seed: Option<i64>,
    pub(super) stop: Option<Stop>,
    pub(super) temperature: Option<f64>,
    pub(super) top_p: Option<f64>,
    /// vLLM's clients turn it off with -1.
    pub(super) top_k: Option<i64>,
    pub(super) min_p: Option<f64>,
    pub(super) logprobs: Option<Logprobs>,
    pub(super) top_logprobs: Option<usize>,
    pub(super) stream: Option<bool>,
    pub(super) stream_options: Option<StreamOptions>,
    pub(super) maskwright: Option<Extension>,

    // Taken only at the values that turn them off, which many clients always send.
    frequency_penalty: Option<f64>,
    presence_penalty: Option<f64>,
    repetition_penalty: Option<f64>,
    logit_bias: Option<Map<String, Value>>,
    best_of: Option<usize>,
    echo: Option<bool>,
    suffix: Option<String>,

    // These cannot change an output.
    #[serde(rename = "model")]
    _model: Option<IgnoredAny>,
    #[serde(rename = "user")]
    _user: Option<IgnoredAny>,
    #[serde(rename = "metadata")]
    _metadata: Option<IgnoredAny>,
    #[serde(rename = "store")]
    _store: Option<IgnoredAny>,
    #[serde(rename = "service_tier")]
    _service_tier: Option<IgnoredAny>,
    #[serde(rename = "safety_identifier")]
    _safety_identifier: Option<IgnoredAny>,
    #[serde(rename = "prompt_cache_key")]
    _prompt_cache_key: Option<IgnoredAny>,
}

impl Request {
    pub(super) fn refuse_unsupported(&self) -> Result<()> {
        let fields = [
            ("frequency_penalty", self.frequency_penalty.is_some_and(|penalty| penalty != 0.0)),
            ("presence_penalty", self.presence_penalty.is_some_and(|penalty| penalty != 0.0)),
            ("repetition_penalty", self.repetition_penalty.is_some_and(|penalty| penalty != 1.0)),
            ("logit_bias", self.logit_bias.as_ref().is_some_and(|bias| !bias.is_empty())),
            ("best_of", self.best_of.is_some_and(|count| count != self.n.unwrap_or(1))),
            ("echo", self.echo == Some(true)),
            ("suffix", self.suffix.as_ref().is_some_and(|suffix| !suffix.is_empty())),
        ];
        fields.iter().find(|(_, is_on)| *is_on).map_or(Ok(()), |(name, _)| {
            let error = Error::invalid(*name, "this server does not support it; leave it out");
            Err(error.code("unsupported_parameter"))
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `type`")]
pub(super) struct ResponseFormat {
    #[serde(rename = "type")]
    pub kind: FormatKind,
    pub json_schema: Option<NamedSchema>,
    /// Where llama.cpp's clients put it.
    pub schema: Option<Raw>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FormatKind {
    Text,
    JsonObject,
    JsonSchema,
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
#[serde(deny_unknown_fields, expecting = "an object")]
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
    pub output_prefix: Option<Vec<maskwright::TokenId>>,
    pub show_grammar: Option<bool>,
    pub any_key_order: Option<bool>,
    pub lenient: Option<bool>,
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
