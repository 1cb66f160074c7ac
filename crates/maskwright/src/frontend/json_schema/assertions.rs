//! The keywords that constrain a value without a subschema.
//!
//! Where a draft's form of a keyword has only one possible meaning, such as a Boolean
//! `exclusiveMinimum`, it is enforced in every draft.

use std::ops::Bound;

use super::builder::{Builder, Operands};
use super::dialect::Vocabulary;
use super::keyword::{Keyword, Keywords};
use super::lowering::Lowering;
use super::references::Schema;
use crate::base::document::{Kind, Value};
use crate::base::error::{Error, ErrorKind, Result};
use crate::frontend::regex as syntax;
use crate::frontend::regex::formats::{self, Format};
use crate::language::Expr;
use crate::language::formula::{Count, Formula, FormulaId, Key, TypeSet};
use crate::language::number::{Decimal, NumberSet};

/// Steps are combined by least common multiple, which is as long as all of them together.
const MOST_STEP_DIGITS: u32 = 2000;

/// What the keywords of one schema object ask so far. Those about one quantity are merged.
pub(super) struct Conjunction {
    pub types: TypeSet,
    pub operands: Operands,
    /// `None` until a keyword is about numbers; then the set of them, if any is left.
    numbers: Option<Option<Box<NumberSet>>>,
    length: Count,
    items: Count,
    members: Count,
}

impl Default for Conjunction {
    fn default() -> Self {
        let (length, items, members) = (Count::ANY, Count::ANY, Count::ANY);
        Self {
            types: TypeSet::ALL,
            operands: Operands::new(),
            numbers: None,
            length,
            items,
            members,
        }
    }
}

impl Conjunction {
    pub fn finish(self, builder: &mut Builder, place: Value<'_>) -> FormulaId {
        let mut operands = Operands::new();
        operands.push(builder.types(self.types, place));
        if let Some(set) = self.numbers {
            operands.push(
                builder.add(Formula::Numbers(set.into_iter().map(|set| *set).collect()), place),
            );
        }
        let counts = [self.length, self.items, self.members];
        for (count, formula) in
            counts.into_iter().zip([Formula::Length, Formula::ItemCount, Formula::MemberCount])
        {
            if count != Count::ANY {
                operands.push(builder.add(formula(count), place));
            }
        }
        operands.extend(self.operands);
        builder.all(operands, place)
    }

    fn restrict_numbers(&mut self, set: NumberSet) {
        let narrowed = match &self.numbers {
            None => Some(set),
            Some(known) => known.as_ref().and_then(|known| known.intersect(&set)),
        };
        self.numbers = Some(narrowed.map(Box::new));
    }
}

impl<'a> Lowering<'a> {
    /// Adds a keyword to the conjunction. Changes nothing if it fails, or if the keyword only
    /// modifies another.
    pub fn assertion(
        &mut self,
        schema: Schema<'a>,
        keywords: &Keywords<'a>,
        keyword: Keyword,
        value: Value<'a>,
        conjunction: &mut Conjunction,
    ) -> Result<()> {
        let is_set = |flag| keywords.get(flag).is_some_and(|flag| flag.kind() == Kind::True);
        let bound = |is_exclusive| {
            number(value).map(if is_exclusive { Bound::Excluded } else { Bound::Included })
        };
        let mut formula = None;
        match keyword {
            Keyword::Schema => self.check_dialect(schema, value)?,
            Keyword::Type => restrict_types(value, is_set(Keyword::Nullable), conjunction)?,
            Keyword::Nullable if is_set(keyword) && !keywords.has(Keyword::Type) => {
                self.warn(value, "`nullable` has no effect without `type` beside it".into())?;
            }
            Keyword::Enum => {
                self.restrict_to(value.expect(Kind::Array)?.children(), value, conjunction)?
            }
            Keyword::Const => self.restrict_to(std::iter::once(value), value, conjunction)?,
            Keyword::ExclusiveMinimum | Keyword::ExclusiveMaximum
                if matches!(value.kind(), Kind::True | Kind::False) => {}
            Keyword::Minimum | Keyword::ExclusiveMinimum => {
                let is_exclusive = keyword != Keyword::Minimum || is_set(Keyword::ExclusiveMinimum);
                conjunction.restrict_numbers(NumberSet::above(bound(is_exclusive)?));
            }
            Keyword::Maximum | Keyword::ExclusiveMaximum => {
                let is_exclusive = keyword != Keyword::Maximum || is_set(Keyword::ExclusiveMaximum);
                conjunction.restrict_numbers(NumberSet::below(bound(is_exclusive)?));
            }
            Keyword::MultipleOf => conjunction.restrict_numbers(self.multiples(value)?),
            Keyword::MinLength => conjunction.length.min = least_count(value)?,
            Keyword::MaxLength => conjunction.length.max = greatest_count(value)?,
            Keyword::MinItems => conjunction.items.min = least_count(value)?,
            Keyword::MaxItems => conjunction.items.max = greatest_count(value)?,
            Keyword::MinProperties => conjunction.members.min = least_count(value)?,
            Keyword::MaxProperties => conjunction.members.max = greatest_count(value)?,
            Keyword::Pattern => {
                let inner = self.pattern(value)?;
                formula = Some(Formula::Pattern { outer: inner.clone(), inner });
            }
            Keyword::Format
                if self.options.assert_formats
                    || schema.rules.uses(Vocabulary::FormatAssertion) =>
            {
                match formats::lookup(&value.expect(Kind::String)?.lossy_text()) {
                    Some(Format { inner, outer }) => {
                        formula = Some(Formula::Pattern { inner, outer })
                    }
                    None => self.warn_of_misspelt_format(value)?,
                }
            }
            Keyword::Quote if boolean(value)? => {
                let source = self.options.quote_source.clone().ok_or_else(|| {
                    Error::new(ErrorKind::Unsupported, "`x-quote` has no text to quote from")
                        .with_help("give that text as the `quote_source` option")
                })?;
                formula = Some(Formula::Quote { source, within: Expr::any_text() });
            }
            Keyword::UniqueItems => formula = boolean(value)?.then_some(Formula::Unique),
            Keyword::Required if value.kind() == Kind::False => {}
            Keyword::Required => conjunction.operands.push(self.required(value)?),
            _ => {}
        }
        conjunction.operands.extend(formula.map(|formula| self.builder.add(formula, value)));
        Ok(())
    }

    /// The formula for a list of keys that an object must have.
    pub fn required(&mut self, list: Value<'a>) -> Result<FormulaId> {
        list.expect(Kind::Array).map_err(|error| {
            error.with_help("list the required keys in an array, beside the object's `properties`")
        })?;
        let mut keys = Vec::with_capacity((list.node().end - list.index - 1) as usize);
        for name in list.children() {
            keys.push((self.key(name)?, ()));
        }
        keep_last_values(&mut keys);
        if keys.is_empty() {
            return Ok(FormulaId::TRUE);
        }
        Ok(self
            .builder
            .add(Formula::Required(keys.into_iter().map(|(key, ())| key).collect()), list))
    }

    pub fn key(&mut self, string: Value<'a>) -> Result<Key> {
        self.resolver.work.spend_on_text(string.node().text)?;
        Ok(Key::from(&*string.exact_text()?))
    }

    pub fn pattern(&mut self, string: Value<'a>) -> Result<Expr> {
        let source = string.expect(Kind::String)?.node().text;
        self.resolver.work.spend_on_text(source)?;
        if let Some(known) = self.patterns.get(source) {
            return Ok(known.clone());
        }
        let (pattern, work) = syntax::ecma_and_work(&string.lossy_text(), &self.options.limits);
        self.resolver.work.spend(16 + work)?;
        let pattern = pattern.map_err(|error| string.blame(error))?;
        self.patterns.insert(source, pattern.clone());
        Ok(pattern)
    }

    fn multiples(&mut self, value: Value<'a>) -> Result<NumberSet> {
        let step = number(value)?;
        if !self.steps.contains(value.node().text) {
            if self.step_digits + step.significant_digits() > MOST_STEP_DIGITS {
                let message = format!(
                    "the values of `multipleOf` have over {MOST_STEP_DIGITS} digits in all"
                );
                return Err(value.error(ErrorKind::Limit, message));
            }
            self.steps.insert(value.node().text);
            self.step_digits += step.significant_digits();
        }
        NumberSet::multiples_of(step).ok_or_else(|| value.mismatch("a number above zero"))
    }
}

fn restrict_types(
    value: Value<'_>,
    is_nullable: bool,
    conjunction: &mut Conjunction,
) -> Result<()> {
    let mut types = if is_nullable { TypeSet::NULL } else { TypeSet::NONE };
    let mut has_integers = false;
    let list = (value.kind() == Kind::Array).then(|| value.children());
    let single = list.is_none().then_some(value);
    for name in list.into_iter().flatten().chain(single) {
        let text = name.as_text().ok_or_else(|| name.mismatch("the name of a type, in quotes"))?;
        has_integers |= text == "integer";
        types = types
            | match &*text {
                "null" => TypeSet::NULL,
                "boolean" => TypeSet::TRUE | TypeSet::FALSE,
                "number" => TypeSet::NUMBER,
                "integer" => TypeSet::NONE,
                "string" => TypeSet::STRING,
                "array" => TypeSet::ARRAY,
                "object" => TypeSet::OBJECT,
                _ => {
                    let error =
                        name.error(ErrorKind::Invalid, format!("`{text}` is not a JSON type"));
                    return Err(error
                        .with_help("use null, boolean, integer, number, string, array or object"));
                }
            };
    }
    if has_integers && !types.contains(TypeSet::NUMBER) {
        types = types | TypeSet::NUMBER;
        conjunction.restrict_numbers(NumberSet::integers());
    }
    conjunction.types = conjunction.types & types;
    Ok(())
}

pub(super) fn number(value: Value<'_>) -> Result<Decimal> {
    Decimal::parse(value.expect(Kind::Number)?.node().text).map_err(|error| value.blame(error))
}

fn boolean(value: Value<'_>) -> Result<bool> {
    match value.kind() {
        Kind::True => Ok(true),
        Kind::False => Ok(false),
        _ => Err(value.mismatch("a Boolean")),
    }
}

/// An upper bound on a count. One that no output could reach is no bound.
pub(super) fn greatest_count(value: Value<'_>) -> Result<u32> {
    let count =
        number(value)?.to_count().ok_or_else(|| value.mismatch("a whole number, zero or more"))?;
    Ok(u32::try_from(count).unwrap_or(u32::MAX))
}

pub(super) fn least_count(value: Value<'_>) -> Result<u32> {
    match greatest_count(value)? {
        u32::MAX => Err(value.error(ErrorKind::Limit, "this minimum is too large for any output")),
        count => Ok(count),
    }
}

/// Leaves one entry for each key: in its first place, with its last value, as JSON parsers do.
/// Returns whether any key was repeated.
pub(super) fn keep_last_values<T: Copy>(entries: &mut Vec<(Key, T)>) -> bool {
    /// Up to here, comparing every pair is quicker than hashing.
    const MOST_COMPARED: usize = 16;
    let is_repeat = |index: usize| entries[..index].iter().any(|(key, _)| *key == entries[index].0);
    let are_distinct = if entries.len() <= MOST_COMPARED {
        !(1..entries.len()).any(is_repeat)
    } else {
        entries.iter().map(|(key, _)| &**key).collect::<hashbrown::HashSet<_>>().len()
            == entries.len()
    };
    if !are_distinct {
        let mut last: hashbrown::HashMap<Key, T> = entries.iter().cloned().collect();
        entries.retain_mut(|(key, value)| last.remove(key).map(|kept| *value = kept).is_some());
    }
    !are_distinct
}
