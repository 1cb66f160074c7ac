//! The keywords that apply subschemas, to the value itself or to its members and items.
//!
//! Keywords that work together become one formula, which stands where the leading one does.

use super::assertions::{greatest_count, keep_last_values, least_count};
use super::builder::Operands;
use super::keyword::{Keyword, Keywords};
use super::lowering::Lowering;
use super::references::Schema;
use super::unevaluated::Part;
use crate::base::document::{Kind, Value};
use crate::base::error::Result;
use crate::language::formula::{Count, Formula, FormulaId, TypeSet};

impl<'a> Lowering<'a> {
    /// The formula of a keyword, if it is an applicator and leads its group.
    pub fn applicator(
        &mut self,
        schema: Schema<'a>,
        keywords: &Keywords<'a>,
        keyword: Keyword,
        value: Value<'a>,
    ) -> Option<Result<FormulaId>> {
        use Keyword::*;
        Some(match keyword {
            Ref | RecursiveRef | DynamicRef => {
                self.target(schema, keyword, value).and_then(|target| self.schema(target))
            }
            AllOf => self.list(schema, value).map(|all| self.builder.all(all, value)),
            AnyOf => self.list(schema, value).map(|any| self.builder.any(any, value)),
            OneOf => self.list(schema, value).map(|one| self.builder.one(one, value)),
            Not => self.subschema(schema, value).map(|operand| self.builder.not(operand, value)),
            If if keywords.has(Then) || keywords.has(Else) => {
                self.conditional(schema, keywords, value)
            }
            Dependencies | DependentRequired | DependentSchemas => {
                self.dependencies(schema, keyword, value)
            }
            PatternProperties | AdditionalProperties if keywords.has(Properties) => return None,
            AdditionalProperties if keywords.has(PatternProperties) => return None,
            Properties | PatternProperties | AdditionalProperties => {
                self.members(schema, keywords, value)
            }
            PropertyNames => self.subschema(schema, value).map(|names| match names {
                FormulaId::TRUE => names,
                _ => self.builder.add(Formula::Names(names), value),
            }),
            Items if keywords.has(PrefixItems) => return None,
            PrefixItems | Items => self.items(schema, keywords, value),
            Contains => self.contains(schema, keywords, value),
            UnevaluatedItems => self.unevaluated(schema, keywords, Part::Items, value),
            UnevaluatedProperties => self.unevaluated(schema, keywords, Part::Members, value),
            _ => return None,
        })
    }

    pub fn target(
        &mut self,
        from: Schema<'a>,
        keyword: Keyword,
        reference: Value<'a>,
    ) -> Result<Schema<'a>> {
        self.resolver.work.spend_on_text(reference.node().text)?;
        match keyword {
            Keyword::Ref => self.resolver.follow(from, reference),
            _ => self.resolver.follow_dynamic(from, reference),
        }
    }

    /// The formula for an object that has the key under which `dependency` stands.
    pub fn presence(&mut self, dependency: Value<'a>) -> Result<FormulaId> {
        let key = self.key(dependency.key())?;
        Ok(self.builder.add(Formula::Required(Box::new([key])), dependency))
    }

    fn list(&mut self, schema: Schema<'a>, list: Value<'a>) -> Result<Operands> {
        let mut formulas = Operands::new();
        for value in list.expect(Kind::Array)?.children() {
            self.resolver.work.spend(1)?;
            formulas.push(self.subschema(schema, value)?);
        }
        Ok(formulas)
    }

    fn optional(
        &mut self,
        schema: Schema<'a>,
        value: Option<Value<'a>>,
    ) -> Result<Option<FormulaId>> {
        value.map(|value| self.subschema(schema, value)).transpose()
    }

    fn conditional(
        &mut self,
        schema: Schema<'a>,
        keywords: &Keywords<'a>,
        value: Value<'a>,
    ) -> Result<FormulaId> {
        let condition = self.subschema(schema, value)?;
        let cases = [
            (self.builder.quiet(condition, value), Keyword::Then),
            (self.builder.not(condition, value), Keyword::Else),
        ];
        let mut branches = Operands::new();
        for (case, keyword) in cases.into_iter().filter(|&(case, _)| case != FormulaId::FALSE) {
            let consequence =
                self.optional(schema, keywords.get(keyword))?.unwrap_or(FormulaId::TRUE);
            branches.push(self.builder.all(&[case, consequence][..], value));
        }
        Ok(self.builder.any(branches, value))
    }

    fn dependencies(
        &mut self,
        schema: Schema<'a>,
        keyword: Keyword,
        map: Value<'a>,
    ) -> Result<FormulaId> {
        let not_object = self.builder.types(!TypeSet::OBJECT, map);
        let mut clauses = Operands::new();
        for dependency in map.expect(Kind::Object)?.children() {
            let consequence = match (keyword, dependency.kind()) {
                (Keyword::DependentRequired, _) | (Keyword::Dependencies, Kind::Array) => {
                    self.required(dependency)?
                }
                _ => self.subschema(schema, dependency)?,
            };
            let present = self.presence(dependency)?;
            let absent = self.builder.not(present, dependency);
            clauses.push(self.builder.any(&[absent, not_object, consequence][..], dependency));
        }
        Ok(self.builder.all(clauses, map))
    }

    fn members(
        &mut self,
        schema: Schema<'a>,
        keywords: &Keywords<'a>,
        place: Value<'a>,
    ) -> Result<FormulaId> {
        let mut properties = Vec::new();
        if let Some(map) = keywords.get(Keyword::Properties) {
            properties.reserve_exact(map.expect(Kind::Object)?.children().count());
            for value in map.children() {
                properties.push((self.key(value.key())?, self.subschema(schema, value)?));
            }
            if keep_last_values(&mut properties) {
                self.warn(map, "a property is declared twice; only its last schema counts".into())?;
            }
        }
        let mut patterns = Vec::new();
        let mut dropped = None;
        if let Some(map) = keywords.get(Keyword::PatternProperties) {
            for value in map.expect(Kind::Object)?.children() {
                match self.pattern(value.key()) {
                    Ok(pattern) => patterns.push((pattern, self.subschema(schema, value)?)),
                    Err(error) => dropped = Some(self.drop_or_refuse(error, value)?),
                }
            }
        }
        let additional = match (keywords.get(Keyword::AdditionalProperties), dropped) {
            (Some(value), Some(unknown)) => {
                self.warn(value, "dropped: it depends on a pattern that was dropped".into())?;
                Some(unknown)
            }
            (None, Some(unknown)) => Some(unknown),
            (value, None) => self.optional(schema, value)?,
        };
        let members = Formula::Members {
            properties: properties.into(),
            patterns: patterns.into(),
            additional,
        };
        let members = self.builder.add(members, place);
        Ok(dropped.map_or(members, |unknown| self.builder.all(&[members, unknown][..], place)))
    }

    fn items(
        &mut self,
        schema: Schema<'a>,
        keywords: &Keywords<'a>,
        place: Value<'a>,
    ) -> Result<FormulaId> {
        let (prefix, rest) = item_schemas(keywords);
        let prefix = prefix.map(|list| self.list(schema, list)).transpose()?.unwrap_or_default();
        let rest = self.optional(schema, rest)?.unwrap_or(FormulaId::TRUE);
        Ok(self.item_formula(&prefix, rest, place))
    }

    pub fn item_formula(
        &mut self,
        prefix: &[FormulaId],
        rest: FormulaId,
        place: Value<'a>,
    ) -> FormulaId {
        if rest == FormulaId::TRUE && prefix.iter().all(|&item| item == FormulaId::TRUE) {
            return FormulaId::TRUE;
        }
        self.builder.add(Formula::Items { prefix: prefix.into(), rest }, place)
    }

    fn contains(
        &mut self,
        schema: Schema<'a>,
        keywords: &Keywords<'a>,
        value: Value<'a>,
    ) -> Result<FormulaId> {
        let count = Count {
            min: keywords.get(Keyword::MinContains).map_or(Ok(1), least_count)?,
            max: keywords.get(Keyword::MaxContains).map_or(Ok(u32::MAX), greatest_count)?,
        };
        if count == Count::ANY {
            return Ok(FormulaId::TRUE);
        }
        let formula = self.subschema(schema, value)?;
        Ok(self.builder.add(Formula::Contains { formula, count }, value))
    }
}

/// The list of schemas for an array's first items, and the schema for the rest, in either the
/// tuple form of `items` or the `prefixItems` form.
pub(super) fn item_schemas<'a>(keywords: &Keywords<'a>) -> (Option<Value<'a>>, Option<Value<'a>>) {
    match (keywords.get(Keyword::PrefixItems), keywords.get(Keyword::Items)) {
        (None, Some(tuple)) if tuple.kind() == Kind::Array => {
            (Some(tuple), keywords.get(Keyword::AdditionalItems))
        }
        other => other,
    }
}
