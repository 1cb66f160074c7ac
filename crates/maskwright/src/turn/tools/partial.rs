//! Reads the calls of an output that is still being written, for streaming.

use serde_json::value::RawValue;

use super::{ToolCall, ToolFormat};

impl ToolFormat {
    /// [`split`](Self::split) for the beginning of an output that follows [`Grammar::tools`](crate::Grammar::tools).
    ///
    /// The text leaves out what may yet become a trigger. A call is listed once its name is whole,
    /// with as much of its arguments as there is. So as the output grows, both only grow.
    ///
    /// ```
    /// let format = maskwright::ToolFormat::preset("hermes")?;
    /// assert_eq!(format.split_partial("One moment.<tool").0, "One moment.");
    /// let (_, calls) = format.split_partial("<tool_call>\n{\"name\": \"add\", \"arguments\": {\"a\": 1");
    /// assert_eq!((calls[0].name(), calls[0].arguments()), ("add", "{\"a\": 1"));
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn split_partial<'a>(&self, output: &'a str) -> (&'a str, Vec<ToolCall<'a>>) {
        let may_trigger = |rest: &str| {
            self.triggers
                .iter()
                .any(|trigger| rest.starts_with(trigger) || trigger.starts_with(rest))
        };
        let start = output.char_indices().map(|(at, _)| at).find(|&at| may_trigger(&output[at..]));
        let (text, rest) = output.split_at(start.unwrap_or(output.len()));
        let mut readings = self.open.iter().filter_map(|open| rest.strip_prefix(open));
        let calls = readings.find(|rest| rest.starts_with(&self.before_name));
        (text, calls.map_or_else(Vec::new, |rest| self.calls_so_far(rest)))
    }

    fn calls_so_far<'a>(&self, rest: &'a str) -> Vec<ToolCall<'a>> {
        let (mut calls, mut rest) = (Vec::new(), Some(rest));
        while let Some((name, json)) = rest.and_then(|rest| {
            rest.strip_prefix(&self.before_name)?.split_once(&self.before_arguments)
        }) {
            let mut values = serde_json::Deserializer::from_str(json).into_iter::<&RawValue>();
            let whole = values.next().and_then(Result::ok);
            calls
                .push(ToolCall { name, arguments: whole.map_or(json.trim_start(), RawValue::get) });
            rest = whole
                .and_then(|_| json[values.byte_offset()..].strip_prefix(&self.after_arguments))
                .and_then(|rest| rest.strip_prefix(&self.separator));
        }
        calls
    }
}
