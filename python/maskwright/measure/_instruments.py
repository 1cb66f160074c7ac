"""The doctor, the pressure, a grammar's entropy, and traces.

`on_progress` gets the outputs finished and the outputs in all, and can raise to stop. Without it,
a long run writes a line on standard error every ten seconds.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import SupportsIndex, TypedDict, Unpack

from .._native import Grammar, Measurement, Vocabulary
from ..decode import LanguageModel, Output
from ..decode._model import Bridge
from ..errors import ArgumentError
from ._report import OnProgress, Report, or_standard_error

Tokens = Iterable[SupportsIndex]


class DoctorOptions(TypedDict, total=False):
    """The keyword arguments of `doctor`, each with its default."""

    samples: int
    """The outputs drawn for each prompt: 16."""
    max_tokens: int
    """The token budget of each output: 256."""
    seed: int


class CurveOptions(TypedDict, total=False):
    """The keyword arguments of `exact_pressure`, each with its default."""

    betas: Sequence[float]
    """In rising order: 0 to 2, in steps of 0.1."""
    temperature: float
    top_k: int
    top_p: float
    min_p: float


class PressureOptions(CurveOptions, total=False):
    """The keyword arguments of `pressure`, each with its default."""

    samples: int
    """The outputs drawn: 64."""
    max_tokens: int
    """A grammar's token budget, or else the length at which outputs are cut: 64."""
    seed: int


def doctor(
    model: LanguageModel,
    grammar: Grammar,
    prompts: Iterable[Tokens],
    *,
    on_progress: OnProgress | None = None,
    **options: Unpack[DoctorOptions],
) -> Report:
    """Finds where the grammar overrules the model, what the model wanted, and what to do."""
    encoded = [_tokens(prompt) for prompt in prompts]
    listener = or_standard_error(on_progress)
    return Report(Measurement.doctor(Bridge(model), grammar, encoded, options, listener))


def compare(before: Report, after: Report) -> Report:
    """Compares two of the doctor's reports. Its intervals assume that their seeds differ."""
    return Report(Measurement.compare(before._measurement, after._measurement))


def pressure(
    model: LanguageModel,
    grammar: Grammar | None,
    prompt: Tokens,
    *,
    on_progress: OnProgress | None = None,
    **options: Unpack[PressureOptions],
) -> Report:
    """Estimates the pressure of a grammar, or of temperature, top-k, top-p and min-p alone."""
    listener = or_standard_error(on_progress)
    return Report(Measurement.pressure(Bridge(model), grammar, _tokens(prompt), options, listener))


def exact_pressure(
    vocabulary: Vocabulary,
    table: Mapping[tuple[int, ...], Sequence[float]],
    grammar: Grammar | None,
    prompt: Tokens,
    **options: Unpack[CurveOptions],
) -> Report:
    """The pressure of an n-gram model, under a regex or a choice if any, by transfer matrix.

    `table` gives contexts a weight for each token. The longest context that fits applies.
    """
    rows = list(table.items())
    return Report(Measurement.exact_pressure(vocabulary, rows, grammar, _tokens(prompt), options))


def entropy(
    grammar: Grammar, *, length: int | None = None, samples: int = 5, seed: int = 0
) -> Report:
    """The entropy of a regex or a choice, and uniform samples of its texts of `length` bytes.

    The length is by default 16, or the nearest that the grammar has.
    """
    return Report(Measurement.entropy(grammar, length, samples, seed))


def trace(output: Output, vocabulary: Vocabulary) -> Report:
    """An output coloured by the mass that each step kept, and what the model wanted instead."""
    if not output.trace:
        raise ArgumentError("the output has no trace; make its decoder with trace=True")
    return Report(Measurement.trace({"steps": [asdict(step) for step in output.trace]}, vocabulary))


def _tokens(prompt: Tokens) -> Tokens:
    if isinstance(prompt, str | bytes) or not isinstance(prompt, Iterable):
        raise TypeError("each prompt must be a list of token ids; encode a text with its tokenizer")
    return prompt
