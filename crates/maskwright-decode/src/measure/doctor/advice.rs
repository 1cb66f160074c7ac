//! Turns an alarm and its probes into a cause and a remedy.
//!
//! The cause is read from what the grammar allows at the place, and not from its source, so it is
//! found behind any reference, combinator or front end.

use serde::Serialize;

use super::probe::{self, Probe, Wanted};
use super::{ALARM_NATS, Place};
use crate::Result;
use crate::measure::estimate::{mean, number};
use crate::measure::reading::json::State;
use crate::measure::reading::{Reader, Role};
use crate::measure::report::quoted;
use crate::measure::{Estimate, sample};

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

/// Why the grammar and the model disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AdviceKind {
    /// An enum lacks the model's answer.
    Enum,
    /// A string's `maxLength` cuts the model off.
    MaxLength,
    /// A value's type, range or pattern refuses the model's answer.
    Value,
    /// The model prefers another name for a key.
    KeyName,
    /// The model prefers the keys in another order.
    KeyOrder,
    /// The model wants more members or items than are allowed.
    More,
    /// The model wants to close a container, or stop, before it may.
    Fewer,
    /// The model wants to write something before its answer.
    Preamble,
    /// The model wants a Markdown code fence.
    Fence,
    /// The model wants to go on after its answer.
    Epilogue,
    /// The model wants other whitespace.
    Layout,
    /// The model wants other fixed text or punctuation.
    Syntax,
    /// The token budget cuts the model off.
    Budget,
    /// Masking is far from exact sampling.
    Bias,
}

/// One finding, and what to do about it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// The cause.
    pub kind: AdviceKind,
    /// The [`Place::place`] that it is about.
    pub place: String,
    /// The evidence and the remedy, in a sentence or two.
    pub message: String,
    /// What the model wrote when the mask was lifted there, the likeliest first.
    pub wanted: Vec<Wanted>,
    /// A worse place that comes earlier in the output, of which this may only be an effect.
    pub follows: Option<String>,
}

/// `weights` holds the log W of each prompt's samples.
pub(super) fn for_bias(bias: Estimate, weights: &[Vec<f64>]) -> Option<Advice> {
    let without_lightest = |weights: &Vec<f64>| {
        let mut sorted = weights.clone();
        sorted.sort_by(f64::total_cmp);
        sample::bias(&sorted[1..])
    };
    let usual = mean(weights.iter().map(without_lightest));
    let message = format!(
        "Masking is {} nats from the model's own preferences among valid outputs, since some \
         beginnings lead to much tighter steps than others. Mend the tightest places, or sample with \
         `--method exact` or `--method smc`.",
        number(bias.value)
    );
    let (place, wanted) = (String::new(), Vec::new());
    let advice = Advice { kind: AdviceKind::Bias, place, message, wanted, follows: None };
    (usual >= ALARM_NATS).then_some(advice)
}

pub(super) fn for_place(place: &Place, worse: &[&Place], probes: &[Probe<'_>]) -> Result<Advice> {
    let wanted = probe::wanted(probes);
    let typical =
        wanted.first().and_then(|top| probes.iter().find(|probe| probe.text() == top.text));
    let (kind, mut message) = match typical {
        Some(probe) => explain(place, probe, &listed(&wanted))?,
        None => (AdviceKind::Syntax, format!("The grammar is tight at {}.", place.name())),
    };
    let cause = worse.iter().find(|worse| typical.is_some_and(|probe| probe.is_after(worse)));
    if let Some(cause) = cause {
        message += &format!(" This may only be an effect of {}, so mend that first.", cause.name());
    }
    let follows = cause.map(|cause| cause.place.clone());
    Ok(Advice { kind, place: place.place.clone(), message, wanted, follows })
}

fn explain(place: &Place, probe: &Probe<'_>, wants: &str) -> Result<(AdviceKind, String)> {
    let written = String::from_utf8_lossy(&probe.written);
    let name = if place.place.is_empty() { "the top level" } else { &place.place };
    let is_first = probe.charge.offset == 0;
    let is_preamble = written.split_whitespace().count() >= PREAMBLE_WORDS
        || place.role == Role::Opening && !written.trim_start().starts_with(['{', '[']);
    Ok(match place.role {
        Role::Budget => {
            let message = "The token budget makes the model finish early. Raise `--max-tokens`.";
            (AdviceKind::Budget, message.into())
        }
        _ if written.is_empty() => {
            let message =
                format!("At {name} the model wants to stop, but the grammar requires more.");
            (AdviceKind::Fewer, message)
        }
        _ if is_first && written.trim_start().starts_with("```") => {
            let message = format!(
                "The model wants to open with a code fence, {wants}. Ask for the answer without \
                 Markdown, or show it an example."
            );
            (AdviceKind::Fence, message)
        }
        _ if is_first && is_preamble => {
            let message = format!(
                "The model wants to start with {wants}. Give it room with `--think`, or ask for \
                 the answer alone."
            );
            (AdviceKind::Preamble, message)
        }
        Role::Ending => {
            let message = format!(
                "After its answer the model wants to go on with {wants}. The answer is whole by \
                 then; ask for it alone, or add a field for comments."
            );
            (AdviceKind::Epilogue, message)
        }
        Role::Layout => {
            let message = format!(
                "The model wants whitespace that is not allowed, as in {}. Loosen `--whitespace`.",
                quoted(&written)
            );
            (AdviceKind::Layout, message)
        }
        Role::Key => explain_key(place, probe, wants),
        Role::Value if probe.charge.at.is_in_json() => explain_value(probe, name, wants)?,
        Role::Value => {
            let message = format!("At {name} the model wants {wants}, which the grammar refuses.");
            (AdviceKind::Value, message)
        }
        _ => {
            let (kind, wish) = explain_punctuation(place, probe, wants);
            (kind, format!("At {name} the model wants {wish}"))
        }
    })
}

/// The kind, and what the model wants.
fn explain_punctuation(place: &Place, probe: &Probe<'_>, wants: &str) -> (AdviceKind, String) {
    let charge = probe.charge;
    match charge.refused.filter(|_| place.role == Role::Punctuation) {
        Some(b',') if charge.at.scanner.is_in_object() => {
            let remedy = "Add it to `properties`.";
            (
                AdviceKind::More,
                format!("to add {wants}, but the object may have no more keys. {remedy}"),
            )
        }
        Some(b',') => {
            (AdviceKind::More, "more items than the array may have. Raise `maxItems`.".into())
        }
        Some(b'}') => {
            let missing = probe.reading.next_key(charge.offset, &place.place).unwrap_or("more");
            let remedy = "Make it optional, or ask for it in the prompt.";
            (AdviceKind::Fewer, format!("to close the object, but {missing} is required. {remedy}"))
        }
        Some(b']') => {
            (AdviceKind::Fewer, "fewer items than the array must have. Lower `minItems`.".into())
        }
        _ => {
            let written = quoted(&String::from_utf8_lossy(&probe.written));
            let remedy = "Show it the form in the prompt.";
            (AdviceKind::Syntax, format!("{written}, where the grammar fixes other text. {remedy}"))
        }
    }
}

fn explain_key(place: &Place, probe: &Probe<'_>, wants: &str) -> (AdviceKind, String) {
    let (object, key) = place.place.rsplit_once('/').unwrap_or_default();
    let preferred = format!("{object}/{}", probe.text().replace('~', "~0").replace('/', "~1"));
    let later = probe.reading.keys.iter().filter(|(end, ..)| *end > probe.charge.offset);
    if preferred != place.place && later.clone().any(|(.., member)| *member == preferred) {
        let message = format!(
            "The model wants the key {wants} before {}. Reorder `properties`, or pass \
             `--key-order any`.",
            place.place
        );
        return (AdviceKind::KeyOrder, message);
    }
    let remedy = if SCHEMA_KEYS.contains(&&*probe.text()) {
        "If the prompt shows the schema, the model may be copying it: pass `--hide-grammar`, and \
         name the keys in words."
    } else {
        "Rename the key, or name it in the prompt."
    };
    let message = format!(
        "At {} the model wants the key {wants}, not {}. {remedy}",
        place.place,
        quoted(key)
    );
    (AdviceKind::KeyName, message)
}

fn explain_value(probe: &Probe<'_>, name: &str, wants: &str) -> Result<(AdviceKind, String)> {
    let at = &probe.charge.at;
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
        return Ok((AdviceKind::Enum, message));
    }
    let starts = at.speller.next_bytes(&opened, |_| false, FREE_TEXT_BYTES)?;
    if is_inside && starts.len() == FREE_TEXT_BYTES && at.next_bytes(2)? == b"\"" {
        let kept = String::from_utf8_lossy(&at.scanner.lexeme).into_owned();
        let kept = serde_json::from_str(&format!("\"{kept}\"")).unwrap_or(kept);
        let verb = if probe.lexeme.is_some() { "wants" } else { "wants to go on with" };
        let message = format!(
            "At {name}, `maxLength` cuts the model off after {} characters, at {}, where it {verb} \
             {wants}. Raise it, or ask for a shorter text.",
            kept.chars().count(),
            quoted(&kept)
        );
        return Ok((AdviceKind::MaxLength, message));
    }
    let message = format!(
        "At {name} the model wants {wants}, which the value's type, range or pattern refuses. \
         Loosen that, or describe the value in the prompt."
    );
    Ok((AdviceKind::Value, message))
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
    wanted.iter().take(2).map(shown).collect::<Vec<_>>().join(" or ")
}
