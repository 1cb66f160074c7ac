"""One adapter an engine, each through the cheapest public call that it offers.

`start(kind, source)` compiles a grammar and returns a function that makes a fresh
`(fill, accept)` pair: `fill()` writes the next mask into `MASK`, `accept(token)` advances.
That function takes a token budget, which the peers ignore.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

import llama3

BUFFER = bytearray((llama3.SIZE + 31) // 32 * 4)
MASK = np.frombuffer(BUFFER, dtype=np.int32).reshape(1, -1)
Steps = tuple[Callable[[], object], Callable[[int], bool]]


class Engine(Protocol):
    def start(self, kind: str, source: str, **options: object) -> Callable[..., Steps]: ...


def allows(token: int) -> bool:
    return bool((MASK.item(token >> 5) >> (token & 31)) & 1)


class Maskwright:
    def __init__(self) -> None:
        import maskwright as lib

        self.lib = lib
        self.vocabulary = lib.Vocabulary.from_bytes(
            llama3.token_bytes(),
            eos_token_ids=[llama3.EOS],
            special_token_ids=range(llama3.FIRST_SPECIAL, llama3.SIZE),
        )

    def start(self, kind: str, source: str, **options: object) -> Callable[..., Steps]:
        grammar = getattr(self.lib.Grammar, kind)(source, **options)
        new = partial(self.lib.Matcher, self.vocabulary, grammar)
        first = new()

        def fresh(budget: int | None = None) -> Steps:
            matcher = new(max_tokens=budget) if budget else first.fork()
            return partial(matcher.fill_bitmask, MASK, 0), matcher.accept_token

        return fresh


class LLGuidance:
    def __init__(self) -> None:
        import llguidance
        import llguidance.tiktoken

        self.lib: Any = llguidance
        self.tokenizer = llguidance.tiktoken.lltokenizer_from_encoding(
            llama3.encoding(), n_vocab=llama3.SIZE, eos_token=llama3.EOS
        )

    def start(self, kind: str, source: str, **options: object) -> Callable[..., Steps]:
        if kind == "json_schema" and options.get("whitespace") == "compact":
            compact = {"whitespace_flexible": False}
            grammar = self.lib.LLMatcher.grammar_from_json_schema(source, overrides=compact)
        elif kind == "json_schema":
            grammar = f'{{"grammars":[{{"json_schema":{source}}}]}}'
        else:
            grammar = self.lib.grammar_from(kind, source)
        first = self.lib.LLMatcher(self.tokenizer, grammar, log_level=0)
        if first.is_error():
            raise ValueError(first.get_error())

        def fresh(budget: int | None = None) -> Steps:
            matcher = first.deep_copy()
            fill = partial(matcher.unsafe_compute_mask_ptr, MASK.ctypes.data, MASK.nbytes)
            return fill, matcher.consume_token

        return fresh


class XGrammar:
    def __init__(self, lazy: bool = False) -> None:
        import torch
        import xgrammar

        self.lib = xgrammar
        self.mask = torch.from_numpy(MASK)
        ordinary = llama3.token_bytes()[: llama3.FIRST_SPECIAL]
        info = xgrammar.TokenizerInfo(
            ordinary + [b""] * (llama3.SIZE - len(ordinary)), stop_token_ids=[llama3.EOS]
        )
        self.compiler = xgrammar.GrammarCompiler(
            info, max_threads=1, cache_limit_bytes=1 << 30, enable_dynamic_compilation=lazy
        )

    def start(self, kind: str, source: str, **options: object) -> Callable[..., Steps]:
        if kind == "json_schema":
            compact = options.get("whitespace") == "compact"
            layout = {"any_whitespace": False, "separators": (",", ":")} if compact else {}
            compiled = self.compiler.compile_json_schema(source, strict_mode=False, **layout)
        elif kind == "regex":
            compiled = self.compiler.compile_regex(source)
        elif kind == "gbnf":
            compiled = self.compiler.compile_grammar(source)
        else:
            compiled = self.compiler.compile_lark(source)

        def fresh(budget: int | None = None) -> Steps:
            matcher = self.lib.GrammarMatcher(compiled)
            return partial(matcher.fill_next_token_bitmask, self.mask), matcher.accept_token

        return fresh


class GLRMask:
    def __init__(self) -> None:
        import glrmask

        self.lib = glrmask
        ordinary = llama3.token_bytes()[: llama3.FIRST_SPECIAL]
        self.vocabulary = glrmask.Vocab.from_id_to_bytes(dict(enumerate(ordinary)))

    def start(self, kind: str, source: str, **_: object) -> Callable[..., Steps]:
        lib = self.lib
        body = getattr(lib.Grammar, f"from_{kind}")(source)
        whole = lib.Grammar.from_expr(lib.Expr.sequence(body, lib.TokenSet([llama3.EOS])))
        constraint = whole.compile(self.vocabulary)

        def fresh(budget: int | None = None) -> Steps:
            state = constraint.start()
            return partial(state.fill_mask, MASK[0]), state.commit_token

        return fresh


class MaskForge:
    def __init__(self) -> None:
        from maskforge import _native as lib

        ordinary = llama3.token_bytes()[: llama3.FIRST_SPECIAL]
        tokens = ordinary + [None] * (llama3.SIZE - len(ordinary))
        vocabulary = lib.PyVocabulary.from_id_ordered_tokens(tokens, llama3.EOS, llama3.SIZE)
        self.vocabulary = lib.CompiledVocabulary.from_vocabulary(vocabulary)
        self.compiler = lib.Compiler()

    def start(self, kind: str, source: str, **_: object) -> Callable[..., Steps]:
        bound = getattr(self.compiler, f"compile_{kind}")(source).bind(self.vocabulary)

        def fresh(budget: int | None = None) -> Steps:
            session = bound.start_session()
            return partial(session.write_mask, BUFFER), lambda token: not session.advance(token)

        return fresh


ENGINES: dict[str, Callable[[], Engine]] = {
    "maskwright": Maskwright,
    "llguidance": LLGuidance,
    "xgrammar": XGrammar,
    "xgrammar-lazy": partial(XGrammar, lazy=True),
    "glrmask": GLRMask,
    "maskforge": MaskForge,
}
