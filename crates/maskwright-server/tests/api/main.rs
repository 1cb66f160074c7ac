//! The API over HTTP, on a scripted model. The Python tests beside this folder run the official
//! client on a real one.

mod chat;
mod fields;
mod responses;
mod scripted;
mod tools;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use maskwright_server::{ServerOptions, serve};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::scripted::{Scripted, TEMPLATE};

const CHAT: &str = "/v1/chat/completions";

/// A server on a free loopback port, which shuts down when this is dropped.
struct Server {
    address: SocketAddr,
    _running: oneshot::Sender<()>,
}

impl Server {
    fn start() -> Self {
        Self::with(Some(TEMPLATE), ServerOptions::new("scripted"))
    }

    fn with(template: Option<&str>, options: ServerOptions) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, model) = (listener.local_addr().unwrap(), Scripted::new(template));
        let (running, stopped) = oneshot::channel();
        let shutdown = async { stopped.await.unwrap_or_default() };
        std::thread::spawn(move || runtime.block_on(serve(model, listener, options, shutdown)));
        Self { address, _running: running }
    }

    /// The status and the body. In HTTP/1.0 a body simply ends with its connection.
    fn exchange(&self, method: &str, path: &str, body: &str) -> (u16, String) {
        let (mut stream, length) = (TcpStream::connect(self.address).unwrap(), body.len());
        let head =
            format!("{method} {path} HTTP/1.0\r\nHost: localhost\r\nContent-Length: {length}");
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
    }

    #[track_caller]
    fn post(&self, path: &str, request: &Value) -> Value {
        let (status, body) = self.exchange("POST", path, &request.to_string());
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Asserts a 400 that blames this field, in these words among others.
    #[track_caller]
    fn assert_refuses(&self, path: &str, request: &Value, param: &str, words: &str) {
        let (status, body) = self.exchange("POST", path, &request.to_string());
        let error = &serde_json::from_str::<Value>(&body).unwrap()["error"];
        assert!(status == 400 && error["param"] == param, "{request}: {body}");
        assert!(text(&error["message"]).contains(words), "{body}");
    }

    /// The JSON of each server-sent event.
    #[track_caller]
    fn stream(&self, path: &str, request: &Value) -> Vec<Value> {
        let request = merged(request.clone(), json!({"stream": true}));
        let (status, body) = self.exchange("POST", path, &request.to_string());
        assert_eq!(status, 200, "{body}");
        let data = body.lines().filter_map(|line| line.strip_prefix("data: "));
        data.filter(|&data| data != "[DONE]").map(|data| data.parse().unwrap()).collect()
    }

    /// A chat's choices, after asserting that its stream adds up to the same.
    #[track_caller]
    fn choices(&self, request: &Value) -> Vec<Choice> {
        let (mut whole, mut streamed) = (Vec::new(), Vec::new());
        Choice::add(&mut whole, &self.post(CHAT, request), "message");
        for chunk in self.stream(CHAT, request) {
            Choice::add(&mut streamed, &chunk, "delta");
        }
        assert_eq!(whole, streamed);
        whole
    }

    #[track_caller]
    fn choice(&self, script: &str, fields: Value) -> Choice {
        self.choices(&saying(script, fields)).swap_remove(0)
    }

    fn prompt(&self, request: &Value) -> String {
        text(&self.post("/apply-template", request)["prompt"]).into()
    }

    fn metric(&self, name: &str) -> f64 {
        let (_, report) = self.exchange("GET", "/metrics", "");
        let value =
            report.lines().find_map(|line| line.strip_prefix(&format!("maskwright_{name} ")));
        value.unwrap().parse().unwrap()
    }
}

#[derive(Debug, Default, PartialEq)]
struct Choice {
    thought: String,
    content: String,
    /// Each as `name(arguments)`, or as `name[input]` for a custom tool.
    calls: Vec<String>,
    finish_reason: String,
}

impl Choice {
    fn add(choices: &mut Vec<Self>, reply: &Value, field: &str) {
        for part in reply["choices"].as_array().unwrap() {
            let (index, message) = (part["index"].as_u64().unwrap() as usize, &part[field]);
            choices.resize_with(choices.len().max(index + 1), Self::default);
            let choice = &mut choices[index];
            choice.thought += text(&message["reasoning_content"]);
            choice.content += text(&message["content"]);
            choice.finish_reason += text(&part["finish_reason"]);
            for call in message["tool_calls"].as_array().into_iter().flatten() {
                let (function, custom) = (&call["function"], &call["custom"]);
                match text(&call["type"]) {
                    "custom" => choice.calls.push(format!(
                        "{}[{}]",
                        text(&custom["name"]),
                        text(&custom["input"])
                    )),
                    "function" => choice.calls.push(format!("{}()", text(&function["name"]))),
                    _ => {}
                }
                let written = &mut choice.calls[call["index"].as_u64().unwrap() as usize];
                written.insert_str(written.len() - 1, text(&function["arguments"]));
            }
        }
    }

    fn ending(&self) -> (&str, &str) {
        (&self.content, &self.finish_reason)
    }
}

/// A chat request in which the model wants to write `script`.
fn saying(script: &str, fields: Value) -> Value {
    let messages = json!([{"role": "user", "content": format!("«{script}»")}]);
    merged(json!({"messages": messages, "temperature": 0}), fields)
}

fn merged(mut request: Value, fields: Value) -> Value {
    request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    request
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
