//! Reads a format's description, and refuses one under which free text could pass for a call.
//!
//! Version 1 has fewer fields, and no placeholders but a call's `$name` and `$arguments`.

use std::sync::Arc;

use super::phrase::{Phrase, Piece};
use super::{CallTemplate, Channel, Layout, ToolFormat};
use crate::base::document::Value;
use crate::base::error::{Error, ErrorKind, Result};
use crate::frontend::request::syntax;
use crate::frontend::request::template::{self, Segment};
use crate::recognizer::notation::syntax::Syntax;
use crate::{Thinking, ThinkingMode};

const FIELDS: [&str; 6] = ["version", "triggers", "open", "call", "separator", "close"];
const LATER_FIELDS: [&str; 8] = [
    "parallel",
    "id_length",
    "first_index",
    "arguments",
    "key_order",
    "thought",
    "text",
    "preamble",
];
const MOST_ID_LENGTH: u32 = 64;

#[derive(Clone, Copy, PartialEq)]
enum Version {
    One,
    Two,
}

pub(super) fn format(source: Value<'_>) -> Result<ToolFormat> {
    let call = source.required("call")?;
    let version = version(source)?;
    let syntax = source.field("arguments").map_or(Ok(Syntax::Json), syntax::read)?;
    let calls = call.alternatives()?.into_iter().map(|call| version.call(call, &syntax));
    let mut layout = Layout {
        json: source.compact()?,
        reserved: source
            .list("triggers")?
            .into_iter()
            .map(template::marker)
            .collect::<Result<_>>()?,
        open: version.phrases(source, "open")?,
        calls: calls.collect::<Result<_>>()?,
        separator: version.phrases(source, "separator")?,
        close: version.phrases(source, "close")?,
        is_parallel: source.flag("parallel")?.unwrap_or(true),
        id_length: source.field("id_length").map(id_length).transpose()?,
        first_index: source.field("first_index").map_or(Ok(0), Value::count)?,
        syntax,
        takes_any_order: source.field("key_order").map_or(Ok(false), takes_any_order)?,
        thought: source.field("thought").map(thought).transpose()?,
        text: channel(source.field("text"))?,
        preamble: source.field("preamble").map(|field| channel(Some(field))).transpose()?,
    };
    let closers = layout.preamble.iter().chain([&layout.text]).flat_map(|channel| &channel.close);
    layout.reserved.extend(closers.filter_map(Phrase::landmark).map(str::to_owned));
    layout.reserved.retain(|marker| !marker.is_empty());
    check_triggers(&layout).map_err(|error| source.blame(error))?;
    Ok(ToolFormat(Arc::new(layout)))
}

fn version(source: Value<'_>) -> Result<Version> {
    source.only(&[&FIELDS[..], &LATER_FIELDS].concat())?;
    let version = match source.field("version") {
        Some(version) if version.count() == Ok(2) => return Ok(Version::Two),
        Some(version) if version.count() != Ok(1) => return Err(version.mismatch("version 1 or 2")),
        _ => Version::One,
    };
    match LATER_FIELDS.iter().find_map(|name| source.field(name)) {
        Some(later) => Err(invalid(later.key(), "this field is from version 2 of a tool format")
            .with_help("add `\"version\": 2`")),
        None => Ok(version),
    }
}

impl Version {
    /// The alternatives in a field, or only the empty phrase if it is absent.
    fn phrases(self, parent: Value<'_>, name: &str) -> Result<Vec<Phrase>> {
        // In version 1, an empty list of openings stands for none.
        let is_given =
            |field: &Value<'_>| field.as_text().is_some() || field.compact() != Ok("[]".into());
        let Some(field) = parent.field(name).filter(is_given) else {
            return Ok(vec![Phrase::default()]);
        };
        let read = |source| match self {
            Self::One => Ok(Phrase::text(&template::marker(source)?)),
            Self::Two => phrase(source, &template::read(source, &["$space"])?),
        };
        field.alternatives()?.into_iter().map(read).collect()
    }

    fn call(self, source: Value<'_>, syntax: &Syntax) -> Result<CallTemplate> {
        let unnamed = || invalid(source, "a call needs `$name`, then some text, then `$arguments`");
        if self == Self::One {
            let text = template::marker(source)?;
            let (before, rest) = text.split_once("$name").ok_or_else(unnamed)?;
            let around = rest.split_once("$arguments").filter(|(between, _)| !between.is_empty());
            let (between, after) = around.ok_or_else(unnamed)?;
            let head = [Piece::Text(before.into()), Piece::Name, Piece::Text(between.into())];
            return Ok(CallTemplate {
                head: head.into_iter().collect(),
                tail: Phrase::text(after),
            });
        }
        let segments = template::read(source, &["$name", "$arguments", "$id", "$index", "$space"])?;
        let (head, tail) = template::split(&segments, "$arguments").ok_or_else(unnamed)?;
        let (head, tail) = (phrase(source, head)?, phrase(source, tail)?);
        if !head.pieces().contains(&Piece::Name) {
            return Err(unnamed());
        }
        if !syntax.has_brackets() && tail.landmark().is_none() {
            let message = "these arguments have no closing bracket, so some text must follow them";
            return Err(invalid(source, message));
        }
        Ok(CallTemplate { head, tail })
    }
}

fn phrase(source: Value<'_>, segments: &[Segment]) -> Result<Phrase> {
    let piece = |segment: &Segment| match segment {
        Segment::Text(text) => Ok(Piece::Text(text.clone())),
        Segment::Placeholder("$name") => Ok(Piece::Name),
        Segment::Placeholder("$id") => Ok(Piece::Id),
        Segment::Placeholder("$index") => Ok(Piece::Index),
        Segment::Placeholder("$space") => Ok(Piece::Space),
        Segment::Placeholder(other) => Err(invalid(source, &format!("`{other}` stands twice"))),
    };
    segments.iter().map(piece).collect()
}

fn takes_any_order(source: Value<'_>) -> Result<bool> {
    if source.exact_text()? == "any" { Ok(true) } else { Err(source.mismatch("\"any\"")) }
}

fn id_length(source: Value<'_>) -> Result<u32> {
    let length = Some(source.count()?).filter(|length| (1..=MOST_ID_LENGTH).contains(length));
    length.ok_or_else(|| source.mismatch(&format!("a length from 1 to {MOST_ID_LENGTH}")))
}

fn thought(source: Value<'_>) -> Result<Thinking> {
    source.only(&["open", "close", "opened"])?;
    let marker = |name| {
        let field = source.required(name)?;
        let marker = Some(template::marker(field)?).filter(|marker| !marker.is_empty());
        marker.ok_or_else(|| invalid(field, "a marker cannot be empty"))
    };
    let mode = match source.flag("opened")? {
        Some(true) => ThinkingMode::Opened,
        _ => ThinkingMode::Optional,
    };
    Ok(Thinking::default().markers(marker("open")?, marker("close")?).mode(mode))
}

fn channel(source: Option<Value<'_>>) -> Result<Channel> {
    let Some(source) = source else {
        return Ok(Channel { open: vec![Phrase::default()], close: vec![Phrase::default()] });
    };
    source.only(&["open", "close"])?;
    let phrases = |name| Version::Two.phrases(source, name);
    Ok(Channel { open: phrases("open")?, close: phrases("close")? })
}

/// Wherever calls could start in free text, the way into them must hold a reserved marker.
fn check_triggers(layout: &Layout) -> Result<()> {
    let mut leads = layout.after_preamble();
    let mut channels = layout.preamble.iter().chain([&layout.text]);
    leads.extend(channels.any(Channel::may_be_bare).then(Phrase::default));
    for lead in &leads {
        for opening in layout.heads().map(|head| lead.then(head.pieces())) {
            let is_reserved = |text: &str| layout.reserved.iter().any(|own| text.contains(own));
            if !opening.texts().any(is_reserved) {
                let text = opening.texts().next().unwrap_or_default();
                let message = format!("calls may start with {text:?}, which has no trigger");
                let help = "list a marker of it under `triggers`, which free text cannot hold";
                return Err(Error::new(ErrorKind::Invalid, message).with_help(help));
            }
        }
    }
    Ok(())
}

fn invalid(source: Value<'_>, message: &str) -> Error {
    source.error(ErrorKind::Invalid, message)
}
