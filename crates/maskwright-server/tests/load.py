"""A bounded load on a server of its own, over loopback. It fails on any invalid output or error.

It also fails unless batching at least doubles the throughput and memory stays flat. The first
depends on the machine, so run it on an idle one.
"""

import argparse
import json
import random
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import jsonschema
import psutil
from running import CHAT, ENDLESS, Server, serve, user

CLIENTS = 16
LONG_TEXT = {"structured_outputs": {"regex": "[a-z ]{2000,}"}, "max_tokens": 64}


def tokens_a_second(server: Server, clients: int) -> float:
    """Over whole requests, each with a prompt that the server has not seen."""

    def client(_: int) -> int:
        prompt = f"Tell story number {random.getrandbits(20)}."
        extension = {"budget": False, "fast_forward": False}
        reply = server.chat(prompt, maskwright=extension, **LONG_TEXT)
        return int(reply.json["usage"]["completion_tokens"])

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(client, range(clients))) / (time.perf_counter() - started)


def fresh_schema(rng: random.Random) -> dict[str, Any]:
    kinds = [
        {"type": "string", "maxLength": rng.randint(1, 30)},
        {"type": "string", "pattern": f"^[a-{rng.choice('fkz')}]{{{rng.randint(1, 6)}}}$"},
        {"type": "integer", "minimum": rng.randint(0, 99), "maximum": rng.randint(100, 999)},
        {"type": "array", "items": {"enum": [1, 2, 3]}, "uniqueItems": True},
    ]
    properties = {f"k{rng.randrange(1000)}": rng.choice(kinds) for _ in range(2)}
    return {"type": "object", "properties": properties, "required": list(properties)}


def one_request(server: Server, rng: random.Random) -> str:
    kind = rng.choices(["whole", "streamed", "bad", "left"], [3, 3, 2, 2])[0]
    schema = fresh_schema(rng)
    prompt = f"Make up record {rng.getrandbits(20)}."
    request = {"messages": user(prompt), "json_schema": schema, "max_tokens": 36}
    if kind == "left":
        endless = {"messages": user(prompt), "stream": rng.random() < 0.5, **ENDLESS}
        with closing(server.open(CHAT, endless)):
            time.sleep(rng.random())
    elif kind == "bad":
        broken = [b"{", request | {"json_schema": {"pattern": "("}}, request | {"max_tokens": 1}]
        reply = server.send(CHAT, rng.choice(broken))
        assert reply.status == 400 and reply.json["error"]["message"], reply
    elif kind == "whole":
        jsonschema.validate(json.loads(server.send(CHAT, request).content), schema)
    else:
        events = server.send(CHAT, request | {"stream": True}).body.decode().split("\n")
        *chunks, done = [event.removeprefix("data: ") for event in events if event[:5] == "data:"]
        deltas = [json.loads(chunk)["choices"][0]["delta"] for chunk in chunks]
        assert done == "[DONE]"
        jsonschema.validate(json.loads("".join(d.get("content", "") for d in deltas)), schema)
    return kind


def mixed_load(server: Server, rounds: int) -> None:
    """Memory is read when idle after each round. The first half is left for the caches to fill."""
    kinds: Counter[str] = Counter()
    megabytes = []
    for number in range(rounds):

        def client(index: int, number: int = number) -> list[str]:
            rng = random.Random(number * CLIENTS + index)
            return [one_request(server, rng) for _ in range(3)]

        with ThreadPoolExecutor(CLIENTS) as pool:
            kinds.update(kind for done in pool.map(client, range(CLIENTS)) for kind in done)
        server.wait_for("requests_waiting", 0)
        server.wait_for("requests_running", 0)
        megabytes.append(psutil.Process(server.process.pid).memory_info().rss >> 20)
    print(f"{kinds.total()} requests from {CLIENTS} clients, all as expected: {dict(kinds)}")
    print(f"resident MiB after each round: {megabytes}")
    assert megabytes[-1] <= 1.05 * max(megabytes[: rounds // 2]), "memory kept growing"


def batching(server: Server) -> None:
    tokens_a_second(server, 1)
    runs = [(tokens_a_second(server, 1), tokens_a_second(server, 8)) for _ in range(3)]
    one, eight = (statistics.median(rates) for rates in zip(*runs, strict=True))
    print(f"tokens a second: {one:.0f} for 1 client, {eight:.0f} for 8 ({eight / one:.1f} times)")
    assert eight >= 2 * one, "batching did not double the throughput"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["batching", "mixed"])
    parser.add_argument("--rounds", type=int, default=8)
    arguments = parser.parse_args()
    with serve("--precision", "f32") as running:
        if arguments.only != "mixed":
            batching(running)
        if arguments.only != "batching":
            mixed_load(running, arguments.rounds)
