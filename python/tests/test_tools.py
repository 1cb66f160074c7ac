"""Composition, thinking, tool calls and structural tags, as Python passes them."""

import json
import pickle
from typing import Any

import jsonschema_rs
import pydantic
import pytest
from maskwright import ArgumentError, Grammar, Thinking, ToolFormat, UnsupportedError
from support import run_examples
from walking import walk


class Order(pydantic.BaseModel):
    item: str = pydantic.Field(max_length=8)
    sizes: list[int] = pydantic.Field(min_length=1)


SCHEMAS: dict[str, Any] = {
    "order": Order.model_json_schema(),
    "order_status": {
        "properties": {"id": {"type": "string", "pattern": "^[A-Z]{3}$"}},
        "required": ["id"],
    },
}
TOOLS = [
    {"type": "function", "function": {"name": "order", "parameters": Order, "strict": True}},
    {"name": "order_status", "input_schema": SCHEMAS["order_status"]},
]


@pytest.mark.parametrize("page", ["grammars.md", "tools.md"])
def test_the_examples_in_the_docs_run(page: str) -> None:
    run_examples(page)


@pytest.mark.parametrize("preset", ["hermes", "llama3", "mistral"])
def test_random_calls_validate(preset: str) -> None:
    thinking = Thinking(mode="opened", max_tokens=6)
    grammar = Grammar.tools(TOOLS, preset, choice="required", thinking=thinking)
    called = set()
    for seed in range(40):
        text, calls = ToolFormat(preset).split(thinking.split(walk(grammar, seed, 200))[1])
        assert text == ""
        for name, arguments in calls:
            jsonschema_rs.validate(SCHEMAS[name], json.loads(arguments))
            called.add(name)
    assert called == set(SCHEMAS)


def test_choices_are_read_as_openai_writes_them() -> None:
    call = '{"name": "order_status", "parameters": {"id": "ABC"}}'
    for name, is_allowed in [("order_status", True), ("order", False)]:
        for choice in [{"name": name}, {"type": "function", "function": {"name": name}}]:
            assert (Grammar.tools(TOOLS, "llama3", choice=choice).check(call) is None) == is_allowed
    with pytest.raises(ArgumentError, match='it must be "auto"'):
        Grammar.tools(TOOLS, "llama3", choice="order")
    with pytest.raises(ArgumentError, match="did you mean `llama3`"):
        Grammar.tools(TOOLS, "llama")


def test_an_error_names_the_tool() -> None:
    tools = [{"name": "f", "parameters": {"properties": {"a": {"pattern": r"(.)\1"}}}}]
    with pytest.raises(UnsupportedError, match="tool `f`") as caught:
        Grammar.tools(tools, "hermes")
    assert caught.value.pointer == "#/0/parameters/properties/a/pattern"


def test_every_constructor_survives_pickling() -> None:
    digit = Grammar.gbnf("root ::= [0-9]")
    tag = {"triggers": ["<"], "structures": [{"begin": "<", "schema": Order, "end": ">"}]}
    custom = ToolFormat({"triggers": ["!"], "call": "!$name $arguments"})
    grammars = [
        Grammar.lark('start: "a" %json {"type": "array"}', whitespace="compact"),
        Grammar.sequence([Grammar.text_until(":"), "=", digit.repeat(2, 3), Grammar.token(97)]),
        Grammar.alternatives(
            [Grammar.marker("</think>"), Grammar.token("ab"), Grammar.literal("")]
        ),
        Grammar.think(Grammar.free_text(["a"]), Thinking(open="(", close=")", max_tokens=2)),
        Grammar.structural_tag(tag, key_order="any"),
        Grammar.tools(
            TOOLS, custom, parallel=False, answer=digit, thinking=Thinking(mode="optional")
        ),
    ]
    for grammar in grammars:
        copy = pickle.loads(pickle.dumps(grammar))
        assert [walk(copy, seed, 80) for seed in range(5)] == [
            walk(grammar, seed, 80) for seed in range(5)
        ]
