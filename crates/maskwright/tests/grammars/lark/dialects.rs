//! llguidance's dialect of Lark, and how a dialect is chosen. The Python tests compare languages
//! with llguidance itself.

use maskwright::{
    Constraint, ErrorKind, Grammar, JsonSchemaOptions, LarkDialect, Matcher, MatcherOptions,
    Options, Source,
};

use crate::support::{VOCABULARY, check, matcher, scaled, takes, token, tokens, walk};

fn llguidance(source: &str) -> Grammar {
    Grammar::lark_in(source, LarkDialect::Llguidance, &JsonSchemaOptions::default()).unwrap()
}

fn warnings(grammar: &Grammar) -> Vec<String> {
    grammar.warnings().iter().map(ToString::to_string).collect()
}

#[test]
fn grammars_accept_and_reject() {
    let cases: &[(&str, &[&str], &[&str])] = &[
        ("start: /<|<=/", &["<", "<="], &["="]),
        (r"start: /^\d\p{Lu}$/ /[[:lower:]]/", &["٣Éa"], &["1aa"]),
        (r#"start: "\/\u00e9\x21" "k"i"#, &["/é!K"], &["\\/é!k", "/é!\u{212A}"]),
        ("start: A\nA: /[a-c]+/ & ~(/.*/ \"b\" /.*/) | \"b\"", &["aca", "b"], &["abc"]),
        ("start: my-rule\nmy-rule: MY-WORD -> alias\nMY-WORD: \"a\"~2", &["aa"], &["a"]),
        (r#"start: %regex {"substring_words": "to be, or not"}"#, &["be, or", " ", ""], &["e, or"]),
        (r#"start: "<" %regex {"substring_chars": "水aé"} ">""#, &["<aé>"], &["<水é>"]),
        (
            r#"start: %json {"type": "array", "x-guidance": {"whitespace_flexible": false}}"#,
            &["[1,2]"],
            &["[1, 2]"],
        ),
        // No terminal ends where another that is expected could go on.
        ("start: \"if\" N | N \"=\"\nN: /[a-z]+/\n%ignore \" \"", &["if x", "ifx ="], &["ifx"]),
        // Ignored text stands only between terminals, or where one may still come.
        ("start: \"a\" \"b\"?\n%ignore \" \"", &["a b", "a "], &[" a", "ab "]),
        ("start: \"(\" start? \")\"\n%ignore \" \"", &["( ( ) )"], &["() "]),
        ("%llguidance {\"allow_initial_skip\": true}\nstart: \"a\"\n%ignore \" \"", &[" a"], &[]),
        (
            "%llguidance {\"ignore_once\": true}\nstart: \"a\" \"b\"\n%ignore / {1,2}/",
            &["a  b"],
            &["a   b"],
        ),
        (
            "start: \"a\" %lark {\n start: \"b\" \"c\"\n %ignore \"_\"\n} \"d\"\n%ignore \" \"",
            &["a b_c d"],
            &["ab cd", "abc_d"],
        ),
        ("start: a \"!\"\na[suffix=/;+x|\\./]: /[a-z;]*/", &["a;;x!", ".!"], &["a;xb.!"]),
        ("start: a \"\\nb\"\na[stop=\"\\n\"]: /(?s:.*)/", &["a\nb", "\nb"], &["a\n\nb"]),
        (
            "start: rest::0\nrest::_: \"\" %if is_ones([0:2])\n\
             | \"a\" rest::set_bit(0) %if bit_clear(0)\n| \"b\" rest::set_bit(1) %if bit_clear(1)",
            &["ab", "ba"],
            &["a", "aa", "aba"],
        ),
        (
            "start: n::0x0\nn::_: \"a\" n::incr([0:2]) %if lt([0:2], 3)\n\
             | \"b\" n::decr([0:2]) %if not(is_zeros(_)) | \"\" %if and(true, bit_count_eq(_, 0))",
            &["", "aaabbb", "abab"],
            &["aaaabbbb", "ba", "aab"],
        ),
    ];
    for (source, accepted, rejected) in cases {
        let grammar = llguidance(source);
        check(&grammar, accepted, rejected);
        for seed in 0..5 {
            check(&grammar, &[&walk(&grammar, 14, &mut fastrand::Rng::with_seed(seed))], &[]);
        }
    }
}

#[test]
fn a_lazy_rule_ends_free_text_however_the_rules_repeat_it() {
    let ways = [
        "start: call* TEXT",
        "start: calls TEXT\ncalls: calls call |",
        "start: calls TEXT\ncalls: call calls |",
        "start: calls TEXT\ncalls[capture]: call*",
        "start: call start | TEXT",
    ];
    for start in ways {
        let rest = "call: head /[0-9]/ \">\"\nhead[lazy]: TEXT \"<f\"\nTEXT: /(.|\\n)*/";
        let grammar = Grammar::lark(&format!("{start}\n{rest}")).unwrap();
        check(&grammar, &["a <", "a<f1>b<f2>c"], &["a<fx", "<f1>a<fx"]);
    }
}

#[test]
fn substrings_are_the_runs_of_their_chunks() {
    let mut texts = vec![String::new()];
    for index in 0..126 {
        texts.extend(["a", "b"].map(|letter| texts[index].clone() + letter));
    }
    for seed in 0..scaled(30) {
        let mut random = fastrand::Rng::with_seed(seed);
        let chunks = Vec::from_iter((0..9).map(|_| ["a", "b", "ab", "", "bba"][random.usize(..5)]));
        let runs = Vec::from_iter((0..9).flat_map(|a| (a..=9).map(move |b| a..b)));
        let runs = Vec::from_iter(runs.into_iter().map(|run| chunks[run].concat()));
        // Alone it is a suffix automaton, and in a larger terminal an expression.
        for more in ["", "& /[ab]*/"] {
            let grammar = llguidance(&format!(
                "start: A\nA: %regex {{\"substring_chunks\": {chunks:?}}} {more}"
            ));
            for text in &texts {
                let is_taken = grammar.check(text.as_bytes()).unwrap().is_none();
                assert_eq!(is_taken, runs.contains(text), "{text:?} in {chunks:?} {more}");
            }
        }
    }
}

#[test]
fn a_long_text_can_be_quoted() {
    let text = String::from_iter((0..5_000).map(|n| format!("w{} ", n * n % 1009)));
    let grammar = llguidance(&format!("start: %regex {{\"substring_words\": \"{text}\"}}"));
    check(&grammar, &["w4 w9 w16"], &["w4 w16", "4 w9"]);
}

#[test]
fn max_tokens_ends_a_terminal_by_its_shortest_way() {
    let grammar = llguidance("start: text \"yes\"\ntext[max_tokens=2, suffix=\">\"]: /[a-c]*/");
    assert!(takes(&grammar, "ab|abc|>|yes") && takes(&grammar, "a|>y|e|s"));
    assert!(!takes(&grammar, "ab|abc|a|>|yes"));
}

#[test]
fn other_grammars_are_supplied_by_name() {
    let options = JsonSchemaOptions::default()
        .resource("count", r#"{"type": "integer"}"#)
        .resource("list", "start: \"[\" (@count | @list) \"]\"");
    let grammar = Grammar::lark_with_options("start: \"=\" @list", &options).unwrap();
    check(&grammar, &["=[[12]]"], &["=[x]"]);

    let options = options.resource("a/b.lark", "A: \"a\"\nB: (").resource("c", "%import c.C");
    let message = |source| Grammar::lark_with_options(source, &options).unwrap_err().to_string();
    assert!(message("\n%import a.b.A").starts_with("line 2, column 9: in `a.b`, line 2, column 5"));
    assert!(message("%import c.C").contains("`c` imports itself"));
}

fn captures(matcher: &Matcher) -> Vec<String> {
    let captures = matcher.captures().unwrap().into_iter();
    captures.map(|capture| format!("{}={}", capture.name(), capture.text())).collect()
}

fn after(grammar: &Grammar, text: &str) -> Matcher {
    let mut matcher = matcher(grammar);
    assert!(tokens(text).into_iter().all(|token| matcher.accept_token(token).unwrap()));
    matcher
}

#[test]
fn captures_follow_forks_and_rollbacks() {
    let grammar = llguidance(
        "start: entry+\nentry[capture]: key value\nvalue[capture=\"v\"]: %json {\"const\": true}\n\
         key[capture, suffix=/<|>/, stop_capture=\"sign\"]: /[a-cé]*/",
    );
    let mut matcher = after(&grammar, "é|ab|<|true|>|true|<end>");
    let first = ["key=éab", "sign=<", "v=true", "entry=éab<true"];
    assert_eq!(captures(&matcher), [first, ["key=", "sign=>", "v=true", "entry=>true"]].concat());
    assert_eq!(matcher.captures().unwrap()[2].range(), 5..9);
    let whole = matcher.fork();
    matcher.rollback(4).unwrap();
    assert_eq!(captures(&matcher), first[..2]);
    assert_eq!(captures(&whole).len(), 8);
}

#[test]
fn captures_see_tokens_limits_and_prefixes() {
    let grammar =
        llguidance("start: a b\na[capture, max_tokens=2]: /.*/\nb[capture]: /.*/ </think>");
    assert_eq!(captures(&after(&grammar, "ab|c|aa|</think>")), ["a=abc", "b=aa</think>"]);

    let inner = llguidance("start: word\nword[capture]: /b+c/");
    let whole = Grammar::sequence([&inner, &Grammar::literal("!").unwrap()]).unwrap();
    let options = MatcherOptions::default().prefix(*b"a");
    let mut matcher = Matcher::with_options(&VOCABULARY, &whole, &options).unwrap();
    assert!(matcher.accept_token(token("abc")).unwrap());
    assert_eq!(captures(&matcher), ["word=bc"]);
}

#[test]
fn without_a_dialect_the_syntax_decides() {
    // Only llguidance matches all of `<=`.
    let is_llguidance = |rest: &str| {
        let grammar = Grammar::lark(&format!("start: /<|<=/\n{rest}")).unwrap();
        grammar.check(b"<=").unwrap().is_none()
    };
    for rest in ["%llguidance {}", "a[lazy]: /a/", "a-b: \"a\"", r"A: /\pL/", "a: <think>"] {
        assert!(is_llguidance(rest), "{rest}");
    }
    for rest in ["", "A: /a(?!b)/", "A.2: \"a\"", "A: /a+?/\na: <think>", r#"A: "\d""#] {
        assert!(!is_llguidance(rest), "{rest}");
    }
}

#[test]
fn terminals_that_the_dialects_read_differently_are_named() {
    let source = "start: OP /[0-9]+|x/ \"\\/\"\nOP: /<|<=/\nWORD: \"a\" | \"ab\"";
    let found = warnings(&Grammar::lark(source).unwrap());
    assert_eq!(found.len(), 2, "{found:?}");
    assert!(found[0].starts_with(r#"start: lark and llguidance read `"\/"` differently"#));
    assert!(found[1].contains(r#"`OP` differently: only llguidance matches all of "<=""#));
    assert_eq!(warnings(&llguidance(source)), [""; 0]);
}

#[test]
fn a_request_names_its_dialect_or_takes_its_hosts() {
    let compile = |source: &str, dialect: Option<&str>| {
        let mut options = Options::default();
        dialect.into_iter().for_each(|dialect| options.set("dialect", dialect).unwrap());
        options.default_lark_dialect(LarkDialect::Llguidance);
        Constraint { source: Source::Lark(source.into()), options }.compile()
    };
    check(&compile("start: /a|ab/", None).unwrap(), &["ab"], &[]);
    check(&compile("start: /a|ab/", Some("lark")).unwrap(), &[], &["ab"]);
    let only_larks = compile("start: /(?!no)[a-z]+/", None).unwrap();
    check(&only_larks, &["yes"], &["not"]);
    assert!(warnings(&only_larks)[0].ends_with("so it is read as lark reads it"));
    let error = compile("start: a\na[lazy]: /a/", Some("lark")).unwrap_err();
    assert_eq!(error.message(), "line 2, column 2: lark's dialect does not have a rule's options");
}

#[test]
fn what_is_not_kept_to_is_warned_of() {
    let cases = [
        ("start: a \"b\"\na[stop=\"!\"]: /.*/", "a: the text of `stop` stays in the output"),
        ("start: a\na[temperature=0.5]: /.*/", "a: `temperature` is ignored"),
        ("start: /[a-z]+/ END?\nEND: \"end\"", "END: no output can hold this"),
        (
            r#"start: %json {"type": "object", "x-guidance": {"key_separator": ": "}}"#,
            "start: `key_separator` in",
        ),
        ("start: /<.*?>/", "start: the grammar has a lazy repeat"),
    ];
    for (source, expected) in cases {
        let found = warnings(&llguidance(source));
        assert!(found.len() == 1 && found[0].starts_with(expected), "{found:?}");
    }
}

#[test]
fn errors_give_place_and_cause() {
    let subsets: String = (0..40)
        .map(|bit| format!("| \"{bit},\" s::set_bit({bit}) %if bit_clear({bit})\n"))
        .collect();
    let doubling: String = (0..40).map(|n| format!("T{n}: T{0} T{0}\n", n + 1)).collect();
    let cases = [
        ("start: a\na[lasy]: /a/", ErrorKind::Syntax, "line 2, column 3: there is no such option"),
        ("start: a\na[max_tokens=5]: %json {}", ErrorKind::Unsupported, "hold only for a terminal"),
        ("start: a\na[lazy]: /a(?=b)/", ErrorKind::Unsupported, "has no lookaround"),
        ("start: a\na::_: \"a\"", ErrorKind::Invalid, "`a` takes a value"),
        ("start: \"a\" %if bit_set(0)", ErrorKind::Invalid, "`start` has no parameter"),
        ("start: a::set_bit(64)", ErrorKind::Invalid, "expected a number up to 63"),
        ("start: %regex {\"words\": \"a\"}", ErrorKind::Invalid, "`%regex` takes one field"),
        (
            "%llguidance {\"allow_invalid_utf8\": true}",
            ErrorKind::Unsupported,
            "cannot be enforced",
        ),
        ("%llguidance {}\nstart: /.+/ \"a\"", ErrorKind::Unsatisfiable, "can produce nothing"),
        (&format!("start: s::0\ns::_: \"\"\n{subsets}"), ErrorKind::Limit, ""),
        (&format!("%llguidance {{}}\nstart: T0\n{doubling}T40: \"a\""), ErrorKind::Limit, ""),
        (&format!("start: {}\"a\"", "~".repeat(10_000)), ErrorKind::Limit, "nests"),
        (&"start: %lark {\n".repeat(10_000), ErrorKind::Limit, "nests"),
    ];
    for (source, kind, message) in cases {
        let error = Grammar::lark(source).unwrap_err();
        assert!(error.kind() == kind && error.message().contains(message), "{error}");
    }
}
