"""Reads each token's bytes from the tokenizer objects of other libraries.

Objects are told apart by their attributes, so none of those libraries is imported for it. Every
`encode` is picklable if its tokenizer is.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from ._native import Vocabulary

# Where wrappers keep the tokenizer that does the work: mistral-common's and those around it, then
# Kimi's tiktoken encoding, then the slow SentencePiece tokenizers of transformers.
_INNER = ("instruct_tokenizer", "tokenizer", "_model", "model", "sp_model", "sp")
_MAX_WRAPPERS = 5


@dataclass
class _Table:
    """The arguments of `Vocabulary.from_bytes`, while wrappers may still add to them."""

    tokens: list[bytes]
    special: set[int]
    ends: list[int]
    encode: Callable[[str], Any] | None = None

    def put(self, token: int, spelling: bytes, *, is_special: bool) -> None:
        self.tokens += [b""] * (token + 1 - len(self.tokens))
        self.tokens[token] = spelling
        if is_special:
            self.special.add(token)


def from_tokenizer(
    tokenizer: Any, *, eos_token_ids: Iterable[int] = (), size: int | None = None
) -> Vocabulary:
    layers = _unwrap(tokenizer, _MAX_WRAPPERS)
    if not layers:
        raise TypeError(
            f"a {type(tokenizer).__name__} is not a tokenizer whose bytes can be read; give one "
            "from transformers, tokenizers, tiktoken, mistral-common, sentencepiece or "
            "llama-cpp-python, or use Vocabulary.from_bytes"
        )
    *wrappers, core = layers
    named = (getattr(layer, "eos_token_id", None) for layer in layers)
    ends = [*eos_token_ids, *(token for token in named if token is not None)]
    if hasattr(core, "backend_tokenizer"):  # transformers
        return from_json(core.backend_tokenizer.to_str(), ends, size)
    if hasattr(core, "to_str"):  # tokenizers
        return from_json(core.to_str(), ends, size)

    slow = _slow_tokenizer(wrappers)
    if hasattr(core, "decode_single_token_bytes"):
        table = _read_tiktoken(core)
    elif hasattr(core, "id_to_byte_piece"):
        table = _read_tekken(core)
    elif hasattr(core, "IsByte"):
        table = _read_sentencepiece(core, slow)
    else:
        table = _read_llama_cpp(core)
    if slow is not None:
        _add_tokens(table, slow, size)
    return Vocabulary.from_bytes(
        table.tokens,
        eos_token_ids=ends + table.ends,
        special_token_ids=table.special,
        size=size,
        encode=table.encode,
    )


def _unwrap(tokenizer: Any, depth: int) -> list[Any]:
    """The object, then each one inside it down to one that can be read. Empty if there is none."""
    signs = ("backend_tokenizer", "to_str", "decode_single_token_bytes", "id_to_byte_piece")
    if any(hasattr(tokenizer, sign) for sign in (*signs, "IsByte", "detokenize")):
        return [tokenizer]
    for name in _INNER if depth else ():
        if hasattr(tokenizer, name) and (layers := _unwrap(getattr(tokenizer, name), depth - 1)):
            return [tokenizer, *layers]
    return []


def _slow_tokenizer(wrappers: list[Any]) -> Any:
    """The wrapper that is a tokenizer of transformers with ids of its own, if there is one."""
    # The wrappers around mistral-common imitate one, but keep its ids.
    if any(hasattr(wrapper, "instruct_tokenizer") for wrapper in wrappers):
        return None
    return next((it for it in wrappers if hasattr(it, "added_tokens_decoder")), None)


def _add_tokens(table: _Table, slow: Any, size: int | None) -> None:
    """Chat markers are often known only to the wrapper. One that has no logit is left out."""
    for token, added in slow.added_tokens_decoder.items():
        is_known = token < len(table.tokens) and table.tokens[token] != b""
        if (added.special or not is_known) and (size is None or token < size):
            table.put(token, added.content.encode(), is_special=added.special)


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


def _read_tiktoken(encoding: Any) -> _Table:
    special = {name: encoding.encode_single_token(name) for name in encoding.special_tokens_set}
    tokens = [b""] * encoding.n_vocab
    for token in encoding.token_byte_values():
        tokens[encoding.encode_single_token(token)] = token
    for name, token_id in special.items():
        tokens[token_id] = name.encode()
    ends = [special[name] for name in special.keys() & {"<|endoftext|>"}]
    return _Table(tokens, set(special.values()), ends, encoding.encode_ordinary)


def _read_tekken(tekken: Any) -> _Table:
    special = range(tekken.num_special_tokens)
    return _Table(
        [tekken.id_to_piece(token).encode() for token in special]
        + [tekken.id_to_byte_piece(token) for token in range(len(special), tekken.n_words)],
        set(special),
        [tekken.eos_id],
        partial(tekken.encode, bos=False, eos=False),
    )


def _read_sentencepiece(model: Any, slow: Any) -> _Table:
    """A `slow` tokenizer around the model may number the pieces anew, as fairseq's do."""
    own = {model.IdToPiece(token): token for token in range(model.GetPieceSize())}
    ids = own if slow is None else slow.get_vocab()
    table = _Table([], set(), [])
    for piece, token in ids.items():
        if (inner := own.get(piece)) is None:
            # The wrapper's own marker, unless it turns out to be an added word.
            added = slow.added_tokens_decoder.get(token)
            table.put(token, piece.encode(), is_special=added is None or added.special)
            continue
        is_special = model.IsControl(inner) or model.IsUnknown(inner) or model.IsUnused(inner)
        table.put(token, piece_bytes(piece, model.IsByte(inner)), is_special=is_special)
        if inner == model.eos_id():
            table.ends.append(token)
    if own.items() <= ids.items():
        table.encode = model.EncodeAsIds
    return table


def piece_bytes(piece: str, is_byte: bool) -> bytes:
    """A SentencePiece piece, where `<0x0A>` is a byte and `▁` is a space."""
    return bytes.fromhex(piece[3:5]) if is_byte else piece.replace("▁", " ").encode()


def _read_llama_cpp(llama: Any) -> _Table:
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
    return _Table(
        list(map(piece, ids)),
        {token for token in ids if llama_cpp.llama_vocab_get_attr(vocab, token) & never_text},
        [token for token in ids if llama_cpp.llama_vocab_is_eog(vocab, token)],
    )
