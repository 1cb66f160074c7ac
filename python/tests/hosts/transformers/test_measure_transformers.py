"""The instruments on a real model from `transformers`."""

import pytest
from maskwright.measure import study
from support import ROOT, run_examples


def test_the_manual_finds_the_planted_fault(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(ROOT)
    example = run_examples("doctor.md")
    assert example["report"]["advice"][0]["kind"] == "enum"

    subject = study.Subject.from_tokenizer("small", example["model"], example["tokenizer"])
    text = example["chat"][0]["content"]
    assert subject.encode_chat([text]) == example["prompt"]
