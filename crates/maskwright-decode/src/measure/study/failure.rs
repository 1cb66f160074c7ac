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
    /// It is unfinished.
    CutOff,
    /// Other text follows a valid answer.
    TrailingText,
    /// It is not JSON.
    Syntax,
    /// It is whole JSON that breaks the schema, or it breaks a grammar that is not JSON.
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
    grammar: &'a Grammar,
    is_json: bool,
}

impl<'a> Judge<'a> {
    /// Outputs are judged as JSON if they can open with a bracket, and with nothing that no JSON
    /// value opens with. A schema without a `type` allows a string or a number too.
    pub fn new(grammar: &'a Grammar) -> Result<Self> {
        let mut openings = Vec::new();
        for byte in (0..=u8::MAX).filter(|byte| !byte.is_ascii_whitespace()) {
            if grammar.check(&[byte])?.is_none_or(|mismatch| mismatch.offset() > 0) {
                openings.push(byte);
            }
        }
        let is_json = openings.iter().any(|byte| b"{[".contains(byte))
            && openings.iter().all(|byte| b"{[\"tfn-0123456789".contains(byte));
        Ok(Self { grammar, is_json })
    }

    /// Where an output breaks the grammar, and what should have come there.
    pub fn reason(&self, output: &str) -> Result<Option<String>> {
        const QUOTED_CHARACTERS: usize = 24;
        let text = output.trim();
        Ok(self.grammar.check(text.as_bytes())?.map(|mismatch| {
            let before = &text[..text.floor_char_boundary(mismatch.offset())];
            let skipped = before.chars().count().saturating_sub(QUOTED_CHARACTERS);
            let tail = String::from_iter(before.chars().skip(skipped));
            let position =
                if tail.is_empty() { "At the start".into() } else { format!("After `{tail}`") };
            format!("{position} there had to be {}.", mismatch.expected())
        }))
    }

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
        } else if self.is_json && serde_json::from_str::<IgnoredAny>(text).is_ok() {
            Failure::Mismatch
        } else if self.is_json && !text.starts_with(['{', '[']) {
            Failure::Preamble
        } else if !before.is_empty() && self.grammar.check(before.trim_ascii_end())?.is_none() {
            Failure::TrailingText
        } else if self.is_json && closes {
            Failure::TrailingComma
        } else if self.is_json && matches!(first_container(text), Some(Err(_))) {
            Failure::Syntax
        } else if self.is_json && first_container(text).is_none() {
            Failure::CutOff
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
        let judge = Judge::new(&task.judge)?;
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
            (r#"{"quantity": "2", "city": "Os"#.into(), Some(CutOff), false),
            ("42".into(), Some(Mismatch), false),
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

    #[test]
    fn prose_is_not_called_json_under_a_schema_without_a_type() -> Result<()> {
        let schema = r#"{"properties": {"age": {"enum": [36]}}}"#;
        let grammar = Grammar::json_schema(schema, &Default::default())?;
        let judge = Judge::new(&grammar)?;
        assert_eq!(judge.failure("Ada is 36.", true)?, Some(Preamble));
        assert_eq!(judge.failure(r#"{"age": 37}"#, true)?, Some(Mismatch));
        let reason = judge.reason(r#"{"age": 37}"#)?.unwrap();
        assert_eq!(reason, r#"After `{"age": 3` there had to be `6`."#);
        assert!(!Judge::new(&Grammar::regex(r"\[a\]|b")?)?.is_json);
        Ok(())
    }
}
