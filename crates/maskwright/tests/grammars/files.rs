//! A source with a byte-order mark, CRLF and blank lines means what a clean one does.

use maskwright::{Grammar, Result, ToolFormat, ToolOptions};

use crate::support::check;

type Compile = fn(&str) -> Result<Grammar>;

const TAG: Compile = |text| Grammar::structural_tag(text, &Default::default());
const TOOLS: Compile =
    |text| Grammar::tools(text, &ToolOptions::new(ToolFormat::preset("llama3")?));
const FORMAT: Compile =
    |text| Grammar::tools(r#"[{"name": "é"}]"#, &ToolOptions::new(ToolFormat::from_json(text)?));

fn as_saved(text: &str) -> String {
    format!("\u{FEFF}{}\r\n\r\n", text.replace('\n', "\r\n"))
}

#[test]
fn the_language_is_the_same() {
    let cases: [(Compile, &str, &str, &str); 8] = [
        (Grammar::gbnf, "# é\n\nroot ::= \"a\nb\" (\n\"é\" |\n\"c\")", "a\nbé", "a\r\nbé"),
        (Grammar::gbnf, "root ::= [a\n]+ \"\\r\\n\"", "a\n\r\n", "a\r\r\n"),
        (Grammar::lark, "start: \"a\" \\\n \"é\" // é\n\n | \"b\"", "aé", "a"),
        (Grammar::lark, "start: /a # one\n [b\n] \\\n/x", "a\n\n", "a\r\n"),
        (Grammar::lark, "start: %json {\n\"const\": \"é\"\n}\n%ignore \" \"", " \"é\"", "\"e\""),
        (TAG, "{\"format\":\n{\"type\": \"const_string\",\n\"value\": \"é\"}}", "é", "e"),
        (TOOLS, "[\n{\"name\": \"é\"}\n]", r#"{"name": "é", "parameters": {}}"#, r#"{"name": "e"#),
        (FORMAT, "{\"triggers\": [\"<\"],\n\"call\": \"<$name>$arguments\"}", "<é>{}", "<e>{}"),
    ];
    for (compile, source, accepted, rejected) in cases {
        for source in [source.to_owned(), as_saved(source)] {
            check(&compile(&source).unwrap(), &[accepted], &[rejected]);
        }
    }
}

#[test]
fn errors_are_the_same() {
    let cases: [(Compile, &str); 6] = [
        (Grammar::gbnf, "root ::= a\n\nb ::= \"b\""),
        (Grammar::gbnf, "root ::= \"a\"\ngröße ::= \"b\""),
        (Grammar::lark, "start: \"é\" b\na: \"a\""),
        (Grammar::lark, "start: a\na \n: \"a\""),
        (Grammar::lark, "start: a\n\na: %json {\n\"type\": \"text\"}"),
        (TOOLS, "[\n{\"name\": \"é\",\n\"parameters\": {\"required\": 1}}]"),
    ];
    for (compile, source) in cases {
        let [clean, saved] = [source, &as_saved(source)].map(|text| compile(text).unwrap_err());
        assert_eq!((saved.message(), saved.pointer()), (clean.message(), clean.pointer()));
    }
}
