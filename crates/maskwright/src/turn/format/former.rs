//! The borrowing readers of formats with JSON arguments, which [`crate::ReplyParser`] replaces.

use serde_json::value::RawValue;

use super::phrase::Phrase;
use super::{PRESETS, ToolFormat};

/// One call in a model's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ToolCall<'a> {
    name: &'a str,
    arguments: &'a str,
}

impl<'a> ToolCall<'a> {
    /// The tool's name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The arguments, as the JSON text that the model wrote.
    pub fn arguments(&self) -> &'a str {
        self.arguments
    }
}

impl ToolFormat {
    /// The preset that a model's chat template writes calls in, among the first three.
    pub fn for_template(template: &str) -> Option<Self> {
        let ranked = PRESETS[..3].iter().filter_map(|(_, format)| {
            Some((format.0.reserved.iter().position(|trigger| template.contains(trigger))?, format))
        });
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, format)| format.clone())
    }

    /// [`ToolFormat::render`], with the arguments as they are given.
    pub fn write<'a>(&self, calls: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
        let [before, between, after] = self.around();
        let calls =
            calls.into_iter().map(|(name, json)| [before, name, between, json, after].concat());
        let calls = Vec::from_iter(calls).join(self.0.separator[0].leading_text());
        if calls.is_empty() {
            return calls;
        }
        [self.0.open[0].leading_text(), &calls, self.0.close[0].leading_text()].concat()
    }

    /// The text that an output starts with, and the calls that it ends with.
    pub fn split<'a>(&self, output: &'a str) -> (&'a str, Vec<ToolCall<'a>>) {
        let (text, calls) = self.split_partial(output);
        let whole = self.parser(None, None).map_or(0, |parser| parser.parse(output).calls.len());
        if whole == 0 || whole != calls.len() { (output, Vec::new()) } else { (text, calls) }
    }

    /// [`split`](Self::split) for the beginning of an output.
    pub fn split_partial<'a>(&self, output: &'a str) -> (&'a str, Vec<ToolCall<'a>>) {
        let may_trigger = |rest: &str| {
            self.0.reserved.iter().any(|own| rest.starts_with(own) || own.starts_with(rest))
        };
        let start = output.char_indices().map(|(at, _)| at).find(|&at| may_trigger(&output[at..]));
        let (text, rest) = output.split_at(start.unwrap_or(output.len()));
        let [before, between, after] = self.around();
        let openings = self.0.open.iter().map(Phrase::leading_text);
        let mut rest =
            openings.filter_map(|open| rest.strip_prefix(open)).find(|r| r.starts_with(before));
        let mut calls = Vec::new();
        while let Some((name, json)) =
            rest.and_then(|rest| rest.strip_prefix(before)?.split_once(between))
        {
            let mut values = serde_json::Deserializer::from_str(json).into_iter::<&RawValue>();
            let whole = values.next().and_then(Result::ok);
            calls
                .push(ToolCall { name, arguments: whole.map_or(json.trim_start(), RawValue::get) });
            rest = whole
                .and_then(|_| json[values.byte_offset()..].strip_prefix(after))
                .and_then(|rest| rest.strip_prefix(self.0.separator[0].leading_text()));
        }
        (text, calls)
    }

    fn around(&self) -> [&str; 3] {
        let call = &self.0.calls[0];
        [call.head.leading_text(), call.head.texts().last().unwrap_or(""), call.tail.leading_text()]
    }
}
