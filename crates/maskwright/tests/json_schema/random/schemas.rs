//! Random schemas, in every draft, over so few keys and values that their keywords collide.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::values::{self, KEYS};

const DRAFTS: [(u32, &str); 5] = [
    (4, "http://json-schema.org/draft-04/schema#"),
    (6, "http://json-schema.org/draft-06/schema#"),
    (7, "http://json-schema.org/draft-07/schema#"),
    (2019, "https://json-schema.org/draft/2019-09/schema"),
    (2020, "https://json-schema.org/draft/2020-12/schema"),
];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const PATTERNS: [&str; 10] =
    ["^a", "b$", "a", "^[ab]$", "^[abc]*$", "^(ab)+$", "^(?!ab)", "^[a-c]{2}$", "[0-9]", "^$"];
const DEFINITIONS: [&str; 2] = ["first", "second"];

/// The keywords about one type. A schema mostly keeps to one family, or little would interact.
#[derive(Clone, Copy)]
enum Family {
    Number,
    String,
    Array,
    Object,
}

pub fn schema(rng: &mut Rng) -> Value {
    let (draft, uri) = DRAFTS[rng.usize(..DRAFTS.len() + 3).min(DRAFTS.len() - 1)];
    let mut generator = Generator { rng, draft, may_refer: false, has_referred: false };
    let definitions = DEFINITIONS.map(|name| (name.to_owned(), generator.fresh(2)));
    generator.may_refer = true;
    generator.has_referred = false;
    let (family, depth) = (generator.family(), generator.rng.u32(1..=3));
    let mut root = generator.object(family, depth);
    root.insert("$schema".into(), uri.into());
    if generator.has_referred {
        root.insert("definitions".into(), Map::from_iter(definitions).into());
    }
    root.into()
}

struct Generator<'a> {
    rng: &'a mut Rng,
    draft: u32,
    /// False at the top of a definition, where a reference could loop without reading any input.
    may_refer: bool,
    has_referred: bool,
}

impl Generator<'_> {
    fn family(&mut self) -> Family {
        use Family::*;
        self.pick(&[Number, String, Array, Array, Object, Object, Object])
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Distinct choices, at least one.
    fn some(&mut self, choices: &[&'static str], most: usize) -> Vec<&'static str> {
        let mut chosen = choices.to_vec();
        self.rng.shuffle(&mut chosen);
        chosen.truncate(self.rng.usize(1..=most));
        chosen
    }

    fn fresh(&mut self, depth: u32) -> Value {
        let family = self.family();
        self.subschema(family, depth)
    }

    /// A schema for a member or an item.
    fn inner(&mut self, depth: u32) -> Value {
        let outer = std::mem::replace(&mut self.may_refer, true);
        let schema = self.fresh(depth.saturating_sub(1));
        self.may_refer = outer;
        schema
    }

    fn inner_or_false(&mut self, depth: u32) -> Value {
        if self.rng.bool() { false.into() } else { self.inner(depth) }
    }

    fn subschema(&mut self, family: Family, depth: u32) -> Value {
        match self.rng.u8(..16) {
            0 if self.draft >= 6 => self.rng.bool().into(),
            _ => self.object(family, depth).into(),
        }
    }

    fn object(&mut self, family: Family, depth: u32) -> Map<String, Value> {
        let mut schema = Map::new();
        if self.rng.bool() {
            let name = match family {
                Family::Number => self.pick(&["integer", "number"]),
                Family::String => "string",
                Family::Array => "array",
                Family::Object => "object",
            };
            schema.insert("type".into(), name.into());
        }
        for _ in 0..self.rng.u32(1..=1 + depth) {
            let keywords = match (self.rng.u8(..10), family) {
                (0..=2, _) if depth > 0 => self.combination(family, depth - 1),
                (3, _) => self.general(),
                _ if depth == 0 && self.rng.bool() => self.general(),
                (_, Family::Number) => self.number(),
                (_, Family::String) => self.string(),
                (_, Family::Array) => self.array(depth),
                (_, Family::Object) => self.members(depth),
            };
            schema.extend(keywords.as_object().cloned().unwrap_or_default());
        }
        schema
    }

    fn general(&mut self) -> Value {
        match self.rng.u8(..5) {
            0 if self.may_refer => {
                self.has_referred = true;
                json!({"$ref": format!("#/definitions/{}", self.pick(&DEFINITIONS))})
            }
            1 if self.draft >= 6 => json!({"const": values::value(self.rng, 1)}),
            1 | 2 => {
                let mut members: Vec<_> = (0..4).map(|_| values::value(self.rng, 1)).collect();
                members.sort_by_key(Value::to_string);
                members.dedup();
                json!({"enum": members})
            }
            _ => json!({"type": self.some(&TYPES, 3)}),
        }
    }

    fn combination(&mut self, family: Family, depth: u32) -> Value {
        let choice = self.rng.u8(..7);
        let count = self.rng.usize(2..=3);
        let mut next = || self.subschema(family, depth);
        match choice {
            0 => json!({"not": next()}),
            1 => json!({"if": next(), "then": next()}),
            2 => json!({"if": next(), "then": next(), "else": next()}),
            3 => json!({"allOf": [next(), next()]}),
            4 => json!({"anyOf": (0..count).map(|_| next()).collect::<Value>()}),
            _ => json!({"oneOf": (0..count).map(|_| next()).collect::<Value>()}),
        }
    }

    fn number(&mut self) -> Value {
        let bound = values::number(self.rng);
        let (plain, exclusive) =
            self.pick(&[("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")]);
        match self.rng.u8(..4) {
            // The validator reads floats, so every step is exact in binary.
            0 => json!({"multipleOf": self.pick(&[0.25, 0.5, 1.5, 2.0, 3.0])}),
            1 if self.draft == 4 => json!({plain: bound, exclusive: true}),
            1 => json!({exclusive: bound}),
            _ => json!({plain: bound}),
        }
    }

    fn string(&mut self) -> Value {
        match self.rng.u8(..9) {
            0 | 1 => json!({"minLength": self.rng.u8(..4)}),
            2 | 3 => json!({"maxLength": self.rng.u8(..4)}),
            4 => json!({"format": "ipv4"}),
            5 => json!({"enum": self.some(&KEYS, 3)}),
            _ => json!({"pattern": self.pick(&PATTERNS)}),
        }
    }

    fn array(&mut self, depth: u32) -> Value {
        match self.rng.u8(..11) {
            0 | 1 => json!({"minItems": self.rng.u8(..4)}),
            2 => json!({"maxItems": self.rng.u8(..4)}),
            3 | 4 => json!({"uniqueItems": true}),
            _ if depth == 0 => json!({"items": self.general()}),
            5 => {
                let prefix: Value = (0..self.rng.u8(1..3)).map(|_| self.inner(depth)).collect();
                let (tuple, rest) = match self.draft {
                    2020 => ("prefixItems", "items"),
                    _ => ("items", "additionalItems"),
                };
                match self.rng.bool() {
                    true => json!({tuple: prefix}),
                    false => json!({tuple: prefix, rest: self.inner_or_false(depth)}),
                }
            }
            6 => json!({"contains": self.inner(depth)}),
            7 => {
                let bound = self.pick(&["minContains", "maxContains"]);
                json!({"contains": self.inner(depth), bound: self.rng.u8(..3)})
            }
            // In 2019-09 the validator counts what `contains` matched as evaluated, and the draft does not.
            8 if self.draft == 2020 => json!({"unevaluatedItems": self.inner_or_false(depth)}),
            _ => json!({"items": self.inner(depth)}),
        }
    }

    fn members(&mut self, depth: u32) -> Value {
        let (lists, schemas) = match self.draft {
            ..2019 => ("dependencies", "dependencies"),
            _ => ("dependentRequired", "dependentSchemas"),
        };
        let key = self.pick(&KEYS);
        match self.rng.u8(..15) {
            0..=2 => json!({"required": self.some(&KEYS, 2)}),
            3 => json!({"minProperties": self.rng.u8(..4)}),
            4 => json!({"maxProperties": self.rng.u8(..4)}),
            5 => json!({lists: {key: self.some(&KEYS, 2)}}),
            _ if depth == 0 => json!({"properties": {key: self.general()}}),
            6 => json!({schemas: {key: self.subschema(Family::Object, depth - 1)}}),
            7 => json!({"propertyNames": self.subschema(Family::String, depth - 1)}),
            8 => json!({"patternProperties": self.each(&PATTERNS, 2, depth)}),
            9 => json!({"additionalProperties": self.inner_or_false(depth)}),
            10 => json!({"unevaluatedProperties": self.inner_or_false(depth)}),
            11 => json!({"properties": self.each(&KEYS, 3, depth), "additionalProperties": false}),
            _ => json!({"properties": self.each(&KEYS, 3, depth)}),
        }
    }

    fn each(&mut self, names: &[&'static str], most: usize, depth: u32) -> Value {
        self.some(names, most).into_iter().map(|name| (name, self.inner(depth))).collect()
    }
}
