//! Formats are inferred from templates of our own making, one for each way of writing.

use maskwright::{Grammar, Source, ToolFormat, ToolOptions};
use maskwright_chat::{Chat, ChatTemplate, Turn};
use serde_json::{Value, json};

use crate::{PLAIN, answer};

const TOOLS: &str = r#"[{"name": "mail", "parameters": {"properties": {
    "zip": {"type": "string"}, "days": {"type": "integer", "maximum": 9}, "tags": {"type": "array"}
}}}]"#;

/// A template that writes an assistant's message as `reply` does, where `f` is each call's function.
fn template(reply: &str) -> String {
    let reply = reply
        .replace("EACH", "{% for call in m.tool_calls %}{% set f = call.function %}")
        .replace("ARGUMENTS", "{% for key, value in f.arguments.items() %}")
        .replace("VALUE", "{{ value if value is string else value | tojson }}")
        .replace("END", "{% endfor %}");
    format!(
        "{{% for m in messages %}}<|{{{{ m.role }}}}|>{{% if m.role == 'assistant' %}}{reply}\
         {{% else %}}{{{{ m.content }}}}{{% endif %}}<|end|>{{% endfor %}}\
         {{% if add_generation_prompt %}}<|assistant|>{{% endif %}}"
    )
}

#[track_caller]
fn infer(reply: &str) -> ToolFormat {
    ChatTemplate::new(template(reply)).tool_format().unwrap()
}

/// The output is allowed and read back with its types, and a `3` that becomes `33` is refused.
#[track_caller]
fn check(format: &ToolFormat, output: &str, count: usize) {
    let grammar = Grammar::tools(TOOLS, &ToolOptions::new(format.clone())).unwrap();
    assert_eq!(grammar.check(output.as_bytes()).unwrap(), None, "{format:?}");
    assert!(grammar.check(output.replace('3', "33").as_bytes()).unwrap().is_some());
    let calls = format.parser(Some(TOOLS), None).unwrap().parse(output).calls;
    let read = Vec::from_iter(calls.iter().map(|call| call.arguments().parse::<Value>().unwrap()));
    assert_eq!(read, vec![json!({"zip": "908", "days": 3, "tags": ["a"]}); count]);
}

#[test]
fn json_calls_with_lists_ids_and_numbers() {
    let arguments = r#"{"zip": "908", "days": 3, "tags": ["a"]}"#;
    let format = infer(
        "{{ m.content }}{% if m.tool_calls %}[RUN]$[EACH{{ ', ' if not loop.first }}\
         #{{ loop.index }} {{ f.name }}={{ f.arguments | tojson }}@{{ call.id }};END]{% endif %}",
    );
    check(&format, &format!("Hm.[RUN]$[#1 mail={arguments}@a;, #2 mail={arguments}@b;]"), 2);
    assert!(format.render([("f", "{}")]).unwrap().starts_with("[RUN]$[#1 f={}@"));

    // This one wants the arguments as text, and makes one call at most.
    let format = infer(
        "{{ m.content }}EACH{{ raise_exception('one only') if not loop.first }}\
         {{ '<f ' + f.name + '>' + f.arguments }}</f>END",
    );
    check(&format, &format!("<f mail>{arguments}</f>"), 1);
    assert!(!format.has_parallel_calls());
}

#[test]
fn tags_that_are_flat_typed_or_nested() {
    let flat =
        "{{ m.content }}EACH<do {{ f.name }}>ARGUMENTS<{{ key }}>VALUE</{{ key }}>END</do>END";
    let call = r#"<do mail><zip>908</zip><days>3</days><tags>["a"]</tags></do>"#;
    check(&infer(flat), &call.repeat(2), 2);

    let typed = "{{ m.content }}EACH<do {{ f.name }}>ARGUMENTS{{ ';' if not loop.first }}\
        <p {{ key }} raw={{ value is string }}>VALUE</p>END</do>END";
    let call = r#"<do mail><p zip raw=True>908</p>;<p days raw=False>3</p>;<p tags raw=False>["a"]</p></do>"#;
    check(&infer(typed), call, 1);

    let nested = "{% macro write(v) %}{% if v is mapping %}{% for k, x in v.items() %}\
        <x:{{ k }}>{{ write(x) }}</x:{{ k }}>END{% elif v is string %}{{ v }}\
        {% elif v is iterable %}{% for x in v %}<x:li>{{ write(x) }}</x:li>END{% else %}{{ v | tojson }}\
        {% endif %}{% endmacro %}{{ m.content }}EACH<do {{ f.name }}>{{ write(f.arguments) }}</do>END";
    let arguments = "<x:zip>908</x:zip><x:days>3</x:days><x:tags><x:li>a</x:li></x:tags>";
    check(&infer(nested), &format!("<do mail>{arguments}</do>"), 1);
}

#[test]
fn python_literals_and_dictionaries() {
    let python = "{{ m.content }}EACH<py>{{ f.name }}(ARGUMENTS{{ ', ' if not loop.first }}\
        {{ key }}={{ \"'\" + value + \"'\" if value is string else value }}END)</py>END";
    check(&infer(python), "<py>mail(zip='908', days=3, tags=['a'])</py>", 1);

    let dictionary = "{% macro write(v) %}{% if v is mapping %}{{ '{' }}{% for k, x in v.items() %}\
        {{ ',' if not loop.first }}{{ k }}:{{ write(x) }}END}{% elif v is string %}<q>{{ v }}<q>\
        {% elif v is iterable %}[{% for x in v %}{{ ',' if not loop.first }}{{ write(x) }}END]\
        {% else %}{{ v | tojson }}{% endif %}{% endmacro %}\
        {{ m.content }}EACH<do>{{ f.name }}{{ write(f.arguments) }}</do>END";
    check(&infer(dictionary), "<do>mail{zip:<q>908<q>,days:3,tags:[<q>a<q>]}</do>", 1);
}

#[test]
fn a_model_s_own_thought_and_channels_hold_without_tools_too() {
    let channels = template(
        "{% if m.thinking %}<|mull|>{{ m.thinking }}<|next|>{% endif %}\
         {% if not m.tool_calls %}<|say|>{{ m.content }}<|said|>{% endif %}\
         EACH<|use|>{{ f.name }}<|with|>{{ f.arguments | tojson }}END",
    );
    let answer = Some(answer(Source::Choice(vec!["yes".into()])));
    let turn = Turn { chat: Chat::default().message("user", "Well?"), answer, ..Turn::default() };
    let plan = turn.plan(Some(&ChatTemplate::new(channels))).unwrap();
    let (output, grammar) =
        (b"<|mull|>Hm.<|next|><|say|>yes<|said|>", plan.grammar.as_ref().unwrap());
    assert!(grammar.check(output).unwrap().is_none() && grammar.check(b"yes").unwrap().is_some());
    let reply = plan.parse(output);
    assert_eq!((&*reply.thought, &*reply.content), ("Hm.", "yes"));
}

#[test]
fn what_is_not_certain_is_refused_with_its_reason() {
    let with_tags = |value: &str| {
        template(&format!(
            "{{{{ m.content }}}}EACH<do {{{{ f.name }}}}>ARGUMENTS<p {{{{ key }}}}>{value}</p>END</do>END"
        ))
    };
    for (source, reason) in [
        (PLAIN.into(), "it writes no calls"),
        ("{% if %}".into(), "syntax error"),
        (template("{{ m.content }}EACH<do>{{ f.arguments | tojson }}</do>END"), "a tool's name"),
        (template("{{ m.content }}EACH[{{ f.name }}{{ f.arguments | tojson }}]END"), "other text"),
        // The marks come through these unharmed, so only the second call shows the fault.
        (with_tags("{{ value | e if value is string else value | tojson }}"), "misreads"),
        (with_tags("{{ value[:12] if value is string else value | tojson }}"), "misreads"),
    ] {
        let error = ChatTemplate::new(&source).tool_format().unwrap_err().to_string();
        assert!(error.contains(reason), "{source}: {error}");
    }
}

#[test]
fn a_response_template_supplies_the_calls_that_a_chat_template_lacks() {
    let with_calls = |tool_calls: Value| {
        let fields = json!({"thinking": {"open": "(", "close": ")"}, "tool_calls": tool_calls});
        let config = json!({"chat_template": PLAIN, "response_template": {"fields": fields}});
        ChatTemplate::from_tokenizer_config(&config, None, None).unwrap().tool_format()
    };
    let arguments = r#"{"zip": "908", "days": 3, "tags": ["a"]}"#;
    let function = |name, arguments| json!({"function": {"name": name, "arguments": arguments}});

    let whole = json!({"function": "{content}"});
    let format = with_calls(json!({
        "open": "<c>", "close": "</c>", "content": "json", "repeats": true, "transform": whole,
    }));
    let call = format!("<c>\n{{\"name\": \"mail\", \"arguments\": {arguments}}}</c>");
    check(&format.unwrap(), &format!("(<c>){call}\n{call}"), 2);

    let format = with_calls(json!({
        "open": "<c>", "close": "</c>", "content": "json", "transform_each": true,
        "transform": function("{tool}", "{with}"),
    }));
    check(&format.unwrap(), &format!("<c>[{{\"tool\": \"mail\", \"with\": {arguments}}}]</c>"), 1);

    let named = |pattern: &str| {
        with_calls(json!({
            "open_pattern": pattern, "close": "</c>", "content": "json",
            "transform": function("{name}", "{content}"),
        }))
    };
    check(&named(r"<c>\s*to=(?P<name>\w+):").unwrap(), &format!("<c> to=mail:{arguments}</c>"), 1);
    assert!(named(r"<c>(?P<name>\w+).*?:").unwrap_err().to_string().contains("no one text"));
}

#[test]
fn a_template_for_tools_is_used_only_with_tools() {
    let for_tools =
        template("{{ m.content }}EACH<f {{ f.name }}>{{ f.arguments | tojson }}</f>END");
    let named = json!({"chat_template": [
        {"name": "tool_use", "template": for_tools},
        {"name": "default", "template": "{{ bos_token }}plain"},
    ], "bos_token": {"content": "<s>"}});
    let template = ChatTemplate::from_tokenizer_config(&named, None, None).unwrap();
    assert_eq!(template.render(&Chat::default()).unwrap(), "<s>plain");
    assert_eq!(template.tool_format().unwrap().render([("now", "{}")]).unwrap(), "<f now>{}</f>");
}
