//! Runs the cases in the text files beside this one. A blank line ends a case, and each line is:
//!
//! | Line | Meaning |
//! |---|---|
//! | `# words` | what the case shows |
//! | `with OPTION` | an option; keys may come in any order unless it is `schema-order` or `relaxed-order` |
//! | `schema JSON` | the schema |
//! | `+ TEXT` | a text that is accepted |
//! | `- TEXT` | a text that is not |
//! | `> PREFIX` | a prefix whose last byte is the first to be refused |
//! | `refused KIND POINTER WORDS` | the error; its pointer is `-` if it has none |
//! | `warns POINTER WORDS` | a warning; there must be no others |
//!
//! In a schema or a text, `␤` is a line feed and `␍` a carriage return.

use maskwright::{Dialect, ExtraKeys, Grammar, JsonSchemaOptions, KeyOrder, Whitespace};

macro_rules! files {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check_file(include_str!(concat!(stringify!($name), ".txt")));
        }
    )*};
}

files!(keywords liveness messages references spelling);

fn check_file(file: &str) {
    let cases = file.split("\n\n");
    let failures = cases.filter_map(|case| Some(format!("{}\n{case}", check(case).err()?)));
    let failures: Vec<String> = failures.collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}

fn check(case: &str) -> Result<(), String> {
    let lines: Vec<(&str, String)> = (case.lines().map(|line| line.split_once(' ').unwrap()))
        .map(|(mark, rest)| (mark, rest.replace('␤', "\n").replace('␍', "\r")))
        .collect();
    let marked = |mark| lines.iter().filter(move |line| line.0 == mark).map(|line| &*line.1);
    let options = marked("with").fold(JsonSchemaOptions::default().key_order(KeyOrder::Any), set);
    let outcome = Grammar::json_schema(marked("schema").next().unwrap(), &options);
    let grammar = match (outcome, marked("refused").next()) {
        (Ok(grammar), None) => grammar,
        (Ok(_), Some(_)) => return Err("it compiles".into()),
        (Err(error), expected) => {
            let found = format!("{:?} {} {error}", error.kind(), error.pointer().unwrap_or("-"));
            let is_expected = expected.is_some_and(|expected| describes(expected, 2, &found));
            return if is_expected { Ok(()) } else { Err(format!("refused {found}")) };
        }
    };
    let warnings = grammar.warnings().iter();
    let warnings: Vec<_> =
        warnings.map(|it| format!("{} {}", it.pointer(), it.message())).collect();
    if warnings.len() != marked("warns").count()
        || !marked("warns").zip(&warnings).all(|(expected, found)| describes(expected, 1, found))
    {
        return Err(format!("it warns {warnings:?}"));
    }
    for (mark, text) in &lines {
        let offset = || grammar.check(text.as_bytes()).unwrap().map(|mismatch| mismatch.offset());
        let holds = match *mark {
            "+" => offset().is_none(),
            "-" => offset().is_some(),
            ">" => offset() == Some(text.len() - 1),
            "#" | "with" | "schema" | "warns" => true,
            _ => false,
        };
        if !holds {
            return Err(format!("`{mark} {text}` is first refused at {:?}", offset()));
        }
    }
    Ok(())
}

/// Whether the first `fields` words are the same, and the rest of `expected` is in `found`.
fn describes(expected: &str, fields: usize, found: &str) -> bool {
    expected.split(' ').take(fields).eq(found.split(' ').take(fields))
        && found.contains(expected.splitn(fields + 1, ' ').nth(fields).unwrap_or(""))
}

fn set(options: JsonSchemaOptions, option: &str) -> JsonSchemaOptions {
    match option.splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["schema-order"] => options.key_order(KeyOrder::Schema),
        ["relaxed-order"] => options.key_order(KeyOrder::Relaxed),
        ["forbid-extra-keys"] => options.extra_keys(ExtraKeys::Forbid),
        ["compact"] => options.whitespace(Whitespace::Compact),
        ["any-whitespace"] => options.whitespace(Whitespace::Any),
        ["max-whitespace", bytes] => options.max_whitespace(bytes.parse().unwrap()),
        ["max-digits", digits] => options.max_digits(digits.parse().unwrap()),
        ["no-formats"] => options.assert_formats(false),
        ["lenient"] => options.lenient(true),
        ["draft4"] => options.dialect(Dialect::Draft4),
        ["draft7"] => options.dialect(Dialect::Draft7),
        ["draft2019"] => options.dialect(Dialect::Draft2019),
        ["openapi"] => options.dialect(Dialect::OpenApi30),
        ["base", uri] => options.base_uri(uri),
        ["resource", uri, text] => options.resource(uri, text),
        _ => panic!("unknown option: {option}"),
    }
}
