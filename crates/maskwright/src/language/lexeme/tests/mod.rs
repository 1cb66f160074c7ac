//! Seeded property tests of lexemes and the automata under them.

mod decoder;
mod generate;
mod history;
mod language;
mod limits;
mod masks;
mod oracle;

use fastrand::Rng;

/// Runs `check` once for each seed. `MASKWRIGHT_TEST_SCALE` multiplies their number.
fn for_seeds(count: u64, mut check: impl FnMut(u64, &mut Rng)) {
    let scale = std::env::var("MASKWRIGHT_TEST_SCALE").map_or(1, |text| text.parse().unwrap());
    (0..count * scale).for_each(|seed| check(seed, &mut Rng::with_seed(seed)));
}
