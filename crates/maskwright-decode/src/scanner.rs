//! Follows JSON byte by byte, to say which part of it a byte belongs to.
//!
//! It judges nothing, and takes any bytes: it also reads what a model writes without a mask.

/// What the next byte is part of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    BeforeValue,
    BeforeKey,
    InKey,
    BeforeColon,
    InString,
    /// In a number, `true`, `false` or `null`.
    InWord,
    AfterValue,
}

#[derive(Clone, Debug, Default)]
pub struct Scanner {
    pub state: State,
    /// The key, string or word in progress or last finished, without its quotes.
    pub lexeme: Vec<u8>,
    /// How many of those have been finished.
    pub finished: usize,
    /// How many of the finished ones were keys.
    finished_keys: usize,
    containers: Vec<Container>,
    escaped: bool,
    after_whitespace: bool,
}

#[derive(Clone, Debug)]
enum Container {
    Object { latest_key: String },
    Array { index: usize },
}

impl Scanner {
    /// Reads text that may have JSON in it, such as a tool call between its markers. Outside any
    /// container, only a bracket starts JSON, or a string or a number that the text opens with.
    pub fn follow(&mut self, text: &[u8]) {
        for &byte in text {
            let opens_text = self.state == State::BeforeValue && b"\"-0123456789".contains(&byte);
            if self.level() > 0 || b"{[".contains(&byte) || opens_text {
                self.push(byte);
            } else if !byte.is_ascii_whitespace() {
                self.state = State::AfterValue;
            }
        }
    }

    /// Whether a string, a number or a word has been finished, keys aside.
    pub fn has_read_value(&self) -> bool {
        self.finished > self.finished_keys
    }

    /// Follows one byte, and returns the value that it ends, as it is written. A key is no value.
    pub fn value_ended_by(&mut self, byte: u8) -> Option<String> {
        let values = self.finished - self.finished_keys;
        self.follow(&[byte]);
        (self.finished - self.finished_keys > values)
            .then(|| String::from_utf8_lossy(&self.lexeme).into_owned())
    }

    /// Reads a byte, and says whether it starts a lexeme or a run of whitespace.
    pub fn push(&mut self, byte: u8) -> bool {
        if self.is_quoted() {
            self.push_quoted(byte);
            return false;
        }
        if self.state == State::InWord {
            if !byte.is_ascii_whitespace() && !b",]}".contains(&byte) {
                self.lexeme.push(byte);
                return false;
            }
            (self.state, self.finished) = (State::AfterValue, self.finished + 1);
        }
        let continues = self.after_whitespace && byte.is_ascii_whitespace();
        self.after_whitespace = byte.is_ascii_whitespace();
        if !self.after_whitespace {
            self.state = self.begin(byte);
        }
        !continues
    }

    fn push_quoted(&mut self, byte: u8) {
        if byte != b'"' || self.escaped {
            self.escaped = byte == b'\\' && !self.escaped;
            return self.lexeme.push(byte);
        }
        self.finished += 1;
        self.finished_keys += usize::from(self.state == State::InKey);
        self.state = match (self.state, self.containers.last_mut()) {
            (State::InKey, Some(Container::Object { latest_key })) => {
                let written = String::from_utf8_lossy(&self.lexeme);
                let decoded = serde_json::from_str(&format!("\"{written}\""));
                *latest_key = decoded.unwrap_or_else(|_| written.into_owned());
                State::BeforeColon
            }
            _ => State::AfterValue,
        };
    }

    fn begin(&mut self, byte: u8) -> State {
        match byte {
            b'{' => self.containers.push(Container::Object { latest_key: String::new() }),
            b'[' => self.containers.push(Container::Array { index: 0 }),
            b'}' | b']' => drop(self.containers.pop()),
            b',' | b':' => {
                if let Some(Container::Array { index }) = self.containers.last_mut() {
                    *index += 1;
                }
            }
            b'"' => self.lexeme.clear(),
            _ => self.lexeme = vec![byte],
        }
        match byte {
            b'{' | b',' if self.is_in_object() => State::BeforeKey,
            b'[' | b',' | b':' => State::BeforeValue,
            b'}' | b']' => State::AfterValue,
            b'"' if self.state == State::BeforeKey => State::InKey,
            b'"' => State::InString,
            _ => State::InWord,
        }
    }

    pub fn is_quoted(&self) -> bool {
        matches!(self.state, State::InKey | State::InString)
    }

    /// Whether the last byte was a backslash that starts an escape.
    pub fn is_in_escape(&self) -> bool {
        self.escaped
    }

    pub fn is_in_object(&self) -> bool {
        matches!(self.containers.last(), Some(Container::Object { .. }))
    }

    pub fn depth(&self) -> usize {
        self.containers.len()
    }

    /// The depth, with one more inside a key, a string or a word.
    pub fn level(&self) -> usize {
        self.depth() + usize::from(self.is_quoted() || self.state == State::InWord)
    }

    /// The JSON pointer of the latest member or item.
    pub fn pointer(&self) -> String {
        pointer(&self.containers, |index| index.to_string())
    }

    /// The same with `*` for every index.
    pub fn member(&self) -> String {
        pointer(&self.containers, |_| "*".into())
    }

    /// The JSON pointer of the innermost open container.
    pub fn container(&self) -> String {
        pointer(&self.containers[..self.containers.len().saturating_sub(1)], |_| "*".into())
    }
}

fn pointer(containers: &[Container], show_index: fn(usize) -> String) -> String {
    let step = |container: &Container| match container {
        Container::Object { latest_key } => {
            format!("/{}", crate::pointer::escape(latest_key))
        }
        Container::Array { index } => format!("/{}", show_index(*index)),
    };
    containers.iter().map(step).collect()
}
