//! A model's chat template: the Jinja program that writes a chat as its prompt.

mod habits;
mod jinja;

use std::fmt;
use std::sync::OnceLock;

use maskwright::ToolFormat;
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Map, Value};

pub(crate) use self::habits::Habits;
pub(crate) use self::jinja::spaced_json;
use crate::{Chat, Error, Result};

/// A chat template. It is compiled and studied once, when first used, so keep it.
#[derive(Clone)]
pub struct ChatTemplate {
    source: String,
    /// The special tokens by role, such as `bos_token`.
    token_names: Map<String, Value>,
    compiled: OnceLock<Result<Environment<'static>>>,
    habits: OnceLock<Habits>,
    tool_format: OnceLock<Result<ToolFormat>>,
}

impl ChatTemplate {
    /// A template from its Jinja source. A fault in it is reported when it is first rendered.
    pub fn new(source: impl Into<String>) -> Self {
        let (token_names, compiled, habits, tool_format) = Default::default();
        Self { source: source.into(), token_names, compiled, habits, tool_format }
    }

    /// Names the special token that has a role, such as `bos_token` or `eos_token`.
    #[must_use]
    pub fn token(mut self, role: &str, name: &str) -> Self {
        self.token_names.insert(role.into(), name.into());
        Self { token_names: self.token_names, ..Self::new(self.source) }
    }

    /// The Jinja source.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// A chat as the template writes it, up to the start of the model's turn.
    pub fn render(&self, chat: &Chat) -> Result<String> {
        let failed = |cause| Error::Messages(format!("the chat template failed: {cause}"));
        let compiled = self.compiled.get_or_init(|| jinja::compile(&self.source).map_err(failed));
        let mut variables = self.token_names.clone();
        // A template that joins a token to some text would fail on one that is not defined.
        for role in ["bos_token", "eos_token"] {
            variables.entry(role).or_insert_with(|| "".into());
        }
        variables.insert("add_generation_prompt".into(), true.into());
        variables.insert("tools".into(), Value::Null);
        variables.insert("documents".into(), Value::Null);
        variables.extend(chat.variables.clone());
        variables.insert("messages".into(), chat.messages.clone().into());
        let template = compiled.as_ref().map_err(Error::clone)?.get_template(jinja::NAME);
        template.and_then(|template| template.render(Serde(&variables))).map_err(failed)
    }

    /// How the template writes tool calls. It is an error if that is not certain.
    pub fn tool_format(&self) -> Result<ToolFormat> {
        let infer = || {
            let unsure = "the chat template does not write tool calls in a known format";
            ToolFormat::for_template(&self.source).ok_or_else(|| Error::ToolFormat(unsure.into()))
        };
        self.tool_format.get_or_init(infer).clone()
    }

    pub(crate) fn habits(&self) -> &Habits {
        self.habits.get_or_init(|| Habits::of(self))
    }
}

impl fmt::Debug for ChatTemplate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ChatTemplate").field("source", &self.source).finish_non_exhaustive()
    }
}
