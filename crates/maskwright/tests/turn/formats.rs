//! Descriptions of formats, and the presets.

use maskwright::{ErrorKind, ToolFormat};
use serde_json::json;

use crate::support::{FORECAST, TOOLS, calls, parse, preset, value};

/// One call in each way of writing, as the models' own chat templates write it.
pub const WRITTEN: [(&str, &str); 9] = [
    (
        "qwen_3_coder",
        "<tool_call>\n<function=forecast>\n<parameter=city>\nTromsø\n</parameter>\n<parameter=days>\n3\n\
         </parameter>\n<parameter=metric>\nTrue\n</parameter>\n<parameter=postcode>\n9008\n</parameter>\n\
         <parameter=tags>\n[\"wind\", \"rain\"]\n</parameter>\n</function>\n</tool_call>",
    ),
    (
        "glm_4_7",
        "</think><tool_call>forecast<arg_key>city</arg_key><arg_value>Tromsø</arg_value><arg_key>days\
         </arg_key><arg_value>3</arg_value><arg_key>metric</arg_key><arg_value>true</arg_value><arg_key>\
         postcode</arg_key><arg_value>9008</arg_value><arg_key>tags</arg_key><arg_value>[\"wind\", \"rain\"]\
         </arg_value></tool_call>",
    ),
    (
        "minimax_m3",
        "</mm:think>]<]minimax[>[<tool_call>\n]<]minimax[>[<invoke name=\"forecast\">]<]minimax[>[<city>\
         Tromsø]<]minimax[>[</city>]<]minimax[>[<days>3]<]minimax[>[</days>]<]minimax[>[<metric>true\
         ]<]minimax[>[</metric>]<]minimax[>[<postcode>9008]<]minimax[>[</postcode>]<]minimax[>[<tags>\
         ]<]minimax[>[<item>wind]<]minimax[>[</item>]<]minimax[>[<item>rain]<]minimax[>[</item>\
         ]<]minimax[>[</tags>]<]minimax[>[</invoke>\n]<]minimax[>[</tool_call>",
    ),
    (
        "kimi_k3",
        "<|close|>think<|sep|><|open|>response<|sep|><|close|>response<|sep|><|open|>tools<|sep|><|open|>\
         call tool=\"forecast\" index=\"1\"<|sep|><|open|>argument key=\"city\" type=\"string\"<|sep|>Tromsø\
         <|close|>argument<|sep|><|open|>argument key=\"days\" type=\"number\"<|sep|>3<|close|>argument<|sep|>\
         <|open|>argument key=\"metric\" type=\"boolean\"<|sep|>true<|close|>argument<|sep|><|open|>argument \
         key=\"postcode\" type=\"string\"<|sep|>9008<|close|>argument<|sep|><|open|>argument key=\"tags\" \
         type=\"array\"<|sep|>[\"wind\", \"rain\"]<|close|>argument<|sep|><|close|>call<|sep|><|close|>tools\
         <|sep|><|close|>message<|sep|>",
    ),
    (
        "lfm2",
        "<|tool_call_start|>[forecast(city=\"Tromsø\", days=3, metric=True, postcode='9008', \
         tags=['wind', 'rain'])]<|tool_call_end|>",
    ),
    (
        "gemma_4",
        "<|tool_call>call:forecast{city:<|\"|>Tromsø<|\"|>,days:3,metric:true,postcode:<|\"|>9008<|\"|>,\
         tags:[<|\"|>wind<|\"|>,<|\"|>rain<|\"|>]}<tool_call|>",
    ),
    (
        "harmony",
        " to=functions.forecast<|channel|>commentary json<|message|>{\"city\": \"Tromsø\", \"days\": 3, \
         \"metric\": true, \"postcode\": \"9008\", \"tags\": [\"wind\", \"rain\"]}<|call|>",
    ),
    (
        "mistral_v3",
        "[TOOL_CALLS][{\"name\": \"forecast\", \"arguments\": {\"city\": \"Tromsø\", \"days\": 3, \"metric\": \
         true, \"postcode\": \"9008\", \"tags\": [\"wind\", \"rain\"]}, \"id\": \"a1b2c4d5e\"}]",
    ),
    (
        "mistral_v11",
        "[TOOL_CALLS]forecast[CALL_ID]a1b2c4d5e[ARGS]{\"city\": \"Tromsø\", \"days\": 3, \"metric\": true, \
         \"postcode\": \"9008\", \"tags\": [\"wind\", \"rain\"]}",
    ),
];

#[test]
fn presets_read_what_their_models_write() {
    for (name, output) in WRITTEN {
        let reply = parse(&preset(name).parser(Some(TOOLS), None).unwrap(), output);
        assert_eq!(
            (&*reply.text, calls(&reply)),
            ("", vec![("forecast", value(FORECAST))]),
            "{name}"
        );
        if name.starts_with("mistral") {
            assert_eq!(reply.calls[0].id(), Some("a1b2c4d5e"));
        }
    }
}

#[test]
fn each_preset_reads_what_it_renders_and_describes_itself() {
    for name in ToolFormat::preset_names() {
        let format = ToolFormat::from_json(&preset(name).to_json()).unwrap();
        assert_eq!(format, preset(name));
        let all = [("forecast", FORECAST), ("now", "{}")];
        let made = &all[..if format.has_parallel_calls() { 2 } else { 1 }];
        let output = format.render(made.iter().copied()).unwrap();
        let reply = parse(&format.parser(Some(TOOLS), None).unwrap(), &output);
        let expected = Vec::from_iter(made.iter().map(|(name, json)| (*name, value(json))));
        assert_eq!((&*reply.text, calls(&reply)), ("", expected), "{output}");
    }
}

#[test]
fn a_string_that_would_close_its_tag_is_not_rendered() {
    let strings = (0..40).map(|n| (format!("k{n}"), json!(["a"])));
    let mut arguments = serde_json::Value::from_iter(strings);
    arguments["z"] = "a</parameter>".into();
    let error = preset("qwen_3_coder").render([("f", &*arguments.to_string())]).unwrap_err();
    assert_eq!(error.message(), "tool `f`: this format cannot write the arguments");
}

#[test]
fn version_1_keeps_its_meaning() {
    let described = r#"{"version": 1, "triggers": ["$id"], "open": [], "call": "$id$$ $name:$arguments$space"}"#;
    let format = ToolFormat::from_json(described).unwrap();
    assert_eq!(format.render([("now", "{ }")]).unwrap(), "$id$$ now:{ }$space");
    let (text, calls) = format.split("So $id$$ a b:{ }$space");
    assert_eq!((&*text, calls[0].name(), calls[0].arguments()), ("So ", "a b", "{ }"));
}

#[test]
fn a_faulty_description_is_refused_at_its_field() {
    let tags = |parameter| json!({"arguments": {"syntax": "tags", "parameter": parameter}});
    let cases = [
        (json!({"version": 3}), "#/version"),
        (json!({"version": 1, "parallel": false}), "#/parallel"),
        (json!({"paralel": false}), "#/paralel"),
        (json!({"triggers": ["<d>"]}), "#"),
        (json!({"call": "<c>$nam $arguments"}), "#/call"),
        (json!({"call": "<c>$arguments $name"}), "#/call"),
        (json!({"call": "<c>$name $arguments\n", "arguments": "python"}), "#/call"),
        (json!({"open": "$name"}), "#/open"),
        (json!({"id_length": 0}), "#/id_length"),
        (json!({"thought": {"open": "", "close": "."}}), "#/thought/open"),
        (json!({"arguments": "yaml"}), "#/arguments"),
        (tags(json!("<$key>$value")), "#/arguments/parameter"),
        (tags(json!("<$key>$space$value;")), "#/arguments/parameter"),
        (tags(json!({"string": "<$key>$value;"})), "#/arguments/parameter"),
        (tags(json!(["<$key>$value;", "[$key]$value;"])), "#/arguments/parameter/1"),
    ];
    for (changes, pointer) in cases {
        let mut described =
            json!({"version": 2, "triggers": ["<c>"], "call": "<c>$name $arguments</c>"});
        assert!(ToolFormat::from_json(&described.to_string()).is_ok());
        described.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let error = ToolFormat::from_json(&described.to_string()).unwrap_err();
        assert_eq!(error.pointer(), Some(pointer), "{changes}: {error}");
        assert!(matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Unsupported));
    }
}
