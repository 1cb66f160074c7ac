//! An output's trace as a report: its text coloured by Z, and what the model wanted instead.

use maskwright::Vocabulary;

use super::estimate::{number, percent};
use super::report::{Axis, Plot, Token, quoted};
use super::{Document, Estimate};
use crate::Step;

/// A step is tight if the mask kept less than this share of the model's mass.
const TIGHT: f64 = 0.5;

/// Shows the steps of an output that was decoded with [`trace`](crate::DecodeOptions::trace) on.
pub fn trace(steps: &[Step], vocabulary: &Vocabulary) -> Document {
    let mut document = Document::new("Trace");
    let mut unfinished = Vec::new();
    let token = |step: &Step| {
        let mass = step.log_z.exp();
        let detail = format!("Z {}; the model liked {}", percent(mass), favourite(step));
        Token { text: whole_characters(&mut unfinished, step, vocabulary), mass, detail }
    };
    document.tokens(steps.iter().map(token).collect());
    document.tokens(Token::legend());

    let numbered = || (1_u32..).zip(steps);
    let tight = || numbered().filter(|(_, step)| step.log_z.exp() < TIGHT);
    document.text(format!(
        "The grammar took {} nats from this output. It kept under half of the model's mass at {} \
         of {} steps.",
        number(-steps.iter().map(|step| step.log_z).sum::<f64>()),
        tight().count(),
        steps.len()
    ));
    document.table(
        ["step", "place", "written", "Z", "the model wanted"],
        tight().map(|(position, step)| {
            let mass = percent(step.log_z.exp());
            [position.to_string(), step.place.clone(), quoted(&step.text), mass, favourite(step)]
        }),
    );
    let points = numbered().map(|(position, step)| (position.into(), Estimate::exact(-step.log_z)));
    let plot = Plot::new("Distortion at each step", Axis::Linear("step"), "−log Z (nats)");
    document.plot(plot.with("", points));
    document
}

fn favourite(step: &Step) -> String {
    format!("{} ({})", quoted(&step.favourite_text), percent(step.favourite_log_probability.exp()))
}

/// A step's text. A character that spans tokens is shown with the last of them.
fn whole_characters(unfinished: &mut Vec<u8>, step: &Step, vocabulary: &Vocabulary) -> String {
    if vocabulary.is_eos(step.token) {
        return "∎".into();
    }
    unfinished.extend(vocabulary.token_bytes(step.token).unwrap_or_default());
    let whole = match str::from_utf8(unfinished) {
        Err(error) if error.error_len().is_none() => error.valid_up_to(),
        _ => unfinished.len(),
    };
    String::from_utf8_lossy(unfinished.drain(..whole).as_slice()).into_owned()
}
