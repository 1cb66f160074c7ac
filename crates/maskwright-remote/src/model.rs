//! A model server as a language model.

use maskwright::{TokenId, Vocabulary};
use maskwright_chat::{Chat, ChatTemplate};
use maskwright_decode::{
    ChatModel, Drawn, Error, LanguageModel, Pulse, Query, Result, Sampling, TokenStream, TopTokens,
    Upstream,
};

use crate::RemoteOptions;
use crate::http::Client;
use crate::server::{self, Connection};
use crate::spelling::BREAK;
use crate::stream::Resuming;

/// The tokens that a row of logits shows at first. A decoder asks for more where they matter.
const TOP_TOKENS: usize = 64;

/// A model that llama-server, Ollama or vLLM runs. Any number of threads can use one at once, but
/// its calls block, so none may be a thread of an async runtime.
pub struct RemoteModel(Connection);

impl RemoteModel {
    /// Whether a model's name is the address of a server.
    pub fn is_address(name: &str) -> bool {
        ["http://", "https://"].iter().any(|scheme| name.to_ascii_lowercase().starts_with(scheme))
    }

    /// Asks the server at `address` what it is and what it runs. One with several models needs the
    /// name of one, as in `http://127.0.0.1:11434#qwen3`.
    pub fn connect(address: &str, options: RemoteOptions) -> Result<Self> {
        let (client, model) = Client::new(address, &options)?;
        Ok(Self(server::connect(client, model.as_deref(), options)?))
    }

    /// What the server calls the model.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// How many outputs the server writes at once, if it tells.
    pub fn slots(&self) -> Option<usize> {
        self.0.slots
    }
}

impl LanguageModel for RemoteModel {
    fn vocabulary(&self) -> &Vocabulary {
        &self.0.spelling.vocabulary
    }

    fn forward(&self, batch: &mut [Query<'_>]) -> Result<Vec<Vec<f32>>> {
        let mut rows = Vec::new();
        for query in batch {
            let tokens = query.tokens();
            for end in tokens.len() + 1 - query.rows()..=tokens.len() {
                let mut row = vec![f32::NEG_INFINITY; self.vocabulary().size()];
                let count = TOP_TOKENS.min(self.most_top_tokens());
                for (token, log_probability) in
                    self.top_tokens(&tokens[..end], count, &mut || Ok(()))?
                {
                    row[token as usize] = log_probability;
                }
                rows.push(row);
            }
        }
        Ok(rows)
    }

    fn context_length(&self) -> Option<usize> {
        self.0.context_length
    }

    fn upstream(&self) -> Option<&dyn Upstream> {
        Some(self)
    }
}

impl Upstream for RemoteModel {
    fn most_top_tokens(&self) -> usize {
        self.0.server.most_top_tokens()
    }

    fn top_tokens(&self, prompt: &[TokenId], count: usize, pulse: Pulse<'_>) -> Result<TopTokens> {
        Ok(self.0.server.top_tokens(prompt, count, pulse)?)
    }

    fn stream(
        &self,
        prompt: &[TokenId],
        sampling: Sampling,
        max_tokens: usize,
    ) -> Box<dyn TokenStream> {
        Box::new(Resuming::new(&self.0, prompt, sampling, max_tokens))
    }

    fn draw_among(
        &self,
        prompt: &[TokenId],
        allowed: &[TokenId],
        sampling: Sampling,
        pulse: Pulse<'_>,
    ) -> Result<Option<Drawn>> {
        Ok(self.0.server.draw_among(prompt, allowed, sampling, pulse)?)
    }
}

impl ChatModel for RemoteModel {
    fn template(&self) -> Option<&ChatTemplate> {
        self.0.template.as_ref()
    }

    /// A special token's name in a message is cut in two, and the pieces are tokenised apart.
    fn encode_chat(&self, chat: &Chat) -> Result<Vec<TokenId>> {
        let template = self
            .template()
            .ok_or_else(|| Error::invalid_input("the model has no chat template"))?;
        let chat = chat.map_strings(|text| self.0.spelling.with_names_broken(text, BREAK));
        let text =
            template.render(&chat).map_err(|cause| Error::invalid_input(cause.to_string()))?;
        let mut tokens = Vec::new();
        for piece in text.split(BREAK) {
            tokens.extend(self.0.server.encode(piece, false)?);
        }
        Ok(tokens)
    }

    fn encode_prompt(&self, text: &str) -> Result<Vec<TokenId>> {
        Ok(self.0.server.encode(text, true)?)
    }
}
