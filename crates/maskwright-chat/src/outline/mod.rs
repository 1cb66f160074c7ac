//! Describes a JSON Schema to a model: a line for each key, with its type and its description.
//!
//! ```text
//! - name (string): As on the passport.
//! - born (date, optional)
//! - pets (list of objects)
//!   - kind (one of "cat", "dog")
//! ```
//!
//! The outline only informs; the grammar enforces. So it leaves out what helps a model little,
//! such as `if` and `not`. Each subschema is spelt out once, so the outline of a recursive schema
//! ends, and none is much longer than its schema.

mod documents;

use std::collections::{HashMap, HashSet};
use std::ptr;

use maskwright::Options;
use serde_json::Value;

use self::documents::{Documents, Located};

/// References can nest a schema far deeper than its text does.
const MAX_DEPTH: usize = 32;

/// The outline of a schema: a line for each key of an object, or one line for another value.
///
/// ```
/// let schema = serde_json::json!({
///     "properties": {"tags": {"type": "array", "items": {"type": "string"}, "description": "Topics."}},
/// });
/// assert_eq!(maskwright_chat::outline(&schema), "- tags (list of strings, optional): Topics.");
/// ```
pub fn outline(schema: &Value) -> String {
    let mut documents = Documents::default();
    let root = documents.add(None, schema);
    let shape = Writer::new(&documents).shape(&root, "the whole value");
    if shape.is_object() {
        shape.lines.join("\n")
    } else {
        shape.into_lines("- a value").join("\n")
    }
}

/// The instruction for an answer that follows the schema in `text`.
pub(crate) fn describe_answer(text: &str, options: &Options) -> String {
    let parse = |text: &str| serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}'));
    // The engine reads a little more than this parser does, such as numbers beyond a float.
    let Ok(schema) = parse(text) else {
        return format!("Answer in JSON that follows this schema:\n{text}");
    };
    let others = options.resources().filter_map(|(uri, text)| Some((uri, parse(text).ok()?)));
    let others = Vec::from_iter(others);
    let mut documents = Documents::default();
    for (uri, document) in &others {
        documents.add(Some(uri), document);
    }
    let root = documents.add(options.base_uri(), &schema);
    let shape = Writer::new(&documents).shape(&root, "the whole answer");

    let request = match (shape.is_object(), shape.lines.is_empty()) {
        (true, true) => "Answer with a JSON object.".into(),
        (true, false) => "Answer with a JSON object that has these keys:".into(),
        (false, _) => format!("Answer in JSON ({}).", shape.summary()),
    };
    let lines = shape.description.into_iter().chain([request]).chain(shape.lines);
    Vec::from_iter(lines).join("\n")
}

/// What is said of one value.
#[derive(Default)]
struct Shape {
    /// Such as `integer` or `list of strings`.
    kind: String,
    /// Such as `at most 9` or `optional`.
    notes: Vec<String>,
    description: Option<String>,
    /// The lines for its keys or its alternatives, not yet indented.
    lines: Vec<String>,
}

impl Shape {
    fn of(kind: impl Into<String>) -> Self {
        Self { kind: kind.into(), ..Self::default() }
    }

    fn is_object(&self) -> bool {
        self.kind == "object"
    }

    fn summary(&self) -> String {
        [std::slice::from_ref(&self.kind), &self.notes].concat().join(", ")
    }

    fn into_lines(self, label: &str) -> Vec<String> {
        let mut head = format!("{label} ({})", self.summary());
        if let Some(description) = &self.description {
            head.extend([": ", description]);
        }
        [head].into_iter().chain(self.lines.iter().map(|line| format!("  {line}"))).collect()
    }
}

/// The schemas that all hold for one value: its own, then those of `$ref` and `allOf`.
struct Conjunction<'a>(Vec<Located<'a>>);

impl<'a> Conjunction<'a> {
    /// The first value of a keyword, as a place that references can be followed from.
    fn find(&self, keyword: &str) -> Option<Located<'a>> {
        self.0.iter().find_map(|part| Some(part.child(part.schema.get(keyword)?)))
    }

    fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.0.iter().find_map(|part| part.schema.get(keyword))
    }

    fn has(&self, keyword: &str) -> bool {
        self.get(keyword).is_some()
    }

    fn types(&self) -> Vec<&'a str> {
        match self.get("type") {
            Some(Value::String(name)) => vec![name],
            Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
            _ if self.has("properties") => vec!["object"],
            _ if self.has("items") || self.has("prefixItems") => vec!["array"],
            _ => Vec::new(),
        }
    }

    /// Bounds on a number's value or a list's length.
    fn bounds(&self, keywords: &[(&str, &str)]) -> Vec<String> {
        let bound = |(keyword, words): &(&str, &str)| {
            Some(format!("{words} {}", self.get(keyword).filter(|bound| bound.is_number())?))
        };
        keywords.iter().filter_map(bound).collect()
    }
}

struct Writer<'a, 'd> {
    documents: &'d Documents<'a>,
    /// Where each target of a reference was spelt out, or is being.
    written: HashMap<*const Value, String>,
    depth: usize,
}

impl<'a, 'd> Writer<'a, 'd> {
    fn new(documents: &'d Documents<'a>) -> Self {
        Self { documents, written: HashMap::new(), depth: 0 }
    }

    fn conjunction(&self, place: &Located<'a>) -> Conjunction<'a> {
        let (mut parts, mut pending) = (Vec::new(), vec![place.clone()]);
        let mut seen = HashSet::new();
        while let Some(part) = pending.pop() {
            if seen.insert(ptr::from_ref(part.schema)) {
                let members = part.schema["allOf"].as_array().into_iter().flatten();
                pending.extend(members.rev().map(|member| part.child(member)));
                pending.extend(self.documents.target(&part));
                parts.push(part);
            }
        }
        Conjunction(parts)
    }

    /// `name` is what a later use of the same schema will call this one.
    fn shape(&mut self, place: &Located<'a>, name: &str) -> Shape {
        let all = self.conjunction(place);
        let description = all.get("description").and_then(Value::as_str).map(one_line);
        let description = description.filter(|text| !text.is_empty());

        // Only what has parts is worth pointing back to. A date is shorter said again.
        let has_parts = |part: &&Located<'_>| {
            ["properties", "items", "prefixItems", "additionalProperties", "anyOf", "oneOf"]
                .iter()
                .any(|keyword| part.schema.get(keyword).is_some())
                || part.schema["enum"].as_array().is_some_and(|members| members.len() > 8)
        };
        let keys = Vec::from_iter(all.0.iter().filter(has_parts).map(|p| ptr::from_ref(p.schema)));
        if let Some(first) = keys.first()
            && keys.iter().all(|key| self.written.contains_key(key))
        {
            return Shape { description, ..Shape::of(format!("like {}", self.written[first])) };
        }
        if self.depth == MAX_DEPTH {
            return Shape { description, ..Shape::of("value") };
        }
        for key in keys {
            self.written.entry(key).or_insert_with(|| name.into());
        }

        self.depth += 1;
        let mut shape = self.own_shape(&all, name);
        self.depth -= 1;
        if let Some(default) = all.get("default").filter(|default| !default.is_null()) {
            shape.notes.push(format!("default {default}"));
        }
        Shape { description: description.or(shape.description), ..shape }
    }

    fn own_shape(&mut self, all: &Conjunction<'a>, name: &str) -> Shape {
        if let Some(only) = all.get("const") {
            return Shape::of(format!("always {only}"));
        }
        if let Some(Value::Array(members)) = all.get("enum") {
            let members = Vec::from_iter(members.iter().map(Value::to_string)).join(", ");
            return Shape::of(format!("one of {members}"));
        }
        let typed = all.types().into_iter().map(|kind| self.typed_shape(all, kind, name));
        let typed = Vec::from_iter(typed);
        let Some(branches) = all.find("anyOf").or_else(|| all.find("oneOf")) else {
            return either(typed);
        };
        let members = branches.schema.as_array().into_iter().flatten();
        let members = Vec::from_iter(members.map(|one| self.shape(&branches.child(one), name)));
        let (mut typed, alternatives) = (either(typed), either(members));
        if typed.lines.is_empty() && alternatives.kind != "value" {
            return alternatives;
        }
        // Keys that every alternative shares stand beside those of the alternatives.
        typed.lines.extend(alternatives.lines);
        typed
    }

    fn typed_shape(&mut self, all: &Conjunction<'a>, kind: &str, name: &str) -> Shape {
        match kind {
            "object" => self.object(all),
            "array" => self.list(all, name),
            "string" => {
                let format = all.get("format").and_then(Value::as_str);
                let pattern = all.get("pattern").and_then(Value::as_str);
                let notes = Vec::from_iter(pattern.map(|pattern| format!("matching {pattern}")));
                Shape { notes, ..Shape::of(format.unwrap_or("string")) }
            }
            "integer" | "number" => {
                let notes = all.bounds(&[
                    ("minimum", "at least"),
                    ("exclusiveMinimum", "above"),
                    ("maximum", "at most"),
                    ("exclusiveMaximum", "below"),
                    ("multipleOf", "a multiple of"),
                ]);
                Shape { notes, ..Shape::of(kind) }
            }
            other => Shape::of(other),
        }
    }

    fn object(&mut self, all: &Conjunction<'a>) -> Shape {
        let required = all.0.iter().filter_map(|part| part.schema["required"].as_array());
        let required: HashSet<_> = required.flatten().filter_map(Value::as_str).collect();
        let (mut object, mut seen) = (Shape::of("object"), HashSet::new());
        // The order in which a model writes keys is the order of their declarations.
        for part in &all.0 {
            for (key, schema) in part.schema["properties"].as_object().into_iter().flatten() {
                if *schema == false || !seen.insert(key) {
                    continue;
                }
                let mut shape = self.shape(&part.child(schema), key);
                if !required.contains(&**key) {
                    shape.notes.push("optional".into());
                }
                object.lines.extend(shape.into_lines(&format!("- {key}")));
            }
        }
        let others = all.find("additionalProperties");
        if let Some(others) = others.filter(|others| others.schema.is_object()) {
            let label = if seen.is_empty() { "any key" } else { "any other key" };
            object.lines.extend(self.shape(&others, label).into_lines(&format!("- {label}")));
        }
        object
    }

    fn list(&mut self, all: &Conjunction<'a>, name: &str) -> Shape {
        let items = all.find("items");
        // Before draft 2020-12, a tuple was a list under `items`.
        let tuple = all.find("prefixItems").or(items.clone().filter(|it| it.schema.is_array()));
        let mut list = Shape::of("list");
        if let Some(tuple) = tuple {
            for (number, item) in (1..).zip(tuple.schema.as_array().into_iter().flatten()) {
                let shape = self.shape(&tuple.child(item), &format!("item {number} of {name}"));
                list.lines.extend(shape.into_lines(&format!("- item {number}")));
            }
            return list;
        }
        if let Some(items) = items.filter(|items| items.schema.is_object()) {
            let item = self.shape(&items, &format!("an item of {name}"));
            list.kind = match item.notes.is_empty() && !item.kind.contains(' ') {
                true => format!("list of {}s", item.kind),
                false => format!("list, each {}", item.summary()),
            };
            (list.description, list.lines) = (item.description, item.lines);
        }
        // A small model reads a most as a number to reach, and invents items. The mask keeps it.
        if let Some(least) = all.get("minItems").and_then(Value::as_u64).filter(|&n| n > 1) {
            list.notes.push(format!("at least {least} items"));
        }
        list
    }
}

/// One shape for a value that has any of these.
fn either(mut shapes: Vec<Shape>) -> Shape {
    // An alternative that only says which keys are required has nothing to show.
    shapes.retain(|shape| shape.kind != "value" || shape.description.is_some());
    if shapes.len() <= 1 {
        return shapes.pop().unwrap_or_else(|| Shape::of("value"));
    }
    let is_detailed = |shape: &Shape| !shape.lines.is_empty() || shape.description.is_some();
    if shapes.iter().filter(|shape| is_detailed(shape)).count() > 1 {
        let labels = ["- either"].into_iter().chain(std::iter::repeat("- or"));
        let lines = shapes.into_iter().zip(labels).flat_map(|(one, label)| one.into_lines(label));
        return Shape { lines: lines.collect(), ..Shape::of("one of these forms") };
    }
    let kind = Vec::from_iter(shapes.iter().map(Shape::summary)).join(" or ");
    let detailed = shapes.into_iter().find(is_detailed).unwrap_or_default();
    Shape { kind, notes: Vec::new(), ..detailed }
}

/// A line break in a description would read as the end of its line.
pub(crate) fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
