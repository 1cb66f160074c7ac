//! Rotary position embedding, for the positions of one pass.

use super::Config;

pub(super) struct Rotation {
    /// For each position, the sine and cosine of each pair's angle.
    turns: Vec<Vec<(f32, f32)>>,
    interleaved: bool,
}

impl Rotation {
    pub fn new(config: &Config, positions: &[usize]) -> Self {
        let turns = positions.iter().map(|&position| {
            let angles = config.frequencies.iter().map(|frequency| position as f32 * frequency);
            angles.map(f32::sin_cos).collect()
        });
        Self { turns: turns.collect(), interleaved: config.interleaved_rotation }
    }

    /// Turns every head of `rows`, which has a row for each position.
    pub fn apply(&self, rows: &mut [f32]) {
        let width = rows.len() / self.turns.len();
        for (row, turns) in rows.chunks_exact_mut(width).zip(&self.turns) {
            for head in row.chunks_exact_mut(2 * turns.len()) {
                for (pair, (sine, cosine)) in turns.iter().enumerate() {
                    let (first, second) = match self.interleaved {
                        true => (2 * pair, 2 * pair + 1),
                        false => (pair, pair + turns.len()),
                    };
                    let (x, y) = (head[first], head[second]);
                    (head[first], head[second]) = (x * cosine - y * sine, x * sine + y * cosine);
                }
            }
        }
    }
}
