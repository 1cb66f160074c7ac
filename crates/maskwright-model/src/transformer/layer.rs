//! One layer: attention, then a gated feed-forward network, each added to its input.

use super::attention::Attention;
use super::cache::Chunk;
use super::elementwise::{add, apply_gates, rms_norm};
use super::{Config, Linear, Loader, Rotation, Segment};
use crate::Result;

pub(super) struct Layer {
    index: usize,
    attention: Attention,
    attention_norm: Vec<f32>,
    query: Linear,
    key: Linear,
    value: Linear,
    /// Qwen3 normalises each head's queries and keys.
    query_norm: Option<Vec<f32>>,
    key_norm: Option<Vec<f32>>,
    output: Linear,
    feed_forward_norm: Vec<f32>,
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl Layer {
    pub fn load(
        loader: &mut Loader,
        config: &Config,
        index: usize,
        window: Option<usize>,
    ) -> Result<Self> {
        let name = |part: &str| format!("model.layers.{index}.{part}");
        let Config { width, feed_forward_width, heads, key_heads, head_width, .. } = *config;
        let (queries, keys) = (heads * head_width, key_heads * head_width);
        Ok(Self {
            index,
            attention: Attention { heads, key_heads, head_width, window },
            attention_norm: loader.vector(&name("input_layernorm.weight"), width)?,
            query: loader.linear(&name("self_attn.q_proj"), [queries, width])?,
            key: loader.linear(&name("self_attn.k_proj"), [keys, width])?,
            value: loader.linear(&name("self_attn.v_proj"), [keys, width])?,
            query_norm: loader.optional_vector(&name("self_attn.q_norm.weight"), head_width)?,
            key_norm: loader.optional_vector(&name("self_attn.k_norm.weight"), head_width)?,
            output: loader.linear(&name("self_attn.o_proj"), [width, queries])?,
            feed_forward_norm: loader.vector(&name("post_attention_layernorm.weight"), width)?,
            gate: loader.linear(&name("mlp.gate_proj"), [feed_forward_width, width])?,
            up: loader.linear(&name("mlp.up_proj"), [feed_forward_width, width])?,
            down: loader.linear(&name("mlp.down_proj"), [width, feed_forward_width])?,
        })
    }

    /// Updates `hidden`, which has a row for each token of `segments`, and extends their caches.
    pub fn forward(
        &self,
        config: &Config,
        hidden: &mut [f32],
        rotation: &Rotation,
        segments: &mut [Segment<'_>],
    ) -> candle_core::Result<()> {
        let input = rms_norm(hidden, &self.attention_norm, config.epsilon);
        let rotated = |linear: &Linear, norm: &Option<Vec<f32>>| -> candle_core::Result<_> {
            let mut heads = linear.forward(&input)?;
            if let Some(norm) = norm {
                heads = rms_norm(&heads, norm, config.epsilon);
            }
            rotation.apply(&mut heads);
            Ok(heads)
        };
        let mut heads = rotated(&self.query, &self.query_norm)?;
        let keys = rotated(&self.key, &self.key_norm)?;
        let values = self.value.forward(&input)?;

        let query_width = config.heads * config.head_width;
        let key_width = config.key_heads * config.head_width;
        let mut first = 0;
        for segment in segments {
            let own = first..first + segment.tokens.len();
            let mut rows = Vec::with_capacity(own.len() * 2 * key_width);
            for token in own.clone() {
                rows.extend_from_slice(&keys[token * key_width..][..key_width]);
                rows.extend_from_slice(&values[token * key_width..][..key_width]);
            }
            let chunks = segment.cache.append(self.index, Chunk::new(rows, 2 * key_width));
            self.attention
                .attend(&mut heads[own.start * query_width..own.end * query_width], chunks);
            first = own.end;
        }
        add(hidden, &self.output.forward(&heads)?);

        let input = rms_norm(hidden, &self.feed_forward_norm, config.epsilon);
        let mut gated = self.up.forward(&input)?;
        apply_gates(&mut gated, &self.gate.forward(&input)?);
        add(hidden, &self.down.forward(&gated)?);
        Ok(())
    }
}
