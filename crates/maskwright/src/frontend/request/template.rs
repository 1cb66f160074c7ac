//! Reads a text with placeholders, such as `<parameter=$key>$value</parameter>`.

use crate::base::document::Value;
use crate::base::error::{ErrorKind, Result};

/// Far longer than any model's markers. It bounds the tables that are built from one.
const MOST_BYTES: usize = 1024;

pub(crate) enum Segment {
    /// Not empty, and not beside another.
    Text(String),
    /// With its dollar sign.
    Placeholder(&'static str),
}

/// A text that is short enough to be a marker.
pub(crate) fn marker(source: Value<'_>) -> Result<String> {
    let text = source.exact_text()?;
    if text.len() > MOST_BYTES {
        let message = format!("a marker has at most {MOST_BYTES} bytes");
        return Err(source.error(ErrorKind::Limit, message));
    }
    Ok(text.into_owned())
}

/// `$$` stands for a dollar sign, and any other must start one of the `placeholders`.
pub(crate) fn read(source: Value<'_>, placeholders: &[&'static str]) -> Result<Vec<Segment>> {
    let template = marker(source)?;
    let (mut segments, mut text, mut rest) = (Vec::new(), String::new(), &*template);
    while let Some(dollar) = rest.find('$') {
        text += &rest[..dollar];
        rest = &rest[dollar..];
        if let Some(after) = rest.strip_prefix("$$") {
            text.push('$');
            rest = after;
            continue;
        }
        let Some(&placeholder) = placeholders.iter().find(|known| rest.starts_with(**known)) else {
            let word = rest[1..].split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
            let help =
                format!("it may hold {}, and `$$` for a dollar sign", placeholders.join(", "));
            let error = source.error(ErrorKind::Invalid, format!("`${word}` cannot stand here"));
            return Err(error.with_help(help));
        };
        segments.extend((!text.is_empty()).then(|| Segment::Text(std::mem::take(&mut text))));
        segments.push(Segment::Placeholder(placeholder));
        rest = &rest[placeholder.len()..];
    }
    text += rest;
    segments.extend((!text.is_empty()).then_some(Segment::Text(text)));
    Ok(segments)
}

/// The segments on either side of the first use of a placeholder.
pub(crate) fn split<'a>(
    segments: &'a [Segment],
    placeholder: &str,
) -> Option<(&'a [Segment], &'a [Segment])> {
    let is_it =
        |segment: &Segment| matches!(segment, Segment::Placeholder(own) if *own == placeholder);
    let index = segments.iter().position(is_it)?;
    Some((&segments[..index], &segments[index + 1..]))
}
