//! Seeded trips through every preset, in both directions.

use fastrand::Rng;
use maskwright::{
    Grammar, Matcher, MatcherOptions, ReplyParser, TokenId, ToolChoice, ToolFormat, ToolOptions,
};
use serde_json::{Value, json};

use crate::random::Shape;
use crate::support::{VOCABULARY, bytes, calls, end_token, in_chunks, parse, preset, scale, walk};

/// The tokens that start with each byte.
fn by_first_byte() -> Vec<Vec<TokenId>> {
    let mut tokens = vec![Vec::new(); 256];
    (0..end_token()).for_each(|token| tokens[usize::from(bytes(token)[0])].push(token));
    tokens
}

/// Follows the masks through a random tokenisation of the text.
#[track_caller]
fn follow(matcher: &mut Matcher, tokens: &[Vec<TokenId>], text: &str, random: &mut Rng) {
    let (mut rest, mut row) = (text.as_bytes(), vec![0; VOCABULARY.mask_words()]);
    while let Some(&first) = rest.first() {
        matcher.fill_bitmask(&mut row).unwrap();
        let is_allowed = |token: TokenId| row[token as usize / 32] >> (token % 32) & 1 == 1;
        let mut fitting = tokens[usize::from(first)].clone();
        // A special token's name may also stand in a string, where the token itself may not.
        let is_marker = |token: TokenId| {
            let after = rest[bytes(token).len()..].iter().take(16).map(|&byte| byte.into());
            let tokens = Vec::from_iter([token].into_iter().chain(after));
            matcher.validate_tokens(&tokens).unwrap() == tokens.len()
        };
        fitting.retain(|&own| {
            rest.starts_with(bytes(own)) && (!VOCABULARY.is_special(own) || is_marker(own))
        });
        assert!(
            fitting.iter().all(|&token| is_allowed(token)),
            "{text:?} at `{}`",
            rest.escape_ascii()
        );
        let token = fitting[random.usize(..fitting.len() + 2).min(fitting.len() - 1)];
        assert!(matcher.accept_token(token).unwrap());
        rest = &rest[bytes(token).len()..];
    }
    assert!(matcher.accept_token(end_token()).unwrap(), "{text:?}");
}

/// A scale of 400 makes a million trips.
#[test]
fn arguments_are_rendered_allowed_and_read_back() {
    const TRIPS_FOR_EACH_SCHEMA: usize = 10;
    let (tokens, mut trips) = (by_first_byte(), 0);
    for seed in 0..10 * scale() {
        for (offset, name) in (0..).zip(ToolFormat::preset_names()) {
            let random = &mut Rng::with_seed(100 * seed + offset);
            let (format, shape) = (preset(name), Shape::object(random, 2));
            let tools = json!([{"name": "f", "parameters": shape.schema()}]).to_string();
            let options = ToolOptions::new(format.clone());
            let grammar =
                Grammar::tools(&tools, &options).unwrap_or_else(|error| panic!("{tools}: {error}"));
            let parser = ReplyParser::new(&tools, &options).unwrap();
            for _ in 0..TRIPS_FOR_EACH_SCHEMA {
                let count = if format.has_parallel_calls() && random.u8(..5) == 0 { 2 } else { 1 };
                let made = Vec::from_iter((0..count).map(|_| ("f", shape.value(random))));
                let texts = Vec::from_iter(made.iter().map(|call| call.1.to_string()));
                let output = format.render(texts.iter().map(|text| ("f", &**text)));
                let output = output.unwrap_or_else(|error| panic!("{name}, {texts:?}: {error}"));
                follow(&mut Matcher::new(&VOCABULARY, &grammar).unwrap(), &tokens, &output, random);
                let reply = in_chunks(&parser, output.as_bytes(), || random.usize(1..12));
                assert_eq!(
                    (&*reply.text, calls(&reply)),
                    ("", made),
                    "{name}, seed {seed}: {output:?}"
                );
                trips += 1;
            }
        }
    }
    println!("{trips} round trips");
}

/// Schemas in which one text has several readings, or the judge's own ending cannot be written.
fn hard_schemas() -> [Value; 10] {
    let tagged =
        |a: Value, b| json!({"properties": {"a": a, "b": {"const": b}}, "required": ["a", "b"]});
    [
        json!({}),
        json!({"minProperties": 2}),
        json!({"properties": {"ba": {"type": "array", "minItems": 9}, "bb": {"type": "integer"}}}),
        json!({"required": ["a"], "properties": {"a": {"type": "string", "maxLength": 12}}}),
        json!({"oneOf": [tagged(json!({"enum": ["1"]}), "x"), tagged(json!({"type": "integer"}), "long")]}),
        json!({"required": ["a"], "properties": {"a": {"type": "array", "minItems": 3, "uniqueItems": true}}}),
        json!({"required": ["a"], "properties": {"a": {"type": ["string", "array", "null"], "minLength": 2}}}),
        json!({"required": ["a"], "properties": {"a": {"enum": ["</parameter>", "<|\"|>", "a</arg_value>", "a"]}}}),
        json!({"minProperties": 1, "propertyNames": {"pattern": "^(a>|a=|a:|/a|a<|ab)$"}}),
        json!({"properties": {"a": {"$ref": "#"}, "b": {"enum": [7, 7.5, "7"]}}, "required": ["b"]}),
    ]
}

/// The least budget that a matcher takes.
fn least_tokens(grammar: &Grammar) -> usize {
    let budgets = Vec::from_iter(0..2000);
    let options = |most| MatcherOptions::default().max_tokens(most);
    budgets.partition_point(|&most| {
        Matcher::with_options(&VOCABULARY, grammar, &options(most)).is_err()
    })
}

#[test]
fn random_outputs_finish_on_time_and_parse_to_valid_calls() {
    let presets = [
        "qwen_3_coder",
        "glm_4_7",
        "deepseek_v4",
        "kimi_k3",
        "minimax_m3",
        "cohere",
        "lfm2",
        "gemma_4",
        "harmony",
    ];
    for seed in 0..scale() {
        for (offset, name) in (0..).zip(presets) {
            let random = &mut Rng::with_seed(100 * seed + offset);
            let hard = hard_schemas().into_iter().skip((seed + offset) as usize % 2).step_by(2);
            for schema in hard.chain([Shape::object(random, 2).schema()]) {
                let tools = json!([{"name": "f", "parameters": schema}]).to_string();
                let options = ToolOptions::new(preset(name)).choice(ToolChoice::Named("f".into()));
                let grammar = Grammar::tools(&tools, &options)
                    .unwrap_or_else(|error| panic!("{tools}: {error}"));
                let output = walk(&grammar, least_tokens(&grammar) + random.usize(..40), random);
                let reply = parse(&ReplyParser::new(&tools, &options).unwrap(), &output);
                assert_eq!((&*reply.text, reply.calls.len()), ("", 1), "{name}: {output:?}");
                // An exponent may be beyond what `serde_json` holds.
                if let Ok(arguments) = serde_json::from_str(reply.calls[0].arguments()) {
                    assert!(
                        jsonschema::is_valid(&schema, &arguments),
                        "{name}, {schema}: {output:?}"
                    );
                } else {
                    assert!(
                        serde_json::from_str::<&serde_json::value::RawValue>(
                            reply.calls[0].arguments()
                        )
                        .is_ok()
                    );
                }
            }
        }
    }
}
