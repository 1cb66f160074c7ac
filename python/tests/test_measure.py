"""The instruments over a model written in Python, against the toy's known figures."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import pytest
from maskwright import ArgumentError, Grammar, UnsupportedError, Vocabulary, measure
from maskwright.decode import Decoder, Query
from maskwright.measure import study
from support import run_examples

END = 2
BIGRAMS = [[0.7, 0.1, 0.2], [0.2, 0.3, 0.5], [0.6, 0.3, 0.1]]
VOCABULARY = Vocabulary.from_bytes([b"a", b"b", b"<end>"], eos_token_ids=[END])
GRAMMAR = Grammar.regex("ab|b[ab]?")
TASK = study.Task(GRAMMAR, ["Write."])


class Bigram:
    vocabulary = VOCABULARY

    def __init__(self, rows: list[list[float]] = BIGRAMS) -> None:
        self.logits = [[math.log(chance) for chance in row] for row in rows]

    def forward(self, batch: Sequence[Query]) -> list[list[float]]:
        return [self.logits[token] for query in batch for token in query.tokens[-query.rows :]]


def subject(rows: list[list[float]] = BIGRAMS) -> study.Subject:
    return study.Subject(
        "toy", Bigram(rows), encode_chat=lambda _: [END], encode_text=lambda _: [END]
    )


def test_the_doctor_finds_the_figures_of_enumeration() -> None:
    report = measure.doctor(Bigram(), GRAMMAR, [[END]], samples=1000)
    assert report["push"]["value"] == pytest.approx(2.2791, abs=0.15)
    assert report["bias"]["value"] == pytest.approx(0.8394, abs=0.1)
    assert report["valid_bounds"] == pytest.approx((0.237, 0.237))
    # The first step keeps 0.9, and two outputs in three then have `b` forced on them, at 0.1.
    assert report["value_mass"]["value"] == pytest.approx(0.9 * 0.1 ** (2 / 3), rel=0.1)
    assert json.loads(json.dumps(dict(report)))["verdict"] == "grammar_dominated"
    assert "grammar-dominated" in str(report) and "<svg" in report.to_html()

    looser = measure.doctor(Bigram(), Grammar.regex("[ab]*"), [[END]], seed=1)
    assert measure.compare(report, looser)["push_change"]["high"] < -2


def test_the_pressure_is_exact_for_a_table_and_estimated_for_a_model() -> None:
    table = {(token,): row for token, row in enumerate(BIGRAMS)}
    known = [-0.9291, -1.4397, -1.8404]
    exact = measure.exact_pressure(VOCABULARY, table, GRAMMAR, [END], betas=(0.5, 1, 2))
    sampled = measure.pressure(Bigram(), GRAMMAR, [END], betas=[0.5, 1, 2], samples=1000)
    for report, tolerance in [(exact, 1e-4), (sampled, 0.25)]:
        curve = [point["pressure"]["value"] for point in report["points"]]
        assert curve == pytest.approx(known, abs=tolerance)
    assert exact["exact"] and not sampled["exact"]
    assert measure.entropy(Grammar.regex("(a|ba)*b?"))["entropy"]["value"] == pytest.approx(
        math.log((1 + math.sqrt(5)) / 2)
    )


def test_a_trace_says_what_the_model_wanted() -> None:
    output = Decoder(Bigram(), Grammar.regex("ab"), [END], trace=True).sample()
    lines = str(measure.trace(output, VOCABULARY)).splitlines()
    assert ["2", "`b`", "10.0%", "`a`", "(70.0%)"] in [line.split() for line in lines]


def test_each_study_runs() -> None:
    arms = study.validity(subject(), TASK, requests=400, temperature=1)["arms"]
    assert [arm["valid"]["value"] for arm in arms] == pytest.approx([0.237, 0.237, 1], abs=0.08)
    assert study.tokenizer(subject(), TASK, samples=5)["arms"][1]["outputs"] == 5
    law = study.methods(subject(), TASK, samples=3, pairs=0)["reference"]["law"]
    assert law["b"] == pytest.approx(0.6329, abs=1e-4)
    rows = study.reasoning(subject(), [("?", "b")], Grammar.regex("b"), locks=[0])["rows"]
    assert [row["accuracy"]["value"] for row in rows] == [1, 0]
    opposites = [subject([[a, 0.1 - a, 0.9]] * 3) for a in (0.09, 0.01)]
    (row,) = study.universality(opposites, {"nine": Grammar.regex("[ab]{9}")}, samples=2)["rows"]
    assert row["per_branching_step"]["value"] == pytest.approx(1.758, abs=1e-3)


def test_a_study_stops_when_told_and_resumes_from_its_journal(tmp_path: Path) -> None:
    def stop(done: int, total: int) -> None:
        if (done, total) == (7, 30):
            raise KeyboardInterrupt

    journal, counts = tmp_path / "trials", []
    with pytest.raises(KeyboardInterrupt):
        study.validity(subject(), TASK, requests=10, journal=journal, on_progress=stop)
    same = study.Task(Grammar.regex("ab|b[ab]?"), ["Write."])
    resumed = study.validity(
        subject(), same, requests=10, journal=journal, on_progress=lambda n, _: counts.append(n)
    )
    assert counts[0] == 7 and resumed == study.validity(subject(), TASK, requests=10)
    other = study.Task(Grammar.regex("a"), ["Write."])
    with pytest.raises(ArgumentError, match="started with another"):
        study.validity(subject(), other, requests=10, journal=journal)


def test_mistakes_are_named() -> None:
    for prompts in (["text"], [END]):
        with pytest.raises(TypeError, match="list of token ids"):
            measure.doctor(Bigram(), GRAMMAR, prompts)
    for name, value in [("sample", 3), ("samples", -1), ("seed", "x")]:
        with pytest.raises(ArgumentError, match=f"the option `{name}`"):
            measure.doctor(Bigram(), GRAMMAR, [[END]], **{name: value})
    with pytest.raises(UnsupportedError, match="only a regex or a choice"):
        measure.entropy(Grammar.json_schema(True))
    with pytest.raises(ArgumentError, match="doctor's reports"):
        measure.compare(measure.entropy(GRAMMAR), measure.entropy(GRAMMAR))
    with pytest.raises(ArgumentError, match="trace=True"):
        measure.trace(Decoder(Bigram(), GRAMMAR, [END]).sample(), VOCABULARY)


def test_the_manual_runs() -> None:
    assert len(run_examples("pressure.md")["report"]["samples"]) == 3
