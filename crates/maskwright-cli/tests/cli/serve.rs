//! The command and the server treat the same request alike.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::Folder;
use crate::generate::{json_lines, read_example};
use crate::turn::{HERMES, with_template, writing_calls};

struct Server {
    process: Child,
    address: String,
}

impl Server {
    fn start(folder: &Folder, flags: &str) -> Self {
        let mut command = folder.command(&format!("serve --model model --port 0 {flags}"));
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.as_mut().unwrap()).lines();
        let address = lines.find_map(|line| {
            Some(line.ok()?.strip_prefix("API: http://")?.strip_suffix("/v1")?.to_owned())
        });
        Self { address: address.unwrap_or_default(), process }
    }

    fn post(&self, path: &str, request: &Value) -> Value {
        let (mut stream, body) = (TcpStream::connect(&self.address).unwrap(), request.to_string());
        let head =
            format!("POST {path} HTTP/1.0\r\nHost: localhost\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response.split_once("\r\n\r\n").unwrap().1.parse().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop((self.process.kill(), self.process.wait()));
    }
}

#[test]
fn they_give_the_same_prompt_tokens_and_grammar() {
    let schema =
        json!({"type": "object", "properties": {"a": {"enum": [1, 2]}, "b": {"type": "null"}}});
    let format = json!({"type": "json_schema", "json_schema": {"schema": schema}});
    let tools = json!([{"name": "f", "description": "Acts.", "inputSchema": schema}]);
    let requests = [
        (
            "--schema s.json --whitespace compact",
            json!({"response_format": format, "maskwright": {"whitespace": "compact"}}),
        ),
        (
            "--choice a --choice b --think 4",
            json!({"structured_outputs": {"choice": ["a", "b"]}, "maskwright": {"thinking_budget": 4, "show_grammar": true}}),
        ),
        (
            "--tools t.json --tool-choice required --single-call",
            json!({"tools": tools, "tool_choice": "required", "parallel_tool_calls": false}),
        ),
        (
            "--tools t.json --schema s.json --key-order any",
            json!({"tools": tools, "response_format": format, "maskwright": {"key_order": "any"}}),
        ),
        ("--tools t.json --tool-choice none", json!({"tools": tools, "tool_choice": "none"})),
    ];
    let plain = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}";
    let opening = format!("{plain}{{% if enable_thinking %}}<think>{{% endif %}}");
    for template in [plain, &opening, &writing_calls(HERMES)] {
        let folder = with_template(template);
        folder.write("s.json", schema.to_string()).write("t.json", tools.to_string());
        let server = Server::start(&folder, "");
        for (flags, mut request) in requests.clone() {
            let words =
                format!("generate hi --model model {flags} --json --seed 5 --max-tokens 70");
            request["messages"] = json!([{"role": "user", "content": "hi"}]);
            request["reasoning_effort"] = "none".into();
            (request["seed"], request["max_tokens"]) = (5.into(), 70.into());
            request["maskwright"]["trace"] = true.into();

            let printed =
                json_lines(&folder.run(&format!("{words} --print-prompt")).expect(0, &[]));
            assert_eq!(printed[0], server.post("/apply-template", &request), "{flags}");

            // A random model visits the grammar widely, and at each step both allow as many tokens.
            let steps = |trace: &Value| {
                let steps = trace.as_array().unwrap().iter();
                Vec::from_iter(
                    steps.map(|step| [&step["token"], &step["allowed_tokens"]].map(Value::clone)),
                )
            };
            let output = &json_lines(&folder.run(&format!("{words} --trace")))[0];
            let reply = server.post("/v1/chat/completions", &request);
            assert_eq!(steps(&output["trace"]), steps(&reply["choices"][0]["maskwright"]["trace"]));
        }
    }
}

#[test]
fn both_take_every_limit_and_name_its_flag() {
    let folder = with_template("{{ messages[0].content }}");
    let (check, serve) = (folder.run("check --help").stdout, folder.run("serve --help").stdout);
    for info in maskwright::Options::ALL {
        let flag = format!("--{}", info.name.replace('_', "-"));
        assert!(check.contains(&flag) && serve.contains(&flag) == info.is_limit, "{flag}");
    }
    folder.write("s.json", read_example("order.json"));
    folder.run("check --schema s.json --nesting 2").expect(2, &["--nesting"]);
    folder.run("check --choice abcdef --source-bytes 5").expect(2, &["--source-bytes"]);
    folder.run("check --regex a --nesting many").expect(2, &["whole number"]);

    let request = json!({"prompt": "hi", "structured_outputs": {"regex": "abcdef"}});
    let reply = Server::start(&folder, "--source-bytes 5").post("/v1/completions", &request);
    assert_eq!(reply["error"]["code"], "grammar_limit");
}
