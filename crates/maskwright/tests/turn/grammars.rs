//! The grammar of a turn, in each way of writing.

use fastrand::Rng;
use maskwright::{
    ErrorKind, Grammar, JsonSchemaOptions, KeyOrder, ReplyParser, Thinking, ThinkingMode,
    ToolChoice, ToolFormat, ToolOptions, function_definitions,
};
use serde_json::json;

use crate::formats::WRITTEN;
use crate::support::{TOOLS, calls, check, parse, preset, value, walk};

const PAY: &str = r#"[{"name": "pay", "parameters": {"properties": {"amount": {"type": "integer", "maximum": 100}}}}]"#;

fn options(name: &str) -> ToolOptions {
    ToolOptions::new(preset(name))
}

fn schema(text: &str) -> Grammar {
    Grammar::json_schema(text, &JsonSchemaOptions::default()).unwrap()
}

#[test]
fn presets_allow_what_their_models_write_and_no_argument_out_of_range() {
    for (name, output) in WRITTEN {
        for choice in [ToolChoice::Auto, ToolChoice::Required] {
            let grammar = Grammar::tools(TOOLS, &options(name).choice(choice)).unwrap();
            check(
                &grammar,
                &[output],
                &[&output.replace('3', "77"), &output.replace("city", "town")],
            );
        }
    }
}

#[test]
fn the_order_of_keys_holds_in_every_format() {
    for name in ToolFormat::preset_names() {
        let reversed = preset(name).render([("forecast", r#"{"days": 1, "city": ""}"#)]).unwrap();
        let takes = |order| {
            let options = options(name).schema(JsonSchemaOptions::default().key_order(order));
            Grammar::tools(TOOLS, &options).unwrap().check(reversed.as_bytes()).unwrap().is_none()
        };
        // Gemma's template sorts keys, so its model has learnt an order of its own.
        let expected = [false, name == "gemma_4", true];
        assert_eq!([KeyOrder::Schema, KeyOrder::default(), KeyOrder::Any].map(takes), expected);
    }
}

#[test]
fn no_call_gets_through_as_text_or_as_an_answer() {
    let answers =
        [schema("true"), Grammar::regex("(?s).*").unwrap(), Grammar::free_text(&[]).unwrap()];
    for name in ToolFormat::preset_names() {
        let call = |amount| {
            preset(name).render([("pay", &*format!(r#"{{"amount": {amount}}}"#))]).unwrap()
        };
        let none = || options(name).choice(ToolChoice::None);
        check(&Grammar::tools(PAY, &none()).unwrap(), &[], &[&call(1), &format!("So {}", call(1))]);
        for answer in &answers {
            let either = Grammar::tools(PAY, &options(name).answer(answer.clone())).unwrap();
            check(&either, &[&call(1)], &[&call(99999)]);
            check(&Grammar::tools(PAY, &none().answer(answer.clone())).unwrap(), &[], &[&call(1)]);
        }
    }
}

#[test]
fn an_answer_may_come_close_to_a_call() {
    let grammar =
        Grammar::tools(PAY, &options("llama3").answer(schema(r#"{"type": "object"}"#))).unwrap();
    check(
        &grammar,
        &[
            r#"{"name": "Ada"}"#,
            r#"{"name": "pay", "paid": true}"#,
            r#"{"name": "other", "parameters": {}}"#,
        ],
        &[
            r#"{"name":"pay","parameters":{"amount":999}}"#,
            "{\n \"name\": \"pay\",\n \"parameters\": {}\n}",
        ],
    );

    // Only a longer name saves this answer from being a call, however little budget is left.
    let named = |name| {
        let properties = json!({"name": name, "parameters": {"const": 1}});
        let answer =
            json!({"type": "object", "properties": properties, "required": ["name", "parameters"]});
        options("llama3").choice(ToolChoice::None).answer(schema(&answer.to_string()))
    };
    let grammar = Grammar::tools(PAY, &named(json!({"enum": ["pay", "payment"]}))).unwrap();
    for seed in 0..4 {
        assert_eq!(
            value(&walk(&grammar, 26 + seed, &mut Rng::with_seed(seed as u64)))["name"],
            "payment"
        );
    }
    let error = Grammar::tools(PAY, &named(json!({"const": "pay"}))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsatisfiable);
}

#[test]
fn an_optional_thought_cannot_pass_for_the_answer() {
    let optional = Thinking::default().mode(ThinkingMode::Optional);
    let grammar = Grammar::think(&optional, &Grammar::free_text(&[]).unwrap()).unwrap();
    check(&grammar, &["", "<thin", "a<think>", "<think>a</think>b"], &["<think>never closed"]);
}

#[test]
fn channels_hold_the_thought_the_text_and_the_answer() {
    let (thought, text) = (
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant",
        "<|channel|>final<|message|>",
    );
    let grammar = Grammar::tools(PAY, &options("harmony")).unwrap();
    check(
        &grammar,
        &[&format!("{thought}{text}Hi"), &format!("{text}Hi<|return|>")],
        &["Hi", thought],
    );
    let answering =
        options("harmony").answer(schema(r#"{"type": "integer"}"#)).thinking(Thinking::default());
    check(
        &Grammar::tools(PAY, &answering).unwrap(),
        &[&format!("{thought}{text}1")],
        &[&format!("{text}1")],
    );

    let addressed = r#"{"version": 2, "call": "$name\n$arguments", "separator": ">>>", "text": {"open": "all\n"},
        "preamble": {"open": "all\n", "close": ">>>"}}"#;
    let addressed = ToolOptions::new(ToolFormat::from_json(addressed).unwrap());
    check(
        &Grammar::tools(PAY, &addressed).unwrap(),
        &["all\npay\n{", "all\nSo>>>pay\n{}"],
        &["pay\n{"],
    );
    assert_eq!(
        Grammar::tools(r#"[{"name": "all"}]"#, &addressed).unwrap_err().pointer(),
        Some("#/0/name")
    );
}

#[test]
fn what_a_format_cannot_write_is_said() {
    let tools = |required| json!([{"name": "f", "parameters": {"properties": {"a=b": {}}, "required": required}}]);
    let grammar = Grammar::tools(&tools(json!([])).to_string(), &options("lfm2")).unwrap();
    assert_eq!(
        grammar.warnings()[0].message(),
        r#"tool `f`: the key "a=b" cannot be written in this format"#
    );
    let error = Grammar::tools(&tools(json!(["a=b"])).to_string(), &options("lfm2")).unwrap_err();
    assert_eq!(error.help(), Some(r#"the key "a=b" cannot be written in this format"#));
}

#[test]
fn a_custom_tool_takes_a_text_of_its_grammar() {
    let tools = json!([
        {"type": "custom", "custom": {"name": "nest", "format": {"type": "grammar", "grammar":
            {"syntax": "lark", "definition": "start: \"(\" start \")\" | /[a-z\"'\\n\\x01]+/"}}}},
        {"type": "custom", "name": "time", "format": {"type": "grammar", "syntax": "regex", "definition": "[0-9]+:\\\\"}},
        {"type": "custom", "name": "note"},
    ])
    .to_string();
    let nested = regex::Regex::new("^(\\(*)[a-z\"'\n\x01]+(\\)*)$").unwrap();
    for name in ["hermes", "qwen_3_coder", "lfm2", "gemma_4"] {
        let call = |tool, input| {
            preset(name).render([(tool, &*json!({"input": input}).to_string())]).unwrap()
        };
        check(
            &Grammar::tools(&tools, &options(name)).unwrap(),
            &[&call("nest", "((a\"'\n\x01))"), &call("time", "12:\\"), &call("note", "1")],
            &[&call("nest", "((a)"), &call("time", "a12:\\")],
        );
        let options = options(name).choice(ToolChoice::Named("nest".into()));
        let grammar = Grammar::tools(&tools, &options).unwrap();
        let output = walk(&grammar, 70, &mut Rng::with_seed(1));
        let reply = parse(&ReplyParser::new(&tools, &options).unwrap(), &output);
        let input = calls(&reply)[0].1["input"].as_str().unwrap().to_owned();
        assert!(
            nested.captures(&input).is_some_and(|found| found[1].len() == found[2].len()),
            "{output:?}"
        );
    }
    let shown = value(&function_definitions(&tools).unwrap());
    assert_eq!(
        shown[1]["function"]["parameters"]["properties"]["input"]["description"],
        "Must match this regex:\n[0-9]+:\\\\"
    );
    let error = Grammar::tools(&tools.replace("[0-9]", "[0-9"), &options("hermes")).unwrap_err();
    assert_eq!(error.pointer(), Some("#/1/format/definition"));
}

#[test]
fn clients_lists_and_choices_are_read_as_they_are_sent() {
    let listed = r#"{"jsonrpc": "2.0", "id": 1, "result": {"nextCursor": "2", "tools": [
        {"name": "a", "inputSchema": {"type": "object"}, "outputSchema": {"required": ["x"]}, "_meta": {}},
        {"name": "b", "inputSchema": {"type": "object"}}]}}"#;
    let call = |name| preset("hermes").render([(name, "{}")]).unwrap();
    let choices = [
        json!({"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [{"type": "function", "function": {"name": "a"}}]}}),
        json!({"type": "allowed_tools", "mode": "required", "tools": [{"type": "function", "name": "a"}]}),
        json!({"type": "custom", "custom": {"name": "a"}}),
    ];
    for choice in choices {
        let options = options("hermes").choice(ToolChoice::from_json(&choice.to_string()).unwrap());
        check(&Grammar::tools(listed, &options).unwrap(), &[&call("a")], &[&call("b"), "Hi"]);
    }
    assert_eq!(
        ToolChoice::from_json(r#""requierd""#).unwrap_err().help(),
        Some("did you mean `required`?")
    );
}
