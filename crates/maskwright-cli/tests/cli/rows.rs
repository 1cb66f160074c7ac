//! Files of prompts: `generate --prompts`, `eval`, and the doctor with gold answers.

use std::fs;

use serde_json::{Value, json};

use crate::generate::{json_lines, read_example};
use crate::{Folder, Outcome, REAL_MODEL};

const GENERATE: &str =
    "generate --raw --regex [a-z]{2,9} --seed 1 --accept-closed --prompts in.jsonl";

fn with_rows(count: usize) -> Folder {
    let folder = Folder::new();
    let row = |n| format!("{}\n", json!({"id": n, "prompt": "the ".repeat(1 + n % 5)}));
    folder.write("in.jsonl", String::from_iter((0..count).map(row)));
    folder
}

fn values(outcome: &Outcome) -> Vec<Value> {
    json_lines(outcome).iter().map(|line| json!([line["id"], line["value"]])).collect()
}

#[test]
fn answers_keep_the_order_and_do_not_depend_on_their_company() {
    let folder = with_rows(20);
    let together = values(&folder.run(GENERATE).expect(0, &[]));
    assert!(together.iter().map(|pair| &pair[0]).eq(&Vec::from_iter((0..20).map(Value::from))));
    assert_eq!(values(&folder.run(&format!("{GENERATE} --parallel 1"))), together);
}

#[test]
fn a_bad_row_fails_alone() {
    let folder = Folder::new();
    let long = json!("a b ".repeat(9000));
    folder.write(
        "in.jsonl",
        format!("\u{feff}\"a\"\r\n\r\n{{\"prompt\": \r\n{{\"id\": 7}}\r\n{long}\r\n\"b\""),
    );
    let lines = json_lines(&folder.run(GENERATE).expect(2, &["3 of 5 rows failed"]));
    let shape = lines
        .iter()
        .map(|it| (it["line"].as_u64().unwrap(), it["value"].is_string(), it["error"].is_string()));
    assert_eq!(
        Vec::from_iter(shape),
        [(1, true, false), (3, false, true), (4, false, true), (5, false, true), (6, true, false)]
    );
    assert_eq!(lines[2]["id"], 7);
}

#[test]
fn an_answer_that_was_closed_early_is_an_error_and_not_a_value() {
    let words = "generate --raw --no-healing --regex [a-z]{3,}! --max-tokens 6 --prompts in.jsonl";
    let line = &json_lines(&with_rows(1).run(words).expect(3, &["--max-tokens"]))[0];
    assert!(line["value"].is_null() && line["error"].as_str().unwrap().contains("closed early"));
}

#[test]
fn a_run_goes_on_from_wherever_it_was_cut_off() {
    let (folder, words) = (with_rows(6), format!("{GENERATE} --parallel 1 --output out.jsonl"));
    let read = || fs::read_to_string(folder.0.path().join("out.jsonl")).unwrap();
    folder.run(&words).expect(0, &[]);
    let whole = read();
    for length in
        [0, 5, whole.find('\n').unwrap() + 1, whole.len() / 2, whole.len() - 1, whole.len()]
    {
        folder.write("out.jsonl", &whole[..length]).run(&words).expect(0, &[]);
        assert_eq!(read(), whole);
    }
    folder.run(&format!("{words} --temperature 2")).expect(2, &["for another prompt"]);
    assert_eq!(read(), whole);
    folder.write("out.jsonl", "my notes").run(&words).expect(2, &["not an answer"]);
    assert_eq!(read(), "my notes");
}

#[test]
fn a_run_does_not_go_on_after_a_referenced_schema_has_changed() {
    for schema in ["root.json", "parts.json#/word"] {
        let folder = with_rows(2);
        let flags = "--raw --no-healing --prompts in.jsonl -o out.jsonl";
        let words = format!("generate --schema {schema} {flags}");
        folder.write("root.json", r#"{"$ref": "parts.json#/word"}"#);
        folder.write("parts.json", r#"{"word": {"const": "old"}}"#).run(&words).expect(0, &[]);
        folder.run(&words).expect(0, &["2 of 2 rows"]);
        folder.write("parts.json", r#"{"word": {"const": "new"}}"#);
        folder.run(&words).expect(2, &["a file that the schema refers to has changed"]);
    }
}

#[test]
fn answers_in_version_1_of_the_format_are_resumed() {
    let folder = with_rows(1);
    folder.write(
        "out.jsonl",
        "{\"version\":1,\"line\":1,\"id\":0,\"value\":\"ab\",\"request\":\"d03dc7c1a60cf305\"}\n",
    );
    folder.run(&format!("{GENERATE} --model some/model -o out.jsonl")).expect(0, &["1 of 1 rows"]);
}

#[test]
fn the_guides_examples_give_the_right_values() {
    let folder = Folder::new();
    for name in ["trip.json", "trips.jsonl"] {
        folder.write(name, read_example(&format!("extraction/{name}")));
    }
    let flags = format!("--model {REAL_MODEL} --schema trip.json --prompts trips.jsonl");
    let rows = read_example("extraction/trips.jsonl");
    let rows = Vec::from_iter(rows.lines().map(|row| row.parse::<Value>().unwrap()));
    let answers = json_lines(&folder.run(&format!("generate {flags}")).expect(0, &[]));
    assert_eq!(answers[0]["value"], rows[0]["gold"]);
    let mut right = 0;
    for (answer, row) in answers.iter().zip(&rows) {
        for quote in answer["quotes"].as_array().unwrap() {
            let [start, end] = ["start", "end"].map(|key| quote[key].as_u64().unwrap() as usize);
            let span =
                String::from_iter(row["prompt"].as_str().unwrap().chars().take(end).skip(start));
            assert_eq!(answer["value"].pointer(quote["pointer"].as_str().unwrap()).unwrap(), &span);
        }
        right += usize::from(answer["value"] == row["gold"]);
    }

    let words = format!("eval {flags} --against-method mask --json --fail-below 0.1");
    let report: Value = folder.run(&words).expect(0, &[]).stdout.parse().unwrap();
    assert_eq!(report["this"]["whole"]["value"], right as f64 / rows.len() as f64);
    assert!(
        report["gain"]["better"].is_u64() && report["this"]["calibration"][0]["count"].is_u64()
    );
}

#[test]
fn the_doctor_tries_its_advice_on_gold_answers() {
    let folder = Folder::new();
    let row =
        json!({"prompt": read_example("doctor/account.txt").trim(), "gold": {"status": "active"}});
    folder
        .write("s.json", read_example("doctor/account-enum.json"))
        .write("in.jsonl", row.to_string());
    let words = format!(
        "doctor --model {REAL_MODEL} --schema s.json --prompts in.jsonl -n 4 --max-tokens 60 --json"
    );
    let report: Value = folder.run(&words).expect(0, &[]).stdout.parse().unwrap();
    let advice = report["advice"].as_array().unwrap().iter();
    let kept =
        Vec::from_iter(advice.map(|it| json!([it["place"], it["kind"], it["gain"]["better"]])));
    assert_eq!(kept, [json!(["/status", "enum", 1])]);
}

#[test]
fn eval_refuses_what_it_cannot_grade_before_it_loads_a_model() {
    let folder = with_rows(2);
    folder
        .write("a.jsonl", r#"{"prompt": "a", "gold": 1}"#)
        .write("b.jsonl", r#"{"prompt": "a", "gold": 2}"#);
    for (words, phrase) in [
        ("eval --regex a --prompts in.jsonl", "in.jsonl:1"),
        ("eval --regex a --prompts a.jsonl --against-prompts b.jsonl", "the same gold answers"),
        ("generate hi --output out.jsonl", "--output"),
        ("generate hi --tokenizer x", "behind a URL"),
    ] {
        Outcome::of(folder.command(words).env("MASKWRIGHT_MODEL", "./none")).expect(2, &[phrase]);
    }
}
