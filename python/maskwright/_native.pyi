from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, SupportsIndex, final

from .errors import GrammarWarning, Mismatch

__version__: str

@final
class Limits:
    """Limits on size and work. Past one, the answer is a `LimitError`."""

    def __new__(
        cls,
        *,
        source_bytes: int | None = None,
        nesting: int | None = None,
        automaton_states: int | None = None,
        compile_work: int | None = None,
        step_work: int | None = None,
        cache_bytes: int | None = None,
    ) -> Limits: ...

@final
class Vocabulary:
    """The bytes of every token of a model. Make it once and share it: it holds the mask cache."""

    @staticmethod
    def from_bytes(
        tokens: Iterable[bytes],
        *,
        eos_token_ids: Iterable[int],
        special_token_ids: Iterable[int] = (),
        size: int | None = None,
        encode: Callable[[str], Iterable[int]] | None = None,
        limits: Limits | None = None,
    ) -> Vocabulary:
        """From each token's bytes, in id order.

        `size` is the width of the logits, if they are wider than the tokenizer. `encode` is the
        model's own tokeniser, which `Matcher.forced_tokens` uses.
        """
    @staticmethod
    def from_tokenizer_json(
        text: str,
        *,
        eos_token_ids: Iterable[int],
        special_token_ids: Iterable[int] = (),
        size: int | None = None,
        encode: Callable[[str], Iterable[int]] | None = None,
        limits: Limits | None = None,
    ) -> Vocabulary:
        """From the text of a Hugging Face `tokenizer.json`."""
    @staticmethod
    def from_pretrained(
        name_or_path: str | PathLike[str],
        *,
        eos_token_ids: Iterable[int] = (),
        size: int | None = None,
        revision: str | None = None,
    ) -> Vocabulary:
        """From a model on the Hugging Face hub, a folder or a GGUF file. No weights are read.

        The end tokens are all that the model's files name, and any that are given.
        """
    @staticmethod
    def from_tokenizer(
        tokenizer: Any, *, eos_token_ids: Iterable[int] = (), size: int | None = None
    ) -> Vocabulary:
        """From a tokenizer of transformers, tokenizers, tiktoken, mistral-common or sentencepiece,
        or a llama-cpp-python model. The end tokens are its own, and any that are given."""
    def with_eos_token_ids(self, eos_token_ids: Iterable[int]) -> Vocabulary:
        """The same tokens with exactly these end tokens. It is built anew, so keep it for reuse."""

    def with_limits(self, limits: Limits) -> Vocabulary:
        """The same tokens with an empty cache of `limits`' `cache_bytes`. It is built anew."""
    @property
    def size(self) -> int:
        """The width of the model's logits."""
    @property
    def mask_words(self) -> int:
        """The number of int32 words in one row of a bitmask."""
    @property
    def eos_token_ids(self) -> list[int]: ...
    def token_bytes(self, token: SupportsIndex) -> bytes | None:
        """A text token's bytes or a special token's name; `None` past the tokenizer's last id."""
    def is_special(self, token: SupportsIndex) -> bool:
        """Whether the token is never text. End tokens are special too."""

@final
class Grammar:
    """The texts that an output may be. It knows no vocabulary, and threads may share it."""

    @staticmethod
    def json_schema(
        schema: Any,
        *,
        whitespace: Literal["bounded", "any", "compact"] = "bounded",
        key_order: Literal["schema", "any"] = "schema",
        extra_keys: Literal["schema", "forbid"] | None = None,
        assert_formats: bool = True,
        lenient: bool = False,
        resources: Mapping[str, Any] | None = None,
        base_uri: str | None = None,
        dialect: Literal[
            "draft4", "draft6", "draft7", "2019-09", "2020-12", "openapi-3.0"
        ] = "2020-12",
        max_whitespace: int = 64,
        max_digits: int = 64,
        limits: Limits | None = None,
    ) -> Grammar:
        """From JSON text, a dict, a bool or a Python type.

        `extra_keys` is "forbid" by default for a type, and otherwise "schema". `resources` maps
        the URIs that `$ref` may name to their schemas; nothing is ever fetched.
        """
    @staticmethod
    def regex(text: str, *, limits: Limits | None = None) -> Grammar:
        """The texts that the regex matches from end to end."""
    @staticmethod
    def choice(strings: Iterable[str]) -> Grammar:
        """Exactly these texts."""
    @staticmethod
    def gbnf(text: str, *, limits: Limits | None = None) -> Grammar:
        """From GBNF, the format of llama.cpp. The start rule is `root`."""
    @staticmethod
    def lark(text: str, **options: Any) -> Grammar:
        """From Lark's format. The start rule is `start`, and `options` are `json_schema`'s."""
    @staticmethod
    def literal(text: str) -> Grammar:
        """Exactly this text."""
    @staticmethod
    def marker(text: str) -> Grammar:
        """This text, in which a special token may stand for its name."""
    @staticmethod
    def token(token: str | SupportsIndex) -> Grammar:
        """One whole token, by its name or its id."""
    @staticmethod
    def free_text(excluded: list[str] | tuple[str, ...] = ...) -> Grammar:
        """Any text that holds none of these strings."""
    @staticmethod
    def text_until(marker: str) -> Grammar:
        """Any text, up to and including the first occurrence of the marker."""
    @staticmethod
    def sequence(members: Iterable[Grammar | str]) -> Grammar:
        """A text of each member, one after another. A string is a literal."""
    @staticmethod
    def alternatives(members: Iterable[Grammar | str]) -> Grammar:
        """A text of any one member. A string is a literal."""
    def repeat(self, min: int | None = None, max: int | None = None) -> Grammar:
        """From `min` to `max` texts of this grammar; any number by default."""
    @staticmethod
    def think(answer: Grammar, thinking: Thinking | None = None) -> Grammar:
        """A thought in free text, its closing marker, up to two line breaks, and the answer."""
    @staticmethod
    def tools(
        tools: Any,
        format: ToolFormat | str | dict[str, Any],
        *,
        choice: Literal["auto", "required", "none"] | dict[str, Any] | None = None,
        parallel: bool = True,
        answer: Grammar | None = None,
        thinking: Thinking | None = None,
        **options: Any,
    ) -> Grammar:
        """A turn that may call these OpenAI-style tools, given as a list or as JSON text.

        `choice` is OpenAI's `tool_choice`. With `answer`, the turn is calls or that answer, with
        no free text. `options` are `json_schema`'s.
        """
    @staticmethod
    def structural_tag(tag: Any, **options: Any) -> Grammar:
        """From a structural tag, as a dict or as JSON text. `options` are `json_schema`'s."""
    @property
    def warnings(self) -> list[GrammarWarning]:
        """What was ignored in the source or, in lenient mode, dropped from it."""
    def check(self, text: str | bytes) -> Mismatch | None:
        """Where the text first leaves the grammar, or `None` if it could be generated."""

@final
class Thinking:
    """How a model thinks before it answers. After `max_tokens` of thought, `close` is forced."""

    def __new__(
        cls,
        *,
        mode: Literal["required", "optional", "opened"] | None = None,
        open: str = "<think>",
        close: str = "</think>",
        max_tokens: int | None = None,
    ) -> Thinking: ...
    def split(self, output: str) -> tuple[str, str]:
        """The thought and the answer, without the markers and the line breaks between them."""

@final
class ToolFormat:
    """The text around tool calls: "hermes", "llama3", "mistral", or a description of your own."""

    def __new__(cls, format: str | dict[str, Any]) -> ToolFormat: ...
    def split(self, output: str) -> tuple[str, list[tuple[str, str]]]:
        """The text that an output starts with, and each call's name and JSON arguments."""

@final
class Matcher:
    """Follows one output, and says which tokens may come next."""

    def __new__(
        cls,
        vocabulary: Vocabulary,
        grammar: Grammar,
        *,
        max_tokens: int | None = None,
        prefix: bytes | None = None,
    ) -> Matcher:
        """Every output finishes within `max_tokens`, its end token included, or this raises
        `BudgetError`. `prefix` must come before the grammar's text, for token healing."""
    def fill_bitmask(self, bitmask: Any, row: SupportsIndex = 0) -> None:
        """Writes a row of an int32 array: bit `t & 31` of word `t >> 5` allows token `t`."""
    def accept_token(self, token: SupportsIndex) -> bool:
        """Appends a token if the mask allows it. `False` changes nothing."""
    def validate_tokens(self, tokens: Iterable[SupportsIndex]) -> int:
        """How many of the tokens, from the first on, would be accepted."""
    def rollback(self, count: SupportsIndex) -> None:
        """Takes back the last `count` tokens, end tokens included."""
    def fork(self) -> Matcher:
        """An independent matcher at the same place."""
    def forced_tokens(self) -> list[int]:
        """What the grammar forces next, but for a tail that a longer token could replace.

        Without the vocabulary's `encode`, the longest token is taken each time.
        """
    @property
    def is_complete(self) -> bool:
        """Whether an end token may follow."""
    @property
    def is_finished(self) -> bool:
        """Whether an end token was accepted."""
    @property
    def budget_shaped(self) -> bool:
        """Whether `max_tokens` has removed a token from a mask of this output."""
    @property
    def place(self) -> str:
        """Where the next token falls: a JSON pointer into the output, or a rule's name."""

def fill_bitmasks(
    matchers: Sequence[Matcher | None],
    bitmask: Any,
    *,
    rows: Sequence[int] | None = None,
    threads: int | None = None,
) -> None:
    """Fills one row for each matcher, without the GIL. `None` allows every token.

    A slow batch is spread over at most `threads` threads, by default one for each core.
    """

def fill_draft_bitmasks(
    matchers: Sequence[Matcher | None],
    drafts: Iterable[Iterable[SupportsIndex]],
    bitmask: Any,
    *,
    threads: int | None = None,
) -> list[int]:
    """Fills k + 1 consecutive rows for each draft of k tokens, and advances no matcher.

    Returns how many of each draft's tokens are valid. The rows after an invalid token repeat the
    one that refused it.
    """

def overwrite_masked(logits: Any, bitmask: Any, value: int, rows: Sequence[int] | None) -> None: ...

@final
class Decoder:
    """The native half of `maskwright.decode.Decoder`."""

    def __new__(
        cls,
        model: Any,
        grammar: Grammar | None,
        prompt: Iterable[SupportsIndex],
        options: dict[str, Any],
        draft_model: Any,
        draft_context: Callable[[str], Iterable[SupportsIndex]] | None,
    ) -> Decoder: ...
    def sample(self, listener: Callable[[bytes], object] | None) -> dict[str, Any] | None: ...
    def score(self, tokens: Iterable[SupportsIndex]) -> list[dict[str, Any]]: ...

@final
class Measurement:
    """The native half of `maskwright.measure.Report`. Each static method makes one kind."""

    @property
    def fields(self) -> dict[str, Any]: ...
    def to_terminal(self, colour: bool) -> str: ...
    def to_html(self) -> str: ...
    @staticmethod
    def doctor(
        model: Any, grammar: Grammar, prompts: Any, options: Any, on_progress: Any
    ) -> Measurement: ...
    @staticmethod
    def compare(before: Measurement, after: Measurement) -> Measurement: ...
    @staticmethod
    def pressure(
        model: Any, grammar: Grammar | None, prompt: Any, options: Any, on_progress: Any
    ) -> Measurement: ...
    @staticmethod
    def exact_pressure(
        vocabulary: Vocabulary, table: Any, grammar: Grammar | None, prompt: Any, options: Any
    ) -> Measurement: ...
    @staticmethod
    def entropy(grammar: Grammar, length: int | None, samples: int, seed: int) -> Measurement: ...
    @staticmethod
    def trace(fields: dict[str, Any], vocabulary: Vocabulary) -> Measurement: ...
    @staticmethod
    def validity(subject: Any, task: Any, options: Any, running: Any) -> Measurement: ...
    @staticmethod
    def tokenizer(subject: Any, task: Any, options: Any, running: Any) -> Measurement: ...
    @staticmethod
    def methods(subject: Any, task: Any, options: Any, running: Any) -> Measurement: ...
    @staticmethod
    def reasoning(
        subject: Any, grammar: Grammar | None, pairs: Any, options: Any, running: Any
    ) -> Measurement: ...
    @staticmethod
    def universality(subjects: Any, ladder: Any, options: Any, running: Any) -> Measurement: ...
