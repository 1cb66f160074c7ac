//! A matcher's own end tokens, held to a vocabulary that was built with them.

use maskwright::{
    ErrorKind, Grammar, Matcher, MatcherOptions, TokenId, Vocabulary, VocabularyOptions,
};

const WORDS: [&str; 9] = ["ab", "aab", "\"a", "a\"", "\":", "true", "</s>", "<stop>", "<call>"];
const END: TokenId = 262;
const STOP: TokenId = 263;
const CALL: TokenId = 264;

fn vocabulary(end_tokens: &[TokenId]) -> Vocabulary {
    let tokens = (0..=u8::MAX).map(|byte| vec![byte]).chain(WORDS.map(Vec::from));
    let options = VocabularyOptions::new(end_tokens.to_vec()).special_token_ids([END, STOP, CALL]);
    Vocabulary::from_bytes(tokens, &options).unwrap()
}

fn grammars() -> Vec<Grammar> {
    let schema = r#"{"properties": {"aab": {"type": "boolean"}}, "required": ["aab"]}"#;
    let schema = Grammar::json_schema(schema, &Default::default()).unwrap();
    let call = Grammar::sequence([&Grammar::marker("<call>").unwrap(), &schema]).unwrap();
    let named = Grammar::gbnf(r#"root ::= "ab"+ <[263-264]> "a"?"#).unwrap();
    vec![Grammar::regex("(a+b\n?){1,4}").unwrap(), schema, call, named]
}

fn allowed(matcher: &mut Matcher) -> Vec<TokenId> {
    let mut row = [0; 9];
    matcher.fill_bitmask(&mut row).unwrap();
    (0..=CALL).filter(|&token| row[token as usize / 32] >> (token % 32) & 1 == 1).collect()
}

#[test]
fn masks_are_those_of_a_vocabulary_with_the_same_end_tokens() {
    // Special tokens, one that a grammar names, text tokens and a single byte.
    let sets: [&[TokenId]; 6] =
        [&[END], &[STOP], &[END, CALL], &[END, 256, 257], &[261, 259], &[END, b'\t' as TokenId]];
    let (shared, kept_grammars) = (vocabulary(&[END]), grammars());
    let mut random = fastrand::Rng::with_seed(0);
    for end_tokens in sets.iter().cycle().take(4 * sets.len()) {
        let rebuilt = vocabulary(end_tokens);
        for (kept, fresh) in kept_grammars.iter().zip(grammars()) {
            let max_tokens = random.usize(20..26);
            let options = MatcherOptions::default().max_tokens(max_tokens);
            let mut expected = Matcher::with_options(&rebuilt, &fresh, &options).unwrap();
            let options = options.eos_token_ids(end_tokens.to_vec());
            let mut matcher = Matcher::with_options(&shared, kept, &options).unwrap();
            for _ in 0..max_tokens {
                let tokens = allowed(&mut matcher);
                assert_eq!(tokens, allowed(&mut expected), "{end_tokens:?} {matcher:?}");
                let is_taken = |&token: &TokenId| matcher.validate_tokens(&[token]) == Ok(1);
                assert_eq!(Vec::from_iter((0..=CALL).filter(is_taken)), tokens);
                let token = *random.choice(&tokens).unwrap();
                assert!(matcher.accept_token(token).unwrap());
                assert!(expected.accept_token(token).unwrap());
            }
            assert!(matcher.is_finished());
        }
    }
}

#[test]
fn end_tokens_that_leave_no_output_are_refused() {
    let (vocabulary, grammar) = (vocabulary(&[END]), Grammar::regex("x+").unwrap());
    for end_tokens in [vec![], vec![1000], vec![END, b'x'.into()]] {
        let options = MatcherOptions::default().eos_token_ids(end_tokens);
        let error = Matcher::with_options(&vocabulary, &grammar, &options).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Vocabulary);
    }
}
