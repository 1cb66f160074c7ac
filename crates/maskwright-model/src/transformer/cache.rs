//! The keys and values of a sequence's tokens, in immutable chunks that its forks share.
//!
//! New tokens form a chunk, and neighbours merge like the digits of a binary counter. So chunks
//! stay few, a token is copied only a few times, and a prompt stays shared under short outputs.

use candle_core::{Result, Tensor};

/// Chunks this long never merge again, so their sharing is never lost.
const SETTLED_TOKENS: usize = 256;

pub(super) struct Cache {
    pub owner: u64,
    /// For each layer, chunks with a row for each token: its keys, then its values.
    layers: Vec<Vec<Tensor>>,
}

impl Cache {
    pub fn new(owner: u64, layers: usize) -> Self {
        Self { owner, layers: vec![Vec::new(); layers] }
    }

    pub fn len(&self) -> usize {
        self.layers[0].iter().map(tokens).sum()
    }

    /// A fork that covers the first `length` tokens, without copying any.
    pub fn truncated(&self, length: usize) -> Result<Self> {
        let truncate = |chunks: &Vec<Tensor>| {
            let mut left = length;
            let kept = chunks.iter().map_while(|chunk| {
                let kept = left.min(tokens(chunk));
                left -= kept;
                (kept > 0).then(|| chunk.narrow(0, 0, kept))
            });
            kept.collect()
        };
        Ok(Self {
            owner: self.owner,
            layers: self.layers.iter().map(truncate).collect::<Result<_>>()?,
        })
    }

    /// Appends rows to one layer, and returns all its chunks.
    pub fn append(&mut self, layer: usize, mut chunk: Tensor) -> Result<&[Tensor]> {
        let chunks = &mut self.layers[layer];
        while let Some(last) =
            chunks.pop_if(|last| tokens(last) <= tokens(&chunk) && tokens(last) < SETTLED_TOKENS)
        {
            chunk = Tensor::cat(&[last, chunk], 0)?;
        }
        chunks.push(chunk);
        Ok(chunks)
    }
}

pub(super) fn tokens(chunk: &Tensor) -> usize {
    chunk.dims()[0]
}

#[cfg(test)]
mod tests {
    use candle_core::{DType, Device};

    use super::*;

    #[test]
    fn forks_share_the_prompt_and_chunks_stay_few() -> Result<()> {
        let rows = |count| Tensor::zeros((count, 4), DType::F32, &Device::Cpu);
        let mut prompt = Cache::new(0, 1);
        let shared = prompt.append(0, rows(200)?)?[0].id();
        let mut fork = prompt.truncated(200)?;
        for _ in 0..100 {
            let chunks = fork.append(0, rows(1)?)?;
            assert!(chunks[0].id() == shared && chunks.len() <= 7);
        }
        assert_eq!((prompt.len(), fork.len(), fork.truncated(270)?.len()), (200, 300, 270));
        Ok(())
    }
}
