//! What many of these tests share.

use maskwright::{Reply, ReplyParser, ToolFormat};
use serde_json::Value;

pub const TOOLS: &str = r#"[
    {"name": "forecast", "parameters": {"required": ["city", "days"], "properties": {
        "city": {"type": "string"},
        "days": {"type": "integer", "minimum": 1, "maximum": 9},
        "metric": {"type": "boolean"},
        "postcode": {"type": "string"},
        "tags": {"type": "array", "items": {"type": "string"}}}}},
    {"name": "now"}
]"#;
pub const FORECAST: &str = r#"{"city": "Tromsø", "days": 3, "metric": true, "postcode": "9008", "tags": ["wind", "rain"]}"#;

pub fn preset(name: &str) -> ToolFormat {
    ToolFormat::preset(name).unwrap()
}

/// The reply, from chunks of these lengths.
pub fn in_chunks(parser: &ReplyParser, output: &[u8], mut length: impl FnMut() -> usize) -> Reply {
    let (mut parser, mut reply, mut rest) = (parser.clone(), Reply::default(), output);
    while !rest.is_empty() {
        let chunk = rest.split_off(..length().min(rest.len())).unwrap();
        parser.push(chunk).into_iter().for_each(|event| reply.add(event));
    }
    parser.finish().into_iter().for_each(|event| reply.add(event));
    reply
}

/// The reply, which must be the same however the output is cut.
#[track_caller]
pub fn parse(parser: &ReplyParser, output: &str) -> Reply {
    let whole = parser.clone().parse(output);
    for length in [1, 2, 3, 7] {
        assert_eq!(in_chunks(parser, output.as_bytes(), || length), whole, "in chunks of {length}");
    }
    whole
}

pub fn value(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{json}: {error}"))
}

pub fn calls(reply: &Reply) -> Vec<(&str, Value)> {
    reply.calls.iter().map(|call| (call.name(), value(call.arguments()))).collect()
}
