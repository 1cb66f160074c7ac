//! The pressure for each token of a long output, which is that of the strongest component.
//!
//! Each component's is smooth in β, so their maximum has a kink only where two trade places.

use serde::Serialize;

use super::chain::Chain;
use crate::measure::Estimate;
use crate::measure::spectrum::{components, perron, restricted};

/// Pressures closer than this are a tie, which the earlier component wins.
const TIE: f64 = 1e-9;
const BISECTIONS: usize = 40;
/// Half the width of the difference that gives a slope.
const STEP: f64 = 1e-4;

/// States among which an output can circle.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Component {
    /// A shortest output that leads into it.
    pub after: String,
    /// How many states it has.
    pub states: usize,
    /// The logarithm of its transfer matrix's spectral radius at each β, in nats a token.
    pub pressures: Vec<Estimate>,
}

/// A β at which another component becomes the strongest.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Kink {
    /// β.
    pub beta: f64,
    /// The indices of the strongest component below it, and above it.
    pub components: (usize, usize),
    /// The slope of the pressure for each token below it, and above it.
    pub slopes: (f64, f64),
}

pub(super) fn measure(chain: &Chain, betas: &[f64]) -> (Vec<Component>, Vec<Kink>) {
    let members = components(&chain.moves);
    let at = |beta| -> Vec<Estimate> {
        let matrix = chain.tilted(beta);
        members.iter().map(|states| perron(&restricted(&matrix, states)).0).collect()
    };
    let grid: Vec<_> = betas.iter().map(|&beta| at(beta)).collect();

    let mut kinks = Vec::new();
    for (span, ends) in betas.windows(2).zip(grid.windows(2)) {
        let (mut from, mut below, last) = (span[0], strongest(&ends[0]), strongest(&ends[1]));
        // More than one kink can lie between two values of β.
        while below != last && kinks.len() < betas.len() * members.len() {
            let mut beta = span[1];
            for _ in 0..BISECTIONS {
                let middle = (from + beta) / 2.0;
                *(if strongest(&at(middle)) == below { &mut from } else { &mut beta }) = middle;
            }
            let (above, left, right) = (strongest(&at(beta)), at(beta - STEP), at(beta + STEP));
            let slope = |index: usize| (right[index].value - left[index].value) / (2.0 * STEP);
            // A tie at the first β is broken, and no places are traded.
            if beta - betas[0] > STEP {
                kinks.push(Kink {
                    beta,
                    components: (below, above),
                    slopes: (slope(below), slope(above)),
                });
            }
            (from, below) = (beta, above);
        }
    }
    let component = |(index, states): (usize, &Vec<usize>)| Component {
        after: chain.texts[states[0]].clone(),
        states: states.len(),
        pressures: grid.iter().map(|pressures| pressures[index]).collect(),
    };
    (members.iter().enumerate().map(component).collect(), kinks)
}

fn strongest(pressures: &[Estimate]) -> usize {
    let most = pressures.iter().map(|pressure| pressure.value).fold(f64::MIN, f64::max);
    pressures.iter().position(|pressure| pressure.value >= most - TIE).unwrap_or(0)
}
