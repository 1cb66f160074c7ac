//! Follows a schema's references, within it and into the documents that came with it.
//!
//! The engine has compiled the schema by now, so a reference that leads nowhere was dropped as
//! `lenient` allows, and is left out of the outline too.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use referencing::uri;
use serde_json::Value;

const DEFAULT_BASE: &str = "json-schema:///";

/// A subschema, with the address that its references start from.
#[derive(Clone)]
pub(super) struct Located<'a> {
    pub schema: &'a Value,
    base: String,
}

impl<'a> Located<'a> {
    pub fn root(schema: &'a Value, base: Option<&str>) -> Self {
        let base = base.and_then(|base| join(DEFAULT_BASE, base));
        Self { schema, base: base.unwrap_or(DEFAULT_BASE.into()) }.child(schema)
    }

    /// A schema inside this one. An `$id` there moves the base.
    pub fn child(&self, schema: &'a Value) -> Self {
        let id = schema["$id"].as_str().filter(|id| !id.starts_with('#'));
        let base = id.and_then(|id| join(&self.base, id.trim_end_matches('#')));
        Self { schema, base: base.unwrap_or_else(|| self.base.clone()) }
    }
}

/// Every schema that has an address of its own: a document, an `$id` or an anchor.
#[derive(Default)]
pub(super) struct Documents<'a>(HashMap<String, Located<'a>>);

impl<'a> Documents<'a> {
    pub fn add(&mut self, address: Option<&str>, document: &'a Value) -> Located<'a> {
        let root = Located::root(document, address);
        if let Some(address) = join(DEFAULT_BASE, address.unwrap_or_default()) {
            self.0.insert(address, root.clone());
        }
        self.index(&root);
        root
    }

    fn index(&mut self, place: &Located<'a>) {
        let children: Vec<_> = match place.schema {
            Value::Object(fields) => fields.values().collect(),
            Value::Array(items) => items.iter().collect(),
            _ => return,
        };
        if place.schema["$id"].is_string() {
            self.0.entry(place.base.clone()).or_insert_with(|| place.clone());
        }
        for keyword in ["$anchor", "$dynamicAnchor"] {
            if let Some(anchor) = place.schema[keyword].as_str() {
                self.0.insert(format!("{}#{anchor}", place.base), place.clone());
            }
        }
        for child in children.into_iter().filter(|child| child.is_object() || child.is_array()) {
            self.index(&place.child(child));
        }
    }

    /// The schema that `place` refers to, if it has a reference.
    pub fn target(&self, place: &Located<'a>) -> Option<Located<'a>> {
        let reference = place.schema["$ref"].as_str().or(place.schema["$dynamicRef"].as_str())?;
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let address = join(&place.base, address)?;
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return self.0.get(&format!("{address}#{fragment}")).cloned();
        }
        let document = self.0.get(&address)?;
        Some(match &*fragment {
            "" => document.clone(),
            pointer => document.child(document.schema.pointer(pointer)?),
        })
    }
}

fn join(base: &str, reference: &str) -> Option<String> {
    if reference.is_empty() {
        return Some(base.into());
    }
    let base = uri::from_str(base).ok()?;
    Some(uri::resolve_against(&base.borrow(), reference).ok()?.to_string())
}
