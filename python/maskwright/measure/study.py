"""Five experiments on constrained decoding, each on real generations.

A study keeps each finished trial in its `journal`, if it has one, and goes on from those that
the file holds. `on_progress` gets the trials finished and the trials in all, and can raise to stop.
"""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import Any, SupportsIndex, TypedDict, Unpack

from .._native import Grammar, Measurement
from ..decode import LanguageModel
from ..decode._model import Bridge
from ._report import OnProgress, Report, or_standard_error

__all__ = ["Subject", "Task", "methods", "reasoning", "tokenizer", "universality", "validity"]


@dataclass(frozen=True)
class Subject:
    """A model under study, and the way from text to its tokens."""

    name: str
    """For reports and journals."""
    model: LanguageModel
    _: KW_ONLY
    encode_chat: Callable[[list[str]], Iterable[SupportsIndex]]
    """Encodes turns up to the model's next one. The user has the first turn and the last."""
    encode_text: Callable[[str], Iterable[SupportsIndex]]
    """Encodes a text for the model to continue as it is."""

    @staticmethod
    def from_tokenizer(name: str, model: LanguageModel, tokenizer: Any) -> Subject:
        """With a tokenizer from `transformers`. Without a chat template, turns are paragraphs."""

        def encode_chat(turns: list[str]) -> Any:
            if tokenizer.chat_template is None:
                return tokenizer.encode("".join(f"{turn}\n\n" for turn in turns))
            messages = [
                {"role": "assistant" if number % 2 else "user", "content": turn}
                for number, turn in enumerate(turns)
            ]
            text = tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
            return tokenizer.encode(text, add_special_tokens=False)

        return Subject(name, model, encode_chat=encode_chat, encode_text=tokenizer.encode)


@dataclass(frozen=True)
class Task:
    """A grammar, and requests whose answers should follow it."""

    grammar: Grammar
    prompts: Sequence[str]
    _: KW_ONLY
    judge: Grammar | None = None
    """What free outputs are judged by, if not `grammar`: a schema in every spelling."""
    examples: Sequence[tuple[str, str]] = ()
    """Requests with valid answers, for the stern prompt. Without any, the model writes some."""


class _Options(TypedDict, total=False):
    journal: str | PathLike[str] | None
    on_progress: OnProgress | None
    max_tokens: int
    """The most tokens in an output."""
    batch: int
    """How many trials run in step. It changes no result."""


class ValidityOptions(_Options, total=False):
    requests: int
    """The requests of each kind: 500."""
    temperature: float
    """0.7."""
    seed: int


class TokenizerOptions(_Options, total=False):
    samples: int
    """The outputs under each kind of mask: 100."""
    temperature: float
    """0.7."""
    seed: int


class ReasoningOptions(_Options, total=False):
    locks: Sequence[int]
    """The numbers of free tokens after which the grammar locks: 0, 8, 16, 32 and 64."""
    free_tokens: int
    """The length at which the free answer is cut off: 96."""


class MethodsOptions(_Options, total=False):
    samples: int
    """The outputs of each method: 200."""
    pairs: int
    """The outputs that are forked for the cascade: 200."""
    cascade_tokens: int
    """The token budget of each of those: 64."""
    seed: int


class UniversalityOptions(_Options, total=False):
    prompt: str
    """The text that every model continues."""
    samples: int
    """The outputs of each model under each grammar: 16."""
    seed: int


def validity(
    subject: Subject, task: Task | None = None, **options: Unpack[ValidityOptions]
) -> Report:
    """The valid rate of a bare prompt, a stern prompt with examples, and the constraint."""
    return _run(Measurement.validity, (_bridged(subject), task), _grammars(task), options)


def tokenizer(
    subject: Subject, task: Task | None = None, **options: Unpack[TokenizerOptions]
) -> Report:
    """The model's surprise for each byte, under token-aware masks and under naive ones."""
    return _run(Measurement.tokenizer, (_bridged(subject), task), _grammars(task), options)


def reasoning(
    subject: Subject,
    problems: Sequence[tuple[str, str]] | None = None,
    grammar: Grammar | None = None,
    **options: Unpack[ReasoningOptions],
) -> Report:
    """Accuracy on questions with known answers, against the free tokens before the lock.

    Without problems, it generates 300. With a grammar, the questions must ask for its form.
    """
    return _run(Measurement.reasoning, (_bridged(subject), grammar, problems), [grammar], options)


def methods(
    subject: Subject, task: Task | None = None, **options: Unpack[MethodsOptions]
) -> Report:
    """Each sampler's distance from the exact conditional against its cost, and the cascade."""
    return _run(Measurement.methods, (_bridged(subject), task), _grammars(task), options)


def universality(
    subjects: Iterable[Subject],
    ladder: Mapping[str, Grammar] | None = None,
    **options: Unpack[UniversalityOptions],
) -> Report:
    """Whether models that share a tokenizer converge, under named grammars that tighten."""
    rungs = None if ladder is None else list(ladder.items())
    inputs = ([_bridged(subject) for subject in subjects], rungs)
    return _run(Measurement.universality, inputs, (ladder or {}).values(), options)


def _bridged(subject: Subject) -> tuple[Any, ...]:
    return subject.name, Bridge(subject.model), subject.encode_chat, subject.encode_text


def _grammars(task: Task | None) -> list[Grammar | None]:
    return [] if task is None else [task.grammar, task.judge]


def _run(
    study: Callable[..., Measurement],
    inputs: tuple[Any, ...],
    grammars: Iterable[Grammar | None],
    options: Mapping[str, Any],
) -> Report:
    settings = dict(options)
    journal, on_progress = settings.pop("journal", None), settings.pop("on_progress", None)
    # A grammar's pickle is the call that made it, so a journal of another grammar is refused.
    sources = b"".join(pickle.dumps(grammar, protocol=5) for grammar in grammars)
    running = (journal, hashlib.sha256(sources).hexdigest(), or_standard_error(on_progress))
    return Report(study(*inputs, settings, running))
