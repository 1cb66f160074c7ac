//! The options that a `%json` schema gives llguidance under its key `x-guidance`.

use std::borrow::Cow;

use serde_json::Value;

use crate::{JsonSchemaOptions, Whitespace};

/// The options to compile a schema with, and those of its own that are not followed. All of those
/// concern how a value is spelt, and not which values there are.
pub(super) fn for_schema<'a>(
    schema: &str,
    given: &'a JsonSchemaOptions,
) -> (Cow<'a, JsonSchemaOptions>, Vec<String>) {
    let (mut options, mut ignored) = (Cow::Borrowed(given), Vec::new());
    // Whatever is wrong with the text is left for the schema's own reader.
    let parsed = schema.contains("x-guidance").then(|| serde_json::from_str::<Value>(schema).ok());
    let own = parsed.as_ref().and_then(|parsed| parsed.as_ref()?.get("x-guidance")?.as_object());
    let Some(own) = own else { return (options, ignored) };
    let is_usual = |key: &str, usual: &str| own.get(key).is_none_or(|value| value == usual);
    let has_usual_separators = is_usual("item_separator", ",")
        && is_usual("key_separator", ":")
        && own.get("whitespace_pattern").is_none_or(Value::is_null);
    for (key, value) in own {
        match (key.as_str(), value) {
            ("whitespace_flexible", Value::Bool(false)) if has_usual_separators => {
                options.to_mut().whitespace = Whitespace::Compact;
            }
            ("lenient", Value::Bool(true)) => options.to_mut().lenient = true,
            ("item_separator" | "key_separator", _) if has_usual_separators => {}
            // `oneOf` is enforced exactly, so there is nothing to coerce.
            ("whitespace_flexible", Value::Bool(true))
            | ("lenient" | "coerce_one_of", _)
            | (_, Value::Null) => {}
            _ => ignored.push(key.clone()),
        }
    }
    (options, ignored)
}
