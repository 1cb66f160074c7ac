use maskwright_decode::measure::{Case, Evaluation, PairedEvaluation, Remedy, Report};
use serde_json::{Value, json};

pub fn graded(pairs: impl IntoIterator<Item = (Value, Option<Value>)>) -> Evaluation {
    let case = |(gold, answer)| Case { gold, answer, fields: Vec::new() };
    Evaluation::new(&Vec::from_iter(pairs.into_iter().map(case)))
}

#[test]
fn fields_are_right_missed_or_invented() {
    let found = graded([
        (json!({"name": "Ada", "age": 36}), Some(json!({"name": " ada", "age": 36.0, "why": "…"}))),
        (json!({"name": "Bo", "mail": null}), Some(json!({"name": "", "mail": "bo@example.com"}))),
        (json!({"tags": []}), Some(json!({"tags": [{"id": 1}]}))),
        (json!({"age": 9007199254740993_u64}), Some(json!({"age": 9007199254740992_u64}))),
        (json!({}), None),
    ]);
    let rows = found
        .fields
        .iter()
        .map(|it| (&*it.field, it.count, it.accuracy.value, it.missed, it.invented));
    assert_eq!(
        Vec::from_iter(rows),
        [
            ("/mail", 1, 0.0, 0, 1),
            ("/tags/*/id", 1, 0.0, 0, 1),
            ("/age", 2, 0.5, 0, 0),
            ("/name", 2, 0.5, 1, 0)
        ]
    );
    assert_eq!((found.accuracy.value, found.whole.value, found.failed), (2.0 / 6.0, 0.2, 1));
    assert_eq!(found.ungraded, ["/why"]);
}

#[test]
fn a_paired_comparison_counts_each_case_against_itself() {
    let answers = |wrong: &[u32]| {
        graded(
            (0..40)
                .map(|n| (json!({"a": n}), Some(json!({"a": n + u32::from(wrong.contains(&n))})))),
        )
    };
    let paired = PairedEvaluation::new(answers(&[0, 20]), answers(&Vec::from_iter(0..10)));
    assert_eq!(
        (paired.gain.better, paired.gain.worse, paired.gain.mistakes_saved.value),
        (9, 1, 0.2)
    );
    assert!(paired.document().to_terminal(false).contains("This is better"));
    let close = PairedEvaluation::new(answers(&[0]), answers(&[1, 2]));
    assert!(close.document().to_terminal(false).contains("do not tell the two apart"));
}

#[test]
fn a_remedy_reaches_its_place_behind_references() {
    let item = json!({"properties": {"st": {"enum": ["on"]}, "n": {}}, "required": ["st"]});
    let mut schema = json!({"items": {"anyOf": [{"$ref": "#/$defs/item"}, {"$ref": "#/items"}]}, "$defs": {"item": item}});
    assert!(
        Remedy::AddToEnum(vec!["up".into(), "on".into()]).apply_to_schema("/*/st", &mut schema)
    );
    assert!(!Remedy::RemoveKeywords(&["maxLength"]).apply_to_schema("/*/st", &mut schema));
    let rename = Remedy::RenameKey("status".into());
    assert!(rename.apply_to_schema("/*/st", &mut schema));
    assert_eq!(
        schema["$defs"]["item"].to_string(),
        r#"{"properties":{"status":{"enum":["on","up"]},"n":{}},"required":["status"]}"#
    );
    let mut answer = json!([{"status": "up"}]);
    rename.restore_keys("/*/st", &mut answer);
    assert_eq!(answer, json!([{"st": "up"}]));
}
