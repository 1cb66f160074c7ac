//! An object written as XML-like parameters: a string as raw text, any other value as JSON.
//!
//! Only declared parameters are written, in the schema's order. A keyword that ties parameters
//! together is refused.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustc_hash::FxHashMap;

use super::Reader;
use crate::JsonSchemaOptions;
use crate::base::document::{Kind, Value};
use crate::base::error::{Error, ErrorKind, Result};
use crate::frontend::builder::free_text::FreeText;
use crate::frontend::builder::part::Part;
use crate::frontend::json_schema;
use crate::language::formula::{Formula, FormulaId, Formulas, TypeSet};
use crate::language::{CharSet, Expr};

/// A parameter is `open`, its key, one of the two middles, its value, and `close`.
struct Style {
    name: &'static str,
    open: &'static str,
    before_string: &'static str,
    before_json: &'static str,
    close: &'static str,
    /// What may stand on either side of a value, without being part of it.
    padding: Option<&'static str>,
}

const STYLES: [Style; 5] = [
    Style {
        name: "qwen_xml",
        open: "<parameter=",
        before_string: ">",
        before_json: ">",
        close: "</parameter>",
        padding: Some("\n"),
    },
    Style {
        name: "minimax_xml",
        open: "<parameter name=\"",
        before_string: "\">",
        before_json: "\">",
        close: "</parameter>",
        padding: None,
    },
    Style {
        name: "glm_xml",
        open: "<arg_key>",
        before_string: "</arg_key><arg_value>",
        before_json: "</arg_key><arg_value>",
        close: "</arg_value>",
        padding: None,
    },
    Style {
        name: "deepseek_xml",
        open: "<｜DSML｜parameter name=\"",
        before_string: "\" string=\"true\">",
        before_json: "\" string=\"false\">",
        close: "</｜DSML｜parameter>",
        padding: None,
    },
    Style {
        name: "deepseek_v4_1_xml",
        open: "<｜DSML｜ parameter name=\"",
        before_string: "\" string=\"true\">",
        before_json: "\" string=\"false\">",
        close: "</｜DSML｜ parameter>",
        padding: None,
    },
];
const KEYWORDS: [&str; 5] = ["type", "properties", "required", "additionalProperties", "$schema"];
/// The name under which a parameter refers to the whole schema.
const WHOLE: &str = "urn:maskwright:parameters";

impl Style {
    fn parameter(&self, key: Part, value: Part) -> Part {
        Part::sequence([gap(), Part::marker(self.open), key, value, Part::marker(self.close)])
    }

    fn padded(&self, middle: &str, value: Part) -> Part {
        let padding = Part::text(self.padding.unwrap_or_default()).optional();
        Part::sequence([Part::marker(middle), padding.clone(), value, padding])
    }

    /// The strings that would be read back as some other string.
    fn unwritable(&self) -> Expr {
        let (any, padding) = (Expr::any_text, Expr::literals(self.padding));
        Expr::or([
            Expr::concat([any(), Expr::literal(self.close), any()]),
            Expr::concat([padding.clone(), any()]),
            Expr::concat([any(), padding]),
        ])
    }
}

fn gap() -> Part {
    Part::text("\n").optional()
}

impl<'a> Reader<'a> {
    pub(super) fn parameters(
        &mut self,
        style: &str,
        node: Value<'a>,
        options: &JsonSchemaOptions,
    ) -> Result<Part> {
        let Some(style) = STYLES.iter().find(|known| known.name == style) else {
            return Err(node
                .required("style")?
                .unknown("style", STYLES.iter().map(|known| known.name)));
        };
        let schema = node.required("json_schema")?;
        let Some(properties) = schema.field("properties") else {
            check(schema)?;
            if schema.field("additionalProperties").is_some_and(|rest| rest.kind() != Kind::True) {
                return Ok(gap());
            }
            let key =
                CharSet::from_ranges([('-', '.'), ('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')]);
            let any = style
                .parameter(Part::class(key).repeat(1, None), self.value(style, "true", options)?);
            return Ok(Part::sequence([any.star(), gap()]));
        };
        // Each parameter reads the whole schema again.
        let count = properties.expect(Kind::Object)?.children().count();
        self.builder.work.spend_ticks(count.saturating_mul(schema.node().text.len()) / 8)?;
        let (required, mut parts) = (check(schema)?, Vec::new());
        let options = options.clone().resource(WHOLE, schema.node().text);
        for property in properties.children() {
            let key = property.key().exact_text()?;
            let segment = key.replace('~', "~0").replace('/', "~1");
            let segment = utf8_percent_encode(&segment, NON_ALPHANUMERIC);
            let value = self.value(
                style,
                &format!(r#"{{"$ref": "{WHOLE}#/properties/{segment}"}}"#),
                &options,
            );
            let value =
                value.map_err(|error| property.blame(error.without_pointer().without_span()))?;
            let parameter = style.parameter(Part::text(&key), value);
            parts.push(if required.contains(&key) { parameter } else { parameter.optional() });
        }
        Ok(Part::sequence(parts.into_iter().chain([gap()])))
    }

    /// A value of `schema`, from the end of its key on.
    fn value(&mut self, style: &Style, schema: &str, options: &JsonSchemaOptions) -> Result<Part> {
        let lowered = json_schema::lower(schema, options)?;
        self.builder.work.spend(lowered.work)?;
        let strings = Strings { formulas: &lowered.formulas, known: FxHashMap::default() }
            .of(lowered.root, true);
        self.builder.warnings.extend(lowered.warnings);
        let mut branches = vec![if strings.is_any_text() {
            let text = FreeText { excluded: &[style.close], ..FreeText::default() };
            Part::sequence([Part::marker(style.before_string), self.builder.free_text("", text)?])
        } else {
            let writable = Expr::and([strings, Expr::not(style.unwritable())]);
            style.padded(style.before_string, self.builder.regex("", &writable)?)
        }];
        let others = format!(r#"{{"allOf": [{schema}], "not": {{"type": "string"}}}}"#);
        match json_schema::compile(&others, options) {
            Err(error) if error.kind() == ErrorKind::Unsatisfiable => {}
            json => {
                let json = json?;
                self.builder.charge_for(&json, others.len())?;
                branches.push(style.padded(style.before_json, self.builder.embed("", &json)?));
            }
        }
        Ok(Part::choice(branches))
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
        let is_known = KEYWORDS.contains(&&*keyword) || json_schema::is_annotation(&keyword);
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
