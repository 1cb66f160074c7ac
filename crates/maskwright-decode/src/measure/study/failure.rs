//! Names the first way in which an output fails its grammar.

use std::ops::Range;

use maskwright::Grammar;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::Result;

/// How an output fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Failure {
    /// It opens with a Markdown code fence.
    Fence,
    /// It opens with other text than the JSON.
    Preamble,
    /// A comma comes before a closing bracket.
    TrailingComma,
    /// It is right as far as it goes, but unfinished.
    CutOff,
    /// Other text follows a valid answer.
    TrailingText,
    /// It is not JSON.
    Syntax,
    /// It breaks the schema, or a grammar that is not JSON.
    Mismatch,
}

impl Failure {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Fence => "code fence",
            Self::Preamble => "preamble",
            Self::TrailingComma => "trailing comma",
            Self::CutOff => "cut off",
            Self::TrailingText => "trailing text",
            Self::Syntax => "bad JSON",
            Self::Mismatch => "wrong shape",
        }
    }
}

pub(super) struct Judge<'a> {
    pub grammar: &'a Grammar,
    pub is_json: bool,
}

impl Judge<'_> {
    /// `None` if the output is valid, apart from whitespace around it.
    pub fn failure(&self, output: &str, ended: bool) -> Result<Option<Failure>> {
        let text = output.trim();
        let mismatch =
            self.grammar.check(output.as_bytes())?.and(self.grammar.check(text.as_bytes())?);
        let Some(mismatch) = mismatch else { return Ok((!ended).then_some(Failure::CutOff)) };
        let (before, after) = text.as_bytes().split_at(mismatch.offset());
        // A closed object refuses the comma, and an open one the bracket.
        let next =
            after.strip_prefix(b",").or(before.trim_ascii_end().ends_with(b",").then_some(after));
        let closes = next
            .and_then(|next| next.trim_ascii().first())
            .is_some_and(|byte| b"]}".contains(byte));
        Ok(Some(if text.starts_with("```") {
            Failure::Fence
        } else if after.is_empty() {
            Failure::CutOff
        } else if self.is_json && !text.starts_with(['{', '[']) {
            Failure::Preamble
        } else if !before.is_empty() && self.grammar.check(before.trim_ascii_end())?.is_none() {
            Failure::TrailingText
        } else if self.is_json && closes {
            Failure::TrailingComma
        } else if self.is_json && matches!(first_container(text), Some(Err(_))) {
            Failure::Syntax
        } else {
            Failure::Mismatch
        }))
    }

    /// Whether the output's first JSON container is valid, as a forgiving client would find it.
    pub fn is_salvageable(&self, output: &str) -> Result<bool> {
        match first_container(output) {
            Some(Ok(span)) if self.is_json => {
                Ok(self.grammar.check(output[span].as_bytes())?.is_none())
            }
            _ => Ok(false),
        }
    }

    /// Whether no further text could change either judgement.
    pub fn is_settled(&self, output: &str) -> bool {
        let is_alone = |span: Range<usize>| output.trim() == &output[span];
        self.is_json && first_container(output).is_some_and(|found| !found.is_ok_and(is_alone))
    }
}

/// The JSON that starts at the first bracket, or its fault. `None` while it is unfinished.
pub(super) fn first_container(text: &str) -> Option<serde_json::Result<Range<usize>>> {
    let start = text.find(['{', '['])?;
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
    match values.next()? {
        Ok(_) => Some(Ok(start..start + values.byte_offset())),
        // Skipping a number that the text breaks off is not reported as an early end.
        Err(error) if error.is_eof() || text.ends_with(['-', '+', '.', 'e', 'E']) => None,
        Err(error) => Some(Err(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::Failure::*;
    use super::*;
    use crate::measure::study::Task;

    #[test]
    fn each_kind_of_failure_is_named() -> Result<()> {
        let task = Task::orders()?;
        let judge = Judge { grammar: &task.judge, is_json: true };
        let order = r#"{"city": "Oslo", "item": "a", "quantity": 2}"#;
        let cases = [
            (format!(" {order}\n"), None, true),
            (format!("```json\n{order}\n```"), Some(Fence), true),
            (format!("Sure! {order}"), Some(Preamble), true),
            (format!("{order}\nDone."), Some(TrailingText), true),
            (order.replace('}', ",\n}"), Some(TrailingComma), false),
            (r#"{"city": "Oslo", }"#.into(), Some(TrailingComma), false),
            (order.replace('}', ""), Some(CutOff), false),
            (order.replace('"', "'"), Some(Syntax), false),
            (order.replace('2', "\"2\""), Some(Mismatch), false),
        ];
        for (text, failure, salvageable) in cases {
            let found = (judge.failure(&text, true)?, judge.is_salvageable(&text)?);
            assert_eq!(found, (failure, salvageable), "{text}");
        }
        let valid = r#"{"a": -1.5e+3, "b": [true]} "#;
        assert!((0..=valid.len()).all(|end| !judge.is_settled(&valid[..end])));
        assert!(judge.is_settled("{} x") && judge.is_settled("x {}") && judge.is_settled("{'"));
        Ok(())
    }
}
