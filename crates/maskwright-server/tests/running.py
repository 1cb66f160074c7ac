"""A real `maskwright serve` on a free loopback port, and plain HTTP to it."""

import http.client
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openai

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROOT = Path(__file__).resolve().parents[3]
BINARY = os.environ.get("MASKWRIGHT_BINARY", ROOT / "target/debug/maskwright")
CHAT = "/v1/chat/completions"
# It cannot end before its token limit, so it is still running whenever a test needs it to be.
ENDLESS = {"structured_outputs": {"regex": "([a-z]{1,9} ){1500}"}, "max_tokens": 8000}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def content(self) -> str:
        assert self.status == 200, self.body
        return str(self.json["choices"][0]["message"]["content"])


def user(text: str) -> list[Any]:
    return [{"role": "user", "content": text}]


@dataclass
class Server:
    process: subprocess.Popen[str]
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def client(self, key: str = "none") -> openai.OpenAI:
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0)

    def open(self, path: str, body: Any = None, **headers: str) -> http.client.HTTPConnection:
        """Sends a request and leaves its response unread."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        connection.request("GET" if data is None else "POST", path, data, headers)
        return connection

    def send(self, path: str, body: Any = None, **headers: str) -> Reply:
        with closing(self.open(path, body, **headers)) as connection:
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def chat(self, prompt: str = "Hello", **fields: Any) -> Reply:
        return self.send(CHAT, {"messages": user(prompt), **fields})

    def metric(self, name: str) -> float:
        found = re.search(rf"^maskwright_{name} (\S+)$", self.send("/metrics").body.decode(), re.M)
        assert found, name
        return float(found[1])

    def wait_for(self, metric: str, value: float) -> None:
        eventually(lambda: self.metric(metric) == value, f"{metric} never reached {value}")


def eventually(holds: Callable[[], bool], otherwise: str) -> None:
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, otherwise
        time.sleep(0.05)


@contextmanager
def serve(*flags: str, model: str | Path = MODEL) -> Iterator[Server]:
    command = [str(BINARY), "serve", "--model", str(model), "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            said = ""
            while not (address := re.search(r"^API: http://127\.0\.0\.1:(\d+)/v1$", said, re.M)):
                line = process.stderr.readline()
                assert line, f"the server did not start:\n{said}"
                said += line
            yield Server(process, int(address[1]))
        finally:
            process.kill()
        assert "panicked" not in process.stderr.read()
