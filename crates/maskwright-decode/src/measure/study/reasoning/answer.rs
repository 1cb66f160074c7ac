//! Reads the answer out of a reply. Free text is read generously, so that it is a fair baseline.

use maskwright::Grammar;
use serde_json::Value;

use super::Attempt;
use crate::Result;
use crate::measure::study::Problem;
use crate::measure::study::failure::first_container;
use crate::measure::study::problems::plain;

/// Judges the `reply` that follows a `thought`.
pub(super) fn judge(
    grammar: &Grammar,
    problem: &Problem,
    lock: Option<usize>,
    thought: &str,
    reply: &str,
) -> Result<Attempt> {
    let (text, expected) = (reply.trim(), problem.answer.trim());
    let last_line = text.lines().next_back().unwrap_or_default();
    let mut valid = false;
    for ending in [reply, last_line, text.find('{').map_or(text, |start| &text[start..])] {
        valid |= grammar.check(ending.as_bytes())?.is_none();
    }
    let answer = match (in_json(text), number(expected)) {
        (Some(answer), _) => Some(answer),
        (None, Some(_)) => last_number(text),
        (None, None) => Some(last_line.to_owned()),
    };
    let correct = answer.as_deref().is_some_and(|answer| match number(expected) {
        Some(expected) => last_number(answer).and_then(|answer| number(&answer)) == Some(expected),
        None => words(answer).ends_with(&words(expected)),
    });
    Ok(Attempt { lock, text: format!("{thought}{reply}"), answer, valid, correct })
}

/// The member `answer` of the first object, or its only member.
fn in_json(text: &str) -> Option<String> {
    let value: Value = text[first_container(text)?.ok()?].parse().ok()?;
    let members = value.as_object()?;
    members.get("answer").or(members.values().next().filter(|_| members.len() == 1)).map(plain)
}

pub(super) fn number(text: &str) -> Option<f64> {
    text.trim().replace(',', "").parse().ok().filter(|number: &f64| number.is_finite())
}

fn last_number(text: &str) -> Option<String> {
    let runs =
        text.rsplit(|character: char| !character.is_ascii_digit() && !"-.,".contains(character));
    runs.map(|run| run.trim_end_matches(['.', ',', '-']))
        .find(|run| number(run).is_some())
        .map(String::from)
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_read_from_json_or_else_from_the_end() -> Result<()> {
        let grammar = Grammar::regex(super::super::NUMBER_ANSWER)?;
        let cases = [
            ("12", "5 + 7 = 12.\n{\"answer\": 12}", true, true),
            ("12", "5 + 7 = 12.\n{\"answer\": 13}", true, false),
            ("12", "{\"answer\": 12.0} or 13", false, true),
            ("1200", "So it is $1,200.", false, true),
            ("12", "12 less 15 is -3", false, false),
            ("Paris", "Think.\nIt is paris.", false, true),
            ("no", "I do not know", false, false),
        ];
        for (expected, reply, valid, correct) in cases {
            let attempt = judge(&grammar, &Problem::new("", expected), None, "", reply)?;
            assert_eq!((attempt.valid, attempt.correct), (valid, correct), "{reply}");
        }
        Ok(())
    }
}
