//! The user's last message, and the other ways of putting it that a decoder may want to try.

use crate::chat::text_of;
use crate::{Chat, Instruction, Result, ToolCheck};

/// What a turn asks.
#[derive(Clone, Debug)]
pub struct Question {
    text: String,
    other_chats: Option<OtherChats>,
    call_opening: Option<String>,
    tool_check: Option<ToolCheck>,
}

/// Variations on a chat whose answer is under a constraint.
#[derive(Clone, Debug)]
pub struct OtherChats {
    blank: Chat,
    for_work: Chat,
    blank_for_work: Chat,
    instruction: Option<Instruction>,
}

impl Question {
    /// For a chat that is still without its `instruction`. `None` unless a user has the last word.
    pub fn new(chat: &Chat, instruction: Option<&Instruction>) -> Option<Self> {
        Self::for_answer(chat, instruction, Ok).ok().flatten()
    }

    /// The same, where each chat still has to be made to `fit` a template.
    pub(crate) fn for_answer(
        chat: &Chat,
        instruction: Option<&Instruction>,
        fit: impl Fn(Chat) -> Result<Chat>,
    ) -> Result<Option<Self>> {
        let Some(text) = last_words(chat) else { return Ok(None) };
        let mut blank = chat.clone();
        blank.messages.pop();
        let blank = blank.message("user", "");
        let other_chats = Some(OtherChats {
            blank: fit(instruction.into_iter().fold(blank.clone(), Chat::instruct))?,
            for_work: fit(chat.clone())?,
            blank_for_work: fit(blank)?,
            instruction: instruction.cloned(),
        });
        Ok(Some(Self { text, other_chats, call_opening: None, tool_check: None }))
    }

    /// For a chat whose prompt teaches the model a tool format that starts with `call_opening`.
    pub(crate) fn for_calls(
        chat: &Chat,
        call_opening: String,
        tool_check: Option<ToolCheck>,
    ) -> Option<Self> {
        let (text, call_opening) = (last_words(chat)?, Some(call_opening));
        Some(Self { text, other_chats: None, call_opening, tool_check })
    }

    /// The user's last message.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Present if the turn is an answer alone, with no thought and no tools.
    pub fn other_chats(&self) -> Option<&OtherChats> {
        self.other_chats.as_ref()
    }

    /// If the model may call tools in a format that is new to it, a call up to the tool's name.
    pub fn call_opening(&self) -> Option<&str> {
        self.call_opening.as_deref()
    }

    /// Present if such a model need not call, and the user's message alone says what is wanted.
    pub fn tool_check(&self) -> Option<&ToolCheck> {
        self.tool_check.as_ref()
    }
}

pub(crate) fn last_words(chat: &Chat) -> Option<String> {
    let last = chat.messages.last().filter(|last| last["role"] == "user")?;
    Some(text_of(last).to_owned()).filter(|text| !text.is_empty())
}

impl OtherChats {
    /// The chat with an empty question, which shows what the model would answer to anything.
    pub fn blank(&self) -> &Chat {
        &self.blank
    }

    /// The chat with no word on the answer's form, so that the model answers in its own way.
    pub fn for_work(&self) -> &Chat {
        &self.for_work
    }

    /// The same with another `message` in place of the user's last.
    pub fn for_work_on(&self, message: &str) -> Chat {
        self.blank_for_work.clone().continued(message)
    }

    /// The chat [for work](Self::for_work) with the model's answer, and then a request for it in the wanted form. The
    /// instruction comes last, so all that the model has read stays read.
    pub fn after_work(&self, work: &str) -> Chat {
        let chat = self.for_work.clone().message("assistant", work);
        let chat = chat.message("user", "Now give just the final answer.");
        // Shown a list of choices again, a small model takes the first and forgets its work.
        self.instruction
            .iter()
            .filter(|instruction| !instruction.is_short())
            .fold(chat, |chat, instruction| chat.paragraph(instruction.text()))
    }
}
