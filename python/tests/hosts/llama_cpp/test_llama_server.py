"""A real llama-server as a model, beside the same file in llama-cpp-python."""

import math
import os
import re
import socket
import subprocess
import time

import maskwright as mw
import pytest
from llama_cpp import Llama
from maskwright import Grammar, measure
from maskwright.decode import Decoder, RemoteModel
from maskwright.decode.llama_cpp import LlamaCppModel
from support import ROOT


@pytest.fixture(scope="module")
def remote():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program = f"{os.environ['LLAMA']}/bin/llama-server"
    command = [program, "-m", os.environ["GGUF"], "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*command, "-c", "2048", "-t", "1"], stderr=subprocess.DEVNULL) as server:
        try:
            time.sleep(2)  # Connecting retries for a few seconds more.
            yield RemoteModel(f"http://127.0.0.1:{port}")
        finally:
            server.kill()


def prompt_of(remote, text):
    return remote.encode_chat([{"role": "user", "content": text}])


@pytest.mark.parametrize("pattern", ["[β-λ]{3} 😀é", "北.{5,12}", "[一-龥😀-🙏]{4}"])
@pytest.mark.parametrize("temperature", [0, 1])
def test_tokens_may_end_inside_a_character(remote, pattern, temperature):
    options = {"temperature": temperature, "seed": 1}
    text = mw.generate(remote, "Repeat: 北京 😀 naïve", Grammar.regex(pattern), **options)
    assert re.fullmatch(pattern, text) and "\ufffd" not in text


@pytest.mark.parametrize(
    ("fault", "kind", "place"),
    [
        ("enum", "enum", "/status"),
        ("key", "key_name", "/loc_cd"),
        ("length", "max_length", "/company"),
    ],
)
def test_the_doctor_finds_the_planted_faults(remote, fault, kind, place):
    examples = ROOT / "examples/doctor"
    grammar = Grammar.json_schema((examples / f"account-{fault}.json").read_text())
    prompt = prompt_of(remote, (examples / "account.txt").read_text().strip())
    first = measure.doctor(remote, grammar, [prompt], samples=3, max_tokens=60)["advice"][0]
    assert (first["kind"], first["place"]) == (kind, place)


def test_the_doctors_bounds_hold_the_enumerated_value(remote):
    grammar = Grammar.choice(["Paris", "Lyon", "The Hague"])
    prompt = prompt_of(remote, "What is the capital of France?")
    local = LlamaCppModel(
        Llama(os.environ["GGUF"], n_ctx=256, n_threads=1, verbose=False), remote.vocabulary
    )
    decoder = Decoder(local, grammar, prompt, method="exact", seed=0)
    least, most = map(
        math.exp, [decoder.sample() for _ in range(300)][-1].statistics.log_valid_bounds
    )
    lower, upper = measure.doctor(remote, grammar, [prompt], samples=32)["valid_bounds"]
    # The two builds of llama.cpp round differently.
    assert most < 1.05 * least and lower < 1.05 * most and upper > least / 1.05
