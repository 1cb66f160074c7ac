//! What the parser of a reply reports, and a whole reply made of those reports.

/// One thing that a reply has gained. None is ever taken back, and each text is whole characters.
///
/// A call is a `CallStart`, some `Arguments`, and a `CallEnd` or a `BrokenCall`. Calls are numbered
/// from 0, and do not overlap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReplyEvent {
    /// More of the thought, without its markers.
    Thought(String),
    /// More of the text or the answer, without its markers.
    Text(String),
    /// A call has begun.
    CallStart {
        /// Its place among the calls.
        index: usize,
        /// The tool's name.
        name: String,
        /// The id or the number that the model gave it, if its format has one before the arguments.
        id: Option<String>,
    },
    /// More of a call's arguments. In every format, these add up to a JSON object.
    Arguments {
        /// The call's place among the calls.
        index: usize,
        /// The next piece of the object.
        json: String,
    },
    /// A call is whole.
    CallEnd {
        /// Its place among the calls.
        index: usize,
        /// The id or the number that the model gave it, before or after the arguments.
        id: Option<String>,
    },
    /// A call that had begun was cut off or malformed, and must not be run. This never happens in
    /// a finished output of the turn's grammar.
    BrokenCall {
        /// Its place among the calls.
        index: usize,
        /// What the model wrote of it.
        text: String,
    },
}

/// A model's turn, in its parts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// The thought, without its markers.
    pub thought: String,
    /// The text or the answer, with anything that began as a call and is not one.
    pub text: String,
    /// The calls. While a reply is being added to, the last may be unfinished.
    pub calls: Vec<ToolCall>,
}

/// One call in a model's reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    name: String,
    arguments: String,
    id: Option<String>,
}

impl ToolCall {
    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments as a JSON object: as the model wrote it, if it wrote JSON, and else compact.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// The id or the number that the model gave the call, if its format has one.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }
}

impl Reply {
    /// Adds a parser's next event.
    pub fn add(&mut self, event: ReplyEvent) {
        match (event, self.calls.last_mut()) {
            (ReplyEvent::Thought(text), _) => self.thought += &text,
            (ReplyEvent::Text(text), _) => self.text += &text,
            (ReplyEvent::CallStart { name, id, .. }, _) => {
                self.calls.push(ToolCall { name, arguments: String::new(), id });
            }
            (ReplyEvent::Arguments { json, .. }, Some(call)) => call.arguments += &json,
            (ReplyEvent::CallEnd { id, .. }, Some(call)) => call.id = id,
            (ReplyEvent::BrokenCall { text, .. }, _) => {
                self.calls.pop();
                self.text += &text;
            }
            (ReplyEvent::Arguments { .. } | ReplyEvent::CallEnd { .. }, None) => {}
        }
    }
}
