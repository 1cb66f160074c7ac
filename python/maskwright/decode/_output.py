"""What a decoder returns. The fields are those of `maskwright generate --json`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Step:
    """One token of an output. Logarithms and entropies are in nats."""

    token: int
    text: str
    place: str
    """Where the grammar was before the token: a JSON pointer into the output, or a rule."""
    log_probability: float
    """The model's own log-probability for the token."""
    log_z: float
    """The mass that the model gave the allowed tokens."""
    log_z_upper: float | None = None
    """If a server left out allowed tokens, the most that log Z can be; `log_z` is the least."""
    log_z_temperature: float
    log_z_top_k: float
    log_z_top_p: float
    log_z_min_p: float
    entropy_before: float
    entropy_after: float
    allowed_tokens: int
    favourite: int
    """The token that the model liked best."""
    favourite_text: str
    favourite_log_probability: float
    favourite_masked: bool


@dataclass(frozen=True, kw_only=True)
class Statistics:
    """The work behind one output. A figure that the method does not give is `None`."""

    seconds: float
    mask_seconds: float
    model_calls: int
    forced_tokens: int
    loops_cut: int = 0
    """`auto`: endless repetitions that were cut back."""
    quotes_left_empty: int = 0
    """`auto`: quotes left empty, since the model wanted words that the source lacks."""
    calls_left_out: int = 0
    """`auto`: tool calls left out, since the request does not ask for them."""
    values_left_out: int = 0
    """`auto`: optional values left out, since the request does not give them."""
    guessed_tokens: int = 0
    """Punctuation that was guessed, since a server showed no token that the grammar allowed."""
    drafted: int | None = None
    drafts_accepted: int | None = None
    attempts: int | None = None
    log_valid_bounds: tuple[float, float] | None = None
    """`exact` and `asap`: a lower and an upper bound on log P(valid)."""
    log_valid_estimate: float | None = None
    """`smc`: the logarithm of an unbiased estimate of P(valid)."""
    effective_sample_size: float | None = None
    log_probability: float | None = None
    """`beam`: the logarithm of the model's probability for the output's tokens."""


@dataclass(frozen=True, kw_only=True)
class Field:
    """One string, number, Boolean or null in an output, or all of an output that is not JSON."""

    pointer: str
    confidence: float
    """The model's probability for its text, among all that the grammar allowed there."""
    tokens: range
    """The indices of the output's tokens that spell it."""


@dataclass(frozen=True, kw_only=True)
class Output:
    """One generated output."""

    text: str
    tokens: list[int]
    """The generated tokens, the end token included."""
    finish: Literal["end", "closed", "length"]
    """Only "end" is a whole answer. A "closed" one is valid, but `max_tokens` overruled the model,
    so data may be missing or invented. "length" is cut off, and may be invalid."""
    budget_shaped: bool
    """Whether `finish` is "closed"."""
    exact: bool
    """Whether this is an exact sample of the conditional distribution."""
    draft: str | None = None
    statistics: Statistics
    fields: list[Field] = field(default_factory=list, repr=False)
    """Empty under the methods that do not choose token by token: "beam", "exact", "asap", "smc"."""
    notes: list[str] = field(default_factory=list)
    """What was done to the output that its reader should know, such as cutting a loop."""
    trace: list[Step] = field(default_factory=list, repr=False)


def read_output(fields: dict[str, Any]) -> Output:
    """Builds an output from the extension's plain containers."""
    statistics = Statistics(**fields.pop("statistics"))
    trace = [Step(**step) for step in fields.pop("trace", ())]
    values = [
        Field(**value | {"tokens": range(value["tokens"]["start"], value["tokens"]["end"])})
        for value in fields.pop("fields")
    ]
    return Output(**fields, statistics=statistics, fields=values, trace=trace)
