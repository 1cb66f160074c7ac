"""`/v1/responses` through the official client, whose types judge every event."""

from typing import Any

import openai
import pydantic
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from running import MODEL, Server

EVENT: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(ResponseStreamEvent)


class City(pydantic.BaseModel):
    """Looks up a city."""

    name: str = pydantic.Field(max_length=20)


ASK: Any = {"model": MODEL, "input": "Name the capital of France.", "temperature": 0}
TOOL: Any = {"type": "function", "name": "city", "parameters": City.model_json_schema()}


def test_parse_gives_a_typed_answer_and_refuses_half_of_one(client: openai.OpenAI) -> None:
    whole: Any = client.responses.parse(text_format=City, **ASK)
    with client.responses.stream(text_format=City, **ASK) as stream:
        streamed = stream.get_final_response()
    assert isinstance(whole.output_parsed, City) and streamed.output_parsed == whole.output_parsed
    short = whole.usage.output_tokens - 2
    with pytest.raises(pydantic.ValidationError):
        client.responses.parse(text_format=City, max_output_tokens=short, **ASK)


def test_a_tool_round_trip(client: openai.OpenAI) -> None:
    named: Any = {"type": "function", "name": "city"}
    first: Any = client.responses.create(tools=[TOOL], tool_choice=named, **ASK)
    (call,) = first.output
    City.model_validate_json(call.arguments)
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "It is 17 km."}
    history = [{"role": "user", "content": ASK["input"]}, call, result]
    answer = client.responses.create(
        extra_body={"structured_outputs": {"regex": r"It is \d\d km\."}}, **ASK | {"input": history}
    )
    assert answer.output_text == result["output"]


@pytest.mark.parametrize(
    "fields",
    [
        {"maskwright": {"thinking_budget": 2}, "max_output_tokens": 12, "top_logprobs": 1},
        {"tools": [TOOL | {"strict": True}], "tool_choice": {"type": "function", "name": "city"}},
    ],
)
def test_every_event_has_the_documented_shape(server: Server, fields: Any) -> None:
    lines = server.send("/v1/responses", ASK | fields | {"stream": True}).body.splitlines()
    events = [EVENT.validate_json(line[6:]) for line in lines if line.startswith(b"data: ")]
    names = [line[7:].decode() for line in lines if line.startswith(b"event: ")]
    assert [event.type for event in events] == names and names[0] == "response.created"
    assert isinstance(events[-1].response, Response) and events[-1].response.output
