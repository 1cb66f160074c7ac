//! Sums and random draws over weights held as natural logarithms, which never underflow.

use rand::Rng;

/// `ln Σ exp(x)`, which is −∞ for no terms.
pub(crate) fn log_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    if largest == f64::NEG_INFINITY {
        return largest;
    }
    largest + terms.map(|term| (term - largest).exp()).sum::<f64>().ln()
}

/// The entropy, in nats, of normalised log-probabilities.
pub(crate) fn entropy(log_probabilities: impl Iterator<Item = f64>) -> f64 {
    log_probabilities.filter(|log| log.is_finite()).fold(0.0, |sum, log| sum - log * log.exp())
}

/// Draws an index in proportion to its weight, or `None` if every weight is zero.
pub(crate) fn draw(
    log_weights: impl Iterator<Item = f64> + Clone,
    rng: &mut impl Rng,
) -> Option<usize> {
    draw_from_total(log_weights.clone(), log_sum(log_weights), rng)
}

/// [`draw`], for weights whose sum is known.
pub(crate) fn draw_from_total(
    log_weights: impl Iterator<Item = f64>,
    total: f64,
    rng: &mut impl Rng,
) -> Option<usize> {
    let mut remaining: f64 = rng.random();
    let mut chosen = None;
    for (index, log_weight) in log_weights.enumerate().filter(|(_, log)| log.is_finite()) {
        chosen = Some(index);
        remaining -= (log_weight - total).exp();
        if remaining < 0.0 {
            break;
        }
    }
    chosen
}

/// Draws between two weights, and says whether the first won. A first weight of zero uses no
/// random number, so it leaves the rest of a seeded run as it was.
pub(crate) fn first_wins(first: f64, second: f64, rng: &mut impl Rng) -> bool {
    first > f64::NEG_INFINITY && draw([first, second].into_iter(), rng) == Some(0)
}

/// The logarithm of a uniform draw: it is below `ln p` with probability `p`.
pub(crate) fn log_uniform(rng: &mut impl Rng) -> f64 {
    rng.random::<f64>().ln()
}
