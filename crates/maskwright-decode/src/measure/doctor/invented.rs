//! Finds optional fields that the model fills in though the prompt says nothing of them.
//!
//! No mask is tight there, since the model is glad to write an email address for anyone. The signs
//! are that the words are not the prompt's, and that each sample has others.

use std::collections::{BTreeMap, BTreeSet};

use maskwright::Grammar;
use serde_json::Value;

use super::{Advice, AdviceKind, Remedy};
use crate::measure::Sample;
use crate::measure::report::quoted;
use crate::pointer::escape;

/// Samples that agree this often may have inferred the value, as one infers a city's country.
const AGREEMENT: f64 = 0.75;
/// A field is reported if it is invented in this share of all outputs.
const OFTEN: f64 = 0.25;

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// One string or number in a sample.
struct Written {
    text: String,
    is_from_prompt: bool,
    is_optional: bool,
}

/// `samples` has those of each prompt together, and `prompts` their texts.
pub(super) fn find(grammar: &Grammar, prompts: &[String], samples: &[Sample]) -> Vec<Advice> {
    let mut invented = BTreeMap::<String, Vec<String>>::new();
    for group in samples.chunk_by(|left, right| left.prompt == right.prompt) {
        let known = BTreeSet::from_iter(words(&prompts[group[0].prompt]));
        let mut fields = BTreeMap::<_, Vec<_>>::new();
        for document in group.iter().filter_map(|sample| serde_json::from_str(&sample.text).ok()) {
            for (pointer, written) in read(grammar, &document, &known) {
                fields.entry(pointer).or_default().push(written);
            }
        }
        // If nothing comes from the prompt, it asked the model to make things up.
        if !fields.values().flatten().any(|written| written.is_from_prompt) {
            continue;
        }
        for (pointer, values) in fields {
            let agreeing = |one: &Written| values.iter().filter(|it| it.text == one.text).count();
            let is_invented = |written: &&Written| {
                written.is_optional
                    && !written.is_from_prompt
                    && (agreeing(written) as f64) < AGREEMENT * group.len() as f64
            };
            let texts = values.iter().filter(is_invented).map(|written| written.text.clone());
            invented.entry(pointer).or_default().extend(texts);
        }
    }
    invented
        .retain(|_, texts| texts.len() > 1 && texts.len() as f64 >= OFTEN * samples.len() as f64);
    let advise = |(place, texts): (String, Vec<String>)| {
        let message = format!(
            "The model fills in the optional {place} with words that are not in the prompt, such as \
             {}, in {} of {} outputs. If it should only copy, mark the field `x-quote` or remove it.",
            quoted(&texts[0]),
            texts.len(),
            samples.len()
        );
        let mut advice = Advice::new(AdviceKind::Invented, place, message);
        advice.remedy = Some(Remedy::RemoveKey);
        advice
    };
    invented.into_iter().map(advise).collect()
}

/// The members of a document's objects, outside its arrays.
fn read(grammar: &Grammar, document: &Value, known: &BTreeSet<String>) -> Vec<(String, Written)> {
    let (mut found, mut objects) = (Vec::new(), vec![(String::new(), document)]);
    while let Some((parent, object)) = objects.pop() {
        for (key, value) in object.as_object().into_iter().flatten() {
            let pointer = format!("{parent}/{}", escape(key));
            let text = match value {
                Value::String(text) => text.clone(),
                Value::Number(number) => number.to_string(),
                _ => {
                    objects.push((pointer, value));
                    continue;
                }
            };
            let mut without = document.clone();
            without.pointer_mut(&parent).and_then(|it| it.as_object_mut()?.shift_remove(key));
            let is_optional = matches!(grammar.check(without.to_string().as_bytes()), Ok(None));
            let is_from_prompt =
                words(&text).filter(|word| known.contains(word)).count() * 2 > words(&text).count();
            if words(&text).next().is_some() {
                found.push((pointer, Written { text, is_from_prompt, is_optional }));
            }
        }
    }
    found
}
