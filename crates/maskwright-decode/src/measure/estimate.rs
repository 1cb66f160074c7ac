//! A measured number and its interval, and the few ways in which one is worked out.

use std::fmt;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

const NORMAL_QUANTILE: f64 = 1.959_964;
/// The 97.5% point of Student's t, for one to ten degrees of freedom.
const T_QUANTILES: [f64; 10] =
    [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];
const RESAMPLES: usize = 400;

/// A value and its 95% interval. An exact value is its own interval.
///
/// With too few observations an end is infinite or the value is NaN; JSON shows both as `null`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The best guess.
    pub value: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// The upper end of the interval.
    pub high: f64,
}

impl Estimate {
    pub(super) fn exact(value: f64) -> Self {
        Self { value, low: value, high: value }
    }

    fn unbounded(value: f64) -> Self {
        Self { value, low: f64::NEG_INFINITY, high: f64::INFINITY }
    }

    /// The mean, with Student's interval.
    pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> Self {
        let values: Vec<_> = values.into_iter().collect();
        let (count, value) = (values.len() as f64, mean(values.iter().copied()));
        if values.len() < 2 {
            return Self::unbounded(value);
        }
        let freedom = count - 1.0;
        let variance = values.iter().map(|each| (each - value).powi(2)).sum::<f64>() / freedom;
        let series = NORMAL_QUANTILE + (2.3723 + (2.8225 + 2.556 / freedom) / freedom) / freedom;
        let quantile = T_QUANTILES.get(values.len() - 2).copied().unwrap_or(series);
        let margin = quantile * (variance / count).sqrt();
        Self { value, low: value - margin, high: value + margin }
    }

    /// The share of `true`, with Wilson's interval.
    pub(super) fn share(outcomes: impl IntoIterator<Item = bool>) -> Self {
        let (hits, count) = outcomes
            .into_iter()
            .fold((0.0, 0.0), |(hits, count), hit| (hits + f64::from(hit), count + 1.0));
        let (value, square) = (hits / count, NORMAL_QUANTILE.powi(2));
        let centre = (hits + square / 2.0) / (count + square);
        let margin =
            NORMAL_QUANTILE * (hits * (1.0 - value) + square / 4.0).sqrt() / (count + square);
        Self { value, low: (centre - margin).max(0.0), high: (centre + margin).min(1.0) }
    }

    /// The ratio of the sums of pairs, with a bootstrap interval.
    pub(super) fn ratio(pairs: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::bootstrap(&[pairs.into_iter().collect()], |groups| ratio(&groups[0]))
    }

    /// A statistic of independent groups, with the percentiles of its value over resamples of each.
    pub(super) fn bootstrap<T: Copy>(
        groups: &[Vec<T>],
        statistic: impl Fn(&[Vec<T>]) -> f64,
    ) -> Self {
        let value = statistic(groups);
        if groups.iter().any(|group| group.len() < 2) {
            return Self::unbounded(value);
        }
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut resample = |group: &Vec<T>| -> Vec<T> {
            group.iter().map(|_| group[rng.random_range(0..group.len())]).collect()
        };
        let mut values: Vec<_> = (0..RESAMPLES)
            .map(|_| statistic(&groups.iter().map(&mut resample).collect::<Vec<_>>()))
            .collect();
        values.sort_by(f64::total_cmp);
        let tail = RESAMPLES / 40;
        Self { value, low: values[tail].min(value), high: values[RESAMPLES - 1 - tail].max(value) }
    }

    /// The difference from an independent estimate.
    pub(super) fn minus(self, other: Self) -> Self {
        let value = self.value - other.value;
        let low = value - (self.value - self.low).hypot(other.high - other.value);
        let high = value + (self.high - self.value).hypot(other.value - other.low);
        Self { value, low, high }
    }

    /// The estimate of a monotonic function of the quantity.
    pub(super) fn map(self, function: impl Fn(f64) -> f64) -> Self {
        let (one, other) = (function(self.low), function(self.high));
        Self { value: function(self.value), low: one.min(other), high: one.max(other) }
    }

    /// Cuts the interval to the values that the quantity can have.
    pub(super) fn within(self, least: f64, most: f64) -> Self {
        self.map(|value| value.clamp(least, most))
    }

    pub(super) fn contains(self, value: f64) -> bool {
        !(value < self.low || value > self.high)
    }

    pub(super) fn percent(self) -> String {
        self.shown(percent)
    }

    fn shown(self, show: fn(f64) -> String) -> String {
        match (show(self.value), show(self.low), show(self.high)) {
            (value, low, high) if self.value.is_nan() || (value == low && value == high) => value,
            (value, low, high) => format!("{value} [{low}, {high}]"),
        }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.shown(number))
    }
}

pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    ratio(&values.into_iter().map(|value| (value, 1.0)).collect::<Vec<_>>())
}

pub(super) fn ratio(pairs: &[(f64, f64)]) -> f64 {
    pairs.iter().map(|pair| pair.0).sum::<f64>() / pairs.iter().map(|pair| pair.1).sum::<f64>()
}

/// A number to three decimals, or fewer if it is large.
pub(super) fn number(value: f64) -> String {
    match value.abs() {
        size if size.is_nan() => "n/a".into(),
        f64::INFINITY => if value < 0.0 { "-∞" } else { "∞" }.into(),
        100.0.. => format!("{value:.1}"),
        10.0.. => format!("{value:.2}"),
        0.0005.. => format!("{value:.3}"),
        _ => "0.000".into(),
    }
}

pub(super) fn percent(share: f64) -> String {
    match share.abs() {
        size if !size.is_finite() => number(share),
        size if size > 0.0 && size < 0.0005 && share > 0.0 => "<0.1%".into(),
        _ => format!("{:.1}%", 100.0 * share + 0.0),
    }
}

/// Writes `exp(logarithm)`, even if it is too small for a float.
pub(super) fn probability(logarithm: f64) -> String {
    if !logarithm.is_finite() || logarithm.abs() < 4.0 {
        return number(logarithm.exp());
    }
    let decimal = logarithm / std::f64::consts::LN_10;
    format!("{:.2}e{}", 10_f64.powf(decimal - decimal.floor()), decimal.floor())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_the_tables() {
        assert_eq!(Estimate::share((0..100).map(|n| n < 20)).percent(), "20.0% [13.3%, 28.9%]");
        assert_eq!(Estimate::share([true; 500]).percent(), "100.0% [99.2%, 100.0%]");
        assert_eq!(Estimate::mean([1.0, 2.0, 3.0]).to_string(), "2.000 [-0.484, 4.484]");
        assert_eq!(Estimate::mean((0..21).map(f64::from)).to_string(), "10.00 [7.176, 12.82]");
        assert_eq!(Estimate::mean([1.0]).to_string(), "1.000 [-∞, ∞]");
        assert_eq!(Estimate::mean([]).to_string(), "n/a");
    }

    #[test]
    fn the_bootstrap_covers_the_truth_about_as_often_as_it_says() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let covered = (0..200).filter(|_| {
            Estimate::ratio((0..50).map(|_| (rng.random::<f64>(), 2.0))).contains(0.25)
        });
        assert!((178..=198).contains(&covered.count()));
    }
}
