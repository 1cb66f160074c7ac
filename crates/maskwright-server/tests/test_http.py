"""Bad requests, the guards, the queue and shutdown, against servers that these tests start."""

import json
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import openai
import pytest
from running import BINARY, CHAT, ENDLESS, MODEL, Server, serve, user

DEEP = 100_000


@pytest.fixture(scope="module")
def narrow() -> Iterator[Server]:
    with serve("--parallel", "1", "--queue", "1", "--body-bytes", "4096") as running:
        yield running


def schema(value: Any) -> dict[str, Any]:
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": value}}}


def tool(parameters: Any) -> list[Any]:
    return [{"type": "function", "function": {"name": "find", "parameters": parameters}}]


BACKREFERENCE = {"type": "object", "properties": {"code": {"pattern": "(.)\\1"}}}
PICTURE = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}]


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        (schema(BACKREFERENCE), "response_format.json_schema.schema", "#/properties/code/pattern"),
        ({"tools": tool(BACKREFERENCE)}, "tools", "#/0/function/parameters/properties/code"),
        ({"tools": tool({}), "tool_choice": {"function": {"name": "fnid"}}}, "tools", "fnid"),
        ({"tool_choice": "required"}, "tools", "no tools"),
        ({"tool_choice": "any"}, "tool_choice", "required"),
        ({"guided_json": {}}, "guided_json", "unknown field"),
        ({"structured_outputs": {"regexp": "a"}}, "structured_outputs.regexp", "unknown field"),
        ({"structured_outputs": {}}, "structured_outputs", "regex"),
        ({"response_format": {"type": "json_schema"}}, "response_format", "json_schema"),
        ({"response_format": {"type": "text", "schema": {}}}, "response_format", "json_schema"),
        ({"grammar": 'root ::= "a"', **schema(True)}, "grammar", "already"),
        ({"grammar": "root ::= missing"}, "grammar", "missing"),
        (schema(False), "response_format.json_schema.schema", ""),
        ({"messages": []}, "messages", "at least one"),
        ({"messages": [{"role": "user", "content": PICTURE}]}, "messages", "only text"),
        ({"messages": user("word " * 9000)}, "messages", "8192"),
        ({"n": 0}, "n", "from 1"),
        ({"n": "2"}, "n", "invalid type"),
        ({"stop": ""}, "stop", "bytes"),
        ({"temperature": -1}, None, "temperature"),
        ({"max_tokens": 0}, "max_tokens", "at least 1"),
        ({"frequency_penalty": 2.5}, None, "from -2 to 2"),
        ({"logprobs": True, "top_logprobs": 21}, "top_logprobs", "20"),
        ({"maskwright": {"method": "best"}}, "maskwright.method", "smc"),
        ({"maskwright": {"beams": 2}}, "maskwright.beams", "mask"),
        ({"maskwright": {"method": "smc", "particles": 10**9}}, "maskwright.particles", "32"),
        ({"maskwright": {"output_prefix": [10**6]}}, "messages", "token 1000000"),
    ],
)
def test_a_bad_request_names_its_fault(server: Server, fields: Any, param: str, words: str) -> None:
    for stream in (False, True):
        reply = server.chat(stream=stream, **fields)
        error = reply.json["error"]
        assert (reply.status, error["type"], error["param"]) == (
            400,
            "invalid_request_error",
            param,
        )
        assert words in error["message"]


def test_a_misspelt_keyword_is_reported(server: Server) -> None:
    reply = server.chat(max_tokens=4, **schema({"type": "string", "maxlength": 3}))
    (warning,) = reply.json["maskwright"]["warnings"]
    assert warning["pointer"] == "#/maxlength" and "maxLength" in warning["message"]
    reply = server.chat(max_tokens=4, tools=tool({"requierd": []}))
    assert "required" in reply.json["maskwright"]["warnings"][0]["message"]


def test_a_schema_left_in_its_wrapper_is_reported(server: Server) -> None:
    reply = server.chat(max_tokens=4, **schema({"name": "a", "schema": {"type": "string"}}))
    assert reply.status == 400 or reply.json["maskwright"]["warnings"]


def test_a_body_as_people_save_it(server: Server) -> None:
    request = {"messages": user("Hello"), "structured_outputs": {"choice": ["né"]}}
    text = json.dumps(request, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    assert server.send(CHAT, f"\ufeff{text}\r\n\r\n".encode()).content == "né"
    for body in (b"", b"{", text.encode("latin-1"), text.encode("utf-16"), b"{} {}"):
        reply = server.send(CHAT, body)
        assert reply.status == 400 and "not valid JSON" in reply.json["error"]["message"]


def doubling_references() -> Any:
    step = {f"d{i}": {"allOf": [{"$ref": f"#/$defs/d{i + 1}"}] * 2} for i in range(60)}
    return {"$ref": "#/$defs/d0", "$defs": {**step, "d60": {"type": "null"}}}


def nested_one_of() -> Any:
    value: Any = {"type": "integer"}
    for divisor in range(2, 32):
        value = {"oneOf": [value, {"type": "integer", "multipleOf": divisor}]}
    return value


HOSTILE = {
    "deep schema": {"json": '{"items":' * DEEP + "{}" + "}" * DEEP},
    "deep regex": {"regex": "(" * DEEP + "a" + ")" * DEEP},
    "deep gbnf": {"grammar": "root ::= " + "(" * DEEP + '"a"' + ")" * DEEP},
    "deep lark": {"lark": "start: " + "(" * DEEP + '"a"' + ")" * DEEP},
    "reference cycle": {"json": {"$ref": "#"}},
    "doubling references": {"json": doubling_references()},
    "exponential regex": {"regex": "(a|b)*a(a|b){40}"},
    "nested oneOf": {"json": nested_one_of()},
    "long string": {"json": {"type": "string", "maxLength": 10**9}},
    "huge bound": {"json": '{"type": "number", "minimum": 1e999999999}'},
    "ambiguous grammar": {"grammar": 'root ::= root root root | root root | "a"'},
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_grammar_is_answered_or_refused(server: Server, name: str) -> None:
    reply = server.chat(structured_outputs=HOSTILE[name], max_tokens=8)
    if reply.status == 200:
        assert reply.json["choices"][0]["finish_reason"] in ("stop", "length")
    else:
        assert reply.status == 400 and reply.json["error"]["maskwright"]["cause"]


@pytest.mark.parametrize("field", ["messages", "tools", "json_schema", "metadata", "tool_choice"])
def test_a_deeply_nested_body_overflows_nothing(server: Server, field: str) -> None:
    reply = server.send(CHAT, f'{{"{field}": {"[" * DEEP}{"]" * DEEP}}}'.encode())
    assert reply.status == 400 and reply.json["error"]["message"]


def test_a_reference_is_never_followed(server: Server, tmp_path: Path) -> None:
    (file := tmp_path / "null.json").write_text('{"type": "null"}')
    for reference in (file.as_uri(), str(file), f"{server.url}/health"):
        reply = server.chat(**schema({"$ref": reference}))
        assert reply.status == 400 and "not supplied" in reply.json["error"]["message"]


def test_other_sites_are_refused(server: Server) -> None:
    assert server.send("/v1/models", Origin=server.url).status == 200
    assert server.send("/v1/models", Host=f"localhost:{server.port}").status == 200
    for path in ("/", "/health", "/v1/models"):
        assert server.send(path, Host="other.example").status == 403
        assert server.send(path, Origin="https://other.example").status == 403
    assert server.send(CHAT, {"messages": user("Hello")}, Origin="null").status == 403


def test_wrong_paths_and_methods_get_errors_of_the_same_shape(server: Server) -> None:
    for path, status in (("/v1/embeddings", 404), ("/../Cargo.toml", 404), (CHAT, 405)):
        reply = server.send(path)
        assert reply.status == status and reply.json["error"]["message"]


def test_the_key_guards_all_but_the_page_and_health() -> None:
    with serve("--api-key", "open sesame", "--allow-host", "models.example") as server:
        assert [model.id for model in server.client("open sesame").models.list()] == [MODEL]
        with pytest.raises(openai.AuthenticationError):
            server.client("open").models.list()
        for path, body in (("/metrics", None), (CHAT, {}), ("/playground/next", {})):
            assert server.send(path, body).status == 401
        assert (
            server.send("/").status == server.send("/health", Host="models.example").status == 200
        )


def test_a_long_body_is_refused(narrow: Server) -> None:
    reply = narrow.chat("a" * 5000)
    assert reply.status == 413 and "4096" in reply.json["error"]["message"]


@pytest.mark.parametrize("stream", [False, True])
def test_the_queue_is_bounded_and_freed_by_clients_that_leave(narrow: Server, stream: bool) -> None:
    request = {"messages": user("Hello"), "stream": stream, **ENDLESS}
    abandoned = narrow.metric("requests_abandoned_total")
    with closing(narrow.open(CHAT, request)):
        narrow.wait_for("requests_running", 1)
        assert narrow.chat(grammar="root ::= (").status == 400
        with closing(narrow.open(CHAT, request)):
            narrow.wait_for("requests_waiting", 1)
            refused = narrow.chat()
            assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        narrow.wait_for("requests_waiting", 0)
    narrow.wait_for("requests_abandoned_total", abandoned + 1)
    assert narrow.chat(max_tokens=1).status == 200


def test_shutdown_drains_and_a_second_signal_does_not() -> None:
    words = {"structured_outputs": {"regex": "([a-z]{1,9} ){30}"}, "messages": user("Hello")}
    with serve() as server, closing(server.open(CHAT, words)) as short:
        with closing(server.open(CHAT, words | ENDLESS | {"stream": True})) as endless:
            server.wait_for("requests_running", 2)
            server.process.send_signal(signal.SIGTERM)
            assert (
                len(json.load(short.getresponse())["choices"][0]["message"]["content"].split())
                == 30
            )
            assert endless.getresponse().status == 200 and server.process.poll() is None
        assert server.process.wait(120) == 0
    with serve() as server, closing(server.open(CHAT, words | ENDLESS)):
        server.wait_for("requests_running", 1)
        server.process.send_signal(signal.SIGINT)
        assert server.process.stderr and "Ctrl-C again" in server.process.stderr.readline()
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(120) == 130


@pytest.mark.parametrize("sent", ["Ho", "Host: localhost\r\nContent-Length: 9\r\n\r\n{"])
def test_a_half_sent_request_does_not_hold_up_shutdown(sent: str) -> None:
    with serve() as server, socket.create_connection(("127.0.0.1", server.port)) as silent:
        silent.sendall(f"POST {CHAT} HTTP/1.1\r\n{sent}".encode())
        assert server.send("/health").status == 200
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(20) == 0


def test_a_taken_port_is_refused_before_the_model_loads(server: Server) -> None:
    command = [str(BINARY), "serve", "--model", "no-such-model", "--port", str(server.port)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2 and f"cannot listen on 127.0.0.1:{server.port}" in result.stderr
