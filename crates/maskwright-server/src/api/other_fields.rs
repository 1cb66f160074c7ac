//! The fields that OpenAI, vLLM and llama.cpp document, but that this server does not act on.
//!
//! One is accepted only if leaving it out gives what its sender expects. Any other field is refused.

use serde_json::{Map, Value, json};

use crate::error::{Error, Result};

/// Labels, and hints that promise nothing about the output.
const IGNORED: &[&str] = &[
    "cache_prompt",
    "id_slot",
    "include",
    "max_tool_calls",
    "metadata",
    "model",
    "prediction",
    "priority",
    "request_id",
    "safety_identifier",
    "service_tier",
    "store",
    "timings_per_token",
    "truncation",
    "user",
    "verbosity",
];

/// For a field that asks for something that this server lacks, the value that does not ask.
fn harmless_value(name: &str, outputs: usize) -> Option<Value> {
    Some(match name {
        "modalities" => json!(["text"]),
        "best_of" => json!(outputs),
        "suffix" => json!(""),
        "function_call" => json!("none"),
        "add_generation_prompt" | "include_reasoning" | "skip_special_tokens" => json!(true),
        "background" | "continue_final_message" | "echo" | "ignore_eos" => json!(false),
        "include_stop_str_in_output" | "use_beam_search" => json!(false),
        "min_tokens" | "mirostat" | "n_probs" => json!(0),
        "length_penalty" | "typical_p" => json!(1),
        "bad_words" | "functions" | "stop_token_ids" => json!([]),
        "audio" | "cache_salt" | "moderation" | "web_search_options" => Value::Null,
        _ => return None,
    })
}

/// `outputs` is the request's `n`.
pub(super) fn check(fields: &Map<String, Value>, outputs: usize) -> Result<()> {
    for (name, value) in fields {
        if value.is_null() || IGNORED.contains(&name.as_str()) || name.starts_with("prompt_cache_")
        {
            continue;
        }
        let Some(harmless) = harmless_value(name, outputs) else {
            return Err(Error::invalid(name, "unknown field").code("unknown_parameter"));
        };
        // `1` and `1.0` are different values to serde.
        let is_same_number = value.is_number() && value.as_f64() == harmless.as_f64();
        if *value != harmless && !is_same_number {
            let message =
                format!("this server does not support it; leave it out, or send {harmless}");
            return Err(Error::invalid(name, message).code("unsupported_parameter"));
        }
    }
    Ok(())
}
