//! Lark's syntax and errors. The Python tests compare languages with `lark` itself.

mod dialects;

use maskwright::{ErrorKind, Grammar};

use crate::support::{check, takes, walk};

#[test]
fn grammars_accept_and_reject() {
    let cases: [(&str, &[&str], &[&str]); 12] = [
        ("start: UNIT \"it\"\nUNIT: \"k\" | \"kilo\"", &["kit", "kiloit"], &["kilo", "kilit"]),
        (
            "start: HEX~3 [\" //\"] // a colour\nHEX: \"0\"..\"9\" | \"a\"..\"f\"",
            &["0af", "123 //"],
            &["0a", "0afb"],
        ),
        ("start: \"drop\"i /caf[eé]s?/i", &["dropcafe", "DrOpCAFÉS"], &["dropcafè"]),
        ("?start.2: a~1..2 -> alias\n  | B\n!a: \"a\"\nB.-1: \"b\"", &["a", "aa", "b"], &["aaa"]),
        (
            "start: list{A, \",\"}\nlist{item, gap}: item (gap item)*\nA: \"a\"",
            &["a", "a,a"],
            &["a,"],
        ),
        ("start: a\na: \"a\"\nb: \"b\"\n%extend a: b\n%override b: \"c\"", &["a", "c"], &["b"]),
        (
            "start: (CNAME \"=\" (ESCAPED_STRING | N))+\n%import common (CNAME, ESCAPED_STRING, WS)\n\
             %import common.SIGNED_NUMBER -> N\n%ignore WS",
            &[r#" a = "q\"r" b=-1.5e3 "#],
            &[r#"a="x"y""#, "1a=2", "a b=1"],
        ),
        // A terminal takes all that it can, unless it is lazy or prefers a shorter alternative.
        ("start: /a+/ /[ab]/", &["ab", "aab"], &["aa"]),
        ("start: /<.*?>/ \"!\"", &["<a>!"], &["<a>b>!"]),
        ("start: /a|ab/ \"c\"", &["ac"], &["abc"]),
        ("start: /(?!no\\b)[a-z]+/ \".\"", &["not.", "n."], &["no."]),
        (
            "\u{FEFF}// note\r\nstart: a // more\r\n  | \"b\"\r\n\r\na: \"é\"\r\n",
            &["é", "b"],
            &["é\r"],
        ),
    ];
    for (source, accepted, rejected) in cases {
        let grammar = Grammar::lark(source).unwrap();
        check(&grammar, accepted, rejected);
        for seed in 0..5 {
            check(&grammar, &[&walk(&grammar, 14, &mut fastrand::Rng::with_seed(seed))], &[]);
        }
    }
}

#[test]
fn special_tokens_are_named_in_angle_brackets() {
    let grammar = Grammar::lark("start: <think> /[a-c]*/ </think> \"yes\"").unwrap();
    assert!(takes(&grammar, "<think>|abc|</think>|yes"));
    assert!(!takes(&grammar, "<think>|abc|</think|>|yes"));
}

#[test]
fn lookbehind_sees_the_terminals_before() {
    let grammar = Grammar::lark("start: /[ab]/~3 (/(?<=ab)!/ | /(?<!ab)\\?/)").unwrap();
    check(&grammar, &["bab!", "aba?"], &["aba!", "aab?"]);
}

#[test]
fn indentation_makes_blocks_outside_brackets() {
    let grammar = Grammar::lark(
        r#"
start: line+
line: value _NL [_INDENT line+ _DEDENT]
value: /[a-c]+/ | "(" value* ")"
_NL: /(\n[\t ]*)+/
%ignore " "
%declare _INDENT _DEDENT
"#,
    )
    .unwrap();
    let deepest = format!("a\n{}b\n", " ".repeat(100));
    let accepted = ["a\n  b\n   c\n\n  a\nb\n", "a\n\tb\n        c\n", "(a\n   b\n c)\n", &deepest];
    check(&grammar, &accepted, &["a\n  b\n c\n", "a b\n", &deepest.replace(" b", "  b")]);
    for seed in 0..10 {
        check(&grammar, &[&walk(&grammar, 20, &mut fastrand::Rng::with_seed(seed))], &[]);
    }
}

#[test]
fn indentation_that_cannot_be_followed_is_refused() {
    let cases = [
        ("start: \"a\" _INDENT \"b\" _DEDENT", "`_INDENT` must come after one terminal"),
        ("start: NL _INDENT rest\nrest: \"b\" NL _DEDENT", "must be in the same rule"),
    ];
    for (rules, message) in cases {
        let error = Grammar::lark(&format!("{rules}\nNL: /\\n */\n%declare _INDENT _DEDENT"));
        assert!(error.unwrap_err().message().contains(message), "{rules}");
    }
}

#[test]
fn errors_give_line_and_column() {
    let cases = [
        (
            "start: a\na: NUMBR\nNUMBER: /[0-9]+/",
            ErrorKind::UnresolvedReference,
            "line 2, column 4: `NUMBR` is not defined",
        ),
        (
            "start: A\nA: \"a\" A?",
            ErrorKind::Invalid,
            "line 2, column 8: `A` is a terminal, and cannot contain itself",
        ),
        (
            "start: /(a)\\1/",
            ErrorKind::Unsupported,
            "line 1, column 8: backreferences cannot be enforced",
        ),
        (
            "start: \"a\"\n%import pascal.NAME",
            ErrorKind::UnresolvedReference,
            "line 2, column 9: no grammar named `pascal` was supplied",
        ),
        (
            "start: \"a\"\nstart: \"b\"",
            ErrorKind::Invalid,
            "line 2, column 1: `start` is defined twice",
        ),
        ("start: /a+/ \"a\"", ErrorKind::Unsatisfiable, "the grammar can produce nothing"),
    ];
    for (source, kind, message) in cases {
        let error = Grammar::lark(source).unwrap_err();
        assert_eq!((error.kind(), error.message()), (kind, message));
    }
    assert_eq!(Grammar::lark(cases[0].0).unwrap_err().help(), Some("did you mean `NUMBER`?"));
}
