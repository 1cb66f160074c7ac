//! The decoder-only transformer that the Llama, Mistral, Qwen2 and Qwen3 families share.
//!
//! A pass lays the new tokens of all its sequences end to end, without padding, so each matrix is
//! read once however many sequences there are. Only attention looks at them one by one.

mod attention;
mod cache;
mod config;
mod elementwise;
mod layer;
mod linear;
mod matrix;
mod rotation;
mod weights;

use std::sync::atomic::{AtomicU64, Ordering};

use maskwright::TokenId;
use maskwright_decode::Query;

pub(crate) use self::config::{Config, each_layer, frequencies};
use self::elementwise::rms_norm;
pub(crate) use self::weights::{Stored, Weights};
use self::{cache::Cache, layer::Layer, linear::Linear, rotation::Rotation, weights::Loader};
use crate::{Precision, Result};

/// A long prompt is read in passes of this many tokens, whose activations stay in the CPU's cache.
const TOKENS_PER_PASS: usize = 256;

pub(crate) struct Transformer {
    /// Tells this model's caches from another's.
    id: u64,
    config: Config,
    embedding: Linear,
    layers: Vec<Layer>,
    norm: Vec<f32>,
    /// `None` when the embedding serves as the output matrix too.
    output: Option<Linear>,
}

/// One sequence's tokens in one pass.
struct Segment<'a> {
    cache: &'a mut Cache,
    /// The position of the first of them.
    start: usize,
    tokens: &'a [TokenId],
    /// How many of the last of them need logits.
    rows: usize,
}

impl Transformer {
    pub fn load(
        config: Config,
        weights: Box<dyn Weights>,
        precision: Option<Precision>,
    ) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut loader = Loader { weights, precision };
        let shape = [config.vocabulary_size, config.width];
        let layers = config.windows.iter().enumerate();
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            embedding: loader.linear("model.embed_tokens", shape)?,
            layers: layers
                .map(|(index, &window)| Layer::load(&mut loader, &config, index, window))
                .collect::<Result<_>>()?,
            norm: loader.vector("model.norm.weight", config.width)?,
            output: (!config.tied_embeddings)
                .then(|| loader.linear("lm_head", shape))
                .transpose()?,
            config,
        })
    }

    pub fn context_length(&self) -> usize {
        self.config.context_length
    }

    pub fn forward(&self, batch: &mut [Query<'_>]) -> Result<Vec<Vec<f32>>, String> {
        let mut caches = Vec::with_capacity(batch.len());
        for query in batch.iter() {
            self.check(query.tokens())?;
            caches.push(match query.cache::<Cache>() {
                Some((cache, usable)) if cache.owner == self.id => cache.truncated(usable),
                _ => Cache::new(self.id, self.layers.len()),
            });
        }
        // Inside the pool, its threads stay awake from one small operation to the next.
        let logits = rayon::scope(|_| self.read(batch, &mut caches));
        let logits = logits.map_err(|cause| cause.to_string())?;
        batch.iter_mut().zip(caches).for_each(|(query, cache)| query.set_cache(cache));
        Ok(logits)
    }

    fn check(&self, tokens: &[TokenId]) -> Result<(), String> {
        let Config { context_length, vocabulary_size, .. } = self.config;
        if tokens.len() > context_length {
            return Err(format!(
                "{} tokens exceed the model's context of {context_length}",
                tokens.len()
            ));
        }
        match tokens.iter().find(|&&token| token as usize >= vocabulary_size) {
            Some(token) => Err(format!("token {token} is outside the model's {vocabulary_size}")),
            None => Ok(()),
        }
    }

    /// Extends each cache to the end of its query.
    fn read(
        &self,
        batch: &[Query<'_>],
        caches: &mut [Cache],
    ) -> candle_core::Result<Vec<Vec<f32>>> {
        let mut logits = Vec::new();
        loop {
            let mut room = TOKENS_PER_PASS;
            let mut segments = Vec::new();
            for (query, cache) in batch.iter().zip(caches.iter_mut()) {
                let (start, length) = (cache.len(), query.tokens().len());
                let end = length.min(start + room);
                if end > start {
                    room -= end - start;
                    let rows = end.saturating_sub(start.max(length - query.rows()));
                    segments.push(Segment {
                        cache,
                        start,
                        tokens: &query.tokens()[start..end],
                        rows,
                    });
                }
            }
            if segments.is_empty() {
                return Ok(logits);
            }
            logits.extend(self.pass(&mut segments)?);
        }
    }

    fn pass(&self, segments: &mut [Segment<'_>]) -> candle_core::Result<Vec<Vec<f32>>> {
        let (mut tokens, mut positions, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
        for segment in segments.iter() {
            tokens.extend_from_slice(segment.tokens);
            positions.extend(segment.start..segment.start + segment.tokens.len());
            wanted.extend(tokens.len() - segment.rows..tokens.len());
        }
        let rotation = Rotation::new(&self.config, &positions);
        let mut hidden = self.embedding.rows(&tokens)?;
        for layer in &self.layers {
            layer.forward(&self.config, &mut hidden, &rotation, segments)?;
        }
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let Config { width, epsilon, vocabulary_size, .. } = self.config;
        let normalised =
            |row: usize| rms_norm(&hidden[row * width..][..width], &self.norm, epsilon);
        let hidden: Vec<f32> = wanted.into_iter().flat_map(normalised).collect();
        let logits = self.output.as_ref().unwrap_or(&self.embedding).forward(&hidden)?;
        Ok(logits.chunks_exact(vocabulary_size).map(<[f32]>::to_vec).collect())
    }
}
