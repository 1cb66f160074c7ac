//! Which tools a turn may call, and whether it must.

use super::definition::Tool;
use crate::Limits;
use crate::base::document::{Document, Kind, Value};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::suggest::suggest;

/// Whether a turn calls tools, as OpenAI's `tool_choice` says it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model answers or calls.
    #[default]
    Auto,
    /// It calls, and writes nothing else.
    Required,
    /// It calls this tool once, and writes nothing else.
    Named(String),
    /// It answers.
    None,
    /// As [`ToolChoice::Auto`] or [`ToolChoice::Required`], but only some of the tools are called.
    Allowed {
        /// The tools that may be called.
        names: Vec<String>,
        /// Whether one must be.
        is_required: bool,
    },
}

impl ToolChoice {
    /// Reads a `tool_choice` of OpenAI's Chat Completions or Responses API, or `{"name": …}`.
    ///
    /// ```
    /// use maskwright::ToolChoice;
    ///
    /// assert_eq!(ToolChoice::from_json(r#""required""#)?, ToolChoice::Required);
    /// let named = ToolChoice::from_json(r#"{"type": "function", "function": {"name": "now"}}"#)?;
    /// assert_eq!(named, ToolChoice::Named("now".into()));
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn from_json(json: &str) -> Result<Self> {
        let document = Document::parse(0, "", json, &Limits::default())?;
        let choice = document.root();
        if choice.kind() == Kind::Null {
            return Ok(Self::Auto);
        }
        if let Some(word) = choice.as_text() {
            return match &*word {
                "auto" => Ok(Self::Auto),
                "required" => Ok(Self::Required),
                "none" => Ok(Self::None),
                _ => Err(choice.unknown("tool choice", ["auto", "required", "none"].into_iter())),
            };
        }
        if choice.field("type").is_none_or(|kind| kind.lossy_text() != "allowed_tools") {
            return name_in(choice).map(Self::Named);
        }
        let allowed = choice.field("allowed_tools").unwrap_or(choice);
        let is_required = match allowed.field("mode") {
            Some(mode) if mode.lossy_text() == "required" => true,
            Some(mode) if mode.lossy_text() != "auto" => {
                return Err(mode.unknown("mode", ["auto", "required"].into_iter()));
            }
            _ => false,
        };
        let names = allowed.required("tools")?.items()?.map(name_in).collect::<Result<_>>()?;
        Ok(Self::Allowed { names, is_required })
    }

    /// Whether the turn may have no call.
    pub(in crate::turn) fn may_answer(&self) -> bool {
        matches!(self, Self::Auto | Self::None | Self::Allowed { is_required: false, .. })
    }

    /// The tools that the turn may call.
    pub(in crate::turn) fn callable<'t, 'a>(
        &self,
        tools: &'t [Tool<'a>],
    ) -> Result<Vec<&'t Tool<'a>>> {
        let names = match self {
            Self::Auto | Self::Required => None,
            Self::None => Some(&[][..]),
            Self::Named(name) => Some(std::slice::from_ref(name)),
            Self::Allowed { names, .. } => Some(&names[..]),
        };
        let is_unknown = |name: &&String| !tools.iter().any(|tool| tool.name == **name);
        if let Some(name) = names.unwrap_or_default().iter().find(is_unknown) {
            let error = Error::new(ErrorKind::Argument, format!("there is no tool `{name}`"));
            return Err(suggest(error, name, tools.iter().map(|tool| &*tool.name)));
        }
        let is_chosen = |tool: &&Tool<'_>| {
            names.is_none_or(|names| names.iter().any(|name| *name == tool.name))
        };
        let callable = Vec::from_iter(tools.iter().filter(is_chosen));
        if callable.is_empty() && !self.may_answer() {
            let message = "a call is required, but there are no tools";
            return Err(Error::new(ErrorKind::Unsatisfiable, message));
        }
        Ok(callable)
    }
}

fn name_in(reference: Value<'_>) -> Result<String> {
    let named = reference.field("function").or(reference.field("custom")).unwrap_or(reference);
    Ok(named.required("name")?.exact_text()?.into_owned())
}
