//! ECMA-262 patterns, as a JSON string meets them: with lengths, and negated.

#![no_main]

use maskwright::{Grammar, JsonSchemaOptions};
use maskwright_fuzz::{exercise, limits};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    exercise(input, |pattern, bits| {
        let test = json!({"pattern": pattern});
        let test = if bits & 1 == 1 { json!({"not": test}) } else { test };
        let mut schema = json!({"type": "string", "minLength": bits >> 1 & 7, "allOf": [test]});
        if bits >> 4 > 0 {
            schema["maxLength"] = (bits >> 4).into();
        }
        Grammar::json_schema(&schema.to_string(), &JsonSchemaOptions::default().limits(limits()))
    });
});
