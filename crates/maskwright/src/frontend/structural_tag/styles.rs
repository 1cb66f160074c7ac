//! A `json_schema` node: a schema's values in one of XGrammar's styles, which `styles.json` describes.

use std::sync::LazyLock;

use super::Reader;
use crate::base::document::{Document, Kind, Value};
use crate::base::error::{ErrorKind, Result};
use crate::frontend::builder::part::Part;
use crate::frontend::request::syntax;
use crate::frontend::request::written::Draft;
use crate::recognizer::notation::Notation;
use crate::recognizer::notation::syntax::{Description, Syntax};
use crate::{JsonSchemaOptions, KeyOrder, Limits, Whitespace};

/// A table is built for each byte of the excluded strings.
const MOST_EXCLUDED_BYTES: usize = 1024;

static STYLES: LazyLock<Vec<(String, Syntax)>> = LazyLock::new(|| {
    let document = Document::parse(0, "", include_str!("styles.json"), &Limits::default());
    let read = |value: Value<'_>| Ok((value.key().lossy_text().into(), syntax::read(value)?));
    let styles = document.and_then(|document| document.root().children().map(read).collect());
    styles.expect("the styles are well-formed")
});

impl<'a> Reader<'a> {
    /// `default_style` is for a node that names none.
    pub(super) fn styled(&mut self, node: Value<'a>, default_style: &str) -> Result<Part> {
        let name = node.field("style").map_or(Ok(default_style.into()), Value::exact_text)?;
        let Some((_, syntax)) = STYLES.iter().find(|style| style.0 == name) else {
            return Err(node
                .required("style")?
                .unknown("style", STYLES.iter().map(|style| &*style.0)));
        };
        let (options, excluded) = (&self.options_of(node)?, excluded(node, syntax)?);
        // The JSON machine's own bound allows one line break in a run, and XGrammar's any number.
        let may_break_twice = node.field("max_whitespace_cnt").is_some()
            && options.whitespace == Whitespace::Bounded
            && options.max_whitespace > 1;
        if *syntax == Syntax::Json && excluded.is_empty() && !may_break_twice {
            return self.schema(node, "json_schema", options);
        }

        let source = node.member("json_schema").map_or_else(|| node.required("json_schema"), Ok)?;
        let schema = match source.kind() {
            Kind::Null => "true".into(),
            _ => source.as_text().unwrap_or(source.node().text.into()),
        };
        let compile = |is_lone_value: bool| {
            let (syntax, excluded) = (syntax.clone(), excluded.clone());
            let notation = Notation::shared(Description { syntax, excluded, is_lone_value });
            let compiled = Draft::new(&schema, options).and_then(|mut draft| {
                if !is_lone_value {
                    draft.require_object();
                }
                draft.compile(&notation, options)
            });
            (notation, compiled)
        };
        // Tags are an object's members. A schema that takes no object is one value with no tags.
        let (notation, compiled) = match compile(syntax.has_brackets()) {
            (_, Err(error)) if error.kind() == ErrorKind::Unsatisfiable => compile(true),
            members => members,
        };
        self.builder.embed_written_at("", source, compiled, &notation, options)
    }

    fn options_of(&self, node: Value<'a>) -> Result<JsonSchemaOptions> {
        let mut options = self.options.clone();
        if node.flag("any_order")? == Some(true) {
            options = options.key_order(KeyOrder::Any);
        }
        Ok(match node.field("max_whitespace_cnt").map(Value::count).transpose()? {
            Some(0) => options.whitespace(Whitespace::Compact),
            Some(most) => options.whitespace(Whitespace::Bounded).max_whitespace(most as usize),
            None => options,
        })
    }
}

fn excluded(node: Value<'_>, syntax: &Syntax) -> Result<Vec<Box<str>>> {
    let (mut excluded, mut bytes) = (Vec::new(), 0);
    for source in node.list("excludes")? {
        let text = source.exact_text()?;
        bytes += text.len();
        if text.is_empty() {
            return Err(source.error(ErrorKind::Invalid, "an excluded string cannot be empty"));
        }
        if bytes > MOST_EXCLUDED_BYTES {
            let message =
                format!("a schema's excluded strings have at most {MOST_EXCLUDED_BYTES} bytes");
            return Err(source.error(ErrorKind::Limit, message));
        }
        // A string is watched only between its escapes.
        if text.contains(['\\', '"']) && !matches!(syntax, Syntax::Dictionary { .. }) {
            let message = "a quote or a backslash cannot be excluded where strings have escapes";
            return Err(source.error(ErrorKind::Unsupported, message));
        }
        excluded.push(text.into());
    }
    Ok(excluded)
}
