//! Formats against independent parsers. `python/tests` holds all of them against a validator.

use std::net::{Ipv4Addr, Ipv6Addr};

use fastrand::Rng;

use super::{lookup, names};
use crate::frontend::regex::tests::{Language, oracles};

fn bounds(name: &str) -> (Language, Language) {
    let format = lookup(name).unwrap();
    (Language::of(&format.inner).unwrap(), Language::of(&format.outer).unwrap())
}

/// A random text of the language, leaning to the punctuation that gives it structure.
fn sample(language: &Language, rng: &mut Rng) -> String {
    let lexeme = language.0.as_ref().unwrap();
    loop {
        let (mut text, mut state) = (Vec::new(), lexeme.start().clone());
        while text.len() < 300 {
            let steps =
                (0..=255).filter_map(|byte| Some((byte, lexeme.step(&state, byte).unwrap()?)));
            let steps: Vec<_> = steps.collect();
            let liked: Vec<_> =
                steps.iter().filter(|step| b":.@-/()[]{}\\\"".contains(&step.0)).collect();
            let step = if rng.u8(..3) == 0 { rng.choice(liked) } else { None };
            let Some((byte, next)) = step.or_else(|| rng.choice(&steps)).cloned() else { break };
            text.push(byte);
            state = next;
            if rng.u8(..12) == 0 && str::from_utf8(&text).is_ok_and(|text| language.has(text)) {
                break;
            }
        }
        if let Some(text) = String::from_utf8(text).ok().filter(|text| language.has(text)) {
            return text;
        }
    }
}

/// The text with a character inserted, removed, both or neither.
fn mutate(text: &str, rng: &mut Rng) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    let at = rng.usize(..=characters.len());
    let end = (at + rng.usize(..2)).min(characters.len());
    let inserted = rng.choice(b"0012359afg:.-()[]\\*?").map(|&byte| char::from(byte));
    characters.splice(at..end, inserted.filter(|_| rng.bool()));
    characters.into_iter().collect()
}

/// Near its own texts, a format keeps inner ⊆ oracle ⊆ outer.
fn check(name: &str, oracle: impl Fn(&[String]) -> Vec<bool>) {
    let ((inner, outer), rng) = (bounds(name), &mut Rng::with_seed(1));
    let originals: Vec<_> = (0..500).map(|_| sample(&inner, rng)).collect();
    let texts: Vec<_> =
        originals.iter().cycle().take(10_000).map(|text| mutate(text, rng)).collect();
    for (text, is_valid) in texts.iter().zip(oracle(&texts)) {
        assert!(is_valid || !inner.has(text), "{name} generates {text:?}");
        assert!(!is_valid || outer.has(text), "{name} rules out {text:?}");
    }
}

#[test]
fn addresses_agree_with_the_standard_library() {
    check("ipv4", |texts| texts.iter().map(|text| text.parse::<Ipv4Addr>().is_ok()).collect());
    check("ipv6", |texts| texts.iter().map(|text| text.parse::<Ipv6Addr>().is_ok()).collect());
}

#[test]
fn the_regex_format_agrees_with_v8() {
    check("regex", |texts| {
        let cases: Vec<_> = texts.iter().map(|text| (text.clone(), Vec::new())).collect();
        oracles::ecma(&cases).iter().map(Option::is_some).collect()
    });
}

#[test]
fn dates_follow_the_calendar() {
    let (dates, _) = bounds("date");
    for year in 0..=9999 {
        let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        assert_eq!(dates.has(&format!("{year:04}-02-29")), is_leap, "{year}");
    }
    for (month, length) in [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0].iter().enumerate()
    {
        for day in 0..40 {
            let text = format!("2023-{month:02}-{day:02}");
            assert_eq!(dates.has(&text), (1..=*length).contains(&day), "{text}");
        }
    }
}

#[test]
fn every_inner_language_is_within_its_outer_one() {
    for name in names() {
        let ((inner, outer), rng) = (bounds(name), &mut Rng::with_seed(2));
        for text in (0..50).map(|_| sample(&inner, rng)) {
            assert!(outer.has(&text), "{name}: {text:?}");
        }
    }
}
