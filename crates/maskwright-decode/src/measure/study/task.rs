//! What a study runs on: a model that can read text, and a grammar with its prompts.

use maskwright::{Grammar, JsonSchemaOptions, KeyOrder, TokenId, Whitespace};

use super::Problem;
use crate::measure::require;
use crate::{LanguageModel, Prompter, Result};

/// A model under study.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub(super) name: &'a str,
    pub(super) model: &'a dyn LanguageModel,
    pub(super) prompter: &'a dyn Prompter,
}

impl<'a> Subject<'a> {
    /// The name is for reports and journals.
    pub fn new(name: &'a str, model: &'a dyn LanguageModel, prompter: &'a dyn Prompter) -> Self {
        Self { name, model, prompter }
    }

    /// The tokens of a request, after examples that are shown as earlier turns.
    pub(super) fn ask(&self, examples: &[Problem], request: &str) -> Result<Vec<TokenId>> {
        let shown = examples.iter().flat_map(|example| [&*example.question, &*example.answer]);
        self.prompter.chat(&shown.chain([request]).collect::<Vec<_>>())
    }
}

/// A grammar, and requests whose answers should follow it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Task {
    /// What constrained outputs follow.
    pub grammar: Grammar,
    /// What free outputs are judged by. For a schema it should allow every spelling.
    pub judge: Grammar,
    /// The requests, which are taken in turn.
    pub prompts: Vec<String>,
    /// Requests with valid answers, for the stern prompt. Without any, the model writes some.
    pub examples: Vec<Problem>,
}

impl Task {
    /// The schema of [`Task::orders`].
    pub const ORDER_SCHEMA: &'static str = r#"{
  "type": "object",
  "properties": {
    "item": {"type": "string"},
    "quantity": {"type": "integer"},
    "city": {"type": "string"}
  },
  "required": ["item", "quantity", "city"],
  "additionalProperties": false
}"#;

    /// A task whose free outputs are judged by the same grammar.
    pub fn new(grammar: Grammar, prompts: Vec<String>) -> Self {
        Self { judge: grammar.clone(), grammar, prompts, examples: Vec::new() }
    }

    /// The built-in task: ten one-line orders, each to be turned into three fields of JSON.
    pub fn orders() -> Result<Self> {
        let request = |order: &str| {
            format!(
                "Convert this order to a JSON object with the keys \"item\" (a string), \"quantity\" \
                 (an integer) and \"city\" (a string).\n\n{order}"
            )
        };
        let orders = [
            "Please send 3 lamps to Lisbon.",
            "Our office in Denver needs 12 chairs.",
            "Ship two bicycles to Oslo.",
            "We would like 40 notebooks delivered to Nairobi.",
            "Can you get 6 kettles to Leeds by Friday?",
            "Tokyo branch: 25 keyboards, please.",
            "I want one piano, and I live in Vienna.",
            "Deliver 100 bricks to the site in Perth.",
            "The school in Lima has asked for 18 globes.",
            "Rush 9 umbrellas to Seattle.",
        ];
        let examples = [
            ("Send 5 tables to Rome.", r#"{"item": "tables", "quantity": 5, "city": "Rome"}"#),
            ("Cairo needs 30 fans.", r#"{"item": "fans", "quantity": 30, "city": "Cairo"}"#),
        ];
        let options = JsonSchemaOptions::default();
        let any_spelling = options.clone().whitespace(Whitespace::Any).key_order(KeyOrder::Any);
        Ok(Self {
            grammar: Grammar::json_schema(Self::ORDER_SCHEMA, &options)?,
            judge: Grammar::json_schema(Self::ORDER_SCHEMA, &any_spelling)?,
            prompts: orders.map(request).into(),
            examples: examples.map(|(order, answer)| Problem::new(request(order), answer)).into(),
        })
    }

    pub(super) fn or_orders(task: Option<Self>) -> Result<Self> {
        let task = task.map_or_else(Self::orders, Ok)?;
        require(!task.prompts.is_empty(), "a study needs at least one prompt")?;
        Ok(task)
    }

    /// The prompt of an arm's request with this number. Runs of requests share one, and so share
    /// the model's work, but no run is so long that a prompt is left out of `total` requests.
    pub(super) fn prompt_of(&self, request: usize, total: usize) -> usize {
        request / (total / self.prompts.len()).clamp(1, 25) % self.prompts.len()
    }
}
