//! The streaming parser.

use maskwright::ReplyEvent::{Arguments, BrokenCall, CallEnd, CallStart, Text};
use maskwright::{Grammar, ReplyParser, Thinking, ThinkingMode, ToolChoice, ToolOptions};
use serde_json::json;

use crate::support::{TOOLS, calls, in_chunks, parse, preset};

const NOW: &str = "<tool_call>\n{\"name\": \"now\", \"arguments\": {}}\n</tool_call>";

fn parser(name: &str) -> ReplyParser {
    preset(name).parser(Some(TOOLS), None).unwrap()
}

#[test]
fn each_event_comes_as_soon_as_it_is_sure() {
    let arguments = |json: &str| vec![Arguments { index: 0, json: json.into() }];
    let steps = [
        ("a <b <tool", vec![Text("a <b ".into())]),
        ("_call>\n<function=fore", vec![]),
        ("cast>\n", vec![CallStart { index: 0, name: "forecast".into(), id: None }]),
        ("<parameter=city>\n\"Bod", arguments(r#"{"city":"\"Bod"#)),
        ("ø\n</param", arguments("ø")),
        ("eter>\n<parameter=days>\n3", arguments(r#"","days"#)),
        ("\n</parameter>\n</function>\n</tool_call", arguments(r#"":3"#)),
        (">", [arguments("}"), vec![CallEnd { index: 0, id: None }]].concat()),
    ];
    let mut parser = parser("qwen_3_coder");
    for (chunk, events) in steps {
        assert_eq!(parser.push(chunk.as_bytes()), events, "at {chunk:?}");
    }
    assert_eq!(parser.finish(), []);
}

#[test]
fn only_a_tool_that_may_be_called_is_a_call() {
    let hermes = || ToolOptions::new(preset("hermes"));
    let allowed = ToolChoice::Allowed { names: vec!["forecast".into()], is_required: false };
    let cases = [
        (parser("hermes"), NOW.replace("now", "nowhere")),
        (parser("glm_4_7"), "<tool_call>nowhere</tool_call>".to_owned()),
        (ReplyParser::new(TOOLS, &hermes().choice(ToolChoice::None)).unwrap(), NOW.to_owned()),
        (ReplyParser::new(TOOLS, &hermes().choice(allowed)).unwrap(), NOW.to_owned()),
    ];
    for (parser, output) in cases {
        let reply = parse(&parser, &output);
        assert_eq!((reply.text, reply.calls), (output, vec![]));
    }
    // An answer comes in the place of calls, so what it quotes is no call.
    let quoting = hermes().answer(Grammar::regex("(?s)a.*").unwrap());
    let reply = parse(&ReplyParser::new(TOOLS, &quoting).unwrap(), &format!("a{NOW}"));
    assert_eq!((reply.text, reply.calls), (format!("a{NOW}"), vec![]));
}

#[test]
fn a_call_that_is_cut_off_or_malformed_stays_text() {
    for output in [
        &NOW[..NOW.len() - 1],
        &NOW[..42],
        &NOW.replace("{}", "{\"é\": 01}"),
        &NOW.replace("{}", "{é}"),
    ] {
        let output = format!("So {output}");
        let reply = parse(&parser("hermes"), &output);
        assert_eq!((reply.text, reply.calls), (output, vec![]));
    }
    let mut parser = parser("hermes");
    parser.push(&NOW.as_bytes()[..42]);
    assert_eq!(parser.finish(), [BrokenCall { index: 0, text: NOW[..42].into() }]);
}

#[test]
fn text_between_calls_is_kept() {
    let reply = parse(&parser("hermes"), &format!("A{NOW}\nB{NOW}\n{NOW}\n"));
    assert_eq!((&*reply.text, reply.calls.len()), ("AB", 3));
}

#[test]
fn the_schema_gives_an_untyped_value_its_type() {
    let cases = [
        (json!({"type": "string"}), "true", json!("true")),
        (json!({"type": ["string", "null"]}), "None", json!(null)),
        (json!({"type": ["string", "integer"], "maximum": 9}), "10", json!("10")),
        (json!({"type": ["string", "integer"], "maximum": 9}), "9", json!(9)),
        (json!({"type": ["string", "array"]}), "[1] and more", json!("[1] and more")),
        (json!({}), "{'a': [\"\\u00e9\\d\"]}", json!({"a": ["é\\d"]})),
        (json!({}), "007", json!("007")),
        // With no grammar, a model may break the schema. The call is still read.
        (json!({"type": "integer", "maximum": 9}), "77", json!(77)),
        (json!({"type": "integer"}), "many", json!("many")),
    ];
    for (schema, text, expected) in cases {
        let tools = json!([{"name": "f", "parameters": {"properties": {"a": schema}}}]).to_string();
        let parser = preset("qwen_3_coder").parser(Some(&tools), None).unwrap();
        let output = format!(
            "<tool_call>\n<function=f>\n<parameter=a>\n{text}\n</parameter>\n</function>\n</tool_call>"
        );
        assert_eq!(calls(&parse(&parser, &output)), [("f", json!({"a": expected}))], "{text}");
    }
}

#[test]
fn channels_lose_their_markers() {
    let thought = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant";
    let reply =
        parse(&parser("harmony"), &format!("{thought}<|channel|>final<|message|>Noon.<|return|>"));
    assert_eq!((&*reply.thought, &*reply.text), ("Hm.", "Noon."));

    let preamble = "<|channel|>commentary<|message|>Wait.<|end|><|start|>assistant";
    let call = "<|channel|>commentary to=functions.now <|constrain|>json<|message|>{}";
    let reply = parse(&parser("harmony"), &[thought, preamble, call].concat());
    assert_eq!(
        (&*reply.thought, &*reply.text, calls(&reply)),
        ("Hm.", "Wait.", vec![("now", json!({}))])
    );
}

#[test]
fn a_thought_is_split_from_the_text_in_each_mode() {
    let cases = [
        (ThinkingMode::Required, "<think>a</b</think>\n\n\nb", "a</b", "\nb"),
        (ThinkingMode::Optional, "<thin", "", "<thin"),
        (ThinkingMode::Opened, "é</think>b", "é", "b"),
        (ThinkingMode::Opened, "a</thi", "a</thi", ""),
    ];
    for (mode, output, thought, text) in cases {
        let reply =
            parse(&ReplyParser::without_tools(Some(&Thinking::default().mode(mode))), output);
        assert_eq!((&*reply.thought, &*reply.text), (thought, text));
    }
}

#[test]
fn bytes_that_are_not_text_are_replaced_at_any_boundary() {
    let output = b"a\xE6\x97b\xFF\xF0\x9F\x99\x82\xE6";
    for length in 1..5 {
        let reply = in_chunks(&parser("hermes"), output, || length);
        assert_eq!(reply.text, String::from_utf8_lossy(output));
    }
}

/// With any step that grew with the text, these would take hours; with recursion, the stack.
#[test]
fn long_and_deep_arguments_are_read_byte_by_byte() {
    let tools = r#"[{"name": "f", "parameters": {}}]"#;
    let parser = preset("glm_4_7").parser(Some(tools), None).unwrap();
    for text in ["a<".repeat(100_000), "[".repeat(100_000)] {
        let output =
            format!("<tool_call>f<arg_key>a</arg_key><arg_value>{text}</arg_value></tool_call>");
        assert_eq!(
            calls(&in_chunks(&parser, output.as_bytes(), || 1)),
            [("f", json!({"a": text}))]
        );
    }
}
