//! Has a template write replies that are made of marks: words that no template holds.

use serde_json::{Map, Value, json};

use super::{Doubt, Outcome};
use crate::template::CallInput;
use crate::{Chat, ChatTemplate};

/// Every mark starts with this. They are in alphabetical order where a template may sort them.
pub(super) const MARK: &str = "zqx";
pub(super) const TEXT: &str = "zqxtext";
pub(super) const THOUGHT: &str = "zqxthought";
pub(super) const NEXT_QUESTION: &str = "zqxnext";
pub(super) const NAMES: [&str; 3] = ["zqxfirst", "zqxsecond", "zqxthird"];
/// Mistral's templates refuse any id but one of nine letters and digits.
pub(super) const IDS: [&str; 3] = ["zqxcallAa", "zqxcallBb", "zqxcallCc"];
pub(super) const KEYS: [&str; 2] = ["zqxkeya", "zqxkeyb"];
pub(super) const VALUES: [&str; 2] = ["zqxvaluea", "zqxvalueb"];
const QUESTION: &str = "zqxquestion";
/// It has no mark in it, since it may come before a reply's first one.
pub(super) const END_TOKEN: &str = "<|zqyend|>";

/// A call for a template to write.
#[derive(Clone)]
pub(super) struct Call {
    pub name: &'static str,
    pub id: &'static str,
    pub arguments: Value,
}

impl Call {
    /// The marked call that has this place in a reply.
    pub fn marked(place: usize, arguments: Value) -> Self {
        Self { name: NAMES[place], id: IDS[place], arguments }
    }
}

/// Renders one question with different replies. Each result starts right after the question.
#[derive(Clone)]
pub(super) struct Sampler<'a> {
    template: &'a ChatTemplate,
    input: Option<CallInput>,
    question: Chat,
}

impl<'a> Sampler<'a> {
    pub fn new(template: &'a ChatTemplate, input: Option<CallInput>) -> Self {
        let question = Chat::default().message("user", QUESTION);
        let question = question.variable("eos_token", END_TOKEN.into());
        let keys = Map::from_iter(KEYS.map(|key| (key.into(), "".into())));
        let calls = [0, 1, 2].map(|place| Call::marked(place, keys.clone().into()));
        Self { template, input, question }.with_tools(definitions(&calls))
    }

    pub fn with_tools(self, tools: Value) -> Self {
        Self { question: self.question.variable("tools", tools), ..self }
    }

    /// The same question with thinking switched on, as some templates only then write a thought.
    pub fn thinking(&self) -> Self {
        let question = self.question.clone().variable("enable_thinking", true.into());
        Self { question, ..self.clone() }
    }

    /// The rest of the prompt, up to where the model starts to write.
    pub fn prompt(&self) -> Outcome<String> {
        self.render(&self.question)
    }

    /// The rest of the chat, with no prompt for another turn.
    pub fn after(&self, messages: impl IntoIterator<Item = Value>) -> Outcome<String> {
        let chat = self.question.clone().variable("add_generation_prompt", false.into());
        self.render(&messages.into_iter().fold(chat, Chat::json_message))
    }

    pub fn calls(&self, calls: &[Call]) -> Outcome<String> {
        self.after([self.message("", calls)])
    }

    /// A reply, in the form that the template understands.
    pub fn message(&self, text: &str, calls: &[Call]) -> Value {
        let mut message = json!({"role": "assistant", "content": text});
        if let Some(input) = self.input.filter(|_| !calls.is_empty()) {
            let calls = calls.iter().map(|Call { name, id, arguments }| {
                let function = json!({"name": name, "arguments": arguments});
                json!({"id": id, "type": "function", "function": function})
            });
            message["tool_calls"] = calls.collect();
            input.adapt(&mut message);
        }
        message
    }

    fn render(&self, chat: &Chat) -> Outcome<String> {
        let text = self.template.render(chat).map_err(|error| Doubt(error.to_string()))?;
        let after = text.rsplit_once(QUESTION).map(|(_, after)| after.to_owned());
        after.ok_or_else(|| Doubt::new("it does not write the user's message"))
    }
}

/// Tools that take the arguments of these calls, each with the type of its value.
pub(super) fn definitions(calls: &[Call]) -> Value {
    let definition = |call: &Call| {
        let mut parameters = schema_of(&call.arguments);
        parameters["required"] = json!([]);
        let function =
            json!({"name": call.name, "description": "A tool.", "parameters": parameters});
        json!({"type": "function", "function": function})
    };
    calls.iter().map(definition).collect()
}

fn schema_of(value: &Value) -> Value {
    let mut schema = match value {
        Value::Null => json!({"type": "null"}),
        Value::Bool(_) => json!({"type": "boolean"}),
        Value::Number(_) => json!({"type": "number"}),
        Value::String(_) => json!({"type": "string"}),
        Value::Array(items) => json!({"type": "array", "items": schema_of(&items[0])}),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| (key.clone(), schema_of(field)));
            json!({"type": "object", "properties": Map::from_iter(fields)})
        }
    };
    schema["description"] = "A value.".into();
    schema
}
