//! A chat as a template reads it: messages in the form of `transformers`, and other variables.

use serde_json::{Map, Value, json};

/// What a model is asked once it has written a free draft.
pub const AFTER_DRAFT: &str = "Now give that answer again, in exactly the form that was asked for.";

/// The messages so far, and anything else that a chat template reads.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chat {
    pub(crate) messages: Vec<Value>,
    pub(crate) variables: Map<String, Value>,
}

impl Chat {
    /// Adds a message from `system`, `user` or `assistant`.
    #[must_use]
    pub fn message(self, role: &str, content: &str) -> Self {
        self.json_message(json!({"role": role, "content": content}))
    }

    /// Adds a message with any fields, such as `tool_calls`.
    #[must_use]
    pub fn json_message(mut self, message: Value) -> Self {
        self.messages.push(message);
        self
    }

    /// Adds a paragraph to the last message's text or, if it has none, as a message from `user`.
    #[must_use]
    pub fn paragraph(mut self, text: &str) -> Self {
        match self.messages.last_mut().and_then(|message| message.get_mut("content")) {
            Some(Value::String(content)) => content.extend(["\n\n", text]),
            _ => return self.message("user", text),
        }
        self
    }

    /// Adds a free draft as the model's turn, and asks for it again in the wanted form.
    #[must_use]
    pub fn after_draft(self, draft: &str) -> Self {
        self.message("assistant", draft).message("user", AFTER_DRAFT)
    }

    /// Sets a variable of the template, such as `tools` or `enable_thinking`.
    #[must_use]
    pub fn variable(mut self, name: &str, value: Value) -> Self {
        self.variables.insert(name.into(), value);
        self
    }

    /// The messages, each an object with a `role` and `content`.
    pub fn messages(&self) -> &[Value] {
        &self.messages
    }

    /// The user's messages, with an empty line between each two.
    pub fn user_text(&self) -> String {
        let own = self.messages.iter().filter(|message| message["role"] == "user");
        Vec::from_iter(own.map(text_of)).join("\n\n")
    }

    /// The template's other variables.
    pub fn variables(&self) -> &Map<String, Value> {
        &self.variables
    }

    /// A copy in which every string, at any depth, has passed through `edit`. A tokenizer uses
    /// this to keep the name of a special token in a message from becoming that token.
    #[must_use]
    pub fn map_strings(&self, edit: impl Fn(&str) -> String) -> Self {
        fn map(value: &Value, edit: &dyn Fn(&str) -> String) -> Value {
            match value {
                Value::String(text) => edit(text).into(),
                Value::Array(items) => items.iter().map(|item| map(item, edit)).collect(),
                Value::Object(fields) => {
                    fields.iter().map(|(key, field)| (edit(key), map(field, edit))).collect()
                }
                other => other.clone(),
            }
        }
        let variables = self.variables.iter();
        Self {
            messages: self.messages.iter().map(|message| map(message, &edit)).collect(),
            variables: variables.map(|(name, value)| (name.clone(), map(value, &edit))).collect(),
        }
    }

    /// Appends to the last message's text, with nothing between.
    pub(crate) fn continued(mut self, text: &str) -> Self {
        if let Some(Value::String(content)) = self.messages.last_mut().map(|it| &mut it["content"])
        {
            content.push_str(text);
        }
        self
    }

    /// Adds a paragraph to the system message, which comes before all that differs by request.
    pub(crate) fn add_to_system(&mut self, text: &str) {
        match self.messages.first_mut().filter(|first| first["role"] == "system") {
            Some(system) => add_paragraph(system, text),
            None => self.messages.insert(0, json!({"role": "system", "content": text})),
        }
    }

    /// Adds a paragraph to the user's last message, even if calls and their results follow it.
    pub(crate) fn add_to_question(&mut self, text: &str) {
        match self.messages.iter_mut().rfind(|message| message["role"] == "user") {
            Some(question) => add_paragraph(question, text),
            None => self.add_to_system(text),
        }
    }

    /// Puts the system message at the head of the user's first one.
    pub(crate) fn fold_system_into_user(&mut self) {
        if self.messages.first().is_none_or(|first| first["role"] != "system") {
            return;
        }
        self.messages[0]["role"] = "user".into();
        if self.messages.get(1).is_some_and(|next| next["role"] == "user") {
            let mut next = self.messages.remove(1);
            match next["content"].take() {
                Value::String(text) => add_paragraph(&mut self.messages[0], &text),
                Value::Array(parts) => {
                    let head = json!({"type": "text", "text": text_of(&self.messages[0])});
                    self.messages[0]["content"] = [head].into_iter().chain(parts).collect();
                }
                _ => {}
            }
        }
    }
}

pub(crate) fn text_of(message: &Value) -> &str {
    message["content"].as_str().unwrap_or_default()
}

/// `message` must be an object. Its content is text, a list of parts, or nothing yet.
fn add_paragraph(message: &mut Value, paragraph: &str) {
    match &mut message["content"] {
        Value::String(text) if !text.is_empty() => text.extend(["\n\n", paragraph]),
        Value::Array(parts) => parts.push(json!({"type": "text", "text": paragraph})),
        nothing => *nothing = paragraph.into(),
    }
}
