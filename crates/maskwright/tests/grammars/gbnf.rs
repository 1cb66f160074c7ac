//! GBNF's syntax and errors.

use maskwright::{ErrorKind, Grammar, Matcher, Vocabulary, VocabularyOptions};

use crate::support::{VOCABULARY, check, takes, token, walk};

#[test]
fn grammars_accept_and_reject() {
    let cases: [(&str, &[&str], &[&str]); 11] = [
        (r#"root ::= ([a-z]+ " "?){2,3} ".""#, &["ab.", "a b c ."], &["a.", "a b c d.", "a  b."]),
        (r#"root ::= root "." [a-z] | [a-z]"#, &["a", "a.b.c"], &["", "a.", ".a"]),
        (r#"root ::= "<" ("-"? | "x")* ">""#, &["<>", "<--x-xx>"], &["<", "<y>"]),
        (r#"root ::= "a"{2} "b"{1,} "c"{ 0, 2 }"#, &["aab", "aabbbcc"], &["ab", "aa", "aabccc"]),
        (
            r#"root ::= [ä-öα-γ]+ "\u2192" [^\x00-\x7F] [\U0001F980-\U0001F982]?"#,
            &["äβ→水", "ö→é🦁"],
            &["δ→水", "ä→x", "ä→水🦃"],
        ),
        (r##"root ::= "#" [#-] "::=" # a comment"##, &["##::=", "#-::="], &["#$::="]),
        (r#"root ::= [\]\[\\"] . "\n""#, &["]水\n", "\\\n\n", "\"a\n"], &["aa\n", "]\n"]),
        (
            "root ::= (\n  \"a\" | # one\n  \"b\"\n) my-rule\nmy-rule ::=\n  | \"c\"\n",
            &["a", "bc"],
            &["c"],
        ),
        ("root ::= a\na ::= b \"x\" | \"y\"\nb ::= a \"z\" |", &["y", "x", "yzxzx"], &["yz", "yx"]),
        (r#"root ::= root root | "(" root ")" |"#, &["", "(()())()"], &["(()", ")("]),
        (
            "\u{FEFF}# note\r\n\r\nroot ::= a # more\r\n  a\r\na ::= \"é\"\r\n",
            &["éé"],
            &["é", "é\ré"],
        ),
    ];
    for (source, accepted, rejected) in cases {
        let grammar = Grammar::gbnf(source).unwrap();
        check(&grammar, accepted, rejected);
        for seed in 0..5 {
            check(&grammar, &[&walk(&grammar, 14, &mut fastrand::Rng::with_seed(seed))], &[]);
        }
    }
}

#[test]
fn token_references_match_whole_tokens() {
    let grammar = Grammar::gbnf(r#"root ::= <think> !</think>* </think> "a""#).unwrap();
    assert!(takes(&grammar, "<think>|abc|<pad>|</think|>|</think>|a"));
    assert!(!takes(&grammar, "<|think|>|</think>|a"));
    assert!(!takes(&grammar, "<think>|</think>|</think>|a"));

    let by_id = Grammar::gbnf(&format!(r#"root ::= <[{}]> "c""#, token("ab"))).unwrap();
    assert!(takes(&by_id, "ab|c") && !takes(&by_id, "a|b|c") && !takes(&by_id, "abc"));

    let missing =
        Matcher::new(&VOCABULARY, &Grammar::gbnf("root ::= <nope>").unwrap()).unwrap_err();
    assert_eq!(missing.message(), "the vocabulary has no token `<nope>`");
}

#[test]
fn errors_give_line_and_column() {
    let cases = [
        (
            "root ::= \"a\"\n  vaule\nvalue ::= \"b\"",
            "line 2, column 3: `vaule` is not defined",
            Some("did you mean `value`?"),
        ),
        ("\u{FEFF}root ::= \"é\" \"b", "line 1, column 14: this is never closed", None),
        ("root ::= (\"a\"\r\n", "line 2, column 1: expected `)`, found the end", None),
        ("root ::= [z-a]", "line 1, column 11: the range runs backwards", None),
        (
            "root ::= \"a\"{3,2}",
            "line 1, column 14: the most repeats are fewer than the least",
            None,
        ),
        ("root ::= \"\\uD800\"", "line 1, column 13: this is not a Unicode character", None),
        ("root = \"a\"", "line 1, column 6: expected `::=`, found `=`", None),
    ];
    for (source, message, help) in cases {
        let error = Grammar::gbnf(source).unwrap_err();
        assert_eq!((error.message(), error.help()), (message, help));
    }
    assert!(Grammar::gbnf("").unwrap_err().message().ends_with("there is no `root` rule"));
}

#[test]
fn a_rule_that_produces_nothing_is_reported_and_never_entered() {
    let grammar = Grammar::gbnf("root ::= \"a\" | \"b\" loop\nloop ::= \"(\" loop \")\"").unwrap();
    assert_eq!(grammar.warnings().iter().map(|w| w.pointer()).collect::<Vec<_>>(), ["loop"]);
    assert_eq!(grammar.check(b"b(").unwrap().unwrap().offset(), 0);
    assert_eq!(Grammar::gbnf(r#"root ::= "a" root"#).unwrap_err().kind(), ErrorKind::Unsatisfiable);
}

#[test]
fn a_byte_that_no_token_spells_is_named() {
    let vocabulary =
        Vocabulary::from_bytes(["(", "a", "</s>"], &VocabularyOptions::new([2])).unwrap();
    let grammar = Grammar::gbnf(r#"root ::= "a" | "(" root ")""#).unwrap();
    assert!(Matcher::new(&vocabulary, &grammar).unwrap_err().message().contains("0x29"));
}
