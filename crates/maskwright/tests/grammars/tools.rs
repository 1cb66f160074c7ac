//! Tool calls, and schemas inside other grammars.

use fastrand::Rng;
use maskwright::{
    ErrorKind, Grammar, JsonSchemaOptions, Reply, ReplyParser, Thinking, ThinkingMode, ToolChoice,
    ToolFormat, ToolOptions,
};
use serde_json::{Value, json};

use crate::support::{check, takes, walk};

const TOOLS: &str = r#"[
    {"type": "function", "function": {"name": "f", "strict": true, "parameters":
        {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}}},
    {"name": "ff", "inputSchema": {"properties": {"b": {"type": "string"}}, "additionalProperties": false}},
    {"type": "function", "name": "now"}
]"#;
const F: &str = "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": 1}}\n</tool_call>";
const NOW: &str = "<tool_call>\n{\"name\": \"now\", \"arguments\": {}}\n</tool_call>";

fn options(preset: &str) -> ToolOptions {
    ToolOptions::new(ToolFormat::preset(preset).unwrap())
}

fn schema(text: &str) -> Grammar {
    Grammar::json_schema(text, &JsonSchemaOptions::default()).unwrap()
}

#[test]
fn each_choice_allows_its_own_turns() {
    let turns = ["Hello.", &format!("Let me see.\n{F}"), F, NOW, &format!("{F}\n{NOW}"), "[1]"];
    let (hermes, list) = (|| options("hermes"), schema(r#"{"type": "array"}"#));
    let cases = [
        (hermes(), "111111"),
        (hermes().parallel(false), "111101"),
        (hermes().choice(ToolChoice::Required), "001110"),
        (hermes().choice(ToolChoice::Named("f".into())), "001000"),
        (hermes().choice(ToolChoice::None), "100001"),
        (hermes().answer(list.clone()), "001111"),
        (hermes().answer(list).choice(ToolChoice::None), "000001"),
    ];
    for (options, expected) in cases {
        let grammar = Grammar::tools(TOOLS, &options).unwrap();
        let bit =
            |turn: &str| if grammar.check(turn.as_bytes()).unwrap().is_none() { '1' } else { '0' };
        assert_eq!(String::from_iter(turns.map(bit)), expected);
    }
    let wrong = [
        F.replace("1", "\"1\""),
        F.replace("\"f\"", "\"g\""),
        F.replace("1", "1, \"b\": 2"),
        NOW.replace("{}", "1"),
    ];
    check(&Grammar::tools(TOOLS, &hermes()).unwrap(), &[], &wrong.each_ref().map(|turn| &**turn));
}

#[test]
fn presets_take_what_their_models_write() {
    let cases = [
        ("llama3", r#"{"name": "f", "parameters": {"a": 1}}"#),
        (
            "llama3",
            r#"<|python_tag|>{"name": "f", "parameters": {"a": 1}}; {"name": "now", "parameters": {}}"#,
        ),
        (
            "mistral",
            r#"[TOOL_CALLS] [{"name": "f", "arguments": {"a": 1}}, {"name": "now", "arguments": {}}]"#,
        ),
        ("mistral", r#"[TOOL_CALLS][{"name": "f", "arguments": {"a": 1}}]"#),
    ];
    for (preset, turn) in cases {
        check(
            &Grammar::tools(TOOLS, &options(preset)).unwrap(),
            &[turn],
            &[&turn.replace('1', "[]")],
        );
        let Reply { text, calls, .. } =
            ReplyParser::new(TOOLS, &options(preset)).unwrap().parse(turn);
        assert_eq!((&*text, calls[0].name(), calls[0].arguments()), ("", "f", r#"{"a": 1}"#));
    }
    let hermes = Grammar::tools(TOOLS, &options("hermes")).unwrap();
    let head = "\n|{\"|name|\": |\"|f\"|,| |\"a|r|g|u|m|e|n|t|s|\":| |{\"|a|\":|1";
    assert!(takes(&hermes, &format!("ab|<tool_call>|{head}|}}}}\n|</tool_call>")));
    assert!(!takes(&hermes, &format!("ab|<tool_call>|{head}|}}\n|</tool_call>")));
}

#[test]
fn random_turns_are_valid_calls_and_finish_on_time() {
    for preset in ["hermes", "llama3", "mistral"] {
        let thinking = Thinking::default().mode(ThinkingMode::Optional).max_tokens(3);
        let options = options(preset).choice(ToolChoice::Required).thinking(thinking);
        let grammar = Grammar::tools(TOOLS, &options).unwrap();
        for seed in 0..12 {
            let output = walk(&grammar, 52 + 8 * seed as usize, &mut Rng::with_seed(seed));
            let Reply { text, calls, .. } =
                ReplyParser::new(TOOLS, &options).unwrap().parse(&output);
            assert!(text.is_empty() && !calls.is_empty(), "{output}");
            for call in calls {
                let arguments: Value = serde_json::from_str(call.arguments()).unwrap();
                let is_valid = match call.name() {
                    "f" => arguments["a"].is_number() && arguments.as_object().unwrap().len() == 1,
                    "ff" => arguments["b"].is_string() || arguments == json!({}),
                    name => name == "now" && arguments == json!({}),
                };
                assert!(is_valid, "{output}");
            }
        }
    }
}

#[test]
fn free_text_cannot_pass_for_an_optional_thought() {
    let thinking = Thinking::default().mode(ThinkingMode::Optional).max_tokens(2);
    let grammar = Grammar::tools(TOOLS, &options("hermes").thinking(thinking)).unwrap();
    check(&grammar, &["Hi", "<think>abc</think>Hi"], &["<think>abc"]);
    assert!(
        takes(&grammar, "<think>|a|b|</think>|a") && !takes(&grammar, "<think>|a|b|c|</think>|a")
    );
}

#[test]
fn tokens_cross_into_and_out_of_a_schema_of_any_type() {
    let any =
        schema(r#"{"items": {"type": "null"}, "maxLength": 2, "maximum": 20, "maxProperties": 0}"#);
    let tails = Grammar::regex("[,}a1]?").unwrap();
    let grammar = Grammar::sequence([&tails, &any, &tails]).unwrap().repeat(1, Some(2)).unwrap();
    for output in ["true}", "t|r|u|e}", "1,|12", "1a", "[|]a", "\"a|\"}", "{|}}", "12|1"] {
        assert!(takes(&grammar, output), "{output}");
    }
    for seed in 0..60 {
        check(&grammar, &[&walk(&grammar, 2 + seed as usize % 9, &mut Rng::with_seed(seed))], &[]);
    }
    let lark =
        Grammar::lark("start: \"x\" \"=\" %json {\"enum\": [\"}\", 1]}\n%ignore \" \"").unwrap();
    check(&lark, &["x = 1", "x=\"}\" "], &["x = 2", "x ="]);
}

#[test]
fn errors_name_the_tool_and_the_field() {
    let tools = "\u{FEFF}[{\"name\": \"a\"},\r\n{\"function\": {\"name\": \"größe\", \"parameters\": \
                 {\"properties\": {\"code\": {\"pattern\": \"(.)\\\\1\"}}}}}]";
    let error = Grammar::tools(tools, &options("hermes")).unwrap_err();
    assert_eq!(error.message(), "tool `größe`: backreferences cannot be enforced");
    assert_eq!(error.pointer(), Some("#/1/function/parameters/properties/code/pattern"));
    assert_eq!(&tools[error.span().unwrap()], "\\\\1");

    let cases = [
        (r#"[{"name": "a"}, {"name": "a"}]"#, "#/1/name", "tool `a` is defined twice"),
        (r#"{"tools": [{"description": "a"}]}"#, "#/tools/0", "`name` is missing"),
        (
            r#"[{"type": "web_search"}]"#,
            "#/0/type",
            "only function and custom tools can be enforced",
        ),
        (r#"{"name": "a"}"#, "#", "expected an array, found an object"),
    ];
    for (tools, pointer, message) in cases {
        let error = Grammar::tools(tools, &options("hermes")).unwrap_err();
        assert_eq!((error.pointer(), error.message()), (Some(pointer), message));
    }
    let misnamed =
        Grammar::tools(TOOLS, &options("hermes").choice(ToolChoice::Named("nov".into())));
    assert_eq!(misnamed.unwrap_err().help(), Some("did you mean `now`?"));
    let misspelt =
        Grammar::tools(r#"[{"name": "a", "paramters": {}}]"#, &options("hermes")).unwrap();
    assert!(misspelt.warnings()[0].message().ends_with("did you mean `parameters`?"));
    let untriggered =
        ToolFormat::from_json(r#"{"triggers": ["<a"], "call": "<b $name>$arguments"}"#);
    assert_eq!(untriggered.unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_thousand_tools_each_keep_their_own_schema() {
    let tool =
        |n| json!({"name": format!("t{n}"), "parameters": {"properties": {"a": {"const": n}}}});
    let grammar =
        Grammar::tools(&Value::from_iter((0..1000).map(tool)).to_string(), &options("llama3"))
            .unwrap();
    let call = |name, value| format!(r#"{{"name": "t{name}", "parameters": {{"a": {value}}}}}"#);
    check(
        &grammar,
        &[&call(0, 0), &call(99, 99), &call(999, 999)],
        &[&call(99, 999), &call(1000, 1000)],
    );
}
