//! The chats with which a decoder asks a model whether a tool fits a request, and goes on if not.

use serde_json::Value;

use crate::outline::one_line;
use crate::question::last_words;
use crate::{Chat, Result};

/// Variations on a chat in which the model may call a tool.
#[derive(Clone, Debug)]
pub struct ToolCheck {
    without_tools: Chat,
    /// The same with the user's message left empty. A system message may say what a tool is for.
    frame: Chat,
    request: String,
    /// Each tool's name and description.
    purposes: Vec<(String, String)>,
}

impl ToolCheck {
    /// For a chat that has not been told of the tools, and still has to be made to `fit` a template.
    ///
    /// `None` once the model has had a turn. The user's last message may then be `Oslo` or
    /// `Yes, do`, by which no tool can be judged.
    pub(crate) fn new(
        chat: &Chat,
        definitions: &[Value],
        fit: impl Fn(Chat) -> Result<Chat>,
    ) -> Result<Option<Self>> {
        let Some(request) = last_words(chat) else { return Ok(None) };
        let mut frame = chat.clone();
        frame.messages.pop();
        if frame.messages.iter().any(|message| message["role"] != "system") {
            return Ok(None);
        }
        let purposes = definitions.iter().map(|tool| {
            let field = |name: &str| tool["function"][name].as_str().unwrap_or_default();
            (field("name").into(), one_line(field("description")))
        });
        Ok(Some(Self {
            without_tools: fit(chat.clone())?,
            frame: fit(frame.message("user", ""))?,
            request,
            purposes: purposes.collect(),
        }))
    }

    /// The chat that asks for a yes or a no on the tool of this name, if there is one.
    pub fn asking_about(&self, tool: &str) -> Option<Chat> {
        let (name, purpose) = self.purposes.iter().find(|(name, _)| name == tool)?;
        let heading = format!("{name}: {purpose}");
        let heading = heading.trim_end_matches([':', ' ']);
        let chat =
            self.frame.clone().continued(&format!("Request: {}\nTool: {heading}", self.request));
        Some(chat.paragraph("Does this tool do what the request asks? Answer yes or no."))
    }

    /// The chat with no word on the tools, so that the model answers by itself.
    pub fn without_tools(&self) -> &Chat {
        &self.without_tools
    }
}
