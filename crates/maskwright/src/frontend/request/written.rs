//! Compiles a schema for a notation, and embeds it.
//!
//! A notation cannot write every text: no string between tags holds the closing tag. The masks
//! refuse such a text at its last byte, which would be a dead end if the schema called for that
//! byte. So the schema is first narrowed, where it could, to what can be written.

use std::sync::Arc;

use crate::base::document::Value;
use crate::base::error::{ErrorKind, Result, Warning};
use crate::frontend::builder::Builder;
use crate::frontend::builder::part::Part;
use crate::frontend::json_schema;
use crate::language::formula::{Formula, FormulaId, Key, Lowered, TypeSet};
use crate::language::{CharSet, Expr, expr};
use crate::recognizer::compiled::Language;
use crate::recognizer::json::Schema;
use crate::recognizer::notation::machine::{Values, Written};
use crate::recognizer::notation::syntax::BareKeys;
use crate::recognizer::notation::{Notation, Unwritable};
use crate::{Grammar, JsonSchemaOptions, Whitespace};

/// A class with this many characters leaves a way to avoid any one of them.
const WIDE: usize = 16;

/// A schema's formulas, on their way to being compiled.
pub(crate) struct Draft(Lowered);

/// A compiled schema, with what the masks of a notation need to know of it.
pub(crate) struct WritableSchema {
    pub schema: Arc<Schema>,
    /// Every key that it names, sorted.
    keys: Vec<Key>,
    warnings: Vec<Warning>,
}

impl Draft {
    pub fn new(schema: &str, options: &JsonSchemaOptions) -> Result<Self> {
        json_schema::lower(schema, options).map(Self)
    }

    /// Allows only objects.
    pub fn require_object(&mut self) {
        self.require(Formula::Types(TypeSet::OBJECT));
    }

    /// Holds the string under `key` to a pattern.
    pub fn require_pattern(&mut self, key: &str, pattern: &Expr) {
        let string = self.add(Formula::Pattern { inner: pattern.clone(), outer: pattern.clone() });
        let properties = [(key.into(), string)].into();
        self.require(Formula::Members { properties, patterns: [].into(), additional: None });
    }

    pub fn compile(
        mut self,
        notation: &Notation,
        options: &JsonSchemaOptions,
    ) -> Result<WritableSchema> {
        let (earlier_warnings, keys) = (self.0.warnings.len(), self.named_keys());
        self.narrow_strings(notation.unwritable());
        self.narrow_keys(notation);
        let left_out = self.0.warnings.get(earlier_warnings).cloned();
        match (Schema::new(self.0, options), left_out) {
            (Ok((schema, warnings)), _) => {
                Ok(WritableSchema { schema: Arc::new(schema), keys, warnings })
            }
            (Err(error), Some(cause)) if error.kind() == ErrorKind::Unsatisfiable => {
                Err(error.with_help(cause.message()))
            }
            (Err(error), _) => Err(error),
        }
    }

    fn add(&mut self, formula: Formula) -> FormulaId {
        let entries = &mut self.0.formulas.entries;
        entries.push((formula, entries[self.0.root.index()].1));
        FormulaId(entries.len() as u32 - 1)
    }

    fn require(&mut self, formula: Formula) {
        let required = self.add(formula);
        self.0.root = self.add(Formula::All([self.0.root, required].into()));
    }

    fn formulas(&self) -> impl Iterator<Item = (FormulaId, &Formula)> {
        (0..).map(FormulaId).zip(self.0.formulas.entries.iter().map(|entry| &entry.0))
    }

    fn named_keys(&self) -> Vec<Key> {
        let mut keys = Vec::from_iter(self.formulas().flat_map(|(_, own)| keys_of(own)).cloned());
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    fn warn(&mut self, id: FormulaId, what: &str, text: &str) {
        // Finding the place parses the schema again, and a few examples say enough.
        const MOST_WARNINGS: usize = 16;
        if self.0.warnings.len() < MOST_WARNINGS {
            let message = format!("the {what} {text:?} cannot be written in this format");
            self.0.warnings.push(Warning::new(self.0.formulas.place(id).0, message));
        }
    }

    /// PERF: this changes each constant and pattern in place. One rule for all strings would take
    /// from the free ones, which are most, the masks that they share.
    fn narrow_strings(&mut self, unwritable: &Unwritable) {
        let stops = &unwritable.in_texts;
        for id in (0..self.0.formulas.len() as u32).map(FormulaId) {
            let narrowed = match self.0.formulas.get(id) {
                Formula::Strings(texts) => {
                    let Some(lost) = texts.iter().find(|text| holds_any(text, stops)).cloned()
                    else {
                        continue;
                    };
                    // Escapes could still spell the lost ones, so a negation must go on refusing them.
                    let inner = Expr::literals(texts.iter().filter(|text| !holds_any(text, stops)));
                    let outer = Expr::literals(texts.iter());
                    self.warn(id, "string", &lost);
                    Formula::Pattern { inner, outer }
                }
                Formula::Pattern { inner, outer } if may_call_for(inner, stops) => {
                    // Neither the pattern nor its negation is then met by a text with a stop.
                    let inner = Expr::and([inner.clone(), Expr::not(holding(stops))]);
                    Formula::Pattern { inner, outer: Expr::or([outer.clone(), holding(stops)]) }
                }
                Formula::Quote { source, .. } if holds_any(source, stops) => {
                    Formula::Quote { source: source.clone(), within: Expr::not(holding(stops)) }
                }
                _ => continue,
            };
            self.0.formulas.entries[id.index()].0 = narrowed;
        }
    }

    fn narrow_keys(&mut self, notation: &Notation) {
        let (unwritable, bare_keys) =
            (notation.unwritable(), notation.description.syntax.bare_keys());
        let is_bare_inside = bare_keys == BareKeys::Everywhere;
        let is_bare_outside = bare_keys != BareKeys::Nowhere && !notation.description.is_lone_value;
        let (outermost, mut is_needed, mut lost) = (self.outermost(), false, Vec::new());
        for (id, formula) in self.formulas() {
            let is_bare = is_bare_inside || is_bare_outside && outermost[id.index()];
            let keys = keys_of(formula).filter(|key| !can_write_key(key, is_bare, unwritable));
            lost.extend(keys.map(|key| (id, key.clone())));
            is_needed |= match formula {
                Formula::Names(_) => is_bare || !unwritable.in_texts.is_empty(),
                Formula::Members { patterns, .. } => {
                    let mut patterns = patterns.iter();
                    patterns
                        .any(|pattern| is_bare || may_call_for(&pattern.0, &unwritable.in_texts))
                }
                _ => false,
            };
        }
        lost.iter().for_each(|(id, key)| self.warn(*id, "key", key));
        if is_needed || !lost.is_empty() {
            // The rule for the values inside refers to itself.
            let inside = self.add(Formula::Alias(FormulaId::TRUE));
            let rule = self.key_rule(is_bare_inside, unwritable, inside);
            self.0.formulas.entries[inside.index()].0 = Formula::Alias(rule);
            let rule = self.key_rule(is_bare_inside || is_bare_outside, unwritable, inside);
            self.require(Formula::Quiet(rule));
        }
    }

    /// For each formula, whether it is about the whole value and not a part of it.
    fn outermost(&self) -> Vec<bool> {
        let (mut is_outermost, mut pending) =
            (vec![false; self.0.formulas.len()], vec![self.0.root]);
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_outermost[id.index()], true) {
                pending.extend(self.0.formulas.get(id).operands());
            }
        }
        is_outermost
    }

    /// Every key of this value can be written, and its members and items meet `inside`.
    fn key_rule(&mut self, is_bare: bool, unwritable: &Unwritable, inside: FormulaId) -> FormulaId {
        let mut refused = vec![holding(&unwritable.in_texts)];
        if is_bare {
            let starts =
                unwritable.starting_bare_keys.iter().map(|byte| (byte.into(), byte.into()));
            let starting =
                Expr::concat([Expr::class(CharSet::from_ranges(starts)), Expr::any_text()]);
            refused.extend([Expr::empty(), starting, holding(&unwritable.in_bare_keys)]);
        }
        let writable = Expr::not(Expr::or(refused));
        let key = self.add(Formula::Pattern { inner: writable.clone(), outer: writable });
        let inside = self.add(Formula::Quiet(inside));
        let parts = [
            Formula::Names(key),
            Formula::Members {
                properties: [].into(),
                patterns: [].into(),
                additional: Some(inside),
            },
            Formula::Items { prefix: [].into(), rest: inside },
        ];
        let parts = parts.map(|part| self.add(part));
        self.add(Formula::All(parts.into()))
    }
}

impl WritableSchema {
    /// The same values for the JSON machine alone.
    pub fn into_grammar(self) -> Grammar {
        Grammar::new(Language::Json(self.schema), self.warnings)
    }
}

impl Builder {
    /// Embeds the values of a schema that was compiled from the text of `source`.
    pub(crate) fn embed_written_at(
        &mut self,
        name: &str,
        source: Value<'_>,
        compiled: Result<WritableSchema>,
        notation: &Arc<Notation>,
        options: &JsonSchemaOptions,
    ) -> Result<Part> {
        let WritableSchema { schema, keys, warnings } =
            compiled.map_err(|error| source.adopt(error))?;
        self.adopt(source, Ok(Grammar::new(Language::Json(schema.clone()), warnings)))?;
        self.embed_written(name, schema, keys, notation, options)
    }

    /// `keys` are those that the values' schema names, sorted.
    pub(crate) fn embed_written(
        &mut self,
        name: &str,
        values: impl Values,
        keys: Vec<Key>,
        notation: &Arc<Notation>,
        options: &JsonSchemaOptions,
    ) -> Result<Part> {
        let most_spaces = match options.whitespace {
            Whitespace::Any => u32::MAX,
            Whitespace::Compact => 0,
            _ => options.max_whitespace.try_into().unwrap_or(u32::MAX),
        };
        let written =
            Written { notation: notation.clone(), values, keys: keys.into(), most_spaces };
        let may_be_empty = written.may_be_empty()?;
        let part = self.embed_language(name, Arc::new(written))?;
        Ok(if may_be_empty { part.optional() } else { part })
    }
}

fn keys_of(formula: &Formula) -> impl Iterator<Item = &Key> {
    let (declared, required) = match formula {
        Formula::Members { properties, .. } => (&properties[..], &[][..]),
        Formula::Required(keys) => (&[][..], &keys[..]),
        _ => Default::default(),
    };
    declared.iter().map(|property| &property.0).chain(required)
}

fn can_write_key(key: &str, is_bare: bool, unwritable: &Unwritable) -> bool {
    let starts_well =
        key.bytes().next().is_some_and(|b| !unwritable.starting_bare_keys.contains(b));
    let can_be_bare = starts_well && !holds_any(key, &unwritable.in_bare_keys);
    !holds_any(key, &unwritable.in_texts) && (can_be_bare || !is_bare)
}

fn holds_any(text: &str, stops: &[Box<str>]) -> bool {
    stops.iter().any(|stop| text.contains(&**stop))
}

/// The texts that hold one of the stops.
fn holding(stops: &[Box<str>]) -> Expr {
    Expr::concat([Expr::any_text(), Expr::literals(stops), Expr::any_text()])
}

/// Whether a pattern might, at some point, take hardly anything but the last character of a stop.
fn may_call_for(pattern: &Expr, stops: &[Box<str>]) -> bool {
    let mut last_characters = stops.iter().filter_map(|stop| stop.chars().last());
    match pattern.node() {
        expr::Node::Class(set) => {
            let members = set.ranges().iter().flat_map(|&(low, high)| low..=high);
            members.take(WIDE).count() < WIDE && last_characters.any(|last| set.contains(last))
        }
        expr::Node::Literals(texts) => {
            last_characters.any(|last| texts.iter().any(|text| text.contains(last)))
        }
        other => other.children().iter().any(|child| may_call_for(child, stops)),
    }
}
