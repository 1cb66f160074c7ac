//! A loaded model: its transformer, its tokenizer and its chat template, behind one handle.

use maskwright::{TokenId, Vocabulary};
use maskwright_decode::{LanguageModel, Prompter, Query};

use crate::checkpoint::Checkpoint;
use crate::tokenizer::Tokenizer;
use crate::transformer::Transformer;
use crate::{Chat, ChatTemplate, Error, ErrorKind, ModelOptions, Result, hub};

/// A language model on this machine. Any number of threads can use one at once.
pub struct Model {
    transformer: Transformer,
    tokenizer: Tokenizer,
    vocabulary: Vocabulary,
    chat_template: Option<ChatTemplate>,
}

impl Model {
    /// Loads a folder, a `.gguf` file, or `owner/name` or `owner/name/file.gguf` from the hub.
    ///
    /// A model that is whole in the Hugging Face cache is loaded without the network.
    pub fn load(name: &str, options: &ModelOptions) -> Result<Self> {
        let checkpoint = Checkpoint::read(&hub::locate(name, options)?)?;
        let tokenizer = Tokenizer::new(&checkpoint.tokenizer_json)?;
        Ok(Self {
            vocabulary: tokenizer.vocabulary(&checkpoint, options.limits)?,
            tokenizer,
            chat_template: checkpoint.chat_template,
            transformer: Transformer::load(
                checkpoint.config,
                checkpoint.weights,
                options.precision,
            )?,
        })
    }

    /// The tokens of a raw prompt, after the start token if the model has one.
    pub fn encode_prompt(&self, text: &str) -> Result<Vec<TokenId>> {
        self.tokenizer.encode(text, true)
    }

    /// The tokens of a text that continues a prompt, such as one to score.
    ///
    /// Nothing is put before it, and the name of a special token is plain text.
    pub fn encode_continuation(&self, text: &str) -> Result<Vec<TokenId>> {
        self.tokenizer.encode_continuation(text)
    }

    /// The tokens of [`render_chat`](Self::render_chat).
    ///
    /// Only the template writes special tokens: the name of one in a message is plain text.
    pub fn encode_chat(&self, chat: &Chat) -> Result<Vec<TokenId>> {
        let escaped = chat.map_strings(|text| self.tokenizer.escape(text));
        self.tokenizer.encode_escaped(&self.render_chat(&escaped)?)
    }

    /// A chat as the model's own template writes it, up to the start of the model's turn.
    pub fn render_chat(&self, chat: &Chat) -> Result<String> {
        match &self.chat_template {
            Some(template) => {
                template.render(chat).map_err(|cause| Error::new(ErrorKind::Chat, cause))
            }
            None => Err(Error::new(ErrorKind::Chat, "the model has no chat template")),
        }
    }

    /// The Jinja source of the chat template. A base model has none.
    pub fn chat_template(&self) -> Option<&str> {
        self.template().map(ChatTemplate::source)
    }

    /// The chat template, with which a [`Turn`](maskwright_chat::Turn) is planned.
    pub fn template(&self) -> Option<&ChatTemplate> {
        self.chat_template.as_ref()
    }
}

impl LanguageModel for Model {
    fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    fn forward(&self, batch: &mut [Query<'_>]) -> maskwright_decode::Result<Vec<Vec<f32>>> {
        self.transformer.forward(batch).map_err(maskwright_decode::Error::model)
    }

    fn context_length(&self) -> Option<usize> {
        Some(self.transformer.context_length())
    }
}

/// A model without a chat template reads the turns as paragraphs.
impl Prompter for Model {
    fn chat(&self, turns: &[&str]) -> maskwright_decode::Result<Vec<TokenId>> {
        if self.chat_template.is_none() {
            return self.text(&(turns.join("\n\n") + "\n\n"));
        }
        // A model that thinks by default must be told that a study leaves it no room to.
        let mut chat = Chat::default().variable("enable_thinking", false.into());
        for (role, turn) in ["user", "assistant"].iter().cycle().zip(turns) {
            chat = chat.message(role, turn);
        }
        self.encode_chat(&chat).map_err(maskwright_decode::Error::model)
    }

    fn text(&self, text: &str) -> maskwright_decode::Result<Vec<TokenId>> {
        self.encode_prompt(text).map_err(maskwright_decode::Error::model)
    }
}
