"""A stand-in for llama-server on loopback, which writes one text and fails when it is told to."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

END = 128
TEMPLATE = "{% for m in messages %}{{ m.content }}{% endfor %}<end>"
WISH = '{"name": "Ada Lovelace", "age": 36}'


def shown(token: int, logprob: float) -> dict[str, Any]:
    return {"id": token, "bytes": [] if token == END else [token], "logprob": logprob}


class StandIn(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.faults: list[Any] = []
        """For each of the next streams: a status, "drop", "silent", "slow" or "error"."""
        self.streams = 0
        self.keys: set[str | None] = set()
        self.was_left = threading.Event()
        self.is_stopped = threading.Event()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    server: StandIn

    def log_message(self, *_: Any) -> None:
        pass

    def reply(self, body: Any, status: int = 200) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self) -> None:
        self.server.keys.add(self.headers["Authorization"])
        model = {"id": "stand-in", "owned_by": "llamacpp", "meta": {"n_vocab": END + 1}}
        properties = {"eos_token": "<end>", "chat_template": TEMPLATE, "total_slots": 2}
        self.reply({"data": [model]} if self.path == "/v1/models" else properties)

    def do_POST(self) -> None:
        self.server.keys.add(self.headers["Authorization"])
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            text = request["content"]
            text = text.replace("<end>", chr(END)) if request["parse_special"] else text
            self.reply({"tokens": list(map(ord, text))})
        elif self.path == "/detokenize":
            self.reply({"content": "<end>"})
        elif request.get("stream"):
            self.stream(request)
        else:
            self.reply(step(request["prompt"], request))

    def stream(self, request: dict[str, Any]) -> None:
        server, tokens = self.server, request["prompt"]
        server.streams += 1
        fault = server.faults.pop(0) if server.faults else None
        if isinstance(fault, int):
            return self.reply({"error": {"message": "it went wrong"}}, fault)
        if fault == "silent":
            server.is_stopped.wait(30)
            return None
        self.send_response(200)
        self.end_headers()
        try:
            for count in range(1, request["n_predict"] + 1):
                if count == 8 and fault == "error":
                    self.wfile.write(b'data: {"error": {"message": "it went wrong"}}\n\n')
                if (count == 8 and fault in ("drop", "error")) or server.is_stopped.is_set():
                    return None
                event = step(tokens, request) | {"tokens_predicted": count}
                self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
                tokens = tokens + event["tokens"]
                if tokens[-1] == END:
                    break
                time.sleep(0.3 if fault == "slow" else 0)
            self.wfile.write(b'data: {"stop": true}\n\n')
        except ConnectionError:
            server.was_left.set()
        return None


def step(tokens: list[int], request: dict[str, Any]) -> dict[str, Any]:
    """Wants the wish's next byte, by position, and otherwise the tokens in their order."""
    written = tokens[::-1].index(END)
    wanted = ord(WISH[written]) if written < len(WISH) else END
    logprobs = {token: 0 if token == wanted else -15 - token / 100 for token in range(END + 1)}
    bias = {token: -1e9 if add is False else add for token, add in request.get("logit_bias", [])}
    token = max(logprobs, key=lambda token: logprobs[token] + bias.get(token, 0))
    top = sorted(logprobs.items(), key=lambda pair: -pair[1])[: request["n_probs"]]
    drawn = shown(token, logprobs[token]) | {"top_logprobs": [shown(*pair) for pair in top]}
    return {"tokens": [token], "completion_probabilities": [drawn]}


@contextmanager
def stand_in(port: int = 0) -> Iterator[StandIn]:
    with StandIn(port) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.is_stopped.set()
            server.shutdown()
