//! Cuts a repetition that the model would never leave, as in `["a", "b", "b", "b", …`.
//!
//! A repetition may also be the answer, as a row of zeros is. So a suspect is written out far
//! ahead, in one pass of the model, and is cut only if the model would follow it all the way. The
//! output then goes back to the end of the first copy, and closes what holds it.

use maskwright::TokenId;

use crate::Result;
use crate::hypothesis::{Hypothesis, LeftOut, spell};
use crate::run::Run;
use crate::scanner::Scanner;

const LONGEST_PERIOD: usize = 64;
/// A repetition is suspect from this many copies, if they have this many tokens.
const SUSPECT_COPIES: usize = 3;
const SUSPECT_TOKENS: usize = 16;
/// One that would go on for this many tokens is taken to be endless.
const ENDLESS_TOKENS: usize = 256;

/// How many of the last tokens repeat those that are `period` before them.
fn repeated(output: &[TokenId], period: usize) -> usize {
    let earlier = output.iter().rev().skip(period);
    output.iter().rev().zip(earlier).take(ENDLESS_TOKENS).take_while(|(a, b)| a == b).count()
}

/// The length of the stretch that an output ends in several copies of.
pub(crate) fn suspect_period(output: &[TokenId]) -> Option<usize> {
    let is_suspect = |&period: &usize| {
        repeated(output, period) + period >= SUSPECT_TOKENS.max(SUSPECT_COPIES * period)
    };
    (1..=LONGEST_PERIOD).find(is_suspect)
}

/// How many tokens come before any that might be a second copy, and so will not be taken back.
pub(super) fn settled(output: &[TokenId]) -> usize {
    output.len() - (1..=LONGEST_PERIOD).map(|period| repeated(output, period)).max().unwrap_or(0)
}

#[derive(Default)]
pub(super) struct Repeats {
    /// The output's length up to which a repetition is known to be no loop, or to have no way out.
    cleared: usize,
}

impl Repeats {
    /// Returns whether it cut a loop off the end of `hypothesis`, whose first `kept` tokens stay.
    pub fn cut(
        &mut self,
        run: &mut Run<'_>,
        root: &Hypothesis,
        hypothesis: &mut Hypothesis,
        kept: usize,
    ) -> Result<bool> {
        let (output, length) = (hypothesis.output(), hypothesis.output().len());
        let period = suspect_period(output);
        let Some(period) = period.filter(|_| length > self.cleared && !hypothesis.is_finished())
        else {
            return Ok(false);
        };
        let copied = repeated(output, period);
        let wanted = ENDLESS_TOKENS.saturating_sub(copied);
        let followed = run.tokens_followed(hypothesis, period, wanted)?;
        self.cleared = length + followed;
        if followed < wanted {
            return Ok(false);
        }
        let second_copy = (length - copied).max(kept);
        let Some(closed) = close(run, root, hypothesis, second_copy, period)? else {
            return Ok(false);
        };
        (*hypothesis, self.cleared) = (closed, 0);
        Ok(true)
    }
}

/// The output up to the first place in one copy where the loop can be left, and the likeliest token
/// that leaves it. There is none under `minItems`, say.
fn close(
    run: &mut Run<'_>,
    root: &Hypothesis,
    looping: &Hypothesis,
    from: usize,
    period: usize,
) -> Result<Option<Hypothesis>> {
    let (vocabulary, output) = (run.model.vocabulary(), looping.output());
    let Some(copy) = output.get(from..from + period) else { return Ok(None) };
    let mut hypothesis = Hypothesis::new(looping.context(), root.matcher.clone());
    output[..from].iter().try_for_each(|&token| run.push(&mut hypothesis, token))?;
    let mut scanner = Scanner::default();
    scanner.follow(&spell(vocabulary, &output[..from]));
    let level = lowest_level(&scanner, &spell(vocabulary, copy));

    for &token in copy {
        let is_exit = |exit| {
            let text = vocabulary.token_bytes(exit).unwrap_or_default();
            let closes = text.first().is_some_and(|byte| b"\",]}".contains(byte));
            vocabulary.is_eos(exit) || closes && lowest_level(&scanner, text) < level
        };
        if let Some(exits) = run.allowed_among(&mut hypothesis, is_exit)? {
            let read = hypothesis.sequence.tokens().len();
            hypothesis.sequence = looping.sequence.clone();
            hypothesis.sequence.truncate(read);
            hypothesis.choices = looping.choices.clone();
            hypothesis.choices.truncate(hypothesis.output().len());
            hypothesis.is_overruled = looping.is_overruled;
            let length = hypothesis.output().len();
            run.choose_within(&mut hypothesis, &exits)?;
            hypothesis.note_left_out(length, LeftOut::Loop);
            return Ok(Some(hypothesis));
        }
        run.push(&mut hypothesis, token)?;
        scanner.follow(&spell(vocabulary, &[token]));
    }
    Ok(None)
}

/// The least nesting on the way through `text`, in which a string or a number counts as a level.
fn lowest_level(scanner: &Scanner, text: &[u8]) -> usize {
    let mut scanner = scanner.clone();
    let mut lowest = scanner.level();
    for &byte in text {
        scanner.follow(&[byte]);
        lowest = lowest.min(scanner.level());
    }
    lowest
}
