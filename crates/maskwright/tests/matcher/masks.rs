//! Holds every mask on random walks to the naive matcher, which tries each token byte by byte.

use maskwright::{
    Grammar, JsonSchemaOptions, KeyOrder, Matcher, MatcherOptions, TokenId, Vocabulary, Whitespace,
};

use crate::vocabularies;

const REGEXES: [&str; 5] =
    [r"\d{1,3}(\.\d+)?", r#""[^"]{2,9}""#, "(?=.*é)(?s:.){0,6}", "(a|b)*abb", r"\p{L}+ \w*"];

fn grammars(seed: u64) -> impl Iterator<Item = (&'static str, Grammar)> {
    let whitespace = [Whitespace::Bounded, Whitespace::Any, Whitespace::Compact][seed as usize % 3];
    let key_order = [KeyOrder::Relaxed, KeyOrder::Schema, KeyOrder::Any][seed as usize / 2 % 3];
    let options = JsonSchemaOptions::default()
        .whitespace(whitespace)
        .key_order(key_order)
        .max_whitespace(3)
        .max_digits(14);
    let schemas = include_str!("schemas.jsonl")
        .lines()
        .map(move |schema| (schema, Grammar::json_schema(schema, &options)));
    let all = schemas.chain(REGEXES.map(|regex| (regex, Grammar::regex(regex))));
    all.map(|(source, grammar)| {
        (source, grammar.unwrap_or_else(|error| panic!("{source}: {error}")))
    })
}

fn seeds() -> std::ops::Range<u64> {
    0..6 * std::env::var("MASKWRIGHT_TEST_SCALE").map_or(1, |scale| scale.parse::<u64>().unwrap())
}

struct Walk<'a> {
    vocabulary: &'a Vocabulary,
    matcher: Matcher,
    /// The same text, one byte a token, and with no budget.
    naive: Matcher,
    has_budget: bool,
    history: String,
}

impl<'a> Walk<'a> {
    fn new(
        vocabulary: &'a Vocabulary,
        (source, grammar): &(&str, Grammar),
        max_tokens: Option<usize>,
    ) -> Self {
        let options =
            max_tokens.into_iter().fold(MatcherOptions::default(), MatcherOptions::max_tokens);
        let matcher = Matcher::with_options(vocabulary, grammar, &options)
            .unwrap_or_else(|e| panic!("{source}: {e}"));
        let naive = Matcher::new(&vocabularies::bytes(), grammar).unwrap();
        Self {
            vocabulary,
            matcher,
            naive,
            has_budget: max_tokens.is_some(),
            history: format!("{source} {max_tokens:?}: "),
        }
    }

    fn spelt(&self, token: TokenId) -> Option<Vec<TokenId>> {
        let text =
            self.vocabulary.token_bytes(token).filter(|_| !self.vocabulary.is_special(token));
        let bytes = text.map(|text| text.iter().map(|&byte| byte.into()).collect());
        bytes.or_else(|| self.vocabulary.is_eos(token).then(|| vec![256]))
    }

    fn checked_mask(&mut self) -> Vec<TokenId> {
        let mut row = vec![u32::MAX; self.vocabulary.mask_words()];
        self.matcher.fill_bitmask(&mut row).unwrap();
        let is_set = |&token: &TokenId| row[token as usize / 32] >> (token % 32) & 1 == 1;
        for token in 0..self.vocabulary.size() as TokenId {
            let is_live = self
                .spelt(token)
                .is_some_and(|bytes| self.naive.validate_tokens(&bytes).unwrap() == bytes.len());
            let is_taken = self.matcher.validate_tokens(&[token]).unwrap() == 1;
            let is_right =
                is_set(&token) == is_taken && (is_taken == is_live || is_live && self.has_budget);
            let text = self.vocabulary.token_bytes(token).unwrap_or_default().escape_ascii();
            assert!(
                is_right,
                "{} then `{text}`: live {is_live}, taken {is_taken}, {:?}",
                self.history, self.matcher
            );
        }
        (0..32 * row.len() as TokenId).filter(is_set).collect()
    }

    /// Takes random tokens, and says whether the output finished.
    fn run(&mut self, steps: usize, random: &mut fastrand::Rng) -> bool {
        for _ in 0..steps {
            let allowed = self.checked_mask();
            assert!(!allowed.is_empty(), "{} is a dead end", self.history);
            let text = |token: TokenId| self.vocabulary.token_bytes(token).unwrap();
            // Left to chance, a walk would spend all its time in one string.
            let marks = [&b"\""[..], b"\",", b",", b"ab.1", b"[{", b"]}:"][random.usize(..6)];
            let favoured = allowed
                .iter()
                .filter(|&&token| text(token).iter().any(|byte| marks.contains(byte)));
            let favoured: Vec<TokenId> =
                favoured.copied().filter(|&token| random.bool() || text(token).len() < 3).collect();
            let is_free = favoured.is_empty() || random.u8(..6) == 0;
            let token = *random.choice(if is_free { &allowed } else { &favoured }).unwrap();
            self.history += &format!("{}|", text(token).escape_ascii());
            assert!(self.matcher.accept_token(token).unwrap());
            for byte in self.spelt(token).unwrap() {
                assert!(self.naive.accept_token(byte).unwrap());
            }
            if self.matcher.is_finished() {
                return true;
            }
        }
        false
    }
}

#[test]
fn masks_are_exactly_the_tokens_whose_bytes_are_taken() {
    for seed in seeds() {
        let (vocabulary, mut random) =
            (vocabularies::random(seed, b""), fastrand::Rng::with_seed(seed));
        for grammar in grammars(seed) {
            Walk::new(&vocabulary, &grammar, None).run(30, &mut random);
        }
    }
}

#[test]
fn masks_are_exact_when_some_bytes_have_no_token() {
    for seed in seeds().take(3) {
        let vocabulary = vocabularies::random(seed, b"\x04\x06\x13\xC0\xF1\xF2\xFF");
        let mut random = fastrand::Rng::with_seed(seed);
        for grammar in grammars(seed) {
            Walk::new(&vocabulary, &grammar, None).run(12, &mut random);
        }
    }
}

#[test]
fn every_walk_finishes_within_the_least_budget_that_is_accepted_or_a_larger_one() {
    for seed in seeds() {
        let (vocabulary, mut random) =
            (vocabularies::random(seed, b""), fastrand::Rng::with_seed(seed));
        for grammar in grammars(seed) {
            let starts = |&max_tokens: &usize| {
                Matcher::with_options(
                    &vocabulary,
                    &grammar.1,
                    &MatcherOptions::default().max_tokens(max_tokens),
                )
                .is_ok()
            };
            let max_tokens = (0..60).find(starts).unwrap() + [0, 2, 7, 14, 25][random.usize(..5)];
            let mut walk = Walk::new(&vocabulary, &grammar, Some(max_tokens));
            assert!(walk.run(max_tokens, &mut random), "{} is unfinished", walk.history);
        }
    }
}
