//! A model's chat template: the Jinja program that writes a chat as its prompt.

mod habits;
mod jinja;

use std::fmt;
use std::sync::OnceLock;

use maskwright::ToolFormat;
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Map, Value};

pub(crate) use self::habits::{CallInput, Habits};
pub(crate) use self::jinja::spaced_json;
use crate::{Chat, Error, Result, inference};

/// A chat template. It is compiled and studied once, when first used, so keep it.
#[derive(Clone)]
pub struct ChatTemplate {
    source: String,
    /// Some models have a second template for chats with tools.
    for_tools: Option<Box<ChatTemplate>>,
    /// The description of replies that `transformers` parses them with.
    response_template: Option<Value>,
    /// The special tokens by role, such as `bos_token`.
    token_names: Map<String, Value>,
    compiled: OnceLock<Result<Environment<'static>>>,
    habits: OnceLock<Habits>,
    tool_format: OnceLock<Result<ToolFormat>>,
}

impl ChatTemplate {
    /// A template from its Jinja source. A fault in it is reported when it is first rendered.
    pub fn new(source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            for_tools: None,
            response_template: None,
            token_names: Map::new(),
            compiled: OnceLock::new(),
            habits: OnceLock::new(),
            tool_format: OnceLock::new(),
        }
    }

    /// The template in a model's `tokenizer_config.json`, with its special tokens and its
    /// `response_template`. Newer models keep their templates in files of their own, which win:
    /// `chat_template.jinja`, and `additional_chat_templates/tool_use.jinja` for tools.
    pub fn from_tokenizer_config(
        config: &Value,
        file: Option<&str>,
        file_for_tools: Option<&str>,
    ) -> Option<Self> {
        let named = |name: &str| {
            let mut all = config["chat_template"].as_array()?.iter();
            all.find(|entry| entry["name"] == name)?["template"].as_str()
        };
        let for_tools = file_for_tools.or_else(|| named("tool_use").filter(|_| file.is_none()));
        let source =
            file.or(config["chat_template"].as_str()).or(named("default")).or(for_tools)?;
        let mut template = Self::new(source);
        template.for_tools = for_tools.map(|source| Box::new(Self::new(source)));
        template.response_template =
            config.get("response_template").filter(|it| it.is_object()).cloned();
        let roles = config.as_object().into_iter().flatten();
        for (role, token) in roles.filter(|(role, _)| role.ends_with("_token")) {
            if let Some(name) = token.as_str().or(token["content"].as_str()) {
                template = template.token(role, name);
            }
        }
        Some(template)
    }

    /// Names the special token that has a role, such as `bos_token` or `eos_token`.
    #[must_use]
    pub fn token(mut self, role: &str, name: &str) -> Self {
        self.token_names.insert(role.into(), name.into());
        self.for_tools = self.for_tools.map(|template| Box::new(template.token(role, name)));
        // What was learnt of it may have depended on the token.
        (self.habits, self.tool_format) = Default::default();
        self
    }

    /// The Jinja source.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// A chat as the template writes it, up to the start of the model's turn.
    pub fn render(&self, chat: &Chat) -> Result<String> {
        if let Some(for_tools) = &self.for_tools
            && chat.variables.get("tools").is_some_and(|tools| !tools.is_null())
        {
            return for_tools.render(chat);
        }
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

    /// How the model writes tool calls, inferred from what the template renders and then tried on
    /// other calls. If that is not certain, the error says why.
    ///
    /// ```
    /// let template = maskwright_chat::ChatTemplate::new(
    ///     "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% for call in m.tool_calls %}\
    ///      <run>{{ call.function.name }}: {{ call.function.arguments | tojson }}</run>\
    ///      {% endfor %}<end>{% endfor %}{% if add_generation_prompt %}<assistant>{% endif %}",
    /// );
    /// assert_eq!(template.tool_format()?.render([("now", "{}")])?, "<run>now: {}</run>");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn tool_format(&self) -> Result<ToolFormat> {
        self.tool_format.get_or_init(|| inference::tool_format(self)).clone()
    }

    pub(crate) fn response_template(&self) -> Option<&Value> {
        self.response_template.as_ref()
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
