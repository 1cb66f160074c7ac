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
    /// The open containers: an object's latest key, or `None` for an array.
    containers: Vec<Option<String>>,
    escaped: bool,
    after_whitespace: bool,
}

impl Scanner {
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
        self.state = match (self.state, self.containers.last_mut()) {
            (State::InKey, Some(key)) => {
                *key = Some(String::from_utf8_lossy(&self.lexeme).into_owned());
                State::BeforeColon
            }
            _ => State::AfterValue,
        };
    }

    fn begin(&mut self, byte: u8) -> State {
        match byte {
            b'{' | b'[' => self.containers.push((byte == b'{').then(String::new)),
            b'}' | b']' => drop(self.containers.pop()),
            b',' | b':' => {}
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

    pub fn is_in_object(&self) -> bool {
        matches!(self.containers.last(), Some(Some(_)))
    }

    pub fn depth(&self) -> usize {
        self.containers.len()
    }

    /// The JSON pointer of the latest member, with `*` for every index.
    pub fn member(&self) -> String {
        pointer(&self.containers)
    }

    /// The JSON pointer of the innermost open container.
    pub fn container(&self) -> String {
        pointer(&self.containers[..self.containers.len().saturating_sub(1)])
    }
}

fn pointer(containers: &[Option<String>]) -> String {
    let step = |key: &Option<String>| match key {
        Some(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
        None => "/*".to_owned(),
    };
    containers.iter().map(step).collect()
}
