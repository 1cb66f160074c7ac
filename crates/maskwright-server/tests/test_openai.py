"""The official client against the real server and model. Validity is judged by other libraries."""

import json
import math
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import jsonschema
import openai
import pytest
from huggingface_hub import hf_hub_download
from pydantic import BaseModel, Field
from running import MODEL, ROOT, Server, serve, user


class Pet(BaseModel):
    name: str = Field(max_length=12)
    kind: Literal["cat", "dog"]


class Person(BaseModel):
    name: str = Field(max_length=20)
    age: int = Field(ge=0, le=120)
    pet: Pet | None


class Weather(BaseModel):
    """Looks up today's weather."""

    city: str = Field(max_length=20)
    unit: Literal["celsius", "fahrenheit"]


TOOLS: list[Any] = [
    openai.pydantic_function_tool(Weather, name="weather"),
    {"type": "function", "function": {"name": "now", "description": "Tells the time."}},
]
ADA = "Ada is 36 and has a cat called Tom."
# The client marks text completions as deprecated.
LEGACY = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def ask(client: openai.OpenAI, prompt: str, **fields: Any) -> Any:
    fields = {"seed": 1, "max_tokens": 24, **fields}
    return client.chat.completions.create(model=MODEL, messages=user(prompt), **fields)


def regex(pattern: str, **extension: Any) -> dict[str, Any]:
    return {"structured_outputs": {"regex": pattern}, "maskwright": extension}


def test_the_model_is_listed(client: openai.OpenAI) -> None:
    assert [model.id for model in client.models.list()] == [MODEL]
    assert client.models.retrieve(MODEL).id == MODEL
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("another")


def test_parse_returns_the_model_streamed_or_not(client: openai.OpenAI) -> None:
    request: Any = {"model": MODEL, "messages": user(ADA), "seed": 1, "max_tokens": 160}
    whole = client.chat.completions.parse(response_format=Person, **request).choices[0].message
    with client.chat.completions.stream(response_format=Person, **request) as stream:
        pieces = [event.delta for event in stream if event.type == "content.delta"]
        streamed = stream.get_final_completion().choices[0].message
    assert isinstance(whole.parsed, Person) and streamed.parsed == whole.parsed
    assert len(pieces) > 5 and "".join(pieces) == whole.content


def test_a_tight_budget_gives_a_valid_flagged_answer(client: openai.OpenAI) -> None:
    essay = {"type": "object", "properties": {"essay": {"type": "string"}}, "required": ["essay"]}
    options: Any = {"extra_body": {"structured_outputs": {"json": essay}}, "temperature": 0}
    completion = ask(client, "Write a long essay.", max_tokens=9, **options)
    (choice,) = completion.choices
    jsonschema.validate(json.loads(choice.message.content), essay)
    assert (choice.finish_reason, choice.maskwright["budget_shaped"]) == ("length", True)
    assert completion.usage.completion_tokens <= 9
    with pytest.raises(openai.BadRequestError) as refusal:
        ask(client, "Write a long essay.", max_tokens=2, **options)
    assert refusal.value.param == "max_tokens"


def test_parse_refuses_a_closed_answer_and_takes_one_that_fits(client: openai.OpenAI) -> None:
    request: Any = {"model": MODEL, "messages": user(ADA), "response_format": Person}
    request["temperature"] = 0
    free: Any = client.chat.completions.parse(**request)
    needed = free.usage.completion_tokens
    for max_tokens in (needed, needed + 1):
        fitting = client.chat.completions.parse(max_tokens=max_tokens, **request)
        assert fitting.choices[0].message.content == free.choices[0].message.content

    request["max_tokens"] = needed - 1
    with pytest.raises(openai.LengthFinishReasonError) as raised:
        client.chat.completions.parse(**request)
    closed = Person.model_validate_json(raised.value.completion.choices[0].message.content or "")
    with (
        pytest.raises(openai.LengthFinishReasonError),
        client.chat.completions.stream(**request) as stream,
    ):
        stream.until_done()
    opt_in = {"maskwright": {"accept_closed": True}}
    accepted = client.chat.completions.parse(extra_body=opt_in, **request)
    assert accepted.choices[0].message.parsed == closed


def test_a_tool_round_trip(client: openai.OpenAI) -> None:
    messages = user("What is the weather in Oslo?")
    request: Any = {"model": MODEL, "tools": TOOLS, "seed": 1, "max_tokens": 64}
    named: Any = {"type": "function", "function": {"name": "weather"}}
    whole = client.chat.completions.create(messages=messages, tool_choice=named, **request)
    with client.chat.completions.stream(messages=messages, tool_choice=named, **request) as stream:
        deltas = [e for e in stream if e.type == "tool_calls.function.arguments.delta"]
        streamed: Any = stream.get_final_completion().choices[0]
    (call,), (streamed_call,) = whole.choices[0].message.tool_calls, streamed.message.tool_calls
    assert whole.choices[0].finish_reason == streamed.finish_reason == "tool_calls"
    assert (call.function.name, whole.choices[0].message.content) == ("weather", None)
    assert len(deltas) > 2 and streamed_call.function.arguments == call.function.arguments
    assert isinstance(streamed_call.function.parsed_arguments, Weather)

    for degrees in ("17", "42"):
        result = {"role": "tool", "tool_call_id": call.id, "content": f"It is {degrees} degrees."}
        answer = client.chat.completions.create(
            messages=[*messages, whole.choices[0].message, result],
            tool_choice="none",
            temperature=0,
            extra_body=regex(r"It is \d\d degrees\."),
            **request,
        )
        assert answer.choices[0].message.content == result["content"]


def test_required_calls_are_valid_and_can_be_parallel(client: openai.OpenAI) -> None:
    options: Any = {"tools": TOOLS, "tool_choice": "required", "max_tokens": 64, "n": 2}
    for choice in ask(client, "Weather in Oslo?", parallel_tool_calls=False, **options).choices:
        (call,) = choice.message.tool_calls
        schema = Weather.model_json_schema() if call.function.name == "weather" else {"const": {}}
        jsonschema.validate(json.loads(call.function.arguments), schema)

    # So small a model seldom calls twice, so it is given the start of a second call.
    one = '<tool_call>[{"name": "now", "arguments": {}},'
    spelt = ask(client, "", max_tokens=64, extra_body=regex(re.escape(one), trace=True))
    prefix = [step["token"] for step in spelt.choices[0].maskwright["trace"][:-1]]
    options |= {"n": 1, "extra_body": {"maskwright": {"output_prefix": prefix}}, "max_tokens": 80}
    calls = ask(client, "Weather in Oslo?", **options).choices[0].message.tool_calls
    assert calls[0].function.name == "now" and len({call.id for call in calls}) >= 2
    with pytest.raises(openai.BadRequestError):
        ask(client, "Weather in Oslo?", parallel_tool_calls=False, **options)


def test_tools_and_a_response_format_allow_either(client: openai.OpenAI) -> None:
    answer = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"enum": [1, 2]}}}
    options: Any = {"tools": TOOLS[1:], "response_format": answer, "max_tokens": 40}
    for choice in ask(client, "Pick a number.", n=3, **options).choices:
        assert choice.message.tool_calls or json.loads(choice.message.content) in (1, 2)
    called = ask(client, "What time is it?", tool_choice="required", **options).choices[0].message
    assert (called.content, called.tool_calls[0].function.name) == (None, "now")


TAG = {"type": "structural_tag", "format": {"type": "regex", "pattern": "[0-9]{3}"}}
DIGIT = {"type": "integer", "minimum": 1, "maximum": 9}
HUGE = "123456789012345678901234567890.5"


@pytest.mark.parametrize(
    ("fields", "pattern"),
    [
        ({"response_format": {"type": "json_object"}}, r"\s*\{.*\}\s*"),
        ({"response_format": {"type": "json_object", "schema": DIGIT}}, r"\s*[1-9]\s*"),
        ({"json_schema": DIGIT}, r"\s*[1-9]\s*"),
        ({"grammar": 'root ::= "x" [0-9]{2}'}, r"x\d\d"),
        ({"structured_outputs": {"json": f'{{"const": {HUGE}}}'}}, rf"\s*{HUGE}0*\s*"),
        ({"structured_outputs": {"choice": ["red", "blue"]}}, "red|blue"),
        ({"structured_outputs": {"grammar": 'root ::= "a" | "b"'}}, "a|b"),
        ({"structured_outputs": {"grammar": 'start: "c" | "d"'}}, "c|d"),
        ({"structured_outputs": {"gbnf": 'root ::= "g"'}}, "g"),
        ({"structured_outputs": {"lark": 'start: "::=" /[ef]/'}}, "::=[ef]"),
        ({"structured_outputs": {"structural_tag": json.dumps(TAG)}}, r"\d{3}"),
    ],
)
def test_each_field_constrains(client: openai.OpenAI, fields: Any, pattern: str) -> None:
    content = ask(client, "Hello", max_tokens=36, extra_body=fields).choices[0].message.content
    assert re.fullmatch(pattern, content, re.S)


@pytest.mark.parametrize(
    "method", ["mask", "beam", "speculative", "exact", "asap", "smc", "draft", "repair"]
)
def test_each_method_gives_valid_choices(client: openai.OpenAI, method: str) -> None:
    extension = regex("Yes|No", method=method)
    completion = ask(
        client, "Is the sea salty? Yes or No?", n=2, max_tokens=6, extra_body=extension
    )
    assert [choice.index for choice in completion.choices] == [0, 1]
    assert {choice.message.content for choice in completion.choices} <= {"Yes", "No"}
    assert completion.maskwright["method"] == method


def test_a_stream_never_splits_a_character(client: openai.OpenAI) -> None:
    extension = regex("[🦀-🦐]{4}", fast_forward=False, method="mask")
    options: Any = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = ask(client, "Hello", extra_body=extension, **options)
    pieces = [chunk.choices[0].delta.content for chunk in chunks if chunk.choices[0].delta.content]
    assert len(pieces) == 4 and all(re.fullmatch("[🦀-🦐]", piece) for piece in pieces)
    assert last.choices == [] and last.usage.completion_tokens > 8


def test_the_thought_has_its_own_field(client: openai.OpenAI) -> None:
    options: Any = {"extra_body": regex(r"\d{1,3}", thinking_budget=6), "max_tokens": 32}
    message = ask(client, "What is 6 times 7?", **options).choices[0].message
    deltas = [c.choices[0].delta for c in ask(client, "What is 6 times 7?", stream=True, **options)]
    assert re.fullmatch(r"\d+", message.content) and "think>" not in message.reasoning_content
    thought = "".join(getattr(delta, "reasoning_content", "") for delta in deltas)
    assert thought == message.reasoning_content != ""


def test_a_seed_gives_the_same_text_in_any_batch(client: openai.OpenAI, server: Server) -> None:
    def story(seed: int) -> str:
        return str(
            ask(client, "Tell a story.", seed=seed, max_tokens=12).choices[0].message.content
        )

    alone = [story(1), story(2)]
    passes, sequences = server.metric("batch_sequences_count"), server.metric("batch_sequences_sum")
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(story, [1, 2] * 3)) == alone * 3
    assert alone[0] != alone[1]
    passes = server.metric("batch_sequences_count") - passes
    assert server.metric("batch_sequences_sum") - sequences > passes


@LEGACY
def test_stop_and_length(client: openai.OpenAI) -> None:
    options: Any = {"model": MODEL, "prompt": "1, 2, 3,", "temperature": 0, "max_tokens": 12}
    free = client.completions.create(**options)
    assert (free.choices[0].text, free.choices[0].finish_reason) == (" 4, 5, 6, 7,", "length")
    stopped = client.completions.create(stop=[", 6"], **options)
    assert (stopped.choices[0].text, stopped.choices[0].finish_reason) == (" 4, 5", "stop")
    chunks = client.completions.create(stop=", 6", stream=True, **options)
    assert "".join(chunk.choices[0].text for chunk in chunks) == " 4, 5"
    both = client.completions.create(**options | {"prompt": ["1, 2, 3,", "7, 6, 5,"], "stop": ","})
    assert [(choice.index, choice.text) for choice in both.choices] == [(0, " 4"), (1, " 4")]


@LEGACY
def test_logprobs_agree_with_the_trace_and_the_stream(client: openai.OpenAI) -> None:
    options: Any = {"logprobs": True, "top_logprobs": 3, "extra_body": regex(r"\d{4}", trace=True)}
    choice = ask(client, "Name a colour.", **options).choices[0]
    entries, trace = choice.logprobs.content, choice.maskwright["trace"]
    assert b"".join(bytes(entry.bytes) for entry in entries).decode() == choice.message.content
    for entry, step in zip(entries, trace[:-1], strict=True):
        assert entry.logprob == pytest.approx(step["log_probability"], abs=1e-4)
        assert entry.top_logprobs[0].token == step["favourite_text"]
        assert len(entry.top_logprobs) == 3 and entry.logprob <= step["log_z"] <= 0
    assert trace[0]["favourite_masked"] and math.exp(trace[0]["log_z"]) < 0.5
    chunks = ask(client, "Name a colour.", stream=True, **options)
    assert [entry for chunk in chunks for entry in chunk.choices[0].logprobs.content] == entries

    text: Any = client.completions.create(model=MODEL, prompt="1, 2,", max_tokens=3, logprobs=2)
    assert "".join(text.choices[0].logprobs.tokens) == text.choices[0].text


REASONING_TEMPLATE = """\
{% if tools %}<|im_start|>system
{{ tools | tojson }}<|im_end|>
{% endif %}{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}{% for call in m.tool_calls or [] %}[TOOL_CALLS]{{ call.function.name }}[ARGS]\
{{ call.function.arguments | tojson }}{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
<think>{% if enable_thinking is false %}</think>{% endif %}{% endif %}"""


def test_a_template_s_own_thinking_and_tools_are_followed(tmp_path: Path) -> None:
    settings = Path(hf_hub_download(MODEL, "tokenizer_config.json"))
    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        (tmp_path / name).symlink_to(hf_hub_download(MODEL, name))
    changed = json.loads(settings.read_text()) | {"chat_template": REASONING_TEMPLATE}
    (tmp_path / settings.name).write_text(json.dumps(changed))

    with serve(model=tmp_path) as server, server.client() as client:
        thinks: Any = {"extra_body": {"maskwright": {"thinking_budget": 4, "trace": True}}}
        choice = ask(
            client, "Time?", tools=TOOLS[1:], tool_choice="required", max_tokens=48, **thinks
        ).choices[0]
        written = "".join(step["text"] for step in choice.maskwright["trace"])
        assert written.startswith(f"{choice.message.reasoning_content}</think>")
        assert "[TOOL_CALLS]" in written and choice.message.tool_calls[0].function.name == "now"

        call = {"id": "1", "function": {"name": "note", "arguments": '{"degrees": 73}'}}
        reply = server.chat(
            messages=[{"role": "assistant", "tool_calls": [call]}, *user("How warm is it?")],
            temperature=0,
            chat_template_kwargs={"enable_thinking": False},
            **regex(r"It is \d\d degrees\."),
        )
        assert reply.content == "It is 73 degrees."
        assert "reasoning_content" not in reply.json["choices"][0]["message"]


def test_the_examples_in_the_docs_run(server: Server) -> None:
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/server.md").read_text(), re.S)
    assert examples
    exec("\n".join(examples).replace("http://127.0.0.1:8000", server.url), {})
