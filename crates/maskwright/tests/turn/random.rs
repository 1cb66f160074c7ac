//! Random schemas for a tool, each with valid arguments that are full of awkward strings.

use fastrand::Rng;
use serde_json::{Value, json};

const KEYS: [&str; 9] = ["a", "b", "ab", "item", "name", "größe", "x-y", "a.b", "type"];
/// Pieces that read as another type, as an escape, or as the beginning of some format's marker.
const PIECES: [&str; 36] = [
    "a",
    "9008",
    "true",
    "None",
    "null",
    "-1.5",
    "[1]",
    "{}",
    " ",
    "\n",
    "\t",
    "\r",
    "\0",
    "\u{1f}",
    "\"",
    "'",
    "\\",
    "\\n",
    "\\u00e9",
    "é",
    "日本",
    "🙂",
    "<",
    ">",
    "</",
    "\n</parameter",
    "</arg_valu",
    "<|\"|",
    "]<]minimax",
    "<|close|>",
    "</｜DSML｜",
    ")",
    ",",
    "}",
    "</tool_call>",
    "$name",
];

/// A schema, and how to draw its values. Each value reads as its own type in every format: no
/// schema takes both a string and another value with the same text.
pub enum Shape {
    Text { least: usize, most: Option<usize> },
    Code,
    Choice(Vec<String>),
    Integer { least: i64, most: i64 },
    Number,
    Boolean,
    Nullable(Box<Shape>),
    List { item: Box<Shape>, least: usize },
    Object(Vec<Member>),
    Map(Box<Shape>),
}

pub struct Member {
    key: &'static str,
    shape: Shape,
    is_required: bool,
}

fn text(random: &mut Rng) -> String {
    loop {
        let text =
            String::from_iter((0..random.usize(..5)).map(|_| PIECES[random.usize(..PIECES.len())]));
        // A `>` may complete the marker before it, and no format can write its own closing marker.
        if !["parameter>", "|>>", "\"|>"].iter().any(|marker| text.contains(marker)) {
            return text;
        }
    }
}

impl Shape {
    pub fn object(random: &mut Rng, depth: usize) -> Self {
        let mut keys = KEYS;
        random.shuffle(&mut keys);
        let keys = &mut keys[..random.usize(..4)];
        // `serde_json` may sort keys, or keep their order. This way both give the schema's.
        keys.sort_unstable();
        let member =
            |&key| Member { key, shape: Self::any(random, depth), is_required: random.bool() };
        Self::Object(keys.iter().map(member).collect())
    }

    fn any(random: &mut Rng, depth: usize) -> Self {
        let least = random.i64(-20..20);
        match random.u8(..if depth == 0 { 9 } else { 13 }) {
            0..=2 => Self::Text { least: 0, most: None },
            3 => Self::Text { least: random.usize(..3), most: Some(random.usize(3..200)) },
            4 => Self::Code,
            5 => Self::Choice((0..random.usize(1..4)).map(|_| text(random)).collect()),
            6 => Self::Integer { least, most: least + random.i64(..200).rem_euclid(200) },
            7 => Self::Nullable(Self::Number.into()),
            8 => Self::Nullable(Self::Boolean.into()),
            9 | 10 => {
                Self::List { item: Self::any(random, depth - 1).into(), least: random.usize(..3) }
            }
            11 => Self::object(random, depth - 1),
            _ => Self::Map(Self::any(random, depth - 1).into()),
        }
    }

    pub fn schema(&self) -> Value {
        match self {
            Self::Text { most: None, .. } => json!({"type": "string"}),
            Self::Text { least, most } => {
                json!({"type": "string", "minLength": least, "maxLength": most})
            }
            Self::Code => json!({"type": "string", "pattern": "^[a-z'<>\\n]+-[0-9]{1,3}$"}),
            Self::Choice(texts) => json!({"enum": texts}),
            Self::Integer { least, most } => {
                json!({"type": "integer", "minimum": least, "maximum": most})
            }
            Self::Number => json!({"type": "number", "minimum": -1e9, "maximum": 1e9}),
            Self::Boolean => json!({"type": "boolean"}),
            Self::Nullable(shape) => json!({"anyOf": [shape.schema(), {"type": "null"}]}),
            Self::List { item, least } => {
                json!({"type": "array", "items": item.schema(), "minItems": least})
            }
            Self::Map(shape) => json!({"type": "object", "additionalProperties": shape.schema()}),
            Self::Object(members) => json!({
                "type": "object",
                "properties": Value::from_iter(members.iter().map(|own| (own.key, own.shape.schema()))),
                "required": Vec::from_iter(members.iter().filter(|own| own.is_required).map(|own| own.key)),
                "additionalProperties": false,
            }),
        }
    }

    pub fn value(&self, random: &mut Rng) -> Value {
        match self {
            Self::Text { least, most } => {
                let characters = Vec::from_iter(text(random).chars());
                let length = characters.len().clamp(*least, most.unwrap_or(usize::MAX));
                String::from_iter(characters.into_iter().chain(['x'; 3]).take(length)).into()
            }
            Self::Code => {
                format!("{}-{}", ["a", "'<", "\nb>"][random.usize(..3)], random.u16(..999)).into()
            }
            Self::Choice(texts) => texts[random.usize(..texts.len())].as_str().into(),
            Self::Integer { least, most } => random.i64(*least..=*most).into(),
            Self::Number => [0.0, -1.5, 1e-7, 12345.678][random.usize(..4)].into(),
            Self::Boolean => random.bool().into(),
            Self::Nullable(_) if random.bool() => Value::Null,
            Self::Nullable(shape) => shape.value(random),
            Self::List { item, least } => {
                (0..least + random.usize(..3)).map(|_| item.value(random)).collect()
            }
            Self::Map(shape) => {
                let keys = random.choose_multiple(KEYS, 2);
                keys[..random.usize(..3)].iter().map(|key| (*key, shape.value(random))).collect()
            }
            Self::Object(members) => {
                let member = |own: &Member| {
                    (own.is_required || random.bool()).then(|| (own.key, own.shape.value(random)))
                };
                members.iter().filter_map(member).collect()
            }
        }
    }
}
