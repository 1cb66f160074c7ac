//! Models against `transformers`, against themselves in other batches, and with damaged files.

mod caches;
mod conditional;
mod files;
mod logits;

use std::path::{Path, PathBuf};

use maskwright::TokenId;
use maskwright_decode::{LanguageModel, Sequence};
use maskwright_model::{Model, ModelOptions};

const REAL_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// A file or folder that `make_reference.py` wrote.
fn reference(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reference").join(name)
}

fn load(path: &Path) -> maskwright_model::Result<Model> {
    Model::load(path.to_str().unwrap(), &ModelOptions::default())
}

/// The logits after each token, from a sequence with no cache.
fn all_logits(model: &Model, tokens: &[TokenId]) -> Vec<Vec<f32>> {
    model.forward(&mut [Sequence::new(tokens).query(tokens.len())]).unwrap()
}
