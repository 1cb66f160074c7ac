//! The Lark parser, its terminals and the context-free machine.

#![no_main]

use maskwright::{Grammar, JsonSchemaOptions};
use maskwright_fuzz::{exercise_with_tokens, limits};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let options = JsonSchemaOptions::default().limits(limits());
    exercise_with_tokens(input, |source, _| Grammar::lark_with_options(source, &options));
});
