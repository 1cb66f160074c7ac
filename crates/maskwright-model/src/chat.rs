//! Chats, and the Jinja templates that write them as a model's prompt.
//!
//! Templates are written for `transformers`, so this gives them the settings and the functions
//! that they have there.

use std::io;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, ErrorKind::InvalidOperation};
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};
use serde_json::{Map, Value, json};

use crate::{Error, ErrorKind, Result};

/// The messages so far, and anything else that a chat template reads.
#[derive(Clone, Debug, Default)]
pub struct Chat {
    messages: Vec<Value>,
    variables: Map<String, Value>,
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
        let request = "Now give that answer again, in exactly the form that was asked for.";
        self.message("assistant", draft).message("user", request)
    }

    /// Sets a variable of the template, such as `tools` or `enable_thinking`.
    #[must_use]
    pub fn variable(mut self, name: &str, value: Value) -> Self {
        self.variables.insert(name.into(), value);
        self
    }

    /// A copy in which every string, at any depth, has passed through `edit`.
    pub(crate) fn map_strings(&self, edit: impl Fn(&str) -> String) -> Self {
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
}

pub(crate) struct ChatTemplate {
    pub source: String,
    /// The special tokens by role, such as `bos_token`.
    pub token_names: Map<String, Value>,
}

impl ChatTemplate {
    pub fn render(&self, chat: &Chat) -> Result<String> {
        let mut variables = self.token_names.clone();
        variables.insert("add_generation_prompt".into(), true.into());
        variables.insert("tools".into(), Value::Null);
        variables.insert("documents".into(), Value::Null);
        variables.extend(chat.variables.clone());
        variables.insert("messages".into(), chat.messages.clone().into());
        // Jinja reads every kind of line break as `\n`.
        let source = self.source.replace("\r\n", "\n");
        environment()
            .and_then(|environment| environment.render_str(&source, Serde(&variables)))
            .map_err(|cause| {
                Error::new(ErrorKind::Chat, format!("the chat template failed: {cause}"))
            })
    }
}

fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_filter("tojson", to_json);
    environment.add_function("raise_exception", |message: String| Err::<(), _>(refusal(message)));
    environment.add_function("strftime_now", |format: &str| {
        jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now()).map_err(refusal)
    });
    Ok(environment)
}

fn refusal(message: impl ToString) -> minijinja::Error {
    minijinja::Error::new(InvalidOperation, message.to_string())
}

/// Python's `json.dumps`. The built-in filter escapes `<` and `'`, which models never saw.
fn to_json(value: &minijinja::Value, options: Kwargs) -> Result<String, minijinja::Error> {
    let mut text = Vec::new();
    match options.get::<Option<usize>>("indent")? {
        Some(width) => {
            let indent = vec![b' '; width.min(64)];
            let formatter = PrettyFormatter::with_indent(&indent);
            value.serialize(&mut Serializer::with_formatter(&mut text, formatter))
        }
        None => value.serialize(&mut Serializer::with_formatter(&mut text, Spaced)),
    }
    .map_err(refusal)?;
    String::from_utf8(text).map_err(refusal)
}

/// One line, with a space after each comma and colon.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: io::Write + ?Sized>(
        &mut self,
        to: &mut W,
        first: bool,
    ) -> io::Result<()> {
        to.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: io::Write + ?Sized>(
        &mut self,
        to: &mut W,
        first: bool,
    ) -> io::Result<()> {
        self.begin_array_value(to, first)
    }

    fn begin_object_value<W: io::Write + ?Sized>(&mut self, to: &mut W) -> io::Result<()> {
        to.write_all(b": ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &str, chat: &Chat) -> Result<String> {
        let token_names = Map::from_iter([("bos_token".into(), "<s>".into())]);
        ChatTemplate { source: source.into(), token_names }.render(chat)
    }

    #[test]
    fn templates_see_what_transformers_gives_them() {
        let source = "{{ bos_token }}\r\n  {% for m in messages %}\r\n{{ m.content.strip() }}|\
            {% endfor %}\n{{ tools | tojson }}{% if add_generation_prompt %}>{% endif %}";
        let chat = Chat::default()
            .message("user", " a < b ")
            .variable("tools", json!([{"z": "it's <é>", "a": [1, 2]}]));
        let expected = "<s>\na < b|[{\"z\": \"it's <é>\", \"a\": [1, 2]}]>";
        assert_eq!(render(source, &chat).unwrap(), expected);
    }

    #[test]
    fn a_refusal_keeps_its_words() {
        let error = render("{{ raise_exception('roles must alternate') }}", &Chat::default());
        assert!(error.unwrap_err().to_string().contains("roles must alternate"));
    }
}
