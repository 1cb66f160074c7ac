//! `maskwright check`, and the reading of grammars that every command shares.

use crate::Folder;

const SCHEMA: &str = r#"{
  "properties": {
    "größe": {"type": "integer", "maximum": 5},
    "open": {"enum": ["yes", "no"]}
  }
}
"#;
const VALID: &str = "{\n  \"größe\": 3,\n  \"open\": \"no\"\n}\n";
const INVALID: &str = "{\n  \"größe\": 3,\n  \"open\": false\n}\n";

/// A text as editors and shells save it.
fn saved_forms(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [text.into(), text.trim_end().into(), windows.into(), wide]
}

#[test]
fn a_mismatch_has_a_place_however_the_files_are_saved() {
    let folder = Folder::new();
    for index in 0..4 {
        let form = |text| saved_forms(text)[index].clone();
        folder.write("s.json", form(SCHEMA)).write("good", form(VALID)).write("bad", form(INVALID));
        assert_eq!(
            folder.run("check --schema s.json good").expect(0, &[]).stdout,
            "good matches the grammar\n"
        );
        folder.run("check --schema s.json bad").expect(1, &["bad:3:11", "/open", "expected"]);
        folder.write("input", form("12\n")).run("check --regex [0-9]+ -").expect(0, &[]);
        folder.run("check --choice 123 -").expect(1, &["ends too early", "standard input:1:3"]);
    }
}

#[test]
fn grammars_and_tools_are_read_however_they_are_saved() {
    let folder = Folder::new();
    let call = |value| format!(r#"{{"name": "größe", "parameters": {{"x": {value}}}}}"#);
    for (flag, source, good, bad) in [
        ("--gbnf", "root ::= \"(\" root \")\" | leaf\n\nleaf ::= \"é\"\n", "((é))", "((é)]"),
        ("--lark", "start: \"(\" start \")\"\n  | LEAF\n\nLEAF: \"é\"\n", "((é))", "((é)]"),
        (
            "--tool-format llama3 --tools",
            "- name: größe\n\n  parameters: {properties: {x: {type: integer}}}\n",
            &call("1"),
            &call("true"),
        ),
    ] {
        for saved in saved_forms(source) {
            folder.write("input", saved).write("good", good).write("bad", bad);
            folder.run(&format!("check {flag} - good")).expect(0, &[]);
            folder.run(&format!("check {flag} - bad")).expect(1, &["bad:1:", "expected"]);
        }
    }
    folder.write("g.gbnf", "root ::= item\r\nitems ::= \"a\"\r\n");
    folder.run("check --gbnf g.gbnf").expect(2, &["g.gbnf:1:10", "items"]);
}

#[test]
fn spelling_flags_decide_what_matches() {
    let folder = Folder::new();
    folder.write("s.json", SCHEMA).write("input", r#"{"open": "no", "größe": 1, "more": 1}"#);
    folder.run("check --schema s.json - --key-order schema").expect(1, &["--key-order any"]);
    folder.run("check --schema s.json - --key-order any").expect(0, &[]);
    folder.run("check --schema s.json - --key-order any --whitespace compact").expect(1, &[":1:9"]);
    folder.run("check --schema s.json - --key-order any --extra-keys forbid").expect(1, &[]);
    folder.write("s.json", r#"{"format": "date"}"#).write("input", r#""2023-02-29""#);
    folder.run("check --schema s.json -").expect(1, &[":1:11"]);
    folder.run("check --schema s.json - --no-formats").expect(0, &[]);
    folder.run("check --regex a --lenient").expect(2, &["--lenient"]);
}

#[test]
fn a_refusal_quotes_the_schema_and_lenient_lists_what_it_drops() {
    let folder = Folder::new();
    folder.write("s.json", "{\"properties\": {\n  \"code\": {\"pattern\": \"^(.)\\\\1$\"}}}");
    let pointer = "#/properties/code/pattern";
    folder.run("check --schema s.json").expect(2, &["error: ", "s.json:2:", pointer, "help: "]);
    folder.run("check --schema s.json --lenient").expect(0, &["warning: ", pointer]);
    folder.run("check --regex ab(c").expect(2, &["--regex:1:3"]);
}

#[test]
fn references_reach_local_json_and_yaml_files() {
    let folder = Folder::new();
    folder
        .write(
            "api/main.json",
            r#"{"properties": {"open": {"$ref": "../shared%20parts/a.yaml#/open"}}}"#,
        )
        .write("shared parts/a.yaml", "open:\n  $ref: b.yml\n");
    folder.run("check --schema api/main.json").expect(2, &["b.yml"]);
    folder
        .write("shared parts/b.yml", "# YAML 1.1 would read these as Booleans.\nenum: [yes, no]\n");
    folder.write("input", r#"{"open": "no"}"#).run("check --schema api/main.json -").expect(0, &[]);
    folder
        .write("input", r#"{"open": false}"#)
        .run("check --schema api/main.json -")
        .expect(1, &[]);
    folder
        .write("shared parts/b.json", "{\n\n  \"minimum\": \"one\"}")
        .write("shared parts/b.yml", "$ref: b.json");
    folder.run("check --schema api/main.json").expect(2, &["b.json", "#/minimum"]);
    folder.write("remote.json", r#"{"$ref": "https://example.invalid/a.json"}"#);
    folder.run("check --schema remote.json").expect(2, &["https://example.invalid/a.json"]);
}

#[test]
fn a_schema_can_be_a_part_of_an_openapi_file() {
    let folder = Folder::new();
    let api = "openapi: 3.0.3\ncomponents:\n  schemas:\n    Age: {type: integer, nullable: true}\n    \
               Ages: {type: array, items: {$ref: '#/components/schemas/Age'}}\n";
    folder.write("api.yaml", api).write("input", "[1, null]");
    folder.run("check --schema api.yaml#/components/schemas/Ages --openapi -").expect(0, &[]);
    folder.run("check --schema api.yaml#/components/schemas/Ages -").expect(1, &["nullable"]);
    folder.run("check --schema api.yaml#/components/schemas/Agse").expect(2, &["Agse"]);
}

#[test]
fn unreadable_files_name_their_cause() {
    let folder = Folder::new();
    folder.write("empty.json", "\n").write("latin.json", b"{\"const\": \"caf\xe9\"}");
    folder.write("comma.json", "{\"type\": \"null\",\n}").write("tabs.yaml", "a:\n\t- [");
    for (file, cause) in [
        ("none.json", "cannot read none.json"),
        ("empty.json", "is empty"),
        ("latin.json", "latin.json:1:15"),
        ("comma.json", "comma.json:2:1"),
        ("tabs.yaml", "cannot read the YAML"),
    ] {
        folder.run(&format!("check --schema {file}")).expect(2, &[cause]);
    }
    folder.write("input", "{}").run("check --schema - -").expect(2, &["only one argument"]);
}

#[test]
fn files_that_would_exhaust_memory_or_the_stack_are_refused() {
    let folder = Folder::new();
    let level =
        |level: usize| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    let doubling = format!("a0: &a0 [x]\n{}", (1..12).map(level).collect::<String>());
    let repeated = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(10_000));
    for yaml in [doubling, repeated, "[".repeat(100_000), "- ".repeat(100_000)] {
        folder
            .write("s.yaml", yaml)
            .run("check --schema s.yaml")
            .expect(2, &["cannot read the YAML"]);
    }
    let deep = folder.write("s.json", r#"{"not":"#.repeat(100_000)).run("check --schema s.json");
    assert!(deep.expect(2, &["nest"]).stderr.len() < 2000);
    std::fs::File::create(folder.0.path().join("huge")).unwrap().set_len(65 << 20).unwrap();
    folder.run("check --schema huge").expect(2, &["64 MiB"]);

    let keys: String = (0..500).map(|key| format!("  k{key}: *name\n")).collect();
    folder.write("s.yaml", format!("$defs:\n  name: &name {{type: string}}\nproperties:\n{keys}"));
    folder.write("input", r#"{"k499": 1}"#).run("check --schema s.yaml -").expect(1, &["/k499"]);
}

#[test]
fn a_schema_that_would_allow_anything_by_mistake_is_pointed_out() {
    let folder = Folder::new();
    for (schema, phrase) in [
        (r#"{"type": "string", "maxlength": 3}"#, "maxLength"),
        (r#"{"type": "json_schema", "json_schema": {"name": "a", "schema": {}}}"#, "json_schema"),
        (r#"{"name": "a", "parameters": {"type": "object"}}"#, "parameters"),
    ] {
        let said = folder.write("s.json", schema).run("check --schema s.json").stderr;
        assert!(said.contains(phrase), "{said}");
    }
}

#[test]
fn an_address_beside_the_id_is_a_file_beside_the_schema() {
    let folder = Folder::new();
    let schema = |target| format!(r#"{{"$id": "https://example.com/v1/a", "$ref": "{target}"}}"#);
    folder.write("s/parts/b.json", r#"{"$ref": "../c.json"}"#).write("s/c.json", r#"{"const": 1}"#);
    folder.write("s/a.json", schema("parts/b.json"));
    folder.write("input", "1").run("check --schema s/a.json -").expect(0, &[]);
    folder.write("input", "2").run("check --schema s/a.json -").expect(1, &[]);
    for (target, help) in
        [("d.json", "there is no file"), ("https://example.org/c.json", "save it")]
    {
        let refused = folder.write("s/a.json", schema(target)).run("check --schema s/a.json");
        assert!(!refused.expect(2, &[help]).stderr.contains("resources"));
    }
}

#[test]
fn an_unquoted_yaml_member_takes_its_type_from_the_schema() {
    let folder = Folder::new();
    let check = |yaml: &str, text: &str, status| {
        folder.write("s.yaml", yaml).write("input", text);
        folder.run("check --schema s.yaml -").expect(status, &[])
    };
    for member in ["01234", "90210", "1.10", "1e3", "0x1F", "+1", "1_000", ".inf", "True", "NULL"] {
        for schema in [
            "{title: é, type: string, enum: [x, MEMBER]}",
            "type: [string, array]\nconst: &anchored MEMBER # and a comment",
            "{type: string, oneOf: [{const: x}, {const: MEMBER}]}",
            "{$defs: {a: {type: string, const: &a MEMBER}}, allOf: [{type: string}, {enum: [*a]}]}",
            "{$defs: {a: {type: string}}, $ref: '#/$defs/a', enum: [MEMBER]}",
            "{$defs: {enum: &a {type: string, enum: [MEMBER]}}, <<: *a}",
        ] {
            check(&schema.replace("MEMBER", member), &format!("\"{member}\""), 0);
        }
        let keyed =
            format!("{{properties: {{{member}: {{const: 1}}}}, additionalProperties: false}}");
        check(&keyed, &format!("{{\"{member}\": 1}}"), 0);
    }
    check("{type: [string, integer], enum: [a, 12]}", "12", 0);
    check("{type: string, enum: [a, null]}", r#""null""#, 1).expect(1, &["never generated"]);
    check("enum: [a, 01234]", "1234", 2).expect(2, &["s.yaml:1:11", "quote it"]);
    check("maximum: .inf", "1", 2).expect(2, &["no such number"]);
    for number in ["123456789012345678901234567890", "0.1000000000000000000001"] {
        let schema = format!("{{minimum: {number}, maximum: {number}}}");
        folder.write("s.yaml", schema).write("input", number);
        folder.run("check --schema s.yaml -").expect(0, &[]);
    }
}
