//! What the planner puts in the prompt, and what its grammar allows, for each kind of template.

use maskwright::{Source, ToolChoice};
use maskwright_chat::{Chat, ChatTemplate, Error, Plan, Tools, Turn};
use serde_json::json;

use crate::{PLAIN, TOOLS, answer};

/// Writes calls as Hermes does. `SHOW` stands where the tools may be shown.
const WITH_CALLS: &str = r#"SHOW{% for m in messages %}<|{{ m.role }}|>{{ m.content }}
{%- for call in m.tool_calls or [] %}{{ '\n' if not loop.first }}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|end|>{% endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}"#;
const CALL: &str = "<tool_call>\n{\"name\": \"now\", \"arguments\": {}}\n</tool_call>";

fn asking(question: &str) -> Turn {
    Turn { chat: Chat::default().message("user", question), ..Turn::default() }
}

fn with_tools(tools: Tools) -> Turn {
    Turn { tools: Some(tools), ..asking("Time?") }
}

/// The plan and its prompt.
#[track_caller]
fn plan(turn: &Turn, source: &str) -> (Plan, String) {
    let template = ChatTemplate::new(source);
    let plan = turn.plan(Some(&template)).unwrap();
    let prompt = template.render(&plan.chat).unwrap();
    (plan, prompt)
}

fn allows(plan: &Plan, output: &str) -> bool {
    plan.grammar.as_ref().unwrap().check(output.as_bytes()).unwrap().is_none()
}

#[test]
fn a_schema_comes_before_the_question_so_that_requests_share_a_prefix() {
    let schema = Source::JsonSchema(r#"{"type": "object"}"#.into());
    let turn = Turn { answer: Some(answer(schema).purpose("A city.")), ..asking("Where?") };
    let instruction = "A city.\nAnswer with a JSON object.";
    let expected = format!("<|system|>{instruction}<|end|><|user|>Where?<|end|><|assistant|>");
    assert_eq!(plan(&turn, PLAIN).1, expected);

    let refuses = "{{ raise_exception('no system') if messages[0].role == 'system' }}";
    let expected = format!("<|user|>{instruction}\n\nWhere?<|end|><|assistant|>");
    assert_eq!(plan(&turn, &format!("{refuses}{PLAIN}")).1, expected);

    let hidden = Turn { answer: turn.answer.clone().map(|answer| answer.hidden()), ..turn };
    let (hidden, prompt) = plan(&hidden, PLAIN);
    assert_eq!(prompt, "<|user|>Where?<|end|><|assistant|>");
    assert!(allows(&hidden, "{}") && !allows(&hidden, "[]"));
}

#[test]
fn a_template_is_given_any_definitions_in_openai_s_form() {
    let mcp = r#"{"tools": [{"name": "now", "inputSchema": {"type": "object"}}]}"#;
    let source = WITH_CALLS.replace("SHOW", "{{ tools | tojson }}");
    let (plan, prompt) = plan(&with_tools(Tools::new(mcp)), &source);
    let parameters = json!({"type": "object", "properties": {}});
    let function = json!({"name": "now", "description": "", "parameters": parameters});
    let shown: serde_json::Value = prompt.split_once("<|user|>").unwrap().0.parse().unwrap();
    assert_eq!(shown, json!([{"type": "function", "function": function}]));
    assert!(allows(&plan, CALL) && plan.notes.is_empty());
}

#[test]
fn a_template_that_writes_calls_but_no_definitions_has_them_described() {
    let (plan, prompt) = plan(&with_tools(Tools::new(TOOLS)), &WITH_CALLS.replace("SHOW", ""));
    assert!(prompt.starts_with("<|system|>") && prompt.contains("add: Adds.\n- a (string"));
    assert!(allows(&plan, CALL) && plan.notes.is_empty());
}

#[test]
fn a_template_without_tools_is_taught_a_format_and_told_of_past_calls() {
    let call = |name| json!({"function": {"name": name, "arguments": "{\"a\":\"x\"}"}});
    let chat = Chat::from_messages(&[
        json!({"role": "user", "content": "Go."}),
        json!({"role": "assistant", "tool_calls": [call("add"), call("now")]}),
        json!({"role": "tool", "content": "3"}),
        json!({"role": "tool", "content": "noon"}),
    ]);
    let (plan, prompt) =
        plan(&Turn { chat: chat.unwrap(), ..with_tools(Tools::new(TOOLS)) }, PLAIN);
    let arguments = r#"{"a": "x"}"#;
    let calls = plan.tool_format.unwrap().render([("add", arguments), ("now", arguments)]).unwrap();
    let results = "The tool answered: 3\n\nThe tool answered: noon\n\n\
        If that is enough, now answer my question in words.";
    let end = format!("<|assistant|>{calls}<|end|><|user|>{results}<|end|><|assistant|>");
    assert!(prompt.ends_with(&end), "{prompt}");
    assert!(plan.notes[0].contains("no place for tools"));
}

#[test]
fn a_format_that_cannot_be_inferred_is_an_error_unless_nothing_may_be_called() {
    let template = ChatTemplate::new(format!("{{{{ tools }}}}{PLAIN}"));
    let error = with_tools(Tools::new(TOOLS)).plan(Some(&template)).unwrap_err();
    assert!(matches!(error, Error::ToolFormat(_)), "{error}");
    for idle in [Tools::new("[]"), Tools { choice: ToolChoice::None, ..Tools::new(TOOLS) }] {
        assert!(with_tools(idle).plan(Some(&template)).unwrap().grammar.is_none());
    }
}

#[test]
fn no_call_can_be_written_where_none_is_allowed() {
    let turn = with_tools(Tools { choice: ToolChoice::None, ..Tools::new(TOOLS) });
    let (plan, prompt) = plan(&turn, &WITH_CALLS.replace("SHOW", "{{ tools or '' }}"));
    assert_eq!(prompt, "<|user|>Time?<|end|><|assistant|>");
    assert!(allows(&plan, "Noon.") && !allows(&plan, CALL));
}

#[test]
fn a_fault_in_the_definitions_has_its_place() {
    for json in ["[{\"name\": }]", r#"[{"name": "pay", "parameters": {"required": "sum"}}]"#] {
        let planned = with_tools(Tools::new(json)).plan(Some(&ChatTemplate::new(PLAIN)));
        assert!(matches!(planned, Err(Error::Tools(error)) if error.span().is_some()), "{json}");
    }
}

#[test]
fn the_grammar_starts_where_the_template_leaves_the_thought() {
    let closes_if_off = "{% if enable_thinking is false %}<think></think>{% endif %}";
    let (thought, bare, inside) = ("<think>hm</think>a", "a", "hm</think>a");
    for (ending, thinking_budget, allowed) in [
        ("", None, &[bare][..]),
        ("", Some(9), &[thought]),
        (closes_if_off, None, &[thought, bare]),
        (closes_if_off, Some(0), &[bare]),
        (closes_if_off, Some(9), &[thought]),
        ("<think>\n", None, &[inside, thought]),
        ("<think>\n", Some(9), &[inside, thought]),
    ] {
        let answer = Some(answer(Source::Choice(vec!["a".into()])));
        let turn = Turn { answer, thinking_budget, ..asking("Which?") };
        let (plan, prompt) = plan(&turn, &format!("{PLAIN}{ending}"));
        for output in [thought, bare, inside] {
            assert_eq!(allows(&plan, output), allowed.contains(&output), "{output} after {prompt}");
        }
        let is_invited = prompt.contains("think step by step");
        assert_eq!(is_invited, ending.is_empty() && thinking_budget.is_some(), "{prompt}");
    }
}
