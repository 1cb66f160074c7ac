//! Hostile grammars and outputs get an answer or a typed refusal, on a test thread's small stack.

use maskwright::{ErrorKind, Grammar, Limits};

use crate::support::{VOCABULARY, allowed, matcher, token};

const DEEP: usize = 100_000;

#[test]
fn deep_or_vast_grammars_are_refused() {
    let nested = format!("{}\"a\"{}", "(".repeat(DEEP), ")".repeat(DEEP));
    let doubling = |name: &str, is: &str| -> String {
        (0..40).map(|n| format!("{name}{n}{is} {name}{m} {name}{m}\n", m = n + 1)).collect()
    };
    let refusals = [
        Grammar::gbnf(&format!("root ::= {nested}")),
        Grammar::gbnf(&format!("root ::= \"a\"{}", "?".repeat(DEEP))),
        Grammar::gbnf("root ::= ((\"a\"{1000}){1000}){1000}"),
        Grammar::gbnf("root ::= \"a\"{0,4000000000}"),
        Grammar::lark(&format!("start: {nested}")),
        Grammar::lark(&format!("start: /{nested}/")),
        Grammar::lark(&format!("start: T0\n{}T40: \"a\"", doubling("T", ":"))),
        Grammar::lark("start: t{\"a\"}\nt{x}: x | t{u{x}}\nu{x}: x x"),
        Grammar::gbnf(&format!("root ::= {}", "|".repeat(1 << 20))),
        Grammar::lark(&format!("start: {}", "start ".repeat(1 << 20))),
        Grammar::lark("start: /(a|b)*a(a|b){40}/"),
    ];
    for (index, refusal) in refusals.into_iter().enumerate() {
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Limit, "case {index}");
    }
    let vast =
        Grammar::gbnf(&format!("root ::= r0\n{}r40 ::= \"a\"", doubling("r", " ::="))).unwrap();
    assert!(allowed(&mut matcher(&vast)).contains(&token("aa")));
}

#[test]
fn long_chains_of_rules_compile() {
    let chain: String = (0..20_000).map(|n| format!("r{n} ::= \"a\" r{}\n", n + 1)).collect();
    let grammar = Grammar::gbnf(&format!("root ::= r0\n{chain}r20000 ::= \"b\"")).unwrap();
    assert_eq!(grammar.check(("a".repeat(20_000) + "b").as_bytes()).unwrap(), None);
}

#[test]
fn deep_outputs_need_no_stack() {
    let mut matcher = matcher(&Grammar::gbnf(r#"root ::= "(" root? ")""#).unwrap());
    for byte in [b'(', b')'] {
        assert!((0..DEEP).all(|_| matcher.accept_token(byte.into()).unwrap()));
        assert_eq!(allowed(&mut matcher).len(), if byte == b'(' { 2 } else { 1 });
    }
    assert!(matcher.is_complete());
}

#[test]
fn an_ambiguous_grammar_fails_closed_and_rolls_back() {
    let source = r#"root ::= root root root | root root | "a" | "a" root "b""#;
    let grammar = Grammar::gbnf_with_limits(source, &Limits::default().step_work(20_000)).unwrap();
    let (mut matcher, mut row) = (matcher(&grammar), vec![0; VOCABULARY.mask_words()]);
    let step =
        |_| matcher.fill_bitmask(&mut row).and_then(|()| matcher.accept_token(token("a"))).err();
    let (count, error) =
        (0..1000).map(step).enumerate().find_map(|(n, error)| Some((n, error?))).unwrap();
    assert_eq!(error.kind(), ErrorKind::Limit);
    matcher.rollback(count - 2).unwrap();
    assert!(allowed(&mut matcher).contains(&token("<end>")));
}

#[test]
fn threads_share_a_grammar_whose_cache_keeps_filling() {
    let source = r#"root ::= ("a" | "b" root "c")*"#;
    let walks = |grammar: &Grammar| -> Vec<String> {
        (0..8)
            .map(|seed| crate::support::walk(grammar, 30, &mut fastrand::Rng::with_seed(seed)))
            .collect()
    };
    let expected = walks(&Grammar::gbnf(source).unwrap());
    let shared = Grammar::gbnf_with_limits(source, &Limits::default().cache_bytes(4096)).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(walks(&shared), expected));
        }
    });
}
