//! Tool calls: a grammar for a whole turn, from tool definitions and a model's format.

mod arguments;
mod choice;
pub(super) mod definition;
mod grammar;

pub use self::choice::ToolChoice;
pub use self::definition::function_definitions;
pub(crate) use self::grammar::compile;
use crate::{ExtraKeys, Grammar, JsonSchemaOptions, KeyOrder, Thinking, ThinkingMode, ToolFormat};

/// Options for [`Grammar::tools`], and for the [`ReplyParser`](crate::ReplyParser) of its outputs.
#[derive(Clone, Debug)]
#[must_use]
pub struct ToolOptions {
    pub(super) format: ToolFormat,
    pub(super) choice: ToolChoice,
    parallel: bool,
    pub(super) answer: Option<Grammar>,
    thinking: Option<Thinking>,
    pub(super) schema: JsonSchemaOptions,
}

/// What may come before the text, the answer or the calls.
#[derive(Clone, Default)]
pub(super) struct Thought {
    pub thinking: Option<Thinking>,
    /// The caller asked for no thought, and this is the format's own. Whitespace may come first.
    pub is_implied: bool,
    /// The format's thought, if the prompt may have opened it unasked. The model then closes it.
    pub left_open: Option<Thinking>,
}

impl ToolOptions {
    /// Free text, and then any number of calls in this format.
    pub fn new(format: ToolFormat) -> Self {
        let (choice, schema) = Default::default();
        Self { format, choice, parallel: true, answer: None, thinking: None, schema }
    }

    /// Sets whether the turn calls tools; the model chooses, by default.
    pub fn choice(self, choice: ToolChoice) -> Self {
        Self { choice, ..self }
    }

    /// Sets whether a turn may make several calls, as it may by default if its format has them.
    pub fn parallel(self, parallel: bool) -> Self {
        Self { parallel, ..self }
    }

    /// Holds the answer to a grammar. The turn is then calls or that answer, with no free text.
    /// An answer cannot start as a call of one of the tools does.
    pub fn answer(self, answer: Grammar) -> Self {
        Self { answer: Some(answer), ..self }
    }

    /// Lets the model think first. The format's markers take the place of the default ones.
    pub fn thinking(self, thinking: Thinking) -> Self {
        Self { thinking: Some(thinking), ..self }
    }

    /// Sets the options for each tool's schema. A `strict` tool always forbids extra keys.
    pub fn schema(self, schema: JsonSchemaOptions) -> Self {
        Self { schema, ..self }
    }

    /// The options for the tools' schemas. The default order of keys gives way to the format's.
    fn schema_in_format(&self) -> JsonSchemaOptions {
        let gives_way =
            self.format.0.takes_any_order && self.schema.key_order == KeyOrder::default();
        if gives_way { self.schema.clone().key_order(KeyOrder::Any) } else { self.schema.clone() }
    }

    fn has_free_text(&self) -> bool {
        self.choice.may_answer() && self.answer.is_none()
    }

    fn is_parallel(&self) -> bool {
        let is_named = matches!(self.choice, ToolChoice::Named(_));
        self.parallel && self.format.has_parallel_calls() && !is_named
    }

    pub(super) fn thought(&self) -> Thought {
        match (self.thinking.clone(), self.format.thinking()) {
            (Some(asked), Some(own)) => {
                Thought { thinking: Some(asked.or_markers_of(&own)), ..Thought::default() }
            }
            (asked, None) => Thought { thinking: asked, ..Thought::default() },
            // Free text would take a thought anyway, were it not in a channel of its own.
            (None, Some(own)) => Thought {
                left_open: self.format.opens_thought().then(|| own.clone()),
                thinking: self.has_free_text().then(|| own.mode(ThinkingMode::Optional)),
                is_implied: true,
            },
        }
    }
}

/// The options for one tool's schema.
pub(super) fn schema_options(options: &JsonSchemaOptions, is_strict: bool) -> JsonSchemaOptions {
    if is_strict { options.clone().extra_keys(ExtraKeys::Forbid) } else { options.clone() }
}
