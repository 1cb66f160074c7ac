//! Splits an output, as it grows, into its thought, its content and its tool calls.
//!
//! Nothing that was handed out is ever taken back. So text is held for as long as it may turn out
//! to be part of a character, a marker or a stop string.

use maskwright::{Grammar, Thinking, ToolCall, ToolFormat};

pub(super) const OPEN_THOUGHT: &str = "<think>";
pub(super) const CLOSE_THOUGHT: &str = "</think>";

/// The parts that a turn can have.
#[derive(Default)]
pub(super) struct Layout {
    pub thinking: Option<Thinking>,
    /// How calls are written, and the names of the tools.
    pub tools: Option<(ToolFormat, Vec<String>)>,
    /// The grammar of the content. Without one it is free text.
    pub answer: Option<Grammar>,
    pub stops: Vec<String>,
}

/// What an output has gained.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Delta {
    pub thought: String,
    pub content: String,
    pub calls: Vec<CallDelta>,
}

#[derive(Debug, PartialEq)]
pub(super) struct CallDelta {
    pub index: usize,
    /// Only in a call's first delta.
    pub name: Option<String>,
    pub arguments: String,
}

impl Delta {
    pub fn append(&mut self, next: Self) {
        self.thought += &next.thought;
        self.content += &next.content;
        for call in next.calls {
            match self.calls.last_mut().filter(|last| last.index == call.index) {
                Some(last) => last.arguments += &call.arguments,
                None => self.calls.push(call),
            }
        }
    }
}

pub(super) struct Turn<'a> {
    layout: &'a Layout,
    output: Vec<u8>,
    /// How many bytes of each part have been handed out.
    sent_thought: usize,
    sent_content: usize,
    sent_arguments: Vec<usize>,
    is_stopped: bool,
}

impl<'a> Turn<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        let (output, sent_arguments) = Default::default();
        Self { layout, output, sent_thought: 0, sent_content: 0, sent_arguments, is_stopped: false }
    }

    /// Whether a stop string has ended the turn.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    pub fn has_calls(&self) -> bool {
        !self.sent_arguments.is_empty()
    }

    pub fn push(&mut self, bytes: &[u8]) -> Delta {
        self.output.extend_from_slice(bytes);
        let unfinished = self.output.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        self.advance(self.output.len() - unfinished, false)
    }

    /// All that was being held.
    pub fn finish(&mut self) -> Delta {
        self.advance(self.output.len(), true)
    }

    fn advance(&mut self, length: usize, is_whole: bool) -> Delta {
        if self.is_stopped {
            return Delta::default();
        }
        let output = String::from_utf8_lossy(&self.output[..length]).into_owned();
        let (thought, answer) = self.split_thought(&output, is_whole);
        let (mut content, mut calls) = self.split_calls(answer, is_whole);
        if let Some(end) = self.find_stop(content) {
            (content, calls, self.is_stopped) = (&content[..end], Vec::new(), true);
        } else if !is_whole && calls.is_empty() {
            content = before_beginning_of(&self.layout.stops, content);
        }

        let mut delta = Delta {
            thought: unsent(thought, &mut self.sent_thought),
            content: unsent(content, &mut self.sent_content),
            calls: Vec::new(),
        };
        for (index, call) in calls.iter().enumerate() {
            let name = (index == self.sent_arguments.len()).then(|| call.name().to_owned());
            self.sent_arguments.extend(name.is_some().then_some(0));
            let arguments = unsent(call.arguments(), &mut self.sent_arguments[index]);
            if name.is_some() || !arguments.is_empty() {
                delta.calls.push(CallDelta { index, name, arguments });
            }
        }
        delta
    }

    fn split_thought<'o>(&self, output: &'o str, is_whole: bool) -> (&'o str, &'o str) {
        let Some(thinking) = &self.layout.thinking else { return ("", output) };
        match thinking.split(output) {
            parts if is_whole || output.contains(CLOSE_THOUGHT) => parts,
            _ if OPEN_THOUGHT.starts_with(output) => ("", ""),
            (thought, answer) => (before_beginning_of(&[CLOSE_THOUGHT], thought), answer),
        }
    }

    fn split_calls<'o>(&self, answer: &'o str, is_whole: bool) -> (&'o str, Vec<ToolCall<'o>>) {
        let Some((format, names)) = &self.layout.tools else { return (answer, Vec::new()) };
        let (text, calls) = format.split_partial(answer);
        // A constrained answer comes in place of calls, and may hold text that looks like them.
        let is_answer = self.layout.answer.is_some() && !text.is_empty()
            || calls.iter().any(|call| !names.iter().any(|name| name == call.name()));
        if is_answer || is_whole && calls.is_empty() { (answer, Vec::new()) } else { (text, calls) }
    }

    /// The first stop string before which the content is valid. Another would break the constraint.
    fn find_stop(&self, content: &str) -> Option<usize> {
        let is_valid = |text: &str| {
            let answer = self.layout.answer.as_ref();
            answer.is_none_or(|answer| matches!(answer.check(text.as_bytes()), Ok(None)))
        };
        let starts_stop = |rest: &str| self.layout.stops.iter().any(|stop| rest.starts_with(stop));
        (self.sent_content..content.len())
            .find(|&at| content.get(at..).is_some_and(starts_stop) && is_valid(&content[..at]))
    }
}

/// `text`, without any end that could grow into one of the `markers`.
fn before_beginning_of<'t>(markers: &[impl AsRef<str>], text: &'t str) -> &'t str {
    let longest = markers.iter().map(|marker| marker.as_ref().len()).max().unwrap_or(0);
    let begins = |end: &str| markers.iter().any(|marker| marker.as_ref().starts_with(end));
    let mut starts = text.len().saturating_sub(longest)..text.len();
    &text[..starts.find(|&at| text.get(at..).is_some_and(begins)).unwrap_or(text.len())]
}

fn unsent(text: &str, sent: &mut usize) -> String {
    let new = text.get(*sent..).unwrap_or_default();
    *sent += new.len();
    new.to_owned()
}

#[cfg(test)]
mod tests {
    use maskwright::ThinkingMode;

    use super::*;

    /// The deltas must add up to the same turn however the output is cut into pieces.
    #[track_caller]
    fn check(layout: &Layout, output: &str, thought: &str, content: &str, calls: &[(&str, &str)]) {
        let calls = calls.iter().enumerate().map(|(index, &(name, arguments))| CallDelta {
            index,
            name: Some(name.into()),
            arguments: arguments.into(),
        });
        let expected =
            Delta { thought: thought.into(), content: content.into(), calls: calls.collect() };
        for size in 1..=output.len() {
            let (mut turn, mut sum) = (Turn::new(layout), Delta::default());
            output.as_bytes().chunks(size).for_each(|piece| sum.append(turn.push(piece)));
            sum.append(turn.finish());
            assert_eq!(sum, expected, "in pieces of {size} bytes");
        }
    }

    fn with_tools(preset: &str) -> Layout {
        let tools = (ToolFormat::preset(preset).unwrap(), vec!["add".into(), "now".into()]);
        Layout { tools: Some(tools), ..Layout::default() }
    }

    #[test]
    fn characters_stay_whole() {
        check(&Layout::default(), "né 🦀 日本", "", "né 🦀 日本", &[]);
    }

    #[test]
    fn a_thought_leaves_its_markers_behind() {
        let thinking =
            |mode| Layout { thinking: Some(Thinking::default().mode(mode)), ..Layout::default() };
        check(
            &thinking(ThinkingMode::Required),
            "<think>a </b</think>\n\n\nc",
            "a </b",
            "\nc",
            &[],
        );
        check(&thinking(ThinkingMode::Opened), "<th</think>é", "<th", "é", &[]);
        check(&thinking(ThinkingMode::Optional), "<thin>", "", "<thin>", &[]);
        check(&thinking(ThinkingMode::Optional), "<think>cut </thi", "cut </thi", "", &[]);
    }

    #[test]
    fn calls_are_found_in_each_format() {
        let calls = [("add", r#"{"a": "}</tool_call> é", "b": [1]}"#), ("now", "{}")];
        for preset in ToolFormat::preset_names() {
            let output = format!("So <t {}", ToolFormat::preset(preset).unwrap().write(calls));
            check(&with_tools(preset), &output, "", "So <t ", &calls);
        }
        check(&with_tools("hermes"), "1 <tool", "", "1 <tool", &[]);
    }

    #[test]
    fn an_answer_that_resembles_a_call_stays_an_answer() {
        let layout = Layout { answer: Grammar::regex("(?s).*").ok(), ..with_tools("llama3") };
        for answer in [
            r#"{"name": "Ada", "age": 36}"#,
            r#"{"name": "Ada", "parameters": {}}"#,
            r#"[{"name": "add", "parameters": {}}]"#,
        ] {
            check(&layout, answer, "", answer, &[]);
        }
    }

    #[test]
    fn a_stop_string_ends_the_content_only_where_that_is_valid() {
        let free = Layout { stops: vec!["é!".into(), "\n\n".into()], ..Layout::default() };
        check(&free, "é?\né!b\n\n", "", "é?\n", &[]);
        check(&free, "a\n", "", "a\n", &[]);
        let answer = Grammar::regex(r"(\(\w+,\w+\),?)+").ok();
        let pairs = Layout { answer, stops: vec![",".into()], ..Layout::default() };
        check(&pairs, "(a,b),(c,d)", "", "(a,b)", &[]);
    }
}
