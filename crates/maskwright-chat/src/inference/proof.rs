//! Tries a format on calls that it was not inferred from: other names, other ids, and every type.
//!
//! The format's grammar must allow what the template writes, and its parser must read the same
//! values back.

use maskwright::{Grammar, ToolFormat, ToolOptions};
use serde_json::{Value, json};

use super::arguments::{AWKWARD, Spelling};
use super::frame::Frame;
use super::sample::{Call, Sampler, definitions};
use super::text::{common_prefix, last_marker};
use super::{Doubt, Outcome};

const ANSWER: &str = "It is 3 < 4 [sic].";

/// Replies as the template writes them, with what they mean.
pub(super) struct Proof {
    tools: String,
    cases: Vec<Case>,
}

struct Case {
    output: String,
    text: &'static str,
    calls: Vec<Call>,
}

impl Proof {
    pub fn new(
        sampler: &Sampler<'_>,
        frame: &Frame,
        spelling: &Spelling,
        parallel: bool,
    ) -> Outcome<Self> {
        // Templates for Python's syntax put a string between quotes without escaping it.
        let note = if spelling.is_python() { "a <b> é" } else { AWKWARD };
        let arguments = json!({
            "count": -12, "exact": false, "note": note, "place": {"east": 1.5, "zone": "07"},
            "sizes": [1, 2], "words": ["a b", "c"], "zip": "9008",
        });
        let calls = [
            Call { name: "look_up", id: "k3Jd81mQz", arguments },
            Call { name: "send", id: "P0w9xYb2c", arguments: json!({"to": "Ada"}) },
        ];
        let tools = definitions(&calls);
        let sampler = sampler.clone().with_tools(tools.clone());
        let prompt = sampler.prompt()?;
        let case = |text, calls: &[Call]| {
            let sample = sampler.after([sampler.message(text, calls)])?;
            let output = without_ending(&sample[common_prefix(&prompt, &sample)..], frame, calls);
            Ok(Case { output: output.into(), text, calls: calls.to_vec() })
        };
        let cases = [
            Some(case("", &calls[..1])),
            parallel.then(|| case("", &calls)),
            Some(case(ANSWER, &[])),
        ];
        Ok(Self {
            tools: tools.to_string(),
            cases: cases.into_iter().flatten().collect::<Outcome<_>>()?,
        })
    }

    /// The format with this description, if it passes.
    pub fn check(&self, description: &Value) -> Outcome<ToolFormat> {
        let invalid = |error: maskwright::Error| {
            Doubt(format!("its calls fit no format: {}", error.message()))
        };
        let format = ToolFormat::from_json(&description.to_string()).map_err(invalid)?;
        let grammar =
            Grammar::tools(&self.tools, &ToolOptions::new(format.clone())).map_err(invalid)?;
        for Case { output, text, calls } in &self.cases {
            let reply = format.parser(Some(&self.tools), None).map_err(invalid)?.parse(output);
            let read = reply
                .calls
                .iter()
                .map(|call| (call.name(), call.arguments().parse::<Value>().ok()));
            let is_read =
                read.eq(calls.iter().map(|call| (call.name, Some(call.arguments.clone()))));
            let is_allowed = grammar.check(output.as_bytes()).map_err(invalid)?.is_none();
            if !(is_allowed && is_read && reply.text.contains(text)) {
                let fault = if is_allowed { "misreads" } else { "does not allow" };
                return Err(Doubt(format!("the format that it seems to have {fault} {output:?}")));
            }
        }
        Ok(format)
    }
}

/// A sample without the token that ends the turn, and whatever the template adds after that.
fn without_ending<'a>(sample: &'a str, frame: &Frame, calls: &[Call]) -> &'a str {
    // The end token may also come earlier, between a reply's parts.
    let last_part = calls.last().and_then(|call| sample.rfind(call.name)).unwrap_or(0);
    let tail = frame.before_end(&sample[last_part..]);
    let output = sample[..last_part + tail.len()].trim_end();
    let is_unended = last_part + tail.len() == sample.len() && !calls.is_empty();
    match last_marker(output).filter(|marker| is_unended && !marker.starts_with("</")) {
        Some(marker) => &output[..output.len() - marker.len()],
        None => output,
    }
}
