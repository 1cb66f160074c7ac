"""A real `vllm serve` with the plugin, through the `openai` client."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import jsonschema
import openai
import pytest
from support import MODEL, run_examples

OPTIONS = """--host 127.0.0.1 --dtype float32 --enforce-eager --max-model-len 512 --max-num-seqs 4
    --kv-cache-memory-bytes 268435456 --enable-auto-tool-choice --tool-call-parser hermes"""
DRAFTS = {
    "method": "ngram",
    "num_speculative_tokens": 3,
    "prompt_lookup_min": 1,
    "prompt_lookup_max": 3,
}

NUMBER = {
    "type": "integer",
    "minimum": 1,
    "maximum": 9,
    "oneOf": [{"multipleOf": 2}, {"multipleOf": 3}],
}
NUMBERS = {"type": "array", "items": NUMBER, "minItems": 4, "uniqueItems": True}
CALL = {
    "type": "tag",
    "begin": "<call>",
    "content": {"type": "json_schema", "json_schema": NUMBER},
    "end": "</call>",
}


def is_numbers(text):
    return jsonschema.Draft202012Validator(NUMBERS).is_valid(json.loads(text))


def matching(pattern):
    return re.compile(pattern).fullmatch


REQUESTS = [
    ({"json": NUMBERS}, is_numbers),
    ({"json": NUMBERS, "disable_any_whitespace": True}, matching(r"\[\d(,\d){3,4}\]")),
    ({"json_object": True}, lambda text: isinstance(json.loads(text), dict)),
    ({"regex": r"(\[6, [0-5]\]){2,50}"}, matching(r"(\[6, [0-5]\]){2,50}")),
    ({"choice": ["été", "winter"]}, matching("été|winter")),
    ({"grammar": '# Nested.\nroot ::= "(" ("x" | root) ")"'}, matching(r"\(+x\)+")),
    ({"grammar": 'start: "a::=" /[0-9]/'}, matching(r"a::=\d")),
    (
        {"structural_tag": json.dumps({"type": "structural_tag", "format": CALL})},
        matching(r"<call>\s*[23489]\s*</call>"),
    ),
]


@contextmanager
def serving(*options, **variables):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("vllm"), "serve", MODEL, "--port", str(port)]
    server = subprocess.Popen(
        [*command, *OPTIONS.split(), *options], env=os.environ | variables, start_new_session=True
    )
    try:
        deadline = time.monotonic() + 900
        while not is_healthy(port):
            assert server.poll() is None and time.monotonic() < deadline, "vLLM did not start"
            time.sleep(1)
        yield f"127.0.0.1:{port}"
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def is_healthy(port):
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").status == 200
    except OSError:
        return False


def complete(address, max_tokens=24, **fields):
    client = openai.OpenAI(base_url=f"http://{address}/v1", api_key="unused", max_retries=0)
    reply = client.chat.completions.create(
        model=MODEL,
        messages=[{"role": "user", "content": "Repeat this list: [6, 6, 2, 2, 6]"}],
        max_tokens=max_tokens,
        seed=0,
        extra_body=fields,
    )
    return reply.choices[0]


def test_without_the_plugin_the_schema_is_refused_or_not_enforced():
    with serving(MASKWRIGHT_VLLM="0") as address:
        assert complete(address, structured_outputs={"choice": ["a"]}).message.content == "a"
        try:
            text = complete(address, structured_outputs={"json": NUMBERS}).message.content
        except openai.BadRequestError as error:
            print("Refused:", error)
        else:
            print("Not enforced:", text)
            assert not is_numbers(text)


@pytest.fixture(
    scope="module",
    params=[[], ["--speculative-config", json.dumps(DRAFTS)]],
    ids=["plain", "drafts"],
)
def address(request):
    with serving(*request.param) as address:
        yield address


@pytest.fixture
def ask(address):
    def ask(output, **fields):
        closing = {"maskwright_accept_closed": True}
        choice = complete(address, structured_outputs=output, vllm_xargs=closing, **fields)
        return choice.message.content

    return ask


def test_concurrent_requests_each_follow_their_own_grammar(ask):
    with ThreadPoolExecutor(len(REQUESTS) + 1) as pool:
        replies = [pool.submit(ask, output) for output, _ in REQUESTS]
        bad = pool.submit(ask, {"json": {"properties": {"code": {"pattern": r"(.)\1"}}}})
    for reply, (output, is_valid) in zip(replies, REQUESTS, strict=True):
        assert is_valid(reply.result()), (output, reply.result())
    with pytest.raises(openai.BadRequestError, match=r"backreferences.*#/properties/code/pattern"):
        bad.result()


def test_by_default_an_answer_that_does_not_fit_is_cut_off_and_says_so(address):
    assert complete(address, 3, structured_outputs={"json": NUMBERS}).finish_reason == "length"
    label = complete(address, 1, structured_outputs={"choice": ["6", "2"]})
    assert label.message.content in ("6", "2")


def test_a_budget_that_nothing_fits_is_a_bad_request(ask):
    with pytest.raises(openai.BadRequestError, match="max_tokens"):
        ask({"json": NUMBERS}, max_tokens=3)


def test_a_stop_token_waits_until_the_output_is_complete(ask):
    six = 38  # The token `6`.
    text = ask({"regex": r"\d{3,9}"}, stop_token_ids=[six], temperature=0)
    assert re.fullmatch(r"[0-57-9]{3,9}6?", text)


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "add"}}])
def test_a_tool_call_follows_its_schema(address, choice):
    parameters = {"type": "object", "properties": {"terms": NUMBERS}, "required": ["terms"]}
    tool = {"name": "add", "parameters": parameters, "strict": True}
    reply = complete(
        address,
        60,
        tools=[{"type": "function", "function": tool}],
        tool_choice=choice,
        vllm_xargs={"maskwright_accept_closed": True},
    )
    assert reply.message.tool_calls
    for call in reply.message.tool_calls:
        jsonschema.validate(json.loads(call.function.arguments), parameters)


def test_the_example_in_the_docs(address):
    variables = run_examples("hosts/vllm.md", **{"localhost:8000": address})
    jsonschema.validate(variables["numbers"], variables["schema"])
