//! Finds resources by URI and subschemas by anchor.
//!
//! Only places that hold schemas are searched, so an `$id` inside an `enum` identifies nothing.

use std::borrow::Cow;
use std::rc::Rc;

use super::{Resolver, Schema, own_id};
use crate::base::document::{Kind, Value};
use crate::base::error::{Error, ErrorKind, Result};
use crate::frontend::json_schema::dialect::Draft;
use crate::frontend::json_schema::keyword::Keyword;
use crate::frontend::json_schema::library::{join, shown};

impl<'a> Resolver<'a> {
    /// The resource that the address in a reference names.
    pub(super) fn resource_at(&mut self, from: Schema<'a>, address: &str) -> Result<usize> {
        let uri = join(Some(&self.uri(from.resource)?), address)?;
        self.work.spend_on_text(&uri)?;
        self.index(0)?;
        self.index(from.value.document.number)?;
        if let Some(&resource) = self.by_uri.get(&*uri) {
            return Ok(resource);
        }
        if let Some(number) = self.shelf.find(&uri) {
            return Ok(self.document_root(number)?.resource);
        }
        // It may be the id of a resource that was supplied under another name, or of a part of one.
        for number in self.shelf.resources() {
            self.work.spend(1)?;
            if self.shelf.document(number).is_ok() {
                self.index(number)?;
            }
        }
        self.by_uri.get(&*uri).copied().ok_or_else(|| {
            let message =
                format!("the reference names a document that was not supplied: {}", shown(&uri));
            Error::new(ErrorKind::UnresolvedReference, message)
                .with_missing_resource(shown(&uri))
                .with_help("references are never fetched; pass the document in `resources`")
        })
    }

    /// Records a document's ids and anchors, once.
    pub(super) fn index(&mut self, number: u32) -> Result<()> {
        if !self.indexed_documents.insert(number) {
            return Ok(());
        }
        let root = self.document_root(number)?;
        let retrieved_from = self.retrieval_uri(number)?;
        self.by_uri.entry(retrieved_from.into()).or_insert(root.resource);
        let mut pending = vec![root];
        while let Some(schema) = pending.pop() {
            self.work.spend(2)?;
            if self.resources[schema.resource].root.value.index == schema.value.index {
                let uri = self.uri(schema.resource)?;
                self.by_uri.entry(uri).or_insert(schema.resource);
            }
            self.record_anchors(schema);
            for value in schema.value.children().filter(|_| schema.value.kind() == Kind::Object) {
                let values = subschemas(value).into_iter().flatten();
                let objects = values.filter(|value| value.kind() == Kind::Object);
                pending.extend(objects.map(|value| self.enter(schema, value)));
            }
        }
        Ok(())
    }

    fn record_anchors(&mut self, schema: Schema<'a>) {
        let (value, draft) = (schema.value, schema.rules.draft());
        let named = |keyword, since| value.member(keyword).filter(|_| draft >= since)?.as_text();
        let in_id =
            own_id(schema).and_then(|id| Some(Cow::Owned(id.split_once('#')?.1.to_owned())));
        let dynamic = named("$dynamicAnchor", Draft::Of2020);
        for name in [in_id, named("$anchor", Draft::Of2019), dynamic.clone()].into_iter().flatten()
        {
            self.anchors.entry((schema.resource, name)).or_insert(schema);
        }
        let resource = &mut self.resources[schema.resource];
        resource.dynamic_anchors.extend(dynamic.map(|name| (name, schema)));
        if draft == Draft::Of2019
            && resource.root.value.index == value.index
            && value.member("$recursiveAnchor").is_some_and(|flag| flag.kind() == Kind::True)
        {
            resource.dynamic_anchors.push((Cow::Borrowed(""), schema));
        }
    }

    fn uri(&mut self, resource: usize) -> Result<Rc<str>> {
        if let Some(uri) = &self.resources[resource].uri {
            return Ok(uri.clone());
        }
        let base = match self.resources[resource].parent {
            Some(parent) => self.uri(parent)?,
            None => self.retrieval_uri(self.resources[resource].root.value.document.number)?.into(),
        };
        // An id that is no URI cannot be referred to, and need not spoil the rest.
        let own = self.resources[resource].id.as_ref().and_then(|id| join(Some(&base), id).ok());
        let uri = own.map_or(base, Rc::from);
        self.work.spend(8)?;
        self.work.spend_on_text(&uri)?;
        Ok(self.resources[resource].uri.insert(uri).clone())
    }

    fn retrieval_uri(&self, number: u32) -> Result<String> {
        match number {
            0 => join(None, self.options.base_uri.as_deref().unwrap_or("")),
            _ => join(None, self.shelf.document(number)?.name),
        }
    }
}

/// The schemas that a keyword's value holds, whichever draft has the keyword.
fn subschemas(value: Value<'_>) -> Option<impl Iterator<Item = Value<'_>>> {
    use Keyword::*;
    let name = value.key().lossy_text();
    let is_collection = match Keyword::named(&name) {
        Some(Properties | PatternProperties | Dependencies | DependentSchemas) => true,
        Some(AllOf | AnyOf | OneOf | PrefixItems | Items) => value.kind() == Kind::Array,
        Some(Not | If | Then | Else | Contains | PropertyNames) => false,
        Some(AdditionalItems | UnevaluatedItems | AdditionalProperties | UnevaluatedProperties) => {
            false
        }
        None if matches!(&*name, "$defs" | "definitions") => true,
        None if name == "contentSchema" => false,
        _ => return None,
    };
    let members = is_collection.then(|| value.children()).into_iter().flatten();
    Some(members.chain((!is_collection).then_some(value)))
}
