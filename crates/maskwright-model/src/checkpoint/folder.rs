//! Reads a model as `transformers` saves it: JSON settings, and safetensors in one file or many.

use std::collections::BTreeSet;
use std::path::{Component, Path};
use std::{fs, io};

use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device};
use maskwright::TokenId;
use serde_json::Value;

use super::{Checkpoint, Tokens};
use crate::transformer::{self, Config, Stored, Weights};
use crate::{ChatTemplate, Error, Result};

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
const GENERATION_CONFIG: &str = "generation_config.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const CHAT_TEMPLATE: &str = "chat_template.jinja";
const TOOL_TEMPLATE: &str = "additional_chat_templates/tool_use.jinja";
const SHARD_INDEX: &str = "model.safetensors.index.json";
pub(crate) const OPTIONAL_FILES: [&str; 5] =
    [GENERATION_CONFIG, TOKENIZER_CONFIG, CHAT_TEMPLATE, TOOL_TEMPLATE, SHARD_INDEX];

pub(super) fn read(folder: &Path) -> Result<Checkpoint> {
    let (config, tokens) = (read_config(folder)?, read_tokens(folder)?);
    Ok(Checkpoint { config, tokens, weights: Box::new(open_weights(folder)?) })
}

pub(super) fn vocabulary_size(folder: &Path) -> Result<Option<usize>> {
    let config = read_json(folder, CONFIG)?;
    // A model that also reads images keeps its language model's settings apart.
    let size = config["text_config"]["vocab_size"].as_u64().or(config["vocab_size"].as_u64());
    Ok(size.map(|size| size as usize))
}

pub(super) fn read_tokens(folder: &Path) -> Result<Tokens> {
    let mut end_tokens = Vec::new();
    for file in [CONFIG, GENERATION_CONFIG] {
        let settings = read_json(folder, file)?;
        let ids = &settings["eos_token_id"];
        let ids = ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice);
        end_tokens.extend(ids.iter().filter_map(|id| TokenId::try_from(id.as_u64()?).ok()));
    }
    let tokenizer_config = read_json(folder, TOKENIZER_CONFIG)?;
    let end_token = &tokenizer_config["eos_token"];
    let end_token = end_token.as_str().or(end_token["content"].as_str());
    let (template, for_tools) =
        (read_text(folder, CHAT_TEMPLATE)?, read_text(folder, TOOL_TEMPLATE)?);
    Ok(Tokens {
        tokenizer_json: read_text(folder, TOKENIZER)?.ok_or_else(|| missing(folder, TOKENIZER))?,
        end_tokens,
        end_token_names: end_token.map(String::from).into_iter().collect(),
        chat_template: ChatTemplate::from_tokenizer_config(
            &tokenizer_config,
            template.as_deref(),
            for_tools.as_deref(),
        ),
    })
}

pub(crate) fn read_config(folder: &Path) -> Result<Config> {
    let json = read_json(folder, CONFIG)?;
    if json.is_null() {
        return Err(missing(folder, CONFIG));
    }
    let family = json["model_type"].as_str().unwrap_or_default();
    if !["llama", "mistral", "qwen2", "qwen3"].contains(&family) {
        let supported = "llama, mistral, qwen2 and qwen3";
        return Err(Error::unsupported(format_args!("the model type `{family}`"), supported));
    }
    if let Some(activation) = json["hidden_act"].as_str().filter(|name| *name != "silu") {
        return Err(Error::unsupported(format_args!("the activation `{activation}`"), "silu"));
    }
    if !json["quantization_config"].is_null() {
        return Err(Error::unsupported("a quantised safetensors model", "floats and GGUF"));
    }
    let optional = |key: &str| json[key].as_u64().map(|size| size as usize);
    let size = |key: &str| {
        let positive = optional(key).filter(|size| *size > 0);
        positive.ok_or_else(|| Error::invalid(format!("{CONFIG} needs a positive `{key}`")))
    };
    let (width, heads) = (size("hidden_size")?, size("num_attention_heads")?);
    let head_width = optional("head_dim").unwrap_or(width / heads);
    let layers = size("num_hidden_layers")?;
    let slides = |layer: usize| match (family, json["layer_types"][layer].as_str()) {
        ("llama", _) => false,
        ("mistral", _) => true,
        (_, Some(kind)) => kind == "sliding_attention",
        (_, None) => {
            json["use_sliding_window"] == true
                && layer >= optional("max_window_layers").unwrap_or(layers)
        }
    };
    let window = optional("sliding_window");
    Config {
        vocabulary_size: size("vocab_size")?,
        context_length: size("max_position_embeddings")?,
        width,
        feed_forward_width: size("intermediate_size")?,
        heads,
        key_heads: optional("num_key_value_heads").unwrap_or(heads),
        head_width,
        epsilon: json["rms_norm_eps"].as_f64().unwrap_or(1e-6) as f32,
        windows: transformer::each_layer(layers, |layer| window.filter(|_| slides(layer)))?,
        frequencies: frequencies(&json, head_width)?,
        interleaved_rotation: false,
        tied_embeddings: json["tie_word_embeddings"] == true,
    }
    .checked()
}

/// The names of the files that hold the weights.
pub(crate) fn weight_files(folder: &Path) -> Result<BTreeSet<String>> {
    let index = read_json(folder, SHARD_INDEX)?;
    let Some(shards) = index["weight_map"].as_object() else {
        return Ok(["model.safetensors".into()].into());
    };
    let is_inside =
        |file: &&str| Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    let name = |file: &Value| match file.as_str().filter(is_inside) {
        Some(file) => Ok(file.into()),
        None => {
            Err(Error::invalid(format!("{SHARD_INDEX} names {file}, which is not in its folder")))
        }
    };
    shards.values().map(name).collect()
}

/// `transformers` 5 writes `rope_parameters`; earlier ones, `rope_theta` and `rope_scaling`.
fn frequencies(json: &Value, head_width: usize) -> Result<Vec<f32>> {
    let rope = json.get("rope_parameters").filter(|rope| !rope.is_null());
    let rope = rope.unwrap_or(&json["rope_scaling"]);
    let base = rope["rope_theta"].as_f64().or(json["rope_theta"].as_f64()).unwrap_or(10_000.0);
    let number = |key: &str| match rope[key].as_f64() {
        Some(number) => Ok(number as f32),
        None => Err(Error::invalid(format!("the rotary scaling in {CONFIG} needs `{key}`"))),
    };
    let mut frequencies = transformer::frequencies(base as f32, head_width)?;
    match rope["rope_type"].as_str().or(rope["type"].as_str()).unwrap_or("default") {
        "default" => {}
        "linear" => {
            let factor = number("factor")?;
            frequencies.iter_mut().for_each(|frequency| *frequency /= factor);
        }
        "llama3" => {
            let (low, high) = (number("low_freq_factor")?, number("high_freq_factor")?);
            let (factor, trained) =
                (number("factor")?, number("original_max_position_embeddings")?);
            for frequency in &mut frequencies {
                let turns = trained * *frequency / std::f32::consts::TAU;
                let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
                *frequency *= kept + (1.0 - kept) / factor;
            }
        }
        other => {
            let what = format!("the rotary scaling `{other}`");
            return Err(Error::unsupported(what, "linear and llama3"));
        }
    }
    Ok(frequencies)
}

fn open_weights(folder: &Path) -> Result<MmapedSafetensors> {
    let paths: Vec<_> = weight_files(folder)?.iter().map(|file| folder.join(file)).collect();
    if let Some(path) = paths.iter().find(|path| !path.exists()) {
        return Err(Error::unreadable(path, "the file is missing"));
    }
    // SAFETY: `mmap` requires that the files do not change while mapped. They are mapped only
    // while the model loads, and the hub's cache never rewrites a file in place.
    unsafe { MmapedSafetensors::multi(&paths) }
        .map_err(|cause| Error::invalid(format!("the weights are damaged or incomplete: {cause}")))
}

impl Weights for MmapedSafetensors {
    fn contains(&self, name: &str) -> bool {
        self.get(name).is_ok()
    }

    fn read(&mut self, name: &str) -> candle_core::Result<Stored> {
        let view = self.get(name)?;
        let values = match DType::try_from(view.dtype())? {
            // Most models are stored so. Widened here, they load quickly in a development build too,
            // which does not optimise the tensor library.
            DType::BF16 => (view.data().as_chunks().0.iter())
                .map(|&[low, high]| f32::from_le_bytes([0, 0, low, high]))
                .collect(),
            _ => self.load(name, &Device::Cpu)?.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?,
        };
        Ok(Stored::Dense { shape: view.shape().to_vec(), values })
    }
}

fn missing(folder: &Path, file: &str) -> Error {
    Error::invalid(format!("{} is not a model's folder: it has no {file}", folder.display()))
}

fn read_text(folder: &Path, file: &str) -> Result<Option<String>> {
    let path = folder.join(file);
    match fs::read_to_string(&path) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').into())),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::unreadable(&path, cause)),
    }
}

/// A file that does not exist reads as `null`.
fn read_json(folder: &Path, file: &str) -> Result<Value> {
    let Some(text) = read_text(folder, file)? else { return Ok(Value::Null) };
    serde_json::from_str(&text).map_err(|cause| Error::unreadable(&folder.join(file), cause))
}
