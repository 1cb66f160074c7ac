//! Decodes a turn of a chat, with all that the methods can use of it besides its prompt's tokens.

use std::sync::Arc;

use maskwright::TokenId;
use maskwright_chat::{Chat, ChatTemplate, Plan, Question};

use crate::method::auto;
use crate::{Decoder, LanguageModel, Result};

/// A model with its chat template and its tokenizer.
pub trait ChatModel: LanguageModel {
    /// The chat template. A model without one only continues raw prompts.
    fn template(&self) -> Option<&ChatTemplate>;

    /// The tokens of a chat as the template renders it. Only the template may write special
    /// tokens: the name of one in a message is plain text.
    fn encode_chat(&self, chat: &Chat) -> Result<Vec<TokenId>>;

    /// The tokens of a raw prompt, after the start token if the model has one.
    fn encode_prompt(&self, text: &str) -> Result<Vec<TokenId>>;
}

impl<Model: ChatModel + ?Sized> ChatModel for Arc<Model> {
    fn template(&self) -> Option<&ChatTemplate> {
        (**self).template()
    }

    fn encode_chat(&self, chat: &Chat) -> Result<Vec<TokenId>> {
        (**self).encode_chat(chat)
    }

    fn encode_prompt(&self, text: &str) -> Result<Vec<TokenId>> {
        (**self).encode_prompt(text)
    }
}

impl<'a> Decoder<'a> {
    /// Tells the decoder of the turn that its prompt and grammar were planned for. Then
    /// [`Auto`](crate::Method::Auto) can use all its rules, and a draft is a finished turn.
    #[must_use]
    pub fn with_turn(self, model: &'a dyn ChatModel, plan: &'a Plan) -> Self {
        let after_draft = |draft: &str| model.encode_chat(&plan.chat.clone().after_draft(draft));
        let decoder = self.with_draft_context(after_draft);
        match &plan.question {
            Some(question) => decoder.with_question(question, |chat| model.encode_chat(chat)),
            None => decoder,
        }
    }

    /// The part of [`with_turn`](Self::with_turn) that [`Auto`](crate::Method::Auto) uses, for a
    /// caller with its own way to `encode` a chat.
    #[must_use]
    pub fn with_question(
        mut self,
        question: &Question,
        encode: impl Fn(&Chat) -> Result<Vec<TokenId>> + Send + Sync + 'a,
    ) -> Self {
        let (context, encode) = (self.auto_context(), Arc::new(encode));
        context.question = auto::UserWords::new(question.text());
        let prompt_of = |chat: &Chat| -> Box<auto::Prompt<'a>> {
            let (chat, encode) = (chat.clone(), encode.clone());
            Box::new(move || encode(&chat))
        };
        context.tools = question.call_opening().map(|opening| auto::Tools {
            opening: opening.into(),
            second_opinion: question.tool_check().map(|check| {
                let (check, encode) = (check.clone(), encode.clone());
                auto::SecondOpinion {
                    prompt_without_tools: prompt_of(check.without_tools()),
                    fit_prompt: Box::new(move |tool| {
                        check.asking_about(tool).map(|chat| encode(&chat)).transpose()
                    }),
                }
            }),
        });
        if let Some(chats) = question.other_chats() {
            context.blank_prompt = Some(prompt_of(chats.blank()));
            let (plain, plain_encode) = (chats.clone(), encode.clone());
            context.plain_prompt =
                Some(Box::new(move |message| plain_encode(&plain.for_work_on(message))));
            let (for_work, chats, encode) =
                (prompt_of(chats.for_work()), chats.clone(), encode.clone());
            context.work_prompts =
                Some((for_work, Box::new(move |work| encode(&chats.after_work(work)))));
        }
        self
    }
}

/// A model without a chat template reads the turns as paragraphs.
impl<Model: ChatModel + ?Sized> crate::Prompter for Model {
    fn chat(&self, turns: &[&str]) -> Result<Vec<TokenId>> {
        if self.template().is_none() {
            return self.encode_prompt(&(turns.join("\n\n") + "\n\n"));
        }
        // A model that thinks by default must be told that a study leaves it no room to.
        let mut chat = Chat::default().variable("enable_thinking", false.into());
        for (role, turn) in ["user", "assistant"].iter().cycle().zip(turns) {
            chat = chat.message(role, turn);
        }
        self.encode_chat(&chat)
    }

    fn text(&self, text: &str) -> Result<Vec<TokenId>> {
        self.encode_prompt(text)
    }
}
