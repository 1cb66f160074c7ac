//! `enum` and `const`: values are equal when they mean the same, however they are written.
//!
//! An array or an object becomes the constraints that only it meets, so the matcher needs no
//! notion of a constant.

use super::assertions::{Conjunction, keep_last_values, number};
use super::builder::Operands;
use super::lowering::Lowering;
use crate::base::document::{Kind, Value};
use crate::base::error::Result;
use crate::language::formula::{Count, Formula, FormulaId, TypeSet};
use crate::language::number::NumberSet;

impl<'a> Lowering<'a> {
    /// Narrows a conjunction to the given values.
    pub fn restrict_to(
        &mut self,
        values: impl Iterator<Item = Value<'a>>,
        place: Value<'a>,
        conjunction: &mut Conjunction,
    ) -> Result<()> {
        let (mut strings, mut numbers) = (Vec::new(), Vec::new());
        let mut containers = Operands::new();
        let mut scalar_types = TypeSet::NONE;
        for value in values {
            self.resolver.work.spend(2)?;
            let own_type = type_of(value);
            match value.kind() {
                _ if !conjunction.types.contains(own_type) => continue,
                Kind::Array | Kind::Object => {
                    containers.push(self.container(value)?);
                    continue;
                }
                Kind::String => strings.push(self.key(value)?),
                Kind::Number => {
                    self.resolver.work.spend_on_number(value.node().text)?;
                    numbers.push(number(value)?);
                }
                Kind::Null | Kind::True | Kind::False => {}
            }
            scalar_types = scalar_types | own_type;
        }
        let mut scalars = Operands::new();
        if !strings.is_empty() {
            strings.sort_unstable();
            strings.dedup();
            scalars.push(self.builder.add(Formula::Strings(strings.into()), place));
        }
        if !numbers.is_empty() {
            numbers.sort_unstable();
            numbers.dedup();
            let sets = numbers.into_iter().map(NumberSet::exactly).collect();
            scalars.push(self.builder.add(Formula::Numbers(sets), place));
        }
        if containers.is_empty() {
            conjunction.types = conjunction.types & scalar_types;
            conjunction.operands.extend(scalars);
        } else {
            scalars.insert(0, self.builder.types(scalar_types, place));
            containers.push(self.builder.all(scalars, place));
            let choice = self.builder.any(containers, place);
            conjunction.operands.push(self.builder.quiet(choice, place));
        }
        Ok(())
    }

    fn constant(&mut self, value: Value<'a>) -> Result<FormulaId> {
        self.resolver.work.spend(8)?;
        if matches!(value.kind(), Kind::Array | Kind::Object) {
            return self.container(value);
        }
        let mut conjunction = Conjunction::default();
        self.restrict_to(std::iter::once(value), value, &mut conjunction)?;
        Ok(conjunction.finish(&mut self.builder, value))
    }

    fn container(&mut self, value: Value<'a>) -> Result<FormulaId> {
        let (contents, size) = if value.kind() == Kind::Array {
            let prefix =
                value.children().map(|item| self.constant(item)).collect::<Result<Box<_>>>()?;
            let count = Count { min: prefix.len() as u32, max: prefix.len() as u32 };
            (Formula::Items { prefix, rest: FormulaId::FALSE }, Formula::ItemCount(count))
        } else {
            let mut properties = Vec::new();
            for member in value.children() {
                properties.push((self.key(member.key())?, self.constant(member)?));
            }
            keep_last_values(&mut properties);
            let required =
                Formula::Required(properties.iter().map(|(key, _)| key.clone()).collect());
            let (patterns, additional) = (Box::default(), Some(FormulaId::FALSE));
            (Formula::Members { properties: properties.into(), patterns, additional }, required)
        };
        let own_type = self.builder.types(type_of(value), value);
        let operands = [own_type, self.builder.add(contents, value), self.builder.add(size, value)];
        Ok(self.builder.all(&operands[..], value))
    }
}

fn type_of(value: Value<'_>) -> TypeSet {
    match value.kind() {
        Kind::Null => TypeSet::NULL,
        Kind::True => TypeSet::TRUE,
        Kind::False => TypeSet::FALSE,
        Kind::Number => TypeSet::NUMBER,
        Kind::String => TypeSet::STRING,
        Kind::Array => TypeSet::ARRAY,
        Kind::Object => TypeSet::OBJECT,
    }
}
