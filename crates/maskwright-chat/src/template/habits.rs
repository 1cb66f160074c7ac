//! Finds out which parts of a chat a template writes, by giving it marked ones and looking.
//!
//! Its source would mislead. DeepSeek-R1's mentions `tool_calls` and writes past calls, but never
//! shows the model its tools.

use serde_json::{Value, json};

use super::ChatTemplate;
use crate::Chat;
use crate::inference::ReplyMarkers;

/// Text that no template holds, and that every way of escaping leaves alone.
const MARK: &str = "zqmarkqz";
/// Mistral's templates refuse any id but one of nine letters and digits.
const CALL_ID: &str = "zqcallidA";

/// What a template does with a chat.
#[derive(Clone, Debug)]
pub(crate) struct Habits {
    pub shows_system: bool,
    pub shows_tools: bool,
    /// How it must be given past calls, if it writes them at all.
    pub calls: Option<CallInput>,
    pub shows_results: bool,
    pub markers: ReplyMarkers,
}

/// Templates differ in the form of a message with calls that they understand.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallInput {
    /// The arguments must be JSON text, and not an object.
    arguments_as_text: bool,
    /// The calls are only written if the content is null.
    null_content: bool,
}

impl CallInput {
    /// Puts a message into this form, if it has calls.
    pub fn adapt(self, message: &mut Value) {
        let Some(Value::Array(calls)) = message.get_mut("tool_calls") else { return };
        let arguments = calls.iter_mut().filter_map(|call| call.pointer_mut("/function/arguments"));
        for arguments in arguments.filter(|value| self.arguments_as_text && !value.is_string()) {
            *arguments = super::spaced_json(arguments).into();
        }
        if self.null_content {
            message["content"] = Value::Null;
        }
    }
}

impl Habits {
    pub(super) fn of(template: &ChatTemplate) -> Self {
        let shows = |chat: &Chat| template.render(chat).is_ok_and(|text| text.contains(MARK));
        let question = || Chat::default().message("user", "Hello");
        let with_tool = |name: &str| question().variable("tools", json!([definition(name)]));
        let with_call = |input: CallInput, argument: &str| {
            let function = json!({"name": "find", "arguments": {"query": argument}});
            let call = json!({"id": CALL_ID, "type": "function", "function": function});
            let mut message = json!({"role": "assistant", "content": "", "tool_calls": [call]});
            input.adapt(&mut message);
            // With a prompt for a next turn, a template may take this one for its beginning.
            with_tool("find").json_message(message).variable("add_generation_prompt", false.into())
        };

        let inputs = [(false, false), (true, false), (false, true), (true, true)]
            .map(|(arguments_as_text, null_content)| CallInput { arguments_as_text, null_content });
        let calls = inputs.into_iter().find(|&input| {
            // A template that expects JSON text prints an object as Python would.
            let text = template.render(&with_call(input, MARK)).unwrap_or_default();
            text.contains(MARK) && !text.contains(&format!("'query': '{MARK}'"))
        });
        let result =
            json!({"role": "tool", "name": "find", "tool_call_id": CALL_ID, "content": MARK});
        Self {
            shows_system: shows(&Chat::default().message("system", MARK).message("user", "Hello")),
            shows_tools: shows(&with_tool(MARK)),
            calls,
            markers: ReplyMarkers::of(template, calls),
            shows_results: calls
                .is_some_and(|input| shows(&with_call(input, "a").json_message(result))),
        }
    }
}

fn definition(name: &str) -> Value {
    let query = json!({"type": "string", "description": "What to find."});
    let parameters =
        json!({"type": "object", "properties": {"query": query}, "required": ["query"]});
    let function = json!({"name": name, "description": "Finds.", "parameters": parameters});
    json!({"type": "function", "function": function})
}
