"""Composition, thinking, tool calls and structural tags, as Python passes them."""

import json
import pickle
from pathlib import Path
from typing import Any

import gguf
import jsonschema_rs
import pydantic
import pytest
from maskwright import ArgumentError, Grammar, Thinking, ToolFormat, UnsupportedError
from maskwright.replies import Arguments, BrokenCall, CallEnd, CallStart, Text, Thought
from support import MODEL, run_examples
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


@pytest.mark.parametrize("page", ["chat.md", "grammars.md", "tools.md"])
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
    with pytest.raises(ArgumentError, match="did you mean `hermes`"):
        Grammar.tools(TOOLS, "hermez")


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


TEMPLATE = (
    "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% for call in m.tool_calls %}"
    "<run {{ call.function.name }}>{% for key, value in call.function.arguments.items() %}"
    "<set {{ key }}>{{ value }}</set>{% endfor %}</run>{% endfor %}<end>{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)
CALL = "<run order><set item>12</set><set sizes>[3]</set></run>"


def test_an_inferred_format_takes_types_from_the_tools_and_survives_pickling() -> None:
    form = pickle.loads(pickle.dumps(ToolFormat.from_chat_template(TEMPLATE)))
    assert {form} == {ToolFormat(form.to_json())}
    assert form.render([("order", {"item": "12", "sizes": [3]})]) == CALL
    assert form.split(CALL, tools=TOOLS) == ("", [("order", '{"item":"12","sizes":[3]}')])
    assert form.split(CALL) == ("", [("order", '{"item":12,"sizes":[3]}')])
    assert form.split(CALL, tools=TOOLS[1:]) == (CALL, [])
    with pytest.raises(UnsupportedError, match=r"it writes no calls.*help: name a preset"):
        ToolFormat.from_chat_template("{{ messages[0].content }}")


def test_a_model_s_format_is_read_from_wherever_it_keeps_its_template(tmp_path: Path) -> None:
    named = [{"name": "default", "template": "no"}, {"name": "tool_use", "template": TEMPLATE}]
    places = {
        "chat_template.jinja": TEMPLATE,
        "additional_chat_templates/tool_use.jinja": TEMPLATE,
        "chat_template.json": json.dumps({"chat_template": TEMPLATE}),
        "tokenizer_config.json": json.dumps({"chat_template": named, "model_max_length": 10**30}),
    }
    expected = ToolFormat.from_chat_template(TEMPLATE)
    for number, (name, content) in enumerate(places.items()):
        path = tmp_path / str(number) / name
        path.parent.mkdir(parents=True)
        path.write_text(content, "utf-8-sig")
        assert ToolFormat.from_pretrained(tmp_path / str(number)) == expected

    writer = gguf.GGUFWriter(tmp_path / "a.gguf", "llama")
    writer.add_chat_template(named)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    assert ToolFormat.from_pretrained(tmp_path / "a.gguf") == expected
    with pytest.raises(ArgumentError, match="no chat template"):
        ToolFormat.from_pretrained(tmp_path)
    with pytest.raises(UnsupportedError, match="it writes no calls"):
        ToolFormat.from_pretrained(MODEL)


def test_a_reply_is_parsed_as_it_arrives() -> None:
    parser = ToolFormat("hermes").parser(TOOLS, thinking=Thinking())
    assert parser.push("<think>Hm.</think>Né<tool") == [Thought("Hm."), Text("Né")]
    start = b'_call>\n{"name": "order", "arguments": {"item": "\xc3'
    assert parser.push(start) == [CallStart(0, "order", None), Arguments(0, '{"item": "')]
    assert parser.push(b'\xa9"}}\n</tool_call>') + parser.finish() == [
        Arguments(0, 'é"}'),
        CallEnd(0, None),
    ]
    cut = ToolFormat("hermes").parser()
    assert isinstance((cut.push(b"<tool" + start[:-1]) + cut.finish())[-1], BrokenCall)


def test_a_format_pickled_by_the_first_release_opens() -> None:
    stored = (
        b"cmaskwright._pickling\nrestore\n(I1\nVToolFormat\nV__new__\n(cmaskwright\nToolFormat\n"
        b'V{"triggers": ["$"], "call": "$$name $arguments"}\nt(dtR.'
    )
    assert pickle.loads(stored).split("$now {}") == ("", [("now", "{}")])
