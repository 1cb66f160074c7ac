"""Makes a vocabulary from a model's files: a folder, a hub repository or a GGUF file."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import _tokenizers
from ._native import Vocabulary
from .errors import VocabularyError

_TOKENIZERS = ("tokenizer.json", "tekken.json", "tokenizer.model")
_SETTINGS = ("config.json", "generation_config.json", "tokenizer_config.json")


def from_pretrained(
    name_or_path: str | os.PathLike[str],
    *,
    eos_token_ids: Iterable[int] = (),
    size: int | None = None,
    revision: str | None = None,
) -> Vocabulary:
    path, ends = Path(name_or_path), list(eos_token_ids)
    if path.is_file():
        return _from_gguf(path, ends, size)
    folder = path if path.is_dir() else _download(os.fspath(name_or_path), revision)
    config, generation, settings = (_read_json(folder / name) for name in _SETTINGS)
    # A model that also reads images keeps its language model's settings apart.
    text_config = config.get("text_config") or {}
    for source in (config, text_config, generation):
        ends += as_ids(source.get("eos_token_id"))
    size = size or text_config.get("vocab_size") or config.get("vocab_size")

    as_json, as_tekken, as_sentencepiece = (folder / name for name in _TOKENIZERS)
    if as_json.is_file():
        added = _read_json(as_json).get("added_tokens") or ()
        name = settings.get("eos_token")
        name = name.get("content") if isinstance(name, dict) else name
        ends += [token["id"] for token in added if token.get("content") == name]
        return _tokenizers.from_json(as_json.read_text("utf-8-sig"), ends, size)
    if as_tekken.is_file():
        from mistral_common.tokens.tokenizers.tekken import Tekkenizer

        tokenizer: Any = Tekkenizer.from_file(as_tekken)
    elif as_sentencepiece.is_file():
        from sentencepiece import SentencePieceProcessor

        try:
            tokenizer = SentencePieceProcessor(os.fspath(as_sentencepiece))
        except RuntimeError as error:
            raise VocabularyError(f"{as_sentencepiece} is not a SentencePiece model") from error
    else:
        raise VocabularyError(f"{name_or_path} has none of {', '.join(_TOKENIZERS)}")
    return _tokenizers.from_tokenizer(tokenizer, eos_token_ids=ends, size=size)


def as_ids(setting: int | Iterable[int] | None) -> list[int]:
    """A model's `eos_token_id` is one id, several or none."""
    return [setting] if isinstance(setting, int) else list(setting or ())


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    try:
        wanted = [*_TOKENIZERS, *_SETTINGS]
        return Path(snapshot_download(name, revision=revision, allow_patterns=wanted))
    except (OSError, ValueError) as error:
        message = f"{name} is neither a local path nor a model that the hub serves: {error}"
        raise VocabularyError(message) from error


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        raise VocabularyError(f"{path} is not JSON in UTF-8: {error}") from None
    if not isinstance(content, dict):
        raise VocabularyError(f"{path} is not a JSON object")
    return content


def _from_gguf(path: Path, ends: list[int], size: int | None) -> Vocabulary:
    from gguf import GGUFReader, TokenType
    from gguf.vocab import bytes_to_unicode

    try:
        fields = GGUFReader(path).fields
    except (ValueError, IndexError) as error:
        raise VocabularyError(f"{path} is neither a folder nor a GGUF file: {error}") from None

    def setting(name: str) -> Any:
        field = fields.get(f"tokenizer.ggml.{name}")
        return None if field is None else field.contents()

    family, names = setting("model"), setting("tokens")
    if family not in ("gpt2", "llama", "t5", "gemma4") or names is None:
        raise VocabularyError(f"{path} has a {family!r} tokenizer, whose bytes cannot be read")
    types = setting("token_type") or [TokenType.NORMAL] * len(names)
    to_latin_1 = {ord(character): byte for byte, character in bytes_to_unicode().items()}

    def spell(name: str, kind: int) -> bytes:
        if kind == TokenType.NORMAL and family == "gpt2":
            return name.translate(to_latin_1).encode("latin-1")
        if kind in (TokenType.NORMAL, TokenType.BYTE):
            return _tokenizers.piece_bytes(name, kind == TokenType.BYTE)
        return name.encode()

    for role in ("eos", "eot", "eom"):
        ends += as_ids(setting(f"{role}_token_id"))
    never_text = (TokenType.UNKNOWN, TokenType.CONTROL, TokenType.UNUSED)
    return Vocabulary.from_bytes(
        map(spell, names, types),
        eos_token_ids=ends,
        special_token_ids=[token for token, kind in enumerate(types) if kind in never_text],
        size=size,
    )
