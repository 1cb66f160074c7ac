//! What the server needs of a model besides its logits: its chat template and its tokenizer.

use maskwright::TokenId;
use maskwright_chat::{Chat, ChatTemplate};
use maskwright_decode::{LanguageModel, Result};

/// A model that [`serve`](crate::serve) can run.
pub trait ServedModel: LanguageModel + 'static {
    /// The chat template. A model without one answers only `/v1/completions`.
    fn template(&self) -> Option<&ChatTemplate>;

    /// The tokens of a chat as the template renders it. Only the template may write special
    /// tokens: the name of one in a message is plain text.
    fn encode_chat(&self, chat: &Chat) -> Result<Vec<TokenId>>;

    /// The tokens of a raw prompt, after the start token if the model has one.
    fn encode_prompt(&self, text: &str) -> Result<Vec<TokenId>>;
}

#[cfg(feature = "local-model")]
impl ServedModel for maskwright_model::Model {
    fn template(&self) -> Option<&ChatTemplate> {
        Self::template(self)
    }

    fn encode_chat(&self, chat: &Chat) -> Result<Vec<TokenId>> {
        Self::encode_chat(self, chat).map_err(maskwright_decode::Error::model)
    }

    fn encode_prompt(&self, text: &str) -> Result<Vec<TokenId>> {
        Self::encode_prompt(self, text).map_err(maskwright_decode::Error::model)
    }
}
