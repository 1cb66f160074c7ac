//! Tokens and logits against those recorded from `transformers` and SentencePiece.

use std::collections::HashMap;

use maskwright::TokenId;
use maskwright_decode::LanguageModel;
use maskwright_model::{Chat, Model, ModelOptions, Precision};
use serde::Deserialize;

use crate::{REAL_MODEL, all_logits, load, reference};

#[derive(Deserialize)]
struct Expected {
    text: String,
    tokens: Vec<TokenId>,
    /// Only every so many logits of a row are recorded.
    stride: usize,
    logits: Vec<Vec<f32>>,
}

impl Expected {
    fn of(name: &str) -> Self {
        let json = std::fs::read_to_string(reference("expected.json")).unwrap();
        serde_json::from_str::<HashMap<String, Self>>(&json).unwrap().remove(name).unwrap()
    }

    /// The root of the mean squared difference between a model's logits and these.
    fn error(&self, model: &Model) -> f32 {
        let rows = all_logits(model, &self.tokens);
        let ours: Vec<_> = rows.iter().flat_map(|row| row.iter().step_by(self.stride)).collect();
        let theirs = self.logits.concat();
        assert_eq!(ours.len(), theirs.len());
        let squares: f32 =
            ours.iter().zip(&theirs).map(|(ours, theirs)| (*ours - theirs).powi(2)).sum();
        (squares / theirs.len() as f32).sqrt()
    }
}

#[test]
fn each_family_and_format_matches_transformers() {
    for name in ["llama", "mistral", "qwen2", "qwen3", "llama-q8_0.gguf", "qwen2-f16.gguf"] {
        let (model, expected) = (load(&reference(name)).unwrap(), Expected::of(name));
        assert_eq!(model.encode_prompt(&expected.text).unwrap(), expected.tokens, "{name}");
        let error = expected.error(&model);
        // Eight-bit weights multiply inputs that are rounded to 16 bits.
        let tolerance = if name.contains("q8") { 5e-4 } else { 1e-4 };
        assert!(error < tolerance, "{name}: {error}");
    }
}

#[test]
fn precision_converts_in_both_directions() {
    let error = |name: &str, options: ModelOptions| {
        Expected::of(name).error(&Model::load(reference(name).to_str().unwrap(), &options).unwrap())
    };
    let rounded = error("llama", ModelOptions::default().precision(Precision::Q8));
    assert!((1e-3..0.1).contains(&rounded), "{rounded}");
    // Four-bit products round their inputs too, which `transformers` does not.
    let native = error("qwen3-q4_0.gguf", ModelOptions::default());
    assert!((1e-3..0.1).contains(&native), "{native}");
    assert!(error("qwen3-q4_0.gguf", ModelOptions::default().precision(Precision::F32)) < 1e-4);
}

#[test]
fn a_real_model_matches_transformers() {
    let model = Model::load(REAL_MODEL, &ModelOptions::default()).unwrap();
    let expected = Expected::of(REAL_MODEL);
    let chat = Chat::default().message("user", &expected.text);
    assert_eq!(model.encode_chat(&chat).unwrap(), expected.tokens);
    let error = expected.error(&model);
    assert!(error < 1e-3, "{error}");
}

#[test]
fn a_continuation_spells_exactly_its_text() {
    for name in ["llama-q8_0.gguf", "qwen2"] {
        let model = load(&reference(name)).unwrap();
        let (vocabulary, text) = (model.vocabulary(), "then </s> é<|im_end|>");
        let tokens = model.encode_continuation(text).unwrap();
        let pieces: Vec<_> =
            tokens.iter().map(|&token| vocabulary.token_bytes(token).unwrap()).collect();
        assert_eq!(pieces.concat(), text.as_bytes(), "{name}");
        assert!(tokens.iter().all(|&token| !vocabulary.is_special(token)), "{name}");
    }
}
