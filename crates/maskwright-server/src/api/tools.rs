//! Translates a request's tools for the planner.

use maskwright::{Options, ToolChoice};
use maskwright_chat::Tools;
use serde_json::Value;

use super::request::Request;
use crate::App;
use crate::error::{Error, Result};

const CHOICES: &str =
    r#"write "auto", "none", "required" or {"type": "function", "function": {"name": ...}}"#;

/// The tools, even if none may be called: the grammar then keeps a call out of the content.
pub(super) fn read(app: &App, request: &Request, options: Options) -> Result<Option<Tools>> {
    let choice = request.tool_choice.as_ref().map(|json| ToolChoice::from_json(&json.to_string()));
    let choice = choice.transpose().map_err(|cause| {
        Error::invalid("tool_choice", format!("{}; {CHOICES}", cause.message()))
    })?;
    let choice = choice.unwrap_or(ToolChoice::Auto);
    let json = request.tools.as_ref().map_or("[]", |tools| tools.get());
    let is_empty = serde_json::from_str::<[(); 0]>(json).is_ok();
    if is_empty && matches!(choice, ToolChoice::Auto | ToolChoice::None) {
        return Ok(None);
    }
    Ok(Some(Tools {
        choice,
        parallel: request.parallel_tool_calls != Some(false),
        format: app.options.tool_format.clone(),
        options,
        ..Tools::new(json)
    }))
}

/// The names of OpenAI's custom tools, which take text in place of arguments.
pub(super) fn custom_names(tools: &Tools) -> Vec<String> {
    let definitions: Vec<Value> = serde_json::from_str(&tools.json).unwrap_or_default();
    let custom = definitions.iter().filter(|tool| tool["type"] == "custom");
    let name = |tool: &Value| Some(tool.get("custom").unwrap_or(tool)["name"].as_str()?.into());
    custom.filter_map(name).collect()
}
