//! Templates render as they do in `transformers`. The expected texts are Jinja2's.

use maskwright_chat::{Chat, ChatTemplate};
use serde_json::json;

#[track_caller]
fn check(source: &str, expected: &str) {
    let value = json!({"z": "it's <é🦀>", "a": [1, 2.5, null, {}]});
    let chat = Chat::default().message("user", " a < b ").variable("value", value);
    let template = ChatTemplate::new(source).token("bos_token", "<s>");
    assert_eq!(template.render(&chat).unwrap(), expected, "{source}");
}

#[test]
fn templates_see_what_transformers_gives_them() {
    let source = "\u{feff}{{ bos_token }}\r\n  {% for m in messages %}\r\n{{ m.content.strip() }}|\
        {% endfor %}\n{% if add_generation_prompt %}>{% endif %}";
    check(source, "<s>\na < b|>");
    check("a\n  {%- generation %}\nb{% endgeneration -%}\n c", "abc");
    check(
        "{{ tools is iterable }} {{ value is sequence }} {{ 1 is sequence }}",
        "False True False",
    );
    check("{{ ('{\"a\": 1}' | from_json).a }}", "1");
}

#[test]
fn json_is_written_as_python_writes_it() {
    check("{{ value | tojson }}", r#"{"z": "it's <é🦀>", "a": [1, 2.5, null, {}]}"#);
    check("{{ value.z | tojson(ensure_ascii=true) }}", r#""it's <\u00e9\ud83e\udd80>""#);
    check(
        "{{ value | tojson(sort_keys=true, separators=(',', ':')) }}",
        r#"{"a":[1,2.5,null,{}],"z":"it's <é🦀>"}"#,
    );
    check("{{ {'a': [1]} | tojson(indent=2) }}", "{\n  \"a\": [\n    1\n  ]\n}");
}

#[test]
fn a_faulty_template_is_an_error_that_keeps_its_words() {
    for (source, words) in [
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{% if %}", "syntax error"),
    ] {
        let error = ChatTemplate::new(source).render(&Chat::default()).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn messages_are_read_as_clients_send_them() {
    let call = json!({"id": "1", "function": {"name": "add", "arguments": "{\"a\": 1}"}});
    let chat = Chat::from_messages(&[
        json!({"role": "developer", "content": [{"type": "text", "text": "a"}, {"text": "b"}]}),
        json!({"role": "assistant", "content": null, "tool_calls": [call], "refusal": null}),
    ]);
    let function = json!({"name": "add", "arguments": {"a": 1}});
    let call = json!({"type": "function", "function": function, "id": "1"});
    let expected = [
        json!({"role": "system", "content": "a\nb"}),
        json!({"role": "assistant", "content": "", "tool_calls": [call]}),
    ];
    assert_eq!(chat.unwrap().messages(), expected);
    for (message, words) in [
        (json!({"role": "robot"}), "message 0: unknown variant `robot`"),
        (json!({"role": "user", "content": [{"type": "image_url"}]}), "only text"),
        (json!("hello"), "a `role`"),
    ] {
        let error = Chat::from_messages(&[message]).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
