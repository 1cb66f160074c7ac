//! `$dynamicRef` and `$recursiveRef`, resolved while compiling.
//!
//! A dynamic anchor is bound by the outermost resource on the way to a schema that has it. The
//! bindings are part of a schema's identity, so it is lowered once for each set that reaches it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::{Resolver, Schema, percent_decoded};
use crate::base::document::Value;
use crate::base::error::Result;

/// Scope 0 binds nothing, and scope `n` is `bindings[n - 1]`.
#[derive(Default)]
pub(super) struct Scopes<'a> {
    bindings: Vec<BTreeMap<Cow<'a, str>, Schema<'a>>>,
    /// What each scope becomes on entering a resource.
    successors: HashMap<(u32, usize), u32>,
}

impl<'a> Scopes<'a> {
    fn get(&self, scope: u32) -> Option<&BTreeMap<Cow<'a, str>, Schema<'a>>> {
        self.bindings.get(scope.checked_sub(1)? as usize)
    }
}

impl<'a> Resolver<'a> {
    /// The target of a `$dynamicRef` or a `$recursiveRef`. It is dynamic only if what it names
    /// statically is a dynamic anchor.
    pub fn follow_dynamic(&mut self, from: Schema<'a>, reference: Value<'a>) -> Result<Schema<'a>> {
        let named = self.follow(from, reference)?;
        let text = reference.lossy_text();
        let name = percent_decoded(text.split_once('#').map_or("", |(_, fragment)| fragment));
        let anchors = &self.resources[named.resource].dynamic_anchors;
        self.work.spend(anchors.len() / 8)?;
        let is_dynamic = anchors.iter().any(|(anchor, _)| *anchor == name);
        match self.scopes.get(from.scope).and_then(|bindings| bindings.get(&*name)) {
            Some(&outermost) if is_dynamic => self.bind_anchors(outermost, from.scope),
            _ => Ok(named),
        }
    }

    /// A schema as reached from `scope`, with its resource's dynamic anchors bound if they are new.
    #[inline]
    pub(super) fn bind_anchors(&mut self, schema: Schema<'a>, scope: u32) -> Result<Schema<'a>> {
        let scope = match schema.value.document.has_dynamic_anchors {
            true => self.successor(schema, scope)?,
            false => scope,
        };
        Ok(Schema { scope, ..schema })
    }

    fn successor(&mut self, schema: Schema<'a>, scope: u32) -> Result<u32> {
        if let Some(&successor) = self.scopes.successors.get(&(scope, schema.resource)) {
            return Ok(successor);
        }
        self.index(schema.value.document.number)?;
        let mut bindings = self.scopes.get(scope).cloned().unwrap_or_default();
        let bound = bindings.len();
        let anchors = &self.resources[schema.resource].dynamic_anchors;
        self.work.spend(4 * (1 + bound + anchors.len()))?;
        for (name, anchor) in anchors {
            bindings.entry(name.clone()).or_insert(*anchor);
        }
        let mut successor = scope;
        if bindings.len() > bound {
            self.scopes.bindings.push(bindings);
            successor = self.scopes.bindings.len() as u32;
        }
        self.scopes.successors.insert((scope, schema.resource), successor);
        Ok(successor)
    }
}
