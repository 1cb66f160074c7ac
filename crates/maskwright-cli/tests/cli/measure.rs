use std::fs;

use serde_json::Value;

use crate::{Folder, Outcome, repository, tiny_model};

const SCHEMA: &str = r#"{"type": "object", "properties": {"ok": {"type": "boolean"}},
    "required": ["ok"], "additionalProperties": false}"#;

fn json(outcome: Outcome) -> Value {
    outcome.expect(0, &[]).stdout.parse().unwrap()
}

fn page(folder: &Folder) -> String {
    fs::read_to_string(folder.0.path().join("page.html")).unwrap()
}

#[test]
fn the_doctor_reports_in_three_forms_and_can_fail_a_build() {
    let folder = Folder::new();
    folder.write("schema.json", SCHEMA).write("prompts.txt", "\u{feff}one\r\n\r\ntwo\r\n");
    let doctor = "doctor --raw --schema schema.json --whitespace compact -n 3";
    let found =
        json(folder.run(&format!("{doctor} --prompts prompts.txt --json --html page.html")));
    assert_eq!(found["samples"].as_array().unwrap().len(), 6);
    assert_eq!(found["verdict"], "grammar_dominated");
    assert!(page(&folder).contains("<svg"));
    folder.write("prompts.jsonl", "\"one\"\n\"two\"");
    assert_eq!(json(folder.run(&format!("{doctor} --prompts prompts.jsonl --json"))), found);

    let failed = folder.run(&format!("{doctor} hi --fail-below 0.5")).expect(1, &["below 0.5"]);
    assert!(failed.stdout.contains("/ok (key)") && !failed.stdout.contains('\u{1b}'));
    folder.run(&format!("{doctor} hi --fail-below 0")).expect(0, &[]);
    let thought = json(folder.run(&format!("{doctor} hi --think 2 --json")));
    assert!(thought["samples"][0]["text"].as_str().unwrap().contains("</think>"));
    let compared = json(folder.run("doctor --raw --regex a --against a{9} hi --json"));
    assert!(compared["push_change"]["high"].as_f64().unwrap() < 0.0);
}

#[test]
fn mistakes_are_refused_before_a_model_is_loaded() {
    let folder = Folder::new();
    folder.write("bad.jsonl", "{\"question\": \"?\", \"answer\": 1}\n{\"question\": \"?\"}\n");
    folder.write("empty.txt", "\n").write("later.json", r#"{"version": 2, "rows": []}"#);
    for (words, phrase) in [
        ("doctor --regex a", "<PROMPT>"),
        ("doctor hi", "no grammar to examine"),
        ("pressure --entropy --regex a+ -n 99999999999", "draw fewer"),
        ("doctor --regex a hi --html missing/page.html", "a folder that exists"),
        ("doctor --regex a hi --fail-below 50", "from 0 to 1"),
        ("doctor --regex a --prompts empty.txt", "empty.txt is empty"),
        ("pressure hi", "nothing constrains the model"),
        ("pressure --regex a --ngram later.json", "only version 1"),
        ("study validity --regex a", "needs a prompt"),
        ("study reasoning --problems bad.jsonl", "bad.jsonl:2"),
    ] {
        Outcome::of(folder.command(words).env("MASKWRIGHT_MODEL", "./none")).expect(2, &[phrase]);
    }
}

#[test]
fn the_pressure_is_exact_for_an_ngram_file_and_estimated_for_a_model() {
    let folder = Folder::new();
    folder.write("bigram.json", fs::read(repository("examples/bigram.json")).unwrap());
    let exact = json(folder.run("pressure --ngram bigram.json --regex ab|b[ab]? --json"));
    assert!((exact["bias"]["value"].as_f64().unwrap() - 0.8394).abs() < 1e-4);
    let kinked = folder.run("pressure --ngram bigram.json --regex b+|(ab)+").expect(0, &[]);
    assert!(kinked.stdout.contains("Kink at β = 0.320"));
    let entropy = folder.run("pressure --entropy --regex (a|ba)*b?").expect(0, &[]);
    assert!(entropy.stdout.contains("0.481 nats a byte") && entropy.stdout.contains("b 38.2%"));
    let estimate = folder.run("pressure --raw --top-k 3 -n 4 --max-tokens 5 hi").expect(0, &[]);
    assert!(estimate.stdout.starts_with("Pressure, estimated from 4 outputs"));
}

#[test]
fn every_study_runs_and_resumes() {
    let pair = format!("--models {0},{0}", tiny_model().display());
    for study in [
        "validity --regex [ab]{3} --hide-grammar --max-tokens 8 hi".to_owned(),
        "tokenizer --regex the[ab] --hide-grammar hi".to_owned(),
        "reasoning --regex [0-9] --hide-grammar --locks 0,2 --free-tokens 3".to_owned(),
        "methods --choice a --choice b --hide-grammar --pairs 2 --max-tokens 3 hi".to_owned(),
        format!("universality {pair} --rung [ab]{{2}} --prompt hi"),
    ] {
        let folder = Folder::new();
        let words = format!("study {study} -n 2 --journal trials --html page.html --json");
        let journal = folder.0.path().join("trials");
        json(folder.run(&words));
        assert!(page(&folder).contains("<svg"), "{study}");
        let whole = fs::read_to_string(&journal).unwrap();
        folder.write("trials", &whole[..whole.len() - 5]);
        json(folder.run(&words));
        assert_eq!(fs::read_to_string(&journal).unwrap(), whole, "{study}");
        folder.run(&format!("{words} --precision q8")).expect(2, &["started with another"]);
    }
}

/// The files were written by the first release, and must never be regenerated.
#[test]
fn journals_of_version_1_resume() {
    let folder = crate::turn::with_template("");
    fs::remove_file(folder.0.path().join("model/chat_template.jinja")).unwrap();
    folder.write("s.json", r#"{"enum": [1]}"#);
    for study in [
        "validity --schema s.json --max-tokens 6 hi",
        "tokenizer --regex the[ab] hi",
        "reasoning --regex [0-9] --hide-grammar --locks 0,2 --free-tokens 3",
        "methods --choice a --choice b --pairs 2 --max-tokens 3 hi",
        "universality --models model,model --rung [ab]{2} --prompt hi",
    ] {
        let name = study.split(' ').next().unwrap();
        let stored = repository(&format!("crates/maskwright-cli/tests/journals/{name}.jsonl"));
        let stored = fs::read_to_string(stored).unwrap();
        let unfinished = &stored[..=stored.trim_end().rfind('\n').unwrap()];
        let words = format!("study {study} --model model -n 2 --journal trials --json");
        json(folder.write("trials", unfinished).run(&words));
        let resumed = fs::read_to_string(folder.0.path().join("trials")).unwrap();
        assert!(
            resumed.starts_with(unfinished) && resumed.lines().count() == stored.lines().count()
        );

        folder.run(&format!("{words} --seed 1")).expect(2, &["started with another"]);
        folder.write("trials", stored.replacen(r#""version":1"#, r#""version":2"#, 1));
        folder.run(&words).expect(2, &["has version 2"]);
    }
}

#[test]
fn a_trace_is_shown_in_the_terminal_and_as_a_page() {
    let folder = Folder::new();
    let outcome =
        folder.run("generate --raw --regex é{2}x --trace --html page.html hi").expect(0, &[]);
    assert!(outcome.stdout.contains("ééx∎") && outcome.stdout.contains("the model wanted"));
    assert!(page(&folder).contains("class=\"shade3\""));
}

#[test]
fn on_a_real_model_each_planted_fault_is_ranked_first_and_named() {
    let folder = Folder::new();
    folder.write("input", fs::read(repository("examples/doctor/account.txt")).unwrap());
    let diagnose = |name: &str| {
        let mut command = folder.command(
            "doctor - --model HuggingFaceTB/SmolLM2-135M-Instruct --hide-grammar -n 4 --json --schema",
        );
        json(Outcome::of(command.arg(repository(&format!("examples/doctor/{name}.json")))))
    };
    assert_eq!(diagnose("account")["advice"], Value::Array(Vec::new()));
    for (name, place, kind, wanted) in [
        ("account-enum", "/status", "enum", "ctive`"),
        ("account-key", "/loc_cd", "key_name", "`city`"),
        ("account-length", "/company", "max_length", "`Northwind"),
    ] {
        let found = diagnose(name);
        let advice = &found["advice"][0];
        assert_eq!(found["places"][0]["place"], place);
        assert!(advice["place"] == place && advice["kind"] == kind, "{advice}");
        assert!(advice["message"].as_str().unwrap().contains(wanted), "{advice}");
    }
}
