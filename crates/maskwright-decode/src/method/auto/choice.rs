//! Chooses among a list of texts: an `enum`, or a whole grammar such as `Paris|The Hague`.
//!
//! Token by token, that goes wrong in two ways.
//!
//! - A model has favourites, such as the first of the list, which it names whatever it is asked.
//!   So where it is unsure, a token's probability is divided by the one that it has when the
//!   question is left blank (Zhao et al., 2021, "Calibrate before use").
//! - A model that starts `The capital is Paris` is masked into `The Hague`. So if the rest of a
//!   choice had to be forced on it, the runners-up are written out too, and compared whole. Where
//!   the choice is the whole answer, the model is first allowed to write that sentence. So it is
//!   if it only guesses, as it does when `The Hague` heads the list in its prompt.

use maskwright::TokenId;

use super::work::{self, Worker};
use super::{Context, DISCOUNT, OVERRULED, labels};
use crate::distribution::{Candidate, Distribution, allows};
use crate::hypothesis::{Hypothesis, spell};
use crate::log_space::draw;
use crate::logits::Logits;
use crate::run::{Draw, Run};
use crate::scanner::{Scanner, State};
use crate::{Result, Sequence};

/// A model that gives one allowed token this probability is taken at its word.
const SURE: f64 = 0.9;
/// Only a token that is at least this fraction as likely as the likeliest can overtake it.
const PLAUSIBLE: f64 = 0.001;
/// A model that gives a whole answer's choices less than this mass is not choosing among them. It
/// wants a sentence, and its odds on `Yes` and `No` for a blank question say nothing.
const CHOOSING: f64 = 0.5;
const RUNNERS_UP: usize = 3;

pub(super) struct Chooser<'c, 'a> {
    context: &'c Context<'a>,
    backslash: Option<Option<TokenId>>,
    /// The blank prompt and the output so far, with the prompt's length.
    blank: Option<(Sequence, usize)>,
    /// For each string that it has chosen, how many keys and values came before it.
    chosen: Vec<usize>,
}

/// A choice, written from some point on.
struct Path {
    hypothesis: Hypothesis,
    scanner: Scanner,
    /// The model's own, from the start of the choice.
    log_probability: f64,
    /// The sum of log Z over its tokens but the first.
    log_z: f64,
    /// If a drawn token has closed its string: the output before that, and the token.
    before_closing: Option<(Hypothesis, Draw)>,
}

impl Path {
    /// A closing token such as `",` or `"}` also decides what follows, so it is left untaken.
    fn conclude(self) -> (Hypothesis, Option<Draw>) {
        self.before_closing.map_or((self.hypothesis, None), |(before, draw)| (before, Some(draw)))
    }
}

impl<'c, 'a> Chooser<'c, 'a> {
    pub fn new(context: &'c Context<'a>) -> Self {
        Self { context, backslash: None, blank: None, chosen: Vec::new() }
    }

    /// Whether the string that `scanner` is in was a choice.
    pub fn has_chosen(&self, scanner: &Scanner) -> bool {
        self.chosen.contains(&scanner.finished)
    }

    /// The members of an `enum` have one spelling each, so no escape can start in their strings.
    pub fn is_at_choice(
        &mut self,
        run: &mut Run<'_>,
        hypothesis: &mut Hypothesis,
        scanner: &Scanner,
    ) -> Result<bool> {
        if self.context.is_choice || scanner.state != State::InString {
            return Ok(self.context.is_choice);
        }
        let vocabulary = run.model.vocabulary();
        let backslash = *self.backslash.get_or_insert_with(|| {
            (0..vocabulary.size() as TokenId).find(|&it| vocabulary.token_bytes(it) == Some(b"\\"))
        });
        let (Some(backslash), Some(mask)) = (backslash, run.mask_without_limit(hypothesis)?) else {
            return Ok(false);
        };
        // A grammar of one's own may have free strings without escapes. Those allow far more tokens.
        let allowed: u32 = mask.iter().map(|word| word.count_ones()).sum();
        Ok(!allows(&mask, backslash) && allowed as usize * 8 < vocabulary.size())
    }

    /// Writes the rest of the choice, or else has the model work, and returns the same output so far.
    /// The choice's last token may be returned apart, for the caller to take.
    pub fn choose(
        &mut self,
        run: &mut Run<'_>,
        mut hypothesis: Hypothesis,
        scanner: &Scanner,
        worker: &mut Worker<'_, '_>,
    ) -> Result<(Hypothesis, Option<Draw>)> {
        self.chosen.push(scanner.finished);
        let logits = run.next_logits_in_full(&mut hypothesis)?;
        // The model answers from its own work once it has done any. Earlier values are such work,
        // and would give the question away: after `"name": "Ada Lovelace"`, even a model that was
        // asked nothing chooses `mathematics`, and the discount would take that for a habit.
        let discounts = worker.work.is_none() && !scanner.has_read_value();
        if discounts
            && self.may_weigh_labels(run, &mut hypothesis, &logits)?
            && let Some(chosen) =
                labels::choose(run, &mut hypothesis, scanner, &logits, self.context)?
        {
            return Ok((chosen, None));
        }
        let (before, scanner, mut forks) = (hypothesis.clone(), scanner.clone(), Vec::new());
        let start =
            Path { hypothesis, scanner, log_probability: 0.0, log_z: 0.0, before_closing: None };
        let first = self.finish(run, start, Some(logits), discounts, Some(&mut forks))?;
        // The discount is for labels that the model finds unlikely, and the comparison below would
        // only go back to its habit. Outside a string, the discount may have favoured prose instead.
        let is_against_habit = !self.context.is_choice && forks.iter().any(|fork| fork.is_habit);
        // Penalties and biases steer token by token, which a comparison of wholes would undo.
        if is_against_habit || run.options.changes_logits() {
            return Ok(first.conclude());
        }
        let was_forced = first.log_z < OVERRULED.ln();
        // Under sampling, an unlikely choice is what was asked for, and no guess.
        let is_guess = run.options.temperature == 0.0
            && work::is_guess(first.hypothesis.log_probability_of_choices(before.output().len()));
        if self.context.is_choice
            && (was_forced || is_guess)
            && let Some(resumed) = worker.work_first(run, before)?
        {
            return Ok((resumed, None));
        }
        if !was_forced {
            return Ok(first.conclude());
        }
        forks.sort_by(|left, right| right.log_probability.total_cmp(&left.log_probability));
        let mut paths = vec![first];
        for fork in forks.into_iter().take(RUNNERS_UP) {
            // A path only gets less likely, so one that is behind already is not worth a pass.
            let best = paths.iter().map(|path| path.log_probability).fold(f64::MIN, f64::max);
            let margin = if run.options.temperature == 0.0 { 0.0 } else { PLAUSIBLE.ln() };
            if fork.log_probability > best + margin {
                let path = fork.take(run, self, 0.0)?;
                paths.push(self.finish(run, path, None, discounts, None)?);
            }
        }
        paths.sort_by(|left, right| right.log_probability.total_cmp(&left.log_probability));
        let temperature = run.options.temperature;
        let weights = paths.iter().map(|path| path.log_probability / temperature);
        let chosen = if temperature == 0.0 { None } else { draw(weights, run.rng) };
        Ok(paths.swap_remove(chosen.unwrap_or(0)).conclude())
    }

    /// Whether the model is unsure how to go on, and can be asked about any label. A server shows
    /// only its likeliest tokens, and penalties steer token by token.
    fn may_weigh_labels(
        &self,
        run: &mut Run<'_>,
        hypothesis: &mut Hypothesis,
        logits: &Logits,
    ) -> Result<bool> {
        if self.context.is_choice || run.model.upstream().is_some() || run.options.changes_logits()
        {
            return Ok(false);
        }
        let mask = run.mask_without_limit(hypothesis)?;
        Ok(!is_sure(&Distribution::masked(logits, mask.as_deref())?))
    }

    fn is_inside(&self, scanner: &Scanner, start: &Scanner) -> bool {
        self.context.is_choice || scanner.finished == start.finished
    }

    /// Takes a path to the end of its choice, and notes the tokens that it passed over.
    /// `first_logits` are those for its next token, if they are known.
    fn finish(
        &mut self,
        run: &mut Run<'_>,
        mut path: Path,
        mut first_logits: Option<Logits>,
        discounts: bool,
        mut forks: Option<&mut Vec<Fork>>,
    ) -> Result<Path> {
        let (start, length) = (path.scanner.clone(), path.hypothesis.output().len());
        let is_open = |this: &Self, path: &Path| {
            let is_in_string = this.context.is_choice || path.scanner.state == State::InString;
            !path.hypothesis.is_finished() && is_in_string && this.is_inside(&path.scanner, &start)
        };
        while is_open(self, &path) {
            let logits = match first_logits.take() {
                Some(logits) => logits,
                None => run.next_logits_in_full(&mut path.hypothesis)?,
            };
            let mask = run.mask_without_limit(&mut path.hypothesis)?;
            let next = Distribution::masked(&logits, mask.as_deref())?;
            if path.hypothesis.output().len() > length {
                path.log_z += logits.log_z_upper(mask.as_deref());
            }
            let mut likeliest = next.clone();
            likeliest.keep_likeliest(RUNNERS_UP + 1);
            let next = if discounts { self.discounted(run, &path.hypothesis, next)? } else { next };
            let (at, odds) = (path.hypothesis.output().len(), next.candidates.clone());
            let token = next.shaped(run.options).draw(run.rng);
            if let Some(forks) = &mut forks {
                let others = likeliest.candidates.iter().filter(|other| other.token != token);
                let favourite = likeliest.candidates[0].token;
                let best = odds
                    .iter()
                    .max_by(|left, right| left.log_probability.total_cmp(&right.log_probability));
                let is_discounted =
                    |other| other == favourite && best.is_some_and(|best| best.token != other);
                forks.extend(others.map(|other| Fork {
                    is_habit: is_discounted(other.token),
                    ..Fork::new(&path, &logits, other.token)
                }));
            }
            path = Fork::new(&path, &logits, token).take(run, self, path.log_z)?;
            // A field's confidence is that with which the choice was really made.
            let chosen = odds.iter().find(|it| it.token == path.hypothesis.output()[at]);
            if let (Some(choice), Some(chosen)) = (&mut path.hypothesis.choices[at], chosen) {
                choice.log_probability = chosen.log_probability;
            }
        }
        Ok(path)
    }

    /// The distribution over the plausible tokens, without the model's habits, if it is unsure.
    fn discounted(
        &mut self,
        run: &mut Run<'_>,
        hypothesis: &Hypothesis,
        mut next: Distribution,
    ) -> Result<Distribution> {
        let likeliest = next.log_probabilities().fold(f64::MIN, f64::max);
        let wants_sentence = self.context.is_choice && next.normalisers.mask < CHOOSING.ln();
        let blank_prompt = self.context.blank_prompt.as_ref();
        let Some(blank_prompt) = blank_prompt.filter(|_| !is_sure(&next) && !wants_sentence) else {
            return Ok(next);
        };
        let mut plausible = next.candidates.clone();
        plausible.retain(|candidate| candidate.log_probability >= likeliest + PLAUSIBLE.ln());
        plausible.sort_by(|left, right| right.log_probability.total_cmp(&left.log_probability));
        // `",` and `"}` make the same choice. What follows it is not for this rule to decide.
        let mut has_closed = false;
        plausible.retain(|candidate| {
            let closes = spell(run.model.vocabulary(), &[candidate.token]).starts_with(b"\"");
            !closes || !std::mem::replace(&mut has_closed, true)
        });
        // A number often starts with 1 because numbers do, and not out of habit.
        let is_number =
            spell(run.model.vocabulary(), &[plausible[0].token]).iter().any(u8::is_ascii_digit);
        if plausible.len() < 2 || is_number || run.options.changes_logits() {
            return Ok(next);
        }

        let (mut sequence, length) = match self.blank.take() {
            Some(blank) => blank,
            None => {
                // It starts as the real prompt does, with the list of choices, which stays read.
                let (prompt, mut sequence) = (blank_prompt()?, hypothesis.context());
                sequence.become_tokens(&prompt);
                (sequence, prompt.len())
            }
        };
        sequence.become_tokens(&[&sequence.tokens()[..length], hypothesis.output()].concat());
        let tokens = Vec::from_iter(plausible.iter().map(|candidate| candidate.token));
        let habits = run.log_probabilities_after(&mut sequence, &tokens)?;
        self.blank = Some((sequence, length));
        let discount = |(candidate, habit): (Candidate, f64)| Candidate {
            log_probability: candidate.log_probability - DISCOUNT * habit.max(-100.0),
            ..candidate
        };
        next.candidates = plausible.into_iter().zip(habits).map(discount).collect();
        next.renormalise();
        Ok(next)
    }
}

fn is_sure(next: &Distribution) -> bool {
    next.log_probabilities().any(|it| it + next.normalisers.mask >= SURE.ln())
}

/// A token that a path could take next.
struct Fork {
    from: Hypothesis,
    scanner: Scanner,
    logits: Logits,
    token: TokenId,
    /// Whether the model liked it best, and the discount did not.
    is_habit: bool,
    /// The path's, with the token.
    log_probability: f64,
}

impl Fork {
    fn new(path: &Path, logits: &Logits, token: TokenId) -> Self {
        Self {
            from: path.hypothesis.clone(),
            scanner: path.scanner.clone(),
            log_probability: path.log_probability + logits.log_probabilities()(token),
            logits: logits.clone(),
            is_habit: false,
            token,
        }
    }

    /// The path with the token and all that it forces.
    fn take(self, run: &mut Run<'_>, chooser: &Chooser<'_, '_>, log_z: f64) -> Result<Path> {
        let Self { from: mut hypothesis, mut scanner, logits, token, log_probability, .. } = self;
        let (vocabulary, start, before) =
            (run.model.vocabulary(), scanner.clone(), hypothesis.output().len());
        let distribution = run.distribution_without_limit(&mut hypothesis, &logits)?;
        let draw = Draw { logits, distribution, token };
        let mut after = scanner.clone();
        after.follow(&spell(vocabulary, &[token]));
        let before_closing = (!chooser.is_inside(&after, &start)).then(|| hypothesis.clone());
        run.take(&mut hypothesis, &draw, token)?;
        // Forced tokens count as far as they belong to the choice, and an end token does not.
        let mut forced = 0;
        for (index, &token) in hypothesis.output()[before..].iter().enumerate() {
            let is_counted = index > 0 && chooser.is_inside(&scanner, &start);
            forced += usize::from(is_counted && !vocabulary.is_eos(token));
            scanner.follow(&spell(vocabulary, &[token]));
        }
        let log_forced =
            run.log_probability_of(&mut hypothesis, before + 1..before + 1 + forced)?;
        let (log_probability, log_z) = (log_probability + log_forced, log_z + log_forced);
        let before_closing = before_closing.map(|before| (before, draw));
        Ok(Path { hypothesis, scanner, log_probability, log_z, before_closing })
    }
}
