//! Reads a GGUF file, which holds a model's settings, tokenizer and weights together.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use candle_core::Device;
use candle_core::quantized::gguf_file::{Content, Value};
use maskwright::TokenId;
use maskwright_chat::end_of_turn_tokens;
use serde_json::json;

use super::{Checkpoint, Tokens, gguf_tokenizer};
use crate::transformer::{self, Config, Stored, Weights};
use crate::{ChatTemplate, Error, Result};

/// Parts of a tensor's name in `transformers`, and in GGUF.
const NAMES: [(&str, &str); 15] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

pub(super) struct Gguf {
    content: Content,
    file: BufReader<File>,
}

pub(super) fn read(path: &Path) -> Result<Checkpoint> {
    let mut file =
        BufReader::new(File::open(path).map_err(|cause| Error::unreadable(path, cause))?);
    let content = Content::read(&mut file).map_err(|cause| {
        Error::unreadable(path, format_args!("a model is a folder or a GGUF file ({cause})"))
    })?;
    let mut gguf = Gguf { content, file };
    let config = gguf.config()?;
    let tokens = gguf.texts("tokenizer.ggml.tokens");
    let id = |role: &str| gguf.size(&format!("tokenizer.ggml.{role}_token_id"));
    let name = |role: &str| id(role).and_then(|id| tokens.get(id).copied()).unwrap_or_default();
    let chat_template = ChatTemplate::from_tokenizer_config(
        &json!({"bos_token": name("bos"), "eos_token": name("eos")}),
        gguf.text("tokenizer.chat_template"),
        gguf.text("tokenizer.chat_template.tool_use"),
    );
    let named_ends = ["eos", "eot", "eom"].into_iter().filter_map(id).map(|id| id as TokenId);
    let tokens = Tokens {
        tokenizer_json: gguf_tokenizer::to_json(&gguf)?.to_string(),
        end_tokens: named_ends.chain(end_of_turn_tokens(&tokens)).collect(),
        end_token_names: Vec::new(),
        chat_template,
    };
    Ok(Checkpoint { config, tokens, weights: Box::new(gguf) })
}

impl Gguf {
    pub fn value(&self, key: &str) -> Option<&Value> {
        self.content.metadata.get(key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        Some(self.value(key)?.to_string().ok()?)
    }

    pub fn size(&self, key: &str) -> Option<usize> {
        usize::try_from(self.value(key)?.to_u64().ok()?).ok()
    }

    pub fn list(&self, key: &str) -> &[Value] {
        self.value(key).and_then(|value| value.to_vec().ok()).map_or(&[], Vec::as_slice)
    }

    pub fn texts(&self, key: &str) -> Vec<&str> {
        self.list(key).iter().map(|value| value.to_string().map_or("", String::as_str)).collect()
    }

    fn config(&mut self) -> Result<Config> {
        // Mistral models are stored as `llama`.
        let family = self.text("general.architecture").unwrap_or_default();
        if !["llama", "qwen2", "qwen3"].contains(&family) {
            let what = format!("the architecture `{family}`");
            return Err(Error::unsupported(what, "llama, qwen2 and qwen3"));
        }
        if self.size("split.count").is_some_and(|parts| parts > 1) {
            return Err(Error::unsupported("a GGUF model in several parts", "a single file"));
        }
        let optional = |key: &str| self.size(&format!("{family}.{key}"));
        let size = |key: &str| {
            let positive = optional(key).filter(|size| *size > 0);
            positive.ok_or_else(|| {
                Error::invalid(format!("the file needs a positive `{family}.{key}`"))
            })
        };
        let number = |key: &str| self.value(&format!("{family}.{key}"))?.to_f32().ok();
        if optional("expert_count").is_some_and(|experts| experts > 0) {
            return Err(Error::unsupported("a mixture of experts", "dense models"));
        }
        let stretch = match self.text(&format!("{family}.rope.scaling.type")).unwrap_or("none") {
            "none" => 1.0,
            "linear" => number("rope.scaling.factor").unwrap_or(1.0),
            other => {
                let what = format!("the rotary scaling `{other}`");
                return Err(Error::unsupported(what, "linear and llama3"));
            }
        };
        let (width, heads) = (size("embedding_length")?, size("attention.head_count")?);
        let head_width = optional("attention.key_length").unwrap_or(width / heads);
        let base = number("rope.freq_base").unwrap_or(10_000.0);
        let mut config = Config {
            vocabulary_size: self.list("tokenizer.ggml.tokens").len(),
            context_length: size("context_length")?,
            width,
            feed_forward_width: size("feed_forward_length")?,
            heads,
            key_heads: optional("attention.head_count_kv").unwrap_or(heads),
            head_width,
            epsilon: number("attention.layer_norm_rms_epsilon").unwrap_or(1e-6),
            windows: transformer::each_layer(size("block_count")?, |_| None)?,
            frequencies: transformer::frequencies(base, head_width)?,
            interleaved_rotation: family == "llama",
            tied_embeddings: !self.contains("output.weight"),
        };
        // Llama 3's scaling is stored as a divisor for each frequency.
        let mut divisors = Vec::new();
        if self.contains("rope_freqs.weight") {
            let stored = self.read("rope_freqs.weight");
            divisors = stored.and_then(Stored::into_floats).map_err(Error::invalid)?;
        }
        for (index, frequency) in config.frequencies.iter_mut().enumerate() {
            *frequency /= stretch * divisors.get(index).unwrap_or(&1.0);
        }
        config.checked()
    }
}

fn gguf_name(name: &str) -> String {
    NAMES.iter().fold(name.into(), |name: String, (from, to)| name.replace(from, to))
}

impl Weights for Gguf {
    fn contains(&self, name: &str) -> bool {
        self.content.tensor_infos.contains_key(&gguf_name(name))
    }

    fn read(&mut self, name: &str) -> candle_core::Result<Stored> {
        self.content.tensor(&mut self.file, &gguf_name(name), &Device::Cpu).map(Stored::Blocks)
    }
}
