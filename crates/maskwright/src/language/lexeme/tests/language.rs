//! What a lexeme accepts, and what it says lies ahead, against independent matchers.

use std::ops::RangeInclusive;

use fastrand::Rng;
use rustc_hash::FxHashSet;

use super::{for_seeds, generate, oracle};
use crate::Limits;
use crate::base::byte_set::ByteSet;
use crate::frontend::regex as syntax;
use crate::language::lexeme::{Encoding, Lexeme, LexemeState};
use crate::language::{CharSet, Expr};

const ALPHABET: [char; 4] = ['a', 'b', '-', 'é'];
const LONGEST: u32 = 4;

struct Case {
    expr: Expr,
    window: RangeInclusive<u32>,
    encoding: Encoding,
}

impl Case {
    fn lexeme(&self) -> Option<Lexeme> {
        Lexeme::new(&self.expr, self.window.clone(), self.encoding, &Limits::default()).unwrap()
    }

    fn accepts(&self, text: &str) -> bool {
        self.window.contains(&(text.chars().count() as u32)) && oracle::matches(&self.expr, text)
    }

    fn label(&self, seed: u64) -> String {
        format!("seed {seed}: {:?} {:?} {:?}", self.expr, self.window, self.encoding)
    }
}

fn class(members: &str) -> CharSet {
    CharSet::from_ranges(members.chars().map(|member| (member, member)))
}

fn small_expr(rng: &mut Rng) -> Expr {
    let mut classes = ["a", "a", "b", "-", "é", "ab", "a-", "bé"].map(class).to_vec();
    classes.extend([CharSet::any(), class("a").complement()]);
    let depth = rng.u32(2..5);
    generate::expr(rng, &classes, depth, 3)
}

/// Every text over the alphabet up to the longest, shortest first.
fn small_texts() -> Vec<String> {
    let mut texts = vec![String::new()];
    for index in 0..(0..LONGEST).map(|length| ALPHABET.len().pow(length)).sum() {
        texts.extend(ALPHABET.map(|character| format!("{}{character}", texts[index])));
    }
    texts
}

fn spell(rng: &mut Rng, encoding: Encoding, text: &str) -> String {
    let character = |character: char| match encoding {
        Encoding::JsonString if rng.u8(..4) == 0 => format!("\\u{:04x}", character as u32),
        _ => character.to_string(),
    };
    text.chars().map(character).collect()
}

fn read(lexeme: &Lexeme, state: &LexemeState, bytes: &[u8]) -> Option<LexemeState> {
    bytes.iter().try_fold(state.clone(), |state, &byte| lexeme.step(&state, byte).unwrap())
}

fn ending(lexeme: &Lexeme, state: &LexemeState) -> Vec<u8> {
    let mut bytes = Vec::new();
    lexeme.ending(state, &mut bytes).unwrap();
    bytes
}

#[test]
fn every_short_text_is_accepted_exactly_when_it_matches() {
    let texts = small_texts();
    for_seeds(1500, |seed, rng| {
        let (window, encoding) = (generate::window(rng, 4), generate::encoding(rng));
        let case = Case { expr: small_expr(rng), window, encoding };
        let lexeme = case.lexeme();
        for text in &texts {
            let verdicts = lexeme.as_ref().map_or([false; 2], |lexeme| {
                let end = read(lexeme, lexeme.start(), spell(rng, encoding, text).as_bytes());
                [
                    end.as_ref().is_some_and(|end| lexeme.is_accepting(end)),
                    lexeme.matches(text).unwrap(),
                ]
            });
            assert_eq!(verdicts, [case.accepts(text); 2], "{} on {text:?}", case.label(seed));
        }
    });
}

#[test]
fn counts_and_shortest_endings_agree_with_a_list_of_the_language() {
    let texts = small_texts();
    let over_alphabet = Expr::repeat(Expr::class(class(&String::from_iter(ALPHABET))), 0, None);
    for_seeds(600, |seed, rng| {
        let expr = Expr::and([small_expr(rng), over_alphabet.clone()]);
        let case = Case { expr, window: rng.u32(..3)..=LONGEST, encoding: Encoding::Utf8 };
        let Some(lexeme) = case.lexeme() else { return };
        let language: Vec<_> = texts.iter().filter(|text| case.accepts(text)).collect();
        for (prefix, state) in generate::walk(rng, &lexeme, 8) {
            let label = format!("{} after `{}`", case.label(seed), prefix.escape_ascii());
            let ahead =
                Vec::from_iter(language.iter().filter(|t| t.as_bytes().starts_with(&prefix)));
            for cap in [1, 5, 1000] {
                let counted = lexeme.completions(&state, cap).unwrap();
                assert_eq!(counted, cap.min(ahead.len() as u64), "{label}");
            }
            let finished = String::from_utf8([prefix, ending(&lexeme, &state)].concat()).unwrap();
            assert_eq!(finished.chars().count(), ahead[0].chars().count(), "{label}");
        }
    });
}

#[test]
fn every_state_is_live_and_keeps_what_the_lexeme_promises() {
    let classes = generate::wide_classes();
    for_seeds(1500, |seed, rng| {
        let expr = if rng.bool() { small_expr(rng) } else { generate::expr(rng, &classes, 3, 5) };
        let (window, encoding) = (generate::window(rng, 12), generate::encoding(rng));
        let case = Case { expr, window, encoding };
        let Some(lexeme) = case.lexeme() else { return };
        let accepts =
            |bytes: &[u8]| oracle::decode(encoding, bytes).is_some_and(|t| case.accepts(&t));
        for (prefix, state) in generate::walk(rng, &lexeme, 16) {
            let label = format!("{} after `{}`", case.label(seed), prefix.escape_ascii());
            assert_eq!(lexeme.is_accepting(&state), accepts(&prefix), "{label}");

            let ending = ending(&lexeme, &state);
            assert!(accepts(&[&prefix[..], &ending].concat()), "{label}");
            assert!(lexeme.is_accepting(&read(&lexeme, &state, &ending).unwrap()), "{label}");
            assert!(lexeme.ending_ceiling().is_none_or(|most| ending.len() <= most), "{label}");

            let taken =
                ByteSet::from_iter((0..=255).filter(|&b| read(&lexeme, &state, &[b]).is_some()));
            assert!(taken.is_subset(&lexeme.next_bytes(&state).unwrap()), "{label}");
            if lexeme.is_endless() {
                assert_eq!(lexeme.completions(&state, 50).unwrap(), 50, "{label}");
                assert!(!taken.is_empty(), "{label}");
            }
            if lexeme.is_free(&state) {
                assert!(accepts(&[&prefix[..], "0 é-Z".as_bytes()].concat()), "{label}");
            }
        }
    });
}

#[test]
fn large_counts_agree_with_the_regex_crate() {
    let bodies = ["a", "[ab]", "(?:ab)", "(?:a|bb)", "(?:a+-)", "(?:a?b)", "(?:a{2,3}-)", "[^-]"];
    for_seeds(150, |seed, rng| {
        let part = |rng: &mut Rng| {
            let (body, min) = (generate::pick(rng, &bodies), generate::pick(rng, &[0, 1, 30, 200]));
            let max = generate::pick(rng, &[0, 1, 40, 300]) + min;
            format!("{body}{{{min},{max}}}{}", generate::pick(rng, &["", "-", "-", "é?"]))
        };
        let pattern: String = (0..rng.u8(1..3)).map(|_| part(rng)).collect();
        let peer = regex::Regex::new(&format!("^(?:{pattern})$")).unwrap();
        let expr = syntax::whole(&pattern, &Limits::default()).unwrap();
        let lexeme =
            Case { expr, window: 0..=u32::MAX, encoding: Encoding::Utf8 }.lexeme().unwrap();
        let (mut text, mut state) = (String::new(), lexeme.start().clone());
        // Mostly one letter, so that the text runs into the counts.
        let favourite = generate::pick(rng, &ALPHABET[..2]);
        for _ in 0..1200 {
            let character =
                if rng.u8(..40) > 0 { favourite } else { generate::pick(rng, &ALPHABET) };
            let mut next = None;
            for character in ALPHABET.into_iter().chain([character]) {
                let longer = format!("{text}{character}");
                let end = read(&lexeme, &state, &longer.as_bytes()[text.len()..]);
                let is_accepted = end.as_ref().is_some_and(|end| lexeme.is_accepting(end));
                assert_eq!(
                    is_accepted,
                    peer.is_match(&longer),
                    "seed {seed}: {pattern} on {longer}"
                );
                next = end.map(|end| (longer, end)).or(next);
            }
            let Some(next) = next else { break };
            (text, state) = next;
        }
        text += str::from_utf8(&ending(&lexeme, &state)).unwrap();
        assert!(peer.is_match(&text), "seed {seed}: {pattern} on {text}");
    });
}

#[test]
fn ambiguous_nested_counts_agree_with_the_regex_crate() {
    for_seeds(300, |seed, rng| {
        let mut counts = || {
            let min = rng.u8(..3);
            format!("{{{min},{}}}", min + rng.u8(1..4))
        };
        let [a, b, c, d, e] = [(); 5].map(|()| counts());
        let pattern = format!("(?:(?:[ab]{a}b{b}){c}-?){d}a{e}");
        let peer = regex::Regex::new(&format!("^{pattern}$")).unwrap();
        let expr = syntax::whole(&pattern, &Limits::default()).unwrap();
        let lexeme =
            Case { expr, window: 0..=u32::MAX, encoding: Encoding::Utf8 }.lexeme().unwrap();
        let mut text = String::new();
        for _ in 0..60 {
            let longer = ['a', 'b', '-'].map(|character| format!("{text}{character}"));
            for text in &longer {
                assert_eq!(
                    lexeme.matches(text).unwrap(),
                    peer.is_match(text),
                    "seed {seed}: {pattern} on {text}"
                );
            }
            let live = longer
                .into_iter()
                .filter(|text| read(&lexeme, lexeme.start(), text.as_bytes()).is_some());
            let Some(next) = rng.choice(Vec::from_iter(live)) else { break };
            text = next;
        }
    });
}

#[test]
fn with_no_byte_named_unspellable_every_state_finishes_without_the_missing_ones() {
    let mut searches = 0;
    for_seeds(400, |seed, rng| {
        let (window, encoding) = (generate::window(rng, 4), generate::encoding(rng));
        let case = Case { expr: small_expr(rng), window, encoding };
        let Some(lexeme) = case.lexeme() else { return };
        let missing = [(); 2].map(|()| generate::pick(rng, b"ab-\xC3\xA9\\u0\x04\xF1"));
        let spellable = !ByteSet::of(&missing);
        if let Some(byte) = lexeme.unspellable(&spellable) {
            return assert!(missing.contains(&byte), "{}", case.label(seed));
        }
        let is_spellable = |(text, _): &(Vec<u8>, _)| text.iter().all(|&b| spellable.contains(b));
        for (prefix, state) in generate::walk(rng, &lexeme, 6).into_iter().filter(is_spellable) {
            searches += 1;
            assert!(
                finishes(&lexeme, &state, &spellable),
                "{} {missing:?} {prefix:?}",
                case.label(seed)
            );
        }
    });
    assert!(searches > 100);
}

/// Searches for an accepting state, trying first the bytes with the shortest endings.
fn finishes(lexeme: &Lexeme, state: &LexemeState, bytes: &ByteSet) -> bool {
    let (mut pending, mut seen) = (vec![state.clone()], FxHashSet::default());
    while let Some(state) = pending.pop() {
        if lexeme.is_accepting(&state) {
            return true;
        }
        let next = bytes.iter().filter_map(|byte| read(lexeme, &state, &[byte]));
        let mut next: Vec<_> = next.filter(|next| seen.insert(next.clone())).collect();
        next.sort_by_cached_key(|next| ending(lexeme, next).len());
        pending.extend(next.into_iter().rev());
    }
    false
}
