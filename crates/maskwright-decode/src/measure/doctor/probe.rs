//! Finds out what the model wanted at a place, by lifting the mask there.
//!
//! A probe takes a sample up to its first tight step at the place, gives the model the token that
//! it was refused, and lets it go on greedily to the end of that key, value or line.

use maskwright::TokenId;
use serde::Serialize;

use super::Place;
use super::places::{Charge, Reading};
use crate::Result;
use crate::distribution::Distribution;
use crate::hypothesis::spell;
use crate::measure::Estimate;
use crate::measure::progress::Pulse;
use crate::measure::sample::likeliest;
use crate::measure::walk::{Walk, Walker, stream};
use crate::scanner::Scanner;

const PROBES: usize = 8;
const PROBE_TOKENS: usize = 12;

/// A text that the model was about to write where the grammar stopped it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Wanted {
    /// A key or a value without its quotes, or else the text from the refused byte on.
    pub text: String,
    /// The model's probability for it from the refused token on. It is the mean over all probes,
    /// with zero for one that found another text, so it errs low.
    pub probability: Estimate,
    /// How many probes found it.
    pub probes: usize,
}

pub(super) struct Probe<'a> {
    pub reading: &'a Reading<'a>,
    pub charge: &'a Charge,
    /// What the model wrote from the refused byte on. It is empty if the model wanted to stop.
    pub written: Vec<u8>,
    /// The key or value that it finished.
    pub lexeme: Option<String>,
    scanner: Scanner,
    log_probability: f64,
}

impl Probe<'_> {
    pub fn text(&self) -> String {
        self.lexeme.clone().unwrap_or_else(|| String::from_utf8_lossy(&self.written).into_owned())
    }

    /// Whether its sample had passed `place` by then.
    pub fn is_after(&self, place: &Place) -> bool {
        let charges = self.reading.charges.iter();
        charges
            .take_while(|charge| charge.offset < self.charge.offset)
            .any(|charge| place.holds(charge))
    }

    /// Reads a token's bytes. Returns whether it added to the wanted text, and whether that is whole.
    fn read(&mut self, bytes: &[u8]) -> (bool, bool) {
        let at = &self.charge.at;
        for (index, &byte) in bytes.iter().enumerate() {
            let (finished, was_quoted) = (self.scanner.finished, self.scanner.is_quoted());
            self.scanner.push(byte);
            if at.is_in_json() && at.scanner.depth() > 0 && self.scanner.finished > finished {
                // A word before the refused comma or bracket is not what was refused.
                if was_quoted || !self.written.is_empty() {
                    self.lexeme = Some(String::from_utf8_lossy(&self.scanner.lexeme).into_owned());
                    self.written.push(byte);
                    return (index > 0, true);
                }
            }
            if byte == b'\n'
                && !self.scanner.is_in_object()
                && !self.written.trim_ascii().is_empty()
            {
                return (index > 0, true);
            }
            self.written.push(byte);
        }
        (true, at.scanner.depth() > self.scanner.depth())
    }
}

/// Probes some of the samples that lost most at `place`, spread over the prompts.
pub(super) fn run<'a>(
    walker: &Walker<'_>,
    prompts: &[Vec<TokenId>],
    readings: &'a [Reading<'a>],
    place: &Place,
    pulse: Pulse<'_>,
) -> Result<Vec<Probe<'a>>> {
    let vocabulary = walker.model.vocabulary();
    let tight: Vec<_> = readings.iter().filter_map(|reading| tight_step(reading, place)).collect();
    let mut walks = Vec::new();
    for &(reading, step) in tight.iter().step_by(tight.len().div_ceil(PROBES).max(1)) {
        let (sample, charge) = (reading.sample, &reading.charges[step]);
        let Some((token, probability)) = sample.steps[step].refused else { continue };
        let mut context = walker.read(&prompts[sample.prompt], pulse)?;
        context.extend(&sample.steps[..step].iter().map(|step| step.token).collect::<Vec<_>>());
        let (scanner, log_probability) = (charge.at.scanner.clone(), probability.ln());
        let mut probe =
            Probe { reading, charge, written: Vec::new(), lexeme: None, scanner, log_probability };
        let (_, is_whole) =
            probe.read(&spell(vocabulary, &[token])[charge.at.offset - charge.offset..]);
        let mut walk = walker.start(context, PROBE_TOKENS, stream(0, 0), probe);
        walk.push(token)?;
        walk.stopped |= is_whole;
        walks.push(walk);
    }
    walker.finish(&mut walks, pulse, |walk: &mut Walk<Probe<'_>>, logits| {
        let offset = Distribution::masked(logits, None)?.logit_offset;
        let best = likeliest(logits, |_| true).expect("a distribution has a finite logit");
        let (adds, is_whole) = walk.notes.read(&spell(vocabulary, &[best.token]));
        if adds && !vocabulary.is_eos(best.token) {
            walk.notes.log_probability += best.log_probability - offset;
        }
        walk.push(best.token)?;
        walk.stopped |= is_whole;
        Ok(())
    })?;
    Ok(walks.into_iter().map(|walk| walk.notes).collect())
}

/// The first step at the place that loses half of its mass, or else its worst, in a sample that
/// loses at least half as much there as the average one.
fn tight_step<'a>(reading: &'a Reading<'a>, place: &Place) -> Option<(&'a Reading<'a>, usize)> {
    let here = || {
        let charges = reading.charges.iter().enumerate();
        charges.filter(|(_, charge)| place.holds(charge))
    };
    let first = here().find(|(_, charge)| charge.distortion > std::f64::consts::LN_2);
    let worst = here().max_by(|left, right| left.1.distortion.total_cmp(&right.1.distortion));
    let total: f64 = here().map(|(_, charge)| charge.distortion).sum();
    first
        .or(worst)
        .filter(|_| total >= place.distortion.value / 2.0)
        .map(|found| (reading, found.0))
}

/// The distinct texts that the probes found, the likeliest first.
pub(super) fn wanted(probes: &[Probe<'_>]) -> Vec<Wanted> {
    let mut texts: Vec<_> = probes.iter().map(Probe::text).collect();
    texts.sort();
    texts.dedup();
    let gather = |text: String| {
        let is_same = |probe: &Probe<'_>| probe.text() == text;
        let chance = |probe: &Probe<'_>| f64::from(is_same(probe)) * probe.log_probability.exp();
        let probability = Estimate::mean(probes.iter().map(chance)).within(0.0, 1.0);
        Wanted { probability, probes: probes.iter().filter(|probe| is_same(probe)).count(), text }
    };
    let mut wanted: Vec<_> = texts.into_iter().map(gather).collect();
    wanted.sort_by(|left, right| right.probability.value.total_cmp(&left.probability.value));
    wanted
}
