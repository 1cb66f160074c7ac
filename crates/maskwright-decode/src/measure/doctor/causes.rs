//! Turns an alarm and what the model wanted there into a cause and a remedy.
//!
//! The cause is read from what the grammar allows at the place, and not from its source, so it is
//! found behind any reference, combinator or front end.

use super::probe::{Probe, Wanted};
use super::{AdviceKind, Place, Remedy};
use crate::Result;
use crate::measure::reading::{Reader, Role};
use crate::measure::report::quoted;
use crate::pointer::{escape, unescape};
use crate::scanner::State;

/// A string that can only be one of this many is taken for an enum.
const LARGEST_ENUM: usize = 64;
/// The work of listing an enum, in bytes tried.
const ENUM_BYTES: usize = 4096;
/// A string that can start in this many ways is taken for free text.
const FREE_TEXT_BYTES: usize = 80;
/// Text of this many words where a value should start is taken for a preamble.
const PREAMBLE_WORDS: usize = 4;
/// The keys that a model writes when it repeats a schema instead of following it.
const SCHEMA_KEYS: [&str; 5] =
    ["$schema", "additionalProperties", "properties", "required", "type"];
const RANGE_KEYWORDS: [&str; 8] = [
    "pattern",
    "format",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
];
/// How many of the texts that the model wants are named.
const LISTED: usize = 2;
const ANSWER_ALONE: Remedy = Remedy::Instruct("Reply with the answer alone, without Markdown.");

pub(super) struct Cause {
    pub kind: AdviceKind,
    pub message: String,
    pub remedy: Option<Remedy>,
}

fn cause(kind: AdviceKind, remedy: impl Into<Option<Remedy>>, message: impl Into<String>) -> Cause {
    Cause { kind, message: message.into(), remedy: remedy.into() }
}

/// `probe` is one that found the likeliest of the `wanted` texts.
pub(super) fn explain(place: &Place, probe: &Probe<'_>, wanted: &[Wanted]) -> Result<Cause> {
    let (written, wants) = (String::from_utf8_lossy(&probe.written), listed(wanted));
    let name = match (place.place.as_str(), probe.charge.at.is_in_json()) {
        ("", true) => "the top level",
        ("", false) => "one point",
        (place, _) => place,
    };
    let is_first = probe.charge.offset == 0;
    let is_preamble = written.split_whitespace().count() >= PREAMBLE_WORDS
        || place.role == Role::Opening && !written.trim_start().starts_with(['{', '[']);
    Ok(match place.role {
        Role::Budget if probe.reading.is_looping(probe.charge.offset) => cause(
            AdviceKind::Loop,
            None,
            "The model repeats itself until the token limit stops it, and a higher limit will not \
             help. Bound what repeats with `maxItems`, `uniqueItems` or `maxLength`.",
        ),
        Role::Budget => cause(
            AdviceKind::Budget,
            Remedy::MoreTokens,
            "The token budget makes the model finish early. Raise `--max-tokens`.",
        ),
        _ if written.is_empty() => cause(
            AdviceKind::Fewer,
            None,
            format!("At {name} the model wants to stop, but the grammar requires more."),
        ),
        _ if is_first && written.trim_start().starts_with("```") => cause(
            AdviceKind::Fence,
            ANSWER_ALONE,
            format!(
                "The model wants to open with a code fence, {wants}. Ask for the answer without \
                 Markdown, or show it an example."
            ),
        ),
        _ if is_first && is_preamble => cause(
            AdviceKind::Preamble,
            Remedy::Think,
            format!(
                "The model wants to start with {wants}. Give it room with `--think`, or ask for \
                 the answer alone."
            ),
        ),
        Role::Ending => cause(
            AdviceKind::Epilogue,
            ANSWER_ALONE,
            format!(
                "After its answer the model wants to go on with {wants}. The answer is whole by \
                 then; ask for it alone, or add a field for comments."
            ),
        ),
        Role::Layout => cause(
            AdviceKind::Layout,
            Remedy::SetOption("whitespace", "any"),
            format!(
                "The model wants whitespace that is not allowed, as in {}. Loosen `--whitespace`.",
                quoted(&written)
            ),
        ),
        Role::Key => explain_key(place, probe, &wants)?,
        Role::Value if probe.charge.at.is_in_json() => explain_value(probe, name, wanted)?,
        Role::Value => cause(
            AdviceKind::Value,
            None,
            format!("At {name} the model wants {wants}, which the grammar refuses."),
        ),
        _ => explain_punctuation(place, probe, name, &wants)?,
    })
}

fn explain_punctuation(place: &Place, probe: &Probe<'_>, name: &str, wants: &str) -> Result<Cause> {
    let charge = probe.charge;
    let wishing = |kind, remedy: Option<Remedy>, wish: &str| {
        cause(kind, remedy, format!("At {name} the model wants {wish}"))
    };
    Ok(match charge.refused.filter(|_| place.role == Role::Punctuation) {
        Some(b',') if charge.at.scanner.is_in_object() => {
            let wish = format!(
                "to add {wants}, but the object may have no more keys. Add it to `properties`."
            );
            let declared = explain_declared_key(probe, &place.place, wants)?;
            declared.unwrap_or_else(|| wishing(AdviceKind::More, None, &wish))
        }
        Some(b',') => wishing(
            AdviceKind::More,
            Some(Remedy::RemoveKeywords(&["maxItems"])),
            "more items than the array may have. Raise `maxItems`.",
        ),
        Some(b'}') => {
            let missing = probe.reading.next_key(charge.offset, &place.place);
            let key = missing.and_then(|pointer| pointer.rsplit('/').next());
            let remedy = key.map(|key| Remedy::MakeOptional(unescape(key)));
            let wish = format!(
                "to close the object, but {} is required. Make it optional, or ask for it in the prompt.",
                missing.unwrap_or("more")
            );
            wishing(AdviceKind::Fewer, remedy, &wish)
        }
        Some(b']') => wishing(
            AdviceKind::Fewer,
            Some(Remedy::RemoveKeywords(&["minItems"])),
            "fewer items than the array must have. Lower `minItems`.",
        ),
        _ => {
            let written = quoted(&String::from_utf8_lossy(&probe.written));
            let wish = format!(
                "{written}, where the grammar fixes other text. Show it the form in the prompt."
            );
            wishing(AdviceKind::Syntax, None, &wish)
        }
    })
}

/// The cause, if the key that the model wants is one that `object` has or could have had.
fn explain_declared_key(probe: &Probe<'_>, object: &str, wants: &str) -> Result<Option<Cause>> {
    let (reading, key) = (probe.reading, probe.text());
    let member = format!("{object}/{}", escape(&key));
    let ends = reading.keys.iter().filter(|(.., other)| *other == member).map(|(end, ..)| *end);
    let ends = Vec::from_iter(ends);
    if !ends.is_empty() && ends.iter().all(|&end| end <= probe.charge.offset) {
        let message =
            format!("The model wants to write {member} a second time, which the mask prevents.");
        return Ok(Some(cause(AdviceKind::Syntax, None, message)));
    }
    let is_declared = !ends.is_empty() || reading.allows_key(object, &key)?;
    let message = format!(
        "The model wants the key {wants} out of its turn. Reorder `properties`, or pass \
         `--key-order any`."
    );
    let remedy = Remedy::SetOption("key_order", "any");
    Ok(is_declared.then(|| cause(AdviceKind::KeyOrder, remedy, message)))
}

fn explain_key(place: &Place, probe: &Probe<'_>, wants: &str) -> Result<Cause> {
    let (object, key) = place.place.rsplit_once('/').unwrap_or_default();
    if let Some(cause) = explain_declared_key(probe, object, wants)? {
        return Ok(cause);
    }
    let (remedy, help) = if SCHEMA_KEYS.contains(&&*probe.text()) {
        let help = "If the prompt shows the schema, the model may be copying it: pass \
                    `--hide-grammar`, and name the keys in words.";
        (Remedy::HideGrammar, help)
    } else {
        (Remedy::RenameKey(probe.text()), "Rename the key, or name it in the prompt.")
    };
    let message =
        format!("At {} the model wants the key {wants}, not {}. {help}", place.place, quoted(key));
    Ok(cause(AdviceKind::KeyName, remedy, message))
}

fn explain_value(probe: &Probe<'_>, name: &str, wanted: &[Wanted]) -> Result<Cause> {
    let (at, wants) = (&probe.charge.at, listed(wanted));
    let is_inside = at.scanner.state == State::InString;
    let mut opened = if is_inside { at.lexeme_start.clone() } else { at.matcher.clone() };
    let is_string = at.scanner.state != State::InWord && at.speller.accept(&mut opened, b'"')?;
    if is_string && let Some(members) = members(at, &opened)? {
        let mut shown: Vec<_> = members.iter().take(5).map(|member| quoted(member)).collect();
        shown.extend((members.len() > 5).then(|| "…".to_owned()));
        let message = format!(
            "At {name} the model wants {wants}, which the enum lacks: it has {}. Add that answer, \
             or list the choices in the prompt.",
            shown.join(", ")
        );
        let missing = wanted.iter().take(LISTED).map(|wanted| unescaped(&wanted.text)).collect();
        return Ok(cause(AdviceKind::Enum, Remedy::AddToEnum(missing), message));
    }
    let starts = at.speller.next_bytes(&opened, |_| false, FREE_TEXT_BYTES)?;
    if is_inside && starts.len() == FREE_TEXT_BYTES && at.next_bytes(2)? == b"\"" {
        let kept = unescaped(&String::from_utf8_lossy(&at.scanner.lexeme));
        let verb = if probe.lexeme.is_some() { "wants" } else { "wants to go on with" };
        let message = format!(
            "At {name}, `maxLength` cuts the model off after {} characters, at {}, where it {verb} \
             {wants}. Raise it, or ask for a shorter text.",
            kept.chars().count(),
            quoted(&kept)
        );
        return Ok(cause(AdviceKind::MaxLength, Remedy::RemoveKeywords(&["maxLength"]), message));
    }
    let message = format!(
        "At {name} the model wants {wants}, which the value's type, range or pattern refuses. \
         Loosen that, or describe the value in the prompt."
    );
    Ok(cause(AdviceKind::Value, Remedy::RemoveKeywords(&RANGE_KEYWORDS), message))
}

/// The string that this text spells between JSON's quotes.
fn unescaped(text: &str) -> String {
    serde_json::from_str(&format!("\"{text}\"")).unwrap_or_else(|_| text.into())
}

/// The strings that can follow an opening quote, if they are few.
fn members(at: &Reader, opened: &maskwright::Matcher) -> Result<Option<Vec<String>>> {
    let (mut members, mut pending) = (Vec::new(), vec![(opened.clone(), Vec::new(), false)]);
    for _ in 0..ENUM_BYTES {
        let Some((matcher, text, escaped)) = pending.pop() else {
            members.sort();
            return Ok(Some(members));
        };
        for byte in at.speller.next_bytes(&matcher, |_| false, 256)? {
            if byte == b'"' && !escaped {
                members.push(String::from_utf8_lossy(&text).into_owned());
                continue;
            }
            let mut next = matcher.clone();
            at.speller.accept(&mut next, byte)?;
            pending.push((next, [&text[..], &[byte]].concat(), byte == b'\\' && !escaped));
        }
        // Each pending text ends in a member of its own.
        if members.len() + pending.len() > LARGEST_ENUM {
            break;
        }
    }
    Ok(None)
}

/// The likeliest wanted texts, as in "`active` (71%) or `on` (20%)".
fn listed(wanted: &[Wanted]) -> String {
    let shown = |wanted: &Wanted| match 100.0 * wanted.probability.value {
        ..1.0 => quoted(&wanted.text),
        percent => format!("{} ({percent:.0}%)", quoted(&wanted.text)),
    };
    wanted.iter().take(LISTED).map(shown).collect::<Vec<_>>().join(" or ")
}
