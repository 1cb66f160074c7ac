"""Maskwright as an SGLang grammar backend, chosen with `--grammar-backend maskwright`."""

from collections.abc import Iterable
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
from .._native import Matcher, Vocabulary
from ..errors import MaskwrightError, UnsupportedError
from ._rows import set_bits
from ._serving import accept_all, compile_request, fill_or_end

__all__ = ["create_backend"]


def create_backend(
    server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: Iterable[int] | None
) -> Any:
    """The factory that SGLang's registry calls."""
    serving = get_serving()
    if serving.constrained_json_whitespace_pattern is not None:
        raise UnsupportedError("Maskwright does not take --constrained-json-whitespace-pattern")
    backend = _Backend(
        Vocabulary.from_tokenizer(tokenizer, eos_token_ids=eos_token_ids or (), size=vocab_size),
        whitespace="compact" if serving.constrained_json_disable_any_whitespace else "bounded",
        max_whitespace=serving.constrained_json_max_whitespace_cnt,
    )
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
    def __init__(self, vocabulary: Vocabulary, start: Matcher, stats: Any) -> None:
        super().__init__()
        self._vocabulary, self._start, self._matcher = vocabulary, start, start.fork()
        self.grammar_stats = stats

    def accept_token(self, token: int) -> None:
        if not self.is_terminated() and not self.try_accept_tokens([token]):
            raise ValueError(f"the grammar does not allow token {token} at {self._matcher.place!r}")

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        if self.is_terminated() or not accept_all(self._matcher, tokens):
            return False
        if tokens:
            self.current_token = tokens[-1]
        return True

    def rollback(self, k: int) -> None:
        self._matcher.rollback(k)

    def is_terminated(self) -> bool:
        return self._matcher.is_finished

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        fill_or_end(self._matcher, self._vocabulary, vocab_mask.numpy(), idx)

    def copy(self) -> "_Grammar":
        """At the start of the output, as SGLang's own grammars are."""
        stats = GrammarStats(dispatch_type=self.grammar_stats.dispatch_type, is_cache_hit=True)
        return _Grammar(self._vocabulary, self._start, stats)


class _Backend(_Masks, BaseGrammarBackend):  # type: ignore[misc]
    is_support_token_filter = True

    def __init__(self, vocabulary: Vocabulary, **schema_options: Any) -> None:
        super().__init__()
        self._vocabulary, self._schema_options = vocabulary, schema_options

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

    def _compile(self, kind: str, source: str) -> Any:
        try:
            start = Matcher(self._vocabulary, compile_request(kind, source, **self._schema_options))
        except MaskwrightError as error:
            return InvalidGrammarObject(str(error))
        return _Grammar(self._vocabulary, start, GrammarStats(dispatch_type=kind))
