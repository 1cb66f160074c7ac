//! [`Lexeme::allow_inside`] against stepping through every token, bit for bit.

use fastrand::Rng;

use super::{for_seeds, generate};
use crate::base::mask::Mask;
use crate::frontend::regex::formats;
use crate::language::Expr;
use crate::language::lexeme::{Encoding, Lexeme, LexemeState};
use crate::recognizer::budget::{Budget, Ending};
use crate::{Limits, TokenId, Vocabulary, VocabularyOptions};

/// Nothing is kept, a few entries are, and everything is.
const CACHE_BYTES: [usize; 3] = [0, 6 << 10, 32 << 20];

/// The tokens whose bytes all step, each with where it leads.
fn steps(
    lexeme: &Lexeme,
    state: &LexemeState,
    vocabulary: &Vocabulary,
) -> impl Iterator<Item = (TokenId, LexemeState)> {
    (0..vocabulary.size() as TokenId).filter_map(move |token| {
        let mut bytes = vocabulary.text(token)?.iter();
        Some((
            token,
            bytes.try_fold(state.clone(), |state, &byte| lexeme.step(&state, byte).unwrap())?,
        ))
    })
}

fn stepped(lexeme: &Lexeme, state: &LexemeState, vocabulary: &Vocabulary) -> Vec<u32> {
    let mut words = vec![0; vocabulary.mask_words()];
    for (token, _) in steps(lexeme, state, vocabulary) {
        words[token as usize / 32] |= 1 << (token % 32);
    }
    words
}

/// Checks the states of one walk, with each of some vocabularies that have the same tokens.
fn check(rng: &mut Rng, expr: &Expr, vocabularies: &[Vocabulary], label: &str) {
    let scale = generate::pick(rng, &[6, 20, 70]);
    let (window, encoding) = (generate::window(rng, scale), generate::encoding(rng));
    let lexeme = Lexeme::new(expr, window.clone(), encoding, &Limits::default());
    let Ok(Some(lexeme)) = lexeme else { return };
    for (text, state) in generate::walk(rng, &lexeme, 14) {
        if rng.u8(..3) == 0 {
            let label = format!("{label}: {expr:?} {window:?} after `{}`", text.escape_ascii());
            check_filter(rng, &lexeme, &state, &vocabularies[2], &label);
        }
        let mut expected = stepped(&lexeme, &state, &vocabularies[0]);
        let earlier = rng.bool().then(|| rng.u32(..vocabularies[0].size() as u32));
        earlier.inspect(|token| expected[*token as usize / 32] |= 1 << (token % 32));
        // Some states are asked for often enough that their recipes are merged.
        let warm = std::iter::repeat_n(&vocabularies[2], generate::pick(rng, &[1, 1, 15]));
        for vocabulary in vocabularies.iter().chain(warm) {
            let mut words = vec![u32::MAX; vocabulary.mask_words()];
            let mut mask = Mask::new(&mut words);
            mask.allow_all(earlier.as_slice());
            lexeme.allow_inside(vocabulary, &state, &mut mask).unwrap();
            for (index, (found, expected)) in (0..).zip(mask.words().iter().zip(&expected)) {
                let token = index * 32 + (found ^ expected).trailing_zeros();
                assert!(
                    found == expected,
                    "{label}: {expr:?} {window:?} {encoding:?} after `{}`: `{}` is wrongly {}",
                    text.escape_ascii(),
                    vocabulary.token_bytes(token).unwrap_or_default().escape_ascii(),
                    if found >> (token % 32) & 1 == 1 { "allowed" } else { "masked" },
                );
            }
        }
    }
}

/// [`Lexeme::allow_inside_where`], for some question about endings. Real ones ask about length.
fn check_filter(
    rng: &mut Rng,
    lexeme: &Lexeme,
    state: &LexemeState,
    vocabulary: &Vocabulary,
    label: &str,
) {
    let (most, modulus) = (rng.usize(..24), generate::pick(rng, &[1, 1, 3]));
    let is_wanted = |next: &LexemeState| {
        let mut ending = Vec::new();
        lexeme.ending_in(vocabulary, next, &mut ending).unwrap();
        let sum: usize = ending.iter().map(|&byte| usize::from(byte)).sum();
        ending.len() <= most && sum.is_multiple_of(modulus)
    };
    let mut words = vec![0; vocabulary.mask_words()];
    let mask = &mut Mask::new(&mut words);
    lexeme.allow_inside_where(vocabulary, state, mask, |next| Ok(is_wanted(next))).unwrap();
    let found =
        Vec::from_iter((0..vocabulary.size() as TokenId).filter(|&token| mask.allows(token)));
    let expected = steps(lexeme, state, vocabulary).filter(|(_, next)| is_wanted(next));
    assert_eq!(found, Vec::from_iter(expected.map(|(token, _)| token)), "{label}");
}

fn vocabularies(rng: &mut Rng) -> [Vocabulary; 3] {
    let (size, seed) = (generate::pick(rng, &[300, 1500, 4000]), rng.u64(..));
    CACHE_BYTES.map(|bytes| generate::vocabulary(&mut Rng::with_seed(seed), size, bytes))
}

#[test]
fn random_expressions_allow_the_tokens_that_step_whatever_is_cached() {
    let classes = generate::wide_classes();
    for_seeds(12, |seed, rng| {
        let vocabularies = vocabularies(rng);
        for _ in 0..50 {
            let scale = generate::pick(rng, &[3, 12]);
            let expr = generate::expr(rng, &classes, 3, scale);
            check(rng, &expr, &vocabularies, &format!("seed {seed}"));
        }
    });
}

#[test]
fn no_token_leads_to_an_ending_above_the_ceiling() {
    let classes = generate::wide_classes();
    for_seeds(8, |seed, rng| {
        let vocabulary = generate::vocabulary(rng, 400, 32 << 20);
        for _ in 0..50 {
            let expr = generate::expr(rng, &classes, 3, 12);
            let (window, encoding) = (generate::window(rng, 20), generate::encoding(rng));
            let lexeme = Lexeme::new(&expr, window.clone(), encoding, &Limits::default());
            let Ok(Some(lexeme)) = lexeme else { continue };
            for (text, state) in generate::walk(rng, &lexeme, 4) {
                let ceiling = lexeme.ending_ceiling_after(&vocabulary, &state).unwrap();
                for (token, next) in steps(&lexeme, &state, &vocabulary) {
                    let mut ending = Vec::new();
                    lexeme.ending(&next, &mut ending).unwrap();
                    assert!(
                        ceiling.is_none_or(|most| ending.len() <= most),
                        "seed {seed}: {expr:?} {window:?} after `{}` and token {token}",
                        text.escape_ascii(),
                    );
                }
            }
        }
    });
}

#[test]
fn padding_takes_no_more_tokens_than_its_bound() {
    let mut tokens = Vec::from_iter((0..=255).map(|byte| vec![byte]));
    tokens.extend([b"</s>".to_vec(), b"aaa".to_vec(), vec![b' '; 4], vec![b' '; 50]]);
    let options = VocabularyOptions::new([256]).special_token_ids([256]);
    let vocabulary = Vocabulary::from_bytes(tokens, &options).unwrap();
    for (pattern, min) in
        ["", "^[^<>]*$"].into_iter().flat_map(|p| [1, 3, 4, 99, 2000].map(|m| (p, m)))
    {
        let (expr, limits) = (generate::ecma(pattern), Limits::default());
        let lexeme =
            Lexeme::new(&expr, min..=u32::MAX, Encoding::JsonString, &limits).unwrap().unwrap();
        let bound = lexeme.ending_tokens_after_token(&vocabulary, lexeme.start()).unwrap().unwrap();
        assert_eq!(lexeme.ending_tokens_anywhere(&vocabulary), Some(bound));
        assert!(bound < 70, "2,000 characters are 40 long tokens, and a few short ones");
        for (_, next) in steps(&lexeme, lexeme.start(), &vocabulary) {
            let mut ending = Ending::default();
            lexeme.ending_in(&vocabulary, &next, &mut ending.text).unwrap();
            assert!(Budget::new(&vocabulary, 0).count(&ending).unwrap() <= bound);
            let end =
                ending.text.iter().try_fold(next, |at, &byte| lexeme.step(&at, byte).unwrap());
            assert!(lexeme.is_accepting(&end.unwrap()));
        }
    }
}

#[test]
fn patterns_that_refuse_a_few_words_allow_the_tokens_that_step() {
    let patterns = r"^[^e]*$ ^[^eé]*$ ^(?!.*ea) ^(?!.*(tea|an|\x20b|e\.))(?=.*ten) ^(?![^]*[ae]é) ^[^a]*a[^b]*$
        ^(?!.*\bat\b).*$ ^([^t]|t[^e])*$ ^(?!.*é[at])[^n]+$ ^(?=[\x20-~]*$)(?!.*nn) ^(?!.*eaten)[\p{L}\x20]*$";
    for_seeds(8, |seed, rng| {
        let vocabularies = vocabularies(rng);
        for pattern in patterns.split_whitespace() {
            check(rng, &generate::ecma(pattern), &vocabularies, &format!("seed {seed}"));
        }
    });
}

#[test]
fn common_patterns_and_formats_allow_the_tokens_that_step_whatever_is_cached() {
    let patterns = r#"^[^]*$ ^.*$ .+ ^\S+$ ^[a-z]+$ ^[a-zA-Z0-9_-]{3,20}$ ^[0-9a-f]{24}$ \d
        ^[A-Z][a-z]*$ ^[a-z]+(-[a-z]+)*$ ^\w+(\.\w+){1,3}$ ^[^/]+/[^/]+$ \.json$ ^https?://  tea
        ^(?!\s*$).+ ^(?=.*\d)(?=.*[A-Z]).{6,}$ ^\p{L}+$ ^[^\s@]+@[^\s@]+\.[a-z]{2,}$ \bat\b
        ^[a-z][a-z0-9-]{0,30}[a-z0-9]$ ^(\w{1,5}\x20)+$ ^(..)*$ ^(?!eat$|tea$)[^]*$ ^[\x20-~]*$
        ^(\S+\s+){0,9}\S+$ ^([^\n]{1,12}\n){1,9}$ ^\w{9,14}-\w{0,10}$ [a-z]{9} ^(\w\w?\W){4,}$
        ^\p{L}{1,40}:.*$ ^[\p{L}\d]+(\x20\p{L}+){0,20}$ ^[^é]{30,50}é ^\p{Lu}\p{Ll}*$ ^[a-z]\P{L}{0,45}$"#;
    let names = ["date-time", "email", "hostname", "uri", "uri-reference", "iri", "uuid", "ipv6"];
    let mut exprs: Vec<_> = patterns.split_whitespace().map(generate::ecma).collect();
    exprs.extend(names.map(|name| formats::lookup(name).unwrap().inner));
    for_seeds(6, |seed, rng| {
        let vocabularies = vocabularies(rng);
        exprs.iter().for_each(|expr| check(rng, expr, &vocabularies, &format!("seed {seed}")));
    });
}
