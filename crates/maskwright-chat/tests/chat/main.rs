//! The planner and its parts, through the public interface and small templates of our own.

mod inference;
mod outline;
mod plan;
mod reply;
mod template;

use maskwright::{Constraint, Source};
use maskwright_chat::Answer;

/// ChatML with no tools and no thinking, as SmolLM2 has.
const PLAIN: &str = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}\
    {% if add_generation_prompt %}<|assistant|>{% endif %}";

const TOOLS: &str = r#"[
    {"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": {
        "type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "array"}}}}},
    {"type": "function", "function": {"name": "now"}}
]"#;

fn answer(source: Source) -> Answer {
    Answer::new(&Constraint { source, options: Default::default() }).unwrap()
}
