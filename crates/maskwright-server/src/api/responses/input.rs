//! Rewrites a request for a response as the chat request that means the same.

use maskwright_decode::Method;
use serde_json::{Value, json};

use crate::api::request::{Logprobs, Request};
use crate::error::{Error, Result};

const NO_STATE: &str = "this server stores nothing, so send the whole conversation in `input`; \
                        most clients do with `store: false`";

pub(super) fn make_chat(request: &mut Request) -> Result<()> {
    for name in ["previous_response_id", "conversation"] {
        if request.others.get(name).is_some_and(|value| !value.is_null()) {
            return Err(Error::invalid(name, NO_STATE).code("unsupported_parameter"));
        }
    }
    if request.messages.is_some() || request.prompt.is_some() || request.n.is_some_and(|n| n != 1) {
        let message = "a response takes `input`, and no `messages`, `prompt` or `n`";
        return Err(Error::invalid("input", message));
    }
    let mut take = |name| request.others.remove(name).unwrap_or_default();
    let (instructions, input) = (take("instructions"), take("input"));
    let (reasoning, include) = (take("reasoning"), take("include"));

    let mut messages = match instructions {
        Value::Null => Vec::new(),
        text => vec![json!({"role": "system", "content": text})],
    };
    match input {
        Value::String(text) => messages.push(json!({"role": "user", "content": text})),
        Value::Array(items) => add_items(&mut messages, &items)?,
        _ => return Err(Error::invalid("input", "give a string or a list of items")),
    }
    request.messages = Some(messages);
    if let Some(effort) = reasoning["effort"].as_str() {
        request.reasoning_effort = Some(effort.into());
    }
    let mut included = include.as_array().into_iter().flatten();
    if included.any(|name| name == "message.output_text.logprobs")
        || request.top_logprobs.is_some_and(|count| count > 0)
    {
        request.logprobs = Some(Logprobs::Flag(true));
    }

    // The official client's `responses.parse` never looks at a response's status, so it would hand
    // back a closed answer as a good one. One that is cut off, as at OpenAI, fails to parse.
    let extension = request.maskwright.get_or_insert_default();
    let method = extension.method.as_deref().and_then(|name| name.parse::<Method>().ok());
    let needs_budget = method.is_some_and(Method::corrects_bias);
    extension.budget.get_or_insert(extension.accept_closed == Some(true) || needs_budget);
    Ok(())
}

fn add_items(messages: &mut Vec<Value>, items: &[Value]) -> Result<()> {
    for (index, item) in items.iter().enumerate() {
        let refusal = |message: &str| Err(Error::invalid(format!("input[{index}]"), message));
        match item["type"].as_str().unwrap_or("message") {
            "message" => {
                let is_assistants = item["role"] == "assistant";
                // The thought that came just before belongs to the same turn.
                let thinking =
                    |last: &&mut Value| last["role"] == "assistant" && last["content"].is_null();
                match messages.last_mut().filter(|_| is_assistants).filter(thinking) {
                    Some(last) => last["content"] = item["content"].clone(),
                    None => {
                        messages.push(json!({"role": item["role"], "content": item["content"]}))
                    }
                }
            }
            "reasoning" => {
                let parts = item["content"].as_array().into_iter().flatten();
                let thought: String = parts.filter_map(|part| part["text"].as_str()).collect();
                if !thought.is_empty() {
                    messages.push(json!({"role": "assistant", "reasoning_content": thought}));
                }
            }
            "function_call" => add_call(messages, item, item["arguments"].clone()),
            "custom_tool_call" => add_call(messages, item, json!({"input": item["input"]})),
            "function_call_output" | "custom_tool_call_output" => messages.push(
                json!({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}),
            ),
            "item_reference" => return refusal(NO_STATE),
            other => return refusal(&format!("this server reads no item of the type `{other}`")),
        }
    }
    Ok(())
}

/// A turn's text and calls are separate items, but one message.
fn add_call(messages: &mut Vec<Value>, item: &Value, arguments: Value) {
    let mut message = (messages.pop_if(|last| last["role"] == "assistant"))
        .unwrap_or_else(|| json!({"role": "assistant"}));
    let call =
        json!({"id": item["call_id"], "function": {"name": item["name"], "arguments": arguments}});
    match &mut message["tool_calls"] {
        Value::Array(calls) => calls.push(call),
        none => *none = json!([call]),
    }
    messages.push(message);
}
