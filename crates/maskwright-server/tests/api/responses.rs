//! `/v1/responses`. The Python tests check the shapes against the official client's types.

use serde_json::{Value, json};

use crate::scripted::FAULT;
use crate::tools::{call, payment};
use crate::{Server, merged, text};

const RESPONSES: &str = "/v1/responses";

fn saying(script: &str, fields: Value) -> Value {
    merged(json!({"input": format!("«{script}»"), "temperature": 0}), fields)
}

/// The response's status, and each item as `type: text`. Asserts that its stream says the same.
#[track_caller]
pub fn respond(server: &Server, script: &str, fields: Value) -> (String, Vec<String>) {
    let summary = |response: &Value| {
        let items = response["output"].as_array().unwrap().iter().map(|item| {
            let texts = [&item["content"][0]["text"], &item["arguments"], &item["input"]];
            format!("{}: {}", text(&item["type"]), texts.map(text).concat())
        });
        (text(&response["status"]).to_owned(), Vec::from_iter(items))
    };
    let request = saying(script, fields);
    let (whole, events) =
        (summary(&server.post(RESPONSES, &request)), server.stream(RESPONSES, &request));
    let mut items: Vec<String> = Vec::new();
    for (number, event) in events.iter().enumerate() {
        assert_eq!(event["sequence_number"], number);
        if event["type"] == "response.output_item.added" {
            items.push(format!("{}: ", text(&event["item"]["type"])));
        } else if let Some(delta) = event["delta"].as_str() {
            items[event["output_index"].as_u64().unwrap() as usize] += delta;
        }
    }
    let last = events.last().unwrap();
    assert_eq!(last["type"], format!("response.{}", whole.0));
    assert_eq!((&summary(&last["response"]), &items), (&whole, &whole.1));
    whole
}

#[test]
fn a_thought_a_message_and_calls_are_items_in_order() {
    let tools =
        json!([{"type": "function", "name": "pay", "parameters": payment(), "strict": true}]);
    let calls = [1, 2].map(|amount| call("pay", &format!(r#"{{"amount": {amount}}}"#))).join("\n");
    let fields = json!({"tools": tools, "maskwright": {"thinking_budget": 9}});
    let (status, items) = respond(&Server::start(), &format!("<think>é</think>So.{calls}"), fields);
    assert_eq!(status, "completed");
    let calls = [1, 2].map(|amount| format!(r#"function_call: {{"amount": {amount}}}"#));
    assert_eq!(items, ["reasoning: é", "message: So.", &calls[0], &calls[1]]);
}

#[test]
fn an_answer_that_does_not_fit_is_cut_off_unless_a_closed_one_is_accepted() {
    let server = Server::start();
    let ask = |max_tokens: usize, accepts: bool| {
        let format = json!({"type": "json_schema", "name": "a", "schema": {"type": "array"}, "strict": true});
        let extension = json!({"accept_closed": accepts});
        let fields = json!({"text": {"format": format}, "max_output_tokens": max_tokens, "maskwright": extension});
        let (status, items) = respond(&server, "[12500]", fields);
        format!("{status} {}", items.concat())
    };
    assert_eq!(ask(8, false), "completed message: [12500]");
    assert_eq!(ask(4, false), "incomplete message: [125");
    assert_eq!(ask(4, true), "completed message: [1]");
}

#[test]
fn a_conversation_gives_the_prompt_of_the_same_chat() {
    let server = Server::start();
    let input = json!([
        {"role": "user", "content": [{"type": "input_text", "text": "Pay twice."}]},
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "So."}]},
        {"type": "function_call", "call_id": "a", "name": "pay", "arguments": "{}"},
        {"type": "function_call", "call_id": "b", "name": "pay", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "Paid."},
    ]);
    server.post(RESPONSES, &json!({"instructions": "Be brief.", "input": input}));
    let pay = json!({"function": {"name": "pay", "arguments": "{}"}});
    let messages = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Pay twice."},
        {"role": "assistant", "content": "So.", "tool_calls": [pay, pay]},
        {"role": "tool", "content": "Paid."},
    ]);
    // The whole prompt is in the cache only if it is the same, token for token.
    let usage = &server.post(crate::CHAT, &json!({"messages": messages}))["usage"];
    assert_eq!(usage["prompt_tokens_details"]["cached_tokens"], usage["prompt_tokens"]);
}

#[test]
fn what_needs_stored_state_or_other_abilities_is_refused() {
    let server = Server::start();
    let picture = json!([{"role": "user", "content": [{"type": "input_image"}]}]);
    let unsupported = json!({"format": {"type": "json_schema", "schema": {"pattern": r"(.)\1"}}});
    for (fields, param, words) in [
        (json!({"previous_response_id": "resp_1"}), "previous_response_id", "stores nothing"),
        (json!({"input": [{"type": "item_reference", "id": "a"}]}), "input[0]", "store: false"),
        (json!({"input": picture}), "input", "only text"),
        (json!({"input": null}), "input", "a string"),
        (json!({"background": true}), "background", "does not support"),
        (json!({"tools": [{"type": "web_search"}]}), "tools", ""),
        (json!({"max_output_tokens": 0}), "max_output_tokens", "at least 1"),
        (json!({"text": unsupported}), "text.format.schema", "#/pattern"),
        (json!({"text": {"fromat": {}}}), "text.fromat", "unknown field"),
    ] {
        server.assert_refuses(RESPONSES, &saying("", fields), param, words);
    }
}

#[test]
fn a_failure_is_the_last_event() {
    let events = Server::start().stream(RESPONSES, &saying(&format!("a{FAULT}"), json!({})));
    let last = events.last().unwrap();
    assert!(last["type"] == "error" && last["message"] == last["error"]["message"], "{last}");
    assert!(events.iter().all(|event| event["type"] != "response.completed"));
}
