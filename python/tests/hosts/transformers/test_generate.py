"""`maskwright.generate` and `stream`, judged by the values that a real model gives."""

import datetime
from typing import Annotated

import maskwright as mw
import pydantic
import pytest
import transformers
from maskwright import Grammar
from maskwright.decode.transformers import TransformersModel
from support import MODEL, run_examples

DEBTS = {
    "Acme owes $120.50.": ("Acme", 120.5),
    "The customer Smith owes $75.": ("Smith", 75),
    "After many reminders, our customer Initech still owes $3000.": ("Initech", 3000),
}
FIRST = next(iter(DEBTS))


class Debt(pydantic.BaseModel):
    customer: Annotated[str, mw.Quote]
    total: float


@pytest.fixture(scope="module")
def model():
    return transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")


def test_the_default_method_weighs_whole_choices(model):
    ask = (model, "What is the capital of France?", Grammar.choice(["Paris", "The Hague"]))
    answers = [mw.generate(*ask, method=method) for method in (None, "mask", "beam")]
    assert answers == ["Paris", "The Hague", "Paris"]


def test_a_batch_shares_passes_and_gives_what_each_prompt_gives_alone(model, monkeypatch):
    widths, run = [], TransformersModel._run
    monkeypatch.setattr(
        TransformersModel, "_run", lambda self, batch: widths.append(len(batch)) or run(self, batch)
    )
    together = mw.generate(model, list(DEBTS), Debt, details=True)
    assert max(widths) > 1
    for prompt, result in zip(DEBTS, together, strict=True):
        assert (result.value.customer, result.value.total) == DEBTS[prompt]
        assert prompt[slice(*result.quotes["/customer"])] == result.value.customer
        alone = mw.generate(model, prompt, Debt, details=True)
        assert result.confidences == pytest.approx(alone.confidences, abs=1e-3)
        assert result.confidences.keys() == {"/customer", "/total"}


def test_a_bad_prompt_can_fail_alone(model):
    prompts = [FIRST, "word " * 9000]
    debt, error = mw.generate(model, prompts, Debt, return_exceptions=True)
    assert debt.total == 120.5 and isinstance(error, mw.ArgumentError)
    with pytest.raises(mw.ArgumentError, match="at most 8192"):
        mw.generate(model, prompts, Debt)


def test_a_stream_gives_typed_parts_and_no_half_of_a_number_or_date(model):
    class Invoice(pydantic.BaseModel):
        customer: str
        due: datetime.date
        total: float

    parts = list(mw.stream(model, "Acme owes $120.50, due 2031-03-01.", Invoice))
    assert all(isinstance(part, Invoice) for part in parts)
    assert {part.total for part in parts} == {None, 120.5}
    assert {part.due for part in parts} == {None, datetime.date(2031, 3, 1)}
    assert any(part.customer == "Acme" and part.due is None for part in parts)
    assert parts[-1] == Invoice(customer="Acme", due=datetime.date(2031, 3, 1), total=120.5)


def test_a_rejected_field_is_written_again_and_those_before_it_stay(model):
    seen = []

    def is_new(city):
        seen.append(city)
        if city == seen[0]:
            raise ValueError("that city is full")
        return city

    class Trip(pydantic.BaseModel):
        name: str
        city: Annotated[str, mw.Quote, pydantic.AfterValidator(is_new)]

    prompt = "Ada wants to go to Paris, or else to Rome."
    result = mw.generate(model, prompt, Trip, details=True)
    assert (seen, result.value.name, result.retries) == (["Paris", "Rome"], "Ada", 1)
    assert result.confidences["/name"] < 1


def test_retries_are_bounded_and_never_repeat_a_value(model):
    seen = []

    def never(value):
        seen.append(value)
        raise ValueError("no")

    kind = Annotated[int, pydantic.Field(ge=0, le=9), pydantic.AfterValidator(never)]
    with pytest.raises(pydantic.ValidationError):
        mw.generate(model, "Name a digit.", kind, retries=2)
    assert len(seen) == len(set(seen)) == 3


@pytest.mark.parametrize("asked", [{"method": "auto"}, {"details": True}, {"retries": 2}], ids=str)
def test_what_the_hosts_loop_cannot_do_is_refused(model, asked):
    with pytest.raises(mw.ArgumentError, match=f"num_beams.*{next(iter(asked))}"):
        mw.generate(model, FIRST, Debt, num_beams=2, **asked)


def test_the_examples_in_the_docs():
    found = run_examples("python.md##A decoding loop")
    assert found["invoice"].total == 120.5 and found["result"].quotes == {"/customer": (0, 4)}
    assert [each.customer for each in found["invoices"]] == ["Globex", "Initech"]
    assert found["partial"] == found["invoice"]
