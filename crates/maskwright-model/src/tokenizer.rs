//! Turns text into a model's tokens, and its tokens into the engine's vocabulary.

use std::sync::Arc;

use maskwright::{TokenId, Vocabulary, VocabularyOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::checkpoint::Checkpoint;
use crate::{Error, Result};

pub(crate) struct Tokenizer {
    prompts: tokenizers::Tokenizer,
    /// Spells exactly its input: it adds no leading space and reads no special tokens.
    continuations: Arc<tokenizers::Tokenizer>,
}

impl Tokenizer {
    pub fn new(json: &str) -> Result<Self> {
        Self::parse(json).map_err(|cause| Error::invalid(format!("invalid tokenizer: {cause}")))
    }

    fn parse(json: &str) -> tokenizers::Result<Self> {
        let mut prompts: tokenizers::Tokenizer = json.parse()?;
        // Some files keep the limits that they were trained with.
        prompts.with_truncation(None)?.with_padding(None);
        let mut continuations = prompts.clone();
        continuations.set_encode_special_tokens(true);
        continuations.with_normalizer(without_leading_space(prompts.get_normalizer())?)?;
        continuations.with_pre_tokenizer(without_leading_space(prompts.get_pre_tokenizer())?);
        Ok(Self { prompts, continuations: Arc::new(continuations) })
    }

    pub fn encode(&self, text: &str, add_start_token: bool) -> Result<Vec<TokenId>> {
        encode(&self.prompts, text, add_start_token)
    }

    pub fn encode_continuation(&self, text: &str) -> Result<Vec<TokenId>> {
        encode(&self.continuations, text, false)
    }

    pub fn vocabulary(&self, checkpoint: &Checkpoint) -> Result<Vocabulary> {
        // A model's files often disagree on how a turn ends, so each of their answers counts.
        let named = checkpoint.end_token_names.iter();
        let mut end_tokens: Vec<_> =
            named.filter_map(|name| self.prompts.token_to_id(name)).collect();
        end_tokens.extend(&checkpoint.end_tokens);
        end_tokens.sort_unstable();
        end_tokens.dedup();
        if end_tokens.is_empty() {
            return Err(Error::invalid("none of the model's files names an end token"));
        }
        let continuations = Arc::clone(&self.continuations);
        let options = VocabularyOptions::new(end_tokens)
            .size(checkpoint.config.vocabulary_size)
            // Without tokens nothing is fast-forwarded, which is always safe.
            .encode(move |text: &str| encode(&continuations, text, false).unwrap_or_default());
        Vocabulary::from_tokenizer_json(&checkpoint.tokenizer_json, &options)
            .map_err(Error::invalid)
    }
}

fn encode(tokenizer: &tokenizers::Tokenizer, text: &str, add_start: bool) -> Result<Vec<TokenId>> {
    match tokenizer.encode_fast(text, add_start) {
        Ok(encoding) => Ok(encoding.get_ids().to_vec()),
        Err(cause) => Err(Error::invalid(format!("the tokenizer failed: {cause}"))),
    }
}

/// A copy of a normaliser or pre-tokenizer that puts no space before a text.
fn without_leading_space<T>(stage: Option<&T>) -> serde_json::Result<Option<T>>
where
    T: Serialize + DeserializeOwned,
{
    fn edit(stage: &mut Value) {
        match stage["type"].as_str() {
            Some("Prepend") => *stage = json!({"type": "Sequence", "normalizers": []}),
            Some("Metaspace") => stage["prepend_scheme"] = json!("never"),
            Some("ByteLevel") => stage["add_prefix_space"] = json!(false),
            Some("Sequence") => {
                let fields = stage.as_object_mut().into_iter().flat_map(|map| map.values_mut());
                fields.filter_map(Value::as_array_mut).flatten().for_each(edit);
            }
            _ => {}
        }
    }
    let mut stage = serde_json::to_value(stage)?;
    edit(&mut stage);
    serde_json::from_str(&stage.to_string())
}
