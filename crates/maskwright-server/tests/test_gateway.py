"""The gateway in front of a server that fails in each way that real ones do."""

import json
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from running import BINARY, CHAT, Reply, Server, eventually, serve, user
from stand_in import WISH, StandIn, stand_in

SCHEMA = {"type": "object", "properties": {"age": {"type": "integer", "maximum": 99}}}
ASK: Any = {"structured_outputs": {"json": SCHEMA}, "temperature": 0}


@pytest.fixture
def upstream() -> Iterator[StandIn]:
    with stand_in() as running:
        yield running


@pytest.fixture
def gateway(upstream: StandIn, monkeypatch: pytest.MonkeyPatch) -> Iterator[Server]:
    monkeypatch.setenv("MASKWRIGHT_UPSTREAM_TIMEOUT", "2")
    monkeypatch.setenv("MASKWRIGHT_UPSTREAM_API_KEY", "the operator's")
    with serve(model=upstream.url) as running:
        yield running


def assert_bad_gateway(reply: Reply, words: str) -> None:
    assert reply.status == 502 and words in reply.json["error"]["message"], reply.body
    assert b"127.0.0.1" not in reply.body


def test_a_valid_answer_takes_one_stream(gateway: Server, upstream: StandIn) -> None:
    reply = gateway.chat(**ASK)
    assert (reply.content, reply.json["model"], upstream.streams) == (WISH, "stand-in", 1)


def test_a_refused_token_is_replaced(gateway: Server) -> None:
    pattern = WISH.replace("36", "3[78]").replace("{", r"\{").replace("}", r"\}")
    reply = gateway.chat(structured_outputs={"regex": pattern}, temperature=0)
    assert reply.content == WISH.replace("36", "37")


@pytest.mark.parametrize("faults", [[429], [500, 503], ["drop", "drop"], ["error"]], ids=str)
def test_a_passing_fault_is_retried(gateway: Server, upstream: StandIn, faults: Any) -> None:
    upstream.faults += faults
    assert (gateway.chat(**ASK).content, upstream.streams) == (WISH, 1 + len(faults))


@pytest.mark.parametrize("status", [429, 500])
def test_a_lasting_fault_is_a_502(gateway: Server, upstream: StandIn, status: int) -> None:
    upstream.faults += [status] * 99
    assert_bad_gateway(gateway.chat(**ASK), str(status))
    assert upstream.streams == 5


def test_a_silent_upstream_is_given_up(gateway: Server, upstream: StandIn) -> None:
    upstream.faults.append("silent")
    assert_bad_gateway(gateway.chat(**ASK), "silent")
    assert gateway.chat(**ASK).content == WISH


def test_half_a_streamed_answer_is_never_finished(gateway: Server, upstream: StandIn) -> None:
    upstream.faults += ["drop", *[500] * 99]
    lines = gateway.chat(**ASK, stream=True).body.splitlines()
    *chunks, last = [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]
    assert chunks and last["error"]["code"] == "upstream_failed"
    assert not any(chunk["choices"][0]["finish_reason"] for chunk in chunks)


def test_an_answer_outlasts_a_restart() -> None:
    with ThreadPoolExecutor() as pool, stand_in() as first, serve(model=first.url) as gateway:
        first.faults.append("slow")
        reply = pool.submit(gateway.chat, **ASK)
        eventually(lambda: gateway.metric("output_tokens_total") > 2, "nothing was written")
        first.is_stopped.set()
        first.shutdown()
        first.server_close()
        with stand_in(first.server_port) as second:
            assert (reply.result().content, second.streams) == (WISH, 1)
        assert_bad_gateway(gateway.chat(**ASK), "connection")


def test_a_client_that_leaves_cancels_its_request(gateway: Server, upstream: StandIn) -> None:
    upstream.faults.append("slow")
    connection = gateway.open(CHAT, {"messages": user("Hi"), **ASK})
    eventually(lambda: upstream.streams == 1, "the upstream was not asked")
    connection.close()
    assert upstream.was_left.wait(8)


def test_a_request_names_no_upstream_and_sends_it_no_key(
    gateway: Server, upstream: StandIn
) -> None:
    with stand_in() as other:
        request = {"messages": user("Hi"), "model": other.url, **ASK}
        assert gateway.send(CHAT, request, Authorization="Bearer the client's").content == WISH
        assert (other.keys, upstream.keys) == (set(), {"Bearer the operator's"})


def test_a_file_of_prompts_stops_at_a_failed_server_and_resumes(
    upstream: StandIn, tmp_path: Any
) -> None:
    (tmp_path / "in.txt").write_text("a\nb\nc\n")
    flags = ["--model", upstream.url, "--prompts", "in.txt", "-o", "out.jsonl", "--parallel", "1"]
    upstream.faults += [None, *[500] * 5]
    for status, rows in [(2, 1), (0, 3)]:
        ran = subprocess.run([BINARY, "generate", *flags], cwd=tmp_path, capture_output=True)
        lines = (tmp_path / "out.jsonl").read_text().splitlines()
        assert (ran.returncode, [json.loads(line)["value"] for line in lines]) == (
            status,
            [WISH] * rows,
        )
