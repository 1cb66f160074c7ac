//! The three kinds of server, behind one trait. Each file lists what its server does unexpectedly.

mod llama;
mod ollama;
mod slots;
mod vllm;

use std::sync::Arc;

use maskwright::TokenId;
use maskwright_chat::ChatTemplate;
use maskwright_decode::{Drawn, Error, Pulse, Sampling, TopTokens};
use serde_json::Value;

use crate::RemoteOptions;
use crate::http::{Client, Failure};
use crate::spelling::Spelling;

pub(crate) trait Server: Send + Sync {
    fn most_top_tokens(&self) -> usize;

    /// The tokens of a text in which special tokens are written as their names.
    fn encode(&self, text: &str, add_start: bool) -> Result<Vec<TokenId>, Failure>;

    fn top_tokens(
        &self,
        prompt: &[TokenId],
        count: usize,
        pulse: Pulse<'_>,
    ) -> Result<TopTokens, Failure>;

    /// One attempt at a streamed completion.
    fn complete(
        &self,
        prompt: &[TokenId],
        sampling: Sampling,
        max_tokens: usize,
        pulse: Pulse<'_>,
    ) -> Result<Box<dyn Completion>, Failure>;

    fn draw_among(
        &self,
        prompt: &[TokenId],
        allowed: &[TokenId],
        sampling: Sampling,
        pulse: Pulse<'_>,
    ) -> Result<Option<Drawn>, Failure>;
}

pub(crate) trait Completion: Send {
    /// The tokens of the next event, or `None` once the server has stopped.
    fn next(&mut self, pulse: Pulse<'_>) -> Result<Option<Vec<Drawn>>, Failure>;
}

/// A server, and what it told of its model.
pub(crate) struct Connection {
    pub server: Arc<dyn Server>,
    pub spelling: Arc<Spelling>,
    pub template: Option<ChatTemplate>,
    pub name: String,
    pub context_length: Option<usize>,
    /// How many requests it runs at once, if that is few.
    pub slots: Option<usize>,
}

/// Asks the server what it is. All three list their models as OpenAI does, and say who owns them.
pub(crate) fn connect(
    client: Client,
    wanted: Option<&str>,
    options: RemoteOptions,
) -> Result<Connection, Failure> {
    let unknown = || Error::upstream("it is not llama-server, Ollama or vLLM").into();
    let list: Value = match client.ask("/v1/models", None, &mut || Ok(())) {
        Err(Failure::Missing(_)) => return Err(unknown()),
        list => list?,
    };
    let models = list["data"].as_array().map(Vec::as_slice).unwrap_or_default();
    let is_ollama = || client.ask::<Value>("/api/tags", None, &mut || Ok(())).is_ok();
    let connect = match models.first().and_then(|model| model["owned_by"].as_str()) {
        Some("llamacpp") => llama::connect,
        Some("vllm") => vllm::connect,
        _ if is_ollama() => ollama::connect,
        _ => return Err(unknown()),
    };
    connect(client, choose(models, wanted)?, options)
}

fn choose<'a>(models: &'a [Value], wanted: Option<&str>) -> Result<&'a Value, Error> {
    let is_wanted = |model: &&Value| {
        let name = name_of(model);
        // Ollama adds the tag that its users leave out.
        wanted.is_none_or(|wanted| name == wanted || name.strip_suffix(":latest") == Some(wanted))
    };
    match Vec::from_iter(models.iter().filter(is_wanted))[..] {
        [only] => Ok(only),
        _ if models.is_empty() => Err(Error::upstream("it has no model")),
        _ => {
            let names = Vec::from_iter(models.iter().map(name_of)).join(", ");
            Err(Error::invalid_input(format!(
                "add `#` and one of its models to the address: {names}"
            )))
        }
    }
}

fn name_of(model: &Value) -> &str {
    model["id"].as_str().unwrap_or_default()
}

/// The tokens that the caller must supply for a server that does not tell them all.
fn given_spelling(options: &RemoteOptions, server: &str) -> Result<Arc<Spelling>, Error> {
    let vocabulary = options.vocabulary.clone().ok_or_else(|| {
        Error::invalid_input(format!(
            "{server} does not give its model's tokenizer and chat template; name them with \
             --tokenizer, or `tokenizer=` in Python"
        ))
    })?;
    Ok(Arc::new(Spelling::new(vocabulary)))
}

fn other_tokenizer(detail: impl std::fmt::Display) -> Failure {
    Error::upstream(format!("the tokenizer is not that of the served model: {detail}")).into()
}
