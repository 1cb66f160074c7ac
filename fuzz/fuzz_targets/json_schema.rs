//! The JSON parser, the schema compiler and the JSON machine, under every option.

#![no_main]

use maskwright::{Dialect, ExtraKeys, Grammar, JsonSchemaOptions, KeyOrder, Whitespace};
use maskwright_fuzz::{exercise_source, limits};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    exercise_source(input, |source, bits| Grammar::json_schema(source, &options(bits.into())));
});

fn options(bits: usize) -> JsonSchemaOptions {
    use Dialect::*;
    use Whitespace::*;
    JsonSchemaOptions::default()
        .limits(limits())
        .key_order([KeyOrder::Schema, KeyOrder::Any][bits & 1])
        .extra_keys([ExtraKeys::Schema, ExtraKeys::Forbid][bits >> 1 & 1])
        .lenient(bits >> 2 & 1 == 1)
        .whitespace([Compact, Compact, Bounded, Any][bits >> 3 & 3])
        .dialect([Draft2020, Draft2019, Draft7, Draft6, Draft4, OpenApi30][(bits >> 5) % 6])
}
