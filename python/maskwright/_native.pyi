# Signatures only. The docstrings are the doc comments in crates/maskwright-py.

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, SupportsIndex, TypedDict, Unpack, final, type_check_only

from .errors import GrammarWarning, Mismatch
from .replies import Event

__all__ = [
    "Decoder",
    "Grammar",
    "Limits",
    "Matcher",
    "Measurement",
    "ReplyParser",
    "Thinking",
    "ToolFormat",
    "Vocabulary",
    "__version__",
    "end_of_turn_tokens",
    "fill_bitmasks",
    "fill_draft_bitmasks",
    "instruction",
    "option_names",
    "overwrite_masked",
]

__version__: str

@type_check_only
class LimitKeywords(TypedDict, total=False):
    source_bytes: int | None
    nesting: int | None
    automaton_states: int | None
    compile_work: int | None
    step_work: int | None
    cache_bytes: int | None

@type_check_only
class Options(LimitKeywords, total=False):
    whitespace: Literal["bounded", "any", "compact"] | None
    key_order: str | None
    extra_keys: Literal["schema", "forbid"] | None
    assert_formats: bool | None
    lenient: bool | None
    dialect: str | None
    base_uri: str | None
    max_whitespace: int | None
    max_digits: int | None
    resources: Mapping[str, Any] | None
    limits: Limits | None

def end_of_turn_tokens(names: Sequence[str]) -> list[int]: ...
def instruction(schema: str, options: dict[str, Any]) -> str: ...
def option_names() -> list[tuple[str, bool]]: ...

@final
class Limits:
    def __new__(cls, **limits: Unpack[LimitKeywords]) -> Limits: ...

@final
class Vocabulary:
    @staticmethod
    def from_bytes(
        tokens: Iterable[bytes],
        *,
        eos_token_ids: Iterable[int],
        special_token_ids: Iterable[int] | None = None,
        size: int | None = None,
        encode: Callable[[str], Iterable[int]] | None = None,
        limits: Limits | None = None,
    ) -> Vocabulary: ...
    @staticmethod
    def from_tokenizer_json(
        text: str,
        *,
        eos_token_ids: Iterable[int],
        special_token_ids: Iterable[int] | None = None,
        size: int | None = None,
        encode: Callable[[str], Iterable[int]] | None = None,
        limits: Limits | None = None,
    ) -> Vocabulary: ...
    @staticmethod
    def from_pretrained(
        name_or_path: str | PathLike[str],
        *,
        eos_token_ids: Iterable[int] = (),
        size: int | None = None,
        revision: str | None = None,
    ) -> Vocabulary: ...
    @staticmethod
    def from_tokenizer(
        tokenizer: Any, *, eos_token_ids: Iterable[int] = (), size: int | None = None
    ) -> Vocabulary: ...
    def with_eos_token_ids(self, eos_token_ids: Iterable[int]) -> Vocabulary: ...
    def __deepcopy__(self, _memo: object) -> Vocabulary: ...
    def with_limits(self, limits: Limits) -> Vocabulary: ...
    @property
    def size(self) -> int: ...
    @property
    def mask_words(self) -> int: ...
    @property
    def eos_token_ids(self) -> list[int]: ...
    def token_bytes(self, token: SupportsIndex) -> bytes | None: ...
    def is_special(self, token: SupportsIndex) -> bool: ...

@final
class Grammar:
    @staticmethod
    def json_schema(schema: Any, **options: Unpack[Options]) -> Grammar: ...
    @staticmethod
    def regex(text: str, **options: Unpack[Options]) -> Grammar: ...
    @staticmethod
    def choice(strings: Iterable[str], **options: Unpack[Options]) -> Grammar: ...
    @staticmethod
    def gbnf(text: str, **options: Unpack[Options]) -> Grammar: ...
    @staticmethod
    def lark(text: str, **options: Unpack[Options]) -> Grammar: ...
    @staticmethod
    def gbnf_or_lark(text: str, **options: Unpack[Options]) -> Grammar: ...
    @staticmethod
    def literal(text: str) -> Grammar: ...
    @staticmethod
    def marker(text: str) -> Grammar: ...
    @staticmethod
    def token(token: str | SupportsIndex) -> Grammar: ...
    @staticmethod
    def free_text(excluded: list[str] | tuple[str, ...] = ...) -> Grammar: ...
    @staticmethod
    def text_until(marker: str) -> Grammar: ...
    @staticmethod
    def sequence(members: Iterable[Grammar | str]) -> Grammar: ...
    @staticmethod
    def alternatives(members: Iterable[Grammar | str]) -> Grammar: ...
    def repeat(self, min: int | None = None, max: int | None = None) -> Grammar: ...
    @staticmethod
    def think(answer: Grammar, thinking: Thinking | None = None) -> Grammar: ...
    @staticmethod
    def tools(
        tools: Any,
        format: ToolFormat | str | dict[str, Any],
        *,
        choice: Literal["auto", "required", "none"] | dict[str, Any] | None = None,
        parallel: bool = True,
        answer: Grammar | None = None,
        thinking: Thinking | None = None,
        **options: Unpack[Options],
    ) -> Grammar: ...
    @staticmethod
    def structural_tag(tag: Any, **options: Unpack[Options]) -> Grammar: ...
    @property
    def warnings(self) -> list[GrammarWarning]: ...
    def __deepcopy__(self, _memo: object) -> Grammar: ...
    def check(self, text: str | bytes) -> Mismatch | None: ...

@final
class Thinking:
    def __new__(
        cls,
        *,
        mode: Literal["required", "optional", "opened"] | None = None,
        open: str = "<think>",
        close: str = "</think>",
        max_tokens: int | None = None,
    ) -> Thinking: ...
    def split(self, output: str) -> tuple[str, str]: ...

@final
class ToolFormat:
    def __new__(cls, format: str | dict[str, Any]) -> ToolFormat: ...
    @staticmethod
    def from_chat_template(text: str) -> ToolFormat: ...
    @staticmethod
    def from_pretrained(
        name_or_path: str | PathLike[str], *, revision: str | None = None
    ) -> ToolFormat: ...
    @staticmethod
    def preset_names() -> list[str]: ...
    def to_json(self) -> str: ...
    def render(self, calls: Iterable[tuple[str, str | Mapping[str, Any]]]) -> str: ...
    def split(self, output: str, tools: Any = None) -> tuple[str, list[tuple[str, str]]]: ...
    def parser(
        self,
        tools: Any = None,
        *,
        choice: Literal["auto", "required", "none"] | dict[str, Any] | None = None,
        answer: Grammar | None = None,
        thinking: Thinking | None = None,
    ) -> ReplyParser: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class ReplyParser:
    def push(self, chunk: str | bytes) -> list[Event]: ...
    def finish(self) -> list[Event]: ...

@final
class Matcher:
    def __new__(
        cls,
        vocabulary: Vocabulary,
        grammar: Grammar,
        *,
        max_tokens: int | None = None,
        eos_token_ids: Iterable[int] | None = None,
        prefix: bytes | None = None,
    ) -> Matcher: ...
    def fill_bitmask(self, bitmask: Any, row: SupportsIndex = 0) -> None: ...
    def fill_bitmask_without_budget(self, bitmask: Any, row: SupportsIndex = 0) -> None: ...
    def accept_token(self, token: SupportsIndex) -> bool: ...
    def validate_tokens(self, tokens: Iterable[SupportsIndex]) -> int: ...
    def rollback(self, count: SupportsIndex) -> None: ...
    def __copy__(self) -> Matcher: ...
    def __deepcopy__(self, _memo: object) -> Matcher: ...
    def fork(self) -> Matcher: ...
    def forced_tokens(self) -> list[int]: ...
    def captures(self) -> list[tuple[str, str]]: ...
    @property
    def is_complete(self) -> bool: ...
    @property
    def is_finished(self) -> bool: ...
    @property
    def is_near_limit(self) -> bool: ...
    @property
    def eos_token_ids(self) -> list[int]: ...
    @property
    def budget_shaped(self) -> bool: ...
    @property
    def place(self) -> str: ...

def fill_bitmasks(
    matchers: Sequence[Matcher | None],
    bitmask: Any,
    *,
    rows: Sequence[int] | None = None,
    threads: int | None = None,
) -> None: ...
def fill_draft_bitmasks(
    matchers: Sequence[Matcher | None],
    drafts: Iterable[Iterable[SupportsIndex]],
    bitmask: Any,
    *,
    threads: int | None = None,
) -> list[int]: ...
def overwrite_masked(logits: Any, bitmask: Any, value: int, rows: Sequence[int] | None) -> None: ...

@final
class Decoder:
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
