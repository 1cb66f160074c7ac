//! A constraint's options and limits are set by name, and reach every kind of source.

use maskwright::{Constraint, ErrorKind, Options, Source};

fn sources() -> [Source; 6] {
    let tag = r#"{"format": {"type": "const_string", "value": "true"}}"#;
    [
        Source::JsonSchema(r#"{"const": true}"#.into()),
        Source::Regex("true|false".into()),
        Source::Choice(vec!["true".into(), "false".into()]),
        Source::Gbnf(r#"root ::= "true""#.into()),
        Source::Lark(r#"start: "true""#.into()),
        Source::StructuralTag(tag.into()),
    ]
}

fn with(name: &str, value: &str) -> Options {
    let mut options = Options::default();
    options.set(name, value).unwrap();
    options
}

#[test]
fn limits_reach_every_kind() {
    for source in sources() {
        let plain = Constraint { source: source.clone(), options: Options::default() };
        assert!(plain.compile().unwrap().check(b"true").unwrap().is_none(), "{source:?}");
        let limited = Constraint { source, options: with("source_bytes", "8") };
        assert_eq!(limited.compile().unwrap_err().kind(), ErrorKind::Limit, "{limited:?}");
    }
}

#[test]
fn every_value_of_every_option_sets_something_of_its_own() {
    let shown = |options: &Options| format!("{options:?}");
    let mut seen = vec![shown(&Options::default())];
    for info in Options::ALL {
        let default = info.default_value();
        if let Some(default) = &default {
            assert_eq!(shown(&with(info.name, default)), seen[0], "{}", info.name);
        }
        let values = if info.values().is_empty() { vec!["7"] } else { info.values() };
        for value in values.into_iter().filter(|value| default.as_deref() != Some(value)) {
            let options = with(info.name, value);
            assert_eq!(options.limits() != Options::default().limits(), info.is_limit);
            assert!(!seen.contains(&shown(&options)), "{} = {value}", info.name);
            seen.push(shown(&options));
        }
    }
}

#[test]
fn a_bad_option_says_what_would_be_right() {
    let error = |name, value| Options::default().set(name, value).unwrap_err().to_string();
    assert!(error("key_ordr", "any").contains("did you mean `key_order`?"));
    assert!(error("whitespace", "none").contains("\"compact\""));
    assert!(error("nesting", "-1").contains("a whole number"));
}

#[test]
fn gbnf_is_told_from_lark_by_its_first_rule() {
    let gbnf = ["root::=\"a\"", "\u{FEFF}# a: b\r\n\r\nmy-rule.x\n  ::= \"a\""];
    let lark = ["start: \"::=\"", "# root ::= a\nstart: \"a\"", "// root ::= a\nstart: \"a\"", ""];
    assert!(gbnf.iter().all(|text| matches!(Source::grammar(*text), Source::Gbnf(_))));
    assert!(lark.iter().all(|text| matches!(Source::grammar(*text), Source::Lark(_))));
}
