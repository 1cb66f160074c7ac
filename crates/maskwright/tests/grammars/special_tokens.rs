//! Tokens that a grammar names, special tokens in its text, and end tokens that it ends in.

use maskwright::{
    ErrorKind, Grammar, Matcher, MatcherOptions, Thinking, TokenId, Vocabulary, VocabularyOptions,
};

use crate::support::{VOCABULARY, allowed, matcher, takes, token, tokens, walk};

fn gbnf(source: &str) -> Grammar {
    Grammar::gbnf(source).unwrap()
}

/// A matcher for which `</tool_call>` is an end token too, as gpt-oss's `<|call|>` is.
fn ending_in_call(grammar: &Grammar, options: MatcherOptions) -> maskwright::Result<Matcher> {
    Matcher::with_options(
        &VOCABULARY,
        grammar,
        &options.eos_token_ids(tokens("<end>|</tool_call>")),
    )
}

#[test]
fn a_text_token_that_is_named_is_never_matched_as_text() {
    // As with DeepSeek's tokenizer, in which `</think>` is not special.
    let bytes = (0..=u8::MAX).map(|byte| vec![byte]);
    let words = bytes.chain(["</think>", "yes", "<end>"].map(Vec::from));
    let vocabulary = Vocabulary::from_bytes(words, &VocabularyOptions::new([258])).unwrap();
    let lark = Grammar::lark(r#"start: /(.|\n)*/ </think> "yes""#).unwrap();
    for grammar in [lark, gbnf(r#"root ::= .* </think> "yes""#)] {
        let mut matcher = Matcher::new(&vocabulary, &grammar).unwrap();
        let spelt = Vec::from_iter(b"</think>junk".map(TokenId::from));
        assert_eq!(matcher.validate_tokens(&spelt).unwrap(), spelt.len());
        assert!(matcher.accept_token(b'h'.into()).unwrap() && matcher.accept_token(256).unwrap());
        let mut row = vec![0; vocabulary.mask_words()];
        matcher.fill_bitmask(&mut row).unwrap();
        let allowed = (0..259).filter(|token| row[token / 32] >> (token % 32) & 1 == 1);
        assert_eq!(Vec::from_iter(allowed), [b'y'.into(), 257]);
    }
}

#[test]
fn an_ending_is_not_spelt_with_a_named_token() {
    let grammar = gbnf(&format!(r#"root ::= "abc" | "no" <[{}]>"#, token("abc")));
    assert!(takes(&grammar, "ab|c") && takes(&grammar, "no|abc") && !takes(&grammar, "abc"));
    let within = |max_tokens| {
        let options = MatcherOptions::default().max_tokens(max_tokens);
        Matcher::with_options(&VOCABULARY, &grammar, &options).map(|mut m| allowed(&mut m))
    };
    assert_eq!(within(2).unwrap_err().kind(), ErrorKind::Budget);
    assert_eq!(within(3).unwrap(), tokens("a|ab|no"));
}

#[test]
fn gbnf_reserves_negated_tokens_and_ranges_as_llama_cpp_does() {
    let (ab, ba) = (token("ab"), token("ba"));
    assert!(!takes(&gbnf(&format!(r#"root ::= !<[{ab}]> "ab""#)), "c|ab"));
    assert!(!takes(&gbnf(&format!(r#"root ::= <[{ab}-{ba}]> "ab""#)), "ba|ab"));
    let lark = Grammar::lark(&format!(r#"start: <[^{ab}]> <[{ab}-{ba}]> "ab""#)).unwrap();
    assert!(takes(&lark, "c|ba|ab"));
}

#[test]
fn a_gbnf_literal_takes_a_special_token_and_a_class_does_not() {
    let grammar = gbnf(r#"root ::= "a[TOOL_CALLS]b" [^!]*"#);
    assert!(takes(&grammar, "a|[TOOL_CALLS]|b|c"));
    assert!(!takes(&grammar, "a|[TOOL_CALLS]|b|[TOOL_CALLS]"));
}

#[test]
fn a_regex_takes_the_special_tokens_that_it_spells_out() {
    let grammar = Grammar::regex(r"(no|yes)\[TOOL_CALLS\][^\[]*").unwrap();
    assert!(takes(&grammar, "no|[TOOL_CALLS]|abc") && !takes(&grammar, "no|[TOOL_CALLS]|<pad>"));
    let mut matcher = matcher(&grammar);
    assert!(matcher.accept_token(token("no")).unwrap());
    assert_eq!(matcher.forced_tokens().unwrap(), tokens("[TOOL_CALLS]"));
    for seed in 0..10 {
        assert!(walk(&grammar, 15, &mut fastrand::Rng::with_seed(seed)).contains("[TOOL_CALLS]"));
    }
    assert!(!takes(&Grammar::choice(["<pad>", "no"]).unwrap(), "<pad>"));
}

#[test]
fn xgrammars_free_text_takes_any_special_token_but_an_end_token() {
    let grammar = gbnf("root ::= TagDispatch((\"<tool_call>\", call))\ncall ::= \"yes\"");
    assert!(takes(&grammar, "a|<pad>|<think>|<tool_call>|yes|<pad>"));
    assert!(!takes(&grammar, "a|<tool_call>|<pad>") && !takes(&grammar, "<tool_call>"));
}

#[test]
fn a_grammar_may_end_in_an_end_token() {
    let call = token("</tool_call>");
    for source in [r#"root ::= "yes" </tool_call>"#, r#"root ::= "yes</tool_call>""#] {
        let mut matcher = ending_in_call(&gbnf(source), MatcherOptions::default()).unwrap();
        assert!(!allowed(&mut matcher).contains(&call));
        assert_eq!(matcher.forced_tokens().unwrap(), [token("yes")]);
        assert!(matcher.accept_token(token("yes")).unwrap() && !matcher.is_complete());
        let next = allowed(&mut matcher);
        assert!(next.contains(&call) && !next.contains(&token("<end>")), "{source}");
        assert!(matcher.accept_token(call).unwrap());
        assert!(matcher.is_finished() && matcher.is_complete());

        // It is the output's end token, and takes no more of the budget than that.
        let mut tight =
            ending_in_call(&gbnf(source), MatcherOptions::default().max_tokens(2)).unwrap();
        for token in [token("yes"), call] {
            assert_eq!(allowed(&mut tight), [token]);
            assert!(tight.accept_token(token).unwrap());
        }
    }
}

#[test]
fn nothing_is_allowed_that_would_have_to_follow_an_end_token() {
    let grammar = gbnf(r#"root ::= ("a" </tool_call> | "b") "c" | "c" </tool_call> "a"?"#);
    let mut matcher = ending_in_call(&grammar, MatcherOptions::default()).unwrap();
    assert_eq!(allowed(&mut matcher), tokens("b|c|bc"));

    let marker = gbnf(r#"root ::= "</tool_call>" "a""#);
    let mut matcher = ending_in_call(&marker, MatcherOptions::default()).unwrap();
    assert!(!allowed(&mut matcher).contains(&token("</tool_call>")));

    let stuck = gbnf(r#"root ::= </tool_call> "a""#);
    let error = ending_in_call(&stuck, MatcherOptions::default()).unwrap_err();
    assert_eq!(error.message(), "the grammar goes on after `</tool_call>`");
}

#[test]
fn a_marker_is_forced_as_its_token() {
    let forced = |source| matcher(&gbnf(source)).forced_tokens().unwrap();
    assert_eq!(
        forced(r#"root ::= "no<think>yes</think>" [a-c]"#),
        tokens("no|<think>|yes|</think>")
    );
    // Another text may start as the name does, so there is a choice to make.
    assert_eq!(forced(r#"root ::= "no" ("<think>" | "<thought>")"#), tokens("no"));
    assert_eq!(forced(&format!(r#"root ::= "yes" | <[{}]>"#, token("no"))), [0_u32; 0]);

    let turn =
        Grammar::think(&Thinking::default().max_tokens(1), &Grammar::regex("[a-c]").unwrap());
    let mut matcher = matcher(&turn.unwrap());
    assert_eq!(matcher.forced_tokens().unwrap(), tokens("<think>"));
    assert!(tokens("<think>|abc").into_iter().all(|token| matcher.accept_token(token).unwrap()));
    assert_eq!(matcher.forced_tokens().unwrap(), tokens("</think>"));
}

#[test]
fn a_budget_counts_a_marker_as_its_one_token() {
    let grammar = gbnf(r#"root ::= "<tool_call>" [a-c]* "</tool_call>""#);
    assert_eq!(walk(&grammar, 3, &mut fastrand::Rng::with_seed(0)), "<tool_call></tool_call>");
}
