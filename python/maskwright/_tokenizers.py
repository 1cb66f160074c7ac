"""Reads each token's bytes from the tokenizer objects of other libraries.

Objects are told apart by their attributes, so none of those libraries is imported for it. Every
`encode` is picklable if its tokenizer is.
"""

from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

from ._native import Vocabulary


def from_tokenizer(
    tokenizer: Any, *, eos_token_ids: Iterable[int] = (), size: int | None = None
) -> Vocabulary:
    own = getattr(tokenizer, "eos_token_id", None)
    ends = [*eos_token_ids, *([] if own is None else [own])]
    if hasattr(tokenizer, "backend_tokenizer"):  # transformers
        return from_json(tokenizer.backend_tokenizer.to_str(), ends, size)
    if hasattr(tokenizer, "to_str"):  # tokenizers
        return from_json(tokenizer.to_str(), ends, size)
    if hasattr(tokenizer, "decode_single_token_bytes"):
        return _from_tiktoken(tokenizer, ends, size)
    if hasattr(tokenizer, "id_to_byte_piece"):
        return _from_tekken(tokenizer, ends, size)
    if hasattr(tokenizer, "IsByte"):
        return _from_sentencepiece(tokenizer, ends, size)
    if hasattr(tokenizer, "detokenize"):
        return _from_llama_cpp(tokenizer, ends, size)
    # mistral-common, and the wrappers that transformers and vLLM put around it.
    for name in ("instruct_tokenizer", "tokenizer", "_model"):
        if hasattr(tokenizer, name):
            return from_tokenizer(getattr(tokenizer, name), eos_token_ids=ends, size=size)
    raise TypeError(
        f"a {type(tokenizer).__name__} is not a tokenizer whose bytes can be read; give one from "
        "tokenizers (a fast one in transformers), tiktoken, mistral-common, sentencepiece or "
        "llama-cpp-python, or use Vocabulary.from_bytes"
    )


def from_json(text: str, ends: Iterable[int], size: int | None) -> Vocabulary:
    encode = _JsonEncoder(text)
    return Vocabulary.from_tokenizer_json(text, eos_token_ids=ends, size=size, encode=encode)


class _JsonEncoder:
    """A private tokenizer, since a shared one keeps its last caller's padding and truncation."""

    def __init__(self, source: str) -> None:
        self._source = source

    @cached_property
    def _encode(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer: Any = Tokenizer.from_str(self._source)
        if hasattr(tokenizer, "compile"):
            encode = tokenizer.compile().encode
            return partial(encode, encode_special_tokens=True, padding=None, truncation=None)
        # Before version 1, which transformers does not yet allow.
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        return tokenizer.encode

    def __call__(self, text: str) -> Any:
        return self._encode(text, add_special_tokens=False).ids

    def __reduce__(self) -> tuple[Any, ...]:
        return _JsonEncoder, (self._source,)


def _from_tiktoken(encoding: Any, ends: list[int], size: int | None) -> Vocabulary:
    special = {name: encoding.encode_single_token(name) for name in encoding.special_tokens_set}
    tokens = [b""] * encoding.n_vocab
    for token in encoding.token_byte_values():
        tokens[encoding.encode_single_token(token)] = token
    for name, token_id in special.items():
        tokens[token_id] = name.encode()
    return Vocabulary.from_bytes(
        tokens,
        eos_token_ids=ends + [special[name] for name in special.keys() & {"<|endoftext|>"}],
        special_token_ids=special.values(),
        size=size,
        encode=encoding.encode_ordinary,
    )


def _from_tekken(tekken: Any, ends: list[int], size: int | None) -> Vocabulary:
    special = range(tekken.num_special_tokens)
    return Vocabulary.from_bytes(
        [tekken.id_to_piece(token).encode() for token in special]
        + [tekken.id_to_byte_piece(token) for token in range(len(special), tekken.n_words)],
        eos_token_ids=[*ends, tekken.eos_id],
        special_token_ids=special,
        size=size,
        encode=partial(tekken.encode, bos=False, eos=False),
    )


def _from_sentencepiece(model: Any, ends: list[int], size: int | None) -> Vocabulary:
    ids = range(model.GetPieceSize())
    return Vocabulary.from_bytes(
        [piece_bytes(model.IdToPiece(token), model.IsByte(token)) for token in ids],
        eos_token_ids=ends + ([model.eos_id()] if model.eos_id() >= 0 else []),
        special_token_ids=[
            token
            for token in ids
            if model.IsControl(token) or model.IsUnknown(token) or model.IsUnused(token)
        ],
        size=size,
        encode=model.EncodeAsIds,
    )


def piece_bytes(piece: str, is_byte: bool) -> bytes:
    """A SentencePiece piece, where `<0x0A>` is a byte and `▁` is a space."""
    return bytes.fromhex(piece[3:5]) if is_byte else piece.replace("▁", " ").encode()


def _from_llama_cpp(llama: Any, ends: list[int], size: int | None) -> Vocabulary:
    import ctypes

    import llama_cpp

    vocab, ids = llama_cpp.llama_model_get_vocab(llama.model), range(llama.n_vocab())

    # `Llama.detokenize` would strip a leading space, and cut a piece off at 32 bytes.
    def piece(token: int) -> bytes:
        length = -llama_cpp.llama_token_to_piece(vocab, token, None, 0, 0, True)
        buffer = ctypes.create_string_buffer(length)
        llama_cpp.llama_token_to_piece(vocab, token, buffer, length, 0, True)
        return buffer.raw

    never_text = llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN
    return Vocabulary.from_bytes(
        map(piece, ids),
        eos_token_ids=ends + [token for token in ids if llama_cpp.llama_vocab_is_eog(vocab, token)],
        special_token_ids=[
            token for token in ids if llama_cpp.llama_vocab_get_attr(vocab, token) & never_text
        ],
        size=size,
    )
