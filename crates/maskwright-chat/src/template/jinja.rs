//! Jinja as `transformers` sets it up, which is what chat templates are written for.

use std::fmt::Write;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde, ValueKind};
use minijinja::{Environment, Error, ErrorKind::InvalidOperation, Value};

/// A template comes with a model, from anyone. This many instructions take a few seconds, and are
/// enough for thousands of messages and tools.
const FUEL: u64 = 50_000_000;

pub(super) const NAME: &str = "chat template";

/// An environment that holds `source` under [`NAME`].
pub(super) fn compile(source: &str) -> Result<Environment<'static>, Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_fuel(Some(FUEL));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_filter("tojson", to_json);
    environment.add_filter("from_json", |text: &str| {
        let value: serde_json::Value = serde_json::from_str(text).map_err(refusal)?;
        Ok::<_, Error>(Value::from(Serde(&value)))
    });
    // In Python `none` is not iterable, and a string or a mapping is a sequence.
    environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    environment.add_test("sequence", |value: &Value| {
        use ValueKind::{Iterable, Map, Seq, String, Undefined};
        matches!(value.kind(), Iterable | Map | Seq | String | Undefined)
    });
    environment.add_function("raise_exception", |message: String| Err::<(), _>(refusal(message)));
    environment.add_function("strftime_now", |format: &str| {
        jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now()).map_err(refusal)
    });
    // Jinja reads every kind of line break as `\n`.
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    environment.add_template_owned(NAME, without_generation_blocks(&source))?;
    Ok(environment)
}

/// `{% generation %}` marks the text that training learns from, and changes none. An `if` that
/// always holds keeps the tags' effect on the whitespace around them.
fn without_generation_blocks(source: &str) -> String {
    let mut pieces = source.split("{%");
    let mut rewritten = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let tag = piece.split_once("%}").map_or("", |(tag, _)| tag);
        rewritten += "{%";
        rewritten += &match tag.trim_matches(['-', '+']).trim() {
            "generation" => piece.replacen("generation", "if true", 1),
            "endgeneration" => piece.replacen("endgeneration", "endif", 1),
            _ => piece.to_owned(),
        };
    }
    rewritten
}

fn refusal(message: impl ToString) -> Error {
    Error::new(InvalidOperation, message.to_string())
}

/// Python's `json.dumps`. The built-in filter escapes `<` and `'`, which models never saw.
fn to_json(value: &Value, options: Kwargs) -> Result<String, Error> {
    let indent = options.get::<Option<usize>>("indent")?.map(|width| width.min(64));
    let separators = options.get::<Option<Vec<String>>>("separators")?;
    let (comma, colon) = match separators.as_deref() {
        Some([comma, colon]) => (&**comma, &**colon),
        _ => (if indent.is_some() { "," } else { ", " }, ": "),
    };
    let is_set = |name| Ok::<_, Error>(options.get::<Option<bool>>(name)?.unwrap_or(false));
    let mut value = serde_json::to_value(value).map_err(refusal)?;
    if is_set("sort_keys")? {
        value.sort_all_objects();
    }
    let mut json = String::new();
    Layout { indent, comma, colon }.write(&value, 0, &mut json);
    Ok(if is_set("ensure_ascii")? { in_ascii(&json) } else { json })
}

/// JSON on one line, with a space after each comma and colon, as models see it most.
pub(crate) fn spaced_json(value: &serde_json::Value) -> String {
    let mut json = String::new();
    Layout { indent: None, comma: ", ", colon: ": " }.write(value, 0, &mut json);
    json
}

struct Layout<'a> {
    indent: Option<usize>,
    comma: &'a str,
    colon: &'a str,
}

impl Layout<'_> {
    fn write(&self, value: &serde_json::Value, depth: usize, json: &mut String) {
        use serde_json::Value::{Array, Object};
        let (open, close, members): (_, _, Vec<_>) = match value {
            Array(items) if !items.is_empty() => {
                ('[', ']', items.iter().map(|item| (None, item)).collect())
            }
            Object(fields) if !fields.is_empty() => {
                ('{', '}', fields.iter().map(|(key, field)| (Some(&**key), field)).collect())
            }
            _ => return json.push_str(&value.to_string()),
        };
        json.push(open);
        for (index, (key, member)) in members.into_iter().enumerate() {
            json.push_str(if index == 0 { "" } else { self.comma });
            self.break_line(depth + 1, json);
            if let Some(key) = key {
                json.extend([&*serde_json::Value::from(key).to_string(), self.colon]);
            }
            self.write(member, depth + 1, json);
        }
        self.break_line(depth, json);
        json.push(close);
    }

    fn break_line(&self, depth: usize, json: &mut String) {
        if let Some(width) = self.indent {
            json.extend(["\n", &" ".repeat(width * depth)]);
        }
    }
}

fn in_ascii(json: &str) -> String {
    let mut ascii = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => ascii.push(byte.into()),
            _ => drop(write!(ascii, "\\u{unit:04x}")),
        }
    }
    ascii
}
