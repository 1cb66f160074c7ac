//! Infers how a model writes tool calls from its chat template, with no code for any one model.
//!
//! The template is given replies made of marks, and what it writes around the marks is the format.
//! For example, from
//!
//! ```text
//! <call=zqxfirst><arg=zqxkeya>zqxvaluea</arg><arg=zqxkeyb>zqxvalueb</arg></call>
//! ```
//!
//! follow the call `<call=$name>$arguments</call>` and the argument `<arg=$key>$value</arg>`.
//! `frame` finds what surrounds any reply, `arguments` how arguments are spelt, and `calls` what
//! surrounds those. Each is a guess until `proof` has tried it on different calls, and a format
//! that fails there is never returned.

mod arguments;
mod calls;
mod frame;
mod proof;
mod response_template;
mod sample;
mod text;

use maskwright::ToolFormat;
use serde_json::{Value, json};

use self::arguments::{Spelling, sorts_keys};
use self::calls::Layout;
pub(crate) use self::frame::Markers;
use self::frame::{Frame, mentioned_thought};
use self::proof::Proof;
use self::sample::Sampler;
use self::text::with_placeholders;
use crate::template::CallInput;
use crate::{ChatTemplate, Error, Result};

/// Why a format is not certain, as a clause about the template.
struct Doubt(String);

type Outcome<T> = std::result::Result<T, Doubt>;

impl Doubt {
    fn new(reason: &str) -> Self {
        Self(reason.into())
    }
}

/// The markers of a reply's parts, for a turn with or without tools.
#[derive(Clone, Debug)]
pub(crate) struct ReplyMarkers {
    pub thought: Option<Markers>,
    /// Around an answer. They are empty unless the model writes in channels.
    pub text: Markers,
}

impl ReplyMarkers {
    /// What the chat template shows comes first, as it is exact to the byte.
    pub fn of(template: &ChatTemplate, input: Option<CallInput>) -> Self {
        let frame = Frame::of(&Sampler::new(template, input), template.source()).ok();
        let declared = template.response_template();
        let text = frame.as_ref().map(|frame| frame.text.clone());
        Self {
            thought: (frame.and_then(|frame| frame.thought))
                .or_else(|| response_template::thought(declared?))
                .or_else(|| mentioned_thought(template.source())),
            text: text.or_else(|| response_template::text(declared?)).unwrap_or_default(),
        }
    }

    /// Adds them to the description of a format.
    fn complete(&self, mut format: Value, prompt: &str) -> Value {
        format["version"] = 2.into();
        if let Some(thought @ Markers { open, close }) = &self.thought {
            let opened = thought.is_opened_by(prompt);
            format["thought"] = json!({"open": open, "close": close, "opened": opened});
        }
        if !self.text.is_empty() {
            format["text"] = describe(&self.text);
        }
        format
    }
}

fn describe(Markers { open, close }: &Markers) -> Value {
    json!({"open": with_placeholders(open), "close": with_placeholders(close)})
}

pub(crate) fn tool_format(template: &ChatTemplate) -> Result<ToolFormat> {
    let format = from_renderings(template).or_else(|Doubt(reason)| {
        let Some(declared) = template.response_template() else { return Err(Doubt(reason)) };
        from_response_template(template, declared)
            .map_err(|Doubt(other)| Doubt(format!("{reason}, and {other}")))
    });
    format.map_err(|Doubt(reason)| {
        Error::ToolFormat(format!(
            "cannot tell from the chat template how tools are called: {reason}"
        ))
    })
}

fn from_renderings(template: &ChatTemplate) -> Outcome<ToolFormat> {
    let habits = template.habits();
    let sampler = Sampler::new(template, habits.calls);
    // If the template fails on any chat, its own words say most.
    sampler.prompt()?;
    if habits.calls.is_none() {
        return Err(Doubt::new("it writes no calls"));
    }
    let frame = Frame::of(&sampler, template.source())?;
    let spelling = Spelling::of(&sampler)?;
    let layout = Layout::of(&sampler, &frame, &spelling)?;

    let mut description = habits.markers.complete(layout.describe(&frame)?, &frame.prompt);
    description["arguments"] = spelling.description.clone();
    if sorts_keys(&sampler) {
        description["key_order"] = "any".into();
    }
    if let Some(preamble) = &layout.preamble {
        description["preamble"] = describe(preamble);
    }
    let proof = Proof::new(&sampler, &frame, &spelling, description["parallel"] == true)?;
    let format = proof.check(&description)?;
    Ok(widen(&description, &proof).unwrap_or(format))
}

/// A template shows one way to write a call, but a model may have more: Llama 3 also starts with
/// `<|python_tag|>`. A preset that lists several is better, if it passes the same proof.
fn widen(inferred: &Value, proof: &Proof) -> Option<ToolFormat> {
    ToolFormat::preset_names().find_map(|name| {
        let mut preset: Value = ToolFormat::preset(name).ok()?.to_json().parse().ok()?;
        let ways = |field: &str| {
            let texts = preset[field].as_array().into_iter().flatten().filter_map(Value::as_str);
            std::collections::HashSet::<_>::from_iter(texts.map(str::trim)).len()
        };
        if preset["version"] != inferred["version"] || ways("open").max(ways("call")) < 2 {
            return None;
        }
        for field in ["thought", "parallel"] {
            match inferred.get(field) {
                Some(value) => preset[field] = value.clone(),
                None => drop(preset.as_object_mut()?.remove(field)),
            }
        }
        proof.check(&preset).ok()
    })
}

fn from_response_template(template: &ChatTemplate, declared: &Value) -> Outcome<ToolFormat> {
    let prompt = Sampler::new(template, None).prompt().unwrap_or_default();
    let description =
        template.habits().markers.complete(response_template::calls(declared)?, &prompt);
    ToolFormat::from_json(&description.to_string()).map_err(|error| {
        Doubt(format!("the response template fits no format: {}", error.message()))
    })
}
