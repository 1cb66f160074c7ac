//! The GBNF parser and the context-free machine.

#![no_main]

use maskwright::Grammar;
use maskwright_fuzz::{exercise_with_tokens, limits};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    exercise_with_tokens(input, |source, _| Grammar::gbnf_with_limits(source, &limits()));
});
