use std::collections::BTreeSet;
use std::ops::ControlFlow;

use maskwright::{Grammar, JsonSchemaOptions, KeyOrder, Whitespace};
use maskwright_decode::measure::{
    AdviceKind, Comparison, Diagnosis, DoctorOptions, Report, Role, Verdict, doctor, trace,
};
use maskwright_decode::{DecodeOptions, Decoder, ErrorKind, LanguageModel, NGramModel};
use serde_json::{Value, json};

use super::evaluation::graded;
use super::scripted::Scripted;
use super::{assert_covers, assert_near, memoryless, silent};
use crate::toy;

const WISH: &str = r#"{"name": "Blue Lamp", "status": "active", "tags": [1, 2]}"#;

fn options(samples: usize) -> DoctorOptions {
    let mut options = DoctorOptions::default();
    options.samples = samples;
    options
}

/// A closed object with these members, in this order.
fn schema(members: &[(&str, Value)], options: &JsonSchemaOptions) -> Grammar {
    let properties: Vec<_> =
        members.iter().map(|(key, value)| format!("{key:?}: {value}")).collect();
    let keys: Vec<_> = members.iter().map(|member| member.0).collect();
    let schema = format!(
        r#"{{"type": "object", "properties": {{{}}}, "required": {keys:?}, "additionalProperties": false}}"#,
        properties.join(", ")
    );
    Grammar::json_schema(&schema, options).unwrap()
}

fn sound_members() -> Vec<(&'static str, Value)> {
    vec![
        ("name", json!({"type": "string", "maxLength": 20})),
        ("status", json!({"enum": ["active", "off"]})),
        ("tags", json!({"type": "array", "items": {"type": "integer"}, "maxItems": 3})),
    ]
}

fn diagnose(wishes: &[(&str, f32)], grammar: &Grammar) -> Diagnosis {
    doctor(&Scripted::new(wishes), grammar, &[vec![Scripted::END]], &options(8), silent).unwrap()
}

fn with_fault(plant: impl FnOnce(&mut Vec<(&'static str, Value)>)) -> Diagnosis {
    let mut members = sound_members();
    plant(&mut members);
    diagnose(&[(WISH, 1.0)], &schema(&members, &Default::default()))
}

#[track_caller]
fn assert_advises(diagnosis: &Diagnosis, kind: AdviceKind, place: &str, phrase: &str) {
    let is_it =
        |advice: &&maskwright_decode::measure::Advice| advice.kind == kind && advice.place == place;
    let message = diagnosis.advice.iter().find(is_it).map(|advice| &advice.message);
    assert!(message.is_some_and(|message| message.contains(phrase)), "{:#?}", diagnosis.advice);
}

#[test]
fn the_totals_are_those_of_enumeration() {
    let found =
        doctor(&toy::model(), &toy::grammar(), &[vec![toy::END]], &options(4000), silent).unwrap();
    let (joint, masked) = (toy::joint(), toy::masked());
    let valid: f64 = joint.values().sum();
    let push: f64 = masked.iter().map(|(text, chance)| chance * (chance / joint[text]).ln()).sum();
    assert_near(push, 2.2791, 1e-4);
    assert_covers(found.push, push);
    assert_covers(found.bias, push + valid.ln());
    assert_covers(found.valid, valid);
    // Every output was seen, so the bounds have met.
    assert_near(found.valid_bounds.0, 0.237, 1e-6);
    assert_near(found.valid_bounds.1, 0.237, 1e-6);
    // Only the `b` of `ab` is forced.
    let bytes: f64 = masked.iter().map(|(text, chance)| chance * text.len() as f64).sum();
    assert_covers(found.forced_share, masked["ab"] / bytes);
    assert_near(
        found.places.iter().map(|place| place.distortion.value).sum(),
        found.push.value,
        1e-9,
    );
}

#[test]
fn the_bounds_hold_however_few_the_samples() {
    for seed in 0..50 {
        let mut options = options(2);
        options.seed = seed;
        let found =
            doctor(&toy::model(), &toy::grammar(), &[vec![toy::END]], &options, silent).unwrap();
        let (lower, upper) = found.valid_bounds;
        assert!(lower > 0.0 && lower < 0.237 && upper > 0.237 && upper <= 0.9 + 1e-6);
    }
}

#[test]
fn a_constant_weight_pushes_without_bias() {
    let (model, grammar) = (memoryless([0.009, 0.001, 0.99]), Grammar::regex("[ab]{3}").unwrap());
    let found = doctor(&model, &grammar, &[vec![2]], &options(50), silent).unwrap();
    assert_near(found.push.value, -(1e-6_f64 * 0.99).ln(), 1e-5);
    assert_near(found.bias.high, 0.0, 1e-6);
    assert_eq!(found.verdict, Verdict::GrammarDominated);
    assert!(found.advice.iter().all(|advice| advice.kind != AdviceKind::Bias));

    let garden_path = Grammar::regex("a{3}|b").unwrap();
    let found = doctor(&model, &garden_path, &[vec![2]], &options(200), silent).unwrap();
    assert_advises(&found, AdviceKind::Bias, "", "--method exact");
}

#[test]
fn a_schema_that_suits_the_model_raises_no_alarm() {
    let found = with_fault(|_| ());
    assert!(found.advice.is_empty() && found.worst_mass() > 0.99, "{:#?}", found.places);
    assert_eq!((found.verdict, &*found.samples[0].text), (Verdict::ModelDominated, WISH));
    assert!(found.places.iter().any(|place| place.place == "/tags/*" && !place.structural));
}

#[test]
fn an_enum_without_the_answer_is_ranked_first_and_named() {
    let mut members = sound_members();
    members[1].1 = json!({"enum": ["on", "off"]});
    let wishes = [(WISH, 0.71), (&*WISH.replace("active", "up"), 0.29)];
    let found = diagnose(&wishes, &schema(&members, &Default::default()));
    assert_eq!((&*found.places[0].place, found.places[0].role), ("/status", Role::Value));
    assert_advises(
        &found,
        AdviceKind::Enum,
        "/status",
        "wants `active` (71%), which the enum lacks: it has `off`, `on`",
    );
    assert_eq!(found.verdict, Verdict::GrammarDominated);
}

#[test]
fn an_unnatural_key_is_ranked_first_as_structure() {
    let found = with_fault(|members| members[1].0 = "st_cd");
    assert_eq!((&*found.places[0].place, found.places[0].structural), ("/st_cd", true));
    assert_advises(&found, AdviceKind::KeyName, "/st_cd", "wants the key `status`");
}

#[test]
fn each_other_fault_gets_its_own_advice() {
    use AdviceKind::*;
    let short = with_fault(|members| members[0].1["maxLength"] = json!(4));
    assert_advises(
        &short,
        MaxLength,
        "/name",
        "after 4 characters, at `Blue`, where it wants `Blue Lamp`",
    );
    assert_advises(&with_fault(|members| members.swap(0, 1)), KeyOrder, "/status", "`name`");
    assert_advises(
        &with_fault(|members| members[2].1["maxItems"] = json!(1)),
        More,
        "/tags",
        "maxItems",
    );
    assert_advises(
        &with_fault(|members| members[2].1["minItems"] = json!(3)),
        Fewer,
        "/tags",
        "minItems",
    );
    assert_advises(&with_fault(|members| drop(members.pop())), More, "", "add `tags`");
    assert_advises(
        &with_fault(|members| members.push(("id", json!({"const": 1})))),
        Fewer,
        "",
        "/id is required",
    );
    assert_advises(
        &with_fault(|members| members[0].1 = json!({"type": "boolean"})),
        Value,
        "/name",
        "`Blue Lamp`",
    );

    let sound = schema(&sound_members(), &Default::default());
    let wishing = |text: String| diagnose(&[(&text, 1.0)], &sound);
    assert_advises(&wishing(format!("Sure, here: {WISH}")), Preamble, "", "--think");
    assert_advises(&wishing(format!("```\n{WISH}")), Fence, "", "code fence");
    assert_advises(&wishing(format!("{WISH}Done")), Epilogue, "", "`Done`");
    assert_advises(&wishing(r#"{"type": "object"}"#.into()), KeyName, "/name", "--hide-grammar");
    let compact =
        schema(&sound_members(), &JsonSchemaOptions::default().whitespace(Whitespace::Compact));
    assert_advises(&diagnose(&[(WISH, 1.0)], &compact), Layout, "", "--whitespace");

    let mut hurried = options(2);
    hurried.max_tokens = 28;
    let found =
        doctor(&Scripted::new(&[(WISH, 1.0)]), &sound, &[vec![Scripted::END]], &hurried, silent);
    assert_advises(&found.unwrap(), Budget, "", "--max-tokens");
}

#[test]
fn one_stray_sample_raises_no_alarm() {
    // Only an output that starts with `b` meets a tight step, where it loses 20 nats.
    let rows = [
        (vec![], vec![0.9, 0.1, 0.0]),
        (vec![0], vec![0.0, 0.0, 1.0]),
        (vec![1], vec![1.0, 0.0, 2e-9]),
    ];
    let model = NGramModel::from_table(&toy::vocabulary(), rows).unwrap();
    let mut seen = BTreeSet::new();
    for seed in 0..20 {
        let mut options = options(8);
        options.seed = seed;
        let found =
            doctor(&model, &Grammar::regex("a|b").unwrap(), &[vec![2]], &options, silent).unwrap();
        let strays = found.samples.iter().filter(|sample| sample.text == "b").count();
        assert_eq!(found.places[0].alarm, strays > 1);
        assert_eq!(found.advice.is_empty(), strays <= 1);
        seen.insert(strays.min(2));
    }
    assert_eq!(seen.len(), 3);
}

#[test]
fn a_bad_key_is_not_blamed_for_other_members() {
    let found = with_fault(|members| {
        members[0].0 = "a_long_and_odd_key";
        members[2].1["maxItems"] = json!(1);
    });
    let follows = |place| {
        found.advice.iter().find(|advice| advice.place == place).unwrap().follows.as_deref()
    };
    assert_eq!(follows("/a_long_and_odd_key"), None);
    assert_eq!(follows("/tags"), None);
}

#[test]
fn a_declared_key_is_never_one_to_add() {
    let members = r#"{"properties": {"name": {}, "status": {}}, "additionalProperties": false}"#;
    let in_order = JsonSchemaOptions::default().key_order(KeyOrder::Schema);
    let grammar = Grammar::json_schema(members, &in_order).unwrap();
    let late = diagnose(&[(r#"{"status": "a", "name": "b"}"#, 1.0)], &grammar);
    assert_advises(&late, AdviceKind::KeyOrder, "", "`name`");
    let twice = diagnose(&[(r#"{"status": "a", "status": "b"}"#, 1.0)], &grammar);
    assert_advises(&twice, AdviceKind::Syntax, "", "/status a second time");
}

#[test]
fn a_choice_that_the_mask_finishes_is_the_grammars() {
    let grammar = Grammar::choice(["Paris", "The Hague"]).unwrap();
    let found = diagnose(&[("The capital is Paris.", 0.99), ("Paris", 0.01)], &grammar);
    assert_eq!(found.verdict, Verdict::GrammarDominated);
    assert!((found.valid_bounds.0..=found.valid_bounds.1).contains(&found.valid.value));
}

#[test]
fn findings_about_the_data_come_before_worse_ones_about_the_form() {
    let mut members = sound_members();
    members[1].1 = json!({"enum": ["on", "off"]});
    let fenced = format!("```json\n{WISH}\n``` That is all.");
    let found = diagnose(&[(&fenced, 1.0)], &schema(&members, &Default::default()));
    assert!(found.advice.len() > 2 && found.advice[0].kind == AdviceKind::Enum);
    let text = found.document().to_terminal(false);
    assert!(
        text.find("enum lacks") < text.find("Lesser") && text.find("Lesser") < text.find("fence")
    );
}

#[test]
fn a_key_that_the_model_hardly_wants_does_not_lead() {
    let texts = Vec::from_iter(('a'..='t').map(|letter| format!(r#"{{"{letter}": 1}}"#)));
    let wishes = Vec::from_iter(texts.iter().map(|text| (&**text, 1.0)));
    let found = diagnose(&wishes, &schema(&[("z", json!({"const": 1}))], &Default::default()));
    assert_advises(&found, AdviceKind::KeyName, "/z", "no one key in mind");
    assert!(!found.advice.iter().any(|it| it.kind == AdviceKind::KeyName && it.affects_data));
}

#[test]
fn a_looping_model_is_not_told_to_raise_the_limit() {
    let endless = format!(r#"{{"tags": [{}"#, "12, ".repeat(100));
    let found = diagnose(
        &[(&endless, 1.0)],
        &schema(&[("tags", json!({"type": "array"}))], &Default::default()),
    );
    assert_advises(&found, AdviceKind::Loop, "", "will not help");
    assert!(found.advice.iter().all(|advice| !advice.message.contains("--max-tokens")));
}

#[test]
fn an_optional_field_that_is_made_up_is_named() {
    let texts =
        ["x", "y", "z"].map(|mail| format!(r#"{{"name": "Ada", "mail": "{mail}", "land": "UK"}}"#));
    let model = Scripted::new(&texts.each_ref().map(|text| (&**text, 1.0)));
    let prompt =
        Vec::from_iter(b"Ada, of London".map(u32::from).into_iter().chain([Scripted::END]));
    let invented = |schema: &str| {
        let grammar = Grammar::json_schema(schema, &Default::default()).unwrap();
        let found =
            doctor(&model, &grammar, std::slice::from_ref(&prompt), &options(16), silent).unwrap();
        Vec::from_iter(found.advice.into_iter().map(|advice| (advice.kind, advice.place)))
    };
    assert_eq!(invented(r#"{"type": "object"}"#), [(AdviceKind::Invented, "/mail".into())]);
    assert_eq!(invented(r#"{"type": "object", "required": ["name", "mail"]}"#), []);
}

#[test]
fn only_the_advice_that_helps_is_kept() {
    let mut found = with_fault(|members| {
        members[1].1 = json!({"enum": ["on", "off"]});
        members[2].1["maxItems"] = json!(1);
    });
    let answering =
        |status| graded([(json!("active"), Some(json!(status))), (json!(1), Some(json!(1)))]);
    let trial = |_: &_, place: &str| {
        Ok::<_, ()>(Some(answering(if place == "/status" { "active" } else { "off" })))
    };
    found.keep_helpful_advice(&answering("on"), trial).unwrap();
    let kept = Vec::from_iter(found.advice.iter().map(|it| (it.kind, it.gain.unwrap().better)));
    assert_eq!(kept, [(AdviceKind::Enum, 1)]);
    assert!(found.unhelpful_advice >= Some(1));
}

#[test]
fn a_comparison_finds_the_mended_place() {
    let before = with_fault(|members| members[1].1 = json!({"enum": ["on", "off"]}));
    let comparison = Comparison::new(before, with_fault(|_| ()));
    assert_eq!(comparison.changes[0].place, "/status");
    assert!(comparison.push_change.high < -10.0);
}

#[test]
fn a_listener_can_stop_it() {
    let stop = |progress: maskwright_decode::measure::Progress<'_, _>| match progress.done {
        3 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let stopped = doctor(&toy::model(), &toy::grammar(), &[vec![toy::END]], &options(9), stop);
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn what_a_model_or_a_schema_says_stays_text() {
    let hostile = "<b>\u{1b}[2J";
    let model = Scripted::new(&[(hostile, 1.0)]);
    let diagnosis =
        diagnose(&[(hostile, 1.0)], &schema(&[("<b>", json!({"const": 1}))], &Default::default()));
    let traced = DecodeOptions::default().trace(true);
    let output = Decoder::new(&model, None, &[Scripted::END], &traced).unwrap().sample().unwrap();
    for document in [diagnosis.document(), trace(&output.trace, model.vocabulary())] {
        let (page, text) = (document.to_html(), document.to_terminal(false));
        assert!(page.contains("<svg") && page.contains("&lt;") && !page.contains("<b>"));
        assert!(text.contains("<b>\\u{1b}[2J") && !text.contains('\u{1b}'), "{text}");
    }
}
