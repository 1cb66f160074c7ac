//! A constraint on the answer, and the words that tell a model of it.

use maskwright::{Constraint, Grammar, Source};

use crate::Chat;
use crate::outline::describe_answer;

/// What the answer must follow.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The grammar of the answer alone.
    pub grammar: Grammar,
    /// What the model is told, if anything.
    pub instruction: Option<Instruction>,
}

impl Answer {
    /// Compiles a constraint, and describes it.
    pub fn new(constraint: &Constraint) -> maskwright::Result<Self> {
        Ok(Self::with_grammar(constraint.compile()?, constraint))
    }

    /// Describes a constraint that has been compiled already.
    pub fn with_grammar(grammar: Grammar, constraint: &Constraint) -> Self {
        Self { grammar, instruction: Some(Instruction::of(constraint)) }
    }

    /// Leaves the constraint out of the prompt.
    #[must_use]
    pub fn hidden(self) -> Self {
        Self { instruction: None, ..self }
    }

    /// Says first what the answer is for, as the `description` of a `response_format` does.
    #[must_use]
    pub fn purpose(mut self, purpose: &str) -> Self {
        if let Some(instruction) = &mut self.instruction {
            instruction.text = format!("{purpose}\n{}", instruction.text);
        }
        self
    }
}

/// The words that tell a model what to write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    text: String,
    place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    /// Requests that share a schema then share a prefix, which the model reads once.
    System,
    /// A regex or a few choices are short, and usually belong to the one question.
    Question,
}

impl Instruction {
    /// Describes a constraint. A schema becomes an [outline](crate::outline), since small models
    /// copy the keywords of a raw one into their data.
    pub fn of(constraint: &Constraint) -> Self {
        let (place, text) = match &constraint.source {
            Source::JsonSchema(text) => (Place::System, describe_answer(text, &constraint.options)),
            Source::Regex(pattern) => (
                Place::Question,
                format!("Answer only with text that matches this regex:\n{pattern}"),
            ),
            Source::Choice(texts) => {
                (Place::Question, format!("Answer with exactly one of these: {}", texts.join(", ")))
            }
            Source::Gbnf(text) | Source::Lark(text) => {
                (Place::System, format!("Answer only with text that follows this grammar:\n{text}"))
            }
            Source::StructuralTag(tag) => (Place::System, format!("Answer in this format:\n{tag}")),
            _ => (Place::System, "Answer in the required format.".into()),
        };
        Self { text, place }
    }

    /// Whether it is of a regex or a few choices, and so goes with the question.
    pub(crate) fn is_short(&self) -> bool {
        self.place == Place::Question
    }

    /// The words.
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl Chat {
    /// Tells the model what to write: of a schema or a grammar in the system message, and of a
    /// regex or choices after the user's last message.
    #[must_use]
    pub fn instruct(mut self, instruction: &Instruction) -> Self {
        match instruction.place {
            Place::System => self.add_to_system(&instruction.text),
            Place::Question => self.add_to_question(&instruction.text),
        }
        self
    }
}
