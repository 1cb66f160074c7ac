//! Tries the doctor's advice on gold answers, asking as `generate` would.

use maskwright::{Constraint, Source};
use maskwright_decode::measure::{Diagnosis, Remedy};
use serde_json::Value;

use crate::report::{Result, say};
use crate::rows::{Answerer, Row};

const THOUGHT_TOKENS: u32 = 200;

/// Leaves the diagnosis with only the advice that helps. `max_tokens` is the answerer's limit.
pub fn try_advice(
    diagnosis: &mut Diagnosis,
    answerer: &Answerer<'_>,
    rows: &[Row],
    max_tokens: usize,
) -> Result<()> {
    let before = answerer.evaluate(rows, |_| ())?;
    diagnosis.keep_helpful_advice(&before, |remedy, place| {
        let Some(changed) = apply(remedy, place, answerer.clone(), max_tokens) else {
            return Ok(None);
        };
        say(format_args!(
            "trying the advice for {}",
            if place.is_empty() { "the whole answer" } else { place }
        ));
        changed.evaluate(rows, |answer| remedy.restore_keys(place, answer)).map(Some)
    })
}

/// `None` if the remedy cannot be applied, as to a grammar that is not a schema.
fn apply<'a>(
    remedy: &Remedy,
    place: &str,
    mut answerer: Answerer<'a>,
    max_tokens: usize,
) -> Option<Answerer<'a>> {
    match remedy {
        Remedy::SetOption(name, value) => {
            answerer.constraint.as_mut()?.options.set(name, value).ok()?
        }
        Remedy::Instruct(words) => {
            let system = answerer.prompt.system.iter().map(String::as_str).chain([*words]);
            answerer.prompt.system = Some(Vec::from_iter(system).join("\n"));
        }
        Remedy::HideGrammar => answerer.prompt.hide_grammar = true,
        Remedy::Think => {
            answerer.request.turn.thinking_budget = Some(THOUGHT_TOKENS);
            answerer.options =
                answerer.options.max_tokens(max_tokens.saturating_add(THOUGHT_TOKENS as usize));
        }
        Remedy::MoreTokens => {
            answerer.options = answerer.options.max_tokens(max_tokens.saturating_mul(2))
        }
        _ => {
            let Some(Constraint { source: Source::JsonSchema(text), .. }) =
                &mut answerer.constraint
            else {
                return None;
            };
            let mut schema: Value = serde_json::from_str(text).ok()?;
            *text = remedy.apply_to_schema(place, &mut schema).then(|| schema.to_string())?;
        }
    }
    Some(answerer)
}
