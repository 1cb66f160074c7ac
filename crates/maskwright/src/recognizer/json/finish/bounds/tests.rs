//! Holds bounds to the endings that are really written, on random walks.

use crate::KeyOrder;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::{Budget, Ending};
use crate::recognizer::json::Machine;
use crate::recognizer::json::finish::{Finisher, alternatives};
use crate::recognizer::json::mask::Reach;
use crate::recognizer::json::read::State;
use crate::recognizer::json::spelling::WHITESPACE;
use crate::recognizer::json::tests::{VOCABULARY, machine};

/// Any stretch of a walk within these limits counts as one token.
const REACH: Reach = Reach { brackets: 2, bytes: 6 };

/// The tokens in the state's best ending: as written, and as a mask counts them.
fn ending_tokens(finisher: &Finisher, machine: &Machine, state: &State) -> Option<(usize, usize)> {
    let (reader, counter) = (machine.reader(), &mut Budget::new(&VOCABULARY, 1 << 20));
    let mut endings = Vec::new();
    let found = &mut |ending: &Ending| {
        endings.push(ending.clone());
        false
    };
    finisher.endings(reader, state, usize::MAX, counter, found).unwrap();
    for ending in &endings {
        let mut end = state.clone();
        let is_valid = machine.advance_all(&mut end, &ending.text).unwrap()
            && machine.is_complete(&end).unwrap();
        assert!(is_valid, "`{}` is no ending", ending.text.escape_ascii());
    }
    let written = endings.iter().filter_map(|ending| counter.count(ending)).min()?;
    let summaries = alternatives(reader, state).filter_map(|start| {
        Some(finisher.summarise(reader, start, counter, None).unwrap()?.tokens(counter))
    });
    Some((written, summaries.min()?))
}

/// Favours the bytes that repeat earlier keys and items, and those that endings write.
fn step(machine: &Machine, state: &mut State, random: &mut fastrand::Rng) -> Option<u8> {
    let mut bytes: Vec<u8> = (machine.next_bytes(state).ok()? & !WHITESPACE).iter().collect();
    random.shuffle(&mut bytes);
    let favoured = [&b"\","[..], b"\"1,", b"1a0[{", b"\"]}", b"\"0", b""][random.usize(..6)];
    bytes.sort_by_key(|byte| !favoured.contains(byte));
    bytes.into_iter().find(|&byte| {
        let mut next = state.clone();
        let is_taken = machine.advance(&mut next, byte).unwrap_or(false);
        if is_taken {
            *state = next;
        }
        is_taken
    })
}

/// Describes the first state whose ending breaks a promise.
fn walk(finisher: &Finisher, machine: &Machine, seed: u64) -> Option<String> {
    let (rules, mut random) = (&machine.reader().rules, fastrand::Rng::with_seed(seed));
    let (mut state, mut text, mut promises) = (machine.start(), Vec::new(), Vec::new());
    for _ in 0..120 {
        promises.push(finisher.bounds.after_one_token(rules, &state));
        let Some(byte) = step(machine, &mut state, &mut random) else { break };
        text.push(byte);
        let mut brackets = 0;
        let token_length = text.iter().rev().take(REACH.bytes as usize).take_while(|byte| {
            brackets += usize::from(b"[{".contains(byte));
            brackets <= REACH.brackets
        });
        let recent = promises.iter().rev().take(token_length.count()).copied();
        let promised = recent.chain([finisher.bounds.here(rules, &state)]).flatten().min();
        match ending_tokens(finisher, machine, &state) {
            Some((written, counted))
                if written <= counted && promised.is_none_or(|it| counted <= it) => {}
            None if promised.is_none() => {}
            tokens => {
                return Some(format!(
                    "`{}` needs {tokens:?}, past {promised:?}",
                    text.escape_ascii()
                ));
            }
        }
    }
    None
}

/// `MASKWRIGHT_SCHEMAS` may name another file, with one schema a line.
#[test]
fn no_ending_is_longer_than_its_count_its_bound_or_an_earlier_bound() {
    let (sources, walks) = match std::env::var("MASKWRIGHT_SCHEMAS") {
        Ok(path) => (std::fs::read_to_string(path).unwrap(), 1),
        Err(_) => (include_str!("../../../../../tests/matcher/schemas.jsonl").to_owned(), 15),
    };
    let scale = std::env::var("MASKWRIGHT_TEST_SCALE").map_or(1, |it| it.parse::<u64>().unwrap());
    let mut faults = Vec::new();
    for source in sources.lines() {
        for (index, order) in (0..).zip([KeyOrder::Relaxed, KeyOrder::Schema, KeyOrder::Any]) {
            let Ok(machine) = machine(source, order) else { continue };
            let finisher = Finisher::new(machine.reader(), &VOCABULARY, REACH).unwrap();
            let fault =
                (0..walks * scale).find_map(|seed| walk(&finisher, &machine, 3 * seed + index));
            faults.extend(fault.map(|fault| format!("{source:.300} {order:?}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
