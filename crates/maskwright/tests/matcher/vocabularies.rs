//! Small vocabularies whose tokens cross every boundary that JSON has.

use maskwright::{TokenId, Vocabulary, VocabularyOptions};

const PIECES: &[&[u8]] = &[
    b"\"",
    b"\"",
    b"\"",
    b"\"",
    b",",
    b",",
    b":",
    b":",
    b"{",
    b"}",
    b"[",
    b"]",
    b" ",
    b" ",
    b"\n",
    b"\r",
    b"\t",
    b"a",
    b"a",
    b"b",
    b"c",
    b".",
    b"0",
    b"1",
    b"2",
    b"-",
    b"e",
    b"true",
    b"nu",
    b"ll",
    b"\\",
    b"\\\"",
    b"\\n",
    b"\\u0061",
    b"\\u00",
    b"61",
    b"\xC3\xA9",
    b"\xC3",
    b"\xA9",
    b"\":",
    b"\",\"",
    b"\":\"",
    b"\"a\"",
    b"\":1,\"",
];

/// Single bytes but for `missing`, the numbers below 130, and random runs of pieces. The end token is last.
pub fn random(seed: u64, missing: &[u8]) -> Vocabulary {
    let mut random = fastrand::Rng::with_seed(seed);
    let bytes = (0..=u8::MAX).filter(|byte| !missing.contains(byte));
    let mut tokens: Vec<Vec<u8>> = bytes.map(|byte| vec![byte]).collect();
    tokens.extend((10..130).map(|number| number.to_string().into_bytes()));
    for _ in 0..900 {
        let pieces = (0..random.usize(1..6)).map(|_| PIECES[random.usize(..PIECES.len())]);
        tokens.push(pieces.collect::<Vec<_>>().concat());
    }
    tokens.extend([b"\"special\"".to_vec(), b"<end>".to_vec()]);
    let end = tokens.len() as TokenId - 1;
    let options =
        VocabularyOptions::new([end]).special_token_ids([end - 1]).size(tokens.len() + 40);
    Vocabulary::from_bytes(tokens, &options).unwrap()
}

/// Token `b` is the byte `b`, and 256 is the end token.
pub fn bytes() -> Vocabulary {
    Vocabulary::from_bytes(
        (0..=u8::MAX).map(|byte| [byte]),
        &VocabularyOptions::new([256]).size(257),
    )
    .unwrap()
}
