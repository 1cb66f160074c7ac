//! What patterns match: V8 judges ECMA-262; the `regex` crate and Python's `re` their own syntax.

use fastrand::Rng;

use super::Language;
use super::generate::{self, ECMA, PYTHON, RUST};
use super::oracles::{self, Case, Verdicts};
use crate::frontend::regex::{ecma, whole};
use crate::language::Expr;
use crate::{ErrorKind, Limits, Result};

type Parse = fn(&str, &Limits) -> Result<Expr>;

/// `MASKWRIGHT_TEST_SCALE` multiplies their number.
fn random_cases(count: u64, pattern: impl Fn(&mut Rng) -> String) -> Vec<Case> {
    let scale = std::env::var("MASKWRIGHT_TEST_SCALE").map_or(1, |text| text.parse().unwrap());
    let case = |mut rng| (pattern(&mut rng), (0..100).map(|_| generate::text(&mut rng)).collect());
    (0..count * scale).map(Rng::with_seed).map(case).collect()
}

/// Compares `parse` with the oracle wherever that reads the pattern, and returns the share of the
/// cases that were compared. Only what is documented as unsupported may be refused.
fn compare(cases: &[Case], parse: Parse, oracle: fn(&[Case]) -> Verdicts) -> f64 {
    let mut compared = 0;
    for ((pattern, texts), verdicts) in cases.iter().zip(oracle(cases)) {
        let parsed = parse(pattern, &Limits::default());
        if let Some(span) = parsed.as_ref().err().and_then(|error| error.span()) {
            assert!(pattern.get(span).is_some(), "the span is outside {pattern:?}");
        }
        let Some(verdicts) = verdicts else { continue };
        let language = match parsed.and_then(|expr| Language::of(&expr)) {
            Err(error) if error.kind() == ErrorKind::Unsupported => continue,
            language => language.unwrap_or_else(|error| panic!("{pattern:?}: {error}")),
        };
        for (text, verdict) in texts.iter().zip(verdicts) {
            assert_eq!(language.has(text), verdict, "{pattern:?} on {text:?}");
        }
        compared += 1;
    }
    f64::from(compared) / cases.len() as f64
}

#[test]
fn ecma_patterns_agree_with_v8() {
    let cases = random_cases(3000, |rng| {
        let flags = rng.choice(["", "", "", "", "(?i)", "(?m)", "(?s)"]).unwrap();
        let (start, end) = rng.choice([("", ""), ("^", "$"), ("^(?:", ")$")]).unwrap();
        format!("{flags}{start}{}{end}", ECMA.pattern(rng, 2))
    });
    assert!(compare(&cases, ecma, oracles::ecma) > 0.9);
}

#[test]
fn whole_patterns_agree_with_the_regex_crate() {
    assert!(compare(&random_cases(400, |rng| RUST.pattern(rng, 2)), whole, oracles::rust) > 0.8);
}

#[test]
fn whole_patterns_agree_with_python() {
    let cases = random_cases(1500, |rng| {
        rng.choice(["", "", "", "(?i)", "(?x) ", "(?a)"]).unwrap().to_owned()
            + &PYTHON.pattern(rng, 2)
    });
    assert!(compare(&cases, whole, oracles::python) > 0.5);
}

#[test]
fn schema_patterns_after_the_unicode_flag_agree_with_the_regex_crate() {
    let mut cases = random_cases(300, |rng| {
        let flags = rng.choice(["(?u)", "(?u)", "(?iu)", r"(?u)\<"]).unwrap();
        format!("{flags}{}", RUST.pattern(rng, 2))
    });
    cases.iter_mut().for_each(|(_, texts)| texts.push("\u{663}".into()));
    assert!(compare(&cases, ecma, oracles::rust_search) > 0.8);
}

#[test]
fn noise_that_an_oracle_reads_has_its_meaning() {
    let cases = random_cases(3000, generate::noise);
    assert!(compare(&cases, ecma, oracles::ecma) > 0.1);
    let flagged = cases.iter().map(|(pattern, texts)| (format!("(?u){pattern}"), texts.clone()));
    assert!(compare(&Vec::from_iter(flagged), ecma, oracles::rust_search) > 0.1);
    // Python's `$` and nested classes are the documented differences.
    let is_shared = |pattern: &str| !pattern.contains('$') && pattern.matches('[').count() < 2;
    let shared = Vec::from_iter(cases.into_iter().filter(|(pattern, _)| is_shared(pattern)));
    assert!(compare(&shared, whole, oracles::python) > 0.1);
}

#[test]
fn ecma_classes_have_the_same_characters_as_in_v8() {
    let texts = Vec::from_iter(('\0'..='\u{3000}').chain(['\u{feff}', '😀']).map(String::from));
    let patterns = [r"^\s$", r"^\w$", r"^\d$", "^.$", "(?i)^[k-s]$", r"(?i)^\W$"];
    let cases = patterns.map(|pattern| (pattern.to_owned(), texts.clone()));
    assert_eq!(compare(&cases, ecma, oracles::ecma), 1.0);
}

fn check(parse: Parse, cases: &[(&str, &str, &str)]) {
    for (pattern, matching, other) in cases {
        let language = Language::of(&parse(pattern, &Limits::default()).unwrap()).unwrap();
        assert!(language.has(matching) && !language.has(other), "{pattern}");
    }
}

#[test]
fn ecma_reads_the_documented_extensions() {
    check(
        ecma,
        &[
            (r"^[\w-.]+$", "a-.", "a,"),
            (r"^\_\@\-$", "_@-", r"\_"),
            (r"^a{,2}]}$", "aa]}", "a{,2}]}"),
            (r"^[[:alpha:]_][^[:digit:]]$", "_é", "a1"),
            (r"^[[:alpha:]$", ":", "b"),
            (r"^[^]]+$", "ab", "a]"),
            (r"(?x) ^ \w+ (?#name) $", "José", "a b"),
            (r"^a++b", "aab", "b"),
            (r"(?u)^\w+(?<!\d)$", "José", "Jos\u{663}"),
            (r"^\011[\1]$", "\t\u{1}", "011"),
            (r"\Aa\z", "a", "Aaz"),
            (r"^a\Z", "a", "a\n"),
            (r"^\x{e9}\pL$", "éb", "é1"),
            (r"(?i)^é(?P<name>b)$", "ÉB", "eb"),
            (r"^(?i:a)a$", "Aa", "AA"),
            (r"^a{2}{2}$", "aaaa", "aa"),
        ],
    );
}

#[test]
fn whole_patterns_have_lookaround_and_ascii_digits() {
    check(
        whole,
        &[
            (r"(?=.*\d)(?!.*--)[a-z\d-]+", "a-1", "a--1"),
            (r"(?x) (?! ab ) \w{2} # not ab", "ba", "ab"),
            (r"\d[\d]", "12", "1\u{663}"),
            (r"\D[^\d]", "\u{663}\u{663}", "12"),
            (r"a|b", "b", "ab"),
            (r#"{"age": \d{,3}}"#, r#"{"age": 41}"#, r#"{"age": 4141}"#),
            (r"x \<y", "x <y", "x y"),
            (r"\[[^[\]]*]", "[a]", "[[]"),
            (r"(?x) [a b]+ # [", "a b", "c"),
            (r"[a-z ]{1,30}(?<! )", "two words", "two "),
            (r"(?:\w+|(?<=^\w+)-)+", "ab-c", "a-b-c"),
            (r"(?:a|-)+\b", "-a", "a-"),
        ],
    );
}
