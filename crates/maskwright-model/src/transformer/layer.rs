//! One layer: attention, then a gated feed-forward network, each added to its input.

use candle_core::Tensor;
use candle_nn::ops::rms_norm;

use super::attention::Attention;
use super::{Config, Linear, Loader, Rotation, Segment};
use crate::Result;

pub(super) struct Layer {
    index: usize,
    attention: Attention,
    attention_norm: Tensor,
    query: Linear,
    key: Linear,
    value: Linear,
    /// Qwen3 normalises each head's queries and keys.
    query_norm: Option<Tensor>,
    key_norm: Option<Tensor>,
    output: Linear,
    feed_forward_norm: Tensor,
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

    /// Maps a row for each token of `segments` to another, and extends their caches.
    pub fn forward(
        &self,
        config: &Config,
        hidden: &Tensor,
        rotation: &Rotation,
        segments: &mut [Segment<'_>],
    ) -> candle_core::Result<Tensor> {
        let input = rms_norm(hidden, &self.attention_norm, config.epsilon)?;
        let rotated = |linear: &Linear, norm: &Option<Tensor>| {
            let heads = linear.forward(&input)?.reshape((input.dim(0)?, (), config.head_width))?;
            match norm {
                Some(norm) => rotation.apply(&rms_norm(&heads, norm, config.epsilon)?),
                None => rotation.apply(&heads),
            }
        };
        let queries = rotated(&self.query, &self.query_norm)?;
        let keys = rotated(&self.key, &self.key_norm)?;
        let values = self.value.forward(&input)?;

        let mut attended = Vec::with_capacity(segments.len());
        let mut first = 0;
        for segment in segments {
            let own = |rows: &Tensor| rows.narrow(0, first, segment.tokens.len());
            let chunk = Tensor::cat(&[own(&keys)?, own(&values)?], 1)?;
            let chunks = segment.cache.append(self.index, chunk)?;
            attended.push(self.attention.forward(&own(&queries)?, chunks)?);
            first += segment.tokens.len();
        }
        let hidden = (hidden + self.output.forward(&Tensor::cat(&attended, 0)?)?)?;

        let input = rms_norm(&hidden, &self.feed_forward_norm, config.epsilon)?;
        let gated = (self.gate.forward(&input)?.silu()? * self.up.forward(&input)?)?;
        hidden + self.down.forward(&gated)?
    }
}
