//! Reads a list of tools, as chat APIs and MCP servers write them.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use crate::base::document::{Kind, Value};
use crate::base::error::{ErrorKind, Result, Warning};
use crate::frontend::builder::Builder;
use crate::frontend::builder::part::Part;
use crate::frontend::json_schema;
use crate::{ExtraKeys, JsonSchemaOptions};

const SCHEMA_FIELDS: [&str; 3] = ["parameters", "input_schema", "inputSchema"];
const OTHER_FIELDS: [&str; 6] = ["type", "name", "description", "strict", "title", "annotations"];
const NO_ARGUMENTS: &str = r#"{"type": "object", "additionalProperties": false}"#;

pub(super) struct Tool<'a> {
    pub name: Cow<'a, str>,
    definition: Value<'a>,
}

/// The tools of a list, or of a request that holds one.
pub(super) fn read(root: Value<'_>) -> Result<Vec<Tool<'_>>> {
    let (list, mut names) = (root.field("tools").unwrap_or(root), FxHashSet::default());
    let tools =
        list.items().map_err(|error| error.with_help("give a list of tools"))?.map(|item| {
            if let Some(kind) = item.field("type").filter(|kind| kind.lossy_text() != "function") {
                return Err(
                    kind.error(ErrorKind::Unsupported, "only function tools can be enforced")
                );
            }
            let definition = item.field("function").unwrap_or(item);
            let source = definition.required("name")?;
            let name = source.exact_text()?;
            if name.is_empty() || name.contains(|c: char| c.is_control() || "\"\\<>".contains(c)) {
                let message = format!("{name:?} cannot be written as a tool's name");
                let help = "a name has no quote, backslash, angle bracket or control character";
                return Err(source.error(ErrorKind::Invalid, message).with_help(help));
            }
            if !names.insert(name.clone()) {
                return Err(
                    source.error(ErrorKind::Invalid, format!("tool `{name}` is defined twice"))
                );
            }
            Ok(Tool { name, definition })
        });
    tools.collect()
}

impl Tool<'_> {
    /// The tool's arguments. Each error and warning names the tool.
    pub fn arguments(&self, builder: &mut Builder, options: &JsonSchemaOptions) -> Result<Part> {
        let (earlier, prefix) = (builder.warnings.len(), format!("tool `{}`: ", self.name));
        let part = self.compile(builder, options).map_err(|error| error.with_prefix(&prefix))?;
        for warning in &mut builder.warnings[earlier..] {
            *warning = Warning::new(warning.pointer(), [&prefix, warning.message()].concat());
        }
        Ok(part)
    }

    fn compile(&self, builder: &mut Builder, options: &JsonSchemaOptions) -> Result<Part> {
        let Some(schema) = SCHEMA_FIELDS.iter().find_map(|field| self.definition.field(field))
        else {
            self.definition
                .expect_only(&[&SCHEMA_FIELDS[..], &OTHER_FIELDS].concat(), &mut builder.warnings);
            return builder.embed(&self.name, &json_schema::compile(NO_ARGUMENTS, options)?);
        };
        let mut text = Cow::Borrowed(schema.expect(Kind::Object)?.node().text);
        match schema.member("type") {
            Some(kind) if kind.lossy_text() == "object" => {}
            Some(kind) => return Err(kind.error(ErrorKind::Invalid, "the type must be \"object\"")),
            // Added at the end, so that spans still hold.
            None => {
                let comma = if schema.children().next().is_some() { "," } else { "" };
                text = format!(r#"{}{comma}"type":"object"}}"#, &text[..text.len() - 1]).into();
            }
        }
        let compiled = match self.definition.flag("strict")? {
            Some(true) => {
                json_schema::compile(&text, &options.clone().extra_keys(ExtraKeys::Forbid))
            }
            _ => json_schema::compile(&text, options),
        };
        builder.embed_at(&self.name, schema, compiled)
    }
}
