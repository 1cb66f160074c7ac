//! Hostile grammars and outputs get an answer or a typed refusal, on a test thread's small stack.

use maskwright::{ErrorKind, Grammar, JsonSchemaOptions, Limits, Matcher, Result, Thinking};
use maskwright::{MatcherOptions, ToolChoice, ToolFormat, ToolOptions};
use serde_json::{Value, json};

use crate::support::{VOCABULARY, allowed, matcher, token, tokens};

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
fn a_mask_through_a_long_chain_of_first_rules_needs_no_stack() {
    // Each rule starts with the next, and all but the first have a second user.
    let rule = |n| format!("r{n} ::= r{m} \"a\" | s{n}\ns{n} ::= r{m} \"b\" root\n", m = n + 1);
    let chain: String = (0..5000).map(rule).collect();
    let grammar = Grammar::gbnf(&format!("root ::= r0\n{chain}r5000 ::= \"c\" root?")).unwrap();
    assert_eq!(allowed(&mut matcher(&grammar)), tokens("c|ca|ccc"));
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
fn deep_compositions_are_refused() {
    let wrappers: [fn(&Grammar) -> Result<Grammar>; 4] = [
        |inner| Grammar::sequence([inner]),
        |inner| Grammar::alternatives([inner, inner]),
        |inner| inner.repeat(0, Some(1)),
        |inner| Grammar::think(&Thinking::default().markers("a", "b"), inner),
    ];
    let limits = Limits::default().nesting(40);
    for wrap in wrappers {
        let nest = |depth| {
            let innermost = Grammar::gbnf_with_limits(r#"root ::= "a""#, &limits).unwrap();
            (0..depth).try_fold(innermost, |inner, _| wrap(&inner))
        };
        assert!(!allowed(&mut matcher(&nest(40).unwrap())).is_empty());
        assert_eq!(nest(DEEP).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn ambiguous_grammars_fail_closed_and_roll_back() {
    let gbnf = |source, step_work| {
        Grammar::gbnf_with_limits(source, &Limits::default().step_work(step_work)).unwrap()
    };
    let any_value = Grammar::json_schema("true", &JsonSchemaOptions::default()).unwrap();
    let cases = [
        (gbnf(r#"root ::= root root root | root root | "a" | "a" root "b""#, 20_000), "a"),
        // These take little work for each step, but keep one more reading after each.
        (gbnf(r#"root ::= "a" root "a" | "a" |"#, 100_000), "a"),
        (gbnf(r#"root ::= "(" root? ")"?"#, 100_000), "("),
        (Grammar::sequence([&gbnf("root ::= .*", 100_000), &any_value]).unwrap(), "["),
    ];
    for (index, (grammar, text)) in cases.iter().enumerate() {
        let (mut matcher, mut fresh) = (matcher(grammar), matcher(grammar));
        let accept = |_| matcher.accept_token(token(text)).inspect(|&taken| assert!(taken)).err();
        let failure = (0..2000).map(accept).enumerate().find_map(|(n, error)| Some((n, error?)));
        let (count, error) = failure.unwrap_or_else(|| panic!("case {index} meets no limit"));
        assert_eq!(error.kind(), ErrorKind::Limit);
        matcher.rollback(count - 2).unwrap();
        assert!((0..2).all(|_| fresh.accept_token(token(text)).unwrap()));
        assert_eq!(allowed(&mut matcher), allowed(&mut fresh), "case {index}");
    }
}

#[test]
fn a_mask_is_right_or_empty_under_any_limit() {
    let (source, mut failures) = (r#"root ::= "(" !<pad> (root | [a-c]+ root?)* ")""#, 0);
    let roomy = Grammar::gbnf(source).unwrap();
    for step_work in 1..200 {
        let limits = Limits::default().step_work(step_work);
        let grammar = Grammar::gbnf_with_limits(source, &limits).unwrap();
        let Ok(mut tight) = Matcher::new(&VOCABULARY, &grammar) else { continue };
        let mut reference = matcher(&roomy);
        for (count, token) in tokens("(|yes|ab|(|no|)").into_iter().enumerate() {
            let (filled, row) = fill(&mut tight);
            if let Err(error) = filled {
                assert_eq!((error.kind(), row.iter().max()), (ErrorKind::Limit, Some(&0)));
                if count > 0 {
                    failures += 1;
                    tight.rollback(count).unwrap();
                    assert_eq!(fill(&mut tight), fill(&mut matcher(&roomy)));
                }
                break;
            }
            assert_eq!(row, fill(&mut reference).1);
            let Ok(is_taken) = tight.accept_token(token) else { break };
            assert!(is_taken && reference.accept_token(token).unwrap());
        }
    }
    assert!(failures > 0);
}

#[test]
fn no_verdict_depends_on_what_other_matchers_did() {
    let source = r#"root ::= root root | "(" root ")" | [a-c]+ | root "," root"#;
    let output = tokens("(|ab|,|(|a|abc|)|(|c|,|a|)|)|aa");
    // Each step's mask and verdict, far from the limit on tokens and near it.
    let verdicts = |grammar: &Grammar, output: &[u32]| {
        [1000, 16].map(|max_tokens| -> Vec<_> {
            let options = MatcherOptions::default().max_tokens(max_tokens);
            let Ok(mut matcher) = Matcher::with_options(&VOCABULARY, grammar, &options) else {
                return Vec::new();
            };
            output.iter().map(|&token| (fill(&mut matcher), matcher.accept_token(token))).collect()
        })
    };
    let mut failures = Vec::new();
    for step_work in std::iter::successors(Some(10), |work| Some(work + work / 4)).take(24) {
        let limits = Limits::default().step_work(step_work);
        let [cold, warm] = [(); 2].map(|()| Grammar::gbnf_with_limits(source, &limits).unwrap());
        let expected = verdicts(&cold, &output);
        assert_eq!(verdicts(&cold, &output), expected, "a retry with {step_work}");
        for skipped in (1..output.len()).rev() {
            verdicts(&warm, &output[skipped..]);
        }
        assert_eq!(verdicts(&warm, &output), expected, "after others with {step_work}");
        let failed =
            expected[0].iter().filter(|((filled, _), taken)| filled.is_err() || taken.is_err());
        failures.push(failed.count());
    }
    // The limits run from those that bite to those that do not.
    assert!(failures.iter().any(|&count| count > 0) && failures.last() == Some(&0), "{failures:?}");
}

fn fill(matcher: &mut Matcher) -> (Result<()>, Vec<u32>) {
    let mut row = vec![u32::MAX; VOCABULARY.mask_words()];
    (matcher.fill_bitmask(&mut row), row)
}

#[test]
fn a_step_in_a_long_unambiguous_output_takes_no_more_work() {
    let cases = [
        (r#"root ::= "[" (root | "a") ("," root)* "]""#, "["),
        (r#"root ::= root "a" | "(" root ")" |"#, "a"),
        (r#"root ::= "a" root | "(" root ")" |"#, "a"),
        (r#"root ::= ("(" root ")")*"#, "(|)"),
    ];
    for (source, repeated) in cases {
        let limits = Limits::default().step_work(1000);
        let grammar = Grammar::gbnf_with_limits(source, &limits).unwrap();
        let (mut matcher, mut row) = (matcher(&grammar), vec![0; VOCABULARY.mask_words()]);
        for token in tokens(repeated).into_iter().cycle().take(10_000) {
            matcher.fill_bitmask(&mut row).unwrap();
            assert!(matcher.accept_token(token).unwrap());
        }
    }
}

fn tools(count: usize, schema: &Value, limits: Limits) -> Result<Grammar> {
    let tools = (0..count).map(|n| json!({"name": format!("t{n}"), "parameters": schema}));
    let options = ToolOptions::new(ToolFormat::preset("llama3")?).choice(ToolChoice::Required);
    let options = options.schema(JsonSchemaOptions::default().limits(limits));
    Grammar::tools(&Value::from_iter(tools).to_string(), &options)
}

/// The least amount that `suffices`, to within a quarter.
fn least(suffices: impl Fn(usize) -> bool) -> usize {
    let amounts = std::iter::successors(Some(100), |amount| Some(amount + amount / 4));
    amounts.take(60).find(|&amount| suffices(amount)).unwrap()
}

#[test]
fn the_work_for_tools_grows_linearly() {
    let schema = json!({"properties": {"a": {"type": "integer"}}, "required": ["a"]});
    let calls = |count, work| -> Result<bool> {
        let grammar = tools(count, &schema, Limits::default().compile_work(work).step_work(work))?;
        let (mut matcher, mut row) = (matcher(&grammar), vec![0; VOCABULARY.mask_words()]);
        for byte in br#"{"name": "t42", "parameters": {"a": 1}}"# {
            matcher.fill_bitmask(&mut row)?;
            matcher.accept_token((*byte).into())?;
        }
        Ok(matcher.is_complete())
    };
    let for_a_hundred = least(|work| calls(100, work).is_ok());
    assert_eq!(calls(1000, 12 * for_a_hundred), Ok(true));
}

#[test]
fn costly_members_share_one_limit_on_work() {
    let branches = (0..6).map(|n| json!({"properties": {format!("k{n}"): {"const": n}}}));
    let schema = json!({"type": "object", "oneOf": Value::from_iter(branches)});
    let for_one = least(|work| tools(1, &schema, Limits::default().compile_work(work)).is_ok());
    let limits = Limits::default().compile_work(20 * for_one);
    let options = JsonSchemaOptions::default().limits(limits);
    let tag = |count| {
        let elements = vec![json!({"type": "json_schema", "json_schema": schema}); count];
        let tag = json!({"format": {"type": "sequence", "elements": elements}});
        Grammar::structural_tag(&tag.to_string(), &options)
    };
    let lark = |count| {
        let titled = |n| format!(r#"%json {{"title": "{n}", "allOf": [{schema}]}} "#);
        let members: String = (0..count).map(titled).collect();
        Grammar::lark_with_options(&format!("start: {members}"), &options)
    };
    for compile in [&tag as &dyn Fn(usize) -> _, &lark, &|count| tools(count, &schema, limits)] {
        assert!(compile(2).is_ok());
        let error = compile(200).unwrap_err();
        assert!(error.message().ends_with("too much work to compile"), "{error}");
    }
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
