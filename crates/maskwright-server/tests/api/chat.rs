//! A chat's answer: the token limit, stop strings, thought, several choices and the metrics.

use maskwright_decode::Method;
use maskwright_server::ServerOptions;
use serde_json::json;

use crate::scripted::{FAULT, TEMPLATE};
use crate::{CHAT, Server, merged, saying, text};

#[test]
fn a_closed_answer_ends_with_length_unless_that_is_accepted() {
    let server = Server::start();
    let ask = |max_tokens: usize, extension| {
        let digits = json!({"regex": r"\[[0-9]*\]"});
        let fields = json!({"structured_outputs": digits, "max_tokens": max_tokens, "maskwright": extension});
        server.choice("[12500]", fields)
    };
    assert_eq!(ask(8, json!({})).ending(), ("[12500]", "stop"));
    assert_eq!(server.metric("budget_shaped_total"), 0.0);
    assert_eq!(ask(4, json!({})).ending(), ("[1]", "length"));
    assert_eq!(server.metric("budget_shaped_total"), 2.0);
    assert_eq!(ask(4, json!({"accept_closed": true})).ending(), ("[1]", "stop"));
    assert_eq!(
        ask(4, json!({"budget": false, "accept_closed": true})).ending(),
        ("[125", "length")
    );
    assert_eq!(server.metric("cut_off_total"), 2.0);
}

#[test]
fn every_method_reports_a_closed_answer_and_no_other() {
    let server = Server::start();
    for method in Method::ALL.iter().map(|method| method.name()) {
        for (max_tokens, reason) in [(5, "length"), (8, "stop")] {
            let fields = json!({
                "structured_outputs": {"regex": r"\[[0-9]*\]"}, "max_tokens": max_tokens,
                "temperature": 1, "seed": 1, "maskwright": {"method": method},
            });
            assert_eq!(server.choice("[12500]", fields).finish_reason, reason, "{method}");
        }
    }
}

#[test]
fn a_stop_string_does_not_hide_that_the_answer_was_closed() {
    let server = Server::start();
    let ask = |max_tokens: usize| {
        let answer = json!({"regex": "[0-9]+!(;x*)?"});
        let fields = json!({"structured_outputs": answer, "stop": ";", "max_tokens": max_tokens});
        server.choice("12500!;xx", fields)
    };
    assert_eq!(ask(20).ending(), ("12500!", "stop"));
    assert_eq!(ask(4).ending(), ("12!", "length"));
    assert_eq!(
        server.choice("né;b", json!({"stop": ";", "max_tokens": 4})).ending(),
        ("né", "stop")
    );
}

#[test]
fn a_thought_has_its_own_field_and_its_own_limit() {
    let server = Server::start();
    let fields =
        json!({"structured_outputs": {"choice": ["42"]}, "maskwright": {"thinking_budget": 3}});
    let choice = server.choice("<think>six times seven", fields.clone());
    assert_eq!((choice.thought.as_str(), choice.ending()), ("six", ("42", "stop")));
    let usage = &server.post(CHAT, &saying("<think>six times seven", fields))["usage"];
    assert_eq!(usage["completion_tokens_details"]["reasoning_tokens"], 3);
    assert!(usage["prompt_tokens_details"]["cached_tokens"].as_u64() > Some(0));
}

#[test]
fn the_choices_of_a_request_share_each_pass() {
    let server = Server::start();
    let fields =
        json!({"structured_outputs": {"regex": "[a-z]{6}"}, "n": 20, "temperature": 1, "seed": 3});
    let request = saying("", fields);
    server.post(CHAT, &merged(request.clone(), json!({"maskwright": {"method": "mask"}})));
    // The prompt, and then six steps for the first sixteen and six for the other four.
    assert_eq!(server.metric("batch_sequences_count"), 13.0);
    assert_eq!(server.metric("batch_sequences_sum"), 1.0 + 6.0 * 20.0);

    let choices = server.choices(&request);
    let texts = std::collections::BTreeSet::from_iter(choices.iter().map(|choice| &choice.content));
    assert!(texts.len() == 20 && texts.iter().all(|text| text.len() == 6));

    // One choice's stop string leaves the others as they were.
    let free = saying("", json!({"n": 4, "temperature": 1, "seed": 3, "max_tokens": 9}));
    let letters = serde_json::Map::from_iter((97..123).map(|id: u32| (id.to_string(), json!(100))));
    let free = merged(free, json!({"logit_bias": letters}));
    let whole = server.choices(&free);
    let stop = &whole[0].content[2..3];
    let stopped = server.choices(&merged(free, json!({"stop": stop})));
    for (whole, stopped) in whole.iter().zip(stopped) {
        assert_eq!(whole.content.split(stop).next(), Some(stopped.content.as_str()));
    }
}

#[test]
fn the_metrics_tell_a_push_on_content_from_one_on_structure() {
    let schema = json!({"properties": {"a": {"enum": [1, 2]}, "b": {}}, "type": "object", "additionalProperties": false});
    for (script, content, structure) in
        [(r#"{"a":1}"#, false, false), (r#"{"a":7}"#, true, false), (r#"{"z":1}"#, false, true)]
    {
        let server = Server::start();
        let extension = json!({"whitespace": "compact"});
        server.post(CHAT, &saying(script, json!({"json_schema": schema, "maskwright": extension})));
        server.post(CHAT, &saying("free text is not counted", json!({})));
        let is_pushed = |name| server.metric(&format!("{name}_push_nats_sum")) > 20.0;
        assert_eq!(
            (is_pushed("content"), is_pushed("structure")),
            (content, structure),
            "{script}"
        );
        assert_eq!(server.metric("content_push_nats_count"), 1.0);
    }
}

#[test]
fn a_prefix_that_ends_the_output_returns_it_with_its_trace() {
    let extension = json!({"output_prefix": [98, 256], "trace": true});
    let fields = json!({"structured_outputs": {"choice": ["a", "b"]}, "maskwright": extension});
    let choice = &Server::start().post(CHAT, &saying("a", fields))["choices"][0];
    assert_eq!(choice["message"]["content"], "b");
    assert_eq!(choice["maskwright"]["trace"][0]["favourite_text"], "a");
}

#[test]
fn a_model_that_fails_never_finishes_a_choice() {
    let (server, request) = (Server::start(), saying(&format!("ab{FAULT}"), json!({})));
    assert_eq!(server.exchange("POST", CHAT, &request.to_string()).0, 500);
    let events = server.stream(CHAT, &request);
    assert!(text(&events.last().unwrap()["error"]["message"]).contains("says to fail"));
    assert!(events.iter().all(|event| event["choices"][0]["finish_reason"].is_null()));
}

#[test]
fn the_prompt_can_be_seen_and_follows_the_request() {
    let template = format!("{{{{ reasoning_effort }}}} {{{{ enable_thinking }}}} {TEMPLATE}");
    let server = Server::with(Some(&template), ServerOptions::new("scripted"));
    let prompt = |fields| server.prompt(&saying("", fields));
    assert!(prompt(json!({"reasoning_effort": "low"})).starts_with("low  <user>"));
    assert!(
        prompt(json!({"reasoning_effort": "none"})).to_lowercase().starts_with(" false <user>")
    );
    let schema = json!({"properties": {"age": {"description": "In years"}}});
    let format =
        json!({"type": "json_schema", "json_schema": {"schema": schema, "description": "A pet"}});
    let shown = prompt(json!({"response_format": format}));
    assert!(shown.contains("A pet") && shown.contains("In years"), "{shown}");
    assert_eq!(prompt(json!({"json_schema": schema})), prompt(json!({})));
}

#[test]
fn a_model_without_a_template_only_continues_texts() {
    let server = Server::with(None, ServerOptions::new("base"));
    server.assert_refuses(CHAT, &saying("", json!({})), "messages", "/v1/completions");
    let reply = server.post("/v1/completions", &json!({"prompt": ["«a»", "«b»"], "n": 2}));
    let texts = reply["choices"].as_array().unwrap().iter().map(|choice| text(&choice["text"]));
    assert_eq!(Vec::from_iter(texts), ["a", "a", "b", "b"]);
}
