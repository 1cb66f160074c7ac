//! Structural tags, in both forms.

use fastrand::Rng;
use maskwright::{ErrorKind, Grammar, Result};
use serde_json::{Value, json};

use crate::support::{check, takes, token, walk};

fn compile(format: Value) -> Result<Grammar> {
    let tag = json!({"type": "structural_tag", "format": format});
    Grammar::structural_tag(&tag.to_string(), &Default::default())
}

fn text(value: &str) -> Value {
    json!({"type": "const_string", "value": value})
}

fn tag(begin: Value, content: Value, end: Value) -> Value {
    json!({"type": "tag", "begin": begin, "content": content, "end": end})
}

fn with(mut node: Value, flags: &[&str]) -> Value {
    flags.iter().for_each(|&flag| node[flag] = true.into());
    node
}

#[test]
fn the_older_form_has_structures_and_triggers() {
    let tag = json!({"triggers": ["<f"], "structures": [
        {"begin": "<f>", "schema": {"type": "integer"}, "end": "</f>"},
        {"begin": "<ff>", "schema": r#"{"type": "array"}"#, "end": ""},
        {"begin": "<fff>", "schema": null, "end": ";"},
    ]});
    let grammar =
        |tag: Value| Grammar::structural_tag(&tag.to_string(), &Default::default()).unwrap();
    check(
        &grammar(tag.clone()),
        &["", "a<<f>1</f>b<ff>[]<fff>{};c"],
        &["<f>[]</f>", "<f", "<fa", "<f>1"],
    );
    assert!(takes(&grammar(tag.clone()), "<f|f|>|[|]a|b"));
    check(&grammar(with(tag, &["at_least_one"])), &["<f>1</f>a"], &["", "a"]);
}

#[test]
fn each_node_has_its_language() {
    let digit = tag("<f>".into(), json!({"type": "regex", "pattern": r"\d"}), ";".into());
    let triggered =
        json!({"type": "triggered_tags", "triggers": ["<f"], "tags": [digit], "excludes": ["no"]});
    let separated = json!({"type": "tags_with_separator", "tags": [digit], "separator": ","});
    let object = json!({"properties": {"a": {}, "b": {}}});
    let cases: [(Value, &[&str], &[&str]); 15] = [
        (
            json!({"type": "sequence", "elements": [text("a"), {"type": "or", "elements": [text("b"), text("")]}]}),
            &["a", "ab"],
            &["b"],
        ),
        (
            json!({"type": "optional", "content": {"type": "plus", "content": text("ab")}}),
            &["", "abab"],
            &["aba"],
        ),
        (
            json!({"type": "repeat", "min": 2, "max": -1, "content": text("a")}),
            &["aa", "aaaa"],
            &["a"],
        ),
        (
            json!({"type": "star", "content": {"type": "grammar", "grammar": "root ::= \"(\" root? \")\""}}),
            &["(())()"],
            &["(()"],
        ),
        (
            json!({"type": "grammar", "syntax": "lark", "grammar": "start: \"a\"~2"}),
            &["aa"],
            &["a"],
        ),
        (
            json!({"type": "any_text", "excludes": ["ab"], "max_chars": 3}),
            &["", "éba"],
            &["ab", "aaaa"],
        ),
        (
            tag("<".into(), json!({"type": "any_text"}), json!([">", "!"])),
            &["<a>", "<!"],
            &["<a>b>", "<!>"],
        ),
        (
            json!({"type": "json_schema", "json_schema": object, "any_order": true, "max_whitespace_cnt": 1}),
            &[r#"{"b": 1,"a":2}"#],
            &[r#"{"b":  1}"#],
        ),
        (triggered.clone(), &["", "a<f>1;b<f>2;c"], &["<f>a;", "no", "<f"]),
        (with(triggered.clone(), &["at_least_one"]), &["<f>1;a<f>2;"], &["", "a<f>1;"]),
        (with(triggered, &["stop_after_first"]), &["a", "a<f>1;"], &["<f>1;a"]),
        (separated.clone(), &["", "<f>1;,<f>2;"], &["<f>1;<f>2;", "a"]),
        (with(separated, &["at_least_one", "stop_after_first"]), &["<f>1;"], &["", "<f>1;,<f>2;"]),
        (json!({"type": "dispatch", "rules": [["aa", text("!")]]}), &["baa!aa!a"], &["aaa!", "aa"]),
        (
            json!({"type": "dispatch", "rules": [["a", text("!")]], "loop": false}),
            &["b", "ba!"],
            &["a!b"],
        ),
    ];
    for (format, accepted, rejected) in cases {
        let grammar = compile(format).unwrap();
        assert_eq!(grammar.warnings(), []);
        check(&grammar, accepted, rejected);
        for seed in 0..5 {
            check(&grammar, &[&walk(&grammar, 12, &mut Rng::with_seed(seed))], &[]);
        }
    }
}

#[test]
fn token_nodes_match_whole_tokens() {
    let named = |name: &str| json!({"type": "token", "token": name});
    let thought =
        tag(named("<think>"), json!({"type": "any_tokens", "max_tokens": 2}), named("</think>"));
    let cases = [
        (thought.clone(), "<think>|abc|<pad>|</think>", "<think>|a|b|c|</think>"),
        (thought.clone(), "<think>|</think>", "<think>|</think>|</think>"),
        (json!({"type": "exclude_token", "exclude_tokens": [token("a"), "b"]}), "ab", "b"),
        (json!({"type": "any_text", "max_tokens": 2}), "abc|abc", "a|b|c"),
        (
            json!({"type": "token_triggered_tags", "trigger_tokens": ["<think>"], "tags": [thought]}),
            "a|<think>|b|</think>|<pad>",
            "a|<think>|b",
        ),
        (
            json!({"type": "token_dispatch", "rules": [["ab", text("!")]], "exclude_tokens": ["c"]}),
            "a|b|ab|!|abc",
            "ab|a",
        ),
    ];
    for (format, accepted, rejected) in cases {
        let grammar = compile(format).unwrap();
        assert!(takes(&grammar, accepted) && !takes(&grammar, rejected), "{accepted}");
    }
}

#[test]
fn xml_parameters_hold_raw_strings_and_json() {
    let schema = json!({"type": "object", "required": ["a/b"], "$defs": {"unit": {"enum": ["cm", "in", 0]}}, "properties": {
        "a/b": {"type": "string"},
        "code": {"type": "string", "pattern": "^[a-z\n]+$", "minLength": 2},
        "list": {"type": "array"},
        "unit": {"$ref": "#/$defs/unit"},
    }});
    let grammar = compile(json!({"type": "qwen_xml_parameter", "json_schema": schema})).unwrap();
    let first = "<parameter=a/b>\n\"<x>\n</parameter>";
    let second = |(key, value)| format!("{first}\n<parameter={key}>{value}</parameter>");
    let accepted = [("code", "\nab\n"), ("list", "[1]"), ("unit", "cm"), ("unit", "0")].map(second);
    let rejected = [("code", "\na"), ("list", "a"), ("unit", "\"cm\""), ("a/b", "1")].map(second);
    check(&grammar, &accepted.each_ref().map(|t| &**t), &rejected.each_ref().map(|t| &**t));
    check(&grammar, &[first], &[""]);

    let grammar =
        compile(json!({"type": "json_schema", "style": "deepseek_xml", "json_schema": schema}))
            .unwrap();
    let parameter = |key, is_string, value| {
        format!(
            "<｜DSML｜parameter name=\"{key}\" string=\"{is_string}\">{value}</｜DSML｜parameter>\n"
        )
    };
    let with_unit =
        |is_string, value| parameter("a/b", true, "") + &parameter("unit", is_string, value);
    check(
        &grammar,
        &[&with_unit(true, "cm"), &with_unit(false, "0")],
        &[&with_unit(true, "0"), &with_unit(true, "\ncm")],
    );

    let counted =
        json!({"type": "json_schema", "style": "glm_xml", "json_schema": {"minProperties": 1}});
    check(&compile(counted).unwrap(), &["<arg_key>a</arg_key>\n<arg_value></arg_value>"], &[""]);
}

#[test]
fn every_keyword_and_option_holds_in_a_style() {
    let styled = |style: &str, schema: &Value, options: Value| {
        let mut node = json!({"type": "json_schema", "style": style, "json_schema": schema});
        node.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        compile(node).unwrap()
    };
    let (a, b) = ("<parameter=a>1</parameter>", "<parameter=b>\n2\n</parameter>");
    let both = json!({"properties": {"a": {"type": "integer"}, "b": {}}, "required": ["a", "b"]});
    let referred = json!({"$ref": "#/$defs/both", "$defs": {"both": both}, "x-origin": "mcp"});
    check(
        &styled("qwen_xml", &referred, json!({})),
        &[&format!("{a}\n{b}")],
        &[&format!("{b}{a}"), a],
    );
    check(&styled("qwen_xml", &both, json!({"any_order": true})), &[&format!("{b}{a}")], &[b]);

    let either = json!({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]});
    check(&styled("qwen_xml", &either, json!({})), &[a, b], &["", &format!("{a}{b}")]);
    let counts = json!({"additionalProperties": {"type": "integer"}});
    check(&styled("qwen_xml", &counts, json!({})), &["", "\n", a], &[&a.replace('1', "x")]);

    let word = json!({"type": "string", "maxLength": 3});
    check(
        &styled("kimi_k3_xml", &word, json!({"excludes": ["no"]})),
        &["", "a\"b"],
        &["abcd", "ano"],
    );
    check(&styled("gemma", &word, json!({})), &["<|\"|>a<|\"|>"], &["a", "\"a\""]);
    let excluding = styled("json", &json!(true), json!({"excludes": ["</c>"]}));
    check(&excluding, &[r#"{"a": ["<\/c>", 1.5]}"#], &[r#"["</c>"]"#, r#"{"</c>": 1}"#]);

    let capped = styled("json", &json!(true), json!({"max_whitespace_cnt": 3}));
    check(&capped, &["[1,\n\n 2]"], &["[1,\n\n  2]"]);

    let list = json!({"properties": {"a": {"type": "array", "items": {"type": "boolean"}}}});
    let item = r#"<cofl:value name="a" type="list"><cofl:value type="json">true</cofl:value></cofl:value>"#;
    check(&styled("cohere_xml", &list, json!({})), &[item], &[&item.replace("json", "raw")]);
    let town = "]<]minimax[>[<town>Graz]<]minimax[>[</town>";
    check(
        &styled("minimax_m3_xml", &json!({}), json!({})),
        &[town],
        &[&town.replace("/town", "/city")],
    );
}

#[test]
fn errors_point_at_the_node() {
    let stray = json!({"type": "triggered_tags", "triggers": ["<a"], "tags": [tag("<b>".into(), text(""), "".into())]});
    let cases = [
        (json!({"type": "anytext"}), ErrorKind::Unsupported, "#/format/type"),
        (json!({"type": "json_schema"}), ErrorKind::Invalid, "#/format"),
        (
            json!({"type": "json_schema", "json_schema": {"minLength": "a"}}),
            ErrorKind::Invalid,
            "#/format/json_schema/minLength",
        ),
        (
            json!({"type": "json_schema", "json_schema": {}, "style": "yaml"}),
            ErrorKind::Unsupported,
            "#/format/style",
        ),
        (
            json!({"type": "plus", "content": {"type": "regex", "pattern": "("}}),
            ErrorKind::Syntax,
            "#/format/content/pattern",
        ),
        (stray, ErrorKind::Invalid, "#/format/tags/0/begin"),
    ];
    for (format, kind, pointer) in cases {
        let error = compile(format).unwrap_err();
        assert_eq!((error.kind(), error.pointer()), (kind, Some(pointer)), "{error}");
    }
    let misspelt = compile(json!({"type": "any_text", "exclude": ["a"]})).unwrap();
    assert_eq!(misspelt.warnings()[0].pointer(), "#/format/exclude");
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: usize| {
        let (open, close) = (
            r#"{"type": "tag", "begin": "(", "end": ")", "content": "#.repeat(depth),
            "}".repeat(depth),
        );
        Grammar::structural_tag(
            &format!(r#"{{"format": {open}{}{close}}}"#, text("")),
            &Default::default(),
        )
    };
    check(&nested(250).unwrap(), &[&("(".repeat(250) + &")".repeat(250))], &["()"]);
    assert_eq!(nested(100_000).unwrap_err().kind(), ErrorKind::Limit);
}
