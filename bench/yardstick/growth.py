"""How time and memory grow, on Llama 3's tokens: with size, or over many distinct schemas."""

import argparse
import json
import random
import string
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import maskwright

import isolated
import llama3

Case = tuple[object, object]  # a schema and an instance


def keys(size: int, required: bool = True) -> Case:
    names = [f"field_{at}" for at in range(size)]
    properties = {name: {"type": "integer"} for name in names}
    schema = {"properties": properties, "required": names if required else []}
    return schema, dict.fromkeys(names, 1)


def strings(size: int) -> Case:
    return {"items": {"enum": [f"code {at}" for at in range(size)]}}, ["code 123"] * 20


def numbers(size: int) -> Case:
    return {"items": {"enum": [7 * at for at in range(size)]}}, [7 * 123] * 20


def rows(size: int, unique: bool = False) -> Case:
    row = {"properties": {"id": {"type": "integer"}, "name": {"type": "string"}}}
    items = [{"id": at, "name": "Ada"} for at in range(size // 13)]
    return {"items": row, "uniqueItems": unique}, items


SIZES: dict[str, tuple[Callable[[int], Case], int]] = {
    "required keys": (keys, 5000),
    "optional keys": (partial(keys, required=False), 5000),
    "strings in an enum": (strings, 50_000),
    "numbers in an enum": (numbers, 50_000),
    "tokens of objects": (rows, 100_000),
    "tokens of free keys": (lambda size: ({}, {f"k{at}": 1 for at in range(size // 8)}), 100_000),
    "tokens of one string": (lambda size: ({"type": "string"}, " word" * size), 100_000),
    "tokens of one key": (lambda size: ({}, {" word" * size: 1}), 100_000),
    "tokens of unique numbers": (
        lambda size: ({"uniqueItems": True}, [*range(size // 4)]),
        10_000,
    ),
    "tokens of unique strings": (
        lambda size: ({"uniqueItems": True}, [f"v{at}" for at in range(size // 5)]),
        10_000,
    ),
    "tokens of unique objects": (partial(rows, unique=True), 10_000),
}


def write(vocabulary: maskwright.Vocabulary, schema: str, tokens: list[int]) -> str:
    matcher = maskwright.Matcher(vocabulary, maskwright.Grammar.json_schema(schema))
    mask = isolated.new_mask()
    for token in [*tokens, llama3.EOS]:
        matcher.fill_bitmask(mask)
        if not (mask.item(token >> 5) >> (token & 31) & 1 and matcher.accept_token(token)):
            raise AssertionError(f"a valid text was refused by {schema[:200]}")
    return "written"


def prepare(vocabulary: maskwright.Vocabulary, case: Case) -> Callable[[], str]:
    return partial(write, vocabulary, json.dumps(case[0]), llama3.encode(json.dumps(case[1])))


def show_sizes(vocabulary: maskwright.Vocabulary, only: str) -> None:
    for name, (make, size) in SIZES.items():
        if only in name:
            tasks = [prepare(vocabulary, make(each)) for each in (size // 10, size)]
            (_, short, small), (_, long, large) = map(isolated.measure, tasks)
            print(
                f"{size:7,} {name:26}{long:7.3f} s{large:6.0f} MB;"
                f" a tenth:{short:7.3f} s{small:5.0f} MB",
                flush=True,
            )


def distinct_case(number: int) -> Case:
    """A schema with its own keys, constants and pattern, so that every cache gets new entries."""
    rng = random.Random(number)
    word = "".join(rng.choices(string.ascii_lowercase, k=6))
    low, high = sorted(rng.sample(string.ascii_uppercase, 2))
    properties = {
        word: {"type": "string", "pattern": f"^[{low}-{high}]{{2,9}}-{number}-[a-z]+$"},
        "kind": {"enum": [word, word.upper()]},
        "count": {"type": "integer", "maximum": number},
    }
    schema = {"properties": properties, "dependentRequired": {word: ["kind"]}}
    return schema, {word: f"{low}{high}-{number}-{word}", "kind": word, "count": 0}


def show_churn(vocabulary: maskwright.Vocabulary, schemas: int, threads: int) -> None:
    def serve(numbers: range) -> None:
        for number in numbers:
            prepare(vocabulary, distinct_case(number))()

    before, tenth = isolated.resident_mb(), max(schemas // 10, 1)
    with ThreadPoolExecutor(threads) as pool:
        for done in range(tenth, schemas + 1, tenth):
            shares = (range(done - tenth + at, done, threads) for at in range(threads))
            list(pool.map(serve, shares))
            print(f"{done:9,} schemas{isolated.resident_mb() - before:6.0f} MB more", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    sizes = commands.add_parser("sizes", help="large schemas and outputs, and a tenth of each")
    sizes.add_argument("--only", default="", help="names that contain this")
    churn = commands.add_parser("churn", help="memory over many schemas that share a vocabulary")
    churn.add_argument("--schemas", type=int, default=100_000)
    churn.add_argument("--threads", type=int, default=8)
    args = parser.parse_args()
    if args.command == "sizes":
        show_sizes(isolated.vocabulary(), args.only)
    else:
        show_churn(isolated.vocabulary(), args.schemas, args.threads)
