//! No answer depends on what was asked before, and memory stays bounded however much is asked.

use std::sync::Arc;

use fastrand::Rng;

use super::{for_seeds, generate, oracle};
use crate::base::mask::Mask;
use crate::base::work::{Task, Work};
use crate::frontend::regex;
use crate::language::Expr;
use crate::language::automaton::SharedAutomaton;
use crate::language::lexeme::{Encoding, Lexeme, LexemeState};
use crate::{Limits, Result, Vocabulary};

/// A lexeme whose automaton no other test can have used.
fn unused(expr: &Expr, limits: &Limits) -> Result<Option<Lexeme>> {
    let work = &mut Work::new(limits.compile_work, Task::AnalyseRegex);
    let automaton = Arc::new(SharedAutomaton::new(expr, limits, work)?);
    Lexeme::over(automaton, 0..=u32::MAX, Encoding::Utf8, work)
}

fn whole(pattern: &str, limits: &Limits) -> Lexeme {
    unused(&regex::whole(pattern, limits).unwrap(), limits).unwrap().unwrap()
}

fn read(lexeme: &Lexeme, state: &LexemeState, text: &[u8]) -> LexemeState {
    text.iter().fold(state.clone(), |state, &byte| lexeme.step(&state, byte).unwrap().unwrap())
}

fn mask(lexeme: &Lexeme, state: &LexemeState, vocabulary: &Vocabulary) -> Result<Vec<u32>> {
    let mut words = vec![0; vocabulary.mask_words()];
    let mut mask = Mask::new(&mut words);
    lexeme.allow_inside(vocabulary, state, &mut mask).map(|()| mask.words().to_vec())
}

/// The first automaton, one overflow automaton, and a little for the query that fills each.
const MOST_BYTES: usize = 13 << 20;

#[test]
fn many_outputs_do_not_fill_the_automaton() {
    let lexeme = whole(r"(?s).{1,1000}\nAnswer: .{1,500}", &Limits::default());
    let mut rng = Rng::with_seed(0);
    for _ in 0..600 {
        let (thought, answer) = ("a".repeat(rng.usize(1..=1000)), "b".repeat(rng.usize(1..=500)));
        assert!(lexeme.matches(&format!("{thought}\nAnswer: {answer}")).unwrap());
        assert!(lexeme.automaton.bytes() < MOST_BYTES);
    }
}

#[test]
fn one_long_output_does_not_fill_the_automaton_and_can_be_rolled_back() {
    let lexeme = whole(r"([^\n]{1,200}\n){1,1000}", &Limits::default());
    let (line, mut states) = ("x".repeat(200) + "\n", vec![lexeme.start().clone()]);
    for count in 0..1000 {
        states.push(read(&lexeme, &states[count], line.as_bytes()));
        assert!(lexeme.automaton.bytes() < MOST_BYTES);
    }
    // Most of these were made by automata that are long gone.
    for count in (100..=1000).step_by(100) {
        let last = read(&lexeme, &states[count], &b"y\n".repeat(1000 - count));
        assert!(lexeme.is_accepting(&last) && lexeme.step(&last, b'y').unwrap().is_none());
    }
}

#[test]
fn threads_share_an_automaton_that_keeps_being_replaced() {
    let lexeme = whole("(a|b)*a(a|b){39}", &Limits::default().automaton_states(100));
    std::thread::scope(|scope| {
        for mut rng in (0..4).map(Rng::with_seed) {
            let lexeme = &lexeme;
            scope.spawn(move || {
                let text = Vec::from_iter((0..1500).map(|_| generate::pick(&mut rng, b"ab")));
                let mut state = lexeme.start().clone();
                for (index, &byte) in text.iter().enumerate() {
                    state = lexeme.step(&state, byte).unwrap().unwrap();
                    assert_eq!(
                        lexeme.is_accepting(&state),
                        index >= 39 && text[index - 39] == b'a'
                    );
                }
            });
        }
    });
}

#[test]
fn states_keep_their_meaning_from_one_automaton_to_the_next() {
    let (classes, mut moved) = (generate::wide_classes(), 0);
    let vocabulary = generate::vocabulary(&mut Rng::with_seed(0), 400, 1 << 20);
    for_seeds(300, |seed, rng| {
        let expr = generate::expr(rng, &classes, 3, 12);
        let Ok(Some(roomy)) = unused(&expr, &Limits::default()) else { return };
        let work = &mut Work::new(Limits::default().compile_work, Task::AnalyseRegex);
        let automaton = SharedAutomaton::with_no_room(&expr, work).unwrap();
        let moving =
            Lexeme::over(automaton.into(), 0..=u32::MAX, Encoding::Utf8, work).unwrap().unwrap();
        for (text, state) in generate::walk(rng, &moving, 10) {
            moved += usize::from(state.saved.is_some());
            let label = format!("seed {seed}: {expr:?} after `{}`", text.escape_ascii());
            let matches = str::from_utf8(&text).is_ok_and(|text| oracle::matches(&expr, text));
            assert_eq!(moving.is_accepting(&state), matches, "{label}");
            let expected = mask(&roomy, &read(&roomy, roomy.start(), &text), &vocabulary);
            assert_eq!(mask(&moving, &state, &vocabulary), expected, "{label}");
        }
    });
    assert!(moved > 300, "{moved}");
}

#[test]
fn a_mask_that_is_too_much_work_is_refused_however_often_it_is_asked_for() {
    let vocabulary = generate::vocabulary(&mut Rng::with_seed(1), 4000, 1 << 20);
    let mut verdicts = Vec::new();
    for step_work in (8..20).map(|power| 1 << power) {
        let lexeme = whole("[a-t]*[ae][a-t]{12}x", &Limits::default().step_work(step_work));
        let ask = || mask(&lexeme, lexeme.start(), &vocabulary).is_ok();
        let cold = ask();
        // Each of these is cheap, and between them they visit every state that the mask needs.
        for token in 0..vocabulary.size() as u32 {
            let mut bytes = vocabulary.text(token).unwrap_or_default().iter();
            bytes.try_fold(lexeme.start().clone(), |at, &byte| lexeme.step(&at, byte).ok()?);
        }
        assert!((0..20).all(|_| ask() == cold), "{step_work}");
        verdicts.push(cold);
    }
    assert!(verdicts.contains(&true) && verdicts.contains(&false), "{verdicts:?}");
}

#[test]
fn a_cached_automaton_costs_as_much_work_as_a_new_one() {
    let expr = generate::ecma(r"^(?=.*only)(?=.*here)(?!.*\d\d)(\w\w)+$");
    // The second length needs a search of its own.
    for length in [0..=u32::MAX, 15..=16] {
        let cost = || {
            let work = &mut Work::new(1_000_000, Task::AnalyseRegex);
            Lexeme::metered(&expr, length.clone(), Encoding::Utf8, &Limits::default(), work)
                .unwrap();
            1_000_000 - work.left()
        };
        let cold = cost();
        assert!(cold > 1000);
        assert_eq!([cost(), cost()], [cold; 2]);
    }
}
