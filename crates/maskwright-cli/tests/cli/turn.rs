//! `--think` and `--tools`: what reaches each stream, and what the model's template decides.

use serde_json::Value;

use crate::generate::{assert_valid, json_lines, read_example};
use crate::{Folder, Outcome, REAL_MODEL, tiny_model};

/// A folder with the example's tools, and in `model` the tiny model with this chat template.
pub fn with_template(template: &str) -> Folder {
    let folder = Folder::new();
    for file in tiny_model().read_dir().unwrap().map(Result::unwrap) {
        let name = format!("model/{}", file.file_name().display());
        folder.write(&name, std::fs::read(file.path()).unwrap());
    }
    folder.write("model/chat_template.jinja", template);
    folder.write("tools.json", read_example("tools.json"));
    folder
}

pub const HERMES: &str = r#"{{ '\n' if not loop.first }}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>"#;

/// A template that lists the tools' names, and writes each past `call` like this.
pub fn writing_calls(call: &str) -> String {
    "{% for tool in tools or [] %}{{ tool.function.name }} {% endfor %}{% for m in messages %}\
     <{{ m.role }}>{{ m.content }}{% for call in m.tool_calls or [] %}CALL{% endfor %}\
     {{ eos_token }}{% endfor %}{% if add_generation_prompt %}<assistant>{% endif %}"
        .replace("CALL", call)
}

/// Asserts that there are calls, and that each follows its tool's schema.
#[track_caller]
fn assert_valid_calls(output: &Value) {
    let tools: Vec<Value> = serde_json::from_str(&read_example("tools.json")).unwrap();
    let calls = output["tool_calls"].as_array().unwrap();
    assert!(!calls.is_empty(), "{output}");
    for call in calls {
        let tool = tools.iter().find(|tool| tool["function"]["name"] == call["name"]).unwrap();
        assert_valid(&tool["function"]["parameters"].to_string(), &call["arguments"].to_string());
    }
}

#[test]
fn the_thought_goes_to_standard_error_and_the_answer_alone_to_standard_output() {
    let folder = Folder::new();
    for seed in 0..5 {
        let words = format!("generate --raw hi --regex [a-zé]{{5}} --think 12 --seed {seed}");
        let output = &json_lines(&folder.run(&format!("{words} --json")).expect(0, &[]))[0];
        let [text, thought, answer] =
            ["text", "thought", "answer"].map(|field| output[field].as_str().unwrap());
        assert!(text.starts_with(&format!("<think>{thought}</think>")) && text.ends_with(answer));
        assert_eq!(answer.chars().count(), 5);
        let mut streamed = folder.command(&words);
        let streamed = Outcome::of(streamed.env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1"));
        assert_eq!(streamed.stdout, format!("{answer}\n"));
        assert!(streamed.stderr.starts_with(&format!("{thought}\n")), "{streamed:?}");
    }
    folder.run("generate --raw hi --think 600").expect(2, &["raise --max-tokens"]);
}

#[test]
fn a_template_that_opens_the_thought_is_not_made_to_open_it_again() {
    let template = "{{ messages[0].content }}{% if enable_thinking %}<think>\n{% endif %}";
    let outcome =
        with_template(template).run("generate hi --model model --choice a --think 1 --json");
    let output = &json_lines(&outcome.expect(0, &[]))[0];
    let [text, thought] = ["text", "thought"].map(|field| output[field].as_str().unwrap());
    assert!(text.starts_with(&format!("{thought}</think>")), "{output}");
}

#[test]
fn a_raw_prompt_can_open_the_thought_too() {
    let outcome =
        Folder::new().run("generate --raw hi<think> --no-healing --choice a --think 1 --json");
    let output = &json_lines(&outcome.expect(0, &[]))[0];
    assert!(!output["text"].as_str().unwrap().contains("<think>") && output["answer"] == "a");
}

#[test]
fn calls_are_made_in_the_format_of_the_template() {
    let words =
        "generate hi --model model --tools tools.json --tool-choice required --accept-closed";
    let named = "[TOOL_CALLS]{{ call.function.name }}[ARGS]{{ call.function.arguments | tojson }}";
    for (trigger, template) in
        [("<tool_call>", writing_calls(HERMES)), ("[TOOL_CALLS]", writing_calls(named))]
    {
        let folder = with_template(&template);
        let output = &json_lines(&folder.run(&format!("{words} --json")).expect(0, &[]))[0];
        assert!(output["text"].as_str().unwrap().starts_with(trigger), "{output}");
        assert_valid_calls(output);
        let plain = &json_lines(&folder.run(words))[0];
        assert_eq!((&plain["answer"], &plain["tool_calls"]), (&"".into(), &output["tool_calls"]));
    }
}

#[test]
fn the_flags_decide_which_turns_match() {
    let folder = with_template("");
    let call = r#"<f=get_weather>{"city": "Oslo"}</f>"#;
    folder.write("format", r#"{"triggers": ["<f="], "call": "<f=$name>$arguments</f>"}"#);
    for (flags, text, status) in [
        ("", call.repeat(2), 0),
        ("--single-call", call.repeat(2), 1),
        ("--tool-choice none", call.into(), 1),
        ("--tool-choice convert_currency", call.into(), 1),
        ("--tool-choice get_wether", call.into(), 2),
        ("--choice yes", "yes".into(), 0),
        ("--choice yes", "no".into(), 1),
        ("--think 1", format!("<think>Cold?</think>{call}"), 0),
    ] {
        let words = format!("check --tools tools.json --tool-format format {flags} -");
        folder.write("input", text).run(&words).expect(status, &[]);
    }
    folder.write("tools.json", r#"[{"name": "pay", "parameters": {"required": "sum"}}]"#);
    folder.run("check --tools tools.json").expect(2, &["tools.json:1:", "`pay`", "required"]);
}

#[test]
fn a_real_model_whose_template_has_no_tools_is_told_of_them() {
    let folder = with_template("");
    folder.write("input", "What is the weather in Oslo?");
    let flags = "--tools tools.json --tool-choice required --single-call";
    let outcome = folder.run(&format!("generate - --model {REAL_MODEL} {flags}")).expect(0, &[]);
    assert_valid_calls(&json_lines(&outcome)[0]);
    assert!(outcome.stdout.contains("Oslo"), "{}", outcome.stdout);
}
