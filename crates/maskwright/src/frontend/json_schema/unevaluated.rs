//! `unevaluatedProperties` and `unevaluatedItems`, as plain formulas.
//!
//! What a schema evaluates depends on which of its branches pass, so it is a list of *cases*: a
//! condition, and what is evaluated at least when that holds. For a value that passes the schema,
//! some case that holds is exact. Evaluating more only ever lets more through, so the keyword holds
//! just when, in some case that holds, everything left over meets its subschema.

use std::collections::{BTreeMap, BTreeSet};

use super::applicators::item_schemas;
use super::builder::Operands;
use super::dialect::Draft;
use super::keyword::{Keyword, Keywords};
use super::lowering::Lowering;
use super::references::Schema;
use crate::base::document::{Kind, Value};
use crate::base::error::{Error, ErrorKind, Result};
use crate::language::formula::{Formula, FormulaId, Key};

/// An `anyOf` of ten branches, each with keys of its own, has this many.
const MOST_CASES: usize = 1024;

/// How deep the search for annotations may go, counting the schemas being lowered above it.
const MOST_OPEN: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Members,
    Items,
}

/// Something that is evaluated.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Mark<'a> {
    /// Always alone in its set.
    Everything,
    Key(Key),
    /// The keys that match the pattern with this source.
    Pattern(&'a str),
    Index(u32),
    /// The items that meet a `contains`.
    Matching(FormulaId),
}

type Marks<'a> = BTreeSet<Mark<'a>>;
type Cases<'a> = Vec<(Marks<'a>, FormulaId)>;

fn always(marks: Marks<'_>) -> Cases<'_> {
    vec![(marks, FormulaId::TRUE)]
}

impl<'a> Lowering<'a> {
    pub fn unevaluated(
        &mut self,
        schema: Schema<'a>,
        keywords: &Keywords<'a>,
        part: Part,
        value: Value<'a>,
    ) -> Result<FormulaId> {
        let leftover = self.subschema(schema, value)?;
        let cases = match leftover {
            FormulaId::TRUE => always(Marks::new()),
            _ => self.cases(schema, keywords, part)?,
        };
        let mut alternatives = Operands::new();
        for (marks, condition) in cases {
            let rest = match part {
                _ if marks.contains(&Mark::Everything) => FormulaId::TRUE,
                Part::Members => self.members_outside(marks, leftover, value),
                Part::Items => self.items_outside(marks, leftover, value),
            };
            let condition = self.builder.quiet(condition, value);
            alternatives.push(self.builder.all(&[condition, rest][..], value));
        }
        Ok(self.builder.any(alternatives, value))
    }

    fn members_outside(
        &mut self,
        marks: Marks<'a>,
        leftover: FormulaId,
        place: Value<'a>,
    ) -> FormulaId {
        let (mut properties, mut patterns) = (Vec::new(), Vec::new());
        for mark in marks {
            match mark {
                Mark::Key(key) => properties.push((key, FormulaId::TRUE)),
                Mark::Pattern(source) => {
                    patterns.push((self.patterns[source].clone(), FormulaId::TRUE))
                }
                _ => {}
            }
        }
        let (properties, patterns) = (properties.into(), patterns.into());
        self.builder
            .add(Formula::Members { properties, patterns, additional: Some(leftover) }, place)
    }

    fn items_outside(
        &mut self,
        marks: Marks<'a>,
        leftover: FormulaId,
        place: Value<'a>,
    ) -> FormulaId {
        let (mut prefix, mut rest) = (Vec::new(), Operands::new());
        for mark in marks {
            match mark {
                Mark::Index(_) => prefix.push(FormulaId::TRUE),
                Mark::Matching(formula) => rest.push(formula),
                _ => {}
            }
        }
        rest.push(leftover);
        let rest = self.builder.any(rest, place);
        self.item_formula(&prefix, rest, place)
    }

    /// The cases of a schema that passes, apart from its own `unevaluated` keyword.
    fn cases(
        &mut self,
        schema: Schema<'a>,
        keywords: &Keywords<'a>,
        part: Part,
    ) -> Result<Cases<'a>> {
        let own = self.own_marks(schema, keywords, part)?;
        if own.contains(&Mark::Everything) {
            return Ok(always(own));
        }
        let mut cases = always(own);
        for (keyword, value) in keywords.iter() {
            match keyword {
                Keyword::Ref | Keyword::RecursiveRef | Keyword::DynamicRef => {
                    let target = self.target(schema, keyword, value)?;
                    let inner = self.nested_cases(target, part)?;
                    cases = self.product(&cases, &inner, value)?;
                }
                Keyword::AllOf => {
                    for branch in value.expect(Kind::Array)?.children() {
                        let inner =
                            self.guarded_cases(schema, Some(branch), FormulaId::TRUE, part)?;
                        cases = self.product(&cases, &inner, value)?;
                    }
                }
                Keyword::AnyOf => {
                    for branch in value.expect(Kind::Array)?.children() {
                        let passes = self.subschema(schema, branch)?;
                        let inner = self.guarded_cases(schema, Some(branch), passes, part)?;
                        cases = self.extended(cases, &inner, value)?;
                    }
                }
                Keyword::OneOf => {
                    let mut inner = Cases::new();
                    for branch in value.expect(Kind::Array)?.children() {
                        let passes = self.subschema(schema, branch)?;
                        inner.extend(self.guarded_cases(schema, Some(branch), passes, part)?);
                    }
                    cases = self.product(&cases, &inner, value)?;
                }
                Keyword::If => {
                    let inner = self.conditional_cases(schema, keywords, value, part)?;
                    cases = self.product(&cases, &inner, value)?;
                }
                Keyword::Dependencies | Keyword::DependentSchemas if part == Part::Members => {
                    let dependencies = value.expect(Kind::Object)?.children();
                    for dependency in dependencies.filter(|value| value.kind() != Kind::Array) {
                        let present = self.presence(dependency)?;
                        let inner = self.guarded_cases(schema, Some(dependency), present, part)?;
                        cases = self.extended(cases, &inner, value)?;
                    }
                }
                _ => {}
            }
        }
        Ok(cases)
    }

    fn own_marks(
        &mut self,
        schema: Schema<'a>,
        keywords: &Keywords<'a>,
        part: Part,
    ) -> Result<Marks<'a>> {
        let mut marks = Marks::new();
        let children = |value: Option<Value<'a>>, kind| {
            let checked = value.map(|value| value.expect(kind)).transpose();
            checked.map(|value| value.into_iter().flat_map(Value::children))
        };
        match (part, item_schemas(keywords)) {
            (Part::Members, _) if keywords.has(Keyword::AdditionalProperties) => {
                _ = marks.insert(Mark::Everything)
            }
            (Part::Members, _) => {
                for value in children(keywords.get(Keyword::Properties), Kind::Object)? {
                    marks.insert(Mark::Key(self.key(value.key())?));
                }
                for value in children(keywords.get(Keyword::PatternProperties), Kind::Object)? {
                    self.pattern(value.key())?;
                    marks.insert(Mark::Pattern(value.key().node().text));
                }
            }
            (Part::Items, (_, Some(_))) => _ = marks.insert(Mark::Everything),
            (Part::Items, (prefix, None)) => {
                marks.extend(
                    children(prefix, Kind::Array)?.map(|item| Mark::Index(item.node().ordinal)),
                );
                if let Some(contains) = keywords.get(Keyword::Contains)
                    && schema.rules.draft() >= Draft::Of2020
                {
                    marks.insert(Mark::Matching(self.subschema(schema, contains)?));
                }
            }
        }
        self.resolver.work.spend(marks.len())?;
        Ok(marks)
    }

    fn conditional_cases(
        &mut self,
        schema: Schema<'a>,
        keywords: &Keywords<'a>,
        value: Value<'a>,
        part: Part,
    ) -> Result<Cases<'a>> {
        let holds = self.subschema(schema, value)?;
        let fails = self.builder.not(holds, value);
        let condition = self.guarded_cases(schema, Some(value), holds, part)?;
        let consequence =
            self.guarded_cases(schema, keywords.get(Keyword::Then), FormulaId::TRUE, part)?;
        let mut cases = self.pairs(&condition, &consequence, value)?;
        cases.extend(self.guarded_cases(schema, keywords.get(Keyword::Else), fails, part)?);
        Ok(cases)
    }

    /// The cases of a subschema that is known to pass when `guard` holds.
    fn guarded_cases(
        &mut self,
        parent: Schema<'a>,
        value: Option<Value<'a>>,
        guard: FormulaId,
        part: Part,
    ) -> Result<Cases<'a>> {
        let Some(value) = value else { return Ok(vec![(Marks::new(), guard)]) };
        let schema = self.resolver.child(parent, value)?;
        let mut cases = self.nested_cases(schema, part)?;
        for (_, condition) in &mut cases {
            *condition = self.builder.all(&[guard, *condition][..], value);
        }
        Ok(cases)
    }

    fn nested_cases(&mut self, schema: Schema<'a>, part: Part) -> Result<Cases<'a>> {
        match schema.value.kind() {
            Kind::True | Kind::False => return Ok(always(Marks::new())),
            _ if self.depth >= MOST_OPEN => {
                return Err(too_involved("nest too deeply, or without end"));
            }
            _ => schema.value.expect(Kind::Object)?,
        };
        let keywords = self.keywords(schema)?;
        if keywords.has(match part {
            Part::Members => Keyword::UnevaluatedProperties,
            Part::Items => Keyword::UnevaluatedItems,
        }) {
            return Ok(always(Marks::from([Mark::Everything])));
        }
        self.depth += 1;
        let cases = self.cases(schema, &keywords, part);
        self.depth -= 1;
        cases
    }

    /// The cases when one of each list holds.
    fn product(
        &mut self,
        first: &Cases<'a>,
        second: &Cases<'a>,
        place: Value<'a>,
    ) -> Result<Cases<'a>> {
        let pairs = self.pairs(first, second, place)?;
        self.merged(pairs, place)
    }

    /// The cases when one of `extra` may or may not hold as well.
    fn extended(
        &mut self,
        mut cases: Cases<'a>,
        extra: &Cases<'a>,
        place: Value<'a>,
    ) -> Result<Cases<'a>> {
        for index in 0..cases.len() {
            let wider = self.pairs(&cases[index..=index], extra, place)?;
            let wider: Cases<'a> =
                wider.into_iter().filter(|(marks, _)| *marks != cases[index].0).collect();
            cases.extend(wider);
        }
        self.merged(cases, place)
    }

    fn pairs(
        &mut self,
        first: &[(Marks<'a>, FormulaId)],
        second: &Cases<'a>,
        place: Value<'a>,
    ) -> Result<Cases<'a>> {
        let mut pairs = Cases::new();
        for (first_marks, first_condition) in first {
            for (second_marks, second_condition) in second {
                self.resolver.work.spend(8 + 2 * (first_marks.len() + second_marks.len()))?;
                let mut marks = first_marks | second_marks;
                if marks.contains(&Mark::Everything) {
                    marks = Marks::from([Mark::Everything]);
                }
                pairs.push((
                    marks,
                    self.builder.all(&[*first_condition, *second_condition][..], place),
                ));
            }
        }
        Ok(pairs)
    }

    /// Joins the cases that evaluate the same. Some case must hold for every value that passes.
    fn merged(&mut self, cases: Cases<'a>, place: Value<'a>) -> Result<Cases<'a>> {
        let mut conditions: BTreeMap<Marks<'a>, Operands> = BTreeMap::new();
        for (marks, condition) in cases.into_iter().filter(|case| case.1 != FormulaId::FALSE) {
            conditions.entry(marks).or_default().push(condition);
        }
        if conditions.len() > MOST_CASES {
            return Err(too_involved("can evaluate too many different sets of keys or items"));
        }
        let is_certain = conditions.len() == 1;
        let joined = conditions.into_iter().map(|(marks, conditions)| {
            (marks, if is_certain { FormulaId::TRUE } else { self.builder.any(conditions, place) })
        });
        Ok(joined.collect())
    }
}

fn too_involved(how: &str) -> Error {
    Error::new(ErrorKind::Limit, format!("the subschemas beside this keyword {how}"))
        .with_help("declare the keys or items once, beside the keyword, or use `oneOf`")
}
