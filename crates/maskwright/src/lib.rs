//! Token masks that hold a language model to a JSON Schema, regex or grammar.
//!
//! Make a [`Vocabulary`] once for each model, a [`Grammar`] once for each constraint, and a
//! [`Matcher`] for each output. At every step, fill a mask, sample among the tokens that it
//! allows, and accept the one that was drawn.
//!
//! ```
//! use maskwright::{Grammar, Matcher, MatcherOptions, Vocabulary, VocabularyOptions};
//!
//! let tokens = ["true", "t", "r", "u", "e", "f", "a", "l", "s", "maybe", "</s>"];
//! let vocabulary = Vocabulary::from_bytes(tokens, &VocabularyOptions::new([10]))?;
//! let grammar = Grammar::json_schema(r#"{"type": "boolean"}"#, &Default::default())?;
//! let options = MatcherOptions::default().max_tokens(2);
//! let mut matcher = Matcher::with_options(&vocabulary, &grammar, &options)?;
//!
//! let (mut mask, mut output) = (vec![0; vocabulary.mask_words()], Vec::new());
//! while !matcher.is_finished() {
//!     matcher.fill_bitmask(&mut mask)?;
//!     // A model would choose here. This one takes the last token that is allowed.
//!     let token = mask[0].ilog2();
//!     assert!(matcher.accept_token(token)?);
//!     output.push(tokens[token as usize]);
//! }
//! assert_eq!(output, ["true", "</s>"]);
//! # Ok::<(), maskwright::Error>(())
//! ```

// The layers, from the bottom up. Each imports only those before it; see `ARCHITECTURE.md`.
mod base;

mod vocabulary;

mod language;

mod recognizer;

mod frontend;

mod matcher;

mod turn;

mod grammar;
mod tokenizer;

mod constraint;

pub use base::error::{Error, ErrorKind, Result, Warning};
pub use base::limits::Limits;
pub use base::mask::TokenId;
pub use base::work::set_slow_work_hook;
pub use constraint::{Constraint, OptionInfo, Options, Source};
pub use frontend::lark::LarkDialect;
pub use frontend::lark::captures::Capture;
pub use language::json_options::{Dialect, ExtraKeys, JsonSchemaOptions, KeyOrder, Whitespace};
pub use matcher::check::Mismatch;
pub use matcher::{Matcher, MatcherOptions};
pub use recognizer::byte_automaton::ByteAutomaton;
pub use recognizer::compiled::Grammar;
pub use recognizer::json::Quote;
pub use turn::*;
pub use vocabulary::{Vocabulary, VocabularyOptions};
