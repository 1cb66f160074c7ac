//! Reads a model's `response_template`, with which `transformers` parses its replies.
//!
//! That only says where each part of a reply starts and ends. It is enough for the thought, the
//! text, and calls in JSON. For tags it leaves out whatever its parser can skip, such as
//! `</function>`, so a model held to it would write a format that it never saw.

use regex_syntax::hir::{Hir, HirKind};
use serde_json::{Value, json};

use super::frame::Markers;
use super::text::{ARGUMENTS, NAME, SPACE, first_marker, fixed_start, is_fixed, with_placeholders};
use super::{Doubt, Outcome};

pub(super) fn thought(template: &Value) -> Option<Markers> {
    let names = ["thinking", "reasoning_content", "reasoning"];
    markers(names.iter().find_map(|name| template["fields"].get(name))?)
}

pub(super) fn text(template: &Value) -> Option<Markers> {
    markers(&template["fields"]["content"])
}

fn markers(field: &Value) -> Option<Markers> {
    let fixed =
        |side| Some(anchor(field, side, None)?.replace(SPACE, "")).filter(|it| is_fixed(it));
    Some(Markers { open: fixed("open")?, close: fixed("close")? }).filter(|it| !it.open.is_empty())
}

/// The fields of a tool format that say how calls are written.
pub(super) fn calls(template: &Value) -> Outcome<Value> {
    let field = &template["fields"]["tool_calls"];
    let doubt = |reason: &str| Doubt(format!("the response template {reason}"));
    if field["content"] != "json" {
        return Err(doubt("has no calls in JSON"));
    }
    let (name, arguments) =
        sources(field).ok_or_else(|| doubt("does not give names and arguments"))?;
    let anchors = anchor(field, "open", Some(name)).zip(anchor(field, "close", None));
    let (open, close) =
        anchors.ok_or_else(|| doubt("has a pattern that stands for no one text"))?;
    let trigger = first_marker(&open).unwrap_or(fixed_start(&open));

    let is_list = field["transform_each"] == true;
    let call = if open.contains(NAME) && arguments == "content" {
        ARGUMENTS.to_owned()
    } else {
        // The keys of a list's item stand alone, and those of a single call under `content`.
        let key = |source: &str| {
            let key = if is_list { source } else { source.strip_prefix("content.")? };
            (!key.contains('.')).then(|| Value::from(key))
        };
        let keys = key(name).zip(key(arguments));
        let (name, arguments) = keys.ok_or_else(|| doubt("nests a call in an unknown way"))?;
        format!("{{{name}: \"{NAME}\", {arguments}: {ARGUMENTS}}}")
    };
    let text = |parts: &[&str]| with_placeholders(&parts.concat());
    let mut format = match is_list {
        true => json!({
            "open": text(&[&open, SPACE, "[", SPACE]),
            "call": text(&[&call]),
            "separator": text(&[",", SPACE]),
            "close": text(&[SPACE, "]", SPACE, &close]),
        }),
        false => json!({
            "call": text(&[&open, SPACE, &call, SPACE, &close]),
            "separator": text(&[SPACE]),
            "parallel": field["repeats"] == true,
        }),
    };
    format["triggers"] = json!([text(&[trigger])]);
    if let Some(quote) = field["content_args"]["string_delims"][0][0].as_str() {
        format["arguments"] = json!({"syntax": "dictionary", "quote": quote});
    }
    Ok(format)
}

/// Where the `transform` takes a call's name and its arguments from.
fn sources(field: &Value) -> Option<(&str, &str)> {
    fn source(placeholder: &Value) -> Option<&str> {
        placeholder.as_str()?.strip_prefix('{')?.strip_suffix('}')
    }
    let function = &field["transform"]["function"];
    if source(function) == Some("content") {
        return Some(("content.name", "content.arguments"));
    }
    source(&function["name"]).zip(source(&function["arguments"]))
}

/// The text at one side of a field. In a pattern, the group called `name` stands for the name.
fn anchor(field: &Value, side: &str, name: Option<&str>) -> Option<String> {
    if let Some(text) = field[side].as_str().or(field[side][0].as_str()) {
        return Some(text.into());
    }
    plainest_match(&regex_syntax::parse(field[format!("{side}_pattern")].as_str()?).ok()?, name)
}

fn plainest_match(pattern: &Hir, name: Option<&str>) -> Option<String> {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => Some(String::new()),
        HirKind::Literal(literal) => String::from_utf8(literal.0.to_vec()).ok(),
        HirKind::Capture(group) if name.is_some() && group.name.as_deref() == name => {
            Some(NAME.into())
        }
        HirKind::Capture(group) => plainest_match(&group.sub, name),
        HirKind::Concat(parts) => parts.iter().map(|part| plainest_match(part, name)).collect(),
        HirKind::Alternation(options) => {
            options.iter().filter_map(|one| plainest_match(one, name)).find(|it| !it.is_empty())
        }
        HirKind::Repetition(repeated) if repeated.min == 0 => {
            let is_space = regex_syntax::parse(r"\s").is_ok_and(|space| space == *repeated.sub);
            let literal = plainest_match(&repeated.sub, name);
            match literal {
                _ if is_space => Some(SPACE.into()),
                Some(text) if text.trim().is_empty() => Some(SPACE.into()),
                Some(_) => Some(String::new()),
                // Such as `.*?`, which hides something that the model writes.
                None => None,
            }
        }
        HirKind::Repetition(_) | HirKind::Class(_) => None,
    }
}
