//! A loaded model: its transformer, its tokenizer and its chat template, behind one handle.

use maskwright::{TokenId, Vocabulary};
use maskwright_decode::{ChatModel, LanguageModel, Query};

use crate::checkpoint::{Checkpoint, Tokens};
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
        let tokenizer = Tokenizer::new(&checkpoint.tokens.tokenizer_json)?;
        let size = Some(checkpoint.config.vocabulary_size);
        Ok(Self {
            vocabulary: tokenizer.vocabulary(&checkpoint.tokens, size, options.limits)?,
            tokenizer,
            chat_template: checkpoint.tokens.chat_template,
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

/// The tokens and the chat template of a model that is run elsewhere. It is named as for
/// [`Model::load`], but in a folder or on the hub it may be of any family, and needs no weights.
pub fn load_tokenizer(
    name: &str,
    options: &ModelOptions,
) -> Result<(Vocabulary, Option<ChatTemplate>)> {
    let (tokens, size) = Tokens::read(&hub::locate_tokenizer(name, options)?)?;
    let vocabulary =
        Tokenizer::new(&tokens.tokenizer_json)?.vocabulary(&tokens, size, options.limits)?;
    Ok((vocabulary, tokens.chat_template))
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

impl ChatModel for Model {
    fn template(&self) -> Option<&ChatTemplate> {
        Self::template(self)
    }

    fn encode_chat(&self, chat: &Chat) -> maskwright_decode::Result<Vec<TokenId>> {
        Self::encode_chat(self, chat).map_err(maskwright_decode::Error::model)
    }

    fn encode_prompt(&self, text: &str) -> maskwright_decode::Result<Vec<TokenId>> {
        Self::encode_prompt(self, text).map_err(maskwright_decode::Error::model)
    }
}
