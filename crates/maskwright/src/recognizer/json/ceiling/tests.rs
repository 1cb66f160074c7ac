//! Holds bounds and ceilings to the endings that are really written, on random walks.

use super::*;
use crate::frontend::json_schema::lower;
use crate::recognizer::budget::Ending;
use crate::recognizer::json::spelling::WHITESPACE;
use crate::{JsonSchemaOptions, KeyOrder, VocabularyOptions};

const REACH: Reach = Reach { brackets: 2, bytes: 6 };

fn vocabulary() -> Vocabulary {
    let words = [",\"", "\":", "ab", "a\":", ",\"b", "name", "type", "id"].map(|word| word.into());
    let tokens: Vec<Vec<u8>> = (0..=u8::MAX).map(|byte| vec![byte]).chain(words).collect();
    let options = VocabularyOptions::new([tokens.len() as u32]);
    Vocabulary::from_bytes(tokens.into_iter().chain([b"</s>".into()]), &options).unwrap()
}

fn fewest_tokens(schema: &Schema, state: &State, counter: &mut Budget<'_>) -> Option<usize> {
    let mut counts = Vec::new();
    let found = &mut |ending: &Ending| {
        counts.extend(counter.count(ending));
        false
    };
    schema.endings(state, usize::MAX, found).unwrap();
    counts.into_iter().min()
}

/// Favours the bytes that repeat earlier keys and items, and those that endings write.
fn step(schema: &Schema, state: &mut State, random: &mut fastrand::Rng) -> Option<u8> {
    let mut bytes: Vec<u8> = (schema.next_bytes(state).ok()? & !WHITESPACE).iter().collect();
    random.shuffle(&mut bytes);
    let favoured = [&b"\","[..], b"\"1,", b"1a0[{", b"\"]}", b"\"0", b""][random.usize(..6)];
    bytes.sort_by_key(|byte| !favoured.contains(byte));
    bytes.into_iter().find(|&byte| {
        let mut next = state.clone();
        let is_taken = schema.advance(&mut next, byte).unwrap_or(false);
        if is_taken {
            *state = next;
        }
        is_taken
    })
}

fn walk(
    schema: &Schema,
    ceilings: &Ceilings,
    counter: &mut Budget<'_>,
    seed: u64,
) -> Option<String> {
    let (rules, mut random) = (&schema.rules, fastrand::Rng::with_seed(seed));
    let mut state = State::new(Frame::root(rules.root).into(), Mode::Value);
    // Each recent state's ceiling, and the byte that it went on with.
    let mut path: Vec<(Option<usize>, u8)> = Vec::new();
    for _ in 0..120 {
        let ceiling = ceilings.ceiling(rules, &state);
        let Some(byte) = step(schema, &mut state, &mut random) else { break };
        path.push((ceiling, byte));
        let mut brackets = 0;
        let token = path.iter().rev().take(REACH.bytes as usize).take_while(|entry| {
            brackets += usize::from(b"[{".contains(&entry.1));
            brackets <= REACH.brackets
        });
        let promises = token.map(|entry| entry.0).chain([ceilings.bound(rules, &state)]);
        let Some(promised) = promises.flatten().min() else { continue };
        let tokens = fewest_tokens(schema, &state, counter);
        if tokens.is_none_or(|tokens| tokens > promised) {
            let text: Vec<u8> = path.iter().map(|entry| entry.1).collect();
            return Some(format!("`{}` needs {tokens:?}, past {promised}", text.escape_ascii()));
        }
    }
    None
}

/// `MASKWRIGHT_SCHEMAS` may name another file, with one schema a line.
#[test]
fn no_ending_is_longer_than_its_bound_or_an_earlier_ceiling() {
    let (sources, walks) = match std::env::var("MASKWRIGHT_SCHEMAS") {
        Ok(path) => (std::fs::read_to_string(path).unwrap(), 2),
        Err(_) => (include_str!("../../../../tests/matcher/schemas.jsonl").to_owned(), 40),
    };
    let (vocabulary, mut faults) = (vocabulary(), Vec::new());
    let counter = &mut Budget::new(&vocabulary, 0);
    for source in sources.lines() {
        for order in [KeyOrder::Relaxed, KeyOrder::Schema, KeyOrder::Any] {
            let options = JsonSchemaOptions::default().key_order(order);
            let Ok((schema, _)) =
                lower(source, &options).and_then(|lowered| Schema::new(lowered, &options))
            else {
                continue;
            };
            let ceilings = Ceilings::new(&schema, REACH, &vocabulary).unwrap();
            let fault = (0..walks).find_map(|seed| walk(&schema, &ceilings, counter, seed));
            faults.extend(fault.map(|fault| format!("{source:.300}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
