//! Reads how arguments are written: the `arguments` of a tool format, or a structural tag's style.

use super::template::{self, Segment};
use crate::base::document::{Kind, Value};
use crate::base::error::{Error, ErrorKind, Result};
use crate::language::formula::TypeSet;
use crate::recognizer::notation::syntax::{Form, Piece, Syntax, Tags};

const SYNTAXES: [&str; 4] = ["json", "python", "dictionary", "tags"];
const TYPE_NAMES: [&str; 7] = ["string", "number", "boolean", "null", "array", "object", "other"];
/// More forms than any model has. Each is a thread while a tag is read.
const MOST_FORMS: usize = 12;

pub(crate) fn read(source: Value<'_>) -> Result<Syntax> {
    let is_name = source.kind() == Kind::String;
    let name = if is_name { source } else { source.required("syntax")? };
    let syntax = match &*name.exact_text()? {
        "json" => Syntax::Json,
        "python" => Syntax::Python,
        "dictionary" => {
            let quote = source.only(&["syntax", "quote"])?.required("quote")?;
            let text = template::marker(quote)?;
            if text.is_empty() {
                return Err(invalid(quote, "a quote cannot be empty"));
            }
            return Ok(Syntax::Dictionary { quote: text.into() });
        }
        "tags" => return tags(source).map(Syntax::Tags),
        _ => return Err(name.unknown("syntax", SYNTAXES.into_iter())),
    };
    if !is_name {
        source.only(&["syntax"])?;
    }
    Ok(syntax)
}

fn tags(source: Value<'_>) -> Result<Tags> {
    source.only(&["syntax", "parameter", "item", "separator", "values"])?;
    let (mut before_key, mut members) = (None, Vec::new());
    for (types, written) in templates_by_type(source.required("parameter")?)? {
        let segments = template::read(written, &["$key", "$value", "$space", "$padding"])?;
        let Some((opener, rest @ [Segment::Text(_), ..])) = template::split(&segments, "$key")
        else {
            return Err(invalid(written, "a parameter needs `$key`, some text, then `$value`"));
        };
        let opener = pieces(written, opener, &["$space"])?;
        if *before_key.get_or_insert_with(|| opener.clone()) != opener {
            return Err(invalid(written, "all parameters must have the same text before `$key`"));
        }
        members.push(form(written, types, rest)?);
    }

    let mut items = Vec::new();
    for (types, written) in source.field("item").map_or(Ok(Vec::new()), templates_by_type)? {
        let segments = template::read(written, &["$value", "$space", "$padding"])?;
        items.push(form(written, types, &segments)?);
    }
    // Were a nested value to start with nothing, it could nest without end before its first byte.
    let before_key = before_key.unwrap_or_default();
    let has_text = |opener: &[Piece]| opener.iter().any(is_text);
    let all_open = has_text(&before_key) && items.iter().all(|item| has_text(&item.before_value));
    if !items.is_empty() && !all_open {
        return Err(invalid(source, "nested parameters and items must start with some text"));
    }

    let separator = match source.field("separator") {
        Some(written) => pieces(written, &template::read(written, &["$space"])?, &["$space"])?,
        None => Vec::new(),
    };
    let takes_python = match source.field("values") {
        Some(values) if values.lossy_text() == "python" => true,
        Some(values) if values.lossy_text() != "json" => {
            return Err(values.unknown("kind of values", ["json", "python"].into_iter()));
        }
        _ => false,
    };
    Ok(Tags { before_key, members, items, separator, takes_python })
}

/// Each template with the types that it is for, which between them are all types.
fn templates_by_type(source: Value<'_>) -> Result<Vec<(TypeSet, Value<'_>)>> {
    let mut templates = Vec::new();
    if source.kind() == Kind::Object {
        source.only(&TYPE_NAMES)?;
        let named = source.children().map(|field| named_type(&field.key().lossy_text()));
        let others = !named.fold(TypeSet::NONE, |all, types| all | types);
        if source.field("other").is_none() && !others.is_empty() {
            let error = invalid(source, "some types of value have no template");
            return Err(error.with_help("give one for them under `other`"));
        }
        for field in source.children() {
            let name = field.key().lossy_text();
            let types = if name == "other" { others } else { named_type(&name) };
            templates.extend(field.alternatives()?.into_iter().map(|written| (types, written)));
        }
    } else {
        templates.extend(source.alternatives()?.into_iter().map(|written| (TypeSet::ALL, written)));
    }
    if templates.len() > MOST_FORMS {
        return Err(source.error(ErrorKind::Limit, format!("give at most {MOST_FORMS} templates")));
    }
    Ok(templates)
}

fn named_type(name: &str) -> TypeSet {
    match name {
        "string" => TypeSet::STRING,
        "number" => TypeSet::NUMBER,
        "boolean" => TypeSet::TRUE | TypeSet::FALSE,
        "null" => TypeSet::NULL,
        "array" => TypeSet::ARRAY,
        "object" => TypeSet::OBJECT,
        _ => TypeSet::NONE,
    }
}

fn form(written: Value<'_>, types: TypeSet, segments: &[Segment]) -> Result<Form> {
    let Some((before, after)) = template::split(segments, "$value") else {
        return Err(invalid(written, "`$value` is missing"));
    };
    let before_value = pieces(written, before, &["$space", "$padding"])?;
    let after_value = pieces(written, after, &["$space", "$padding", "$key"])?;
    if !after_value.iter().rfind(|piece| **piece != Piece::Space).is_some_and(is_text) {
        return Err(invalid(written, "some text must close the value"));
    }
    let beside_value = [before_value.last(), after_value.first()];
    if types.contains(TypeSet::STRING) && beside_value.contains(&Some(&Piece::Space)) {
        let error = invalid(written, "`$space` beside a raw string would be part of it");
        return Err(error.with_help("use `$padding`, or give strings a template of their own"));
    }
    Ok(Form { types, before_value, after_value })
}

fn pieces(written: Value<'_>, segments: &[Segment], allowed: &[&str]) -> Result<Vec<Piece>> {
    let piece = |segment: &Segment| match segment {
        Segment::Text(text) => Ok(Piece::Text(text.as_str().into())),
        Segment::Placeholder(name) if !allowed.contains(name) => {
            Err(invalid(written, &format!("`{name}` is out of place")))
        }
        Segment::Placeholder("$space") => Ok(Piece::Space),
        Segment::Placeholder("$padding") => Ok(Piece::Padding),
        Segment::Placeholder(_) => Ok(Piece::Key),
    };
    segments.iter().map(piece).collect()
}

fn is_text(piece: &Piece) -> bool {
    matches!(piece, Piece::Text(_))
}

fn invalid(source: Value<'_>, message: &str) -> Error {
    source.error(ErrorKind::Invalid, message)
}
