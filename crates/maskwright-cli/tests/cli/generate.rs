//! `maskwright generate`, with outputs judged by the `jsonschema` crate.

use maskwright_decode::Method;
use serde_json::Value;

use crate::{Folder, Outcome, REAL_MODEL, repository, tiny_model};

pub fn read_example(name: &str) -> String {
    std::fs::read_to_string(repository("examples").join(name)).unwrap()
}

#[track_caller]
pub fn assert_valid(schema: &str, text: &str) {
    let options = jsonschema::options().should_validate_formats(true);
    let validator = options.build(&serde_json::from_str(schema).unwrap()).unwrap();
    assert!(validator.is_valid(&serde_json::from_str(text).unwrap()), "{text}");
}

pub fn json_lines(outcome: &Outcome) -> Vec<Value> {
    outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_real_model_fills_in_a_schema() {
    let (folder, schema) = (Folder::new(), read_example("person.json"));
    folder
        .write("s.json", &schema)
        .write("input", "Ada Lovelace was born in London on 10 December 1815.\n");
    let words = format!("generate --model {REAL_MODEL} --schema s.json -");
    let outcome = folder.run(&words).expect(0, &["tokens/s", "masks took"]);
    assert_valid(&schema, &outcome.stdout);
    assert!(outcome.stdout.contains("Ada Lovelace"), "{}", outcome.stdout);
}

#[test]
fn the_readmes_first_command_is_right() {
    let readme = include_str!("../../../../README.md");
    let question = readme.split('"').nth(1).unwrap();
    let folder = Folder::new();
    folder.write("s.json", read_example("person.json")).write("input", question);
    let words = "generate --model HuggingFaceTB/SmolLM2-360M-Instruct --schema s.json -";
    let answer: Value = folder.run(words).expect(0, &[]).stdout.parse().unwrap();
    let expected = serde_json::json!({
        "name": "Ada Lovelace",
        "born": "1815-12-10",
        "city": "London",
        "field": "mathematics",
        "languages": ["English", "French"],
    });
    assert_eq!(answer, expected);
}

#[test]
fn every_method_gets_valid_json_from_a_random_model() {
    let folder = Folder::new();
    for example in ["person.json", "order.json", "ticket.json"] {
        let schema = read_example(example);
        folder.write("s.json", &schema);
        for method in Method::ALL.iter().map(|method| method.name()) {
            let attempts = if method == "exact" { "--max-attempts 3" } else { "" };
            let words = "generate --raw hi --schema s.json --max-tokens 250 -n 2 --seed 1 --json";
            let outputs = json_lines(
                &folder
                    .run(&format!("{words} --method {method} {attempts} --accept-closed"))
                    .expect(0, &[]),
            );
            assert_eq!(outputs.len(), 2);
            for output in outputs {
                assert_valid(&schema, output["text"].as_str().unwrap());
                assert!(output["tokens"].as_array().unwrap().len() <= 250);
            }
        }
    }
}

#[test]
fn greedy_speculation_writes_what_mask_writes() {
    let (folder, words) = (Folder::new(), "generate --raw hi --regex (the[a-z]{3},){12}");
    let plain = folder.run(words).expect(0, &[]).stdout;
    assert_eq!(
        folder.run(&format!("{words} --method speculative")).expect(0, &["drafts"]).stdout,
        plain
    );
    for draft_model in [tiny_model(), tiny_model().with_file_name("qwen3")] {
        let drafted = Outcome::of(folder.command(words).arg("--draft-model").arg(draft_model));
        assert_eq!(drafted.expect(0, &["drafts accepted"]).stdout, plain);
    }
}

#[test]
fn the_printed_seed_reproduces_a_run() {
    let (folder, words) = (Folder::new(), "generate --raw hi --regex [a-zé]{40} --top-p 0.9");
    let first = folder.run(words).expect(0, &["seed "]);
    let seed = first.stderr.split_whitespace().last().unwrap();
    assert_eq!(first.stdout.chars().count(), 41);
    assert_eq!(folder.run(&format!("{words} --seed {seed}")).stdout, first.stdout);
    assert_ne!(folder.run(words).stdout, first.stdout);
}

#[test]
fn the_budget_finishes_the_output_and_says_so() {
    let (folder, words) = (Folder::new(), "generate --raw hi --no-healing --regex [a-z]{3,}!");
    let shaped = folder
        .run(&format!("{words} --max-tokens 6"))
        .expect(3, &["closed early", "--accept-closed"]);
    assert!(shaped.stdout.ends_with("!\n"));
    let accepted = folder.run(&format!("{words} --max-tokens 6 --accept-closed"));
    assert_eq!(accepted.expect(0, &["closed early"]).stdout, shaped.stdout);
    let line = folder
        .run(&format!("{words} --max-tokens 6 --json -n 2 --temperature 0"))
        .expect(3, &["output 2"]);
    assert_eq!(json_lines(&line)[0]["finish"], "closed");
    folder.run("generate --raw hi --max-tokens 2").expect(0, &["cut off"]);
    folder.run(&format!("{words} --max-tokens 2 --no-budget")).expect(3, &["cut off"]);
    folder.run(&format!("{words} --max-tokens 2")).expect(2, &["tokens"]);
    assert!(
        !folder
            .run("generate --raw hi --choice a --choice b")
            .expect(0, &[])
            .stderr
            .contains("note")
    );
}

#[test]
fn a_trace_has_a_step_and_a_place_for_each_token() {
    let folder = Folder::new();
    folder.write("s.json", read_example("ticket.json"));
    let output = &json_lines(&folder.run("generate --raw hi --schema s.json --json --trace"))[0];
    let trace = output["trace"].as_array().unwrap();
    assert_eq!(trace.iter().map(|step| step["token"].clone()).collect::<Value>(), output["tokens"]);
    assert!(trace.iter().any(|step| step["place"] == "/responsible_department"));
}

#[test]
fn misused_flags_are_refused_with_a_remedy() {
    for (words, phrase) in [
        ("generate hi", "--raw"),
        ("generate hi --model no/such/folder", "owner/name"),
        ("generate hi --particles 4", "--method smc"),
        ("generate hi --temperature -1", "temperature must be"),
        ("generate hi --regex a --choice b", "cannot be used with"),
        ("check", "--schema"),
    ] {
        assert_eq!(Folder::new().run(words).expect(2, &[phrase]).stdout, "");
    }
}
