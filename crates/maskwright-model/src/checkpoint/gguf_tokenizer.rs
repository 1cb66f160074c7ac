//! Rebuilds a `tokenizer.json` from a GGUF file's metadata.
//!
//! GGUF only names the rule that splits text into words. An unknown rule is refused, because a
//! guess would quietly give the model prompts in tokens that it never saw.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::gguf::Gguf;
use crate::{Error, Result};

// The kinds in `tokenizer.ggml.token_type`.
const NORMAL: i32 = 1;
const UNKNOWN: i32 = 2;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const UNUSED: i32 = 5;

pub(super) fn to_json(gguf: &Gguf) -> Result<Value> {
    let tokens = gguf.texts("tokenizer.ggml.tokens");
    let model = gguf.text("tokenizer.ggml.model").unwrap_or_default();
    let (mut tokenizer, starts_by_default) = match model {
        "gpt2" => byte_level(gguf)?,
        "llama" => (sentence_piece(gguf, &tokens), true),
        _ => return Err(Error::unsupported(format!("the tokenizer `{model}`"), "gpt2 and llama")),
    };
    let ids = tokens.iter().enumerate().map(|(id, &token)| (token.into(), id.into()));
    tokenizer["model"]["vocab"] = ids.collect::<Map<_, _>>().into();

    let kinds = gguf.list("tokenizer.ggml.token_type").iter();
    let added = kinds.zip(&tokens).enumerate().filter_map(|(id, (kind, token))| {
        let kind = kind.to_i32().unwrap_or(NORMAL);
        matches!(kind, UNKNOWN | CONTROL | USER_DEFINED | UNUSED).then(|| {
            json!({
                "id": id, "content": token, "special": kind != USER_DEFINED,
                "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
            })
        })
    });
    tokenizer["added_tokens"] = added.collect();

    let start = gguf.size("tokenizer.ggml.bos_token_id").filter(|&id| id < tokens.len());
    if let Some(id) = start
        && flag(gguf, "tokenizer.ggml.add_bos_token").unwrap_or(starts_by_default)
    {
        let pieces = json!([
            {"SpecialToken": {"id": "start", "type_id": 0}},
            {"Sequence": {"id": "A", "type_id": 0}},
        ]);
        tokenizer["post_processor"] = json!({
            "type": "TemplateProcessing", "single": pieces, "pair": pieces,
            "special_tokens": {"start": {"id": "start", "ids": [id], "tokens": [tokens[id]]}},
        });
    }
    Ok(tokenizer)
}

fn flag(gguf: &Gguf, key: &str) -> Option<bool> {
    gguf.value(key)?.to_bool().ok()
}

/// The tokenizer, and whether its family puts a start token before a prompt.
fn byte_level(gguf: &Gguf) -> Result<(Value, bool)> {
    let bytes = |use_regex: bool| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": use_regex});
    let words = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+";
    let split = |digits: &str| {
        let pattern =
            format!(r"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+");
        let split = json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false});
        vec![split, bytes(false)]
    };
    let rule = gguf.text("tokenizer.ggml.pre").unwrap_or_default();
    let is_llama = matches!(rule, "llama-bpe" | "llama3" | "llama-v3");
    let steps = match rule {
        "gpt-2" => vec![bytes(true)],
        "smollm" => vec![json!({"type": "Digits", "individual_digits": true}), bytes(true)],
        "qwen2" | "deepseek-r1-qwen" => split(r"\p{N}"),
        _ if is_llama => split(r"\p{N}{1,3}"),
        _ => {
            let what = format!("the pre-tokenizer `{rule}`");
            return Err(Error::unsupported(what, "gpt-2, llama-bpe, qwen2 and smollm"));
        }
    };
    let merges = gguf.texts("tokenizer.ggml.merges");
    let tokenizer = json!({
        "normalizer": rule.contains("qwen").then(|| json!({"type": "NFC"})),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "decoder": bytes(false),
        "model": {"type": "BPE", "ignore_merges": is_llama, "merges": merges},
    });
    Ok((tokenizer, is_llama))
}

/// SentencePiece merges the pair whose result scores highest, which gives the order of merges.
fn sentence_piece(gguf: &Gguf, tokens: &[&str]) -> Value {
    let scores =
        gguf.list("tokenizer.ggml.scores").iter().map(|score| score.to_f32().unwrap_or(0.0));
    let ids: HashMap<_, _> = tokens.iter().copied().zip(0_usize..).collect();
    let mut merges = Vec::new();
    for (token, score) in tokens.iter().zip(scores) {
        for (middle, _) in token.char_indices().skip(1) {
            let (left, right) = token.split_at(middle);
            if let (Some(left_id), Some(right_id)) = (ids.get(left), ids.get(right)) {
                merges.push((score, (left_id, right_id), [left, right]));
            }
        }
    }
    merges.sort_by(|left, right| right.0.total_cmp(&left.0).then(left.1.cmp(&right.1)));
    let merges: Vec<_> = merges.into_iter().map(|(_, _, pair)| pair).collect();
    let spaced = flag(gguf, "tokenizer.ggml.add_space_prefix").unwrap_or(true);
    json!({
        "pre_tokenizer": {
            "type": "Metaspace", "replacement": "▁", "split": false,
            "prepend_scheme": if spaced { "first" } else { "never" },
        },
        "decoder": {"type": "Sequence", "decoders": [
            {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
            {"type": "ByteFallback"},
        ]},
        "model": {"type": "BPE", "byte_fallback": true, "merges": merges},
    })
}
