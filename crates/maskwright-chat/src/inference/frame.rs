//! Finds what a template writes around any reply: the markers of the thought and of the text, and
//! the token that ends the turn.

use serde_json::{Value, json};

use super::sample::{Call, END_TOKEN, KEYS, MARK, NEXT_QUESTION, Sampler, TEXT, THOUGHT, VALUES};
use super::text::{
    boundaries, common_prefix, common_suffix, first_marker, is_blank, last_marker,
    without_whitespace,
};
use super::{Doubt, Outcome};

/// The texts on either side of a part of a reply.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Markers {
    pub open: String,
    pub close: String,
}

impl Markers {
    pub fn new(open: &str, close: &str) -> Self {
        Self { open: open.into(), close: close.into() }
    }

    pub fn think() -> Self {
        Self::new("<think>", "</think>")
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.close.is_empty()
    }

    /// Whether a prompt ends with the closing marker.
    pub fn is_closed_by(&self, prompt: &str) -> bool {
        prompt.trim_end().ends_with(self.close.trim())
    }

    /// Whether a prompt ends with the opening marker.
    pub fn is_opened_by(&self, prompt: &str) -> bool {
        prompt.trim_end().ends_with(self.open.trim()) && !self.is_closed_by(prompt)
    }

    /// `text` without an empty thought at its start. Templates also write either half alone.
    fn skip_empty<'a>(&self, text: &'a str) -> &'a str {
        let skip = |text: &'a str, marker: &str| {
            text.trim_start().strip_prefix(marker.trim()).unwrap_or(text)
        };
        skip(skip(text, &self.open), &self.close)
    }
}

/// What surrounds a reply.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub thought: Option<Markers>,
    /// Around the text of a reply that has no calls. Most templates have none.
    pub text: Markers,
    /// What follows the question, up to where the model starts to write.
    pub(super) prompt: String,
    /// The length of what every reply starts with, which is all in the prompt.
    start: usize,
    /// The token that ends a turn of text. Some templates leave it to the next turn's header.
    pub(super) end_token: Option<String>,
}

impl Frame {
    pub(super) fn of(sampler: &Sampler<'_>, source: &str) -> Outcome<Self> {
        let prompt = sampler.prompt()?;
        let text_message = sampler.message(TEXT, &[]);
        let with_text = sampler.after([text_message.clone()])?;
        let (text_head, text_tail) =
            with_text.split_once(TEXT).ok_or_else(|| Doubt::new("it does not write a reply"))?;
        let call_message = sampler.message("", &[Call::marked(0, json!({KEYS[0]: VALUES[0]}))]);
        let with_call = sampler.after([call_message.clone()]).unwrap_or_default();
        let call_head = with_call.split_once(MARK).map(|(head, _)| head);
        let call_head = call_head.filter(|_| call_message.get("tool_calls").is_some());

        let mut start = common_prefix(&prompt, text_head);
        start = call_head.map_or(start, |head| start.min(common_prefix(&prompt, head)));
        // Command R and Gemma keep a thought only where calls follow it.
        let written = WrittenThought::find(sampler, &text_message, text_head)
            .or_else(|| WrittenThought::find(sampler, &call_message, call_head?));
        let thought = match written {
            Some(written) => Some(written.markers(&prompt, &mut start)?),
            None => unwritten_thought(&prompt[start..], source),
        };

        let end_token = end_token(sampler, text_message, text_tail);
        let mut frame = Self { thought, text: Markers::default(), prompt, start, end_token };
        if !is_blank(frame.body(&frame.prompt)) {
            return Err(Doubt::new("its prompt does not lead into its replies"));
        }
        let (open, close) = (frame.body(text_head), frame.before_end(text_tail).trim_end());
        frame.text = Markers::new(if is_blank(open) { "" } else { open }, close);
        Ok(frame)
    }

    /// A sample without its header and its empty thought.
    pub(super) fn body<'a>(&self, sample: &'a str) -> &'a str {
        let rest = sample.get(self.start..).unwrap_or_default();
        self.thought.as_ref().map_or(rest, |thought| thought.skip_empty(rest))
    }

    /// The tail of a sample, up to the token that ends the turn.
    pub(super) fn before_end<'a>(&self, tail: &'a str) -> &'a str {
        let end = self.end_token.as_deref().and_then(|token| tail.find(token));
        &tail[..end.unwrap_or(tail.len())]
    }
}

/// A reply that was given a thought, beside the same reply without one.
struct WrittenThought<'a> {
    before: String,
    /// From the thought to the reply's next mark.
    after: String,
    /// All before that mark when there is no thought.
    plain_head: &'a str,
    is_before_call: bool,
}

impl<'a> WrittenThought<'a> {
    fn find(sampler: &Sampler<'_>, reply: &Value, plain_head: &'a str) -> Option<Self> {
        let (mut in_fields, mut in_parts) = (reply.clone(), reply.clone());
        for field in ["reasoning_content", "reasoning", "thinking", "tool_plan"] {
            in_fields[field] = THOUGHT.into();
        }
        in_parts["content"] = json!([
            {"type": "thinking", "thinking": THOUGHT},
            {"type": "text", "text": reply["content"]},
        ]);
        let attempts = [
            sampler.after([in_fields.clone()]),
            sampler.thinking().after([in_fields]),
            sampler.after([in_parts]),
        ];
        attempts.into_iter().flatten().find_map(|sample| {
            let (before, rest) = sample.split_once(THOUGHT)?;
            let (after, _) = rest.split_once(MARK)?;
            // A template that knows no parts may print the list of them.
            (!is_blank(after) && !before.ends_with(['"', '\''])).then(|| Self {
                before: before.into(),
                after: after.into(),
                plain_head,
                is_before_call: reply.get("tool_calls").is_some(),
            })
        })
    }

    /// Moves `start` back to the opening marker, if that is in the prompt.
    fn markers(&self, prompt: &str, start: &mut usize) -> Outcome<Markers> {
        *start = common_prefix(prompt, &self.before).min(*start);
        let mut open = self.before[*start..].trim_end();
        if open.is_empty() && self.before.len() == *start {
            // Only the prompt opens the thought, and past replies lose that.
            open = prompt[*start..].trim_end();
            open = if self.after.contains(open) { "" } else { open };
        }
        // Every sample may share the opening. It then reaches back until it differs from the
        // closing, as in `<|open|>think<|sep|>` and `<|close|>think<|sep|>`.
        while is_blank(open) || self.after.contains(open.trim()) {
            *start = boundaries(&self.before)
                .rfind(|at| at < start)
                .ok_or_else(|| Doubt::new("its thoughts have no opening marker"))?;
            open = self.before[*start..].trim_end();
        }

        // What follows the thought is its closing, and then whatever starts a reply without one.
        let plain = self.plain_head.get(*start..).unwrap_or_default();
        let squeezed = without_whitespace(plain);
        let after = without_whitespace(&self.after);
        let has_empty_thought =
            [after.clone(), without_whitespace(open) + &after].contains(&squeezed);
        let close = match self.after.strip_suffix(plain) {
            Some(close) if !has_empty_thought => close,
            _ if self.is_before_call => first_marker(self.after.trim_start()).unwrap_or_default(),
            _ => &self.after,
        };
        if is_blank(close) {
            return Err(Doubt::new("its thoughts have no closing marker"));
        }
        Ok(Markers::new(open, close.trim()))
    }
}

/// The markers of a template that drops past thoughts, from the end of its prompt or its source.
fn unwritten_thought(prompt_end: &str, source: &str) -> Option<Markers> {
    let prompt_end = prompt_end.trim();
    let in_prompt = first_marker(prompt_end).and_then(|open| {
        let closing_tag = open.replacen('<', "</", 1);
        match first_marker(prompt_end[open.len()..].trim_start()) {
            Some(close) => Some(Markers::new(open, close)),
            None => source.contains(&closing_tag).then(|| Markers::new(open, &closing_tag)),
        }
    });
    in_prompt.or_else(|| mentioned_thought(source))
}

/// The usual markers, if a template's source has either.
pub(crate) fn mentioned_thought(source: &str) -> Option<Markers> {
    Some(Markers::think()).filter(|it| source.contains(&it.open) || source.contains(&it.close))
}

/// The token that ends a turn of text, whose `tail` is all that follows the text.
fn end_token(sampler: &Sampler<'_>, reply: Value, tail: &str) -> Option<String> {
    let next = json!({"role": "user", "content": NEXT_QUESTION});
    let longer_chat = sampler.after([reply, next]).unwrap_or_default();
    let in_longer_chat = longer_chat.split_once(TEXT).map_or("", |(_, rest)| rest);
    let shared = &tail[..common_prefix(tail, in_longer_chat)];
    let after_question = sampler.after([]).unwrap_or_default();
    // A marker that ends the user's turn too is the end, even if the tokenizer's own follows it.
    if let Some(marker) = first_marker(after_question.trim_start())
        && without_whitespace(tail) == [marker, END_TOKEN].concat()
    {
        return Some(marker.into());
    }
    if shared.trim_end().len() == tail.trim_end().len() {
        return last_token(tail);
    }
    // The template adds something at the end of a chat, such as a header for one more turn. It
    // does so after a question too, so the turn ends where the two start to agree.
    let added = common_suffix(tail, &after_question);
    let overlaps = tail.len() - added.len() < shared.len();
    let token = first_marker(added.trim_start()).filter(|_| overlaps).map(String::from);
    token.or_else(|| last_token(shared)).or_else(|| last_token(tail))
}

/// The marker that a text ends with or, as with `[e~[`, whatever follows its last one.
fn last_token(text: &str) -> Option<String> {
    let text = text.trim_end();
    let other = || text.rsplit(|letter: char| letter.is_whitespace() || letter == '>').next();
    last_marker(text).or_else(other).filter(|token| !token.is_empty()).map(String::from)
}
