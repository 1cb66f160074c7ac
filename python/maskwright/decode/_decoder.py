"""The one interface to every method: a model, a grammar and a prompt to draw outputs for."""

from __future__ import annotations

import codecs
import secrets
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, SupportsIndex, TypedDict, Unpack

from .. import _native
from .._native import Grammar
from ..errors import ArgumentError
from ._model import Bridge, LanguageModel
from ._output import Output, Step, read_output

Method = Literal["mask", "auto", "beam", "speculative", "exact", "asap", "smc", "draft", "repair"]


class DecodeOptions(TypedDict, total=False):
    """The keyword arguments of a `Decoder`, each with its default."""

    method: Method
    """How outputs are chosen: "mask"."""
    max_tokens: int
    """The most tokens in an output, the end token included: 512."""
    budget: bool
    """Whether the output is steered to finish within `max_tokens`, not cut off there: true."""
    temperature: float
    """Applied after the mask, like the next three; zero is greedy: 1."""
    top_k: int
    top_p: float
    min_p: float
    global_normalisation: bool
    """Whether "exact", "asap" and "smc" normalise those four over whole outputs: false."""
    frequency_penalty: float
    """What a token's logit loses for each time that it is in the output: 0."""
    presence_penalty: float
    """What it loses if the token is in the output at all: 0."""
    repetition_penalty: float
    """What divides the logit of a token that is in the prompt or the output: 1."""
    logit_bias: dict[int, float]
    """A number to add to the logit of each of these tokens."""
    fast_forward: bool
    """Whether forced tokens are taken without asking the model, where the method allows: true."""
    token_healing: bool
    """Whether the prompt's last token is taken back, and required of the output: false."""
    trace: bool
    """Whether each output carries a `Step` for each token: false."""
    beams: int
    """The width of "beam": 4."""
    lookahead: int
    """How many choices "speculative" drafts for each pass: 4."""
    max_attempts: int
    """How often "exact" tries before it settles for an output that is not exact: 256."""
    trie_bytes: int
    """The size at which the trie of "exact" and "asap" stops growing: 64 MiB."""
    particles: int
    """The number of particles of "smc": 8."""
    resample_below: float
    """The effective share of its particles below which "smc" resamples: 0.5."""
    drafts: int
    """How many drafts "draft" and "repair" write: 1."""


class Decoder:
    """Draws outputs for one prompt, in one thread at a time.

    The prompt is read once, and what "exact" and "asap" learn carries over from one sample to the
    next, so keep a decoder for as long as its prompt is in use.
    """

    seed: int
    """The seed that reproduces this decoder's outputs."""

    def __init__(
        self,
        model: LanguageModel,
        grammar: Grammar | None,
        prompt: Iterable[SupportsIndex],
        *,
        seed: int | None = None,
        draft_model: LanguageModel | None = None,
        draft_context: Callable[[str], Iterable[SupportsIndex]] | None = None,
        **options: Unpack[DecodeOptions],
    ) -> None:
        """Checks the options and the token budget, then has the model read the prompt's tokens.

        Without a grammar every token is allowed. `draft_model` drafts for "speculative", in place
        of prompt lookup. `draft_context` turns the free draft of "draft" into the prompt of the
        constrained pass; without it, the output follows the draft directly.
        """
        if isinstance(prompt, str | bytes):
            raise TypeError("the prompt must be token ids; encode the text with its tokenizer")
        self.seed = secrets.randbits(32) if seed is None else seed
        self._native = _native.Decoder(
            Bridge(model),
            grammar,
            prompt,
            {**options, "seed": self.seed},
            None if draft_model is None else Bridge(draft_model),
            draft_context,
            self._asked(),
        )

    def _asked(self) -> object:
        """What "auto" may know of the chat that the prompt was made from."""
        return None

    def sample(self, on_text: Callable[[str], object] | None = None) -> Output:
        """Draws the next output; for "beam" that is the next best.

        `on_text` gets the text piece by piece, as soon as it is final. It can raise to stop.
        """
        characters = codecs.getincrementaldecoder("utf-8")("replace")

        def listen(piece: bytes, final: bool = False) -> None:
            if on_text is not None and (text := characters.decode(piece, final)):
                on_text(text)

        fields = self._native.sample(None if on_text is None else listen)
        if fields is None:
            raise ArgumentError("beam search found no more outputs; raise `beams`")
        listen(b"", final=True)
        return read_output(fields)

    def __iter__(self) -> Iterator[Output]:
        """Outputs without end, but for "beam", which stops after the last that it found."""
        while (fields := self._native.sample(None)) is not None:
            yield read_output(fields)

    def score(self, tokens: Iterable[SupportsIndex]) -> list[Step]:
        """Traces given tokens as an output for this prompt. The grammar must allow them."""
        return [Step(**step) for step in self._native.score(tokens)]
