//! The tools of a request, and how the served model is told of them and writes its calls.

use maskwright::{ToolChoice, ToolFormat};
use serde_json::Value;

use super::request::Request;
use crate::App;
use crate::error::{Error, Result};

/// Tools that the turn may call.
pub(super) struct Tools<'a> {
    pub json: &'a str,
    pub definitions: Vec<Value>,
    pub choice: ToolChoice,
}

impl<'a> Tools<'a> {
    pub fn read(request: &'a Request) -> Result<Option<Self>> {
        let choice = read_choice(request.tool_choice.as_ref())?;
        let json = request.tools.as_ref().map_or("[]", |tools| tools.get());
        let definitions: Vec<Value> =
            serde_json::from_str(json).map_err(|cause| Error::invalid("tools", cause))?;
        match choice {
            ToolChoice::None => Ok(None),
            ToolChoice::Auto if definitions.is_empty() => Ok(None),
            _ => Ok(Some(Self { json, definitions, choice })),
        }
    }

    pub fn names(&self) -> Vec<String> {
        let name =
            |tool: &Value| Some(tool.get("function").unwrap_or(tool)["name"].as_str()?.into());
        self.definitions.iter().filter_map(name).collect()
    }

    /// What a chat template that knows tools would have said.
    pub fn instruction(&self, format: &ToolFormat) -> String {
        let functions = self.definitions.iter().map(|tool| tool.get("function").unwrap_or(tool));
        let list: Vec<_> = functions.map(Value::to_string).collect();
        let example = format.write([("NAME", "{...}")]);
        format!("You can call these tools:\n{}\n\nTo call one, write:\n{example}", list.join("\n"))
    }
}

fn read_choice(choice: Option<&Value>) -> Result<ToolChoice> {
    let Some(choice) = choice else { return Ok(ToolChoice::Auto) };
    match (choice.as_str(), choice["function"]["name"].as_str()) {
        (Some("auto"), _) => Ok(ToolChoice::Auto),
        (Some("none"), _) => Ok(ToolChoice::None),
        (Some("required"), _) => Ok(ToolChoice::Required),
        (_, Some(name)) => Ok(ToolChoice::Named(name.into())),
        _ => Err(Error::invalid(
            "tool_choice",
            r#"write "auto", "none", "required" or {"type": "function", "function": {"name": ...}}"#,
        )),
    }
}

/// Whether the model's chat template writes tools, calls and results itself.
pub(super) fn template_knows_tools(app: &App) -> bool {
    app.model.chat_template().is_some_and(|template| template.contains("tool_calls"))
}

pub(super) fn format(app: &App) -> Result<ToolFormat> {
    let template = app.model.chat_template().unwrap_or_default();
    let known = app.options.tool_format.clone().or_else(|| ToolFormat::for_template(template));
    // Llama 3.2's template has no marker of its own, but keeps the family's role for results.
    let fallback = if template.contains("ipython") { "llama3" } else { "hermes" };
    Ok(known.map_or_else(|| ToolFormat::preset(fallback), Ok)?)
}
