"""Random outputs of a grammar, over a small vocabulary whose tokens straddle boundaries."""

import random

import numpy as np
from maskwright import Grammar, Matcher, Vocabulary

WORDS = [
    "aa",
    "ab",
    "ba",
    " a",
    "b ",
    "  ",
    "é",
    "水",
    ", ",
    " (",
    "))",
    "')",
    '">',
    "</",
    "><",
    "1.",
    "}}",
]
SPECIALS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "[TOOL_CALLS]", "<|python_tag|>"]
TOKENS = [bytes([byte]) for byte in range(256)] + [text.encode() for text in WORDS + SPECIALS]
END = len(TOKENS)
VOCABULARY = Vocabulary.from_bytes(
    [*TOKENS, b"<end>"], eos_token_ids=[END], special_token_ids=range(END - len(SPECIALS), END)
)


def walk(grammar: Grammar, seed: int, max_tokens: int, stop: float = 0.2) -> str:
    """An output that ends within `max_tokens`, and before that with chance `stop` where it may."""
    chance = random.Random(seed)
    matcher = Matcher(VOCABULARY, grammar, max_tokens=max_tokens)
    mask = np.zeros((1, VOCABULARY.mask_words), dtype=np.int32)
    output = b""
    for _ in range(max_tokens):
        matcher.fill_bitmask(mask, 0)
        allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()
        if allowed == [END] or (END in allowed and chance.random() < stop):
            return output.decode()
        allowed = [token for token in allowed if token != END]
        # Left to chance, a string or a comment would take the whole budget.
        leaving = [token for token in allowed if TOKENS[token][0] in b"'\"<\n" or token >= 256]
        token = chance.choice(
            leaving if leaving and len(allowed) > 60 and chance.random() < 0.4 else allowed
        )
        assert matcher.accept_token(token)
        output += TOKENS[token]
    raise AssertionError(f"{output!r} did not finish in {max_tokens} tokens")
