//! How a family of models wraps its tool calls. The presets are data, in `presets.json`.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde_json::value::RawValue;

use crate::Limits;
use crate::base::document::{Document, Value};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::suggest::suggest;

const FIELDS: [&str; 6] = ["version", "triggers", "open", "call", "separator", "close"];

static PRESETS: LazyLock<Vec<(String, ToolFormat)>> = LazyLock::new(|| {
    let document = Document::parse(0, "", include_str!("presets.json"), &Limits::default());
    let read = |value: Value<'_>| Ok((value.key().lossy_text().into(), ToolFormat::read(value)?));
    let presets = document.and_then(|document| document.root().children().map(read).collect());
    presets.expect("the presets are well-formed")
});

/// The text around a model's tool calls. Any of it may be written with special tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolFormat {
    /// Free text ends at the first of these.
    pub(super) triggers: Vec<String>,
    /// One of these comes before the first call.
    pub(super) open: Vec<String>,
    pub(super) before_name: String,
    pub(super) before_arguments: String,
    pub(super) after_arguments: String,
    pub(super) separator: String,
    pub(super) close: String,
}

/// One call in a model's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ToolCall<'a> {
    pub(super) name: &'a str,
    pub(super) arguments: &'a str,
}

impl<'a> ToolCall<'a> {
    /// The tool's name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The arguments, as the JSON text that the model wrote.
    pub fn arguments(&self) -> &'a str {
        self.arguments
    }
}

impl ToolFormat {
    /// `hermes`, which Qwen uses too, `llama3` or `mistral`.
    pub fn preset(name: &str) -> Result<Self> {
        let preset = PRESETS.iter().find(|preset| preset.0 == name);
        preset.map(|preset| preset.1.clone()).ok_or_else(|| {
            let names = Vec::from_iter(Self::preset_names()).join(", ");
            let message = format!("`{name}` is not a tool format; the presets are {names}");
            suggest(Error::new(ErrorKind::Argument, message), name, Self::preset_names())
        })
    }

    /// The names that [`ToolFormat::preset`] takes.
    pub fn preset_names() -> impl Iterator<Item = &'static str> {
        PRESETS.iter().map(|preset| &*preset.0)
    }

    /// The preset that a model's chat template writes calls in, if it is one of them.
    ///
    /// ```
    /// use maskwright::ToolFormat;
    ///
    /// let template = r#"{{ '[TOOL_CALLS] [{"name": "' + call.name }}"#;
    /// assert_eq!(ToolFormat::for_template(template), ToolFormat::preset("mistral").ok());
    /// assert_eq!(ToolFormat::for_template("{{ messages }}"), None);
    /// ```
    pub fn for_template(template: &str) -> Option<Self> {
        // A preset's first trigger is its own; a later one may appear in other formats too.
        let ranked = PRESETS.iter().filter_map(|(_, format)| {
            Some((format.triggers.iter().position(|trigger| template.contains(trigger))?, format))
        });
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, format)| format.clone())
    }

    /// Calls as the model would write them, from each one's name and JSON arguments.
    ///
    /// ```
    /// let format = maskwright::ToolFormat::preset("hermes")?;
    /// assert_eq!(format.split(&format.write([("now", "{}")])).1[0].name(), "now");
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn write<'a>(&self, calls: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
        let Self { before_name, before_arguments, after_arguments, .. } = self;
        let calls = Vec::from_iter(calls.into_iter().map(|(name, arguments)| {
            format!("{before_name}{name}{before_arguments}{arguments}{after_arguments}")
        }));
        if calls.is_empty() {
            return String::new();
        }
        [&*self.open[0], &calls.join(&self.separator), &self.close].concat()
    }

    /// A format of your own. Calls are one of `open`, then each `call` with a `separator` between
    /// them, then `close`. They start with one of the `triggers`, which free text cannot hold.
    ///
    /// ```
    /// let format = maskwright::ToolFormat::from_json(
    ///     r#"{"version": 1, "triggers": ["<function="], "call": "<function=$name>$arguments</function>"}"#,
    /// )?;
    /// let (text, calls) = format.split("One moment.<function=now>{}</function>");
    /// assert_eq!((text, calls[0].name(), calls[0].arguments()), ("One moment.", "now", "{}"));
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn from_json(json: &str) -> Result<Self> {
        Self::read(Document::parse(0, "", json, &Limits::default())?.root())
    }

    fn read(value: Value<'_>) -> Result<Self> {
        let call = value.required("call")?;
        let mut keys = value.children().map(Value::key);
        if let Some(key) = keys.find(|key| !FIELDS.contains(&&*key.lossy_text())) {
            return Err(key.unknown("field", FIELDS.into_iter()));
        }
        if let Some(version) = value.field("version").filter(|version| version.count() != Ok(1)) {
            return Err(version.mismatch("version 1"));
        }
        let template = call.exact_text()?;
        let pieces = template.split_once("$name").and_then(|(before_name, rest)| {
            Some((before_name, rest.split_once("$arguments").filter(|rest| !rest.0.is_empty())?))
        });
        let Some((before_name, (before_arguments, after_arguments))) = pieces else {
            let message = "a call needs `$name`, then some text, then `$arguments`";
            return Err(call.error(ErrorKind::Invalid, message));
        };
        let texts =
            |name| Result::Ok(Vec::from_iter(value.texts(name)?.into_iter().map(Cow::into_owned)));
        let text =
            |name| value.field(name).map_or(Ok("".into()), Value::exact_text).map(Cow::into_owned);
        let mut format = Self {
            triggers: texts("triggers")?,
            open: texts("open")?,
            before_name: before_name.to_owned(),
            before_arguments: before_arguments.to_owned(),
            after_arguments: after_arguments.to_owned(),
            separator: text("separator")?,
            close: text("close")?,
        };
        format.open.resize(format.open.len().max(1), String::new());
        let has_trigger = |opening: &String| {
            format
                .triggers
                .iter()
                .any(|trigger| !trigger.is_empty() && opening.starts_with(trigger))
        };
        if let Some(opening) = format.openings().find(|opening| !has_trigger(opening)) {
            let message = format!("calls may start with {opening:?}, which no trigger starts");
            return Err(value.error(ErrorKind::Invalid, message));
        }
        Ok(format)
    }

    /// The ways to start the calls, up to the first name.
    pub(super) fn openings(&self) -> impl Iterator<Item = String> {
        self.open.iter().map(|open| [&**open, &self.before_name].concat())
    }

    /// The text that an output starts with, and the calls that it ends with. An output that does
    /// not end in whole calls is all text. Special tokens must be written as their names.
    pub fn split<'a>(&self, output: &'a str) -> (&'a str, Vec<ToolCall<'a>>) {
        let start = self.triggers.iter().filter_map(|trigger| output.find(trigger)).min();
        let (text, rest) = output.split_at(start.unwrap_or(output.len()));
        let calls = self.open.iter().find_map(|open| self.calls(rest.strip_prefix(open)?));
        calls.map_or((output, Vec::new()), |calls| (text, calls))
    }

    fn calls<'a>(&self, mut rest: &'a str) -> Option<Vec<ToolCall<'a>>> {
        let mut calls = Vec::new();
        loop {
            let (name, json) =
                rest.strip_prefix(&self.before_name)?.split_once(&self.before_arguments)?;
            let mut values = serde_json::Deserializer::from_str(json).into_iter::<&RawValue>();
            calls.push(ToolCall { name, arguments: values.next()?.ok()?.get() });
            rest = json[values.byte_offset()..].strip_prefix(&self.after_arguments)?;
            if rest == self.close {
                return Some(calls);
            }
            rest = rest.strip_prefix(&self.separator)?;
        }
    }
}
