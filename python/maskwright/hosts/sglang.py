"""Maskwright as an SGLang grammar backend, chosen with `--grammar-backend maskwright`."""

import json
import uuid
from collections.abc import Callable, Iterable
from typing import Any

import torch
from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
)
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.runtime_context import get_serving

from .._bitmask import apply_bitmask
from .._native import Limits, Matcher, Vocabulary
from ..errors import MaskwrightError, UnsupportedError
from ._rows import set_bits
from ._serving import RequestMatcher, compile_request, load_vocabulary, operator_options

__all__ = ["create_backend"]

# After one output, 96 MaskBench schemas held about 7 KB plus 2 for each byte of their source, and
# none over 100 KB. The tables that they share belong to the vocabulary.
_BYTES_PER_GRAMMAR = 64 << 10
_BYTES_PER_SOURCE_BYTE = 16
_DEFAULT_CACHE_BYTES = 32 << 20


def create_backend(
    server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: Iterable[int] | None
) -> Any:
    """The factory that SGLang's registry calls."""
    serving = get_serving()
    if serving.constrained_json_whitespace_pattern is not None:
        raise UnsupportedError("Maskwright does not take --constrained-json-whitespace-pattern")
    options = operator_options()
    if serving.constrained_json_disable_any_whitespace:
        options["whitespace"] = "compact"
    if serving.constrained_json_max_whitespace_cnt is not None:
        options["max_whitespace"] = serving.constrained_json_max_whitespace_cnt
    ends = eos_token_ids or ()
    vocabulary = load_vocabulary(tokenizer, options, eos_token_ids=ends, size=vocab_size)
    backend = _Backend(vocabulary, options)
    # SGLang holds a grammar back during reasoning only for its built-in backends.
    if serving.reasoning_parser:
        parser = ReasoningParser(
            serving.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer
        )
        if parser.detector.get_think_end_token_ids(tokenizer):
            is_strict = serving.enable_strict_thinking
            return ReasonerGrammarBackend(
                backend, parser, tokenizer, enable_strict_thinking=is_strict
            )
    return backend


class _Masks:
    """SGLang asks both grammars and backends for these."""

    @staticmethod
    def allocate_vocab_mask(vocab_size: int, batch_size: int, device: Any) -> torch.Tensor:
        shape, is_pinned = (batch_size, (vocab_size + 31) // 32), torch.cuda.is_available()
        return torch.full(shape, -1, dtype=torch.int32, pin_memory=is_pinned)

    @staticmethod
    def reset_vocab_mask(vocab_mask: torch.Tensor) -> None:
        vocab_mask.fill_(-1)

    @staticmethod
    def move_vocab_mask(vocab_mask: torch.Tensor, device: Any) -> torch.Tensor:
        return vocab_mask.to(device, non_blocking=True)

    @staticmethod
    def apply_vocab_mask(logits: torch.Tensor, vocab_mask: torch.Tensor) -> None:
        apply_bitmask(logits, vocab_mask)


class _Grammar(_Masks, BaseGrammarObject):  # type: ignore[misc]
    def __init__(self, kind: str, source: str, start: Matcher, size: int) -> None:
        super().__init__()
        self.kind, self.source, self._start, self._size = kind, source, start, size
        self._output = RequestMatcher(start)
        self.grammar_stats = GrammarStats(dispatch_type=kind)

    def accept_token(self, token: int) -> None:
        if not self.is_terminated() and not self.try_accept_tokens([token]):
            place = self._output.matcher.place
            raise ValueError(f"the grammar does not allow token {token} at {place!r}")

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        if self.is_terminated() or not self._output.accept_all(tokens):
            return False
        if tokens:
            self.current_token = tokens[-1]
        return True

    def rollback(self, k: int) -> None:
        self._output.rollback(k)

    def is_terminated(self) -> bool:
        return self._output.matcher.is_finished

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        self._output.fill(vocab_mask.numpy(), idx)

    def copy(self) -> "_Grammar":
        """At the start of the output, as SGLang's own grammars are."""
        copy = _Grammar(self.kind, self.source, self._start, self._size)
        copy.grammar_stats.is_cache_hit = True
        return copy

    def memory_size_bytes(self) -> int:
        return self._size


class _Backend(_Masks, BaseGrammarBackend):  # type: ignore[misc]
    is_support_token_filter = True

    def __init__(self, vocabulary: Vocabulary, options: dict[str, Any]) -> None:
        super().__init__()
        self._vocabulary, self._options = vocabulary, options
        self._framing_vocabulary = vocabulary

    def reset(self) -> None:
        super().reset()
        compile_request.cache_clear()

    def reserve_framing_tokens(self, token_ids: Iterable[int]) -> None:
        """Makes these tokens special in framed grammars, so that an answer cannot hold one."""
        vocabulary, reserved = self._vocabulary, set(token_ids)
        if all(map(vocabulary.is_special, reserved)):
            return
        ids = range(vocabulary.size)
        self._framing_vocabulary = Vocabulary.from_bytes(
            [vocabulary.token_bytes(token) or b"" for token in ids],
            eos_token_ids=vocabulary.eos_token_ids,
            special_token_ids=[id for id in ids if id in reserved or vocabulary.is_special(id)],
            limits=Limits(cache_bytes=self._options.get("cache_bytes")),
        )

    def compile_framed_grammar(self, grammar: _Grammar, frame: Callable[[Any], Any]) -> Any:
        """Compiles the structural tag that `frame` builds around the request's own constraint."""
        if grammar.kind == "json":
            # The schema goes in as text, since Python would round its numbers.
            placeholder = uuid.uuid4().hex
            tag = json.dumps(frame({"type": "json_schema", "json_schema": placeholder}))
            tag = tag.replace(json.dumps(placeholder), grammar.source)
        else:
            field = "pattern" if grammar.kind == "regex" else "grammar"
            tag = json.dumps(frame({"type": grammar.kind, field: grammar.source}))
        return self._compile("structural_tag", tag, self._framing_vocabulary)

    def dispatch_json(self, key_string: str) -> Any:
        return self._compile("json", "true" if key_string == "$$ANY$$" else key_string)

    def dispatch_regex(self, key_string: str) -> Any:
        return self._compile("regex", key_string)

    def dispatch_ebnf(self, key_string: str) -> Any:
        return self._compile("grammar", key_string)

    def dispatch_structural_tag(self, key_string: str) -> Any:
        return self._compile("structural_tag", key_string)

    def set_token_filter(
        self,
        vocab_mask: torch.Tensor,
        token_ids: Iterable[int],
        batch_idx: int,
        is_allowed: bool = True,
        reset_vocab_mask: bool = True,
    ) -> None:
        if reset_vocab_mask:
            vocab_mask[batch_idx] = 0 if is_allowed else -1
        set_bits(vocab_mask, batch_idx, token_ids, is_allowed)

    def _compile(self, kind: str, source: str, vocabulary: Vocabulary | None = None) -> Any:
        try:
            grammar = compile_request(kind, source, **self._options)
            start = Matcher(vocabulary or self._vocabulary, grammar)
        except (MaskwrightError, UnicodeError) as error:
            return InvalidGrammarObject(str(error))
        size = _BYTES_PER_GRAMMAR + _BYTES_PER_SOURCE_BYTE * len(source)
        if kind in ("grammar", "structural_tag"):
            # A parser has a cache of its own. SGLang asks only now, while that is still empty.
            size += int(self._options.get("cache_bytes", _DEFAULT_CACHE_BYTES))
        return _Grammar(kind, source, start, size)
