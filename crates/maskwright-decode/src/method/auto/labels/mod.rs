//! Chooses one of a long list of labels, such as 77 intents, where the model is unsure.
//!
//! A small model cannot weigh so long a list. It copies the first member, or one that starts with a
//! likely word. Yet it knows that `declined_transfer` is a better answer to "My transfer was
//! declined" than to no message at all. So a whole label is scored by how much likelier the message
//! makes it (Holtzman et al., 2021, "Surface form competition"), both with the list in the prompt
//! and without. With the list, a model that has understood it keeps the last word. Without, one
//! that has not is no longer drawn to the list's order.
//!
//! The labels form a tree of tokens, of which only the best few branches are read.

mod list;

use std::ops::{Range, RangeInclusive};

use maskwright::{Grammar, TokenId, Vocabulary};

use self::list::list_labels;
use super::{Context, DISCOUNT, tokens_of};
use crate::distribution::{Candidate, Distribution};
use crate::hypothesis::{Choice, Hypothesis, spell};
use crate::log_space::log_sum;
use crate::logits::Logits;
use crate::run::Run;
use crate::scanner::Scanner;
use crate::{Result, Sequence};

/// A model copes with a shorter list, which is decided token by token. A longer one is a pattern's.
const LABEL_COUNTS: RangeInclusive<usize> = 16..=1024;
/// How many branches are read in each pass. More gave no better answers.
const BRANCHES: usize = 4;
/// The weights of a token's log-probability under the real prompt, the same with a blank message,
/// and then those two without the list.
const WEIGHTS: [f64; 4] = [1.0, -DISCOUNT, 1.0, -DISCOUNT];

/// The labels that share some first tokens.
struct Branch {
    labels: Range<usize>,
    /// How many of those tokens the score covers.
    depth: usize,
    score: f64,
    /// Each prompt with the output so far, and with all those tokens but the last.
    sequences: Vec<Sequence>,
}

/// The output up to the end of the best label, if the string that it is in has a long list of them.
/// `logits` are the model's for the next token.
pub(super) fn choose(
    run: &mut Run<'_>,
    hypothesis: &mut Hypothesis,
    scanner: &Scanner,
    logits: &Logits,
    context: &Context<'_>,
) -> Result<Option<Hypothesis>> {
    let (Some(grammar), Some(blank_prompt), Some(plain_prompt)) =
        (&context.grammar, &context.blank_prompt, &context.plain_prompt)
    else {
        return Ok(None);
    };
    let Some(labels) = spelt_labels(run, grammar, hypothesis)? else { return Ok(None) };
    let member = scanner.member();
    let key = member.rsplit('/').find(|step| *step != "*").unwrap_or_default();
    // In the order of `WEIGHTS`, after the real prompt.
    let other_prompts = [
        blank_prompt()?,
        plain_prompt(context.question.message())?,
        // Without the list, only the user's instruction says what kind of label is wanted.
        plain_prompt(context.question.instruction(key))?,
    ];
    let (mut sequences, mut rows) = (vec![hypothesis.sequence.clone()], vec![logits.clone()]);
    for prompt in other_prompts {
        // Each starts as the one before it does, and that part stays read.
        let mut sequence = sequences[sequences.len() - 1].clone();
        sequence.become_tokens(&[&prompt, hypothesis.output()].concat());
        rows.extend(run.forward(&mut [sequence.query(1)])?);
        sequences.push(sequence);
    }
    let vocabulary = run.model.vocabulary();
    let tokens = 0..vocabulary.size() as TokenId;
    let closers = Vec::from_iter(tokens.filter(|&token| closes_string(vocabulary, token)));
    let root = Branch { labels: 0..labels.len(), depth: 0, score: 0.0, sequences };
    let finalists = search(run, &labels, root.split(&labels, &closers, &rows), &closers)?;

    // The finalists are drawn from as tokens are, with an index in the place of a token.
    let scores = (0..)
        .zip(&finalists)
        .map(|(token, branch)| Candidate { token, log_probability: branch.score });
    let shares = Distribution::over(scores.collect());
    let index = shares.clone().shaped(run.options).draw(run.rng);
    let log_z = logits.log_z_upper(run.mask_without_limit(hypothesis)?.as_deref());
    let choice = Choice { log_z, log_probability: shares.log_probability(index), left_out: None };
    let label = finalists[index as usize].labels.start;
    let written = write(run, hypothesis.clone(), &labels, label, choice)?;
    // Whichever label fits in its place, the limit has changed the answer.
    hypothesis.is_overruled |= written.is_none();
    Ok(written)
}

/// The labels in the model's own tokens, each with its closing quote, sorted. `None` unless they
/// are a long list of words.
fn spelt_labels(
    run: &Run<'_>,
    grammar: &Grammar,
    hypothesis: &Hypothesis,
) -> Result<Option<Vec<Vec<TokenId>>>> {
    let vocabulary = run.model.vocabulary();
    let texts = list_labels(vocabulary, grammar, hypothesis.output())?.unwrap_or_default();
    // A year is not likely out of habit.
    let has_words = texts.iter().any(|text| text.starts_with(char::is_alphabetic));
    if !has_words || !LABEL_COUNTS.contains(&texts.len()) {
        return Ok(None);
    }
    let quote = tokens_of(vocabulary, "\"")?;
    let spelt = texts.iter().map(|text| Ok([&*tokens_of(vocabulary, text)?, &quote].concat()));
    let mut labels = spelt.collect::<Result<Vec<_>>>()?;
    labels.sort_unstable();
    let longest =
        hypothesis.sequence.tokens().len() + labels.iter().map(Vec::len).fold(0, usize::max);
    Ok(run.model.context_length().is_none_or(|limit| longest <= limit).then_some(labels))
}

/// The labels that the search has scored to their ends. There is at least one.
fn search(
    run: &mut Run<'_>,
    labels: &[Vec<TokenId>],
    mut branches: Vec<Branch>,
    closers: &[TokenId],
) -> Result<Vec<Branch>> {
    let mut finalists = Vec::new();
    while !branches.is_empty() {
        branches.sort_by(|left, right| right.score.total_cmp(&left.score));
        branches.truncate(BRANCHES);
        let is_whole = |branch: &mut Branch| branch.depth == labels[branch.labels.start].len();
        finalists.extend(branches.extract_if(.., is_whole));
        if branches.is_empty() {
            break;
        }

        // One pass reads each branch as far as its labels agree: after `lost`, that is
        // `_or_stolen_`, and then it splits into `card` and `phone`.
        let unread = Vec::from_iter(branches.iter().map(|branch| branch.unread(labels)));
        let mut batch = Vec::new();
        for (branch, tokens) in branches.iter_mut().zip(&unread) {
            for sequence in &mut branch.sequences {
                sequence.extend(tokens);
                batch.push(sequence.query(tokens.len()));
            }
        }
        let mut rows = run.forward(&mut batch)?.into_iter();
        for (mut branch, tokens) in std::mem::take(&mut branches).into_iter().zip(unread) {
            let mut last_rows = Vec::new();
            for weight in WEIGHTS {
                for (&token, row) in tokens[1..].iter().zip(&mut rows) {
                    branch.score += weight * bounded(row.log_probabilities()(token));
                }
                last_rows.extend(rows.next());
            }
            branch.depth += tokens.len() - 1;
            let children = branch.split(labels, closers, &last_rows);
            // A lone label's closing quote is its only child, and needs no further pass.
            let next = if branch.labels.len() == 1 { &mut finalists } else { &mut branches };
            next.extend(children);
        }
    }
    Ok(finalists)
}

impl Branch {
    /// The last token that has been scored, and the later ones that all the labels share, up to a
    /// closing quote.
    fn unread<'l>(&self, labels: &'l [Vec<TokenId>]) -> &'l [TokenId] {
        let (first, last) = (&labels[self.labels.start], &labels[self.labels.end - 1]);
        let shared = first.iter().zip(last).take_while(|(one, other)| one == other).count();
        &first[self.depth - 1..shared.min(first.len() - 1)]
    }

    /// A branch for each next token, given the logits for it under each prompt. A closing quote
    /// stands for all the `closers`, such as `",` and `"}`.
    fn split(&self, labels: &[Vec<TokenId>], closers: &[TokenId], rows: &[Logits]) -> Vec<Self> {
        let rows = Vec::from_iter(rows.iter().map(Logits::log_probabilities));
        let groups = labels[self.labels.clone()].chunk_by(|a, b| a[self.depth] == b[self.depth]);
        let mut end = self.labels.start;
        Vec::from_iter(groups.map(|group| {
            let tokens = match &group[0][self.depth..] {
                [_quote] => closers,
                rest => &rest[..1],
            };
            let gains = rows.iter().zip(WEIGHTS).map(|(row, weight)| {
                weight * bounded(log_sum(tokens.iter().map(|&token| row(token))))
            });
            end += group.len();
            Self {
                labels: end - group.len()..end,
                depth: self.depth + 1,
                score: self.score + gains.sum::<f64>(),
                sequences: self.sequences.clone(),
            }
        }))
    }
}

fn closes_string(vocabulary: &Vocabulary, token: TokenId) -> bool {
    vocabulary.token_bytes(token).is_some_and(|text| text.starts_with(b"\""))
}

/// A model may rule a token out under two prompts, and −∞ less −∞ is no score.
fn bounded(log_probability: f64) -> f64 {
    log_probability.max(-100.0)
}

/// Appends the label at `index`, unless the token limit leaves it no room.
fn write(
    run: &mut Run<'_>,
    mut hypothesis: Hypothesis,
    labels: &[Vec<TokenId>],
    index: usize,
    choice: Choice,
) -> Result<Option<Hypothesis>> {
    let vocabulary = run.model.vocabulary();
    let tokens = &labels[index][..labels[index].len() - 1];
    hypothesis.choices.resize(hypothesis.output().len(), None);
    hypothesis.choices.extend((!tokens.is_empty()).then_some(Some(choice)));
    for &token in tokens {
        if !run.try_push(&mut hypothesis, token)? {
            return Ok(None);
        }
    }
    // The model closes the string in its own way, but may not go on from `top_up` to `top_up_failed`.
    let text = spell(vocabulary, tokens);
    let others = labels.iter().filter(|other| **other != labels[index]);
    let could_go_on = others.map(|other| spell(vocabulary, other)).any(|it| it.starts_with(&text));
    if hypothesis.is_finished() || !could_go_on {
        run.fast_forward(&mut hypothesis)?;
        return Ok(Some(hypothesis));
    }
    let closes = |token| closes_string(vocabulary, token);
    let Some(closers) = run.allowed_among(&mut hypothesis, closes)? else { return Ok(None) };
    run.choose_within(&mut hypothesis, &closers)?;
    Ok(Some(hypothesis))
}
