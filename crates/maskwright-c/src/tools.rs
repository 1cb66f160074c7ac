//! `mw_tools`: one description of a turn, from which both its grammar and its parser are made.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use maskwright::{Grammar, Thinking, ThinkingMode, ToolChoice, ToolFormat, ToolOptions};

use crate::boundary::{create, destroy, given, terminated, text};
use crate::grammar::mw_grammar;
use crate::options::mw_options;
use crate::status::{Result, bad_argument, guard, mw_status};

/// The tools that a turn may call, and how calls are written.
pub struct mw_tools {
    pub(crate) definitions: String,
    pub(crate) options: ToolOptions,
}

/// Takes a JSON list of tool definitions. `format` is NUL-terminated: a preset's name, such as
/// `hermes`, or a format as JSON. The options are for the tools' schemas, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_tools_new(
    definitions: *const c_char,
    length: usize,
    format: *const c_char,
    options: Option<&mw_options>,
    out: Option<&mut MaybeUninit<*mut mw_tools>>,
) -> mw_status {
    create(out, || {
        // SAFETY: the header's rules.
        let (definitions, format) =
            unsafe { (text("definitions", definitions, length)?, terminated("format", format)?) };
        let read = if format.contains('{') { ToolFormat::from_json } else { ToolFormat::preset };
        let schema = mw_options::or_default(options).json_schema().clone();
        let options = ToolOptions::new(read(format)?).schema(schema);
        Ok(mw_tools { definitions: definitions.to_owned(), options })
    })
}

/// Changes the turn, given two NUL-terminated strings.
///
/// - `choice`: `auto` (the default), `required`, `none`, or any OpenAI `tool_choice` as JSON
/// - `parallel`: `true` (the default) or `false`
/// - `thinking`: `required`, `optional`, or `opened` if the prompt has started the thought
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_tools_set(
    tools: Option<&mut mw_tools>,
    name: *const c_char,
    value: *const c_char,
) -> mw_status {
    guard(|| {
        // SAFETY: the header's rules.
        let (name, value) = unsafe { (terminated("name", name)?, terminated("value", value)?) };
        let tools = given("tools", tools)?;
        tools.options = with_setting(tools.options.clone(), name, value)?;
        Ok(())
    })
}

fn with_setting(options: ToolOptions, name: &str, value: &str) -> Result<ToolOptions> {
    let thinking = |mode| Thinking::default().mode(mode);
    Ok(match (name, value) {
        ("choice", "auto") => options.choice(ToolChoice::Auto),
        ("choice", "required") => options.choice(ToolChoice::Required),
        ("choice", "none") => options.choice(ToolChoice::None),
        ("choice", json) => options.choice(ToolChoice::from_json(json)?),
        ("parallel", "true" | "false") => options.parallel(value == "true"),
        ("thinking", "required") => options.thinking(thinking(ThinkingMode::Required)),
        ("thinking", "optional") => options.thinking(thinking(ThinkingMode::Optional)),
        ("thinking", "opened") => options.thinking(thinking(ThinkingMode::Opened)),
        _ => return Err(bad_argument(format!("`{name}` = `{value}` is not a setting of a turn"))),
    })
}

/// Makes the turn either calls or a text of this grammar, with no free text.
#[unsafe(no_mangle)]
pub extern "C" fn mw_tools_set_answer(
    tools: Option<&mut mw_tools>,
    answer: Option<&mw_grammar>,
) -> mw_status {
    guard(|| {
        let (tools, answer) = (given("tools", tools)?, given("answer", answer)?);
        tools.options = tools.options.clone().answer(answer.grammar.clone());
        Ok(())
    })
}

/// Compiles the grammar of the turn.
#[unsafe(no_mangle)]
pub extern "C" fn mw_grammar_tools(
    tools: Option<&mw_tools>,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
) -> mw_status {
    create(out, || {
        let tools = given("tools", tools)?;
        Ok(Grammar::tools(&tools.definitions, &tools.options)?.into())
    })
}

/// Frees tools.
#[unsafe(no_mangle)]
pub extern "C" fn mw_tools_free(tools: Option<Box<mw_tools>>) {
    destroy(tools);
}
