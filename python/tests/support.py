"""Helpers that several test files share."""

import random
import re
from pathlib import Path
from typing import Any

import numpy as np
from maskwright import Grammar, Matcher, Vocabulary, allocate_bitmask

ROOT = Path(__file__).parents[2]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

END = 256
BYTES = Vocabulary.from_bytes([bytes([byte]) for byte in range(256)] + [b""], eos_token_ids=[END])


def bits(bitmask: Any) -> Any:
    """A bitmask as an array of bools."""
    words = np.ascontiguousarray(bitmask).astype("<i4")
    return np.unpackbits(words.view(np.uint8), axis=-1, bitorder="little").astype(bool)


def allowed(vocabulary: Vocabulary, matcher: Matcher) -> list[int]:
    bitmask = allocate_bitmask(vocabulary)
    matcher.fill_bitmask(bitmask)
    return np.flatnonzero(bits(bitmask)[0]).tolist()


def random_text(grammar: Grammar, seed: int, max_tokens: int = 300) -> str:
    """An output that leans to extremes: the lowest and highest digits, exponents, punctuation."""
    rng, matcher = random.Random(seed), Matcher(BYTES, grammar, max_tokens=max_tokens)
    liked = {END, *rng.choice([b'0"', b'96"e', b'"-.e,', b'/:@.-",]}', b'"]}'])}
    text = []
    while not matcher.is_finished:
        options = allowed(BYTES, matcher)
        preferred = [token for token in options if token in liked] if rng.random() < 0.6 else []
        text.append(rng.choice(preferred or [token for token in options if token > 32] or options))
        assert matcher.accept_token(text[-1])
    return bytes(text[:-1]).decode()


def code_blocks(page: str, language: str) -> list[str]:
    """`page` may name a stretch, as in `python.md#First heading#Heading after the last`."""
    path, start, end = [*page.split("#"), "", ""][:3]
    text = (ROOT / "docs" / path).read_text("utf-8")
    text = text[text.index(f"# {start}") : text.index(f"# {end}") if end else None]
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks, f"{page} has no {language} example"
    return blocks


def run_examples(page: str, **substitutions: str) -> dict[str, Any]:
    """Runs a page's Python examples as one program, with its placeholders filled in."""
    program = "\n".join(code_blocks(page, "python"))
    for old, new in substitutions.items():
        assert old in program
        program = program.replace(old, new)
    variables: dict[str, Any] = {"__name__": "example"}
    exec(compile(program, page, "exec"), variables)
    return variables
