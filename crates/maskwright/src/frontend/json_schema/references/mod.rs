//! Finds the subschema that a reference names, and the rules in force there.
//!
//! A local pointer costs no URI work: documents are searched for ids and anchors only when a
//! reference has an address or a name.

mod dynamic;
mod index;

use std::borrow::Cow;
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use self::dynamic::Scopes;
use super::dialect::Rules;
use super::library::{Shelf, join};
use crate::base::document::{Kind, Location, Value};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::{Task, Work};
use crate::language::json_options::JsonSchemaOptions;

/// Containers with more children than this are searched by hash.
const MOST_SCANNED: usize = 32;

/// A value in a schema's place, with all that decides its meaning.
#[derive(Clone, Copy)]
pub(super) struct Schema<'a> {
    pub value: Value<'a>,
    pub rules: Rules,
    /// The nearest enclosing schema with a URI of its own.
    resource: usize,
    /// The dynamic anchors bound on the way here.
    scope: u32,
}

impl Schema<'_> {
    /// Equal for schemas that mean the same because they are the same.
    pub fn identity(self) -> (Location, u32) {
        (self.value.location(), self.scope)
    }
}

struct Resource<'a> {
    root: Schema<'a>,
    /// `None` for a document.
    parent: Option<usize>,
    id: Option<Cow<'a, str>>,
    /// Worked out on first use.
    uri: Option<Rc<str>>,
    /// Known once its document is indexed. `$recursiveAnchor` has the empty name.
    dynamic_anchors: Vec<(Cow<'a, str>, Schema<'a>)>,
}

pub(super) struct Resolver<'a> {
    pub work: Work,
    shelf: &'a dyn Shelf,
    options: &'a JsonSchemaOptions,
    resources: Vec<Resource<'a>>,
    /// The documents' roots, and the schemas with an id or a `$schema`.
    entered: HashMap<Location, Schema<'a>>,
    /// By resource and text of the reference.
    targets: HashMap<(usize, &'a str), Schema<'a>>,
    children: HashMap<Location, HashMap<Cow<'a, str>, Value<'a>>>,
    indexed_documents: HashSet<u32>,
    by_uri: HashMap<Rc<str>, usize>,
    anchors: HashMap<(usize, Cow<'a, str>), Schema<'a>>,
    scopes: Scopes<'a>,
}

impl<'a> Resolver<'a> {
    pub fn new(shelf: &'a dyn Shelf, options: &'a JsonSchemaOptions) -> Self {
        Self {
            work: Work::new(options.limits.compile_work, Task::ReadSchema),
            shelf,
            options,
            resources: Vec::new(),
            entered: HashMap::new(),
            targets: HashMap::new(),
            children: HashMap::new(),
            indexed_documents: HashSet::new(),
            by_uri: HashMap::new(),
            anchors: HashMap::new(),
            scopes: Scopes::default(),
        }
    }

    pub fn root(&mut self) -> Result<Schema<'a>> {
        let root = self.document_root(0)?;
        self.bind_anchors(root, 0)
    }

    /// A subschema of `parent`.
    #[inline]
    pub fn child(&mut self, parent: Schema<'a>, value: Value<'a>) -> Result<Schema<'a>> {
        let child = self.enter(parent, value);
        if child.resource == parent.resource {
            return Ok(Schema { scope: parent.scope, ..child });
        }
        self.bind_anchors(child, parent.scope)
    }

    /// The target of a `$ref` in `from`.
    pub fn follow(&mut self, from: Schema<'a>, reference: Value<'a>) -> Result<Schema<'a>> {
        let target = self.target(from, reference)?;
        self.bind_anchors(target, from.scope)
    }

    /// The rules that a `$schema` names, if it is known.
    pub fn rules_named(&mut self, uri: &str) -> Result<Option<Rules>> {
        if let Some(rules) = Rules::standard(uri)? {
            return Ok(Some(rules));
        }
        let Some(number) = join(None, uri).ok().and_then(|uri| self.shelf.find(&uri)) else {
            return Ok(None);
        };
        let metaschema = self.shelf.document(number)?;
        self.work.spend_on_text(metaschema.text)?;
        Rules::custom(metaschema.root()).map(Some)
    }

    fn document_root(&mut self, number: u32) -> Result<Schema<'a>> {
        let value = self.shelf.document(number)?.root();
        if let Some(&root) = self.entered.get(&value.location()) {
            return Ok(root);
        }
        // A resource that names no dialect is read like the schema that uses it.
        let rules =
            self.resources.first().map_or(Rules::of(self.options.dialect), |main| main.root.rules);
        Ok(self.identify(Schema { value, rules, resource: 0, scope: 0 }, None))
    }

    #[inline]
    fn enter(&mut self, parent: Schema<'a>, value: Value<'a>) -> Schema<'a> {
        let schema = Schema { value, ..parent };
        if !value.node().may_have_identity {
            return schema;
        }
        match self.entered.get(&value.location()) {
            Some(&known) => known,
            None => self.identify(schema, Some(parent.resource)),
        }
    }

    /// Applies a schema's own `$schema` and id. A bad `$schema` is reported when it is lowered.
    fn identify(&mut self, mut schema: Schema<'a>, parent: Option<usize>) -> Schema<'a> {
        let value = schema.value;
        if let Some(uri) = value.member("$schema").and_then(Value::as_text)
            && let Ok(Some(rules)) = self.rules_named(&uri)
        {
            schema.rules = rules;
        }
        let id = own_id(schema).filter(|id| !id.is_empty() && !id.starts_with('#'));
        if id.is_some() || parent.is_none() {
            schema.resource = self.resources.len();
            let dynamic_anchors = Vec::new();
            self.resources.push(Resource { root: schema, parent, id, uri: None, dynamic_anchors });
        }
        self.entered.insert(value.location(), schema);
        schema
    }

    fn target(&mut self, from: Schema<'a>, reference: Value<'a>) -> Result<Schema<'a>> {
        let key = (from.resource, reference.expect(Kind::String)?.node().text);
        if let Some(&target) = self.targets.get(&key) {
            return Ok(target);
        }
        let target = self.resolve(from, &reference.lossy_text());
        let target = target.map_err(|error| reference.blame(error))?;
        self.targets.insert(key, target);
        Ok(target)
    }

    fn resolve(&mut self, from: Schema<'a>, reference: &str) -> Result<Schema<'a>> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let resource =
            if address.is_empty() { from.resource } else { self.resource_at(from, address)? };
        let fragment = percent_decoded(fragment);
        let mut target = self.within(resource, &fragment)?;
        // Generators often put an id on every subschema and still point from the document's root.
        if target.is_none() && address.is_empty() {
            let root = self.document_root(from.value.document.number)?;
            target = self.within(root.resource, &fragment)?;
        }
        target.ok_or_else(|| {
            let message = format!("the reference `{reference}` leads nowhere");
            let help = if fragment.starts_with('/') {
                "check the path; in a key, `~` is written `~0` and `/` is written `~1`"
            } else {
                "no subschema has this anchor; a path starts with `#/`"
            };
            Error::new(ErrorKind::UnresolvedReference, message).with_help(help)
        })
    }

    fn within(&mut self, resource: usize, fragment: &str) -> Result<Option<Schema<'a>>> {
        let mut schema = self.resources[resource].root;
        if !fragment.is_empty() && !fragment.starts_with('/') {
            self.index(schema.value.document.number)?;
            return Ok(self.anchors.get(&(resource, Cow::Owned(fragment.to_owned()))).copied());
        }
        for segment in fragment.split('/').skip(1) {
            let segment = match segment.contains('~') {
                true => Cow::Owned(segment.replace("~1", "/").replace("~0", "~")),
                false => Cow::Borrowed(segment),
            };
            let Some(value) = self.child_named(schema.value, &segment) else { return Ok(None) };
            schema = self.enter(schema, value);
        }
        Ok(Some(schema))
    }

    fn child_named(&mut self, container: Value<'a>, segment: &str) -> Option<Value<'a>> {
        let name = |child: Value<'a>| match container.kind() {
            Kind::Object => child.key().lossy_text(),
            _ => Cow::Owned(child.node().ordinal.to_string()),
        };
        if let Some(children) = self.children.get(&container.location()) {
            return children.get(segment).copied();
        }
        if container.children().nth(MOST_SCANNED).is_some() {
            let children = container.children().map(|child| (name(child), child)).collect();
            self.children.insert(container.location(), children);
        }
        container.children().filter(|&child| name(child) == segment).last()
    }
}

/// A schema's `$id` (or `id`), unless its draft ignores that beside `$ref`. At a document's root it
/// always counts: nothing else could be meant.
fn own_id(schema: Schema<'_>) -> Option<Cow<'_, str>> {
    let value = schema.value;
    let id = value.member(schema.rules.id_keyword()?)?.as_text()?;
    let is_ignored =
        schema.rules.ignores_siblings() && value.index > 0 && value.member("$ref").is_some();
    (!is_ignored).then_some(id)
}

fn percent_decoded(text: &str) -> Cow<'_, str> {
    if !text.contains('%') {
        return Cow::Borrowed(text);
    }
    percent_encoding::percent_decode_str(text).decode_utf8().unwrap_or(Cow::Borrowed(text))
}
