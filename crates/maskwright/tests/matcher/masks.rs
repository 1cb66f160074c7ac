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

/// The documented case in which a budget is stricter than it need be: an ending does not copy an
/// item to make a repeat that the schema requires.
fn needs_a_repeat(source: &str) -> bool {
    source.contains(r#""not": {"uniqueItems""#)
}

struct Walk<'a> {
    vocabulary: &'a Vocabulary,
    matcher: Matcher,
    /// The same text, one byte a token, and with no budget.
    naive: Matcher,
    /// The tokens that the budget has left, the next one and the end token included.
    tokens_left: Option<usize>,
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
            tokens_left: max_tokens,
            history: format!("{source} {max_tokens:?}: "),
        }
    }

    fn spelt(&self, token: TokenId) -> Option<Vec<TokenId>> {
        let text =
            self.vocabulary.token_bytes(token).filter(|_| !self.vocabulary.is_special(token));
        let bytes = text.map(|text| text.iter().map(|&byte| byte.into()).collect());
        bytes.or_else(|| self.vocabulary.is_eos(token).then(|| vec![256]))
    }

    /// Whether a budget has the right to refuse a live token. It has not if a search finds a few
    /// bytes that finish the output after it, and there is a token left for each.
    fn may_be_too_late(&self, token: TokenId) -> bool {
        if needs_a_repeat(&self.history) {
            return self.tokens_left.is_some();
        }
        let Some(left) = self.tokens_left else { return false };
        let Some(room) = left.checked_sub(2) else { return !self.vocabulary.is_eos(token) };
        let mut next = self.naive.fork();
        self.spelt(token)
            .unwrap()
            .into_iter()
            .for_each(|byte| _ = next.accept_token(byte).unwrap());
        !can_finish_within(&next, room.min(3))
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
            let is_right = is_set(&token) == is_taken
                && (is_taken == is_live || is_live && self.may_be_too_late(token));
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
            self.tokens_left = self.tokens_left.map(|left| left - 1);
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

fn can_finish_within(naive: &Matcher, bytes: usize) -> bool {
    naive.is_complete()
        || bytes > 0
            && b"\"]}0ab".iter().any(|&byte| {
                naive.validate_tokens(&[byte.into()]).unwrap() == 1 && {
                    let mut next = naive.fork();
                    next.accept_token(byte.into()).unwrap() && can_finish_within(&next, bytes - 1)
                }
            })
}

/// A finished text, from a walk with no budget that closes what it can, now and then.
fn short_text(
    grammar: &Grammar,
    bytes: &Vocabulary,
    random: &mut fastrand::Rng,
) -> Option<Vec<TokenId>> {
    let (mut matcher, mut text) = (Matcher::new(bytes, grammar).unwrap(), Vec::new());
    while !matcher.is_complete() && text.len() < 200 {
        let (mut closers, mut others) = (*b"\"]}", *b"\",:[{ab.120tnurel");
        random.shuffle(&mut others);
        if random.u8(..4) == 0 {
            closers = *b"aaa";
        }
        let mut choices =
            closers.into_iter().chain(others).chain(b'!'..=u8::MAX).map(TokenId::from);
        text.push(choices.find(|&byte| matcher.accept_token(byte).unwrap())?);
    }
    matcher.is_complete().then(|| [text, vec![256]].concat())
}

#[test]
fn a_text_that_fits_with_a_token_to_spare_is_never_refused() {
    let (bytes, mut checked, mut refused) = (vocabularies::bytes(), 0, Vec::new());
    for seed in seeds() {
        let mut random = fastrand::Rng::with_seed(seed);
        for (source, grammar) in grammars(seed).filter(|(source, _)| !needs_a_repeat(source)) {
            for text in (0..4).filter_map(|_| short_text(&grammar, &bytes, &mut random)) {
                let options = MatcherOptions::default().max_tokens(text.len() + 1);
                let matcher = Matcher::with_options(&bytes, &grammar, &options);
                let taken = matcher.map_or(0, |matcher| matcher.validate_tokens(&text).unwrap());
                let shown = Vec::from_iter(text.iter().map(|&byte| byte as u8));
                if taken < text.len() {
                    refused.push(format!("{source}: byte {taken} of {}", shown.escape_ascii()));
                }
                checked += 1;
            }
        }
    }
    assert!(refused.is_empty(), "{}", refused.join("\n"));
    assert!(checked > 500, "only {checked} walks finished");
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
            let max_tokens = (0..100).find(starts).unwrap() + [0, 2, 7, 14, 25][random.usize(..5)];
            let mut walk = Walk::new(&vocabulary, &grammar, Some(max_tokens));
            assert!(walk.run(max_tokens, &mut random), "{} is unfinished", walk.history);
        }
    }
}
