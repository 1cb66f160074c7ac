//! A reply adds up to the same parts however its output is cut into pieces.

use maskwright::{Source, ToolFormat};
use maskwright_chat::{Call, Chat, ChatTemplate, Plan, Reply, Tools, Turn};

use crate::{TOOLS, answer};

#[track_caller]
fn check(plan: &Plan, output: &str, thought: &str, content: &str, calls: &[(&str, &str)]) {
    let calls = calls.iter().enumerate().map(|(index, &(name, arguments))| Call {
        index,
        name: Some(name.into()),
        arguments: arguments.into(),
    });
    let expected =
        Reply { thought: thought.into(), content: content.into(), calls: calls.collect() };
    for size in 1..=output.len() {
        let (mut parser, mut sum) = (plan.parser(), Reply::default());
        output.as_bytes().chunks(size).for_each(|piece| sum.append(parser.push(piece)));
        sum.append(parser.finish());
        assert_eq!(sum, expected, "in pieces of {size} bytes");
    }
}

fn with_tools(preset: &str) -> Turn {
    let tools = Tools { format: ToolFormat::preset(preset).ok(), ..Tools::new(TOOLS) };
    Turn { tools: Some(tools), ..Turn::default() }
}

#[test]
fn characters_stay_whole() {
    check(&Turn::default().plan(None).unwrap(), "né 🦀 日本", "", "né 🦀 日本", &[]);
}

#[test]
fn a_thought_leaves_its_markers_behind() {
    let plan = |template: &str, thinking_budget| {
        let chat = Chat::default().message("user", "Hi");
        let turn = Turn { chat, thinking_budget, ..Turn::default() };
        turn.plan(Some(&ChatTemplate::new(template))).unwrap()
    };
    check(&plan("", Some(9)), "<think>a </b</think>\n\n\nc", "a </b", "\nc", &[]);
    check(&plan("<think>", None), "<th</think>é", "<th", "é", &[]);
    let optional = plan("{# </think> #}", None);
    check(&optional, "<thin>", "", "<thin>", &[]);
    check(&optional, "<think>cut </thi", "cut </thi", "", &[]);
}

#[test]
fn calls_are_found_in_each_format() {
    let calls = [("add", r#"{"a": "}</tool_call> é", "b": [1]}"#), ("now", "{}")];
    for preset in ["hermes", "llama3", "mistral"] {
        let output =
            format!("So <t {}", ToolFormat::preset(preset).unwrap().render(calls).unwrap());
        check(&with_tools(preset).plan(None).unwrap(), &output, "", "So <t ", &calls);
    }
    check(&with_tools("hermes").plan(None).unwrap(), "1 <tool", "", "1 <tool", &[]);
}

#[test]
fn an_answer_that_resembles_a_call_stays_an_answer() {
    let turn =
        Turn { answer: Some(answer(Source::Regex("(?s).*".into()))), ..with_tools("llama3") };
    for text in [
        r#"{"name": "Ada", "age": 36}"#,
        r#"{"name": "Ada", "parameters": {}}"#,
        r#"[{"name": "add", "parameters": {}}]"#,
    ] {
        check(&turn.plan(None).unwrap(), text, "", text, &[]);
    }
}

#[test]
fn a_stop_string_ends_the_content_only_where_that_is_valid() {
    let free = Turn { stops: vec!["é!".into(), "\n\n".into()], ..Turn::default() };
    check(&free.plan(None).unwrap(), "é?\né!b\n\n", "", "é?\n", &[]);
    check(&free.plan(None).unwrap(), "a\n", "", "a\n", &[]);
    let answer = Some(answer(Source::Regex(r"(\(\w+,\w+\),?)+".into())));
    let pairs = Turn { answer, stops: vec![",".into()], ..Turn::default() };
    check(&pairs.plan(None).unwrap(), "(a,b),(c,d)", "", "(a,b)", &[]);
}
