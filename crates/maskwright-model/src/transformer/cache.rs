//! The keys and values of a sequence's tokens, in immutable chunks that its forks share.
//!
//! New tokens form a chunk, and neighbours merge like the digits of a binary counter. So chunks
//! stay few, a token is copied only a few times, and a prompt stays shared under short outputs.

use std::sync::Arc;

/// Chunks this long never merge again, so their sharing is never lost.
const SETTLED_TOKENS: usize = 256;

pub(super) struct Cache {
    pub owner: u64,
    layers: Vec<Vec<Chunk>>,
}

/// A row for each of some tokens: its keys, then its values.
#[derive(Clone)]
pub(super) struct Chunk {
    rows: Arc<Vec<f32>>,
    width: usize,
    /// A fork may use only the first of the rows.
    tokens: usize,
}

impl Chunk {
    pub fn new(rows: Vec<f32>, width: usize) -> Self {
        Self { tokens: rows.len() / width, rows: Arc::new(rows), width }
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.used().chunks_exact(self.width)
    }

    fn used(&self) -> &[f32] {
        &self.rows[..self.tokens * self.width]
    }
}

impl Cache {
    pub fn new(owner: u64, layers: usize) -> Self {
        Self { owner, layers: vec![Vec::new(); layers] }
    }

    pub fn len(&self) -> usize {
        self.layers[0].iter().map(|chunk| chunk.tokens).sum()
    }

    /// A fork that covers the first `length` tokens, without copying any.
    pub fn truncated(&self, length: usize) -> Self {
        let truncate = |chunks: &Vec<Chunk>| {
            let mut left = length;
            let kept = chunks.iter().map_while(|chunk| {
                let tokens = left.min(chunk.tokens);
                left -= tokens;
                (tokens > 0).then(|| Chunk { tokens, ..chunk.clone() })
            });
            kept.collect()
        };
        Self { owner: self.owner, layers: self.layers.iter().map(truncate).collect() }
    }

    /// Appends rows to one layer, and returns all its chunks.
    pub fn append(&mut self, layer: usize, mut chunk: Chunk) -> &[Chunk] {
        let chunks = &mut self.layers[layer];
        while let Some(last) =
            chunks.pop_if(|last| last.tokens <= chunk.tokens && last.tokens < SETTLED_TOKENS)
        {
            chunk = Chunk::new([last.used(), chunk.used()].concat(), chunk.width);
        }
        chunks.push(chunk);
        chunks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forks_share_the_prompt_and_chunks_stay_few() {
        let rows = |count: usize| Chunk::new(vec![0.0; 4 * count], 4);
        let mut prompt = Cache::new(0, 1);
        let shared = prompt.append(0, rows(200))[0].rows.clone();
        let mut fork = prompt.truncated(200);
        for _ in 0..100 {
            let chunks = fork.append(0, rows(1));
            assert!(Arc::ptr_eq(&chunks[0].rows, &shared) && chunks.len() <= 7);
        }
        assert_eq!((prompt.len(), fork.len(), fork.truncated(270).len()), (200, 300, 270));
    }
}
