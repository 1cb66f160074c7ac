//! A piece of advice as a change that a program can make, so that it can be tried on gold answers.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::pointer::unescape;

/// The most references and combinators that are followed without a step into the output.
const DEEPEST: usize = 16;

/// What to change at an advice's place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remedy {
    /// Add these strings to the enum.
    AddToEnum(Vec<String>),
    /// Remove these keywords.
    RemoveKeywords(&'static [&'static str]),
    /// Give the member this key.
    RenameKey(String),
    /// Take the member out of its object's `properties`.
    RemoveKey,
    /// Take this key out of the object's `required`.
    MakeOptional(String),
    /// Set one of the grammar's options.
    SetOption(&'static str, &'static str),
    /// Tell the model this.
    Instruct(&'static str),
    /// Leave the grammar out of the prompt.
    HideGrammar,
    /// Let the model think before it answers.
    Think,
    /// Raise the token limit.
    MoreTokens,
}

impl Remedy {
    /// Makes the change in a JSON Schema, and returns whether there was anything to change.
    /// References within the schema are followed.
    pub fn apply_to_schema(&self, place: &str, schema: &mut Value) -> bool {
        let (parent, key) = place.rsplit_once('/').unwrap_or_default();
        let is_about_key = matches!(self, Self::RenameKey(_) | Self::RemoveKey);
        let steps = Vec::from_iter((if is_about_key { parent } else { place }).split('/').skip(1));
        let (before, mut pointers) = (schema.clone(), Vec::new());
        applying(schema, String::new(), &steps, DEEPEST, &mut pointers);
        for pointer in pointers {
            if let Some(Value::Object(part)) = schema.pointer_mut(&pointer) {
                self.edit(part, &unescape(key));
            }
        }
        *schema != before
    }

    fn edit(&self, schema: &mut Map<String, Value>, key: &str) {
        match self {
            Self::AddToEnum(texts) => {
                if let Some(Value::Array(members)) = schema.get_mut("enum") {
                    let new = Vec::from_iter(
                        texts.iter().filter(|text| members.iter().all(|it| it != *text)),
                    );
                    members.extend(new.into_iter().map(|text| text.as_str().into()));
                }
            }
            Self::RemoveKeywords(keywords) => schema.retain(|name, _| !keywords.contains(&&**name)),
            Self::RenameKey(new) => {
                if let Some(Value::Object(properties)) = schema.get_mut("properties") {
                    rename(properties, key, new);
                }
                let required = schema.get_mut("required").and_then(Value::as_array_mut);
                for name in required.into_iter().flatten().filter(|name| *name == key) {
                    *name = new.as_str().into();
                }
            }
            Self::RemoveKey => {
                schema.get_mut("properties").and_then(|it| it.as_object_mut()?.shift_remove(key));
            }
            Self::MakeOptional(key) => {
                if let Some(Value::Array(required)) = schema.get_mut("required") {
                    required.retain(|name| name != key);
                }
            }
            _ => {}
        }
    }

    /// Gives an answer under the changed schema the keys that its gold answer has.
    pub fn restore_keys(&self, place: &str, answer: &mut Value) {
        let (Self::RenameKey(new), Some((parent, old))) = (self, place.rsplit_once('/')) else {
            return;
        };
        let mut objects = vec![answer];
        for step in parent.split('/').skip(1) {
            let mut next = Vec::new();
            for value in objects {
                match value {
                    Value::Array(items) => next.extend(items),
                    _ => next.extend(value.get_mut(unescape(step))),
                }
            }
            objects = next;
        }
        for members in objects.into_iter().filter_map(Value::as_object_mut) {
            rename(members, new, &unescape(old));
        }
    }
}

/// Keeps the member's place, since a model writes its keys in that order.
fn rename(members: &mut Map<String, Value>, old: &str, new: &str) {
    let renamed = |(key, value)| (if key == old { new.into() } else { key }, value);
    *members = std::mem::take(members).into_iter().map(renamed).collect();
}

/// Collects the pointers of the subschemas that describe the value at `steps`.
fn applying(root: &Value, pointer: String, steps: &[&str], depth: usize, found: &mut Vec<String>) {
    let Some(schema) = root.pointer(&pointer).filter(|_| depth > 0) else { return };
    if let Some(target) = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#')) {
        applying(root, target.into(), steps, depth - 1, found);
    }
    for keyword in ["allOf", "anyOf", "oneOf"] {
        for index in 0..schema[keyword].as_array().map_or(0, Vec::len) {
            applying(root, format!("{pointer}/{keyword}/{index}"), steps, depth - 1, found);
        }
    }
    match steps {
        [] => found.push(pointer),
        ["*", rest @ ..] => applying(root, pointer + "/items", rest, DEEPEST, found),
        [key, rest @ ..] => {
            applying(root, format!("{pointer}/properties/{key}"), rest, DEEPEST, found)
        }
    }
}
