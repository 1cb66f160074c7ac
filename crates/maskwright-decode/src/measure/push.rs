//! How hard the grammar pushed on one output, from what decoding it had to compute anyway.
//!
//! It costs no pass of the model, so a server can keep it for every output. The doctor looks at
//! every token, and at what the model wanted there.

use maskwright::Vocabulary;

use crate::Output;
use crate::scanner::{Scanner, State};

/// The sum of −log Z over the tokens that the model was asked for, in nats.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Push {
    /// At JSON's values, and at text outside JSON.
    pub content: f64,
    /// At JSON's opening, keys and punctuation, and at the token after its end.
    pub structure: f64,
}

impl Push {
    /// The push on an output, unless its method recorded no [Z](Output::log_z).
    pub fn of(output: &Output, vocabulary: &Vocabulary) -> Option<Self> {
        let mut push = None;
        let mut scanner = Scanner::default();
        for (&token, log_z) in output.tokens.iter().zip(&output.log_z) {
            let bytes = vocabulary.token_bytes(token).unwrap_or_default();
            let is_structure = match (scanner.depth(), scanner.state) {
                (0, State::AfterValue) => true,
                (0, _) => bytes.iter().any(opens_json),
                (_, state) => {
                    !matches!(state, State::BeforeValue | State::InString | State::InWord)
                }
            };
            if let Some(log_z) = log_z {
                let push: &mut Self = push.get_or_insert_default();
                *if is_structure { &mut push.structure } else { &mut push.content } -= log_z;
            }
            for byte in bytes {
                // Text around the JSON, such as a thought or a call's markers, is not read as JSON.
                if scanner.depth() > 0 || opens_json(byte) {
                    scanner.push(*byte);
                } else if !byte.is_ascii_whitespace() {
                    scanner.state = State::BeforeValue;
                }
            }
        }
        push
    }
}

fn opens_json(byte: &u8) -> bool {
    b"{[".contains(byte)
}
