//! A request's fields: the engine's options, sampling, and those of other servers.

use maskwright::{Limits, Options};
use maskwright_server::ServerOptions;
use serde_json::json;

use crate::scripted::TEMPLATE;
use crate::{CHAT, Server, saying};

#[test]
fn every_option_is_a_field_and_every_limit_the_operators() {
    let server = Server::start();
    for info in Options::ALL {
        let value = info.default_value().unwrap_or("https://example.com/a".into());
        let request = saying("1", json!({"json_schema": {}, "maskwright": {info.name: value}}));
        let param = format!("maskwright.{}", info.name);
        match info.is_limit {
            true => server.assert_refuses(CHAT, &request, &param, "operator"),
            false => assert_eq!(server.choices(&request)[0].content, "1"),
        }
    }
    let refuse = |extension, param, words| {
        server.assert_refuses(CHAT, &saying("", json!({"maskwright": extension})), param, words);
    };
    refuse(json!({"key_ordre": "any"}), "maskwright.key_ordre", "key_order");
    refuse(json!({"whitespace": "none"}), "maskwright.whitespace", "compact");
}

#[test]
fn an_option_changes_the_grammar() {
    let server = Server::start();
    let pair =
        json!({"properties": {"a": {"const": 1}, "b": {"const": 2}}, "required": ["a", "b"]});
    for (schema, script, extension) in [
        (&pair, r#"{"b":2,"a":1}"#, json!({"key_order": "any"})),
        (&pair, r#"{"b":2,"a":1}"#, json!({"any_key_order": true})),
        (&json!({"format": "date"}), r#""soon""#, json!({"assert_formats": false})),
        (&json!({"type": "string", "nullable": true}), "null", json!({"dialect": "openapi-3.0"})),
    ] {
        let fields = json!({"json_schema": schema, "max_tokens": 40});
        assert_ne!(server.choice(script, fields).content, script);
        let fields = json!({"json_schema": schema, "maskwright": extension});
        assert_eq!(server.choice(script, fields).content, script);
    }
    let resources = json!({"https://example.com/a": {"const": 7}});
    let fields = json!({"json_schema": {"$ref": "https://example.com/a"}, "maskwright": {"resources": resources}});
    assert_eq!(server.choice("7", fields).content, "7");
}

#[test]
fn the_operators_limits_reach_every_kind_of_grammar() {
    let options = ServerOptions::new("scripted").limits(Limits::default().source_bytes(40));
    let (server, long) = (Server::with(Some(TEMPLATE), options), "a".repeat(50));
    for (kind, source) in [
        ("json", json!({"const": long})),
        ("regex", json!(long)),
        ("choice", json!([long])),
        ("gbnf", json!(format!("root ::= \"{long}\""))),
        ("lark", json!(format!("start: \"{long}\""))),
        ("structural_tag", json!({"type": "structural_tag", "format": {"type": "any_text"}})),
    ] {
        let request = saying("", json!({"structured_outputs": {kind: source}}));
        server.assert_refuses(CHAT, &request, &format!("structured_outputs.{kind}"), "operator");
    }
    server.assert_refuses(
        CHAT,
        &saying("", json!({"tools": [{"name": long}]})),
        "tools",
        "operator",
    );
}

#[test]
fn documented_fields_that_ask_for_nothing_are_accepted() {
    let fields = json!({
        "reasoning_effort": null, "verbosity": "low", "modalities": ["text"], "audio": null,
        "prompt_cache_key": "k", "prompt_cache_retention": "24h", "cache_prompt": true,
        "prediction": {"type": "content", "content": "hi"}, "top_p": 0, "temperature": 1,
        "max_tokens": -1, "seed": -1, "logit_bias": {}, "best_of": 1, "length_penalty": 1.0,
        "user": "u", "store": true, "metadata": {}, "guided_json": null,
    });
    assert_eq!(Server::start().choice("hi", fields).ending(), ("hi", "stop"));
}

#[test]
fn a_field_that_would_be_dropped_is_refused() {
    let server = Server::start();
    for (name, value, words) in [
        ("response_fromat", json!({"type": "json_object"}), "unknown field"),
        ("guided_regex", json!("a"), "unknown field"),
        ("modalities", json!(["audio"]), "does not support"),
        ("stop_token_ids", json!([1]), "does not support"),
        ("functions", json!([{"name": "a"}]), "does not support"),
        ("cache_salt", json!("tenant"), "does not support"),
        ("max_tokens", json!(-2), "at least 1"),
        ("logit_bias", json!({"257": 1}), "below 257"),
        ("logit_bias", json!({"1": 101}), "-100 to 100"),
    ] {
        server.assert_refuses(CHAT, &saying("", json!({name: value})), name, words);
    }
}

#[test]
fn biases_and_penalties_steer_the_model_but_not_past_the_grammar() {
    let server = Server::start();
    // The model wants none of these letters, and so takes the first unless it is steered.
    let letters = |mut fields: serde_json::Value| {
        fields["structured_outputs"] = json!({"regex": "[h-j]{4}"});
        server.choice("", fields).content
    };
    assert_eq!(letters(json!({})), "hhhh");
    assert_eq!(letters(json!({"logit_bias": {"105": 1, "122": 100}})), "iiii");
    assert_eq!(letters(json!({"logit_bias": [[104, false]]})), "iiii");
    let bias = json!({"104": 1.5, "105": 1.0});
    assert_eq!(letters(json!({"frequency_penalty": 0.6, "logit_bias": bias})), "hihi");
    assert_eq!(letters(json!({"presence_penalty": 2, "logit_bias": bias})), "hijh");
    let bias = json!({"104": 3, "106": 2});
    assert_eq!(letters(json!({"repetition_penalty": 2, "logit_bias": bias})), "hjhh");
}

#[test]
fn a_response_format_can_be_a_structural_tag_in_either_of_vllms_forms() {
    let server = Server::start();
    let tag = json!({"type": "structural_tag", "format": {"type": "regex", "pattern": "[0-9]7"}});
    assert_eq!(server.choice("12", json!({"response_format": tag})).content, "17");
    let structure = json!({"begin": "<f>", "schema": {"const": 7}, "end": "</f>"});
    let tag = json!({"type": "structural_tag", "structures": [structure], "triggers": ["<f"]});
    let fields = json!({"response_format": tag, "maskwright": {"whitespace": "compact"}});
    assert_eq!(server.choice("so <f>1</f>", fields).content, "so <f>7</f>");
}

#[test]
fn lark_is_llguidances_unless_the_request_says_otherwise() {
    // Python's lark prefers a regex's first alternative, and so can never match `<=`.
    let (server, grammar) = (Server::start(), json!({"grammar": "start: /<|<=/"}));
    assert_eq!(server.choice("<=", json!({"structured_outputs": grammar})).content, "<=");
    let fields = json!({"structured_outputs": grammar, "maskwright": {"dialect": "lark"}});
    assert_eq!(server.choice("<=", fields).content, "<");
}
