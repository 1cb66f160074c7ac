//! Masks do not depend on what is in a cache, or on who else is filling it.

use fastrand::Rng;
use maskwright::{Grammar, JsonSchemaOptions, KeyOrder, Limits, Matcher, TokenId, Vocabulary};
use serde_json::json;

use super::{schemas, walks};
use crate::tokens::{VOCABULARY, mask, vocabulary};

const SCHEMAS: u64 = 60;
const THREADS: usize = 8;

/// A string that needs the vocabulary's cache, and then a random schema's value.
fn grammar(seed: u64, limits: Limits) -> Grammar {
    let pattern = format!("^[a-c]{{{},}}[^{}]*$", seed % 5, seed % 10);
    let text = json!({"type": "string", "pattern": pattern, "maxLength": 5 + seed % 7});
    let schema = json!({"type": "array", "minItems": 1, "prefixItems": [text, {"$ref": "random"}]});
    let options = JsonSchemaOptions::default()
        .key_order(KeyOrder::Any)
        .lenient(true)
        .resource("random", schemas::schema(&mut Rng::with_seed(seed)).to_string());
    Grammar::json_schema(&schema.to_string(), &options.limits(limits)).unwrap()
}

fn masks(vocabulary: &Vocabulary, grammar: &Grammar, tokens: &[TokenId]) -> Vec<Vec<u32>> {
    let mut matcher = Matcher::new(vocabulary, grammar).unwrap();
    let after = |&token: &TokenId| {
        assert!(matcher.accept_token(token).unwrap());
        mask(&mut matcher).unwrap()
    };
    tokens.iter().map(after).collect()
}

#[test]
fn masks_are_the_same_under_cold_warm_and_evicting_caches() {
    let roomy = Limits::default();
    let cold = (0..SCHEMAS).map(|seed| {
        let (rng, mut tokens) = (&mut Rng::with_seed(seed), Vec::new());
        let mut matcher = Matcher::new(&VOCABULARY, &grammar(seed, roomy)).unwrap();
        (0..50).for_each(|_| walks::step(&mut matcher, &mut tokens, rng));
        (masks(&vocabulary(roomy), &grammar(seed, roomy), &tokens), tokens)
    });
    let cold: Vec<_> = cold.collect();
    // Room for everything, for two or three entries, and for none.
    for limits in [roomy, roomy.cache_bytes(1000), roomy.cache_bytes(0)] {
        let shared = vocabulary(limits);
        let grammars: Vec<_> = (0..SCHEMAS).map(|seed| grammar(seed, limits)).collect();
        let replay = || {
            for (seed, (grammar, (expected, tokens))) in grammars.iter().zip(&cold).enumerate() {
                assert!(masks(&shared, grammar, tokens) == *expected, "seed {seed}, {limits:?}");
            }
        };
        std::thread::scope(|scope| (0..THREADS).for_each(|_| _ = scope.spawn(replay)));
    }
}
