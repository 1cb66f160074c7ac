//! Random expressions, windows, vocabularies and walks.

use std::ops::RangeInclusive;

use fastrand::Rng;

use crate::frontend::regex as syntax;
use crate::language::lexeme::{Encoding, Lexeme, LexemeState};
use crate::language::{CharSet, Expr};
use crate::{Limits, Vocabulary, VocabularyOptions};

pub fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

pub fn ecma(pattern: &str) -> Expr {
    syntax::ecma(pattern, &Limits::default()).unwrap()
}

pub fn encoding(rng: &mut Rng) -> Encoding {
    pick(rng, &[Encoding::Utf8, Encoding::JsonString])
}

pub fn window(rng: &mut Rng, scale: u32) -> RangeInclusive<u32> {
    let min = if rng.u8(..3) == 0 { rng.u32(..scale) } else { 0 };
    min..=if rng.u8(..5) < 2 { min + rng.u32(..scale) } else { u32::MAX }
}

/// Any operator over `classes`, with counts below `scale`.
pub fn expr(rng: &mut Rng, classes: &[CharSet], depth: u32, scale: u32) -> Expr {
    let part = |rng: &mut Rng| expr(rng, classes, depth - 1, scale);
    let parts = |rng: &mut Rng| (0..rng.u8(2..4)).map(|_| part(rng)).collect::<Vec<_>>();
    match rng.u8(..if depth == 0 { 16 } else { 80 }) {
        0 => pick(rng, &[Expr::text_start(), Expr::text_end(), Expr::empty(), Expr::any_text()]),
        1 => Expr::word_boundary(rng.bool()),
        2 => Expr::literals((0..rng.u8(1..4)).map(|_| pick(rng, &["", "a", "ab", "ba", "b-é"]))),
        3..16 => Expr::class(pick(rng, classes)),
        16..36 => Expr::concat(parts(rng)),
        36..46 => Expr::or(parts(rng)),
        46..49 => Expr::and([part(rng), part(rng)]),
        49..53 => Expr::not(part(rng)),
        53..56 => Expr::look_ahead(part(rng), rng.bool()),
        56..59 => Expr::look_behind(part(rng), rng.bool()),
        59..70 => Expr::repeat(part(rng), rng.u32(..2), None),
        _ => {
            let min = if rng.bool() { rng.u32(..scale) } else { 0 };
            Expr::repeat(part(rng), min, (rng.u8(..4) > 0).then(|| min + rng.u32(..scale)))
        }
    }
}

/// Classes as real patterns have them, and some that split those in awkward places.
pub fn wide_classes() -> Vec<CharSet> {
    let classes = r#"[a-z] [A-Z] [a-zA-Z] \d \w \W \s \S . [^] [0-9a-f] [^/] [^e] [a-z0-9-] [\x20-~]
        [^"\\] [^a-z] \p{L} [^é] [a-zé] [^中] [^\n] [\w\x20.] \x20 a e t - \. " \\ \n é 😀 [^\x00-\x7f]"#;
    let class = |source: &str| match ecma(&format!("^{source}$")).node() {
        crate::language::expr::Node::Class(set) => set.clone(),
        crate::language::expr::Node::Literals(texts) => CharSet::single(texts[0].parse().unwrap()),
        other => panic!("{other:?} is not one character"),
    };
    classes.split_whitespace().map(class).collect()
}

/// Words, numbers, punctuation, escapes and parts of characters. Some bytes may have no token.
pub fn vocabulary(rng: &mut Rng, size: usize, cache_bytes: usize) -> Vocabulary {
    // With only short tokens, small counts already lie beyond any token's reach.
    let longest = pick(rng, &[3, 7, usize::MAX, usize::MAX]);
    const STARTS: &[&str] = &["", "", "", " ", " ", " ", "_", ".", "-", "\"", "\\", "é", "\n", "/"];
    const KINDS: &[&[&str]] = &[
        &["a", "b", "e", "n", "t", "u", "z"],
        &["a", "b", "c", "d", "e", "f", "g", "n", "r", "s", "t"],
        &["A", "E", "F", "T", "Z"],
        &["a", "e", "t", "B", "T"],
        &["0", "1", "2", "9"],
        &["a", "e", "é", "ж", "中", "😀", "×"],
        &["\"", "\\", ".", "-", "_", "/", ",", ":", "}", "@", "\n", " "],
        &[" ", " ", "\n", "\t", "\r", "\u{a0}", "\u{2028}", "\u{2014}", "\u{7f}", "\0"],
        &["\\n", "\\\"", "\\\\", "\\u00e9", "\\ud83d", "\\ude00", "\\u0061", "a", "0"],
        &["-"],
    ];
    let drops_bytes = rng.bool();
    let mut tokens = vec![b"</s>".to_vec(), Vec::new()];
    tokens.extend((0..=255).filter(|_| !drops_bytes || rng.u8(..8) > 0).map(|byte| vec![byte]));
    while tokens.len() < size {
        let mut text = pick(rng, STARTS).to_owned();
        text += pick(rng, &["", "", "", "T", "A"]);
        for _ in 0..pick(rng, &[1, 1, 1, 2]) {
            let (kind, most) = (pick(rng, KINDS), pick(rng, &[2, 4, 4, 4, 8, 8, 12, 45]));
            (0..rng.u8(..=most)).for_each(|_| text += pick(rng, kind));
        }
        let start = if rng.u8(..10) == 0 { rng.usize(..=text.len()) } else { 0 };
        let end = if rng.u8(..10) == 0 { rng.usize(start..=text.len()) } else { text.len() };
        tokens.push(text.bytes().take(end).skip(start).take(longest).collect());
    }
    let limits = Limits::default().cache_bytes(cache_bytes);
    let options = VocabularyOptions::new([0]).size(size + 40).limits(limits);
    Vocabulary::from_bytes(tokens, &options).unwrap()
}

/// The states along a random text of at most `length` bytes, each with the bytes before it.
pub fn walk(rng: &mut Rng, lexeme: &Lexeme, length: usize) -> Vec<(Vec<u8>, LexemeState)> {
    let (mut text, mut state) = (Vec::new(), lexeme.start().clone());
    let mut visited = vec![(text.clone(), state.clone())];
    while text.len() < length {
        let steps = (0..=255).filter_map(|byte| Some((byte, lexeme.step(&state, byte).unwrap()?)));
        let steps: Vec<_> = steps.collect();
        let liked: Vec<_> = steps.iter().filter(|s| b"\\udab- ".contains(&s.0)).cloned().collect();
        let choices = if liked.is_empty() || rng.bool() { &steps } else { &liked };
        let Some((byte, next)) = rng.choice(choices).cloned() else { break };
        text.push(byte);
        state = next;
        visited.push((text.clone(), state.clone()));
    }
    visited
}
