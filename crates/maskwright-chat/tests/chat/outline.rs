//! What a model is told of a schema.

use maskwright::{Constraint, Options, Source};
use maskwright_chat::{Instruction, outline};
use serde_json::{Map, Value, json};

fn instruction(schema: &Value, options: Options) -> String {
    let source = Source::JsonSchema(schema.to_string());
    Instruction::of(&Constraint { source, options }).text().into()
}

#[test]
fn each_key_has_a_line_with_its_type_and_description() {
    let schema = json!({
        "title": "Person", "type": "object", "required": ["name", "pets", "home"],
        "$defs": {"Place": {"description": "Where.", "properties": {"city": {"type": "string"}}}},
        "properties": {
            "name": {"type": "string", "maxLength": 9, "description": "As on\n  the passport."},
            "born": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
            "age": {"type": "integer", "minimum": 0, "default": 30},
            "pets": {"type": "array", "items": {"enum": ["cat", "dog"]}},
            "home": {"$ref": "#/$defs/Place"},
            "work": {"allOf": [{"$ref": "#/$defs/Place"}], "description": "The office."},
            "children": {"type": "array", "items": {"$ref": "#"}},
            "scores": {"type": "object", "additionalProperties": {"type": "number"}},
        },
    });
    let expected = r#"Answer with a JSON object that has these keys:
- name (string): As on the passport.
- born (date or null, optional)
- age (integer, at least 0, default 30, optional)
- pets (list, each one of "cat", "dog")
- home (object): Where.
  - city (string, optional)
- work (like home, optional): The office.
- children (list, each like the whole answer, optional)
- scores (object, optional)
  - any key (number)"#;
    assert_eq!(instruction(&schema, Options::default()), expected);
}

#[test]
fn values_other_than_objects_and_alternatives_are_described() {
    let form = |kind| json!({"properties": {"kind": {"const": kind}}, "required": ["kind"]});
    for (schema, expected) in [
        (json!({"type": "object"}), "Answer with a JSON object."),
        (json!(true), "Answer in JSON (value)."),
        (json!({"items": {"type": "integer"}}), "Answer in JSON (list of integers)."),
        (
            json!({"oneOf": [form("a"), form("b")]}),
            "Answer in JSON (one of these forms).\n- either (object)\n  - kind (always \"a\")\n\
             - or (object)\n  - kind (always \"b\")",
        ),
    ] {
        assert_eq!(instruction(&schema, Options::default()), expected);
    }
}

#[test]
fn references_lead_into_other_documents() {
    let mut options = Options::default();
    let pet = json!({"properties": {"id": {"$ref": "../ids.json#id"}}});
    let api = json!({"components": {"a pet": pet}});
    options.add_resource("file:///api/main.json", api.to_string());
    let ids = json!({"$defs": {"id": {"$anchor": "id", "type": "string", "format": "uuid"}}});
    options.add_resource("file:///ids.json", ids.to_string());
    let schema = json!({"$ref": "file:///api/main.json#/components/a%20pet"});
    assert!(instruction(&schema, options).ends_with("keys:\n- id (uuid, optional)"));
}

#[test]
fn shared_and_deep_definitions_keep_the_outline_small() {
    // Spelt out in full, this would have 2^2000 lines.
    let level = |number: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", number + 1)});
        (number.to_string(), json!({"properties": {"left": next, "right": next}}))
    };
    let schema = json!({"$ref": "#/$defs/0", "$defs": Map::from_iter((0..2000).map(level))});
    assert!((32..100).contains(&outline(&schema).lines().count()));
    assert_eq!(outline(&json!({"$ref": "#"})), "- a value (value)");
}
