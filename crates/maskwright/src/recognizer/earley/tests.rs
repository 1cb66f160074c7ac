//! Each part of the parser, on grammars small enough to follow by hand.

use std::sync::Arc;

use super::Parser;
use super::configuration::ConfigurationId;
use super::frames::{BOTTOM, FrameId};
use super::store::Keyed;
use crate::frontend::builder::part::Part;
use crate::frontend::builder::{AutomatonState, Builder};
use crate::language::CharSet;
use crate::recognizer::Recognizer;
use crate::recognizer::compiled::Language;
use crate::recognizer::network::Unless;
use crate::{Grammar, Limits, Matcher, MatcherOptions, Vocabulary, VocabularyOptions};

const SUMS: &str = r#"
    root ::= root "+" product | product
    product ::= number | "(" root ")"
    number ::= [0-9]+"#;

/// Every byte, then these `words`, then the end token.
fn vocabulary(words: &[&str]) -> Vocabulary {
    let bytes = (0..=u8::MAX).map(|byte| vec![byte]);
    let tokens = bytes.chain(words.iter().chain(&["<end>"]).map(|word| word.as_bytes().into()));
    Vocabulary::from_bytes(tokens, &VocabularyOptions::new([256 + words.len() as u32])).unwrap()
}

fn parser(source: &str) -> Arc<Parser> {
    let grammar = Grammar::gbnf(source).unwrap();
    let Language::ContextFree(language) = grammar.language() else { unreachable!() };
    language.parser(&vocabulary(&[])).unwrap()
}

fn after(parser: &Parser, text: &str) -> ConfigurationId {
    let mut state = parser.start();
    assert!(parser.advance_all(&mut state, text.as_bytes()).unwrap(), "{text}");
    state.position.configuration
}

fn ending(parser: &Parser, text: &str) -> String {
    let id = after(parser, text);
    String::from_utf8(parser.start().generation.configurations.ending(id).unwrap().unwrap().text)
        .unwrap()
}

/// The words that are allowed after `text`.
fn allowed<'a>(grammar: &Grammar, words: &[&'a str], text: &str) -> Vec<&'a str> {
    let vocabulary = vocabulary(words);
    let mut matcher = Matcher::new(&vocabulary, grammar).unwrap();
    assert!(text.bytes().all(|byte| matcher.accept_token(byte.into()).unwrap()));
    let mut row = vec![0; vocabulary.mask_words()];
    matcher.fill_bitmask(&mut row).unwrap();
    let is_allowed = |token: usize| row[token / 32] >> (token % 32) & 1 == 1;
    (256..).zip(words).filter(|(token, _)| is_allowed(*token)).map(|(_, word)| *word).collect()
}

#[test]
fn a_loop_in_the_grammar_comes_back_to_the_same_configuration() {
    let sums = parser(SUMS);
    assert_eq!(after(&sums, "(1+2"), after(&sums, "(1+(2)+34"));
    assert_ne!(after(&sums, "(1+2"), after(&sums, "((1+2"));
}

#[test]
fn right_recursion_does_not_deepen_the_stack() {
    let list = parser(r#"root ::= "(" root ")" | "a" tail   tail ::= root | "b""#);
    assert_eq!(after(&list, "aa"), after(&list, "aaaaa"));
}

#[test]
fn a_stack_has_one_frame_for_each_open_bracket_however_deep_the_rules_go() {
    let sums = parser(SUMS);
    let depth = |text| {
        let (id, tables) = (after(&sums, text), sums.start().generation);
        let frames = &tables.configurations.frames;
        let below = |&frame: &FrameId| frames.get(frame).key().first().map(|item| item.origin);
        let top = tables.configurations.get(id).frontier.terminals[0].frame;
        std::iter::successors(Some(top), below).take_while(|&frame| frame != BOTTOM).count()
    };
    assert_eq!(depth("((("), depth("(") + 2);
}

#[test]
fn an_ending_closes_each_frame_by_its_shortest_way() {
    assert_eq!(ending(&parser(SUMS), "((1+"), "0))");
    let quoted = parser(r#"root ::= "«" root? "»""#);
    assert_eq!(ending(&quoted, "««"), "»»");
}

#[test]
fn a_token_that_ends_many_terminals_is_judged_by_the_stack() {
    let (sums, words) = (Grammar::gbnf(SUMS).unwrap(), ["77", "7+(", "7)", "7))+", "+)"]);
    assert_eq!(allowed(&sums, &words, "1"), ["77", "7+("]);
    assert_eq!(allowed(&sums, &words, "(1"), ["77", "7+(", "7)"]);
    assert_eq!(allowed(&sums, &words, "((1"), ["77", "7+(", "7)", "7))+"]);
}

#[test]
fn a_terminal_may_end_on_a_condition() {
    // word " "? (word | "!"), where a word does not end before a letter.
    let mut builder = Builder::new(Limits::default());
    let letter = builder.class(CharSet::from_ranges([('a', 'z')]), false);
    let unless = Unless { bytes: (b'a'..=b'z').collect(), separator: b' ' };
    let first = AutomatonState { edges: [(letter, 1)][..].into(), ..Default::default() };
    let later = AutomatonState { accepting_unless: Some(unless), ..first.clone() };
    let word = Part::symbol(builder.automaton("word", vec![first, later]).unwrap());
    let pair = Part::sequence([word.clone(), Part::text(" ").optional(), word, Part::text("!")]);
    let grammar = builder.into_grammar(&pair).unwrap();

    assert_eq!(allowed(&grammar, &["ab!", "a b!", "a!"], ""), ["a b!"]);
    assert_eq!(allowed(&grammar, &["b!", " b!"], "a"), [" b!"]);
    assert!(grammar.check(b"ab!").unwrap().is_some() && grammar.check(b"a b!").unwrap().is_none());
    // The shortest output has the separator only where it is needed: `a a!` and the end token.
    let fits = |max_tokens| {
        let options = MatcherOptions::default().max_tokens(max_tokens);
        Matcher::with_options(&vocabulary(&[]), &grammar, &options).is_ok()
    };
    assert_eq!([fits(4), fits(5)], [false, true]);
}
