//! Grammars that tighten, each inside the one before.
//!
//! A model soon learns one narrow alphabet from its own output, and Z then recovers. So each
//! position of the built-in ladder has an alphabet of its own.

use maskwright::Grammar;
use rand::seq::SliceRandom;

use crate::Result;
use crate::measure::MaxEntropy;
use crate::measure::walk::stream;

const POSITIONS: usize = 16;
/// How many of the printable ASCII characters each position allows.
const WIDTHS: [usize; 6] = [95, 32, 16, 8, 4, 2];
/// The last rung leaves a choice of two at one position in this many, and forces the others.
const FORCED_RUN: usize = 8;

/// One grammar of a ladder.
#[derive(Clone, Debug)]
pub struct Rung {
    pub(super) name: String,
    pub(super) grammar: Grammar,
    /// The logarithm of the number of its texts, if it is regular and finite.
    pub(super) log_size: Option<f64>,
}

impl Rung {
    /// Only a regex or a choice with finitely many texts has a distance from maximum entropy.
    pub fn new(name: impl Into<String>, grammar: Grammar) -> Self {
        let log_size = MaxEntropy::new(&grammar).ok().and_then(|counts| counts.log_size());
        Self { name: name.into(), grammar, log_size }
    }
}

pub(super) fn built_in(seed: u64) -> Result<Vec<Rung>> {
    let rung = |name: String, width: &dyn Fn(usize) -> usize| -> Result<Rung> {
        let class = |position| {
            let mut characters = Vec::from_iter(b' '..=b'~');
            // The first streams are those of the trials.
            characters.shuffle(&mut stream(seed, usize::MAX - position));
            let kept = characters[..width(position)].iter().map(|byte| format!(r"\x{byte:02x}"));
            format!("[{}]", kept.collect::<String>())
        };
        Ok(Rung::new(name, Grammar::regex(&(0..POSITIONS).map(class).collect::<String>())?))
    };
    let open = WIDTHS.iter().map(|&width| rung(format!("{width} characters"), &|_| width));
    let mostly_one = |position| 1 + usize::from((position + 1) % FORCED_RUN == 0);
    open.chain([rung("mostly forced".into(), &mostly_one)]).collect()
}
