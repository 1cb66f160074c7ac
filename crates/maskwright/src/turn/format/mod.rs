//! How a family of models writes a turn with tool calls. A format is data, as `presets.json` shows.
//!
//! ```text
//! thought.open … thought.close    text.open … text.close
//!                              or preamble.open … preamble.close  open call separator call close
//! ```

pub(super) mod phrase;
mod read;

use std::fmt;
use std::sync::{Arc, LazyLock};

use self::phrase::{Phrase, Piece, Values};
use crate::base::document::{Document, Kind, Value};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::suggest::suggest;
use crate::recognizer::notation::Notation;
use crate::recognizer::notation::syntax::{Description, Syntax};
use crate::{Limits, Thinking, ThinkingMode};

static PRESETS: LazyLock<Vec<(String, ToolFormat)>> = LazyLock::new(|| {
    let document = Document::parse(0, "", include_str!("presets.json"), &Limits::default());
    let read = |value: Value<'_>| Ok((value.key().lossy_text().into(), read::format(value)?));
    let presets = document.and_then(|document| document.root().children().map(read).collect());
    presets.expect("the presets are well-formed")
});

/// How a model writes its tool calls, and the markers around its thought and its text. Any marker
/// may be written with special tokens. Cloning is cheap.
#[derive(Clone)]
pub struct ToolFormat(pub(super) Arc<Layout>);

/// Each list of phrases holds alternatives, of which the first is the usual one.
pub(super) struct Layout {
    /// The description that this was read from.
    json: String,
    /// Free text holds none of these, and so no call.
    pub reserved: Vec<String>,
    pub open: Vec<Phrase>,
    pub calls: Vec<CallTemplate>,
    pub separator: Vec<Phrase>,
    pub close: Vec<Phrase>,
    pub is_parallel: bool,
    pub id_length: Option<u32>,
    first_index: u32,
    pub syntax: Syntax,
    /// Whether the model has an order of keys of its own, as when its template sorts them.
    pub takes_any_order: bool,
    pub thought: Option<Thinking>,
    /// Around a reply that has no calls.
    pub text: Channel,
    /// Around text before the calls, if that has markers of its own.
    pub preamble: Option<Channel>,
}

/// One call, but for its arguments.
pub(super) struct CallTemplate {
    /// This names the tool.
    pub head: Phrase,
    pub tail: Phrase,
}

pub(super) struct Channel {
    pub open: Vec<Phrase>,
    pub close: Vec<Phrase>,
}

impl Layout {
    pub fn notation(&self) -> Arc<Notation> {
        Notation::shared(Description::of(self.syntax.clone()))
    }

    /// The ways to start the first call, up to its arguments.
    pub fn heads(&self) -> impl Iterator<Item = Phrase> {
        self.open
            .iter()
            .flat_map(|open| self.calls.iter().map(|call| open.then(call.head.pieces())))
    }

    /// The ways for text to end and calls to follow: none, if they cannot follow text.
    pub fn after_preamble(&self) -> Vec<Phrase> {
        match &self.preamble {
            Some(preamble) => preamble.close.clone(),
            None if self.text.may_be_bare() => vec![Phrase::default()],
            None => Vec::new(),
        }
    }
}

impl Channel {
    /// Whether its text may come with no marker before it.
    pub fn may_be_bare(&self) -> bool {
        self.open.iter().any(Phrase::is_blank)
    }
}

impl ToolFormat {
    /// The format of a family of models, such as `hermes`, `qwen_3_coder` or `harmony`.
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

    /// A format of your own, in version 1 or 2 of the description. `docs/tools.md` has the fields.
    ///
    /// ```
    /// let format = maskwright::ToolFormat::from_json(
    ///     r#"{"version": 2, "triggers": ["<call>"], "call": "<call>$name($arguments)</call>",
    ///         "arguments": "python"}"#,
    /// )?;
    /// let reply = format.parser(None, None)?.parse("One moment.<call>roll(sides=6)</call>");
    /// assert_eq!(reply.text, "One moment.");
    /// assert_eq!((reply.calls[0].name(), reply.calls[0].arguments()), ("roll", r#"{"sides":6}"#));
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn from_json(json: &str) -> Result<Self> {
        read::format(Document::parse(0, "", json, &Limits::default())?.root())
    }

    /// A description that [`ToolFormat::from_json`] reads back.
    pub fn to_json(&self) -> String {
        self.0.json.clone()
    }

    /// Whether the model can make several calls in one turn.
    pub fn has_parallel_calls(&self) -> bool {
        self.0.is_parallel
    }

    /// How the model thinks, if it does: [`ThinkingMode::Opened`] if its prompt opens the thought,
    /// and else [`ThinkingMode::Optional`].
    pub fn thinking(&self) -> Option<Thinking> {
        self.0.thought.clone()
    }

    /// Whether the model's prompt ends inside a thought.
    pub(super) fn opens_thought(&self) -> bool {
        self.0.thought.as_ref().is_some_and(|thought| thought.mode == ThinkingMode::Opened)
    }

    /// Calls as the model would write them, from each one's name and JSON arguments. It fails for
    /// what the format cannot write, such as a string that holds the tag that would close it.
    ///
    /// ```
    /// let format = maskwright::ToolFormat::preset("glm_4_7")?;
    /// assert_eq!(
    ///     format.render([("roll", r#"{"sides": 6}"#)])?,
    ///     "<tool_call>roll<arg_key>sides</arg_key><arg_value>6</arg_value></tool_call>",
    /// );
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn render<'a>(
        &self,
        calls: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<String> {
        let (layout, mut text) = (&*self.0, String::new());
        let CallTemplate { head, tail } = &layout.calls[0];
        let mut count = 0;
        for (name, arguments) in calls {
            let index = layout.first_index.saturating_add(count);
            let id = format!("{index:0width$}", width = layout.id_length.unwrap_or(9) as usize);
            let values = Values { name, id: &id, index };
            let before = if count == 0 { &layout.open[0] } else { &layout.separator[0] };
            before.render(&values, &mut text);
            head.render(&values, &mut text);
            let arguments = self.render_arguments(arguments);
            text += &arguments.map_err(|error| error.with_prefix(&format!("tool `{name}`: ")))?;
            tail.render(&values, &mut text);
            count += 1;
        }
        if count > 0 {
            layout.close[0].render(&Values::default(), &mut text);
        }
        Ok(text)
    }

    fn render_arguments(&self, json: &str) -> Result<String> {
        let document = Document::parse(0, "", json, &Limits::default())?;
        let arguments = document.root().expect(Kind::Object)?;
        if self.0.syntax == Syntax::Json {
            return Ok(arguments.node().text.to_owned());
        }
        self.0.notation().write(&arguments.compact()?).ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "this format cannot write the arguments")
                .with_help("a key or a string holds a marker that would end it")
        })
    }
}

impl CallTemplate {
    /// The head before its first mention of the name, and from there on.
    pub fn split_at_name(&self) -> (&[Piece], &[Piece]) {
        let pieces = self.head.pieces();
        pieces.split_at(pieces.iter().position(|piece| *piece == Piece::Name).unwrap_or(0))
    }
}

impl PartialEq for ToolFormat {
    fn eq(&self, other: &Self) -> bool {
        self.0.json == other.0.json
    }
}

impl Eq for ToolFormat {}

impl fmt::Debug for ToolFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "ToolFormat({})", self.0.json)
    }
}
