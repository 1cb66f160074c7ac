//! Tool calls: none escapes its schema, its choice or the token limit.

use serde_json::{Value, json};

use crate::{Server, merged};

pub fn call(name: &str, arguments: &str) -> String {
    format!("<tool_call>\n{{\"name\": \"{name}\", \"arguments\": {arguments}}}\n</tool_call>")
}

pub fn payment() -> Value {
    let amount = json!({"type": "integer", "maximum": 99999});
    json!({"type": "object", "properties": {"amount": amount}, "required": ["amount"]})
}

fn with_tools(fields: Value) -> Value {
    let pay = json!({"type": "function", "function": {"name": "pay", "parameters": payment()}});
    let now = json!({"type": "function", "function": {"name": "now"}});
    merged(json!({"tools": [pay, now], "max_tokens": 200}), fields)
}

#[test]
fn calls_follow_the_text_and_each_other() {
    let script = format!("Paying.{}\n{}", call("pay", r#"{"amount": 5}"#), call("now", "{}"));
    let choice = Server::start().choice(&script, with_tools(json!({})));
    assert_eq!(choice.ending(), ("Paying.", "tool_calls"));
    assert_eq!(choice.calls, [r#"pay({"amount": 5})"#, "now({})"]);
}

#[test]
fn a_call_that_the_limit_changed_ends_with_length() {
    let (server, script) = (Server::start(), call("pay", r#"{"amount": 12500}"#));
    let ask = |max_tokens: usize, accepts: bool| {
        let fields = json!({"max_tokens": max_tokens, "maskwright": {"accept_closed": accepts}});
        server.choice(&script, with_tools(fields))
    };
    assert_eq!(ask(script.len() + 1, false).finish_reason, "tool_calls");
    let closed = ask(script.len() - 5, false);
    assert!(closed.finish_reason == "length" && !closed.calls[0].contains("12500"), "{closed:?}");
    assert_eq!(ask(script.len() - 5, true).finish_reason, "tool_calls");
    // Free text that is made to end has nothing to accept.
    let fields = json!({"max_tokens": 5, "maskwright": {"accept_closed": true}});
    assert_eq!(server.choice("No tool fits.", with_tools(fields)).ending(), ("No t", "length"));
}

#[test]
fn no_call_comes_through_when_none_is_allowed() {
    let fields = with_tools(json!({"tool_choice": "none"}));
    let choice = Server::start().choice(&call("pay", r#"{"amount": 5}"#), fields);
    assert!(choice.calls.is_empty() && !choice.content.contains("<tool_call>"), "{choice:?}");
}

#[test]
fn an_answer_cannot_pass_for_a_call() {
    let server = Server::start();
    for script in [call("pay", r#"{"amount": 1000000}"#), call("erase", "{}")] {
        let fields = with_tools(json!({"structured_outputs": {"regex": "(?s).*"}}));
        let calls = server.choice(&script, fields).calls.concat();
        assert!(!calls.contains("1000000") && !calls.contains("erase"), "{calls}");
    }
}

#[test]
fn an_mcp_list_is_shown_to_the_model_and_enforced() {
    let server = Server::start();
    let fields = json!({"tools": {"tools": [{"name": "pay", "inputSchema": payment()}]}});
    assert!(server.prompt(&crate::saying("", fields.clone())).contains(r#""parameters": {"#));
    let choice = server.choice(&call("pay", r#"{"amount": 5}"#), fields);
    assert_eq!(choice.calls, [r#"pay({"amount": 5})"#]);
}

#[test]
fn allowed_tools_narrows_the_choice() {
    let (server, script) = (Server::start(), call("pay", "{}"));
    let allowed =
        json!({"mode": "required", "tools": [{"type": "function", "function": {"name": "now"}}]});
    let fields = json!({"tool_choice": {"type": "allowed_tools", "allowed_tools": allowed}});
    assert_eq!(server.choice(&script, with_tools(fields)).calls, ["now({})"]);
}

#[test]
fn a_custom_tool_gets_text_that_follows_its_grammar() {
    let (server, script) = (Server::start(), call("say", r#"{"input": "a\"7"}"#));
    let grammar = json!({"syntax": "regex", "definition": r#"a"x"#});
    let custom = json!({"name": "say", "format": {"type": "grammar", "grammar": grammar}});
    let fields = json!({"tools": [{"type": "custom", "custom": custom}]});
    assert_eq!(server.choice(&script, fields).calls, [r#"say[a"x]"#]);

    let fields = json!({"tools": [{"type": "custom", "name": "say"}]});
    let (_, items) = crate::responses::respond(&server, &script, fields);
    assert_eq!(items, [r#"custom_tool_call: a"7"#]);
}

#[test]
fn the_format_is_the_templates_own() {
    let template = "{{ tools | tojson if tools }}{% for m in messages %}<{{ m.role }}>{{ m.content }}\
        {% for call in m.tool_calls or [] %}<call={{ call.function.name }}>\
        {% for key, value in call.function.arguments.items() %}<arg={{ key }}>\
        {{ value if value is string else value | tojson }}</arg>{% endfor %}</call>{% endfor %}\
        <end>{% endfor %}{% if add_generation_prompt %}<assistant>{% endif %}";
    let server = Server::with(Some(template), maskwright_server::ServerOptions::new("scripted"));
    let choice = server.choice("<call=pay><arg=amount>5</arg></call>", with_tools(json!({})));
    assert_eq!(choice.calls.concat().replace(' ', ""), r#"pay({"amount":5})"#);
}
