//! Small examples of what each part of the machine does. The oracles are in `tests/json_schema`
//! and `tests/matcher`.

mod growth;

use std::sync::{Arc, LazyLock};

use super::read::State;
use super::unique::ExhaustedPrefixes;
use super::{Machine, Schema};
use crate::base::mask::Mask;
use crate::frontend::json_schema::lower;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::Budget;
use crate::{JsonSchemaOptions, KeyOrder, Vocabulary, VocabularyOptions};

/// Every byte, the numbers below 1,000, and a few tokens that cross JSON's boundaries.
pub(super) static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    let words = r#"," ": "," ":" .", "} "] },{" {" ab a": ,"b name ame type id ose"#.split(' ');
    let mut tokens: Vec<Vec<u8>> = (0..=u8::MAX).map(|byte| vec![byte]).collect();
    tokens.extend(words.map(Vec::from).chain((10..1000).map(|it: u32| it.to_string().into())));
    let options = VocabularyOptions::new([tokens.len() as u32]);
    Vocabulary::from_bytes(tokens.into_iter().chain([b"</s>".into()]), &options).unwrap()
});

pub(super) fn machine(source: &str, order: KeyOrder) -> crate::Result<Machine> {
    let options = JsonSchemaOptions::default().key_order(order);
    let (schema, _) = Schema::new(lower(source, &options)?, &options)?;
    Machine::new(Arc::new(schema), &VOCABULARY)
}

fn after(source: &str, text: &str) -> (Machine, State) {
    let machine = machine(source, KeyOrder::Relaxed).unwrap();
    let mut state = machine.start();
    assert!(machine.advance_all(&mut state, text.as_bytes()).unwrap(), "{text} is refused");
    (machine, state)
}

/// The allowed tokens, with so many to follow them at most.
fn allowed(source: &str, text: &str, room: Option<usize>) -> Vec<String> {
    let ((machine, state), mut words) = (after(source, text), vec![0; VOCABULARY.mask_words()]);
    let (mut mask, mut budget) =
        (Mask::new(&mut words), room.map(|it| Budget::new(&VOCABULARY, it)));
    machine.fill(&state, &VOCABULARY, &mut mask, budget.as_mut()).unwrap();
    let tokens = (0..VOCABULARY.size() as u32).filter(|&token| mask.allows(token));
    tokens.map(|token| String::from_utf8_lossy(VOCABULARY.text(token).unwrap()).into()).collect()
}

fn ending(source: &str, text: &str) -> String {
    let ((machine, state), mut first) = (after(source, text), Vec::new());
    let mut found = |ending: &crate::recognizer::budget::Ending| {
        first.clone_from(&ending.text);
        true
    };
    machine.endings(&state, &mut found).unwrap();
    String::from_utf8(first).unwrap()
}

const CLOSED: &str = r#"{"properties": {"n": {}, "name": {"type": "null"}}, "required": ["name"],
    "additionalProperties": false}"#;

#[test]
fn a_schema_compiles_to_members_with_a_class_for_the_other_keys() {
    let (machine, _) = after(r#"{"type": "object", "properties": {"id": {"type": "null"}}}"#, "");
    let rules = &machine.reader().rules;
    let object = rules.object(rules.value_set(rules.root).objects[0]);
    assert_eq!((&*object.keys[0], object.key_classes.len(), object.members.len()), ("id", 1, 2));
    assert!(object.is_open);
}

#[test]
fn a_value_drops_the_candidates_that_it_does_not_meet() {
    let either = r#"{"anyOf": [{"properties": {"a": {"type": "null"}}}, {"properties": {"a": {"type": "string"}}}]}"#;
    let candidates = |text| after(either, text).1.frame.candidates.len();
    assert_eq!([candidates(r#"{"a":"#), candidates(r#"{"a":null"#)], [2, 1]);
}

#[test]
fn a_key_of_a_closed_object_goes_on_along_the_declared_ones_or_closes() {
    assert_eq!(allowed(CLOSED, r#"{"n"#, None), ["\"", "a", "\":", "\":\"", "ame"]);
}

#[test]
fn a_budget_keeps_only_the_tokens_after_which_an_ending_fits() {
    // `":`, `n`, `u`, `l`, `l` and `}` are six tokens.
    assert_eq!(allowed(CLOSED, r#"{"n"#, Some(6)), ["ame"]);
}

#[test]
fn an_ending_finishes_the_key_that_has_to_be_written_anyway() {
    assert_eq!(ending(CLOSED, r#"{"n"#), r#"ame":null}"#);
}

#[test]
fn an_item_that_could_only_be_a_repeat_is_refused_early() {
    let colours = r#"{"items": {"enum": ["red", "rose"]}, "uniqueItems": true}"#;
    assert_eq!(allowed(colours, r#"["red","r"#, None), ["o", "ose"]);
    let pairs = r#"{"items": {"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 2}, "uniqueItems": true}"#;
    assert!(allowed(pairs, "[[true,true],[", None).contains(&"t".into()));
    assert!(!allowed(pairs, "[[true,true],[true,", None).contains(&"t".into()));
}

#[test]
fn a_prefix_is_exhausted_once_its_last_completion_is_used() {
    let to_twenty =
        r#"{"items": {"type": "integer", "minimum": 1, "maximum": 20}, "uniqueItems": true}"#;
    let exhausted = |text| {
        let (machine, state) = after(to_twenty, text);
        let prefixes = ExhaustedPrefixes::of(machine.reader(), &state.frame).unwrap().unwrap();
        let shortest =
            prefixes.after(b"").map(|(item, length)| item[..length].escape_ascii().to_string());
        shortest.collect::<Vec<_>>()
    };
    assert_eq!(exhausted("[20,1,"), ["20"]);
    assert_eq!(exhausted("[20,2,"), ["2", "2"]);
}

#[test]
fn an_ending_fills_a_unique_array_with_the_cheapest_unused_values() {
    let five =
        r#"{"items": {"type": "integer", "minimum": 0}, "uniqueItems": true, "minItems": 5}"#;
    assert_eq!(ending(five, "[1,3"), ",0,2,4]");
}

#[test]
fn a_summary_counts_a_long_stretch_without_writing_it() {
    let (machine, state) = after(r#"{"items": {"type": "integer"}, "minItems": 100000}"#, "[0");
    let budget = &mut Budget::new(&VOCABULARY, 1 << 20);
    let summary = machine.finisher().unwrap().summarise(machine.reader(), state, budget, None);
    let summary = summary.unwrap().unwrap();
    assert_eq!((&summary.head[..], summary.later_tokens), (&b","[..], 2 * 99_999));
}
