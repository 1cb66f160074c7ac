//! Gives a call of a custom tool its text. The parser reports it as the JSON `{"input": text}`.

use maskwright_chat::{Call, Reply};
use serde_json::Value;

/// The longest escape in a JSON string, which is a surrogate pair.
const LONGEST_ESCAPE: usize = 12;

/// Holds each custom call back until it is whole, so that it becomes one piece.
pub(super) struct CustomCalls<'a> {
    names: &'a [String],
    held: Option<Call>,
}

impl<'a> CustomCalls<'a> {
    pub fn new(names: &'a [String]) -> Self {
        Self { names, held: None }
    }

    pub fn rewrite(&mut self, piece: &mut Reply, is_last: bool) {
        for call in std::mem::take(&mut piece.calls) {
            if let Some(held) = self.held.as_mut().filter(|held| held.index == call.index) {
                held.arguments += &call.arguments;
                continue;
            }
            piece.calls.extend(self.release());
            match &call.name {
                Some(name) if self.names.contains(name) => self.held = Some(call),
                _ => piece.calls.push(call),
            }
        }
        if is_last {
            piece.calls.extend(self.release());
        }
    }

    fn release(&mut self) -> Option<Call> {
        let mut call = self.held.take()?;
        call.arguments = input_of(&call.arguments);
        Some(call)
    }
}

/// The text in `{"input": "…"}`, or as much of it as there is if the JSON was cut off.
fn input_of(json: &str) -> String {
    let cuts = (0..=LONGEST_ESCAPE).filter_map(|cut| json.get(..json.len().checked_sub(cut)?));
    let mut attempts =
        [json.to_owned()].into_iter().chain(cuts.map(|start| format!("{start}\"}}")));
    let arguments = attempts.find_map(|json| serde_json::from_str::<Value>(&json).ok());
    arguments.unwrap_or_default()["input"].as_str().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::input_of;

    #[test]
    fn an_input_that_is_cut_anywhere_gives_its_beginning() {
        let (json, text) = (r#"{"input": "é\n\"\ud83e\udd80!"}"#, "é\n\"🦀!");
        let inputs =
            Vec::from_iter((0..=json.len()).filter_map(|end| json.get(..end)).map(input_of));
        assert!(inputs.iter().all(|input| text.starts_with(input)));
        assert!(inputs.is_sorted_by_key(String::len) && inputs.last().unwrap() == text);
    }
}
