//! Hostile expressions are either served or refused with a limit error, and harm no other.

use std::ops::RangeInclusive;

use fastrand::Rng;

use super::generate;
use crate::base::work::{Task, Work};
use crate::frontend::regex::formats;
use crate::language::Expr;
use crate::language::lexeme::{Encoding, Lexeme};
use crate::{ErrorKind, Limits, Result};

const BILLION: u32 = 1_000_000_000;

fn lexeme(pattern: &str, length: RangeInclusive<u32>, limits: &Limits) -> Result<Option<Lexeme>> {
    Lexeme::new(&generate::ecma(pattern), length, Encoding::JsonString, limits)
}

fn served(pattern: &str, length: RangeInclusive<u32>) -> Lexeme {
    lexeme(pattern, length, &Limits::default()).unwrap().unwrap()
}

fn assert_limited<T: std::fmt::Debug>(result: Result<T>) {
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Limit);
}

fn random_letters(count: usize) -> String {
    let mut rng = Rng::with_seed(0);
    (0..count).map(|_| generate::pick(&mut rng, &['a', 'b'])).collect()
}

#[test]
fn an_exponential_automaton_is_built_only_as_far_as_the_text_goes() {
    let (lexeme, text) = (served("^(a|b)*a(a|b){40}$", 0..=u32::MAX), random_letters(300));
    for end in 41..=text.len() {
        assert_eq!(lexeme.matches(&text[..end]).unwrap(), text.as_bytes()[end - 41] == b'a');
    }
}

#[test]
fn a_billion_as_a_bound_or_a_count_needs_no_states() {
    assert!(served("^[a-z]+$", 0..=BILLION).matches("abc").unwrap());
    assert!(served("^(ab){1,1000000000}$", 0..=u32::MAX).matches("abab").unwrap());
    for lexeme in [
        served("^[a-z]+$", BILLION..=BILLION),
        served("^(ab){1000000000}$", 0..=u32::MAX),
        served("^(((ab){1000}){1000}){1000}$", 0..=u32::MAX),
    ] {
        assert_limited(lexeme.ending(lexeme.start(), &mut Vec::new()));
        let state = b"abab"
            .iter()
            .try_fold(lexeme.start().clone(), |at, &byte| lexeme.step(&at, byte).unwrap());
        assert!(!lexeme.is_accepting(&state.unwrap()));
    }
}

#[test]
fn a_question_that_is_too_hard_is_refused_while_compiling() {
    let limits = Limits::default().compile_work(100_000);
    let every_letter: String = ('a'..='z').map(|letter| format!("(?=.*{letter})")).collect();
    assert_limited(lexeme(&format!("^{every_letter}"), 0..=u32::MAX, &limits));
    assert_limited(lexeme("^(ab)+$", BILLION + 1..=BILLION + 1, &limits));
}

#[test]
fn lexemes_that_share_a_meter_are_refused_together() {
    let (limits, mut work) = (Limits::default(), Work::new(20_000, Task::AnalyseRegex));
    let mut make = |index: usize| {
        let expr = generate::ecma(&format!("^(?=.*a)(?=.*b)(?=.*c)(?!.*{index})"));
        Lexeme::metered(&expr, 0..=u32::MAX, Encoding::Utf8, &limits, &mut work)
    };
    assert!(make(0).is_ok());
    assert_limited((1..1000).try_for_each(|index| make(index).map(drop)));
}

#[test]
fn a_step_that_takes_too_much_work_is_refused() {
    let pattern = format!("^{}$", "a?".repeat(2000));
    let hurried = lexeme(&pattern, 0..=u32::MAX, &Limits::default().step_work(1000));
    assert_limited(hurried.unwrap().unwrap().matches("aaa"));
}

#[test]
fn nesting_is_served_up_to_the_limit_and_refused_past_it() {
    let nested = |depth: usize| {
        let wrap = |inner, _| Expr::concat([Expr::repeat(inner, 0, Some(1)), Expr::literal("b")]);
        let expr = (0..depth).fold(Expr::literal("a"), wrap);
        Lexeme::new(&expr, 0..=u32::MAX, Encoding::Utf8, &Limits::default())
    };
    let lexeme = nested(500).unwrap().unwrap();
    assert!(lexeme.matches(&format!("a{}", "b".repeat(500))).unwrap());
    assert!(!lexeme.matches("abb").unwrap());
    assert_limited(nested(600));
}

#[test]
fn every_format_has_a_ceiling_on_its_endings() {
    for name in formats::names() {
        let expr = formats::lookup(name).unwrap().inner;
        let lexeme = Lexeme::new(&expr, 0..=u32::MAX, Encoding::JsonString, &Limits::default());
        let ceiling = lexeme.unwrap().unwrap().ending_ceiling();
        assert!(ceiling.is_some_and(|bytes| bytes < 500), "{name}: {ceiling:?}");
    }
}
