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
fn a_code_point_that_is_not_a_character_is_in_no_text() {
    let cases: [(&str, &[&str], &[&str]); 5] = [
        (r"root ::= [^\uD800-\uDFFF]", &["a", "\u{D7FF}", "\u{E000}"], &[""]),
        (r"root ::= [\u0080-\uD800]", &["é", "\u{D7FF}"], &["a", "\u{E000}"]),
        (r"root ::= [\uDC00-\UFFFFFFFF]", &["\u{E000}", "\u{10FFFF}"], &["\u{D7FF}"]),
        (r#"root ::= [\uD800-\uDBFF] [\uDC00-\uDFFF] | [a\U00110000]"#, &["a"], &["🦀", ""]),
        (r#"root ::= "\uD83E\uDD80" | "ab""#, &["ab"], &["🦀", ""]),
    ];
    for (source, accepted, rejected) in cases {
        check(&Grammar::gbnf(source).unwrap(), accepted, rejected);
    }
    assert_eq!(Grammar::gbnf(cases[4].0).unwrap().warnings().len(), 1);
}

/// The verdicts are those of XGrammar 0.2.8.
#[test]
fn xgrammars_ebnf_is_read() {
    let cases: [(&str, &[&str], &[&str]); 12] = [
        (r#"root ::= [^\0-\x1f]+ (="!")"#, &["ab"], &["a\0", ""]),
        (r#"root ::= "\a\b\e\f\v\?\/" [^]"#, &["\x07\x08\x1B\x0C\x0B?/\n"], &["abefv?/a"]),
        ("root ::= x.a{2, -1}\n  x.a ::= \"a\"", &["aa", "aaaa"], &["a"]),
        (r#"root ::= Regex("a.[0-9]")"#, &["a\n1", "aé2"], &["a1", "ba11"]),
        (r#"root ::= Regex("^a.b$", json_string=true)"#, &["aéb"], &["a\"b", "a\\b", "a\tb"]),
        (r#"root ::= Substring("ab", "c", "d")"#, &["", "abc", "cd"], &["b", "abd"]),
        ("root ::= a \"!\"\na[lazy] ::= [a-z]* \"x\"", &["ax!"], &["axx!"]),
        ("root ::= a \"!\"\na[max_chars=2, capture=\"a\"] ::= [a-z]*", &["ax!"], &["axx!"]),
        (
            "root ::= TagDispatch(\n  (\"<f\", a),\n  loop_after_dispatch=false\n)\na ::= \"x\"",
            &["hi", "h<fx", "<"],
            &["h<fxa", "<f"],
        ),
        (
            "root ::= TagDispatch((\"<f\", a), excludes=(\"zz\",))\na ::= \"x\"",
            &["a<fxb<fxz"],
            &["a<fy", "azz"],
        ),
        // These two are llama.cpp's readings, since the grammar does not define XGrammar's.
        ("root ::= a.a\na ::= \"a\"", &["a-a"], &["a"]),
        ("root ::= Token(\"b\")\nToken ::= \"a\"", &["ab"], &["a"]),
    ];
    for (source, accepted, rejected) in cases {
        let grammar = Grammar::gbnf(source).unwrap_or_else(|error| panic!("{source}: {error}"));
        check(&grammar, accepted, rejected);
    }
}

#[test]
fn xgrammars_token_macros_match_whole_tokens() {
    let (think, pad) = (token("<think>"), token("<pad>"));
    let pair =
        Grammar::gbnf(&format!("root ::= Token({think}, {pad}) ExcludeToken({pad})")).unwrap();
    assert!(takes(&pair, "<pad>|abc") && !takes(&pair, "<pad>|<pad>") && !takes(&pair, "a|a"));

    let source = format!("root ::= TokenTagDispatch(({think}, a), excludes=({pad}))\na ::= \"no\"");
    let dispatch = Grammar::gbnf(&source).unwrap();
    assert!(takes(&dispatch, "abc|<think>|no|a|<think>|no"));
    assert!(!takes(&dispatch, "<think>|yes") && !takes(&dispatch, "<pad>"));
}

#[test]
fn a_rule_that_is_out_of_tokens_ends_by_its_shortest_way_and_starts_afresh() {
    let grammar = Grammar::gbnf("root ::= line+\nline[max_tokens=2] ::= [a-c]+ \">\\n\"").unwrap();
    assert!(takes(&grammar, "abc|ab|>\n|a|b|>|\n|abc|>\n"));
    assert!(!takes(&grammar, "abc|ab|a|>\n") && !takes(&grammar, "a|>\n|a|b|c|>\n"));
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
        ("root ::= \"\\uD8\"", "line 1, column 13: expected 4 hexadecimal digits, found `D`", None),
        ("root ::= Token(\"a\")", "line 1, column 10: the macro expects a token's id", None),
        (
            "root ::= TagDispatch(exclude=())",
            "line 1, column 10: the macro has no `exclude`",
            Some("did you mean `excludes`?"),
        ),
        (
            "root[lazy] ::= \"(\" root? \")\"",
            "line 1, column 5: `lazy` and the limits need a rule that is plain text, without recursion",
            None,
        ),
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
