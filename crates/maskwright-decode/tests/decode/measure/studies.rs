use std::fs;
use std::ops::ControlFlow;

use maskwright::Grammar;
use maskwright_decode::ErrorKind;
use maskwright_decode::measure::study::{
    Failure, Masks, Methods, MethodsOptions, Problem, Reasoning, ReasoningOptions, Rung, Study,
    Tokenizer, TokenizerOptions, Universality, UniversalityOptions, Validity, ValidityOptions,
    word_problems,
};
use maskwright_decode::measure::{Report, Subject, Task};
use serde_json::json;

use super::scripted::{Deaf, Scripted};
use super::{assert_covers, assert_near, memoryless, silent};
use crate::toy;

const ORDER: &str = r#"{"item": "fan", "quantity": 3, "city": "Rome"}"#;

fn toy_task() -> Option<Task> {
    Some(Task::new(toy::grammar(), vec![String::new()]))
}

/// Runs a study, and makes sure that its report renders, whole or after any few trials.
fn finish<S: Study>(study: &S) -> (S::Report, Vec<S::Trial>) {
    let mut trials = Vec::new();
    let report = study.run(&mut trials, silent).unwrap();
    assert!(report.document().to_html().contains("<svg"));
    for count in 0..trials.len().min(4) {
        let partial = study.report(&trials[..count]).document();
        assert!(partial.to_html().contains("<h1>") && !partial.to_terminal(true).contains("NaN"));
    }
    (report, trials)
}

fn validity_options(requests: usize, batch: usize) -> ValidityOptions {
    let mut options = ValidityOptions::default();
    (options.requests, options.batch, options.temperature) = (requests, batch, 1.0);
    options
}

#[test]
fn the_free_valid_rate_is_the_probability_of_a_valid_output() {
    let model = toy::model();
    let study = Validity::new(
        Subject::new("toy", &model, &Deaf(toy::END)),
        toy_task(),
        validity_options(3000, 75),
    );
    let (report, _) = finish(&study.unwrap());
    assert_covers(report.arms[0].valid, 0.237);
    assert_covers(report.arms[1].valid, 0.237);
    assert_eq!((report.arms[2].requests, report.arms[2].valid.value), (3000, 1.0));
}

#[test]
fn a_fenced_answer_fails_but_can_be_salvaged() {
    let model = Scripted::new(&[(ORDER, 0.25), (&format!("```\n{ORDER}\n```"), 0.75)]);
    let subject = Subject::new("scripted", &model, &Deaf(Scripted::END));
    let (report, _) = finish(&Validity::new(subject, None, validity_options(400, 1200)).unwrap());
    let bare = &report.arms[0];
    assert_covers(bare.valid, 0.25);
    assert_eq!(Vec::from_iter(bare.failures.keys()), [&Failure::Fence]);
    // The model leaves its script about once in 2,000 outputs.
    assert!(bare.salvageable.value > 0.99);
}

#[test]
fn a_journal_resumes_to_the_same_trials_and_refuses_other_settings() {
    let (model, folder) = (toy::model(), tempfile::tempdir().unwrap());
    let subject = Subject::new("toy", &model, &Deaf(toy::END));
    let study = |requests, batch| {
        Validity::new(subject, toy_task(), validity_options(requests, batch)).unwrap()
    };
    let (path, mut trials) = (folder.path().join("journal"), Vec::new());

    let stopped = study(10, 4).resume(&path, "", &mut trials, |progress| match progress.done {
        7 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    assert_eq!((stopped.unwrap_err().kind(), trials.len()), (ErrorKind::Cancelled, 7));
    fs::write(&path, fs::read_to_string(&path).unwrap() + r#"{"arm": "ba"#).unwrap();
    let mut new = 0;
    let count = |progress: maskwright_decode::measure::Progress<'_, _>| {
        new += usize::from(progress.item.is_some());
        ControlFlow::Continue(())
    };
    study(10, 9).resume(&path, "", &mut trials, count).unwrap();
    assert_eq!((new, json!(trials)), (23, json!(finish(&study(10, 1)).1)));
    assert_eq!(fs::read_to_string(&path).unwrap().lines().count(), 31);

    let mut refusal = |requests, context| {
        study(requests, 1).resume(&path, context, &mut trials, silent).unwrap_err().to_string()
    };
    assert!(
        refusal(11, "").contains("another `requests`")
            && refusal(10, "q8").contains("another `context`")
    );
    fs::write(&path, "my notes").unwrap();
    assert!(refusal(10, "").contains("not the journal"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "my notes");
}

#[test]
fn naive_masks_forbid_exactly_the_tokens_that_cross_a_boundary() {
    let model = Scripted::new(&[(r#"{"name": "active"}"#, 1.0)]);
    let task = Task::new(Grammar::regex(r#"\{"name": "active"\}"#).unwrap(), vec![String::new()]);
    let mut options = TokenizerOptions::default();
    options.samples = 3;
    let study =
        Tokenizer::new(Subject::new("scripted", &model, &Deaf(Scripted::END)), Some(task), options);
    let (report, trials) = finish(&study.unwrap());
    for trial in &trials {
        let tokens: Vec<_> = trial.tokens.iter().map(|token| &*token.text).collect();
        let expected = match trial.arm {
            Masks::Aware => r#"{"|name|":| "|active|"}|"#,
            Masks::Naive => r#"{|"|name|"|:| |"|active|"|}|"#,
        };
        assert_eq!(tokens.join("|"), expected);
    }
    // Four tokens have the floor's probability, in 18 bytes.
    assert_near(report.difference.value, -4.0 * 1e-7_f64.ln() / 18.0, 1e-3);
}

#[test]
fn a_lock_keeps_only_the_thought_before_it() {
    // The right answer follows only from the whole thought.
    let model = Scripted::new(&[("3+4=7\n{\"answer\": 7}", 1.0), ("{\"answer\": 5}", 0.5)]);
    let mut options = ReasoningOptions::default();
    options.locks = vec![0, 5, 64];
    let problems = vec![Problem::new("3+4?", "7"), Problem::new("3+4?", "7")];
    let study = Reasoning::new(
        Subject::new("scripted", &model, &Deaf(Scripted::END)),
        None,
        problems,
        options,
    );
    let (report, trials) = finish(&study.unwrap());
    let texts: Vec<_> = trials[0].locked.iter().map(|attempt| &*attempt.text).collect();
    assert_eq!(texts, ["{\"answer\": 5}", &trials[0].free.text, &trials[0].free.text]);
    let rows: Vec<_> = report
        .rows
        .iter()
        .map(|row| (row.accuracy.value, row.valid.value, row.against_free.value))
        .collect();
    assert_eq!(rows, [(0.0, 1.0, -1.0), (1.0, 1.0, 0.0), (1.0, 1.0, 0.0), (1.0, 1.0, 0.0)]);
}

#[test]
fn each_word_problem_has_the_answer_that_its_words_give() {
    for Problem { question, answer, .. } in word_problems(300, 0) {
        let words: Vec<_> = question.split([' ', '.']).collect();
        let worked =
            words.windows(2).fold(0, |total, pair| match (pair[0], pair[1].parse::<i32>()) {
                ("with", Ok(number)) => total * number,
                ("lose" | "away", Ok(number)) => total - number,
                (_, number) => total + number.unwrap_or(0),
            });
        assert!(worked > 0 && worked.to_string() == answer, "{question} {answer}");
    }
}

#[test]
fn the_methods_have_the_distances_of_enumeration() {
    let (model, mut options) = (toy::model(), MethodsOptions::default());
    (options.samples, options.pairs) = (1500, 0);
    let (report, _) = finish(
        &Methods::new(Subject::new("toy", &model, &Deaf(toy::END)), toy_task(), options).unwrap(),
    );
    let (reference, exact) = (report.reference.unwrap(), toy::normalised(toy::joint()));
    exact.iter().for_each(|(text, chance)| assert_near(reference.law[text], *chance, 1e-6));
    assert_near(reference.log_valid.exp(), 0.237, 1e-6);

    let row = |method, effort| {
        report.rows.iter().find(|row| row.method == method && row.effort == effort).unwrap()
    };
    let distance = |law: [f64; 4]| {
        law.iter().zip(exact.values()).map(|(own, exact)| (own - exact).abs() / 2.0).sum()
    };
    assert_covers(row("mask", 1).distance, distance([0.6667, 0.1667, 0.0667, 0.1]));
    assert_covers(row("mask", 1).calls, 3.0 - 0.1667);
    assert_covers(row("asap", 2).distance, distance([0.2888, 0.3601, 0.1403, 0.2108]));
    assert_covers(row("smc", 2).distance, distance([0.4849, 0.2802, 0.0831, 0.1518]));
    assert!(row("exact", 1).distance.value < 2.0 * report.noise.unwrap().high);
}

#[test]
fn a_cascade_shows_only_where_the_model_remembers_the_push() {
    let mut options = MethodsOptions::default();
    (options.samples, options.pairs) = (0, 300);
    let cascade = |model: &dyn maskwright_decode::LanguageModel| {
        let task = Task::new(Grammar::regex("[ab]{24}").unwrap(), vec![String::new()]);
        finish(
            &Methods::new(Subject::new("", model, &Deaf(2)), Some(task), options.clone()).unwrap(),
        )
        .0
        .cascade
    };
    let forgetful = cascade(&memoryless([0.76, 0.04, 0.2]));
    assert_near(forgetful.push.value, -0.05_f64.ln(), 1e-6);
    assert_near(forgetful.later.value, 0.0, 1e-6);

    // The mask keeps .8 of the mass after `a` and .4 after `b`, and a push always gives `b`.
    let rows = [(vec![], vec![0.76, 0.04, 0.2]), (vec![1], vec![0.38, 0.02, 0.6])];
    let mindful =
        cascade(&maskwright_decode::NGramModel::from_table(&toy::vocabulary(), rows).unwrap());
    assert_covers(mindful.by_lag[0], 0.95 * 2_f64.ln());
    assert_covers(mindful.later, 0.95 * 2_f64.ln());
}

#[test]
fn two_models_stay_apart_however_little_mass_the_grammar_keeps() {
    for epsilon in [0.1_f64, 1e-6] {
        let models = [[0.9, 0.1], [0.1, 0.9]]
            .map(|[a, b]| memoryless([a * epsilon, b * epsilon, 1.0 - epsilon]));
        let subjects = [0, 1].map(|index| Subject::new("", &models[index], &Deaf(2)));
        let ladder =
            ["[ab]{9}", "a{8}[ab]"].map(|regex| Rung::new(regex, Grammar::regex(regex).unwrap()));
        let (report, _) = finish(
            &Universality::new(&subjects, Some(ladder.into()), UniversalityOptions::default())
                .unwrap(),
        );
        let (open, forced) = (&report.rows[0], &report.rows[1]);
        assert_near(open.log_z.value, epsilon.ln(), 1e-5);
        assert_near(open.per_token.value, 1.758, 1e-3);
        assert_near(open.per_branching_step.value, 1.758, 1e-3);
        // Forced steps make a tight grammar look like convergence.
        assert_near(forced.per_token.value, 1.758 / 9.0, 1e-4);
        assert_near(forced.per_branching_step.value, 1.758, 1e-3);
        let (lower, upper) = open.from_uniform[0];
        assert_near(lower.value, 9.0 * (0.9 * 1.8_f64.ln() + 0.1 * 0.2_f64.ln()), 1e-4);
        assert_near(upper.value, lower.value, 1e-9);
    }
}

#[test]
fn the_built_in_ladder_has_the_sizes_that_its_names_give() {
    let (model, mut options) = (Scripted::new(&[]), UniversalityOptions::default());
    options.samples = 1;
    let subjects = [Subject::new("", &model, &Deaf(Scripted::END)); 2];
    let (report, _) = finish(&Universality::new(&subjects, None, options).unwrap());
    let sizes = [95_f64, 32.0, 16.0, 8.0, 4.0, 2.0].map(|width| 16.0 * width.ln());
    for (row, size) in report.rows.iter().zip(sizes.into_iter().chain([4_f64.ln()])) {
        assert_near(row.log_size.unwrap(), size, 1e-9);
    }
}

#[test]
fn models_with_different_tokens_are_refused() {
    let (one, other) = (toy::model(), Scripted::new(&[]));
    let subjects = [Subject::new("one", &one, &Deaf(2)), Subject::new("other", &other, &Deaf(2))];
    let refusal = Universality::new(&subjects, None, UniversalityOptions::default()).err().unwrap();
    assert!(refusal.to_string().starts_with("one and other do not share a tokenizer"));
}
