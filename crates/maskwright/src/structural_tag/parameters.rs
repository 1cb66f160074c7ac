//! An object written as XML-like parameters: a string as raw text, any other value as JSON.
//!
//! Only declared parameters are written, in the schema's order. A keyword that ties parameters
//! together is refused.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustc_hash::FxHashMap;

use super::Reader;
use crate::cfg::free_text::FreeText;
use crate::cfg::part::Part;
use crate::error::{Error, ErrorKind, Result};
use crate::regex::{CharSet, Expr};
use crate::schema::document::{Kind, Value};
use crate::schema::{self, Formula, FormulaId, Formulas, TypeSet};
use crate::{Grammar, JsonSchemaOptions};

/// Each style, with what comes before the key, before the value and after the value.
const STYLES: [(&str, [&str; 3]); 3] = [
    ("qwen_xml", ["<parameter=", ">", "</parameter>"]),
    ("minimax_xml", ["<parameter name=\"", "\">", "</parameter>"]),
    ("glm_xml", ["<arg_key>", "</arg_key><arg_value>", "</arg_value>"]),
];
const KEYWORDS: [&str; 5] = ["type", "properties", "required", "additionalProperties", "$schema"];
/// The name under which a parameter refers to the whole schema.
const WHOLE: &str = "urn:maskwright:parameters";

impl<'a> Reader<'a> {
    pub(super) fn parameters(
        &mut self,
        style: &str,
        node: Value<'a>,
        options: &JsonSchemaOptions,
    ) -> Result<Part> {
        let Some(&(_, [open, middle, close])) = STYLES.iter().find(|known| known.0 == style) else {
            return Err(node
                .required("style")?
                .unknown("style", STYLES.iter().map(|known| known.0)));
        };
        let schema = node.required("json_schema")?;
        let required = check(schema)?;
        let gap = Part::text("\n").optional();
        let wrap = |key: Part, value: Part| {
            Part::sequence([
                gap.clone(),
                Part::marker(open),
                key,
                Part::marker(middle),
                value,
                Part::marker(close),
            ])
        };
        let any_text = FreeText { excluded: &[close], ..FreeText::default() };
        let Some(properties) = schema.field("properties") else {
            let key =
                CharSet::from_ranges([('-', '.'), ('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')]);
            let any = wrap(Part::class(key).repeat(1, None), self.builder.free_text("", any_text)?);
            let is_closed =
                schema.field("additionalProperties").is_some_and(|v| v.kind() != Kind::True);
            return Ok(if is_closed {
                Part::empty()
            } else {
                Part::sequence([any.star(), gap.clone()])
            });
        };
        let options = options.clone().resource(WHOLE, schema.node().text);
        let mut parts = Vec::new();
        for property in properties.expect(Kind::Object)?.children() {
            let key = property.key().exact_text()?;
            let value = self
                .value(&key, any_text, &options)
                .map_err(|error| property.blame(error.without_pointer().without_span()))?;
            let parameter = wrap(Part::text(&key), value);
            parts.push(if required.contains(&key) { parameter } else { parameter.optional() });
        }
        Ok(Part::sequence(parts.into_iter().chain([gap.clone()])))
    }

    /// A value may stand on lines of its own, so a constrained string has no line break at either end.
    fn value(
        &mut self,
        key: &str,
        any_text: FreeText<'_>,
        options: &JsonSchemaOptions,
    ) -> Result<Part> {
        let segment = key.replace('~', "~0").replace('/', "~1");
        let reference = format!(
            r#""allOf": [{{"$ref": "{WHOLE}#/properties/{}"}}]"#,
            utf8_percent_encode(&segment, NON_ALPHANUMERIC)
        );
        let lowered = schema::lower(&format!("{{{reference}}}"), options)?;
        let strings = Strings { formulas: &lowered.formulas, known: FxHashMap::default() }
            .of(lowered.root, true);
        self.builder.warnings.extend(lowered.warnings);
        if strings.is_any_text() {
            return self.builder.free_text(key, any_text);
        }
        let (any, line_break) = (Expr::any_text, || Expr::literal("\n"));
        let unwritable = Expr::or([
            Expr::concat([any(), Expr::literals(any_text.excluded), any()]),
            Expr::concat([line_break(), any()]),
            Expr::concat([any(), line_break()]),
        ]);
        let mut branches =
            vec![self.builder.regex(key, &Expr::and([strings, Expr::not(unwritable)]))?];
        match Grammar::json_schema(
            &format!(r#"{{{reference}, "not": {{"type": "string"}}}}"#),
            options,
        ) {
            Err(error) if error.kind() == ErrorKind::Unsatisfiable => {}
            other => branches.push(self.builder.embed(key, &other?)?),
        }
        let gap = Part::text("\n").optional();
        Ok(Part::sequence([gap.clone(), Part::choice(branches), gap]))
    }
}

/// Refuses what parameters cannot express, and returns the required keys.
fn check(schema: Value<'_>) -> Result<Vec<std::borrow::Cow<'_, str>>> {
    if schema.kind() == Kind::True {
        return Ok(Vec::new());
    }
    let refuse = |value: Value<'_>, what: &str| -> Error {
        value.error(ErrorKind::Unsupported, format!("{what} cannot be enforced on XML parameters"))
    };
    for value in schema.expect(Kind::Object)?.children() {
        let keyword = value.key().lossy_text();
        let is_known = KEYWORDS.contains(&&*keyword) || schema::is_annotation(&keyword);
        if !is_known || keyword == "type" && value.lossy_text() != "object" {
            return Err(refuse(value, &format!("this `{keyword}`")));
        }
    }
    let declared = |key: &Value<'_>| schema.field("properties")?.member(&key.lossy_text());
    match schema.list("required")?.into_iter().find(|key| declared(key).is_none()) {
        Some(key) => Err(refuse(key, "a required key that is not declared")),
        None => schema.texts("required"),
    }
}

/// The strings that formulas allow.
struct Strings<'a> {
    formulas: &'a Formulas,
    known: FxHashMap<(FormulaId, bool), Expr>,
}

impl Strings<'_> {
    /// Where a format is approximate, this errs on the narrow side if `narrow`, or else on the wide.
    fn of(&mut self, id: FormulaId, narrow: bool) -> Expr {
        if let Some(known) = self.known.get(&(id, narrow)) {
            return known.clone();
        }
        let formulas = self.formulas;
        let mut each =
            |ids: &[FormulaId], narrow| Vec::from_iter(ids.iter().map(|&id| self.of(id, narrow)));
        let expr = match formulas.get(id) {
            Formula::All(members) => Expr::and(each(members, narrow)),
            Formula::Any(members) => Expr::or(each(members, narrow)),
            Formula::One(members) => {
                one_and_none(&each(members, narrow), &each(members, !narrow)).0
            }
            Formula::Not(inner) => Expr::not(self.of(*inner, !narrow)),
            Formula::Quiet(inner) | Formula::Alias(inner) => self.of(*inner, narrow),
            Formula::Unknown if !narrow => Expr::nothing(),
            Formula::Types(types) if !types.contains(TypeSet::STRING) => Expr::nothing(),
            Formula::Strings(texts) => Expr::literals(texts.iter()),
            Formula::Pattern { inner, outer } => if narrow { inner } else { outer }.clone(),
            Formula::Length(count) => Expr::repeat(
                Expr::class(CharSet::any()),
                count.min,
                Some(count.max).filter(|&max| max != u32::MAX),
            ),
            _ => Expr::any_text(),
        };
        self.known.insert((id, narrow), expr.clone());
        expr
    }
}

/// The texts in exactly one branch, and those in none. Halving keeps the expressions shallow.
fn one_and_none(surely: &[Expr], possibly: &[Expr]) -> (Expr, Expr) {
    if surely.len() <= 1 {
        return (Expr::or(surely.to_vec()), Expr::not(Expr::or(possibly.to_vec())));
    }
    let half = surely.len() / 2;
    let left = one_and_none(&surely[..half], &possibly[..half]);
    let right = one_and_none(&surely[half..], &possibly[half..]);
    let one = [Expr::and([left.0, right.1.clone()]), Expr::and([left.1.clone(), right.0])];
    (Expr::or(one), Expr::and([left.1, right.1]))
}
