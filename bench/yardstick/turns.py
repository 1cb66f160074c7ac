"""Whole turns: the first mask and steps with many tools, and a step deep in a long output."""

import argparse
import json
import lzma
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean
from time import thread_time_ns as now

import llama3
from engines import ENGINES, Engine, Steps

BEGIN, MIDDLE, END = '<tool_call>\n{"name": "', '", "arguments": ', "}\n</tool_call>"
NESTED = 'root ::= "[" (root | [0-9]+) (", " (root | [0-9]+))* "]"'
# A grammar, then its output: an opening, a repeated text, a middle, and what closes each repeat.
GROWING = {
    "list": (NESTED, "[", "[12, 345], ", "0]", ""),
    "nesting": (NESTED, "", "[12, ", "0", "]"),
    "left recursion": (
        'root ::= root " + " item | item\nitem ::= [a-z]+ | "(" root ")"',
        "",
        "(a) + ",
        "b",
        "",
    ),
    "right recursion": (
        'root ::= item " + " root | item\nitem ::= [a-z]+ | "(" root ")"',
        "",
        "(a) + ",
        "b",
        "",
    ),
}


def microseconds(work: Callable[[], object]) -> float:
    start = now()
    work()
    return (now() - start) / 1e3


def replay(steps: Steps, tokens: list[int]) -> None:
    fill, accept = steps
    for token in tokens:
        fill()
        assert accept(token)


def choose_tools(data: Path, count: int) -> list[tuple[object, object]]:
    """MaskBench's first function schemas that have a valid instance, each with that instance."""
    with lzma.open(data, "rt") as file:
        cases = [json.loads(line) for line in file if "Glaive" in line[:40]]
    refused = ["oneOf", "dependencies", "'binary'"]  # by llguidance
    plain = [case for case in cases if not any(word in str(case["schema"]) for word in refused)]
    valid = [(case["schema"], [t["data"] for t in case["tests"] if t["valid"]]) for case in plain]
    return [(schema, texts[0]) for schema, texts in valid if texts][:count]


def tools(name: str, chosen: list[tuple[object, object]]) -> tuple[float, float]:
    """The first mask of a new engine with these tools, and its mean step over a call of each."""
    engine, options = ENGINES[name](), {}
    engine.start("json_schema", '{"type": "null"}')()[0]()
    if name == "maskwright":
        kind, options = (
            "tools",
            {"format": "hermes", "choice": "required", "parallel": False, "key_order": "any"},
        )
        source = json.dumps(
            [{"name": f"f{n}", "parameters": tool[0]} for n, tool in enumerate(chosen)]
        )
    else:
        calls = (
            f"{json.dumps(f'f{n}{MIDDLE}')} %json {json.dumps(tool[0])}"
            for n, tool in enumerate(chosen)
        )
        kind, source = "lark", f"start: {json.dumps(BEGIN)} ({' | '.join(calls)}) {json.dumps(END)}"
    start = now()
    fresh = engine.start(kind, source, **options)
    fresh()[0]()
    first = (now() - start) / 1e3
    texts = (
        f"{BEGIN}f{n}{MIDDLE}{json.dumps(tool[1], ensure_ascii=False)}{END}"
        for n, tool in enumerate(chosen)
    )
    outputs = [llama3.encode(text) for text in texts]
    total = sum(microseconds(partial(replay, fresh(), tokens)) for tokens in outputs)
    return first, total / sum(map(len, outputs))


def growth(engine: Engine, case: tuple[str, ...]) -> list[float]:
    """The mean step over the 500 tokens up to token 1,000, and up to token 10,000."""
    source, opening, repeat, middle, closing = case
    tokens = llama3.encode(opening + repeat * 5000 + middle + closing * 5000)
    steps, figures = engine.start("gbnf", source)(), []
    for start, end in [(0, 1000), (1000, 10_000)]:
        replay(steps, tokens[start : end - 500])
        figures.append(microseconds(partial(replay, steps, tokens[end - 500 : end])) / 500)
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="maskbench.jsonl.xz")
    parser.add_argument("--tools", type=int, nargs="+", default=[128])
    args = parser.parse_args()
    schemas = choose_tools(args.data, max(args.tools))
    for count in args.tools:
        for name in ["maskwright", "llguidance"]:
            first, step = tools(name, [schemas[n % len(schemas)] for n in range(count)])
            print(f"{count} tools, {name}: first mask {first:,.0f} us, step {step:.1f} us")
    engine = ENGINES["maskwright"]()
    for label, case in GROWING.items():
        early, late = map(mean, zip(*(growth(engine, case) for _ in range(5)), strict=True))
        print(f"{label}: step {early:.2f} us at token 1,000, {late:.2f} us at token 10,000")
