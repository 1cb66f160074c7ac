//! Turns text into a model's tokens, and its tokens into the engine's vocabulary.

use std::collections::BTreeMap;
use std::sync::Arc;

use maskwright::{Limits, TokenId, Vocabulary, VocabularyOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::checkpoint::Tokens;
use crate::{Error, Result};

/// Breaks up a special token's name, and is doubled where it stands for itself. It is one of the
/// noncharacters that Unicode keeps for a program's own use.
const ESCAPE: &str = "\u{fdd0}";

pub(crate) struct Tokenizer {
    prompts: tokenizers::Tokenizer,
    /// Spells exactly its input: it adds no leading space and reads no special tokens.
    continuations: Arc<tokenizers::Tokenizer>,
    special_names: BTreeMap<TokenId, String>,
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
        let added = prompts.get_added_tokens_decoder().into_iter();
        let special = added.filter(|(_, token)| token.special);
        let special_names = special.map(|(id, token)| (id, token.content)).collect();
        Ok(Self { prompts, continuations: Arc::new(continuations), special_names })
    }

    pub fn encode(&self, text: &str, add_start_token: bool) -> Result<Vec<TokenId>> {
        encode(&self.prompts, text, add_start_token)
    }

    pub fn encode_continuation(&self, text: &str) -> Result<Vec<TokenId>> {
        encode(&self.continuations, text, false)
    }

    /// Makes a text that [`encode_escaped`](Self::encode_escaped) reads without special tokens.
    pub fn escape(&self, text: &str) -> String {
        let mut text = text.replace(ESCAPE, &ESCAPE.repeat(2));
        for name in self.special_names.values() {
            if text.contains(name) {
                let (first, rest) = name.split_at(name.ceil_char_boundary(1));
                text = text.replace(name, &[first, ESCAPE, rest].concat());
            }
        }
        text
    }

    /// The tokens of a text with escaped parts, and no start token.
    pub fn encode_escaped(&self, text: &str) -> Result<Vec<TokenId>> {
        if !text.contains(ESCAPE) {
            return self.encode(text, false);
        }
        let encoding = self.prompts.encode(text, false).map_err(failed)?;
        let (ids, offsets) = (encoding.get_ids(), encoding.get_offsets());
        // The token for unknown text is special too, and may stand for the escape itself.
        let special = (0..ids.len()).filter(|&index| {
            let (start, end) = offsets[index];
            self.special_names.contains_key(&ids[index])
                && text.get(start..end).is_some_and(|name| !name.contains(ESCAPE))
        });
        // Each stretch between special tokens keeps its tokens, unless it holds an escape.
        let (mut tokens, mut first, mut start) = (Vec::new(), 0, 0);
        for index in special.chain([ids.len()]) {
            let (end, next) = offsets.get(index).copied().unwrap_or((text.len(), text.len()));
            match text.get(start..end).filter(|stretch| stretch.contains(ESCAPE)) {
                Some(stretch) => tokens.extend(self.encode_continuation(&unescape(stretch))?),
                None => tokens.extend(&ids[first..index]),
            }
            tokens.extend(ids.get(index));
            (first, start) = (index + 1, next);
        }
        Ok(tokens)
    }

    /// `size` is the width of the model's logits, if that is known.
    pub fn vocabulary(
        &self,
        tokens: &Tokens,
        size: Option<usize>,
        limits: Limits,
    ) -> Result<Vocabulary> {
        // A model's files often disagree on how a turn ends, so each of their answers counts.
        let named = tokens.end_token_names.iter();
        let mut end_tokens: Vec<_> =
            named.filter_map(|name| self.prompts.token_to_id(name)).collect();
        end_tokens.extend(&tokens.end_tokens);
        end_tokens.sort_unstable();
        end_tokens.dedup();
        if end_tokens.is_empty() {
            return Err(Error::invalid("none of the model's files names an end token"));
        }
        let continuations = Arc::clone(&self.continuations);
        let options = VocabularyOptions::new(end_tokens)
            .limits(limits)
            // Without tokens nothing is fast-forwarded, which is always safe.
            .encode(move |text: &str| encode(&continuations, text, false).unwrap_or_default());
        let options = size.into_iter().fold(options, VocabularyOptions::size);
        Vocabulary::from_tokenizer_json(&tokens.tokenizer_json, &options).map_err(Error::invalid)
    }
}

fn encode(tokenizer: &tokenizers::Tokenizer, text: &str, add_start: bool) -> Result<Vec<TokenId>> {
    Ok(tokenizer.encode_fast(text, add_start).map_err(failed)?.get_ids().to_vec())
}

fn failed(cause: tokenizers::Error) -> Error {
    Error::invalid(format!("the tokenizer failed: {cause}"))
}

fn unescape(text: &str) -> String {
    Vec::from_iter(text.split(&ESCAPE.repeat(2)).map(|part| part.replace(ESCAPE, ""))).join(ESCAPE)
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
