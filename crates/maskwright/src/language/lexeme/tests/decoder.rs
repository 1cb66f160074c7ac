//! The decoder against the standard library's UTF-8 and `serde_json`'s escapes.

use super::{for_seeds, generate, oracle};
use crate::language::lexeme::{Decoded, Decoder, Encoding};

/// The finished characters and the decoder after `bytes`, unless one is invalid.
fn read(encoding: Encoding, bytes: &[u8]) -> Option<(String, Decoder)> {
    let (mut text, mut decoder) = (String::new(), Decoder::default());
    for &byte in bytes {
        match decoder.push(encoding, byte) {
            Decoded::Invalid => return None,
            Decoded::Pending => {}
            Decoded::Char(character) => text.push(character),
        }
    }
    Some((text, decoder))
}

#[test]
fn bytes_decode_as_the_libraries_say_and_a_pending_character_can_be_finished() {
    let pieces =
        b"\\ \\u \\ud83d \\uDBFF \\ude00 \\udc \\ud \\u00 d7 e0 ff 0 n / x \" \n \x7F \x80 \x8F \
        \x90 \x9F \xA0 \xBF \xBF \xC0 \xC2 \xDF \xE0 \xED \xEF \xF0 \xF4 \xF5";
    let pieces: Vec<_> = pieces.split(|&byte| byte == b' ').collect();
    for_seeds(100_000, |_, rng| {
        let encoding = generate::encoding(rng);
        let bytes =
            Vec::from_iter((0..rng.u8(1..5)).map(|_| generate::pick(rng, &pieces))).concat();
        let (found, label) = (read(encoding, &bytes), bytes.escape_ascii());
        let whole = found.clone().filter(|(_, decoder)| decoder.is_idle()).map(|(text, _)| text);
        assert_eq!(whole, oracle::decode(encoding, &bytes), "{encoding:?} `{label}`");

        let Some((text, decoder)) = found else { return };
        let spans = decoder.candidates().into_iter().filter(|(low, high)| low <= high);
        let ends: Vec<_> = spans.flat_map(|(low, high)| [low, high]).collect();
        let character = char::from_u32(generate::pick(rng, &ends)).unwrap();
        let finished = [&bytes[..], &decoder.spelling(encoding, character)].concat();
        let expected = Some(format!("{text}{character}"));
        assert_eq!(oracle::decode(encoding, &finished), expected, "{encoding:?} `{label}`");
    });
}

#[test]
fn every_prefix_of_a_spelling_may_become_its_character() {
    for character in ('\0'..='\u{900}').chain(('\u{900}'..=char::MAX).step_by(61)) {
        let units = character.encode_utf16(&mut [0; 2]).to_vec();
        let escaped: String = units.iter().map(|unit| format!("\\u{unit:04X}")).collect();
        let raw = character.to_string();
        for (encoding, text) in [(Encoding::JsonString, escaped), (Encoding::Utf8, raw)] {
            for length in 0..text.len() {
                let (_, decoder) = read(encoding, &text.as_bytes()[..length]).unwrap();
                assert!(decoder.may_become(character), "{length} bytes of {text}");
            }
        }
    }
}
