"""Hostile schemas and regexes: each one's answer, processor time and memory, on Llama 3's tokens.

An input that compiles is followed for a few tokens, with and without a token budget.
"""

import argparse
import json
import random
from collections.abc import Callable
from functools import partial, reduce

import maskwright
import numpy as np

import isolated

Schema = dict[str, object]

STEPS = 10
BILLION = 10**9
EXPONENTIAL = "(a|b)*a(a|b){40}"


def chain(length: int, link: Callable[[Schema, int], Schema], last: Schema) -> Schema:
    links = {str(at): link({"$ref": f"#/$defs/{at + 1}"}, at) for at in range(length)}
    return {"$ref": "#/$defs/0", "$defs": links | {str(length): last}}


def one_ofs(branch: Callable[[int], Schema]) -> Schema:
    return reduce(lambda inner, at: {"oneOf": [inner, branch(at)]}, range(30), {})


def doubled(keyword: str) -> Schema:
    return chain(60, lambda to, at: {keyword: [to, {"allOf": [to, {"minLength": at}]}]}, {})


def aliases() -> Schema:
    return reduce(lambda inner, _: {"allOf": [inner] * 9}, range(30), {})


SCHEMAS: dict[str, Callable[[], object]] = {
    "100,000 deep": lambda: '{"items":' * 100_000 + "{}" + "}" * 100_000,
    "a ring of references": lambda: chain(200, lambda to, _: {"allOf": [to]}, {"$ref": "#"}),
    "100,000 references": lambda: chain(100_000, lambda to, _: to, {}),
    "doubling allOf": partial(doubled, "allOf"),
    "doubling oneOf": partial(doubled, "oneOf"),
    "doubling if": lambda: chain(
        60,
        lambda to, at: {"if": to, "then": {"required": [str(at)]}, "else": to},
        {"minProperties": 1},
    ),
    "30 oneOf of keys": lambda: one_ofs(lambda at: {"required": [str(at)]}),
    "30 oneOf of multiples": lambda: one_ofs(lambda at: {"multipleOf": at + 2}),
    "30 oneOf of patterns": lambda: one_ofs(lambda at: {"pattern": f"k{at}x"}),
    "30 contains": lambda: {"allOf": [{"contains": {"const": at}} for at in range(30)]},
    "exponential pattern": lambda: {"type": "string", "pattern": EXPONENTIAL, "maxLength": 100},
    "maxLength of a billion": lambda: {"type": "string", "maxLength": BILLION},
    "minItems of a billion": lambda: {"type": "array", "minItems": BILLION},
    "minContains of a billion": lambda: {"contains": {"const": 1}, "minContains": BILLION},
    "an optional huge array": lambda: {
        "type": "object",
        "additionalProperties": {"type": "array", "minItems": 300_000},
    },
    "1e999999999": lambda: '{"maximum": 1e999999999}',
    "5,000 dependencies": lambda: {"dependentRequired": {at: [str(at + 1)] for at in range(5000)}},
    "20,000 patternProperties": lambda: {
        "patternProperties": {f"^k{at}x": {"minimum": at} for at in range(20_000)}
    },
    "16 MB of enum": lambda: '{"enum":[' + "0," * 8_000_000 + "0]}",
}
REGEXES = {
    "regex, 100,000 deep": "(" * 100_000 + ")" * 100_000,
    "regex, exponential": EXPONENTIAL,
    "regex, two exponential": f"(?={EXPONENTIAL}$)(a|b)*b(a|b){{40}}",
    "regex, a billion repeats": "((a{1000}){1000}){1000}",
}


def follow(vocabulary: maskwright.Vocabulary, compile_: Callable[[], maskwright.Grammar]) -> str:
    mask, rng = isolated.new_mask(), random.Random(0)
    try:
        grammar = compile_()
        for max_tokens in (None, 100):
            matcher = maskwright.Matcher(vocabulary, grammar, max_tokens=max_tokens)
            for _ in range(STEPS):
                matcher.fill_bitmask(mask)
                allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little"))
                if not matcher.accept_token(int(rng.choice(allowed[:100]))):
                    raise AssertionError("an allowed token was refused")
    except maskwright.MaskwrightError as error:
        return type(error).__name__
    return "enforced"


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    tokens = isolated.vocabulary()
    inputs = {"a dict of aliases": partial(maskwright.Grammar.json_schema, aliases())}
    for name, make in SCHEMAS.items():
        text = schema if isinstance(schema := make(), str) else json.dumps(schema)
        inputs[name] = partial(maskwright.Grammar.json_schema, text)
    inputs |= {name: partial(maskwright.Grammar.regex, text) for name, text in REGEXES.items()}
    for name, compile_ in inputs.items():
        answer, seconds, megabytes = isolated.measure(partial(follow, tokens, compile_))
        print(f"{name:28}{answer:22}{seconds:6.2f} s{megabytes:6.0f} MB", flush=True)
