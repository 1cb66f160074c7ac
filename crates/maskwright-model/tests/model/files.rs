//! A model's files as they vary in the wild: each is read right, or refused with its cause.

use std::fs;

use maskwright_decode::LanguageModel;
use maskwright_model::{Chat, ErrorKind};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{all_logits, load, reference};

/// A copy of a reference model, with these settings changed.
fn copy(name: &str, changes: &Value) -> TempDir {
    let folder = TempDir::new().unwrap();
    for file in fs::read_dir(reference(name)).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    let path = folder.path().join("config.json");
    let mut config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    fs::write(path, config.to_string()).unwrap();
    folder
}

#[test]
fn settings_from_older_transformers_mean_the_same() {
    let scaling = json!({"type": "linear", "factor": 2.0});
    for (name, changes) in [
        ("qwen2", json!({"layer_types": null})),
        ("qwen3", json!({"rope_parameters": null, "rope_theta": 1000, "rope_scaling": scaling})),
    ] {
        let tokens: Vec<_> = (10..30).collect();
        let older = all_logits(&load(copy(name, &changes).path()).unwrap(), &tokens);
        assert!(older == all_logits(&load(&reference(name)).unwrap(), &tokens), "{name}");
    }
}

#[test]
fn every_file_adds_its_end_tokens() {
    let folder = copy("llama", &json!({"eos_token_id": 1}));
    let write = |file, text| fs::write(folder.path().join(file), text).unwrap();
    write("generation_config.json", "\u{feff}{\"eos_token_id\": [2, 290]}\r\n");
    write("tokenizer_config.json", r#"{"eos_token": {"content": "<|endoftext|>"}}"#);
    assert_eq!(load(folder.path()).unwrap().vocabulary().eos_token_ids(), [0, 1, 2, 290]);
}

#[test]
fn a_template_file_outranks_the_one_in_the_settings() {
    let folder = copy("llama", &json!({}));
    let write = |file, text| fs::write(folder.path().join(file), text).unwrap();
    let render =
        || load(folder.path()).unwrap().render_chat(&Chat::default().message("user", "hi"));
    assert_eq!(render().unwrap_err().kind(), ErrorKind::Chat);
    write(
        "tokenizer_config.json",
        r#"{"bos_token": "<s>", "chat_template": [{"name": "default", "template": "{{ bos_token }}"}]}"#,
    );
    assert_eq!(render().unwrap(), "<s>");
    write(
        "chat_template.jinja",
        "{{ messages[0].content }} {{ strftime_now('%d %b %Y') | length }}",
    );
    assert_eq!(render().unwrap(), "hi 11");
}

#[test]
fn only_the_template_writes_special_tokens() {
    let (folder, end) = (copy("llama", &json!({})), "<|endoftext|>");
    let template =
        format!("é{end}{{{{ messages[0].content }}}}{end}{{{{ tools | tojson }}}}{end}a");
    fs::write(folder.path().join("chat_template.jinja"), template).unwrap();
    let model = load(folder.path()).unwrap();
    let vocabulary = model.vocabulary();
    for text in ["plain", end, "é <|endoftext|><|endoftext|> é", "<\u{fdd0}|endoftext|>\u{fdd0}"]
    {
        let chat = Chat::default().message("user", text).variable("tools", json!([{text: text}]));
        let tokens = model.encode_chat(&chat).unwrap();
        let bytes = tokens.iter().flat_map(|&token| vocabulary.token_bytes(token).unwrap());
        assert_eq!(Vec::from_iter(bytes.copied()), model.render_chat(&chat).unwrap().into_bytes());
        assert_eq!(tokens.iter().filter(|&&token| vocabulary.is_special(token)).count(), 3);
    }
}

#[test]
fn wrong_settings_name_their_cause() {
    use ErrorKind::{InvalidModel, Unsupported};
    for (changes, kind, cause) in [
        (json!({"model_type": "gpt2"}), Unsupported, "`gpt2`"),
        (json!({"hidden_act": "gelu"}), Unsupported, "`gelu`"),
        (json!({"rope_parameters": {"rope_type": "yarn"}}), Unsupported, "`yarn`"),
        (json!({"num_attention_heads": 0}), InvalidModel, "num_attention_heads"),
        (json!({"num_key_value_heads": 3}), InvalidModel, "evenly"),
        (json!({"num_hidden_layers": 1_u64 << 60}), InvalidModel, "impossible size"),
        (json!({"num_hidden_layers": 3}), InvalidModel, "model.layers.2"),
        (json!({"intermediate_size": 64}), InvalidModel, "[64, 32]"),
    ] {
        let error = load(copy("llama", &changes).path()).err().unwrap();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{changes}: {error}");
    }
}

#[test]
fn files_that_are_cut_short_are_refused() {
    let halve = |from: &_, to: &_| {
        let bytes = fs::read::<&std::path::Path>(from).unwrap();
        fs::write::<&std::path::Path, _>(to, &bytes[..bytes.len() / 2]).unwrap();
    };
    for file in ["config.json", "tokenizer.json", "model-00002-of-00002.safetensors"] {
        let folder = copy("mistral", &json!({}));
        let path = folder.path().join(file);
        halve(&path, &path);
        assert_eq!(load(folder.path()).err().unwrap().kind(), ErrorKind::InvalidModel, "{file}");
    }
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("model.gguf");
    halve(&reference("llama-q8_0.gguf"), &path);
    assert_eq!(load(&path).err().unwrap().kind(), ErrorKind::InvalidModel);
    assert_eq!(load("./no/such/folder".as_ref()).err().unwrap().kind(), ErrorKind::NotFound);
}
