//! What every fuzz target asks of a source text: a placed refusal, or a grammar whose masks are
//! those of the naive matcher and never empty.

use std::sync::LazyLock;

use maskwright::{
    ErrorKind, Grammar, Limits, Matcher, MatcherOptions, Result, TokenId, Vocabulary,
    VocabularyOptions,
};

const PIECES: &str = r#"aa ab ba abc aaaa 00 12 1. .5 e1 -1 é 😀 () ); {" ": ":" "," ", "} "] "}, },{ ],[
    [] {} [" ]} "" a" a": "a true null \" \u00 \ud83d\ude00"#;
const STEPS: usize = 24;

/// Whether a token may come next.
type Oracle = fn(&Matcher, TokenId) -> Result<bool>;

/// The bytes come first, each at its own value, and the end token is last.
static TOKENS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let pieces = PIECES.split_whitespace().chain(["  ", "\n ", " a", "\": ", "</s>"]);
    let halves = [b"\xf0\x9f".to_vec(), b"\xa9\"".to_vec()];
    (0..=u8::MAX).map(|byte| vec![byte]).chain(halves).chain(pieces.map(Vec::from)).collect()
});

static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    Vocabulary::from_bytes(TOKENS.iter(), &VocabularyOptions::new([end_token()])).unwrap()
});

fn end_token() -> TokenId {
    TOKENS.len() as TokenId - 1
}

/// Low enough that reaching one does not slow the search.
pub fn limits() -> Limits {
    Limits::default().compile_work(100_000).step_work(100_000).automaton_states(2000)
}

/// An input is a source text and, after a zero byte, a byte of options, a budget and a byte to
/// choose each token. `compile` is given the first two.
pub fn exercise(input: &[u8], compile: impl FnOnce(&str, u8) -> Result<Grammar>) {
    exercise_with(input, |_| takes_bytes, compile);
}

fn exercise_with(
    input: &[u8],
    oracle_for: fn(&str) -> Oracle,
    compile: impl FnOnce(&str, u8) -> Result<Grammar>,
) {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let Some(Ok(source)) = parts.next().map(str::from_utf8) else { return };
    let mut choices = parts.next().unwrap_or_default().iter().copied();
    let (options, budget) = (choices.next().unwrap_or(0), choices.next().unwrap_or(0));
    let outcome = compile(source, options).and_then(|grammar| {
        let budget = (budget % 2 == 1).then_some(usize::from(budget) / 2 % STEPS + 1);
        let choices = choices.chain((1..).map(|step: u8| step.wrapping_mul(167)));
        walk(&grammar, budget, choices, oracle_for(source))
    });
    if let Err(error) = outcome {
        assert!(!error.message().is_empty());
        assert_ne!(error.kind(), ErrorKind::Argument, "{error}");
    }
}

/// [`exercise`], for a `compile` whose errors point into the source.
pub fn exercise_source(input: &[u8], compile: impl FnOnce(&str, u8) -> Result<Grammar>) {
    exercise(input, placed(compile));
}

/// [`exercise_source`], for a syntax that can name or count tokens. A source that may do so does
/// not take a token as it takes its bytes, so its masks are held to trying each token whole.
pub fn exercise_with_tokens(input: &[u8], compile: impl FnOnce(&str, u8) -> Result<Grammar>) {
    let oracle_for = |source: &str| -> Oracle {
        if source.contains("<[") || source.contains("token") { takes } else { takes_bytes }
    };
    exercise_with(input, oracle_for, placed(compile));
}

fn placed(
    compile: impl FnOnce(&str, u8) -> Result<Grammar>,
) -> impl FnOnce(&str, u8) -> Result<Grammar> {
    |source, options| {
        compile(source, options).inspect_err(|error| {
            assert!(error.span().is_none_or(|span| source.get(span).is_some()), "{error:?}");
        })
    }
}

fn walk(
    grammar: &Grammar,
    budget: Option<usize>,
    choices: impl Iterator<Item = u8>,
    naively_takes: Oracle,
) -> Result<()> {
    let options = budget.into_iter().fold(MatcherOptions::default(), MatcherOptions::max_tokens);
    let mut matcher = Matcher::with_options(&VOCABULARY, grammar, &options)?;
    let mut naive = Matcher::new(&VOCABULARY, grammar)?;
    let (mut mask, mut text) = (vec![0; VOCABULARY.mask_words()], Vec::new());
    for choice in choices.take(budget.unwrap_or(STEPS)) {
        matcher.fill_bitmask(&mut mask)?;
        let mut allowed = Vec::new();
        for token in 0..=end_token() {
            let is_allowed = mask[token as usize / 32] >> (token % 32) & 1 == 1;
            let is_possible = naively_takes(&naive, token)?;
            let may_narrow = budget.is_some() && !is_allowed;
            assert!(
                is_allowed == is_possible || may_narrow,
                "{token} after {}",
                text.escape_ascii()
            );
            allowed.extend(is_allowed.then_some(token));
        }
        assert!(!allowed.is_empty(), "a dead end after {}", text.escape_ascii());
        // A choice that is itself allowed is taken, so that the search can spell words.
        let own = allowed.iter().find(|&&token| choice.is_ascii() && token == u32::from(choice));
        let token =
            *own.unwrap_or(&allowed[allowed.len() - 1 - usize::from(!choice) % allowed.len()]);
        assert!(matcher.accept_token(token)? && naive.accept_token(token)?);
        if token == end_token() {
            return Ok(());
        }
        text.extend(&TOKENS[token as usize]);
    }
    assert!(budget.is_none(), "the budget ran out after {}", text.escape_ascii());
    Ok(())
}

fn takes(matcher: &Matcher, token: TokenId) -> Result<bool> {
    Ok(matcher.validate_tokens(&[token])? == 1)
}

fn takes_bytes(matcher: &Matcher, token: TokenId) -> Result<bool> {
    if token == end_token() {
        return Ok(matcher.is_complete());
    }
    let bytes: Vec<TokenId> = TOKENS[token as usize].iter().map(|&byte| byte.into()).collect();
    Ok(matcher.validate_tokens(&bytes)? == bytes.len())
}
